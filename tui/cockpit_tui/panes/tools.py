"""The tool calls of one session as a list, and one call in full."""

from collections.abc import Sequence

from textual.message import Message

from cockpit_core.model.calls import ToolCall
from cockpit_core.model.items import Item, Kind
from cockpit_core.views import figures
from cockpit_core.views.items import details_of
from cockpit_tui.panes.lines import LinesView
from cockpit_tui.panes.lines_session import ItemsView
from cockpit_tui.panes.lines_viewport import Place
from cockpit_tui.render import blocks, calls, glyphs
from cockpit_tui.render.blocks import Block, Copy
from cockpit_tui.render.items import Drawn, item_copy
from cockpit_tui.transcript import Transcripts


class ToolsPane(ItemsView):
    class Opened(Message):
        def __init__(self, session: int, position: int) -> None:
            super().__init__()
            self.session = session
            self.position = position

    kind = Kind.TOOL
    shades_cursor = True

    def empty_text(self) -> str:
        return "No tool calls yet." if self.transcript and self.transcript.resets else ""

    def variant(self, item: Item) -> object:
        return None

    def draw_item(self, item: Item, drawn: Drawn) -> list[Block]:
        call, cwd = _call_of(item), self.summary.cwd if self.summary else ""
        return [calls.call_row(call, cwd, drawn.comparing(call.diffs), self.running(item))]

    def toggle(self, place: Place) -> bool:
        if self.summary:
            self.announce(self.Opened(self.summary.key, place.entry))
        return False


class CallDetails(LinesView):
    """Everything about one tool call, kept up to date while it runs."""

    def __init__(self, transcripts: Transcripts, session: int, position: int) -> None:
        super().__init__()
        self._transcripts = transcripts
        self._session = session
        self._position = position
        self._item: Item | None = None
        self._drawn = Drawn(self.changed)

    def on_mount(self) -> None:
        self._transcripts.listeners.append(self._heard)

    def on_unmount(self) -> None:
        self._transcripts.listeners.remove(self._heard)

    def blocks(self, entry: int) -> Sequence[Block]:
        transcript, drawn = self._transcripts.of(self._session), self._drawn
        self._item = transcript.tools.get(self._position) or self._item
        if self._item and drawn.key != self._item.rev:
            drawn.key, drawn.blocks = self._item.rev, self._draw(self._item, transcript.cwd)
        return drawn.blocks

    def whole_copy(self, entry: int) -> Copy | None:
        return item_copy(self._item) if self._item else None

    def _draw(self, item: Item, cwd: str) -> list[Block]:
        call = _call_of(item)
        comparing = self._drawn.comparing(call.diffs)
        facts = [
            call.status.replace("_", " "),
            f"started {figures.clock(item.at, '%H:%M:%S')}",
            call.name,
            call.title if call.title != call.command else "",
            f"in {figures.short_path(cwd)}"
            if call.cwd == cwd
            else "",  # another is among the parts
        ]
        about = blocks.note(f" {glyphs.DOT} ".join(filter(None, facts)))
        shown = [calls.call_row(call, cwd, comparing), *blocks.joined([blocks.indented(about)])]
        for section in calls.call_sections(call, details_of(item, cwd), comparing):
            shown += blocks.spaced(section)
        return shown

    def _heard(self, key: int, awaited: bool) -> None:
        if key == self._session:
            self.changed()


def _call_of(item: Item) -> ToolCall:
    call = item.body
    assert isinstance(call, ToolCall), "these panes are given tool items alone"
    return call
