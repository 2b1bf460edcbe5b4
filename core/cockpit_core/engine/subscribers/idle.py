"""Close a session that has had nothing to do for longer than the config's `idle` allows."""

from contextlib import suppress

from cockpit_core.engine.bus import Tick
from cockpit_core.engine.parts import Parts
from cockpit_core.engine.session.session import Session
from cockpit_core.model.errors import CockpitError
from cockpit_core.model.sessions import State


class Idle:
    def __init__(self, parts: Parts) -> None:
        self._config = parts.config
        self._runners = parts.runners
        self._waits = parts.waits
        self._timeout = 0.0
        self._read_at: Tick | None = None
        parts.bus.subscribe(Tick, self._on_tick)

    def _on_tick(self, session: Session, tick: Tick) -> None:
        if session.state is not State.IDLE or session.deleting or self._waits.is_parked_on(session):
            return
        if tick != self._read_at:  # once for all the sessions
            self._read_at = tick
            with suppress(CockpitError):
                self._timeout = self._config.current().idle_timeout
        if 0 < self._timeout < tick.now - session.turns.idle_since:
            self._runners.of(session).close("idle")
