"""The conversation of one session: prompts, replies, thoughts, tool calls and turns."""

from collections.abc import Sequence

from textual.message import Message

from cockpit_core.model.bodies import Notice
from cockpit_core.model.errors import Failure
from cockpit_core.model.items import Item, Kind
from cockpit_core.model.sessions import State
from cockpit_core.views import items
from cockpit_tui.panes.lines_session import ItemsView
from cockpit_tui.panes.lines_viewport import END, Line, Place
from cockpit_tui.render import blocks, glyphs, remarks
from cockpit_tui.render.blocks import Block
from cockpit_tui.render.items import Drawn, Setting, is_brief, item_blocks, queued_blocks

_AFTER_ITEMS = END - 1  # the entry that holds queued prompts and a failed start


class ConversationPane(ItemsView):
    class LinkFollowed(Message):
        def __init__(self, session_id: str) -> None:
            super().__init__()
            self.session_id = session_id

    _empty = "No session is selected."
    _after: Sequence[Block] = ()
    _after_key: object = None
    _destination: int | None = None

    @property
    def empty(self) -> str:
        """What it says while no session is selected."""
        return self._empty

    @empty.setter
    def empty(self, text: str) -> None:
        if text != self._empty:
            self._empty = text
            self.paint()

    def jump_to(self, position: int, text: str = "") -> None:
        """Show an item of the shown session, with `text` marked, once its transcript is here."""
        self.finder.look_for(text)
        self._destination = position
        self._travel()

    def empty_text(self) -> str:
        transcript = self.transcript
        if self.summary is None or transcript is None:
            return self._empty
        if self.summary.state is State.OPENING:
            return f"Starting {self.summary.subagent}{glyphs.ELLIPSIS}"
        return "Nothing has been said yet." if transcript.resets else ""

    def step(self, entry: int, direction: int) -> int | None:
        if entry == END:
            return _AFTER_ITEMS
        near = super().step(entry, direction)
        return _AFTER_ITEMS if near is None and direction > 0 and entry < _AFTER_ITEMS else near

    def blocks(self, entry: int) -> Sequence[Block]:
        if entry != _AFTER_ITEMS:
            return super().blocks(entry)
        queued = self.summary.queued if self.summary else ()
        error = self._untold_error()
        if self._after_key != (error, queued):
            self._after_key = (error, queued)
            alert = remarks.alert(items.alert("error", error.code, error.message)) if error else []
            self._after = blocks.spaced(alert) + [b for text in queued for b in queued_blocks(text)]
        return self._after

    def variant(self, item: Item) -> tuple[bool, bool]:
        """Whether a blank row comes before it, and whether it is unfolded."""
        before = self.held(item.position - 1)
        runs_on = item.continues and before and before.kind is item.kind
        close = item.position == 0 or runs_on or (before and is_brief(before) and is_brief(item))
        return not close, item.position in self.viewport.mark.unfolded

    def draw_item(self, item: Item, drawn: Drawn) -> list[Block]:
        gap, unfolded = self.variant(item)
        setting = Setting(self.summary.cwd if self.summary else "", self.transcripts.name_of)
        shown = item_blocks(item, drawn, setting, unfolded=unfolded, running=self.running(item))
        return blocks.spaced(shown, gap)

    def toggle(self, place: Place) -> bool:
        if link := self.viewport.block(place).link:
            self.announce(self.LinkFollowed(link))
            return False
        item = self.held(place.entry)
        if item is None or item.kind is Kind.MESSAGE:
            return False
        self.viewport.mark.unfolded ^= {place.entry}
        return True

    async def uncover(self, entry: int) -> None:
        await super().uncover(entry)
        if self.finder.needle and not self.finder.matches(entry):
            self.viewport.mark.unfolded.add(entry)
            if not self.finder.matches(entry):
                self.viewport.mark.unfolded.discard(entry)

    def switched(self) -> None:
        super().switched()
        self._destination = None

    def painted(self, frame: list[Line]) -> None:
        super().painted(frame)
        self._travel()

    def _untold_error(self) -> Failure | None:
        """The session's error, unless a turn or a notice has told it already."""
        summary = self.summary
        if summary is None or summary.error is None:
            return None
        last = self.held(self.entry_count() - 1)
        notice = last and last.body
        noticed = isinstance(notice, Notice) and notice.title == summary.error.message
        in_turn = summary.last_turn and summary.last_turn.error == summary.error
        return None if noticed or in_turn else summary.error

    def _travel(self) -> None:
        position = self._destination
        if position is not None and position < self.entry_count() and self.size:
            self._destination = None
            self.run_worker(self.finder.go_to(position), group="jump", exclusive=True)
