"""Which files each turn and each session has changed."""

import asyncio
import os
import shutil
from collections.abc import Mapping
from contextlib import suppress
from dataclasses import dataclass, field
from pathlib import Path

from cockpit_core.engine.bus import Bus
from cockpit_core.engine.gate import Gate
from cockpit_core.engine.journal import Journal
from cockpit_core.engine.session import events
from cockpit_core.engine.session.session import Session
from cockpit_core.engine.session.turns import Turn
from cockpit_core.model.calls import ToolCall
from cockpit_core.model.errors import CockpitError, Code
from cockpit_core.model.results import FileChange
from cockpit_core.model.text import readable
from cockpit_core.store import queries
from cockpit_core.store.database import Store
from cockpit_core.store.records import TouchedRow
from cockpit_core.workspace import changes, worktrees

_MOST_LISTED = 200  # paths in a turn's `changed_files`


@dataclass(frozen=True)
class FilesEdited(events.Event):
    """These are certainly this session's edits."""

    paths: frozenset[str]


@dataclass(frozen=True)
class ChangesListed(events.Event):
    """Subscribers may replace entries of `files` before a client gets them."""

    root: str
    files: list[FileChange]


@dataclass(frozen=True)
class WorkMerged(events.Event):
    pass


@dataclass(eq=False)
class _Work:
    """What one turn does to the files."""

    session: int
    running: bool = True
    repository: str | None = None
    snapshot: str | None = None  # the working tree before it
    edited: set[str] = field(default_factory=set)  # by its tool calls
    rivals: list[set[str]] = field(default_factory=list)  # the same, of other turns in that tree


class Changes:
    """Git sees what shell commands did but not who did it; tool calls say who, for some edits."""

    def __init__(self, home: Path, bus: Bus, store: Store, journal: Journal) -> None:
        self._snapshots = home / "snapshots"
        self._bus = bus
        self._store = store
        self._journal = journal
        self._work: dict[int, _Work] = {}  # by turn
        bus.subscribe(events.TurnStarted, self._on_turn_started)
        bus.subscribe(events.TurnEnded, self._on_turn_ended)
        bus.subscribe(events.CallCompleted, self._on_call_completed)

    async def before_turn(self, gate: Gate, turn: Turn) -> None:
        session, work = gate.session, self._work[turn.id]
        if (root := changes.repository_of(session.record.cwd)) is None:
            return
        work.repository = root
        for other in self._work.values():
            if other.running and other.session != session.key and other.repository == root:
                work.rivals.append(other.edited)
                other.rivals.append(work.edited)
        work.snapshot = await self._snapshot(session)
        with gate:
            session.record.first_snapshot = session.record.first_snapshot or work.snapshot

    async def after_turn(self, session: Session, turn: Turn) -> tuple[str, ...]:
        """The turn's changed files, relative to the session's directory where they are in it."""
        paths = await self._changed_in(session, turn)
        if paths:
            self._journal.add(TouchedRow(session.key, tuple(paths)))
            if not self._work[turn.id].rivals:
                self._bus.publish(session, FilesEdited(frozenset(paths)))
        inside = os.path.join(os.path.realpath(session.record.cwd), "")
        return tuple(sorted(path.removeprefix(inside) for path in paths)[:_MOST_LISTED])

    def forget(self, turn_id: int) -> None:
        self._work.pop(turn_id, None)

    async def of(self, session: Session, env: Mapping[str, str]) -> list[FileChange]:
        """In a worktree, what `merge` would bring; elsewhere, what the session's turns changed."""
        record = session.record
        if (root := changes.repository_of(record.cwd)) is None:
            message = f"{record.cwd} is not in a git repository. The tool calls show its edits."
            raise CockpitError(Code.INVALID_STATE, message)
        before = record.first_snapshot
        if record.worktree:
            before = await asyncio.to_thread(worktrees.review_base, record.worktree, env)
        if before is None and record.last_turn:
            message = "Git was too slow here to see the changes. The tool calls show its edits."
            raise CockpitError(Code.INVALID_STATE, message)
        if before is None:
            return []
        root, scratch = os.path.realpath(root), self._scratch(session)
        found = await asyncio.to_thread(changes.file_changes, record.cwd, scratch, before)
        if record.worktree is None:  # others work in this tree too
            own = await self._changed_in(session, session.turn) if session.turn else set()
            own |= await self._store.read(queries.touched, session.key)
            found = [change for change in found if os.path.join(root, change.path) in own]
        self._bus.publish(session, ChangesListed(root, found))
        return found

    async def erase(self, session: Session) -> None:
        await asyncio.to_thread(shutil.rmtree, self._scratch(session), ignore_errors=True)

    def _on_turn_started(self, session: Session, event: events.TurnStarted) -> None:
        self._work[event.turn_id] = _Work(session.key)

    def _on_turn_ended(self, _: Session, event: events.TurnEnded) -> None:
        if work := self._work.get(event.turn_id):
            work.running = False

    def _on_call_completed(self, session: Session, event: events.CallCompleted) -> None:
        if paths := edited_paths(session, event.call):
            if event.turn_id is not None and (work := self._work.get(event.turn_id)):
                work.edited.update(paths)
            self._bus.publish(session, FilesEdited(paths))

    def _scratch(self, session: Session) -> Path:
        return self._snapshots / str(session.key)

    async def _snapshot(self, session: Session) -> str | None:
        with suppress(CockpitError):
            cwd, scratch = session.record.cwd, self._scratch(session)
            return await asyncio.to_thread(changes.snapshot, cwd, scratch)
        return None

    async def _changed_in(self, session: Session, turn: Turn) -> set[str]:
        work = self._work[turn.id]
        paths = set(work.edited)
        after = await self._snapshot(session) if work.snapshot and turn.sent else None
        if work.snapshot and after and after != work.snapshot:
            with suppress(CockpitError):
                arguments = (session.record.cwd, self._scratch(session), work.snapshot, after)
                seen = set(await asyncio.to_thread(changes.changed_paths, *arguments))
                paths |= seen.difference(*work.rivals)
        return paths


def edited_paths(session: Session, call: ToolCall) -> frozenset[str]:
    if call.kind not in ("edit", "delete", "move") and not call.diffs:
        return frozenset()
    paths = (os.path.join(session.record.cwd, path) for path in call.paths if "\0" not in path)
    return frozenset(readable(os.path.realpath(path)) for path in paths)
