"""Copy ignored files, such as `.env`, from the user's checkout into a worktree."""

import os
import shutil
import tempfile
from collections.abc import Mapping, Sequence
from pathlib import Path

from cockpit_core.config.text_files import read_text
from cockpit_core.model.sessions import Lacking, Worktree
from cockpit_core.model.text import readable
from cockpit_core.workspace.checkouts import files_under, is_checkout, parents_of
from cockpit_core.workspace.git import Git, GitError, terminated
from cockpit_core.workspace.leftovers import CACHES, is_cache

INCLUDE_FILE = ".worktreeinclude"

_DEPENDENCIES = ("node_modules", ".venv", "venv", "vendor", "bower_components")
_MOST_OFFERED = 20
_LARGEST_OFFERED = 2**20  # bytes; anything larger is data or a build, not a setting


def lacking(top: str, env: Mapping[str, str]) -> Lacking:
    """The ignored files of a checkout that a fresh worktree is likely to miss."""
    git = Git.at(top, env, 30)
    if os.path.exists(Path(top, INCLUDE_FILE)) or not is_checkout(git):
        return Lacking()
    found = git.records("ls-files", "--others", "--ignored", "--exclude-standard", "--directory")
    files = [path for path in found if _is_setting(top, path) and readable(path) == path]
    files.sort(key=lambda path: (".env" not in path, path))
    folders = [path for path in found if os.path.basename(path.rstrip("/")) in _DEPENDENCIES]
    return Lacking(tuple(files[:_MOST_OFFERED]), tuple(map(readable, folders[:5])))


def bring(worktree: Worktree, env: Mapping[str, str], patterns: Sequence[str]) -> list[str]:
    """Returns what it copied. `patterns` are globs from the top, and add to `.worktreeinclude`.

    A file comes only if the worktree ignores it too, so that no secret ends up in a commit.
    """
    user = Git.at(worktree.repository, env)
    if not is_checkout(user):
        return []
    wanted = {
        path for found in _matches(user, patterns) for path in files_under(user.folder, found)
    }
    free = [path for path in sorted(wanted) if _is_free(worktree.path, path)]
    given = terminated(f"./{path}" for path in free)
    asked = user.within(worktree.path).attempt("check-ignore", "-z", "--stdin", given=given)
    if asked.code > 1:
        raise GitError(f"Cannot tell which files to copy into the worktree: {asked.complaint}")
    paths = [path.removeprefix("./") for path in asked.output.split("\0") if path]
    for path in paths:
        try:
            _copy(Path(user.folder), Path(worktree.path), path)
        except OSError as error:
            raise GitError(f"Cannot copy {path} into the worktree: {error.strerror}.") from None
    return paths


def _matches(user: Git, patterns: Sequence[str]) -> list[str]:
    found = []
    if patterns:
        specs = (f":(glob){each.strip('/')}{tail}" for each in patterns for tail in ("", "/**"))
        found += user.records("ls-files", "--others", "--", *specs)
    if (include := Path(user.folder, INCLUDE_FILE)).is_file():
        text = read_text(include)
        unnamed = {name for name in CACHES if name not in text}
        with tempfile.NamedTemporaryFile("w", encoding="utf-8") as copy:  # git reads no UTF-16
            print(text, file=copy, flush=True)
            listed = user.records(
                "ls-files", "--others", "--ignored", f"--exclude-from={copy.name}"
            )
        found += [path for path in listed if unnamed.isdisjoint(path.split("/"))]
    return [path.rstrip("/") for path in found]


def _is_setting(top: str, path: str) -> bool:
    place = Path(top, path)
    if is_cache(path) or path.endswith((".log", ".swp", "~", ".pid")) or not place.is_file():
        return False
    return place.stat().st_size <= _LARGEST_OFFERED


def _is_free(top: str, path: str) -> bool:
    """Nothing is overwritten, and nothing is written through a link or into a submodule."""
    parents = [Path(top, parent) for parent in parents_of(path)]
    blocked = any(p.is_symlink() or p.is_file() or (p / ".git").exists() for p in parents)
    return not (blocked or os.path.lexists(Path(top, path)))


def _copy(source: Path, target: Path, path: str) -> None:
    old, new = source / path, target / path
    new.parent.mkdir(parents=True, exist_ok=True)
    if old.is_symlink():
        end = Path(os.path.normpath(old.parent / old.readlink()))
        new.symlink_to(old.readlink() if end.is_relative_to(source) else end)
    elif old.is_file():
        shutil.copy2(old, new)
