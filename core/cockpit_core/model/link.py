"""The lines that two engines exchange over a link, one JSON object each.

The near engine is the one that has the other in its `[hosts]`. The far one keeps the near one's
calls, callers and feed while the link is down, so a new link goes on where the last one stopped.
"""

from msgspec import Raw, Struct

from cockpit_core.model.errors import Failure
from cockpit_core.model.feed import Changes
from cockpit_core.model.results import OperatorAction, TurnResult
from cockpit_core.model.sessions import Role


class Sender(Struct, frozen=True, kw_only=True, omit_defaults=True):
    """All that crosses of a client. Its environment and its directory do not."""

    role: Role
    name: str
    note: str = ""
    client: str = ""
    token: str = ""  # a caller's
    watching: bool = False


class Ask(Struct, frozen=True, kw_only=True, omit_defaults=True, tag="ask"):
    """A call takes effect once, however often it is asked for under the same `key`."""

    key: str
    sender: Sender
    command: str
    arguments: Raw
    by: float | None = None  # on the far clock; it is not carried out if it arrives later
    sent_in: str = ""  # on a later link: the `Welcome.visit` in which it was first sent


class More(Struct, frozen=True, tag="more"):
    key: str
    offset: int


class Done(Struct, frozen=True, tag="done"):
    key: str
    taken: bool  # else nobody waits for it any more, and its result is owed again


class HandBack(Struct, frozen=True, tag="hand_back"):
    """The client had stopped listening when this result went out."""

    sender: Sender
    turn: TurnResult


class Follow(Struct, frozen=True, tag="follow"):
    """Start the feed, change whose transcripts it carries, or take its next push."""

    feed: str
    had: int  # the number of the last push that arrived
    sessions: tuple[int, ...]
    afresh: tuple[int, ...] | None = None  # on a new link: those of which it holds nothing


class Ping(Struct, frozen=True, tag="ping"):
    number: int
    callers: list[Sender]
    calls: list[str]
    whole: bool  # no others are left. A new engine cannot say so until its clients are back


class Answer(Struct, frozen=True, kw_only=True, omit_defaults=True, tag="answer"):
    key: str
    result: Raw = Raw(b"null")
    failure: Failure | None = None
    turn: TurnResult | None = None  # the turn that failed
    actions: list[OperatorAction] = []
    # A long result comes a piece at a time instead, so that other calls get in between.
    piece: bytes = b""
    offset: int = 0
    size: int = 0
    unsent: bool = False  # it came too late or never came, and will not be carried out
    forgotten: bool = False  # the far engine cannot tell what became of it


class Push(Struct, frozen=True, tag="push"):
    number: int
    changes: Changes


class Pong(Struct, frozen=True, tag="pong"):
    number: int  # 0 when it only says that a long line is coming in
    clock: float


class Stopped(Struct, frozen=True, tag="stopped"):
    """Someone has stopped the far engine, so a link must not start it again by itself."""


class Welcome(Struct, frozen=True):
    protocol: int = 0
    version: str = ""
    visit: str = ""  # the same for as long as the far engine remembers the near one
    server_id: str = ""
    home: str = ""  # what `~` means there
    now: int = 0  # by its clock, in epoch milliseconds
    error: Failure | None = None


ToFar = Ask | More | Done | HandBack | Follow | Ping
ToNear = Answer | Push | Pong | Stopped
