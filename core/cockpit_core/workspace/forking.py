"""Make a worktree that is a copy of a checkout: its commit, what is staged, and its files.

The files are copied and not checked out, so no hook or filter that an agent has written is run.
"""

import os
import shutil
import stat
from collections.abc import Callable, Iterator, Mapping
from contextlib import ExitStack, contextmanager, suppress
from pathlib import Path

from cockpit_core.model.sessions import Worktree
from cockpit_core.model.text import readable
from cockpit_core.workspace import worktrees
from cockpit_core.workspace.git import NO_HOOKS, Git, GitError, listed, terminated


def create(
    cwd: str,
    like: Worktree | None,
    folder: Path,
    name: str,
    env: Mapping[str, str],
    announce: Callable[[Worktree], None],
) -> tuple[Worktree, str, tuple[str, ...]]:
    """As `worktrees.create`. If `cwd` is in the worktree `like`, the work lands where that does."""
    source, base, commit = worktrees.starting_point(like.path if like else cwd, env, "")
    source = source.setting(NO_HOOKS)
    path, branch = worktrees.unused_names(source, folder, name)
    worktree = Worktree(path, branch, source.folder, base, commit)
    if like:
        worktree = Worktree(path, branch, like.repository, like.base_branch, like.base_commit)
    announce(worktree)
    try:
        source("worktree", "add", "--quiet", "--no-checkout", "-b", branch, path, commit)
        _copy_index(source, source.within(path))
        left_out = _copy_files(source, path)
        source.within(path).attempt("update-index", "-q", "--ignore-submodules", "--refresh")
        inside = Path(path, os.path.relpath(os.path.realpath(cwd), source.folder))
        if not Path(os.path.realpath(inside)).is_relative_to(path):
            inside = Path(path)
        inside.mkdir(parents=True, exist_ok=True)
    except (GitError, OSError) as error:
        worktrees.remove(worktree, env)
        raise GitError(f"Cannot copy the files of {source.folder}: {error}") from None
    warning = f"The fork has empty folders for these repositories: {listed(left_out, 5)}."
    return worktree, str(inside), (readable(warning),) if left_out else ()


def _copy_index(source: Git, target: Git) -> None:
    entries = source.records("ls-files", "--stage")
    target("update-index", "-z", "--index-info", given=terminated(entries))
    tagged = source.records("ls-files", "-t")
    target.update_index("--skip-worktree", paths=(e[2:] for e in tagged if e.startswith("S ")))


def _copy_files(source: Git, target: str) -> list[str]:
    """Returns the submodules and the nested repositories that hold files, which are not copied."""
    paths = source.records("ls-files", "--cached", "--others", "--exclude-standard")
    left_out = []
    for path in dict.fromkeys(path.rstrip("/") for path in paths):
        source.check_time("Copying the files")
        *parents, name = path.split("/")
        copy = Path(target, path)
        if os.path.realpath(copy) != str(copy):
            continue
        with (
            suppress(FileNotFoundError, NotADirectoryError),
            _entered(source.folder, parents) as at,
        ):
            mode = os.stat(name, dir_fd=at, follow_symlinks=False).st_mode
            copy.parent.mkdir(parents=True, exist_ok=True)
            if stat.S_ISLNK(mode):
                copy.symlink_to(os.readlink(name, dir_fd=at))
            elif stat.S_ISREG(mode):
                flags = os.O_RDONLY | os.O_NOFOLLOW | os.O_NONBLOCK
                with open(os.open(name, flags, dir_fd=at), "rb") as old, copy.open("xb") as new:
                    shutil.copyfileobj(old, new)
                copy.chmod(mode & 0o777)
            elif stat.S_ISDIR(mode):
                copy.mkdir(exist_ok=True)
                left_out += [path] if os.path.lexists(Path(source.folder, path, ".git")) else []
    return left_out


@contextmanager
def _entered(top: str, names: list[str]) -> Iterator[int]:
    """The descriptor of a folder. A link on the way could lead to any file of the user's."""
    with ExitStack() as opened:
        at = os.open(top, os.O_RDONLY | os.O_DIRECTORY)
        opened.callback(os.close, at)
        for name in names:
            if not stat.S_ISDIR(os.stat(name, dir_fd=at, follow_symlinks=False).st_mode):
                raise NotADirectoryError
            at = os.open(name, os.O_RDONLY | os.O_DIRECTORY | os.O_NOFOLLOW, dir_fd=at)
            opened.callback(os.close, at)
        yield at
