"""What `cockpit router` and the cockpit's screen ask for: look at, edit and log in to servers."""

import asyncio
from collections.abc import Awaitable, Callable, Mapping
from contextlib import suppress
from pathlib import Path
from typing import Any, Literal

from msgspec.structs import replace

from cockpit_core.config.text_files import FileError
from cockpit_core.model import router as commands
from cockpit_core.model.errors import CockpitError, Code
from cockpit_core.model.loose import Json
from cockpit_core.model.router import ImportedServer, Login, RoutedServer, RoutedTool, ServerState
from cockpit_core.router import compress_router, failures, server_files
from cockpit_core.router.cache import Listing
from cockpit_core.router.catalog import Catalog
from cockpit_core.router.dialects import translate
from cockpit_core.router.edited_file import EditedFile
from cockpit_core.router.entries import Entry
from cockpit_core.router.pool import Pool
from cockpit_core.router.routes import Routes
from cockpit_core.router.saved import SavedServers
from cockpit_core.router.sources import Asker, Sources
from cockpit_core.router.targets import Route

_LIVELIEST: tuple[ServerState, ...] = ("running", "starting", "needs login", "failed", "stopped")


class Upkeep:
    """One client's command, with that client's environment and directory."""

    def __init__(self, pool: Pool, env: Mapping[str, str], cwd: str) -> None:
        self._pool = pool
        self._env = env
        self._cwd = cwd

    async def servers(self, command: commands.RouterServers) -> list[RoutedServer]:
        catalog = Routes(self._pool, self._asker(command.file)).catalog()
        if command.name is not None:
            return [await self._describe(self._route(command.name, command.file), catalog)]
        sources = self._sources(command.file)
        unread = [_unread(file, error) for file, error in sources.problems.items() if file]
        routes = sources.routes().values()
        return [await self._describe(route, catalog) for route in routes] + unread

    async def check(self, command: commands.CheckServer) -> RoutedServer:
        route = self._usable(command.name, command.file)
        server = self._pool.server(route)
        server.forgive()
        async with server.use(route) as link:
            await link.relist()
        if not route.entry.settings.enabled:
            server.retire()
        return (await self.servers(commands.RouterServers(command.name, command.file)))[0]

    async def add(self, command: commands.AddServer) -> RoutedServer:
        entry, file = translate(command.name, command.entry, {}), _file(command.file)
        entry = entry.anchored(Path(self._cwd))
        tables = self._keeper(file).tables()
        if entry.problem:
            message = f'The server "{entry.name}" was not added: {entry.problem}.'
            raise CockpitError(Code.INVALID_OPTION, message)
        if entry.name in map(_name, tables):
            remove = self._route_of(entry, file).command("remove")
            message = (
                f'There is a server "{entry.name}" already. To replace it, run {remove} first.'
            )
            raise CockpitError(Code.INVALID_OPTION, message)
        needed = {"type": entry.transport} if file else {}  # by others who read that file
        self._save(file, tables | {entry.name: needed | entry.table()})
        return (await self.servers(commands.RouterServers(entry.name, command.file)))[0]

    async def remove(self, command: commands.RemoveServer) -> None:
        route = self._route(command.name, command.file)
        if route.file and not command.file:
            message = f'The server "{route.name}" is in another program\'s file.'
            raise CockpitError(Code.INVALID_OPTION, f"{message} Run {route.command('remove')}.")
        tables = self._tables_with(route)
        self._save(route.file, {key: tables[key] for key in tables if _name(key) != route.name})
        self._retire(route)
        others = [other for file in {command.file, None} for other in self._all(file).values()]
        if route.target.uses_oauth and all(route.target.url != o.target.url for o in others):
            with suppress(CockpitError):
                await self._pool.logins.end(route)

    async def enable(self, command: commands.EnableServer) -> None:
        route = self._route(command.name, command.file)
        tables = self._tables_with(route)
        for name, table in tables.items():
            if _name(name) == route.name and isinstance(table, dict):
                table.pop("disabled", None)
                table.pop("enabled", None)
                if not command.enabled:
                    table["enabled"] = False
        self._save(route.file, tables)
        if not command.enabled:
            self._retire(route)

    async def import_file(self, command: commands.ImportServers) -> list[ImportedServer]:
        path = compress_router.file_at(Path(command.file))
        found = server_files.read_servers(path, self._cwd, self._env)
        folder = server_files.project_of(path, self._cwd)
        entries = {name: entry.anchored(folder) for name, entry in found.items()}
        saved, tables = self._pool.saved.entries(), self._pool.saved.tables()
        results = [
            self._imported(entry, saved.get(name), command.replace)
            for name, entry in entries.items()
        ]
        new = [result.name for result in results if result.outcome in ("added", "replaced")]
        if new and not command.preview:
            self._save(None, tables | {name: entries[name].table() for name in new})
        if not command.preview:
            routes = [self._route_of(entry, path) for entry in entries.values()]
            results = await asyncio.gather(*map(self._with_login, results, routes))
        for name, folders in server_files.other_projects(path, self._cwd).items():
            if _name(name) not in entries:
                reason = f"it belongs to {', '.join(folders)}; to take it, run the import there"
                results.append(ImportedServer(name, "skipped", (reason,)))
        return results

    async def start_login(self, command: commands.StartLogin) -> str:
        return await self._pool.logins.start(self._with_oauth(command), command.port)

    async def finish_login(self, command: commands.FinishLogin) -> None:
        route = self._with_oauth(command)
        await self._pool.logins.finish(route, command.redirect)
        self._retire(route)

    async def logout(self, command: commands.Logout) -> Literal["revoked", "deleted", "absent"]:
        route = self._with_oauth(command)
        self._retire(route)
        return await self._pool.logins.end(route)

    def _imported(self, entry: Entry, saved: Entry | None, overwrite: bool) -> ImportedServer:
        if entry.problem:
            return ImportedServer(entry.name, "skipped", (entry.problem, *entry.notes))
        if saved and saved.settings == entry.settings:
            return ImportedServer(entry.name, "unchanged")
        if saved and not overwrite:
            reason = "another server has this name; pass --replace to overwrite it"
            return ImportedServer(entry.name, "skipped", (reason,))
        notes = entry.notes
        if problem := self._route_of(entry).problem:
            notes += (f"off for now: {problem}",)
        return ImportedServer(entry.name, "replaced" if saved else "added", notes)

    async def _with_login(self, result: ImportedServer, route: Route) -> ImportedServer:
        if result.outcome == "skipped" or not route.target.uses_oauth:
            return result
        taken = await self._pool.logins.take_over(route)
        if taken is None:
            return result
        note = f"its login could not be carried over; run `cockpit router login {route.name}`"
        if taken:
            note = "its login is carried over"
            self._retire(route)
        return replace(result, notes=(*result.notes, note))

    async def _describe(self, route: Route, catalog: Catalog) -> RoutedServer:
        entry, instances = route.entry, self._pool.instances(route)
        own = [] if route.problem else [self._pool.server(route)]
        servers = sorted(own + instances, key=lambda server: _LIVELIEST.index(server.state))
        state: ServerState = servers[0].state if servers else "stopped"
        problem = str(servers[0].failure or "") if servers else ""
        if route.problem and state == "stopped":
            state, problem = "invalid", str(failures.unusable(route))
        listings = (server.listing or Listing() for server in own + servers)
        listing = next((known for known in listings if known.tools is not None), Listing())
        tools = tuple(
            RoutedTool(
                tool.name, tool.description, entry.exposes(tool.name), entry.only_reads(tool)
            )
            for tool in listing.tools or ()
        )
        return RoutedServer(
            name=route.name,
            transport=entry.transport,
            address=entry.address,
            state=state if entry.settings.enabled else "disabled",
            file=str(route.file or ""),
            problem=problem,
            notes=entry.notes,
            entry=entry.masked(),
            login=await self._login(route, state),
            callback_port=route.target.oauth.port,
            tools=None if listing.tools is None else tools,
            level=catalog.levels.get(route.name, ""),
            direct_bytes=listing.direct_bytes if entry.settings.enabled else 0,
            routed_bytes=catalog.sizes.get(route.name, 0),
            pids=tuple(server.pid for server in instances if server.pid),
            calls=sum(server.calls for server in instances),
        )

    async def _login(self, route: Route, state: ServerState) -> Login:
        if not route.target.uses_oauth:
            return "header" if route.target.url else "none"
        login = await self._pool.logins.state(route)
        asks = state == "needs login" or route.entry.settings.oauth
        return "none" if login == "logged out" and not asks else login

    def _keeper(self, file: Path | None) -> SavedServers | EditedFile:
        return EditedFile(file) if file else self._pool.saved

    def _tables_with(self, route: Route) -> Json:
        tables = self._keeper(route.file).tables()
        if route.file and route.name not in map(_name, tables):
            raise FileError(
                route.file, f'"{route.name}" is not in its `mcpServers`. Edit it there.'
            )
        return tables

    def _save(self, file: Path | None, tables: Json) -> None:
        self._keeper(file).write(tables)
        self._pool.announce()

    def _retire(self, route: Route) -> None:
        for server in self._pool.instances(route):
            server.retire()

    def _asker(self, file: str | None) -> Asker:
        return Asker(self._env, self._cwd, _file(file), drop_in=True)

    def _route_of(self, entry: Entry, file: Path | None = None) -> Route:
        env = self._env
        with suppress(FileError):  # `router list` reports it
            env = self._asker(None).variables()
        return Route.of(entry, file, env, self._cwd)

    def _all(self, file: str | None) -> dict[str, Route]:
        return Sources(self._pool.saved, self._asker(file)).routes()

    def _sources(self, file: str | None) -> Sources:
        """A fault in the file of mcp-compress-router does not block work on the saved servers."""
        sources = Sources(self._pool.saved, self._asker(file))
        sources.routes()
        if problem := sources.problems.get(_file(file)):
            raise problem
        return sources

    def _route(self, name: str, file: str | None = None) -> Route:
        routes = self._sources(file).routes()
        if name not in routes:
            known = f"There are: {', '.join(routes)}." if routes else "See `cockpit router add -h`."
            raise CockpitError(Code.INVALID_OPTION, f'The router has no server "{name}". {known}')
        return routes[name]

    def _usable(self, name: str, file: str | None) -> Route:
        route = self._route(name, file)
        if route.problem:
            raise failures.unusable(route)
        return route

    def _with_oauth(
        self, command: commands.StartLogin | commands.FinishLogin | commands.Logout
    ) -> Route:
        route = self._usable(command.name, command.file)
        if not route.target.uses_oauth:
            how = "its Authorization header" if route.target.url else "its `env`, being a program"
            message = f'The server "{route.name}" has no login: its credentials are in {how}.'
            raise CockpitError(Code.INVALID_OPTION, message)
        return route


def _unread(file: Path, error: CockpitError) -> RoutedServer:
    """It stands for the servers of a file that cannot be read."""
    return RoutedServer(
        name=file.name,
        transport="",
        address="",
        state="invalid",
        file=str(file),
        problem=str(error),
    )


def _file(path: str | None) -> Path | None:
    return compress_router.file_at(Path(path)) if path else None


def _name(key: str) -> str:
    return translate(key, {}, {}).name


HANDLERS: dict[type, Callable[[Upkeep, Any], Awaitable[Any]]] = {
    commands.RouterServers: Upkeep.servers,
    commands.CheckServer: Upkeep.check,
    commands.AddServer: Upkeep.add,
    commands.RemoveServer: Upkeep.remove,
    commands.EnableServer: Upkeep.enable,
    commands.ImportServers: Upkeep.import_file,
    commands.StartLogin: Upkeep.start_login,
    commands.FinishLogin: Upkeep.finish_login,
    commands.Logout: Upkeep.logout,
}
