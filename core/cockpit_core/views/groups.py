"""How a list of sessions is grouped, and which session a reviewer stands with."""

from collections.abc import Callable, Iterable

from cockpit_core.model.sessions import SessionSummary, State
from cockpit_core.views.figures import short_path
from cockpit_core.views.rows import row_of

_STATES = ("needs you", "failed", "working", "waiting", "done", "unmerged", "idle", "closed")


def _state(session: SessionSummary) -> str:
    tests = (
        session.requests,
        session.failed,
        session.state in (State.OPENING, State.RUNNING) or (session.busy and not session.due),
        session.due,
        session.unread,
        session.unmerged,
        session.state is not State.CLOSED or session.is_away,
        True,
    )
    return next(name for name, holds in zip(_STATES, tests, strict=True) if holds)


def _caller(session: SessionSummary) -> str:
    return {"operator": "you", "": "no caller"}.get(session.owner, session.owner)


# The first is the default.
GROUPINGS: dict[str, Callable[[SessionSummary], str]] = {
    "subagent": lambda session: session.subagent,
    "project": lambda session: session.project,
    "state": _state,
    "caller": _caller,
}


def subjects_of(sessions: Iterable[SessionSummary]) -> dict[int, SessionSummary]:
    """By a reviewer's key, the session that it reviews.

    A reviewer is a later session with no worktree of its own that works on the same files: it was
    asked for a verdict, it was handed the other's work, or it stands in the other's worktree.
    """
    by_id: dict[str, SessionSummary] = {}
    by_worktree: dict[str, SessionSummary] = {}
    found: dict[int, SessionSummary] = {}
    for session in sorted(sessions, key=lambda each: each.key):
        source, cwd = by_id.get(session.forwarded_from), session.on_host(session.cwd)
        if session.worktree:
            by_worktree[session.on_host(session.worktree.path)] = session
        elif subject := (
            by_id.get(session.reviewing)
            or (source if source and source.on_host(source.cwd) == cwd else None)
            or _holder(by_worktree, cwd)
        ):
            found[session.key] = found.get(subject.key, subject)
        if session.id:
            by_id[session.id] = session
    return found


def grouped(
    sessions: Iterable[SessionSummary], by: str, subjects: dict[int, SessionSummary]
) -> dict[str, list[SessionSummary]]:
    """By heading, in the order of their creation, with each reviewer under what it reviews."""
    groups: dict[str, list[SessionSummary]] = {}

    def order(session: SessionSummary) -> tuple[bool, float, int]:
        """Tasks that wait come last, in the order in which they will start."""
        if session.due and session.due.why == "queue":
            return True, session.due.place, session.key
        return False, subjects.get(session.key, session).key, session.key

    for session in sorted(sessions, key=order):
        groups.setdefault(GROUPINGS[by](subjects.get(session.key, session)), []).append(session)
    if by == "state":
        return {name: groups[name] for name in _STATES if name in groups}
    if by == "project":  # two of one name are told apart by their paths
        names = [row_of(group[0]).project for group in groups.values()]
        return {
            name if names.count(name) == 1 else short_path(path): group
            for name, (path, group) in zip(names, groups.items(), strict=True)
        }
    return groups


def _holder(by_worktree: dict[str, SessionSummary], folder: str) -> SessionSummary | None:
    while folder and folder not in by_worktree:
        folder = folder.rpartition("/")[0]
    return by_worktree.get(folder)
