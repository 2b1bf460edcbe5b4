"""The pages that span sessions: the inbox, the list, the digest, search and a new session."""

import asyncio
from collections.abc import Iterable
from functools import partial

from markupsafe import Markup
from msgspec.structs import replace

from cockpit_core.model import commands
from cockpit_core.model.hosts import qualified
from cockpit_core.model.requests import Request
from cockpit_core.model.results import Hit
from cockpit_core.views import addresses, tasks
from cockpit_web.templating import draw
from cockpit_web.visit import Builder, Page, Visit, by_subagent

_MOST_CARDS = 50
_MOST_ROWS = 20
_LISTED = 100  # sessions on one page of the list
_MOST_HITS = 200


async def inbox(visit: Visit) -> Page:
    mirror = visit.mirror
    requests = list(mirror.requests.values())
    shown = await cards(visit, requests[:_MOST_CARDS])
    finished, working = mirror.done(), mirror.working()
    return Page(
        "Inbox",
        {
            "waiting": draw("overviews.waiting", shown, len(requests), _MOST_CARDS),
            "meanwhile": draw("overviews.meanwhile", finished, working, _MOST_ROWS),
        },
    )


async def cards(visit: Visit, requests: Iterable[Request], *, whole: bool = False) -> Markup:
    """Unless it is wanted whole, a long request has a link in the place of its buttons."""
    found = []
    for request in requests:
        if session := visit.mirror.sessions.get(request.session):
            drawing = partial(draw, "requests.body", request, visit.device, whole)
            body = await visit.kept(request.id, request, partial(asyncio.to_thread, drawing))
            found.append(draw("requests.card", request, session, body, visit.key is None))
    return Markup().join(found)


async def sessions(visit: Visit) -> Page:
    latest_first = sorted(visit.mirror.sessions.values(), key=lambda each: -each.last_at)
    skipped = visit.number("skip") or 0
    groups = by_subagent(latest_first[skipped : skipped + _LISTED])
    listed = draw("overviews.sessions", groups, skipped, _LISTED, len(latest_first))
    return Page("Sessions", {"listed": listed})


async def digest(visit: Visit) -> Page:
    async def make() -> Markup:
        found = await visit.link.read(commands.GetDigest())
        lines = [(entry.session, tasks.line_of(entry)) for entry in found.entries]
        spending = await visit.link.read(commands.GetSpending())
        return draw("overviews.digest", lines, spending.today)

    stamp = [
        (
            each.key,
            each.stale,
            each.state,
            each.busy,
            each.activity,
            each.work,
            each.verdicts,
            each.last_turn,
        )
        for each in visit.mirror.sessions.values()
    ]
    return Page("Digest", {"digest": await visit.kept("digest", stamp, make, 2)})


async def search(visit: Visit) -> Page:
    text = visit.query.get("q", "").strip()
    title = f"{text[:40]} · Search" if text else "Search"
    if visit.streams:
        return Page(title, {})
    only, skipped = visit.number("in"), visit.number("skip") or 0
    wanted = commands.Search(text, None if only is None else f"#{only}", _MOST_HITS)
    by_session: dict[int, list[Hit]] = {}
    for hit in await visit.link.read(wanted):
        by_session.setdefault(hit.session, []).append(hit)
    known = visit.mirror.sessions
    found = [(known[key], own) for key, own in by_session.items() if key in known]
    return Page(
        title, {"found": draw("overviews.search", text, found, skipped, _LISTED, _MOST_HITS)}
    )


async def new(visit: Visit) -> Page:
    if visit.streams:
        return Page("New session", {})
    subagents = await visit.link.read(commands.Subagents(everywhere=True))
    subagents = [replace(each, name=qualified(each.host, each.name)) for each in subagents]
    latest_first = sorted(visit.mirror.sessions.values(), key=lambda each: -each.last_at)
    places = dict.fromkeys(each.project for each in latest_first)
    usual = latest_first[0].on_host(latest_first[0].subagent) if latest_first else ""
    form = draw("overviews.new", subagents, usual, list(places)[:_MOST_ROWS], visit.device)
    return Page("New session", {"new": form})


PAGES: dict[str, Builder] = {
    addresses.INBOX: inbox,
    "/sessions": sessions,
    "/digest": digest,
    "/search": search,
    "/new": new,
}
