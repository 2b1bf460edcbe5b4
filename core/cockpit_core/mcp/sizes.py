"""Keep a result small enough for a host to show whole: by pages where it can, else by cuts.

A result goes out twice, structured and as text, and some hosts show a model both copies. So a
value's weight counts both, and in bytes, which follow tokens better than characters do.
"""

from bisect import bisect_left
from collections.abc import Callable, Iterable
from itertools import islice
from typing import Any, TypeVar

import msgspec
from msgspec import Struct

T = TypeVar("T")
S = TypeVar("S", bound=Struct)

LIMIT = 40_000
WHOLE = LIMIT - 600  # less the JSON-RPC envelope and the paging fields
ACTION = 4_000  # kept free for at least one operator action
ROOM = WHOLE - ACTION

_SHORTEST_CUT = 200  # characters; ids and the names in enums stay whole
_FEWEST_KEYS = 32  # more than any shape has fields
_FREE_FORM = frozenset({"data", "requested_schema", "input"})


def weight(value: object) -> int:
    text = msgspec.json.encode(value)
    return 2 * len(text) + text.count(b'"') + text.count(b"\\") + 2


def prefix(text: str, room: int) -> str:
    """As much of the text as fits."""
    if len(text) <= room and weight(text) <= room:
        return text
    return text[: _largest(min(len(text), room // 2), lambda n: weight(text[:n]) <= room)]


def take(rows: Iterable[T], room: int, *, at_least: int = 1) -> list[T]:
    """The leading rows that fit."""
    taken: list[T] = []
    for row in rows:
        room -= weight(row)
        if room < 0 and len(taken) >= at_least:
            break
        taken.append(row)
    return taken


def clip(shape: S, room: int) -> S:
    """The shape, or a copy marked `truncated` in which the longest texts and lists are cut."""
    if weight(shape) <= room:
        return shape
    whole = msgspec.to_builtins(shape) | {"truncated": True}
    size = _largest(room // 2, lambda size: weight(_cut(whole, size)) <= room)
    return msgspec.convert(_cut(whole, size), type(shape))


def _cut(value: Any, size: int) -> Any:
    entries = size // 16
    if isinstance(value, str):
        longest = max(size, _SHORTEST_CUT)
        return value if len(value) <= longest else value[:longest] + "…"
    if isinstance(value, list | tuple):
        return [_cut(entry, size) for entry in value[:entries]]
    if isinstance(value, dict):
        return {
            _cut(key, size): {} if not size and key in _FREE_FORM else _cut(entry, size)
            for key, entry in islice(value.items(), max(entries, _FEWEST_KEYS))
        }
    return value


def _largest(most: int, fits: Callable[[int], bool]) -> int:
    return bisect_left(range(1, most + 1), True, key=lambda size: not fits(size))
