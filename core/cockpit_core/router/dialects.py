"""Turn a server's entry, as any MCP host writes it, into the router's own keys and variables."""

import json
import os
import re
from typing import Any

from cockpit_core.config.values import squashed
from cockpit_core.model.loose import Json, as_dict, as_float, as_list
from cockpit_core.router.entries import KEYS, Entry, Settings

_TYPES = {
    "local": "stdio",
    "remote": None,  # OpenCode tries streamable HTTP and then SSE, as we do with no type
    "streamablehttp": "http",
}
_KEYS = {
    "transport": "type",
    "environment": "env",
    "serverUrl": "url",
    "httpUrl": "url",
    "http_headers": "headers",
    "enabled_tools": "allowedTools",
    "includeTools": "allowedTools",
    "disabled_tools": "disabledTools",
    "excludeTools": "disabledTools",
    "startup_timeout_sec": "startupTimeout",
    "tool_timeout_sec": "callTimeout",
}
_SPELLINGS = {squashed(key): _KEYS.get(key, key) for key in (*KEYS, *_KEYS, "disabled")}
_TOOL_LISTS = ("allowedTools", "disabledTools", "readOnlyTools")
_TOOL_PATTERN = re.compile(r"(?=\S)(?:\{(?:[^{}]|\{[^{}]*\})*\}|\[.*?\]|[^,])+")
_ENV_REFERENCE = re.compile(r"\$?\{env:(\w+)\}")
_INPUT_REFERENCE = re.compile(r"\$\{input:([^}]+)\}")


def translate(name: str, raw: object, places: dict[str, str]) -> Entry:
    """`places` are the variables whose value follows from where the file lies."""
    notes: list[str] = []
    if "/" in name:  # a rule names a tool as server/tool
        notes.append(f"renamed from {name}")
        name = name.replace("/", "-")
    table: Json = {}
    for written, value in as_dict(raw).items():
        key = _SPELLINGS.get(squashed(written), written)
        if key == "tools" and not isinstance(value, dict):  # as Copilot CLI calls its allow-list
            key = "allowedTools"
        if key in _TOOL_LISTS and key in table:
            return Entry(name, Settings(), f"`{written}` is `{key}` again; join the two")
        if key == "tools":  # Codex's say in when it asks about each tool
            notes.append("`tools` is ignored")
        elif value is not None:
            table[key] = value
    _translate_timeout(table)
    _translate_shapes(table)
    _translate_codex_variables(table)
    table = _rewrite(table, places, notes)
    return Entry.read(name, table, tuple(dict.fromkeys(notes)))


def _translate_timeout(table: Json) -> None:
    """One that is no number stays, to be reported as ignored."""
    if (milliseconds := _number(table.get("startup_timeout_ms"))) is not None:
        del table["startup_timeout_ms"]
        table["startupTimeout"] = milliseconds / 1000
    if (timeout := _number(table.get("timeout"))) is not None:
        del table["timeout"]
        # Hosts disagree on the unit, and nobody means under a second or over a quarter hour.
        seconds = timeout / 1000 if timeout >= 1000 else timeout
        opencode = table.get("type") in ("local", "remote")
        table.setdefault("startupTimeout" if opencode else "callTimeout", seconds)


def _translate_shapes(table: Json) -> None:
    if isinstance(kind := table.get("type"), str):
        kind = re.sub(r"[-_\s]", "", kind.lower())
        table["type"] = _TYPES.get(kind, kind or None)
    if isinstance(table.get("args"), str):
        table["args"] = [table["args"]]
    if isinstance(words := table.get("command"), list) and words:
        table["command"], table["args"] = words[0], words[1:] + as_list(table.get("args"))
    if isinstance(table.get("args"), list):
        table["args"] = [_as_word(word) for word in table["args"]]
    for key in ("env", "headers"):
        if isinstance(values := table.get(key), dict):
            table[key] = {name: _as_word(text) for name, text in values.items() if text is not None}
    for key in _TOOL_LISTS:
        patterns = [table[key]] if isinstance(table.get(key), str) else table.get(key)
        if isinstance(patterns, list) and all(isinstance(text, str) for text in patterns):
            # "a, b" as one pattern would match no tool, and so hide none.
            table[key] = [part for text in patterns for part in _TOOL_PATTERN.findall(text)]
    for key in ("command", "url"):
        if isinstance(table.get(key), str):
            table[key] = table[key].strip()
    if "disabled" in table:
        table["enabled"] = table.pop("disabled") in (False, "false") and table.get("enabled", True)
    if isinstance(table.get("oauth"), bool):
        del table["oauth"]


def _translate_codex_variables(table: Json) -> None:
    passed = [name for name in as_list(table.pop("env_vars", None)) if isinstance(name, str)]
    if passed:
        table["env"] = {name: f"${{{name}:-}}" for name in passed} | as_dict(table.get("env"))
    named = as_dict(table.pop("env_http_headers", None))
    headers = {header: f"${{{name}:-}}" for header, name in named.items()}
    if token := table.pop("bearer_token_env_var", None):
        headers["Authorization"] = f"Bearer ${{{token}}}"
    if headers:
        table["headers"] = as_dict(table.get("headers")) | headers


def _rewrite(value: Any, places: dict[str, str], notes: list[str]) -> Any:
    if isinstance(value, dict):
        return {key: _rewrite(inner, places, notes) for key, inner in value.items()}
    if isinstance(value, list):
        return [_rewrite(inner, places, notes) for inner in value]
    if not isinstance(value, str):
        return value

    def as_variable(prompt: re.Match[str]) -> str:
        name = re.sub(r"\W", "_", prompt[1], flags=re.ASCII).upper()
        notes.append(f"the input {prompt[1]} is read from the variable {name}")
        return f"${{{name}}}"

    value = _INPUT_REFERENCE.sub(as_variable, _ENV_REFERENCE.sub(r"${\1}", value))
    for name, place in places.items():
        value = value.replace(f"${{{name}}}", place)
    return value.replace("${/}", os.sep).replace("${pathSeparator}", os.sep)


def _number(value: object) -> float | None:
    is_digits = isinstance(value, str) and re.fullmatch(r"\s*[0-9]+(\.[0-9]+)?\s*", value)
    return as_float(float(str(value)) if is_digits else value)


def _as_word(value: object) -> object:
    return json.dumps(value) if isinstance(value, bool | int | float) else value
