"""An asyncio client of the engine: call its commands and follow its feed."""

import asyncio
import itertools
from collections.abc import AsyncIterator, Callable
from contextlib import suppress
from typing import Any, Self, TypeVar

import msgspec

from cockpit_core.client import dial, silence
from cockpit_core.client.home import find_home
from cockpit_core.model import wire
from cockpit_core.model.commands import Command, GetStatus, Watch
from cockpit_core.model.errors import CockpitError, Code, EngineGoneError
from cockpit_core.model.feed import Changes
from cockpit_core.model.limits import LINE_BYTES
from cockpit_core.model.sessions import Role
from cockpit_core.views import names

R = TypeVar("R")

_decode = msgspec.json.Decoder(wire.ToClient).decode
_RETRY_SECONDS = 0.02
_NAMING_SECONDS = 5
_MOST_NAMED = 5  # ids in one message
_NO_ANSWER = (Code.INTERNAL_ERROR, Code.HOST_UNREACHABLE)  # so no name would come either


class Client:
    """Use it as `async with await Client.connect() as client`.

    When a keeper brings the engine back, calls in flight go on, and the feed starts over.
    """

    def __init__(
        self,
        reader: asyncio.StreamReader,
        writer: asyncio.StreamWriter,
        welcome: dict[str, Any],
        way_back: tuple[str, dict[str, Any]] | None = None,
    ) -> None:
        """`way_back` is the home and the hello with which to reach a next engine."""
        self.role = Role(welcome["role"])
        self.role_note: str = welcome.get("note", "")  # why it is not the operator
        self.warning: str = welcome.get("warning", "")  # what is wrong with the config
        self.engine_pid: int = welcome["pid"]
        self._reader = reader
        self._writer = writer
        self._welcome = welcome
        self._way_back = way_back
        self._sent: dict[int, wire.Call] = {}  # and not answered
        self._watch: wire.Call | None = None
        self._ids = itertools.count(1)
        self._calls: dict[int, asyncio.Future[msgspec.Raw]] = {}
        self._changes: asyncio.Queue[Changes | None] = asyncio.Queue()
        # Told why the engine is silent, and "" once it is not. With it, calls never give up.
        self.on_silence: Callable[[str], None] | None = None
        self.on_warning: Callable[[str], object] = lambda _: None  # of what a result may lack
        self.names_sessions = False  # in errors, in place of their ids, since a person reads them
        self._verdict = ""  # why we have given up on a silent engine
        self._silence = silence.Silence()
        self._reading = asyncio.create_task(self._read())
        self._listening = asyncio.create_task(self._listen_for_life())

    @classmethod
    async def connect(
        cls,
        role: Role = Role.OPERATOR,
        *,
        home: str | None = None,
        start: bool = True,
        env: dict[str, str] | None = None,
        cwd: str | None = None,
    ) -> Self:
        """Reach the engine, starting it if need be. Agents get `env`, by default our own."""
        home, hello = home or find_home(), dial.hello(role, env=env, cwd=cwd)
        return cls(*await _open(home, hello, start), (home, hello))

    async def call(self, command: Command[R]) -> R:
        try:
            return await self._call(command)
        except CockpitError as error:
            if self.names_sessions and error.code not in _NO_ANSWER:
                error.message = await self._with_names(error.message)
            raise

    async def _with_names(self, message: str) -> str:
        found = {}
        with suppress(TimeoutError):
            async with asyncio.timeout(_NAMING_SECONDS):
                for word in names.ids_in(message)[:_MOST_NAMED]:
                    with suppress(CockpitError):
                        session = (await self._call(GetStatus(word))).summary
                        found[session.id] = names.name_or_id(session)
        return names.with_names(message, found.get)

    async def _call(self, command: Command[R]) -> R:
        if self._reading.done():
            raise self._why_gone()
        number = next(self._ids)
        try:
            arguments = msgspec.Raw(msgspec.json.encode(command))
        except UnicodeEncodeError:
            message = "That text or path is not valid UTF-8. Convert it and try again."
            raise CockpitError(Code.INVALID_OPTION, message) from None
        if len(arguments) > LINE_BYTES - 1024:
            message = "That is over 64 MiB. Put the text in a file and name the file instead."
            raise CockpitError(Code.LIMIT_EXCEEDED, message)
        self._calls[number] = reply = asyncio.get_running_loop().create_future()
        self._sent[number] = call = wire.Call(number, type(command).__name__, arguments)
        self._watch = call if isinstance(command, Watch) else self._watch
        self._send(call)
        try:
            result: R = msgspec.json.decode(await reply, type=command.result_type())
        except asyncio.CancelledError:
            self._send(wire.Abandon(number))
            raise
        finally:
            del self._calls[number]
            self._sent.pop(number, None)
        return result

    async def changes(self) -> AsyncIterator[Changes]:
        """The feed that `Watch` starts. It ends when the engine goes."""
        while (changes := await self._changes.get()) is not None:
            self._send(wire.Taken())
            yield changes
        self._changes.put_nowait(None)
        if self._verdict:
            raise self._why_gone()

    async def close(self) -> None:
        self._way_back = None
        self._writer.close()
        await asyncio.wait([self._reading], timeout=1)

    async def __aenter__(self) -> Self:
        return self

    async def __aexit__(self, *_: object) -> None:
        await self.close()

    def _send(self, message: wire.ToEngine) -> None:
        if not self._writer.is_closing():
            self._writer.write(msgspec.json.encode(message) + b"\n")

    async def _read(self) -> None:
        try:
            while True:
                with suppress(OSError):
                    while (line := await self._reader.readline()).endswith(b"\n"):
                        self._silence.heard()
                        self._receive(_decode(line))
                self._writer.close()
                if not await self._reconnect():
                    return
        finally:
            self._listening.cancel()
            self._writer.close()
            self._changes.put_nowait(None)
            gave_up = dial.gave_up(self._way_back[0]) if self._way_back else ""
            for reply in self._calls.values():
                if not reply.done():
                    reply.set_exception(self._why_gone(gave_up))

    async def _listen_for_life(self) -> None:
        said = ""
        while True:
            await asyncio.sleep(silence.TICK)
            if self._writer.is_closing():  # between two engines
                self._silence.heard()
            elif self._silence.tick():
                self._send(wire.PING)
            if self.on_silence:
                if (why := self._silence.why(self.engine_pid)) != said:
                    self.on_silence(said := why)
            elif verdict := self._silence.verdict(self.engine_pid):
                self._verdict, self._way_back = verdict, None
                self._writer.transport.abort()

    def _why_gone(self, gave_up: str = "") -> CockpitError:
        if self._verdict:
            return CockpitError(Code.INTERNAL_ERROR, self._verdict)
        return EngineGoneError(gave_up)

    async def _reconnect(self) -> bool:
        while self._way_back and dial.is_coming_back(self._way_back[0]):
            home, hello = self._way_back
            if not dial.listens(home):
                await asyncio.sleep(_RETRY_SECONDS)
                continue
            try:
                reached = await _open(home, hello | {"again": list(self._sent)}, start=False)
            except CockpitError:
                return False
            self._reader, self._writer, welcome = reached
            self._silence.heard()
            if not (self._way_back and dial.remembers(self._welcome, welcome)):
                return False
            self._welcome, self.engine_pid = welcome, welcome["pid"]
            self.role, self.role_note = Role(welcome["role"]), welcome["note"]
            if self._watch and self._watch.id not in self._sent:
                self._send(self._watch)
            for call in self._sent.values():
                self._send(call)
            return True
        return False

    def _receive(self, message: wire.ToClient) -> None:
        if isinstance(message, wire.Push):
            self._changes.put_nowait(message.changes)
        elif (reply := self._calls.get(message.id)) and not reply.done():
            del self._sent[message.id]
            if isinstance(message, wire.Reply):
                reply.set_result(message.result)
                for warning in message.warnings:
                    self.on_warning(warning)
            else:
                reply.set_exception(message.failure.error())


async def _open(
    home: str, hello: dict[str, Any], start: bool
) -> tuple[asyncio.StreamReader, asyncio.StreamWriter, dict[str, Any]]:
    try:
        dial.check_sockets()  # or the thread below could never say that it has finished
        link, welcome = await asyncio.to_thread(dial.connect, home, hello, start)
    except dial.DialError as error:
        raise CockpitError(Code(error.code), str(error)) from None
    reader, writer = await asyncio.open_unix_connection(sock=link, limit=8 * LINE_BYTES)
    return reader, writer, welcome
