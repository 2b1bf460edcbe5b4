"""The rules that the operator saved from the inbox, kept in the home's rules.toml."""

import os
from pathlib import Path
from typing import Any, Literal

import tomli_w
from msgspec.structs import replace

from cockpit_core.config import values
from cockpit_core.config.documents import Document, load_document
from cockpit_core.config.spans import KeyPath
from cockpit_core.config.text_files import FileError, Stamps, write_atomically
from cockpit_core.model.errors import CockpitError, Code
from cockpit_core.model.requests import RuleEntry

_CAUTIOUS = "allow_cautiously"
_EFFECTS: dict[str, Literal["allow", "deny"]] = {
    "allow": "allow",
    _CAUTIOUS: "allow",
    "deny": "deny",
}
_HEADING = (
    "# Rules saved from the cockpit, which rewrites this file and drops comments.\n"
    "# `cockpit rules` lists and revokes them. Rules of your own belong in config.toml.\n\n"
)


class SavedRules:
    def __init__(self, home: Path) -> None:
        self._path = home / "rules.toml"
        self._stamps: Stamps | None = None
        self._entries: tuple[RuleEntry, ...] = ()
        self._problem = ""

    def current(self) -> tuple[RuleEntry, ...]:
        """Raises CONFIG_INVALID while the file is broken, since a deny may be unread."""
        if self._stamps is None or self._stamps.changed():
            stamps = Stamps([self._path])
            try:
                exists = os.path.lexists(self._path)
                self._entries = _read(load_document(self._path)) if exists else ()
                self._problem = ""
            except FileError as error:
                self._problem = error.message
            self._stamps = stamps
        if self._problem:
            raise CockpitError(Code.CONFIG_INVALID, self._problem)
        return self._entries

    def add(self, *entries: RuleEntry) -> None:
        """All of them, or none."""
        try:
            for entry in entries:
                values.rule(entry.text)
        except values.BadValueError as error:
            raise CockpitError(Code.INVALID_OPTION, str(error)) from None
        wanted = tuple(dict.fromkeys((*self.current(), *map(_saved, entries))))
        if wanted != self.current():
            self._write(wanted)

    def remove(self, entry: RuleEntry) -> None:
        if _saved(entry) not in self.current():
            message = f"There is no saved rule {entry.text}. `cockpit rules` lists them."
            raise CockpitError(Code.INVALID_OPTION, message)
        self._write(tuple(kept for kept in self.current() if kept != _saved(entry)))

    def _write(self, entries: tuple[RuleEntry, ...]) -> None:
        data: dict[str, Any] = {}
        for entry in entries:
            table = data
            for heading, name in (("projects", entry.project), ("subagents", entry.subagent)):
                if name:
                    table = table.setdefault(heading, {}).setdefault(name, {})
            table.setdefault(_CAUTIOUS if entry.cautious else entry.effect, []).append(entry.text)
        write_atomically(self._path, _HEADING + tomli_w.dumps(data))


def _saved(entry: RuleEntry) -> RuleEntry:
    return replace(entry, text=entry.text.strip(), source="saved", session="", common=False)


def _read(document: Document) -> tuple[RuleEntry, ...]:
    top = dict(document.data)
    projects = _tables(document, ("projects",), top.pop("projects", {}), '[projects."PATH"]')
    entries = _read_scope(document, (), top, "")
    for path, table in projects.items():
        if not os.path.isabs(project := os.path.expanduser(path)):
            raise document.error(("projects", path), "expected a path that starts with / or ~/.")
        entries += _read_scope(document, ("projects", path), table, project)
    return tuple(dict.fromkeys(entries))


def _read_scope(
    document: Document, at: KeyPath, table: dict[str, Any], project: str
) -> list[RuleEntry]:
    own = dict(table)
    named = _tables(document, (*at, "subagents"), own.pop("subagents", {}), "[subagents.NAME]")
    entries = _read_table(document, at, own, "", project)
    for name, rules in named.items():
        entries += _read_table(document, (*at, "subagents", name), rules, name, project)
    return entries


def _tables(document: Document, at: KeyPath, found: object, heading: str) -> dict[str, Any]:
    if not isinstance(found, dict):
        raise document.error(at, f"expected tables, each headed {heading}.")
    for name, table in found.items():
        if not isinstance(table, dict):
            raise document.error((*at, name), f"expected a table, headed {heading}.")
    return found


def _read_table(
    document: Document, at: KeyPath, table: dict[str, Any], subagent: str, project: str
) -> list[RuleEntry]:
    entries = []
    for key, value in table.items():
        if (effect := _EFFECTS.get(key.lower())) is None:
            known = f'"allow", "{_CAUTIOUS}" and "deny"'
            raise document.error((*at, key), f"unknown key. Only {known} belong here.")
        if project and effect == "deny":
            raise document.error((*at, key), "a deny holds in every project. Move it to the top.")
        try:
            texts = values.rules(value)
        except values.BadValueError as error:
            raise document.error((*at, key, *error.inside), str(error)) from None
        cautious = key.lower() == _CAUTIOUS
        entries += [
            RuleEntry(effect, text, "saved", subagent, project=project, cautious=cautious)
            for text in texts
        ]
    return entries
