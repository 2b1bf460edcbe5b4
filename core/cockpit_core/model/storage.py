"""The commands that look after the database: checking it, recovering it and pruning the audit."""

from msgspec import Struct

from cockpit_core.model.commands import Command, Query


class Salvaged(Struct, frozen=True, kw_only=True):
    """What could be read of one damaged database."""

    file: str
    sessions: int
    items: int
    decisions: int
    nameless: int  # sessions of which only the transcript is left
    with_gaps: int  # sessions that have lost items
    lost_items: int  # of the sessions that are known


class AuditSize(Struct, frozen=True):
    decisions: int
    bytes: int


class CheckStore(Command[bool], frozen=True):
    """Read the whole database. True if it is damaged, and the next engine will set it aside."""


class Salvage(Command[list[Salvaged]], frozen=True):
    """Read what can be read of each database that is set aside. The next engine takes it in."""


class GetAuditSize(Query[AuditSize], frozen=True):
    pass


class PruneAudit(Command[AuditSize], frozen=True):
    """Delete old decisions, except those of open sessions. Returns what goes."""

    older_than: float  # seconds
    preview: bool = True
