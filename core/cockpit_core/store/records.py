"""What the store is asked for, and the rows of one commit."""

from dataclasses import dataclass, field

from msgspec import Struct

from cockpit_core.model.requests import Decision
from cockpit_core.model.sessions import Money

IDS = ("session", "turn", "approval", "question", "cost")  # the counters that give out ids
ITEM_OVERHEAD = 100  # bytes on the disk beside an item's data, about
USUAL_LOG_LINE = 4096  # bytes; only a longer line can take a log past its size


class Selection(Struct, frozen=True, kw_only=True):
    """Which of a session's items to read."""

    start: int = 0
    stop: int | None = None
    since: int = 0  # only those with a higher `rev`
    kinds: tuple[str, ...] | None = None
    turn_id: int | None = None
    limit: int = 200
    newest: bool = False  # the limit keeps the last ones


@dataclass
class Batch:
    """One transaction. Every value is encoded already, so the engine is free to go on."""

    counters: dict[str, int] = field(default_factory=dict)
    # key, id, native id, record
    sessions: list[tuple[int, str, str, str]] = field(default_factory=list)
    details: list[tuple[int, str]] = field(default_factory=list)
    # session, position, id, kind, at, turn, rev, data
    items: list[tuple[int, int, str, str, int, int | None, int, str]] = field(default_factory=list)
    # session, position, rev, text
    appends: list[tuple[int, int, int, str]] = field(default_factory=list)
    # session, number, at, direction, line
    log: list[tuple[int, int, int, str, bytes]] = field(default_factory=list)
    log_floors: list[tuple[int, int]] = field(default_factory=list)  # session, last line to drop
    rows: list["Row"] = field(default_factory=list)
    log_bytes: int = 2**62  # of a session's newest lines, that are kept
    sync: bool = True  # it is on the disk itself when the write returns, with all before it


@dataclass(frozen=True, eq=False)
class DecisionRow:
    decision: Decision


@dataclass(frozen=True, eq=False)
class SpendRow:
    turn_id: int  # below zero for cost that is stored as it is reported
    subagent: str
    at: int
    tokens: int | None
    cost: Money | None


@dataclass(frozen=True, eq=False)
class LaunchRow:
    id: str
    alive: bool


@dataclass(frozen=True, eq=False)
class ImportRow:
    id: str


@dataclass(frozen=True, eq=False)
class DeletionRow:
    session: int


Row = DecisionRow | SpendRow | LaunchRow | ImportRow | DeletionRow
