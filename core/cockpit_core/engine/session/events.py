"""What comes out of a session: events say what happened, and effects ask its runner to act."""

from dataclasses import dataclass, field
from typing import Any

from cockpit_core.agents.port import Ask
from cockpit_core.model.calls import ToolCall
from cockpit_core.model.feed import Settled
from cockpit_core.model.images import StoredImage
from cockpit_core.model.loose import Json
from cockpit_core.model.requests import Decision, Request
from cockpit_core.model.sessions import Money


class Event:
    """Any number of subscribers may hear it."""


class Effect:
    """The session's runner performs it, before any subscriber hears of the change."""


Outbox = list[Event | Effect]


@dataclass(frozen=True)
class Changed(Event):
    """Comes first of the events of every input, except one that only adds to the transcript."""


@dataclass(frozen=True)
class Streamed(Event):
    """Only the transcript has changed."""


@dataclass(frozen=True)
class DetailChanged(Event):
    pass


@dataclass(frozen=True)
class Opened(Event):
    """Its agent is ready for a prompt, for the first time or again."""


@dataclass(frozen=True)
class Saving(Event):
    """A subscriber adds to `notes`, under a name of its own, what the next engine should know.

    It comes with each commit of the session, and must change nothing. A tuple, a frozenset or a
    frozen record costs nothing for as long as it is the same object.
    """

    notes: dict[str, object]


@dataclass(frozen=True)
class Resumed(Event):
    """This engine goes on with the last one's agent, and with its turn if one is running."""

    notes: dict[str, Any]  # of the last `Saving`


@dataclass(frozen=True)
class Closed(Event):
    reason: str


@dataclass(frozen=True)
class Removed(Event):
    """It was deleted, or it never opened."""


@dataclass(frozen=True)
class TurnStarted(Event):
    turn_id: int
    call: str = ""  # the client's call whose prompt started it


@dataclass(frozen=True)
class TurnEnded(Event):
    turn_id: int


@dataclass(frozen=True)
class Parked(Event):
    """A usage limit has ended its turn, and a prompt is due when the limit ends."""


@dataclass(frozen=True)
class CallCompleted(Event):
    call: ToolCall  # without its output
    turn_id: int | None


@dataclass(frozen=True)
class CallUpdated(Event):
    """In any state: one that fails or is cut off may have written files too."""

    call: ToolCall
    turn_id: int | None


@dataclass(frozen=True)
class CallAllowed(Event):
    call: ToolCall
    turn_id: int | None


@dataclass(frozen=True)
class Spent(Event):
    """Cost as it is reported, and tokens as a turn ends. A turn whose cost came earlier has 0."""

    row: int  # the turn's id; for a report of cost or of late tokens, a number below zero
    tokens: int | None
    cost: Money | None
    estimate: int = 0  # of the tokens, where the agent has given no count


@dataclass(frozen=True)
class UsageHeard(Event):
    """The running turn has used more tokens."""


@dataclass(frozen=True)
class RequestArrived(Event):
    """Nobody is shown it until the policy has had its say."""

    item_id: str


@dataclass(frozen=True)
class CallRevised(Event):
    """The agent has changed the call that a waiting approval is about."""

    item_id: str


@dataclass(frozen=True)
class RequestShown(Event):
    """It waits for a person or a caller, and is new or has changed."""

    request: Request


@dataclass(frozen=True)
class CallAnswered(Event):
    """The agent has an answer to an approval that it did not withdraw, shown to anybody or not."""

    call: ToolCall
    allowed: bool


@dataclass(frozen=True)
class RequestSettled(Event):
    settled: Settled


@dataclass(frozen=True)
class RequestCancelled(Event):
    """Nobody decided it, and the audit must say so."""

    decision: Decision


@dataclass(frozen=True)
class RunTurn(Effect):
    """Commit the prompt, and then send it. A turn that the agent began has no text."""

    turn_id: int
    text: str | None = None
    goal: str = ""
    images: tuple[StoredImage, ...] = ()


@dataclass(frozen=True)
class CancelTurn(Effect):
    pass


@dataclass(frozen=True)
class FinishTurn(Effect):
    """Find the files that it changed, and commit its end."""

    turn_id: int


@dataclass(frozen=True)
class Advance(Effect):
    """No turn runs: start the next queued prompt, or close if the caller has gone."""


@dataclass(frozen=True)
class SendAnswer(Effect):
    """Commit the answer that this request has been given, and then tell the agent."""

    item_id: str
    content: Json = field(default_factory=dict, repr=False)  # of a form, with its secrets


@dataclass(frozen=True)
class Decline(Effect):
    """Tell the agent that nobody will decide this."""

    ask: Ask
