"""A box round a pane, whose captions are always text and never markup."""

from rich.text import Text
from textual.geometry import Region, Size
from textual.reactive import Reactive
from textual.strip import Strip
from textual.widget import Widget


class Still(Widget):
    """A widget that Textual neither scrolls, selects in, nor looks through for links."""

    ALLOW_SELECT = False
    # Textual's own asks for a second layout of the whole screen after every change of size.
    virtual_size = Reactive(Size(0, 0))
    auto_links = Reactive(False)


class Holder(Still):
    """It only holds other widgets, so all its lines but the first and the last are alike."""

    def render_lines(self, crop: Region) -> list[Strip]:
        last = self.outer_size.height - 1
        wanted = [y if y in (0, last) else 1 for y in crop.line_range]
        render = super().render_lines
        drawn = {y: render(Region(crop.x, y, crop.width, 1))[0] for y in set(wanted)}
        return [drawn[y] for y in wanted]


class Frame(Holder):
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
