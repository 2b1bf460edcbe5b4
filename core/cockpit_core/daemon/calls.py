"""Serve the table of commands, and the feed, to one client of the socket."""

import asyncio
import logging
from collections.abc import Awaitable, Callable
from contextlib import suppress
from typing import Any

import msgspec

from cockpit_core.engine.engine import Engine
from cockpit_core.engine.peers import Peer
from cockpit_core.model import wire
from cockpit_core.model.commands import Command, Watch
from cockpit_core.model.errors import CockpitError, Code, Failure

logger = logging.getLogger(__name__)

_decode = msgspec.json.Decoder(wire.ToEngine).decode
FRAME = 1 / 30  # the least time between two pushes
_MOST_CALLS = 256  # in flight on one connection; past that it is not read


class Connection:
    def __init__(
        self,
        engine: Engine,
        peer: Peer,
        writer: asyncio.StreamWriter,
        loaded: Callable[[], Awaitable[object]],
    ) -> None:
        self._engine = engine
        self._peer = peer
        self._writer = writer
        self._loaded = loaded
        self._calls: dict[int, asyncio.Task[None]] = {}
        self._pushing: asyncio.Task[None] | None = None
        self._taken = asyncio.Event()

    async def serve(self, reader: asyncio.StreamReader) -> None:
        """Until the client leaves, or sends what no client of ours would."""
        try:
            with suppress(ValueError, RecursionError, msgspec.DecodeError, OSError):
                while (line := await reader.readline()).endswith(b"\n"):
                    self._receive(_decode(line))
                    await asyncio.sleep(0)
                    await self._writer.drain()  # one that does not read gets no more answers
                    if len(self._calls) >= _MOST_CALLS:
                        await asyncio.wait(self._calls.values(), return_when="FIRST_COMPLETED")
        finally:
            for task in filter(None, [*self._calls.values(), self._pushing]):
                task.cancel()

    def _receive(self, message: wire.ToEngine) -> None:
        if isinstance(message, wire.Taken):
            self._taken.set()
        elif isinstance(message, wire.Abandon):
            if task := self._calls.get(message.id):
                task.cancel()
        elif message.command == wire.PING.command:
            self._send(wire.Reply(message.id, message.arguments))
        elif message.id not in self._calls:
            task = self._calls[message.id] = asyncio.create_task(self._answer(message))
            task.add_done_callback(lambda _: self._calls.pop(message.id))

    async def _answer(self, call: wire.Call) -> None:
        try:
            command = await read_command(self._engine, call.command, call.arguments, self._loaded)
            result = await self._engine.call(self._peer, command, f"{call.id}#0")
            encoded = msgspec.Raw(msgspec.json.encode(result))
            self._send(wire.Reply(call.id, encoded, self._peer.take_warnings()))
        except CockpitError as error:
            self._refuse(call, error.failure)
        except Exception as error:
            self._refuse(call, unexpected(call.command, error))
        else:
            if isinstance(command, Watch) and self._pushing is None:
                self._pushing = asyncio.create_task(self._push())

    def _refuse(self, call: wire.Call, failure: Failure) -> None:
        message = failure.message.encode(errors="replace").decode()  # it may quote a path
        self._send(wire.Refusal(call.id, Failure(failure.code, message)))

    async def _push(self) -> None:
        feed = self._engine.feeds.by_peer[self._peer]
        try:
            while True:
                changes = await feed.next()  # a screen does not wait for the disk
                self._taken.clear()
                self._send(wire.Push(changes))
                await feed.pause(FRAME)
                await self._taken.wait()
                await self._writer.drain()
        except Exception as error:
            if not isinstance(error, OSError):
                logger.exception("The feed failed")
            self._writer.close()  # a client that heard no more would show a stale screen

    def _send(self, message: wire.ToClient) -> None:
        if not self._writer.is_closing():
            self._writer.write(msgspec.json.encode(message) + b"\n")


def unexpected(command: str, error: Exception) -> Failure:
    logger.error("The result of %s cannot be sent", command, exc_info=error)
    message = f"{type(error).__name__}: {error}. `cockpit engine log` has the details."
    return CockpitError(Code.INTERNAL_ERROR, message).failure


async def read_command(
    engine: Engine, name: str, arguments: msgspec.Raw, loaded: Callable[[], Awaitable[object]]
) -> Command[Any]:
    """Some commands get their handler only once `loaded` returns."""

    def find() -> type[Command[Any]] | None:
        return next((kind for kind in engine.handlers if kind.__name__ == name), None)

    if (kind := find()) is None:
        await loaded()
        kind = find()
    problem = f"The engine has no command {name[:100]!r}"
    try:
        if kind is not None:
            command: Command[Any] = msgspec.json.decode(arguments, type=kind)
            return command
    except (msgspec.DecodeError, RecursionError, ValueError) as error:
        problem = f"The engine cannot read this {name}: {error}"
    advice = "If you have upgraded, run `cockpit engine restart`."
    raise CockpitError(Code.INVALID_OPTION, f"{problem}. {advice}")
