"""Keep each session's row true to git: its project, its branch, and the size of its work."""

import asyncio
import os

from msgspec.structs import replace

from cockpit_core.engine.changes import FilesRewritten, WholeDiffRead, WorkMerged, WorkWanted
from cockpit_core.engine.parts import Parts
from cockpit_core.engine.session import events
from cockpit_core.engine.session.session import Session
from cockpit_core.engine.worktrees import is_gone
from cockpit_core.model.changes import SessionDiff
from cockpit_core.model.errors import CockpitError
from cockpit_core.model.record import SessionRecord
from cockpit_core.model.sessions import Work, Worktree
from cockpit_core.workspace.checkouts import place_of, tips_stamp

_LOOK_SECONDS = 3.0


class Places:
    """People also merge in a terminal of their own, so it watches the branches of unmerged work."""

    def __init__(self, parts: Parts) -> None:
        self._parts = parts
        self._measuring: dict[int, bool] = {}  # by session: whether to measure once more
        self._tasks: dict[int, asyncio.Task[None]] = {}  # by session, while it is measured
        self._unmerged: dict[int, tuple[Worktree, object]] = {}  # with its tips when measured
        parts.bus.subscribe(events.Opened, self._on_opened)
        parts.bus.subscribe(events.TurnEnded, self._measure_soon)
        parts.bus.subscribe(FilesRewritten, self._measure_soon)
        parts.bus.subscribe(WorkMerged, self._measure_soon)
        parts.bus.subscribe(WholeDiffRead, self._on_diff)
        parts.bus.subscribe(WorkWanted, self._on_wanted)

    def _on_opened(self, session: Session, event: events.Opened) -> None:
        """A fork has work before its first turn."""
        record = session.record
        if record.worktree and record.prompted and not record.turn_count:
            self._measure_soon(session, event)
        else:
            self._locate(session)

    def _locate(self, session: Session) -> None:
        record = session.record
        place = place_of(record.cwd)
        if os.path.isdir(record.cwd) and place != (record.repository, record.branch):
            with self._parts.runners.change(session):
                session.place.set_branch(*place)

    def _measure_soon(self, session: Session, _: events.Event) -> None:
        self._locate(session)
        if session.key in self._measuring:
            self._measuring[session.key] = True
        elif session.record.repository or session.record.worktree:
            self._measuring[session.key] = True
            self._tasks[session.key] = self._parts.tasks.spawn(self._measure(session))

    def _on_wanted(self, session: Session, event: WorkWanted) -> None:
        if task := self._tasks.get(session.key):
            event.measuring.append(task)

    async def _measure(self, session: Session) -> None:
        parts, record = self._parts, session.record
        try:
            while self._measuring[session.key]:
                self._measuring[session.key] = False
                await parts.runners.of(session).finished()
                unbegun = record.task and record.task.worktree and not record.worktree
                if session.deleting or session.removed or parts.runners.stopping or unbegun:
                    return
                if record.cleared:
                    # A worktree is removed only once its work is in the branch, or pushed.
                    pull, work = record.pull_request, record.work
                    if work and work.state and (pull is None or pull.state == "merged"):
                        self._keep(session, replace(work, state="merged", conflicts=0))
                    continue
                if _is_untouched(record):
                    self._keep(session, Work())
                    continue
                stamp = tips_stamp(record.worktree) if record.worktree else None
                try:
                    await parts.changes.diff(session, dict(os.environ), None)
                except CockpitError:
                    if not record.cleared:
                        self._keep(session, _unknown(record))
                if record.worktree and session.key in self._unmerged:
                    self._unmerged[session.key] = record.worktree, stamp
        finally:
            del self._measuring[session.key]
            self._tasks.pop(session.key, None)

    def _on_diff(self, session: Session, event: WholeDiffRead) -> None:
        if not session.record.cleared:  # or it was read while its files were being removed
            self._locate(session)
            self._keep(session, _work_in(event.diff, session.record))

    def _keep(self, session: Session, work: Work) -> None:
        if session.deleting or session.removed:
            return
        if work.state == "unmerged" and (worktree := session.record.worktree):
            self._unmerged.setdefault(session.key, (worktree, None))
        else:
            self._unmerged.pop(session.key, None)
        if work != session.record.work:
            with self._parts.runners.change(session):
                session.place.set_work(work)

    async def run(self) -> None:
        registry = self._parts.registry
        await asyncio.sleep(_LOOK_SECONDS)
        for each in registry.where(_may_be_unmerged):
            assert each.record.worktree
            self._unmerged.setdefault(each.key, (each.record.worktree, None))
        while True:
            for key, (worktree, stamp) in list(self._unmerged.items()):
                if key in self._measuring or stamp == tips_stamp(worktree):
                    continue
                if (session := registry.get(key)) is None or is_gone(session):
                    self._unmerged.pop(key, None)
                elif not session.turn:
                    self._measuring[key] = True
                    await self._measure(session)  # one at a time: a merge moves them all
            await asyncio.sleep(_LOOK_SECONDS)


def _is_untouched(record: SessionRecord) -> bool:
    """Most turns of a reviewer are, and git need not be asked about them."""
    was_empty = record.work == Work() or (record.work is None and record.turn_count == 1)
    last = record.last_turn
    unchanged = last is not None and last.changed_files == () and not record.verdicts
    return not record.worktree and was_empty and unchanged


def _may_be_unmerged(record: SessionRecord) -> bool:
    return bool(record.worktree) and (record.work is None or record.work.state == "unmerged")


def _unknown(record: SessionRecord) -> Work:
    """A worktree that cannot be read may hold work, and so stays in the list."""
    state = "unmerged" if record.worktree else ""
    return replace(record.work or Work(), known=False, state=state)


def _work_in(diff: SessionDiff, record: SessionRecord) -> Work:
    work = Work(
        files=len(diff.files),
        added=sum(each.added for each in diff.files),
        removed=sum(each.removed for each in diff.files),
        known=not diff.gaps,
    )
    if not record.worktree or not (diff.files or diff.gaps):
        return work
    pull = record.pull_request
    pulled = pull is not None and pull.state == "merged" and pull.tree == diff.tree
    away = record.landed_away is not None and record.landed_away[1] == diff.tree
    if diff.merged_into or pulled or away:
        return replace(work, state="merged")
    return replace(work, state="unmerged", conflicts=len(diff.conflicting))
