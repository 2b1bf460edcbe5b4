"""One program under the keeper: its pipes, and the output that the engine has not committed."""

import os
import signal
import subprocess
import time
from collections.abc import Callable
from contextlib import suppress

from cockpit_core.keeper.frames import Message
from cockpit_core.keeper.loop import Loop
from cockpit_core.keeper.pipes import READ_BYTES, read_tail, waiting_bytes, write_some
from cockpit_core.model.limits import LINE_BYTES

UNATTENDED_BYTES = 4 * 2**20  # of output while there is no engine; then the program has to wait
_LARGEST_SPOOL = LINE_BYTES + 16 * 2**20  # a line is committed only once it is whole
_STDERR_PAUSE_SECONDS = 0.005  # so that endless noise does not cost a core

# Passing on each chunk of a stream as it comes would cost the engine a wake-up each. After this
# many small reads in quick succession, output is gathered: for longer, the more programs stream.
_STREAK = 8
_STREAK_GAP_SECONDS = 0.25
_GATHER_SECONDS = 0.02  # for every twenty of them
_LONGEST_GATHER_SECONDS = 0.1
_AWAITED = b'"id"'  # a request or a response has one, and is passed on at once


class Kept:
    """Offsets count all the bytes of its stdout. `tell` takes what the engine should hear."""

    def __init__(
        self,
        name: str,
        process: "subprocess.Popen[bytes]",
        loop: Loop,
        tell: Callable[[Message], None],
    ) -> None:
        assert process.stdin and process.stdout and process.stderr
        self.process = process
        self._name = name
        self._loop = loop
        self._tell = tell
        self._stdin, self._stdout, self._stderr = process.stdin, process.stdout, process.stderr
        self._spool = bytearray()
        self._start = 0  # of the spool: the engine has committed all that came before
        self._mark: object = None  # the engine's own word on that place
        self._sent = 0
        self._allowed = 0  # how far the engine wants to be sent
        self._unattended = False
        self._streak = 0
        self._last_read = 0.0
        self._is_release_due = False
        self._unwritten = bytearray()
        self._input_ended = False
        self._discarding = False
        self._fault = ""
        self._tail = b""
        for pipe in (self._stdin, self._stdout, self._stderr):
            os.set_blocking(pipe.fileno(), False)
        self._listen_to_stderr()
        self._report()

    # What the engine asks

    def allow(self, offset: int) -> None:
        self._allowed = offset
        self._flow()

    def trim(self, offset: int, mark: object) -> None:
        del self._spool[: offset - self._start]
        self._start, self._mark = offset, mark
        self._flow()

    def write(self, data: bytes) -> None:
        if self._input_ended:
            return
        if len(self._unwritten) > LINE_BYTES:
            self._fault = "stopped reading its input"
            self._report()
            return
        self._end_streak()
        self._unwritten += data
        self._feed()

    def signal(self, number: int) -> None:
        self.process.send_signal(number)

    def end_input(self) -> None:
        self._input_ended = True
        self._feed()

    def discard_output(self) -> None:
        self._discarding = True
        self._flow()

    # What the keeper asks

    def attach(self) -> tuple[int, object, int]:
        """Go back to where the last commit was. Returns that place, its mark and the end."""
        self._unattended, self._sent, self._allowed = False, self._start, self._start
        self._report()
        self._flow()
        return self._start, self._mark, self._end

    def detach(self) -> None:
        self._unattended, self._allowed = True, self._sent
        self._flow()

    def reap(self) -> None:
        if self.process.poll() is None or self._stderr.closed:
            return
        # What it has left in its pipes is all that counts: a child of its own may keep them open.
        if not self._stdout.closed:
            self._spool += os.read(self._stdout.fileno(), waiting_bytes(self._stdout.fileno()))
        self._drain_stderr()
        self._close_pipes()
        self._end_streak()
        self._report()

    def kill(self) -> None:
        if self.process.poll() is None:
            with suppress(OSError):
                os.killpg(self.process.pid, signal.SIGKILL)
        self._close_pipes()
        self._allowed = self._sent

    @property
    def _end(self) -> int:
        return self._start + len(self._spool)

    def _report(self) -> None:
        size = self._end if self._stdout.closed else None
        code = self.process.returncode if self._stderr.closed else None
        self._tell(("state", self._name, self.process.pid, code, size, self._fault, self._tail))

    def _flow(self) -> None:
        """Send what the engine has room for, and read on if there is room for more."""
        is_gathering = self._streak >= _STREAK
        if not (is_gathering and self._is_release_due):
            self._send()
        if not self._stdout.closed:
            read = self._read if self._has_room or self._discarding else None
            self._loop.watch(self._stdout.fileno(), read, polled=is_gathering)

    @property
    def _has_room(self) -> bool:
        wanted = self._allowed + (UNATTENDED_BYTES if self._unattended else 0)
        return self._end < wanted and len(self._spool) < _LARGEST_SPOOL

    def _send(self) -> None:
        while self._sent < (stop := min(self._end, self._allowed, self._sent + READ_BYTES)):
            data = bytes(self._spool[self._sent - self._start : stop - self._start])
            self._tell(("output", self._name, data))
            self._sent = stop

    def _read(self) -> None:
        try:
            data = os.read(self._stdout.fileno(), READ_BYTES)
        except BlockingIOError:
            return
        if not data:
            self._loop.watch(self._stdout.fileno())
            self._stdout.close()
            self._end_streak()
            self._report()
        elif not self._discarding:
            self._spool += data
            before, self._last_read = self._last_read, time.monotonic()
            is_chunk = len(data) < READ_BYTES // 4 and _AWAITED not in data
            goes_on = is_chunk and self._last_read - before < _STREAK_GAP_SECONDS
            self._streak = self._streak + 1 if goes_on else 0
            if self._streak <= _STREAK or not self._has_room:
                self._flow()
            if self._streak >= _STREAK and not self._is_release_due:
                self._release_later()

    def _release_later(self) -> None:
        seconds = _GATHER_SECONDS * (1 + self._loop.polled_count // 20)
        early = time.monotonic() % _GATHER_SECONDS  # one wake-up for all that are due by then
        self._is_release_due = True
        self._loop.later(min(seconds, _LONGEST_GATHER_SECONDS) - early, self._release)

    def _release(self) -> None:
        self._is_release_due = False
        self._send()

    def _end_streak(self) -> None:
        self._streak = 0
        self._flow()

    def _feed(self) -> None:
        if self._stdin.closed:
            return
        if not write_some(self._stdin.fileno(), self._unwritten):
            self._input_ended = True
            self._unwritten.clear()
        self._loop.watch(self._stdin.fileno(), write=self._feed if self._unwritten else None)
        if self._input_ended and not self._unwritten:
            self._stdin.close()

    def _listen_to_stderr(self) -> None:
        if not self._stderr.closed:
            self._loop.watch(self._stderr.fileno(), self._on_stderr)

    def _on_stderr(self) -> None:
        self._loop.watch(self._stderr.fileno())
        if self._drain_stderr():
            self._loop.later(_STDERR_PAUSE_SECONDS, self._listen_to_stderr)
            self._report()

    def _drain_stderr(self) -> bool:
        """False once there will be no more."""
        self._tail, goes_on = read_tail(self._stderr.fileno(), self._tail)
        return goes_on

    def _close_pipes(self) -> None:
        self._input_ended = True
        self._unwritten.clear()
        for pipe in (self._stdin, self._stdout, self._stderr):
            if not pipe.closed:
                self._loop.watch(pipe.fileno())
                pipe.close()
