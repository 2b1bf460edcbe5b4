"""The rules that the operator saved from the inbox, kept in the home's rules.toml."""

import os
from pathlib import Path
from typing import Literal

import tomli_w

from cockpit_core.config import values
from cockpit_core.config.documents import Document, load_document
from cockpit_core.config.spans import KeyPath
from cockpit_core.config.text_files import FileError, Stamps, write_atomically
from cockpit_core.model.errors import CockpitError, Code
from cockpit_core.model.requests import RuleEntry

_EFFECTS: tuple[Literal["allow", "deny"], ...] = ("allow", "deny")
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

    def add(self, entry: RuleEntry) -> None:
        try:
            values.rule(entry.text)
        except values.BadValueError as error:
            raise CockpitError(Code.INVALID_OPTION, str(error)) from None
        if _saved(entry) not in self.current():
            self._write((*self.current(), _saved(entry)))

    def remove(self, entry: RuleEntry) -> None:
        if _saved(entry) not in self.current():
            message = f"There is no saved rule {entry.text}. `cockpit rules` lists them."
            raise CockpitError(Code.INVALID_OPTION, message)
        self._write(tuple(kept for kept in self.current() if kept != _saved(entry)))

    def _write(self, entries: tuple[RuleEntry, ...]) -> None:
        tables: dict[str, dict[str, list[str]]] = {"": {}}
        for entry in entries:
            tables.setdefault(entry.subagent, {}).setdefault(entry.effect, []).append(entry.text)
        data = {**tables.pop(""), **({"subagents": tables} if tables else {})}
        write_atomically(self._path, _HEADING + tomli_w.dumps(data))


def _saved(entry: RuleEntry) -> RuleEntry:
    return RuleEntry(entry.effect, entry.text.strip(), "saved", entry.subagent)


def _read(document: Document) -> tuple[RuleEntry, ...]:
    top = dict(document.data)
    named = top.pop("subagents", {})
    if not isinstance(named, dict):
        raise document.error(("subagents",), "expected tables, each headed [subagents.NAME].")
    entries = _read_table(document, (), top, "")
    for name, table in named.items():
        entries += _read_table(document, ("subagents", name), table, name)
    return tuple(dict.fromkeys(entries))


def _read_table(document: Document, at: KeyPath, table: object, subagent: str) -> list[RuleEntry]:
    if not isinstance(table, dict):
        raise document.error(at, "expected a table, headed [subagents.NAME].")
    entries = []
    for key, value in table.items():
        effect = next((effect for effect in _EFFECTS if effect == key.lower()), None)
        if effect is None:
            raise document.error((*at, key), 'unknown key. Only "allow" and "deny" belong here.')
        try:
            entries += [RuleEntry(effect, text, "saved", subagent) for text in values.rules(value)]
        except values.BadValueError as error:
            raise document.error((*at, key, *error.inside), str(error)) from None
    return entries
