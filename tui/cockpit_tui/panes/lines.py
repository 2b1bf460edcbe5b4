"""The base of every pane: a Line API view that lays out and repaints only what is in view."""

from collections.abc import Sequence
from itertools import islice
from typing import Any, ClassVar
from weakref import WeakKeyDictionary

from rich.segment import Segment
from rich.style import Style
from textual import events
from textual.app import App
from textual.geometry import Region, Size
from textual.message import Message
from textual.reactive import Reactive
from textual.strip import Strip
from textual.timer import Timer
from textual.widget import Widget

from cockpit_tui.panes.lines_paint import Pace, segments
from cockpit_tui.panes.lines_search import Finder
from cockpit_tui.panes.lines_viewport import END, Line, Place, Viewport
from cockpit_tui.render import glyphs, rows
from cockpit_tui.render.blocks import Block, Copy
from cockpit_tui.render.look import Look, look_of
from cockpit_tui.render.rows import Row

_GUTTERS = 2
_WHEEL_ROWS = 3
_ROWS_KEPT = 3000
_PACES: WeakKeyDictionary[App[Any], Pace] = WeakKeyDictionary()


class LinesView(Widget, can_focus=True):
    """A subclass supplies numbered entries of blocks, through `blocks` and `step`."""

    DEFAULT_CSS = "LinesView { width: 1fr; height: 1fr; }"
    ALLOW_SELECT = False
    # It scrolls by itself, and Textual's own would lay the screen out again after each resize.
    virtual_size = Reactive(Size(0, 0))

    follows: ClassVar[bool] = False  # it starts at its end, and stays there as more arrives
    has_cursor: ClassVar[bool] = True
    shades_cursor: ClassVar[bool] = False  # as a list does, on the first row of a stop

    def __init__(self, *, id: str | None = None) -> None:
        super().__init__(id=id)
        self.auto_links = False
        self.viewport = Viewport(self, follows=self.follows)
        self.finder = Finder(self, self.viewport)
        self._look: Look | None = None
        self._ground = Style()
        self._laid_out: dict[Block, list[Row]] = {}
        self._laid_out_rows = 0
        self._painted: list[list[Segment]] = []
        self._stale = True
        self._paint_timer: Timer | None = None

    # What a subclass supplies

    def entry_count(self) -> int:
        return 1

    def step(self, entry: int, direction: int) -> int | None:
        near = min(entry, self.entry_count()) + direction
        return near if 0 <= near < self.entry_count() else None

    def blocks(self, entry: int) -> Sequence[Block]:
        raise NotImplementedError

    def empty_text(self) -> str:
        return ""

    def toggle(self, place: Place) -> bool:
        """Act on Enter. Returns whether the entry folded or unfolded."""
        return False

    def whole_copy(self, entry: int) -> Copy | None:
        return None

    async def entries_holding(self, text: str) -> Sequence[int]:
        """The entries that a search should look through, in order."""
        return [entry for entry in range(self.entry_count()) if self.finder.matches(entry)]

    async def uncover(self, entry: int) -> None:
        """Load an entry, and unfold it if it hides a match."""

    def last_row(self, frame: list[Line], look: Look, width: int) -> Row | None:
        """A row that stands below the frame, for which `frame_height` left room."""
        return None

    def frame_height(self, height: int) -> int:
        return height

    def painted(self, frame: list[Line]) -> None:
        """Called with each frame that is laid out."""

    # Actions

    def action_down(self) -> None:
        self._move(1)

    def action_up(self) -> None:
        self._move(-1)

    def action_page_down(self) -> None:
        if self.measure():
            self.viewport.page(1)
            self.paint()

    def action_page_up(self) -> None:
        if self.measure():
            self.viewport.page(-1)
            self.paint()

    def action_top(self) -> None:
        self.viewport.to_start()
        self.paint()

    def action_bottom(self) -> None:
        if self.measure():
            self.viewport.to_end()
            self.paint()

    def action_expand(self) -> None:
        if (cursor := self._cursor()) is None:
            return
        viewport = self.viewport
        viewport.select(cursor)
        following, viewport.mark.following = viewport.mark.following, False
        if self.toggle(cursor):
            viewport.show_all_of(Place(cursor.entry, 0))
            following &= not viewport.has_more(viewport.frame()[-1], 1)
        viewport.mark.following = following
        self.paint()

    async def action_next_match(self) -> None:
        await self.finder.seek(1)

    async def action_previous_match(self) -> None:
        await self.finder.seek(-1)

    async def find(self, text: str) -> int:
        """Mark `text` and go to the nearest match. Returns how many entries hold it."""
        return await self.finder.find(text)

    def copyable(self, *, whole: bool = False) -> Copy | None:
        """The source text of what is under the cursor, or of the whole entry."""
        if (cursor := self._cursor()) is None:
            return None
        copy = self.viewport.block(cursor).copy
        return (whole and self.whole_copy(cursor.entry)) or (copy() if copy else None)

    def announce(self, message: Message) -> None:
        """Textual stops a message at its sender, which is whoever happens to be running."""
        self.post_message(message.set_sender(self))

    # Painting

    def changed(self) -> None:
        """Repaint soon, at the pace that streaming allows."""
        if self._paint_timer is None and self.is_mounted and self.is_attached:
            if wait := self._pace().wait():
                self._paint_timer = self.set_timer(wait, self._paint_streamed)
            else:
                self._paint_streamed()

    def paint(self) -> list[list[Segment]]:
        """Repaint the lines that differ, now. Returns them."""
        if not self.measure() or self._stale:
            self.repaint_all()
            return []
        before, self._painted = self._painted, self._lay_out()
        differ = [y for y, line in enumerate(self._painted) if before[y : y + 1] != [line]]
        if differ:
            self.refresh(*(Region(0, y, self.viewport.width + _GUTTERS, 1) for y in differ))
        return [self._painted[y] for y in differ]

    def repaint_all(self) -> None:
        """Lay out when the next frame is drawn, however often this is called before it."""
        self._stale = True
        self.refresh()

    def measure(self) -> bool:
        """Take in the size and the theme. Returns whether the view is on screen."""
        if not self.is_attached or not (size := self.size):
            return False
        self._prepare(size.width)
        if size.height != len(self._painted):
            self._stale = True
        self.viewport.height = max(self.frame_height(size.height), 1)
        return True

    def rows_of(self, block: Block) -> list[Row]:
        drawn = self._laid_out.pop(block, None)
        if drawn is None:
            drawn = block.draw(self._look or look_of(self.app), self.viewport.width) or [[]]
            drawn = [[], *drawn] if block.gap else drawn
            self._laid_out_rows += len(drawn)
            while self._laid_out_rows > _ROWS_KEPT and len(self._laid_out) > 8:
                self._laid_out_rows -= len(self._laid_out.pop(next(iter(self._laid_out))))
        self._laid_out[block] = drawn
        return drawn

    def forget_rows(self) -> None:
        """Let go of every block that has been laid out, and so of what it was made from."""
        self._laid_out, self._laid_out_rows = {}, 0

    def height_of(self, block: Block) -> int:
        return len(self.rows_of(block))

    def render_lines(self, crop: Region) -> list[Strip]:
        if self.measure() and self._stale:
            self._stale = False
            self._painted = self._lay_out()
        return super().render_lines(crop)

    def render_line(self, y: int) -> Strip:
        if y >= len(self._painted):
            return Strip.blank(self.size.width, self._ground)
        return Strip(self._painted[y])

    def get_content_height(self, container: Size, viewport: Size, width: int) -> int:
        self._prepare(width)
        lines = islice(self.viewport.lines(Line(Place(-1, 0), 0), 1), viewport.height)
        return sum(1 for _ in lines) or len(self._empty_rows(look_of(self.app)))

    def _prepare(self, width: int) -> None:
        look, width = look_of(self.app), max(width - _GUTTERS, 1)
        ground = look.text + Style(bgcolor=self.background_colors[1].rich_color)
        if (look, width, ground) != (self._look, self.viewport.width, self._ground):
            self._look, self.viewport.width, self._ground = look, width, ground
            self._stale = True
            self.forget_rows()

    def _lay_out(self) -> list[list[Segment]]:
        viewport, look, height = self.viewport, look_of(self.app), self.size.height
        frame = viewport.frame()
        cursor = viewport.cursor(frame) if self.has_cursor and self.has_focus else None
        heads = {place: viewport.head(place) for place, _ in frame} if cursor else {}
        drawn = [self._row(line, heads.get(line.place, END) == cursor, look) for line in frame]
        blank = [(" ", rows.NO_STYLE)]
        if not frame:
            drawn = rows.hang(blank, blank, self._empty_rows(look))[:height]
        edges = [blank] * height
        if frame and self.has_cursor:
            if viewport.has_more(frame[0], -1) and not viewport.mark.following:
                edges[0] = [(glyphs.ABOVE, look.muted)]
            if viewport.has_more(frame[-1], 1):
                edges[-1] = [(glyphs.BELOW, look.warning if self.follows else look.muted)]
        drawn += [[]] * (height - len(drawn))
        if (last := self.last_row(frame, look, viewport.width)) is not None:
            drawn[-1] = blank + last
        self.painted(frame)
        inner = viewport.width + 1
        return [
            segments(rows.pad(rows.crop(row, inner), inner) + edge, self._ground)
            for row, edge in zip(drawn, edges, strict=True)
        ]

    def _row(self, line: Line, selected: bool, look: Look) -> Row:
        block = self.viewport.block(line.place)
        row = (
            self.finder.marked(line, look) if self.finder.needle else self.rows_of(block)[line.row]
        )
        if not selected or (block.gap and not line.row):
            return [(" ", rows.NO_STYLE), *row]
        row = [(glyphs.CURSOR, look.primary), *row]
        if self.shades_cursor and line == Line(self.viewport.head(line.place), block.gap):
            return rows.pad(row, self.viewport.width + 1, look.selection)
        return row

    def _empty_rows(self, look: Look) -> list[Row]:
        return rows.paragraph(self.empty_text(), look.muted, self.viewport.width)

    def _paint_streamed(self) -> None:
        self._paint_timer = None
        self._pace().spend(self.paint(), self.viewport.width)

    def _pace(self) -> Pace:
        return _PACES.setdefault(self.app, Pace())

    def _cursor(self) -> Place | None:
        return self.viewport.cursor(self.viewport.frame()) if self.measure() else None

    def _move(self, direction: int) -> None:
        if not self.has_cursor:
            self._scroll(direction)
        elif self.measure():
            self.viewport.move(direction)
            self.paint()

    def _scroll(self, lines: int) -> None:
        if self.measure():
            self.viewport.scroll(lines)
            self.paint()

    # Events

    def on_mount(self) -> None:
        self.app.theme_changed_signal.subscribe(self, lambda _: self.paint())

    def watch_has_focus(self, has_focus: bool) -> None:
        super().watch_has_focus(has_focus)
        if not has_focus and self.follows and not self.finder.needle and self.measure():
            self.viewport.scroll(0)  # a view left with its end showing follows again
        self.paint()

    def on_mouse_scroll_down(self, event: events.MouseScrollDown) -> None:
        event.stop()
        self._scroll(_WHEEL_ROWS)

    def on_mouse_scroll_up(self, event: events.MouseScrollUp) -> None:
        event.stop()
        self._scroll(-_WHEEL_ROWS)

    def on_click(self, event: events.Click) -> None:
        offset = event.get_content_offset(self)
        if not (offset and self.has_cursor and self.measure()):
            return
        for line in self.viewport.frame()[offset.y : offset.y + 1]:
            if self.viewport.block(self.viewport.head(line.place)).stop:
                self.viewport.select(line.place)
                self.paint()
                if event.chain == 2:
                    self.action_expand()
