"""One running program: its pipes, the watch on its exit, and the end of its whole tree."""

import asyncio
import os
import signal
import threading
import time
from abc import ABC, abstractmethod
from collections.abc import AsyncIterator, Collection, Mapping
from contextlib import suppress
from dataclasses import dataclass, field

import psutil

from cockpit_core.agents.process import forget_roots, members, note_root, sweep
from cockpit_core.client.home import AGENT_VARIABLE
from cockpit_core.config.masking import without
from cockpit_core.keeper.pipes import (
    READ_BYTES,
    Pace,
    StartError,
    read_tail,
    spawn,
    waiting_bytes,
    write_some,
)
from cockpit_core.model.errors import CockpitError, Code
from cockpit_core.model.limits import LINE_BYTES
from cockpit_core.model.text import plain

GRACE_SECONDS = 1.0  # between the end of its input and TERM

_STDERR_PAUSE_SECONDS = 0.005  # so that endless noise does not cost a core


@dataclass(frozen=True)
class Command:
    argv: tuple[str, ...]
    cwd: str
    env: Mapping[str, str] = field(repr=False)
    secrets: frozenset[str] = field(default=frozenset(), repr=False)  # kept out of its last words
    name: str = ""  # of the program, where `argv` begins with a sandbox

    @property
    def program(self) -> str:
        return self.name or os.path.basename(self.argv[0])


class Program(ABC):
    """A child of the engine or of the keeper."""

    def __init__(self, command: Command, started: float) -> None:
        self.exit_code: int | None = None
        self.name = ""  # the keeper's for it
        self.is_lost = False  # with its keeper
        self.refusal = ""  # why it did not start, where that is known only later
        self._launch_id = command.env.get(AGENT_VARIABLE, "")
        self._secrets = command.secrets
        self._started = started
        self._known: set[psutil.Process] = set()
        self._first_pid = 0
        self._tail = b""
        self._fault = ""
        self._exited = asyncio.Event()
        self._wake = asyncio.Event()
        self._stopping: asyncio.Task[None] | None = None

    @abstractmethod
    def write(self, data: bytes) -> None:
        """Never blocks and never fails: an agent that is gone is reported by its exit."""

    @abstractmethod
    def interrupt(self) -> None: ...

    @abstractmethod
    def end_input(self) -> None:
        """Once all that was written has been read."""

    @abstractmethod
    def output(self) -> AsyncIterator[bytes]:
        """Its stdout in batches, to the end of the process: a child may keep the pipe open."""

    def handled(self, size: int, mark: object = None) -> None:  # noqa: B027
        """That much more of its output need not be read again after a restart of the engine."""

    async def family(self) -> set[psutil.Process]:
        """The program and everything that it has started."""
        return await members({self._launch_id}, self._known, self._started)

    def is_first(self, process: psutil.Process) -> bool:
        return process.pid == self._first_pid

    async def end(self, processes: Collection[psutil.Process]) -> None:
        """End these members of its family, and what they started."""
        await sweep((), processes, self._started)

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
        return without(self._secrets, plain(self._tail.decode(errors="replace"))).strip()

    async def stop(self, grace: float = GRACE_SECONDS) -> None:
        """Close its input, then TERM and KILL all that is left. A cancelled call still does."""
        if self._stopping is None:
            self._stopping = asyncio.create_task(self._stop(grace))
            self._wake.set()
        await asyncio.shield(self._stopping)

    async def _stop(self, grace: float) -> None:
        if not self._exited.is_set():
            # Its children are noted while they still have a parent to be found by.
            self._known |= await self.family()
            self._discard_output()
            self.end_input()
            await self._exits_within(grace)
        await sweep({self._launch_id}, self._known, self._started)
        await self._exits_within(GRACE_SECONDS)
        forget_roots(self._known)
        self._release()

    @abstractmethod
    def _discard_output(self) -> None: ...

    @abstractmethod
    def _release(self) -> None: ...

    def _note_pid(self, pid: int) -> None:
        self._first_pid = pid
        with suppress(psutil.Error):
            self._known.add(root := psutil.Process(pid))
            note_root(root, self._launch_id)

    async def exited(self) -> None:
        await self._exited.wait()

    async def _exits_within(self, seconds: float) -> bool:
        with suppress(TimeoutError):
            async with asyncio.timeout(seconds):
                await self._exited.wait()
        return self._exited.is_set()


class Child(Program):
    """It ends with the engine."""

    def __init__(self, command: Command) -> None:
        super().__init__(command, time.monotonic())
        self._loop = asyncio.get_running_loop()
        try:
            self._popen = spawn(command.argv, command.cwd, command.env)
        except StartError as error:
            raise CockpitError(Code.AGENT_NOT_FOUND, str(error)) from error
        self._note_pid(self._popen.pid)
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
        self._pace = Pace()
        self._listen_to_stderr()
        self._watch()

    @property
    def pid(self) -> int:
        return self._popen.pid

    def write(self, data: bytes) -> None:
        if self._input_ended:
            return
        self._pace.written()
        if len(self._unsent) > LINE_BYTES:
            self._fault = "stopped reading its input"
            self._wake.set()
            return
        self._unsent += data
        self._flush()

    def interrupt(self) -> None:
        self._popen.send_signal(signal.SIGINT)

    def end_input(self) -> None:
        self._input_ended = True
        self._flush()

    async def output(self) -> AsyncIterator[bytes]:
        while not (self._exited.is_set() or self._fault or self._stopping):
            try:
                data = os.read(self._stdout.fileno(), READ_BYTES)
            except BlockingIOError:
                await self._readable()
                continue
            if not data:
                if not await self._exits_within(GRACE_SECONDS):
                    self._fault = "closed its output"
                return
            yield data
            await asyncio.sleep(self._pace.pause(len(data), self._loop.time()))
        if not self._stopping and (size := waiting_bytes(self._stdout.fileno())):
            yield os.read(self._stdout.fileno(), size)

    def stderr_tail(self) -> str:
        self._drain_stderr()
        return super().stderr_tail()

    def _discard_output(self) -> None:
        self._loop.add_reader(self._stdout, self._discard_stdout)

    def _release(self) -> None:
        self._close_stdin()
        for pipe in (self._stdout, self._stderr):
            self._loop.remove_reader(pipe)
            pipe.close()

    async def _readable(self) -> None:
        self._wake.clear()
        self._loop.add_reader(self._stdout, self._wake.set)
        try:
            await self._wake.wait()
        finally:
            if not self._stdout.closed:
                self._loop.remove_reader(self._stdout)

    def _flush(self) -> None:
        if self._stdin.closed:
            return
        if not write_some(self._stdin.fileno(), self._unsent):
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
        self._tail, goes_on = read_tail(self._stderr.fileno(), self._tail)
        return goes_on

    def _discard_stdout(self) -> None:
        with suppress(BlockingIOError):
            if not os.read(self._stdout.fileno(), READ_BYTES):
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
        self.exit_code = self._popen.returncode
        self._exited.set()
        self._wake.set()


async def run(command: Command, seconds: float) -> tuple[str, Child]:
    """Run a short command to its end, for the start of its output. Raises TimeoutError."""
    child, printed = Child(command), b""
    try:
        async with asyncio.timeout(seconds):
            async for data in child.output():
                printed = (printed + data)[:READ_BYTES]
    finally:
        await child.stop(grace=0)
    return printed.decode(errors="replace"), child
