"""The branch that a merge moves: what of the user's is in the way, and moving it with its files."""

from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import NamedTuple

from cockpit_core.model.sessions import Worktree
from cockpit_core.workspace import checkpoints, swap
from cockpit_core.workspace.checkouts import (
    base_name,
    base_tip,
    checked_out_at,
    git_folder,
    is_being_rebased,
    is_checkout,
    parents_of,
)
from cockpit_core.workspace.comparison import Ignored, compare, includes
from cockpit_core.workspace.git import NO_HOOKS, NOT_SPARSE, Git, GitError, listed, terminated
from cockpit_core.workspace.landing import Landing, obstacles
from cockpit_core.workspace.records import SUBMODULE, Change, Checkpoint, Entry, same
from cockpit_core.workspace.store import Store

_UNFINISHED = {"MERGE_HEAD": "merge", "CHERRY_PICK_HEAD": "cherry-pick", "REVERT_HEAD": "revert"}


class Replaced(NamedTuple):
    """What a merge replaces in the checkout."""

    marks: dict[str, str]  # of the files, by path; "" for one outside the sparse cone
    staged: list[str]  # the new index entries for paths that were staged, as `--index-info` lines


@dataclass(frozen=True)
class Target:
    repository: Git
    branch: str  # "" for a checkout that is on none
    tip: str
    checkout: Git | None  # where it is checked out

    @classmethod
    def of(cls, git: Git, worktree: Worktree) -> "Target":
        branch, tip = base_name(git, worktree), base_tip(git, worktree)
        if tip is None:
            raise GitError(
                f"The original branch {branch or 'HEAD'} no longer exists. Create it again, or "
                f"commit the work in {worktree.path} and run `git merge {worktree.branch}`."
            )
        if is_being_rebased(git, branch):
            raise GitError(f"{branch} is being rebased. Finish that, then merge again.")
        folder = checked_out_at(git, branch) if branch else worktree.repository
        if folder == worktree.path:
            raise GitError(
                f"The worktree {folder} has been switched to {branch} itself. "
                f"Run `git switch {worktree.branch}` there, then merge again."
            )
        return cls(git, branch, tip, git.within(folder) if folder else None)

    @property
    def name(self) -> str:
        return self.branch or "HEAD"

    def check(self, stores: Path, incoming: list[Change], given: Sequence[Change]) -> Replaced:
        """Refuse to overwrite anything uncommitted that the work lacks.

        `given` is what the work began with beyond its commit, as a fork of a dirty checkout does.
        """
        if self.checkout is None:
            self._check_later_checkout(stores, incoming)
            return Replaced({}, [])
        top = self.checkout.folder
        for name, act in _UNFINISHED.items():
            if self.checkout.commit_of(name):
                raise GitError(f"A {act} is under way in {top}. Finish it, then merge again.")
        before = {each.path: swap.mark(Path(top, each.path)) for each in incoming}
        store = Store.open(stores, self.checkout)
        now, found = checkpoints.take_with_survey(store)
        if found.unresolved:
            raise GitError(f"{top} has unresolved conflicts in {listed(found.unresolved)}.")
        edited, _ = compare(store, Checkpoint(self.tip), Checkpoint(now.tree))
        edits = {each.path: each for each in edited if _is_file(each.new or each.old)}
        begun_with = {each.path: each for each in given}
        marks = {each.path: before[each.path] for each in incoming if _is_file(each.old)}
        blocked, staged = set(), []
        for change in (
            each for each in incoming if each.path in edits or each.path in found.staged
        ):
            path, edit, index = change.path, edits.get(change.path), found.staged.get(change.path)
            if not (edit and _is_carried(store, edit, index, change, begun_with.get(path))):
                blocked.add(path)
                continue
            marks.pop(path, None)
            marks |= {path: before[path]} if edit.new else {}
            if index is not None:
                new = change.new or Entry("0", "0" * len(self.tip))
                staged.append(f"{new.mode} {new.id}\t{path}")
        for change in incoming:
            if change.new and not _is_file(change.old) and _is_file(change.new):
                blocked.update(obstacles(top, change.path, marks))
        if blocked:
            raise GitError(
                f"The merge would overwrite uncommitted changes in {top}: "
                f"{listed(sorted(blocked), 100)}. Commit them, move them or run `git stash -u`, "
                "then merge again."
            )
        return Replaced(marks, staged)

    def advance(
        self, landing: Landing, result: str, incoming: list[Change], replaced: Replaced, reason: str
    ) -> None:
        marks = replaced.marks
        ref = f"refs/heads/{self.branch}" if self.branch else "HEAD"
        if self.checkout is None:
            self.repository("update-ref", "-m", reason, ref, result, self.tip)
            return
        top = self.checkout.folder
        stage = landing.stage_in(top)
        # A committed file that is not on disk is outside the sparse cone, and stays so.
        wanted = [c.path for c in incoming if _is_file(c.new) and marks.get(c.path) != ""]
        self._write(self.checkout, landing, result, wanted, stage / "new")
        plan = swap.Plan(
            top,
            str(stage),
            old={path: mark for path, mark in marks.items() if mark},
            new={path: swap.mark(stage / "new" / path) for path in wanted},
            folders=[each.path for each in incoming if each.new and not _is_file(each.new)],
            git_folder=str(git_folder(top)),
            ref=ref,
            base=self.tip,
            result=result,
            reason=reason,
            staged=replaced.staged,
        )
        landing.swap(plan, self.checkout.env)
        self.checkout.attempt("update-ref", "ORIG_HEAD", self.tip)
        self.checkout.attempt("update-index", "-q", "--refresh")

    def _write(self, git: Git, landing: Landing, commit: str, paths: list[str], into: Path) -> None:
        """In an empty working tree, git takes line endings and filters from the commit itself."""
        there = git.using(GIT_DIR=str(git_folder(git.folder)), GIT_WORK_TREE=str(into))
        with there.setting(NO_HOOKS | NOT_SPARSE).private_index(landing.folder) as staging:
            staging("read-tree", "--no-recurse-submodules", commit)
            staging.within(into)("checkout-index", "-z", "--stdin", given=terminated(paths))

    def _check_later_checkout(self, stores: Path, incoming: list[Change]) -> None:
        """Git replaces ignored files without a word when the user returns to the branch."""
        if not is_checkout(self.repository):
            return
        top = self.repository.folder
        added = [each.path for each in incoming if each.old is None and _is_file(each.new)]
        if not (there := [each for path in added for each in obstacles(top, path, ())]):
            return
        store = Store.open(stores, self.repository)
        ignored = Ignored(store, checkpoints.take(store))
        names = {
            next((each for each in parents_of(path) if each in added), path)
            for path in there
            if path in ignored
        }
        if names:
            raise GitError(
                f"Checking out {self.name} after this merge would destroy ignored files in {top}: "
                f"{listed(sorted(names))}. Remove those paths from the session's work, or move "
                "your files."
            )


def _is_carried(
    store: Store, edit: Change, index: str | None, coming: Change, given: Change | None
) -> bool:
    """Whether the work holds the user's uncommitted `edit`, or has gone on from it.

    `index` is the id of the version that they have staged, if any.
    """
    if not _is_file(coming.new or coming.old):
        return False
    if index and index.strip("0") and index != (edit.new and edit.new.id):
        return False  # a third version, which exists only in the index
    if given and same(given.old, edit.old) and same(given.new, edit.new):
        return edit.new is None or bool(store.sizes([edit.new.raw or edit.new.id]))  # to undo
    return includes(store, coming.new, edit)


def _is_file(entry: Entry | None) -> bool:
    return entry is not None and entry.mode != SUBMODULE
