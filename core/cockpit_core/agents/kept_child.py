"""A program that the keeper runs for us. What we ask of it happens with the next commit."""

import signal
from collections import deque
from collections.abc import AsyncIterator
from typing import Protocol

from cockpit_core.agents.child import GRACE_SECONDS, Command, Program
from cockpit_core.keeper.frames import Message

_WINDOW_BYTES = 2**19  # sent to us ahead of what we have read
_MOST_UNTRIMMED_BYTES = 4 * 2**20


class Link(Protocol):
    def send(self, *messages: Message) -> None: ...

    def stage(self, message: Message, *, hurry: bool = True) -> None: ...

    def hurry(self) -> None: ...

    def forget(self, name: str) -> None: ...


class KeptChild(Program):
    """`offset` is how much of its output an earlier engine has committed."""

    def __init__(
        self, link: Link, name: str, command: Command, started: float, offset: int
    ) -> None:
        super().__init__(command, started)
        self.name = name
        self.offset = offset  # of what has been handled
        self._link = link
        self._read = self._allowed = self._trimmed = offset
        self._mark: object = None
        self._batches: deque[bytes] = deque()
        self._size: int | None = None  # of all its output, once that has ended

    def write(self, data: bytes) -> None:
        self._link.stage(("write", self.name, data))

    def interrupt(self) -> None:
        self._link.stage(("signal", self.name, int(signal.SIGINT)))

    def end_input(self) -> None:
        self._link.stage(("end_input", self.name))

    async def output(self) -> AsyncIterator[bytes]:
        while not (self._stopping or self._fault):
            if self._allowed - self._read <= _WINDOW_BYTES // 2:
                self._allowed = self._read + _WINDOW_BYTES
                self._link.send(("allow", self.name, self._allowed))
            if self._batches:
                data = self._batches.popleft()
                self._read += len(data)
                yield data
            elif self._read == self._size:
                if not await self._exits_within(GRACE_SECONDS):
                    self._fault = "closed its output"
                return
            else:
                self._wake.clear()
                await self._wake.wait()

    def handled(self, size: int, mark: object = None) -> None:
        self.offset, self._mark = self.offset + size, mark
        if self.offset - self._trimmed > _MOST_UNTRIMMED_BYTES:
            self._link.hurry()

    # For the link

    @property
    def unread(self) -> int:
        """The offset of the first byte that nobody has been given."""
        return self._read

    def first_allowance(self) -> Message:
        self._allowed = self._read + _WINDOW_BYTES
        return ("allow", self.name, self._allowed)

    @property
    def is_untrimmed(self) -> bool:
        return self._trimmed != self.offset

    def trim(self) -> Message:
        self._trimmed = self.offset
        return ("trim", self.name, self.offset, self._mark)

    def on_output(self, data: bytes) -> None:
        self._batches.append(data)
        self._wake.set()

    def on_state(
        self, pid: int, code: int | None, size: int | None, fault: str, stderr: bytes
    ) -> None:
        if not self._known and code is None:
            self._note_pid(pid)
        self.exit_code, self._size, self._tail = code, size, stderr
        self._fault = self._fault or fault
        if code is not None:
            self._exited.set()
        self._wake.set()

    def on_refused(self, why: str) -> None:
        self.refusal = why
        self._give_up("did not start")

    def on_lost(self) -> None:
        self.is_lost = True
        self._give_up("lost its keeper")

    def _give_up(self, fault: str) -> None:
        self._fault = fault
        self._exited.set()
        self._wake.set()

    def _discard_output(self) -> None:
        self._link.stage(("discard_output", self.name))

    def _release(self) -> None:
        self._link.forget(self.name)
