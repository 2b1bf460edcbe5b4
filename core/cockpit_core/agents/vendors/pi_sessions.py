"""Pi keeps a file for each conversation, and has no command to list or replay them."""

import json
from collections.abc import Iterator
from contextlib import suppress
from itertools import islice
from pathlib import Path

from cockpit_core.agents.shapes import text_block, text_of
from cockpit_core.agents.vendors import pi_calls
from cockpit_core.model.conversations import Conversation
from cockpit_core.model.loose import Json, as_dict, as_dicts, as_text, dig
from cockpit_core.model.text import one_line

_FIRST_LINES = 20  # among which is the first prompt
_LONGEST_LINE = 2**20


def listed(folder: Path) -> list[Conversation]:
    found = []
    for path in folder.glob("*/*.jsonl"):
        if path.is_file() and not path.is_symlink():
            with suppress(OSError, ValueError):
                found.append(_conversation(path))
    return found


def replayed(messages: list[Json]) -> Iterator[Json]:
    """Pi's messages as ACP's updates."""
    for number, message in enumerate(messages):
        role, name = message.get("role"), f"replayed-{number}"
        if role == "toolResult":
            status = "failed" if message.get("isError") else "completed"
            update = {"sessionUpdate": "tool_call_update", "status": status}
            yield update | pi_calls.tool_result(message, message)
        elif role == "user":
            yield _chunk("user_message_chunk", _words(message), name)
        elif role == "assistant":
            for block in as_dicts(message.get("content")):
                if block.get("type") == "toolCall":
                    event = {"toolCallId": block.get("id"), "toolName": block.get("name")}
                    call = pi_calls.tool_call(event, as_dict(block.get("arguments")))
                    yield {"sessionUpdate": "tool_call", "status": "in_progress"} | call
                elif block.get("type") == "thinking":
                    yield _chunk("agent_thought_chunk", as_text(block.get("thinking")), name)
                else:
                    yield _chunk("agent_message_chunk", as_text(block.get("text")), name)


def _conversation(path: Path) -> Conversation:
    title = ""
    with path.open("rb") as file:
        lines = islice(iter(lambda: file.readline(_LONGEST_LINE), b""), _FIRST_LINES)
        header = as_dict(json.loads(next(lines, b"")))
        with suppress(ValueError):
            messages = (as_dict(dig(json.loads(line), "message")) for line in lines)
            title = next((_words(each) for each in messages if each.get("role") == "user"), "")
    return Conversation(
        id=as_text(header.get("id")),
        cwd=as_text(header.get("cwd")),
        title=one_line(title),
        updated_at=path.stat().st_mtime_ns // 10**6,
    )


def _words(message: Json) -> str:
    return as_text(content := message.get("content")) or text_of(as_dicts(content))


def _chunk(kind: str, text: str, message_id: str) -> Json:
    return {"sessionUpdate": kind, "content": text_block(text), "messageId": message_id}
