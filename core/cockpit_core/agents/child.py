"""One running program: its pipes, the watch on its exit, and the end of its whole tree."""

import array
import asyncio
import fcntl
import os
import signal
import subprocess
import termios
import threading
import time
from collections.abc import AsyncIterator, Collection, Mapping
from contextlib import suppress
from dataclasses import dataclass, field

import psutil

from cockpit_core.agents.process import members, sweep
from cockpit_core.client.home import AGENT_VARIABLE
from cockpit_core.config.masking import without
from cockpit_core.model.errors import CockpitError, Code
from cockpit_core.model.limits import LINE_BYTES
from cockpit_core.model.text import plain

_READ_BYTES = 2**16
_STDERR_TAIL_BYTES = 4000
_STDERR_PAUSE_SECONDS = 0.005  # so that endless noise does not cost a core
_GRACE_SECONDS = 1.0  # between the end of its input and TERM

# Reading each chunk of a stream as it comes costs a wake-up each. After this many reads in quick
# succession, with nothing written in between, the reader lets the pipe fill for a moment.
_STREAK = 8
_STREAK_GAP_SECONDS = 0.1
_PAUSE_SECONDS = 0.02


@dataclass(frozen=True)
class Command:
    argv: tuple[str, ...]
    cwd: str
    env: Mapping[str, str] = field(repr=False)
    secrets: frozenset[str] = field(default=frozenset(), repr=False)  # kept out of its last words


class Child:
    def __init__(self, command: Command) -> None:
        self._loop = asyncio.get_running_loop()
        self._launch_id = command.env.get(AGENT_VARIABLE, "")
        self._secrets = command.secrets
        self._started = time.monotonic()
        self._popen = _spawn(command)
        self._known: set[psutil.Process] = set()
        with suppress(psutil.Error):
            self._known.add(psutil.Process(self._popen.pid))
        assert self._popen.stdin and self._popen.stdout and self._popen.stderr
        self._stdin, self._stdout, self._stderr = (
            self._popen.stdin,
            self._popen.stdout,
            self._popen.stderr,
        )
        for pipe in (self._stdin, self._stdout, self._stderr):
            os.set_blocking(pipe.fileno(), False)
        self._unsent = bytearray()
        self._input_ended = False
        self._tail = b""
        self._streak = 0
        self._fault = ""
        self._exited = asyncio.Event()
        self._wake = asyncio.Event()
        self._stopping: asyncio.Task[None] | None = None
        self._listen_to_stderr()
        self._watch()

    @property
    def pid(self) -> int:
        return self._popen.pid

    @property
    def exit_code(self) -> int | None:
        return self._popen.returncode

    def write(self, data: bytes) -> None:
        """Never blocks and never fails: an agent that is gone is reported by its exit."""
        if self._input_ended:
            return
        self._streak = 0
        if len(self._unsent) > LINE_BYTES:
            self._fault = "stopped reading its input"
            self._wake.set()
            return
        self._unsent += data
        self._flush()

    def interrupt(self) -> None:
        self._popen.send_signal(signal.SIGINT)

    async def family(self) -> set[psutil.Process]:
        """The program and everything that it has started."""
        return await members({self._launch_id}, self._known, self._started)

    async def end(self, processes: Collection[psutil.Process]) -> None:
        """End these members of its family, and what they started."""
        await sweep((), processes, self._started)

    async def output(self) -> AsyncIterator[bytes]:
        """Its stdout in batches, to the end of the process: a child may keep the pipe open."""
        last_read = self._loop.time()
        while not (self._exited.is_set() or self._fault or self._stopping):
            try:
                data = os.read(self._stdout.fileno(), _READ_BYTES)
            except BlockingIOError:
                await self._readable()
                continue
            if not data:
                if not await self._exits_within(_GRACE_SECONDS):
                    self._fault = "closed its output"
                return
            now = self._loop.time()
            gap, last_read = now - last_read, now
            self._streak = self._streak + 1 if gap < _STREAK_GAP_SECONDS else 0
            yield data
            await asyncio.sleep(self._pause(len(data), gap))
        if not self._stopping and (size := _waiting_bytes(self._stdout.fileno())):
            yield os.read(self._stdout.fileno(), size)

    def last_words(self) -> str:
        """How it ended, and the end of its stderr."""
        code = self.exit_code
        if code is None:
            how = self._fault or "was stopped"
        elif code < 0:
            how = f"was ended by signal {-code} ({signal.strsignal(-code)})"
        else:
            how = f"exited with code {code}"
        tail = self.stderr_tail()
        return f"{how}. The end of its stderr:\n{tail}" if tail else f"{how}."

    def stderr_tail(self) -> str:
        self._drain_stderr()
        return without(self._secrets, plain(self._tail.decode(errors="replace"))).strip()

    async def stop(self, grace: float = _GRACE_SECONDS) -> None:
        """Close its input, then TERM and KILL all that is left. A cancelled call still does."""
        if self._stopping is None:
            self._stopping = asyncio.create_task(self._stop(grace))
            self._wake.set()
        await asyncio.shield(self._stopping)

    async def _stop(self, grace: float) -> None:
        if not self._exited.is_set():
            # Its children are noted while they still have a parent to be found by.
            self._known |= await self.family()
            self._loop.add_reader(self._stdout, self._discard_stdout)
            self._input_ended = True
            self._flush()
            await self._exits_within(grace)
        await sweep({self._launch_id}, self._known, self._started)
        await self._exits_within(_GRACE_SECONDS)
        self._close_stdin()
        for pipe in (self._stdout, self._stderr):
            self._loop.remove_reader(pipe)
            pipe.close()

    def _pause(self, size: int, gap: float) -> float:
        if self._streak < _STREAK or size == _READ_BYTES:
            return 0
        quarter_full = gap * _READ_BYTES / 4 / size  # so that a fast writer is never held up
        if quarter_full < _PAUSE_SECONDS:
            return quarter_full
        return _PAUSE_SECONDS - self._loop.time() % _PAUSE_SECONDS  # one wake-up for all agents

    async def _readable(self) -> None:
        self._wake.clear()
        self._loop.add_reader(self._stdout, self._wake.set)
        try:
            await self._wake.wait()
        finally:
            if not self._stdout.closed:
                self._loop.remove_reader(self._stdout)

    async def _exits_within(self, seconds: float) -> bool:
        with suppress(TimeoutError):
            async with asyncio.timeout(seconds):
                await self._exited.wait()
        return self._exited.is_set()

    def _flush(self) -> None:
        if self._stdin.closed:
            return
        try:
            del self._unsent[: os.write(self._stdin.fileno(), self._unsent)]
        except BlockingIOError:
            pass
        except OSError:
            self._close_stdin()
            return
        if self._unsent:
            self._loop.add_writer(self._stdin, self._flush)
        elif self._input_ended:
            self._close_stdin()
        else:
            self._loop.remove_writer(self._stdin.fileno())

    def _close_stdin(self) -> None:
        self._input_ended = True
        self._unsent.clear()
        if not self._stdin.closed:
            self._loop.remove_writer(self._stdin)
            self._stdin.close()

    def _listen_to_stderr(self) -> None:
        if not self._stderr.closed:
            self._loop.add_reader(self._stderr, self._on_stderr)

    def _on_stderr(self) -> None:
        self._loop.remove_reader(self._stderr)
        if self._drain_stderr():
            self._loop.call_later(_STDERR_PAUSE_SECONDS, self._listen_to_stderr)

    def _drain_stderr(self) -> bool:
        """False once there will be no more."""
        if self._stderr.closed:
            return False
        try:
            data = os.read(self._stderr.fileno(), _READ_BYTES)
        except BlockingIOError:
            return True
        self._tail = (self._tail + data)[-_STDERR_TAIL_BYTES:]
        return bool(data)

    def _discard_stdout(self) -> None:
        with suppress(BlockingIOError):
            if not os.read(self._stdout.fileno(), _READ_BYTES):
                self._loop.remove_reader(self._stdout)

    def _watch(self) -> None:
        try:
            pidfd = os.pidfd_open(self._popen.pid)
        except (AttributeError, OSError):  # macOS, or Linux before 5.3
            threading.Thread(target=self._wait_in_thread, daemon=True).start()
        else:
            self._loop.add_reader(pidfd, self._reap, pidfd)

    def _wait_in_thread(self) -> None:
        self._popen.wait()
        with suppress(RuntimeError):  # the loop has closed
            self._loop.call_soon_threadsafe(self._on_exit)

    def _reap(self, pidfd: int) -> None:
        self._loop.remove_reader(pidfd)
        os.close(pidfd)
        self._popen.wait()
        self._on_exit()

    def _on_exit(self) -> None:
        self._exited.set()
        self._wake.set()


async def run(command: Command, seconds: float) -> tuple[str, Child]:
    """Run a short command to its end, for the start of its output. Raises TimeoutError."""
    child, printed = Child(command), b""
    try:
        async with asyncio.timeout(seconds):
            async for data in child.output():
                printed = (printed + data)[:_READ_BYTES]
    finally:
        await child.stop(grace=0)
    return printed.decode(errors="replace"), child


def _spawn(command: Command) -> "subprocess.Popen[bytes]":
    try:
        return subprocess.Popen(
            command.argv,
            cwd=command.cwd,
            env=command.env,
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            stderr=subprocess.PIPE,
            bufsize=0,
            start_new_session=True,
        )
    except (OSError, ValueError) as error:
        reason = getattr(error, "strerror", None) or error
        if getattr(error, "filename", None) == command.cwd:
            message = f"Cannot start in {command.cwd}: {reason}. Give a directory that exists."
        elif isinstance(error, FileNotFoundError):
            message = (
                f"Cannot run {command.argv[0]}: the interpreter on its first line is missing. "
                "Install that, or correct the subagent's `path`."
            )
        else:
            message = (
                f"Cannot run {command.argv[0]}: {reason}. "
                "Check the subagent's `path`, `args` and `env`."
            )
        raise CockpitError(Code.AGENT_NOT_FOUND, message) from error


def _waiting_bytes(fd: int) -> int:
    size = array.array("i", [0])
    fcntl.ioctl(fd, termios.FIONREAD, size)
    return size[0]
