"""Read an agent's list of its conversations."""

import re
from collections.abc import Awaitable, Callable
from contextlib import suppress
from datetime import datetime

from cockpit_core.model.conversations import Conversation
from cockpit_core.model.loose import Json, as_dicts, as_text
from cockpit_core.model.text import one_line

_MOST_PAGES = 20
_PLAIN_ID = re.compile(r"\w[\w.:-]{0,199}", re.ASCII)


def is_plain_id(native_id: str) -> bool:
    """Whether it can be neither an option nor a path, as a program's argument."""
    return bool(_PLAIN_ID.fullmatch(native_id))


async def listed(call: Callable[[str, Json], Awaitable[Json]], cwd: str) -> list[Conversation]:
    """Through ACP's session/list."""
    found: list[Conversation] = []
    params: Json = {"cwd": cwd} if cwd else {}
    for _ in range(_MOST_PAGES):
        page = await call("session/list", params)
        found += map(_conversation, as_dicts(page.get("sessions")))
        if not (cursor := as_text(page.get("nextCursor"))) or cursor == params.get("cursor"):
            break
        params = params | {"cursor": cursor}
    return found


def _conversation(entry: Json) -> Conversation:
    updated_at = 0
    with suppress(ValueError, OverflowError):
        updated_at = round(
            datetime.fromisoformat(as_text(entry.get("updatedAt"))).timestamp() * 1000
        )
    return Conversation(
        id=as_text(entry.get("sessionId")),
        cwd=as_text(entry.get("cwd")),
        title=one_line(as_text(entry.get("title"))),
        updated_at=updated_at,
    )
