"""Set keys in someone else's TOML or JSON file, keeping every other byte of it."""

import json
import os
import re
from collections.abc import Mapping
from pathlib import Path
from typing import Any, NamedTuple

from cockpit_core.config.documents import Document, dotted, parse_json, parse_toml
from cockpit_core.config.spans import KeyPath, Span
from cockpit_core.config.text_files import FileError, read_exactly, write_atomically
from cockpit_core.model.loose import dig

Key = tuple[str, ...]


class Change(NamedTuple):
    key: Key
    old: object  # None when it was not set
    new: object


class Revision:
    """Settings for one file: what they would change, and the change itself."""

    def __init__(self, path: Path, settings: Mapping[Key, Any]) -> None:
        """Raises FileError now, before anyone is asked, if the change cannot be made."""
        self.path = path
        self._settings = settings
        self._before, self._encoding = read_or_empty(path)
        data = _parse(path, self._before).data
        wanted = (Change(key, dig(data, *key), new) for key, new in settings.items())
        self.changes = [change for change in wanted if change.old != change.new]
        self._after = with_settings(path, self._before, settings)

    def apply(self) -> None:
        """The file's owner may have written to it while a person thought, and loses nothing."""
        latest = self
        while read_or_empty(self.path) != (latest._before, latest._encoding):
            latest = Revision(self.path, self._settings)
            if latest.changes != self.changes:
                raise FileError(self.path, "those settings have just changed. Run this again.")
        write_atomically(self.path, latest._after, encoding=latest._encoding)


def read_data(path: Path) -> dict[str, Any]:
    """What a file holds; nothing, if it is missing or empty."""
    return _parse(path, read_or_empty(path)[0]).data


def read_or_empty(path: Path) -> tuple[str, str]:
    """A file's exact text and its encoding."""
    return read_exactly(path) if os.path.lexists(path) else ("", "utf-8")


def _parse(path: Path, text: str) -> Document:
    """As `load_document`, but of the exact text, and an empty JSON file is an empty object."""
    if path.suffix == ".toml":
        return parse_toml(path, text)
    return parse_json(path, text if text.strip("\ufeff \t\r\n") else text.rstrip() + "{}\n")


def with_settings(path: Path, text: str, settings: Mapping[Key, Any]) -> str:
    """The text with these keys set. A list that only grows is added to, not written afresh."""
    document = _parse(path, text)
    for key, value in (settings if document.is_toml else _gathered(document, settings)).items():
        if dig(document.data, *key) == value:
            continue
        expected = _expected(document, key, value)
        revise = _set_in_toml if document.is_toml else _set_in_json
        text = revise(document, key, value)
        try:
            revised = _parse(path, text)
        except FileError:
            revised = document
        if _canonical(revised.data) != _canonical(expected):
            raise document.error(key, f"it cannot be set safely. Set it to {literal(value)}.")
        document = revised
    return text


def appended(text: str, block: str) -> str:
    """The text, a blank line and the block, with the text's own line ends."""
    newline = _newline(text)
    gap = "" if not text.lstrip("\ufeff") else "\n" if text.endswith("\n") else "\n\n"
    return text + (gap + block).replace("\n", newline)


def literal(value: object) -> str:
    """Text, a number, a flag or a list of those, as both JSON and TOML write it."""
    return json.dumps(value, ensure_ascii=False, default=str)


def _gathered(document: Document, settings: Mapping[Key, Any]) -> dict[Key, Any]:
    """The keys of a missing JSON object as one setting: each edit costs a pass over the file."""
    gathered: dict[Key, Any] = {}
    for key, value in settings.items():
        missing = (n for n in range(1, len(key)) if dig(document.data, *key[:n]) is None)
        depth = next(missing, len(key))
        table: dict[Any, Any] = gathered
        *outer, last = (key[:depth], *key[depth:])
        for part in outer:
            table = table.setdefault(part, {})
        table[last] = value
    return gathered


def _canonical(data: object) -> str:
    return json.dumps(data, sort_keys=True, default=str)  # as NaN does not equal itself


def _expected(document: Document, key: Key, value: object) -> dict[str, Any]:
    table = data = dict(document.data)
    for depth, part in enumerate(key[:-1], 1):
        if not isinstance(table.get(part, {}), dict):
            raise document.error(key[:depth], f"expected a table, to hold {dotted(key)}.")
        table[part] = dict(table.get(part, {}))
        table = table[part]
    table[key[-1]] = value
    return data


def _newline(text: str) -> str:
    return "\r\n" if "\r\n" in text else "\n"


def _span(document: Document, path: KeyPath) -> Span | None:
    return next((span for span in reversed(document.spans) if span.path == path), None)


def _replaced(document: Document, span: Span, key: Key, value: Any) -> str:
    old = dig(document.data, *key)
    if isinstance(old, list) and isinstance(value, list) and value[: len(old)] == old:
        return _extended(document, span, [literal(entry) for entry in value[len(old) :]])
    return document.text[: span.value] + literal(value) + document.text[span.end :]


def _extended(document: Document, span: Span, entries: list[str]) -> str:
    """Add entries at the end of a list or an object in brackets, laid out as its others are."""
    text, close = document.text, span.end - 1
    inside = [other for other in document.spans if span.value < other.start < close]
    last = max(inside, key=lambda other: other.end, default=None)
    on_one_line = "\n" not in text[span.value : last.start if last else close]
    if on_one_line and (last or document.is_toml):
        added = ", ".join(re.sub(r"\n\s*", "", entry.replace(",\n", ", \n")) for entry in entries)
        at = last.end if last else close
        return text[:at] + (", " if last else "") + added + text[at:]
    newline = _newline(text)
    outer = _indent(text, span.start)
    indent = _indent(text, last.start) if last else outer + _step(text)
    added = ",".join(f"\n{entry}" for entry in entries).replace("\n", newline + indent)
    at = len(text[:close].rstrip())  # after any comment on the last entry
    ending = "" if "\n" in text[at:close] else newline + outer
    if last is None:
        return text[:at] + added + ending + text[at:]
    if re.match(r"\s*,", re.sub(r"(?://|#).*|/\*[\s\S]*?\*/", "", text[last.end : close])):
        return text[:at] + added + "," + text[at:]
    return text[: last.end] + "," + text[last.end : at] + added + text[at:]


def _indent(text: str, offset: int) -> str:
    line = text[text.rfind("\n", 0, offset) + 1 : offset]
    return line[: len(line) - len(line.lstrip(" \t"))]


def _step(text: str) -> str:
    match = re.search(r'^[ \t]+(?=")', text, re.MULTILINE)
    return match[0] if match else "  "


def _set_in_json(document: Document, key: Key, value: Any) -> str:
    if span := _span(document, key):
        return _replaced(document, span, key, value)
    written = json.dumps(value, ensure_ascii=False, indent=_step(document.text))
    parent = _span(document, key[:-1])
    return _extended(document, parent, [f"{literal(key[-1])}: {written}"]) if parent else ""


def _set_in_toml(document: Document, key: Key, value: Any) -> str:
    text = document.text
    if (span := _span(document, key)) and not span.header:
        return _replaced(document, span, key, value)
    for depth in range(len(key) - 1, 0, -1):
        if (span := _span(document, key[:depth])) and not span.header:  # an inline table
            return _extended(document, span, [_assignment(key[depth:], value)])
    # The new key follows the last one of its table, under whichever heading that stands.
    table, heading, place = key[:-1], 0, None
    for span in document.spans:
        if span.header:
            heading = len(span.path)
        if heading <= len(table) and span.path[: len(table)] == table:
            place = (span.end, heading)
    if place and table:
        line_end = re.compile(r"\r?\n|\Z").search(text, place[0])
        at = line_end.start() if line_end else len(text)
        return text[:at] + _newline(text) + _assignment(key[place[1] :], value) + text[at:]
    if not table:
        at = len(text) - len(text.lstrip("\ufeff"))
        if schema := re.compile(r"#:schema.*\n").match(text, at):  # editors want it first
            at = schema.end()
        gap = _newline(text) * (2 if text[at:].strip() else 1)
        return text[:at] + _assignment(key, value) + gap + text[at:]
    return appended(text, f"[{_toml_key(table)}]\n{_assignment(key[-1:], value)}\n")


def _assignment(key: Key, value: object) -> str:
    return f"{_toml_key(key)} = {literal(value)}"


def _toml_key(key: Key) -> str:
    return ".".join(part if re.fullmatch(r"[\w-]+", part, re.A) else literal(part) for part in key)
