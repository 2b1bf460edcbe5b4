"""End a turn that the agent began by itself, once the agent has gone quiet."""

from cockpit_core.engine.bus import Tick
from cockpit_core.engine.parts import Parts
from cockpit_core.engine.session.session import Session

_QUIET = 2.0
_QUIET_WHILE_WORKING = 60.0  # in case the vendor's signal of the end never comes


class Quiet:
    def __init__(self, parts: Parts) -> None:
        self._runners = parts.runners
        self._journal = parts.journal
        parts.bus.subscribe(Tick, self._on_tick)

    def _on_tick(self, session: Session, tick: Tick) -> None:
        if (turn := session.turn) is None:
            return
        if session.requests.unanswered or self._journal.problem:  # neither is the agent's silence
            session.turns.heard_progress()
        elif turn.origin == "agent" and (silence := tick.now - session.turns.heard_at) > _QUIET:
            working = session.turns.working or session.fold.runs_command(turn.id)
            if not working or turn.cancelled_at is not None or silence > _QUIET_WHILE_WORKING:
                with self._runners.change(session):
                    session.end_unprompted_turn()
