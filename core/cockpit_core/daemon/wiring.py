"""Join the engine to the parts that need the MCP SDK."""

from collections.abc import Awaitable, Callable
from functools import partial
from pathlib import Path
from typing import Any

from cockpit_core.engine.engine import Engine
from cockpit_core.engine.peers import Peer
from cockpit_core.engine.routed import RoutedAccess
from cockpit_core.mcp.lines import Lines
from cockpit_core.mcp.roots import HostRoots
from cockpit_core.mcp.routed import RoutedTools
from cockpit_core.mcp.routed_list import asker_of
from cockpit_core.mcp.server import serve
from cockpit_core.model.loose import Json
from cockpit_core.model.sessions import Role
from cockpit_core.router.pool import Pool
from cockpit_core.router.routes import Routes
from cockpit_core.router.sources import Asker
from cockpit_core.router.upkeep import HANDLERS, Upkeep


class Wiring:
    def __init__(self, engine: Engine) -> None:
        self._engine = engine
        self._pool = Pool(engine.parts.home, engine.parts.launches)
        for command, handler in HANDLERS.items():
            engine.handlers[command] = partial(self._keep_up, handler)

    async def serve_mcp(self, peer: Peer, options: Json, lines: Lines, early: str | None) -> None:
        """`options` are the relay's. `early` is the router's catalog, if it has been listed."""
        if peer.role is Role.AGENT:  # whatever it asks for
            access = RoutedAccess(self._engine.parts, peer)
            asker = Asker(access.env, access.cwd, only=access.servers)
            routes = Routes(self._pool, asker, access.permit)
            routes.set_roots(tuple(Path(folder).as_uri() for folder in access.folders))
            routed = RoutedTools(routes, alone=bool(access.servers))
            await serve(self._engine, peer, lines, routed, own_tools=False)
            return
        asker = asker_of(peer, options)
        routes, alone = Routes(self._pool, asker), asker.drop_in
        routed = RoutedTools(routes, alone=alone, roots=HostRoots(), early=early)
        await serve(self._engine, peer, lines, routed, own_tools=not alone)

    async def close(self) -> None:
        """Called as the engine stops, while it can still record the end of a launch."""
        await self._pool.close()

    async def _keep_up(
        self, handler: Callable[[Upkeep, Any], Awaitable[Any]], peer: Peer, command: object
    ) -> Any:
        return await handler(Upkeep(self._pool, peer.env, peer.cwd), command)
