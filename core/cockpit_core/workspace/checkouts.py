"""Where a repository, its checkouts and a session's worktree are; any may have been moved."""

import os
from collections.abc import Iterator, Mapping
from contextlib import suppress
from pathlib import Path

from cockpit_core.model.sessions import Worktree
from cockpit_core.model.text import readable
from cockpit_core.workspace.git import Git, GitError


def repository_of(cwd: str) -> str | None:
    """The top of the checkout that holds `cwd`."""
    folder = Path(os.path.realpath(cwd))
    return next((str(each) for each in (folder, *folder.parents) if has_git(each)), None)


def has_git(folder: str | Path) -> bool:
    return os.path.isfile(Path(folder, ".git")) or os.path.isfile(Path(folder, ".git", "HEAD"))


def is_bare(folder: str) -> bool:
    return all(os.path.exists(Path(folder, name)) for name in ("HEAD", "objects", "refs"))


def git_folder(top: str) -> Path:
    """Where a checkout keeps its HEAD and index. No process is started, so the loop may ask."""
    folder = Path(top, ".git")
    with suppress(OSError):
        if folder.is_file():
            folder = Path(top, _first_line(folder).removeprefix("gitdir: "))
    return Path(os.path.realpath(top if not has_git(top) and is_bare(top) else folder))


def common_folder(top: str) -> Path:
    """What all the checkouts of one repository share. It names the repository."""
    folder = git_folder(top)
    with suppress(OSError):
        return Path(os.path.realpath(folder / _first_line(folder / "commondir")))
    return folder


def main_checkout(top: str) -> str:
    """The checkout, or the bare repository, to which a linked worktree belongs; else `top`."""
    common = common_folder(top)
    if common == git_folder(top):
        return top
    return str(common.parent if has_git(common.parent) and common.name[0] == "." else common)


def place_of(cwd: str) -> tuple[str, str]:
    """The repository and the branch, each "" if there is none. The loop may ask."""
    if (top := repository_of(cwd)) is None:
        return "", ""
    head = ""
    with suppress(OSError):
        head = _first_line(git_folder(top) / "HEAD")
    branch = head.partition("ref: refs/heads/")[2]
    # A repository in the reftable format keeps only a placeholder in that file.
    return readable(main_checkout(top)), "" if branch == ".invalid" else readable(branch)


def tips_stamp(worktree: Worktree) -> tuple[int, ...]:
    """Changes whenever the worktree's branch or its base moves. The loop may ask."""
    common, stamps = common_folder(home_of(worktree)), []
    branches = (f"refs/heads/{name}" for name in (worktree.branch, worktree.base_branch))
    for name in (*branches, "HEAD", "packed-refs", "reftable/tables.list"):
        with suppress(OSError):
            stamps.append((common / name).stat().st_mtime_ns)
    return tuple(stamps)


def is_checkout(git: Git) -> bool:
    """Whether the folder itself is one; git alone would settle for a repository further up."""
    return has_git(git.folder) and git.ask("rev-parse", "--is-inside-work-tree") == "true"


def holds_files(folder: str | Path) -> bool:
    return os.path.isdir(folder) and bool(os.listdir(folder))


def files_under(top: str, path: str) -> Iterator[str]:
    """`path`, or all that it holds if it is a folder, relative to `top`. No link is followed."""
    place = os.path.join(top, path)
    if os.path.isdir(place) and not os.path.islink(place):
        for name in sorted(os.listdir(place)):
            yield from files_under(top, f"{path}/{name}")
    elif os.path.lexists(place):
        yield path


def parents_of(path: str) -> Iterator[str]:
    """The folders above a relative path, nearest first."""
    while path := path.rpartition("/")[0]:
        yield path


def home_of(worktree: Worktree) -> str:
    """The original checkout or, if that was itself a worktree and is gone, the session's."""
    original = worktree.repository
    return original if has_git(original) or is_bare(original) else worktree.path


def find_repository(worktree: Worktree, env: Mapping[str, str]) -> Git | None:
    git = Git.at(home_of(worktree), env)
    if not (common_folder(git.folder) / "HEAD").exists():
        return None
    git("rev-parse", "--git-dir")  # a repository that git refuses to read is not a missing one
    return git


def require_repository(worktree: Worktree, env: Mapping[str, str]) -> Git:
    if git := find_repository(worktree, env):
        return git
    kept = f" The session's files are in {worktree.path}." if holds_files(worktree.path) else ""
    raise GitError(
        f"The repository {worktree.repository} is gone. If it was moved, move it back.{kept}"
    )


def base_name(git: Git, worktree: Worktree) -> str:
    """The branch that the work goes to, or "" for an original checkout that is on none."""
    if worktree.base_branch or git.folder != worktree.repository:
        return worktree.base_branch
    return git.current_branch()


def base_tip(git: Git, worktree: Worktree) -> str | None:
    if branch := base_name(git, worktree):
        return git.commit_of(f"refs/heads/{branch}")
    return git.commit_of("HEAD") if git.folder == worktree.repository else None


def checked_out_at(git: Git, branch: str) -> str | None:
    """The existing checkout that is on `branch`."""
    if git.current_branch() == branch and is_checkout(git):
        return git.folder
    for entry in git("worktree", "list", "--porcelain").split("\n\n"):
        first, *facts = entry.splitlines()
        if f"branch refs/heads/{branch}" in facts:
            # For a submodule, git lists its git folder instead of its checkout.
            path = first.removeprefix("worktree ")
            if has_git(path) or is_bare(path):
                return git.within(path).ask("rev-parse", "--show-toplevel")
    return None


def is_being_rebased(git: Git, branch: str) -> bool:
    """A checkout is on no branch during a rebase, yet will move the branch at the end."""
    common = common_folder(git.folder)
    names = [*common.glob("rebase-*/head-name"), *common.glob("worktrees/*/rebase-*/head-name")]
    return any(_first_line(name) == f"refs/heads/{branch}" for name in names)


def _first_line(path: Path) -> str:
    if not path.is_file():  # reading a pipe would never end
        raise FileNotFoundError(path)
    with path.open("rb") as file:
        return os.fsdecode(file.readline(8192).rstrip(b"\r\n"))
