"""Mark the files that two open sessions have both edited, on their rows, requests and diffs."""

import os

from msgspec.structs import replace

from cockpit_core.engine.changes import ChangesListed, FilesEdited, WorkMerged, edited_paths
from cockpit_core.engine.parts import Parts
from cockpit_core.engine.session import events
from cockpit_core.engine.session.session import Session
from cockpit_core.model.requests import Approval

_MOST_TRACKED = 5000  # paths per session


class Overlaps:
    def __init__(self, parts: Parts) -> None:
        self._registry = parts.registry
        self._runners = parts.runners
        self._edited: dict[Session, frozenset[str]] = {}  # as paths in the original checkout
        self._editors: dict[str, set[Session]] = {}
        parts.bus.subscribe(FilesEdited, self._on_edited)
        parts.bus.subscribe(ChangesListed, self._on_listed)
        parts.bus.subscribe(events.RequestArrived, self._mark_requests)
        parts.bus.subscribe(events.CallRevised, self._mark_requests)
        parts.bus.subscribe(events.Closed, self._forget)
        parts.bus.subscribe(WorkMerged, self._forget)
        parts.bus.subscribe(events.Saving, self._on_saving)
        parts.bus.subscribe(events.Resumed, self._on_resumed)

    def _on_saving(self, session: Session, event: events.Saving) -> None:
        event.notes["edited"] = self._edited.get(session)

    def _on_resumed(self, session: Session, event: events.Resumed) -> None:
        self._on_edited(session, FilesEdited(event.notes.get("edited") or frozenset()))

    def _on_edited(self, session: Session, event: FilesEdited) -> None:
        edited = self._edited.get(session, frozenset())
        fresh = {_origin(session, path) for path in event.paths} - edited
        if fresh and session.is_open and len(edited) + len(fresh) <= _MOST_TRACKED:
            self._edited[session] = edited | fresh
            for path in fresh:
                self._editors.setdefault(path, set()).add(session)
            self._mark(set().union(*(self._editors[path] for path in fresh)))

    def _on_listed(self, session: Session, event: ChangesListed) -> None:
        for index, change in enumerate(event.files):
            if self._has_rival(session, os.path.join(event.root, change.path)):
                event.files[index] = replace(change, conflict=True)

    def _forget(self, session: Session, _: events.Event) -> None:
        if not (paths := self._edited.pop(session, None)):
            return
        affected = set().union(*(self._editors[path] for path in paths))
        for path in paths:
            self._editors[path].discard(session)
            if not self._editors[path]:
                del self._editors[path]
        self._mark(affected)

    def _mark(self, sessions: set[Session]) -> None:
        for session in sessions:
            edited = self._edited.get(session, ())
            shared = tuple(sorted(path for path in edited if len(self._editors[path]) > 1))
            if shared != session.overlaps:
                with self._runners.change(session):
                    session.set_overlaps(shared)
        for session in list(self._registry.open.values()):
            self._mark_requests(session)

    def _mark_requests(self, session: Session, _: events.Event | None = None) -> None:
        for pending in list(session.requests.unanswered.values()):
            if isinstance(request := pending.request, Approval):
                paths = edited_paths(session, request.call)
                shared = tuple(sorted(path for path in paths if self._has_rival(session, path)))
                if shared != request.conflicts:
                    with self._runners.change(session):
                        session.requests.describe(pending, conflicts=shared)

    def _has_rival(self, session: Session, path: str) -> bool:
        return any(other is not session for other in self._editors.get(_origin(session, path), ()))


def _origin(session: Session, path: str) -> str:
    """One file in two worktrees will meet at the merge, so it counts as one."""
    worktree = session.record.worktree
    if worktree and path.startswith(os.path.join(worktree.path, "")):
        return worktree.repository + path.removeprefix(worktree.path)
    return path
