"""Set and remove keys in a TOML or JSON file that a person edits too, keeping the rest of it.

JSON is edited by hand, at the offsets from `spans`: no library that we could use writes it back
with its comments and layout, and ~/.claude.json runs to megabytes.
"""

import json
import os
import re
from collections.abc import Mapping
from contextlib import suppress
from pathlib import Path
from typing import Any, NamedTuple

from cockpit_core.config.documents import Document, dotted, parse_json, parse_toml
from cockpit_core.config.spans import KeyPath, Span
from cockpit_core.config.text_files import FileError, read_exactly, write_atomically
from cockpit_core.model.loose import dig

Key = tuple[str, ...]

_COMMA = re.compile(r"(?:\s|//[^\r\n]*|/\*.*?\*/)*+,", re.DOTALL)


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


def differences(key: Key, old: Mapping[str, Any], new: Mapping[str, Any]) -> dict[Key, Any]:
    """The settings that turn the table at `key` from `old` into `new`."""
    settings: dict[Key, Any] = {(*key, name): None for name in old if name not in new}
    for name, value in new.items():
        if isinstance(value, dict) and isinstance(old.get(name), dict):
            settings |= differences((*key, name), old[name], value)
        elif value != old.get(name):
            settings[*key, name] = value
    return settings


def with_settings(path: Path, text: str, settings: Mapping[Key, Any]) -> str:
    """The text with these keys set; None removes one. A list that only grows is added to."""
    document = _parse(path, text)
    if not document.is_toml:
        for key, value in _gathered(document, settings).items():
            document = _revised(document, {key: value})
        return document.text if settings else text
    return _revised(document, settings).text


def _revised(document: Document, settings: Mapping[Key, Any]) -> Document:
    """The result is parsed again, and must differ from the original in these settings alone."""
    changes = {key: new for key, new in settings.items() if dig(document.data, *key) != new}
    if not changes:
        return document
    expected = _expected(document, changes)
    with suppress(FileError):
        edit = _edited_toml if document.is_toml else _edited_json
        revised = _parse(document.path, edit(document, changes))
        if _canonical(revised.data) == _canonical(expected):
            return revised
    cause = "it cannot be changed safely as it is laid out. Change it by hand."
    raise document.error(next(iter(changes)), cause)


def _edited_toml(document: Document, changes: Mapping[Key, Any]) -> str:
    from cockpit_core.config import toml_editing  # tomlkit is slow to load, and seldom needed

    text = document.text.lstrip("\ufeff")
    mark = document.text.removesuffix(text)
    newline = _newline(text)
    return mark + toml_editing.edited(text.replace(newline, "\n"), changes).replace("\n", newline)


def _edited_json(document: Document, changes: Mapping[Key, Any]) -> str:
    ((key, value),) = changes.items()
    if value is not None:
        return _set_in_json(document, key, value)
    while (shorter := _cut_from_json(document, key)) is not None:  # a key may repeat
        document = _parse(document.path, shorter)
    return document.text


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


def _expected(document: Document, changes: Mapping[Key, Any]) -> dict[str, Any]:
    data = dict(document.data)
    for key, value in changes.items():
        table = data
        for depth, part in enumerate(key[:-1], 1):
            if not isinstance(table.get(part, {}), dict):
                raise document.error(key[:depth], f"expected a table, to hold {dotted(key)}.")
            table[part] = dict(table.get(part, {}))
            table = table[part]
        if value is None:
            del table[key[-1]]
        else:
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
    if on_one_line and last:
        added = ", ".join(re.sub(r"\n\s*", "", entry.replace(",\n", ", \n")) for entry in entries)
        return f"{text[: last.end]}, {added}{text[last.end :]}"
    newline = _newline(text)
    outer = _indent(text, span.start)
    indent = _indent(text, last.start) if last else outer + _step(text)
    added = ",".join(f"\n{entry}" for entry in entries).replace("\n", newline + indent)
    at = len(text[:close].rstrip())  # after any comment on the last entry
    ending = "" if "\n" in text[at:close] else newline + outer
    if last is None:
        return text[:at] + added + ending + text[at:]
    if re.match(r"\s*,", re.sub(r"//.*|/\*[\s\S]*?\*/", "", text[last.end : close])):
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


def _cut_from_json(document: Document, key: Key) -> str | None:
    """The text less a key, its value and one comma; None when there is no such key."""
    text = document.text
    siblings = [span for span in document.spans if span.path and span.path[:-1] == key[:-1]]
    span = next((span for span in siblings if span.path == key), None)
    if span is None:
        return None
    before, after = text[: span.start], text[span.end :]
    earlier = [other.end for other in siblings if other.end <= span.start]
    if comma := _COMMA.match(after):
        after = after[: comma.end() - 1] + after[comma.end() :]
    elif earlier and (comma := _COMMA.match(before, max(earlier))):
        before = before[: comma.end() - 1] + before[comma.end() :]
    if (rest_of_line := re.match(r"[ \t]*\r?\n", after)) and before.rstrip(" \t").endswith("\n"):
        return before.rstrip(" \t") + after[rest_of_line.end() :]
    return before + after.lstrip(" \t")
