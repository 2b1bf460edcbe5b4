"""Tools that another part of the engine serves beside the cockpit's own."""

from typing import Any, Protocol

from mcp.server.context import ServerRequestContext
from mcp.types import CallToolRequestParams, CallToolResult, ReadResourceResult, Resource, Tool

Context = ServerRequestContext[Any, Any]


class ExtraTools(Protocol):
    """A CockpitError from `call` becomes a tool error; from `tools`, an empty list."""

    async def tools(self) -> list[Tool]: ...

    async def call(self, ctx: Context, params: CallToolRequestParams) -> CallToolResult | None:
        """None means that the tool is not one of these."""

    async def changed(self) -> None:
        """Return once the list has changed."""

    def roots_changed(self) -> None:
        """The host has said so."""

    @property
    def gives_links(self) -> bool:
        """Whether their results may link to resources."""

    def resources(self) -> list[Resource]: ...

    async def read(self, uri: str) -> ReadResourceResult: ...
