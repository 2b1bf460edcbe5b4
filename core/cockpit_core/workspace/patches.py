"""Turn changes into patches of bounded size. A file that has none says why."""

import re
import tempfile
from collections.abc import Iterator, Sequence
from typing import Literal

from cockpit_core.model.changes import FileChange
from cockpit_core.model.text import readable
from cockpit_core.workspace.records import SUBMODULE, Change, Entry
from cockpit_core.workspace.store import LARGEST_TEXT, Store

_PATCH_CHARACTERS = 4 * 2**20
_ALL_PATCHES_CHARACTERS = 16 * 2**20
_MOST_COMPARED = 256 * 2**20  # bytes of all versions together
_PATCH_START = re.compile(r"^(?=diff --git )", re.MULTILINE)
_LFS = re.compile(r"^[-+ ]version https://git-lfs\.github\.com/spec/v1\n[-+ ]oid ", re.MULTILINE)
_STATUSES: dict[str, Literal["added", "modified", "deleted", "renamed"]] = {
    "A": "added",
    "D": "deleted",
    "R": "renamed",
}


def describe(store: Store, changes: Sequence[Change]) -> list[FileChange]:
    """One for each change, in order of path; a deletion and an addition may be one renaming."""
    sides = (side for change in changes for side in (change.old, change.new) if side)
    sizes = store.sizes(side.id for side in sides if side.mode != SUBMODULE)

    def size(side: Entry | None) -> int:
        return sizes.get(side.id, LARGEST_TEXT + 1) if side and side.mode != SUBMODULE else 0

    files: list[Change] = []
    submodules: list[Change] = []
    room = _MOST_COMPARED
    for change in changes:
        largest = max(size(change.old), size(change.new))
        if largest <= min(LARGEST_TEXT, room):
            room -= 2 * largest
            is_submodule = any(side and side.mode == SUBMODULE for side in (change.old, change.new))
            (submodules if is_submodule else files).append(change)
    # Apart, since no tree can hold both a submodule and the files in it.
    found = [*_patched(store, files), *_patched(store, submodules)]
    shown = {path for each in found for path in (each.path, each.old_path)}
    found += [_unpatched(change) for change in changes if readable(change.path) not in shown]
    return sorted(found, key=lambda each: each.path)


def _unpatched(change: Change) -> FileChange:
    letter = "A" if change.old is None else "D" if change.new is None else "M"
    status = _STATUSES.get(letter, "modified")
    return FileChange(
        path=readable(change.path), status=status, added=0, removed=0, omitted="large"
    )


def _patched(store: Store, changes: list[Change]) -> Iterator[FileChange]:
    if not changes:
        return
    with tempfile.TemporaryDirectory(dir=store.scratch) as objects:
        git = store.git.using(GIT_OBJECT_DIRECTORY=objects)
        old = store.tree({each.path: each.old for each in changes if each.old}, git=git)
        new = store.tree({each.path: each.new for each in changes if each.new}, git=git)
        compared = ("-r", "-M", "--ignore-submodules=none", old, new)
        records = git.records("diff-tree", "--raw", "--numstat", *compared)
        patches = iter(_PATCH_START.split(git("diff-tree", "-p", *compared) + "\n")[1:])
    room = _ALL_PATCHES_CHARACTERS
    for letter, old_path, path, added, removed in _entries(records):
        # Git writes a file that became a link, or the reverse, as a deletion and an addition.
        whole = readable(next(patches) + (next(patches) if letter == "T" else ""))
        binary = added == "-" or (len(whole) < 2000 and _LFS.search(whole) is not None)
        patch = "" if binary else _bounded(whole, min(room, _PATCH_CHARACTERS))
        room = max(room - len(patch), 0)
        yield FileChange(
            path=readable(path),
            status=_STATUSES.get(letter, "modified"),
            added=0 if binary else int(added),
            removed=0 if binary else int(removed),
            patch=patch,
            old_path=readable(old_path),
            omitted="binary" if binary else "" if patch is whole else "cut",
        )


def _entries(records: list[str]) -> Iterator[tuple[str, str, str, str, str]]:
    """Status letter, former path, path, added and removed, from `--raw` and then `--numstat`."""
    remaining = iter(records)
    named: list[tuple[str, str, str]] = []
    index = 0
    for record in remaining:
        if record.startswith(":"):
            letter = record.split()[-1][0]
            named.append((letter, next(remaining) if letter == "R" else "", next(remaining)))
        else:
            added, removed, path = record.split("\t", 2)
            if not path:  # a rename, whose two names follow
                next(remaining), next(remaining)
            yield *named[index], added, removed
            index += 1


def _bounded(patch: str, limit: int) -> str:
    if len(patch) <= limit:
        return patch
    kept = patch[: patch.rfind("\n", 0, limit) + 1]
    left_out = patch.count("\n", len(kept))
    return f"{kept}\\ {left_out:,} more lines are left out\n"
