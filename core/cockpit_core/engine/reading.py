"""Answer the commands that only read, from the store overlaid with what is still in memory."""

import asyncio
import os
import re
from collections.abc import AsyncIterator, Iterable
from datetime import datetime
from typing import TYPE_CHECKING

from msgspec.structs import replace

from cockpit_core.engine.peers import Peer
from cockpit_core.engine.session import Session
from cockpit_core.model import commands, results
from cockpit_core.model.calls import ToolCall
from cockpit_core.model.errors import CockpitError, Code, Failure
from cockpit_core.model.items import Item, Kind, LogLine
from cockpit_core.model.limits import OUTPUT_PAGE_CHARACTERS
from cockpit_core.model.loose import as_text
from cockpit_core.model.requests import Decision, Request
from cockpit_core.model.results import Hit, Page, TurnResult
from cockpit_core.model.sessions import Role, SessionSummary, TurnEnd
from cockpit_core.model.text import one_line
from cockpit_core.store import queries
from cockpit_core.store.records import Selection

if TYPE_CHECKING:
    from cockpit_core.engine.engine import Engine

_LARGEST = 2**62  # SQLite's integers end soon after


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

    def turn_end(self, session: Session, turn_id: int) -> TurnEnd | None:
        if (item := session.transcript.find(f"turn:{turn_id}")) is None:
            return None
        data = item.data
        error = Failure(Code(data["code"]), data["error"]) if data["code"] else None
        changed = tuple(data.get("changed_files", ()))
        return TurnEnd(turn_id, data["outcome"], data["stopReason"], error, changed)

    async def result(
        self, session: Session, turn_id: int | None = None, offset: int = 0
    ) -> TurnResult:
        """A finished turn, by default the last, once its end is on the disk."""
        if turn_id is None and session.record.last_turn:
            turn_id = session.record.last_turn.id
        if turn_id is None:
            return TurnResult(status="done", session=session.id, output="")
        if session.finishing and not session.finishing.done():
            await asyncio.wait([session.finishing])
        if (end := self.turn_end(session, turn_id)) is None:
            problem = "is still running" if turn_id == session.turn_id else "is not one of its own"
            message = f"Turn {turn_id} of {session.id} {problem}. Leave it out to get the last."
            raise CockpitError(Code.ITEM_NOT_FOUND, message)
        stop, seen, kept = offset + OUTPUT_PAGE_CHARACTERS, 0, []
        # A turn that only carried a rejection's reason goes on from the earlier ones.
        item = session.transcript.find(f"turn:{turn_id}")
        chain = [*(item.data.get("earlier_turns", ()) if item else ()), turn_id]
        ends = filter(None, (self.turn_end(session, each) for each in chain))
        changed = tuple(sorted({path for each in ends for path in each.changed_files}))
        async for text in self._reply(session, chain):
            kept.append(text[max(0, offset - seen) : max(0, stop - seen)])
            if (seen := seen + len(text)) > stop:
                break
        return TurnResult(
            status="done",
            session=session.id,
            turn_id=turn_id,
            outcome=end.outcome,
            stop_reason=end.stop_reason,
            output="".join(kept),
            next_offset=stop if seen > stop else None,
            error=end.error,
            changed_files=changed,
            worktree=session.record.worktree,
        )

    async def output(self, peer: Peer, command: commands.Output) -> TurnResult:
        session = self._engine.sessions.find(peer, command.session)
        return await self.result(session, command.turn_id, _bounded(command.offset))

    async def sessions(self, peer: Peer, command: commands.Sessions) -> list[SessionSummary]:
        engine = self._engine
        engine.recovery.import_folders()
        found: Iterable[Session] = engine.sessions
        if command.cwd is not None:
            cwd = os.path.normpath(os.path.join(peer.cwd, command.cwd))
            found = engine.sessions.where(lambda record: record.cwd == cwd, cwd=cwd)
        rows = [engine.summary(s, peer) for s in found if s.id or peer.role is not Role.CALLER]
        return sorted(rows, key=lambda row: (row.last_at, row.key), reverse=True)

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
        since = 0 if reset else _bounded(command.since or 0)
        limit, snapshots = _bounded(command.limit), []
        for session in chosen:
            status = self._status(peer, session)
            notifications = engine.waiting.notifications(peer, session)
            # While it was closed it was in no snapshot, so a client may hold none of its items.
            known = since if since >= session.opened_rev else 0
            wanted = Selection(since=known, kinds=command.kinds, start=_bounded(command.start))
            if command.last is not None:
                first = await self._start_of_last(session, wanted, _bounded(command.last))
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
            start=_bounded(command.start),
            stop=None if command.stop is None else _bounded(command.stop),
            kinds=command.kinds,
            limit=_bounded(command.limit),
            newest=command.newest,
        )
        return await self.items(self._engine.sessions.find(peer, command.session), wanted)

    async def protocol_log(self, peer: Peer, command: commands.ProtocolLog) -> list[LogLine]:
        key = self._engine.sessions.find(peer, command.session).key
        await self._engine.journal.try_commit()
        bounds = (command.after, _LARGEST if command.before is None else command.before)
        after, before, limit = map(_bounded, (*bounds, command.limit))
        return await self._engine.store.read(queries.log, key, after, before, limit)

    async def search(self, peer: Peer, command: commands.Search) -> list[Hit]:
        engine = self._engine
        if not command.text.strip():
            return []
        if command.session is None:
            order = sorted((-session.record.active_at, session.key) for session in engine.sessions)
            chosen: Iterable[Session] = filter(None, (engine.sessions.get(key) for _, key in order))
        else:
            chosen = [engine.sessions.find(peer, command.session)]
        pattern = re.compile(re.escape(command.text[:1000]), re.IGNORECASE)
        hits: list[Hit] = []
        for session in chosen:
            if (room := _bounded(command.limit) - len(hits)) <= 0:
                break

            def match(item: Item, key: int = session.key) -> Hit | None:
                return _hit(key, item, pattern)

            held = [hit for item in session.transcript.held() if (hit := match(item))]
            stored = await engine.store.scan(queries.search, session.key, command.text, match, room)
            found = {hit.position: hit for hit in (*stored, *held)}
            hits += [found[position] for position in sorted(found, reverse=True)[:room]]
        return hits

    async def audit(self, peer: Peer, command: commands.Audit) -> list[Decision]:
        engine, name, limit = self._engine, command.session, _bounded(command.limit)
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

    async def _reply(self, session: Session, turns: list[int]) -> AsyncIterator[str]:
        started = False
        for turn_id in turns:
            async for item in self.of_turn(session, turn_id, (Kind.MESSAGE,)):
                if (text := item.text) and "child_session" not in item.data:
                    if started and not item.data.get("continues"):
                        yield "\n\n"
                    yield text
                    started = True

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


def _bounded(number: int) -> int:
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


def _hit(key: int, item: Item, pattern: re.Pattern[str]) -> Hit | None:
    if item.kind is Kind.TOOL:
        call = ToolCall.of(item.data)
        texts = [call.title, call.command, *call.paths, call.output]
        texts += [text for diff in call.diffs for text in (diff.new, diff.old or "")]
    else:
        fields = ("title", "description", "message", "error", "reason")
        texts = [item.text, *(as_text(item.data.get(name)) for name in fields)]
    for text in texts:
        if found := pattern.search(text):
            excerpt = one_line(text[max(0, found.start() - 40) : found.end() + 80])
            return Hit(key, item.position, str(item.kind), item.at, excerpt)
    return None
