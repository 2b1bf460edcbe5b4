"""The ACP side of a translator for an agent that speaks something else."""

from collections.abc import Callable

from cockpit_core.agents.channel import Channel
from cockpit_core.agents.port import Listener
from cockpit_core.agents.shapes import INTERNAL_ERROR, text_block
from cockpit_core.model.loose import Json, as_text

Send = Callable[[Json], None]


class BridgedChannel(Channel):
    """To a program that a bridge starts when it needs it, and whose ids are not the client's."""

    def open(self) -> None:
        pass

    def heard_overlong(self, envelope: Json, size: int) -> None:
        self.receiver.receive_overlong({}, size)


class Bridge:
    def __init__(self, to_client: Send, listener: Listener) -> None:
        self.session_id = ""
        self.to_client = to_client
        self.listener = listener

    def succeed(self, wire_id: object, result: Json) -> None:
        self.to_client({"id": wire_id, "result": result})

    def fail(self, wire_id: object, words: str, code: int = INTERNAL_ERROR) -> None:
        self.to_client({"id": wire_id, "error": {"code": code, "message": words}})

    def update(self, update: Json) -> None:
        self.to_client({"method": "session/update", "params": {"update": update}})

    def chunk(self, kind: str, text: object, message_id: int) -> None:
        if isinstance(text, str) and text:
            content = text_block(text)
            self.update({"sessionUpdate": kind, "messageId": str(message_id), "content": content})

    def unknown(self, method: object, event: Json) -> None:
        """Pass on what has no translation, to be kept as a raw item."""
        self.to_client({"method": f"_{as_text(method) or 'event'}", "params": event})
