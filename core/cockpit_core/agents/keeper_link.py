"""The engine's end of its link to the keeper, and what waits there for the next commit."""

import asyncio
import logging
import os
import signal
import socket
import time
import uuid
from collections.abc import Callable, Container
from contextlib import suppress
from typing import Any

from cockpit_core.agents.child import Child, Command, Program
from cockpit_core.agents.kept_child import KeptChild
from cockpit_core.client import dial
from cockpit_core.client.home import KEEPING
from cockpit_core.keeper import frames
from cockpit_core.keeper.frames import Message, Notes

log = logging.getLogger(__name__)

_WAKE_SECONDS = 2.0  # to end one that is only suspended would end every turn
_PATIENCE = 20.0  # seconds; a keeper that takes longer is frozen, and would hold up every commit
_CATCH_UP_SECONDS = 0.5


class KeeperLink(asyncio.Protocol):
    """Where there is no keeper it is never attached, and takes notes to no effect."""

    def __init__(self, home: str, stored: int) -> None:
        self.number = stored  # of the last commit
        self.pid: int | None = None
        self.problems: list[str] = []  # what stands in the way of its files
        self.notes: dict[str, Notes] = {}  # the last engine's by subject, until each is taken
        self.on_hurry: Callable[[], None] = lambda: None
        self.on_lost: Callable[[], None] = lambda: None
        self._home = home
        self._transport: asyncio.Transport | None = None
        self._received = bytearray()
        self._changed = asyncio.Event()
        self._writable = True
        self._staged: list[Message] = []
        self._children: dict[str, KeptChild] = {}
        # The last engine's children, until each is adopted: where it stands, and its state.
        self._places: dict[str, tuple[int, object, int]] = {}
        self._states: dict[str, Message] = {}
        self._behind: dict[KeptChild, int] = {}

    @property
    def is_attached(self) -> bool:
        return self.pid is not None

    async def attach(self, link: socket.socket, successor: dict[str, Any]) -> None:
        """`successor` says how the keeper should start the next engine."""
        await asyncio.get_running_loop().create_unix_connection(lambda: self, sock=link)
        self.send(("attach", KEEPING, self.number, successor))
        await self._until(lambda: self.is_attached)

    async def leave(self, *, for_good: bool) -> None:
        self.on_lost = lambda: None
        self.send(("quit",) if for_good else ("leave",))
        await self._until(lambda: self._writable and not for_good)

    # Programs

    def spawn(self, command: Command) -> Program:
        """With no keeper, it is our own child and has no `name`."""
        if not self.is_attached:
            return Child(command)
        name = uuid.uuid4().hex
        child = self._children[name] = KeptChild(self, name, command, time.monotonic(), 0)
        self.stage(("spawn", name, list(command.argv), command.cwd, dict(command.env)))
        self.stage(child.first_allowance())
        return child

    def adopt(self, name: str, command: Command) -> tuple[KeptChild, object]:
        """The last engine's child, and the mark that it left. Raises KeyError if there is none."""
        offset, mark, end = self._places.pop(name)
        child = self._children[name] = KeptChild(self, name, command, 0, offset)
        child.handled(0, mark)
        child.on_state(*self._states.pop(name))
        self._behind[child] = end
        return child, mark

    async def caught_up(self) -> None:
        """Clients may have been shown what was not committed, so that is read before they come."""
        behind, self._behind = self._behind, {}
        deadline = time.monotonic() + _CATCH_UP_SECONDS
        while any(c.unread < end for c, end in behind.items()) and time.monotonic() < deadline:
            await asyncio.sleep(0.002)

    def forget(self, name: str) -> None:
        self._children.pop(name, None)
        self.stage(("forget", name))

    def forget_unadopted(self) -> None:
        for name in self._places:
            self.forget(name)
        self._places.clear()
        self._states.clear()

    # Notes and commits

    def has_notes(self, prefix: str) -> bool:
        return any(subject.startswith(prefix) for subject in self.notes)

    def take_notes(self, prefix: str) -> dict[str, Notes]:
        """By the rest of their subjects."""
        found = [subject for subject in self.notes if subject.startswith(prefix)]
        return {subject.removeprefix(prefix): self.notes.pop(subject) for subject in found}

    def note(self, subject: str, notes: Notes | None) -> None:
        """Add to a subject's notes for the next engine, or with None drop them all."""
        self.stage(("note", subject, notes), hurry=False)

    def stage(self, message: Message, *, hurry: bool = True) -> None:
        if self.is_attached:
            self._staged.append(message)
            if hurry:
                self.hurry()

    def hurry(self) -> None:
        self.on_hurry()

    @property
    def has_messages(self) -> bool:
        return bool(self._staged)

    @property
    def has_staged(self) -> bool:
        return self.has_messages or any(c.is_untrimmed for c in self._children.values())

    def prepare(self, untrimmed: Container[str] = ()) -> int:
        """Call at the instant that a commit takes its changes. Store the number along with them.

        `untrimmed` names the programs whose latest output is no part of this commit.
        """
        self.number += 1
        staged, self._staged = self._staged, []
        children = (child for name, child in self._children.items() if name not in untrimmed)
        staged += [child.trim() for child in children if child.is_untrimmed]
        if self.is_attached:
            self.send(("prepare", self.number, staged))
        return self.number

    async def prepared(self) -> None:
        """Once the system has all that we sent, the keeper gets it even if we die."""
        await self._until(lambda: self._writable)

    def apply(self, *, stored: bool) -> None:
        if self.is_attached:
            self.send(("apply", stored))

    def send(self, *messages: Message) -> None:
        if self._transport and not self._transport.is_closing():
            self._transport.write(frames.encode(list(messages)))

    # asyncio's protocol

    def connection_made(self, transport: Any) -> None:
        self._transport, self._writable = transport, True
        transport.set_write_buffer_limits(0)

    def pause_writing(self) -> None:
        self._writable = False

    def resume_writing(self) -> None:
        self._writable = True
        self._changed.set()

    def data_received(self, data: bytes) -> None:
        self._received += data
        for verb, name, *arguments in frames.take(self._received):
            if verb == "attached":
                self.pid, self.notes, self._places = name, *arguments
                self._changed.set()
            elif verb == "problems":
                self.problems = name
            elif child := self._children.get(name):
                getattr(child, f"on_{verb}")(*arguments)
            elif name in self._places:
                self._states[name] = tuple(arguments)

    def connection_lost(self, _: Exception | None) -> None:
        was_attached, self.pid, self._transport = self.is_attached, None, None
        children, self._children = self._children, {}
        for stale in (
            self._received,
            self._staged,
            self._places,
            self._states,
            self.notes,
            self.problems,
        ):
            stale.clear()
        self._changed.set()
        if was_attached:
            self.on_lost()
        for child in children.values():
            child.on_lost()

    async def _until(self, condition: Callable[[], bool]) -> None:
        """Or until the link is lost."""
        if condition():
            return
        waking = asyncio.get_running_loop().call_later(_WAKE_SECONDS, self._signal, signal.SIGCONT)
        try:
            async with asyncio.timeout(_PATIENCE):
                while self._transport and not condition():
                    self._changed.clear()
                    await self._changed.wait()
        except TimeoutError:
            log.error("The keeper has not answered for %g s, so it is ended", _PATIENCE)
            self._signal(signal.SIGKILL)
            if self._transport:
                self._transport.abort()
                await asyncio.sleep(0)
        finally:
            waking.cancel()

    def _signal(self, number: int) -> None:
        if pid := dial.keeper_pid(self._home):
            with suppress(OSError):
                os.kill(pid, number)
