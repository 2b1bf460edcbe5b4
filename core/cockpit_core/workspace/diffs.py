"""A session's diff: of one turn, of all its turns in a shared checkout, or of its worktree."""

import os
from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path

from msgspec.structs import replace

from cockpit_core.model.changes import SessionDiff
from cockpit_core.model.sessions import Worktree
from cockpit_core.model.text import readable
from cockpit_core.workspace.checkouts import base_name, base_tip, require_repository
from cockpit_core.workspace.comparison import Ignored, compare, entries_at
from cockpit_core.workspace.git import Git
from cockpit_core.workspace.landed import Fork, conflicting, fork_of, has_had, not_in
from cockpit_core.workspace.patches import describe
from cockpit_core.workspace.records import Activity, Change, Checkpoint, Entry, Step, same
from cockpit_core.workspace.store import Store

_MOST_FILES = 20_000


@dataclass(frozen=True)
class Snapshot:
    """How the first store format recorded a session's work, without telling its turns apart."""

    tree: str | None  # the files before its first prompt
    objects: Path
    touched: Collection[str]  # absolute paths

    def paths(self, top: str) -> set[str]:
        inside = os.path.join(top, "")
        return {path.removeprefix(inside) for path in self.touched if path.startswith(inside)}


@dataclass(frozen=True)
class Known:
    """What the engine knows of a session's work, and its history does not."""

    running: tuple[int, Activity] | None = None  # the turn, and what it has done so far
    snapshot: Snapshot | None = None


@dataclass(frozen=True)
class Listing:
    """The changes of a diff, before their patches are made."""

    own: Sequence[Change]
    apart: Sequence[Change]  # perhaps someone else's
    gaps: Sequence[str]
    tree: str
    mixed: Collection[str] = ()  # paths that someone else has edited too
    merged_into: str = ""
    merged_as: str = ""
    past_turns: tuple[int, ...] = ()
    conflicting: Sequence[str] = ()

    def described(self, store: Store) -> SessionDiff:
        gaps = list(dict.fromkeys(self.gaps))
        for changes in (self.own, self.apart):
            if len(changes) > _MOST_FILES:
                gaps.append(f"Only the first {_MOST_FILES:,} of {len(changes):,} files are listed.")
        mixed = set(map(readable, self.mixed))
        files = describe(store, self.own[:_MOST_FILES])
        return SessionDiff(
            files=tuple(replace(each, mixed=each.path in mixed) for each in files),
            unattributed=tuple(describe(store, self.apart[:_MOST_FILES])),
            gaps=tuple(map(readable, gaps)),
            merged_into=self.merged_into,
            merged_as=self.merged_as,
            past_turns=self.past_turns,
            tree=self.tree,
            conflicting=tuple(map(readable, self.conflicting)),
        )


def of_session(
    store: Store,
    worktree: Worktree | None,
    env: Mapping[str, str],
    steps: list[Step],
    now: Checkpoint,
    snapshot: Snapshot | None,
) -> Listing:
    if worktree is None:
        return of_checkout(store, steps, now, snapshot)
    return of_worktree(store, require_repository(worktree, env), worktree, steps, now, snapshot)


def of_turn(store: Store, step: Step) -> Listing:
    for checkpoint in filter(None, (step.before, step.after)):
        store.borrow_for(checkpoint)
    tree = step.after.id if step.after else ""
    return Listing(step.changes, step.unattributed, step.gaps, tree)


def of_merges(steps: list[Step]) -> Listing | None:
    """What the cockpit's merges brought. None unless one of them followed all other changes."""
    changing = [step for step in steps if step.changes or step.unattributed]
    if not changing or not (last := changing[-1]).commit:
        return None
    changes = [change for step in changing if step.commit for change in step.changes]
    first = {change.path: change.old for change in reversed(changes)}
    latest = {change.path: change.new for change in changes}
    work = [Change(path, old, latest[path]) for path, old in sorted(first.items())]
    work = [change for change in work if not same(change.old, change.new)]
    return Listing(work, [], [], "", (), readable(last.branch), last.commit)


def of_checkout(
    store: Store, steps: list[Step], now: Checkpoint, snapshot: Snapshot | None
) -> Listing:
    """Each file that a turn changed, from how it was before that turn to how it is now."""
    first: dict[str, Entry | None] = {}
    if snapshot and snapshot.tree:
        paths = snapshot.paths(store.user.folder)
        held = entries_at(store, Checkpoint(snapshot.tree, str(snapshot.objects)), paths)
        first = {path: held.get(path) for path in paths}
    latest: dict[str, Entry | None] = {}
    doubted: dict[str, Entry | None] = {}
    mixed = set()
    for step in steps:
        for change in step.changes:
            first.setdefault(change.path, change.old)
            if not same(latest.get(change.path, change.old), change.old):
                mixed.add(change.path)
            latest[change.path] = change.new
        for change in step.unattributed:
            doubted.setdefault(change.path, change.old)
    current, ignored = entries_at(store, now, first.keys() | doubted.keys()), Ignored(store, now)
    mixed |= {path for path, entry in latest.items() if not same(entry, current.get(path))}

    def since(versions: dict[str, Entry | None]) -> list[Change]:
        return [
            Change(path, old, current.get(path))
            for path, old in sorted(versions.items())
            if not same(old, current.get(path)) and (path in current or path not in ignored)
        ]

    apart = since({path: old for path, old in doubted.items() if path not in first})
    gaps = [gap for step in steps for gap in step.gaps]
    gaps += [gap for _, each in now.walk() for gap in each.gaps]
    if snapshot and not snapshot.tree:
        gaps.append("Its turns from before the upgrade have no snapshot to compare with.")
    return Listing(since(first), apart, gaps, now.id, mixed)


def of_worktree(
    store: Store,
    repository: Git,
    worktree: Worktree,
    steps: list[Step],
    now: Checkpoint,
    snapshot: Snapshot | None,
) -> Listing:
    """What a merge would bring or, if that is nothing, the work that has been merged."""
    own, tip = store.user, base_tip(repository, worktree)
    heads = list(filter(None, map(own.commit_of, ("HEAD", "MERGE_HEAD"))))
    found = fork_of(store, own, tip, heads, steps) if tip and heads else None
    fork, since = found or Fork(worktree.base_commit, worktree.base_commit)
    work, gaps = compare(store, Checkpoint(fork), now)
    if tip is None:
        return Listing(work, [], gaps, now.id)
    pending = not_in(store, tip, work) if tip != fork else work
    if pending and not has_had(store, repository, since, tip, pending):
        clashes = conflicting(store, tip, pending) if tip != fork else []
        return Listing(pending, [], gaps, now.id, conflicting=clashes)
    merges = [step for step in steps if step.commit and repository.contains(tip, step.commit)]
    if not work and fork != worktree.base_commit:
        # The branch may have taken in other people's commits since it began.
        if merges and (brought := of_merges(steps)) and brought.merged_as == merges[-1].commit:
            return Listing(
                brought.own, [], gaps, now.id, (), brought.merged_into, merges[-1].commit
            )
        paths = {change.path for step in steps for change in (*step.changes, *step.unattributed)}
        paths |= snapshot.paths(own.folder) if snapshot else set()
        since_start, _ = compare(store, Checkpoint(worktree.base_commit), now)
        work = [change for change in since_start if change.path in paths or not steps]
    if not work:
        turns = tuple(
            step.turn for step in steps if step.kind == "turn" and step.turn and step.changes
        )
        return Listing(work, [], gaps, now.id, past_turns=turns)
    branch = readable(base_name(repository, worktree) or "HEAD")
    return Listing(work, [], gaps, now.id, (), branch, merges[-1].commit if merges else "")
