"""Reach a home's keeper, and start one if there is none. Only the engine does this."""

import os
import signal
import socket
import subprocess
import sys
import time
from contextlib import ExitStack, suppress

from cockpit_core.client import dial, own_files
from cockpit_core.client import home as paths

_PATIENCE = 3.0


def reach(home: str) -> socket.socket:
    """A link, which a new keeper reads once it is up. Raises OSError if there can be no keeper."""
    deadline = time.monotonic() + _PATIENCE
    path = paths.keeper_socket_path(home, create=True)
    while time.monotonic() < deadline:
        holder = dial.lock_holder(paths.keeper_lock_path(home))
        if holder is None and not own_files.is_listened_on(path):  # its lock may have been deleted
            with suppress(BlockingIOError):  # a client was looking at the lock
                return _start(home, path)
        try:
            return _connect(path)
        except (FileNotFoundError, ConnectionError):
            # It has had time to mend its socket, so nobody can ever reach its agents again.
            if holder and time.monotonic() > deadline - _PATIENCE / 2:
                with suppress(ProcessLookupError):
                    os.kill(holder, signal.SIGTERM)
            time.sleep(0.02)
    raise TimeoutError("its lock is held, and its socket does not answer")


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
        lock = own_files.take_lock(paths.keeper_lock_path(home))
        ours.callback(os.close, lock)
        try:
            log = own_files.open_log(paths.log_path(home))
        except OSError:
            log = os.open(os.devnull, os.O_WRONLY)
        ours.callback(os.close, log)
        door = ours.enter_context(own_files.listen(path))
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
