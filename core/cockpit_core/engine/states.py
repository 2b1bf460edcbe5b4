"""The session state machine, as one table."""

from enum import Enum, auto

from cockpit_core.model.sessions import State


class Event(Enum):
    REVIVE = auto()
    READY = auto()  # the agent has its session and its settings
    TURN_STARTS = auto()
    APPROVAL_PENDING = auto()  # these three name the most pressing request that is left
    QUESTION_PENDING = auto()
    NOTHING_PENDING = auto()
    TURN_ENDS = auto()
    CLOSE = auto()


_IN_A_TURN = {
    Event.APPROVAL_PENDING: State.ASKING,
    Event.QUESTION_PENDING: State.QUESTIONING,
    Event.NOTHING_PENDING: State.RUNNING,
    Event.CLOSE: State.CLOSED,
}

# A turn's requests are settled before it ends, so only RUNNING leads to IDLE.
TRANSITIONS: dict[State, dict[Event, State]] = {
    State.OPENING: {Event.READY: State.IDLE, Event.CLOSE: State.CLOSED},
    State.IDLE: {Event.TURN_STARTS: State.RUNNING, Event.CLOSE: State.CLOSED},
    State.RUNNING: {**_IN_A_TURN, Event.TURN_ENDS: State.IDLE},
    State.ASKING: _IN_A_TURN,
    State.QUESTIONING: _IN_A_TURN,
    State.CLOSED: {Event.REVIVE: State.OPENING},
}


def after(state: State, event: Event) -> State:
    try:
        return TRANSITIONS[state][event]
    except KeyError:
        raise RuntimeError(f"{event.name} cannot happen to a session in {state}") from None
