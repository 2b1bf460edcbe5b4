"""A session's own branch and folder: make them, remake them, say what they hold, remove them."""

import itertools
import os
import re
import shutil
from collections.abc import Callable, Mapping
from pathlib import Path

from cockpit_core.model.errors import CockpitError, Code
from cockpit_core.model.sessions import Worktree
from cockpit_core.model.text import readable
from cockpit_core.workspace.changes import repository_of
from cockpit_core.workspace.checkouts import (
    checked_out_at,
    exclusive,
    find_repository,
    holds_files,
    is_checkout,
    require_repository,
)
from cockpit_core.workspace.git import Git, GitError, listed
from cockpit_core.workspace.merging import merge

__all__ = ["create", "ensure", "merge", "remove", "review_base", "unmerged"]


def create(
    cwd: str,
    folder: Path,
    name: str,
    env: Mapping[str, str],
    announce: Callable[[Worktree], None] = lambda _: None,
) -> tuple[Worktree, str, tuple[str, ...]]:
    """Make a worktree inside `folder`. Returns it, the place of `cwd` in it, and warnings.

    `announce` hears of it before git does.
    """
    top = repository_of(cwd)
    if top is None:
        raise CockpitError(
            Code.INVALID_OPTION,
            f"A worktree needs a git repository, and {cwd} is not in one. "
            "Run `git init` and commit there, or open the session without a worktree.",
        )
    git = Git.at(top, env)
    with exclusive(top):
        git("rev-parse", "--git-dir")  # so that a broken repository is not called an empty one
        commit = git.commit_of("HEAD")
        if commit is None:
            raise CockpitError(
                Code.INVALID_OPTION,
                f"A worktree starts from a commit, and {top} has none yet. "
                "Commit something there, or open the session without a worktree.",
            )
        base = git.current_branch()
        path, branch = _unused_names(git, folder, name)
        worktree = Worktree(path, branch, top, base, commit)
        announce(worktree)
        try:
            git("worktree", "add", "--quiet", "-b", branch, path, commit)
        except GitError:  # a failing hook leaves both behind
            git.attempt("worktree", "remove", "--force", path)
            git.attempt("update-ref", "-d", f"refs/heads/{branch}", commit)
            raise
    inside = Path(path, os.path.relpath(os.path.realpath(cwd), top))
    inside.mkdir(parents=True, exist_ok=True)  # git may track nothing in it
    return worktree, str(inside), _warnings(git, worktree)


def ensure(worktree: Worktree, env: Mapping[str, str]) -> None:
    """Remake a worktree that was removed by hand, from its branch."""
    own = Git.at(worktree.path, env)
    if is_checkout(own):
        return
    git = require_repository(worktree, env)
    with exclusive(worktree.repository):
        if holds_files(worktree.path):
            git.attempt("worktree", "repair")
            if is_checkout(own):
                return
            raise GitError(
                f"{worktree.path} is no longer a git worktree, but holds files. Move them "
                f"elsewhere; the worktree is then made again from branch {worktree.branch}."
            )
        if elsewhere := checked_out_at(git, worktree.branch):
            raise GitError(
                f"The worktree {worktree.path} is gone, and its branch {worktree.branch} is "
                f"checked out in {elsewhere}. Switch that to another branch and try again."
            )
        if not git.commit_of(f"refs/heads/{worktree.branch}"):
            start = git.commit_of(f"refs/heads/{worktree.base_branch}") or worktree.base_commit
            git("branch", worktree.branch, start)
        # Not `worktree prune`, which would also forget the user's worktrees on unmounted disks.
        git("worktree", "add", "--quiet", "--force", worktree.path, worktree.branch)


def unmerged(worktree: Worktree, env: Mapping[str, str]) -> str:
    """A sentence on the work that `remove` would discard, or "" if there is none."""
    own = Git.at(worktree.path, env)
    git = find_repository(worktree, env)
    usable = is_checkout(own)
    found = []
    if git and (commits := _unmerged_commits(git, worktree, own if usable else None)):
        found.append(f"{_count(commits, 'commit')} on branch {worktree.branch}")
    if usable:
        if paths := own.uncommitted():
            found.append(f"{_count(len(paths), 'uncommitted file')} ({listed(paths, 5)})")
        if nested := _unpushed_repositories(own):
            found.append(f"commits that exist only in the nested repository {listed(nested, 5)}")
    elif holds_files(worktree.path):
        found.append("files that git no longer tracks")
    if not found:
        return ""
    place = worktree.path if holds_files(worktree.path) else worktree.repository
    return readable(f"There is unmerged work in {place}: {' and '.join(found)}.")


def review_base(worktree: Worktree, env: Mapping[str, str]) -> str:
    """The commit to compare the worktree with, so that its diff is what a merge would bring."""
    own = Git.at(worktree.path, env)
    if not is_checkout(own):
        return worktree.base_commit
    heads = ["HEAD", *filter(None, [own.commit_of("MERGE_HEAD")])]
    shared = own.ask("merge-base", f"refs/heads/{worktree.base_branch}", *heads)
    return shared or worktree.base_commit


def remove(worktree: Worktree, env: Mapping[str, str]) -> None:
    """Discard the folder and the branch, whatever they hold."""
    with exclusive(worktree.repository):
        git = find_repository(worktree, env)
        if git and git.folder == worktree.path:
            git = git.within(str(Path(git.folder, git("rev-parse", "--git-common-dir"))))
        try:
            if os.path.lexists(worktree.path):
                _make_writable(worktree.path)
                shutil.rmtree(worktree.path)
        except OSError as error:
            raise GitError(f"Cannot remove {worktree.path}: {error}. Remove it by hand.") from None
        if git:
            git.attempt("worktree", "remove", "--force", "--force", worktree.path)
            # Git refuses if the user has the branch checked out, and then it is theirs.
            git.attempt("branch", "-D", worktree.branch)


def _unused_names(git: Git, folder: Path, name: str) -> tuple[str, str]:
    stem = re.sub(r"\W+", "-", name.lower())[:40].strip("-") or "session"
    # A branch called "cockpit" rules out every "cockpit/...".
    prefix = "cockpit-" if git.commit_of("refs/heads/cockpit") else "cockpit/"
    suffixed = (f"{stem}-{number}" for number in itertools.count(2))
    for candidate in itertools.chain([stem], suffixed):
        if git.commit_of(f"refs/heads/{prefix}{candidate}"):
            continue
        path = Path(os.path.realpath(folder), candidate)
        try:
            path.mkdir(parents=True)  # claims it against sessions in other repositories
        except FileExistsError:
            continue
        except OSError as error:
            raise GitError(f"Cannot make the worktree {path}: {error.strerror}.") from None
        return str(path), prefix + candidate
    raise AssertionError("the candidates never end")


def _warnings(git: Git, worktree: Worktree) -> tuple[str, ...]:
    warnings = []
    if paths := git.uncommitted():
        warnings.append(
            f"The worktree starts from the last commit, without the uncommitted changes in "
            f"{git.folder}: {listed(paths, 5)}."
        )
    if not worktree.base_branch:
        warnings.append(
            f"{git.folder} is on no branch, so a merge goes to whatever is checked out there then."
        )
    if os.path.exists(os.path.join(worktree.path, ".gitmodules")):
        warnings.append("Submodules are empty in a worktree until `git submodule update --init`.")
    return tuple(map(readable, warnings))


def _unmerged_commits(git: Git, worktree: Worktree, own: Git | None) -> int:
    # The agent may have left its branch for another, or for none.
    tips = [git.commit_of(f"refs/heads/{worktree.branch}"), own.commit_of("HEAD") if own else None]
    base = git.commit_of(f"refs/heads/{worktree.base_branch}")
    if base is None and git.folder == worktree.repository:
        base = git.commit_of("HEAD")
    merged = filter(None, [base, git.commit_of(worktree.base_commit)])
    return int(git("rev-list", "--count", *filter(None, tips), "--not", *merged, "--"))


def _unpushed_repositories(own: Git) -> list[str]:
    """A submodule's objects live and die with the worktree; a merge brings only their ids."""
    entries = own.records("ls-files", "--stage")
    links = [entry.split("\t", 1)[1] for entry in entries if entry.startswith("160000")]
    nested = {link: own.within(os.path.join(own.folder, link)) for link in links}
    return [
        link
        for link, git in nested.items()
        if is_checkout(git) and git.ask("rev-list", "-1", "--all", "--not", "--remotes", "--tags")
    ]


def _make_writable(path: str) -> None:
    """Some package managers leave folders that not even their owner may empty."""
    for parent, folders, _ in os.walk(path):
        for folder in (os.path.join(parent, name) for name in folders):
            if not os.path.islink(folder) and not os.access(folder, os.R_OK | os.W_OK | os.X_OK):
                os.chmod(folder, 0o700)


def _count(number: int, noun: str) -> str:
    return f"{number:,} {noun}{'' if number == 1 else 's'}"
