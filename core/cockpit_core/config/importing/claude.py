"""Claude Code's agents/*.md, and Gemini CLI's, which have the same shape."""

import re
from pathlib import Path

from cockpit_core.config import values
from cockpit_core.config.importing.found import Fields, Role, tool_names
from cockpit_core.config.text_files import FileError

_MODES = values.choice(
    "default", "manual", "acceptEdits", "plan", "auto", "dontAsk", "bypassPermissions"
)
_LEFT_OUT = ("hooks", "mcpServers", "skills", "memory", "maxTurns", "initialPrompt")
_EDITING = ("edit", "write", "multiedit")
_RULES = {"bash": "shell(*)", "webfetch": "fetch(*)"}
_GEMINI_TOOLS = {"read_file", "write_file", "grep_search", "run_shell_command", "list_directory"}


def looks_like_gemini(fields: Fields) -> bool:
    return bool(_GEMINI_TOOLS.intersection(fields.read("tools", tool_names) or ()))


def read_claude(path: Path, fields: Fields, body: str) -> Role:
    role = _read(path, fields, body, "claude")
    role.reasoning_effort = fields.read("effort", values.word) or ""
    if role.reasoning_effort.isdigit():
        role.notes.append(f"Not carried over: effort {role.reasoning_effort}, as it is a number.")
        role.reasoning_effort = ""
    for tool in role.tools or ():
        if "(" in tool:
            role.cannot_enforce(f"the limit in {tool}: the whole tool is available")
    for tool in fields.read("disallowedTools", tool_names) or ():
        _disallow(role, tool)
    mode = fields.read("permissionMode", _MODES)
    if mode == "plan":
        role.read_only = True
    elif mode not in (None, "default", "manual"):
        role.notes.append(f"Not carried over: permissionMode {mode}. It will ask instead.")
    if fields.text("isolation").lower() == "worktree":
        role.extra["worktree"] = True
    return role


def read_gemini(path: Path, fields: Fields, body: str) -> Role:
    role = _read(path, fields, body, "acp")
    role.extra |= {"path": "gemini", "args": ["--acp"]}
    if role.tools is not None:
        role.cannot_enforce("its list of tools: Gemini CLI takes none over ACP")
    return role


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
    tools = fields.read("allowedTools" if fields.raw("tools") is None else "tools", tool_names)
    if tools is not None and not {"*", "all"}.intersection(map(str.lower, tools)):
        role.limit_tools(tools)
    role.leave_out(fields, _LEFT_OUT)
    return role


def _disallow(role: Role, tool: str) -> None:
    name, _, scope = tool.removesuffix(")").partition("(")
    name = name.lower()
    origin = f"disallowedTools {tool}"
    if role.tools is not None and not scope:
        role.limit_tools(tuple(kept for kept in role.tools if kept.lower() != name))
    if match := re.fullmatch(r"mcp__(.+?)(?:__(.+))?", tool):
        role.forbid(f"mcp({match[1]}/{match[2] or '*'})", origin)
    elif name == "bash" and scope:
        role.forbid(f"shell({re.sub(r':[*]$', ' *', scope)})", origin)
    elif name == "notebookedit":
        role.forbid("edit(**/*.ipynb)", origin)
    elif name in _EDITING and scope:
        role.forbid(f"edit({scope})", origin)
    elif name in _EDITING:
        role.read_only = True
    elif name in ("agent", "task") and not scope:
        role.extra["nested_agents"] = False
    elif name in _RULES and not scope:
        role.forbid(_RULES[name], origin)
    elif role.tools is None or scope:
        role.cannot_enforce(origin)
