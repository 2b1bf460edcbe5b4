"""Whether a branch has some work already, though not its commits: after a squash or a rebase."""

from collections import defaultdict
from collections.abc import Sequence
from functools import cache
from itertools import dropwhile, islice, pairwise
from typing import NamedTuple

from cockpit_core.workspace.comparison import compare, entries_at, includes, merged_text, parse_raw
from cockpit_core.workspace.git import Git, terminated
from cockpit_core.workspace.records import SUBMODULE, Change, Checkpoint, Entry, Step, same
from cockpit_core.workspace.store import Store

_RAW = ("--stdin", "-r", "--raw", "--no-renames")
_MOST_COMMITS = 2000
_MOST_CONFLICTS = 100
_MOST_VERSIONS = 10  # of one file, from the oldest, that are tried by merging


class Fork(NamedTuple):
    work: str  # the last of the work's commits that the branch has, or has the changes of
    branch: str  # the branch's own commits after this one may have brought more of it


def not_in(store: Store, commit: str, changes: list[Change]) -> list[Change]:
    held = entries_at(store, Checkpoint(commit), [change.path for change in changes])
    return [change for change in changes if not includes(store, held.get(change.path), change)]


def conflicting(store: Store, commit: str, changes: list[Change]) -> list[str]:
    """The files in which both sides have changed the same lines.

    Only a real merge can tell of a file that one side has removed, since that may be a rename, and
    of one that has a merge driver.
    """
    held = entries_at(store, Checkpoint(commit), [change.path for change in changes])

    def clashes(change: Change) -> bool:
        versions = [each for each in (held.get(change.path), change.old, change.new) if each]
        if change.path not in held or not change.new or change.new.mode == SUBMODULE:
            return False
        all_differ = len({each.id for each in versions}) == len(versions)
        return all_differ and merged_text(store, versions[0], change.old, change.new) is None

    if not (paths := [change.path for change in islice(filter(clashes, changes), _MOST_CONFLICTS)]):
        return []
    found = store.user.records("check-attr", "--stdin", "merge", given=terminated(paths))
    drivers = zip(found[::3], found[2::3], strict=True)
    return [path for path, driver in drivers if driver in ("unspecified", "set", "unset")]


def has_had(store: Store, git: Git, fork: str, tip: str, changes: list[Change]) -> bool:
    """Whether each change came into the branch after `fork`, and was built on, not reverted."""
    paths = [change.path for change in changes]
    held = entries_at(store, Checkpoint(tip), paths)
    if any(same(held.get(change.path), change.old) for change in changes):
        return False
    versions, at_fork = _versions(store, git, fork, tip), entries_at(store, Checkpoint(fork), paths)

    def came(change: Change) -> bool:
        later, earlier = versions[change.path], at_fork.get(change.path)
        if not same(earlier, change.old):  # it follows a squash, and so must its version
            squashed = Change(change.path, earlier, change.old)
            later = list(dropwhile(lambda each: not includes(store, each, squashed), later))
        return any(same(each, change.new) for each in later) or any(
            includes(store, each, change) for each in later[:_MOST_VERSIONS]
        )

    return all(map(came, changes))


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
    return fork._replace(work=_last_copied(store, git, tip, fork, heads[0]))


def _last_copied(store: Store, git: Git, tip: str, fork: Fork, head: str) -> str:
    """The last commit up to `head` as of which the branch has, or has built on, each touched file.

    It finds a squash that someone made without the cockpit.
    """
    if not (made := _commits_to(store, git, fork.work, head)):
        return fork.work
    first = {change.path: change.old for _, changes in reversed(made) for change in changes}
    held = entries_at(store, Checkpoint(tip), first)
    versions = cache(lambda: _versions(store, git, fork.branch, tip))

    def is_copied(change: Change) -> bool:
        now, whole = held.get(change.path), Change(change.path, first[change.path], change.new)
        if same(now, change.new) or same(now, whole.old):
            return same(now, change.new)
        if same(whole.old, whole.new):  # any version from before the squash would seem to have it
            return includes(store, now, change)
        return any(
            includes(store, each, whole) and includes(store, each, change)
            for each in (now, *versions()[change.path][:_MOST_VERSIONS])
        )

    found, brought = fork.work, False
    lacking: set[str] = set()
    for commit, changes in made:
        for change in changes:
            if is_copied(change):
                lacking.discard(change.path)
                brought |= not same(first[change.path], change.new)
            else:
                lacking.add(change.path)
        if brought and not lacking:
            found = commit
    return found


def _commits_to(store: Store, git: Git, start: str, head: str) -> list[tuple[str, list[Change]]]:
    """Each commit after `start`, with how it differs from the one listed before it."""
    order = ("--reverse", "--topo-order", "--ancestry-path")
    commits = git("rev-list", *order, f"{start}..{head}", "--").split()[:_MOST_COMMITS]
    given = "".join(f"{new} {old}\n" for old, new in pairwise([start, *commits]))
    records = iter(store.git.records("diff-tree", *_RAW, given=given) if commits else ())
    made: list[tuple[str, list[Change]]] = []
    for record in records:
        if record.startswith(":"):
            made[-1][1].extend(parse_raw([record, next(records)]))
        else:
            made.append((record, []))
    return made


def _versions(store: Store, git: Git, fork: str, tip: str) -> defaultdict[str, list[Entry | None]]:
    """What each file has been in the branch since `fork`, oldest first."""
    commits = git("rev-list", "--reverse", "--no-merges", f"{fork}..{tip}", "--").split()
    given = "".join(f"{commit}\n" for commit in commits[:_MOST_COMMITS])
    versions: defaultdict[str, list[Entry | None]] = defaultdict(list)
    for change in parse_raw(store.git.records("diff-tree", *_RAW, "--no-commit-id", given=given)):
        versions[change.path].append(change.new)
    return versions
