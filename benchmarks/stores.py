"""Fill a home with stored sessions, far quicker than agents could."""

import msgspec

from cockpit_core.model.record import SessionRecord
from cockpit_core.store import schema, writes
from cockpit_core.store.records import Batch

_TEXT = {"content": [{"type": "text", "text": "`take()` never refills the **bucket**.\n" * 3}]}
_CALL = {"title": "pytest", "kind": "execute", "status": "completed", "rawOutput": "4 passed"}


def fill(home, cwd, sessions, items_each, texts=None):
    """Messages and tool calls in turn. They are all alike, unless `texts` gives their words."""
    database = schema.open_for_writing(home / "cockpit.db")
    kinds = [(k, msgspec.json.encode(d).decode()) for k, d in (("message", _TEXT), ("tool", _CALL))]
    for key in range(1, sessions + 1):
        record = SessionRecord(
            key=key,
            id=f"acp_stored-{key}",
            native_id=f"stored-{key}",
            subagent="coder",
            adapter="acp",
            cwd=str(cwd),
            title=f"Stored session {key}",
            created_at=key,
            last_at=key,
            active_at=key,
            item_count=items_each,
            closed_reason="closed",
        )
        batch = Batch({"seq": items_each, "session": key})
        batch.sessions = [(key, record.id, record.native_id, msgspec.json.encode(record).decode())]
        for position in range(items_each):
            kind, data = kinds[position % 2]
            if texts:
                data = _with_text(kind, next(texts))
            batch.items.append(
                (key, position, f"{kind}:{position}", kind, 0, None, position + 1, data)
            )
        writes.write(database, batch)
    database.close()


def _with_text(kind, text):
    message = {"content": [{"type": "text", "text": text}]}
    return msgspec.json.encode(_CALL | {"rawOutput": text} if kind == "tool" else message).decode()
