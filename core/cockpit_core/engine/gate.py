"""The one way to change a session, so that no change can go unstored or unshown."""

from collections.abc import Callable

from cockpit_core.engine.bus import Bus
from cockpit_core.engine.session import events
from cockpit_core.engine.session.session import Session

_CHANGED, _STREAMED = events.Changed(), events.Streamed()


class Gate:
    """Give the session its inputs in a `with` block that holds no `await`. As the block ends, the
    effects are performed, and then subscribers hear the events.
    """

    def __init__(
        self, session: Session, bus: Bus, perform: Callable[[events.Effect], None]
    ) -> None:
        self.session = session
        self._bus = bus
        self._perform = perform

    def __enter__(self) -> Session:
        return self.session

    def __exit__(self, *_: object) -> None:
        self.flush(changed=True)

    def flush(self, *, changed: bool) -> None:
        """For streamed text, where a change to the transcript alone must be cheap."""
        session = self.session
        if not session.outbox:
            self._bus.publish(session, _CHANGED if changed else _STREAMED)
            return
        outbox = session.outbox.copy()
        session.outbox.clear()
        with self._bus.held():  # an effect may cause further events, which come after these
            heard = [each for each in outbox if isinstance(each, events.Event)]
            self._bus.publish(session, _CHANGED, *heard)
            for each in outbox:
                if isinstance(each, events.Effect):
                    self._perform(each)
