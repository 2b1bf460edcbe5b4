"""A box round a pane, whose captions are always text and never markup."""

from rich.text import Text
from textual.geometry import Size
from textual.reactive import Reactive
from textual.widget import Widget


class Still(Widget):
    """A widget that Textual neither scrolls, selects in, nor looks through for links."""

    ALLOW_SELECT = False
    # Textual's own asks for a second layout of the whole screen after every change of size.
    virtual_size = Reactive(Size(0, 0))
    auto_links = Reactive(False)


class Frame(Still):
    _captions: object = None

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
