"""The lines that follow the hello on the engine's socket, one JSON object each."""

from msgspec import Raw, Struct

from cockpit_core.model.errors import Failure
from cockpit_core.model.feed import Changes


class Call(Struct, frozen=True, tag="call"):
    id: int
    command: str
    arguments: Raw


class Abandon(Struct, frozen=True, tag="abandon"):
    """Nobody waits for this call any more."""

    id: int


class Taken(Struct, frozen=True, tag="taken"):
    """The client has taken the last push. Until then the engine merges what changes."""


class Reply(Struct, frozen=True, tag="reply"):
    id: int
    result: Raw
    warnings: tuple[str, ...] = ()  # of what the result may lack, such as a host that is away


class Refusal(Struct, frozen=True, tag="refusal"):
    id: int
    failure: Failure


class Push(Struct, frozen=True, tag="push"):
    changes: Changes


PING = Call(0, "Ping", Raw(b"{}"))  # an engine that lacks it refuses, which is a sign of life too

ToEngine = Call | Abandon | Taken
ToClient = Reply | Refusal | Push
