"""The small pieces of ACP that adapters build and read."""

import base64
from collections.abc import Iterable

from cockpit_core.model.images import Image
from cockpit_core.model.loose import Json, as_dicts, as_text, dig

AUTH_REQUIRED = -32000
INVALID_REQUEST = -32600
METHOD_NOT_FOUND = -32601
INVALID_PARAMS = -32602
INTERNAL_ERROR = -32603

REOPENING = ("session/resume", "session/load")
PERMISSION = "session/request_permission"
QUESTION = "elicitation/create"


def text_block(text: str) -> Json:
    return {"type": "text", "text": text}


def image_block(image: Image) -> Json:
    data = base64.b64encode(image.data).decode()
    return {"type": "image", "mimeType": image.media_type, "data": data}


def text_of(blocks: Iterable[Json]) -> str:
    return "\n".join(filter(None, (as_text(block.get("text")) for block in blocks)))


def notice(severity: str, title: str, description: str = "") -> Json:
    update = {"sessionUpdate": "notice", "severity": severity, "title": title}
    return update | {"description": description} if description else update


def once_options(yes: str = "Yes", no: str = "No") -> list[Json]:
    return [
        {"optionId": "allow", "name": yes, "kind": "allow_once"},
        {"optionId": "reject", "name": no, "kind": "reject_once"},
    ]


def selected(request: Json, kind: str) -> Json:
    """The answer that picks a permission request's option of that kind."""
    for option in as_dicts(request.get("options")):
        if option.get("kind") == kind:
            return {"outcome": {"outcome": "selected", "optionId": option.get("optionId")}}
    return {"outcome": {"outcome": "cancelled"}}


def mark_mcp(call: Json, joined_name: str, arguments: object) -> None:
    """Name the MCP tool of a call, from the usual `server__tool`."""
    call["mcp_tool"] = joined_name.replace("__", "/", 1)
    if arguments is not None:
        call["mcp_arguments"] = arguments


def begins_tool_call(message: Json) -> bool:
    """Its request counts too, which may come after the turn that announced the call has ended."""
    announced = dig(message, "params", "update", "sessionUpdate") == "tool_call"
    return announced or message.get("method") == "session/request_permission"


def prompt_text(params: Json) -> str:
    return text_of(as_dicts(params.get("prompt")))


def text_content(text: str) -> list[Json]:
    return [{"type": "content", "content": text_block(text)}] if text else []


def retrying(why: object) -> Json:
    return notice("warning", "Retrying the model", as_text(why))
