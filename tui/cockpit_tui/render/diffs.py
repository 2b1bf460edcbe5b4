"""Draw a diff with syntax colours, line numbers and changed words; side by side when wide."""

import asyncio
from collections.abc import Callable
from functools import partial
from itertools import zip_longest
from weakref import WeakValueDictionary

from rich.style import Style

from cockpit_core.model.calls import Diff
from cockpit_core.views import figures
from cockpit_core.views.comparison import NO_NEWLINE, Side, changed_words, compare
from cockpit_core.views.syntax import language_of
from cockpit_tui.render import glyphs, rows, syntax
from cockpit_tui.render.blocks import Block, Copy
from cockpit_tui.render.look import Look
from cockpit_tui.render.rows import Row
from cockpit_tui.render.runs import Run, Runs

SIDE_BY_SIDE = 110  # cells
_LINES_AT_ONCE = 2000
_NOT_DIM = Style(dim=False)


class Comparing:
    """Comparisons made at once when they are small, else in a thread that then calls `ready`."""

    def __init__(
        self, work: Callable[[], list[Runs]], lines: int, ready: Callable[[], None]
    ) -> None:
        self.result: list[Runs] | None = None
        self._waiting = [ready]
        self._thread: asyncio.Future[list[Runs]] | None = None
        if lines <= _LINES_AT_ONCE:
            self.result = work()
        else:
            self._thread = asyncio.get_running_loop().run_in_executor(None, work)
            self._thread.add_done_callback(self._finish)

    @classmethod
    def of(cls, diffs: tuple[Diff, ...], ready: Callable[[], None]) -> "Comparing":
        """Several panes show one edit, and they share its comparison for as long as any does."""
        if shared := _SHARED.get(diffs):
            if shared.result is None:
                shared._waiting.append(ready)
            return shared
        lines = sum((diff.old or "").count("\n") + diff.new.count("\n") + 1 for diff in diffs)
        made = cls(lambda: [Runs.of(compare(diff)) for diff in diffs], lines, ready)
        _SHARED[diffs] = made
        return made

    async def finished(self) -> None:
        if self._thread and self.result is None:
            await asyncio.wait([self._thread])

    def _finish(self, work: "asyncio.Future[list[Runs]]") -> None:
        if not work.cancelled():
            self.result = work.result()
            while self._waiting:
                self._waiting.pop()()


_SHARED: WeakValueDictionary[tuple[Diff, ...], Comparing] = WeakValueDictionary()


def counts(added: int, removed: int, look: Look) -> Row:
    plus = [(f"+{added:,}", look.success)] if added or not removed else []
    minus = [(f"{' ' if plus else ''}-{removed:,}", look.error)] if removed else []
    return plus + minus


def diff_blocks(path: str, runs: Runs, copy: Callable[[], Copy]) -> list[Block]:
    """The lines of a diff, joined to the heading that the caller puts before them."""
    return [
        Block(
            partial(_draw, path, runs, run),
            run.text,
            copy,
            joined=True,
            lines=partial(_lines, runs, run),
        )
        for run in runs.runs
    ]


def _is_side_by_side(runs: Runs, width: int) -> bool:
    return bool(runs.added and runs.removed) and width >= SIDE_BY_SIDE


def _lines(runs: Runs, run: Run, width: int) -> int:
    beside = _is_side_by_side(runs, width)
    lines = len(run.pairs) if beside else run.text.count("\n") + 1
    return lines + bool(run.skipped and run is not runs.runs[0])


def _draw(path: str, runs: Runs, run: Run, look: Look, width: int) -> list[Row]:
    painter = Painter(run, language_of(path), runs, look)
    drawn = painter.beside(width) if _is_side_by_side(runs, width) else painter.unified(width)
    if run.skipped and run is not runs.runs[0]:
        words = f"{glyphs.DOT * 3} {figures.plural(run.skipped, 'unchanged line')}"
        return [rows.fit([(words, look.muted)], width), *drawn]
    return drawn


class Painter:
    def __init__(self, run: Run, language: str, runs: Runs, look: Look) -> None:
        self.pairs, self.look = run.pairs, look
        self.digits, self.numbered = runs.digits, runs.comparison.numbered
        sides = [side for pair in run.pairs for side in (pair.old, pair.new) if side]
        # A line ending is worth showing only where it differs.
        self.ending = "\r" if all(side.text.endswith("\r") for side in sides) else ""
        self.old = self._colored([pair.old for pair in run.pairs], language)
        self.new = self._colored([pair.new for pair in run.pairs], language)
        for index, (old, new, same) in enumerate(run.pairs):
            if old and new and not same:
                before, after = changed_words(self._text(old), self._text(new))
                self.old[index] = rows.restyle(self.old[index], before, look.removed_word)
                self.new[index] = rows.restyle(self.new[index], after, look.added_word)

    def unified(self, width: int) -> list[Row]:
        drawn: list[Row] = []
        added: list[Row] = []
        for index, (old, new, same) in enumerate(self.pairs):
            if same and new:
                drawn += added + self.side(index, " ", width)
                added = []
                continue
            if old:
                drawn += self.side(index, "-", width)
            if new:
                added += self.side(index, "+", width)
        return drawn + added

    def beside(self, width: int) -> list[Row]:
        return [row for index in range(len(self.pairs)) for row in self.pair(index, width)]

    def side(self, index: int, sign: str, width: int) -> list[Row]:
        old, new, _ = self.pairs[index]
        two = width >= 70  # a narrow pane has room for one column of numbers
        if sign == "-":
            return self._line([old, None][: 1 + two], sign, self.old[index], width)
        numbers = [old if sign == " " else None, new][not two :]
        return self._line(numbers, sign, self.new[index], width)

    def pair(self, index: int, width: int) -> list[Row]:
        half, (old, new, same) = (width - 1) // 2, self.pairs[index]
        left = self._line([old], " " if same else "-", self.old[index], half) if old else []
        right = self._line([new], " " if same else "+", self.new[index], half) if new else []
        return [
            [*rows.pad(before or [], half), ("│", self.look.faint), *(after or [])]
            for before, after in zip_longest(left, right)
        ]

    def _text(self, side: Side) -> str:
        return side.text.removesuffix(NO_NEWLINE).removesuffix(self.ending)

    def _colored(self, sides: list[Side | None], language: str) -> list[Row]:
        text = "\n".join(self._text(side) for side in sides if side)
        lines = iter(syntax.highlight(text, language, self.look))
        return [next(lines) if side else [] for side in sides]

    def _line(self, sides: list[Side | None], sign: str, line: Row, width: int) -> list[Row]:
        look = self.look
        ground, color = {"+": (look.added, look.success), "-": (look.removed, look.error)}.get(
            sign, (rows.NO_STYLE, look.muted)
        )
        numbers = "  "  # room for the sign of a wrapped line
        if self.numbered:
            numbers = "".join(f"{(side and side.number) or '':>{self.digits}} " for side in sides)
        shown = rows.exact(line, look)
        if not ground and sign != " ":  # with no shades to tell them by, the lines take the colour
            shown = [(text, style + color + _NOT_DIM) for text, style in shown]
        if any(side and side.text.endswith(NO_NEWLINE) for side in sides):
            shown.append(("  (no newline at the end)", look.muted))
        rest = [(f"{glyphs.WRAPPED:>{len(numbers) - 1}} {sign} ", color)]
        starts_line = any(side and side.number for side in sides)
        first = [(f"{numbers}{sign} ", color)] if starts_line else rest
        wrapped = rows.wrap_code(shown, width - len(numbers) - 2)
        return [rows.pad(row, width, ground) for row in rows.hang(first, rest, wrapped)]
