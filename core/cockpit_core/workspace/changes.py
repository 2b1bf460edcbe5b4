"""What changed in a working tree, from snapshots that leave the user's repository as it was.

A snapshot is a git tree. It is staged through a copy of the index, and its new objects go to
the session's scratch folder, which borrows the repository's own as an alternate.
"""

import os
import re
import time
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path
from typing import Literal

from cockpit_core.config.text_files import FileError, write_atomically
from cockpit_core.model.results import FileChange
from cockpit_core.model.text import readable
from cockpit_core.workspace.git import Git, GitError, GitTimeoutError

SNAPSHOT_SECONDS = 5.0
_REST_SECONDS = 600  # after a snapshot that was too slow, so that not every turn waits for one
_READ_SECONDS = 60.0
_PATCH_CHARACTERS = 4 * 2**20
_ALL_PATCHES_CHARACTERS = 24 * 2**20

_PATCH_START = re.compile(r"^(?=diff --git )", re.MULTILINE)
_STATUSES: dict[str, Literal["added", "modified", "deleted", "renamed"]] = {
    "A": "added",
    "D": "deleted",
    "R": "renamed",
}


def repository_of(cwd: str) -> str | None:
    """The top of the checkout that holds `cwd`."""
    folder = Path(os.path.realpath(cwd))
    for candidate in (folder, *folder.parents):
        if os.path.isfile(candidate / ".git") or os.path.isfile(candidate / ".git" / "HEAD"):
            return str(candidate)
    return None


def snapshot(cwd: str, scratch: Path) -> str | None:
    """An id of the working tree as it is now; None outside a repository, or if it is too slow."""
    too_slow = scratch / "too-slow"
    with suppress(OSError):
        if time.time() - too_slow.stat().st_mtime < _REST_SECONDS:
            return None
    try:
        return _write_tree(cwd, scratch, SNAPSHOT_SECONDS)
    except GitTimeoutError:
        with suppress(OSError):
            too_slow.touch()
    except (GitError, FileError, OSError):
        pass
    return None


def changed_paths(cwd: str, scratch: Path, before: str, after: str) -> tuple[str, ...]:
    """Absolute paths that differ between two snapshots; both names of a renamed file."""
    if before == after:
        return ()
    git = _borrowing(cwd, scratch)
    paths = git.records("diff-tree", "-r", "--name-only", before, after)
    return tuple(readable(os.path.join(git.folder, path)) for path in paths)


def file_changes(cwd: str, scratch: Path, before: str) -> list[FileChange]:
    """Every change from a snapshot to now, with its patch."""
    try:
        after = _write_tree(cwd, scratch, _READ_SECONDS)
    except OSError as error:
        raise GitError(f"Cannot read the changes in {cwd}: {error}.") from None
    git = _borrowing(cwd, scratch)
    compared = ("-r", "-M", before, after)
    records = git.records("diff-tree", "--raw", "--numstat", *compared)
    patches = iter(_PATCH_START.split(git("diff-tree", "-p", *compared) + "\n")[1:])
    changes = []
    room = _ALL_PATCHES_CHARACTERS
    for letter, path, added, removed in _entries(records):
        # Git writes a file that became a link, or the reverse, as a deletion and an addition.
        patch = next(patches, "") + (next(patches, "") if letter == "T" else "")
        if letter == "D" and os.path.isfile(os.path.join(git.folder, path)):
            continue  # it is still there, and git has been told to ignore it
        binary = added == "-"
        patch = "" if binary else _bounded(readable(patch), min(room, _PATCH_CHARACTERS))
        room = max(room - len(patch), 0)
        change = FileChange(
            path=readable(path),
            status=_STATUSES.get(letter, "modified"),
            added=0 if binary else int(added),
            removed=0 if binary else int(removed),
            patch=patch,
        )
        changes.append(change)
    return changes


def _checkout(cwd: str, timeout: float) -> Git:
    top = repository_of(cwd)
    if top is None or not os.path.isdir(cwd):
        raise GitError(f"{cwd} is gone or is not in a git repository, so its changes are unknown.")
    return Git.at(top, os.environ, timeout)


def _borrowing(cwd: str, scratch: Path, timeout: float = _READ_SECONDS) -> Git:
    return _checkout(cwd, timeout).using(GIT_OBJECT_DIRECTORY=str(scratch / "objects"))


def _write_tree(cwd: str, scratch: Path, timeout: float) -> str:
    checkout = _checkout(cwd, timeout)
    alternates = scratch / "objects" / "info" / "alternates"
    if not alternates.exists():
        # Each whole or absent, since another snapshot may be reading them. Latin-1 keeps any bytes.
        objects = os.fsencode(checkout.own_path("objects")).decode("latin-1")
        write_atomically(scratch / ".gitignore", "*\n")  # the home may lie inside the repository
        write_atomically(alternates, f"{objects}\n", encoding="latin-1")
    borrowing = _borrowing(cwd, scratch, timeout)
    with borrowing.private_index(checkout.own_path("index"), scratch) as git:
        # An unreadable file or an empty nested repository must not hide every other change.
        staged = git.attempt("-c", "core.hooksPath=/dev/null", "add", "--all", "--ignore-errors")
        if staged.code not in (0, 1):
            raise GitError(f"Cannot read the changes in {git.folder}: {staged.complaint}")
        return git("-c", "core.hooksPath=/dev/null", "write-tree")


def _entries(records: list[str]) -> Iterator[tuple[str, str, str, str]]:
    """Status letter, path, added and removed, from `--raw` records followed by `--numstat`'s."""
    remaining = iter(records)
    named: list[tuple[str, str]] = []
    index = 0
    for record in remaining:
        if record.startswith(":"):
            letter = record.split()[-1][0]
            if letter == "R":
                next(remaining)
            named.append((letter, next(remaining)))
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
