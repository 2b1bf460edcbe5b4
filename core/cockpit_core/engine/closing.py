"""Take a session's agent away: on request, when its caller exits, or when it dies."""

import asyncio
from collections.abc import Mapping
from typing import TYPE_CHECKING

from cockpit_core.agents.port import Agent
from cockpit_core.engine.fold import Fold
from cockpit_core.engine.peers import Peer
from cockpit_core.engine.session import Session
from cockpit_core.engine.states import Event
from cockpit_core.model import commands
from cockpit_core.model.errors import CockpitError, Code, Failure
from cockpit_core.model.items import Kind
from cockpit_core.model.sessions import Role

if TYPE_CHECKING:
    from cockpit_core.engine.engine import Engine

# After these the session is only resting: its owner did not ask for the close.
_RESTING = ("idle", "forced")


class Closing:
    def __init__(self, engine: "Engine") -> None:
        self._engine = engine

    async def close(self, peer: Peer, command: commands.Close) -> list[str]:
        sessions = self._engine.sessions
        if command.session is None:
            chosen = list(filter(_closable, sessions.last_owned_by(sessions.owner_for(peer))))
        else:
            chosen = [sessions.find_to_act(peer, command.session)]
            if chosen[0].record.closed_reason == "closed" and peer.role is Role.CALLER:
                message = f"Session {chosen[0].id} is closed already. `prompt` revives it."
                raise CockpitError(Code.SESSION_NOT_FOUND, message)
        for session in chosen:
            sessions.tell_caller(peer, session, "close")
        stops = [self.shut(session, "closed") for session in chosen]
        for session in chosen:
            if session.last_owner is sessions.owner_for(peer):
                session.record.undelivered.clear()
                self._engine.changed(session)
        if stops:
            await asyncio.wait(stops)
        return [session.id for session in chosen if session.id]

    async def caller_left(self, caller: Peer) -> None:
        engine, stops = self._engine, []
        for session in engine.sessions.last_owned_by(caller):
            for pending in session.pending.values():
                pending.delivered = False  # whoever comes next has not seen it
            finishes = session.subagent and session.subagent.on_caller_exit == "finish"
            if session.is_open and session.held:
                session.record.undelivered.clear()
                engine.sessions.own(engine.sessions.operator, session)
            elif session.turn and finishes:
                session.owner, session.last_owner, session.close_after_turn = None, None, True
            else:
                if _closable(session):
                    stops.append(self.shut(session, "closed"))
                session.last_owner = None
            engine.changed(session)
        if stops:
            await asyncio.wait(stops)

    def shut(
        self,
        session: Session,
        reason: str,
        failure: Failure | None = None,
        env: Mapping[str, str] | None = None,
    ) -> asyncio.Task[None]:
        """Close the session now. The task ends when its processes have, and that is stored."""
        engine, record = self._engine, session.record
        starting, session.starting = session.starting, None
        if starting:
            starting.cancel()
        if session.is_open:
            if session.turn:
                engine.endings.cut_off(session, reason, failure)
            elif failure and record.id:
                data = {"severity": "error", "title": failure.message, "code": str(failure.code)}
                session.transcript.add(Kind.NOTICE, None, data)
            engine.turns.drop_queue(session)
            engine.endings.count_spend(session)
            session.fold.cut_off_calls()
            session.transcript.end_stream()
            session.fold = Fold(session.transcript)  # the next process's ids owe nothing to these
            session.settled.clear()
            record.approver = session.subagent.approver if session.subagent else ""
            session.move(Event.CLOSE)
            del engine.sessions.open[session.key]
            engine.edits.forget(session)
        agent, session.agent = session.agent, None
        launch_id, session.launch_id, session.brief = session.launch_id, "", None
        session.owner, session.working = None, False
        session.held &= reason != "closed"
        record.closed_reason, record.error = reason, failure or record.error
        if reason not in _RESTING:
            session.grants.clear()
        before = [task for task in (starting, session.stopping, session.finishing) if task]
        stop = self._stop(session, agent, launch_id, before, env or {})
        session.stopping = engine.spawn(stop)
        engine.changed(session)
        return session.stopping

    async def stop_agent(self, agent: Agent, launch_id: str) -> None:
        async def stop() -> None:
            await agent.stop()
            self._engine.launches.forget(launch_id)

        await asyncio.shield(self._engine.spawn(stop()))

    async def _stop(
        self,
        session: Session,
        agent: Agent | None,
        launch_id: str,
        before: list[asyncio.Task[None]],
        env: Mapping[str, str],
    ) -> None:
        if agent:
            await self.stop_agent(agent, launch_id)
        elif launch_id:
            self._engine.launches.forget(launch_id)
        if before:
            await asyncio.wait(before)
        if not session.id:  # it never opened, so nothing of it is kept
            self._engine.remove(session)
            await self._engine.isolating.discard(session, env)
        await self._engine.journal.try_commit()


def _closable(session: Session) -> bool:
    return session.is_open or session.record.closed_reason in _RESTING
