"""What happens to a session because time has passed: the watchdog, quiet and idleness."""

import asyncio
import time
from contextlib import suppress
from typing import TYPE_CHECKING

from cockpit_core.engine.session import Session, Turn
from cockpit_core.model.errors import CockpitError, Code, Failure
from cockpit_core.model.loose import as_text
from cockpit_core.model.sessions import State

if TYPE_CHECKING:
    from cockpit_core.engine.engine import Engine

_TICK = 0.25
_QUIET = 2.0  # ends a turn that the agent began by itself
_QUIET_WHILE_WORKING = 60.0  # the same, in case the vendor's signal of its end never comes
_GRACE = 10.0  # between our own cancel and force, at most


class Timers:
    def __init__(self, engine: "Engine") -> None:
        self._engine = engine

    async def run(self) -> None:
        engine, before = self._engine, time.monotonic()
        while True:
            await asyncio.sleep(_TICK if engine.sessions.open else 1)
            now, idle_timeout = time.monotonic(), 0.0
            with suppress(CockpitError):
                idle_timeout = engine.config().idle_timeout
            engine.feeds.problems_changed()
            for session in list(engine.sessions.open.values()):
                with suppress(CockpitError):  # a failed read must not end the watch on all of them
                    if session.turn:
                        self._watch(session, session.turn, now, now - before)
                    elif _is_idle(session) and 0 < idle_timeout < now - session.idle_since:
                        engine.closing.shut(session, "idle")
            before = now

    def _watch(self, session: Session, turn: Turn, now: float, elapsed: float) -> None:
        engine, subagent = self._engine, session.subagent
        assert subagent is not None
        limits = [limit for limit in (subagent.stall_timeout, subagent.turn_timeout) if limit]
        if session.pending or engine.journal.problem:  # neither is the agent's doing
            session.heard_at = now
            return
        turn.worked += min(elapsed, now - turn.started)
        silence = now - session.heard_at
        if turn.origin == "agent" and silence > _QUIET:
            busy = turn.cancelled_at is None and (session.working or _runs_command(session, turn))
            if not busy or silence > _QUIET_WHILE_WORKING:
                engine.endings.end_agent_turn(session)
        elif turn.failure and turn.cancelled_at is not None:
            if now - turn.cancelled_at > max(2, min([_GRACE, *limits])):
                engine.closing.shut(session, "forced")
        elif 0 < subagent.turn_timeout < turn.worked:
            self._stall(session, f"ran for over {subagent.turn_timeout:g} s", "turn_timeout")
        elif 0 < subagent.stall_timeout < silence and not _runs_command(session, turn):
            self._stall(session, f"was silent for {subagent.stall_timeout:g} s", "stall_timeout")

    def _stall(self, session: Session, what: str, key: str) -> None:
        message = (
            f"Session {session.id} {what} ({key}), so its turn was ended. Edits may have landed: "
            "check the files before you prompt it again."
        )
        self._engine.turns.interrupt(session, Failure(Code.AGENT_STALLED, message))


def _is_idle(session: Session) -> bool:
    return session.state is State.IDLE and not session.waiters and not session.deleting


def _runs_command(session: Session, turn: Turn) -> bool:
    calls = (session.transcript.find(item_id) for item_id in session.fold.unfinished_calls())
    return any(
        call and call.turn_id == turn.id and as_text(call.data.get("kind")) == "execute"
        for call in calls
    )
