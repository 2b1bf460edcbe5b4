"""Find what may differ from a checkout's index, including what `git status` is told to overlook."""

import os
import re
import shutil
import tempfile
from dataclasses import dataclass, field
from functools import cache
from pathlib import Path

from msgspec import Struct

from cockpit_core.workspace.checkouts import files_under, git_folder, has_git, parents_of
from cockpit_core.workspace.git import NO_HOOKS, NOT_SPARSE, Git, GitError, listed, terminated
from cockpit_core.workspace.records import SUBMODULE, Entry

# In `ls-files -v`, S is outside the sparse cone or skipped, and a small letter assumed unchanged.
_SPECIAL = re.compile(rb"\0(?:([Sa-z]) (\d+)|[A-Z] 160000) (\w+) \d\t([^\0]*)")
_UNOPENED = re.compile(r"could not open directory '(.*)': (.*)")


class Special(Struct, frozen=True):
    """Entries of an index that `git status` does not look at."""

    assumed: dict[str, Entry] = {}
    skipped: dict[str, Entry] = {}
    submodules: dict[str, Entry] = {}


@dataclass
class Survey:
    suspects: dict[str, Entry | None] = field(default_factory=dict)  # with the index's version
    staged: dict[str, str] = field(default_factory=dict)  # the index's id, where HEAD's differs
    unresolved: list[str] = field(default_factory=list)
    ignored: list[str] = field(default_factory=list)
    repositories: list[str] = field(default_factory=list)  # submodules and untracked ones
    gaps: list[str] = field(default_factory=list)


def reader(git: Git, trusted: bool = True) -> Git:
    """A git that runs no hook and fetches nothing. LFS, which copies all that it sees, is off.

    An agent can write the config of a repository inside its folder, so there no filter is run.
    """
    names = {"filter.lfs"}
    if not trusted:
        git = git.using(GIT_WORK_TREE=git.folder)
        keys = git.ask("config", "-z", "--name-only", "--get-regexp", r"^filter\.") or ""
        names |= {key.rpartition(".")[0] for key in keys.split("\0") if key}
    off = {f"{name}.{key}": "" for name in names for key in ("clean", "smudge", "process")}
    off |= {f"{name}.required": "false" for name in names}
    return git.setting(NO_HOOKS | NOT_SPARSE | off).using(GIT_ALLOW_PROTOCOL="")


def copy_index(git: Git, copy: Path) -> Special:
    """Copy the checkout's index as one whole file, neither split nor sparse."""
    copy.unlink(missing_ok=True)
    if (original := git_folder(git.folder) / "index").is_file():
        shutil.copy2(original, copy)  # git compares file times with the index's own
    private = git.using(GIT_INDEX_FILE=str(copy))
    private("update-index", "--no-split-index", "--force-write-index")
    special = Special()
    for match in _SPECIAL.finditer(b"\0" + private.data("ls-files", "-z", "-v", "--stage")):
        tag, mode, name, path = (os.fsdecode(group or b"") for group in match.groups())
        entry = Entry(mode or SUBMODULE, name)
        if entry.mode == SUBMODULE:
            special.submodules[path] = entry
        else:
            (special.skipped if tag in "Ss" else special.assumed)[path] = entry
    return special


def survey(git: Git, index: Path, special: Special, home: Path) -> Survey:
    """`index` is from `copy_index`. The cockpit's `home` is no part of a checkout that holds it."""
    found, top = Survey(), git.folder
    options = ("--porcelain=v2", "-z", "-uall", "--ignored=matching", "--no-renames")
    refreshing = git.using(GIT_INDEX_FILE=str(index), GIT_OPTIONAL_LOCKS="1")
    status = refreshing.attempt("status", *options, "--ignore-submodules=all")
    if status.code:
        raise GitError(f"git status failed in {top}: {status.complaint}")
    for folder, why in _UNOPENED.findall(os.fsdecode(status.errors)):
        found.gaps.append(f"{os.path.join(top, folder)} cannot be read: {why}.")
    ours = os.path.relpath(os.path.realpath(home), top) + "/"
    untracked: list[str] = []
    for record in status.output.split("\0")[:-1]:
        if record[0] == "1":
            _, state, _, _, mode, _, _, name, path = record.split(" ", 8)
            if state[0] != ".":
                found.staged[path] = name
            if state[1] != ".":
                found.suspects[path] = Entry(mode, name) if name.strip("0") else None
        elif record[0] == "u":
            found.unresolved.append(record.split(" ", 10)[-1])
        elif record[0] == "!":
            found.ignored.append(record[2:].rstrip("/"))
        elif record[0] == "?" and not record[2:].startswith(ours):
            # Git lists a folder instead of its files only when the folder is a repository.
            (found.repositories if record[-1] == "/" else untracked).append(record[2:].rstrip("/"))
    links = _links_for_ignored_folders(git, untracked, index.parent)
    found.ignored += sorted(links)
    found.suspects |= dict.fromkeys(p for p in (*untracked, *found.unresolved) if p not in links)
    found.suspects |= special.assumed
    is_folder = cache(lambda path: os.path.isdir(os.path.join(top, path)))
    for path, entry in special.skipped.items():
        if is_folder(path.rpartition("/")[0]) and os.path.lexists(os.path.join(top, path)):
            found.suspects[path] = entry
    for path, entry in special.submodules.items():
        _survey_submodule(found, top, path, entry, git)
    return found


def _survey_submodule(found: Survey, top: str, path: str, entry: Entry, git: Git) -> None:
    place = os.path.join(top, path)
    if os.path.islink(place) or not os.path.isdir(place):
        # It is absent on purpose if it is outside the sparse cone.
        tag = git.using(GIT_LITERAL_PATHSPECS="1")("ls-files", "-t", "--", path)[:1]
        if tag != "S":
            found.suspects[path] = entry
    elif has_git(place):
        found.repositories.append(path)
    elif strays := list(files_under(top, path)):
        found.gaps.append(
            f"Git cannot see {listed(strays, 5)}, since the submodule {place} is not checked out."
        )


def _links_for_ignored_folders(git: Git, untracked: list[str], scratch: Path) -> set[str]:
    """`node_modules/` does not match a link of that name, which is no more part of the work.

    Git will not look past a link, so it is asked about a copy in which they are folders.
    """
    links = [path for path in untracked if os.path.islink(os.path.join(git.folder, path))]
    if not links:
        return set()
    with tempfile.TemporaryDirectory(dir=scratch) as copy:
        for link in links:
            os.makedirs(os.path.join(copy, link))
        for folder in {"", *(parent for link in links for parent in parents_of(link))}:
            if (rules := Path(git.folder, folder, ".gitignore")).is_file():
                shutil.copyfile(rules, Path(copy, folder, ".gitignore"))
        there = git.within(copy).using(GIT_DIR=str(git_folder(git.folder)), GIT_WORK_TREE=copy)
        given = terminated(f"./{link}" for link in links)
        answer = there.attempt("check-ignore", "--no-index", "-z", "--stdin", given=given)
    return {path.removeprefix("./") for path in answer.output.split("\0") if path}
