"""Approve, allow, reject and answer: who may, and with which option."""

import asyncio
import json

from msgspec.structs import replace

from cockpit_core.engine.commands import rules
from cockpit_core.engine.parts import Parts
from cockpit_core.engine.peers import Peer
from cockpit_core.engine.rulings import reject_option
from cockpit_core.engine.session.requests import Answer, Pending
from cockpit_core.engine.session.session import Session
from cockpit_core.engine.waits import running
from cockpit_core.model import commands
from cockpit_core.model.errors import CockpitError, Code
from cockpit_core.model.loose import Json
from cockpit_core.model.requests import Approval, Option, Question
from cockpit_core.model.results import Together, TurnResult
from cockpit_core.model.secrets import without_secrets
from cockpit_core.model.sessions import Role
from cockpit_core.model.sizes import check_length
from cockpit_core.model.text import one_line
from cockpit_core.views.answers import InvalidAnswerError, check_answer

Verb = commands.Approve | commands.Allow | commands.Reject | commands.Answer


async def decide(parts: Parts, peer: Peer, command: Verb) -> TurnResult:
    """The first answer wins, and a later one sends nothing."""
    session, waits = parts.registry.find_to_act(peer, command.session), parts.waits
    pending, turn = _find(session, command), session.turn
    if pending is None or pending.answer or turn is None:
        first = pending.answer if pending else None
        by = first.by if first else session.requests.settled[command.request]
        present = await waits.present(peer, session, deliver=command.wait)
        return replace(present, sent=False, settled_by=by)
    if command.revision not in (None, pending.request.revision):
        message = f"{command.request} has changed since it was shown. Read it again."
        raise CockpitError(Code.INVALID_STATE, message)
    approves = isinstance(command, commands.Approve | commands.Allow)
    if approves and pending.outdated and peer.role is Role.CALLER:
        return replace(waits.asked(peer, session, pending, deliver=True), sent=False)
    parts.subagents.refresh(session)
    if approves and (rule := parts.rulings.deny_if_forbidden(session, pending)):
        message = f"{command.request} is refused by the rule {rule}, which is new."
        raise CockpitError(Code.FORBIDDEN, f"{message} Its turn goes on: wait for it.")
    if approves and peer.role is not Role.OPERATOR:
        parts.rulings.describe(session, pending)  # a file or a link may have appeared meanwhile
    job = _answer(parts, peer, session, pending, command)
    with waits.parked(peer, session, command.wait):
        try:
            await asyncio.shield(job)
        finally:  # so that a repeat brings back no rule that has failed, or was revoked since
            parts.receipts.note(grant=None)
        if command.wait:
            return await waits.follow(peer, session, turn)
    return waits.request_for(peer, session, deliver=False) or running(session, turn)


async def decide_together(parts: Parts, peer: Peer, command: commands.DecideTogether) -> Together:
    """Only requests that are named are decided, each just as if it had been decided alone."""
    first = _waiting_approval(parts, command.request)
    if first is None:
        message = f"No approval {command.request[:100]!r} is waiting. Nothing was sent."
        raise CockpitError(Code.INVALID_STATE, message)
    if command.revision not in (None, first[1].revision):
        message = f"{command.request} has changed since it was shown. Read it again."
        raise CockpitError(Code.INVALID_STATE, message)
    # All are compared before any is answered, since an approved one may change the files.
    verbs: dict[str, commands.Approve | commands.Reject] = {}
    left: dict[str, str] = {}
    for request_id in dict.fromkeys((command.request, *command.others)):
        if (found := _waiting_approval(parts, request_id)) is None:
            left[request_id] = "It is not waiting."
        elif verbs and not (found[1].likeness and found[1].likeness == first[1].likeness):
            left[request_id] = f"It does not mean the same as {command.request}. Decide it alone."
        elif command.approve:
            verbs[request_id] = commands.Approve(
                found[0], request_id, None, found[1].revision, wait=False
            )
        else:
            verbs[request_id] = commands.Reject(
                found[0], request_id, command.reason, found[1].revision, wait=False
            )

    async def send(verb: commands.Approve | commands.Reject) -> None:
        try:
            if by := (await decide(parts, peer, verb)).settled_by:
                left[verb.request] = f"It had been answered by {by}."
        except CockpitError as error:
            left[verb.request] = error.message

    await asyncio.gather(*(parts.tasks.finish(send(verb)) for verb in verbs.values()))
    return Together(tuple(each for each in verbs if each not in left), left)


def _waiting_approval(parts: Parts, request_id: str) -> tuple[str, Approval] | None:
    """Its session's reference, and the approval as it stands with the files of this moment."""
    for session in list(parts.registry.open.values()):
        if (pending := session.requests.shown.get(request_id)) and pending.answer is None:
            parts.rulings.describe(session, pending)
            parts.rulings.liken(session, pending)
            if isinstance(pending.request, Approval):
                return f"#{session.key}", pending.request
    return None


def _find(session: Session, command: Verb) -> Pending | None:
    """None for a request that has been settled."""
    request_id, answers = command.request, isinstance(command, commands.Answer)
    shown = session.requests.shown
    known = request_id in shown or request_id in session.requests.settled
    if known and session.is_open and request_id.startswith("qu_") == answers:
        return shown.get(request_id)
    what = "question" if answers else "approval"
    waiting = [key for key, pending in shown.items() if pending.ask.type == what]
    hint = f"Pending: {', '.join(waiting) or 'none'}."
    if not session.is_open:
        hint = "The session is closed, which cancelled its requests; a prompt revives it."
    message = f"Session {session.id} has no {what} {request_id[:100]!r}. {hint}"
    raise CockpitError(Code.INVALID_OPTION, message)


def _answer(
    parts: Parts, peer: Peer, session: Session, pending: Pending, command: Verb
) -> asyncio.Task[None]:
    """Check the answer and claim the request, with no await in between. The task does the rest."""
    request, grant = pending.request, None
    answer = Answer(resolution="", decider=str(peer.role), by=peer.name)
    if isinstance(command, commands.Answer):
        content, yes = command.content or {}, command.action == "accept"
        assert isinstance(request, Question)
        # An `accept` with no content at all is a documented way to answer with nothing.
        if yes and command.content is not None:
            _check_content(request, content)
        answer = replace(answer, resolution=command.action, yes=yes, content=content)
        shown = json.dumps(without_secrets(request.schema, content), ensure_ascii=False)
        action, text = "answer", f"{command.action} {shown}"
    else:
        assert isinstance(request, Approval)
        option = _option_for(peer, session, request, command)
        yes = option is not None and not option.kind.startswith("reject")
        action = "approve" if yes else "reject"
        reason = command.reason.strip() if isinstance(command, commands.Reject) else ""
        _check_reasons(session, reason)
        if isinstance(command, commands.Allow):
            action, grant = "allow", rules.grant_for(parts, peer, session, request, command)
            answer = replace(answer, grant=None if command.save or grant.empty else grant)
        option_id = option.option_id if option else None
        answer = replace(answer, resolution=action, yes=yes, option_id=option_id, reason=reason)
        text = f"{request.call.label}: {reason}" if reason else request.call.label
    runner = parts.runners.of(session)
    with runner.change():
        session.requests.answer(pending, answer)
    parts.receipts.note(session=session.key, turn=request.turn_id, grant=grant)
    sending = runner.answers.sending(pending)

    async def follow_up() -> None:
        await sending
        parts.callers.tell(peer, session, action, text)
        if grant and isinstance(command, commands.Allow):
            await rules.keep(parts, peer, session, grant, command)

    return parts.tasks.spawn(follow_up())


def _check_reasons(session: Session, reason: str) -> None:
    """Some agents get all the reasons of a turn as one prompt."""
    given = (each.answer.reason for each in session.requests.unanswered.values() if each.answer)
    owed = session.turn.reasons if session.turn else []
    if reason:
        check_length("reason, with this turn's others,", sum(map(len, [*owed, *given, reason])))


def _check_content(question: Question, content: Json) -> None:
    try:
        check_answer(question.schema, content)
    except InvalidAnswerError as error:
        message = f"{error} Nothing was sent, and {question.id} still waits for an answer."
        raise CockpitError(Code.INVALID_OPTION, message) from None


def _option_for(
    peer: Peer,
    session: Session,
    request: Approval,
    command: commands.Approve | commands.Allow | commands.Reject,
) -> Option | None:
    """None means to cancel the request, which is how a person says no when no option does."""
    if isinstance(command, commands.Reject):
        option = reject_option(request)
        if option is None and peer.role is Role.CALLER:
            raise _no_such_option(request, "has no option that rejects just this once")
        return option
    named = command.option_id if isinstance(command, commands.Approve) else None
    wanted = request.plain_option if named is None else named
    option = next((option for option in request.options if option.option_id == wanted), None)
    if not (option and option.kind == "reject_once"):
        if request.risks and peer.role is not Role.OPERATOR:
            raise _needs_a_person(peer, request)
        if session.settings.operator_approves:
            peer.must_be_operator(f"approve in session {session.id}")
    if option is None:
        lacks = "has no single plain yes" if named is None else f"has no option {named[:100]!r}"
        raise _no_such_option(request, lacks)
    if option.lasting and session.settings.subagent.must_ask:
        peer.must_be_operator(f"pick {option.option_id!r}, which the agent would remember")
    return option


def _needs_a_person(peer: Peer, request: Approval) -> CockpitError:
    why = f", and {peer.note}" if peer.note else ""
    message = (
        f"Only the operator can approve a risky request{why}. Tell the person: a subagent wants"
        f" `{one_line(request.call.label, 200)}`. {' '.join(request.risks)} They can decide in"
        f" `cockpit`, or run `cockpit approve {request.id}` in a terminal of their own."
        " Then wait for the session, or reject the request."
    )
    return CockpitError(Code.FORBIDDEN, message)


def _no_such_option(request: Approval, lacks: str) -> CockpitError:
    listed = "; ".join(f"{o.option_id} ({o.name}, {o.kind})" for o in request.options) or "none"
    message = (
        f"{request.id} {lacks}. Approve with one of its options: {listed}. Or cancel the turn."
    )
    return CockpitError(Code.INVALID_OPTION, message)


HANDLERS = {
    **dict.fromkeys((commands.Approve, commands.Allow, commands.Reject, commands.Answer), decide),
    commands.DecideTogether: decide_together,
}
