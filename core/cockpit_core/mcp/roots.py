"""Ask an MCP host for its roots, the folders that it works in, to pass them on to servers."""

from contextlib import suppress

import anyio
from mcp import types
from mcp.shared.exceptions import MCPError
from mcp.types.version import MODERN_PROTOCOL_VERSIONS
from pydantic import ValidationError

from cockpit_core.mcp.eliciting import InputNeeded
from cockpit_core.mcp.extra import Context

_KEY = "roots"
_PATIENCE = 10.0  # seconds


class HostRoots:
    """A host is asked once, and again after it has said that they have changed."""

    def __init__(self) -> None:
        self.uris: tuple[str, ...] | None = None  # None if the host has not said
        self._is_current = False
        self._asking = anyio.Lock()

    def forget(self) -> None:
        self._is_current = False

    async def learn(self, ctx: Context, params: types.CallToolRequestParams) -> None:
        offers = ctx.session.client_capabilities
        if offers is None or offers.roots is None:
            return
        async with self._asking:
            if self._is_current:
                return
            if ctx.protocol_version not in MODERN_PROTOCOL_VERSIONS:
                self._is_current = True  # before the wait, during which they may change again
                with suppress(MCPError, ValidationError), anyio.move_on_after(_PATIENCE):
                    request = types.ListRootsRequest()
                    self._take(await ctx.session.send_request(request, types.ListRootsResult))
            elif params.request_state == _KEY:
                self._is_current = True
                self._take((params.input_responses or {}).get(_KEY))
            else:
                asked = {"inputRequests": {_KEY: {"method": "roots/list"}}, "requestState": _KEY}
                raise InputNeeded(asked | {"resultType": "input_required"})

    def _take(self, answer: object) -> None:
        if isinstance(answer, types.ListRootsResult):
            self.uris = tuple(str(root.uri) for root in answer.roots)
