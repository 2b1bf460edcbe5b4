"""One session: whether it is open and why not, and every input that concerns several parts."""

from collections.abc import Iterable
from functools import partial
from typing import Literal

from cockpit_core.agents.port import Ending
from cockpit_core.config.settings import Subagent
from cockpit_core.engine.session import events
from cockpit_core.engine.session.context import Context
from cockpit_core.engine.session.details import Details
from cockpit_core.engine.session.fold import Fold
from cockpit_core.engine.session.ownership import Ownership
from cockpit_core.engine.session.requests import Pending, Requests
from cockpit_core.engine.session.settings import Settings
from cockpit_core.engine.session.spend import Spend
from cockpit_core.engine.session.transcript import Transcript
from cockpit_core.engine.session.turns import Prompt, Turn, Turns, outcome_of
from cockpit_core.model.calls import FINISHED
from cockpit_core.model.errors import Code, Failure
from cockpit_core.model.items import Item, Kind
from cockpit_core.model.loose import Json, as_text
from cockpit_core.model.record import SessionRecord
from cockpit_core.model.requests import Approval, Decision
from cockpit_core.model.sessions import SessionDetail, State, TurnEnd, Worktree
from cockpit_core.model.text import one_line

Phase = Literal["closed", "opening", "open"]

# After a close for these reasons the session keeps its rules: its owner did not ask for it.
RESTING = ("idle", "forced")
_MOST_DENIALS = 3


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
        self.transcript = Transcript(
            record.item_count, stored, context.next_rev, context.now, stored_rev
        )
        self.fold = Fold(self.transcript)
        self.details = Details(record, context, self.outbox)
        self.settings = Settings(record, self.details)
        self.spend = Spend(record, context, self.outbox)
        self.ownership = Ownership(record)
        self.requests = Requests(record, self.fold, context, self.outbox)
        self.turns = Turns(record, self.fold, context, self.outbox)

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
        return bool(self.turns.current or self.turns.queue)

    @property
    def state(self) -> State:
        """Worked out from the turn and the requests, so that it cannot disagree with them."""
        if self.phase != "open":
            return State.OPENING if self.phase == "opening" else State.CLOSED
        if self.turns.current is None:
            return State.IDLE
        kinds = {pending.ask.type for pending in self.requests.shown.values()}
        if "approval" in kinds:
            return State.ASKING
        return State.QUESTIONING if kinds else State.RUNNING

    # Opening and closing

    def begin_opening(self, subagent: Subagent, owner: str, token: str | None) -> None:
        assert not self.is_open
        if self.ownership.last_owner != owner:  # results and rules never pass to another owner
            self.ownership.forget_results()
            self.requests.revoke(*self.requests.grants)
        self.phase, self.opened_rev = "opening", self.context.next_rev()
        self.record.closed_reason, self.record.error = "", None
        self.ownership.give(owner, token)
        self.settings.configure(subagent)
        self.turns.agent_replaced()
        self.details.update(warnings=())

    def move_into(self, worktree: Worktree, cwd: str) -> None:
        self.record.worktree, self.record.cwd = worktree, cwd

    def agent_began(self, session_id: str, native_id: str) -> None:
        self.record.id, self.record.native_id = session_id, native_id

    def agent_exited_early(self, failure: Failure) -> None:
        self.record.error = failure

    def set_reuse_failed(self, failed: dict[str, str] | None) -> None:
        self.record.reuse_failed = failed

    def opened(self) -> None:
        assert self.phase == "opening"
        self.phase = "open"
        self.turns.agent_ready()
        self.outbox += [events.Opened(), events.Advance()]

    def close(self, reason: str, failure: Failure | None = None, keep_queue: bool = False) -> None:
        if self.is_open:
            if self.turn:
                self._cut_off(self.turn, reason, failure)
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
        self.record.closed_reason, self.record.error = reason, failure or self.record.error
        if reason not in RESTING:
            self.requests.revoke(*self.requests.grants)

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
            self._cut_off(self.turn, "interrupted", None)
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
        self.turns.start(prompt, self.detail.goal if with_goal else "")
        self.ownership.set_unread(False)
        self.record.error = None

    def ensure_turn(self) -> None:
        if self.state is State.IDLE:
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

    def end_turn(self, ending: Ending) -> None:
        """End the running turn, and start what waited for it."""
        turn = self.turn
        assert turn is not None
        failure, cancelled = turn.failure or ending.error, turn.cancelled_at is not None
        # Something allowed between the refusals must not keep the two of us prompting for ever.
        if turn.refused_by and turn.retries >= _MOST_DENIALS - 1 and not cancelled:
            failure = failure or _denied(turn)
        goes_on = bool(turn.reasons) and not failure and not cancelled
        end = TurnEnd(turn.id, outcome_of(ending, failure), ending.stop_reason, failure)
        self._conclude(turn, end, ending, owed=not goes_on)
        if goes_on:
            self.turns.start_with_reasons(turn, self.detail.goal)
            self.ownership.set_unread(False)
        else:
            self.outbox.append(events.Advance())

    def reply_went_on(self, turn: Turn) -> None:
        """Text has come after the turn's end, so a result that was handed over is not whole."""
        self.turns.heard_late(turn)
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
        if answer.yes:
            self.turns.allowed(turn)
            self.outbox.append(events.CallAllowed(request.call, turn.id))
        elif answer.reason and not with_reason:
            reason = f"Your request `{one_line(request.call.label)}` was rejected. {answer.reason}"
            self.turns.owe_reason(turn, reason, answer.by if answer.decider == "rule" else "")
        if turn.denials >= _MOST_DENIALS:
            self.interrupt(_denied(turn))

    # Anything else

    def rename(self, title: str) -> None:
        self.record.title = one_line(title)

    def set_overlaps(self, paths: tuple[str, ...]) -> None:
        self.overlaps = paths

    def notice(self, severity: str, title: str, **more: object) -> None:
        data: Json = {"severity": severity, "title": title, **more}
        self.transcript.add(Kind.NOTICE, self.turns.current_id, data)

    def _cut_off(self, turn: Turn, reason: str, failure: Failure | None) -> None:
        """End the running turn of a session that is being closed."""
        self.requests.cancel_all()
        if reason != "exited" and turn.cancelled_at is None:
            self.outbox.append(events.CancelTurn())  # or some agents leave a command running
        if reason == "forced":
            end = TurnEnd(turn.id, "error" if turn.failure else "cancelled", None, turn.failure)
        else:
            stopped = reason in ("shutdown", "interrupted")
            failure = failure or Failure(
                Code.SUBAGENT_EXITED,
                f"Session {self.id} did not finish its turn. "
                f"{'The engine stopped' if stopped else 'It was closed'}, and edits may have "
                "landed. A prompt revives it.",
            )
            end = TurnEnd(turn.id, "interrupted" if stopped else "closed", None, failure)
        self._conclude(turn, end, Ending(), reason=reason)
        self.turns.note_unsent(turn.reasons)

    def _conclude(
        self, turn: Turn, end: TurnEnd, ending: Ending, *, reason: str = "", owed: bool = True
    ) -> None:
        self.requests.cancel_all()
        spent = self.spend.count_turn(turn.id, ending.usage)
        if self.turns.end(end, ending, spent, reason) and owed:
            self.ownership.owe(turn.id, watched=turn.watched)
        self.ownership.set_unread(reason != "closed")
        self.record.error = None if reason == "closed" else end.error


def _denied(turn: Turn) -> Failure:
    return Failure(
        Code.FORBIDDEN,
        f"The turn was ended after three refusals in a row, the last by {turn.refused_by}. "
        "Ask for something that the rule permits, or have the operator change it.",
    )
