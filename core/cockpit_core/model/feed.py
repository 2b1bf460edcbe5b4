"""What the engine pushes to a client that watches. A slow client gets the changes merged."""

from msgspec import Struct

from cockpit_core.model.items import Item
from cockpit_core.model.requests import Request
from cockpit_core.model.sessions import HostState, SessionDetail, SessionSummary


class Append(Struct, frozen=True):
    """More text for an item that the feed has sent before: see `Item.append`."""

    position: int
    rev: int
    text: str


class TranscriptChange(Struct, frozen=True, kw_only=True, omit_defaults=True):
    session: int
    count: int  # how many items it has now
    reset: bool = False  # forget what you hold: `items` is the tail, and History has the rest
    items: list[Item] = []  # new or changed, whole
    appends: list[Append] = []


class Settled(Struct, frozen=True):
    id: str
    resolution: str
    decider: str  # operator, caller, script, rule or engine
    by: str


class Changes(Struct, frozen=True, kw_only=True, omit_defaults=True):
    seq: int
    reset: bool = False  # the first of a connection: it holds every session and request
    sessions: list[SessionSummary] = []
    removed: list[int] = []
    requests: list[Request] = []  # new or revised
    settled: list[Settled] = []
    details: list[SessionDetail] = []  # of watched sessions
    transcripts: list[TranscriptChange] = []  # of watched sessions
    problems: list[str] | None = None  # the whole list when it changes: the disk, the config
    hosts: list[HostState] | None = None  # the same
