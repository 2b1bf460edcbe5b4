"""Parse a TOML or JSON file, and say on which line of it a key stands."""

import json
import re
import tomllib
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import Any

from cockpit_core.config.spans import KeyPath, Span, json_spans, toml_spans
from cockpit_core.config.text_files import FileError, read_text
from cockpit_core.model.limits import JSON_DEPTH


@dataclass(frozen=True)
class Document:
    path: Path
    text: str
    data: dict[str, Any]
    is_toml: bool
    repeats_keys: bool = False  # JSON allows that, and keeps only the last

    @cached_property
    def spans(self) -> list[Span]:
        return toml_spans(self.text) if self.is_toml else json_spans(self.text)

    def line(self, key: KeyPath) -> int | None:
        """The line of that key, or of the nearest table around it."""
        while key:
            starts = [span.start for span in self.spans if span.path[: len(key)] == key]
            if starts:
                return self.line_at(min(starts))
            key = key[:-1]
        return None

    def line_at(self, offset: int) -> int:
        return self.text.count("\n", 0, offset) + 1

    def error(self, key: KeyPath, cause: str) -> FileError:
        return FileError(self.path, f"{dotted(key)}: {cause}", self.line(key))


def dotted(key: KeyPath) -> str:
    return ".".join(part for part in key if isinstance(part, str))


def load_document(path: Path) -> Document:
    """Read a file as TOML or JSON, by its suffix. Raises FileError."""
    parse = parse_toml if path.suffix.lower() == ".toml" else parse_json
    return parse(path, read_text(path))


def parse_toml(path: Path, text: str) -> Document:
    try:
        data = tomllib.loads(text.lstrip("\ufeff"))
    except RecursionError:
        raise FileError(path, "it is nested too deeply.") from None
    except ValueError as error:
        place = re.search(r" \(at (?:line (\d+), column \d+|end of document)\)$", str(error))
        line = int(place[1]) if place and place[1] else text.rstrip().count("\n") + 1
        cause = str(error)[: place.start() if place else None]
        raise _syntax_error(path, text, line, "TOML", cause) from None
    return _checked(Document(path, text, data, is_toml=True))


def parse_json(path: Path, text: str) -> Document:
    """Parse a JSON object; comments, trailing commas and the rest of JSON5 are allowed."""
    repeats = []

    def table(pairs: Any) -> dict[str, Any]:
        found = dict(pairs)
        if len(found) != len(pairs):
            repeats.append(True)
        return found

    body = text.lstrip("\ufeff")
    if not body.strip():
        raise FileError(path, "it is empty. Write {} in it, or remove it.")
    try:
        try:
            data = json.loads(body, object_pairs_hook=table)
        except ValueError:
            import json5  # slow to load and to run, so only for files that need it

            data = json5.loads(body, object_pairs_hook=table)
    except RecursionError:
        raise FileError(path, "it is nested too deeply.") from None
    except ValueError as error:
        place = re.match(r"<string>:(\d+) (.*)", str(error), re.DOTALL)
        line, cause = (int(place[1]), place[2]) if place else (1, str(error))
        raise _syntax_error(path, text, line, "JSON", cause) from None
    if not isinstance(data, dict):
        raise FileError(path, "it must hold one JSON object, in { }.", 1)
    return _checked(Document(path, text, data, is_toml=False, repeats_keys=bool(repeats)))


def _syntax_error(path: Path, text: str, line: int, language: str, cause: str) -> FileError:
    """The line is never quoted, as it may hold a secret."""
    lines = text.split("\n")
    source = lines[min(line, len(lines)) - 1]
    hints = (
        (r"^(<{7}|={7}|>{7})", "Resolve the merge conflict."),
        (r"^\s*```", "Remove the Markdown fence."),
        (r"(^|[=:\[,])\s*[“”‘’„]", 'Use straight quotes ("), not curly ones.'),
        ("[\u00a0\u200b\u3000]", "Replace the unusual space on that line with a plain one."),
        (r'"[A-Za-z]:\\[^\\]', "Write each backslash twice."),
        (r"^[^=\"']*=\s*(True|False|TRUE|FALSE)\b", "Write true and false in lower case."),
        (r"^[^=\"']*=\s*\[?\s*(?!true|false)[A-Za-z/~]", "Put text in quotes."),
    )
    hint = next((hint for pattern, hint in hints if re.search(pattern, source)), "")
    return FileError(path, f"this is not valid {language}: {cause}. {hint}".strip(), line)


def _checked(document: Document) -> Document:
    level: list[Any] = [document.data]
    for _ in range(JSON_DEPTH):
        level = [
            child
            for value in level
            for child in (value.values() if isinstance(value, dict) else value)
            if isinstance(child, dict | list)
        ]
    if level:
        raise FileError(document.path, "it is nested too deeply.")
    return document
