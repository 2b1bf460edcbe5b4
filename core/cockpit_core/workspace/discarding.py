"""Take back one file's changes, or some of its lines, as a step that can itself be taken back."""

import io
import os
from collections.abc import Sequence
from pathlib import Path

from cockpit_core.model.review import Discard, Lines
from cockpit_core.model.text import readable
from cockpit_core.views.comparison import read_patch
from cockpit_core.views.review import lines_of
from cockpit_core.workspace import checkpoints, swap, undo
from cockpit_core.workspace.comparison import Ignored, entries_at, merged_text
from cockpit_core.workspace.git import GitError
from cockpit_core.workspace.history import History
from cockpit_core.workspace.landing import Landing, obstacles
from cockpit_core.workspace.patches import describe
from cockpit_core.workspace.records import SUBMODULE, Change, Entry, Step, same
from cockpit_core.workspace.sheets import Work, version_of
from cockpit_core.workspace.store import Store


def discard(work: Work, history: History, landing: Landing, asked: Discard) -> list[str]:
    """Returns the paths that it changed."""
    store, listing = work.store, work.listing(asked.scope, asked.paths)
    if listing.apart:
        raise _refusal(listing.apart[0].path, "someone else may have changed it")
    shown = sorted(listing.own, key=lambda change: asked.paths.index(readable(change.path)))
    if not 0 < len(shown) <= 2 or version_of(shown) != asked.version:
        raise GitError("That file has changed since it was shown. Reload, and look at it again.")
    if asked.lines is None:
        wanted = [Change(change.path, change.new, change.old) for change in shown]
    else:
        wanted = [Change(shown[-1].path, shown[-1].new, _without(store, shown, asked.lines))]
    return _carry_out(store, history, landing, wanted, Step(number=0, kind="discard"))


def bring_back(store: Store, history: History, landing: Landing) -> list[str]:
    steps = history.settled(store, checkpoints.take(store))
    over = {step.reverses for step in steps}
    standing = [
        step
        for step in steps
        if step.kind == "discard" and not step.reverses and step.number not in over
    ]
    if not standing:
        raise GitError("Nothing is discarded, so there is nothing to bring back.")
    wanted = [Change(change.path, change.new, change.old) for change in standing[-1].changes]
    step = Step(number=0, kind="discard", reverses=standing[-1].number)
    return _carry_out(store, history, landing, wanted, step)


def _carry_out(
    store: Store, history: History, landing: Landing, wanted: Sequence[Change], step: Step
) -> list[str]:
    """A file that has been edited since keeps those edits, or else nothing changes."""
    top = store.user.folder
    # Marked before they are read, so that the swap notices any edit from here on.
    marks = {change.path: swap.mark(Path(top, change.path)) for change in wanted}
    now = checkpoints.take(store)
    current, ignored = entries_at(store, now, marks), Ignored(store, now)
    held = store.sizes(each.new.raw or each.new.id for each in wanted if each.new)
    changes = []
    for change in wanted:
        path, target, present = change.path, change.new, current.get(change.path)
        if present is None and marks[path] and path in ignored:
            raise _refusal(path, "git ignores it now")
        if any(side and side.mode == SUBMODULE for side in (target, present)):
            raise _refusal(path, "it is a submodule's commit")
        if target and (why := undo.unavailable(store, path, target, held)):
            raise _refusal(path, why)
        if not same(present, change.old) and not same(present, target):
            content = merged_text(store, present, change.old, target)
            if present is None or content is None:
                raise _refusal(path, "the same lines have been changed again since")
            target = _edited(store, present, content)
        if not same(present, target):
            changes.append(Change(path, present, target))
    leaving = {change.path for change in changes if change.old}
    for change in changes:
        if change.new and (found := obstacles(top, change.path, leaving)):
            raise _refusal(change.path, f"{found[0]} is in its way")
    if not changes and not step.reverses:
        raise _refusal(wanted[-1].path, "that change is gone from it already")
    step.number = history.next_number()
    if changes:
        undo.replace_files(store, history, landing, step, changes, marks)
    else:  # someone has put it back by hand, which must not bar the way to earlier discards
        history.save(step)
    return [change.path for change in wanted]


def _without(store: Store, shown: Sequence[Change], lines: Lines) -> Entry | None:
    """The file as shown, with the changes among these lines taken back."""
    path, old, new = shown[-1].path, shown[0].old, shown[-1].new
    described = describe(store, shown)
    is_text = all(side is None or side.mode.startswith("100") for side in (old, new))
    if len(described) != 1 or described[0].omitted or not is_text:
        raise _refusal(path, "it can only be discarded as a whole")
    # The patch gives only the numbers, since it spells out bytes that are not UTF-8.
    before, after = (io.BytesIO(store.read(e.id) if e else b"").readlines() for e in (old, new))
    kept: list[bytes] = []
    taken = 0  # of the lines of `after`
    for hunk in read_patch(described[0].patch).hunks:
        kept += after[taken : hunk.new_line - 1]
        taken = hunk.new_line - 1
        for line in lines_of(hunk):
            if line.sign == "-":
                kept += [before[line.old - 1]] if line.is_among(lines) else []
            else:
                kept += [] if line.sign == "+" and line.is_among(lines) else [after[line.new - 1]]
                taken = line.new
    kept += after[taken:]
    if kept == after:
        raise _refusal(path, "none of those lines has changed")
    if kept == before and not (old and new):
        return old
    ending = b"\r\n" if kept and kept[0].endswith(b"\r\n") else b"\n"
    ended = [line if line.endswith(b"\n") else line + ending for line in kept[:-1]]
    like = new or old
    assert like
    return _edited(store, like, b"".join(ended + kept[-1:]))


def _edited(store: Store, like: Entry, content: bytes) -> Entry:
    """A version with other content, that has on disk the line endings which `like` has there."""
    name = store.put(content)
    raw = name if like.raw == like.id else ""  # with none, git's own filters make it
    if like.raw and not raw and store.holds(like.raw):
        on_disk = store.read(like.raw)
        if on_disk.replace(b"\r\n", b"\n") == store.read(like.id):
            raw = store.put(content.replace(b"\r\n", b"\n").replace(b"\n", b"\r\n"))
    return Entry(like.mode, name, raw, like.permissions)


def _refusal(path: str, why: str) -> GitError:
    return GitError(f"{os.path.normpath(path)} is left as it is: {why}.")
