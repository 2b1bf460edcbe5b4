"""Take over the home: the store as the last engine left it, and the npm server's folders."""

import logging
import os
from collections import Counter
from contextlib import suppress
from functools import partial

from msgspec.structs import replace

from cockpit_core.engine import jobs, keeping, ssh_agent
from cockpit_core.engine.gate import Gate
from cockpit_core.engine.launches import AgentFactory
from cockpit_core.engine.parts import Parts
from cockpit_core.engine.session.ownership import OPERATOR
from cockpit_core.engine.session.session import Session
from cockpit_core.model.calls import ToolCall
from cockpit_core.model.errors import CockpitError
from cockpit_core.model.items import Kind
from cockpit_core.store import queries
from cockpit_core.store.records import ImportRow
from cockpit_core.workspace.checkouts import repository_of

logger = logging.getLogger(__name__)


async def recover(parts: Parts) -> None:
    parts.receipts.take_over()
    launches = set(parts.store.look_up(queries.launches))
    create = (
        await parts.launches.agent_factory() if parts.keeper.has_notes(keeping.SUBJECT) else None
    )
    # No `await` until the sweep has begun, since whatever is taken over here may wait for it.
    launches -= set(_resume(parts, create) if create else ())
    launches -= set(parts.jobs.take_over(partial(_gate_of, parts)))

    async def sweep() -> None:
        await parts.launches.end(*launches)
        parts.keeper.forget_unadopted()
        with suppress(CockpitError):  # and then the next merge or undo tries again
            await parts.workspace.recover(dict(os.environ))
        await parts.worktrees.discard_abandoned()

    parts.launches.start_sweep(sweep())
    parts.resting.take_over()
    for key, item_id in jobs.jobs_among(launches):
        if session := parts.registry.get(key):
            jobs.cut_off(parts.runners.change(session), item_id)
    found = list(filter(None, map(parts.registry.get, parts.store.look_up(queries.open_sessions))))
    if lost := [each for each in found if not (each.is_open or each.record.closed_reason)]:
        working = Counter(repository_of(each.record.cwd) for each in found if each.record.open_turn)
        for session in lost:
            await _close(parts, session, alone=working[repository_of(session.record.cwd)] == 1)
    for session in filter(None, map(parts.registry.get, parts.store.look_up(queries.unattended))):
        with parts.runners.change(session):  # and so the subscribers hear of it
            if not session.record.caller:
                session.ownership.claim(OPERATOR)
    if not parts.registry.open:
        ssh_agent.clear_links(parts.home)
    await parts.keeper.caught_up()
    import_npm_sessions(parts)
    with suppress(OSError), open(parts.home / ".gitignore", "x") as ignore:
        ignore.write("*\n")  # for those whose own home is a repository
    await parts.journal.try_commit()


def import_npm_sessions(parts: Parts) -> None:
    for record in parts.npm_folders.take_new():
        parts.journal.add(ImportRow(record.id))
        if not parts.registry.with_id(record.id):
            key = parts.counters.take("session")
            with parts.runners.change(parts.registry.add(replace(record, key=key))) as session:
                session.details.update(agent_title=record.agent_title or None)


def _gate_of(parts: Parts, key: int) -> Gate | None:
    session = parts.registry.get(key)
    return parts.runners.change(session) if session else None


def _resume(parts: Parts, create: AgentFactory) -> list[str]:
    """Go on with the sessions whose agents the keeper holds. Returns their launch ids."""
    resumed = []
    for key, notes in parts.keeper.take_notes(keeping.SUBJECT).items():
        if not (session := parts.registry.get(int(key))) or session.record.closed_reason:
            parts.keeper.note(keeping.SUBJECT + key, None)
            continue
        try:
            resumed.append(parts.keeping.resume(session, notes, create))
        except Exception:
            logger.exception("Session %s cannot go on", session.id)
            parts.keeper.note(keeping.SUBJECT + key, None)
            if session.is_open:
                parts.runners.of(session).close("interrupted")
    return resumed


async def _close(parts: Parts, session: Session, alone: bool) -> None:
    """It was open when the engine died."""
    items, decisions = [], []
    if opened := session.record.open_turn:
        kinds = (Kind.TOOL, Kind.APPROVAL, Kind.QUESTION)
        items = [item async for item in parts.history.of_turn(session, opened.id, kinds)]
        decisions = parts.store.look_up(queries.decisions, session.id, 200)
        calls = [ToolCall.of(item.data) for item in items if item.kind is Kind.TOOL]
        await parts.changes.interrupted(session, calls, alone)
    with parts.runners.change(session):
        session.close_stored(items, {decision.request: decision for decision in decisions})
