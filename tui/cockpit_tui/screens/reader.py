"""Dialogs for reading: a tool call in full, or a long text."""

from collections.abc import Iterable

from rich.text import Text
from textual.geometry import Size
from textual.widget import Widget

from cockpit_tui.keymap import Keymap
from cockpit_tui.panes.canvas import Canvas, out_of_view
from cockpit_tui.panes.lines import LinesView
from cockpit_tui.panes.messages import Act
from cockpit_tui.screens.dialog import Confirm, Dialog, Hints

_MOVES = ("down", "up", "page_down", "page_up", "top", "bottom")


class TextView(Canvas):
    """Scrolls by the same actions as the panes do."""

    def __init__(self, text: Text) -> None:
        super().__init__()
        self._text = text
        self._top = 0
        self._all: tuple[int, list[Text]] = (0, [])

    @property
    def _room(self) -> int:
        return max(2, self.app.size.height - 6)

    def get_content_height(self, container: Size, viewport: Size, width: int) -> int:
        return min(len(self._wrapped_to(width)), self._room)

    def draw(self, width: int) -> list[Text]:
        lines, fits = self._wrapped_to(width), self._room - 1
        if len(lines) <= self._room:
            return lines
        self._top = max(0, min(self._top, len(lines) - fits))
        counts = out_of_view(self._top, len(lines) - self._top - fits)
        return [*lines[self._top : self._top + fits], Text(counts, self.look.muted)]

    def move(self, action: str) -> None:
        steps = (1, -1, self._room - 2, 2 - self._room, -(10**9), 10**9)
        self._top += steps[_MOVES.index(action)]
        self.redraw()

    def on_mouse_scroll_down(self) -> None:
        self.move("down")

    def on_mouse_scroll_up(self) -> None:
        self.move("up")

    def _wrapped_to(self, width: int) -> list[Text]:
        if self._all[0] != width:
            self._all = width, self.wrapped(self._text, width)
        return self._all[1]


class Reader(Dialog[None]):
    def __init__(self, title: str, view: LinesView | TextView, keymap: Keymap) -> None:
        super().__init__(title, classes="full" if isinstance(view, LinesView) else "wide")
        self._view, self._keymap = view, keymap

    def parts(self) -> Iterable[Widget]:
        yield self._view

    def on_mount(self) -> None:
        self.set_focus(self._view)

    def hints(self) -> Hints:
        actions = self._keymap.actions
        offers = ["down", "up"] + (["copy"] if isinstance(self._view, LinesView) else [])
        keys = [(actions[name].keys[0], name) for name in offers if actions[name].keys]
        return [*keys, ("escape", "back")]

    async def key(self, key: str) -> None:
        action = self._keymap.find(key)
        name = action.name if action else ""
        if name in _MOVES and isinstance(self._view, TextView):
            self._view.move(name)
        elif name in _MOVES:
            getattr(self._view, f"action_{name}")()
        elif name in ("copy", "copy_as") and isinstance(self._view, LinesView):
            self.post_message(Act("copy", self._view, name == "copy_as"))
        elif name in ("detach", "expand"):
            self.finish(None)


class LongConfirm(Confirm):
    """Asks about a list that may not fit, and so scrolls."""

    def __init__(self, title: str, text: Text, verb: str, keymap: Keymap) -> None:
        super().__init__(title, text, verb, classes="wide")
        self._view, self._keymap = TextView(text), keymap

    def parts(self) -> Iterable[Widget]:
        yield self._view

    async def key(self, key: str) -> None:
        if (action := self._keymap.find(key)) and action.name in _MOVES:
            self._view.move(action.name)
        else:
            await super().key(key)
