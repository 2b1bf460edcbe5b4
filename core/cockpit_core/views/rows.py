"""What a session's row says beside its name and state, on every face: its place and its marks."""

import os
from collections.abc import Callable
from typing import NamedTuple

from cockpit_core.model.sessions import SessionSummary, State, is_cut_short
from cockpit_core.model.text import exact_line, one_line
from cockpit_core.views import checks
from cockpit_core.views.figures import plural
from cockpit_core.views.items import Tone
from cockpit_core.views.landing import pull_request_mark


class Mark(NamedTuple):
    """A word or two that need no legend. A face shows a mark whole or not at all."""

    text: str
    tone: Tone


class Row(NamedTuple):
    project: str  # the name of its repository, or of its directory outside git, after its host
    branch: str  # "" outside git, or on no branch
    marks: tuple[Mark, ...]

    @property
    def place(self) -> str:
        return f"{self.project}:{self.branch}" if self.branch else self.project


class Standing(NamedTuple):
    sign: str  # of one cell
    tone: Tone
    words: str


def standing_of(session: SessionSummary) -> Standing:
    outcome = session.last_turn.outcome if session.last_turn else None
    match session.state:
        case State.ASKING:
            return Standing("!", "warning", "needs approval")
        case State.QUESTIONING:
            return Standing("?", "warning", "needs an answer")
        case State.OPENING:
            return Standing("◌", "accent", session.activity or "starting")
        case State.RUNNING:
            doing = "cancelling" if session.cancelling else one_line(session.activity, 80)
            return Standing("●", "accent", doing or "working")
    if session.busy and session.state is State.CLOSED:
        held_up = session.due and (session.due.obstacle or session.due.why != "queue")
        return Standing("○", "warning" if held_up else "dim", one_line(session.activity, 200))
    if session.is_away:
        return Standing("○", "accent", "in a terminal")
    if session.failed:
        return Standing("✗", "error", failure_word(session))
    if outcome in ("cancelled", "interrupted") and (session.state is State.IDLE or session.unread):
        return Standing("⊘", "dim", outcome)
    stands_out = session.unread or session.unmerged
    if session.state is State.CLOSED and not (stands_out and outcome == "done"):
        return Standing("-", "dim", "closed")
    if outcome is None:
        return Standing("○", "dim", "ready")
    if session.closed_reason == "closed":  # someone asked for that, and looks to see it done
        return Standing("✓", "good", "closed")
    is_idle = session.state is State.IDLE and not session.unread
    return Standing("✓", "good", "idle" if is_idle else "done")


def state_word(session: SessionSummary) -> str:
    """The words of `standing_of`, for a column that has no room for what the agent is doing."""
    if session.state is State.OPENING:
        return "starting"
    if session.state is State.RUNNING:
        return "cancelling" if session.cancelling else "working"
    return standing_of(session).words


def row_of(session: SessionSummary) -> Row:
    marks = tuple(mark for find in _MARKS if (mark := find(session)))
    project = session.on_host(project_name(session.repository or session.cwd))
    return Row(project, exact_line(session.branch), marks)


def failure_word(session: SessionSummary) -> str:
    last = session.last_turn
    return (
        "cut short" if not session.error and last and is_cut_short(last.stop_reason) else "failed"
    )


def project_name(path: str) -> str:
    return exact_line(os.path.basename(path.rstrip("/")).removesuffix(".git") or path)


def diffstat(session: SessionSummary) -> Mark | None:
    work = session.work
    if work is None or (work.known and not work.files):
        return None
    if not work.files:
        return Mark("changes unknown", "warning")
    lines = f"+{work.added} −{work.removed}"
    size = lines if work.added or work.removed else plural(work.files, "file")
    return Mark(size if work.known else f"{size} or more", "dim")


def _stale(session: SessionSummary) -> Mark | None:
    return Mark("out of date", "warning") if session.stale else None


def _merged(session: SessionSummary) -> Mark | None:
    if not (session.work and session.work.state):
        return None
    if session.unmerged and session.work.conflicts:
        return Mark("conflicts", "warning")
    return Mark("unmerged", "accent") if session.unmerged else Mark("merged", "good")


def _verdict(session: SessionSummary) -> Mark | None:
    if progress := session.progress:
        return (
            Mark(f"round {progress.round}/{progress.rounds}", "dim") if progress.round > 1 else None
        )
    if session.busy or not (session.last_turn and session.verdicts):
        return None
    return Mark(checks.word(session.verdicts), checks.TONES[session.verdicts.status])


def _pull_request(session: SessionSummary) -> Mark | None:
    return Mark(*pull_request_mark(session.pull_request)) if session.pull_request else None


def _comments(session: SessionSummary) -> Mark | None:
    pull = session.pull_request
    count = pull.new_comments if pull and pull.state == "open" else 0
    return Mark(plural(count, "comment"), "warning") if count else None


def _overlaps(session: SessionSummary) -> Mark | None:
    return Mark("overlaps", "warning") if session.conflicts else None


def _held(session: SessionSummary) -> Mark | None:
    return Mark("held", "dim") if session.held and session.owner not in ("", "operator") else None


# In the order shown. A face that is short of room keeps errors and warnings, and then the first.
_MARKS: tuple[Callable[[SessionSummary], Mark | None], ...] = (
    _stale,
    diffstat,
    _merged,
    _verdict,
    _pull_request,
    _comments,
    _overlaps,
    _held,
)
