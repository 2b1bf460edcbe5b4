"""A file's diff as stops for a cursor, one for each line or pair of lines, drawn on demand."""

from typing import NamedTuple

from cockpit_core.model.changes import FileChange
from cockpit_core.model.review import Comment, Lines
from cockpit_core.views import figures
from cockpit_core.views import review as view
from cockpit_core.views.comparison import read_patch
from cockpit_core.views.syntax import language_of
from cockpit_tui.render import glyphs, rows
from cockpit_tui.render.diffs import Painter
from cockpit_tui.render.look import Look
from cockpit_tui.render.rows import Row
from cockpit_tui.render.runs import Runs


class Stop(NamedTuple):
    run: int
    pair: int
    old: int  # the line's number on that side, or 0
    new: int
    sign: str  # "-", "+" or " "; side by side, "±" is a change
    opens_hunk: bool = False


class NumberedDiff:
    def __init__(self, change: FileChange, beside: bool) -> None:
        self.change = change
        self._runs = Runs.of(read_patch(change.patch))
        self.beside = beside and bool(self._runs.added and self._runs.removed)
        self.stops = self._list_stops()
        self._painters: dict[tuple[int, Look], Painter] = {}

    def lines(self, first: int, last: int) -> Lines:
        chosen = self.stops[first : last + 1]
        return view.spanning([each.old for each in chosen], [each.new for each in chosen])

    def change_around(self, index: int) -> tuple[int, int] | None:
        """The hunk that a stop is in, as its first and last stop."""
        if not self.stops:
            return None
        starts = [n for n, stop in enumerate(self.stops) if stop.opens_hunk or n == 0]
        after = next((n for n in starts if n > index), len(self.stops))
        return max(n for n in starts if n <= index), after - 1

    def comment_on(self, lines: Lines) -> Comment:
        return view.comment_on(self.change.path, self._runs.comparison, lines)

    def place_of(self, comment: Comment) -> int:
        """The stop under which it stands, or -1 if it is about the file or about lines now gone."""
        lines = [line for hunk in self._runs.comparison.hunks for line in view.lines_of(hunk)]
        old = {line.old: view.quotable(line.text) for line in lines if line.old}
        new = {line.new: view.quotable(line.text) for line in lines if line.new}
        now = view.relocated(comment, old, new) or Lines()
        ends = (now.old[1] if now.old else -1, now.new[1] if now.new else -1)
        found = (
            n for n, stop in enumerate(self.stops) if stop.old == ends[0] or stop.new == ends[1]
        )
        return next(found, -1)

    def line_near(self, index: int) -> int:
        """A line of the file as it is now."""
        numbers = (stop.new for stop in (*self.stops[index:], *reversed(self.stops[:index])))
        return next(filter(None, numbers), 1)

    def gap_before(self, index: int, look: Look) -> list[Row]:
        stop = self.stops[index]
        skipped = self._runs.runs[stop.run].skipped if stop.opens_hunk and index else 0
        words = f"{glyphs.DOT * 3} {figures.plural(skipped, 'unchanged line')}"
        return [[(words, look.muted)]] if skipped else []

    def draw(self, index: int, look: Look, width: int) -> list[Row]:
        stop = self.stops[index]
        if (painter := self._painters.get((stop.run, look))) is None:
            language = language_of(self.change.path)
            painter = Painter(self._runs.runs[stop.run], language, self._runs, look)
            self._painters[stop.run, look] = painter
        drawn = (
            painter.pair(stop.pair, width)
            if self.beside
            else painter.side(stop.pair, stop.sign, width)
        )
        return [rows.crop(row, width) for row in drawn]

    def _list_stops(self) -> list[Stop]:
        stops: list[Stop] = []
        for number, run in enumerate(self._runs.runs):
            first = len(stops)
            added: list[Stop] = []
            for index, (before, after, same) in enumerate(run.pairs):
                old, new = (side.number if side else 0 for side in (before, after))
                if same or self.beside:
                    stops += [*added, Stop(number, index, old, new, " " if same else "±")]
                    added = []
                    continue
                stops += [Stop(number, index, old, 0, "-")] if before else []
                added += [Stop(number, index, 0, new, "+")] if after else []
            stops += added
            if run.skipped:
                stops[first] = stops[first]._replace(opens_hunk=True)
        return stops
