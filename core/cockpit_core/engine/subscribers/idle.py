"""Close a session that has had nothing to do for longer than the config's `idle` allows."""

from contextlib import suppress
from weakref import WeakKeyDictionary

from cockpit_core.engine.bus import Tick
from cockpit_core.engine.parts import Parts
from cockpit_core.engine.session.session import Session
from cockpit_core.model.errors import CockpitError
from cockpit_core.model.sessions import State

_CHECK_JOBS_EVERY = 30.0


class Idle:
    def __init__(self, parts: Parts) -> None:
        self._config = parts.config
        self._runners = parts.runners
        self._tasks = parts.tasks
        self._checked_at: WeakKeyDictionary[Session, float] = WeakKeyDictionary()
        self._waits = parts.waits
        self._timeout = 0.0
        self._read_at: Tick | None = None
        parts.bus.subscribe(Tick, self._on_tick)

    def _on_tick(self, session: Session, tick: Tick) -> None:
        if not self._is_idle(session):
            return
        if tick != self._read_at:  # once for all the sessions
            self._read_at = tick
            with suppress(CockpitError):
                self._timeout = self._config.current().idle_timeout
        checked = tick.now - self._checked_at.get(session, 0) < min(
            self._timeout, _CHECK_JOBS_EVERY
        )
        if 0 < self._timeout < tick.now - session.turns.idle_since and not checked:
            self._checked_at[session] = tick.now
            self._tasks.spawn(self._close(session))

    async def _close(self, session: Session) -> None:
        """Unless a turn has left a job running, which the close would end."""
        runner, since = self._runners.of(session), session.turns.idle_since
        if runner.agent and await runner.agent.has_jobs():
            return
        if self._is_idle(session) and session.turns.idle_since == since:
            runner.close("idle")

    def _is_idle(self, session: Session) -> bool:
        in_use = session.deleting or session.shell or self._waits.is_parked_on(session)
        return session.state is State.IDLE and not in_use
