"""Whether a branch has some work already, though not its commits: after a squash or a rebase."""

from collections import defaultdict
from collections.abc import Sequence
from itertools import pairwise
from typing import NamedTuple

from cockpit_core.workspace.comparison import compare, entries_at, includes, parse_raw
from cockpit_core.workspace.git import Git
from cockpit_core.workspace.records import Change, Checkpoint, Entry, Step, same
from cockpit_core.workspace.store import Store

_MOST_COMMITS = 2000
_MOST_VERSIONS = 10  # of one file, from the oldest, that are tried by merging


class Fork(NamedTuple):
    work: str  # the last of the work's commits that the branch has, or has the changes of
    branch: str  # the branch's own commits after this one may have brought more of it


def not_in(store: Store, commit: str, changes: list[Change]) -> list[Change]:
    held = entries_at(store, Checkpoint(commit), [change.path for change in changes])
    return [change for change in changes if not includes(store, held.get(change.path), change)]


def has_had(store: Store, git: Git, fork: str, tip: str, changes: list[Change]) -> bool:
    """Whether each change came into the branch after `fork`, and was built on, not reverted."""
    held = entries_at(store, Checkpoint(tip), [change.path for change in changes])
    if any(same(held.get(change.path), change.old) for change in changes):
        return False
    commits = git("rev-list", "--reverse", "--no-merges", f"{fork}..{tip}", "--").split()
    given = "".join(f"{commit}\n" for commit in commits[:_MOST_COMMITS])
    options = ("--stdin", "--no-commit-id", "-r", "--raw", "--no-renames")
    versions: defaultdict[str, list[Entry | None]] = defaultdict(list)
    for change in parse_raw(store.git.records("diff-tree", *options, given=given)):
        versions[change.path].append(change.new)
    return all(
        any(same(version, change.new) for version in versions[change.path])
        or any(includes(store, each, change) for each in versions[change.path][:_MOST_VERSIONS])
        for change in changes
    )


def has_work(store: Store, git: Git, tip: str, commit: str, steps: Sequence[Step] = ()) -> bool:
    """Whether `tip` has the commit, or all that it changed."""
    fork = fork_of(store, git, tip, [commit], steps)
    if fork is None or fork.work == commit:
        return fork is not None
    changes, _ = compare(store, Checkpoint(fork.work), Checkpoint(commit))
    if not changes:
        return False  # its commits cancel out, and what they held is nowhere else
    pending = not_in(store, tip, changes)
    return not pending or has_had(store, git, fork.branch, tip, pending)


def fork_of(
    store: Store, git: Git, tip: str, heads: Sequence[str], steps: Sequence[Step]
) -> Fork | None:
    """Git's merge base, or a later commit up to which the work was squashed into `tip`.

    Measured from the merge base alone, work that takes back what was squashed looks like none.
    """
    if (base := git.ask("merge-base", tip, *heads)) is None:
        return None
    fork = Fork(base, base)
    if base in (tip, heads[0]):
        return fork
    for step in reversed(steps):
        if step.squashed and git.commit_of(step.squashed) and git.contains(tip, step.commit):
            shared = git.ask("merge-base", step.squashed, *heads)
            if shared and shared != base and git.contains(shared, base):
                fork = Fork(shared, step.commit)
            break
    return fork._replace(work=_last_copied(store, git, tip, fork.work, heads[0]))


def _last_copied(store: Store, git: Git, tip: str, start: str, head: str) -> str:
    """The last commit from `start` to `head` as of which `tip` has each touched file exactly.

    It finds a squash that someone made without the cockpit.
    """
    order = ("--reverse", "--topo-order", "--ancestry-path")
    commits = git("rev-list", *order, f"{start}..{head}", "--").split()[:_MOST_COMMITS]
    if not commits:
        return start
    given = "".join(f"{new} {old}\n" for old, new in pairwise([start, *commits]))
    options = ("--stdin", "-r", "--raw", "--no-renames")
    records = iter(store.git.records("diff-tree", *options, given=given))
    made: list[tuple[str, list[Change]]] = []
    for record in records:
        if record.startswith(":"):
            made[-1][1].extend(parse_raw([record, next(records)]))
        else:
            made.append((record, []))
    first = {change.path: change.old for _, changes in reversed(made) for change in changes}
    held = entries_at(store, Checkpoint(tip), first)
    found, brought = start, False
    differing: set[str] = set()
    for commit, changes in made:
        for change in changes:
            is_held = same(held.get(change.path), change.new)
            (differing.discard if is_held else differing.add)(change.path)
            brought |= is_held and not same(first[change.path], change.new)
        if brought and not differing:
            found = commit
    return found
