"""Tell watching clients what changed. Each has one push in flight, so a slow one costs nothing."""

import asyncio
from contextlib import suppress
from dataclasses import dataclass

from cockpit_core.engine.mirrors import Backlog
from cockpit_core.engine.parts import Parts
from cockpit_core.engine.peers import Peer
from cockpit_core.engine.session import events
from cockpit_core.engine.session.session import Session
from cockpit_core.engine.session.transcript import added_text
from cockpit_core.engine.waits import WaitersChanged
from cockpit_core.model import commands
from cockpit_core.model.feed import Append, Changes, Settled, TranscriptChange
from cockpit_core.model.hosts import KEYS
from cockpit_core.model.items import Item
from cockpit_core.model.requests import Request
from cockpit_core.store.records import Selection

_LOOK_FOR_PROBLEMS = 0.5
_TAIL = 100  # items sent when a client starts on a transcript
_MOST_ITEMS = 500  # a client that has missed more starts again from the tail


@dataclass
class _Cursor:
    rev: int | None = None  # None until the tail has been sent
    stream: Item | None = None  # as much of the streaming item as the client has


class Feed:
    """What one client has not been told yet."""

    def __init__(self, parts: Parts, peer: Peer) -> None:
        self._registry = parts.registry
        self._history = parts.history
        self._summaries = parts.summaries
        self._counters = parts.counters
        self._parts = parts
        self._peer = peer
        self._due = asyncio.Event()
        self._urgent = asyncio.Event()
        self._first = True
        self._cursors: dict[int, _Cursor] = {}
        self._sessions: set[int] = set()
        self._removed: set[int] = set()
        self._transcripts: set[int] = set()
        self._details: set[int] = set()
        self._requests: dict[str, Request] = {}
        self._known_requests: set[str] = set()
        self._settled: list[Settled] = []
        self._problems: list[str] | None = None
        # Another engine is told of this machine alone, so two that are each other's host get on.
        self.far = None if peer.via else Backlog(parts.mirrors, peer, self._wake)

    def watch(self, keys: tuple[int, ...]) -> None:
        if self.far:
            self.far.watch({key for key in keys if key >= KEYS})
        keys = tuple(key for key in keys if key < KEYS)
        fresh = set(keys) - self._cursors.keys()
        self._cursors = {key: self._cursors.get(key) or _Cursor() for key in keys}
        self._transcripts |= fresh
        self._details |= fresh
        if self._peer.via:  # its clients cannot tell from a first push that one is missing
            self._removed.update(key for key in fresh if not self._registry.get(key))
        self._due.set()

    def session_changed(self, key: int) -> None:
        self._sessions.add(key)
        self.streamed(key)
        self._due.set()

    def detail_changed(self, key: int) -> None:
        if key in self._cursors:
            self._details.add(key)

    def streamed(self, key: int) -> None:
        if key in self._cursors:
            self._transcripts.add(key)
            self._due.set()

    def session_removed(self, key: int) -> None:
        self._sessions.discard(key)
        self._removed.add(key)
        self._due.set()

    def request_changed(self, request: Request) -> None:
        self._requests[request.id] = request
        self._wake(urgent=True)

    def request_settled(self, settled: Settled) -> None:
        self._requests.pop(settled.id, None)
        if settled.id in self._known_requests:
            self._known_requests.remove(settled.id)
            self._settled.append(settled)
            self._due.set()

    async def pause(self, seconds: float | None) -> None:
        """Let streamed text gather, unless someone has something to decide."""
        with suppress(TimeoutError):
            async with asyncio.timeout(seconds):
                await self._urgent.wait()

    async def next(self) -> Changes:
        summaries = self._summaries
        await self._something_changed()
        self._urgent.clear()
        self._due.clear()
        # What has to be read comes first, so that the rest is of one moment.
        first, self._first = self._first, False
        listed = await summaries.of_all(self._registry, self._peer) if first else []
        keys, self._transcripts = self._transcripts, set()
        transcripts = [change for key in keys if (change := await self._transcript(key))]
        rows = {row.key: row for row in listed if row.key not in self._removed}
        rows |= {s.key: summaries.of(s, self._peer) for s in self._existing(self._sessions)}
        requests = summaries.requests() if first else list(self._requests.values())
        self._known_requests.update(request.id for request in requests)
        problems = self._problems_now()
        changes = Changes(
            seq=self._counters.seq,
            reset=first,
            sessions=[rows[key] for key in sorted(rows)],
            removed=list(self._removed),
            requests=requests,
            settled=self._settled,
            details=[session.detail for session in self._existing(self._details)],
            transcripts=transcripts,
            problems=None if problems == self._problems else problems,
        )
        self._sessions, self._removed, self._details = set(), set(), set()
        self._requests, self._settled, self._problems = {}, [], problems
        return self.far.added_to(changes) if self.far else changes

    def _wake(self, urgent: bool) -> None:
        self._due.set()
        if urgent:
            self._urgent.set()

    def _problems_now(self) -> list[str]:
        return self._parts.problems() + (self._parts.mirrors.problems() if self.far else [])

    async def _something_changed(self) -> None:
        while not self._due.is_set():
            try:
                async with asyncio.timeout(_LOOK_FOR_PROBLEMS):
                    await self._due.wait()
            except TimeoutError:  # no event says that a config file was saved
                if self._problems_now() != self._problems:
                    return

    def _existing(self, keys: set[int]) -> list[Session]:
        return [session for key in sorted(keys) if (session := self._registry.get(key))]

    async def _transcript(self, key: int) -> TranscriptChange | None:
        session, cursor = self._registry.get(key), self._cursors.get(key)
        if session is None or cursor is None:
            return None
        transcript, history = session.transcript, self._history
        rev, count = self._counters.seq, transcript.count
        streaming = transcript.stream.item.id if transcript.stream else None
        page, reset = None, False
        if cursor.rev is not None:
            wanted = Selection(since=cursor.rev, stop=count, limit=_MOST_ITEMS)
            page = await history.items(session, wanted)
        if page is None or page.more:
            page = await history.items(session, Selection(stop=count, limit=_TAIL, newest=True))
            cursor.stream, reset = None, True
        items, appends = [], []
        for item in page.items:
            text = added_text(cursor.stream, item) if cursor.stream else None
            if text is None:
                items.append(item)
            elif text:
                appends.append(Append(item.position, item.rev, text))
        if page.items:
            last = page.items[-1]
            grows = last.id == streaming and "text" in last.data["content"][-1]
            still = cursor.stream and cursor.stream.id == streaming and last.id != streaming
            cursor.stream = last if grows else cursor.stream if still else None
        cursor.rev = rev
        if not (items or appends or reset):
            return None
        return TranscriptChange(session=key, count=count, reset=reset, items=items, appends=appends)


class Feeds:
    """Every watching client's feed."""

    def __init__(self, parts: Parts) -> None:
        self.by_peer: dict[Peer, Feed] = {}
        self.handlers = {commands.Watch: self._watch}
        self._parts = parts
        parts.bus.subscribe(events.Streamed, self._on_streamed)
        for kind in (
            events.Changed,
            events.DetailChanged,
            events.Removed,
            events.RequestShown,
            events.RequestSettled,
            WaitersChanged,
        ):
            parts.bus.subscribe(kind, self._on_event)

    def of(self, peer: Peer) -> Feed:
        if peer not in self.by_peer:
            self.by_peer[peer], peer.watching = Feed(self._parts, peer), True
        return self.by_peer[peer]

    def leave(self, peer: Peer) -> None:
        if (feed := self.by_peer.pop(peer, None)) and feed.far:
            self._parts.mirrors.follow(feed.far, following=False)

    async def _watch(self, peer: Peer, command: commands.Watch) -> None:
        self.of(peer).watch(command.sessions)

    def _on_streamed(self, session: Session, _: events.Streamed) -> None:
        for feed in self.by_peer.values():
            feed.streamed(session.key)

    def _on_event(self, session: Session, event: events.Event) -> None:
        for feed in self.by_peer.values():
            match event:
                case events.DetailChanged():
                    feed.detail_changed(session.key)
                case events.Removed():
                    feed.session_removed(session.key)
                case events.RequestShown(request):
                    feed.request_changed(request)
                case events.RequestSettled(settled):
                    feed.request_settled(settled)
                case _:
                    feed.session_changed(session.key)
