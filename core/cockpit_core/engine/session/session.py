"""One session: whether it is open and why not, and every input that concerns several parts."""

from collections.abc import Iterable
from functools import partial
from typing import Literal

from cockpit_core.agents.port import Ending
from cockpit_core.config.settings import Subagent
from cockpit_core.engine.session import events
from cockpit_core.engine.session.context import Context
from cockpit_core.engine.session.continuity import Continuity
from cockpit_core.engine.session.details import Details
from cockpit_core.engine.session.endings import MOST_DENIALS, Endings, denied
from cockpit_core.engine.session.fold import Fold
from cockpit_core.engine.session.ownership import Ownership
from cockpit_core.engine.session.place import Place
from cockpit_core.engine.session.requests import Answer, Pending, Requests
from cockpit_core.engine.session.rounds import Rounds
from cockpit_core.engine.session.settings import Settings
from cockpit_core.engine.session.spend import Spend
from cockpit_core.engine.session.transcript import Transcript
from cockpit_core.engine.session.turns import Prompt, Turn, Turns
from cockpit_core.model.calls import FINISHED
from cockpit_core.model.errors import Code, Failure
from cockpit_core.model.items import Item, Kind
from cockpit_core.model.loose import Json, as_text
from cockpit_core.model.record import SessionRecord
from cockpit_core.model.requests import Approval, Decision
from cockpit_core.model.sessions import (
    Outcome,
    Role,
    SessionDetail,
    State,
    TurnEnd,
)
from cockpit_core.model.tasks import DUE, Due
from cockpit_core.model.text import one_line

Phase = Literal["closed", "opening", "open"]

# After a close for these reasons the session keeps its rules: its owner did not ask for it.
RESTING = ("idle", "forced", "waiting", "finished", "away")


class Session:
    """Read its parts freely. Give it inputs only inside `Runner.change()`."""

    def __init__(self, record: SessionRecord, context: Context, stored_rev: int = 0) -> None:
        """No stored item of this session has a `rev` above `stored_rev`."""
        stored = partial(context.stored_item, record.key)
        self.record = record
        self.context = context
        self.outbox: events.Outbox = []
        self.phase: Phase = "closed"
        self.opened_rev = 0  # the engine's `seq` when it last began to open
        self.deleting = False
        self.removed = False
        self.overlaps: tuple[str, ...] = ()  # files that another open session has edited too
        self.shell = ""  # the operator's own command, while it runs
        self.transcript = Transcript(
            record.item_count, stored, context.next_rev, context.now, stored_rev
        )
        self.fold = Fold(self.transcript)
        self.details = Details(record, context, self.outbox)
        self.settings = Settings(record, self.details)
        self.spend = Spend(record, context, self.outbox)
        self.ownership = Ownership(record)
        self.requests = Requests(record, self.fold, context, self.outbox)
        self.place = Place(record)
        self.rounds = Rounds(record)
        self.continuity = Continuity(record)
        self.turns = Turns(record, self.fold, context, self.outbox)
        self.endings = Endings(
            record, context, self.outbox, self.transcript, self.details, self.settings, self.spend,
            self.ownership, self.requests, self.rounds, self.turns,
        )  # fmt: skip

    @property
    def key(self) -> int:
        return self.record.key

    @property
    def id(self) -> str:
        return self.record.id

    @property
    def name(self) -> str:
        return self.record.name

    @property
    def detail(self) -> SessionDetail:
        return self.details.current

    @property
    def turn(self) -> Turn | None:
        return self.turns.current

    @property
    def is_open(self) -> bool:
        return self.phase != "closed"

    @property
    def is_busy(self) -> bool:
        """Whether it has more to do by itself: a turn, a queued prompt, a check or a review."""
        record = self.record
        return bool(self.turns.current or self.turns.queue or record.checking or record.due)

    @property
    def state(self) -> State:
        """Worked out from the turn and the requests, so that it cannot disagree with them."""
        if self.phase != "open":
            return State.OPENING if self.phase == "opening" else State.CLOSED
        if self.turns.current is None:
            return State.RUNNING if self.record.checking else State.IDLE
        kinds = {pending.ask.type for pending in self.requests.shown.values()}
        if "approval" in kinds:
            return State.ASKING
        return State.QUESTIONING if kinds else State.RUNNING

    # Opening and closing

    def begin_opening(self, subagent: Subagent, owner: str, token: str | None) -> None:
        assert not (self.is_open or self.record.away)
        if self.ownership.last_owner != owner:  # results and rules never pass to another owner
            self.ownership.forget_results()
            self.requests.revoke(*self.requests.grants)
        self.phase, self.opened_rev = "opening", self.context.next_rev()
        self.record.closed_reason = ""
        self.endings.set_error(None)
        self.ownership.give(owner, token)
        self.settings.configure(subagent)
        self.turns.agent_replaced()
        self.details.update(warnings=())

    def begin_waiting(self, session_id: str, due: Due, owner: str, token: str) -> None:
        """A task is stored, and has an id, long before it has an agent."""
        self.record.id, self.record.closed_reason = session_id, "waiting"
        self.ownership.give(owner, token)
        self.ownership.session_closed("waiting")
        self.rounds.set_due(due)
        self.turns.name_after(due.text)

    def agent_began(self, session_id: str, native_id: str) -> None:
        self.record.id, self.record.native_id = session_id, native_id

    def go_on_in(self, native_id: str) -> None:
        """Another conversation takes the place of its own. With "", the next agent begins one."""
        self.continuity.leave_conversation(self.transcript.count)
        self.record.native_id = native_id

    def set_reuse_failed(self, failed: dict[str, str] | None) -> None:
        self.record.reuse_failed = failed

    def opened(self) -> None:
        assert self.phase == "opening"
        self.phase = "open"
        self.turns.agent_ready()
        self.outbox += [events.Opened(), events.Advance()]

    def close(self, reason: str, failure: Failure | None = None, keep_queue: bool = False) -> None:
        if reason in ("closed", "forced", "failed"):
            self.give_up(failure)
        if self.is_open:
            if self.turn:
                self.endings.cut_off(self.turn, reason, failure)
            elif failure and self.id:
                self.notice("error", failure.message, code=str(failure.code))
            if not keep_queue:
                self.turns.drop_queue()
            self.fold.forget_calls()
            self.requests.forget_settled()
            self.settings.session_closed()
            self.phase = "closed"
            self.outbox.append(events.Closed(reason))
        self.ownership.session_closed(reason)
        self.record.closed_reason = reason
        self.endings.set_error(failure or self.record.error)
        if reason not in RESTING:
            self.requests.revoke(*self.requests.grants)
        if self.record.away:  # although its caller has left meanwhile
            self.record.closed_reason = "away"

    def came_back(self) -> None:
        self.continuity.move_back()
        self.record.closed_reason = "idle"

    def close_stored(self, items: Iterable[Item], decided: dict[str, Decision]) -> None:
        """It was open when an engine died. `items` are its last turn's calls and requests."""
        for item in items:
            if item.kind is not Kind.TOOL:
                self.requests.settle_stored(item, decided)
            elif as_text(item.data.get("status")) not in FINISHED:
                self.transcript.amend(item.id, status="cancelled")
        if opened := self.record.open_turn:
            self.turns.resume_stored(opened)
        if self.turn:
            self.endings.cut_off(self.turn, "interrupted", None)
        self.turns.drop_queue()
        self.record.closed_reason = "interrupted"

    def resume(self, phase: Phase) -> None:
        """Go on where a saved session stood."""
        self.phase, self.opened_rev = phase, self.context.next_rev()

    def set_deleting(self, deleting: bool) -> None:
        self.deleting = deleting

    def remove(self) -> None:
        self.removed = True
        self.outbox.append(events.Removed())

    # Turns

    def start_turn(self, prompt: Prompt, *, with_goal: bool = True) -> None:
        assert self.state is State.IDLE
        self.turns.take_back(prompt)
        self._start(prompt, self.detail.goal if with_goal else "")

    def start_due(self) -> None:
        due = self.record.due
        assert due is not None and self.turn is None
        self.rounds.set_due(None)
        self.turns.load_queue()
        self._start(
            Prompt(due.text, due.origin, due.by, ticket=DUE, images=due.images), self.detail.goal
        )

    def ensure_turn(self) -> None:
        """It ends a check that is running, since the files may change under it."""
        if self.phase == "open" and self.turn is None:
            self.rounds.turn_began()
            self.turns.start_unprompted()
            self.ownership.set_unread(False)

    def interrupt(self, failure: Failure | None = None) -> None:
        """Ask the agent to stop. With `failure`, the turn fails whatever the agent then says."""
        if turn := self.turn:
            self.turns.cancelling(turn, failure)
            self.requests.cancel_all()
            if turn.sent or turn.origin == "agent":
                self.outbox.append(events.CancelTurn())
            else:
                self.end_turn(Ending("cancelled"))

    def stop_for(self, failure: Failure) -> None:
        """Interrupt a turn that may go on later, as one that is over its budget can."""
        if (turn := self.turn) and not turn.sent and turn.origin == "rule":
            self.turns.tell_agent(self.endings.sent_in(turn))
        elif turn and not turn.sent and turn.origin != "agent":
            failure = Failure(failure.code, f"The prompt was not sent. {failure.message}")
        self.interrupt(failure)

    def end_turn(self, ending: Ending) -> None:
        self.endings.end_turn(ending)

    def clear(self) -> None:
        """The running turn is /clear. Few agents know that command, so each is replaced."""
        self.go_on_in("")
        self.turns.forget_agent()
        self.turns.forget_notes()
        self.spend.forget_context()
        self.details.update(plan=())
        self.notice("info", "The context was cleared. The model knows nothing of what is above.")
        self.end_turn(Ending("end_turn"))

    def go_on(self, due: Due) -> None:
        """Its check or a review has failed, and it has another round."""
        self.rounds.next_round(due)
        self.outbox.append(events.Advance())

    def give_up(self, failure: Failure | None) -> None:
        """Drop what is due or being checked. A prompt that was never sent gets a turn all the
        same, which shows it and says why.
        """
        if (due := self.record.due) and (failure or not self.record.held):
            self.start_due()
            assert self.turn is not None
            outcome: Outcome = "error" if failure else "cancelled"
            self.endings.conclude(
                self.turn, TurnEnd(self.turn.id, outcome, None, failure), Ending()
            )
            if failure:  # so that any prompt tries it again
                self.turns.tell_agent(due.text)
        elif self.turn is None and (due or self.record.checking):
            self.endings.end_rounds()
        if not self.is_open and self.record.queued:
            self.turns.drop_queue()

    def hand_over(self, subagent: Subagent, due: Due) -> None:
        """Another subagent goes on in this session, which must be closed."""
        assert not self.is_open
        record = self.record
        record.subagent, record.adapter = subagent.name, subagent.adapter
        record.role, record.native_id = subagent.role, ""
        self.endings.set_error(None)
        self.turns.forget_agent()
        self.settings.forget_options()
        self.spend.restart_total()
        self.rounds.set_due(due)

    def reply_went_on(self, turn: Turn) -> None:
        """Text has come after the turn's end, so a result that was handed over is not whole."""
        self.turns.heard_late(turn)
        if turn.id in self.record.held:
            return
        if turn.id not in self.record.undelivered or not self.record.unread:
            self.ownership.owe_again(turn.id)
            self.ownership.set_unread(True)
            self.outbox.append(events.Changed())

    def end_unprompted_turn(self) -> None:
        """No reply to a prompt will end a turn that the agent began, so we do."""
        turn = self.turn
        if turn and turn.origin == "agent" and not self.requests.unanswered:
            self.end_turn(Ending("end_turn" if turn.cancelled_at is None else "cancelled"))

    def answer_sent(self, pending: Pending, *, with_reason: bool) -> None:
        """The agent has its answer, and perhaps the reason for a no."""
        answer, request, turn = pending.answer, pending.request, self.turn
        assert answer is not None and turn is not None
        self.requests.settle(pending, answer)
        if not isinstance(request, Approval):
            return
        if answer.grant:
            self.requests.grant(answer.grant, Role(answer.decider))
        if pending.ask.own:
            status = "completed" if answer.yes else "failed"
            self.transcript.amend(pending.tool_item_id, status=status)
            if not pending.host:
                self._check_decided(answer)
            elif answer.yes:
                self.requests.let_reach(pending.host)
            return
        if answer.yes:
            self.turns.allowed(turn)
            self.outbox.append(events.CallAllowed(request.call, turn.id))
        elif answer.reason and not with_reason:
            reason = f"Your request `{one_line(request.call.label)}` was rejected. {answer.reason}"
            self.turns.owe_reason(turn, reason, answer.by if answer.decider == "rule" else "")
        if turn.denials >= MOST_DENIALS:
            self.interrupt(denied(turn))

    # Anything else

    def rename(self, title: str) -> None:
        self.record.title = one_line(title)

    def set_overlaps(self, paths: tuple[str, ...]) -> None:
        self.overlaps = paths

    def set_shell(self, command: str) -> None:
        self.shell = command

    def notice(self, severity: str, title: str, **more: object) -> None:
        data: Json = {"severity": severity, "title": title, **more}
        self.transcript.add(Kind.NOTICE, self.turns.current_id, data)

    def _start(self, prompt: Prompt, goal: str) -> None:
        self.rounds.turn_began()
        self.turns.start(prompt, goal)
        self.ownership.set_unread(False)
        self.endings.set_error(None)

    def _check_decided(self, answer: Answer) -> None:
        self.rounds.check_decided(f"{answer.decider} {answer.by}" if answer.yes else "")
        if not answer.yes:
            why = f"Its check was refused by {answer.by}. {answer.reason}".strip()
            self.stop_for(Failure(Code.FORBIDDEN, why))
