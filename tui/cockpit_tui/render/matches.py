"""Where a search's text lies in drawn rows, also when wrapping has cut it in two."""

import re
from bisect import bisect_right
from collections.abc import Iterator, Sequence
from itertools import accumulate, zip_longest
from typing import NamedTuple

from cockpit_tui.render import glyphs

# What stands before the text of a wrapped row: an indent, bars, and the sign of a diff.
_MARGIN = re.compile(rf"[ {glyphs.BAR}]*+(?:{glyphs.WRAPPED}(?: [+-] )?)? *+")
_BREAK = rf" *+\n{_MARGIN.pattern}"
_COLUMNS = re.compile(rf"[ {glyphs.BAR}]*+.+{glyphs.BAR}")  # a bar that is not in the margin


class Part(NamedTuple):
    """The characters of one row that belong to a match."""

    start: int
    end: int
    first_row: int  # where that match begins


class _Cell(NamedTuple):
    left: int  # where it starts in its row
    text: str


class Needle:
    def __init__(self, text: str) -> None:
        self._text = text
        self._whole = re.compile(re.escape(text), re.IGNORECASE)
        first, *rest = re.findall(r" +|[^ ]", text)
        steps = (
            f"(?:{_BREAK}|{step})" if step[0] == " " else f"(?:{_BREAK})?{re.escape(step)}"
            for step in rest
        )
        self._wrapped = re.compile(re.escape(first) + "".join(steps), re.IGNORECASE)

    def is_in(self, text: str) -> bool:
        return self._whole.search(text) is not None

    def parts(self, source: str, rows: Sequence[str]) -> dict[int, list[Part]]:
        """By row. Rows are joined only if they may cut a match that their `source` has."""
        wanted = len(self._whole.findall(source))
        page = [_Cell(0, row) for row in rows]
        if wanted and glyphs.BAR not in self._text and any(map(_COLUMNS.match, rows)):
            found = [each for cells in _columns(rows) for each in _find(self._wrapped, cells)]
        elif len(found := _find(self._whole, page)) < wanted:
            found = _find(self._wrapped, page)
        parts: dict[int, list[Part]] = {}
        for number, part in sorted(each for match in found for each in match):
            parts.setdefault(number, []).append(part)
        return parts


def _columns(rows: Sequence[str]) -> Iterator[Sequence[_Cell]]:
    """Those of a table or a side-by-side diff, in each of which text wraps by itself."""

    def cells(row: str) -> Iterator[_Cell]:
        texts = row.split(glyphs.BAR)
        return map(_Cell, accumulate((len(text) + 1 for text in texts), initial=0), texts)

    return zip_longest(*map(cells, rows), fillvalue=_Cell(0, ""))


def _find(pattern: re.Pattern[str], cells: Sequence[_Cell]) -> list[list[tuple[int, Part]]]:
    """Each match in cells that stand one under another, as its parts and their rows."""
    starts = [0, *accumulate(len(cell.text) + 1 for cell in cells)]

    def parts(match: re.Match[str]) -> Iterator[tuple[int, Part]]:
        first, last = (bisect_right(starts, at) - 1 for at in (match.start(), match.end() - 1))
        for number, (left, text) in enumerate(cells[first : last + 1], first):
            margin = _MARGIN.match(text) if number > first else None
            start = margin.end() if margin else match.start() - starts[number]
            end = match.end() - starts[number] if number == last else len(text.rstrip(" "))
            if start < end:
                yield number, Part(left + start, left + end, first)

    return [[*parts(match)] for match in pattern.finditer("\n".join(cell.text for cell in cells))]
