"""Read the session folders of subagent-cockpit-mcp, which are never changed."""

import json
from collections.abc import Container, Iterator
from datetime import datetime
from pathlib import Path

import msgspec
import psutil

from cockpit_core.model.loose import as_dict, as_text
from cockpit_core.store.records import SessionRecord


def records(home: Path, known: Container[str]) -> Iterator[SessionRecord]:
    """The readable sessions that are not `known`, each with key 0."""
    for file in sorted(home.glob("sessions/*_*/session.json")):
        if file.parent.name not in known:
            try:
                record = _record(file.parent.name, as_dict(json.loads(file.read_bytes())))
                msgspec.json.encode(record)
            except (OSError, ValueError, RecursionError):
                continue
            if record.subagent and record.cwd:
                yield record


def lock_holder(home: Path, session_id: str) -> int | None:
    """The live process of the other server that has this session open."""
    try:
        pid = int((home / "sessions" / session_id / "lock.pid").read_text())
        return pid if pid > 0 and psutil.pid_exists(pid) else None
    except (OSError, ValueError, OverflowError):
        return None


def _record(session_id: str, saved: dict[str, object]) -> SessionRecord:
    adapter, _, native_id = session_id.partition("_")
    created_at = _milliseconds(saved.get("created_at"))
    last_at = _milliseconds(saved.get("last_at")) or created_at
    config = {k: v for k, v in as_dict(saved.get("config")).items() if isinstance(v, str | bool)}
    failed = {key: as_text(value) for key, value in as_dict(saved.get("reuse_failed")).items()}
    return SessionRecord(
        key=0,
        id=session_id,
        native_id=native_id,
        subagent=as_text(saved.get("subagent")),
        adapter=adapter,
        cwd=as_text(saved.get("cwd")),
        role=as_text(saved.get("role")),
        agent_title=as_text(saved.get("title")),
        last_prompt=as_text(saved.get("last_prompt")),
        prompted=True,  # that server sends the role as a prompt
        answered=True,
        created_at=created_at,
        last_at=last_at,
        active_at=last_at,
        config=config or None,
        reuse_failed=failed or None,
        closed_reason="closed",
        imported=True,
    )


def _milliseconds(value: object) -> int:
    try:
        return round(datetime.fromisoformat(as_text(value)).timestamp() * 1000)
    except ValueError:
        return 0
