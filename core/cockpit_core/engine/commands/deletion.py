"""Delete sessions, one by name or many by age, without ever discarding unmerged work unasked."""

import os
from contextlib import suppress
from pathlib import Path

from cockpit_core.agents.kit import clear_kits
from cockpit_core.agents.port import Agent
from cockpit_core.engine import clock
from cockpit_core.engine.changes import site_of
from cockpit_core.engine.parts import Parts
from cockpit_core.engine.peers import Peer
from cockpit_core.engine.session.session import Session
from cockpit_core.engine.tasks import ended
from cockpit_core.model import commands
from cockpit_core.model.errors import CockpitError, Code
from cockpit_core.model.results import Deleted, Pruned, Skipped
from cockpit_core.model.sessions import Role, State

_CANCEL_PATIENCE = 10.0
# With the program or its config gone, our own copy is all that is left to delete.
_NO_AGENT_LEFT = (Code.SUBAGENT_NOT_FOUND, Code.AGENT_NOT_FOUND, Code.PROFILE_NOT_FOUND)


async def delete(parts: Parts, peer: Peer, command: commands.Delete) -> Deleted:
    session = parts.registry.find_to_act(peer, command.session)
    ours = session.ownership.last_owner in ("", peer.as_owner)
    if command.force and peer.role is Role.CALLER and not ours:
        peer.must_be_operator(f"force the deletion of {session.id}, which is someone else's")
    _set_deleting(parts, session, True)
    return await parts.tasks.finish(_delete(parts, peer, session, command.force))


async def prune(parts: Parts, peer: Peer, command: commands.Prune) -> Pruned:
    return await parts.tasks.finish(_prune(parts, peer, command))


async def drop_moved(parts: Parts, peer: Peer, session: Session) -> None:
    """A task that another host has taken."""
    _set_deleting(parts, session, True)
    try:
        await _erase(parts, peer, session)
    finally:
        _set_deleting(parts, session, False)


async def _delete(parts: Parts, peer: Peer, session: Session, force: bool) -> Deleted:
    try:
        if not force:
            await check_merged(parts, peer, session)
        native = "unsupported"
        try:
            await _end_turn(parts, session)
            if not force:  # the turn may have written more
                await check_merged(parts, peer, session)
            native = await _delete_natively(parts, peer, session)
        except CockpitError as error:
            if not force and error.code not in _NO_AGENT_LEFT:
                if error.code is not Code.INVALID_STATE:
                    error.message += " A forced delete erases our own copy all the same."
                raise
        finally:
            await ended(parts.runners.of(session).close("closed"))
        parts.callers.tell(peer, session, "delete")
        await _erase(parts, peer, session)
        await parts.workspace.sweep(peer.env)
        await parts.store.give_back_space()
        return Deleted(session.id, native)
    finally:
        _set_deleting(parts, session, False)


async def _end_turn(parts: Parts, session: Session) -> None:
    if session.state is State.OPENING:
        await ended(parts.runners.of(session).close("closed"))
    if session.is_busy and not session.turn:
        with parts.runners.change(session):
            session.turns.drop_queue()
            session.give_up(None)
    if session.turn:
        with parts.runners.change(session):
            session.turns.drop_queue()
            session.interrupt()
        if not await parts.waits.until(lambda: session.turn is None, _CANCEL_PATIENCE):
            raise CockpitError(
                Code.AGENT_ERROR,
                f"The agent of {session.id} did not stop its turn in 10 s. It has been ended "
                "and the session kept; delete it again.",
            )


async def _delete_natively(parts: Parts, peer: Peer, session: Session) -> str:
    record = session.record
    if not (record.native_id or record.former_ids):
        return "unsupported"
    if (agent := parts.runners.of(session).agent) and agent.deletes_while_open:
        return await _delete_all(parts, agent, session)
    await ended(parts.runners.of(session).close("closed"))
    subagent = parts.subagents.resolve(peer.env, record.subagent, record.adapter)
    # Outside its sandbox, an agent is not started among the files that were written there.
    cwd = record.cwd if os.path.isdir(record.cwd) and not record.sandbox else str(parts.home)
    brief = await parts.subagents.brief_temporary(peer, subagent, cwd)
    brief = parts.subagents.within(brief, None, record)
    async with parts.launches.temporary_agent(brief) as agent:
        return await _delete_all(parts, agent, session)


async def _delete_all(parts: Parts, agent: Agent, session: Session) -> str:
    """Those that it has cleared too, unless one is another session's by now."""
    record, outcome = session.record, "unsupported"
    for native_id in record.former_ids:
        if parts.continuing.holder(record.adapter, native_id) is None:
            with suppress(CockpitError):  # one of a sandbox goes with the sandbox
                outcome = await agent.delete(native_id)
    return await agent.delete(record.native_id) if record.native_id else outcome


def open_in(parts: Parts, session: Session) -> list[Session]:
    """The other sessions that are open in this one's worktree, such as its reviewers."""
    assert session.record.worktree
    top, others = session.record.worktree.path, parts.registry.open.values()
    return [s for s in others if s is not session and Path(s.record.cwd).is_relative_to(top)]


async def check_merged(parts: Parts, peer: Peer, session: Session, safe: str = "") -> None:
    """`safe` is a commit that is kept elsewhere, as that of a merged pull request is."""
    if (worktree := session.record.worktree) is None:
        return
    if (pull := session.record.pull_request) and pull.state == "merged":
        safe = pull.commit
    elif away := session.record.landed_away:
        safe = safe or away[0]
    for other in open_in(parts, session):
        raise CockpitError(
            Code.INVALID_STATE,
            f"Session {other.id or other.name} is open in this session's worktree, "
            f"{worktree.path}. Close it first"
            + (f": `cockpit close {other.id}`." if other.id else "."),
        )
    site = site_of(session, peer.env)
    if work := await parts.workspace.leftovers(worktree, site.env, safe, site.session):
        raise CockpitError(
            Code.INVALID_STATE,
            f"{work} `cockpit merge {session.id}` keeps the work on its branch and its uncommitted "
            "files; anything else, such as an ignored file, you must save yourself. "
            f"`cockpit delete --force {session.id}` discards it all.",
        )


async def _erase(parts: Parts, peer: Peer, session: Session) -> int:
    """Returns the bytes of checkpoints that it freed."""
    if session.id and (worktree := session.record.worktree):
        async with parts.runners.of(session).lease:
            await parts.workspace.remove_worktree(worktree, peer.env)
    async with parts.search_index.forgetting(session.key):
        await parts.journal.erase(session)
    with parts.runners.change(session):
        session.remove()
    return await parts.changes.erase(session)


def _set_deleting(parts: Parts, session: Session, deleting: bool) -> None:
    if deleting != session.deleting:
        with parts.runners.change(session):
            session.set_deleting(deleting)


async def _prune(parts: Parts, peer: Peer, command: commands.Prune) -> Pruned:
    removed, spared, freed = [], [], 0
    size, limit = parts.store.size(), clock.now() - command.older_than * 1000
    for session in parts.registry:
        in_use = session.is_open or session.is_busy or session.deleting
        if in_use or session.record.active_at > limit:
            continue
        summary = parts.summaries.of(session, peer)
        try:
            parts.registry.check_may_act(peer, session)
            _set_deleting(parts, session, not command.preview)
            await parts.runners.of(session).stopped()
            await check_merged(parts, peer, session)
            if not command.preview:
                freed += await _erase(parts, peer, session)
            removed.append(summary)
        except CockpitError as error:
            spared.append(Skipped(session.id, error.failure))
        finally:
            _set_deleting(parts, session, False)
    removed.sort(key=lambda summary: summary.key)
    if command.preview:
        return Pruned(tuple(removed), tuple(spared), 0)
    if not parts.registry.open:
        clear_kits(parts.home)
    await parts.store.give_back_space()
    freed += await parts.workspace.sweep(peer.env, everywhere=True)
    return Pruned(tuple(removed), tuple(spared), freed + max(0, size - parts.store.size()))


HANDLERS = {
    commands.Delete: delete,
    commands.Prune: prune,
}
