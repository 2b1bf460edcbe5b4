"""An asyncio client of the engine: call its commands and follow its feed."""

import asyncio
import itertools
from collections.abc import AsyncIterator
from contextlib import suppress
from typing import Any, Self, TypeVar

import msgspec

from cockpit_core.client import dial
from cockpit_core.client.home import find_home
from cockpit_core.model import wire
from cockpit_core.model.commands import Command
from cockpit_core.model.errors import CockpitError, Code, EngineGoneError
from cockpit_core.model.feed import Changes
from cockpit_core.model.limits import LINE_BYTES
from cockpit_core.model.sessions import Role

R = TypeVar("R")

_decode = msgspec.json.Decoder(wire.ToClient).decode


class Client:
    """One connection. Use it as `async with await Client.connect() as client`."""

    def __init__(
        self, reader: asyncio.StreamReader, writer: asyncio.StreamWriter, welcome: dict[str, Any]
    ) -> None:
        self.role = Role(welcome["role"])
        self.role_note: str = welcome.get("note", "")  # why it is not the operator
        self.warning: str = welcome.get("warning", "")  # what is wrong with the config
        self.engine_pid: int = welcome["pid"]
        self._reader = reader
        self._writer = writer
        self._ids = itertools.count(1)
        self._calls: dict[int, asyncio.Future[msgspec.Raw]] = {}
        self._changes: asyncio.Queue[Changes | None] = asyncio.Queue()
        self._reading = asyncio.create_task(self._read())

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
        hello = dial.hello(role, env=env, cwd=cwd)
        try:
            dial.check_sockets()  # or the thread below could never say that it has finished
            link, welcome = await asyncio.to_thread(dial.connect, home or find_home(), hello, start)
        except dial.DialError as error:
            raise CockpitError(Code(error.code), str(error)) from None
        reader, writer = await asyncio.open_unix_connection(sock=link, limit=8 * LINE_BYTES)
        return cls(reader, writer, welcome)

    async def call(self, command: Command[R]) -> R:
        if self._reading.done():
            raise EngineGoneError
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
        self._send(wire.Call(number, type(command).__name__, arguments))
        try:
            result: R = msgspec.json.decode(await reply, type=command.result_type())
        except asyncio.CancelledError:
            self._send(wire.Abandon(number))
            raise
        finally:
            del self._calls[number]
        return result

    async def changes(self) -> AsyncIterator[Changes]:
        """The feed that `Watch` starts. It ends when the engine goes."""
        while (changes := await self._changes.get()) is not None:
            self._send(wire.Taken())
            yield changes
        self._changes.put_nowait(None)

    async def close(self) -> None:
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
            with suppress(OSError):
                while (line := await self._reader.readline()).endswith(b"\n"):
                    self._receive(_decode(line))
        finally:
            self._writer.close()
            self._changes.put_nowait(None)
            for reply in self._calls.values():
                if not reply.done():
                    reply.set_exception(EngineGoneError())

    def _receive(self, message: wire.ToClient) -> None:
        if isinstance(message, wire.Push):
            self._changes.put_nowait(message.changes)
        elif (reply := self._calls.get(message.id)) and not reply.done():
            if isinstance(message, wire.Reply):
                reply.set_result(message.result)
            else:
                reply.set_exception(message.failure.error())
