"""Which files differ between two checkpoints, and what a checkpoint holds at a path."""

import os
import tempfile
from collections.abc import Collection, Iterator
from pathlib import Path

from cockpit_core.workspace.checkouts import parents_of
from cockpit_core.workspace.records import (
    SUBMODULE,
    Change,
    Checkpoint,
    Entry,
    Manifest,
    decode,
)
from cockpit_core.workspace.store import LARGEST_TEXT, Store

_MOST_NAMED = 200  # paths on one command line; for more, the whole tree is listed


def compare(store: Store, old: Checkpoint, new: Checkpoint) -> tuple[list[Change], list[str]]:
    """The changes, those inside submodules too, and a sentence on each part that is unknown."""
    store.borrow_for(old)
    store.borrow_for(new)
    gaps = [gap for side in (old, new) for _, each in side.walk() for gap in each.gaps]
    changes = sorted(_changes(store, old, new, "", gaps), key=lambda change: change.path)
    return changes, list(dict.fromkeys(gaps))


def entries_at(store: Store, checkpoint: Checkpoint, paths: Collection[str]) -> dict[str, Entry]:
    store.borrow_for(checkpoint)
    found = {}
    for prefix, each in checkpoint.walk():
        if not (wanted := {p.removeprefix(prefix) for p in paths if p.startswith(prefix)}):
            continue
        exact = manifest_of(store, each).uncommitted
        named = wanted if len(wanted) <= _MOST_NAMED else ()
        git = store.git.using(GIT_LITERAL_PATHSPECS="1")
        for record in git.records("ls-tree", "-r", each.tree, "--", *named):
            facts, path = record.split("\t", 1)
            if path in wanted:
                mode, _, name = facts.split()
                found[prefix + path] = exact.get(path) or Entry(mode, name)
    return found


def manifest_of(store: Store, checkpoint: Checkpoint) -> Manifest:
    return decode(store.read(checkpoint.manifest), Manifest) if checkpoint.manifest else Manifest()


class Ignored:
    """The paths that git ignored when a checkpoint was taken."""

    def __init__(self, store: Store, checkpoint: Checkpoint) -> None:
        self.paths = {
            prefix + path
            for prefix, each in checkpoint.walk()
            for path in manifest_of(store, each).ignored
        }

    def __contains__(self, path: str) -> bool:
        return path in self.paths or not self.paths.isdisjoint(parents_of(path))


def includes(store: Store, version: Entry | None, change: Change) -> bool:
    """Whether another version of a file has this change already, among others or alone."""
    old, new = change.old, change.new
    if version is None or new is None:
        return version is new
    if version.mode != new.mode and (old is None or old.mode != new.mode):
        return False
    if version.id == new.id:
        return True
    if old is None or version.id == old.id or not new.mode.startswith("100"):
        return False
    merged = merged_text(store, version, old, new)
    return merged is not None and store.id_of(merged) == version.id


def merged_text(
    store: Store, version: Entry | None, old: Entry | None, new: Entry | None
) -> bytes | None:
    """A version with the change from `old` to `new` made to it. None if they do not go together."""
    names = [side.id for side in (version, old, new) if side and side.mode.startswith("100")]
    sizes = store.sizes(names)
    if len(names) < 3 or any(sizes.get(name, LARGEST_TEXT + 1) > LARGEST_TEXT for name in names):
        return None
    with tempfile.TemporaryDirectory(dir=store.scratch) as folder:
        files = [os.path.join(folder, role) for role in ("version", "old", "new")]
        for file, name in zip(files, names, strict=True):
            Path(file).write_bytes(store.read(name))
        merged = store.git.attempt("merge-file", "--stdout", *files)
    return None if merged.code else merged.data


def parse_raw(records: list[str]) -> Iterator[Change]:
    """From `--raw -z` without renames."""
    for facts, path in zip(records[::2], records[1::2], strict=True):
        old_mode, new_mode, old, new, _ = facts.lstrip("\n:").split()
        yield Change(path, _entry(old_mode, old), _entry(new_mode, new))


def _entry(mode: str, name: str) -> Entry | None:
    return Entry(mode, name) if mode.strip("0") else None


def _changes(
    store: Store, old: Checkpoint, new: Checkpoint, prefix: str, gaps: list[str]
) -> Iterator[Change]:
    if old.tree != new.tree:
        before, after = manifest_of(store, old).uncommitted, manifest_of(store, new).uncommitted
        options = ("-r", "--raw", "--no-renames", "--ignore-submodules=none")
        for change in parse_raw(store.git.records("diff-tree", *options, old.tree, new.tree)):
            path = change.path
            yield Change(prefix + path, before.get(path, change.old), after.get(path, change.new))
    for path in sorted(old.nested.keys() | new.nested.keys()):
        first, second = _inside(store, old, path), _inside(store, new, path)
        if first and second:
            yield from _changes(store, first, second, f"{prefix}{path}/", gaps)
        else:
            gaps.append(f"The submodule {prefix}{path} lacks the commit to compare its files with.")


def _inside(store: Store, checkpoint: Checkpoint, path: str) -> Checkpoint | None:
    """A submodule that is not checked out stands for the commit that it points at."""
    if path in checkpoint.nested:
        return checkpoint.nested[path]
    entry = entries_at(store, Checkpoint(checkpoint.tree), [path]).get(path)
    if entry is None or entry.mode != SUBMODULE:
        return store.empty
    return Checkpoint(entry.id) if store.sizes([entry.id]) else None
