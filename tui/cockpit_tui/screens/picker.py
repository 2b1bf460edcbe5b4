"""A dialog that lists rows to pick one from, or only to read."""

from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass
from itertools import takewhile
from typing import Any, Generic, TypeVar

from rich.style import Style
from rich.text import Text
from textual import events
from textual.widget import Widget

from cockpit_tui.panes.canvas import Canvas, out_of_view, spread
from cockpit_tui.panes.editor import Editor
from cockpit_tui.render import glyphs
from cockpit_tui.screens.dialog import Dialog, Hints, Words

T = TypeVar("T")

_STEPS = {"down": 1, "ctrl+n": 1, "ctrl+r": 1, "tab": 1, "up": -1, "ctrl+p": -1, "shift+tab": -1}
_LETTER_STEPS = {"j": 1, "k": -1, "G": 10**9, "end": 10**9, "g": -(10**9), "home": -(10**9)}


@dataclass
class Row(Generic[T]):
    value: T | None  # None for a heading or a wrapped line, which the cursor passes over
    text: Text
    aside: Text | None = None
    words: str = ""  # what else the filter looks at


class _Rows(Canvas):
    def __init__(self, picker: "Picker[Any]") -> None:
        super().__init__()
        self._picker = picker
        self.top = 0

    @property
    def room(self) -> int:
        picker = self._picker
        return max(1, min(len(picker.rows), picker.most, self.app.size.height - picker.overhead))

    def draw(self, width: int) -> list[Text]:
        picker, look, room = self._picker, self.look, self.room
        shown = picker.shown
        fits = room - (len(shown) > room > 1)
        if picker.verb:
            last_top = max(picker.index - (fits > 1), 0)
            after = shown[picker.index + 1 :]  # rows that carry on from the one under the cursor
            end = picker.index + sum(1 for _ in takewhile(lambda row: row.value is None, after))
            self.top = min(max(self.top, end - fits + 1), last_top)
        self.top = max(0, min(self.top, len(shown) - fits))
        lines = []
        for index, row in enumerate(shown[self.top : self.top + fits], self.top):
            here = picker.verb and index == picker.index and row.value is not None
            line = spread(row.text, row.aside or Text(), width - 3)
            mark = (f"{glyphs.CURSOR} " if here else "  ", look.primary)
            lines.append(Text.assemble(mark, line, style=look.selection if here else ""))
        if not shown:
            lines.append(Text(f"  {picker.empty}", look.muted))
        elif fits < room:
            counts = out_of_view(self.top, len(shown) - self.top - fits)
            lines.append(Text(f"  {counts}", look.muted))
        return lines + [Text()] * (room - len(lines))

    def on_click(self, event: events.Click) -> None:
        at = event.get_content_offset(self)
        picker = self._picker
        if at is not None and self.top + at.y < len(picker.shown):
            again = self.top + at.y == picker.index
            picker.move(self.top + at.y - picker.index)
            if again:
                picker.pick()

    def on_mouse_scroll_down(self) -> None:
        self._picker.move(1)

    def on_mouse_scroll_up(self) -> None:
        self._picker.move(-1)


class Picker(Dialog[T]):
    def __init__(
        self,
        title: str,
        rows: Sequence[Row[T]],
        *,
        verb: str = "choose",  # "" when the rows are only to read
        intro: Text | None = None,
        filtered: bool = False,
        start: T | None = None,
        empty: str = "Nothing matches.",
        on_move: Callable[[T], None] | None = None,
        exits: Mapping[str, str] | None = None,  # other keys that pick a row, and their words
        classes: str = "",
    ) -> None:
        super().__init__(title, classes=classes)
        self.exit_key, self._exits = "", exits or {}
        self.rows = self.shown = list(rows)
        self.empty = empty
        self.most = 18 if filtered and "wide" not in classes else 200  # rows
        self.overhead = 6 + (2 if filtered else 0) + (4 if intro else 0)
        self.verb, self._intro, self._on_move = verb, intro, on_move
        self._query = Editor() if filtered else None
        self._list = _Rows(self)
        pickable = [index for index, row in enumerate(rows) if row.value is not None]
        starts = (index for index in pickable if rows[index].value == start)
        self.index = next(starts, pickable[0] if pickable else 0)

    def parts(self) -> Iterable[Widget]:
        if self._intro:
            yield Words(self._intro, most=3, classes="intro")
        if self._query:
            self._query.placeholder = "Type to filter"
            yield self._query
        yield self._list

    def on_mount(self) -> None:
        self.set_focus(self._query)

    def hints(self) -> Hints:
        picking = [("enter", self.verb), *self._exits.items()] if self.verb and self.rows else []
        moving = [("down" if self._query else "j", "down"), ("up" if self._query else "k", "up")]
        if len(self.rows) > self._list.room:
            moving.append(("pagedown", "page"))
        elif not self.verb or len(self.rows) < 2:
            moving = []
        return [*picking, *moving, ("escape", "back")]

    async def key(self, key: str) -> None:
        page = {"pagedown": self._list.room - 2, "pageup": 2 - self._list.room}
        steps = _STEPS | page | ({} if self._query else _LETTER_STEPS)
        if key == "enter" or key in self._exits:
            self.exit_key = "" if key == "enter" else key
            self.pick()
        elif key in steps:
            self.move(steps[key])
        elif self._query:
            await self._query.key(key)
            self._filter(self._query.text)
        elif key in ("q", "?"):
            self.finish(None)

    async def paste(self, text: str) -> None:
        if self._query:
            self._query.type(text[:200])
            self._filter(self._query.text)

    def pick(self) -> None:
        if not self.verb:
            self.finish(None)
        elif self.shown and (value := self.shown[self.index].value) is not None:
            self.finish(value)

    def move(self, by: int) -> None:
        pickable = [index for index, row in enumerate(self.shown) if row.value is not None]
        if not self.verb:
            self._list.top += by
        elif pickable:
            wanted = self.index + by
            onward = [index for index in pickable if (index - wanted) * by >= 0]
            self.index = min(onward or pickable, key=lambda index: abs(index - wanted))
            if self._on_move and (value := self.shown[self.index].value) is not None:
                self._on_move(value)
        self._list.redraw()

    def _filter(self, query: str) -> None:
        words = query.casefold().split()

        def text(row: Row[T]) -> str:
            return f"{row.words} {row.text.plain}".strip().casefold()

        found = [row for row in self.rows if all(word in text(row) for word in words)]
        if words:
            found = [row for row in found if row.value is not None]
            found.sort(key=lambda row: not text(row).startswith(words[0]))
        if found != self.shown:
            self.shown, self.index = found, 0
            self.move(0)


def heading(words: str, style: Style) -> Row[Any]:
    return Row(None, Text(words, style + Style(bold=True)))
