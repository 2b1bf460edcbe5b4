"""Where the engine keeps its files, and how its socket is found from the home alone.

The relay imports this, so it uses no module that is slow to load, not even pathlib.
"""

import os
import stat

SET_UP_MARK = "set-up"  # a file in the home, once `cockpit setup` has connected a main agent
HOME_VARIABLE = "SUBAGENT_COCKPIT_HOME"
AGENT_VARIABLE = "SUBAGENT_COCKPIT_AGENT"
DOOR = "/run/subagent-cockpit"  # the home in a sandbox: only a socket, which leads to the router
PROTOCOL = 3  # raise it when a command, a result or the feed changes shape
# Raise it when the keeper's messages change shape, or an attribute that is carried to the next
# engine changes its name or meaning. An upgrade across that needs `engine restart`, and ends turns.
KEEPING = 1

_LONGEST_SOCKET_PATH = 100  # sun_path holds 104 bytes on macOS and 108 on Linux


def find_home() -> str:
    home = os.environ.get(HOME_VARIABLE) or "~/.subagent-cockpit"
    return os.path.realpath(os.path.expanduser(home))


def make_home(home: str) -> None:
    """Create the home, and close it to other users if it is open to them."""
    os.makedirs(home, mode=0o700, exist_ok=True)
    found = os.stat(home)
    if found.st_uid != os.getuid():
        raise PermissionError("it belongs to another user")
    if stat.S_IMODE(found.st_mode) & 0o077:
        os.chmod(home, 0o700)


def log_path(home: str) -> str:
    return os.path.join(home, "engine.log")


def door_folder(home: str) -> str:
    """It holds the engine's second socket, the only one that a sandbox may reach."""
    return os.path.join(home, "door")


def lock_path(home: str) -> str:
    return os.path.join(home, "engine.lock")


def keeper_lock_path(home: str) -> str:
    return os.path.join(home, "keeper.lock")


def gave_up_path(home: str) -> str:
    """There from when the keeper gives up restarting the engine until one has started."""
    return os.path.join(home, "engine.failed")


def keeper_socket_path(home: str, *, create: bool = False) -> str:
    return socket_path(home, create=create, name="keeper.sock")


def socket_path(home: str, *, create: bool = False, name: str = "engine.sock") -> str:
    """The socket in the home, reached through a short link when its own path is too long."""
    path = os.path.join(home, name)
    if len(os.fsencode(path)) <= _LONGEST_SOCKET_PATH:
        return path
    import hashlib

    folder = f"/tmp/subagent-cockpit-{os.getuid()}"
    link = os.path.join(folder, hashlib.sha256(os.fsencode(home)).hexdigest()[:24])
    if create or os.path.exists(path):  # a cleaner of /tmp may have taken the link
        make_home(folder)
        if not os.path.islink(link):
            try:  # noqa: SIM105
                os.symlink(home, link)
            except FileExistsError:
                pass
    return os.path.join(link, name)
