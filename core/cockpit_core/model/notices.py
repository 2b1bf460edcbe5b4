"""Something that the operator is called for."""

from typing import Literal

from msgspec import Struct

Event = Literal["approval", "question", "failed", "done", "test"]


class Notice(Struct, frozen=True, kw_only=True):
    key: str  # the same for one event under every engine: a request's id, or "turn_<n>"
    event: Event
    at: int
    session: int  # its key
    session_id: str
    subagent: str
    project: str  # its name, not its path
    request: str = ""
    title: str = ""  # this and `text` are an agent's or a prompt's words
    text: str = ""
