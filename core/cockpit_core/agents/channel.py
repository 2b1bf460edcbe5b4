"""Carry JSON lines to and from an agent's process, and every one of them to the protocol log."""

import asyncio
import logging
from typing import Protocol

from cockpit_core.agents import lines
from cockpit_core.agents.child import Child, Command, Program
from cockpit_core.agents.keeper_link import KeeperLink
from cockpit_core.agents.port import Listener
from cockpit_core.model.errors import Code, Failure
from cockpit_core.model.items import Kind
from cockpit_core.model.limits import TOOL_OUTPUT_CHARACTERS
from cockpit_core.model.loose import Json

log = logging.getLogger(__name__)

_LINES_AT_A_TIME = 512  # one read may hold 30,000 short ones, and other agents are waiting


class Receiver(Protocol):
    """The ACP end of a channel."""

    def receive(self, message: Json) -> None: ...

    def receive_overlong(self, envelope: Json, size: int) -> None: ...

    def lost(self, failure: Failure) -> None: ...


class Channel:
    """To a program that speaks ACP. One that does not has a subclass, which translates."""

    not_carried: tuple[str, ...] = ("command", "child", "_pump")

    def __init__(self, command: Command, listener: Listener, receiver: Receiver) -> None:
        self.command = command
        self.listener = listener
        self.receiver = receiver
        self.keeper: KeeperLink | None = None
        self.child: Program | None = None
        self._kept_as = ""  # the keeper's name for the child
        self._pump: asyncio.Task[None] | None = None
        self._closed = False

    def open(self) -> None:
        self.spawn(self.command)

    def resume(self) -> None:
        """In place of `open`: go on with the child that an earlier engine started."""
        assert self.keeper
        self.child, skipping = self.keeper.adopt(self._kept_as, self.command)
        self._pump = asyncio.create_task(self._read(self.child, bool(skipping)))

    def send(self, message: Json) -> None:
        """Take an ACP message for the agent."""
        self.write(message)

    def heard(self, message: Json) -> None:
        """Take an object that the program wrote."""
        self.receiver.receive(message)

    def heard_overlong(self, envelope: Json, size: int) -> None:
        self.receiver.receive_overlong(envelope, size)

    def ended(self, failure: Failure) -> None:
        self.receiver.lost(failure)

    async def close(self) -> None:
        self._closed = True
        await self.stop_child()

    def spawn(self, command: Command) -> None:
        if self._closed:
            return
        self.child = self.keeper.spawn(command) if self.keeper else Child(command)
        self._kept_as = self.child.name
        self._pump = asyncio.create_task(self._read(self.child))

    async def stop_child(self) -> None:
        if self._pump:
            self._pump.cancel()
        if self.child:
            await self.child.stop()

    def write(self, message: Json) -> None:
        line = lines.encode(message)
        if self.child:
            self.child.write(line + b"\n")
        self.listener.on_line("out", lines.for_the_log(line, message))

    def take(self, line: bytes | lines.Overlong) -> None:
        """Handle one line from the program. This does no I/O of its own."""
        if not isinstance(line, bytes):
            envelope = line.envelope()
            self.listener.on_line("in", lines.encode(envelope | {"truncated": True}))
            self.heard_overlong(envelope, line.size)
        elif (message := lines.decode(line)) is not None:
            self.listener.on_line("in", lines.for_the_log(line, message))
            self.heard(message)
        elif line.strip():
            self.listener.on_line("in", line)
            text = line[:TOOL_OUTPUT_CHARACTERS].decode(errors="replace")
            data: Json = {"direction": "in", "text": text}
            if len(line) > TOOL_OUTPUT_CHARACTERS:
                data |= {"truncated": True, "bytes": len(line)}
            self.listener.on_item(Kind.RAW, data)

    async def _read(self, child: Program, skipping: bool = False) -> None:
        """A commit can come at any `await`, so there the child always knows what was handled."""
        splitter = lines.Splitter(skipping=skipping)
        async for data in child.output():
            step = len(data) * _LINES_AT_A_TIME // max(_LINES_AT_A_TIME, data.count(b"\n"))
            for start in range(0, len(data), step):
                piece, held = data[start : start + step], splitter.held
                self._take_all(splitter.feed(piece))
                child.handled(held + len(piece) - splitter.held, splitter.skipping)
                await self.listener.room()
                await asyncio.sleep(0)
        child.handled(splitter.held)
        self._take_all(splitter.finish())
        program = self.command.program
        exited = Failure(Code.SUBAGENT_EXITED, f"The agent ({program}) {child.last_words()}")
        self.ended(Failure(Code.AGENT_NOT_FOUND, child.refusal) if child.refusal else exited)

    def _take_all(self, batch: list[bytes | lines.Overlong]) -> None:
        for line in batch:
            if self._closed:
                return
            try:
                self.take(line)
            except Exception:  # one line must not cost the session all that follows it
                log.exception("A line from %s could not be handled", self.command.argv[0])
