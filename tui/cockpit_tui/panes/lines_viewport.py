"""Scrolling by entry, block and row, so that nothing out of view is ever measured."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from itertools import islice
from typing import NamedTuple, Protocol

from cockpit_tui.render.blocks import Block

END = 2**62  # stepping back from here gives the last entry
_STEP = 4  # rows that a cursor key scrolls through a tall block


class Place(NamedTuple):
    entry: int
    block: int


class Line(NamedTuple):
    place: Place
    row: int


class Document(Protocol):
    def step(self, entry: int, direction: int) -> int | None: ...
    def blocks(self, entry: int) -> Sequence[Block]: ...
    def height_of(self, block: Block) -> int: ...


@dataclass
class Bookmark:
    """Where a reader is. A resize leaves it alone, so that resizing back restores the view."""

    following: bool = False
    top: Line | None = None
    top_height: int = 0  # of the top block, at the width at which `top` was set
    top_width: int = 0
    cursor: Place | None = None
    unfolded: set[object] = field(default_factory=set)


class Viewport:
    def __init__(self, document: Document, *, follows: bool) -> None:
        self.document = document
        self.follows = follows
        self.mark = Bookmark(following=follows)
        self.width = self.height = 0

    def block(self, place: Place) -> Block:
        return self.document.blocks(place.entry)[place.block]

    def places(self, start: Place, direction: int) -> Iterator[Place]:
        """Every block from `start` on, or from the nearest one if it is gone."""
        entry: int | None = start.entry
        while entry is not None:
            count = len(self.document.blocks(entry)) if 0 <= entry < END else 0
            here = entry == start.entry
            if direction > 0:
                indexes = range(start.block if here else 0, count)
            else:
                indexes = range(min(start.block if here else END, count - 1), -1, -1)
            for index in indexes:
                yield Place(entry, index)
            entry = self.document.step(entry, direction)

    def lines(self, start: Line, direction: int) -> Iterator[Line]:
        for place in self.places(start.place, direction):
            last = self.document.height_of(self.block(place)) - 1
            if direction > 0:
                rows = range(min(start.row, last) if place == start.place else 0, last + 1)
            else:
                rows = range(min(start.row if place == start.place else END, last), -1, -1)
            for row in rows:
                yield Line(place, row)

    def frame(self) -> list[Line]:
        """The lines in view."""
        if self.mark.following:
            return self._tail()
        shown = list(islice(self.lines(self._top(), 1), self.height))
        return shown if len(shown) == self.height else self._last_lines()

    def has_more(self, line: Line, direction: int) -> bool:
        return next(islice(self.lines(line, direction), 1, None), None) is not None

    def head(self, place: Place) -> Place:
        """The first of the blocks that the cursor takes as one with `place`."""
        blocks, index = self.document.blocks(place.entry), place.block
        while index and blocks[index].joined:
            index -= 1
        return Place(place.entry, index)

    def cursor(self, frame: list[Line]) -> Place | None:
        """The marked stop while it is in view, else the nearest one that is."""
        stops, wanted = self._stops(frame), self.mark.cursor
        if not stops:
            return None
        if self.mark.following:
            return stops[-1]
        return next((stop for stop in stops if wanted is None or stop >= wanted), stops[-1])

    def scroll(self, rows: int) -> None:
        if not (frame := self.frame()):
            return
        self.mark.cursor = self.cursor(frame)
        *_, top = islice(self.lines(frame[0], 1 if rows > 0 else -1), abs(rows) + 1)
        self._set_top(top)
        frame = self.frame()
        self._set_top(frame[0])
        at_end = not self.has_more(frame[-1], 1)
        self.mark.following = self.follows and at_end

    def move(self, direction: int) -> None:
        """Take the cursor to the next stop, scrolling through a tall block on the way."""
        frame = self.frame()
        cursor = self.cursor(frame)
        if cursor and self._advance(frame, cursor, direction):
            return
        for _ in range(_STEP):
            self.scroll(direction)
            frame = self.frame()
            if self.mark.following or (cursor and self._advance(frame, cursor, direction)):
                return
            cursor = cursor or self.cursor(frame)

    def page(self, direction: int) -> None:
        before = self.frame()
        self.scroll(direction * max(self.height - 2, 1))
        if self.frame() == before and (stops := self._stops(before)):
            self.select(stops[-1 if direction > 0 else 0])

    def select(self, place: Place) -> None:
        """Put the cursor on a block that is in view, and hold the view still."""
        frame = self.frame()
        self._set_top(frame[0])
        self.mark.cursor = self.head(place)
        last = self._stops(frame)[-1:] == [self.mark.cursor]
        self.mark.following = self.follows and last and not self.has_more(frame[-1], 1)

    def jump(self, line: Line) -> None:
        """Bring a line into view, below some of what leads up to it."""
        frame = self.frame()
        if line in frame:
            self._set_top(frame[0])
        else:
            self._set_top([line, *islice(self.lines(line, -1), self.height // 3 + 1)][-1])
        self.mark.cursor = self.head(line.place)

    def to_start(self) -> None:
        self.mark.following, self.mark.top, self.mark.cursor = False, None, None

    def to_end(self) -> None:
        self.mark.top = None
        if frame := self._last_lines():
            self._set_top(frame[0])
        self.mark.following, self.mark.cursor = self.follows, Place(END, 0)

    def show_all_of(self, head: Place) -> None:
        """Scroll as little as shows the whole stop, without losing its first line."""
        first = Line(head, 0)
        own = [
            line
            for line in islice(self.lines(first, 1), self.height)
            if line.place.entry == head.entry
        ]
        frame = self.frame()
        if first < frame[0]:
            self._set_top(first)
        elif own[-1] > frame[-1]:
            self._set_top(list(islice(self.lines(own[-1], -1), self.height))[-1])
        self.mark.cursor = head

    def _advance(self, frame: list[Line], cursor: Place, direction: int) -> bool:
        stops = self._stops(frame)
        ahead = [stop for stop in stops if (stop > cursor if direction > 0 else stop < cursor)]
        if not ahead:
            return False
        stop = ahead[0 if direction > 0 else -1]
        self.select(stop)
        edge = frame[-1 if direction > 0 else 0]
        hidden = islice(self.lines(edge, direction), 1, self.height // 2 + 1)
        rows = sum(self.head(line.place) == stop for line in hidden)
        if rows and not self.mark.following:
            self.scroll(direction * rows)
            self.mark.cursor = stop
        return True

    def _stops(self, frame: list[Line]) -> list[Place]:
        shown = dict.fromkeys(place for place, row in frame if row or not self.block(place).gap)
        return [head for head in dict.fromkeys(map(self.head, shown)) if self.block(head).stop]

    def _top(self) -> Line:
        mark = self.mark
        if mark.top is None:
            return Line(Place(-1, 0), 0)
        place, row = mark.top
        blocks = self.document.blocks(place.entry)
        if mark.top_width != self.width and place.block < len(blocks):
            row = row * self.document.height_of(blocks[place.block]) // max(mark.top_height, 1)
        return Line(place, row)

    def _set_top(self, line: Line) -> None:
        mark = self.mark
        mark.following, mark.top, mark.top_width = False, line, self.width
        mark.top_height = self.document.height_of(self.block(line.place))

    def _last_lines(self) -> list[Line]:
        return list(islice(self.lines(Line(Place(END, 0), 0), -1), self.height))[::-1]

    def _tail(self) -> list[Line]:
        """The end. When the open block shrinks a little, what is above it does not slide back."""
        frame, mark = self._last_lines(), self.mark
        if mark.top in frame[1:3] and mark.top_width == self.width and len(frame) == self.height:
            frame = frame[frame.index(mark.top) :]
        if frame:
            self._set_top(frame[0])
            mark.following = True
        return frame
