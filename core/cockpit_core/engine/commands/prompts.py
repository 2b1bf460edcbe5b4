"""Start, steer, queue and cancel turns."""

import uuid
from typing import Literal

from msgspec.structs import replace

from cockpit_core.config.settings import Subagent
from cockpit_core.engine.continuing import NOT_REOPENED
from cockpit_core.engine.parts import Parts
from cockpit_core.engine.peers import Peer
from cockpit_core.engine.session.session import Session
from cockpit_core.engine.session.settings import pin_error
from cockpit_core.engine.session.turns import Prompt, Turn
from cockpit_core.engine.tasks import ended
from cockpit_core.engine.waits import running
from cockpit_core.model import commands, limits
from cockpit_core.model.composing import TakeBack
from cockpit_core.model.conversations import is_clear
from cockpit_core.model.errors import CockpitError, Code
from cockpit_core.model.images import StoredImage, no_images
from cockpit_core.model.results import TurnResult
from cockpit_core.model.sessions import Role, State
from cockpit_core.model.sizes import check_length


async def prompt_session(parts: Parts, peer: Peer, command: commands.Prompt) -> TurnResult:
    session = parts.registry.find_to_act(peer, command.session)
    prompt = peer.prompt(command.text, images=parts.images.keep(session, command.images))
    return await send(parts, peer, session, prompt, command.goal, command.wait)


async def send(
    parts: Parts,
    peer: Peer,
    session: Session,
    prompt: Prompt,
    goal: str | None = None,
    wait: bool = False,
) -> TurnResult:
    runner = parts.runners.of(session)
    parts.receipts.note(session=session.key)
    if peer.role is not Role.CALLER or not session.turn:
        check_prompt(prompt.text)
    with runner.change():
        session.end_unprompted_turn()
    if session.record.due and not session.turn:  # reviving it would pass those that wait too
        return await _after_the_rest(parts, peer, session, prompt, wait)
    await _revive(parts, peer, session, prompt)
    check_goal(peer, parts.subagents.refresh(session), goal)
    if not (session.detail.takes_images or all(each.optional for each in prompt.images)):
        raise no_images(session.record.subagent)
    with runner.change():
        session.end_unprompted_turn()
    if session.turn and peer.role is Role.CALLER:
        return _refuse(parts, peer, session, wait)
    check_prompt(prompt.text)
    if session.state is State.OPENING:  # the end of that turn has restarted its agent
        return await send(parts, peer, session, prompt, goal, wait)
    if session.is_busy and not session.turn:
        return await _after_the_rest(parts, peer, session, prompt, wait)
    with runner.change():
        if peer.role is Role.OPERATOR:
            session.ownership.hold(True)
        if goal and goal.strip():
            session.details.update(goal=goal.strip())
        if (turn := session.turn) is None:
            session.start_turn(prompt, with_goal=goal is None or bool(goal.strip()))
    if turn:
        return await _join(parts, peer, session, prompt, turn, wait)
    parts.callers.tell(peer, session, "prompt", prompt.text)
    return await parts.waits.follow_prompt(peer, session, prompt, wait)


async def _revive(parts: Parts, peer: Peer, session: Session, prompt: Prompt) -> None:
    """/clear needs no conversation, so it is the way on when an agent has lost its own."""
    try:
        await parts.runners.ready(peer, session)
    except CockpitError as error:
        if not (is_clear(prompt.text) and session.record.prompted and error.code in NOT_REOPENED):
            raise
        with parts.runners.change(session):
            session.continuity.leave_conversation(session.transcript.count)
            session.turns.forget_agent()
        await parts.runners.ready(peer, session)


async def unqueue(parts: Parts, peer: Peer, command: commands.Unqueue) -> list[str]:
    return [prompt.text for prompt in _take(parts, peer, command.session, command.ticket)]


async def take_back(
    parts: Parts, peer: Peer, command: TakeBack
) -> list[tuple[str, tuple[StoredImage, ...]]]:
    return [(prompt.text, prompt.images) for prompt in _take(parts, peer, command.session, None)]


def _take(parts: Parts, peer: Peer, name: str, ticket: str | None) -> list[Prompt]:
    session = parts.registry.find_to_act(peer, name)
    taken = [prompt for prompt in session.turns.queue if ticket in (None, prompt.ticket)]
    with parts.runners.change(session):
        session.turns.take_back(*taken)
    for prompt in taken:
        parts.callers.tell(peer, session, "unqueue", prompt.text)
    return taken


async def cancel(
    parts: Parts, peer: Peer, command: commands.Cancel
) -> Literal["cancelling", "done"]:
    session = parts.registry.find_to_act(peer, command.session)
    if session.shell and peer.role is not Role.CALLER:
        with parts.runners.change(session):
            session.set_shell("")
    if session.turn is None and session.state is not State.OPENING:
        if session.is_busy:
            parts.callers.tell(peer, session, "cancel")
            with parts.runners.change(session):
                session.give_up(None)
        return "done"
    parts.callers.tell(peer, session, "cancel")
    if command.force or session.turn is None:
        await ended(parts.runners.of(session).close("forced"))
        return "done"
    with parts.runners.change(session):
        session.interrupt()
    return "cancelling"


def _refuse(parts: Parts, peer: Peer, session: Session, wait: bool) -> TurnResult:
    if result := parts.waits.request_for(peer, session, deliver=wait):
        return replace(result, sent=False)
    doing = parts.summaries.doing(peer, session.id)
    state = "in a turn" if session.turn else "busy"
    raise CockpitError(
        Code.SESSION_BUSY,
        f"Session {session.id} is {state} ({doing}), so the prompt was not sent. Call "
        "`wait` for its result, or `cancel`.",
    )


async def _after_the_rest(
    parts: Parts, peer: Peer, session: Session, prompt: Prompt, wait: bool
) -> TurnResult:
    """No turn runs, but the session is being checked, or an earlier prompt is due."""
    if peer.role is Role.CALLER:
        return _refuse(parts, peer, session, wait)
    return await _queue(parts, peer, session, prompt, wait)


async def _join(
    parts: Parts, peer: Peer, session: Session, prompt: Prompt, turn: Turn, wait: bool
) -> TurnResult:
    """Steer the running turn where the agent can be steered, else queue the text."""
    runner = parts.runners.of(session)
    steerable = turn.sent and turn.cancelled_at is None and not prompt.forwarded_from
    steerable = steerable and not (is_clear(prompt.text) or prompt.images)
    if (agent := runner.agent) and agent.steers and steerable and not session.turns.queue:
        await parts.journal.commit()  # no prompt is taken while the disk fails
        parts.receipts.note(in_doubt=True)
        steered = await agent.steer(prompt.text)
        parts.receipts.note(in_doubt=False, turn=turn.id if steered else None)
        if steered:
            with runner.change():
                session.turns.steered(turn, prompt)
            parts.callers.tell(peer, session, "steer", prompt.text)
            await parts.journal.try_commit()
            if not wait:
                return running(session, turn)
            with parts.waits.parked(peer, session):
                return await parts.waits.follow(peer, session, turn)
        if runner.agent is not agent:
            message = f"The text was not sent: session {session.id} closed meanwhile."
            raise CockpitError(Code.SUBAGENT_EXITED, f"{message} Send it again to revive it.")
        if session.turn is None:
            return await send(parts, peer, session, prompt, wait=wait)
    return await _queue(parts, peer, session, prompt, wait)


async def _queue(
    parts: Parts, peer: Peer, session: Session, prompt: Prompt, wait: bool
) -> TurnResult:
    ahead = running(session)
    await _enqueue(parts, session, prompt)
    parts.callers.tell(peer, session, "prompt", prompt.text)
    if wait:
        return await parts.waits.follow_prompt(peer, session, prompt, wait)
    return replace(ahead, queued=True, ticket=prompt.ticket)


async def _enqueue(parts: Parts, session: Session, prompt: Prompt) -> None:
    if len(session.record.queued) >= limits.QUEUED_PROMPTS:
        message = f"{limits.QUEUED_PROMPTS} prompts are queued already. Wait, or cancel."
        raise CockpitError(Code.LIMIT_EXCEEDED, message)
    with parts.runners.change(session):
        session.turns.enqueue(prompt, ticket=uuid.uuid4().hex)
    try:
        await parts.journal.commit()
    except CockpitError:
        with parts.runners.change(session):
            session.turns.take_back(prompt)
        raise


def check_prompt(text: str) -> None:
    if not text.strip():
        raise CockpitError(Code.INVALID_STATE, "The prompt is empty. Say what the agent should do.")
    check_length("prompt", len(text))


def check_goal(peer: Peer, subagent: Subagent, goal: str | None) -> None:
    pinned = "goal" in subagent.pin and peer.role is not Role.OPERATOR
    if pinned and goal not in (None, subagent.goal):
        raise pin_error("goal", subagent.name)


HANDLERS = {
    commands.Prompt: prompt_session,
    commands.Unqueue: unqueue,
    TakeBack: take_back,
    commands.Cancel: cancel,
}
