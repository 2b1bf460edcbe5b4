"""How a program is started and its pipes are read, under the keeper or without it."""

import array
import errno
import fcntl
import os
import subprocess
import termios
from collections.abc import Mapping, Sequence

from cockpit_core.model import descriptors

READ_BYTES = 2**16
STDERR_TAIL_BYTES = 4000

# Reading each chunk of a stream as it comes costs a wake-up each. After this many reads in quick
# succession, with nothing written in between, the reader lets the pipe fill for a moment.
_STREAK = 8
_STREAK_GAP_SECONDS = 0.1
_PAUSE_SECONDS = 0.02


class Pace:
    def __init__(self) -> None:
        self._streak = 0
        self._last_read = 0.0

    def written(self) -> None:
        self._streak = 0

    def pause(self, size: int, now: float) -> float:
        """The seconds to wait after a read of `size` bytes."""
        gap, self._last_read = now - self._last_read, now
        self._streak = self._streak + 1 if gap < _STREAK_GAP_SECONDS else 0
        if self._streak < _STREAK or size == READ_BYTES:
            return 0
        quarter_full = gap * READ_BYTES / 4 / size  # so that a fast writer is never held up
        if quarter_full < _PAUSE_SECONDS:
            return quarter_full
        return _PAUSE_SECONDS - now % _PAUSE_SECONDS  # one wake-up for all agents


class StartError(Exception):
    """Its text says why the program did not start, and what to do."""


def spawn(argv: Sequence[str], cwd: str, env: Mapping[str, str]) -> "subprocess.Popen[bytes]":
    try:
        return subprocess.Popen(
            argv,
            cwd=cwd,
            env=env,
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            stderr=subprocess.PIPE,
            bufsize=0,
            start_new_session=True,
        )
    except (OSError, ValueError) as error:
        reason = getattr(error, "strerror", None) or error
        if (code := getattr(error, "errno", None)) in (errno.EMFILE, errno.ENFILE):
            message = f"Cannot start {argv[0]}. {descriptors.shortage()}"
        elif code in (errno.EAGAIN, errno.ENOMEM):
            message = f"Cannot start {argv[0]}: no process or memory is left. Close some sessions."
        elif getattr(error, "filename", None) == cwd:
            message = f"Cannot start in {cwd}: {reason}. Give a directory that exists."
        elif isinstance(error, FileNotFoundError):
            message = (
                f"Cannot run {argv[0]}: the interpreter on its first line is missing. "
                "Install that, or correct the subagent's `path`."
            )
        else:
            message = (
                f"Cannot run {argv[0]}: {reason}. Check the subagent's `path`, `args` and `env`."
            )
        raise StartError(message) from error


def write_some(fd: int, unwritten: bytearray) -> bool:
    """Remove from `unwritten` what the pipe takes now. False once nobody reads it."""
    try:
        del unwritten[: os.write(fd, unwritten)]
    except BlockingIOError:
        pass
    except OSError:
        return False
    return True


def read_tail(fd: int, tail: bytes) -> tuple[bytes, bool]:
    """The end of a stderr with what has come since, and whether more may come."""
    try:
        data = os.read(fd, READ_BYTES)
    except BlockingIOError:
        return tail, True
    return (tail + data)[-STDERR_TAIL_BYTES:], bool(data)


def waiting_bytes(fd: int) -> int:
    size = array.array("i", [0])
    fcntl.ioctl(fd, termios.FIONREAD, size)
    return size[0]
