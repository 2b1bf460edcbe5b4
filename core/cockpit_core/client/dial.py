"""Find or start the engine and exchange the hello, whose shape never changes.

The relay imports this, so it uses the standard library alone, and little of that. A status bar
is spared even `socket`, which adds 2 ms to what `_socket` takes to load.
"""

from __future__ import annotations

import _socket
import errno
import json
import os
import sys
import time

from cockpit_core import __version__
from cockpit_core.client import home as paths
from cockpit_core.client import silence

TYPE_CHECKING = False
if TYPE_CHECKING:
    import socket
    from typing import Any

_PATIENCE = 30.0  # seconds; a busy machine needs many to start an engine
# Agents never get the engine's environment, so it keeps only what Python and git need.
_ENGINE_VARIABLES = ("HOME", "PATH", "LANG", "TZ", "USER", "LOGNAME", "LD_LIBRARY_PATH")
_SIGNS_OF_USE = ("engine.lock", "engine.log", "cockpit.db", "config.toml")
_PYTHON_VARIABLES = ("PYTHONPATH", "PYTHONHOME", "PYTHONUSERBASE")


class DialError(Exception):
    def __init__(self, message: str, code: str = "INTERNAL_ERROR") -> None:
        super().__init__(message)
        self.code = code


class UnreachableError(DialError):
    """An engine runs, and has no socket."""

    def __init__(self, message: str, pid: int) -> None:
        super().__init__(message)
        self.pid = pid


def hello(
    role: str,
    *,
    env: dict[str, str] | None = None,
    cwd: str | None = None,
    mcp: dict[str, Any] | None = None,
) -> dict[str, Any]:
    """With `mcp`, the connection carries MCP afterwards: `{router: bool, config: path|None}`.

    By its `token` a later engine knows the client again. `again` lists the calls that it then
    sends for a second time, and is None on a first connection.
    """
    if cwd is None:
        try:
            cwd = os.getcwd()
        except OSError:  # it has been deleted
            cwd = "/"
    return {
        "protocol": paths.PROTOCOL,
        "keeping": paths.KEEPING,
        "version": __version__,
        "role": role,
        "cwd": cwd,
        "env": dict(os.environ) if env is None else env,
        "mcp": mcp,
        "token": os.urandom(12).hex(),
        "again": None,
    }


def connect(
    home: str, greeting: dict[str, Any], start: bool = True
) -> tuple[socket.socket, dict[str, Any]]:
    """A socket to the engine, past the hello, and the engine's welcome."""
    import socket

    deadline, replaces = time.monotonic() + _PATIENCE, start
    wait = silence.Wait(home, _PATIENCE)
    while time.monotonic() < deadline:
        if reached := _exchange(home, greeting | {"start": replaces}):
            link, welcome = reached
            if not welcome.get("retiring") and not welcome.get("error"):
                return socket.socket(fileno=link.detach()), welcome
            link.close()
            if error := welcome.get("error"):
                raise DialError(error["message"], error["code"])
            if start and welcome.get("for_you"):
                with sole_starter(home):  # or the keeper would start the old version again
                    _succeed(home, welcome)
                replaces = False  # after a downgrade, what we start is older than we are
                continue
        if (pid := _engine_pid(home)) is not None and (obstacle := wait.obstacle(pid)):
            raise DialError(obstacle)
        if not (start or is_coming_back(home)):
            raise DialError(
                gave_up(home) or "The engine is not running. Run `cockpit` to start it."
            )
        if pid is not None or not start or home == paths.DOOR:  # one is on its way up, or down
            time.sleep(0.01)
        else:
            _start_engine(home)
    raise DialError(f"The engine does not answer. See {paths.log_path(home)}.")


def check_sockets() -> None:
    import socket

    try:
        one, other = socket.socketpair()
        with one, other:
            one.send(b"\0")
    except OSError as error:
        raise DialError(_forbidden(error), "FORBIDDEN") from None


def remembers(before: dict[str, Any], now: dict[str, Any]) -> bool:
    """By their welcomes: whether an engine knows what became of the calls to an earlier one."""
    return bool(0 < now.get("remembers_since", 0) <= before.get("since", 0) != now["since"])


def status(home: str, patience: float = _PATIENCE) -> dict[str, Any] | None:
    """The running engine's pid, version, protocol and counts. It starts none."""
    return _control(home, "status", patience)


def is_running(home: str) -> bool:
    """Also while an engine starts or stops."""
    return _engine_pid(home) is not None


def listens(home: str) -> bool:
    """It never blocks."""
    probe = _socket.socket(_socket.AF_UNIX)
    try:
        probe.setblocking(False)
        probe.connect(paths.socket_path(home))
    except OSError:
        return False
    finally:
        probe.close()
    return True


def keeper_pid(home: str) -> int | None:
    return lock_holder(paths.keeper_lock_path(home))


def is_coming_back(home: str) -> bool:
    """Whether a keeper sees to it that there is an engine. One that stops ends its keeper first."""
    if home == paths.DOOR:  # no keeper can be seen from there, but a sandbox ends with its own
        return True
    return keeper_pid(home) is not None and not gave_up(home)


def gave_up(home: str) -> str:
    """What the keeper said when it gave up restarting the engine, if none has started since."""
    try:
        with open(paths.gave_up_path(home), errors="replace") as file:
            return file.read(10_000)
    except OSError:
        return ""


def has_died(home: str) -> bool:
    """An engine that stops takes its socket with it."""
    return silence.is_socket(os.path.join(home, "engine.sock")) and not is_running(home)


def stop(home: str) -> dict[str, Any] | None:
    """Stop the engine and wait until it has gone. Returns its last status, if it was running."""
    deadline = time.monotonic() + _PATIENCE
    while not (last := _ask_to_stop(home)) and time.monotonic() < deadline:
        if has_died(home):  # its agents are still running, and only an engine knows them all
            try:
                _start_engine(home)
            except DialError as error:
                if error.code == "RECURSION_DENIED" or not (keeper := keeper_pid(home)):
                    raise
                os.kill(keeper, 15)  # SIGTERM, without the time that `signal` takes to import
                raise DialError(f"{error} The keeper and its agents have been ended.") from None
        elif not is_coming_back(home):
            return None
        time.sleep(0.01)
    if last:
        _wait_until_gone(home, last["pid"])
    return last


def restart(home: str) -> dict[str, Any] | None:
    """Start a new engine. Returns the old one's last status, whose `kept` says if sessions stay."""
    with sole_starter(home):
        last = _control(home, "restart")
        if last and "kept" not in last:  # it knows no such thing
            last = _control(home, "stop")
        if last:
            _succeed(home, last)
    return last


def peer_credentials(link: _socket.socket) -> tuple[int, int]:
    """The pid and uid at the other end."""
    if sys.platform == "darwin":  # SOL_LOCAL with LOCAL_PEERPID and LOCAL_PEERCRED
        return link.getsockopt(0, 2), int.from_bytes(link.getsockopt(0, 1, 76)[4:8], sys.byteorder)
    found = link.getsockopt(_socket.SOL_SOCKET, _socket.SO_PEERCRED, 12)
    return int.from_bytes(found[:4], sys.byteorder), int.from_bytes(found[4:8], sys.byteorder)


def _engine_pid(home: str) -> int | None:
    """Also of one whose lock has been deleted or replaced, so that there are never two."""
    path = paths.lock_path(home)
    if (holder := lock_holder(path)) is not None:
        return holder or next(iter(silence.engines(home)), 0)
    try:
        with open(os.open(path, os.O_RDONLY | os.O_NONBLOCK), "rb") as lock:
            last = int(lock.read(32))
        if not last or silence.has_ended(last):  # as after any stop or crash
            return None
    except (OSError, ValueError, OverflowError):
        pass
    if not any(os.path.lexists(os.path.join(home, name)) for name in _SIGNS_OF_USE):
        return None
    oldest = next(iter(silence.engines(home)), None)
    return None if oldest in (os.getpid(), os.getppid()) else oldest


def _ask_to_stop(home: str) -> dict[str, Any] | None:
    from cockpit_core.client.ancestry import launch_id_above

    try:
        return _control(home, "stop")
    except UnreachableError as error:
        if launch_id_above(os.getpid()) or not silence.is_engine(error.pid, home):
            raise
        os.kill(error.pid, 15)
        return {"pid": error.pid, "open_sessions": 0}


def _control(home: str, action: str, patience: float = _PATIENCE) -> dict[str, Any] | None:
    greeting = {"protocol": paths.PROTOCOL, "keeping": paths.KEEPING, "control": action}
    wait = silence.Wait(home, patience)
    while (reached := _exchange(home, greeting, patience)) is None:
        if (pid := _engine_pid(home)) is None:
            return None
        if silence.is_taking_over(home, pid) and not listens(home):  # or it has just mended it
            return None
        if silence.suspended(pid):
            raise DialError(silence.suspended(pid))
        if obstacle := wait.obstacle(pid):
            raise UnreachableError(obstacle, pid)
        if wait.is_over:
            message = f"Engine {pid} is running, but has no socket. It may be starting or stopping."
            raise UnreachableError(f"{message} `cockpit engine stop` ends it.", pid)
        time.sleep(0.02)
    link, reply = reached
    link.close()
    if error := reply.get("error"):
        raise DialError(error["message"], error["code"])
    return reply


def _exchange(
    home: str, greeting: dict[str, Any], patience: float = _PATIENCE
) -> tuple[_socket.socket, dict[str, Any]] | None:
    link = _socket.socket(_socket.AF_UNIX)
    link.settimeout(patience)
    try:
        link.connect(paths.socket_path(home))
        pid, uid = peer_credentials(link)
        if uid != os.getuid():
            message = f"The engine in {home} is another user's. Set {paths.HOME_VARIABLE}."
            raise DialError(message, "FORBIDDEN")
        # Nothing is sent to one that is suspended, which would act on it long after we gave up.
        if why := silence.suspended(pid):
            raise DialError(why)
        link.sendall(json.dumps(greeting).encode() + b"\n")
        line = _reply(link, silence.Wait(home, patience), pid)
    except (FileNotFoundError, ConnectionError, BlockingIOError):
        link.close()
        return None
    except DialError:
        link.close()
        raise
    except TimeoutError:
        link.close()
        raise DialError(silence.stuck(_engine_pid(home))) from None
    except OSError as error:
        link.close()
        if error.errno == errno.ENOTSOCK:  # as macOS says of another kind of file
            return None
        raise DialError(_unusable(home, error)) from None
    link.settimeout(None)
    return link, json.loads(line)


def _reply(link: _socket.socket, wait: silence.Wait, pid: int) -> bytes:
    link.settimeout(0.3)
    line = b""
    while not line.endswith(b"\n"):  # the engine says no more until we do
        try:
            more = link.recv(65536)
        except TimeoutError:
            wait.note_work(pid)
            if (why := silence.suspended(pid)) or wait.is_over:
                raise DialError(why or silence.stuck(pid)) from None
            continue
        if not more:
            raise ConnectionResetError
        line += more
    return line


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


def lock_holder(path: str) -> int | None:
    """The pid that holds a lock, 0 if it is not written yet, or None if the lock is free."""
    import fcntl

    try:
        with open(os.open(path, os.O_RDONLY | os.O_NONBLOCK), "rb") as lock:
            try:
                fcntl.flock(lock, fcntl.LOCK_SH | fcntl.LOCK_NB)
            except BlockingIOError:
                pid = lock.read(32).strip()
                return int(pid) if pid.isdigit() else 0
    except (OSError, ValueError):
        pass
    return None


def sole_starter(home: str) -> _Lock:
    """While it is held nobody else starts an engine: twenty racing clients fork one Python."""
    import fcntl

    from cockpit_core.client import mounts

    if refusal := mounts.refusal(home):
        raise DialError(refusal)
    try:
        paths.make_home(home)
        folder = os.open(home, os.O_RDONLY)
        fcntl.flock(folder, fcntl.LOCK_EX)
    except OSError as error:
        raise DialError(_unusable(home, error)) from None
    return _Lock(folder)


class _Lock:
    def __init__(self, descriptor: int) -> None:
        self._descriptor = descriptor

    def __enter__(self) -> None:
        pass

    def __exit__(self, *_: object) -> None:
        os.close(self._descriptor)


def engine_environment() -> dict[str, str]:
    kept = (*_ENGINE_VARIABLES, *_PYTHON_VARIABLES)
    return {name: os.environ[name] for name in kept if name in os.environ}


def spawn_engine(home: str, python: str, env: dict[str, str]) -> None:
    """As the sole starter. Returns once an engine listens, or at once if one runs."""
    import subprocess

    if is_running(home):
        return
    try:
        starter = subprocess.run(
            [python, "-X", "utf8", "-m", "cockpit_core.daemon", home],
            stdin=subprocess.DEVNULL,
            stdout=subprocess.PIPE,
            stderr=subprocess.STDOUT,
            cwd="/",
            env=env,
            start_new_session=True,
        )
    except OSError as error:
        raise DialError(f"Cannot run {python}: {error.strerror}.") from None
    # The engine closes this pipe once it listens, and writes to it only to say why it cannot.
    if complaint := starter.stdout.decode(errors="replace").strip():
        raise DialError(complaint)


def _start_engine(home: str) -> None:
    from cockpit_core.client.ancestry import launch_id_above

    if not launch_id_above(os.getpid()):
        with sole_starter(home):
            spawn_engine(home, sys.executable, engine_environment())
    elif is_coming_back(home):
        time.sleep(0.1)
    else:
        message = "A subagent cannot start the engine or delegate further. Do the work yourself."
        raise DialError(message, "RECURSION_DENIED")


def _succeed(home: str, last: dict[str, Any]) -> None:
    """As the sole starter, see that an engine follows the one that has just said it is leaving."""
    if not last.get("in_place"):
        _wait_until_gone(home, last["pid"])
        spawn_engine(home, sys.executable, engine_environment())
        return
    deadline = time.monotonic() + _PATIENCE  # one in the foreground replaces itself
    while (status(home) or last)["since"] == last["since"] and time.monotonic() < deadline:
        time.sleep(0.02)


def _wait_until_gone(home: str, pid: int) -> None:
    deadline = time.monotonic() + _PATIENCE
    while _engine_pid(home) == pid:
        if time.monotonic() > deadline:
            raise DialError(f"The engine is still stopping. To end it: kill -9 {pid}")
        time.sleep(0.01)
