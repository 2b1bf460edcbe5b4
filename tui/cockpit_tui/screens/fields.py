"""The fields of a form: text, a directory, one of several, and several of several."""

import os
from collections.abc import Callable, Iterable, Sequence
from typing import Any, NamedTuple

from rich.text import Text
from textual import events
from textual.geometry import Region
from textual.widget import Widget

from cockpit_core.model.text import one_line, plain
from cockpit_tui import completion
from cockpit_tui.panes.canvas import Canvas
from cockpit_tui.panes.editor import Editor
from cockpit_tui.render import glyphs
from cockpit_tui.screens.dialog import Hints


class InvalidError(ValueError):
    """Says what to enter instead."""


class Alternative(NamedTuple):
    value: Any
    name: str
    note: str = ""


class _Drawn(Canvas):
    def __init__(self, draw: Callable[[Canvas, int], list[Text]], classes: str = "") -> None:
        super().__init__(classes=classes)
        self._draw_lines = draw

    def draw(self, width: int) -> list[Text]:
        return self._draw_lines(self, width)


class Field:
    control: Widget

    def __init__(self, title: str, note: str = "") -> None:
        self.title, self.note = title, note
        self.active = False
        self.sends = False  # Enter sends the form from here, though fields follow
        self.label = _Drawn(self._draw_label, "label" if title else "")

    def parts(self) -> Iterable[Widget]:
        return self.label, self.control

    def value(self) -> Any:
        """Raises InvalidError."""
        raise NotImplementedError

    def entered(self) -> Any:
        """What is there, valid or not, for `restore` to put back."""
        raise NotImplementedError

    def restore(self, entered: Any) -> None:
        raise NotImplementedError

    def hints(self) -> Hints:
        return []

    async def key(self, key: str) -> bool:
        """Returns whether the field took the key."""
        raise NotImplementedError

    def paste(self, text: str) -> None:
        pass

    def activate(self, active: bool) -> None:
        self.active = active
        self.label.redraw()

    def cursor(self) -> tuple[Widget, Region]:
        """What must be in view while the field is active."""
        return self.control, self.control.outer_size.region

    def _draw_label(self, canvas: Canvas, width: int) -> list[Text]:
        look = canvas.look
        text = Text().append(plain(self.title), look.strong if self.active else look.text)
        text.append(f"  {plain(self.note)}" if self.note else "", look.muted)
        return canvas.wrapped(text, width, 12) if self.title else []


class TextField(Field):
    def __init__(
        self,
        title: str,
        text: str = "",
        *,
        note: str = "",
        lines: bool = False,
        secret: bool = False,
        read: Callable[[str], Any] = str.strip,
    ) -> None:
        super().__init__(title, note)
        self.control = self.editor = Editor(text, lines=lines, secret=secret)
        self._lines, self._read = lines, read

    def value(self) -> Any:
        return self._read(self.editor.text)

    def entered(self) -> Any:
        return self.editor.text

    def restore(self, entered: Any) -> None:
        self.editor.put(entered)

    def hints(self) -> Hints:
        return [("ctrl+j", "new line")] * self._lines

    async def key(self, key: str) -> bool:
        at_edge = {"up": self.editor.cursor_at_first_line, "down": self.editor.cursor_at_last_line}
        if key in ("tab", "shift+tab", "enter") or at_edge.get(key):
            return False
        await self.editor.key(key)
        return True

    def paste(self, text: str) -> None:
        self.editor.type(text)


class DirectoryField(TextField):
    def __init__(self, title: str, text: str, cwd: str) -> None:
        super().__init__(title, text, read=self._directory)
        self._cwd = cwd
        self._found: list[str] = []
        self._below = _Drawn(self._draw_found)

    def parts(self) -> Iterable[Widget]:
        return *super().parts(), self._below

    def hints(self) -> Hints:
        return [("tab", "complete")] * bool(self._found)

    async def key(self, key: str) -> bool:
        typed = self.editor.text
        if key == "tab" and self._found:
            shared = completion.shared_start(self._found)
            self.editor.put(shared if shared != typed else self._found[0])
        elif not await super().key(key):
            return False
        self._look_ahead()
        return True

    def paste(self, text: str) -> None:
        super().paste(text)
        self._look_ahead()

    def activate(self, active: bool) -> None:
        super().activate(active)
        if not active:
            self._show([])

    def _look_ahead(self) -> None:
        self._show(completion.paths(self.editor.text, self._cwd, folders_only=True))

    def _show(self, found: list[str]) -> None:
        self._found = found
        self._below.redraw()

    def _draw_found(self, canvas: Canvas, width: int) -> list[Text]:
        names = [os.path.basename(path[:-1]) + "/" for path in self._found[:40]]
        return [Text("  " + "  ".join(names), canvas.look.muted)] if names else []

    def _directory(self, text: str) -> str:
        path = os.path.abspath(os.path.join(self._cwd, os.path.expanduser(text.strip())))
        if not os.path.isdir(path):
            raise InvalidError(f"{path} is not a directory. Tab completes a name.")
        return path


class _Alternatives(_Drawn, can_focus=True):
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
        column = min(24, max(len(each.name) * bool(each.note) for each in self.alternatives))
        for index, alternative in enumerate(self.alternatives):
            here, chosen = self.active and index == self.index, self._is_chosen(index)
            words = Text(one_line(alternative.name, 400).ljust(column), look.text)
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
