"""Join the engine to the parts that need the MCP SDK."""

import asyncio

from cockpit_core.engine.engine import Engine
from cockpit_core.engine.peers import Peer
from cockpit_core.mcp.server import serve
from cockpit_core.model.loose import Json


class Wiring:
    def __init__(self, engine: Engine) -> None:
        self._engine = engine

    async def serve_mcp(
        self, peer: Peer, options: Json, reader: asyncio.StreamReader, writer: asyncio.StreamWriter
    ) -> None:
        """`options` are the relay's: `router` for the router's tools alone, and its `config`."""
        await serve(self._engine, peer, reader, writer, own_tools=not options.get("router"))

    async def close(self) -> None:
        """Called as the engine stops, while it can still record the end of a launch."""
