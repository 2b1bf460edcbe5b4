"""Find bubblewrap, and see whether it works on this machine."""

import os
import shutil
import subprocess
import sys
from collections.abc import Iterable, Mapping

from cockpit_core.model.text import one_line
from cockpit_core.policy.paths import is_within

# Codex starts a bubblewrap of its own inside, which as root needs this one capability.
ISOLATION = (
    *("--unshare-user", "--unshare-pid", "--unshare-ipc", "--new-session", "--cap-drop", "ALL"),
    *(("--cap-add", "CAP_SETFCAP") if os.getuid() == 0 else ()),
    *("--ro-bind", "/", "/", "--dev", "/dev", "--proc", "/proc"),
)
_INSTALL = "Install it, as with `sudo apt install bubblewrap` or `sudo dnf install bubblewrap`."
_ALLOW = (
    "It needs user namespaces. On Ubuntu 24.04 and later, install `apparmor-profiles` and load "
    "/usr/share/apparmor/extra-profiles/bwrap-userns-restrict with `apparmor_parser`. Elsewhere, "
    "set the sysctl `user.max_user_namespaces` above 0. A Docker container needs `--security-opt` "
    "with `seccomp=unconfined`, `apparmor=unconfined` and `systempaths=unconfined`."
)

_working: set[tuple[str, int]] = set()  # a failure is tried again, so that a fix counts at once


class NoSandboxError(Exception):
    """Its text says why, and how to get one."""


def bubblewrap(env: Mapping[str, str], shunned: Iterable[str] = ()) -> str:
    """The path of one that works. `shunned` are the folders where an agent could have put one."""
    if sys.platform != "linux":
        raise NoSandboxError("The sandbox needs Linux. Run agents in a Linux virtual machine.")
    program = shutil.which("bwrap", path=path_without(env, shunned))
    if program is None:
        raise NoSandboxError(f"bubblewrap (`bwrap`) is not on PATH. {_INSTALL}")
    if (stamp := (program, os.stat(program).st_ctime_ns)) not in _working:
        _try(program)
        _working.add(stamp)
    return program


def path_without(env: Mapping[str, str], shunned: Iterable[str]) -> str:
    """PATH, less its relative entries and those in these folders."""
    home = os.path.realpath(env.get("HOME") or "/")
    # From a session in the home or above it, the folders of programs stay read-only.
    folders = [real for real in map(os.path.realpath, shunned) if not is_within(home, real)]
    return os.pathsep.join(
        entry
        for entry in env.get("PATH", os.defpath).split(os.pathsep)
        if os.path.isabs(entry) and not any(is_within(os.path.realpath(entry), f) for f in folders)
    )


def _try(program: str) -> None:
    try:
        done = subprocess.run(
            [program, *ISOLATION, "/bin/sh", "-c", ":"],
            stdin=subprocess.DEVNULL,
            capture_output=True,
            env={},
            timeout=30,
        )
    except (OSError, subprocess.TimeoutExpired) as error:
        raise NoSandboxError(f"{program} does not run: {error}. {_INSTALL}") from None
    if done.returncode:
        said = one_line(done.stderr.decode(errors="replace"), 200).rstrip(".")
        raise NoSandboxError(f"{program} cannot make a sandbox here ({said}). {_ALLOW}")
