"""Carry what changed in memory to the store: at once when asked, else in about 0.3 s."""

import asyncio
import json
import logging
import math
import time
from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass, field
from weakref import WeakKeyDictionary, WeakSet

import msgspec

from cockpit_core.agents.keeper_link import KeeperLink
from cockpit_core.config.source import ConfigSource
from cockpit_core.engine import clock
from cockpit_core.engine.bus import Bus
from cockpit_core.engine.session import events
from cockpit_core.engine.session.session import Session
from cockpit_core.engine.session.transcript import added_text
from cockpit_core.engine.tasks import ended
from cockpit_core.model.errors import CockpitError
from cockpit_core.model.items import Direction, Item
from cockpit_core.model.requests import Decision
from cockpit_core.model.sessions import Money
from cockpit_core.store.database import Store
from cockpit_core.store.records import (
    ITEM_OVERHEAD,
    USUAL_LOG_LINE,
    Batch,
    DecisionRow,
    DeletionRow,
    Row,
    SpendRow,
)

logger = logging.getLogger(__name__)

KEEPER_COUNTER = "keeper"  # the number of the last commit, which the keeper knows it by

_DELAY = 0.15
_RETRY = 1.0
_SYNC_WITHIN = 1.0  # for streamed text, which nobody has been promised
# A session that has only streamed can be left for a later commit. They are stored this many at a
# time, so that a request never waits for a hundred others.
_STREAMS_AT_A_TIME = 20
_ROUND = 0.25  # seconds, over which the commits that take all of them are spread
_ALL = 2**30
_LEAST_LOG_BYTES = 16 * 2**20
_MOST_UNSTORED_BYTES = 8 * 2**20  # from one agent; then it is not read until they are stored


@dataclass(slots=True)
class _Unstored:
    """What the store lacks of one session, beside its record and the items that it holds."""

    size: int = 0
    detail: bool = False
    changed: bool = False  # in more than streamed text
    log: list[tuple[int, int, int, Direction, bytes]] = field(default_factory=list)


class _Group:
    """What those who wait for one commit ask of it."""

    job: asyncio.Future[None]

    def __init__(self) -> None:
        self.rows: list[Row] = []
        self.final = self.sync = False
        self.streams = 0  # how many sessions to take of those that have only streamed


class Journal:
    def __init__(
        self,
        bus: Bus,
        store: Store,
        counters: clock.Counters,
        config: ConfigSource,
        keeper: KeeperLink,
    ) -> None:
        self.on_storing: Callable[[Session], None] = lambda _: None
        self.agent_name: Callable[[Session], str] = lambda _: ""  # by which the keeper knows it
        self.problem: str | None = None  # why the last commit failed
        self.written: WeakKeyDictionary[Session, int] = WeakKeyDictionary()  # bytes of items
        self._next: _Group | None = None
        self._unsynced = False
        self._synced_at = 0.0
        self._store = store
        self._counters = counters
        self._config = config
        self._log_limit = 5000
        self._dirty: dict[Session, _Unstored] = {}
        # How much of each streaming item the store has.
        self._streams: WeakKeyDictionary[Session, Item | None] = WeakKeyDictionary()
        self._erased: WeakSet[Session] = WeakSet()  # so that no later commit writes one back
        self._rows: list[Row] = []
        self._due = asyncio.Event()
        self._lock = asyncio.Lock()
        self._keeper = keeper
        self._hurried: asyncio.Task[None] | None = None
        self._hurrying = False  # a commit is on its way, and has not taken its changes yet
        self._hurried_streams = 0
        keeper.on_hurry = self.hurry
        bus.subscribe(events.RequestShown, lambda *_: self.hurry(streams=0))
        bus.subscribe(events.Changed, self._on_changed)
        bus.subscribe(events.Streamed, self._on_streamed)
        bus.subscribe(events.DetailChanged, self._on_detail_changed)
        bus.subscribe(events.Spent, self._on_spent)
        bus.subscribe(events.RequestCancelled, lambda _, e: self.add(DecisionRow(e.decision)))
        bus.subscribe(events.Removed, self._on_removed)

    def log(self, session: Session, direction: Direction, line: bytes, size: int) -> None:
        """A line for the protocol log. `size` is its length before it was cut."""
        record, unstored = session.record, self._note(session)
        record.log_count += 1
        unstored.log.append((record.key, record.log_count, clock.now(), direction, line))
        unstored.size += size + 200
        unstored.changed |= direction == "out"

    def add(self, row: Row) -> None:
        self._rows.append(row)
        self._due.set()

    def add_ruling(
        self, session: Session, shown: str, by: str, *, refused: bool = False, reason: str = ""
    ) -> None:
        """Audit what a rule has decided, with no request from the agent."""
        decision = Decision(
            at=clock.now(),
            request="",
            type="approval",
            session=session.id,
            subagent=session.record.subagent,
            shown=shown,
            resolution="deny" if refused else "auto",
            decider="rule",
            by=by,
            reason=reason,
        )
        self.add(DecisionRow(decision))

    async def commit(
        self, row: Row | None = None, *, final: bool = False, sync: bool = True, streams: int = _ALL
    ) -> None:
        """Store all that has changed. `row` goes with it, and is not tried again on failure.

        All who ask while a commit is being written share the next one, and its sync.
        """
        if (group := self._next) is None:
            group = self._next = _Group()
            group.job = asyncio.ensure_future(self._commit(group))
            group.job.add_done_callback(lambda done: done.cancelled() or done.exception())
        group.rows += [row] if row else []
        group.final |= final
        group.sync |= sync
        group.streams = max(group.streams, streams)
        await asyncio.shield(group.job)

    async def try_commit(self, *, sync: bool = True, streams: int = _ALL) -> None:
        """For what must go on whether the disk takes it or not: a cancel, a reject, a close."""
        with suppress(CockpitError):
            await self.commit(sync=sync, streams=streams)

    def hurry(self, streams: int = _ALL) -> None:
        """Commit at once, with nobody waiting for it."""
        self._hurried_streams = max(self._hurried_streams, streams)
        if not self._hurrying:
            self._hurrying = True
            self._hurried = asyncio.create_task(self.try_commit(streams=0))

    async def hurried(self) -> None:
        """Call before a call returns: a request keeps its id only once it is stored."""
        await ended(self._hurried)

    async def erase(self, session: Session) -> None:
        self._erased.add(session)
        self._counters.next_rev()  # by which the search index knows a backup from before now
        try:
            try:
                await self.commit(DeletionRow(session.key))
            except CockpitError:
                self._store.spend_reserve()
                await self.commit(DeletionRow(session.key))
        except CockpitError:
            self._erased.discard(session)
            raise

    async def room(self, session: Session) -> None:
        """Return once little enough of what the session's agent said waits to be stored."""
        while session.is_open and session in self._dirty:
            if self._dirty[session].size <= _MOST_UNSTORED_BYTES:
                return
            await self.try_commit(sync=False)
            if self.problem or not session.id:
                await asyncio.sleep(_RETRY)

    async def run(self) -> None:
        while True:
            await self._due.wait()
            commits = math.ceil(len(self._dirty) / _STREAMS_AT_A_TIME) or 1
            await asyncio.sleep(_RETRY if self.problem else min(_DELAY, _ROUND / commits))
            try:
                await self.try_commit(sync=False, streams=_STREAMS_AT_A_TIME)
            except Exception:
                logger.exception("A commit failed")

    def _note(self, session: Session) -> _Unstored:
        if (unstored := self._dirty.get(session)) is None:
            unstored = _Unstored()
            if not session.removed:
                self._dirty[session] = unstored
        self._due.set()
        return unstored

    def _on_changed(self, session: Session, _: events.Changed) -> None:
        self._counters.next_rev()
        self._note(session).changed = True

    def _on_streamed(self, session: Session, _: events.Streamed) -> None:
        self._note(session)

    def _on_detail_changed(self, session: Session, _: events.DetailChanged) -> None:
        self._note(session).detail = True

    def _on_spent(self, session: Session, spent: events.Spent) -> None:
        subagent, cost = session.record.subagent, spent.cost
        match self._rows[-1:]:  # a flood of reports of cost must not become a flood of rows
            case [SpendRow(row, name, cost=Money() as before)] if cost and max(row, spent.row) < 0:
                if (name, before.currency) == (subagent, cost.currency):
                    self._rows.pop()
                    cost = Money(before.amount + cost.amount, cost.currency)
        self.add(SpendRow(spent.row, subagent, clock.now(), spent.tokens, cost))

    def _on_removed(self, session: Session, _: events.Removed) -> None:
        self._dirty.pop(session, None)

    async def _commit(self, group: _Group) -> None:
        async with self._lock:
            self._next, final = None, group.final
            sync = group.sync or time.monotonic() - self._synced_at > _SYNC_WITHIN
            self._due.clear()
            self._hurrying, keeper = False, self._keeper
            # A session is stored from the moment that it has an id.
            sessions = [each for each in self._dirty if each.id and each not in self._erased]
            streams, self._hurried_streams = max(group.streams, self._hurried_streams), 0
            left = self._left_for_later(sessions, streams)
            sessions = [each for each in sessions if each not in left]
            has_news = sessions or self._rows or group.rows or keeper.has_staged
            if not (has_news or final or self.problem or (sync and self._unsynced)):
                if self._unsynced:
                    self._due.set()
                return
            with suppress(CockpitError):
                self._log_limit = self._config.current().log_messages
            rows, self._rows = self._rows, []
            taken = {session: self._dirty.pop(session) for session in sessions}
            batch = Batch(
                self._counters.to_store(final=final), rows=[*rows, *group.rows], sync=sync
            )
            batch.log_bytes = max(self._log_limit * USUAL_LOG_LINE, _LEAST_LOG_BYTES)
            for session in sessions:
                self.on_storing(session)
            batch.counters[KEEPER_COUNTER] = keeper.prepare(untrimmed=set(left.values()))
            try:
                written = [self._collect(session, taken[session], batch) for session in sessions]
                await keeper.prepared()
                await self._store.write(batch)
            except Exception as error:
                keeper.apply(stored=False)
                self._rows[:0] = rows
                for session, before in taken.items():  # their log lines are lost, and nothing else
                    unstored = self._note(session)
                    unstored.size += before.size
                    unstored.detail |= before.detail
                    unstored.changed |= before.changed
                self._due.set()
                self._report(str(error))
                raise
            keeper.apply(stored=True)
            self._unsynced = not sync
            if sync:
                self._synced_at = time.monotonic()
            else:
                self._due.set()
            for session, (items, stream) in zip(sessions, written, strict=True):
                self._release(session, items, stream)
            self._report(None)

    def _left_for_later(self, sessions: list[Session], streams: int) -> dict[Session, str]:
        """With their agents' names. The keeper holds on to what those have said until it is stored.

        Whatever is staged for the keeper may concern any session, so then none is left.
        """
        if self._keeper.has_messages:
            return {}
        dirty = self._dirty  # those that have waited longest come first
        later = [each for each in sessions if not (dirty[each].changed or dirty[each].detail)]
        left = {each: name for each in later[streams:] if (name := self.agent_name(each))}
        if left:
            self._due.set()
        return left

    def _collect(
        self, session: Session, unstored: _Unstored, batch: Batch
    ) -> tuple[list[Item], Item | None]:
        key, record, transcript = session.key, session.record, session.transcript
        items = list(transcript.held())
        stream = transcript.stream.item if transcript.stream else None
        written = self.written.get(session, 0)
        for item in items:
            before = self._streams.get(session) if item is stream else None
            text = added_text(before, item) if before else None
            if text is None:
                head = (key, item.position, item.id, str(item.kind), item.at, item.turn_id)
                batch.items.append((*head, item.rev, data := _encode(item.data)))
                written += _most_bytes(data) + ITEM_OVERHEAD
            elif text:
                batch.appends.append((key, item.position, item.rev, text))
                written += _most_bytes(text)
        self.written[session] = written
        record.item_count = transcript.count
        batch.sessions.append((key, record.id, record.native_id, _encode(record)))
        if unstored.detail:
            batch.details.append((key, _encode(session.detail)))
        if unstored.log:
            batch.log += unstored.log[-self._log_limit :]
            batch.log_floors.append((key, record.log_count - self._log_limit))
        return items, stream

    def _release(self, session: Session, items: list[Item], stream: Item | None) -> None:
        self._streams[session] = stream
        for item in items:
            if item is not stream:  # it may have ended meanwhile, and is not yet stored whole
                session.transcript.release(item)
        if not session.is_open and session not in self._dirty:
            session.details.release()

    def _report(self, problem: str | None) -> None:
        if problem != self.problem:
            logger.warning(problem or "The store takes writes again")
            self.problem = problem


def _most_bytes(text: str) -> int:
    return len(text) if text.isascii() else 4 * len(text)


def _encode(value: object) -> str:
    try:
        return msgspec.json.encode(value).decode()
    except UnicodeEncodeError:  # one odd path must not hold up every session's commits for good
        text = json.dumps(msgspec.to_builtins(value), ensure_ascii=False, separators=(",", ":"))
        return text.encode(errors="replace").decode()
