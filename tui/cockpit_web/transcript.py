"""A transcript as a page holds it: some runs of items, with a gap for each run that it lacks."""

import asyncio

from markupsafe import Markup

from cockpit_core.model.commands import History
from cockpit_core.model.items import Item, Kind
from cockpit_web.link import Tab
from cockpit_web.templating import draw
from cockpit_web.visit import Visit, whole_number

_RUN = 40  # items
_RUN_CHARACTERS = 150_000  # of HTML; a run ends with the item that passes this
_LEAD = 10  # items shown before the one that an address names
_UNSETTLED = 3  # the last few items may change though they are not open
_MOST_CHANGED = 200


class Reader:
    def __init__(self, visit: Visit, calls_only: bool) -> None:
        self._visit = visit
        self._kinds = (Kind.TOOL,) if calls_only else None

    async def opening(self) -> Markup:
        """The end, or the surroundings of the item that the address names."""
        if (at := self._visit.number("at")) is None:
            gap, items = await self.run(0, None, newest=True)
        else:
            gap, items = await self.run(0, at, newest=True, limit=_LEAD)
            items |= (await self.run(at, None, newest=False))[1]  # the stream brings the rest
        return gap + Markup().join(items.values())

    async def run(
        self, start: int, stop: int | None, *, newest: bool, limit: int = _RUN
    ) -> tuple[Markup, dict[int, Markup]]:
        """A gap for what is left of that range, and the items at one end of it, by position."""
        session = self._visit.session
        wanted = History(session.ref, start, stop, self._kinds, limit, newest)
        page = await self._visit.link.read(wanted)
        nearest_first = page.items[::-1] if newest else page.items
        drawn = await asyncio.to_thread(self._drawn, nearest_first) if page.items else {}
        gap = Markup()
        if drawn and (page.more or len(drawn) < len(page.items)):
            rest = (start, min(drawn)) if newest else (max(drawn) + 1, stop)
            gap = draw("items.gap", *rest)
        return gap, dict(sorted(drawn.items()))

    def _drawn(self, items: list[Item]) -> dict[int, Markup]:
        drawn, room = {}, _RUN_CHARACTERS
        for item in items:
            drawn[item.position] = html = draw("items.item", item, self._visit.session)
            if (room := room - len(html)) < 0:
                break
        return drawn


class Follower:
    """Knows where a page's items end, and which of them may still change."""

    def __init__(self, visit: Visit, end: int) -> None:
        self._reader = Reader(visit, "calls" in visit.query)
        self._end = end
        listed = visit.query.get("open", "").split(",")[-_MOST_CHANGED:]
        self._open = {at for at in map(whole_number, listed) if at is not None}

    @classmethod
    def of(cls, visit: Visit) -> "Follower | None":
        end = visit.number("end")
        return None if end is None or visit.key is None else cls(visit, end)

    async def news(self, tab: Tab) -> tuple[Markup, dict[int, Markup]]:
        changed, missed = tab.changed, tab.missed
        tab.changed, tab.missed = set(), False
        if missed:
            changed |= self._open | set(range(max(self._end - _UNSETTLED, 0), self._end))
        items: dict[int, Markup] = {}
        for at in sorted(at for at in changed if at < self._end):
            items |= (await self._reader.run(at, at + 1, newest=False))[1]
        gap = Markup()
        if missed or any(at >= self._end for at in changed):
            gap, fresh = await self._reader.run(self._end, None, newest=True)
            items |= fresh
        self._end = max([self._end, *(at + 1 for at in items)])
        self._open -= items.keys()
        self._open |= {at for at, html in items.items() if " data-open" in html[: html.index(">")]}
        return gap, items


async def within_gap(visit: Visit) -> Markup:
    """What takes a gap's place: the items at the end that the reader comes from, and a new gap."""
    newest = "older" in visit.query
    reader = Reader(visit, "calls" in visit.query)
    gap, items = await reader.run(visit.number("start") or 0, visit.number("stop"), newest=newest)
    run = Markup().join(items.values())
    return gap + run if newest else run + gap
