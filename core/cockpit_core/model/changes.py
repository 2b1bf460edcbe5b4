"""What a session has done to files, and what a merge or an undo did about it."""

from typing import Literal

import msgspec
from msgspec import Struct

from cockpit_core.model.landing import PullRequest
from cockpit_core.model.loose import Json, as_dict


class FileChange(Struct, frozen=True, kw_only=True):
    path: str  # relative to the repository
    status: Literal["added", "modified", "deleted", "renamed"]
    added: int
    removed: int
    patch: str = ""  # unified
    old_path: str = ""  # of a renamed file
    omitted: Literal["", "binary", "large", "cut"] = ""  # why the patch is missing or incomplete
    mixed: bool = False  # someone else has edited it too, and the patch includes that
    conflict: bool = False  # another live session has edited it too


class SessionDiff(Struct, frozen=True, kw_only=True):
    files: tuple[FileChange, ...]
    unattributed: tuple[FileChange, ...] = ()  # changed during a turn, perhaps by someone else
    gaps: tuple[str, ...] = ()  # a sentence on each thing that may be missing; none if it is whole
    merged_into: str = ""  # the branch that has all of `files` already
    merged_as: str = ""  # the commit, if the cockpit made it
    past_turns: tuple[int, ...] = ()  # with no `files`: turns whose changes are gone again
    tree: str = ""  # names the exact files that the diff leads to
    conflicting: tuple[str, ...] = ()  # the original branch has changed the same lines of these


class TurnFiles(Struct, frozen=True, kw_only=True, omit_defaults=True):
    """What a turn changed, as its item and its result say it."""

    turn: int | None = None  # its number within the session, if it has checkpoints
    changed_files: tuple[str, ...] | None = None  # None: unknown
    changed_count: int | None = None  # more than are listed, if the list is cut
    unattributed_files: tuple[str, ...] = ()
    changes_note: str = ""  # why the lists are unknown, or may lack something

    def as_data(self) -> Json:
        return as_dict(msgspec.json.decode(msgspec.json.encode(self)))

    def followed_by(self, later: "TurnFiles") -> "TurnFiles":
        """For two turns that share one result."""
        files = tuple(sorted({*(self.changed_files or ()), *(later.changed_files or ())}))
        is_known = bool(files) or None not in (self.changed_files, later.changed_files)
        count = max(len(files), self.changed_count or 0, later.changed_count or 0)
        return TurnFiles(
            turn=later.turn if later.changed_files else self.turn,
            changed_files=files if is_known else None,
            changed_count=count if is_known else None,
            unattributed_files=tuple(sorted({*self.unattributed_files, *later.unattributed_files})),
            changes_note=f"{self.changes_note} {later.changes_note}".strip(),
        )


class Merged(Struct, frozen=True):
    branch: str
    commit: str | None  # None when there was nothing to bring
    files: tuple[str, ...]
    output: str = ""  # what hooks printed
    pull_request: PullRequest | None = None  # then `commit` was pushed, and `branch` is unchanged
    notes: tuple[str, ...] = ()


class Restored(Struct, frozen=True):
    path: str
    action: Literal["restore", "remove", "recreate"]


class Kept(Struct, frozen=True):
    """A file that an undo leaves as it is."""

    path: str
    reason: str


class Undone(Struct, frozen=True, kw_only=True):
    """What an undo did, or in a preview would do."""

    turn: int
    redo: bool  # it takes back an undo, and so brings the turn's changes back
    files: tuple[Restored, ...]
    kept: tuple[Kept, ...]
    gaps: tuple[str, ...] = ()
    plan: str = ""  # give it back to be sure of doing just what the preview showed
    applied: bool = False
