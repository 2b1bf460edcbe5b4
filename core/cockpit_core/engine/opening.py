"""The `open` command: create a session, reuse one or reconnect one, and send its first prompt."""

import asyncio
import os
from typing import TYPE_CHECKING

from msgspec.structs import replace

from cockpit_core.config.settings import Subagent
from cockpit_core.engine import clock, settings
from cockpit_core.engine.peers import Peer
from cockpit_core.engine.session import Queued, Session
from cockpit_core.engine.starting import check_directory
from cockpit_core.engine.turns import check_goal, check_length, check_prompt
from cockpit_core.model import commands
from cockpit_core.model.errors import CockpitError, Code
from cockpit_core.model.results import Opened, Skipped, TurnResult
from cockpit_core.model.sessions import Role, Setting, State
from cockpit_core.model.text import one_line
from cockpit_core.store.records import SessionRecord

if TYPE_CHECKING:
    from cockpit_core.engine.engine import Engine


class Opening:
    def __init__(self, engine: "Engine") -> None:
        self._engine = engine

    async def open(self, peer: Peer, command: commands.Open) -> Opened:
        engine = self._engine
        subagent = engine.subagents.resolve(peer, command.subagent)
        if command.text is not None:
            check_prompt(command.text)
        check_length("role", command.role)
        check_length("goal", command.goal)
        session, skipped = None, None
        if command.session is not None:
            session = engine.sessions.find_to_act(peer, command.session)
        _check_pins(peer, subagent, command)
        if session is None and command.reuse and not (command.worktree or subagent.worktree):
            session, skipped = await self._reuse(peer, subagent.name, _cwd(peer, command.cwd))
        reused = session is not None and command.session is None
        if is_new := session is None:
            session = self.create(peer, subagent, command)
        assert session is not None
        try:
            if is_new:
                turn = await self._first_turn(peer, session, command)
            else:
                turn = await self._next_turn(peer, session, command, reused)
        except CockpitError as error:
            if session.is_open and session.id not in error.message:
                error.message += f" (session {session.id})"
            raise
        return Opened(
            key=session.key,
            turn=replace(turn, worktree=session.record.worktree),
            reused=reused,
            options=session.detail.options,
            warnings=session.detail.warnings + _unheeded(session, command),
            reuse_skipped=skipped,
        )

    def create(self, peer: Peer, subagent: Subagent, command: commands.Open) -> Session:
        """A new session, which has begun to start."""
        engine, cwd, now = self._engine, _cwd(peer, command.cwd), clock.now()
        check_directory(cwd)
        engine.starting.check_room()
        record = SessionRecord(
            key=engine.counters.take("session"),
            subagent=subagent.name,
            adapter=subagent.adapter,
            cwd=cwd,
            role=subagent.role if command.role is None else command.role,
            title=one_line(command.title or ""),
            created_at=now,
            last_at=now,
            active_at=now,
            settings=_settings_in(command),
        )
        session = engine.sessions.add(record)
        session.detail.goal = (subagent.goal if command.goal is None else command.goal).strip()
        isolated = subagent.worktree if command.worktree is None else command.worktree
        engine.starting.begin(peer, session, subagent, isolated)
        return session

    async def _reuse(
        self, peer: Peer, subagent: str, cwd: str
    ) -> tuple[Session | None, Skipped | None]:
        sessions = self._engine.sessions
        owner = sessions.owner_for(peer)

        def is_alike(record: SessionRecord) -> bool:
            return bool(record.id) and (record.subagent, record.cwd) == (subagent, cwd)

        own = [s for s in sessions.open.values() if s.owner is owner and is_alike(s.record)]
        if idle := [s for s in own if s.state is State.IDLE and not s.deleting]:
            return min(idle, key=lambda session: session.idle_since), None
        closed = (
            session
            for session in sessions.where(is_alike, subagent=subagent, cwd=cwd)
            if not (session.is_open or session.deleting or session.record.reuse_failed)
            and not sessions.other_server_on(session)
            and sessions.resting_owner(session) in (None, owner)
        )
        newest = max(closed, key=lambda s: (s.record.last_at, s.key), default=None)
        if newest is None:
            return None, None
        try:
            await self._engine.starting.ready(peer, newest)
        except CockpitError as error:
            return None, Skipped(newest.id, error.failure)
        return newest, None

    async def _adjust(self, peer: Peer, session: Session, command: commands.Open) -> None:
        """Give a session that existed already what this `open` asks for."""
        if command.goal is not None:
            check_goal(peer, self._engine.subagents.refresh(session), command.goal)
            session.detail.goal = command.goal.strip()
        session.record.title = one_line(command.title or "") or session.record.title
        self._engine.changed(session, detail=True)
        for name, value in _settings_in(command).items():
            try:
                change = commands.SetConfig(session.id, name, str(value))
                await self._engine.settings.set_config(peer, change)
            except CockpitError as error:
                if error.code is not Code.INVALID_OPTION:
                    raise
                session.detail.warnings += (f"{name} was not set. {error.message}",)

    async def _first_turn(self, peer: Peer, session: Session, command: commands.Open) -> TurnResult:
        """The prompt waits in the queue, so that a caller who stops waiting still has it sent."""
        engine = self._engine
        prompts = [] if command.text is None else [Queued(command.text, peer)]
        engine.turns.enqueue(session, *prompts)
        with engine.waiting.parked(peer, session, command.wait and bool(prompts)):
            try:
                await self._engine.starting.ready(peer, session)
            except asyncio.CancelledError:
                if peer.role is not Role.CALLER and session.state is State.OPENING:
                    engine.closing.shut(session, "closed")  # a person's ctrl+c means no
                raise
            if prompts:
                return await engine.waiting.follow_prompt(session, prompts[0], command.wait)
        return TurnResult(status="done", session=session.id)

    async def _next_turn(
        self, peer: Peer, session: Session, command: commands.Open, reused: bool
    ) -> TurnResult:
        await self._engine.starting.ready(peer, session)
        await self._adjust(peer, session, command)
        if command.text is not None:
            prompt = Queued(command.text, peer)
            return await self._engine.turns.send(prompt, session, wait=command.wait)
        if reused:
            return TurnResult(status="done", session=session.id)
        return await self._engine.waiting.present(peer, session, deliver=True)


def _settings_in(command: commands.Open) -> dict[str, Setting]:
    given = {"model": command.model, "reasoning_effort": command.reasoning_effort}
    return {name: value for name, value in given.items() if value}


def _unheeded(session: Session, command: commands.Open) -> tuple[str, ...]:
    """A session that exists keeps its subagent and its directory."""
    record, found = session.record, []
    if command.subagent != record.subagent:
        found.append(f"This session's subagent is {record.subagent}, and stays so.")
    if command.worktree and not record.worktree:
        found.append(f"This session has no worktree: it works in {record.cwd}.")
    return tuple(found)


def _check_pins(peer: Peer, subagent: Subagent, command: commands.Open) -> None:
    if peer.role is not Role.OPERATOR:
        given = {"role": command.role, "goal": command.goal, **_settings_in(command)}
        for name in settings.pinned_names(subagent):
            if given.get(name) not in (None, getattr(subagent, name, None)):
                raise settings.pin_error(name, subagent.name)


def _cwd(peer: Peer, given: str) -> str:
    if given == "~" or given.startswith("~/"):
        given = peer.env.get("HOME", "~") + given[1:]
    return os.path.normpath(os.path.join(peer.cwd, given))
