"""Create a session, reuse one or revive one, and send its first prompt."""

import asyncio
import os
import uuid

from msgspec.structs import replace

from cockpit_core.config.settings import Subagent
from cockpit_core.engine import clock, folders
from cockpit_core.engine.commands import prompts, settings, terms
from cockpit_core.engine.parts import Parts
from cockpit_core.engine.peers import Peer
from cockpit_core.engine.session.session import Session
from cockpit_core.engine.session.settings import pin_error, pinned_names
from cockpit_core.engine.session.turns import Prompt
from cockpit_core.engine.subagents import check_directory
from cockpit_core.engine.waits import running
from cockpit_core.model import commands, limits
from cockpit_core.model.errors import CockpitError, Code, Failure
from cockpit_core.model.record import SessionRecord
from cockpit_core.model.results import Opened, Skipped, TurnResult
from cockpit_core.model.sessions import Role, Setting, State
from cockpit_core.model.tasks import DUE, Due, Task, Terms, Waiting
from cockpit_core.model.text import one_line
from cockpit_core.workspace.checkouts import place_of


async def open_session(parts: Parts, peer: Peer, command: commands.Open) -> Opened:
    subagent = checked(parts, peer, command)
    found, skipped = None, None
    if command.session is not None:
        found = parts.registry.find_to_act(peer, command.session)
    if (
        found is None
        and command.reuse
        and not (_has_worktree(subagent, command) or subagent.worktree)
    ):
        found, skipped = await _reuse(parts, peer, subagent.name, directory(peer, command.cwd))
    reused = found is not None and command.session is None
    must_wait = not found and command.text is not None and _is_full(parts)
    if must_wait:
        check_waiting_room(parts, 1)
    session = found or (add if must_wait else create)(parts, peer, subagent, command)
    try:
        if found:
            turn = await _next_turn(parts, peer, session, command, reused)
        elif must_wait:
            task = Task(queue=session.key, worktree=_has_worktree(subagent, command))
            make_wait(parts, peer, session, task, command)
            await parts.journal.commit()
            turn = await parts.waits.follow_due(peer, session) if command.wait else running(session)
        elif (
            command.text
            and _has_worktree(subagent, command)
            and parts.projects.of(session.record).setup
        ):
            turn = await _turn_after_set_up(parts, peer, session, command)
        else:
            turn = await _first_turn(parts, peer, session, command)
    except CockpitError as error:
        if session.is_open and session.id not in error.message:
            error.message += f" (session {session.id})"
        raise
    return replace(opened(session, command, turn, reused), reuse_skipped=skipped)


def opened(session: Session, command: commands.Open, turn: TurnResult, reused: bool) -> Opened:
    return Opened(
        key=session.key,
        turn=replace(turn, worktree=session.record.worktree),
        reused=reused,
        options=session.detail.options,
        warnings=session.detail.warnings + _unheeded(session, command),
    )


async def revive(parts: Parts, peer: Peer, command: commands.Revive) -> None:
    await parts.runners.ready(peer, parts.registry.find_to_act(peer, command.session))


def checked(parts: Parts, peer: Peer, command: commands.Open) -> Subagent:
    """The subagent, if the peer may open it like this."""
    subagent = parts.subagents.resolve(peer.env, command.subagent)
    if command.text is not None:
        prompts.check_prompt(command.text)
    elif command.images:
        raise CockpitError(Code.INVALID_OPTION, "An image needs a prompt. Say what to do with it.")
    _check_pins(peer, subagent, command)
    _folders(parts, peer, command)
    if command.base and command.worktree is False:
        message = "Only a worktree can start from another branch. Leave out one of the two."
        raise CockpitError(Code.INVALID_OPTION, message)
    terms.validate(parts, peer, subagent, directory(peer, command.cwd), command.terms)
    return subagent


def create(
    parts: Parts, peer: Peer, subagent: Subagent, command: commands.Open, reviewing: str = ""
) -> Session:
    """A new session, which has begun to start."""
    parts.runners.check_room()
    session = add(parts, peer, subagent, command, reviewing)
    worktree = _has_worktree(subagent, command)
    parts.runners.of(session).start(peer, subagent, peer.as_owner, peer.token, worktree)
    return session


def add(
    parts: Parts,
    peer: Peer,
    subagent: Subagent,
    command: commands.Open,
    reviewing: str = "",
    approves: bool = False,
) -> Session:
    """A new session, which must be started or made to wait before the next `await`."""
    cwd, now = directory(peer, command.cwd), clock.now()
    check_directory(cwd)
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
        operator_set=list(_settings_in(command)) if peer.role is Role.OPERATOR else [],
        base=command.base or "",
        brings=command.bring,
        reviewing=reviewing,
        folders=_folders(parts, peer, command),
    )
    parts.receipts.note(session=record.key, created=True)
    with parts.runners.change(parts.registry.add(record)) as session:
        goal = subagent.goal if command.goal is None else command.goal
        session.details.update(goal=goal.strip())
        session.place.set_branch(*place_of(cwd))
        session.turns.name_after(command.text or "")
    terms.agree(parts, peer, session, command.terms, approves)
    return session


def make_wait(
    parts: Parts, peer: Peer, session: Session, task: Task, command: commands.Open
) -> None:
    session_id = parts.registry.unused_id(session.record.adapter, uuid.uuid4().hex[:16])
    waiting = Waiting(why="queue", place=session.key)
    due = replace(_due(parts, peer, session, command), waiting=waiting)
    with parts.runners.change(session):
        session.rounds.make_task(task)
        session.begin_waiting(session_id, due, peer.as_owner, peer.token)
        parts.environments.keep(session, peer)


def check_waiting_room(parts: Parts, more: int) -> None:
    if (waiting := len(parts.registry.unattended)) + more > limits.WAITING_TASKS:
        already = f", and {waiting:,} wait already" if waiting else ""
        raise CockpitError(
            Code.LIMIT_EXCEEDED,
            f"That is {more:,} more to wait{already}. The limit is {limits.WAITING_TASKS:,}, so "
            "none was queued. Split the list, and queue the rest later.",
        )


def is_working(session: Session) -> bool:
    """Whether it counts against `limits.working`. Its reviewers work in its place."""
    if not session.is_open or session.record.reviewing:
        return bool(session.record.checking)
    closes_soon = session.record.task is not None and session.turns.last is not None
    return session.is_busy or session.state is State.OPENING or closes_soon


def _is_full(parts: Parts) -> bool:
    most = parts.config.current().max_working
    return most is not None and sum(map(is_working, parts.registry.active.values())) >= most


def _has_worktree(subagent: Subagent, command: commands.Open) -> bool:
    return bool(command.base or subagent.worktree) if command.worktree is None else command.worktree


async def _reuse(
    parts: Parts, peer: Peer, subagent: str, cwd: str
) -> tuple[Session | None, Skipped | None]:
    registry, owner = parts.registry, peer.as_owner

    def is_alike(record: SessionRecord) -> bool:
        is_plain = bool(record.id) and not record.folders  # those were given for one task
        return is_plain and (record.subagent, record.cwd) == (subagent, cwd)

    own = [s for s in registry.open.values() if s.ownership.owner == owner and is_alike(s.record)]
    if idle := [s for s in own if s.state is State.IDLE and not s.deleting]:
        return min(idle, key=lambda session: session.turns.idle_since), None
    closed = (
        session
        for session in registry.where(is_alike, subagent=subagent, cwd=cwd)
        if not (session.is_open or session.deleting or session.record.reuse_failed)
        and not (session.is_busy or session.record.task or session.record.reviewing)
        and not session.record.away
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
    if prompt := None if command.text is None else _prompt(parts, peer, session, command):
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


async def _turn_after_set_up(
    parts: Parts, peer: Peer, session: Session, command: commands.Open
) -> TurnResult:
    """Set-up may take minutes, so the prompt is due, and a failure becomes that turn's result."""
    record, wait = session.record, command.wait
    with parts.runners.change(session):
        session.rounds.set_due(_due(parts, peer, session, command))
    with parts.waits.parked(peer, session, wait):
        await parts.waits.until(lambda: record.set_up == "running" or record.due is None)
        if not session.id:
            raise (
                record.error or Failure(Code.SESSION_NOT_FOUND, "It was closed at once.")
            ).error()
        if wait:
            return await parts.waits.follow_due(peer, session)
    return replace(running(session), turn_id=None, queued=True, ticket=DUE)


async def _next_turn(
    parts: Parts, peer: Peer, session: Session, command: commands.Open, reused: bool
) -> TurnResult:
    if not session.record.due:  # else it starts when its time has come
        await parts.runners.ready(peer, session)
        await _adjust(parts, peer, session, command)
    if command.text is not None:
        prompt = _prompt(parts, peer, session, command)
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
    if command.terms != Terms():
        await terms.set_terms(parts, peer, commands.SetTerms(session.id, command.terms))
    for name, value in _settings_in(command).items():
        await settings.set_config(parts, peer, commands.SetConfig(session.id, name, str(value)))


def _folders(parts: Parts, peer: Peer, command: commands.Open) -> tuple[str, ...]:
    given = (directory(peer, each) for each in command.folders)
    return folders.checked(given, peer.env.get("HOME", ""), parts.home)


def _prompt(parts: Parts, peer: Peer, session: Session, command: commands.Open) -> Prompt:
    return peer.prompt(command.text or "", images=parts.images.keep(session, command.images))


def _due(parts: Parts, peer: Peer, session: Session, command: commands.Open) -> Due:
    prompt = _prompt(parts, peer, session, command)
    return Due(text=prompt.text, origin=prompt.origin, by=prompt.by, images=prompt.images)


def _settings_in(command: commands.Open) -> dict[str, Setting]:
    given = {
        "model": command.model,
        "reasoning_effort": command.reasoning_effort,
        "mode": command.mode,
    }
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


def directory(peer: Peer, given: str) -> str:
    if given == "~" or given.startswith("~/"):
        given = peer.env.get("HOME", "~") + given[1:]
    return os.path.normpath(os.path.join(peer.cwd, given))


HANDLERS = {commands.Open: open_session, commands.Revive: revive}
