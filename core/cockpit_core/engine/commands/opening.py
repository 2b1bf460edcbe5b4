"""Create a session, reuse one or revive one, and send its first prompt."""

import asyncio
import os

from msgspec.structs import replace

from cockpit_core.config.settings import Subagent
from cockpit_core.engine import clock
from cockpit_core.engine.commands import prompts, settings
from cockpit_core.engine.parts import Parts
from cockpit_core.engine.peers import Peer
from cockpit_core.engine.session.session import Session
from cockpit_core.engine.session.settings import pin_error, pinned_names
from cockpit_core.engine.subagents import check_directory
from cockpit_core.model import commands
from cockpit_core.model.errors import CockpitError
from cockpit_core.model.record import SessionRecord
from cockpit_core.model.results import Opened, Skipped, TurnResult
from cockpit_core.model.sessions import Role, Setting, State
from cockpit_core.model.text import one_line


async def open_session(parts: Parts, peer: Peer, command: commands.Open) -> Opened:
    subagent = parts.subagents.resolve(peer.env, command.subagent)
    if command.text is not None:
        prompts.check_prompt(command.text)
    prompts.check_length("role", command.role)
    prompts.check_length("goal", command.goal)
    found, skipped = None, None
    if command.session is not None:
        found = parts.registry.find_to_act(peer, command.session)
    _check_pins(peer, subagent, command)
    if found is None and command.reuse and not (command.worktree or subagent.worktree):
        found, skipped = await _reuse(parts, peer, subagent.name, _cwd(peer, command.cwd))
    reused = found is not None and command.session is None
    session = found or create(parts, peer, subagent, command)
    try:
        if found:
            turn = await _next_turn(parts, peer, session, command, reused)
        else:
            turn = await _first_turn(parts, peer, session, command)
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


async def revive(parts: Parts, peer: Peer, command: commands.Revive) -> None:
    await parts.runners.ready(peer, parts.registry.find_to_act(peer, command.session))


def create(parts: Parts, peer: Peer, subagent: Subagent, command: commands.Open) -> Session:
    """A new session, which has begun to start."""
    cwd, now = _cwd(peer, command.cwd), clock.now()
    check_directory(cwd)
    parts.runners.check_room()
    record = SessionRecord(
        key=parts.counters.take("session"),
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
    runner = parts.runners.of(parts.registry.add(record))
    with runner.change() as session:
        goal = subagent.goal if command.goal is None else command.goal
        session.details.update(goal=goal.strip())
    worktree = subagent.worktree if command.worktree is None else command.worktree
    runner.start(peer, subagent, peer.as_owner, peer.token, worktree)
    return session


async def _reuse(
    parts: Parts, peer: Peer, subagent: str, cwd: str
) -> tuple[Session | None, Skipped | None]:
    registry, owner = parts.registry, peer.as_owner

    def is_alike(record: SessionRecord) -> bool:
        return bool(record.id) and (record.subagent, record.cwd) == (subagent, cwd)

    own = [s for s in registry.open.values() if s.ownership.owner == owner and is_alike(s.record)]
    if idle := [s for s in own if s.state is State.IDLE and not s.deleting]:
        return min(idle, key=lambda session: session.turns.idle_since), None
    closed = (
        session
        for session in registry.where(is_alike, subagent=subagent, cwd=cwd)
        if not (session.is_open or session.deleting or session.record.reuse_failed)
        and not registry.other_server_on(session)
        and session.ownership.resting_owner in ("", owner)
    )
    newest = max(closed, key=lambda s: (s.record.last_at, s.key), default=None)
    if newest is None:
        return None, None
    try:
        await parts.runners.ready(peer, newest)
    except CockpitError as error:
        return None, Skipped(newest.id, error.failure)
    return newest, None


async def _first_turn(
    parts: Parts, peer: Peer, session: Session, command: commands.Open
) -> TurnResult:
    """The prompt waits in the queue, so that a caller who stops waiting still has it sent."""
    if prompt := None if command.text is None else peer.prompt(command.text):
        with parts.runners.change(session):
            session.turns.enqueue(prompt)
    with parts.waits.parked(peer, session, command.wait and prompt is not None):
        try:
            await parts.runners.ready(peer, session)
        except asyncio.CancelledError:
            if peer.role is not Role.CALLER and session.state is State.OPENING:
                parts.runners.of(session).close("closed")  # a person's ctrl+c means no
            raise
        if prompt:
            return await parts.waits.follow_prompt(peer, session, prompt, command.wait)
    return TurnResult(status="done", session=session.id)


async def _next_turn(
    parts: Parts, peer: Peer, session: Session, command: commands.Open, reused: bool
) -> TurnResult:
    await parts.runners.ready(peer, session)
    await _adjust(parts, peer, session, command)
    if command.text is not None:
        prompt = peer.prompt(command.text)
        return await prompts.send(parts, peer, session, prompt, wait=command.wait)
    if reused:
        return TurnResult(status="done", session=session.id)
    return await parts.waits.present(peer, session, deliver=True)


async def _adjust(parts: Parts, peer: Peer, session: Session, command: commands.Open) -> None:
    """Give a session that existed already what this `open` asks for."""
    prompts.check_goal(peer, parts.subagents.refresh(session), command.goal)
    with parts.runners.change(session):
        if command.goal is not None:
            session.details.update(goal=command.goal.strip())
        session.rename(one_line(command.title or "") or session.record.title)
    for name, value in _settings_in(command).items():
        await settings.set_config(parts, peer, commands.SetConfig(session.id, name, str(value)))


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
        for name in pinned_names(subagent):
            if given.get(name) not in (None, getattr(subagent, name, None)):
                raise pin_error(name, subagent.name)


def _cwd(peer: Peer, given: str) -> str:
    if given == "~" or given.startswith("~/"):
        given = peer.env.get("HOME", "~") + given[1:]
    return os.path.normpath(os.path.join(peer.cwd, given))


HANDLERS = {commands.Open: open_session, commands.Revive: revive}
