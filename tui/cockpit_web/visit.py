"""One browser's look at one address, and the page that it is given."""

import hashlib
import heapq
import time
from collections.abc import Awaitable, Callable
from dataclasses import dataclass

from markupsafe import Markup
from starlette.requests import Request

from cockpit_core.model.devices import Device
from cockpit_core.model.errors import CockpitError, Code
from cockpit_core.model.sessions import SessionSummary, State
from cockpit_core.views import groups
from cockpit_tui.mirror import Mirror
from cockpit_web.link import Link
from cockpit_web.templating import draw

_MOST_LISTED, _RECENT = 60, 10


@dataclass
class Page:
    """Each part is an element's id and its contents. A stream keeps current those it is given."""

    title: str
    parts: dict[str, Markup]
    status: int = 200


class Visit:
    def __init__(self, link: Link, request: Request, device: Device | None) -> None:
        self.link = link
        self.mirror = link.mirror
        self.device = device
        self.path = request.url.path
        self.query = request.query_params
        self.named = request.path_params
        self.key: int | None = request.path_params.get("key")
        # The same address answers a page's script with what changes on it.
        self.streams = "text/event-stream" in request.headers.get("accept", "")
        self.takes_gzip = "gzip" in request.headers.get("accept-encoding", "")
        self._kept: dict[str, tuple[object, float, Markup]] = {}
        self._used: set[str] = set()

    @property
    def session(self) -> SessionSummary:
        if self.key not in self.mirror.sessions:
            message = "There is no such session. It may have been deleted."
            raise CockpitError(Code.SESSION_NOT_FOUND, message)
        return self.mirror.sessions[self.key]

    def number(self, name: str) -> int | None:
        return whole_number(self.query.get(name, ""))

    async def kept(
        self, name: str, stamp: object, make: Callable[[], Awaitable[Markup]], seconds: float = 0
    ) -> Markup:
        """What is dear to make is made again only when its stamp changes, and after `seconds`."""
        old = self._kept.get(name)
        if old is None or (old[0] != stamp and time.monotonic() - old[1] >= seconds):
            html = await make()
            self._kept[name] = stamp, time.monotonic(), html
        self._used.add(name)
        return self._kept[name][2]

    def drop_unused(self) -> None:
        self._kept = {name: self._kept[name] for name in self._used}
        self._used = set()


Builder = Callable[[Visit], Awaitable[Page]]


def whole_number(text: str) -> int | None:
    return int(text) if text.isascii() and text.isdigit() and len(text) < 17 else None


def shell_parts(visit: Visit) -> dict[str, Markup]:
    mirror = visit.mirror
    return {
        "places": draw("shell.places", visit.path, len(mirror.requests), visit.device),
        "problems": draw("shell.problems", mirror.problems),
        "side": draw("shell.side", by_subagent(_current(mirror)), visit.key, len(mirror.sessions)),
    }


def document(visit: Visit, page: Page) -> str:
    parts = shell_parts(visit) | page.parts
    digests = {name: digest_of(name, html) for name, html in parts.items()}
    return draw("shell.document", visit, page, parts, digests)


def digest_of(name: str, html: str) -> str:
    return hashlib.blake2b(f"{name} {html}".encode(), digest_size=8).hexdigest()


def by_subagent(sessions: list[SessionSummary]) -> dict[str, list[tuple[SessionSummary, bool]]]:
    """With each, whether it reviews the one above it."""
    subjects = groups.subjects_of(sessions)
    return {
        name: [(session, session.key in subjects) for session in group]
        for name, group in groups.grouped(sessions, "subagent", subjects).items()
    }


def _current(mirror: Mirror) -> list[SessionSummary]:
    """Those that are open or not finished with, and the latest of the others."""

    def rank(session: SessionSummary) -> tuple[bool, bool, bool, int]:
        unfinished = session.busy or session.unread or session.unmerged
        is_open = session.state is not State.CLOSED
        return bool(session.requests), is_open, unfinished, session.last_at

    best = heapq.nlargest(_MOST_LISTED, mirror.sessions.values(), key=rank)
    return best[: sum(any(rank(session)[:3]) for session in best) + _RECENT]
