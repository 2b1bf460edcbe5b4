"""The life of an approval or a question: it arrives, waits, may change, and is answered once."""

import json
from typing import TYPE_CHECKING

from msgspec.structs import replace

from cockpit_core.agents.port import Agent, Ask
from cockpit_core.engine import clock
from cockpit_core.engine.listening import decline
from cockpit_core.engine.session import Pending, Session
from cockpit_core.engine.states import Event
from cockpit_core.model import limits
from cockpit_core.model.calls import ToolCall
from cockpit_core.model.feed import Settled
from cockpit_core.model.items import Item, Kind
from cockpit_core.model.loose import Json, as_dict, as_dicts, as_text
from cockpit_core.model.requests import Approval, Decision, Option, Question, Request
from cockpit_core.policy.grants import exact_grant, suggest_pattern
from cockpit_core.store.records import DecisionRow

if TYPE_CHECKING:
    from cockpit_core.engine.engine import Engine

_REMEMBERED = 1000  # settled ids per session, which a late answer may still name
_LONGEST_SHOWN = 100_000  # characters in the audit; the item has the rest


class Requests:
    def __init__(self, engine: "Engine") -> None:
        self._engine = engine

    def receive(self, session: Session, agent: Agent, ask: Ask) -> None:
        engine = self._engine
        engine.turns.ensure_turn(session)
        engine.subagents.refresh(session)
        make = self._approval if ask.type == "approval" else self._question
        pending = make(session, agent, ask)
        if session.turn is None:
            self.cancel(session, pending, "the session was still starting")
        elif session.turn.cancelled_at is not None:
            self.cancel(session, pending)
        elif len(session.pending) + len(session.ruled) >= limits.PENDING_REQUESTS:
            self.cancel(session, pending, f"{limits.PENDING_REQUESTS} requests wait already")
        elif not engine.ruling.rule_on(session, pending):
            self.publish(session, pending)

    def publish(self, session: Session, pending: Pending) -> None:
        """Give the request an id and put it before whoever may decide."""
        kind = pending.ask.type
        request_id = f"{kind[:2]}_{self._engine.counters.take(kind)}"
        pending.request = replace(pending.request, id=request_id)
        session.transcript.amend(pending.item_id, **{f"{kind}_id": request_id})
        session.pending[request_id] = pending
        self._engine.feeds.request_changed(pending.request)
        self._restate(session)

    def revise(self, session: Session, item: Item) -> None:
        """A call has changed, so what a person approves must change with it."""
        for pending in list(session.pending.values()):
            request = pending.request
            if pending.tool_item_id != item.id or not isinstance(request, Approval):
                continue
            call = _shown_call(item)
            if call != request.call and not pending.decider:
                revised = self._described(session, replace(request, call=call))
                pending.request = replace(revised, revision=request.revision + 1)
                pending.outdated, pending.delivered = pending.outdated or pending.delivered, False
                session.transcript.amend(pending.item_id, toolCall=item.data)
                self._engine.changed(session)
                self._engine.feeds.request_changed(pending.request)
                self._engine.ruling.rule_on(session, pending, denials_only=True)

    def redescribe(self, session: Session) -> None:
        """Who may approve has changed, or who else has edited the same files."""
        for pending in session.pending.values():
            if isinstance(request := pending.request, Approval):
                pending.request = self._described(session, request)
                if pending.request != request:
                    self._engine.feeds.request_changed(pending.request)

    def withdraw(self, session: Session, ask: Ask) -> None:
        for pending in _unanswered(session):
            if pending.ask is ask:
                self._cancelled(session, pending, "the agent withdrew it")

    def cancel_all(self, session: Session) -> None:
        for pending in _unanswered(session):
            self.cancel(session, pending)

    def cancel(self, session: Session, pending: Pending, why: str = "") -> None:
        if session.agent:
            decline(session.agent, pending.ask)
        self._cancelled(session, pending, why)

    def decision(
        self,
        session: Session,
        pending: Pending,
        resolution: str,
        decider: str,
        by: str,
        option_id: str | None = None,
        reason: str = "",
    ) -> Decision:
        return Decision(
            at=clock.now(),
            request=pending.request.id,
            type=pending.ask.type,
            session=session.id,
            subagent=session.record.subagent,
            shown=shown(pending.request)[:_LONGEST_SHOWN],
            resolution=resolution,
            decider=decider,
            by=by,
            option_id=option_id,
            reason=reason,
        )

    def settle(self, session: Session, pending: Pending, decision: Decision, result: Json) -> None:
        """The agent has its answer: write it into the transcript, and tell everyone."""
        fields: Json = {"by": decision.by, "result": result}
        if decision.type == "question":
            fields["action"] = decision.resolution
        else:
            fields |= {"resolution": decision.resolution, "option_id": decision.option_id}
            fields |= {"reason": decision.reason} if decision.reason else {}
        if decision.decider == "rule":
            fields["rule"] = decision.by
        session.transcript.amend(pending.item_id, **fields)
        if pending in session.ruled:
            session.ruled.remove(pending)
        if session.pending.pop(request_id := pending.request.id, None):
            session.settled[request_id] = decision.by
            if len(session.settled) > _REMEMBERED:
                del session.settled[next(iter(session.settled))]
            settled = Settled(request_id, decision.resolution, decision.decider, decision.by)
            self._engine.feeds.request_settled(settled)
        self._restate(session)

    def _cancelled(self, session: Session, pending: Pending, why: str) -> None:
        approval = pending.ask.type == "approval"
        resolution = "cancelled" if approval else "cancel"
        decision = self.decision(session, pending, resolution, "engine", "engine", reason=why)
        if session.id:
            self._engine.journal.add(DecisionRow(decision))
        result = outcome_of(None) if approval else {"action": "cancel"}
        self.settle(session, pending, decision, result)

    def _restate(self, session: Session) -> None:
        if session.turn:
            kinds = {pending.ask.type for pending in session.pending.values()}
            if "approval" in kinds:
                session.move(Event.APPROVAL_PENDING)
            else:
                session.move(Event.QUESTION_PENDING if kinds else Event.NOTHING_PENDING)
        self._engine.changed(session)

    def _approval(self, session: Session, agent: Agent, ask: Ask) -> Pending:
        tool = session.fold.asked_call(as_dict(ask.params.get("toolCall")), session.turn_id)
        data = ask.params | {"toolCall": tool.data}
        item = session.transcript.add(Kind.APPROVAL, session.turn_id, data)
        options = tuple(
            Option(option["optionId"], as_text(option.get("name")), as_text(option.get("kind")))
            for option in as_dicts(ask.params.get("options"))
            if isinstance(option.get("optionId"), str)
        )
        request = Approval(
            id="",
            session=session.key,
            turn_id=session.turn_id,
            at=item.at,
            call=_shown_call(tool),
            cwd="",
            options=options,
            plain_option=agent.plain_option(options),
            covers="",
            pattern="",
        )
        return Pending(ask, item.id, self._described(session, request), tool.id)

    def _described(self, session: Session, request: Approval) -> Approval:
        call, cwd = request.call, session.record.cwd
        return replace(
            request,
            cwd=call.cwd or cwd,
            covers=exact_grant(call, cwd).text,
            pattern=suggest_pattern(call, cwd),
            operator_only=session.operator_approves,
            conflicts=self._engine.edits.conflicts_of_call(session, call),
        )

    def _question(self, session: Session, _: Agent, ask: Ask) -> Pending:
        item = session.transcript.add(Kind.QUESTION, session.turn_id, ask.params)
        request = Question(
            id="",
            session=session.key,
            turn_id=session.turn_id,
            at=item.at,
            tool_call_id=as_text(ask.params.get("toolCallId")) or None,
            message=as_text(ask.params.get("message")),
            schema=as_dict(ask.params.get("requestedSchema")),
        )
        return Pending(ask, item.id, request)


def is_unanswered(session: Session, pending: Pending) -> bool:
    return pending in _unanswered(session)


def outcome_of(option_id: str | None) -> Json:
    if option_id is None:
        return {"outcome": {"outcome": "cancelled"}}
    return {"outcome": {"outcome": "selected", "optionId": option_id}}


def shown(request: Request) -> str:
    """What a person had before them, for the audit."""
    if isinstance(request, Question):
        return request.message
    call = request.call
    if call.command:
        return f"{call.command}\nin {request.cwd}"
    # Working out the diff of a large file would hold up the engine.
    edits = [
        diff.unified()
        if len(diff.new) + len(diff.old or "") < 50_000
        else f"{diff.path}: a large edit, kept whole in the transcript"
        for diff in call.diffs
    ]
    given = "" if edits or not call.input else json.dumps(call.input, ensure_ascii=False)
    return "\n".join(filter(None, [call.label, *(edits or call.paths), call.plan or given]))


def _unanswered(session: Session) -> list[Pending]:
    return [*session.pending.values(), *session.ruled]


def _shown_call(item: Item) -> ToolCall:
    """Without status and output, which change while it waits and are not what is approved."""
    call = ToolCall.of(item.data | {"rawOutput": None, "terminal_output": None})
    return replace(call, status="", exit_code=None, output="" if call.input else call.output)
