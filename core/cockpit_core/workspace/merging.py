"""Bring a worktree's work into its original branch, entirely or not at all.

The merge is first tried on commits that nothing refers to, so that most refusals come before any
hook runs. Then the real commits are made, and only then does the original branch move.
"""

import os
import shlex
import shutil
from contextlib import suppress
from pathlib import Path

from cockpit_core.model.changes import Merged
from cockpit_core.model.sessions import Worktree
from cockpit_core.model.text import readable
from cockpit_core.workspace import checkpoints
from cockpit_core.workspace.checkouts import checked_out_at, git_folder, holds_files, is_checkout
from cockpit_core.workspace.commits import Committer
from cockpit_core.workspace.comparison import compare, entries_at
from cockpit_core.workspace.git import NO_HOOKS, NOT_SPARSE, Git, GitError, listed
from cockpit_core.workspace.history import History
from cockpit_core.workspace.landed import has_work
from cockpit_core.workspace.landing import Landing, StuckError
from cockpit_core.workspace.leftovers import has_unpushed, uncommitted
from cockpit_core.workspace.records import SUBMODULE, Change, Checkpoint, Step
from cockpit_core.workspace.store import Store
from cockpit_core.workspace.survey import copy_index, reader
from cockpit_core.workspace.target import Target

_UNCHANGED = "Nothing was changed."


class Merge:
    def __init__(
        self, stores: Path, repository: Git, worktree: Worktree, landing: Landing, verify: bool
    ) -> None:
        self._stores, self._worktree, self._landing = stores, worktree, landing
        self._committer = Committer(repository, landing.folder, verify)
        self._git = self._committer.git
        self._own = self._git.within(worktree.path)
        self._store = Store.open(stores, self._git)

    def run(self, session: str, message: str) -> Merged:
        """Merge commits, edits and untracked files. `message` is for the uncommitted ones."""
        try:
            target = Target.of(self._git, self._worktree)
            if is_checkout(self._own):
                result, incoming = self._merge_worktree(target, message)
            else:
                result, incoming = self._land(target, self._branch_tip(), self._git.folder)
        except StuckError:
            raise
        except GitError as error:
            first, line_break, printed = error.message.partition("\n")
            raise GitError(f"{first} {_UNCHANGED}{line_break}{printed}") from None
        except OSError as error:
            raise GitError(f"Cannot merge: {error}. {_UNCHANGED}") from None
        if result == target.tip:
            return Merged(readable(target.name), None, (), self._committer.output)
        with suppress(GitError, OSError):  # the merge has happened, whatever becomes of these
            history = History(self._store.folder, session)
            step = Step(number=history.next_number(), kind="merge", branch=target.name)
            step.commit, step.changes = result, incoming
            history.save(step)
        with suppress(GitError):
            if target.checkout:
                self._committer.after_merge(target.checkout)
        files = tuple(readable(change.path) for change in incoming)
        return Merged(readable(target.name), result, files, self._committer.output)

    def _merge_worktree(self, target: Target, message: str) -> tuple[str, list[Change]]:
        own = self._own
        if (head := own.commit_of("HEAD")) is None:
            raise GitError(f"{own.folder} is on a branch with no commit. Switch it back first.")
        merging = own.commit_of("MERGE_HEAD")
        index = self._landing.folder / "index"
        staging = own.setting(NOT_SPARSE).using(GIT_INDEX_FILE=str(index))
        tree = self._stage_everything(staging.setting(NO_HOOKS), index, target, head)
        if not merging and tree == own("rev-parse", f"{head}^{{tree}}"):
            return self._land(target, head, own.folder)
        parents = [word for parent in (head, merging) if parent for word in ("-p", parent)]
        trial = own("commit-tree", "--no-gpg-sign", *parents, "-m", "trial", tree)
        target.check(self._stores, self._incoming(target, self._combined(target, trial)))
        own_index = git_folder(own.folder) / "index"
        former_index = Path(shutil.copy2(own_index, own_index.with_name("cockpit-former-index")))
        try:
            text = message.replace("\0", "").strip() or "Work of a subagent"
            self._committer.commit_index(staging, text + "\n")
            work = own("rev-parse", "HEAD")
            own.attempt("reset", "--quiet")  # the index alone, which now lags behind the commit
            try:
                return self._land(target, work, own.folder)
            except (GitError, OSError) as error:
                # A commit that has concluded the agent's own merge stays, as does a stuck one.
                if not merging and not isinstance(error, StuckError):
                    back = own.attempt("update-ref", "-m", "the merge failed", "HEAD", head, work)
                    if back.code == 0:
                        former_index.replace(own_index)
                raise
        finally:
            former_index.unlink(missing_ok=True)

    def _land(self, target: Target, work: str, folder: str) -> tuple[str, list[Change]]:
        git, branch = self._git, self._worktree.branch
        if git.contains(target.tip, work):
            return target.tip, []
        tree = self._combined(target, work)
        incoming = self._incoming(target, tree)
        if git.contains(work, target.tip):
            result = work
        elif not incoming:  # it was squashed or picked into the branch already
            return target.tip, []
        else:
            message = f"Merge branch '{branch}' into {target.name}\n"
            result = self._committer.commit_merge(tree, target.tip, work, message, folder)
        target.advance(self._stores, self._landing, result, incoming, f"merge {branch}")
        return result, incoming

    def _incoming(self, target: Target, tree: str) -> list[Change]:
        changes, _ = compare(self._store, Checkpoint(target.tip), Checkpoint(tree))
        return changes

    def _combined(self, target: Target, work: str) -> str:
        """The tree, or a commit of it, that holds both sides."""
        if self._git.contains(work, target.tip):
            return work
        tree, conflicts = self._committer.merged_tree(target.tip, work)
        if not conflicts:
            return tree
        if has_work(self._store, self._git, target.tip, work):
            return target.tip  # it was squashed into the branch, which has built on it since
        command = shlex.join(["git", "merge", target.branch or target.tip[:12]])
        raise GitError(
            f"The work conflicts with {target.name} in {listed(conflicts, 100)}. "
            f"Have the session commit, run `{command}` in {self._worktree.path} and resolve the "
            "conflicts; then merge again."
        )

    def _stage_everything(self, staging: Git, index: Path, target: Target, head: str) -> str:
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
        return staging("write-tree")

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
