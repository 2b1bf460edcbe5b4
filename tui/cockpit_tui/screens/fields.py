"""What every field of a form does, and the fields that are typed in."""

import os
from collections.abc import Callable, Iterable
from typing import Any

from rich.text import Text
from textual.geometry import Region
from textual.widget import Widget

from cockpit_core.client import files
from cockpit_core.model.text import plain, shared_start
from cockpit_core.views.figures import short_path
from cockpit_tui.panes.canvas import Canvas
from cockpit_tui.panes.editor import Editor
from cockpit_tui.screens.dialog import Hints


class InvalidError(ValueError):
    """Says what to enter instead."""


class Sketch(Canvas):
    """A canvas that its field draws."""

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
        self.label = Sketch(self._draw_label, "label" if title else "")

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
        self._lines, self._read, self._first = lines, read, text

    @property
    def is_edited(self) -> bool:
        return self.editor.text != self._first

    def value(self) -> Any:
        return self._read(self.editor.text)

    def entered(self) -> Any:
        return self.editor.text

    def restore(self, entered: Any) -> None:
        self.editor.put(entered)

    def hints(self) -> Hints:
        return [("ctrl+j", "new line")] if self._lines else []

    async def key(self, key: str) -> bool:
        at_edge = {"up": self.editor.cursor_at_first_line, "down": self.editor.cursor_at_last_line}
        if key in ("tab", "shift+tab", "enter") or at_edge.get(key):
            return False
        await self.editor.key(key)
        return True

    def paste(self, text: str) -> None:
        self.editor.type(text)


class DirectoryField(TextField):
    def __init__(self, title: str, text: str, cwd: str, host: str = "") -> None:
        """With a `host`, the engine finds the folder there, and says if there is none."""
        note = f"the project here, or {host}:PATH" if host else ""
        super().__init__(title, text, read=str.strip if host else self._directory, note=note)
        self._cwd = cwd
        self._found: list[str] = []
        self._below = Sketch(self._draw_found)

    def parts(self) -> Iterable[Widget]:
        return *super().parts(), self._below

    def hints(self) -> Hints:
        return [("tab", "complete")] if self._found else []

    async def key(self, key: str) -> bool:
        typed = self.editor.text
        if key == "tab" and self._found:
            shared = shared_start(self._found)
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
        self._show(files.paths(self.editor.text, self._cwd, folders_only=True))

    def _show(self, found: list[str]) -> None:
        self._found = found
        self._below.redraw()

    def _draw_found(self, canvas: Canvas, width: int) -> list[Text]:
        names = [os.path.basename(path[:-1]) + "/" for path in self._found[:40]]
        return [Text("  " + "  ".join(names), canvas.look.muted)] if names else []

    def _directory(self, text: str) -> str:
        path = os.path.abspath(os.path.join(self._cwd, os.path.expanduser(text.strip())))
        if not os.path.isdir(path):
            raise InvalidError(f"{short_path(path)} is not a directory. Tab completes a name.")
        return path
