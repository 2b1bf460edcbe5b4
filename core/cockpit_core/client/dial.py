"""Find or start the engine and exchange the hello, whose shape never changes.

The relay imports this, so it uses the standard library alone, and little of that.
"""

from __future__ import annotations

import errno
import json
import os
import socket
import sys
import time

from cockpit_core import __version__
from cockpit_core.client import home as paths

TYPE_CHECKING = False
if TYPE_CHECKING:
    from typing import Any

_PATIENCE = 30.0  # seconds; a busy machine needs many to start an engine
# Agents never get the engine's environment, so it keeps only what Python and git need.
_ENGINE_VARIABLES = ("HOME", "PATH", "LANG", "TZ", "USER", "LOGNAME", "LD_LIBRARY_PATH")
_PYTHON_VARIABLES = ("PYTHONPATH", "PYTHONHOME", "PYTHONUSERBASE")


class DialError(Exception):
    def __init__(self, message: str, code: str = "INTERNAL_ERROR") -> None:
        super().__init__(message)
        self.code = code


def hello(
    role: str,
    *,
    env: dict[str, str] | None = None,
    cwd: str | None = None,
    mcp: dict[str, Any] | None = None,
) -> dict[str, Any]:
    """With `mcp`, the connection carries MCP afterwards: `{router: bool, config: path|None}`."""
    if cwd is None:
        try:
            cwd = os.getcwd()
        except OSError:  # it has been deleted
            cwd = "/"
    return {
        "protocol": paths.PROTOCOL,
        "version": __version__,
        "role": role,
        "cwd": cwd,
        "env": dict(os.environ) if env is None else env,
        "mcp": mcp,
    }


def connect(
    home: str, greeting: dict[str, Any], start: bool = True
) -> tuple[socket.socket, dict[str, Any]]:
    """A socket to the engine, past the hello, and the engine's welcome."""
    deadline = time.monotonic() + _PATIENCE
    while time.monotonic() < deadline:
        if reached := _exchange(home, greeting):
            link, welcome = reached
            if not welcome.get("retiring") and not welcome.get("error"):
                return link, welcome
            link.close()
            if error := welcome.get("error"):
                raise DialError(error["message"], error["code"])
        if not start:
            raise DialError("The engine is not running. Run `cockpit` to start it.")
        if _is_locked(home):  # one is on its way up, or down
            time.sleep(0.01)
        else:
            _start_engine(home)
    raise DialError(f"The engine does not answer. See {paths.log_path(home)}.")


def check_sockets() -> None:
    try:
        one, other = socket.socketpair()
        with one, other:
            one.send(b"\0")
    except OSError as error:
        raise DialError(_forbidden(error), "FORBIDDEN") from None


def status(home: str) -> dict[str, Any] | None:
    """The running engine's pid, version, protocol and counts. It starts none."""
    return _control(home, "status")


def has_died(home: str) -> bool:
    """An engine that stops takes its socket with it."""
    return os.path.exists(os.path.join(home, "engine.sock")) and not _is_locked(home)


def stop(home: str) -> dict[str, Any] | None:
    """Stop the engine and wait until it has gone. Returns its last status, if it was running."""
    if has_died(home):  # its agents are still running, and only an engine knows them
        _start_engine(home)
    last = _control(home, "stop")
    deadline = time.monotonic() + _PATIENCE
    while last and _lock_holder(home) == last["pid"]:
        if time.monotonic() > deadline:
            raise DialError(f"The engine is still stopping. To end it: kill -9 {last['pid']}")
        time.sleep(0.01)
    return last


def peer_credentials(link: socket.socket) -> tuple[int, int]:
    """The pid and uid at the other end."""
    if sys.platform == "darwin":  # SOL_LOCAL with LOCAL_PEERPID and LOCAL_PEERCRED
        return link.getsockopt(0, 2), int.from_bytes(link.getsockopt(0, 1, 76)[4:8], sys.byteorder)
    found = link.getsockopt(socket.SOL_SOCKET, socket.SO_PEERCRED, 12)
    return int.from_bytes(found[:4], sys.byteorder), int.from_bytes(found[4:8], sys.byteorder)


def _control(home: str, action: str) -> dict[str, Any] | None:
    reached = _exchange(home, {"protocol": paths.PROTOCOL, "control": action})
    if reached is None:
        return None
    link, reply = reached
    link.close()
    if error := reply.get("error"):
        raise DialError(error["message"], error["code"])
    return reply


def _exchange(home: str, greeting: dict[str, Any]) -> tuple[socket.socket, dict[str, Any]] | None:
    link = socket.socket(socket.AF_UNIX)
    link.settimeout(_PATIENCE)
    try:
        link.connect(paths.socket_path(home))
        if peer_credentials(link)[1] != os.getuid():
            message = f"The engine in {home} is another user's. Set {paths.HOME_VARIABLE}."
            raise DialError(message, "FORBIDDEN")
        link.sendall(json.dumps(greeting).encode() + b"\n")
        line = b""
        while not line.endswith(b"\n"):  # the engine says no more until we do
            if not (more := link.recv(65536)):
                raise ConnectionResetError
            line += more
    except (FileNotFoundError, ConnectionError, BlockingIOError):
        link.close()
        return None
    except TimeoutError:
        link.close()
        pid = _lock_holder(home)
        raise DialError(f"The engine does not answer. To end it: kill -9 {pid}") from None
    except OSError as error:
        link.close()
        raise DialError(_unusable(home, error)) from None
    link.settimeout(None)
    return link, json.loads(line)


def _forbidden(error: OSError) -> str:
    return (
        f"Cannot reach the engine's socket: {error.strerror}. A sandbox, such as Codex's, forbids "
        "that. Run this outside it, or use the cockpit's MCP tools, such as `sessions` and `merge`."
    )


def _unusable(home: str, error: OSError) -> str:
    cause = error.strerror or error
    if error.errno == errno.EPERM:
        return _forbidden(error)
    return f"Cannot use {home}: {cause}. Set {paths.HOME_VARIABLE} to a folder of your own."


def _lock_holder(home: str) -> int | None:
    """The pid that holds the engine's lock, 0 if it is not written yet, or None if it is free."""
    import fcntl

    try:
        with open(paths.lock_path(home), "rb") as lock:
            try:
                fcntl.flock(lock, fcntl.LOCK_SH | fcntl.LOCK_NB)
            except BlockingIOError:
                return int(lock.read().strip() or 0)
    except (OSError, ValueError):
        pass
    return None


def _is_locked(home: str) -> bool:
    return _lock_holder(home) is not None


def _start_engine(home: str) -> None:
    """Returns once an engine listens, or another starter has won."""
    import fcntl
    import subprocess

    from cockpit_core.client.ancestry import launch_id_above

    if launch_id_above(os.getpid()):
        message = "A subagent cannot start the engine or delegate further. Do the work yourself."
        raise DialError(message, "RECURSION_DENIED")
    kept = (*_ENGINE_VARIABLES, *_PYTHON_VARIABLES)
    env = {name: os.environ[name] for name in kept if name in os.environ}
    try:
        paths.make_home(home)
        folder = os.open(home, os.O_RDONLY)
        try:
            fcntl.flock(folder, fcntl.LOCK_EX)  # twenty racing clients fork one Python, not twenty
            if _is_locked(home):
                return
            starter = subprocess.run(
                [sys.executable, "-X", "utf8", "-m", "cockpit_core.daemon", home],
                stdin=subprocess.DEVNULL,
                stdout=subprocess.PIPE,
                stderr=subprocess.STDOUT,
                cwd="/",
                env=env,
                start_new_session=True,
            )
        finally:
            os.close(folder)
    except OSError as error:
        raise DialError(_unusable(home, error)) from None
    # The engine closes this pipe once it listens, and writes to it only to say why it cannot.
    if complaint := starter.stdout.decode(errors="replace").strip():
        raise DialError(complaint)
