"""Find text in a view, and step from match to match."""

from bisect import bisect_left, bisect_right
from collections.abc import Iterator, Sequence
from typing import Protocol

from rich.style import Style

from cockpit_tui.panes.lines_viewport import END, Line, Place, Viewport
from cockpit_tui.render import rows
from cockpit_tui.render.blocks import Block
from cockpit_tui.render.look import Look
from cockpit_tui.render.matches import Needle, Part
from cockpit_tui.render.rows import Row

_CURRENT = Style(bold=True, underline=True)


class Searchable(Protocol):
    """What a search needs of a view. `LinesView` describes each method."""

    def blocks(self, entry: int) -> Sequence[Block]: ...
    def rows_of(self, block: Block) -> list[Row]: ...
    def measure(self) -> bool: ...
    def paint(self) -> object: ...
    async def entries_holding(self, text: str) -> Sequence[int]: ...
    async def uncover(self, entry: int) -> None: ...


class Finder:
    def __init__(self, view: Searchable, viewport: Viewport) -> None:
        self.needle: Needle | None = None
        self.current: Line | None = None
        self._view = view
        self._viewport = viewport
        self._text = ""
        self._entries: Sequence[int] | None = None
        self._latest: tuple[list[Row], dict[int, list[Part]]] | None = None  # a block's matches

    def look_for(self, text: str) -> None:
        self._text, self._entries, self.current = text, None, None
        self.needle = Needle(text) if text else None
        self._latest = None

    def matches(self, entry: int) -> bool:
        """Whether the entry, as it is folded now, holds the text."""
        needle = self.needle
        return needle is not None and any(
            needle.is_in(block.text) for block in self._view.blocks(entry)
        )

    def marked(self, line: Line, look: Look) -> Row:
        """The row at `line`, with its share of each match marked."""
        block = self._viewport.block(line.place)
        row, parts = self._view.rows_of(block)[line.row], self._parts(block).get(line.row, [])
        if parts:
            current = [part for part in parts if Line(line.place, part.first_row) == self.current]
            for marked, style in ((parts, look.match), (current, _CURRENT)):
                row = rows.restyle(row, [(part.start, part.end) for part in marked], style)
        return row

    async def find(self, text: str) -> int:
        self.look_for(text)
        self._view.paint()
        if not text:
            return 0
        entries = self._entries = await self._view.entries_holding(text)
        await self.seek(-1 if self._viewport.mark.following else 1)
        return len(entries)

    async def go_to(self, entry: int) -> None:
        await self._view.uncover(entry)
        if self._view.blocks(entry):
            start = Line(Place(entry, 0), -1)
            found = next(self._lines(entry, start, 1), None) if self._view.measure() else None
            self._show(found or Line(Place(entry, 0), 0))

    async def seek(self, direction: int) -> None:
        """Go to the next match, and round from the other end after the last."""
        needle = self.needle
        if needle is None or not self._view.measure():
            return
        for start in (self._start(direction), Line(Place(-direction * END, 0), 0)):
            if self._entries is None or abs(start.place.entry) == END:
                self._entries = await self._view.entries_holding(self._text)
            entries, here = self._entries, start.place.entry
            if direction > 0:
                ahead = entries[bisect_left(entries, here) :]
            else:
                ahead = entries[: bisect_right(entries, here)][::-1]
            for entry in ahead:
                await self._view.uncover(entry)
                if needle is not self.needle:
                    return
                if found := next(self._lines(entry, start, direction), None):
                    self._show(found)
                    return

    def _parts(self, block: Block) -> dict[int, list[Part]]:
        if self.needle is None:
            return {}
        drawn = self._view.rows_of(block)
        if self._latest is None or self._latest[0] is not drawn:
            self._latest = drawn, self.needle.parts(block.text, [*map(rows.text_of, drawn)])
        return self._latest[1]

    def _start(self, direction: int) -> Line:
        frame = self._viewport.frame()
        if self.current and self.current in frame:
            return self.current
        if not frame:
            return Line(Place(0, 0), -1)
        place, row = frame[0 if direction > 0 else -1]
        return Line(place, row - direction)

    def _lines(self, entry: int, start: Line, direction: int) -> Iterator[Line]:
        needle, blocks = self.needle, self._view.blocks(entry)
        for index in range(len(blocks))[::direction]:
            place, block = Place(entry, index), blocks[index]
            passed = place < start.place if direction > 0 else place > start.place
            if passed or not needle or not needle.is_in(block.text):
                continue
            found = sorted({part.first_row for row in self._parts(block).values() for part in row})
            # A match may lie in marks that are not drawn.
            for row in (found or [int(block.gap)])[::direction]:
                line = Line(place, row)
                if line > start if direction > 0 else line < start:
                    yield line

    def _show(self, line: Line) -> None:
        self.current = line
        self._viewport.jump(line)
        self._view.paint()
