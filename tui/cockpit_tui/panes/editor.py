"""A text box that takes its keys by call, in the order in which they came."""

from rich.text import Text
from textual.binding import Binding
from textual.widgets import TextArea
from textual.widgets.text_area import Selection

from cockpit_core.model.text import plain
from cockpit_tui.render import glyphs

_EDITING = {
    binding.key: binding.action
    for binding in Binding.make_bindings(TextArea.BINDINGS)
    if binding.action not in ("cut", "copy", "paste")
} | {"ctrl+underscore": "undo"}


class Editor(TextArea):
    ALLOW_SELECT = False

    def __init__(self, text: str = "", *, lines: bool = False, secret: bool = False) -> None:
        super().__init__(highlight_cursor_line=False, soft_wrap=True)
        self.cursor_blink = False
        self.match_cursor_bracket = False
        self._many_lines = lines
        self._secret = secret
        self._first_text = text

    def on_mount(self) -> None:
        if self._first_text:
            self.put(self._first_text)

    def on_resize(self) -> None:
        self.call_later(self.scroll_cursor_visible)

    def get_line(self, line_index: int) -> Text:
        line = super().get_line(line_index)
        if self._secret:
            line.plain = glyphs.BULLET * len(line)
        return line

    def put(self, text: str) -> None:
        self.load_text(self._cleaned(text))
        self.move_cursor(self.document.end)

    def type(self, text: str) -> None:
        self.replace(self._cleaned(text), *self.selection, maintain_selection_offset=False)
        self.scroll_cursor_visible()  # the edit's own scroll came before the text had grown

    async def key(self, key: str) -> None:
        if len(key) == 1 or key == "space":
            self.type(" " if key == "space" else key)
        elif key == "ctrl+j" and self._many_lines:
            self.type("\n")
        elif (action := _EDITING.get(key)) in ("undo", "redo"):
            await self._undo_or_redo(action)
        elif action:
            await self.run_action(action)

    async def _undo_or_redo(self, action: str) -> None:
        """Textual scrolls to the cursor before it moves it, and fails if that line has gone."""
        text, selection = self.text, self.selection
        self.selection = Selection.cursor((0, 0))
        await self.run_action(action)
        if self.text == text:
            self.selection = selection

    def _cleaned(self, text: str) -> str:
        text = plain(text)
        return text if self._many_lines else text.rstrip("\n").replace("\n", " ")
