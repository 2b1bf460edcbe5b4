"""A tool as its MCP server lists it."""

from msgspec import Struct

from cockpit_core.model.loose import Json


class ServerTool(Struct, frozen=True, rename="camel", omit_defaults=True):
    name: str
    description: str = ""
    input_schema: Json = {}
    title: str = ""
    annotations: Json = {}
