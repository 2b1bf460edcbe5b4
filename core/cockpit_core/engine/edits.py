"""Which files each session has changed, and where two live sessions have changed the same one."""

import asyncio
import os
from contextlib import suppress
from pathlib import Path
from typing import TYPE_CHECKING

from msgspec.structs import replace

from cockpit_core.engine.isolating import restore_worktree
from cockpit_core.engine.peers import Peer
from cockpit_core.engine.session import Session, Turn
from cockpit_core.model import commands
from cockpit_core.model.calls import ToolCall
from cockpit_core.model.errors import CockpitError, Code
from cockpit_core.model.results import FileChange
from cockpit_core.model.text import readable
from cockpit_core.store import queries
from cockpit_core.store.records import TouchedRow
from cockpit_core.workspace import changes, worktrees

if TYPE_CHECKING:
    from cockpit_core.engine.engine import Engine

_MOST_LISTED = 200  # paths in a turn's `changed_files`
_MOST_TRACKED = 5000  # paths per session that count towards conflicts


class Edits:
    """Git sees what shell commands did but not who did it; tool calls say who, for some edits."""

    def __init__(self, engine: "Engine") -> None:
        self._engine = engine
        self._editors: dict[str, set[Session]] = {}  # by the path in the original checkout

    def scratch(self, session: Session) -> Path:
        return self._engine.home / "snapshots" / str(session.key)

    async def before_turn(self, session: Session, turn: Turn) -> None:
        if (root := changes.repository_of(session.record.cwd)) is None:
            return
        turn.repository = root
        for other in self._engine.sessions.open.values():
            if other.turn and other is not session and other.turn.repository == root:
                turn.rivals.add(other.turn.edited)
                other.turn.rivals.add(turn.edited)
        turn.snapshot = await self._snapshot(session)
        session.record.first_snapshot = session.record.first_snapshot or turn.snapshot

    def note_call(self, session: Session, call: ToolCall) -> None:
        if paths := _edited_paths(session, call):
            if session.turn:
                session.turn.edited.paths.update(paths)
            self._mark(session, paths)

    async def after_turn(self, session: Session, turn: Turn) -> tuple[str, ...]:
        """The turn's changed files, relative to the session's directory where they are in it."""
        paths = await self._changed_in(session, turn)
        if not turn.rivals:
            self._mark(session, paths)
        turn.rivals.clear()
        if paths:
            self._engine.journal.add(TouchedRow(session.key, tuple(paths)))
        inside = os.path.join(os.path.realpath(session.record.cwd), "")
        return tuple(sorted(path.removeprefix(inside) for path in paths)[:_MOST_LISTED])

    def conflicts(self, session: Session) -> tuple[str, ...]:
        return tuple(sorted(path for path in session.edited if len(self._editors[path]) > 1))

    def conflicts_of_call(self, session: Session, call: ToolCall) -> tuple[str, ...]:
        paths = _edited_paths(session, call)
        return tuple(sorted(path for path in paths if self._has_rival(session, path)))

    def forget(self, session: Session) -> None:
        """The session has closed, or its work is merged."""
        rivals: set[Session] = set()
        for path in session.edited:
            editors = self._editors[path]
            editors.discard(session)
            rivals |= editors
            if not editors:
                del self._editors[path]
        session.edited = set()
        self._announce({session, *rivals})

    async def changed_files(self, peer: Peer, command: commands.ChangedFiles) -> list[FileChange]:
        return await self.of(peer, self._engine.sessions.find(peer, command.session))

    async def of(self, peer: Peer, session: Session) -> list[FileChange]:
        """In a worktree, what `merge` would bring; elsewhere, what the session's turns changed."""
        engine, record = self._engine, session.record
        await restore_worktree(peer, session)
        if (root := changes.repository_of(record.cwd)) is None:
            message = f"{record.cwd} is not in a git repository. The tool calls show its edits."
            raise CockpitError(Code.INVALID_STATE, message)
        before = record.first_snapshot
        if record.worktree:
            before = await asyncio.to_thread(worktrees.review_base, record.worktree, peer.env)
        if before is None and record.last_turn:
            message = "Git was too slow here to see the changes. The tool calls show its edits."
            raise CockpitError(Code.INVALID_STATE, message)
        if before is None:
            return []
        if session.finishing:
            await asyncio.wait([session.finishing])
        root = os.path.realpath(root)
        found = await asyncio.to_thread(
            changes.file_changes, record.cwd, self.scratch(session), before
        )
        if record.worktree is None:  # others work in this tree too
            own = await engine.store.read(queries.touched, session.key)
            own |= await self._changed_in(session, session.turn) if session.turn else set()
            found = [change for change in found if os.path.join(root, change.path) in own]
        return [
            replace(change, conflict=self._has_rival(session, os.path.join(root, change.path)))
            for change in found
        ]

    async def _snapshot(self, session: Session) -> str | None:
        with suppress(CockpitError):
            cwd, scratch = session.record.cwd, self.scratch(session)
            return await asyncio.to_thread(changes.snapshot, cwd, scratch)
        return None

    async def _changed_in(self, session: Session, turn: Turn) -> set[str]:
        paths = set(turn.edited.paths)
        after = await self._snapshot(session) if turn.snapshot and turn.sent else None
        if turn.snapshot and after and after != turn.snapshot:
            with suppress(CockpitError):
                arguments = (session.record.cwd, self.scratch(session), turn.snapshot, after)
                seen = set(await asyncio.to_thread(changes.changed_paths, *arguments))
                paths |= seen.difference(*(rival.paths for rival in turn.rivals))
        return paths

    def _has_rival(self, session: Session, path: str) -> bool:
        return any(other is not session for other in self._editors.get(_origin(session, path), ()))

    def _mark(self, session: Session, paths: set[str]) -> None:
        fresh = {_origin(session, path) for path in paths} - session.edited
        if fresh and session.is_open and len(session.edited) + len(fresh) <= _MOST_TRACKED:
            session.edited |= fresh
            for path in fresh:
                self._editors.setdefault(path, set()).add(session)
            self._announce(set().union(*(self._editors[path] for path in fresh)))

    def _announce(self, sessions: set[Session]) -> None:
        for session in sessions:
            self._engine.changed(session)
        for session in self._engine.sessions.open.values():
            self._engine.requests.redescribe(session)


def _edited_paths(session: Session, call: ToolCall) -> set[str]:
    if call.kind not in ("edit", "delete", "move") and not call.diffs:
        return set()
    paths = (os.path.join(session.record.cwd, path) for path in call.paths if "\0" not in path)
    return {readable(os.path.realpath(path)) for path in paths}


def _origin(session: Session, path: str) -> str:
    """One file in two worktrees will meet at the merge, so it counts as one."""
    worktree = session.record.worktree
    if worktree and path.startswith(os.path.join(worktree.path, "")):
        return worktree.repository + path.removeprefix(worktree.path)
    return path
