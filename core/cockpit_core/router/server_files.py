"""Read the servers out of any MCP host's config file."""

import re
from collections.abc import Mapping
from pathlib import Path

from cockpit_core.config.documents import parse_json, parse_toml
from cockpit_core.config.text_files import FileError, read_text
from cockpit_core.model.loose import Json, as_dict, dig
from cockpit_core.router import compress_router
from cockpit_core.router.dialects import translate
from cockpit_core.router.entries import Entry

_SECTIONS = (("mcpServers",), ("servers",), ("mcp_servers",), ("mcp", "servers"), ("mcp",))
_STARTS_AS_JSON = re.compile(r"\s*(\{|//|/\*)")


def read_servers(path: Path, cwd: str = "", env: Mapping[str, str] = {}) -> dict[str, Entry]:
    """`cwd` and `env` are the asking client's: some files hold a section for each project."""
    tables = _find_servers(_parse(path), cwd)
    if tables is None:
        cause = "it has no `mcpServers`, `servers`, `mcp` or `mcp_servers`. Name an MCP config."
        raise FileError(path, cause)
    places, defaults = _places(path, env.get("HOME", "")), compress_router.defaults(env)
    entries = [translate(name, defaults | as_dict(raw), places) for name, raw in tables.items()]
    return {entry.name: compress_router.with_its_redirect(entry, path) for entry in entries}


def other_projects(path: Path, cwd: str) -> dict[str, list[str]]:
    """By name, the directories but `cwd` for which ~/.claude.json holds a server."""
    found: dict[str, list[str]] = {}
    for folder, tables in _by_project(_parse(path)).items():
        for name in tables if folder != cwd else ():
            found.setdefault(name, []).append(folder)
    return found


def _parse(path: Path) -> Json:
    text = read_text(path)
    is_json = path.suffix.startswith(".json") or _STARTS_AS_JSON.match(text)
    return (parse_json if is_json else parse_toml)(path, text).data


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
