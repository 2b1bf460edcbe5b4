"""Turn rows into a terminal's segments, in few bytes and at a pace that a slow link can take."""

import re
import time
from functools import lru_cache

from rich.segment import Segment
from rich.style import Style

from cockpit_tui.render import rows
from cockpit_tui.render.rows import Row

_BYTES_PER_SECOND = 42_000
_BYTES_PER_SEGMENT = 42  # two true colours and a reset
_SHORTEST_WAIT = 1 / 30
_LONGEST_WAIT = 0.6


class Pace:
    """When streamed text may next be painted: the more the last frames wrote, the later."""

    def __init__(self) -> None:
        self._free_at = 0.0

    def wait(self) -> float:
        return max(self._free_at - time.monotonic(), 0)

    def spend(self, lines: list[list[Segment]], width: int) -> None:
        if lines:
            now = time.monotonic()
            cost = sum(width + _BYTES_PER_SEGMENT * (len(line) + 1) for line in lines)
            free_at = max(self._free_at, now) + max(cost / _BYTES_PER_SECOND, _SHORTEST_WAIT)
            self._free_at = min(free_at, now + _LONGEST_WAIT)


def segments(row: Row, base: Style) -> list[Segment]:
    """Each segment costs its colours again, so spaces join a neighbour that looks the same."""
    merged: list[Segment] = []
    for text, own in row:
        if not text:
            continue
        style = base + own
        if merged and (last := merged[-1]).style:
            blends = _ground(style) == _ground(last.style)
            if style == last.style or (blends and not text.strip(" ")):
                merged[-1] = Segment(last.text + text, last.style)
                continue
            if blends and not last.text.strip(" "):
                merged[-1] = Segment(last.text + text, style)
                continue
        merged.append(Segment(text, style))
    return merged


@lru_cache(512)
def _ground(style: Style) -> object:
    """All that shows of a style on a space."""
    lined = style.reverse or style.underline or style.strike
    return style if lined else style.bgcolor


def marked(row: Row, needle: re.Pattern[str], style: Style) -> Row:
    found = [match.span() for match in needle.finditer(rows.text_of(row))]
    return rows.restyle(row, found, style)
