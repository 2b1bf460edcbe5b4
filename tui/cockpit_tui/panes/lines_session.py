"""The bases of the panes that show one session, and of those that show its items."""

import asyncio
from collections.abc import Sequence
from typing import ClassVar

from textual.timer import Timer

from cockpit_core.model.commands import Search
from cockpit_core.model.errors import CockpitError
from cockpit_core.model.items import Item, Kind
from cockpit_core.model.sessions import SessionDetail, SessionSummary
from cockpit_core.views import figures
from cockpit_tui.panes.lines import LinesView
from cockpit_tui.panes.lines_viewport import Bookmark, Line
from cockpit_tui.render import blocks
from cockpit_tui.render.blocks import Block, Copy
from cockpit_tui.render.items import Drawn, item_copy
from cockpit_tui.transcript import MOST_BYTES, Items, Transcript, Transcripts

_BOOKMARKS_KEPT = 200
_ITEMS_KEPT = 600
_LARGE_ITEMS_KEPT = 3  # each is many screens tall, so at most two are in view
_LEAD_IN = 40  # items above a match, which would push it out of view if they came after it
_MOST_HITS = 50_000
_NOT_HERE_YET = [blocks.note("")]


class SessionView(LinesView):
    """Remembers where the reader was in each session."""

    def __init__(self, transcripts: Transcripts, *, id: str | None = None) -> None:
        super().__init__(id=id)
        self.transcripts = transcripts
        self.summary: SessionSummary | None = None
        self.detail: SessionDetail | None = None
        self._bookmarks: dict[int, Bookmark] = {}

    def show(self, summary: SessionSummary | None, detail: SessionDetail | None = None) -> None:
        before = self.summary
        if (summary, detail) == (before, self.detail):
            return
        self.summary, self.detail = summary, detail
        if summary and before and summary.key == before.key:
            self.updated()
            self.changed()
            return
        mark = self._bookmarks.pop(summary.key, None) if summary else None
        self.viewport.mark = mark or Bookmark(following=self.follows)
        if summary:
            self._bookmarks[summary.key] = self.viewport.mark
        if len(self._bookmarks) > _BOOKMARKS_KEPT:
            del self._bookmarks[next(iter(self._bookmarks))]
        self.finder.look_for("")
        self.switched()
        self.updated()
        self.repaint_all()

    def switched(self) -> None:
        """Another session is shown from now on."""

    def updated(self) -> None:
        """The summary or the detail has changed."""

    def transcript_changed(self, awaited: bool) -> None:
        """The shown session's transcript has changed."""

    def on_mount(self) -> None:
        self.transcripts.listeners.append(self._heard)

    def on_unmount(self) -> None:
        self.transcripts.listeners.remove(self._heard)

    def _heard(self, key: int, awaited: bool) -> None:
        if self.summary and key == self.summary.key:
            self.transcript_changed(awaited)


class ItemsView(SessionView):
    """Entries are transcript positions, so a place holds while history is paged in and out."""

    follows = True
    kind: ClassVar[Kind | None] = None

    def __init__(self, transcripts: Transcripts, *, id: str | None = None) -> None:
        super().__init__(transcripts, id=id)
        self._drawn: dict[tuple[int, int], Drawn] = {}
        self._clock: Timer | None = None

    @property
    def transcript(self) -> Transcript | None:
        return self.transcripts.of(self.summary.key) if self.summary else None

    @property
    def items(self) -> Items | None:
        transcript = self.transcript
        if transcript is None:
            return None
        return transcript.tools if self.kind else transcript.everything

    def variant(self, item: Item) -> object:
        """Whatever, beside the item itself, decides how it is drawn."""
        raise NotImplementedError

    def draw_item(self, item: Item, drawn: Drawn) -> list[Block]:
        raise NotImplementedError

    def entry_count(self) -> int:
        return self.transcript.count if self.transcript else 0

    def step(self, entry: int, direction: int) -> int | None:
        items = self.items
        return None if items is None else items.step(min(entry, self.entry_count()), direction)

    def blocks(self, entry: int) -> Sequence[Block]:
        transcript = self.transcript
        if transcript is None or entry >= transcript.count:
            return ()
        items = transcript.tools if self.kind else transcript.everything
        if (item := items.get(entry)) is None:
            if entry in items:
                return ()
            return [blocks.note(items.problem)] if items.problem else _NOT_HERE_YET
        drawn = self._drawn.pop((transcript.key, entry), None) or Drawn(self.changed)
        self._drawn[transcript.key, entry] = drawn
        key = (item.id, item.rev, self.running(item), self.variant(item))
        if drawn.key != key:
            drawn.key, drawn.blocks = key, self.draw_item(item, drawn)
            drawn.weight = items.weight_of(entry)
            self._forget_oldest(drawn)
        return drawn.blocks

    def running(self, item: Item) -> str:
        """How long a tool call of the running turn has been going."""
        if not self._is_running_call(item):
            return ""
        elapsed = self.transcripts.now() - item.at
        return figures.duration(elapsed) if elapsed >= 1000 else ""

    def whole_copy(self, entry: int) -> Copy | None:
        item = self.held(entry)
        return item_copy(item) if item else None

    def held(self, entry: int) -> Item | None:
        return None if self.items is None else self.items.held(entry)

    async def entries_holding(self, text: str) -> Sequence[int]:
        if self.summary is None:
            return ()
        try:
            hits = await self.transcripts.call(Search(text, self.summary.ref, _MOST_HITS))
        except CockpitError as error:
            self.notify(error.message, severity="error", markup=False)
            return ()
        return sorted({hit.position for hit in hits if self.kind in (None, hit.kind)})

    async def uncover(self, entry: int) -> None:
        if (items := self.items) is not None:
            await items.load(max(entry - _LEAD_IN, 0))
            await items.load(entry)
        await asyncio.sleep(0)  # keys are served between the entries of a long search

    def switched(self) -> None:
        if self.transcript and self.summary:
            self.transcript.cwd = self.summary.cwd

    def transcript_changed(self, awaited: bool) -> None:
        if awaited:
            self.paint()
        else:
            self.changed()

    def painted(self, frame: list[Line]) -> None:
        shown = (self.held(entry) for entry in {line.place.entry for line in frame})
        if self._clock is None and any(item and self._is_running_call(item) for item in shown):
            self._clock = self.set_timer(1, self._tick)

    def _forget_oldest(self, newest: Drawn) -> None:
        kept = self._drawn
        if len(kept) > _ITEMS_KEPT:
            del kept[next(iter(kept))]
        large = [place for place in kept if kept[place].is_large] if newest.is_large else []
        gone = large[:-_LARGE_ITEMS_KEPT]
        if sum([drawn.weight for drawn in kept.values()]) > MOST_BYTES:
            gone += list(kept)[: -2 * self.viewport.height - 2]  # all that cannot be near the view
        for place in gone:
            kept.pop(place, None)
        if gone:
            self.forget_rows()

    def _tick(self) -> None:
        self._clock = None
        self.changed()

    def _is_running_call(self, item: Item) -> bool:
        turn = self.summary.turn_id if self.summary else None
        is_current = item.is_job or (turn is not None and item.turn_id == turn)
        return item.kind is Kind.TOOL and is_current and item.is_open
