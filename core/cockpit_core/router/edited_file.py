"""Edit the servers of a person's own mcp.json, keeping its comments and its layout."""

import re
from pathlib import Path

from cockpit_core.config.documents import Document, parse_json
from cockpit_core.config.editing import Key, read_data, read_or_empty, with_settings
from cockpit_core.config.text_files import FileError, write_atomically
from cockpit_core.model.loose import Json, as_dict

_SECTION = "mcpServers"
_COMMA = re.compile(r"(?:\s|//[^\r\n]*|/\*.*?\*/)*+,", re.DOTALL)


class EditedFile:
    """As `SavedServers`. Only the `mcpServers` form: another host would refuse our keys."""

    def __init__(self, path: Path) -> None:
        self._path = path

    def tables(self) -> Json:
        data = read_data(self._path)
        is_ours = isinstance(data.get(_SECTION), dict) or not data
        if self._path.suffix == ".toml" or not is_ours:
            cause = (
                f"only a JSON file with `{_SECTION}` can be changed. "
                "Edit it yourself, or save its servers with `cockpit router import`."
            )
            raise FileError(self._path, cause)
        return as_dict(data.get(_SECTION))

    def write(self, tables: Json) -> None:
        text, encoding = read_or_empty(self._path)
        text = self._revised(text, (_SECTION,), self.tables(), tables)
        write_atomically(self._path, text, encoding=encoding)

    def _revised(self, text: str, key: Key, old: Json, new: Json) -> str:
        for name in old.keys() - new.keys():
            text = self._without(text, (*key, name))
        for name, value in new.items():
            if isinstance(value, dict) and isinstance(old.get(name), dict):
                text = self._revised(text, (*key, name), old[name], value)
            elif value != old.get(name):
                text = with_settings(self._path, text, {(*key, name): value})
        return text

    def _without(self, text: str, key: Key) -> str:
        while (shorter := _cut(parse_json(self._path, text), key)) is not None:  # it may repeat
            text = shorter
        return text


def _cut(document: Document, key: Key) -> str | None:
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
