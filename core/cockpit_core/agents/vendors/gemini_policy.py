"""The policy files that make Gemini CLI ask about every call, and keep the user's own denials.

Its rule of the highest priority decides. Ours lie just above those that it makes of its settings,
and the user's rules are given again above ours, in their own order and with each allow as an ask.
"""

import re
import tomllib
from collections.abc import Iterable
from pathlib import Path

from cockpit_core.agents.own_settings import entries, users_file
from cockpit_core.model.loose import Json, as_dicts, as_int, as_list, as_text, dig

READING = ("read_file", "read_many_files", "grep_search", "glob", "list_directory")

_OURS = 350
_EXCLUDED = 400  # where it puts `tools.exclude`
_WORKING_MODES = ["default", "autoEdit", "yolo"]  # plan mode has denials below ours
_CONDITIONS = ("argsPattern", "commandPrefix", "commandRegex")
_SCOPED = re.compile(r"([\w-]+)\((.*)\)")


def read_policies(paths: Iterable[Path]) -> list[Json]:
    files = (file for path in paths for file in entries(path) or [path] if file.suffix == ".toml")
    return [users_file(file, tomllib.loads) for file in files]


def rules_in(policies: list[Json], key: str = "rule") -> list[Json]:
    return [rule for policy in policies for rule in as_dicts(policy.get(key))]


def asking_rules(theirs: list[Json], settings: Json) -> list[Json]:
    rules = [
        _asking({"toolName": "*", "priority": _OURS, "modes": _WORKING_MODES}),
        _asking({"toolName": [*READING, "google_web_search", "web_fetch"], "priority": _OURS}),
    ]
    if (core := dig(settings, "tools", "core")) is not None:
        limit = {"priority": _OURS + 1, "modes": _WORKING_MODES}
        rules.append(limit | {"toolName": "*", "decision": "deny"})
        listed = limit | {"priority": _OURS + 2}
        rules += [_asking(listed | _tool(as_text(entry))) for entry in as_list(core)]
    for entry in as_list(dig(settings, "tools", "exclude")):  # 0.72 ignores one with a command
        if "commandPrefix" in (match := _tool(as_text(entry))):
            rules.append(match | {"decision": "deny", "priority": _EXCLUDED})
    low = sorted({_priority(rule) for rule in theirs if _priority(rule) < _EXCLUDED})
    for rule in theirs:
        if (priority := _priority(rule)) < _EXCLUDED:
            priority = min(_OURS + 3 + low.index(priority), _EXCLUDED - 1)
        moved = rule | {"priority": priority}
        rules.append(moved if rule.get("decision") == "deny" else _asking(moved))
    return rules


def asks_about_reads(theirs: list[Json], settings: Json) -> bool:
    """Whether the user has told it to ask about some reads."""
    names = list(as_list(dig(settings, "tools", "confirmationRequired")))
    for rule in theirs:
        if rule.get("decision") == "ask_user":
            names += as_list(rule.get("toolName")) or [rule.get("toolName")]
    return any(name in ("*", *READING) for name in names)


def refusal(why: str, **match: object) -> Json:
    return match | {"decision": "deny", "priority": 999, "denyMessage": why}


def _asking(rule: Json) -> Json:
    """Under a rule with no condition, 0.72 runs the commands that it takes for safe unasked."""
    always = {} if any(key in rule for key in _CONDITIONS) else {"argsPattern": "."}
    return rule | always | {"decision": "ask_user"}


def _tool(entry: str) -> Json:
    name, scope = scoped.groups() if (scoped := _SCOPED.fullmatch(entry)) else (entry, "")
    name = "run_shell_command" if name == "ShellTool" else name
    prefix = {"commandPrefix": scope} if scope and name == "run_shell_command" else {}
    return {"toolName": name} | prefix


def _priority(rule: Json) -> int:
    return as_int(rule.get("priority")) or 0
