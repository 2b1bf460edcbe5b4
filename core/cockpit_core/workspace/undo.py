"""Take back one step's changes to files. Commits and the index stay as they are."""

import os
import shutil
import stat
from dataclasses import dataclass, field
from pathlib import Path

from cockpit_core.disk import write_whole
from cockpit_core.model.changes import Kept, Restored, Undone
from cockpit_core.model.text import readable
from cockpit_core.workspace import checkpoints, swap
from cockpit_core.workspace.checkouts import has_git, parents_of
from cockpit_core.workspace.comparison import Ignored, entries_at
from cockpit_core.workspace.git import Git, GitError
from cockpit_core.workspace.history import History, find_turn
from cockpit_core.workspace.landing import Landing, obstacles
from cockpit_core.workspace.records import (
    LINK,
    SUBMODULE,
    Change,
    Entry,
    Step,
    encode,
    same,
)
from cockpit_core.workspace.store import Store, digest
from cockpit_core.workspace.survey import reader


@dataclass
class Reversal:
    turn: int
    redo: bool
    changes: list[Change] = field(default_factory=list)  # from how it is to how it will be
    marks: dict[str, str] = field(default_factory=dict)  # of the files, when they were judged
    kept: dict[str, str] = field(default_factory=dict)  # why, by path
    gaps: list[str] = field(default_factory=list)

    def shown(self, applied: bool) -> Undone:
        files = (
            Restored(
                readable(each.path),
                "remove" if each.new is None else "recreate" if each.old is None else "restore",
            )
            for each in self.changes
        )
        versions = [(c.path, c.old and c.old.id, c.new and c.new.id) for c in self.changes]
        return Undone(
            turn=self.turn,
            redo=self.redo,
            files=tuple(files),
            kept=tuple(Kept(readable(p), readable(why)) for p, why in sorted(self.kept.items())),
            gaps=tuple(map(readable, self.gaps)),
            plan=digest(encode([self.turn, self.redo, versions]).decode()),
            applied=applied,
        )


def plan(store: Store, history: History, turn: int | None, redo: bool) -> Reversal:
    top = store.user.folder
    steps = history.settled(store, checkpoints.take(store))
    step = _choose(steps, turn, redo)
    assert step.turn is not None
    if step.kind == "turn" and step.before is None:
        why = step.gaps[0] if step.gaps else f"The agent began turn {step.turn} by itself."
        raise GitError(f"{why} With no checkpoint from before it, it cannot be undone.")
    reversal = Reversal(step.turn, redo=step.kind == "undo", gaps=step.gaps)
    # Marked before they are read, so that the swap notices any edit from here on.
    reversal.marks = {change.path: swap.mark(Path(top, change.path)) for change in step.changes}
    now = checkpoints.take(store)
    current = entries_at(store, now, reversal.marks)
    was_ignored = Ignored(store, step.before or store.empty)
    is_ignored = Ignored(store, now)
    held = store.sizes(c.old.raw or c.old.id for c in step.changes if c.old)
    later = [each for each in steps if each.number > step.number]
    for change in step.changes:
        path, old, present = change.path, change.old, current.get(change.path)
        if present is None and reversal.marks[path] and path in is_ignored:
            reversal.kept[path] = "git ignores it now"
        elif same(present, old):
            continue
        elif not same(present, change.new):
            reversal.kept[path] = _changed_since(path, present, later)
        elif any(side and side.mode == SUBMODULE for side in (old, present)):
            reversal.kept[path] = "it is a submodule's commit"
        elif old is None and path in was_ignored:
            reversal.kept[path] = "git ignored it before, so it may have been there already"
        elif old and (why := unavailable(store, path, old, held)):
            reversal.kept[path] = why
        else:
            reversal.changes.append(Change(path, present, old))
    _drop_obstructed(top, reversal)
    reversal.kept |= {each.path: "someone else may have changed it" for each in step.unattributed}
    for place in step.activity.edited:
        path = place.removeprefix(os.path.join(top, ""))
        if os.path.isabs(path):
            reversal.kept[path] = "it is outside the repository"
        elif path not in reversal.marks and (path in was_ignored or path in is_ignored):
            reversal.kept[path] = "git ignores it, so no checkpoint has it"
    return reversal


def apply(store: Store, history: History, landing: Landing, reversal: Reversal) -> None:
    number = history.next_number()
    step = Step(number=number, kind="redo" if reversal.redo else "undo", turn=reversal.turn)
    replace_files(store, history, landing, step, reversal.changes, reversal.marks)


def replace_files(
    store: Store,
    history: History,
    landing: Landing,
    step: Step,
    changes: list[Change],
    marks: dict[str, str],
) -> None:
    """Saves every file that it replaces, however large, as a step that can be undone in turn."""
    top = store.user.folder
    stage = landing.stage_in(top)
    old, new = {}, {}
    for change in changes:
        path, saved = change.path, change.old
        place = os.path.join(top, path)
        if saved and marks[path]:  # a file outside the sparse cone is not on disk
            raw = saved.raw if saved.raw and store.holds(saved.raw) else store.put_file(place)
            saved = Entry(saved.mode, saved.id, raw, stat.S_IMODE(os.lstat(place).st_mode))
            old[path] = marks[path]
        if change.new:
            _write(store, path, change.new, saved, stage / "new" / path)
            new[path] = swap.mark(stage / "new" / path)
        step.changes.append(Change(path, saved, change.new))
    pending = landing.folder / "step"
    write_whole(pending, encode(step))
    record = [str(pending), str(history.path_of(step))]
    landing.swap(swap.Plan(top, str(stage), old, new, record=record), store.user.env)


def _choose(steps: list[Step], turn: int | None, redo: bool) -> Step:
    """The step to reverse: the latest that changed files, or the latest about `turn`."""
    if turn is not None:
        find_turn(steps, turn)
    about = [step for step in steps if step.turn is not None and turn in (None, step.turn)]
    if redo:
        latest = {step.turn: step for step in about}
        if undone := [step for step in latest.values() if step.kind == "undo"]:
            return max(undone, key=lambda step: step.number)
        raise GitError("Nothing is undone, so there is nothing to bring back.")
    if turn is not None:
        return find_turn(steps, turn)
    for step in reversed(about):
        if step.changes or step.unattributed or step.activity.edited or step.gaps:
            return step
    raise GitError("No turn with a checkpoint has changed a file, so there is nothing to undo.")


def _changed_since(path: str, present: Entry | None, later: list[Step]) -> str:
    for step in reversed(later):
        is_source = any(each.path == path and same(each.new, present) for each in step.changes)
        if is_source and step.kind in ("turn", "redo"):
            return f"turn {step.turn} changed it again; undo that first"
        if is_source and step.kind == "discard" and not step.reverses:
            return "changes to it were discarded in the review; bring those back first"
    return "it has been changed since"


def unavailable(store: Store, path: str, entry: Entry, held: dict[str, int]) -> str:
    if (entry.raw or entry.id) not in held:
        return "it was too large to keep a copy of"
    if not entry.raw and held[entry.id] < 1024:
        content = store.read(entry.id)
        if content.startswith(checkpoints.LFS_POINTER) and not _lfs_object(store, path, content):
            return "git LFS has no copy of it here"
    return ""


def _lfs_object(store: Store, path: str, pointer: bytes) -> Path | None:
    """Asking the filter would download it."""
    name = pointer.partition(b"oid sha256:")[2][:64].decode(errors="replace")
    git, _ = _checkout_of(store, path)
    facts = dict(line.partition("=")[::2] for line in (git.ask("lfs", "env") or "").splitlines())
    place = Path(facts.get("LocalMediaDir", os.devnull), name[:2], name[2:4], name)
    return place if name.isalnum() and place.is_file() else None


def _drop_obstructed(top: str, reversal: Reversal) -> None:
    leaving = {change.path for change in reversal.changes if change.old}
    for change in reversal.changes:
        if change.new and (found := obstacles(top, change.path, leaving)):
            reversal.kept[change.path] = f"{found[0]} is in its way"
    reversal.changes = [change for change in reversal.changes if change.path not in reversal.kept]


def _checkout_of(store: Store, path: str) -> tuple[Git, str]:
    """Git in the innermost repository that holds a path, and the path from there."""
    for parent in parents_of(path):
        if has_git(folder := os.path.join(store.user.folder, parent)):
            return reader(store.user.within(folder), trusted=False), path[len(parent) + 1 :]
    return reader(store.user), path


def _write(store: Store, path: str, entry: Entry, replaced: Entry | None, place: Path) -> None:
    place.parent.mkdir(parents=True, exist_ok=True)
    content = store.read(entry.raw or entry.id)
    if entry.mode == LINK:
        place.symlink_to(os.fsdecode(content))
        return
    is_pointer = not entry.raw and content.startswith(checkpoints.LFS_POINTER)
    if is_pointer and (source := _lfs_object(store, path, content)):
        shutil.copyfile(source, place)
    elif entry.raw:
        place.write_bytes(content)
    else:
        git, inner = _checkout_of(store, path)
        git = git.using(GIT_ALTERNATE_OBJECT_DIRECTORIES=store.search_path())
        place.write_bytes(git.data("cat-file", "--filters", f"--path={inner}", entry.id))
    permissions = entry.permissions
    if not permissions:  # git knows only whether it is executable
        was_file = replaced is not None and replaced.mode != LINK
        like = replaced.permissions if replaced and was_file else 0
        permissions = (like or place.stat().st_mode) & 0o666
        permissions |= (permissions & 0o444) >> 2 if entry.mode == "100755" else 0
    place.chmod(permissions)
