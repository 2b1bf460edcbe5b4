"""Read the servers out of any MCP host's config file."""

import re
from collections import Counter
from collections.abc import Mapping
from pathlib import Path

from msgspec.structs import replace

from cockpit_core.config.documents import parse_json, parse_toml
from cockpit_core.config.text_files import FileError, read_text
from cockpit_core.model.loose import Json, as_dict, as_list, dig
from cockpit_core.router import compress_router
from cockpit_core.router.dialects import translate
from cockpit_core.router.entries import Entry

_SECTIONS = (("mcpServers",), ("servers",), ("mcp_servers",), ("mcp", "servers"), ("mcp",))
_STARTS_AS_JSON = re.compile(r"\s*(\{|//|/\*)")


def read_servers(path: Path, cwd: str = "", env: Mapping[str, str] = {}) -> dict[str, Entry]:
    """`cwd` and `env` are the asking client's: some files hold a section for each project."""
    document = _parse(path)
    tables = _find_servers(document, cwd)
    if tables is None:
        cause = "it has no `mcpServers`, `servers`, `mcp` or `mcp_servers`. Name an MCP config."
        raise FileError(path, cause)
    places, defaults = _places(path, env.get("HOME", "")), compress_router.defaults(env)
    entries = [translate(name, defaults | as_dict(raw), places) for name, raw in tables.items()]
    entries = [_restricted(entry, document, cwd) for entry in entries]
    return {entry.name: compress_router.with_its_redirect(entry, path) for entry in entries}


def other_projects(path: Path, cwd: str) -> dict[str, list[str]]:
    """By name, the directories but `cwd` for which ~/.claude.json holds a server."""
    found: dict[str, list[str]] = {}
    for folder, tables in _by_project(_parse(path)).items():
        for name in tables if folder != cwd else ():
            found.setdefault(name, []).append(folder)
    return found


def project_of(path: Path, cwd: str) -> Path:
    """The folder from which the relative paths of a server file start."""
    if path.parent.name in (".vscode", ".cursor", ".codex", ".gemini"):
        return path.parent.parent
    return Path(cwd) if path.name == ".claude.json" else path.parent


def _restricted(entry: Entry, document: Json, cwd: str) -> Entry:
    """With what its file takes away outside the entry itself."""
    name, settings = entry.name, entry.settings
    turned_off = [
        *as_list(dig(document, "projects", cwd, "disabledMcpServers")),  # Claude Code
        *as_list(dig(document, "mcp", "excluded")),  # Gemini CLI
    ]
    # OpenCode calls a tool SERVER_TOOL.
    switches = as_dict(document.get("tools")) | as_dict(document.get("permission"))
    denied = [pattern for pattern, switch in switches.items() if switch in (False, "deny")]
    hidden = [
        pattern.removeprefix(f"{name}_") for pattern in denied if pattern.startswith(f"{name}_")
    ]
    hidden += ["*" for pattern in denied if pattern == f"{name}*"]
    settings = replace(
        settings,
        enabled=settings.enabled and name not in turned_off,
        disabled_tools=(*settings.disabled_tools, *hidden),
    )
    return replace(entry, settings=settings)


def _parse(path: Path) -> Json:
    text = read_text(path)
    is_json = path.suffix.startswith(".json") or _STARTS_AS_JSON.match(text)
    document = (parse_json if is_json else parse_toml)(path, text)
    if document.repeats_keys:
        paths = Counter(span.path for span in document.spans if "Tools" in str(span.path[-1:]))
        if repeated := [key for key, times in paths.items() if times > 1]:
            raise document.error(repeated[0], "this key comes twice, and one would be lost.")
    return document.data


def _by_project(document: Json) -> dict[str, Json]:
    """Claude Code saves a server for the current directory alone, unless told otherwise."""
    projects = as_dict(document.get("projects")).items()
    servers = {folder: dig(project, "mcpServers") for folder, project in projects}
    return {folder: tables for folder, tables in servers.items() if isinstance(tables, dict)}


def _find_servers(document: Json, cwd: str) -> Json | None:
    projects = _by_project(document)
    of_project = projects.get(cwd, {})
    for section in _SECTIONS:
        tables = dig(document, *section)
        if isinstance(tables, dict) and not _is_entry(tables):
            return tables | of_project
    if any(_is_entry(table) for table in document.values()):  # a Claude Code plugin's bare map
        return {name: table for name, table in document.items() if isinstance(table, dict)}
    return of_project if projects else None


def _is_entry(table: object) -> bool:
    return any(isinstance(dig(table, key), str | list) for key in ("command", "url"))


def _places(path: Path, home: str) -> dict[str, str]:
    places = {"CLAUDE_PLUGIN_ROOT": str(path.parent)}
    project = path.parent.parent
    if path.parent.name in (".vscode", ".cursor") and project != Path(home):
        places |= {"workspaceFolder": str(project), "workspaceFolderBasename": project.name}
    return places
