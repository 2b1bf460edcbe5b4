"""Announce when a session has nothing more to do by itself."""

from dataclasses import dataclass

from cockpit_core.engine.bus import Bus
from cockpit_core.engine.session import events
from cockpit_core.engine.session.session import Session


@dataclass(frozen=True)
class WorkEnded(events.Event):
    """It has no turn, queued prompt, check or review left, whether it is open or has closed.

    `await runner.finished()` before reading the last turn's changed files.
    """


class Endings:
    def __init__(self, bus: Bus) -> None:
        self._bus = bus
        self._busy: set[int] = set()
        bus.subscribe(events.Changed, self._on_changed)

    def _on_changed(self, session: Session, _: events.Event) -> None:
        if session.is_busy:
            self._busy.add(session.key)
        elif session.key in self._busy:
            self._busy.remove(session.key)
            self._bus.publish(session, WorkEnded())
