"""A box round a pane, whose captions are always text and never markup."""

from rich.text import Text
from textual.widget import Widget


class Frame(Widget):
    ALLOW_SELECT = False

    def __init__(self, *children: Widget, id: str | None = None) -> None:
        super().__init__(*children, id=id)
        self.auto_links = False
        self._captions: object = None

    def light(self, focused: bool) -> None:
        # Not by :focus-within, which restyles everything inside at each move.
        if focused != self.has_class("focused"):
            self.set_class(focused, "focused", update=False)
            self.app.stylesheet.apply(self)

    def caption(self, top: Text, bottom: Text | None = None) -> None:
        captions = [(text, text.style) for text in (top, bottom) if text]
        if captions != self._captions:
            self._captions = captions
            self.border_title, self.border_subtitle = top or None, bottom or None
