"""Give back the disk space of checkpoints that no session needs any more."""

import os
import shutil
from collections.abc import Mapping
from contextlib import suppress
from pathlib import Path

from cockpit_core.workspace import notes
from cockpit_core.workspace.comparison import manifest_of
from cockpit_core.workspace.git import Git, GitError
from cockpit_core.workspace.history import History
from cockpit_core.workspace.records import Checkpoint, Entry
from cockpit_core.workspace.store import Store


def size_of(folder: Path) -> int:
    total = 0
    for parent, _, names in os.walk(folder):
        for name in names:
            with suppress(OSError):
                total += os.lstat(os.path.join(parent, name)).st_size
    return total


def sweep(folder: Path, env: Mapping[str, str]) -> int:
    """Returns the bytes freed. Nothing else may be using the store."""
    before = size_of(folder)
    if not (sessions := [path.name for path in folder.glob("sessions/*")]):
        shutil.rmtree(folder, ignore_errors=True)
        return before - size_of(folder)
    if not (folder / "HEAD").exists():
        return 0  # git has never worked there
    store = Store(folder, Git.at(str(folder), env))
    trees, manifests = set(), {}
    entries: list[Entry | None] = []
    for session in sessions:
        history = History(folder, session)
        kept: list[Checkpoint | None] = []
        with suppress(GitError):
            kept.append(notes.read(history).look)
        for step in history.steps():
            for change in (*step.changes, *step.unattributed):
                entries += (change.old, change.new)
            kept += (step.before, step.after)
        for checkpoint in filter(None, kept):
            for _, each in checkpoint.walk():
                trees.add(each.tree)
                manifests[each.manifest] = each
    blobs = set(manifests) | {name for e in entries if e for name in (e.id, e.raw)}
    for checkpoint in manifests.values():
        uncommitted = manifest_of(store, checkpoint).uncommitted.values()
        blobs |= {name for entry in uncommitted for name in (entry.id, entry.raw)}
    store.sweep(trees, blobs)
    return max(before - size_of(folder), 0)
