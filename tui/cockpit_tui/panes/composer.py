"""Where the operator writes to a session, and the completions offered above it."""

from typing import Literal

from rich.style import Style
from rich.text import Text
from textual.widgets.text_area import Edit, EditResult

from cockpit_core.model.text import one_line
from cockpit_tui.attachments import TAG
from cockpit_tui.completion import Offer
from cockpit_tui.drafts import UNADDRESSED, Drafts
from cockpit_tui.panes.canvas import Canvas
from cockpit_tui.panes.editor import Editor
from cockpit_tui.render import glyphs, rows
from cockpit_tui.render.look import look_of

_SHOWN = 5


def command_in(draft: str) -> str | None:
    """What follows the ! or !! that makes a draft a shell command. `![` begins Markdown."""
    if draft.startswith("!") and (not draft.startswith("![") or TAG.match(draft, 1)):
        return draft[1:].removeprefix("!")
    return None


def as_prompt(text: str) -> str:
    """With a space ahead of it, if it would be taken for a command."""
    return text if command_in(text) is None else f" {text}"


class Composer(Editor):
    def __init__(self, drafts: Drafts) -> None:
        self._kept = drafts.read(UNADDRESSED)
        super().__init__(self._kept, lines=True)
        self.draft = UNADDRESSED
        self._drafts = drafts

    def switch_to(self, draft: str) -> None:
        if draft == self.draft:
            return
        homeless = self.text if self.draft == UNADDRESSED else ""
        self.draft, self._kept = draft, self._drafts.read(draft)
        if self._kept != self.text:
            self.put(self._kept)
        if homeless:  # it would be out of sight for as long as there is any session
            self.give_back(draft, homeless)
            self._drafts.write(UNADDRESSED, "")

    def keep(self) -> None:
        if (text := self.text) != self._kept:
            self._kept = text
            self._drafts.write(self.draft, text)

    def give_back(self, draft: str, text: str) -> None:
        """Put unsent text into a draft, ahead of whatever has been written there since."""
        since = self.text if draft == self.draft else self._drafts.read(draft)
        text = f"{text}\n{since}" if since else text
        if draft == self.draft:
            self.put(text)
            self.keep()
        else:
            self._drafts.write(draft, text)

    def rewrite(self, text: str) -> None:
        """Unlike `put`, it can be undone."""
        self.select_all()
        self.type(text)

    @property
    def holds(self) -> Literal["", "text", "folded", "command"]:
        if command_in(text := self.text) is not None:
            return "command"
        if "[pasted " in text and TAG.search(text):
            return "folded"
        return "text" if text else ""

    def get_line(self, line_index: int) -> Text:
        line = super().get_line(line_index)
        for tag in TAG.finditer(line.plain):
            line.stylize(look_of(self.app).accent + Style(bold=True), *tag.span())
        return line

    def edit(self, edit: Edit) -> EditResult:
        """A tag is deleted whole or not at all, since half of one would stand for nothing."""
        start, end = sorted((edit.from_location, edit.to_location))
        edit.to_location = self._outside_tags(end, onward=True)
        edit.from_location = self._outside_tags(start, onward=start == end)
        return super().edit(edit)

    async def key(self, key: str) -> None:
        before = self.cursor_location
        await super().key(key)
        here = self.cursor_location
        if (beyond := self._outside_tags(here, onward=here > before)) != here:
            self.move_cursor(beyond, select=not self.selection.is_empty)

    def _outside_tags(self, place: tuple[int, int], *, onward: bool) -> tuple[int, int]:
        row, column = place
        line = self.document.get_line(row) if row < self.document.line_count else ""
        for tag in TAG.finditer(line, max(0, column - 100), column + 100):
            if tag.start() < column < tag.end():
                return row, tag.end() if onward else tag.start()
        return place

    def word(self) -> tuple[str, bool]:
        """The word that ends at the cursor, and whether it begins the draft."""
        row, column = self.cursor_location
        word = self.document.get_line(row)[:column].rpartition(" ")[2]
        return word, row == 0 and len(word) == column

    def replace_word(self, text: str) -> None:
        row, column = self.cursor_location
        start = (row, column - len(self.word()[0]))
        self.replace(text, start, (row, column), maintain_selection_offset=False)


class Completions(Canvas):
    def __init__(self) -> None:
        super().__init__()
        self.offers: list[Offer] = []
        self.index = 0

    def offer(self, offers: list[Offer]) -> None:
        if offers != self.offers:
            self.offers, self.index = offers, 0
            self.redraw()

    def move(self, by: int) -> None:
        self.index = (self.index + by) % len(self.offers)
        self.redraw()

    def draw(self, width: int) -> list[Text]:
        look, first = self.look, max(0, self.index - _SHOWN + 1)
        shown = self.offers[first : first + _SHOWN]
        column = max((len(offer.text) for offer in shown if offer.note), default=0)
        lines = [
            Text.assemble(
                (f"{glyphs.CURSOR if index == self.index else ' '} ", look.primary),
                (rows.fit_end(one_line(offer.text, 4096), width - 3).ljust(column + 1), look.text),
                (offer.note, look.muted),
                style=look.selection if index == self.index else "",
            )
            for index, offer in enumerate(shown, first)
        ]
        if len(self.offers) > _SHOWN:
            lines.append(Text(f"  {self.index + 1} of {len(self.offers)}", look.muted))
        return lines
