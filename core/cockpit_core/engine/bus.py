"""Carry each session's events to whoever has subscribed to their type."""

import logging
from collections import defaultdict, deque
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from typing import Any, TypeVar

from cockpit_core.engine.session.events import Event
from cockpit_core.engine.session.session import Session
from cockpit_core.model.errors import CockpitError

logger = logging.getLogger(__name__)

E = TypeVar("E", bound=Event)


@dataclass(frozen=True)
class Tick(Event):
    """Time has passed for an open session."""

    now: float  # monotonic
    elapsed: float


class Bus:
    """Subscribers hear events inline and in order. One that a subscriber causes waits its turn,
    so by then the session may have moved on: look at its state before acting.
    """

    def __init__(self) -> None:
        self._subscribers: dict[type[Event], list[Callable[[Session, Any], None]]]
        self._subscribers = defaultdict(list)
        self._queue: deque[tuple[Session, Event]] = deque()
        self._delivering = False

    def subscribe(self, kind: type[E], subscriber: Callable[[Session, E], None]) -> None:
        self._subscribers[kind].append(subscriber)

    @contextmanager
    def held(self) -> Iterator[None]:
        """What is published meanwhile is delivered as the block ends."""
        before, self._delivering = self._delivering, True
        try:
            yield
        finally:
            self._delivering = before
            self._deliver()

    def publish(self, session: Session, *events: Event) -> None:
        for event in events:
            self._queue.append((session, event))
        self._deliver()

    def _deliver(self) -> None:
        if self._delivering:
            return
        self._delivering = True
        try:
            while self._queue:
                session, event = self._queue.popleft()
                for subscriber in self._subscribers[type(event)]:
                    try:
                        subscriber(session, event)
                    except CockpitError as error:  # such as a failed read; the others still hear
                        logger.warning("%s was not handled: %s", type(event).__name__, error)
                    except Exception:
                        logger.exception("A subscriber to %s failed", type(event).__name__)
        finally:
            self._delivering = False
