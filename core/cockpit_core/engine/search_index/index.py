"""Keep the search index up with the store, at times when that holds up nothing else."""

import asyncio
import logging
import sqlite3
import sys
import time
import zlib
from asyncio.subprocess import PIPE
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager, suppress
from pathlib import Path

import msgspec

from cockpit_core.engine.search_index import trigrams
from cockpit_core.engine.search_index.candidates import Candidates
from cockpit_core.engine.search_index.files import SPARED_BYTES, Files
from cockpit_core.engine.tasks import ended
from cockpit_core.model.errors import CockpitError
from cockpit_core.store import queries, searching
from cockpit_core.store.database import Store
from cockpit_core.store.scrubbing import SCRUBBED

logger = logging.getLogger(__name__)

FOLDER = "search"
# Weights are about bytes of items: see `searching.rows`.
LEAST = 2**19  # of the newest items, which a search reads in a few milliseconds, stay unindexed
FULL = 2**24  # a part ends here, and lighter ones are joined once they have as much together
_PAGE = 2**18

_PERIOD = 2.0  # with no item written for this long, the index catches up
_LONGEST_WAIT = 60.0  # and after this long it does so anyway
_RETRY = 600.0
_BUILDER = (sys.executable, "-P", "-X", "utf8", "-m", "cockpit_core.engine.search_index.builder")


class _BuildError(Exception):
    pass


class SearchIndex:
    """Its files are used only on the store's scanning thread, so no two uses overlap."""

    def __init__(self, home: Path, store: Store, counters: dict[str, int]) -> None:
        self._store = store
        self._is_scrubbed = SCRUBBED in counters
        stamp = zlib.crc32(f"{trigrams.FORMAT} {counters.get(SCRUBBED)}".encode())
        self._files = Files(home / FOLDER, stamp)
        self._building: asyncio.Task[None] | None = None
        self._deletions = 0
        self._retry_at = 0.0
        for part in self._files.parts():
            if part.seq > counters.get("seq", 0):  # a backup has been put back, or power was cut
                self._files.delete(part)

    async def candidates(self, text: str, session: int | None) -> Candidates:
        return await self._store.scan(Candidates, self._files, text, session)

    @asynccontextmanager
    async def forgetting(self, session: int) -> AsyncIterator[None]:
        """Delete a session from the store inside this. Every part that knows of it goes first."""
        self._deletions += 1
        try:
            if self._building:
                self._building.cancel()
                await ended(self._building)
            await self._store.scan(self._delete_parts_of, session)
            yield
        finally:
            self._deletions -= 1

    async def run(self) -> None:
        seen, done_at, done = -1, time.monotonic(), None
        while True:
            await asyncio.sleep(_PERIOD)
            with suppress(CockpitError):  # whoever needs the store next is told what is wrong
                before, seen = seen, self._store.look_up(searching.last_row)
                if seen != before and time.monotonic() - done_at < _LONGEST_WAIT:
                    continue
                if done is None:
                    await self._store.scan(self._delete_leftovers)
                if (state := await self._store.scan(self._state)) != done:
                    done = state if await self.catch_up() else ()
                done_at = time.monotonic()

    async def catch_up(self) -> bool:
        """Returns whether it got to the end."""
        if self._deletions or not self._is_scrubbed or time.monotonic() < self._retry_at:
            return False
        building = self._building = asyncio.create_task(self._build_all())
        try:
            await ended(building)
        finally:
            building.cancel()
            await ended(building)
        if not building.cancelled() and (error := building.exception()):
            logger.warning("Searches are slower, since their index cannot be made: %s", error)
            self._retry_at = time.monotonic() + _RETRY
            return False
        return not building.cancelled()

    async def _build_all(self) -> None:
        while rows := await self._store.scan(self._next_rows):
            await self._build(*rows)

    async def _build(self, after: int, limit: int) -> None:
        scan, last, weight = self._store.scan, after, 0
        builder = await asyncio.create_subprocess_exec(
            *_BUILDER, trigrams.FORMAT, str(after), stdin=PIPE, stdout=PIPE, stderr=PIPE
        )
        assert builder.stdin
        try:
            with suppress(ConnectionError):  # it has ended, and says why
                while last < limit and weight < FULL:
                    line, last, more = await scan(_page, last, limit)
                    weight += more
                    builder.stdin.write(line)
                    await builder.stdin.drain()
            builder.stdin.close()
            content, said = await builder.communicate()
        finally:
            if builder.returncode is None:
                builder.kill()
                await builder.communicate()
        if builder.returncode:
            raise _BuildError(said.decode(errors="replace").strip().rpartition("\n")[2])
        if problem := await scan(self._add, after, last, weight, content):
            raise _BuildError(problem)

    def _state(self, store: sqlite3.Connection) -> tuple[object, ...]:
        """While this stays the same, there is nothing to do. The index gives way on a full disk."""
        free = self._files.free_bytes()
        for part in self._files.parts() if free < SPARED_BYTES // 4 else ():
            self._files.delete(part)
        return searching.last_row(store), free < SPARED_BYTES, self._files.parts()

    def _next_rows(self, store: sqlite3.Connection) -> tuple[int, int] | None:
        """The range of rowids from which to make a part, as far as one takes."""
        if self._files.free_bytes() < SPARED_BYTES:
            return None
        reached = light_after = light_weight = 0
        for part in self._files.parts():
            if searching.last_fingerprint(store, reached, part.after):
                return reached, part.after
            reached = part.last
            if part.weight >= FULL:
                light_after, light_weight = reached, 0
            elif (light_weight := light_weight + part.weight) >= FULL:
                return light_after, reached
        last = searching.last_row(store)
        return (reached, last) if searching.rows(store, reached, last, LEAST)[1] >= LEAST else None

    def _add(
        self, store: sqlite3.Connection, after: int, last: int, weight: int, content: bytes
    ) -> str:
        return self._files.add(after, last, weight, queries.counters(store).get("seq", 0), content)

    def _delete_parts_of(self, _: sqlite3.Connection, session: int) -> None:
        self._files.delete_draft()
        for part in self._files.parts():
            if session in (self._files.sessions(part, check=True) or ()):
                self._files.delete(part)

    def _delete_leftovers(self, store: sqlite3.Connection) -> None:
        """Of a crash, and of sessions that went some other way, as under an older version."""
        self._files.delete_draft()
        parts = self._files.parts()
        stored = searching.session_keys(store) if parts else set()
        for part in parts:
            if not stored.issuperset(self._files.sessions(part, check=False) or ()):
                self._files.delete(part)


def _page(store: sqlite3.Connection, after: int, limit: int) -> tuple[bytes, int, int]:
    """A line for the builder, the rowid that it reaches, and its weight."""
    rows, weight = searching.rows(store, after, limit, _PAGE)
    return msgspec.json.encode(rows) + b"\n", rows[-1][0] if weight >= _PAGE else limit, weight
