"""Reach a home's keeper, and start one if there is none. Only the engine does this."""

import fcntl
import os
import signal
import socket
import subprocess
import sys
import time
from contextlib import ExitStack, suppress

from cockpit_core.client import dial
from cockpit_core.client import home as paths

_PATIENCE = 3.0


def reach(home: str) -> socket.socket | None:
    """A link, which a new keeper reads once it is up. None if there can be no keeper."""
    deadline = time.monotonic() + _PATIENCE
    with suppress(OSError):
        path = paths.keeper_socket_path(home, create=True)
        while time.monotonic() < deadline:
            if (holder := dial.lock_holder(paths.keeper_lock_path(home))) is None:
                with suppress(BlockingIOError):  # a client was looking at the lock
                    return _start(home, path)
            try:
                return _connect(path)
            except (FileNotFoundError, ConnectionError):
                if holder:  # its socket has gone, so nobody can ever reach its agents again
                    with suppress(ProcessLookupError):
                        os.kill(holder, signal.SIGTERM)
                time.sleep(0.02)
    return None


def _connect(path: str) -> socket.socket:
    link = socket.socket(socket.AF_UNIX)
    try:
        link.connect(path)
    except OSError:
        link.close()
        raise
    return link


def _start(home: str, path: str) -> socket.socket:
    with ExitStack() as ours:
        lock = os.open(paths.keeper_lock_path(home), os.O_CREAT | os.O_RDWR, 0o600)
        ours.callback(os.close, lock)
        fcntl.flock(lock, fcntl.LOCK_EX | fcntl.LOCK_NB)
        os.truncate(lock, 0)
        log = os.open(paths.log_path(home), os.O_CREAT | os.O_WRONLY | os.O_APPEND, 0o600)
        ours.callback(os.close, log)
        door = ours.enter_context(dial.listening_socket(path))
        door.listen()
        link, passed = _connect(path), (door.fileno(), lock)
        # The shell leaves at once, so that whatever ends the engine's children spares the keeper.
        python = (sys.executable, "-P", "-X", "utf8", "-m", "cockpit_core.keeper")
        subprocess.run(
            ["/bin/sh", "-c", '"$@" &', "sh", *python, home, *map(str, passed)],
            stdin=subprocess.DEVNULL,
            stdout=log,
            stderr=log,
            pass_fds=passed,
            start_new_session=True,
        )
        return link
