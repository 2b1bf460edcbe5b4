"""End a turn that is silent or runs for too long, and then its agent if that does not stop."""

from cockpit_core.engine.bus import Tick
from cockpit_core.engine.parts import Parts
from cockpit_core.engine.session import events
from cockpit_core.engine.session.session import Session
from cockpit_core.model.errors import Code, Failure

_GRACE = 10.0  # between our own cancel and force, at most


class Watchdog:
    def __init__(self, parts: Parts) -> None:
        self._runners = parts.runners
        self._journal = parts.journal
        self._worked: dict[int, float] = {}  # by session: seconds, less the waits for a person
        parts.bus.subscribe(Tick, self._on_tick)
        parts.bus.subscribe(events.TurnEnded, self._on_turn_ended)
        parts.bus.subscribe(events.Saving, self._on_saving)
        parts.bus.subscribe(events.Resumed, self._on_resumed)

    def _on_saving(self, session: Session, event: events.Saving) -> None:
        event.notes["worked"] = int(self._worked.get(session.key, 0))

    def _on_resumed(self, session: Session, event: events.Resumed) -> None:
        if worked := event.notes.get("worked"):
            self._worked[session.key] = worked

    def _on_turn_ended(self, session: Session, _: events.TurnEnded) -> None:
        if not (session.turn and session.turn.earlier):  # such a turn goes on with the same work
            self._worked.pop(session.key, None)

    def _on_tick(self, session: Session, tick: Tick) -> None:
        turn = session.turn
        if turn is None or session.requests.unanswered or self._journal.problem:
            return
        subagent, silence = session.settings.subagent, tick.now - session.turns.heard_at
        worked = self._worked.get(session.key, 0) + min(tick.elapsed, tick.now - turn.started)
        self._worked[session.key] = worked
        if turn.failure and turn.cancelled_at is not None:
            limits = [limit for limit in (subagent.stall_timeout, subagent.turn_timeout) if limit]
            if tick.now - turn.cancelled_at > max(2, min([_GRACE, *limits])):
                self._runners.of(session).close("forced")
        elif 0 < subagent.turn_timeout < worked:
            self._stall(session, f"ran for over {subagent.turn_timeout:g} s", "turn_timeout")
        elif (
            0 < subagent.stall_timeout < silence
            and turn.origin != "agent"  # which ends by itself when it goes quiet
            and not session.fold.runs_command(turn.id)
        ):
            self._stall(session, f"was silent for {subagent.stall_timeout:g} s", "stall_timeout")

    def _stall(self, session: Session, what: str, key: str) -> None:
        message = (
            f"Session {session.id} {what} ({key}), so its turn was ended. Edits may have landed: "
            "check the files before you prompt it again."
        )
        with self._runners.change(session):
            session.interrupt(Failure(Code.AGENT_STALLED, message))
