"""The session's side of a landing: whether its work is whole, and making a commit of it."""

import os
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path

from cockpit_core.disk import write_whole
from cockpit_core.model.sessions import Worktree
from cockpit_core.workspace import checkpoints
from cockpit_core.workspace.checkouts import checked_out_at, git_folder, holds_files, is_checkout
from cockpit_core.workspace.commits import Committer
from cockpit_core.workspace.comparison import entries_at
from cockpit_core.workspace.git import NO_HOOKS, NOT_SPARSE, Git, GitError, listed
from cockpit_core.workspace.landed import has_work
from cockpit_core.workspace.landing import StuckError
from cockpit_core.workspace.leftovers import has_unpushed, uncommitted
from cockpit_core.workspace.records import SUBMODULE, Checkpoint
from cockpit_core.workspace.store import Store
from cockpit_core.workspace.survey import copy_index, reader
from cockpit_core.workspace.target import Target


@dataclass(frozen=True)
class Staged:
    """All of the work, before any hook has run."""

    head: str
    commit: str  # `head`, or one that nothing refers to, with the uncommitted files too
    files: Checkpoint
    folder: str  # where hooks run
    staging: Git | None = None  # holds the uncommitted files, if there are any
    merging: bool = False  # they conclude a merge that the agent began


class Source:
    def __init__(
        self, stores: Path, committer: Committer, worktree: Worktree, scratch: Path
    ) -> None:
        self._stores, self._worktree, self._scratch = stores, worktree, scratch
        self._committer, self._git = committer, committer.git
        self._own = self._git.within(worktree.path)

    def stage(self, target: Target) -> Staged:
        own = self._own
        if not is_checkout(own):
            tip = self._branch_tip()
            return Staged(tip, tip, Checkpoint(self._git.tree_of(tip)), self._git.folder)
        if (head := own.commit_of("HEAD")) is None:
            raise GitError(f"{own.folder} is on a branch with no commit. Switch it back first.")
        merging = own.commit_of("MERGE_HEAD")
        index = self._scratch / "index"
        staging = own.setting(NOT_SPARSE).using(GIT_INDEX_FILE=str(index))
        quiet = staging.setting(NO_HOOKS)
        nested = self._stage_everything(quiet, index, target, head).nested
        files = Checkpoint(quiet("write-tree"), nested=nested)
        if not merging and files.tree == own.tree_of(head):
            return Staged(head, head, files, own.folder)
        parents = [word for parent in (head, merging) if parent for word in ("-p", parent)]
        trial = own("commit-tree", "--no-gpg-sign", *parents, "-m", "trial", files.tree)
        return Staged(head, trial, files, own.folder, staging, bool(merging))

    @contextmanager
    def committed(self, staged: Staged, message: str, signed_from: Target | None) -> Iterator[str]:
        """The work as a real commit, which is taken back if the block fails."""
        own = self._own
        if staged.staging is None:
            yield self._signed(staged.head, signed_from)
            return
        own_index = git_folder(own.folder) / "index"
        with open(os.open(own_index, os.O_RDONLY | os.O_NOFOLLOW), "rb") as file:
            former_index, written = file.read(), os.fstat(file.fileno()).st_mtime_ns
        self._committer.commit_index(staged.staging, message)
        work = own("rev-parse", "HEAD")
        # The index alone, which now lags behind the commit.
        self._committer.on_branch(own).attempt("reset", "--quiet")
        try:
            yield (work := self._signed(work, signed_from))
        except (GitError, OSError) as error:
            # A commit that has concluded the agent's own merge stays, as does a stuck one.
            if not staged.merging and not isinstance(error, StuckError):
                back = ("update-ref", "-m", "the merge failed", "HEAD", staged.head, work)
                if self._committer.on_branch(own).attempt(*back).code == 0:
                    write_whole(own_index, former_index)  # git compares file times with its own
                    os.utime(own_index, ns=(written, written), follow_symlinks=False)
            raise

    def _signed(self, work: str, target: Target | None) -> str:
        """In its sandbox the agent had no key, so its commits are made again with a signature."""
        if target is None or (signed := self._committer.sign_all(work, target.tip)) == work:
            return work
        if is_checkout(self._own):
            self._committer.on_branch(self._own)("update-ref", "-m", "signed", "HEAD", signed, work)
        return signed

    def _stage_everything(self, staging: Git, index: Path, target: Target, head: str) -> Checkpoint:
        """Stage just what a checkpoint sees, so that the merge brings what the diff showed."""
        own = self._own
        store = Store.open(self._stores, own)
        now, found = checkpoints.take_with_survey(store)
        if found.unresolved:
            raise GitError(
                f"The worktree {own.folder} has unresolved conflicts in {listed(found.unresolved)}."
                " Resolve them there and `git add` them, then merge again."
            )
        if any(git_folder(own.folder).glob("rebase-*/")):
            raise GitError(f"A rebase is under way in {own.folder}. Finish it, then merge again.")
        if gaps := [gap for _, each in now.walk() for gap in each.gaps]:
            raise GitError(f"A merge would leave files behind. {' '.join(gaps[:5])}")
        self._check_branch(store, target, head)
        self._check_nested(store, target, now)
        special = copy_index(reader(own), index)
        suspects = found.suspects.keys()
        staging.update_index("--no-assume-unchanged", paths=suspects & special.assumed.keys())
        staging.update_index("--no-skip-worktree", paths=suspects & special.skipped.keys())
        present = entries_at(store, now, suspects).keys()
        staging.update_index("--force-remove", paths=suspects - present)
        staging.update_index("--add", "--replace", paths=[*sorted(present), *now.nested])
        return now

    def _check_branch(self, store: Store, target: Target, head: str) -> None:
        """The agent may have left commits on its branch and gone on to another."""
        branch = self._worktree.branch
        tip = self._git.commit_of(f"refs/heads/{branch}")
        if tip and not any(has_work(store, self._git, each, tip) for each in (head, target.tip)):
            raise GitError(
                f"{self._own.folder} has left its branch {branch}, whose commits a merge would "
                f"leave behind. Run `git merge {branch}` there, or delete that branch."
            )

    def _check_nested(self, store: Store, target: Target, now: Checkpoint) -> None:
        """A merge brings only the id of a submodule's commit, and none of its files."""
        links = entries_at(store, Checkpoint(now.tree), now.nested)
        known = entries_at(store, Checkpoint(target.tip), now.nested)
        for path, inner in now.nested.items():
            git = self._own.within(os.path.join(self._own.folder, path))
            if path not in links or links[path].mode != SUBMODULE:
                raise GitError(
                    f"{path}/ in {self._own.folder} is a git repository of its own, whose files a "
                    "merge would leave behind. Remove its .git folder, or ignore it."
                )
            if edits := uncommitted(store, git, inner):
                raise GitError(
                    f"The submodule {git.folder} has uncommitted changes, which a merge would "
                    f"leave behind: {listed(edits)}. Commit and push them there, then merge again."
                )
            theirs = self._git.within(os.path.join(self._git.folder, path))
            if links[path] != known.get(path) and has_unpushed(git, theirs, "HEAD"):
                raise GitError(
                    f"The submodule {git.folder} is at a commit that exists only there, which a "
                    "merge would leave behind. Push it, then merge again."
                )

    def _branch_tip(self) -> str:
        worktree = self._worktree
        if holds_files(worktree.path):
            raise GitError(
                f"{worktree.path} is no longer a git worktree, but holds files. Run "
                f"`git worktree repair` in {worktree.repository}, or move the files elsewhere."
            )
        if moved := checked_out_at(self._git, worktree.branch):
            store = Store.open(self._stores, self._git.within(moved))
            if edits := uncommitted(store, store.user, checkpoints.take(store)):
                raise GitError(
                    f"The branch {worktree.branch} is now checked out in {moved}, with uncommitted "
                    f"changes: {listed(edits)}. Commit them there, then merge again."
                )
        if tip := self._git.commit_of(f"refs/heads/{worktree.branch}"):
            return tip
        raise GitError(
            f"The worktree {worktree.path} and its branch {worktree.branch} have both been "
            "removed, so there is nothing to merge."
        )
