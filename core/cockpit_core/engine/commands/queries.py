"""Answer the commands that only read."""

import os
from collections.abc import Iterable

from msgspec.structs import replace

from cockpit_core.engine import recovery
from cockpit_core.engine.commands import terms, waiting
from cockpit_core.engine.parts import Parts
from cockpit_core.engine.peers import Peer
from cockpit_core.engine.session.session import Session
from cockpit_core.model import commands, results
from cockpit_core.model.errors import CockpitError, Code
from cockpit_core.model.items import Item, LogLine
from cockpit_core.model.limits import OUTPUT_PAGE_CHARACTERS
from cockpit_core.model.record import SessionRecord
from cockpit_core.model.requests import Decision, Request
from cockpit_core.model.results import Page
from cockpit_core.model.sessions import Role, SessionSummary
from cockpit_core.store import queries
from cockpit_core.store.records import Selection
from cockpit_core.views import figures

_LARGEST = 2**62  # SQLite's integers end soon after


async def sessions(parts: Parts, peer: Peer, command: commands.Sessions) -> list[SessionSummary]:
    recovery.import_npm_sessions(parts)
    found: Iterable[Session] = parts.registry
    if command.cwd is not None:
        cwd = os.path.normpath(os.path.join(peer.cwd, command.cwd))
        found = parts.registry.where(lambda record: record.cwd == cwd, cwd=cwd)
    await terms.look_again(parts, peer, parts.registry.where(_has_passed, status="passed"))
    rows = await parts.summaries.of_all(found, peer)
    rows = [row for row in rows if row.id or peer.role is not Role.CALLER]
    return sorted(rows, key=lambda row: (row.last_at, row.key), reverse=True)


async def status(parts: Parts, peer: Peer, command: commands.GetStatus) -> results.Status:
    session = parts.registry.find(peer, command.session)
    await terms.look_again(parts, peer, [session])
    return _status(parts, peer, session)


async def pending(parts: Parts, _peer: Peer, _command: commands.Pending) -> list[Request]:
    return parts.summaries.requests()


async def snapshot(parts: Parts, peer: Peer, command: commands.Snapshot) -> results.Snapshots:
    if command.session is None:
        owner = peer.as_owner
        chosen = [s for s in parts.registry.open.values() if s.id and s.ownership.owner == owner]
    else:
        chosen = [parts.registry.find(peer, command.session)]
    waiting.acknowledge(parts, peer, command.ack)
    seq = parts.counters.seq
    reset = command.since is None or command.server_id != parts.server_id
    since = 0 if reset else bounded(command.since or 0)
    limit, snapshots = bounded(command.limit), []
    for session in chosen:
        status = _status(parts, peer, session)
        notifications = waiting.notifications(parts, peer, session)
        # While it was closed it was in no snapshot, so a client may hold none of its items.
        known = since if since >= session.opened_rev else 0
        wanted = Selection(since=known, kinds=command.kinds, start=bounded(command.start))
        if command.last is not None:
            first = await _start_of_last(parts, session, wanted, bounded(command.last))
            wanted = replace(wanted, start=first)
        page = await parts.history.items(session, replace(wanted, limit=limit))
        snapshots.append(results.SessionSnapshot(status, notifications, page))
    return results.Snapshots(parts.server_id, seq, reset, tuple(snapshots))


async def item(parts: Parts, peer: Peer, command: commands.GetItem) -> Item:
    session = parts.registry.find(peer, command.session)
    pending = session.requests.shown.get(command.id)  # a request's id names its item too
    if (item := session.transcript.find(pending.item_id if pending else command.id)) is None:
        message = f"Session {session.id} has no item {command.id[:200]!r}. `snapshot` has ids."
        raise CockpitError(Code.ITEM_NOT_FOUND, message)
    return item


async def history(parts: Parts, peer: Peer, command: commands.History) -> Page:
    wanted = Selection(
        start=bounded(command.start),
        stop=None if command.stop is None else bounded(command.stop),
        kinds=command.kinds,
        limit=bounded(command.limit),
        newest=command.newest,
    )
    return await parts.history.items(parts.registry.find(peer, command.session), wanted)


async def protocol_log(parts: Parts, peer: Peer, command: commands.ProtocolLog) -> list[LogLine]:
    key = parts.registry.find(peer, command.session).key
    await parts.journal.try_commit()
    bounds = (command.after, _LARGEST if command.before is None else command.before)
    after, before, limit = map(bounded, (*bounds, command.limit))
    return await parts.store.read(queries.log, key, after, before, limit)


async def audit(parts: Parts, peer: Peer, command: commands.Audit) -> list[Decision]:
    name, limit = command.session, bounded(command.limit)
    await parts.journal.try_commit()
    # By its full id first, because the session may have been deleted.
    found = await parts.store.read(queries.decisions, name, limit)
    if name and not found:
        session_id = parts.registry.find(peer, name).id
        return await parts.store.read(queries.decisions, session_id or name, limit)
    return found


async def spending(parts: Parts, _peer: Peer, command: commands.GetSpending) -> results.Spending:
    """Cost is stored as it is reported, so the totals have that of running turns."""
    midnight = figures.midnight() if command.midnight is None else bounded(command.midnight)
    running = [
        (session.record.subagent, session.record.turn_cost is not None)
        for session in parts.registry.open.values()
        if session.turn
    ]
    await parts.journal.try_commit()
    return await parts.store.scan(queries.spending, midnight, running)


async def output(parts: Parts, peer: Peer, command: commands.Output) -> results.TurnResult:
    session = parts.registry.find(peer, command.session)
    await terms.look_again(parts, peer, [session])
    length = OUTPUT_PAGE_CHARACTERS * (8 if command.bulk else 1)
    return await parts.history.result(session, command.turn_id, bounded(command.offset), length)


def _status(parts: Parts, peer: Peer, session: Session) -> results.Status:
    requests = tuple(pending.request for pending in session.requests.shown.values())
    return results.Status(parts.summaries.of(session, peer), session.detail, requests)


async def _start_of_last(parts: Parts, session: Session, wanted: Selection, count: int) -> int:
    """The position of the first of the last `count` items that are wanted."""
    first = session.transcript.count
    while count > 0:
        tail = replace(wanted, stop=first, limit=min(count, 1000), newest=True)
        page = await parts.history.items(session, tail)
        first, count = page.items[0].position if page.items else first, count - len(page.items)
        if not page.more:
            break
    return first


def bounded(number: int) -> int:
    """A client's number, as one that the store can take."""
    return min(max(number, 0), _LARGEST)


def _has_passed(record: SessionRecord) -> bool:
    return bool(record.verdicts) and record.verdicts.on(record.tree).status == "passed"


HANDLERS = {
    commands.Sessions: sessions,
    commands.GetStatus: status,
    commands.Pending: pending,
    commands.Snapshot: snapshot,
    commands.GetItem: item,
    commands.History: history,
    commands.ProtocolLog: protocol_log,
    commands.Audit: audit,
    commands.GetSpending: spending,
    commands.Output: output,
}
