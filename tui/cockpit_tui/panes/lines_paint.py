"""Turn rows into a terminal's segments, in few bytes and at a pace that a slow link can take."""

import time
from functools import lru_cache

from rich.segment import Segment
from rich.style import Style

from cockpit_tui.render.rows import Row

_BYTES_PER_SECOND = 48_000
_BYTES_PER_SEGMENT = 28  # on average, for a change of colour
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
    run, run_style, run_ground = "", base, None
    for text, own in row:
        if not text:
            continue
        style, ground = _resolve(base, own)
        if ground == run_ground and not run.strip(" "):
            run, run_style = run + text, style
        elif style is run_style or (ground == run_ground and not text.strip(" ")):
            run, run_ground = run + text, ground
        else:
            merged += [Segment(run, run_style)] if run else []
            run, run_style, run_ground = text, style, ground
    return [*merged, Segment(run, run_style)]


@lru_cache(1024)
def _resolve(base: Style, own: Style) -> tuple[Style, str]:
    """The style on its background, and all that shows of it on a space."""
    style = base + own
    lined = style.reverse or style.underline or style.strike
    return style, str(style if lined else style.bgcolor and style.bgcolor.name)
