"""Where a search's text lies in drawn rows, also when wrapping has cut it in two."""

import re
from bisect import bisect_right
from collections.abc import Sequence
from itertools import accumulate
from typing import NamedTuple

from cockpit_tui.render import glyphs

# What stands before the text of a wrapped row: an indent, bars, and the sign of a diff.
_MARGIN = re.compile(rf"[ {glyphs.BAR}]*+(?:{glyphs.WRAPPED}(?: [+-] )?)? *+")
_BREAK = rf" *+\n{_MARGIN.pattern}"


class Part(NamedTuple):
    """The characters of one row that belong to a match."""

    start: int
    end: int
    first_row: int  # where that match begins


class Needle:
    def __init__(self, text: str) -> None:
        self._whole = re.compile(re.escape(text), re.IGNORECASE)
        first, *rest = re.findall(r" +|[^ ]", text)
        steps = (
            f"(?:{_BREAK}|{step})" if step[0] == " " else f"(?:{_BREAK})?{re.escape(step)}"
            for step in rest
        )
        self._wrapped = re.escape(first) + "".join(steps)

    def is_in(self, text: str) -> bool:
        return self._whole.search(text) is not None

    def parts(self, source: str, rows: Sequence[str]) -> dict[int, list[Part]]:
        """By row. Rows are joined only if some match in their `source` is on no single one."""
        page = "\n".join(rows)
        found = list(self._whole.finditer(page))
        if len(found) < len(self._whole.findall(source)):
            found = list(re.finditer(self._wrapped, page, re.IGNORECASE))
        starts = [0, *accumulate(len(row) + 1 for row in rows)]
        parts: dict[int, list[Part]] = {}
        for match in found:
            first, last = (bisect_right(starts, at) - 1 for at in (match.start(), match.end() - 1))
            for number, row in enumerate(rows[first : last + 1], first):
                margin = _MARGIN.match(row) if number > first else None
                start = margin.end() if margin else match.start() - starts[number]
                end = match.end() - starts[number] if number == last else len(row.rstrip(" "))
                if start < end:
                    parts.setdefault(number, []).append(Part(start, end, first))
        return parts
