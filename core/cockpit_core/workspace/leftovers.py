"""What exists only in a worktree, and would be lost with it."""

import filecmp
import os
import re
import stat
from collections.abc import Iterator, Mapping
from contextlib import suppress
from pathlib import Path

from cockpit_core.disk import write_whole
from cockpit_core.model.sessions import Worktree
from cockpit_core.model.text import readable
from cockpit_core.views.figures import plural
from cockpit_core.workspace import checkpoints
from cockpit_core.workspace.checkouts import (
    base_name,
    base_tip,
    find_repository,
    git_folder,
    has_git,
    holds_files,
    is_checkout,
)
from cockpit_core.workspace.comparison import Ignored, compare
from cockpit_core.workspace.git import Git, listed
from cockpit_core.workspace.history import History
from cockpit_core.workspace.landed import has_work, not_in
from cockpit_core.workspace.records import Checkpoint, decode, encode
from cockpit_core.workspace.store import Store
from cockpit_core.workspace.survey import reader
from cockpit_core.workspace.swap import mark

# What tools make again by themselves. Not `build` or `dist`, where people keep results too.
CACHES = frozenset(
    (
        *("node_modules", "bower_components", ".pnpm-store", ".npm", ".eslintcache", ".turbo"),
        *(".next", ".nuxt", ".svelte-kit", ".parcel-cache", ".vite", ".angular", ".nyc_output"),
        *("__pycache__", ".pytest_cache", ".mypy_cache", ".ruff_cache", ".hypothesis", ".tox"),
        *(".nox", ".venv", ".eggs", ".coverage", "htmlcov", ".gradle", ".dart_tool", ".zig-cache"),
        *(".stack-work", "CMakeFiles", ".ccache", ".sass-cache", ".DS_Store", "Thumbs.db"),
    )
)
_CACHE_ENDINGS = (".pyc", ".pyo", ".o", ".class", ".egg-info", ".tsbuildinfo")
_CACHE_TAGS = ("CACHEDIR.TAG", "pyvenv.cfg")
_BROUGHT = "cockpit-brought"  # in the worktree's git folder, so that it goes when that does


def note_brought(stores: Path, worktree: Worktree, env: Mapping[str, str]) -> None:
    """The ignored files that are there now came with set-up, and are no loss while unchanged."""
    store = Store.open(stores, Git.at(worktree.path, env))
    files = _ignored_files(store, checkpoints.take(store))
    marks = {path: mark(Path(worktree.path, path)) for path in files}
    write_whole(git_folder(worktree.path) / _BROUGHT, encode(marks))


def note_copied(worktree: Worktree, paths: list[str]) -> None:
    marks = {path: mark(Path(worktree.path, path)) for path in paths}
    write_whole(git_folder(worktree.path) / _BROUGHT, encode(_brought(worktree) | marks))


def is_noted(worktree: Worktree) -> bool:
    return (git_folder(worktree.path) / _BROUGHT).exists()


def is_cache(path: str) -> bool:
    return not CACHES.isdisjoint(path.split("/")) or path.rstrip("/").endswith(_CACHE_ENDINGS)


def leftovers(
    stores: Path, worktree: Worktree, env: Mapping[str, str], safe: str = "", session: str = ""
) -> str:
    """A sentence on what removing the worktree would discard, or "" if that is nothing.

    `safe` is a commit that is kept elsewhere. `session` names the history that tells of squashes.
    """
    own, git = Git.at(worktree.path, env), find_repository(worktree, env)
    usable = is_checkout(own)
    found: list[str] = []
    if git:
        found += _in_commits(
            Store.open(stores, git), worktree, own if usable else None, safe, session
        )
    if git and usable:
        found += _in_files(Store.open(stores, own), git, worktree)
    elif holds_files(worktree.path):
        found.append("files that git no longer tracks")
    if not found:
        return ""
    place = worktree.path if holds_files(worktree.path) else worktree.repository
    return readable(f"There is unmerged work in {place}: {' and '.join(found)}.")


def uncommitted(store: Store, git: Git, now: Checkpoint) -> list[str]:
    head = git.commit_of("HEAD")
    changes, _ = compare(store, Checkpoint(head) if head else store.empty, now)
    return [change.path for change in changes]


def has_unpushed(nested: Git, users_copy: Git, *tips: str) -> bool:
    """A submodule's objects live and die with the worktree, unless they were pushed or fetched."""
    git = reader(nested, trusted=False)
    commits = git("rev-list", "--max-count=200", *tips, "--not", "--remotes", "--").split()
    if not commits or not has_git(users_copy.folder):
        return bool(commits)
    given = "".join(f"{commit}\n" for commit in commits)
    return " missing" in reader(users_copy)("cat-file", "--batch-check", given=given)


def _in_files(store: Store, git: Git, worktree: Worktree) -> Iterator[str]:
    own = store.user
    now, found = checkpoints.take_with_survey(store)
    head, tip = own.commit_of("HEAD"), base_tip(git, worktree)
    changes, gaps = compare(store, Checkpoint(head) if head else store.empty, now)
    edited = {change.path for change in changes}
    paths = {change.path for change in (not_in(store, tip, changes) if tip else changes)}
    # What is staged and no longer on disk is in no commit either.
    paths |= {path for path in found.staged if path in found.suspects and path not in edited}
    if paths:
        yield f"{plural(len(paths), 'uncommitted file')} ({listed(sorted(paths), 5)})"
    if ignored := _ignored_work(store, now, worktree):
        yield f"{plural(len(ignored), 'ignored file')} ({listed(ignored, 10)})"
    for prefix, _ in list(now.walk())[1:]:
        path = prefix.rstrip("/")
        inner, theirs = (own.within(Path(top, path)) for top in (own.folder, git.folder))
        if has_unpushed(inner, theirs, "--exclude=refs/tags/*", "--all"):
            yield f"commits that exist only in the nested repository {path}"
    if gaps:
        yield f"files that git cannot read ({' '.join(gaps[:3]).rstrip('.')})"


def _brought(worktree: Worktree) -> dict[str, str]:
    with suppress(OSError, ValueError):
        return decode((git_folder(worktree.path) / _BROUGHT).read_bytes(), dict[str, str])
    return {}


def _ignored_work(store: Store, now: Checkpoint, worktree: Worktree) -> list[str]:
    brought = _brought(worktree)

    def exists_elsewhere(path: str) -> bool:
        own, users = Path(worktree.path, path), Path(worktree.repository, path)
        if brought.get(path) == mark(own):
            return True
        with suppress(OSError):
            return not users.samefile(own) and filecmp.cmp(own, users, shallow=False)
        return False

    return [path for path in _ignored_files(store, now) if not exists_elsewhere(path)]


def _ignored_files(store: Store, now: Checkpoint) -> Iterator[str]:
    for path in sorted(Ignored(store, now).paths):
        if CACHES.isdisjoint(path.split("/")):
            yield from _outside_caches(store.user.folder, path)


def _outside_caches(top: str, path: str) -> Iterator[str]:
    """Links, sockets and empty folders hold nothing."""
    place = Path(top, path)
    if place.name in CACHES or place.name.endswith(_CACHE_ENDINGS):
        return
    try:
        mode = place.lstat().st_mode
        names = sorted(os.listdir(place)) if stat.S_ISDIR(mode) else []
    except FileNotFoundError:
        return
    except PermissionError:
        yield path
        return
    if stat.S_ISREG(mode):
        yield path
    elif not any(tag in names for tag in _CACHE_TAGS):
        for name in names:
            yield from _outside_caches(top, f"{path}/{name}")


def _in_commits(
    store: Store, worktree: Worktree, own: Git | None, safe: str, session: str
) -> Iterator[str]:
    git, steps = store.user, History(store.folder, session).steps()
    # The agent may have left its branch for another, or for none.
    tips = {git.commit_of(f"refs/heads/{worktree.branch}"), own.commit_of("HEAD") if own else None}
    base = base_tip(git, worktree)
    if base is None and git.folder == worktree.repository:
        base = git.commit_of("HEAD")
    # A pull request is merged on the remote, which the user may have fetched but not pulled.
    upstream = git.commit_of(f"{base_name(git, worktree)}@{{upstream}}")
    bases = list(filter(None, [base, upstream, git.commit_of(worktree.base_commit)]))
    bases += [safe] if safe and git.commit_of(safe) else []

    def is_unmerged(tip: str) -> bool:
        return not any(has_work(store, git, base, tip, steps) for base in bases)

    unmerged = [tip for tip in tips if tip and is_unmerged(tip)]
    if unmerged and (commits := git.count(*unmerged, "--not", *bases)):
        yield f"{plural(commits, 'commit')} on branch {worktree.branch}"
    if own and (stray := [tip[:10] for tip in _left_behind(own) if is_unmerged(tip)]):
        yield f"commits on no branch ({listed(stray, 5)})"


def _left_behind(own: Git) -> list[str]:
    """Where a detached HEAD was left. Only the worktree's own log still leads to those commits."""
    log = own.ask("log", "--walk-reflogs", "--no-show-signature", "--format=%gs", "HEAD", "--")
    left = re.findall(r"^checkout: moving from ([0-9a-f]{40,64}) to ", log or "", re.MULTILINE)
    kept = ("--not", "HEAD", "--branches", "--tags", "--remotes", "--")
    return [tip for tip in dict.fromkeys(left) if own.ask("rev-list", "-1", tip, *kept)]
