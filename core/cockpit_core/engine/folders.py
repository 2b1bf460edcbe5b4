"""Check the further folders that a session is to work in."""

import os
from collections.abc import Iterable
from pathlib import Path

from cockpit_core.model.errors import CockpitError, Code
from cockpit_core.model.text import readable
from cockpit_core.policy.paths import is_usable, is_within

_MOST = 20


def checked(paths: Iterable[str], user_home: str, home: Path) -> tuple[str, ...]:
    """Real paths, so that a link which is changed later gives no other folder."""
    found = dict.fromkeys(os.path.realpath(path) if is_usable(path) else path for path in paths)
    if len(found) > _MOST:
        message = f"A session takes {_MOST} more folders at most. Name one that holds several."
        raise CockpitError(Code.LIMIT_EXCEEDED, message)
    for path in found:
        if not os.path.isdir(path):
            problem = "there is no such folder"
        elif readable(path) != path:
            problem = "its path is not valid UTF-8, which agents need"
        elif is_within(os.path.realpath(user_home or Path.home()), path):
            problem = "it holds your whole home, with your keys and settings"
        elif is_within(os.path.realpath(home), path) or _is_ours(path, os.path.realpath(home)):
            problem = "the cockpit keeps its own files there"
        else:
            continue
        raise CockpitError(
            Code.INVALID_OPTION, f"Cannot add {path[:500]}: {problem}. Name another."
        )
    return tuple(found)


def _is_ours(path: str, home: str) -> bool:
    return is_within(path, home) and not path.startswith(f"{home}/worktrees/")
