"""The pages of one session: its tabs, one request, one item, and landing its work."""

import asyncio
from collections.abc import Awaitable, Callable
from functools import partial

from markupsafe import Markup

from cockpit_core.model import commands
from cockpit_core.model.errors import CockpitError, Code
from cockpit_core.views import details
from cockpit_core.views.names import full_name
from cockpit_web.overviews import cards
from cockpit_web.templating import draw
from cockpit_web.transcript import Reader
from cockpit_web.visit import Builder, Page, Visit, digest_of

Parts = dict[str, Markup]

_LOG_LINES = 100
_AUDITED = 1000  # of a session's decisions, among which an old request is looked for


async def conversation(visit: Visit) -> Parts:
    session, parts = visit.session, await _transcript(visit, calls_only=False)
    waiting = [each for each in visit.mirror.requests.values() if each.session == session.key]
    parts["now"] = draw("session.now", session, await cards(visit, waiting), visit.device)
    if not visit.streams:
        parts["composer"] = draw("session.composer", session, visit.device)
    return parts


async def _transcript(visit: Visit, *, calls_only: bool) -> Parts:
    if visit.streams:  # its `Follower` brings the items
        return {}
    items = await Reader(visit, calls_only).opening()
    return {"transcript": draw("session.transcript", visit.session, items, calls_only)}


async def plan(visit: Visit) -> Parts:
    return {"plan": draw("session.plan", (await visit.link.detail(visit.session.key)).plan)}


async def changes(visit: Visit) -> Parts:
    session = visit.session

    async def make() -> Markup:
        try:
            diff = await visit.link.read(commands.GetDiff(session.ref, visit.number("turn")))
        except CockpitError as error:
            if visit.link.trouble:
                raise
            return draw("shell.empty", error.message)
        chosen = visit.query.get("file")
        return await asyncio.to_thread(draw, "work.changed", diff, chosen, visit.number("turn"))

    stamp = session.work, session.last_turn, session.busy, session.activity, session.cleared
    return {"changes": await visit.kept("changes", stamp, make, 2)}


async def checks(visit: Visit) -> Parts:
    session = visit.session
    if not visit.streams:  # which has the engine look whether its files have changed since
        session = (await visit.link.read(commands.GetStatus(session.ref))).summary
    return {"checks": draw("work.checked", session, visit.mirror)}


async def facts(visit: Visit) -> Parts:
    session = visit.session
    detail = await visit.link.detail(session.key)
    source = session.forwarded_from and visit.mirror.name_of(session.forwarded_from)
    return {"facts": draw("session.facts", details.sections(session, detail, source))}


async def log(visit: Visit) -> Parts:
    if visit.streams:
        return {}
    ref, line = visit.session.ref, visit.number("line")
    wanted = commands.ProtocolLog(ref, before=visit.number("before"), limit=_LOG_LINES)
    if line is not None:
        wanted = commands.ProtocolLog(ref, after=line - 1, before=line + 1)
    lines = await visit.link.read(wanted)
    return {"log": draw("session.log", lines, line is not None, len(lines) == _LOG_LINES)}


async def request(visit: Visit) -> Parts:
    session, name = visit.session, visit.named["request"]

    async def outcome() -> Markup:
        decisions = await visit.link.read(commands.Audit(session.id or session.ref, _AUDITED))
        own = [decision for decision in decisions if decision.request == name]
        return draw("requests.settled", own[-1] if own else None, session)

    if (waiting := visit.mirror.requests.get(name)) and waiting.session == session.key:
        return {"request": await cards(visit, [waiting], whole=True)}
    return {"request": await visit.kept("outcome", session.requests, outcome)}


async def item(visit: Visit) -> Parts:
    if visit.streams:
        return {}
    session, at = visit.session, visit.named["position"]
    found = (await visit.link.read(commands.History(session.ref, at, at + 1))).items
    if not found:
        raise CockpitError(Code.ITEM_NOT_FOUND, "This session has no such item.")
    return {"item": await asyncio.to_thread(draw, "items.alone", found[0], session)}


async def land(visit: Visit) -> Parts:
    session = visit.session
    basis = session.work, session.last_turn, session.busy, session.verdicts, session.pull_request
    stamp = digest_of("land", repr((basis, session.cleared)))
    return {"land": draw("work.land", session, visit.device, stamp)}


async def _page(tab: str, fill: Callable[[Visit], Awaitable[Parts]], visit: Visit) -> Page:
    parts = await fill(visit)
    session = visit.session
    name = full_name(session)
    title = name if fill is conversation else f"{tab} · {name}"
    return Page(title, {"head": draw("session.head", session, tab, visit.device), **parts})


PAGES: dict[str, Builder] = {
    f"/sessions/{{key:int}}{path}": partial(_page, tab, fill)
    for path, tab, fill in (
        ("", "Conversation", conversation),
        ("/tools", "Tools", partial(_transcript, calls_only=True)),
        ("/plan", "Plan", plan),
        ("/changes", "Changes", changes),
        ("/checks", "Checks", checks),
        ("/details", "Details", facts),
        ("/log", "Log", log),
        ("/requests/{request}", "Request", request),
        ("/items/{position:int}", "Item", item),
        ("/land", "Land", land),
    )
}
