"""Delete sessions, one by name or many by age, without ever discarding unmerged work unasked."""

import asyncio
import os
import shutil
from pathlib import Path
from typing import TYPE_CHECKING

from cockpit_core.agents.kit import clear_kits
from cockpit_core.engine import clock
from cockpit_core.engine.peers import Peer
from cockpit_core.engine.session import Session
from cockpit_core.model import commands
from cockpit_core.model.errors import CockpitError, Code
from cockpit_core.model.results import Deleted, Pruned, Skipped
from cockpit_core.model.sessions import Role, State
from cockpit_core.store.records import DeletionRow
from cockpit_core.workspace import worktrees

if TYPE_CHECKING:
    from cockpit_core.engine.engine import Engine

_CANCEL_PATIENCE = 10.0
# With the program or its config gone, our own copy is all that is left to delete.
_NO_AGENT_LEFT = (Code.SUBAGENT_NOT_FOUND, Code.AGENT_NOT_FOUND, Code.PROFILE_NOT_FOUND)


class Deleting:
    def __init__(self, engine: "Engine") -> None:
        self._engine = engine

    async def delete(self, peer: Peer, command: commands.Delete) -> Deleted:
        session = self._engine.sessions.find_to_act(peer, command.session)
        if command.force and peer.role is Role.CALLER and session.last_owner not in (None, peer):
            peer.must_be_operator(f"force the deletion of {session.id}, which is someone else's")
        session.deleting = True
        return await asyncio.shield(self._engine.spawn(self._delete(peer, session, command.force)))

    async def prune(self, peer: Peer, command: commands.Prune) -> Pruned:
        return await asyncio.shield(self._engine.spawn(self._prune(peer, command)))

    async def _delete(self, peer: Peer, session: Session, force: bool) -> Deleted:
        engine = self._engine
        try:
            if not force:
                await self._check_merged(peer, session)
            native = "unsupported"
            try:
                await self._end_turn(session)
                if not force:  # the turn may have written more
                    await self._check_merged(peer, session)
                native = await self._delete_natively(peer, session)
            except CockpitError as error:
                if not force and error.code not in _NO_AGENT_LEFT:
                    if error.code is not Code.INVALID_STATE:
                        error.message += " A forced delete erases our own copy all the same."
                    raise
            finally:
                await asyncio.wait([engine.closing.shut(session, "closed")])
            engine.sessions.tell_caller(peer, session, "delete")
            await self._erase(peer, session)
            await engine.store.give_back_space()
            return Deleted(session.id, native)
        finally:
            session.deleting = False

    async def _end_turn(self, session: Session) -> None:
        engine = self._engine
        if session.state is State.OPENING:
            await asyncio.wait([engine.closing.shut(session, "closed")])
        if session.turn:
            engine.turns.drop_queue(session)
            engine.turns.interrupt(session)
            if not await engine.until(lambda: session.turn is None, _CANCEL_PATIENCE):
                raise CockpitError(
                    Code.AGENT_ERROR,
                    f"The agent of {session.id} did not stop its turn in 10 s. It has been ended "
                    "and the session kept; delete it again.",
                )

    async def _delete_natively(self, peer: Peer, session: Session) -> str:
        engine, record = self._engine, session.record
        if not record.id:
            return "unsupported"
        if session.agent and session.agent.deletes_while_open:
            return await session.agent.delete(record.native_id)
        await asyncio.wait([engine.closing.shut(session, "closed")])
        subagent = engine.subagents.resolve(peer, record.subagent, record.adapter)
        cwd = record.cwd if os.path.isdir(record.cwd) else str(engine.home)
        brief = engine.subagents.brief(peer, subagent, cwd)
        async with engine.subagents.temporary_agent(brief) as agent:
            return await agent.delete(record.native_id)

    async def _check_merged(self, peer: Peer, session: Session) -> None:
        if (worktree := session.record.worktree) is None:
            return
        for other in self._engine.sessions.open.values():
            if other is not session and Path(other.record.cwd).is_relative_to(worktree.path):
                raise CockpitError(
                    Code.INVALID_STATE,
                    f"Session {other.id or other.name} is open in this session's worktree, "
                    f"{worktree.path}. Close it first.",
                )
        if work := await asyncio.to_thread(worktrees.unmerged, worktree, peer.env):
            raise CockpitError(
                Code.INVALID_STATE,
                f"{work} Keep it with `cockpit merge {session.id}`, or discard it with "
                f"`cockpit delete --force {session.id}`.",
            )

    async def _erase(self, peer: Peer, session: Session) -> None:
        engine = self._engine
        if session.id and (worktree := session.record.worktree):
            await asyncio.to_thread(worktrees.remove, worktree, peer.env)
        session.erased = True
        try:
            try:
                await engine.journal.commit(DeletionRow(session.key))
            except CockpitError:
                engine.store.spend_reserve()
                await engine.journal.commit(DeletionRow(session.key))
        except CockpitError:
            session.erased = False
            raise
        engine.remove(session)
        await asyncio.to_thread(shutil.rmtree, engine.edits.scratch(session), ignore_errors=True)

    async def _prune(self, peer: Peer, command: commands.Prune) -> Pruned:
        engine, removed, spared = self._engine, [], []
        size, limit = engine.store.size(), clock.now() - command.older_than * 1000
        for session in engine.sessions:
            if session.is_open or session.deleting or session.record.active_at > limit:
                continue
            summary = engine.summary(session, peer)
            try:
                engine.sessions.check_may_act(peer, session)
                session.deleting = not command.preview
                if session.stopping:
                    await asyncio.wait([session.stopping])
                await self._check_merged(peer, session)
                if not command.preview:
                    await self._erase(peer, session)
                removed.append(summary)
            except CockpitError as error:
                spared.append(Skipped(session.id, error.failure))
            finally:
                session.deleting = False
        removed.sort(key=lambda summary: summary.key)
        if command.preview:
            return Pruned(tuple(removed), tuple(spared), 0)
        if not engine.sessions.open:
            clear_kits(engine.home)
        await engine.store.give_back_space()
        return Pruned(tuple(removed), tuple(spared), max(0, size - engine.store.size()))
