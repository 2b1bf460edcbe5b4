"""What the end of a turn leads to: whose result is owed, what is held, and what is due next."""

from dataclasses import dataclass

import msgspec

from cockpit_core.agents.port import Ending, UsageLimit
from cockpit_core.engine.session import events, pauses
from cockpit_core.engine.session.context import Context
from cockpit_core.engine.session.details import Details
from cockpit_core.engine.session.ownership import Ownership
from cockpit_core.engine.session.requests import Requests
from cockpit_core.engine.session.rounds import Rounds
from cockpit_core.engine.session.settings import Settings
from cockpit_core.engine.session.spend import Spend
from cockpit_core.engine.session.transcript import Transcript
from cockpit_core.engine.session.turns import Turn, Turns, outcome_of
from cockpit_core.model.errors import Code, Failure
from cockpit_core.model.record import SessionRecord
from cockpit_core.model.sessions import (
    TurnEnd,
    is_cut_short,
)
from cockpit_core.model.tasks import Due

MOST_DENIALS = 3
_ENGINE_ENDED = ("shutdown", "interrupted")


@dataclass(frozen=True)
class Endings:
    """It owns the session's error, and works through the parts that a turn's end concerns."""

    record: SessionRecord
    context: Context
    outbox: events.Outbox
    transcript: Transcript
    details: Details
    settings: Settings
    spend: Spend
    ownership: Ownership
    requests: Requests
    rounds: Rounds
    turns: Turns

    def set_error(self, failure: Failure | None) -> None:
        self.record.error = failure

    def end_turn(self, ending: Ending) -> None:
        """End the running turn, and start what waited for it."""
        turn = self.turns.current
        assert turn is not None
        failure, cancelled = turn.failure or ending.error, turn.cancelled_at is not None
        # Something allowed between the refusals must not keep the two of us prompting for ever.
        if turn.refused_by and turn.retries >= MOST_DENIALS - 1 and not cancelled:
            failure = failure or denied(turn)
        goes_on = bool(turn.reasons) and not failure and not cancelled
        end = TurnEnd(turn.id, outcome_of(ending, failure, cancelled), ending.stop_reason, failure)
        due = self._after_limit(turn, ending.limit) if ending.limit and not cancelled else None
        whole = end.outcome == "done" and not is_cut_short(end.stop_reason)
        checked = whole and turn.has_result and bool(self.record.verdicts)
        self.conclude(turn, end, ending, owed=not (goes_on or due or checked))
        if goes_on:
            self.transcript.amend(f"turn:{turn.id}", rejected=True)
            self.turns.start_with_reasons(turn, self.details.current.goal)
            self.ownership.set_unread(False)
        elif due:
            self._hold(turn, due)
            self.rounds.reached_limit()
            self.outbox.append(events.Parked())
        elif checked:
            self._hold(turn, None)
            self.rounds.set_checking("check")
        else:
            self.outbox.append(events.Advance())

    def end_rounds(self) -> None:
        """Nothing more is checked or due, so the result that was held is its owner's."""
        if held := self.record.held:
            self.ownership.owe(held[-1], watched=bool(self.turns.last and self.turns.last.watched))
            self.ownership.set_unread(True)
            self.record.error = self.record.last_turn.error if self.record.last_turn else None
        self._release(held[-1] if held else None)
        self.outbox.append(events.Advance())

    def sent_in(self, turn: Turn) -> str:
        prompt = self.transcript.find(f"prompt:{turn.id}")
        return prompt.text if prompt else ""

    def _after_limit(self, turn: Turn, limit: UsageLimit) -> Due | None:
        """Whoever is waiting for it hears of a brief one at once, and can try again."""
        if limit.brief and not (self.record.task or self.settings.subagent.fallback):
            return None
        return pauses.after_limit(self.record, self.sent_in(turn), limit, self.context.now())

    def _hold(self, turn: Turn, due: Due | None) -> None:
        self.rounds.hold(*turn.earlier, turn.id)
        self.rounds.set_due(
            due and pauses.with_images(due, self.transcript.find(f"prompt:{turn.id}"))
        )
        self.transcript.amend(f"turn:{turn.id}", goes_on=True)
        self.ownership.set_unread(False)
        self.record.error = None

    def _release(self, last: int | None) -> None:
        """`last` is the turn whose result stands for all that were held."""
        for turn_id in self.rounds.release():
            self.transcript.amend(f"turn:{turn_id}", result_turn=last, goes_on=turn_id != last)
        if last is not None and self.record.verdicts:
            found = msgspec.to_builtins(self.rounds.standing)
            self.transcript.amend(f"turn:{last}", verdicts=found)

    def cut_off(self, turn: Turn, reason: str, failure: Failure | None) -> None:
        """End the running turn of a session that is being closed."""
        self.requests.cancel_all()
        if reason != "exited" and turn.cancelled_at is None:
            self.outbox.append(events.CancelTurn())  # or some agents leave a command running
        if reason in ("forced", "handover"):
            end = TurnEnd(turn.id, "error" if turn.failure else "cancelled", None, turn.failure)
        else:
            stopped = reason in _ENGINE_ENDED
            failure = failure or Failure(
                Code.SUBAGENT_EXITED,
                f"Session {self.record.id} did not finish its turn. "
                f"{'The engine stopped' if stopped else 'It was closed'}, and edits may have "
                "landed. A prompt revives it.",
            )
            end = TurnEnd(turn.id, "interrupted" if stopped else "closed", None, failure)
        unattended = (self.record.task or self.record.held) and turn.cancelled_at is None
        resumes = reason in _ENGINE_ENDED and bool(unattended)
        self.conclude(turn, end, Ending(), reason=reason, owed=not resumes and reason != "handover")
        if resumes:
            self._hold(turn, pauses.after_restart(self.record, self.sent_in(turn)))
        elif reason == "handover":
            self._hold(turn, None)
        self.turns.note_unsent(turn.reasons)

    def conclude(
        self, turn: Turn, end: TurnEnd, ending: Ending, *, reason: str = "", owed: bool = True
    ) -> None:
        self.requests.cancel_all()
        spent = self.spend.count_turn(turn.id, ending.usage)
        # The engine itself reads the reply to a review that it has asked for.
        is_news = not (self.record.reviewing and turn.origin == "rule")
        if self.turns.end(end, ending, spent, reason) and owed and is_news:
            self.ownership.owe(turn.id, watched=turn.watched)
            self._release(turn.id)
        self.ownership.set_unread(reason != "closed" and is_news)
        is_moot = reason == "closed" or (reason in _ENGINE_ENDED and not is_news)
        self.record.error = None if is_moot else end.error


def denied(turn: Turn) -> Failure:
    return Failure(
        Code.FORBIDDEN,
        f"The turn was ended after three refusals in a row, the last by {turn.refused_by}. "
        "Ask for something that the rule permits, or have the operator change it.",
    )
