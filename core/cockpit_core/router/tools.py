"""A tool as its MCP server lists it."""

from msgspec import Struct

from cockpit_core.model.loose import Json, dig


class ServerTool(Struct, frozen=True, rename="camel", omit_defaults=True):
    name: str
    description: str = ""
    input_schema: Json = {}
    title: str = ""
    annotations: Json = {}


def can_be_routed(listed: Json) -> bool:
    """Not a tool that runs only as an MCP task, nor one that only its server's own app may call."""
    callers = dig(listed, "_meta", "ui", "visibility")
    is_for_apps = isinstance(callers, list) and "model" not in callers
    return dig(listed, "execution", "taskSupport") != "required" and not is_for_apps
