"""The steps that a session's files went through, and which of the changes were its own."""

import os
import time
from contextlib import suppress
from pathlib import Path

from cockpit_core.disk import write_whole
from cockpit_core.model.text import readable
from cockpit_core.workspace import checkpoints
from cockpit_core.workspace.comparison import Ignored, compare
from cockpit_core.workspace.git import GitError
from cockpit_core.workspace.records import (
    SUBMODULE,
    Activity,
    Change,
    Checkpoint,
    Step,
    decode,
    encode,
)
from cockpit_core.workspace.store import Store


class History:
    """A file for each step, in the session's folder of the store."""

    def __init__(self, store_folder: Path, session: str) -> None:
        self.folder = store_folder / "sessions" / session

    def steps(self) -> list[Step]:
        return [self._read(number) for number in self._numbers()]

    def last(self) -> Step | None:
        return next(map(self._read, self._numbers()[-1:]), None)

    def next_number(self) -> int:
        return max(self._numbers(), default=0) + 1

    def path_of(self, step: Step) -> Path:
        return self.folder / f"{step.number}.json"

    def save(self, step: Step) -> None:
        write_whole(self.path_of(step), encode(step))

    def begin_turn(self, store: Store, turn: int) -> None:
        now = checkpoints.take(store)
        if (last := self.last()) and last.kind == "turn" and last.after is None:
            if last.ended_at is None:
                self.note_end(last.turn or 0, last.activity, 0)  # nobody knows when
            self.settled(store, now)
        self.save(Step(number=self.next_number(), kind="turn", turn=turn, before=now))

    def end_turn(self, store: Store, turn: int, activity: Activity) -> Step:
        step = self.note_end(turn, activity, time.time())  # first, in case git fails
        self._close(store, step, checkpoints.take(store), late=False)
        self.save(step)
        return step

    def note_start(self, turn: int, gaps: list[str]) -> None:
        """Begin a turn without a checkpoint. The last one that was taken stands in for it."""
        self.save(Step(number=self.next_number(), kind="turn", turn=turn, gaps=gaps))

    def drop_turn(self, turn: int) -> None:
        if (last := self.last()) and (last.kind, last.turn) == ("turn", turn):
            self.path_of(last).unlink()

    def note_end(self, turn: int, activity: Activity, at: float) -> Step:
        """End a turn without a checkpoint. The next one that is taken stands in for it."""
        step = self.last()
        if step is None or (step.kind, step.turn) != ("turn", turn):
            gap = f"Turn {turn} began without a checkpoint."
            step = Step(number=self.next_number(), kind="turn", turn=turn, gaps=[gap])
        if step.after is None:
            step.ended_at, step.activity = at, activity
            self.save(step)
        return step

    def settled(
        self, store: Store, now: Checkpoint, running: tuple[int, Activity] | None = None
    ) -> list[Step]:
        """All steps, with `now` as the end of each turn that lacks one."""
        steps = self.steps()
        for step in steps:
            if step.kind != "turn" or step.after:
                continue
            is_running = running is not None and running[0] == step.turn
            if running and is_running:
                step.activity = running[1]
            self._close(store, step, now, late=not is_running)
            if step.ended_at is not None:  # else it may be running yet, unknown to this reader
                self.save(step)
        return steps

    def _close(self, store: Store, step: Step, after: Checkpoint, late: bool) -> None:
        before = step.before or self._latest_before(store, step)
        changes, gaps = compare(store, before, after)
        ignored = Ignored(store, after)
        step.after, step.gaps = after, step.gaps + gaps
        step.changes, step.unattributed = [], []
        for change in changes:
            if change.new is None and change.path in ignored:
                continue  # it is still there, and git has been told to ignore it
            is_own = _is_own(store.user.folder, step, change, late)
            (step.changes if is_own else step.unattributed).append(change)
        sides = (side for change in changes for side in (change.old, change.new))
        store.keep(side.id for side in sides if side and side.mode != SUBMODULE)

    def _latest_before(self, store: Store, step: Step) -> Checkpoint:
        """The nearest thing to a checkpoint that is missing."""
        for earlier in reversed(self.steps()):
            if earlier.number < step.number and (found := earlier.after or earlier.before):
                return found
        head = store.user.commit_of("HEAD")
        return Checkpoint(head) if head else store.empty

    def _numbers(self) -> list[int]:
        return sorted(int(path.stem) for path in self.folder.glob("*.json"))

    def _read(self, number: int) -> Step:
        path = self.folder / f"{number}.json"
        try:
            return decode(path.read_bytes(), Step)
        except ValueError:
            return Step(number=number, kind="merge", gaps=[f"The checkpoint {path} is damaged."])


def find_turn(steps: list[Step], turn: int) -> Step:
    for step in reversed(steps):
        if (step.kind, step.turn) == ("turn", turn):
            return step
    known = [step.turn for step in steps if step.kind == "turn"]
    have = f"It has them for turns {known[0]} to {known[-1]}." if known else "It has none yet."
    raise GitError(f"The session has no checkpoints for turn {turn}. {have}")


def _is_own(top: str, step: Step, change: Change, late: bool) -> bool:
    """Git sees what changed but not who changed it. Tool calls say who, for some edits."""
    place, activity = os.path.join(top, change.path), step.activity
    if late:
        if not step.ended_at:
            return False
        with suppress(OSError):
            if os.lstat(place).st_ctime > step.ended_at:
                return False
    if readable(place) in activity.edited:
        return True
    if step.before is None or readable(place) in activity.others_edited:
        return False
    return activity.ran_commands and not activity.others_ran_commands
