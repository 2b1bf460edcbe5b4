"""What a session's row says beside its name and state, on every face: its place and its marks."""

import os
from collections.abc import Callable
from typing import NamedTuple

from cockpit_core.model.sessions import SessionSummary
from cockpit_core.model.text import exact_line
from cockpit_core.views.items import Tone


class Mark(NamedTuple):
    """A word or two that need no legend. A face shows a mark whole or not at all."""

    text: str
    tone: Tone


class Row(NamedTuple):
    project: str  # the name of its repository, or of its directory outside git
    branch: str  # "" outside git, or on no branch
    marks: tuple[Mark, ...]

    @property
    def place(self) -> str:
        return f"{self.project}:{self.branch}" if self.branch else self.project


def row_of(session: SessionSummary) -> Row:
    marks = tuple(mark for find in _MARKS if (mark := find(session)))
    return Row(project_name(session.repository or session.cwd), exact_line(session.branch), marks)


def project_name(path: str) -> str:
    return exact_line(os.path.basename(path.rstrip("/")).removesuffix(".git") or path)


def _diffstat(session: SessionSummary) -> Mark | None:
    work = session.work
    if work is None or (work.known and not work.files):
        return None
    if not work.files:
        return Mark("changes unknown", "warning")
    return Mark(f"+{work.added} −{work.removed}" + ("" if work.known else " or more"), "dim")


def _merged(session: SessionSummary) -> Mark | None:
    if not (session.work and session.work.state):
        return None
    return Mark("unmerged", "accent") if session.unmerged else Mark("merged", "good")


def _overlaps(session: SessionSummary) -> Mark | None:
    return Mark("overlaps", "warning") if session.conflicts else None


def _held(session: SessionSummary) -> Mark | None:
    return Mark("held", "dim") if session.held and session.owner not in ("", "operator") else None


# In the order shown. A face that is short of room keeps errors and warnings, and then the first.
_MARKS: tuple[Callable[[SessionSummary], Mark | None], ...] = (
    _diffstat,
    _merged,
    _overlaps,
    _held,
)
