"""Keep one open page current, through server-sent events that carry only what has changed."""

import asyncio
import json
import time
import zlib
from collections.abc import AsyncIterator, Callable
from contextlib import suppress
from typing import Any

from rapidfuzz.distance import Postfix, Prefix
from starlette.responses import StreamingResponse

from cockpit_core.model.errors import CockpitError, Code
from cockpit_web.gate import RefusedError
from cockpit_web.link import Tab
from cockpit_web.transcript import Follower
from cockpit_web.visit import Builder, Visit, digest_of, shell_parts

_FRAME = 0.2  # the least time between two events
_BEAT = 5.0  # the most; the page says that it is out of date after 20 s of silence

Event = dict[str, Any]


class Stream:
    def __init__(self, visit: Visit, builder: Builder, admit: Callable[[], object]) -> None:
        self._visit = visit
        self._builder = builder
        self._admit = admit
        self._known = set(visit.query.get("has", "").split(","))  # digests of what the page holds
        self._parts: dict[str, str] = {}
        self._items: dict[int, str] = {}  # those of the last event that had any
        self._follower = Follower.of(visit)
        self._facts: Event = {}

    def response(self) -> StreamingResponse:
        headers = {"X-Accel-Buffering": "no"}  # or nginx would hold the events back
        if self._visit.takes_gzip:
            headers["Content-Encoding"] = "gzip"
        return StreamingResponse(self._bytes(), headers=headers, media_type="text/event-stream")

    async def _bytes(self) -> AsyncIterator[bytes]:
        packer = zlib.compressobj(wbits=31) if self._visit.takes_gzip else None
        async for event in self._events():
            data = f"data: {json.dumps(event, ensure_ascii=False)}\n\n".encode()
            yield packer.compress(data) + packer.flush(zlib.Z_SYNC_FLUSH) if packer else data
        if packer:
            yield packer.flush()

    async def _events(self) -> AsyncIterator[Event]:
        link, last = self._visit.link, -_BEAT
        async with link.tab(self._visit.key) as tab:
            while not link.closed:
                tab.due.clear()
                try:
                    self._admit()  # a device may have been revoked meanwhile
                except (RefusedError, CockpitError):
                    return
                beat = time.monotonic() - last >= _BEAT
                if (event := await self._next(tab, beat)) or beat:
                    last = time.monotonic()
                    yield event
                await asyncio.sleep(_FRAME)
                with suppress(TimeoutError):
                    await asyncio.wait_for(tab.due.wait(), last + _BEAT - time.monotonic())

    async def _next(self, tab: Tab, beat: bool) -> Event:
        visit, event = self._visit, Event()
        try:
            if beat or visit.link.trouble or self._facts.get("trouble"):
                await visit.link.check()
            page = await self._builder(visit)
            visit.drop_unused()
            if self._follower:
                event |= await self._new_items(self._follower, tab)
            event["parts"] = self._changed_parts({**shell_parts(visit), **page.parts})
            facts = {"trouble": "", "title": page.title, "waiting": len(visit.mirror.requests)}
        except CockpitError as error:
            tab.missed = True
            facts = {"trouble": error.message}
            if error.code is Code.SESSION_NOT_FOUND:
                event["parts"] = self._changed_parts({**shell_parts(visit)})
        event = {name: value for name, value in event.items() if value}
        if facts != self._facts:
            event, self._facts = event | facts, facts
        return event

    def _changed_parts(self, parts: dict[str, str]) -> Event:
        changed = {}
        for name, html in parts.items():
            before = self._parts.get(name)
            if html != before and (before is not None or digest_of(name, html) not in self._known):
                changed[name], self._parts[name] = splice(before or "", html), html
        return changed

    async def _new_items(self, follower: Follower, tab: Tab) -> Event:
        gap, items = await follower.news(tab)
        spliced = {at: splice(self._items.get(at, ""), html) for at, html in items.items()}
        self._items = dict(items) or self._items
        return {"gap": gap, "items": spliced}


def splice(before: str, after: str) -> tuple[int, str, int]:
    """How much of the start stays, what follows it, and how much of the end stays."""
    before, after = str(before), str(after)
    start = int(Prefix.similarity(before, after))
    end = int(Postfix.similarity(before[start:], after[start:]))
    stop = len(after) - end
    return _length_in_a_script(after[:start]), after[start:stop], _length_in_a_script(after[stop:])


def _length_in_a_script(text: str) -> int:
    return len(text.encode("utf-16-le")) // 2
