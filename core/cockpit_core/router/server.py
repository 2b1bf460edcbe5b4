"""One shared server: started on first use, stopped when idle, started again after it ends."""

from __future__ import annotations

import asyncio
import time
from collections.abc import AsyncIterator, Callable
from contextlib import asynccontextmanager
from typing import TYPE_CHECKING

from cockpit_core.model.router import ServerState
from cockpit_core.router.cache import Listing, ListingCache
from cockpit_core.router.failures import Kind, ServerError
from cockpit_core.router.targets import Route

if TYPE_CHECKING:
    from cockpit_core.router.link import Link

    OpenLink = Callable[[Route, Callable[[Listing], None], asyncio.Task[None] | None], Link]

_COOLDOWN_SECONDS = 30.0


class Server:
    def __init__(
        self, route: Route, cache: ListingCache, open_link: OpenLink, changed: Callable[[], None]
    ) -> None:
        self.route = route  # of the client that last started it
        self.failure: ServerError | None = None
        self.calls = 0
        self._cache = cache
        self._open_link = open_link
        self._changed = changed
        self._listing: Listing | None = None
        self._link: Link | None = None
        self._links: list[Link] = []  # the current one, and any that are still ending
        self._starting: asyncio.Task[None] | None = None
        self._failed_at = 0.0
        self._users = 0
        self._retiring = False
        self._idle: asyncio.TimerHandle | None = None

    @property
    def listing(self) -> Listing | None:
        return self._listing or self._cache.get(self.route.target)

    @property
    def state(self) -> ServerState:
        if self.failure and self.failure.kind is Kind.NEEDS_LOGIN:
            return "needs login"
        if self._link and not self._link.ended:
            return "running" if self._link.settled.is_set() else "starting"
        return "failed" if self.failure else "stopped"

    @property
    def pid(self) -> int | None:
        return self._link.pid if self._link and not self._link.ended else None

    @property
    def at_rest(self) -> bool:
        return not self._users and all(link.task.done() for link in self._links)

    def learn(self, route: Route) -> asyncio.Task[None] | None:
        """Start it if its tools are unknown. Returns the start, the first time it is tried."""
        known = self.listing
        if (known and known.tools is not None) or self._cooling_down:
            return None
        self._start(route)
        return None if known else self._starting

    def stop_awaiting(self) -> None:
        """Note that it was waited for in vain, so that it delays no later catalog."""
        if self.listing is None:
            self._cache.put(self.route.target, Listing())

    @asynccontextmanager
    async def use(self, route: Route) -> AsyncIterator[Link]:
        """The live link. Those who ask while it starts share the one attempt."""
        if self.failure and self.failure.kind is Kind.HUNG and self._cooling_down:
            raise self.failure.with_traceback(None)
        self._users += 1
        try:
            link = self._start(route)
            if self._starting and not self._starting.done():
                await asyncio.wait([self._starting])
            if link.failure:
                raise link.failure.with_traceback(None)
            try:
                yield link
            except ServerError as error:
                if error.kind in (Kind.NEEDS_LOGIN, Kind.ABSENT):
                    link.give_up()
                    self._set_failure(error)
                raise
        finally:
            self._users -= 1
            self._rest(route)

    def retire(self) -> None:
        """Stop it once its calls have ended, and forget that it ever failed."""
        self._retiring = True
        self._set_failure(None)
        self._rest(self.route)

    def forgive(self) -> None:
        self._failed_at = 0.0

    async def stop(self) -> None:
        links = list(self._links)
        for link in links:
            link.close()
        await asyncio.gather(*(link.task for link in links), return_exceptions=True)

    @property
    def _cooling_down(self) -> bool:
        recent = self._failed_at and time.monotonic() < self._failed_at + _COOLDOWN_SECONDS
        return bool(self.failure and recent)

    def _start(self, route: Route) -> Link:
        if self._link is None or self._link.ended:
            self.route, self._retiring = route, False
            previous = self._link.task if self._link and route.target.command else None
            self._link = self._open_link(route, self._listed, previous)
            self._links = [link for link in self._links if not link.task.done()] + [self._link]
            self._starting = asyncio.create_task(self._follow_start(self._link))
        return self._link

    async def _follow_start(self, link: Link) -> None:
        await link.settled.wait()
        if link is self._link and not self._retiring:
            self._set_failure(link.failure)
            self.stop_awaiting()
            self._rest(link.route)

    def _set_failure(self, failure: ServerError | None) -> None:
        self.failure, self._failed_at = failure, time.monotonic()
        self._changed()

    def _listed(self, listing: Listing) -> None:
        if listing != self._listing:
            self._listing = listing
            self._cache.put(self.route.target, listing)
            self._changed()

    def _rest(self, route: Route) -> None:
        if self._idle:
            self._idle.cancel()
        if self._users or not self._link:
            return
        if self._retiring:
            self._link.close()
        elif self._link.settled.is_set() and (seconds := route.entry.settings.idle_timeout):
            self._idle = asyncio.get_running_loop().call_later(seconds, self._stop_if_idle)

    def _stop_if_idle(self) -> None:
        if self._link and not self._users and self._link.settled.is_set():
            self._link.close()
