"""What one client can do through the router: read the catalog, look up tools and call them."""

from __future__ import annotations

import asyncio
from collections.abc import Awaitable, Callable, Iterable
from contextlib import suppress
from typing import TYPE_CHECKING

from cockpit_core.config.values import nearest
from cockpit_core.model.errors import CockpitError, Code
from cockpit_core.model.loose import Json
from cockpit_core.model.text import one_line
from cockpit_core.router import catalog, failures, search
from cockpit_core.router.arguments import checked
from cockpit_core.router.cache import Listing
from cockpit_core.router.catalog import Catalog, Section
from cockpit_core.router.failures import Kind, ServerError
from cockpit_core.router.pool import Pool
from cockpit_core.router.sources import Asker, Sources
from cockpit_core.router.targets import Route
from cockpit_core.router.tools import ServerTool

if TYPE_CHECKING:  # a catalog from the cache is given before the SDK has loaded
    from mcp.shared.dispatcher import ProgressFnT
    from mcp.types import CallToolResult, ReadResourceResult

# Given the server, the tool, whether it only reads, and the arguments; it raises to refuse.
Permit = Callable[[str, str, bool, Json], Awaitable[None]]

_SEARCH_PATIENCE = 10.0  # seconds for servers that have never been listed
_LONGEST_LIST = 3000  # characters of names in an error


class Routes:
    def __init__(self, pool: Pool, asker: Asker, permit: Permit | None = None) -> None:
        self._pool = pool
        self._sources = Sources(pool.saved, asker)
        self._only = asker.only
        self._permit = permit
        self._last = self._sources.routes()

    def enabled(self) -> dict[str, Route]:
        routes = self._sources.routes()
        if routes is not self._last:
            self._last = routes
            self._pool.announce()  # to the other clients, as the file may have been edited by hand
        return {name: route for name, route in routes.items() if route.entry.settings.enabled}

    def set_roots(self, uris: tuple[str, ...] | None) -> None:
        self._sources.set_roots(uris)

    @property
    def has_servers(self) -> bool:
        return self._only != () and bool(self.enabled() or self._sources.problem)

    @property
    def change(self) -> asyncio.Event:
        """Set when the catalog may next have changed."""
        return self._pool.change

    @property
    def are_all_listed(self) -> bool:
        """Whether `learn` has nothing to do."""
        usable = (route for route in self.enabled().values() if not route.problem)
        return all(self._listing(route).tools is not None for route in usable)

    def announce(self) -> None:
        self._pool.announce()

    async def learn(self, patience: float) -> None:
        """Start the servers whose tools are unknown, and give each one chance to be in time."""
        usable = [route for route in self.enabled().values() if not route.problem]
        starts = {
            self._pool.server(route): start
            for route in usable
            if (start := self._pool.server(route).learn(route))
        }
        if starts and patience:
            await asyncio.wait(starts.values(), timeout=patience)
            for server in starts:
                server.stop_awaiting()

    def catalog(self) -> Catalog:
        routes = self.enabled()
        sections = [self._section(route) for route in routes.values()]
        missing = "Unavailable: the router has no enabled server of this name."
        sections += [
            Section(name, "max", status=missing) for name in self._only or () if name not in routes
        ]
        if problem := self._sources.problem:
            sections.insert(0, Section("Problem", "max", status=one_line(str(problem), 400)))
        return catalog.build(sections)

    async def describe(self, server: str, names: list[str]) -> list[ServerTool]:
        route = self._route(server)
        if not set(names) <= {tool.name for tool in self._listing(route).tools or ()}:
            await self._refresh(route)
        return [self._tool(route, name) for name in names]

    def summary(self) -> str:
        """Every server, also those that the catalog had no room for."""
        sections = (self._section(route).text("count") for route in self.enabled().values())
        return "\n\n".join(sections) or "The router has no servers."

    async def overview(self, server: str) -> str:
        """All of one server's tools, however far the catalog has stepped down."""
        route = self._route(server)
        if self._listing(route).tools is None:
            await self._refresh(route)
        text = self._section(route).text("medium")
        return f"{text}\n\n{self._listing(route).instructions}".strip()

    async def search(self, query: str, server: str | None) -> list[tuple[str, ServerTool]]:
        if server:
            routes = [self._route(server)]
            if self._listing(routes[0]).tools is None:
                await self._refresh(routes[0])
        else:
            routes = [route for route in self.enabled().values() if not route.problem]
            await self._await_unknown(routes)
        tools = [(route.name, tool) for route in routes for tool in self._exposed(route)]
        return await asyncio.to_thread(search.rank, query, tools)

    async def invoke(
        self, server: str, tool: str, arguments: Json, progress: ProgressFnT | None = None
    ) -> CallToolResult:
        route = self._route(server)
        try:
            return await self._invoke(route, tool, arguments, progress)
        except ServerError as error:
            if error.kind is not Kind.SESSION_LOST:
                raise
        return await self._invoke(route, tool, arguments, progress)

    async def read(self, server: str, uri: str) -> ReadResourceResult:
        route = self._route(server)
        async with self._pool.server(route).use(route) as link:
            return await link.read(route, uri)

    async def _invoke(
        self, route: Route, name: str, arguments: Json, progress: ProgressFnT | None
    ) -> CallToolResult:
        if not route.entry.exposes(name):
            self._tool(route, name)  # refuses it, with no need to start the server
        server = self._pool.server(route)
        async with server.use(route) as link:
            if all(tool.name != name for tool in self._listing(route).tools or ()):
                await link.relist()  # not every server announces a new tool
            tool = self._tool(route, name)
            if self._permit:
                await self._permit(route.name, name, route.entry.only_reads(tool), arguments)
            try:
                arguments = checked(arguments, tool.input_schema)
            except ValueError as error:
                message = f"The arguments for {route.name}/{name} are not valid:\n{error}"
                raise CockpitError(Code.INVALID_OPTION, message) from None
            server.calls += 1
            return await link.call(route, name, arguments, progress)

    async def _refresh(self, route: Route) -> None:
        server = self._pool.server(route)
        was_running = server.state == "running"
        async with server.use(route) as link:
            if was_running:
                await link.relist()

    async def _await_unknown(self, routes: list[Route]) -> None:
        unknown = [self._refresh(route) for route in routes if self._listing(route).tools is None]
        with suppress(TimeoutError):
            attempts = asyncio.gather(*unknown, return_exceptions=True)
            await asyncio.wait_for(attempts, _SEARCH_PATIENCE)

    def _route(self, name: str) -> Route:
        routes = self.enabled()
        if name in routes and routes[name].problem:
            self._sources.routes(afresh=True)  # a file that it names may be there by now
            routes = self.enabled()
        if route := routes.get(name):
            if problem := self._sources.problems.get(route.file):
                raise problem.with_traceback(None)
            if route.problem:
                raise failures.unusable(route)
            return route
        if disabled := self._last.get(name):
            fix = f"Run {disabled.command('enable')}"
            raise CockpitError(Code.INVALID_OPTION, f'The server "{name}" is disabled. {fix}.')
        if self._sources.problem:
            raise self._sources.problem.with_traceback(None)
        whose = "" if self._only is None else " among this subagent's `mcp_servers`"
        message = (
            f'There is no server "{one_line(name)}"{whose}. {_choices(name, routes, "servers")}'
        )
        raise CockpitError(Code.INVALID_OPTION, message)

    def _tool(self, route: Route, name: str) -> ServerTool:
        known = next((tool for tool in self._listing(route).tools or () if tool.name == name), None)
        if known and route.entry.exposes(name):
            return known
        what = f'The server "{route.name}" has no tool "{one_line(name)}".'
        if known or self._listing(route).tools is None:
            what = (
                f'The tool "{one_line(name)}" of "{route.name}" is filtered out by '
                "`allowedTools` or `disabledTools`."
            )
        valid = [tool.name for tool in self._exposed(route)]
        raise CockpitError(Code.INVALID_OPTION, f"{what} {_choices(name, valid, 'tools')}")

    def _listing(self, route: Route) -> Listing:
        return self._pool.server(route).listing or Listing()

    def _exposed(self, route: Route) -> tuple[ServerTool, ...]:
        tools = self._listing(route).tools or ()
        return tuple(tool for tool in tools if route.entry.exposes(tool.name))

    def _section(self, route: Route) -> Section:
        settings = route.entry.settings
        if route.problem:
            status, tools = one_line(f"Unavailable: {route.problem}."), ()
            return Section(route.name, "max", settings.description, status, tools)
        server, status = self._pool.server(route), ""
        if server.state == "needs login":
            status = f"Needs a login: run {route.command('login')}."
        elif server.failure:
            status = "It failed to start; a call tries again and says why."
        elif self._listing(route).tools is None:
            status = "Not listed yet: pass `server` alone to see its tools."
        level = settings.compression_level
        return Section(route.name, level, settings.description, status, self._exposed(route))


def _choices(wanted: str, names: Iterable[str], noun: str) -> str:
    names = list(names)
    meant = nearest(wanted, names)
    guess = f'Did you mean "{meant}"? ' if meant else ""
    return f"{guess}Available {noun}: {one_line(', '.join(names), _LONGEST_LIST) or 'none'}."
