"""The keeper's lock and socket, by which the next engine finds it. It makes again one that goes."""

import fcntl
import os
import socket
import stat
from contextlib import suppress

from cockpit_core.client import dial
from cockpit_core.client import home as paths

_PID_BYTES = 11


def take_lock(home: str) -> int:
    """Raises BlockingIOError while another holds it, and OSError if that file is not ours."""
    path = paths.keeper_lock_path(home)
    lock = os.open(path, os.O_CREAT | os.O_RDWR | os.O_NOFOLLOW, 0o600)
    try:
        fcntl.flock(lock, fcntl.LOCK_EX | fcntl.LOCK_NB)
        if os.pread(lock, _PID_BYTES + 1, 0).strip(b"0123456789 \n\0"):
            raise FileExistsError(f"{path} is not the keeper's lock")
        os.truncate(lock, 0)
    except OSError:
        os.close(lock)
        raise
    return lock


def open_door(home: str) -> socket.socket:
    path = paths.keeper_socket_path(home, create=True)
    if (found := _stat(path)) and not stat.S_ISSOCK(found.st_mode):
        raise FileExistsError(f"{path} is not the keeper's socket")
    door = dial.listening_socket(path)
    door.listen()
    return door


class Files:
    def __init__(self, home: str, door: socket.socket, lock: int) -> None:
        self.door = door
        self._home = home
        self._lock = lock
        self._folder = os.open(home, os.O_RDONLY)
        self._socket = _stat(paths.keeper_socket_path(home))
        self._sign()

    @property
    def are_in_place(self) -> bool:
        return _is_same(os.fstat(self._lock), paths.keeper_lock_path(self._home))

    def mend(self) -> None:
        """Not in a home that is being removed, or has been replaced by another."""
        is_in_use = os.path.exists(os.path.join(self._home, "cockpit.db"))
        if not (is_in_use and _is_same(os.fstat(self._folder), self._home)):
            return
        with suppress(OSError):
            if not self.are_in_place:
                before, self._lock = self._lock, take_lock(self._home)
                os.close(before)
                self._sign()
            if not _is_same(self._socket, paths.keeper_socket_path(self._home)):
                self.door = open_door(self._home)
                self._socket = _stat(paths.keeper_socket_path(self._home))

    def give_up(self) -> None:
        with suppress(OSError):
            if _is_same(self._socket, path := paths.keeper_socket_path(self._home)):
                os.unlink(path)
        os.close(self._lock)

    def _sign(self) -> None:
        with suppress(OSError):
            os.pwrite(self._lock, b"%-10d\n" % os.getpid(), 0)


def _stat(path: str) -> os.stat_result | None:
    try:
        return os.lstat(path)
    except OSError:
        return None


def _is_same(ours: os.stat_result | None, path: str) -> bool:
    found = _stat(path)
    return bool(ours and found and os.path.samestat(ours, found))
