"""End a turn: its outcome, its accounts, and what follows it."""

import asyncio
import time
from typing import TYPE_CHECKING

import msgspec

from cockpit_core.agents.port import Ending
from cockpit_core.engine import clock, progress
from cockpit_core.engine.peers import Peer
from cockpit_core.engine.session import Queued, Session, Turn
from cockpit_core.engine.states import Event
from cockpit_core.model.errors import Code, Failure
from cockpit_core.model.items import Kind
from cockpit_core.model.sessions import Outcome, Role, TurnEnd
from cockpit_core.store.records import SpendRow

if TYPE_CHECKING:
    from cockpit_core.engine.engine import Engine

_MOST_UNDELIVERED = 100
_MOST_DENIALS = 3
_REJECTION = Peer(Role.OPERATOR, "rejection")  # the author of a prompt that carries a reason


class Endings:
    def __init__(self, engine: "Engine") -> None:
        self._engine = engine

    def end_agent_turn(self, session: Session) -> None:
        turn = session.turn
        if turn and turn.origin == "agent" and not (session.pending or session.ruled):
            self.end(session, Ending("end_turn" if turn.cancelled_at is None else "cancelled"))

    def end(self, session: Session, ending: Ending) -> None:
        """Close the running turn, and start what waited for it."""
        turn = session.turn
        assert turn is not None
        failure = turn.failure or ending.error
        # Something allowed between the refusals must not keep the two of us prompting for ever.
        if turn.refused_by and turn.retries >= _MOST_DENIALS - 1 and turn.cancelled_at is None:
            failure = failure or _denied(turn)
        stopped = ending.stop_reason == "cancelled"
        outcome: Outcome = "error" if failure else "cancelled" if stopped else "done"
        follows = bool(turn.reasons) and not failure and turn.cancelled_at is None
        self._conclude(session, turn, ending, outcome, failure, announce=not follows)
        if follows:
            reasons = Queued("\n\n".join(dict.fromkeys(turn.reasons)), _REJECTION)
            turn.next = after = self._engine.turns.start(session, reasons, origin="rule")
            after.denials, after.retries = turn.denials, turn.retries + bool(turn.refused_by)
            after.earlier, after.worked = (*turn.earlier, turn.id), turn.worked
            after.watched = turn.watched
        elif session.queue:
            self._engine.starting.restart_if_outdated(session)
            self._engine.turns.start_queued(session)
        elif session.close_after_turn:
            self._engine.closing.shut(session, "closed")

    def cut_off(self, session: Session, reason: str, failure: Failure | None) -> None:
        """End the running turn of a session that is being closed."""
        turn = session.turn
        assert turn is not None
        self._engine.requests.cancel_all(session)
        if session.agent and reason != "exited" and turn.cancelled_at is None:
            session.agent.cancel()  # some agents leave a running command behind otherwise
        outcome: Outcome
        if reason == "forced":
            outcome, failure = ("error", turn.failure) if turn.failure else ("cancelled", None)
        else:
            outcome = "interrupted" if reason in ("shutdown", "interrupted") else "closed"
            cause = "The engine stopped" if outcome == "interrupted" else "It was closed"
            failure = failure or Failure(
                Code.SUBAGENT_EXITED,
                f"Session {session.id} did not finish its turn. {cause}, and edits may have "
                "landed. A prompt revives it.",
            )
        self._conclude(session, turn, Ending(), outcome, failure, reason=reason)
        session.record.queued = [*turn.reasons, *session.record.queued]  # to be noted as not sent

    def stop_if_denied_again(self, session: Session) -> None:
        if (turn := session.turn) and turn.denials >= _MOST_DENIALS:
            self._engine.turns.interrupt(session, _denied(turn))

    def count_spend(self, session: Session) -> None:
        """Cost that the agent reported after its last turn had ended."""
        record = session.record
        if (cost := progress.count_cost(record)) and cost.amount:
            late = self._engine.counters.take("turn")
            self._engine.journal.add(SpendRow(late, record.subagent, clock.now(), None, cost))

    def _conclude(
        self,
        session: Session,
        turn: Turn,
        ending: Ending,
        outcome: Outcome,
        failure: Failure | None,
        *,
        reason: str = "",
        announce: bool = True,
    ) -> None:
        engine, record = self._engine, session.record
        engine.requests.cancel_all(session)
        if outcome != "done":
            session.fold.cut_off_calls()
        if ending.response is not None:
            session.transcript.amend(f"prompt:{turn.id}", result=ending.response)
        turn.ended = session.idle_since = time.monotonic()
        record.active_at = clock.now()
        tokens, cost = progress.tokens_in(ending.usage), progress.count_cost(record)
        if tokens is not None:
            record.tokens = (record.tokens or 0) + tokens
        engine.journal.add(SpendRow(turn.id, record.subagent, record.active_at, tokens, cost))
        usage = record.usage
        data = {
            "outcome": outcome,
            "origin": turn.origin,
            "error": failure.message if failure else None,
            "code": str(failure.code) if failure else None,
            "stopReason": ending.stop_reason,
            "usage": ending.usage,
            "context": {"used": usage.used, "size": usage.size} if usage else None,
            "duration_ms": round((turn.ended - turn.started) * 1000),
            "tokens": tokens,
            "cost": msgspec.to_builtins(cost),
            **({"reason": reason} if reason else {}),
            **({"earlier_turns": list(turn.earlier)} if turn.earlier else {}),
        }
        session.transcript.add(Kind.TURN, turn.id, data, f"turn:{turn.id}")
        # Background work that says nothing must not hide the last reply.
        if worth_telling := bool(turn.origin != "agent" or turn.spoke or failure):
            record.last_turn = TurnEnd(turn.id, outcome, ending.stop_reason, failure)
        record.open_turn, record.error = None, None if reason == "closed" else failure
        record.unread = reason != "closed"
        if announce and worth_telling:
            # What the operator read in the cockpit is not owed to a script once there is more.
            seen = session.watched_turn if session.owner is engine.sessions.operator else None
            owed = [turn_id for turn_id in record.undelivered if turn_id != seen]
            record.undelivered = [*owed, turn.id][-_MOST_UNDELIVERED:]
            session.watched_turn = turn.id if turn.watched else None
        session.turn, session.last_turn, session.working = None, turn, False
        session.move(Event.TURN_ENDS)
        session.finishing = engine.spawn(self._finish(session, turn, session.finishing))
        engine.changed(session)

    async def _finish(
        self, session: Session, turn: Turn, earlier: asyncio.Task[None] | None
    ) -> None:
        if earlier and not earlier.done():
            await asyncio.wait([earlier])
        if changed := await self._engine.edits.after_turn(session, turn):
            session.transcript.amend(f"turn:{turn.id}", changed_files=list(changed))
            if (last := session.record.last_turn) and last.id == turn.id:
                session.record.last_turn = msgspec.structs.replace(last, changed_files=changed)
            self._engine.changed(session)
        await self._engine.journal.try_commit()


def _denied(turn: Turn) -> Failure:
    return Failure(
        Code.FORBIDDEN,
        f"The turn was ended after three refusals in a row, the last by {turn.refused_by}. "
        "Ask for something that the rule permits, or have the operator change it.",
    )
