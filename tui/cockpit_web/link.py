"""The one connection through which every tab reads the engine, made again whenever it goes."""

import asyncio
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager, suppress
from dataclasses import dataclass, field
from pathlib import Path
from typing import TypeVar

from cockpit_core.client import dial
from cockpit_core.client.connection import Client
from cockpit_core.model.commands import Command, GetStatus, Pending, Query, Watch
from cockpit_core.model.devices import ActAsDevice, NotePagePort
from cockpit_core.model.errors import CockpitError, Code, EngineGoneError
from cockpit_core.model.feed import Changes
from cockpit_core.model.sessions import Role, SessionDetail
from cockpit_tui.mirror import Mirror

R = TypeVar("R")

_STOPPED = "The engine is not running. Run `cockpit` to start it."
_RETRY = 0.5
_PATIENCE = 40.0  # seconds; longer than an engine may take to start
_ANSWER_PATIENCE = 10.0


@dataclass(eq=False)
class Tab:
    """What one open page has yet to hear of."""

    session: int | None
    due: asyncio.Event = field(default_factory=asyncio.Event)
    changed: set[int] = field(default_factory=set)  # positions in its session's transcript
    missed: bool = True  # any item may have changed, not only those


class Link:
    def __init__(self, home: Path, *, starts_engine: bool) -> None:
        self.mirror = Mirror()
        self.trouble = _STOPPED  # "" while the mirror is current
        self.closed = False
        self._home = str(home)
        self._starts_engine = starts_engine
        self._client: Client | None = None
        self._tabs: set[Tab] = set()
        self._waiting: list[asyncio.Future[None]] = []
        self._wanted = asyncio.Event()

    async def follow(self, port: int) -> None:
        while True:
            # A page left open must not bring back an engine that someone has stopped.
            asked, self._waiting = self._waiting, []
            self._wanted.clear()
            died = self._tabs and dial.has_died(self._home) and not dial.gave_up(self._home)
            start = self._starts_engine and bool(asked or died)
            try:
                client = await Client.connect(Role.OBSERVER, home=self._home, start=start)
                client.names_sessions = True
                async with client:
                    await self._take_feed(client, asked, port)
                self.trouble = _STOPPED
            except CockpitError as error:
                self.trouble = error.message
            self._client = None
            self._tell(asked)
            with suppress(TimeoutError):
                await asyncio.wait_for(self._wanted.wait(), _RETRY)

    async def reach(self) -> None:
        """Someone has opened a page, which starts the engine if need be."""
        if self.trouble:
            self._waiting.append(tried := asyncio.get_running_loop().create_future())
            self._wanted.set()
            await asyncio.wait([tried], timeout=_PATIENCE)
        await self.check()

    async def check(self) -> None:
        """Raises unless the engine answers, since one that hangs is as silent as one at rest."""
        try:
            await asyncio.wait_for(self.read(Pending()), _ANSWER_PATIENCE)
        except TimeoutError:
            raise CockpitError(Code.INTERNAL_ERROR, "The engine does not answer.") from None

    async def read(self, query: Query[R]) -> R:
        if self._client is None or self.trouble:
            raise CockpitError(Code.INTERNAL_ERROR, self.trouble)
        return await self._client.call(query)

    async def detail(self, key: int) -> SessionDetail:
        return self.mirror.details.get(key) or (await self.read(GetStatus(f"#{key}"))).detail

    async def act(self, acting_key: str, command: Command[R]) -> R:
        """On a connection of its own, so that this one never has more than an observer's role."""
        async with await Client.connect(Role.OBSERVER, home=self._home, start=False) as client:
            await client.call(ActAsDevice(acting_key))
            engine, client.names_sessions = client.engine_pid, True
            try:
                return await client.call(command)
            except CockpitError:
                if client.engine_pid != engine:  # the next one has not been shown the key
                    raise EngineGoneError from None
                raise

    async def ask_anew(self, query: Query[R]) -> R:
        """On a new connection, for which the engine looks again at who has started this page."""
        async with await Client.connect(Role.OBSERVER, home=self._home, start=False) as client:
            return await client.call(query)

    @asynccontextmanager
    async def tab(self, session: int | None) -> AsyncIterator[Tab]:
        self._tabs.add(tab := Tab(session))
        try:
            with suppress(CockpitError):  # a new connection asks again
                await self.read(self._watch())
            yield tab
        finally:
            self._tabs.remove(tab)

    def close(self) -> None:
        self.closed = True
        self._tell(self._waiting)

    async def _take_feed(
        self, client: Client, asked: list[asyncio.Future[None]], port: int
    ) -> None:
        self._client = client
        self.mirror.details.clear()
        await client.call(watched := self._watch())
        told = None
        async for changes in client.changes():
            if told != client.engine_pid:  # the client follows one engine to the next
                told = client.engine_pid
                with suppress(CockpitError):  # a page that only reads is refused
                    await client.call(NotePagePort(port))
            self.mirror.apply(changes)
            self.trouble = ""
            self._note_items(changes)
            self._tell(asked, self._waiting)
            if watched != self._watch():  # a tab has closed, or opened while we connected
                await client.call(watched := self._watch())
            for key in self.mirror.details.keys() - set(watched.sessions):
                del self.mirror.details[key]

    def _watch(self) -> Watch:
        return Watch(tuple(sorted({tab.session for tab in self._tabs if tab.session is not None})))

    def _note_items(self, changes: Changes) -> None:
        for change in changes.transcripts:
            for tab in (tab for tab in self._tabs if tab.session == change.session):
                if change.reset:
                    tab.missed = True
                else:
                    tab.changed.update(item.position for item in change.items)
                    tab.changed.update(append.position for append in change.appends)

    def _tell(self, *waiting: list[asyncio.Future[None]]) -> None:
        for futures in waiting:
            while futures:
                futures.pop().set_result(None)
        for tab in self._tabs:
            tab.due.set()
