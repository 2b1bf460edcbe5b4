"""Give a session a running agent, for the first time or again."""

import asyncio
import logging
import os
import time
from dataclasses import replace as replace_fields
from typing import TYPE_CHECKING

from msgspec.structs import replace

from cockpit_core.agents.port import Agent
from cockpit_core.config.settings import Subagent
from cockpit_core.engine import clock
from cockpit_core.engine.isolating import restore_worktree, worktree_is_gone
from cockpit_core.engine.listening import SessionListener
from cockpit_core.engine.peers import Peer
from cockpit_core.engine.session import Session
from cockpit_core.engine.states import Event
from cockpit_core.model import commands
from cockpit_core.model.errors import CockpitError, Code, Failure
from cockpit_core.model.sessions import Role, State
from cockpit_core.model.text import readable

if TYPE_CHECKING:
    from cockpit_core.engine.engine import Engine

logger = logging.getLogger(__name__)


class Starting:
    def __init__(self, engine: "Engine") -> None:
        self._engine = engine

    async def revive(self, peer: Peer, command: commands.Revive) -> None:
        await self.ready(peer, self._engine.sessions.find_to_act(peer, command.session))

    async def ready(self, peer: Peer, session: Session) -> Agent:
        """The session's agent, revived if need be. Calls that come together share one start."""
        engine = self._engine
        engine.sessions.check_may_act(peer, session)
        self.restart_if_outdated(session)
        if not session.is_open:
            record = session.record
            subagent = engine.subagents.resolve(peer, record.subagent, record.adapter)
            self.check_room()
            # The operator who steps in does not take the session from its caller.
            owner = None if peer.role is Role.CALLER else engine.sessions.resting_owner(session)
            self.begin(peer, session, subagent, isolated=False, owner=owner)
        elif session.owner is None:  # its caller has gone, and it is finishing a turn
            engine.sessions.own(peer, session)
            engine.changed(session)
        if starting := session.starting:
            await asyncio.wait([starting])
            if not starting.cancelled() and (error := starting.exception()):
                raise error
        if session.agent is None or session.state is State.OPENING:
            if session.record.closed_reason == "exited" and session.record.error:
                raise session.record.error.error()
            message = f"Session {session.id or session.name} was closed while it started."
            raise CockpitError(Code.SESSION_NOT_FOUND, f"{message} Open it again if you need it.")
        engine.sessions.check_may_act(peer, session)
        return session.agent

    def restart_if_outdated(self, session: Session) -> None:
        """Between turns, replace an agent that was launched for other circumstances."""
        engine, brief = self._engine, session.brief
        if session.state is not State.IDLE or brief is None or session.owner is None:
            return
        subagent = engine.subagents.refresh(session)
        now, before = engine.ruling.in_force(session, subagent), brief.subagent
        # Most agents can be made to ask, or to keep their hands off, only at launch.
        stricter = (
            (now.must_ask and not before.must_ask)
            or now.approvals == "read-only" != before.approvals
            or now.approver == "operator" != before.approver
            or not set(now.deny) <= set(before.deny)
        )
        if stricter or worktree_is_gone(session) or session.brief_outdated:
            owner, queue = session.owner, list(session.queue)
            session.queue.clear()
            session.record.queued = []
            engine.closing.shut(session, "idle")
            engine.turns.enqueue(session, *queue)
            launcher = Peer(owner.role, owner.name, dict(brief.client_env), brief.client_cwd)
            self.begin(launcher, session, subagent, isolated=False, owner=owner)

    def begin(
        self,
        peer: Peer,
        session: Session,
        subagent: Subagent,
        isolated: bool,
        owner: Peer | None = None,
    ) -> None:
        engine = self._engine
        if session.last_owner is not engine.sessions.owner_for(owner or peer):
            session.record.undelivered.clear()
            session.grants.clear()
        session.move(Event.REVIVE)
        engine.sessions.open[session.key] = session
        engine.sessions.own(owner or peer, session)
        session.subagent = subagent
        session.record.closed_reason, session.record.error = "", None
        session.last_turn = None
        session.starting = engine.spawn(self._start(peer, session, subagent, isolated))
        engine.changed(session, detail=True)

    async def _start(
        self, peer: Peer, session: Session, subagent: Subagent, isolated: bool
    ) -> None:
        engine, record = self._engine, session.record
        try:
            if session.stopping:
                await asyncio.wait([session.stopping])
            session.detail.warnings = ()
            if isolated:
                await engine.isolating.make(peer, session)
            else:
                await restore_worktree(peer, session)
            check_directory(record.cwd)
            await self._launch(peer, session, subagent)
            record.reuse_failed = None
            engine.changed(session, detail=True)
            await engine.journal.commit()
            if isolated:
                engine.isolating.drop_note(session)
            if record.error:  # it exited between two of our calls
                raise record.error.error()
        except Exception as error:
            if isinstance(error, CockpitError):
                failure = error.failure
            else:
                logger.exception("Session %s did not start", session.name)
                failure = Failure(Code.INTERNAL_ERROR, f"{error!r}. See `cockpit engine log`.")
            if record.id and failure.code is not Code.INTERNAL_ERROR:
                record.reuse_failed = {"at": clock.iso(clock.now()), "code": str(failure.code)}
            session.starting = None
            await asyncio.wait([engine.closing.shut(session, "failed", failure, env=peer.env)])
            raise failure.error() from None
        session.starting = None
        session.move(Event.READY)
        session.idle_since = time.monotonic()
        engine.turns.start_queued(session)
        engine.changed(session)

    async def _launch(self, peer: Peer, session: Session, subagent: Subagent) -> None:
        engine, record, detail = self._engine, session.record, session.detail
        create = await engine.agent_factory()
        session.launch_id = await engine.launches.register()
        subagent = engine.ruling.in_force(session, subagent)
        brief = replace_fields(
            engine.subagents.brief(peer, subagent, record.cwd, session.launch_id),
            role=record.role,
            goal=detail.goal,
            settings=engine.settings.wanted(session, subagent),
        )
        session.brief, session.opened_rev = brief, engine.counters.next_rev()
        session.brief_outdated = False
        listener = SessionListener(engine, session, engine.config().log_message_bytes)
        listener.agent = session.agent = agent = create(brief, listener)
        await agent.start()
        try:
            native_id = await agent.begin(record.native_id if record.prompted else None)
        except CockpitError as error:
            if record.answered or not record.prompted or error.code is not Code.AGENT_ERROR:
                raise
            # Its only prompts failed or never arrived, so the agent has nothing to resume.
            native_id, record.prompted = await agent.begin(None), False
        record.native_id = native_id
        if agent.cost_restarts and record.usage:
            record.cost_counted, record.usage = 0, replace(record.usage, cost=None)
        await engine.settings.apply(session, agent, agent.settings())
        if not record.id:
            engine.sessions.give_id(session, native_id)
        detail.agent, detail.capabilities = agent.description, agent.capabilities
        detail.steers = agent.steers
        detail.warnings += agent.warnings
        engine.settings.describe(session)

    def check_room(self) -> None:
        if self._engine.stopping:
            raise CockpitError(Code.INTERNAL_ERROR, "The engine is stopping. Try again.")
        if len(self._engine.sessions.open) >= (most := self._engine.config().max_sessions):
            raise CockpitError(
                Code.LIMIT_EXCEEDED,
                f"{most} sessions are open, which is the limit. Close one, or raise "
                "`limits.sessions` in config.toml.",
            )


def check_directory(cwd: str) -> None:
    if not os.path.isdir(cwd):
        raise CockpitError(
            Code.AGENT_NOT_FOUND,
            f"The agent cannot start: there is no directory {cwd[:500]!r} on {os.uname().nodename}"
            ", where the engine runs. Create it, or give one that exists there.",
        )
    for path in (cwd, os.path.realpath(cwd)):
        if readable(path) != path:
            message = f"The path {path[:500]} is not valid UTF-8, which agents need. Rename it."
            raise CockpitError(Code.INVALID_OPTION, message)
