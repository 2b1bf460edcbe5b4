"""Whether a branch has some work already, though not its commits: after a squash or a rebase."""

from collections import defaultdict

from cockpit_core.workspace.comparison import compare, entries_at, includes, parse_raw
from cockpit_core.workspace.git import Git
from cockpit_core.workspace.records import Change, Checkpoint, Entry, same
from cockpit_core.workspace.store import Store

_MOST_COMMITS = 2000
_MOST_VERSIONS = 10  # of one file, from the oldest, that are tried by merging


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


def has_work(store: Store, git: Git, tip: str, commit: str) -> bool:
    """Whether `tip` has the commit, or all that it changed."""
    fork = git.ask("merge-base", tip, commit)
    if fork in (None, commit):
        return fork is not None
    assert fork
    changes, _ = compare(store, Checkpoint(fork), Checkpoint(commit))
    if not changes:
        return False  # its commits cancel out, and what they held is nowhere else
    pending = not_in(store, tip, changes)
    return not pending or has_had(store, git, fork, tip, pending)
