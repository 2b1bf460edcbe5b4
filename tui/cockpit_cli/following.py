"""Read one session: its stored items page by page, then its changes as they come."""

from collections.abc import AsyncIterator
from typing import Protocol

from cockpit_cli.printing import warn
from cockpit_core.client.connection import Client
from cockpit_core.model.commands import History, Watch
from cockpit_core.model.errors import CockpitError, Code, EngineGoneError
from cockpit_core.model.feed import Changes, TranscriptChange
from cockpit_core.model.items import Item
from cockpit_core.model.requests import Request
from cockpit_core.model.sessions import SessionSummary

_PAGE = 500


class Reader(Protocol):
    def take(self, item: Item) -> None:
        """A new item, or one that has changed."""

    def append(self, position: int, text: str) -> None:
        """More text for a message or thought."""


async def stored_items(
    client: Client, session: str, start: int = 0, stop: int | None = None
) -> AsyncIterator[Item]:
    while stop is None or start < stop:
        page = await client.call(History(session, start, stop, limit=_PAGE))
        for item in page.items:
            yield item
        if not page.more or not page.items:
            return
        start = page.items[-1].position + 1


async def item_count(client: Client, session: str) -> int:
    last = (await client.call(History(session, limit=1, newest=True))).items
    return last[0].position + 1 if last else 0


class Follower:
    """Gives a reader every item from `start` on, in order and with no gap."""

    def __init__(self, client: Client, summary: SessionSummary, start: int, reader: Reader) -> None:
        self.summary = summary
        self.requests: dict[str, Request] = {}
        self.is_reading = False  # the reader has had only part of a batch
        self._client = client
        self._reader = reader
        self._start = self._next = start

    async def updates(self) -> AsyncIterator[None]:
        """Yields after each batch of changes, from the first that covers the transcript."""
        await self._client.call(Watch((self.summary.key,)))
        caught_up = False
        async for changes in self._client.changes():
            self.is_reading = True
            for change in changes.transcripts:
                await self._read(change)
                caught_up = True
            self.is_reading = False
            self._note(changes)
            if caught_up or self.summary.stale:
                yield
        raise EngineGoneError

    def _note(self, changes: Changes) -> None:
        key = self.summary.key
        found = next((each for each in changes.sessions if each.key == key), None)
        host, known = self.summary.host, [each.name for each in changes.hosts or ()]
        if host and changes.hosts is not None and host not in known:
            message = f"{host} is no longer in the config. {self.summary.name} goes on there."
            raise CockpitError(Code.HOST_UNREACHABLE, message)
        if key in changes.removed or (changes.reset and found is None and not self.summary.host):
            raise CockpitError(Code.SESSION_NOT_FOUND, f"{self.summary.name} has been deleted.")
        if found and found.stale != self.summary.stale:
            news = "is out of date. The turn goes on there" if found.stale else "is back"
            warn(f"{found.host} {news}.")
        self.summary = found or self.summary
        if changes.reset:
            self.requests.clear()
        self.requests |= {each.id: each for each in changes.requests if each.session == key}
        for settled in changes.settled:
            self.requests.pop(settled.id, None)

    async def _read(self, change: TranscriptChange) -> None:
        for append in change.appends:
            if append.position >= self._start:
                self._reader.append(append.position, append.text)
        if change.reset:  # the last item that we saw may have grown meanwhile
            self._next = max(self._next - 1, self._start)
        for item in sorted(change.items, key=lambda item: item.position):
            await self._fill_up_to(item.position)
            if item.position >= self._start:
                self._reader.take(item)
                self._next = max(self._next, item.position + 1)
        await self._fill_up_to(change.count)

    async def _fill_up_to(self, stop: int) -> None:
        async for item in stored_items(self._client, self.summary.ref, self._next, stop):
            self._reader.take(item)
        self._next = max(self._next, stop)
