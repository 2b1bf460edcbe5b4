"""Check one config file against the schema, keeping each subagent's faults to itself."""

import os
from collections.abc import Collection, Iterator
from dataclasses import dataclass, field
from typing import Any

from cockpit_core.config import schema, values
from cockpit_core.config.documents import Document, dotted
from cockpit_core.config.roles import read_role_file, restrictions_in, role_path
from cockpit_core.config.safety_keys import RESTRICTING_KEYS, find_restriction, is_stray, matters
from cockpit_core.config.spans import KeyPath, Span
from cockpit_core.config.text_files import FileError, Stamps, read_text
from cockpit_core.model.hosts import Host, name_problem
from cockpit_core.model.text import is_sound


@dataclass
class Table:
    """The well-formed values of one table, where each was written, and what was wrong."""

    values: dict[str, Any] = field(default_factory=dict)
    places: dict[str, tuple[Document, KeyPath]] = field(default_factory=dict)
    faults: list[FileError] = field(default_factory=list)

    def overlay(self, upper: "Table") -> None:
        env = self.values.get("env", {}) | upper.values.get("env", {})
        self.values |= upper.values | ({"env": env} if env else {})
        self.places |= upper.places
        self.faults += upper.faults


class Layer:
    """One file's settings. Raises FileError for a fault outside any subagent or profile."""

    def __init__(self, document: Document, stamps: Stamps) -> None:
        self._document = document
        self._stamps = stamps
        self._repeated = _repeated_keys(document)
        self.warnings: list[str] = []
        self.settings = Table()  # by dotted key, such as "idle.timeout"
        self.keys: dict[str, tuple[str, ...]] = {}
        self.profiles: dict[str, Table] = {}
        self.projects: dict[str, Table] = {}  # by absolute path
        self.hosts: dict[str, Host] = {}
        self.subagents: dict[str, Table] | None = None
        self._read_top()
        if self.settings.faults:
            raise self.settings.faults[0]

    def _read_top(self) -> None:
        top = self.settings
        known = [*schema.POLICY, *schema.SECTIONS, *schema.NAMED]
        for name, at, value in self._entries((), self._document.data, known, top):
            if name in schema.POLICY:
                self._read_value(top, name, at, value, schema.POLICY[name])
            elif name in schema.SECTIONS:
                readers = schema.SECTIONS[name]
                for key, inner, entry in self._entries(at, value, readers, top):
                    self._read_value(top, f"{name}.{key}", inner, entry, readers[key])
            elif name == "keys":
                self._read_keys(at, value)
            elif name == "projects":
                self._read_projects(at, value)
            elif name == "hosts":
                self._read_hosts(at, value)
            elif name == "profiles":
                self.profiles = self._read_named(at, value, schema.PROFILE)
            else:
                self.subagents = self._read_named(at, value, schema.SUBAGENT)

    def _read_keys(self, at: KeyPath, value: object) -> None:
        bindings = Table()
        for action, keys in self._members(at, value, self.settings).items():
            self._refuse_stray(self.settings, (*at, action), keys)
            self._read_value(bindings, action, (*at, action), keys, values.texts)
        self.keys = bindings.values
        self.settings.faults += bindings.faults

    def _read_projects(self, at: KeyPath, value: object) -> None:
        for written, table in self._read_named(at, value, schema.PROJECT).items():
            path = os.path.normpath(os.path.expanduser(written))
            if not os.path.isabs(path):
                cause = 'name a project by its full path, as in [projects."~/src/app"].'
                table.faults.insert(0, self._document.error((*at, written), cause))
            elif os.path.realpath(path) in map(os.path.realpath, self.projects):
                cause = "another table names the same folder. Keep one of them."
                table.faults.append(self._document.error((*at, written), cause))
            table.values["written"] = written
            self.projects[path] = table
            self.settings.faults += table.faults

    def _read_hosts(self, at: KeyPath, value: object) -> None:
        for name, table in self._read_named(at, value, schema.HOST).items():
            host = Host(name=name, **table.values)
            cause = name_problem(name)
            if bool(host.ssh) == bool(host.command):
                cause = cause or 'give it one way in: ssh = "ann@box", or else a `command`.'
            elif any(other.first_key == host.first_key for other in self.hosts.values()):
                cause = cause or "this name cannot be told from another host's. Change it."
            self.settings.faults += table.faults
            if cause:
                self.settings.faults.append(self._document.error((*at, name), cause))
            self.hosts[name] = host

    def _read_named(self, at: KeyPath, value: object, readers: schema.Readers) -> dict[str, Table]:
        tables = {}
        for name, entry in self._members(at, value, self.settings).items():
            where = (*at, name)
            if not name.strip() or not name.isprintable() or not is_sound(name):
                self._warn(where, "skipped, as a name must be printable and not blank.")
            elif not isinstance(entry, dict) and find_restriction(name, entry):
                self._refuse_unknown(self.settings, at, name, entry, ())
            elif entry is not None:
                tables[name] = self._read_table(where, entry, readers)
        return tables

    def _read_table(self, at: KeyPath, value: object, readers: schema.Readers) -> Table:
        table = Table()
        for key, where, entry in self._entries(at, value, readers, table):
            self._read_value(table, key, where, entry, readers[key])
            if key == "env" and isinstance(entry, dict):
                for name, variable in entry.items():
                    self._refuse_stray(table, (*where, name), variable)
        if name := table.values.pop("role_file", ""):
            self._read_role(table, name)
        return table

    def _read_role(self, table: Table, name: str) -> None:
        folder = self._document.path.parent
        _, at = table.places["role_file"]
        if table.values.get("role"):
            self._warn(table.places["role"][1], "ignored, as role_file is set too.")
        self._stamps.add(role_path(folder, name))
        try:
            table.values["role"] = read_role_file(folder, name)
            if keys := restrictions_in(read_text(role_path(folder, name))):
                fix = "Restrict the subagent in its table, or use `cockpit subagents import`."
                if not table.values.keys() & RESTRICTING_KEYS:
                    self._warn(at, f"{', '.join(keys)} in its front matter has no effect. {fix}")
        except FileError as error:
            table.faults.append(self._document.error(at, error.message))

    def _read_value(self, table: Table, key: str, at: KeyPath, value: object, read: Any) -> None:
        try:
            table.values[key] = read(value)
            table.places[key] = (self._document, at)
        except values.BadValueError as error:
            if key == "webui.port":  # a page that nobody may want must not stop the agents
                table.values[key] = 0
                self._warn(at, f"{error} The web page is off.")
            elif key in ("webui.url", "webui.autostart"):
                self._warn(at, f"{error} It is ignored.")
            else:
                table.faults.append(self._document.error((*at, *error.inside), str(error)))

    def _members(self, at: KeyPath, value: object, table: Table) -> dict[str, Any]:
        if not isinstance(value, dict):
            example = f"[{dotted(at)}{'.NAME' if at[-1] in ('subagents', 'profiles') else ''}]"
            shape = f"a table, headed {example}" if self._document.is_toml else "an object, in { }"
            table.faults.append(self._document.error(at, f"expected {shape}."))
            return {}
        for span, restricts in self._repeated.get(at, ()):
            cause = f"{dotted(span.path)}: this key comes again below, which would replace it."
            error = FileError(self._document.path, cause, self._document.line_at(span.start))
            if not restricts:
                self.warnings.append(error.message)
            else:
                table.faults.append(error)
        return value

    def _entries(
        self, at: KeyPath, value: object, known: Collection[str], table: Table
    ) -> Iterator[tuple[str, KeyPath, Any]]:
        """The known keys of a table that are set, by their right names."""
        spellings = {values.squashed(key): key for key in known}
        seen: dict[str, str] = {}
        for written, entry in self._members(at, value, table).items():
            key = spellings.get(values.squashed(written))
            if key is None:
                self._refuse_unknown(table, at, written, entry, known)
            elif key in seen:
                cause = f'this is "{seen[key]}" again. Keep one of them.'
                table.faults.append(self._document.error((*at, written), cause))
            elif entry is not None:
                seen[key] = written
                yield key, (*at, written), entry

    def _refuse_unknown(
        self, table: Table, at: KeyPath, key: str, value: object, known: Collection[str]
    ) -> None:
        if key.startswith(("$", "_", "//", "#")):
            return  # JSON's ways to name a schema or to write a comment
        near = values.nearest(key, known)
        hint = f' Did you mean "{near}"?' if near else ""
        misplaced = [
            name for name in schema.SUBAGENT if values.squashed(key) == values.squashed(name)
        ]
        if restriction := find_restriction(key, value):
            inside, meant = restriction
            if len(inside) == 1 and meant in known:
                fix = f'Did you mean "{meant}"?'
            elif len(inside) > 1 and near and near not in schema.POLICY:
                fix = f'Did you mean "{near}" for "{key}"?'
            else:
                fix = hint.strip() if near and not misplaced else _placing(meant)
            cause = f"unknown key, and to ignore it could lift a restriction. {fix}"
            table.faults.append(self._document.error((*at, *inside), cause))
            return
        if misplaced:
            cause = "it has no effect here. It belongs in a subagent's own table."
        else:
            cause = f"unknown key.{hint or ' Remove it.'}"
        if matters(at, key, misplaced or known):
            table.faults.append(self._document.error((*at, key), cause))
        else:
            self._warn((*at, key), cause)

    def _refuse_stray(self, table: Table, at: KeyPath, value: object) -> None:
        if is_stray(key := str(at[-1]), value, names_keys=table is self.settings):
            cause = f"it would restrict nothing here. {_placing(key)}"
            table.faults.append(self._document.error(at, cause))

    def _warn(self, at: KeyPath, cause: str) -> None:
        self.warnings.append(self._document.error(at, cause).message)


def _placing(key: str) -> str:
    if key in schema.PROJECT:
        return f'Put "{key}" under [projects."PATH"].'
    top = ", or at the very top of the file" if key in schema.POLICY else ""
    return f'Put "{key}" directly in a subagent or a profile{top}.'


def _repeated_keys(document: Document) -> dict[KeyPath, list[tuple[Span, bool]]]:
    """By table, the JSON members that a later one replaces, and whether each restricts."""
    if not document.repeats_keys:
        return {}
    last = {span.path: span for span in document.spans}
    restrictions = [
        span
        for span in document.spans
        if span.path and values.nearest(str(span.path[-1]), RESTRICTING_KEYS, 1)
    ]
    found: dict[KeyPath, list[tuple[Span, bool]]] = {}
    for span in document.spans:
        kept = last[span.path]
        parent = last[span.path[:-1]]
        if span is not kept and parent.start <= span.start:
            restricts = any(span.start <= inner.start < span.end for inner in restrictions)
            found.setdefault(span.path[:-1], []).append((span, restricts))
    return found
