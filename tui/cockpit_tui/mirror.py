"""The cockpit's copy of what the engine's feed has told it."""

from dataclasses import dataclass, field

from cockpit_core.model.feed import Changes, Settled
from cockpit_core.model.requests import Request
from cockpit_core.model.results import Spend
from cockpit_core.model.sessions import HostState, SessionDetail, SessionSummary, State
from cockpit_core.model.text import one_line
from cockpit_core.views.names import full_name
from cockpit_core.views.rows import row_of

WORKING = (State.OPENING, State.RUNNING)


@dataclass
class News:
    """What one batch of changes brought."""

    asked: list[Request] = field(default_factory=list)
    settled: list[tuple[Request, Settled]] = field(default_factory=list)
    finished: list[SessionSummary] = field(default_factory=list)
    created: list[SessionSummary] = field(default_factory=list)
    removed: list[SessionSummary] = field(default_factory=list)


class Mirror:
    def __init__(self) -> None:
        self.loaded = False
        self.sessions: dict[int, SessionSummary] = {}
        self.details: dict[int, SessionDetail] = {}
        self.requests: dict[str, Request] = {}  # oldest first
        self.problems: list[str] = []
        self.hosts: list[HostState] = []
        self.spent_today = Spend()

    def apply(self, changes: Changes) -> News:
        news = News()
        removed = changes.removed
        if changes.reset:
            removed = list(self.sessions.keys() - {session.key for session in changes.sessions})
            self.requests, self.problems, self.hosts, self.loaded = {}, [], [], True
        for session in changes.sessions:
            before = self.sessions.get(session.key)
            self.sessions[session.key] = session
            if before is None:
                news.created.append(session)
            elif _has_finished(before, session):
                news.finished.append(session)
        news.asked = [request for request in changes.requests if request.id not in self.requests]
        self.requests.update((request.id, request) for request in changes.requests)
        for settled in changes.settled:
            if request := self.requests.pop(settled.id, None):
                news.settled.append((request, settled))
        self.details.update((detail.key, detail) for detail in changes.details)
        for key in removed:
            self.details.pop(key, None)
            if gone := self.sessions.pop(key, None):
                news.removed.append(gone)
        if changes.requests or removed:
            pending = sorted(self.requests.values(), key=lambda request: request.at)
            self.requests = {each.id: each for each in pending if each.session in self.sessions}
        news.asked = [request for request in news.asked if request.id in self.requests]
        if changes.problems is not None:
            self.problems = changes.problems
        if changes.hosts is not None:
            self.hosts = changes.hosts
        return news

    def by_id(self, session_id: str) -> SessionSummary | None:
        found = (session for session in self.sessions.values() if session.id == session_id)
        return next(found, None) if session_id else None

    def name_of(self, session_id: str) -> str:
        session = self.by_id(session_id)
        return full_name(session) if session else session_id

    def request_for(self, key: int | None) -> Request | None:
        """That session's oldest request, else the oldest of all."""
        own = (request for request in self.requests.values() if request.session == key)
        return next(own, None) or next(iter(self.requests.values()), None)

    def working(self) -> list[SessionSummary]:
        return [session for session in self.sessions.values() if session.state in WORKING]

    def waiting(self) -> list[SessionSummary]:
        return [each for each in self.sessions.values() if each.due and each.state is State.CLOSED]

    def done(self) -> list[SessionSummary]:
        """Finished and not yet looked at, the latest first."""
        unread = (session for session in self.sessions.values() if is_done(session))
        return sorted(unread, key=lambda session: -session.active_at)

    def first_choice(self) -> int | None:
        """The session that needs the operator, else the most recently active."""
        if request := self.request_for(None):
            return request.session
        latest = max(
            self.sessions.values(),
            key=lambda each: (
                each.state is not State.CLOSED,
                not each.reviewing,
                each.active_at,
                each.key,
            ),
            default=None,
        )
        return latest.key if latest else None


def _has_finished(before: SessionSummary, now: SessionSummary) -> bool:
    """A turn whose work is still being checked, or is to go on, has not."""
    if now.reviewing or now.last_turn is None or now.progress or now.due:
        return False
    return now.last_turn != before.last_turn or bool(before.progress and now.unread)


def is_done(session: SessionSummary) -> bool:
    return session.unread and session.state in (State.IDLE, State.CLOSED)


def placed_name(session: SessionSummary, limit: int = 32) -> str:
    return f"{full_name(session, limit)} · {one_line(place_beside_name(session), 60)}"


def place_beside_name(session: SessionSummary) -> str:
    """The full name has the host already."""
    return row_of(session).place.removeprefix(session.on_host(""))
