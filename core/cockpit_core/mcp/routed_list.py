"""How the router's two tools are listed. None of this needs the SDK."""

from pathlib import Path

from cockpit_core.engine.peers import Peer
from cockpit_core.model.loose import Json, as_text
from cockpit_core.router.routes import Routes
from cockpit_core.router.sources import Asker

_TEXT = {"type": "string"}
LOOK_UP: Json = {
    "type": "object",
    "properties": {
        "server": _TEXT | {"description": "A server's name. Alone, it lists all of its tools"},
        "tools": {"type": "array", "items": _TEXT, "maxItems": 50, "description": "Tool names"},
        "query": _TEXT | {"description": "Keywords to search for, in place of tools"},
    },
}
INVOKE: Json = {
    "type": "object",
    "properties": {
        "server": _TEXT,
        "tool": _TEXT,
        # Gemini sends an empty object for one that is declared without `properties`.
        "arguments": {"type": "object", "properties": {}, "additionalProperties": True},
    },
    "required": ["server", "tool"],
}


def asker_of(peer: Peer, options: Json) -> Asker:
    """`options` are the relay's: `router` for the router's tools alone, and its `config`."""
    file = Path(peer.cwd, name) if (name := as_text(options.get("config"))) else None
    return Asker(peer.env, peer.cwd, file, drop_in=bool(options.get("router")))


def catalog_text(routes: Routes, *, alone: bool) -> str:
    if routes.has_servers:
        return routes.catalog().text
    if alone:
        return routes.catalog().text + "\n\nNo servers: see `cockpit router add -h`."
    return ""


def listing(catalog: str) -> list[Json]:
    """With no catalog, there are no tools."""
    look_up: Json = {"name": "get_tool_schema", "description": catalog, "inputSchema": LOOK_UP}
    about = "Call a tool that get_tool_schema lists, with arguments to its schema."
    invoke: Json = {"name": "invoke_tool", "description": about, "inputSchema": INVOKE}
    return [look_up | {"annotations": {"readOnlyHint": True}}, invoke] if catalog else []
