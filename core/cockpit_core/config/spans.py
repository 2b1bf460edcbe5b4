"""Find where each key stands in TOML or JSON text that a real parser has accepted.

No parser, tomlkit included, gives positions. Errors need them for a line, and JSON edits to keep
the rest of a file.
"""

import json
import re
import tomllib
from collections.abc import Iterator
from dataclasses import dataclass

KeyPath = tuple[str | int, ...]

_TOML_TOKEN = re.compile(
    r"""(?P<skip>[\s\ufeff]+|\#[^\r\n]*)
    |\"\"\"(?:[^\\]|\\.)*?\"{3,5}|'''.*?'{3,5}|"(?:[^"\\]|\\.)*+"|'[^']*'
    |[][{}=,.]|\d{4}-\d\d-\d\d[ ]\d\d:[^][{}=,.\s\#]+|[^][{}=,.\s\#]+""",
    re.VERBOSE | re.DOTALL,
)
_JSON_TOKEN = re.compile(
    r"""(?P<skip>[\s\ufeff]+|//[^\r\n]*|/\*.*?\*/)
    |"(?:[^"\\]|\\.)*+"|'(?:[^'\\]|\\.)*+'|[][{}:,]|[^][{}:,\s/]+""",
    re.VERBOSE | re.DOTALL,
)


@dataclass(frozen=True)
class Span:
    """Offsets of a key (or an array's element, or a table's header) and of its value."""

    path: KeyPath
    start: int
    value: int
    end: int


def toml_spans(text: str) -> list[Span]:
    scanner = _Scanner(text, toml=True)
    return list(scanner.tables())


def json_spans(text: str) -> list[Span]:
    scanner = _Scanner(text, toml=False)
    return list(scanner.value((), scanner.offset))


class _Scanner:
    def __init__(self, text: str, *, toml: bool) -> None:
        pattern = _TOML_TOKEN if toml else _JSON_TOKEN
        self._toml = toml
        self._tokens = (match for match in pattern.finditer(text) if not match["skip"])
        self._end = self._next_end = self.offset = 0
        self._next = ""
        self._take()

    def _take(self) -> str:
        taken, self._end = self._next, self._next_end
        match = next(self._tokens, None)
        self._next = match[0] if match else ""
        if match:
            self.offset, self._next_end = match.span()
        return taken

    def _skip(self, token: str) -> bool:
        return self._next == token and bool(self._take())

    def tables(self) -> Iterator[Span]:
        table: KeyPath = ()
        counts: dict[KeyPath, int] = {}
        while self._next:
            start = self.offset
            if not self._skip("["):
                yield from self._member(table)
                continue
            repeated = self._skip("[")
            table = self._key()
            self._take()
            if repeated:
                self._take()
                counts[table] = counts.get(table, -1) + 1
                table = (*table, counts[table])
            yield Span(table, start, start, self._end)

    def value(self, path: KeyPath, start: int) -> Iterator[Span]:
        begins = self.offset
        opener = self._take()
        if opener in ("{", "["):
            index = 0
            while self._next not in ("}", "]", ""):
                if opener == "{":
                    yield from self._member(path)
                else:
                    yield from self.value((*path, index), self.offset)
                self._skip(",")
                index += 1
            self._take()
        elif self._skip("."):  # the fraction of a TOML number or time
            self._take()
        yield Span(path, start, begins, self._end)

    def _member(self, table: KeyPath) -> Iterator[Span]:
        start = self.offset
        key = self._key()
        self._take()
        yield from self.value((*table, *key), start)

    def _key(self) -> KeyPath:
        parts = [self._unquote(self._take())]
        while self._skip("."):
            parts.append(self._unquote(self._take()))
        return tuple(parts)

    def _unquote(self, token: str) -> str:
        if not token.startswith(('"', "'")):
            return token
        if "\\" in token:
            try:
                return str(tomllib.loads(f"k={token}")["k"] if self._toml else json.loads(token))
            except ValueError:
                pass  # an escape that only JSON5 has
        return token[1:-1]
