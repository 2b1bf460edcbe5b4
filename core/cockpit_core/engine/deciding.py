"""Answer requests: who may, with which option, and committed before the agent hears of it."""

import asyncio
import json
from collections.abc import Coroutine
from typing import TYPE_CHECKING, Any

from msgspec.structs import replace

from cockpit_core.engine.peers import Peer
from cockpit_core.engine.requests import is_unanswered, outcome_of
from cockpit_core.engine.session import Pending, Session
from cockpit_core.model import commands
from cockpit_core.model.errors import CockpitError, Code
from cockpit_core.model.loose import Json
from cockpit_core.model.requests import Action, Approval, Decision, Option
from cockpit_core.model.results import TurnResult
from cockpit_core.model.sessions import Role
from cockpit_core.model.text import one_line
from cockpit_core.store.records import DecisionRow

if TYPE_CHECKING:
    from cockpit_core.engine.engine import Engine

Verb = commands.Approve | commands.Allow | commands.Reject | commands.Answer
Job = Coroutine[Any, Any, None]


class Deciding:
    def __init__(self, engine: "Engine") -> None:
        self._engine = engine

    async def decide(self, peer: Peer, command: Verb) -> TurnResult:
        """The handler of all four verbs. The first answer wins, and a later one sends nothing."""
        engine = self._engine
        session = engine.sessions.find_to_act(peer, command.session)
        pending, turn = self._find(session, command), session.turn
        if pending is None or pending.decider or turn is None:
            by = pending.decider if pending else session.settled[command.request]
            present = await engine.waiting.present(peer, session, deliver=command.wait)
            return replace(present, sent=False, settled_by=by)
        if command.revision not in (None, pending.request.revision):
            message = f"{command.request} has changed since it was shown. Read it again."
            raise CockpitError(Code.INVALID_STATE, message)
        approves = isinstance(command, commands.Approve | commands.Allow)
        if approves and pending.outdated and peer.role is Role.CALLER:
            return replace(engine.waiting.asked(peer, session, pending, deliver=True), sent=False)
        engine.subagents.refresh(session)
        if approves and engine.ruling.rule_on(session, pending, denials_only=True):
            message = f"{command.request} is refused by the rule {pending.decider}, which is new."
            raise CockpitError(Code.FORBIDDEN, f"{message} Its turn goes on: wait for it.")
        job = engine.spawn(self._job(peer, session, pending, command))
        with engine.waiting.parked(peer, session, command.wait):
            await asyncio.shield(job)
            if command.wait:
                return await engine.waiting.follow(peer, session, turn)
        asked = engine.waiting.request_for(peer, session, deliver=False)
        return asked or engine.waiting.running(session, turn)

    def choose(
        self, session: Session, pending: Pending, decision: Decision, *, allows: bool
    ) -> Job:
        """Claim an approval at once. The job commits the decision, and then tells the agent."""

        def tell() -> Json:
            turn, reason = session.turn, "" if allows else decision.reason
            assert session.agent is not None and turn is not None
            told = session.agent.choose(pending.ask, decision.option_id, reason)
            if allows:
                turn.denials = 0
            elif reason and not told:
                request = pending.request
                label = request.call.label if isinstance(request, Approval) else ""
                turn.reasons.append(f"Your request `{one_line(label)}` was rejected. {reason}")
                if decision.decider == "rule":
                    turn.denials, turn.refused_by = turn.denials + 1, decision.by
            return outcome_of(decision.option_id)

        async def job() -> None:
            await self._commit(session, pending, decision, required=allows)
            if is_unanswered(session, pending):
                self._engine.requests.settle(session, pending, decision, tell())
                self._engine.endings.stop_if_denied_again(session)

        pending.decider = decision.by
        return job()

    def answer(
        self,
        session: Session,
        pending: Pending,
        action: Action,
        content: Json,
        who: tuple[str, str],
    ) -> Job:
        """The same for a question. `who` is the decider's kind and name."""
        requests, accepts = self._engine.requests, action == "accept"
        given = json.dumps(content, ensure_ascii=False) if accepts else ""
        decision = requests.decision(session, pending, action, *who, reason=given)

        async def job() -> None:
            await self._commit(session, pending, decision, required=accepts)
            if is_unanswered(session, pending) and session.agent:
                session.agent.answer(pending.ask, action, content)
                result = {"action": action, **({"content": content} if accepts else {})}
                requests.settle(session, pending, decision, result)

        pending.decider = decision.by
        return job()

    async def _commit(
        self, session: Session, pending: Pending, decision: Decision, *, required: bool
    ) -> None:
        journal = self._engine.journal
        if not required:
            journal.add(DecisionRow(decision))
            await journal.try_commit()
            return
        try:
            await journal.commit(DecisionRow(decision))
        except CockpitError as error:
            pending.decider = ""
            self._engine.changed(session)
            message = f"Nothing was approved, because it could not be recorded. {error.message}"
            raise CockpitError(error.code, message) from None

    def _find(self, session: Session, command: Verb) -> Pending | None:
        """None for a request that has been settled."""
        request_id, answers = command.request, isinstance(command, commands.Answer)
        known = request_id in session.pending or request_id in session.settled
        if known and session.is_open and request_id.startswith("qu_") == answers:
            return session.pending.get(request_id)
        what = "question" if answers else "approval"
        waiting = [key for key, pending in session.pending.items() if pending.ask.type == what]
        hint = f"Pending: {', '.join(waiting) or 'none'}."
        if not session.is_open:
            hint = "The session is closed, which cancelled its requests; a prompt revives it."
        message = f"Session {session.id} has no {what} {request_id[:100]!r}. {hint}"
        raise CockpitError(Code.INVALID_OPTION, message)

    def _job(self, peer: Peer, session: Session, pending: Pending, command: Verb) -> Job:
        """Check the answer and claim the request, with no await in between."""
        engine, request, who = self._engine, pending.request, (str(peer.role), peer.name)
        after = None
        if isinstance(command, commands.Answer):
            content = command.content or {}
            job = self.answer(session, pending, command.action, content, who)
            action, text = "answer", f"{command.action} {json.dumps(content, ensure_ascii=False)}"
        else:
            assert isinstance(request, Approval)
            option = _option_for(peer, session, request, command)
            allows = option is not None and not option.kind.startswith("reject")
            action = "approve" if allows else "reject"
            reason = command.reason.strip() if isinstance(command, commands.Reject) else ""
            if isinstance(command, commands.Allow):
                action, after = (
                    "allow",
                    engine.ruling.prepare_grant(peer, session, request, command),
                )
            option_id = option.option_id if option else None
            decision = engine.requests.decision(session, pending, action, *who, option_id, reason)
            job = self.choose(session, pending, decision, allows=allows)
            text = f"{request.call.label}: {reason}" if reason else request.call.label

        async def answer_and_tell() -> None:
            await job
            engine.sessions.tell_caller(peer, session, action, text)
            if after:
                await after()

        return answer_and_tell()


def reject_option(request: Approval) -> Option | None:
    return next((option for option in request.options if option.kind == "reject_once"), None)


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
    if session.operator_approves and not (option and option.kind == "reject_once"):
        peer.must_be_operator(f"approve in session {session.id}")
    if option is None:
        lacks = "has no single plain yes" if named is None else f"has no option {named[:100]!r}"
        raise _no_such_option(request, lacks)
    if option.lasting and session.subagent and session.subagent.must_ask:
        peer.must_be_operator(f"pick {option.option_id!r}, which the agent would remember")
    return option


def _no_such_option(request: Approval, lacks: str) -> CockpitError:
    listed = "; ".join(f"{o.option_id} ({o.name}, {o.kind})" for o in request.options) or "none"
    message = (
        f"{request.id} {lacks}. Approve with one of its options: {listed}. Or cancel the turn."
    )
    return CockpitError(Code.INVALID_OPTION, message)
