"""Every server that any client has asked for, and what they have in common."""

import asyncio
from collections.abc import Callable, Hashable
from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING

from cockpit_core.model.errors import CockpitError, Code
from cockpit_core.router.cache import Listing, ListingCache
from cockpit_core.router.saved import SavedServers
from cockpit_core.router.server import Server
from cockpit_core.router.targets import Route

# The SDK's OAuth client takes 50 ms to load, and a catalog from the cache does not need it.
if TYPE_CHECKING:
    from cockpit_core.router.link import Link
    from cockpit_core.router.oauth import Logins
    from cockpit_core.router.stdio import Launches

_MOST_REMEMBERED = 1000


class Pool:
    def __init__(self, home: Path, launches: "Launches") -> None:
        self.saved = SavedServers(home)
        self.change = asyncio.Event()  # set, and replaced, when any catalog may have changed
        self._folder = home / "router"
        self._cache = ListingCache(self._folder / "tools")
        self._launches = launches
        self._closed = False
        self._servers: dict[Hashable, Server] = {}

    @cached_property
    def logins(self) -> "Logins":
        from cockpit_core.router.oauth import Logins

        return Logins(self._folder)

    def server(self, route: Route) -> Server:
        key = route.target.key
        if key not in self._servers:
            if len(self._servers) >= _MOST_REMEMBERED:
                self._servers = {k: kept for k, kept in self._servers.items() if not kept.at_rest}
            self._servers[key] = Server(route, self._cache, self._open_link, self.announce)
        return self._servers[key]

    def instances(self, route: Route) -> list[Server]:
        """This entry's servers for all clients, whatever their directories and variables."""
        return [
            server
            for server in self._servers.values()
            if server.route.entry.names_same_server(route.entry)
            or server.route.target.fingerprint == route.target.fingerprint
        ]

    def announce(self) -> None:
        self.change.set()
        self.change = asyncio.Event()

    async def close(self) -> None:
        self._closed = True
        await asyncio.gather(*(server.stop() for server in self._servers.values()))

    def _open_link(
        self, route: Route, listed: Callable[[Listing], None], previous: asyncio.Task[None] | None
    ) -> "Link":
        from cockpit_core.router.link import Link

        if self._closed:
            raise CockpitError(
                Code.INTERNAL_ERROR, "The engine is stopping. Try again in a moment."
            )
        return Link(route, self._launches, self.logins, listed, previous)
