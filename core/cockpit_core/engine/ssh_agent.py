"""A link in the home through which agents find the SSH agent of the operator's latest login."""

import os
import socket
from collections.abc import Mapping
from contextlib import suppress
from pathlib import Path

from cockpit_core.client.home import socket_path

_VARIABLE = "SSH_AUTH_SOCK"


def repoint(home: Path, env: Mapping[str, str]) -> None:
    """Point the link at this client's SSH agent, if the one that it names has gone."""
    link, target = _link(home), env.get(_VARIABLE, "")
    if os.path.isabs(target) and not _answers(link) and _answers(target):
        with suppress(OSError):
            Path(link).unlink(missing_ok=True)
            os.symlink(target, link)


def through_link(home: Path, env: Mapping[str, str]) -> Mapping[str, str]:
    """An agent's environment. A client that has no SSH agent passes none on."""
    if not env.get(_VARIABLE):
        return env
    repoint(home, env)
    link = _link(home)
    return {**env, _VARIABLE: link} if os.path.islink(link) else env


def _link(home: Path) -> str:
    # Beside the engine's socket and with no longer a name, so that it fits a socket address too.
    return os.path.join(os.path.dirname(socket_path(str(home))), "ssh.sock")


def _answers(path: str) -> bool:
    with socket.socket(socket.AF_UNIX) as probe:
        probe.setblocking(False)
        try:
            probe.connect(path)
        except BlockingIOError:  # alive, with a full backlog
            return True
        except (OSError, ValueError):
            return False
    return True
