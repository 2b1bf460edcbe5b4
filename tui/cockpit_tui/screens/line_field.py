"""A field of one row, with its title beside it, which may list values to choose from."""

from collections.abc import Iterable, Sequence

from rich.text import Text
from textual.containers import Horizontal
from textual.geometry import Region
from textual.widget import Widget

from cockpit_core.model.text import one_line
from cockpit_tui.panes.canvas import Canvas
from cockpit_tui.screens.dialog import Hints
from cockpit_tui.screens.fields import Sketch, TextField


class LineField(TextField):
    """It is optional, so Enter sends the form from here. `unset` says what empty means."""

    def __init__(self, title: str, text: str = "", *, unset: str = "") -> None:
        super().__init__(title, text)
        self.sends = True
        self.editor.placeholder = unset
        self._values: Sequence[str] = ()
        self._row = Horizontal(self.label, self.control, classes="beside")
        self._below = Sketch(self._draw_values, "values")

    def parts(self) -> Iterable[Widget]:
        return self._row, self._below

    def offer(self, values: Sequence[str]) -> None:
        self._values = values
        self._redraw()

    def hints(self) -> Hints:
        return [("right", "next value")] if self._fitting() else []

    async def key(self, key: str) -> bool:
        typed, fitting = self.editor.text, self._fitting()
        if key == "right" and fitting and self.editor.cursor_at_end_of_text:
            ring = [*fitting, ""]
            self.editor.put(ring[ring.index(typed) + 1] if typed in fitting else ring[0])
        elif not await super().key(key):
            return False
        self._redraw()
        return True

    def activate(self, active: bool) -> None:
        super().activate(active)
        self._redraw()

    def cursor(self) -> tuple[Widget, Region]:
        return self._row, Region(0, 0, 1, self._row.size.height + self._below.size.height)

    def _fitting(self) -> Sequence[str]:
        typed = self.editor.text
        if typed in self._values:
            return self._values
        return [value for value in self._values if typed.casefold() in value.casefold()]

    def _redraw(self) -> None:
        if self._below.is_mounted:
            self._below.redraw()

    def _draw_values(self, canvas: Canvas, width: int) -> list[Text]:
        fitting, typed, look = self._fitting(), self.editor.text, canvas.look
        if not (self.active and fitting):
            return []
        first = max(0, fitting.index(typed) - 2) if typed in fitting else 0
        shown = (
            Text(one_line(value), look.strong if value == typed else look.muted)
            for value in fitting[first : first + 40]
        )
        return canvas.wrapped(Text("  ").join(shown), width, 2)
