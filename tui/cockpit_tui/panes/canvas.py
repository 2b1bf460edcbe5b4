"""The base of the small panes: they draw whole lines, and only those that differ are repainted."""

from collections.abc import Iterable
from typing import cast

from rich.style import Style
from rich.text import Text
from textual.geometry import Region, Size
from textual.strip import Strip

from cockpit_tui.panes.frame import Still
from cockpit_tui.render import glyphs
from cockpit_tui.render.look import Look, look_of


class Canvas(Still):
    def __init__(self, *, id: str | None = None, classes: str | None = None) -> None:
        super().__init__(id=id, classes=classes)
        self._lines: list[Text] = []
        self._drawn_for: object = None
        self._ground = Style()
        # By the identity of each line, which is held so that no other can come to have it.
        self._strips: dict[int, tuple[Text, int, Strip]] = {}

    @property
    def look(self) -> Look:
        return look_of(self.app)

    def draw(self, width: int) -> list[Text]:
        raise NotImplementedError

    def redraw(self) -> None:
        before = self._lines
        self._lines = self.draw(self.size.width or self.app.size.width)
        self._drawn_for = self.size, self.look
        if len(before) != len(self._lines):
            self.refresh(layout=self.styles.is_auto_height)
            return
        for y, (old, new) in enumerate(zip(before, self._lines, strict=True)):
            if old is not new and (old != new or old.style != new.style):
                self.refresh(Region(0, y, self.size.width, 1))

    def get_content_height(self, container: Size, viewport: Size, width: int) -> int:
        return len(self.draw(width))

    def render_lines(self, crop: Region) -> list[Strip]:
        if self._drawn_for != (self.size, self.look):
            self._lines, self._drawn_for = self.draw(self.size.width), (self.size, self.look)
        ground, self._ground = self._ground, self.rich_style
        kept = self._strips if ground == self._ground else {}
        self._strips = {key: kept[key] for key in map(id, self._lines) if key in kept}
        return super().render_lines(crop)

    def render_line(self, y: int) -> Strip:
        width = self.size.width
        if y >= len(self._lines):
            return Strip.blank(width, self._ground)
        whole = self._lines[y]
        if (kept := self._strips.get(id(whole))) is None or kept[1] != width:
            line = whole.copy()
            line.truncate(width, overflow="ellipsis", pad=True)
            style = self._ground + cast(Style, line.style or Style())
            strip = Strip(line.render(self.app.console)).apply_style(style)
            kept = self._strips[id(whole)] = whole, width, strip
        return kept[2]

    def wrapped(self, text: Text, width: int, limit: int | None = None) -> list[Text]:
        lines = list(text.wrap(self.app.console, max(width, 2), overflow="fold", tab_size=4))
        for line in lines:
            line.rstrip()
        if limit is not None and len(lines) > limit:
            del lines[limit:]
            lines[-1].truncate(max(width - 1, 1))
            lines[-1].append("…")
        return lines


def clicking(action: str) -> Style:
    """Makes text do an action of the keymap when it is clicked."""
    return Style(meta={"action": action})


def hint(look: Look, key: str, words: str, action: str = "") -> Text:
    text = Text.assemble((key, look.primary + Style(bold=True)), (f" {words}", look.muted))
    if action:
        text.stylize(clicking(action))
    return text


def flowed(pieces: Iterable[Text], width: int, gap: int = 2) -> list[Text]:
    """Side by side, on as many lines as it takes to keep each piece whole."""
    lines: list[Text] = []
    for piece in pieces:
        if lines and lines[-1].cell_len + gap + piece.cell_len <= width:
            lines[-1].append(" " * gap).append(piece)
        else:
            lines.append(Text().append(piece))
    return lines


def out_of_view(above: int, below: int) -> str:
    hidden = ((glyphs.ABOVE, above), (glyphs.BELOW, below))
    return "  ".join(f"{arrow} {number} more" for arrow, number in hidden if number)


def spread(left: Text, right: Text, width: int) -> Text:
    """One at each edge; the left one gives way."""
    line = Text().append(left)
    room = max(width - right.cell_len - (1 if right else 0), 1)
    line.truncate(room, overflow="ellipsis", pad=True)
    return line.append(" " if right else "").append(right)
