"""Claude Code's agents/*.md, and Gemini CLI's, which have the same shape."""

import re
from pathlib import Path

from cockpit_core.config import values
from cockpit_core.config.importing.found import Fields, Role, tool_names
from cockpit_core.config.text_files import FileError
from cockpit_core.config.tool_scopes import name_and_scope, scope_rule

_MODES = values.choice(
    "default", "manual", "acceptEdits", "plan", "auto", "dontAsk", "bypassPermissions"
)
_ALLOWING = ("tools", "allowedTools", "enabledTools", "includeTools")
_DENYING = ("disallowedTools", "disabledTools", "deniedTools", "excludeTools", "blockedTools")
_EDITING = ("edit", "write", "multiedit")
_RULES = {"bash": "shell(*)", "webfetch": "fetch(*)", "read": "read(**)"}
_GEMINI_TOOLS = {"read_file", "write_file", "grep_search", "run_shell_command", "list_directory"}
# A rule stands in for each tool that is missing, as `tools` cannot hold Gemini CLI's scopes.
_GEMINI_DENIALS = {
    "shell(*)": ("run_shell_command",),
    "edit(**)": ("write_file", "replace"),
    "fetch(*)": ("web_fetch",),
}


def looks_like_gemini(fields: Fields) -> bool:
    return bool(_GEMINI_TOOLS.intersection(fields.read("tools", tool_names) or ()))


def read_claude(path: Path, fields: Fields, body: str) -> Role:
    role = _read(path, fields, body, "claude")
    role.reasoning_effort = fields.read("effort", values.word) or ""
    if role.reasoning_effort.isdigit():
        role.notes.append(f"Not carried over: effort {role.reasoning_effort}, as it is a number.")
        role.reasoning_effort = ""
    for key in fields.spellings(*_DENYING, unlike=_ALLOWING):
        for tool in fields.read(key, tool_names) or ():
            _disallow(role, tool)
    for key in fields.spellings("permissionMode"):
        if (mode := fields.read(key, _MODES)) == "plan":
            role.read_only = True
        elif mode not in ("default", "manual"):
            role.notes.append(f"Not carried over: permissionMode {mode}. It will ask instead.")
    for key in fields.spellings("isolation"):
        if (isolation := fields.text(key)).lower() == "worktree":
            role.extra["worktree"] = True
        else:
            role.cannot_enforce(f"isolation {isolation}")
    for key in fields.spellings("worktree"):
        if fields.read(key, values.flag):
            role.extra["worktree"] = True
    role.take_the_rest(fields)
    return role


def read_gemini(path: Path, fields: Fields, body: str) -> Role:
    role = _read(path, fields, body, "gemini")
    if role.tools is not None:
        role.notes.clear()
        _deny_missing_tools(role, [name_and_scope(tool) for tool in role.tools])
        role.tools = None
        role.cannot_enforce("its list of tools, but for commands, edits and fetches")
    role.take_the_rest(fields)
    return role


def _deny_missing_tools(role: Role, tools: list[tuple[str, str]]) -> None:
    for rule, names in _GEMINI_DENIALS.items():
        scopes = [scope for name, scope in tools if name in names]
        if rule == "shell(*)" and scopes and all(scopes):
            role.confine([f"shell({scope} *)" for scope in scopes], rule)
        elif not scopes and not (role.read_only and rule == "edit(**)"):
            role.forbid(rule, rule)


def _read(path: Path, fields: Fields, body: str, adapter: str) -> Role:
    if not fields.text("name"):
        raise FileError(path, "its front matter has no name, so it is not an agent.")
    if not body:
        raise FileError(path, "it has no prompt below its front matter.")
    role = Role(
        name=fields.text("name"),
        adapter=adapter,
        source=path,
        prompt=body,
        description=fields.text("description"),
        model=fields.text("model"),
    )
    for key in fields.spellings(*_ALLOWING, unlike=_DENYING)[:1]:
        tools = fields.read(key, tool_names) or ()
        if not {"*", "all"}.intersection(map(str.lower, tools)):
            role.limit_tools(tools)
    return role


def _disallow(role: Role, tool: str) -> None:
    name, scope = name_and_scope(tool)
    origin = f"disallowedTools {tool}"
    if role.tools is not None and not scope:
        role.limit_tools(tuple(kept for kept in role.tools if name_and_scope(kept)[0] != name))
    if match := re.fullmatch(r"mcp__(.+?)(?:__(.+))?", tool):
        role.forbid(f"mcp({match[1]}/{match[2] or '*'})", origin)
    elif rule := scope_rule(tool, denying=True):
        role.forbid(rule, origin)
    elif name == "notebookedit":
        role.forbid("edit(**/*.ipynb)", origin)
    elif name in _EDITING:
        role.read_only = True
    elif name in ("agent", "task") and not scope:
        role.extra["nested_agents"] = False
    elif name in _RULES:
        role.forbid(_RULES[name], origin)
    elif role.tools is None or scope or ":" in name:  # Bash:rm may have been meant as a scope
        role.cannot_enforce(origin)
