"""The environment inside a sandbox: no login that it does not need, and nothing that is cut off."""

import os
import re
from collections.abc import Callable, Mapping

from cockpit_core.sandbox import credentials

_GIT_SETTINGS = (
    *("commit.gpgSign=false", "tag.gpgSign=false"),  # the keys are outside, where landing signs
    *("gc.auto=0", "maintenance.auto=false", "core.fsmonitor="),
)
_PROXY = re.compile(r"(https?|all|no)_proxy", re.IGNORECASE)
_LOCAL = re.compile(r"[\w+:]+://[^/\s]*@(localhost|127\.0\.0\.1)([:/]\S*)?")  # a test database
_GIT_PAIR = re.compile(r"GIT_CONFIG_(KEY|VALUE)_\d+")


def withheld(env: Mapping[str, str], is_kept: Callable[[str], bool]) -> list[str]:
    return sorted(
        name
        for name in env
        if credentials.is_secret_variable(name) or name in credentials.NAMING_A_SOCKET
        if not (is_kept(name) or _GIT_PAIR.fullmatch(name))
    )


def replaced(env: Mapping[str, str], is_kept: Callable[[str], bool]) -> dict[str, str]:
    """The variables that get another value. None of these values is a secret."""
    found = {
        name: plain
        for name, value in env.items()
        if "://" in value and not _LOCAL.fullmatch(value)
        if not (is_kept(name) or _PROXY.fullmatch(name))
        if (plain := credentials.without_passwords(value)) != value
    }
    found |= {name: "/tmp" for name in ("TMPDIR", "TMP", "TEMP") if name in env}
    ours = " ".join(f"'{setting}'" for setting in _GIT_SETTINGS)
    theirs = credentials.without_logins(env.get("GIT_CONFIG_PARAMETERS", ""))
    return found | {"GIT_CONFIG_PARAMETERS": f"{theirs} {ours}".strip()}


def for_proxy(port: int, direct: list[str]) -> dict[str, str]:
    """`direct` are the names that stay inside, where a session's own servers are."""
    found = dict.fromkeys(("http_proxy", "https_proxy", "all_proxy"), f"http://127.0.0.1:{port}")
    found["no_proxy"] = ",".join(direct)
    return (
        found | {name.upper(): value for name, value in found.items()} | {"NODE_USE_ENV_PROXY": "1"}
    )


def names_a_path_in(value: str, folders: list[str]) -> bool:
    """As in `unix:///run/docker.sock`, or tmux's path with numbers after it."""
    path = re.search(r"/[^/,:;][^,:;]*", value)
    real = os.path.realpath(path[0]) if path else ""
    return any(real == folder or real.startswith(f"{folder}/") for folder in folders)
