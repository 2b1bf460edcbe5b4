"""Answer the commands that only read, from the store overlaid with what is still in memory."""

import asyncio
import os
from collections.abc import AsyncIterator, Iterable
from datetime import datetime
from typing import TYPE_CHECKING

from msgspec.structs import replace

from cockpit_core.engine.peers import Peer
from cockpit_core.engine.session import Session
from cockpit_core.model import commands, results
from cockpit_core.model.errors import CockpitError, Code
from cockpit_core.model.items import Item, Kind, LogLine
from cockpit_core.model.requests import Decision, Request
from cockpit_core.model.results import Page
from cockpit_core.model.sessions import Role, SessionSummary
from cockpit_core.store import queries
from cockpit_core.store.records import Selection

if TYPE_CHECKING:
    from cockpit_core.engine.engine import Engine

_LARGEST = 2**62  # SQLite's integers end soon after
_SUMMARIES_AT_ONCE = 200


class Reading:
    def __init__(self, engine: "Engine") -> None:
        self._engine = engine

    async def items(self, session: Session, wanted: Selection) -> Page:
        transcript = session.transcript
        held = [item for item in transcript.held() if _selects(wanted, item)]
        page = Page([], False)
        if wanted.since < transcript.released_rev:
            page = await self._engine.store.read(queries.items, session.key, wanted)
        merged = {item.position: item for item in page.items}
        for item in held:
            # Past the end of a page that was cut, the store has items that we did not get.
            if page.more and page.items and _is_beyond(item, page, wanted):
                continue
            if item.position not in merged or merged[item.position].rev < item.rev:
                merged[item.position] = item
        found = [merged[position] for position in sorted(merged)]
        extra = max(0, len(found) - wanted.limit)
        return Page(
            found[extra:] if wanted.newest else found[: wanted.limit], page.more or extra > 0
        )

    async def sessions(self, peer: Peer, command: commands.Sessions) -> list[SessionSummary]:
        engine = self._engine
        engine.recovery.import_folders()
        found: Iterable[Session] = engine.sessions
        if command.cwd is not None:
            cwd = os.path.normpath(os.path.join(peer.cwd, command.cwd))
            found = engine.sessions.where(lambda record: record.cwd == cwd, cwd=cwd)
        rows = await self.summaries(peer, found)
        rows = [row for row in rows if row.id or peer.role is not Role.CALLER]
        return sorted(rows, key=lambda row: (row.last_at, row.key), reverse=True)

    async def summaries(self, peer: Peer, sessions: Iterable[Session]) -> list[SessionSummary]:
        """With pauses, so that a long history holds up no agent."""
        rows = []
        for session in sessions:
            rows.append(self._engine.summary(session, peer))
            if len(rows) % _SUMMARIES_AT_ONCE == 0:
                await asyncio.sleep(0)
        return rows

    async def status(self, peer: Peer, command: commands.GetStatus) -> results.Status:
        return self._status(peer, self._engine.sessions.find(peer, command.session))

    async def pending(self, _peer: Peer, _command: commands.Pending) -> list[Request]:
        return self.requests()

    def requests(self) -> list[Request]:
        sessions = self._engine.sessions.open.values()
        found = [pending.request for session in sessions for pending in session.pending.values()]
        return sorted(found, key=lambda request: request.at)

    async def snapshot(self, peer: Peer, command: commands.Snapshot) -> results.Snapshots:
        engine = self._engine
        if command.session is None:
            owner = engine.sessions.owner_for(peer)
            chosen = [s for s in engine.sessions.open.values() if s.id and s.owner is owner]
        else:
            chosen = [engine.sessions.find(peer, command.session)]
        engine.waiting.acknowledge(peer, command.ack)
        seq = engine.counters.seq
        reset = command.since is None or command.server_id != engine.server_id
        since = 0 if reset else bounded(command.since or 0)
        limit, snapshots = bounded(command.limit), []
        for session in chosen:
            status = self._status(peer, session)
            notifications = engine.waiting.notifications(peer, session)
            # While it was closed it was in no snapshot, so a client may hold none of its items.
            known = since if since >= session.opened_rev else 0
            wanted = Selection(since=known, kinds=command.kinds, start=bounded(command.start))
            if command.last is not None:
                first = await self._start_of_last(session, wanted, bounded(command.last))
                wanted = replace(wanted, start=first)
            page = await self.items(session, replace(wanted, limit=limit))
            snapshots.append(results.SessionSnapshot(status, notifications, page))
        return results.Snapshots(engine.server_id, seq, reset, tuple(snapshots))

    async def item(self, peer: Peer, command: commands.GetItem) -> Item:
        session = self._engine.sessions.find(peer, command.session)
        pending = session.pending.get(command.id)  # a request's id names its item too
        if (item := session.transcript.find(pending.item_id if pending else command.id)) is None:
            message = f"Session {session.id} has no item {command.id[:200]!r}. `snapshot` has ids."
            raise CockpitError(Code.ITEM_NOT_FOUND, message)
        return item

    async def history(self, peer: Peer, command: commands.History) -> Page:
        wanted = Selection(
            start=bounded(command.start),
            stop=None if command.stop is None else bounded(command.stop),
            kinds=command.kinds,
            limit=bounded(command.limit),
            newest=command.newest,
        )
        return await self.items(self._engine.sessions.find(peer, command.session), wanted)

    async def protocol_log(self, peer: Peer, command: commands.ProtocolLog) -> list[LogLine]:
        key = self._engine.sessions.find(peer, command.session).key
        await self._engine.journal.try_commit()
        bounds = (command.after, _LARGEST if command.before is None else command.before)
        after, before, limit = map(bounded, (*bounds, command.limit))
        return await self._engine.store.read(queries.log, key, after, before, limit)

    async def audit(self, peer: Peer, command: commands.Audit) -> list[Decision]:
        engine, name, limit = self._engine, command.session, bounded(command.limit)
        await engine.journal.try_commit()
        # By its full id first, because the session may have been deleted.
        found = await engine.store.read(queries.decisions, name, limit)
        if name and not found:
            session_id = engine.sessions.find(peer, name).id
            return await engine.store.read(queries.decisions, session_id or name, limit)
        return found

    async def spending(self, _peer: Peer, _command: commands.GetSpending) -> results.Spending:
        midnight = datetime.now().replace(hour=0, minute=0, second=0, microsecond=0)
        await self._engine.journal.try_commit()
        return await self._engine.store.scan(queries.spending, int(midnight.timestamp() * 1000))

    def _status(self, peer: Peer, session: Session) -> results.Status:
        requests = tuple(pending.request for pending in session.pending.values())
        return results.Status(
            self._engine.summary(session, peer), replace(session.detail), requests
        )

    async def _start_of_last(self, session: Session, wanted: Selection, count: int) -> int:
        """The position of the first of the last `count` items that are wanted."""
        first = session.transcript.count
        while count > 0:
            tail = replace(wanted, stop=first, limit=min(count, 1000), newest=True)
            page = await self.items(session, tail)
            first, count = page.items[0].position if page.items else first, count - len(page.items)
            if not page.more:
                break
        return first

    async def of_turn(
        self, session: Session, turn_id: int, kinds: tuple[Kind, ...]
    ) -> AsyncIterator[Item]:
        prompt = session.transcript.find(f"prompt:{turn_id}")
        wanted = Selection(start=prompt.position if prompt else 0, kinds=kinds, turn_id=turn_id)
        while True:
            page = await self.items(session, wanted)
            for item in page.items:
                yield item
            if not page.more:
                return
            wanted = replace(wanted, start=page.items[-1].position + 1)


def bounded(number: int) -> int:
    """A client's number, as one that the store can take."""
    return min(max(number, 0), _LARGEST)


def _selects(wanted: Selection, item: Item) -> bool:
    return (
        item.rev > wanted.since
        and wanted.start <= item.position
        and (wanted.stop is None or item.position < wanted.stop)
        and (wanted.kinds is None or item.kind in wanted.kinds)
        and wanted.turn_id in (None, item.turn_id)
    )


def _is_beyond(item: Item, page: Page, wanted: Selection) -> bool:
    if wanted.newest:
        return item.position < page.items[0].position
    return item.position > page.items[-1].position
