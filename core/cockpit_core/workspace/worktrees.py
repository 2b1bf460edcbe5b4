"""A session's own branch and folder: make them, remake them, remove them."""

import itertools
import os
import re
import shutil
from collections.abc import Callable, Mapping
from contextlib import suppress
from pathlib import Path

from cockpit_core.model.errors import CockpitError, Code
from cockpit_core.model.sessions import Worktree
from cockpit_core.model.text import readable
from cockpit_core.workspace.checkouts import (
    checked_out_at,
    common_folder,
    find_repository,
    holds_files,
    is_bare,
    is_checkout,
    repository_of,
    require_repository,
)
from cockpit_core.workspace.git import Git, GitError, listed


def origin_of(cwd: str) -> str | None:
    """The checkout, or the bare repository, from which a worktree for `cwd` is made."""
    return os.path.realpath(cwd) if is_bare(cwd) else repository_of(cwd)


def create(
    cwd: str,
    folder: Path,
    name: str,
    env: Mapping[str, str],
    announce: Callable[[Worktree], None] = lambda _: None,
    base: str = "",
) -> tuple[Worktree, str, tuple[str, ...]]:
    """Make a worktree inside `folder`. Returns it, the place of `cwd` in it, and warnings.

    `announce` hears of it before git does.
    """
    git, base, commit = starting_point(cwd, env, base)
    top = git.folder
    path, branch = unused_names(git, folder, name)
    worktree = Worktree(path, branch, top, base, commit)
    announce(worktree)
    try:
        git("worktree", "add", "--quiet", "-b", branch, path, commit)
    except GitError:  # a failing hook leaves both behind
        git.attempt("worktree", "remove", "--force", path)
        shutil.rmtree(path, ignore_errors=True)
        git.attempt("update-ref", "-d", f"refs/heads/{branch}", commit)
        raise
    inside = Path(path, os.path.relpath(os.path.realpath(cwd), top))
    inside.mkdir(parents=True, exist_ok=True)  # git may track nothing in it
    return worktree, str(inside), _warnings(git, worktree)


def starting_point(cwd: str, env: Mapping[str, str], base: str) -> tuple[Git, str, str]:
    """The repository, the branch that the work will go to, and the commit that it starts from."""
    top = origin_of(cwd)
    if top is None:
        raise CockpitError(
            Code.INVALID_OPTION,
            f"A worktree needs a git repository, and {cwd} is not in one. "
            "Run `git init` and commit there, or open the session without a worktree.",
        )
    git = Git.at(top, env)
    git("rev-parse", "--git-dir")  # so that a broken repository is not called an empty one
    if base:
        base = _local_branch(git, base)
    commit = git.commit_of(f"refs/heads/{base}" if base else "HEAD")
    if commit is None:
        raise CockpitError(
            Code.INVALID_OPTION,
            f"A worktree starts from a commit, and {top} has none yet. "
            "Commit something there, or open the session without a worktree.",
        )
    return git, base or git.current_branch(), commit


def ensure(worktree: Worktree, env: Mapping[str, str]) -> None:
    """Remake a worktree that was removed by hand, from its branch."""
    own = Git.at(worktree.path, env)
    if is_checkout(own):
        return
    git = require_repository(worktree, env)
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


def pack_history(worktree: Worktree, env: Mapping[str, str]) -> None:
    """To commit, a sandbox must write among the loose objects. It cannot touch a pack."""
    objects = common_folder(worktree.path) / "objects"
    with suppress(OSError):
        loose = max((folder.stat().st_mtime_ns for folder in objects.glob("??")), default=0)
        packs = (pack.stat().st_mtime_ns for pack in objects.glob("pack/loose-*.idx"))
        if loose >= max(packs, default=1):
            git = Git.at(worktree.repository, env)
            git.attempt("maintenance", "run", "--quiet", "--task=loose-objects")


def remove(worktree: Worktree, env: Mapping[str, str], keep_branch: bool = False) -> None:
    """Discard the folder and the branch, whatever they hold."""
    git = find_repository(worktree, env)
    if git and git.folder == worktree.path:
        git = git.within(common_folder(git.folder))
    try:
        if os.path.lexists(worktree.path):
            _make_writable(worktree.path)
            shutil.rmtree(worktree.path)
    except OSError as error:
        raise GitError(f"Cannot remove {worktree.path}: {error}. Remove it by hand.") from None
    if git:
        git.attempt("worktree", "remove", "--force", "--force", worktree.path)
    if git and not keep_branch:
        # Git refuses if the user has the branch checked out, and then it is theirs.
        git.attempt("branch", "-D", worktree.branch)


def _local_branch(git: Git, name: str) -> str:
    """One that only a remote has is made here, as `git switch` would make it."""
    refs = git("for-each-ref", "--format=%(refname)", "refs/heads", "refs/remotes").splitlines()
    if f"refs/heads/{name}" in refs:
        return name
    remote = [ref for ref in refs if ref.startswith("refs/remotes/") and not ref.endswith("/HEAD")]
    found = [ref for ref in remote if name in (ref.split("/", 2)[-1], ref.split("/", 3)[-1])]
    if len(found) != 1:
        names = [ref.split("/", 2)[-1] for ref in found or refs]
        problem = "is on several remotes" if found else f"is no branch of {git.folder}"
        message = f"{name[:200]!r} {problem}. Give one of: {listed(names, 10)}."
        raise CockpitError(Code.INVALID_OPTION, message)
    local = found[0].split("/", 3)[-1]
    if f"refs/heads/{local}" not in refs:
        git("branch", "--track", "--", local, found[0])
    elif git.commit_of(f"refs/heads/{local}") != git.commit_of(found[0]):
        message = f"{name} is not where {local} is, which the work would go to."
        raise CockpitError(Code.INVALID_OPTION, f"{message} Update {local}, and start from that.")
    return local


def unused_names(git: Git, folder: Path, name: str) -> tuple[str, str]:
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
    # Git would look into a submodule with that one's own settings, which an agent may have written.
    options = ("--porcelain", "-z", "--no-renames", "--ignore-submodules=dirty")
    status = git.attempt("status", *options)  # none if bare
    paths = [entry[3:] for entry in status.output.split("\0") if entry]
    if paths and worktree.base_branch == git.current_branch():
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


def _make_writable(path: str) -> None:
    """Some package managers leave folders that not even their owner may empty."""
    for parent, folders, _ in os.walk(path):
        for folder in (os.path.join(parent, name) for name in folders):
            if not os.path.islink(folder) and not os.access(folder, os.R_OK | os.W_OK | os.X_OK):
                os.chmod(folder, 0o700)
