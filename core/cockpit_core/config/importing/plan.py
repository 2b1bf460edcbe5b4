"""Decide what an import adds to a home, then add it: role files, and tables at config's end."""

import itertools
import os
import re
from collections.abc import Iterable, Sequence
from pathlib import Path
from typing import Any

import tomli_w
from msgspec import Struct

from cockpit_core.config.documents import parse_toml
from cockpit_core.config.editing import appended, read_data, read_or_empty, with_settings
from cockpit_core.config.importing.found import Finding, Role
from cockpit_core.config.roles import role_in
from cockpit_core.config.settings import Subagent
from cockpit_core.config.source import JSON_FILE, TOML_FILE, build, read_documents
from cockpit_core.config.starter import starter_subagents
from cockpit_core.config.text_files import (
    FileError,
    read_text,
    tilde,
    write_atomically,
)
from cockpit_core.model.loose import as_dict
from cockpit_core.model.text import visible


class Addition(Struct, frozen=True):
    name: str
    file: str
    settings: dict[str, Any]  # its table in config.toml
    role: str
    notes: tuple[str, ...]


class Omission(Struct, frozen=True):
    file: str
    line: int | None
    reason: str


class Plan(Struct, frozen=True):
    additions: list[Addition]
    present: list[str]  # the subagents that an earlier import has added
    skipped: list[Omission]


def plan_import(home: Path, findings: Sequence[Finding]) -> Plan:
    """Raises FileError when the config is broken, since then a name's use is unknown."""
    known = [one for one in build(read_documents(home)).subagents.values() if not one.builtin]
    taken = {subagent.name for subagent in known} - _starter_roles(home)
    imported = _imported_before(findings, known)
    plan = Plan([], [], [])
    for index, found in enumerate(findings):
        if isinstance(found, FileError):
            plan.skipped.append(Omission(_shown(found.path), found.line, found.cause))
        elif (earlier := imported.get(index)) is None:
            plan.additions.append(addition := _addition(home, found, taken, plan.additions))
            taken.add(addition.name)
        elif differences := _differences(found, earlier):
            reason = (
                f'"{earlier.name}" was imported from it, and the two now differ in {differences}. '
                f"To import it afresh, remove that subagent from {TOML_FILE} first."
            )
            plan.skipped.append(Omission(_shown(found.source), None, reason))
        else:
            plan.present.append(earlier.name)
    return plan


def apply_import(home: Path, additions: list[Addition]) -> None:
    """Role files go first, so that the config never names one that is missing."""
    path = home / TOML_FILE
    text, encoding = read_or_empty(path)
    tables = {addition.name: addition.settings for addition in additions}
    if (
        replaced := _starter_roles(home)
        & as_dict(read_data(path).get("subagents")).keys()
        & tables.keys()
    ):
        text = with_settings(path, text, {("subagents", name): None for name in replaced})
    named = any(key.lower() == "subagents" for key in parse_toml(path, text).data)
    if not named and not os.path.lexists(home / JSON_FILE):
        tables = starter_subagents() | tables  # naming any subagent would drop the usual ones
    text = appended(text, tomli_w.dumps({"subagents": tables}))
    try:
        parse_toml(path, text)
    except FileError:
        cause = "nothing can be added at its end. Give each subagent a [subagents.NAME] heading."
        raise FileError(path, cause) from None
    for addition in additions:
        write_atomically(home / addition.settings["role_file"], _file_text(addition.role))
    write_atomically(path, text, encoding=encoding)


def _starter_roles(home: Path) -> set[str]:
    """Those that stand as the starter has them. A person's own role of that name replaces one."""
    data = {key.lower(): value for key, value in read_data(home / TOML_FILE).items()}
    usual = {} if os.path.lexists(home / JSON_FILE) else starter_subagents()
    tables = as_dict(data.get("subagents", usual))
    return {name for name, it in usual.items() if "role" in it and tables.get(name) == it}


def _file_text(prompt: str) -> str:
    """A prompt that itself begins like front matter gets some, so that it is read back whole."""
    return f"{prompt}\n" if role_in(prompt) == prompt else f"---\nimported: true\n---\n{prompt}\n"


def _shown(path: Path) -> str:
    return visible(tilde(path))


def _imported_before(findings: Sequence[Finding], known: list[Subagent]) -> dict[int, Subagent]:
    """What each role has become already, by its index: two of name, file and text agree."""
    matches = []
    for index, role in enumerate(findings):
        if isinstance(role, Role):
            names = re.compile(rf"{re.escape(role.name)}(-{role.adapter}(-\d+)?)?")
            source, text = _shown(role.source), role.prompt
            for one in known:
                named = bool(names.fullmatch(one.name))
                score = named + (one.imported_from == source) + (one.role == text)
                if one.adapter == role.adapter and score >= 2:
                    matches.append((score, one.name == role.name, index, one))
    imported: dict[int, Subagent] = {}
    claimed = set()
    for *_, index, one in sorted(matches, key=lambda match: match[:2], reverse=True):
        if index not in imported and one.name not in claimed:
            imported[index] = one
            claimed.add(one.name)
    return imported


def _differences(role: Role, earlier: Subagent) -> str:
    """What the original asks for and its copy lacks. The person may have added to the copy."""
    differs = {
        "prompt": role.prompt != earlier.role,
        "model": role.model not in ("", earlier.model),
        "effort": role.reasoning_effort not in ("", earlier.reasoning_effort),
        "tools": role.tools not in (None, earlier.tools),
        "being read-only": role.read_only and earlier.approvals != "read-only",
        "denials": not set(role.deny) <= set(earlier.deny),
        "limits": not set(role.only) <= set(earlier.only),
    }
    return ", ".join(what for what, found in differs.items() if found)


def _addition(home: Path, role: Role, taken: set[str], others: list[Addition]) -> Addition:
    notes = list(role.notes)
    name = role.name
    if name in taken:
        name = next(free for free in _numbered(f"{name}-{role.adapter}") if free not in taken)
        notes.insert(0, f'Renamed, as "{role.name}" is taken.')
    if role.deny:
        notes.append("Its deny rules hold for what the agent asks about; they are no sandbox.")
    settings = {
        "adapter": role.adapter,
        "description": role.description,
        "role_file": _role_file(home, name, role, others),
        "model": role.model,
        "reasoning_effort": role.reasoning_effort,
        "tools": None if role.tools is None else list(role.tools),
        "approvals": "read-only" if role.read_only else "ask",
        "deny": role.deny or None,
        "only": role.only or None,
        **role.extra,
        "imported_from": _shown(role.source),
    }
    kept = {key: value for key, value in settings.items() if value not in (None, "")}
    return Addition(name, _shown(role.source), kept, role.prompt, tuple(notes))


def _role_file(home: Path, name: str, role: Role, others: list[Addition]) -> str:
    """A file in roles/ that overwrites nothing, on a disk that ignores letter case too."""
    planned = {other.settings["role_file"] for other in others}
    slug = re.sub(r"[^a-z0-9_]+", "-", name.lower()).strip("-") or "role"
    files = (f"roles/{stem}.md" for stem in _numbered(slug))
    return next(f for f in files if f not in planned and _is_free(home / f, role.prompt))


def _is_free(path: Path, prompt: str) -> bool:
    try:
        return not os.path.lexists(path) or (
            not path.is_symlink() and read_text(path) == _file_text(prompt)
        )
    except FileError:
        return False


def _numbered(stem: str) -> Iterable[str]:
    return itertools.chain([stem], (f"{stem}-{number}" for number in itertools.count(2)))
