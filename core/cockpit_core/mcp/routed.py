"""The router's two tools, for one connection."""

import asyncio

import msgspec
from mcp import types
from mcp.types.version import MODERN_PROTOCOL_VERSIONS

from cockpit_core.mcp.extra import Context
from cockpit_core.mcp.roots import HostRoots
from cockpit_core.mcp.routed_list import LOOK_UP, catalog_text, listing
from cockpit_core.model.errors import CockpitError, Code
from cockpit_core.model.loose import Json
from cockpit_core.model.text import one_line
from cockpit_core.router.arguments import checked, from_json
from cockpit_core.router.routes import Routes
from cockpit_core.router.tools import ServerTool

_ARGUMENT_NAMES = ("arguments", "params", "parameters", "args", "input")

_MOST_SCHEMAS = 5  # in one search result; later matches are only named
_MOST_MATCHES = 30
_SEARCH_BYTES = 30_000
_MOST_LINKS = 1000
_LINKS_SINCE = "2025-06-18"
# Seconds for a server that has never been listed. A host that waits for the cockpit's own tools
# must not be kept from them, and hears of the rest by `list_changed`.
_PATIENCE_ALONE = 8.0
_PATIENCE_BESIDE = 0.0


class RoutedTools:
    """With `alone` they are the connection's only tools, and are there even with no server."""

    def __init__(
        self,
        routes: Routes,
        *,
        alone: bool,
        roots: HostRoots | None = None,
        early: str | None = None,
    ) -> None:
        self._early = early  # the catalog that answered the first list, before the SDK had loaded
        self._roots = roots  # None for a subagent, whose word must not widen what a server reaches
        self._links: dict[str, tuple[str, types.ResourceLink]] = {}  # by URI, each with its server
        self._routes = routes
        self._alone = alone
        self._told: str | None = None  # the catalog as the client last knew it

    async def tools(self) -> list[types.Tool]:
        await self._routes.learn(_PATIENCE_ALONE if self._alone else _PATIENCE_BESIDE)
        early, self._early, catalog = self._early, None, self._catalog()
        self._told = catalog if early is None else early
        if self._told != catalog:  # this answer is dropped, so the client has yet to hear of it
            self._routes.announce()
        return [types.Tool.model_validate(tool) for tool in listing(catalog)]

    async def changed(self) -> None:
        while True:
            change = self._routes.change
            if self._told is not None and (catalog := self._catalog()) != self._told:
                self._told = catalog
                return
            await change.wait()
            await asyncio.sleep(0.05)  # servers that start together are told of together

    async def call(
        self, ctx: Context, params: types.CallToolRequestParams
    ) -> types.CallToolResult | None:
        if params.name not in ("get_tool_schema", "invoke_tool"):
            return None
        if not (self._alone or self._told or self._routes.has_servers):
            return None
        given = params.arguments or {}
        if self._roots:
            await self._roots.learn(ctx, params)
            self._routes.set_roots(self._roots.uris)
        try:
            if params.name == "get_tool_schema":
                return _text(await self._look_up(_checked(given, LOOK_UP, params.name)))
            server, tool, arguments = _invocation(given)
            wanted = "progress_token" in (ctx.meta or {})
            progress = ctx.session.report_progress if wanted else None
            result = await self._routes.invoke(server, tool, arguments, progress)
        except CockpitError as error:
            return _text(error.message, failed=True)
        self._note_links(server, result)
        if ctx.protocol_version < _LINKS_SINCE:
            result.content = [_without_link(block) for block in result.content]
        older = ctx.protocol_version not in MODERN_PROTOCOL_VERSIONS
        if older and not isinstance(result.structured_content, dict | None):
            result.structured_content = {"result": result.structured_content}  # all they allow
        return result

    def roots_changed(self) -> None:
        if self._roots:
            self._roots.forget()

    @property
    def gives_links(self) -> bool:
        return self._alone or self._routes.has_servers

    def resources(self) -> list[types.Resource]:
        links = (link.model_dump(exclude={"type"}) for _, link in self._links.values())
        return [types.Resource.model_validate(link) for link in links]

    async def read(self, uri: str) -> types.ReadResourceResult:
        """Only what a result has linked to, since no rule is asked about a resource."""
        if uri not in self._links:
            message = f"No recent result links to {one_line(uri, 200)}. Call its tool again."
            raise CockpitError(Code.ITEM_NOT_FOUND, message)
        return await self._routes.read(self._links[uri][0], uri)

    def _note_links(self, server: str, result: types.CallToolResult) -> None:
        for block in result.content:
            if isinstance(block, types.ResourceLink):
                self._links.pop(block.uri, None)
                self._links[block.uri] = server, block
        for oldest in list(self._links)[:-_MOST_LINKS]:
            del self._links[oldest]

    def _catalog(self) -> str:
        return catalog_text(self._routes, alone=self._alone)

    async def _look_up(self, given: Json) -> str:
        server, names, query = given.get("server"), given.get("tools"), given.get("query")
        if not names and isinstance(one := given.get("tool"), str):  # as invoke_tool names it
            names = [one]
        if names and not server:
            raise CockpitError(Code.INVALID_OPTION, "Pass `server` with `tools`, or use `query`.")
        if server and names:
            tools = await self._routes.describe(server, list(dict.fromkeys(names)))
            return _json([_described(tool) for tool in tools])
        if query:
            return _json(_matches(await self._routes.search(query, server)))
        return await self._routes.overview(server) if server else self._routes.summary()


def _without_link(block: types.ContentBlock) -> types.ContentBlock:
    if isinstance(block, types.ResourceLink):
        return types.TextContent(text=f"Resource {block.name}: {block.uri}")
    return block


def _invocation(given: Json) -> tuple[str, str, Json]:
    """`server` and `tool` are taken only as written: an approval showed them that way."""
    server, tool = given.get("server"), given.get("tool")
    if not (server and tool and isinstance(server, str) and isinstance(tool, str)):
        message = "invoke_tool needs `server` and `tool` as text, and `arguments` as an object."
        raise CockpitError(Code.INVALID_OPTION, message)
    rest = {name: value for name, value in given.items() if name not in ("server", "tool")}
    arguments: object = rest  # a model may put them beside `tool`, or under another name
    if len(rest) == 1 and (name := next(iter(rest))) in _ARGUMENT_NAMES:
        inner = from_json(rest[name]) if isinstance(rest[name], str) else rest[name]
        if name == "arguments" or isinstance(inner, dict):
            arguments = {} if inner in (None, "") else inner
    elif "arguments" in rest:
        others = ", ".join(name for name in rest if name != "arguments")
        message = f"invoke_tool does not take {others}. Put the tool's arguments in `arguments`."
        raise CockpitError(Code.INVALID_OPTION, message)
    if not isinstance(arguments, dict):
        raise CockpitError(Code.INVALID_OPTION, "`arguments` must be a JSON object.")
    return server, tool, arguments


def _checked(given: Json, schema: Json, tool: str) -> Json:
    try:
        return checked(given, schema)
    except ValueError as error:
        message = f"The arguments for {tool} are not valid:\n{error}"
        raise CockpitError(Code.INVALID_OPTION, message) from None


def _matches(found: list[tuple[str, ServerTool]]) -> list[Json]:
    if not found:
        message = "No tool matches that. Try other words, or pass `server` alone for its tools."
        raise CockpitError(Code.INVALID_OPTION, message)
    matches: list[Json] = []
    size = 0
    for server, tool in found[:_MOST_MATCHES]:
        size += len(msgspec.json.encode(tool))
        whole = len(matches) < _MOST_SCHEMAS and size < _SEARCH_BYTES
        matches.append({"server": server} | (_described(tool) if whole else {"name": tool.name}))
    return matches


def _described(tool: ServerTool) -> Json:
    usual = {"name": tool.name, "description": tool.description, "inputSchema": tool.input_schema}
    return usual | ({"annotations": tool.annotations} if tool.annotations else {})


def _json(value: object) -> str:
    return msgspec.json.encode(value).decode()


def _text(text: str, *, failed: bool = False) -> types.CallToolResult:
    return types.CallToolResult(content=[types.TextContent(text=text)], is_error=failed)
