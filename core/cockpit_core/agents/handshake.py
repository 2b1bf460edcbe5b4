"""What we announce in ACP's `initialize`, and what the agent's answer tells us."""

import shlex
from collections.abc import Sequence

from cockpit_core import __version__
from cockpit_core.model.errors import CockpitError, Code
from cockpit_core.model.loose import Json, as_dict, as_dicts, as_list, as_text, dig
from cockpit_core.model.text import one_line

PROTOCOL = 1

INITIALIZE: Json = {
    "protocolVersion": PROTOCOL,
    "clientInfo": {"name": "subagent-cockpit", "version": __version__},
    "clientCapabilities": {
        "fs": {"readTextFile": False, "writeTextFile": False},
        "terminal": False,
        "plan": {},
        "elicitation": {"form": {}},
        "session": {
            "compaction": {},
            "configOptions": {"boolean": {}},
            "notices": {},  # without this, adapters mix their warnings into the reply
            "tokenUsage": {},
        },
    },
}

# The states of `auth/status`. Any other means that the agent cannot tell.
LOGGED_IN = {"authenticated": True, "not_required": True, "unauthenticated": False}

_MOST_HINTS = 5
_LONGEST_HINT = 300


def require_protocol(hello: Json, agent: str) -> None:
    """An agent that lacks our version answers with one of its own, whose messages differ."""
    answered = str(hello.get("protocolVersion", PROTOCOL))
    if answered != str(PROTOCOL):
        raise CockpitError(
            Code.AGENT_VERSION_UNSUPPORTED,
            f"{agent} speaks version {one_line(answered, 20)} of ACP, and the cockpit speaks "
            f"version {PROTOCOL}. Update both, or install a release of the agent that speaks it.",
        )


def login_hints(hello: Json, launch: Sequence[str]) -> str:
    """The ways to log in that the agent lists, or "". `launch` is its command line."""
    hints = dict.fromkeys(_hint(method, launch) for method in as_dicts(hello.get("authMethods")))
    return "; or ".join([one_line(hint, _LONGEST_HINT) for hint in hints if hint][:_MOST_HINTS])


def _hint(method: Json, launch: Sequence[str]) -> str:
    older = as_dict(dig(method, "_meta", "terminal-auth"))  # before the type `terminal`
    if command := as_text(older.get("command")):
        return _run([command], older)
    if method.get("type") == "terminal":
        return _run(launch, method)
    if names := [as_text(variable.get("name")) for variable in as_dicts(method.get("vars"))]:
        return f"set {' and '.join(names)}"
    return (as_text(method.get("description")) or as_text(method.get("name"))).rstrip(". ")


def _run(program: Sequence[str], more: Json) -> str:
    variables = [f"{name}={as_text(value)}" for name, value in as_dict(more.get("env")).items()]
    words = [*program, *map(as_text, as_list(more.get("args")))]
    return f"run `{shlex.join(['env', *variables, *words] if variables else words)}`"
