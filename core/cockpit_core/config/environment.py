"""Lay a subagent's `env` over the environment that it inherits."""

import json
import re
from collections.abc import Mapping
from typing import Any

from cockpit_core.model.errors import CockpitError, Code

_REFERENCE = re.compile(r"\$\{([A-Za-z0-9_]+)(?::-([^}]*))?\}")


def overlay(env: Mapping[str, Any], base: Mapping[str, str]) -> dict[str, str]:
    """`${NAME}` is filled from `base`, other types become JSON, and empty variables go."""
    merged = {**base, **{name: _as_text(_filled(value, base)) for name, value in env.items()}}
    return {name: value for name, value in merged.items() if value}


def require_references(subagent: str, env: Mapping[str, Any], base: Mapping[str, str]) -> None:
    """Without its variable, an agent would quietly use another account, server or folder."""
    wanted = (match[1] for match in _REFERENCE.finditer(json.dumps(env)) if match[2] is None)
    if unset := [name for name in dict.fromkeys(wanted) if name not in base]:
        raise CockpitError(
            Code.CONFIG_INVALID,
            f"The `env` of subagent {subagent!r} needs {' and '.join(unset)}, which the client's "
            f"environment lacks. Set it there, or write ${{{unset[0]}:-}} if it may be unset. If "
            "Codex is the main agent, `cockpit setup codex` has it pass the variable on.",
        )


def references(value: Any) -> list[str]:
    """The variables that `${NAME}` asks for, anywhere in some tables."""
    return list(dict.fromkeys(match[1] for match in _REFERENCE.finditer(json.dumps(value))))


def _filled(value: Any, base: Mapping[str, str]) -> Any:
    if isinstance(value, str):
        return _REFERENCE.sub(lambda match: base.get(match[1]) or match[2] or "", value)
    if isinstance(value, list | tuple):
        return [_filled(entry, base) for entry in value]
    if isinstance(value, dict):
        return {key: _filled(entry, base) for key, entry in value.items()}
    return value


def _as_text(value: Any) -> str:
    if value is None or isinstance(value, str):
        return value or ""
    return json.dumps(value, separators=(",", ":"), ensure_ascii=False)
