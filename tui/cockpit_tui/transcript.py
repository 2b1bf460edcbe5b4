"""The cockpit's bounded copy of transcripts: the feed brings the tail, `History` the rest."""

import asyncio
import time
from bisect import bisect_left
from collections.abc import Awaitable, Callable
from typing import Protocol, TypeVar

import msgspec

from cockpit_core.model.commands import Command, History
from cockpit_core.model.errors import CockpitError
from cockpit_core.model.feed import TranscriptChange
from cockpit_core.model.items import Item, Kind
from cockpit_tui.stretches import Stretches

R = TypeVar("R")

PAGE = 150
MOST_ITEMS = 1200
MOST_BYTES = 12 * 2**20  # beside what is in view
_TAIL_BYTES = 2**20
_HEAVY_PAGE = 20
_MOST_STREAMS = 50
_OPEN_STREAMS = 4
_MOST_SESSIONS = 24
_WHOLE_SESSIONS = 3  # the others keep only their tail, which shows at once on a return
_LOOK_AHEAD = 60
_SCREENFUL = 100  # items
_STREAMED = (Kind.MESSAGE, Kind.THOUGHT, Kind.USER_MESSAGE, Kind.COMPACTION, Kind.SESSION_MESSAGE)

Listener = Callable[[int, bool], None]  # a session's key, and whether someone waits to see it


class Call(Protocol):
    def __call__(self, command: Command[R], /) -> Awaitable[R]: ...


class Items:
    """Those items of one session, or of one kind in it, that lie near what is being read."""

    def __init__(self, transcript: "Transcript", kind: Kind | None = None) -> None:
        self.problem = ""  # why the last page did not come
        self._transcript = transcript
        self._kind = kind
        self._held: dict[int, Item] = {}
        self._weights: dict[int, int] = {}  # the bytes of each that is held
        self._heavy = False  # they did not all fit, so only what is asked for is fetched
        self._read: set[int] = set()  # since they were last weighed down
        self._spared: set[int] = set()
        self._order: list[int] | None = None
        self._known = Stretches()
        self._fresh = Stretches()  # the known positions that the feed is keeping up to date
        self._focus = 0
        self._loading: asyncio.Task[None] | None = None

    def __len__(self) -> int:
        return len(self._held)

    def __contains__(self, position: int) -> bool:
        """Whether it is known what is at `position`, even if that is of another kind."""
        return position in self._known

    def held(self, position: int) -> Item | None:
        return self._held.get(position)

    def weight_of(self, position: int) -> int:
        return self._weights.get(position, 0)

    def get(self, position: int) -> Item | None:
        """The item if it is here. What is missing or stale, at or near it, is sent for."""
        self._focus, reach = position, 0 if self._heavy else _LOOK_AHEAD
        self._read.add(position)
        for direction in (-1, 1):
            missing = self._fresh.beyond(position, direction)
            if abs(missing - position) <= reach and 0 <= missing < self._transcript.count:
                self._send_for(missing)
        return self._held.get(position)

    async def load(self, position: int) -> None:
        self._focus = position
        self._read.add(position)
        if self._loading:
            await asyncio.wait([self._loading])
        if position not in self._fresh:
            await asyncio.wait([self._send_for(position)])

    def step(self, position: int, direction: int) -> int | None:
        """The next position that holds an item, or that is not known yet."""
        near = position + direction
        if near in self._known and near not in self._held:
            order = self._sorted()
            index = bisect_left(order, near) - (direction < 0)
            places = [self._known.beyond(near, direction), *order[max(index, 0) : index + 1]]
            near = min(places) if direction > 0 else max(places)
        return near if 0 <= near < self._transcript.count else None

    def put(self, items: list[Item]) -> None:
        for item in items:
            at, held = item.position, self._held.get(item.position)
            if self._kind not in (None, item.kind):
                self._let_go(at)
            elif not (held and held.rev > item.rev and at in self._fresh):
                self._held[at], self._weights[at] = item, len(msgspec.json.encode(item))
            self._mark(at, at + 1)
        if len(self._held) > MOST_ITEMS:
            self._trim()
        if sum(self._weights.values()) > MOST_BYTES:
            self._heavy, self._spared, self._read = True, self._read or self._spared, set()
            self._shed(MOST_BYTES // 2, self._focus, self._spared)

    def expire(self) -> None:
        """Go on showing what is held, so that nothing flickers, until it has come again."""
        self._fresh = Stretches()

    def keep_tail(self) -> None:
        if len(self._held) > PAGE:
            self.drop(0, self._sorted()[-PAGE])
        self._shed(_TAIL_BYTES, self._transcript.count, set())
        self._heavy, self._read, self._spared = False, set(), set()

    def drop(self, start: int, stop: int) -> None:
        self._mark(start, stop, inside=False)
        self._read = {at for at in self._read if not start <= at < stop}
        for at in [at for at in self._held if start <= at < stop]:
            self._let_go(at)

    def _let_go(self, position: int) -> None:
        self._held.pop(position, None)
        self._weights.pop(position, None)

    def _shed(self, most: int, centre: int, spared: set[int]) -> None:
        """Drop items, the furthest from `centre` first, until the rest weigh `most` bytes."""
        if (excess := sum(self._weights.values()) - most) <= 0:
            return
        for at in sorted(self._held.keys() - spared, key=lambda at: -abs(at - centre)):
            excess -= self._weights[at]
            self._let_go(at)
            self._mark(at, at + 1, inside=False)
            if excess <= 0:
                return

    def _mark(self, start: int, stop: int, inside: bool = True) -> None:
        self._known.mark(start, stop, inside)
        self._fresh.mark(start, stop, inside)
        self._order = None

    def _sorted(self) -> list[int]:
        if self._order is None:
            self._order = sorted(self._held)
        return self._order

    def _trim(self) -> None:
        order, reach = self._sorted(), MOST_ITEMS // 4
        focus = bisect_left(order, self._focus)
        if focus > reach:
            self.drop(0, order[focus - reach])
        if focus + reach < len(order) - PAGE:
            self.drop(order[focus + reach], order[-PAGE])

    def _send_for(self, position: int) -> "asyncio.Task[None]":
        if self._loading is None or self._loading.done():
            self._loading = asyncio.create_task(self._fetch(position))
        return self._loading

    async def _fetch(self, position: int) -> None:
        transcript = self._transcript
        resets, count = transcript.resets, transcript.count
        backwards = position + 1 in self._fresh or position + 1 == count
        start, stop = (0, position + 1) if backwards else (position, count)
        kinds = (self._kind,) if self._kind else None
        limit = _HEAVY_PAGE if self._heavy else PAGE
        try:
            page = await transcript.call(
                History(f"#{transcript.key}", start, stop, kinds, limit, newest=backwards)
            )
        except CockpitError as error:
            # Told once: each repaint asks again, so telling every time would never rest.
            if self.problem != error.message:
                self.problem = error.message
                transcript.tell(True)
            return
        self.problem = ""
        if resets == transcript.resets:
            if page.more and page.items and backwards:
                start = page.items[0].position
            elif page.more and page.items:
                stop = page.items[-1].position + 1
            for at in [at for at in self._held if start <= at < stop and at not in self._fresh]:
                self._let_go(at)
            self._mark(start, stop)
            self.put([transcript.streams.get(item.position, item) for item in page.items])
        transcript.tell(True)


class Transcript:
    def __init__(self, key: int, call: Call, listeners: list[Listener]) -> None:
        self.key = key
        self.call = call
        self.cwd = ""  # which its paths are shown relative to
        self.count = 0
        self.resets = 0  # none until the feed has sent its tail
        self.everything = Items(self)
        self.tools = Items(self, Kind.TOOL)
        # An append extends the text that the feed sent, which a fetched copy may be ahead of.
        self.streams: dict[int, Item] = {}
        self._listeners = listeners

    def apply(self, change: TranscriptChange) -> None:
        if change.reset:
            self.resets += 1
            self.streams.clear()
            self._drop(change.count, self.count)
            self.everything.expire()
            self.tools.expire()
        self.count = change.count
        for item in change.items:
            if item.kind in _STREAMED:
                self._keep_streaming(item)
        self.everything.put(change.items)
        self.tools.put(change.items)
        for append in change.appends:
            if stream := self.streams.get(append.position):
                stream.append(append.text)
                stream.rev = append.rev
                self._keep_streaming(stream)
                self.everything.put([stream])
            else:
                self._drop(append.position, append.position + 1)
        # What was too heavy to hold is not kept here either. An append to it has it fetched.
        for position in list(self.streams)[:-_OPEN_STREAMS]:
            if position not in self.everything:
                del self.streams[position]
        self.tell(change.reset)

    def tell(self, awaited: bool) -> None:
        for listener in list(self._listeners):
            listener(self.key, awaited)

    def _keep_streaming(self, item: Item) -> None:
        self.streams.pop(item.position, None)
        self.streams[item.position] = item
        if len(self.streams) > _MOST_STREAMS:
            del self.streams[next(iter(self.streams))]

    def _drop(self, start: int, stop: int) -> None:
        self.everything.drop(start, stop)
        self.tools.drop(start, stop)


class Transcripts:
    """What every pane draws from: the recent transcripts, the engine, the time and the names."""

    def __init__(
        self,
        call: Call,
        *,
        now: Callable[[], float] = lambda: time.time() * 1000,
        name_of: Callable[[str], str] = lambda session_id: session_id,
    ) -> None:
        self.call = call
        self.now = now
        self.name_of = name_of
        self.listeners: list[Listener] = []
        self._recent: dict[int, Transcript] = {}

    def of(self, key: int) -> Transcript:
        recent = self._recent
        if next(reversed(recent), None) != key:
            kept = recent.pop(key, None)
            recent[key] = kept or Transcript(key, self.call, self.listeners)
            if len(recent) > _MOST_SESSIONS:
                del recent[next(iter(recent))]
            for older in list(recent.values())[:-_WHOLE_SESSIONS]:
                older.streams.clear()
                older.everything.keep_tail()
                older.tools.keep_tail()
        return recent[key]

    def apply(self, change: TranscriptChange) -> None:
        self.of(change.session).apply(change)

    async def warm(self, *keys: int | None) -> None:
        """Fetch the end of sessions that may be chosen next, so that they show at once."""
        for key in keys:
            if key is None or key in self._recent:
                continue
            try:
                page = await self.call(History(f"#{key}", limit=_SCREENFUL, newest=True))
            except CockpitError:
                return
            if page.items and key not in self._recent:
                transcript = Transcript(key, self.call, self.listeners)
                transcript.count = page.items[-1].position + 1
                transcript.everything.put(page.items)
                transcript.tools.put(page.items)
                others = list(self._recent.items())[1 - _MOST_SESSIONS :]
                self._recent = {key: transcript, **dict(others)}

    def forget(self, key: int) -> None:
        self._recent.pop(key, None)
