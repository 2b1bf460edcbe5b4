"""Turn whatever bytes an agent writes into lines, and lines into JSON that is safe to pass on."""

import json
import math
import re
from dataclasses import dataclass
from typing import Any

import msgspec

from cockpit_core.model.limits import JSON_DEPTH, LINE_BYTES
from cockpit_core.model.loose import Json

TOO_DEEP = "[cut: nested too deeply]"
MASK = "***"

_HEAD_BYTES = 4096
_SECRET_KEYS = ("env", "headers")
_SURROGATE = re.compile("[\ud800-\udfff]")
_STRING_OR_BRACKETS = re.compile(r'"(?:[^"\\]++|\\.)*+"?|[\[{]+|[\]}]+', re.DOTALL)
_decode = msgspec.json.Decoder().decode
encode = msgspec.json.Encoder().encode


@dataclass(frozen=True)
class Overlong:
    """The start of a line that passed the limit. The rest of it is thrown away as it comes."""

    head: bytes
    size: int

    def envelope(self) -> Json:
        """The `id` and `method` that come ahead of the message's body."""
        start = re.split(rb',\s*"(?:params|result|error)"', self.head, maxsplit=1)[0]
        return decode(start + b"}") or {}


class Splitter:
    """Splits on LF alone, in memory bounded by the limit."""

    def __init__(self, limit: int = LINE_BYTES, skipping: bool = False) -> None:
        self._limit = limit
        self._pieces: list[bytes] = []
        self.held = 0  # bytes of the line in progress
        self.skipping = skipping  # the rest of a line that was too long

    def feed(self, data: bytes) -> list[bytes | Overlong]:
        *whole, rest = data.split(b"\n")
        lines: list[bytes | Overlong] = []
        if whole and (self._pieces or self.skipping):
            lines += self._keep(whole.pop(0)) or self.finish()
            self.skipping = False
        if len(data) <= self._limit:
            lines += whole
        else:
            lines += [
                line if len(line) <= self._limit else Overlong(line[:_HEAD_BYTES], len(line))
                for line in whole
            ]
        return lines + self._keep(rest) if rest else lines

    def finish(self) -> list[bytes | Overlong]:
        """The line in progress, as if its end had come."""
        pieces, self._pieces, self.held = self._pieces, [], 0
        return [b"".join(pieces)] if pieces else []

    def _keep(self, piece: bytes) -> list[bytes | Overlong]:
        if self.skipping:
            return []
        self._pieces.append(piece)
        self.held += len(piece)
        if self.held <= self._limit:
            return []
        head = b"".join(part[:_HEAD_BYTES] for part in self._pieces[:_HEAD_BYTES])
        cut = Overlong(head[:_HEAD_BYTES], self.held)
        self._pieces, self.held, self.skipping = [], 0, True
        return [cut]


def decode(line: bytes) -> Json | None:
    """The line's JSON object, mended so that msgspec can encode it. None if it holds none."""
    try:
        value = _decode(line)
    except (ValueError, msgspec.DecodeError, RecursionError):
        return _decode_leniently(line)
    if type(value) is not dict:
        return None
    if line.count(b"{") + line.count(b"[") > JSON_DEPTH and _too_deep(value):
        return _mend_object(value, JSON_DEPTH)
    return value


def for_the_log(line: bytes, message: Json) -> bytes:
    """The line as it was on the wire, unless its message may need to be `masked`."""
    return encode(masked(message)) if b'"env"' in line or b'"headers"' in line else line


def masked(value: Any) -> Any:
    """A copy with the values under every `env` and `headers` hidden. The names stay."""
    if isinstance(value, list):
        return [masked(entry) for entry in value]
    if isinstance(value, dict):
        return {k: _hidden(v) if k in _SECRET_KEYS else masked(v) for k, v in value.items()}
    return value


def _hidden(value: Any) -> Any:
    if isinstance(value, list):
        return [_hidden(entry) for entry in value]
    if not isinstance(value, dict):
        return MASK
    if value.keys() >= {"name", "value"}:
        return {"name": value["name"], "value": MASK}
    return dict.fromkeys(value, MASK)


def _decode_leniently(line: bytes) -> Json | None:
    """For invalid UTF-8, lone surrogates, raw controls, NaN, vast numbers and deep nesting."""
    text = line.decode("utf-8-sig", "replace").strip()
    if not (text.startswith("{") and text.endswith("}")):
        return None
    parse = json.JSONDecoder(
        strict=False, parse_constant=str, parse_int=_integer, parse_float=_fraction
    ).decode
    try:
        try:
            value = parse(text)
        except RecursionError:
            value = parse(_without_depths(text))
    except (ValueError, RecursionError):
        return None
    return _mend_object(value, JSON_DEPTH)


def _integer(text: str) -> int | str:
    return int(text) if len(text) <= 100 else text


def _fraction(text: str) -> float | str:
    return float(text) if math.isfinite(float(text)) else text


def _without_depths(text: str) -> str:
    """The text with a mark in place of each value that lies deeper than the limit."""
    kept, start, depth = [], 0, 0
    for match in _STRING_OR_BRACKETS.finditer(text):
        first, run = text[match.start()], match.end() - match.start()
        if first in "[{":
            if depth <= JSON_DEPTH < depth + run:
                kept += [text[start : match.start() + JSON_DEPTH - depth], f'"{TOO_DEEP}"']
            depth += run
        elif first in "]}":
            if depth - run <= JSON_DEPTH < depth:
                start = match.start() + depth - JSON_DEPTH
            depth -= run
    return "".join(kept) + (text[start:] if depth <= JSON_DEPTH else "")


def _too_deep(value: Json) -> bool:
    level: list[Any] = [value]
    for _ in range(JSON_DEPTH):
        level = [
            child
            for parent in level
            for child in (parent.values() if type(parent) is dict else parent)
            if type(child) is dict or type(child) is list
        ]
        if not level:
            return False
    return True


def _mend_object(value: Json, room: int) -> Json:
    return {_mend(key, room): _mend(entry, room - 1) for key, entry in value.items()}


def _mend(value: Any, room: int) -> Any:
    if isinstance(value, str):
        return value if value.isascii() else _SURROGATE.sub("\ufffd", value)
    if isinstance(value, dict):
        return _mend_object(value, room) if room else TOO_DEEP
    if isinstance(value, list):
        return [_mend(entry, room - 1) for entry in value] if room else TOO_DEEP
    return value
