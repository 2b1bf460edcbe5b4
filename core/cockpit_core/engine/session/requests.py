"""A session's approvals and questions: each arrives, waits, may change, and is answered once."""

import json
from typing import Any

from msgspec import Struct
from msgspec.structs import replace

from cockpit_core.agents.port import Ask
from cockpit_core.engine.session import events
from cockpit_core.engine.session.context import Context
from cockpit_core.engine.session.fold import Fold
from cockpit_core.model.calls import ToolCall
from cockpit_core.model.feed import Settled
from cockpit_core.model.items import Item, Kind
from cockpit_core.model.loose import Json, as_dict, as_dicts, as_text
from cockpit_core.model.record import SessionRecord
from cockpit_core.model.requests import Approval, Asked, Decision, Option, Question, Request
from cockpit_core.model.secrets import without_secrets
from cockpit_core.model.sessions import Role
from cockpit_core.policy.acts import essence
from cockpit_core.policy.grants import Grant
from cockpit_core.views.requests import audit_text, stored_audit_text

_REMEMBERED = 1000  # settled ids per session, which a late answer may still name


class Answer(Struct, frozen=True, kw_only=True):
    resolution: str  # as the audit has it
    decider: str  # operator, caller, script, rule or engine
    by: str  # the decider's name, or the rule's text
    yes: bool = False  # a yes is never sent unless it is on record
    option_id: str | None = None  # of an approval; None cancels it
    reason: str = ""
    content: Json = {}  # of a form
    grant: Grant | None = None  # the session rule that holds from the moment that this is sent


class Pending(Struct, eq=False):
    """A request that the agent has had no answer to."""

    ask: Ask
    item_id: str
    request: Request  # its id is "" until it is shown
    tool_item_id: str = ""
    answer: Answer | None = None  # while it is being committed
    delivered: bool = False  # the session's owner has been handed it
    outdated: bool = False  # as it was before a change, and MCP's answers carry no revision

    @property
    def host(self) -> str:
        """The address that the sandbox asks to reach, or "" for any other request."""
        return self.request.call.url if self.ask.own and isinstance(self.request, Approval) else ""

    put_to_person: int = 0  # the revision that a form in the caller's host has shown


class SavedRequests(Struct, frozen=True):
    unanswered: list[Pending]
    settled: dict[str, str]
    grants: list[tuple[Grant, Role]]


class Requests:
    __slots__ = ("_context", "_fold", "_outbox", "_record", "grants", "settled", "unanswered")

    def __init__(
        self, record: SessionRecord, fold: Fold, context: Context, outbox: events.Outbox
    ) -> None:
        self.unanswered: dict[str, Pending] = {}  # by item id, oldest first
        self.settled: dict[str, str] = {}  # request id to who settled it
        self.grants: dict[Grant, Role] = {}  # the session's own rules, and who made each
        self._record = record
        self._fold = fold
        self._context = context
        self._outbox = outbox

    @property
    def shown(self) -> dict[str, Pending]:
        """By request id, those that a person or a caller has been asked to decide."""
        return {p.request.id: p for p in self.unanswered.values() if p.request.id}

    def add(self, ask: Ask, turn_id: int | None) -> Pending:
        pending = (self._approval if ask.type == "approval" else self._question)(ask, turn_id)
        self.unanswered[pending.item_id] = pending
        return pending

    def describe(self, pending: Pending, **fields: Any) -> None:
        """Add what the policy or a subscriber knows of a request."""
        before, pending.request = pending.request, replace(pending.request, **fields)
        if isinstance(before, Approval) and fields.get("risks", before.risks) != before.risks:
            self._fold.transcript.amend(pending.item_id, risks=list(fields["risks"]))
        if before.id and pending.request != before:
            self._outbox.append(events.RequestShown(pending.request))

    def show(self, pending: Pending) -> None:
        """Give the request an id and put it before whoever may decide."""
        kind = pending.ask.type
        pending.request = replace(pending.request, id=f"{kind[:2]}_{self._context.next_id(kind)}")
        self._fold.transcript.amend(pending.item_id, **{f"{kind}_id": pending.request.id})
        self._outbox.append(events.RequestShown(pending.request))

    def revise(self, item: Item) -> None:
        """A call has changed, so what a person approves must change with it."""
        for pending in self.unanswered.values():
            request = pending.request
            if pending.tool_item_id != item.id or not isinstance(request, Approval):
                continue
            if not pending.answer and (call := _shown_call(item)) != request.call:
                cwd = call.cwd or self._record.cwd
                self.describe(pending, call=call, cwd=cwd, revision=request.revision + 1)
                pending.outdated, pending.delivered = pending.outdated or pending.delivered, False
                self._fold.transcript.amend(pending.item_id, toolCall=item.data)
                self._outbox.append(events.CallRevised(pending.item_id))

    def set_delivered(self, pending: Pending, delivered: bool) -> None:
        pending.delivered = delivered

    def note_put(self, pending: Pending, revision: int) -> None:
        pending.put_to_person = revision

    def hand_over(self, pending: Pending) -> None:
        """The owner is given the request as it stands now."""
        pending.delivered, pending.outdated = True, False

    def answer(self, pending: Pending, answer: Answer) -> None:
        """The first answer claims the request. The agent hears it once it is committed."""
        assert pending.answer is None
        schema = pending.request.schema if isinstance(pending.request, Question) else {}
        pending.answer = replace(answer, content=without_secrets(schema, answer.content))
        self._outbox.append(events.SendAnswer(pending.item_id, answer.content))

    def answer_failed(self, pending: Pending, why: str) -> None:
        """It could not be committed. A request that was shown waits again."""
        pending.answer = None
        if not pending.request.id and pending.item_id in self.unanswered:
            self.cancel(pending, why)

    def decision(self, pending: Pending, answer: Answer) -> Decision:
        """The audit's row for this answer."""
        form = pending.ask.type == "question" and answer.yes
        asked, record = None, self._record
        if isinstance(request := pending.request, Approval) and answer.decider != "rule":
            by_hand = bool(request.risks) or request.plain_option is None
            asked = Asked(essence(request.call), record.cwd, record.project, by_hand)
        return Decision(
            at=self._context.now(),
            request=pending.request.id,
            type=pending.ask.type,
            session=self._record.id,
            subagent=self._record.subagent,
            shown=audit_text(pending.request),
            resolution=answer.resolution,
            decider=answer.decider,
            by=answer.by,
            option_id=answer.option_id,
            reason=json.dumps(answer.content, ensure_ascii=False) if form else answer.reason,
            asked=asked,
        )

    def settle(self, pending: Pending, answer: Answer, *, withdrawn: bool = False) -> None:
        """The agent has its answer: write it into the transcript, and tell everyone."""
        del self.unanswered[pending.item_id]
        self._fold.transcript.amend(pending.item_id, **_item_fields(pending.ask.type, answer))
        if isinstance(pending.request, Approval) and not withdrawn:
            self._outbox.append(events.CallAnswered(pending.request.call, answer.yes))
        if request_id := pending.request.id:
            self.settled[request_id] = answer.by
            if len(self.settled) > _REMEMBERED:
                del self.settled[next(iter(self.settled))]
            settled = Settled(request_id, answer.resolution, answer.decider, answer.by)
            self._outbox.append(events.RequestSettled(settled))

    def cancel(self, pending: Pending, why: str = "") -> None:
        self._outbox.append(events.Decline(pending.ask))
        self._settle_undecided(pending, why)

    def cancel_all(self) -> None:
        for pending in list(self.unanswered.values()):
            self.cancel(pending)

    def withdraw(self, ask: Ask) -> None:
        for pending in list(self.unanswered.values()):
            if pending.ask is ask:
                self._settle_undecided(pending, "the agent withdrew it", withdrawn=True)

    def settle_stored(self, item: Item, decided: dict[str, Decision]) -> None:
        """Settle a request that an engine died with. The audit is written first, so it decides."""
        approval = item.kind is Kind.APPROVAL
        field = "resolution" if approval else "action"
        if field in item.data:
            return
        request_id = as_text(item.data.get(f"{item.kind}_id"))
        decision = decided.get(request_id) if request_id else None
        if decision is None:
            decision = Decision(
                at=self._record.active_at,
                request=request_id,
                type="approval" if approval else "question",
                session=self._record.id,
                subagent=self._record.subagent,
                shown=stored_audit_text(item, self._record.cwd),
                resolution="cancelled" if approval else "cancel",
                decider="engine",
                by="engine",
                reason="the engine stopped",
            )
            if request_id:
                self._outbox.append(events.RequestCancelled(decision))
        fields = {field: decision.resolution, "by": decision.by}
        self._fold.transcript.amend(item.id, **fields, option_id=decision.option_id)

    def grant(self, grant: Grant, maker: Role) -> None:
        self.grants[grant] = maker

    def let_reach(self, url: str) -> None:
        self._record.reachable += (url,)

    def revoke(self, *grants: Grant) -> None:
        for grant in grants:
            del self.grants[grant]

    def forget_settled(self) -> None:
        self.settled.clear()

    def save(self) -> SavedRequests:
        unanswered, grants = list(self.unanswered.values()), list(self.grants.items())
        return SavedRequests(unanswered, self.settled, grants)

    def restore(self, saved: SavedRequests) -> None:
        self.unanswered = {pending.item_id: pending for pending in saved.unanswered}
        self.settled, self.grants = saved.settled, dict(saved.grants)

    def _settle_undecided(self, pending: Pending, why: str, *, withdrawn: bool = False) -> None:
        resolution = "cancelled" if pending.ask.type == "approval" else "cancel"
        answer = Answer(resolution=resolution, decider="engine", by="engine", reason=why)
        if self._record.id:
            self._outbox.append(events.RequestCancelled(self.decision(pending, answer)))
        self.settle(pending, answer, withdrawn=withdrawn)

    def _approval(self, ask: Ask, turn_id: int | None) -> Pending:
        tool = self._fold.asked_call(as_dict(ask.params.get("toolCall")), turn_id)
        data = ask.params | {"toolCall": tool.data}
        item, call = self._fold.transcript.add(Kind.APPROVAL, turn_id, data), _shown_call(tool)
        options = tuple(
            Option(option["optionId"], as_text(option.get("name")), as_text(option.get("kind")))
            for option in as_dicts(ask.params.get("options"))
            if isinstance(option.get("optionId"), str)
        )
        request = Approval(
            id="",
            session=self._record.key,
            turn_id=turn_id,
            at=item.at,
            call=call,
            cwd=call.cwd or self._record.cwd,
            options=options,
            plain_option=None,
            covers="",
            pattern="",
        )
        return Pending(ask, item.id, request, tool.id)

    def _question(self, ask: Ask, turn_id: int | None) -> Pending:
        item = self._fold.transcript.add(Kind.QUESTION, turn_id, ask.params)
        request = Question(
            id="",
            session=self._record.key,
            turn_id=turn_id,
            at=item.at,
            tool_call_id=as_text(ask.params.get("toolCallId")) or None,
            message=as_text(ask.params.get("message")),
            schema=as_dict(ask.params.get("requestedSchema")),
        )
        return Pending(ask, item.id, request)


def _item_fields(kind: str, answer: Answer) -> Json:
    fields: Json = {"by": answer.by}
    if kind == "question":
        content = {"content": answer.content} if answer.yes else {}
        fields |= {"result": {"action": answer.resolution, **content}, "action": answer.resolution}
    else:
        chosen = {"outcome": "selected", "optionId": answer.option_id}
        outcome = {"outcome": "cancelled"} if answer.option_id is None else chosen
        fields["result"] = {"outcome": outcome}
        fields |= {"resolution": answer.resolution, "option_id": answer.option_id}
        fields |= {"reason": answer.reason} if answer.reason else {}
    return fields | {"rule": answer.by} if answer.decider == "rule" else fields


def _shown_call(item: Item) -> ToolCall:
    """Without status and output, which change while it waits and are not what is approved."""
    return ToolCall.of(item.data | {"rawOutput": None, "terminal_output": None}).as_asked()
