"""Questions about a session's worktree and its repository, either of which may have been moved."""

import os
import threading
from collections import defaultdict
from collections.abc import Mapping
from pathlib import Path

from cockpit_core.model.sessions import Worktree
from cockpit_core.workspace.git import Git, GitError

_locks: defaultdict[str, threading.RLock] = defaultdict(threading.RLock)


def exclusive(repository: str) -> threading.RLock:
    """Parallel sessions take turns to change one repository, rather than trip on git's locks."""
    return _locks[repository]


def is_checkout(git: Git) -> bool:
    """Whether the folder itself is one; git alone would settle for a repository further up."""
    return os.path.exists(os.path.join(git.folder, ".git")) and bool(
        git.ask("rev-parse", "--git-dir")
    )


def holds_files(folder: str) -> bool:
    return os.path.isdir(folder) and bool(os.listdir(folder))


def find_repository(worktree: Worktree, env: Mapping[str, str]) -> Git | None:
    """The original checkout or, if that was itself a worktree and is gone, the session's."""
    candidates = (Git.at(folder, env) for folder in (worktree.repository, worktree.path))
    return next(filter(is_checkout, candidates), None)


def require_repository(worktree: Worktree, env: Mapping[str, str]) -> Git:
    if git := find_repository(worktree, env):
        return git
    kept = f" The session's files are in {worktree.path}." if holds_files(worktree.path) else ""
    raise GitError(
        f"The repository {worktree.repository} is gone. If it was moved, move it back.{kept}"
    )


def checked_out_at(git: Git, branch: str) -> str | None:
    """The existing checkout that is on `branch`."""
    path = git("for-each-ref", "--format=%(worktreepath)", f"refs/heads/{branch}")
    return path if os.path.exists(os.path.join(path, ".git")) and path else None


def is_being_rebased(git: Git, branch: str) -> bool:
    """A checkout is on no branch during a rebase, yet will move the branch at the end."""
    common = Path(git.folder, git("rev-parse", "--git-common-dir"))
    names = [*common.glob("rebase-*/head-name"), *common.glob("worktrees/*/rebase-*/head-name")]
    return any(name.read_bytes().strip() == os.fsencode(f"refs/heads/{branch}") for name in names)
