"""Read the session folders of subagent-cockpit-mcp, which are never changed."""

import json
from collections.abc import Iterator
from datetime import datetime
from pathlib import Path

import msgspec
import psutil

from cockpit_core.model.loose import as_dict, as_text
from cockpit_core.model.record import SessionRecord


class NpmFolders:
    def __init__(self, home: Path, imported: set[str]) -> None:
        self._folder = home / "sessions"
        self._imported = imported
        self._read_at: int | None = None  # the folder's modification time when we last read it

    def take_new(self) -> Iterator[SessionRecord]:
        """The readable sessions that have not been imported, each with key 0."""
        try:
            modified = self._folder.stat().st_mtime_ns
        except OSError:
            return
        if modified == self._read_at:  # no session has been added
            return
        self._read_at = modified
        for file in sorted(self._folder.glob("*_*/session.json")):
            if file.parent.name not in self._imported:
                try:
                    record = _record(file.parent.name, as_dict(json.loads(file.read_bytes())))
                    msgspec.json.encode(record)
                except (OSError, ValueError, RecursionError):
                    continue
                if record.subagent and record.cwd:
                    self._imported.add(record.id)
                    yield record

    def lock_holder(self, session_id: str) -> int | None:
        """The live process of the other server that has this session open."""
        try:
            pid = int((self._folder / session_id / "lock.pid").read_text())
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
