"""Carry what changed in memory to the store: at once when asked, else within 250 ms."""

import asyncio
import json
import logging
from collections.abc import Callable
from contextlib import suppress

import msgspec

from cockpit_core.engine.clock import Counters
from cockpit_core.engine.session import Session
from cockpit_core.engine.transcript import added_text
from cockpit_core.model.errors import CockpitError
from cockpit_core.model.items import Item
from cockpit_core.store.database import Store
from cockpit_core.store.records import Batch, Row

logger = logging.getLogger(__name__)

_DELAY = 0.15  # leaves room for the write within the promised 250 ms
_RETRY = 1.0
_MOST_UNSTORED_BYTES = 8 * 2**20  # from one agent; then it is not read until they are stored


def _encode(value: object) -> str:
    try:
        return msgspec.json.encode(value).decode()
    except UnicodeEncodeError:  # one odd path must not hold up every session's commits for good
        text = json.dumps(msgspec.to_builtins(value), ensure_ascii=False, separators=(",", ":"))
        return text.encode(errors="replace").decode()


class Journal:
    def __init__(self, store: Store, counters: Counters, on_problem: Callable[[], None]) -> None:
        self.problem: str | None = None  # why the last commit failed
        self.log_limit = 5000
        self._store = store
        self._counters = counters
        self._on_problem = on_problem
        self._dirty: set[Session] = set()
        self._rows: list[Row] = []
        self._unstored: dict[Session, int] = {}
        self._due = asyncio.Event()
        self._lock = asyncio.Lock()

    def note(self, session: Session, size: int = 0) -> None:
        self._dirty.add(session)
        self._unstored[session] = self._unstored.get(session, 0) + size
        self._due.set()

    def add(self, row: Row) -> None:
        self._rows.append(row)
        self._due.set()

    def forget(self, session: Session) -> None:
        self._dirty.discard(session)
        self._unstored.pop(session, None)

    async def commit(self, row: Row | None = None, *, final: bool = False) -> None:
        """Store all that has changed. `row` goes with it, and is not tried again on failure."""
        job = asyncio.ensure_future(self._commit(row, final))
        job.add_done_callback(lambda done: done.cancelled() or done.exception())
        await asyncio.shield(job)

    async def try_commit(self) -> None:
        """For what must go on whether the disk takes it or not: a cancel, a reject, a close."""
        with suppress(CockpitError):
            await self.commit()

    async def room(self, session: Session) -> None:
        while self._unstored.get(session, 0) > _MOST_UNSTORED_BYTES and session.is_open:
            await self.try_commit()
            if self.problem or not session.id:
                await asyncio.sleep(_RETRY)

    async def run(self) -> None:
        while True:
            await self._due.wait()
            await asyncio.sleep(_RETRY if self.problem else _DELAY)
            try:
                await self.try_commit()
            except Exception:
                logger.exception("A commit failed")

    async def _commit(self, row: Row | None, final: bool) -> None:
        async with self._lock:
            self._due.clear()
            # A session is stored from the moment that it has an id.
            sessions = [session for session in self._dirty if session.id and not session.erased]
            if not (sessions or self._rows or row or final or self.problem):
                return
            rows, self._rows = self._rows, []
            self._dirty.difference_update(sessions)
            sizes = {session: self._unstored.pop(session, 0) for session in sessions}
            batch = Batch(self._counters.to_store(final=final), rows=[*rows, row] if row else rows)
            try:
                written = [self._collect(session, batch) for session in sessions]
                await self._store.write(batch)
            except Exception as error:
                self._rows[:0] = rows
                for session in sessions:
                    session.detail_changed = session.cached_detail is not None
                    self.note(session, sizes[session])
                self._due.set()
                self._report(str(error))
                raise
            for session, (items, stream) in zip(sessions, written, strict=True):
                self._release(session, items, stream)
            self._report(None)

    def _collect(self, session: Session, batch: Batch) -> tuple[list[Item], Item | None]:
        key, record, transcript = session.key, session.record, session.transcript
        items = list(transcript.held())
        stream = transcript.stream.item if transcript.stream else None
        for item in items:
            before = session.stored_stream if item is stream else None
            text = added_text(before, item) if before else None
            if text is None:
                head = (key, item.position, item.id, str(item.kind), item.at, item.turn_id)
                batch.items.append((*head, item.rev, _encode(item.data)))
            elif text:
                batch.appends.append((key, item.position, item.rev, text))
        record.item_count = transcript.count
        batch.sessions.append((key, record.id, record.native_id, _encode(record)))
        if session.detail_changed:
            session.detail_changed = False
            batch.details.append((key, _encode(session.detail)))
        if session.log:  # a failed commit loses these lines, and nothing else
            batch.log += session.log[-self.log_limit :]
            batch.log_floors.append((key, record.log_count - self.log_limit))
            session.log = []
        return items, stream

    def _release(self, session: Session, items: list[Item], stream: Item | None) -> None:
        session.stored_stream = stream
        for item in items:
            session.transcript.release(item)
        if not session.is_open and not session.detail_changed:
            session.cached_detail = None

    def _report(self, problem: str | None) -> None:
        if problem != self.problem:
            logger.warning(problem or "The store takes writes again")
            self.problem = problem
            self._on_problem()
