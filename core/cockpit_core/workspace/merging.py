"""Bring a worktree's work into its original branch, entirely or not at all, or push it.

The merge is first tried on commits that nothing refers to, so that most refusals come before any
hook runs. Then the real commits are made, and only then does the original branch move.
"""

import shlex
from collections.abc import Callable, Iterator
from contextlib import AbstractContextManager, contextmanager, suppress
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import Protocol

from msgspec.structs import replace

from cockpit_core.model.changes import Merged
from cockpit_core.model.hosts import PACK_BYTES, PackedWork
from cockpit_core.model.landing import FileStat, LandingPlan, PullRequest
from cockpit_core.model.sessions import Worktree
from cockpit_core.model.text import readable
from cockpit_core.views.landing import unchecked_note, unpushed_note
from cockpit_core.workspace import remotes
from cockpit_core.workspace.commits import Committer
from cockpit_core.workspace.comparison import compare
from cockpit_core.workspace.git import Git, GitError, listed, terminated
from cockpit_core.workspace.history import History
from cockpit_core.workspace.landed import fork_of, has_work
from cockpit_core.workspace.landing import Landing, StuckError
from cockpit_core.workspace.records import Change, Checkpoint, Step
from cockpit_core.workspace.source import Source, Staged
from cockpit_core.workspace.store import Store
from cockpit_core.workspace.target import Target

_UNCHANGED = "Nothing was changed."
_MOST_LISTED = 200  # files in a plan
_MOST_SUBJECTS = 50  # of the agent's commits, in a suggested message


@dataclass(frozen=True)
class Order:
    """What someone has asked to have landed."""

    subject: str = "Work of a subagent"  # begins the suggested message
    message: str = ""  # takes the place of the suggestion
    squash: bool = False
    verify: bool = True
    tree: str | None = None  # the files that they were shown
    objection: Callable[[str], str] = lambda _: ""  # why files with this id must not land
    check: str = ""  # the command that is run on the work's own files
    on_conflict: str = ""  # what to do then, if the work has no worktree here


class Work(Protocol):
    """Where the work comes from: a worktree's `Source`, or another machine."""

    def stage(self, target: Target) -> Staged: ...

    def committed(
        self, staged: Staged, message: str, signed_from: Target | None
    ) -> AbstractContextManager[str]: ...


@dataclass(frozen=True)
class Pushed:
    merged: Merged
    message: str
    tree: str
    route: remotes.Route


class Merge:
    def __init__(
        self,
        stores: Path,
        repository: Git,
        worktree: Worktree,
        session: str,
        scratch: Path,
        order: Order,
        source: Work | None = None,
    ) -> None:
        self._stores, self._worktree, self._order = stores, worktree, order
        scratch /= "commit"  # which hooks may write, unlike the rest of a landing's folder
        scratch.mkdir(exist_ok=True)
        self._committer = Committer(repository, scratch, order.verify)
        self._git = self._committer.git
        self._source = source or Source(stores, self._committer, worktree, scratch)
        self._store = Store.open(stores, self._git)
        self._history = History(self._store.folder, session)
        self._steps = self._history.steps()
        self._bases: dict[str, str] = {}  # by the work's commit

    def plan(self) -> LandingPlan:
        git, target = self._git, self._target
        staged = self._source.stage(target)
        tree, conflicts = self._combined(staged.commit)
        obstacle = ""
        if not conflicts and (incoming := self._incoming(tree)):
            try:
                target.check(self._stores, incoming, self._given)
            except GitError as error:
                obstacle = error.message
        work = staged.commit
        sides = (f"{self._base(work)}...{work}",) if conflicts else (target.tip, tree)
        files = _stats(git, *sides)
        route = remotes.route_of(git, target.branch)
        return LandingPlan(
            branch=readable(self._worktree.branch),
            base=readable(target.name),
            base_ref=readable(target.branch or target.tip[:12]),
            tree=staged.files.id,
            message=readable(self._suggestion(staged)),
            files=tuple(files[:_MOST_LISTED]),
            file_count=len(files),
            added=sum(each.added for each in files),
            removed=sum(each.removed for each in files),
            conflicts=tuple(map(readable, conflicts[:_MOST_LISTED])),
            obstacle=obstacle,
            behind=git.count(f"{staged.commit}..{target.tip}"),
            remote=readable(route.remote) if route else "",
            unpushed=remotes.unpushed(git, target.tip, staged.head) if route else 0,
        )

    def run(self, landing: Landing) -> Merged:
        """Merge commits, edits and untracked files."""
        order = self._order
        with _all_or_nothing():
            target = self._target
            staged = self._source.stage(target)
            incoming = self._incoming(self._without_conflicts(staged.commit))
            if incoming:
                self._admit(staged)
                target.check(self._stores, incoming, self._given)
            message = self._message(staged, for_all=order.squash)
            with self._source.committed(staged, message, None if order.squash else target) as work:
                if incoming:
                    self._admit_commit(staged, work)
                result, incoming = self._land(landing, staged, work, message)
        if result == target.tip:
            return Merged(readable(target.name), None, (), self._committer.output)
        with suppress(GitError, OSError):  # the merge has happened, whatever becomes of these
            step = Step(number=self._history.next_number(), kind="merge", branch=target.name)
            step.commit, step.changes = result, incoming
            step.squashed = work if order.squash and result != work else ""
            self._history.save(step)
        with suppress(GitError):
            if target.checkout:
                self._committer.after_merge(target.checkout, order.squash)
        files = tuple(readable(change.path) for change in incoming)
        is_combined = self._git.tree_of(result) != self._git.tree_of(work)
        notes = (unchecked_note(order.check, target.name),) if order.check and is_combined else ()
        return Merged(readable(target.name), result, files, self._committer.output, notes=notes)

    def push(self, before: PullRequest | None) -> Pushed:
        """Commit the work and push it. The commit stays even if the push fails."""
        git = self._git
        with _all_or_nothing():
            target = self._target
            route = remotes.require_route(git, target.branch)
            staged = self._source.stage(target)
            message = self._message(staged, for_all=True)
            tree, conflicts = self._combined(staged.commit)
            if not conflicts and not self._incoming(tree) and before is None:
                nothing = Merged(readable(target.name), None, ())
                return Pushed(nothing, message, staged.files.id, route)
            self._admit(staged)
            with self._source.committed(
                staged, self._message(staged, for_all=False), target
            ) as work:
                files_id = self._admit_commit(staged, work)
        notes = []
        if unpushed := remotes.unpushed(git, target.tip, work):
            notes.append(unpushed_note(unpushed, target.name))
        pushed, output = remotes.push(
            self._committer, staged.folder, route, self._worktree.branch, work, before
        )
        files = tuple(each.path for each in _stats(git, f"{target.tip}...{work}"))
        output = "\n".join(filter(None, (self._committer.output, output)))
        merged = Merged(readable(target.name), work, files, output, pushed, tuple(notes))
        return Pushed(merged, readable(message), files_id, route)

    def pack(self) -> PackedWork:
        """Commit the work, and pack the commits that the original branch lacks. They stay."""
        git = self._git
        with _all_or_nothing():
            target = self._target
            staged = self._source.stage(target)
            self._admit(staged)
            message = self._message(staged, for_all=True)
            with self._source.committed(
                staged, self._message(staged, for_all=False), target
            ) as work:
                files_id = self._admit_commit(staged, work)
                fork = git("merge-base", target.tip, work)
                if fork == work:  # it has been merged on this machine
                    fork = self._worktree.base_commit
                pack = _packed(git.within(staged.folder), work, fork)
        return PackedWork(
            commit=work,
            tree=files_id,
            fork=fork,
            base=readable(target.name),
            branch=readable(self._worktree.branch),
            repository=readable(self._worktree.repository),
            message=readable(message),
            pack=pack,
            output=self._committer.output,
        )

    @cached_property
    def _target(self) -> Target:
        return Target.of(self._git, self._worktree)

    @cached_property
    def _given(self) -> list[Change]:
        """The uncommitted changes that the worktree had before its first turn."""
        if not (first := self._steps[0].before if self._steps else None):
            return []
        with suppress(GitError):
            start = Checkpoint(self._worktree.base_commit)
            return compare(self._store, start, replace(first, nested={}))[0]
        return []

    def _base(self, work: str) -> str:
        """The target's tip, or a stand-in that also descends from the work last squashed into it.

        Without that, more work on the same lines would conflict with its own earlier version.
        """
        if work not in self._bases:
            git, base = self._git, self._target.tip
            fork = fork_of(self._store, git, base, [work], self._steps)
            if fork and not git.contains(base, fork.work):
                parents = ("-p", base, "-p", fork.work)
                base = git(
                    "commit-tree", "--no-gpg-sign", *parents, "-m", "base", git.tree_of(base)
                )
            self._bases[work] = base
        return self._bases[work]

    def _admit(self, staged: Staged) -> None:
        if self._order.tree not in (None, staged.files.id):
            raise GitError("The session's files have changed since they were shown. Look again.")
        if objection := self._order.objection(staged.files.id):
            raise GitError(objection)

    def _admit_commit(self, staged: Staged, work: str) -> str:
        """A hook, such as a formatter, may have committed other files than were admitted."""
        files = replace(staged.files, tree=self._git.tree_of(work))
        if objection := self._order.objection(files.id):
            raise GitError(f"A commit hook has changed the files. {objection}")
        return files.id

    def _land(
        self, landing: Landing, staged: Staged, work: str, message: str
    ) -> tuple[str, list[Change]]:
        git, target, order, branch = self._git, self._target, self._order, self._worktree.branch
        if git.contains(target.tip, work):
            return target.tip, []
        combined = self._without_conflicts(work)
        incoming = self._incoming(combined)
        if order.squash:
            is_ready = bool(staged.staging) and staged.head == target.tip and not staged.merging
        else:  # a message that someone wrote needs a commit to carry it
            is_ready = git.contains(work, target.tip) and bool(staged.staging or not order.message)
        if is_ready:
            result = work
        elif not incoming:  # it was squashed or picked into the branch already
            return target.tip, []
        else:
            parents = [target.tip] if order.squash else [target.tip, work]
            if not order.squash:
                self._committer.before_merge(self._base(work), work)
                if not order.message:
                    message = f"Merge branch '{branch}' into {target.name}\n"
            tree = git.tree_of(combined)
            result = self._committer.commit_tree(tree, parents, message, staged.folder)
        replaced = target.check(self._stores, incoming, self._given)
        target.advance(landing, result, incoming, replaced, f"merge {branch}")
        return result, incoming

    def _incoming(self, tree: str) -> list[Change]:
        changes, _ = compare(self._store, Checkpoint(self._target.tip), Checkpoint(tree))
        return changes

    def _combined(self, work: str) -> tuple[str, list[str]]:
        """The tree, or a commit of it, that holds both sides; or else the paths that conflict."""
        tip = self._target.tip
        if self._git.contains(work, tip):
            return work, []
        if self._git.contains(base := self._base(work), work):
            return tip, []
        tree, conflicts = self._committer.merged_tree(base, work)
        if conflicts and has_work(self._store, self._git, tip, work, self._steps):
            return tip, []  # it was squashed into the branch, which has built on it since
        return tree, conflicts

    def _without_conflicts(self, work: str) -> str:
        tree, conflicts = self._combined(work)
        if not conflicts:
            return tree
        target = self._target
        command = shlex.join(["git", "merge", target.branch or target.tip[:12]])
        advice = self._order.on_conflict or (
            f"Have the session commit, run `{command}` in {self._worktree.path} and resolve the "
            "conflicts; then merge again."
        )
        raise GitError(
            f"The work conflicts with {target.name} in {listed(conflicts, 100)}. {advice}"
        )

    def _message(self, staged: Staged, *, for_all: bool) -> str:
        """For all of the work, or for its uncommitted part."""
        text = self._order.message or (self._suggestion(staged) if for_all else self._order.subject)
        return (text.replace("\0", "").strip() or Order.subject) + "\n"

    def _suggestion(self, staged: Staged) -> str:
        options = ("--no-merges", "--no-show-signature", "--format=%B", f"-{_MOST_SUBJECTS}")
        found = self._git.records(
            "log", *options, f"{self._base(staged.head)}..{staged.head}", "--"
        )
        messages = [each.strip() for each in reversed(found) if each.strip()]
        if len(messages) == 1 and not staged.staging:
            return messages[0]
        subjects = dict.fromkeys(each.splitlines()[0] for each in messages)
        body = "".join(f"\n- {each}" for each in subjects if each != self._order.subject)
        return f"{self._order.subject}\n{body}".strip()


@contextmanager
def _all_or_nothing() -> Iterator[None]:
    try:
        yield
    except StuckError:
        raise
    except GitError as error:
        first, line_break, printed = error.message.partition("\n")
        raise GitError(f"{first} {_UNCHANGED}{line_break}{printed}") from None
    except OSError as error:
        raise GitError(f"Cannot merge: {error}. {_UNCHANGED}") from None


def _packed(git: Git, work: str, fork: str) -> bytes:
    advice = "Land it with --pr, or merge it on its host and pull."
    changed = git.records(
        "diff", "--name-only", "--no-renames", "--diff-filter=d", fork, work, "--"
    )
    found = git.records("check-attr", "--stdin", "filter", given=terminated(changed))
    if large := [path for path, kind in zip(found[::3], found[2::3], strict=True) if kind == "lfs"]:
        raise GitError(f"Git LFS keeps {listed(large, 5)}, whose contents cannot come. {advice}")
    pack = git.data("pack-objects", "--quiet", "--revs", "--stdout", given=f"{work}\n^{fork}\n")
    if len(pack) > PACK_BYTES:
        raise GitError(f"The work is over {PACK_BYTES >> 20} MiB, too large to bring. {advice}")
    return pack


def _stats(git: Git, *sides: str) -> list[FileStat]:
    """A binary file has no lines, and a renamed one goes by its new name."""
    options = ("--numstat", "--find-renames", "--no-ext-diff", "--no-textconv", "--no-relative")
    records, found = iter(git.records("diff", *options, *sides, "--")), []
    for record in records:
        added, removed, path = record.split("\t", 2)
        if not path:
            _, path = next(records), next(records)
        found.append(FileStat(readable(path), *(int(n.strip("-") or 0) for n in (added, removed))))
    return found
