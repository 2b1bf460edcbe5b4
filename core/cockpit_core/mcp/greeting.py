"""Give a host its handshake and its first list of tools without waiting for the SDK.

Codex hardly waits for a server, and the SDK takes up to a second to load. It gets every line
afterwards all the same, and answers whatever is unusual. A test holds these answers to its own.
"""

import asyncio
from collections.abc import Coroutine
from typing import Any, Literal

import msgspec

from cockpit_core import __version__
from cockpit_core.mcp import catalog
from cockpit_core.mcp.lines import Lines
from cockpit_core.model.loose import Json, as_dict

_HANDSHAKE_VERSIONS = ("2024-11-05", "2025-03-26", "2025-06-18", "2025-11-25")
_DISCOVER_VERSION = "2026-07-28"
_META = "io.modelcontextprotocol/"
_MOST_LINES = 8

_SERVER = {"name": catalog.NAME, "version": __version__}
_DISCOVERED = {
    "resultType": "complete",
    "cacheScope": "private",
    "ttlMs": 0,
    "_meta": {f"{_META}serverInfo": _SERVER},
}


class Offer(msgspec.Struct, frozen=True):
    own_tools: bool = True
    catalog: str = ""  # the router's
    routed_tools: list[Json] = []

    def about(self, *, discovered: bool) -> Json:
        capabilities: Json = {"tools": {"listChanged": True}}
        if self.catalog:  # a routed result may link to a resource
            capabilities["resources"] = {"listChanged": discovered, "subscribe": discovered}
        instructions = {"instructions": catalog.INSTRUCTIONS} if self.own_tools else {}
        return {"capabilities": capabilities} | instructions

    def tools(self) -> Json:
        return {"tools": [*(catalog.listing() if self.own_tools else ()), *self.routed_tools]}


class _Request(msgspec.Struct, forbid_unknown_fields=True):
    jsonrpc: Literal["2.0"]
    method: str
    id: int | str | None = None
    params: Json | None = None


async def greet(lines: Lines, loaded: asyncio.Future[Any], offer: Offer) -> bool:
    """Returns True after the tool list, or False at what needs the SDK."""
    opening, listens = "", False
    for _ in range(_MOST_LINES):
        # A host may list the tools at once after it subscribes, or wait for the SDK to confirm.
        line = await (_unless_done(loaded, lines.peek()) if listens else lines.peek())
        try:
            request = msgspec.json.decode(line, type=_Request)
        except (ValueError, msgspec.DecodeError, RecursionError):
            return False
        if opening and request.method in ("notifications/initialized", "subscriptions/listen"):
            listens = listens or request.id is not None
            continue
        result = _result(offer, opening, request.method, request.params or {})
        if request.id is None or result is None:
            return False
        lines.answer_peeked(request.id, result)
        if opening:
            return True
        opening = request.method
    return False


async def _unless_done(other: asyncio.Future[Any], peek: Coroutine[None, None, bytes]) -> bytes:
    peeking = asyncio.create_task(peek)
    try:
        await asyncio.wait([peeking, other], return_when=asyncio.FIRST_COMPLETED)
    finally:
        peeking.cancel()
        await asyncio.wait([peeking])
    return b"" if peeking.cancelled() else peeking.result()


def _result(offer: Offer, opening: str, method: str, params: Json) -> Json | None:
    meta = as_dict(params.get("_meta"))
    version = meta.get(f"{_META}protocolVersion")
    discovers = version == _DISCOVER_VERSION and _is_client(
        meta.get(f"{_META}clientInfo"), meta.get(f"{_META}clientCapabilities")
    )
    lists = method == "tools/list" and params.get("cursor") is None
    if (opening, method) == ("", "server/discover") and discovers:
        return (
            offer.about(discovered=True) | _DISCOVERED | {"supportedVersions": [_DISCOVER_VERSION]}
        )
    if opening == "server/discover" and lists and discovers:
        return _DISCOVERED | offer.tools()
    if (opening, method, version) == ("", "initialize", None):
        asked = params.get("protocolVersion")
        known = _is_client(params.get("clientInfo"), params.get("capabilities"))
        if asked in _HANDSHAKE_VERSIONS and known:
            return offer.about(discovered=False) | {"protocolVersion": asked, "serverInfo": _SERVER}
    if (opening, version) == ("initialize", None) and lists:
        return offer.tools()
    return None


def _is_client(info: object, capabilities: object) -> bool:
    named = all(isinstance(as_dict(info).get(key), str) for key in ("name", "version"))
    return named and isinstance(capabilities, dict)
