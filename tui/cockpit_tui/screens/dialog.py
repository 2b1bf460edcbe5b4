"""The base of every dialog: a titled box that takes keys by call and ends with one result."""

import asyncio
from collections.abc import Iterable, Sequence
from typing import Generic, TypeVar, cast

from rich.segment import Segment
from rich.style import Style
from rich.text import Text
from textual import events
from textual.app import ComposeResult
from textual.geometry import Region
from textual.screen import ModalScreen
from textual.strip import Strip
from textual.widget import Widget

from cockpit_core.model.text import one_line
from cockpit_tui.keymap import label
from cockpit_tui.panes.canvas import Canvas, flowed, hint
from cockpit_tui.panes.footer import Tone, toned
from cockpit_tui.panes.frame import Frame
from cockpit_tui.render.look import look_of
from cockpit_tui.terminal.driver import terminal_of

T = TypeVar("T")
Hints = Sequence[tuple[str, str]]  # a key and what it does


class Words(Canvas):
    """Wrapped text that does not change."""

    def __init__(self, text: Text, *, most: int | None = None, classes: str = "") -> None:
        super().__init__(classes=classes)
        self._text, self._most = text, most

    def draw(self, width: int) -> list[Text]:
        return self.wrapped(self._text, width, self._most)


class _Foot(Canvas):
    message: tuple[str, Tone] = ("", "info")

    def draw(self, width: int) -> list[Text]:
        dialog = cast("Dialog[object]", self.screen)
        hints = [hint(self.look, label(key), words, key) for key, words in dialog.hints()]
        said = self.wrapped(toned(self.look, *self.message), width, 4) if self.message[0] else []
        return said + flowed(hints, width)


class Dialog(ModalScreen[None], Generic[T], inherit_bindings=False):
    AUTO_FOCUS = ""

    def __init__(self, title: str, *, classes: str = "") -> None:
        super().__init__(classes=classes)
        self.result: asyncio.Future[T | None] = asyncio.get_running_loop().create_future()
        self._heading = title
        self._foot = _Foot(classes="foot")
        self._fades = False
        self._behind: list[Strip] = []

    def parts(self) -> Iterable[Widget]:
        raise NotImplementedError

    def hints(self) -> Hints:
        raise NotImplementedError

    async def key(self, key: str) -> None:
        raise NotImplementedError

    async def paste(self, text: str) -> None:
        pass

    def compose(self) -> ComposeResult:
        terminal = terminal_of(self.app)
        distant = terminal is not None and terminal.distant
        self._fades = not (distant or self.classes & {"clear", "line"})
        box = Frame(*self.parts(), self._foot, id="box")
        box.caption(Text(one_line(self._heading), Style(bold=True)))
        yield box

    def render_lines(self, crop: Region) -> list[Strip]:
        self._behind = []
        return super().render_lines(crop)

    def render_line(self, y: int) -> Strip:
        """What is behind, faded to one colour unless the link is slow.

        Textual's own veil tints every segment at every frame, which makes typing here lag while
        an agent streams.
        """
        self._behind = self._behind or self.app.screen_stack[0]._compositor.render_strips()
        line = self._behind[y] if y < len(self._behind) else Strip([])
        faded = Style(bgcolor=self.app.screen_stack[0].rich_style.bgcolor) + look_of(self.app).faint
        if self._fades:
            line = Strip([Segment(line.text, faded)], line.cell_length)
        return line.adjust_cell_length(self.size.width, faded)

    async def press(self, key: str) -> None:
        self._foot.message = ("", "info")
        if key in ("escape", "ctrl+c"):
            self.finish(None)
        else:
            await self.key(key)
        if not self.result.done():
            self._foot.redraw()

    def say(self, message: str, tone: Tone = "error") -> None:
        self._foot.message = (message, tone)
        self._foot.redraw()

    def finish(self, result: T | None) -> None:
        if not self.result.done():
            self.result.set_result(result)

    def on_click(self, event: events.Click) -> None:
        if event.widget is self:
            self.finish(None)


class Confirm(Dialog[bool]):
    """The keyboard holds its `y` back like a deciding key, so typing cannot run through it."""

    def __init__(self, title: str, text: Text, verb: str, *, classes: str = "") -> None:
        super().__init__(title, classes=classes)
        self._text, self.verb = text, verb

    def parts(self) -> Iterable[Widget]:
        yield Words(self._text, most=max(2, self.app.size.height - 9))

    def hints(self) -> Hints:
        return [("y", self.verb), ("escape", "back")]

    async def key(self, key: str) -> None:
        if key == "n":
            self.finish(None)
