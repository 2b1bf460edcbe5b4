"""The fields of a form that pick one of several, or several of several."""

from collections.abc import Callable, Sequence
from typing import Any, NamedTuple

from rich.cells import cell_len
from rich.text import Text
from textual import events
from textual.geometry import Region
from textual.widget import Widget

from cockpit_core.model.text import one_line
from cockpit_tui.panes.canvas import Canvas
from cockpit_tui.render import glyphs
from cockpit_tui.screens.dialog import Hints
from cockpit_tui.screens.fields import Field, Sketch


class Alternative(NamedTuple):
    value: Any
    name: str
    note: str = ""


class _Alternatives(Sketch, can_focus=True):
    def __init__(self, field: "ChoiceField") -> None:
        super().__init__(field.draw)
        self._field = field

    def on_click(self, event: events.Click) -> None:
        if (index := event.style.meta.get("alternative")) is not None:
            self._field.index = index
            self._field.toggle()


class ChoiceField(Field):
    """The alternative under the cursor is the chosen one."""

    marks = ("( )", f"({glyphs.RUNNING})")

    def __init__(
        self, title: str, alternatives: Sequence[Alternative], start: Any = None, *, note: str = ""
    ) -> None:
        super().__init__(title, note)
        self.alternatives = list(alternatives)
        self.control = self._canvas = _Alternatives(self)
        self.index = 0
        self._rows: list[int] = []  # the alternative on each line
        self.choose(start)

    def choose(self, value: Any) -> None:
        values = [alternative.value for alternative in self.alternatives]
        self.index = values.index(value) if value in values else 0
        self._redraw()

    def value(self) -> Any:
        return self.alternatives[self.index].value

    def entered(self) -> Any:
        return self.index

    def restore(self, entered: Any) -> None:
        self.index = entered
        self._redraw()

    def hints(self) -> Hints:
        return [("j", "down"), ("k", "up")]

    def toggle(self) -> None:
        self._redraw()

    async def key(self, key: str) -> bool:
        if step := {"j": 1, "down": 1, "k": -1, "up": -1}.get(key):
            self.index = max(0, min(self.index + step, len(self.alternatives) - 1))
            self._redraw()
        elif key == "space":
            self.toggle()
        return bool(step) or key == "space"

    def activate(self, active: bool) -> None:
        super().activate(active)
        self._redraw()

    def cursor(self) -> tuple[Widget, Region]:
        first = self._rows.index(self.index) if self.index in self._rows else 0
        return self.control, Region(0, first, 1, max(1, self._rows.count(self.index)))

    def draw(self, canvas: Canvas, width: int) -> list[Text]:
        look, lines, self._rows = canvas.look, [], []
        named = (cell_len(one_line(each.name, 400)) for each in self.alternatives if each.note)
        column = max((size for size in named if size <= width // 2), default=0)
        for index, alternative in enumerate(self.alternatives):
            here, chosen = self.active and index == self.index, self._is_chosen(index)
            words = Text(one_line(alternative.name, 400), look.text)
            words.pad_right(max(column - words.cell_len, 0))
            words.append(f"  {one_line(alternative.note, 400)}", look.muted)
            for row, part in enumerate(canvas.wrapped(words, width - 6, 4 if here else 1)):
                line = Text.assemble(
                    (f"{glyphs.CURSOR} " if here else "  ", look.primary),
                    ("   " if row else self.marks[chosen], look.primary if chosen else look.muted),
                    " ",
                    part,
                    style=look.selection if here else "",
                )
                line.apply_meta({"alternative": index})
                lines.append(line)
                self._rows.append(index)
        return lines

    def _is_chosen(self, index: int) -> bool:
        return index == self.index

    def _redraw(self) -> None:
        if self._canvas.is_mounted:
            self._canvas.redraw()


class ManyField(ChoiceField):
    marks = ("[ ]", "[x]")

    def __init__(
        self,
        title: str,
        alternatives: Sequence[Alternative],
        start: Sequence[Any] = (),
        *,
        note: str = "",
        read: Callable[[list[Any]], Any] = list,
    ) -> None:
        super().__init__(title, alternatives, note=note)
        self.ticked = {index for index, each in enumerate(alternatives) if each.value in start}
        self._read = read

    def value(self) -> Any:
        return self._read([self.alternatives[index].value for index in sorted(self.ticked)])

    def entered(self) -> Any:
        return self.ticked

    def restore(self, entered: Any) -> None:
        self.tick(entered)

    def hints(self) -> Hints:
        return [("space", "tick"), *(super().hints() if len(self.alternatives) > 1 else [])]

    def toggle(self) -> None:
        self.tick(self.ticked ^ {self.index})

    def tick(self, indexes: set[int]) -> None:
        self.ticked = indexes
        self._redraw()

    def _is_chosen(self, index: int) -> bool:
        return index in self.ticked


class SeveralField(ManyField):
    """One choice, under the cursor, until some are ticked."""

    marks = ChoiceField.marks

    def value(self) -> Any:
        return tuple(
            self.alternatives[index].value for index in sorted(self.ticked or {self.index})
        )

    def toggle(self) -> None:
        """A click only chooses, until Space has ticked one."""
        self.tick(self.ticked ^ {self.index} if self.ticked else set())

    async def key(self, key: str) -> bool:
        if key == "space" and not self.ticked:
            self.tick({self.index})
            return True
        return await super().key(key)

    def tick(self, indexes: set[int]) -> None:
        self.marks = ManyField.marks if indexes else ChoiceField.marks
        super().tick(indexes)

    def _is_chosen(self, index: int) -> bool:
        return index in (self.ticked or {self.index})
