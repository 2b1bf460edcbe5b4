"""The lock, the socket and the log of the engine or the keeper: take them, and put them back.

A file of someone else's that bears one of their names is never written to or removed.
The keeper imports this, so it uses the standard library alone.
"""

import errno
import fcntl
import os
import re
import socket
import stat
from collections.abc import Callable
from contextlib import suppress

from cockpit_core.client import home as paths

LOOK_SECONDS = 0.4

_A_PID = re.compile(rb"[\0\d\s]{0,32}")  # a power cut may leave zeros
_A_LOG = re.compile(rb"\0|Traceback |\d{4}-\d\d-\d\d \d\d:\d\d:\d\d\S* [A-Z]+ ")


class NotOursError(OSError):
    def __init__(self, path: str) -> None:
        folder, name = os.path.split(path)
        path = os.path.join(os.path.realpath(folder), name)
        owner = "keeper" if name.startswith("keeper.") else "engine"
        super().__init__(f"{path} is not the {owner}'s own file, and is untouched. Move it away.")


def take_lock(path: str) -> int:
    """Its descriptor. Raises BlockingIOError while another process holds it."""
    _expect(path, stat.S_ISREG)
    lock = os.open(path, os.O_CREAT | os.O_RDWR | os.O_NOFOLLOW, 0o600)
    try:
        fcntl.flock(lock, fcntl.LOCK_EX | fcntl.LOCK_NB)
        if not _A_PID.fullmatch(os.pread(lock, 64, 0)):
            raise NotOursError(path)
        with suppress(OSError):  # not truncated: a full disk would not give the block back
            os.pwrite(lock, b"%-10d\n" % 0, 0)
    except OSError:
        os.close(lock)
        raise
    return lock


def sign(lock: int) -> None:
    with suppress(OSError):  # a full disk must not keep the engine from saying so
        os.pwrite(lock, b"%-10d\n" % os.getpid(), 0)


def listen(path: str) -> socket.socket:
    """In place of a socket that nobody listens on any more."""
    check_socket(path)
    with suppress(FileNotFoundError):
        os.unlink(path)
    listener = socket.socket(socket.AF_UNIX)
    try:
        listener.bind(path)
        os.chmod(path, 0o600)
        listener.listen(512)
    except OSError:
        listener.close()
        raise
    return listener


def check_socket(path: str) -> None:
    _expect(path, stat.S_ISSOCK)
    if is_listened_on(path):
        raise NotOursError(path)


def is_listened_on(path: str) -> bool:
    with socket.socket(socket.AF_UNIX) as probe:
        probe.setblocking(False)
        return probe.connect_ex(path) in (0, errno.EAGAIN)


def open_log(path: str) -> int:
    """To append. A link is followed, as long as it leads to a log of ours or to an empty file."""
    log = os.open(path, os.O_CREAT | os.O_RDWR | os.O_APPEND | os.O_NONBLOCK, 0o600)
    mode = os.fstat(log).st_mode
    if not (stat.S_ISCHR(mode) or (stat.S_ISREG(mode) and is_a_log(os.pread(log, 4096, 0)))):
        os.close(log)
        raise NotOursError(path)
    return log


def is_a_log(start: bytes) -> bool:
    """Python may have printed a warning ahead of our first line."""
    return not start or any(_A_LOG.match(line) for line in start.split(b"\n") if line)


def is_at(known: os.stat_result, path: str) -> bool:
    try:
        return os.path.samestat(known, os.stat(path))
    except OSError:
        return False


class OwnFiles:
    """`name` is "engine" or "keeper"."""

    def __init__(self, home: str, name: str, lock: int) -> None:
        self.is_ousted = False  # another process has taken our lock's place
        self._home = home
        self._folder = os.open(home, os.O_RDONLY)
        self._lock, self._lock_path = lock, os.path.join(home, f"{name}.lock")
        self._socket_name = f"{name}.sock"
        self._socket_path = os.path.join(home, self._socket_name)
        self._socket = os.fstat(lock)  # which matches no socket
        with suppress(OSError):  # the keeper is given its own
            self._socket = os.lstat(self._socket_path)
        self._was_in_place = True

    @property
    def is_at_home(self) -> bool:
        return not self.is_ousted and is_at(os.fstat(self._folder), self._home)

    @property
    def is_in_place(self) -> bool:
        return is_at(os.fstat(self._lock), self._lock_path) and self._has_socket

    def listen(self) -> socket.socket:
        listener = listen(self._short_socket_path())
        self._socket = os.lstat(self._socket_path)
        return listener

    def mend(self, use: Callable[[socket.socket], None]) -> list[str]:
        """Call it every `LOOK_SECONDS`. Returns what is in the way. `use` gets a new socket."""
        was_in_place, self._was_in_place = self._was_in_place, self.is_in_place
        # The first time that a file is missed, an `rm -r` of the whole home may be under way.
        if was_in_place or self._was_in_place or not self.is_at_home:
            return []
        problems = []
        for put_back in (self._put_back_lock, lambda: self._put_back_socket(use)):
            try:
                put_back()
            except NotOursError as error:
                problems.append(str(error))
            except OSError as error:
                problems.append(
                    f"A file in {self._home} has gone, and cannot be put back: {error}."
                )
        self._was_in_place = self.is_in_place
        return problems

    def remove_socket(self) -> None:
        if self._has_socket:
            with suppress(OSError):
                os.unlink(self._socket_path)

    def release(self) -> None:
        os.close(self._lock)

    @property
    def _has_socket(self) -> bool:
        return is_at(self._socket, self._socket_path)

    def _put_back_lock(self) -> None:
        if is_at(os.fstat(self._lock), self._lock_path):
            return
        try:
            lock = take_lock(self._lock_path)
        except BlockingIOError:  # a client that only looks holds it too, but never listens
            self.is_ousted = not self._has_socket and is_listened_on(self._short_socket_path())
            return
        os.dup2(lock, self._lock, inheritable=False)
        os.close(lock)
        sign(self._lock)

    def _put_back_socket(self, use: Callable[[socket.socket], None]) -> None:
        if not (self._has_socket or self.is_ousted):
            use(self.listen())

    def _short_socket_path(self) -> str:
        return paths.socket_path(self._home, create=True, name=self._socket_name)


def _expect(path: str, is_kind: Callable[[int], bool]) -> None:
    with suppress(FileNotFoundError):
        if not is_kind(os.lstat(path).st_mode):
            raise NotOursError(path)
