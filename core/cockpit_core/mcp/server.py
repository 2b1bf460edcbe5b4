"""Serve MCP to one relay, on the SDK's low-level server, in either protocol generation."""

import asyncio
import logging
from functools import partial
from typing import Any, cast

from mcp import types
from mcp.server.lowlevel.server import NotificationOptions, Server
from mcp.server.session import ServerSession
from mcp.server.stdio import stdio_server
from mcp.server.subscriptions import InMemorySubscriptionBus, ListenHandler, ToolsListChanged
from mcp.shared.exceptions import MCPError
from mcp.types.version import MODERN_PROTOCOL_VERSIONS

from cockpit_core import __version__
from cockpit_core.engine.engine import Engine
from cockpit_core.engine.peers import Peer
from cockpit_core.mcp import catalog
from cockpit_core.mcp.calls import Calls, envelope, problem
from cockpit_core.mcp.eliciting import Eliciting, InputNeeded
from cockpit_core.mcp.extra import Context, ExtraTools
from cockpit_core.mcp.lines import Lines
from cockpit_core.mcp.sizes import ROOM, clip
from cockpit_core.model.errors import CockpitError, Code, EngineGoneError
from cockpit_core.model.loose import Json
from cockpit_core.model.sessions import Role
from cockpit_core.model.text import one_line

log = logging.getLogger(__name__)

_OWN_TOOLS = [types.Tool.model_validate(entry) for entry in catalog.listing()]
# From this version on, bad arguments are a result, which the model sees and can act on.
_BAD_ARGUMENTS_ARE_RESULTS = "2025-11-25"


async def serve(
    engine: Engine,
    peer: Peer,
    lines: Lines,
    extra: ExtraTools | None = None,
    *,
    own_tools: bool = True,
) -> None:
    """Returns when the relay's input ends. Closing the socket is left to whoever opened it."""
    await _Connection(engine, peer, lines, extra, own_tools).run()


class _Connection:
    def __init__(
        self,
        engine: Engine,
        peer: Peer,
        lines: Lines,
        extra: ExtraTools | None,
        own_tools: bool,
    ) -> None:
        self._peer = peer
        self._lines = lines
        self._extra = extra
        self._own_tools = own_tools
        self._receipts = engine.parts.receipts
        self._calls = Calls(engine, peer)
        self._eliciting = Eliciting(engine, peer)
        self._named = False
        self._listeners = InMemorySubscriptionBus()
        self._handshake_session: ServerSession | None = None

    async def run(self) -> None:
        server: Server[Any] = Server(
            catalog.NAME,
            version=__version__,
            instructions=catalog.INSTRUCTIONS if self._own_tools else None,
            on_list_tools=self._list_tools,
            on_subscriptions_listen=ListenHandler(self._listeners),
        )
        server.middleware.clear()  # tracing, which costs each call time and which nobody collects
        server.add_request_handler("tools/call", types.CallToolRequestParams, self._call_tool)
        server.add_notification_handler(
            "notifications/cancelled", types.CancelledNotificationParams, self._cancelled
        )
        server.add_notification_handler(
            "notifications/roots/list_changed", types.NotificationParams, self._roots_changed
        )
        if self._extra and self._extra.gives_links:
            listing, reading = partial(_resources, self._extra), partial(_read, self._extra)
            server.add_request_handler("resources/list", types.PaginatedRequestParams, listing)
            server.add_request_handler("resources/read", types.ReadResourceRequestParams, reading)
            server.add_request_handler(
                "resources/templates/list", types.PaginatedRequestParams, _no_templates
            )
        options = server.create_initialization_options(
            NotificationOptions(tools_changed=self._extra is not None)
        )
        announcing = asyncio.create_task(self._announce(self._extra)) if self._extra else None
        files = cast("Any", self._lines)
        try:
            async with stdio_server(stdin=files, stdout=files) as (incoming, outgoing):
                await server.run(incoming, outgoing, options)
        finally:
            if announcing:
                announcing.cancel()

    async def _list_tools(self, ctx: Context, _: object) -> types.ListToolsResult:
        self._learn_name(ctx)
        if ctx.protocol_version not in MODERN_PROTOCOL_VERSIONS:
            self._handshake_session = ctx.session
        tools = list(_OWN_TOOLS) if self._own_tools else []
        try:
            tools += await self._extra.tools() if self._extra else []
        except CockpitError as error:
            log.warning("Some tools could not be listed: %s", error.message)
        return types.ListToolsResult(tools=tools)

    async def _call_tool(
        self, ctx: Context, params: types.CallToolRequestParams
    ) -> types.CallToolResult | Json:
        self._learn_name(ctx)
        # A subagent is told why it cannot delegate, not that there is no such tool.
        if params.name in catalog.TOOLS and (self._own_tools or self._peer.role is Role.AGENT):
            return await self._call_own(ctx, params)
        if str(ctx.request_id) in (self._peer.again or ()):  # another server's tool has no receipt
            raise MCPError(types.INTERNAL_ERROR, EngineGoneError().message)
        try:
            with self._receipts.unrepeatable():
                if self._extra and (result := await self._extra.call(ctx, params)) is not None:
                    return result
        except InputNeeded as needed:
            return needed.result
        except CockpitError as error:
            return envelope(clip(problem(error, params.name), ROOM))
        message = f"There is no tool called {one_line(params.name)!r}. tools/list has the names."
        raise MCPError(types.INVALID_PARAMS, message)

    async def _call_own(self, ctx: Context, params: types.CallToolRequestParams) -> Json:
        try:
            tool = catalog.parse(params.name, params.arguments or {})
        except ValueError as error:
            message = one_line(str(error), 1000)
            if ctx.protocol_version < _BAD_ARGUMENTS_ARE_RESULTS:
                raise MCPError(types.INVALID_PARAMS, message) from None
            return envelope(problem(CockpitError(Code.INVALID_OPTION, message), params.name))

        async def report(count: int, doing: str) -> None:
            await ctx.session.report_progress(count, message=doing)

        wanted = ctx.meta is not None and ctx.meta.get("progress_token") is not None
        through = partial(self._eliciting.call, ctx, params)
        return await self._calls.run(str(ctx.request_id), tool, report if wanted else None, through)

    async def _cancelled(self, _: Context, params: types.CancelledNotificationParams) -> None:
        self._lines.forget(params.request_id)
        self._calls.cancelled(str(params.request_id))

    async def _roots_changed(self, *_: object) -> None:
        if self._extra:
            self._extra.roots_changed()

    async def _announce(self, extra: ExtraTools) -> None:
        while True:
            await extra.changed()
            await self._listeners.publish(ToolsListChanged())
            if self._handshake_session:
                await self._handshake_session.send_tool_list_changed()

    def _learn_name(self, ctx: Context) -> None:
        if not self._named and (client := ctx.session.client_params):
            self._named = True
            self._peer.name = one_line(client.client_info.name, 60) or self._peer.name


async def _resources(extra: ExtraTools, *_: object) -> types.ListResourcesResult:
    return types.ListResourcesResult(resources=extra.resources())


async def _no_templates(*_: object) -> types.ListResourceTemplatesResult:
    return types.ListResourceTemplatesResult(resource_templates=[])


async def _read(
    extra: ExtraTools, _: Context, params: types.ReadResourceRequestParams
) -> types.ReadResourceResult:
    try:
        return await extra.read(params.uri)
    except CockpitError as error:
        code = types.INVALID_PARAMS if error.code is Code.ITEM_NOT_FOUND else types.INTERNAL_ERROR
        raise MCPError(code, error.message) from None
