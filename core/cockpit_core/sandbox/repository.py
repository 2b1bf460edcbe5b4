"""What a sandbox may do with its git repository: commit on its own branch, and plant nothing."""

import os
import re
import shlex
import shutil
import subprocess
from collections.abc import Iterator, Mapping
from contextlib import suppress
from functools import cached_property
from pathlib import Path
from typing import NamedTuple

from cockpit_core.policy.checkouts import Checkout, checkouts_around, named_in
from cockpit_core.policy.paths import is_within
from cockpit_core.sandbox.mounts import Mounts

# The settings whose value is a command, or a file that git reads or runs.
_NAMING_A_PROGRAM = re.compile(
    r"core\.(fsmonitor|sshcommand|editor|pager|askpass)|gpg(\..+)?\.program|diff\.external"
    r"|filter\..+\.(clean|smudge|process)|merge\..+\.driver|diff\..+\.(command|textconv)"
    r"|credential(\..+)?\.helper|hook\..+\.command"
)
_NAMING_A_FILE = ("core.excludesfile", "core.attributesfile", "commit.template")
_RUN_FROM_GIT_FOLDER = ("config", "config.worktree", "hooks", "info", "modules", "worktrees")
_LIVE = "/run/subagent-cockpit-git"
# Of a git folder. These hold relative paths or are written, and for the rest a link will do.
_MOUNTED = (
    *("HEAD", "config", "hooks", "lfs", "modules", "objects", "reftable", "rr-cache", "worktrees"),
)
_MOST_BRANCHES = 200


class _Setting(NamedTuple):
    is_users: bool
    file: str
    name: str
    value: str


class Repository:
    def __init__(self, directory: str, env: Mapping[str, str]) -> None:
        """`env` has a PATH on which no agent can have put a git."""
        checkout = next(checkouts_around(directory), None)
        self._checkout = checkout if checkout and _is_genuine(checkout) else None
        self._env = {k: v for k, v in env.items() if k[:4] != "GIT_" or k[:10] == "GIT_CONFIG"}
        self.top = self._checkout.top if self._checkout else ""
        self.common = self._checkout.store if self._checkout else ""
        self.main = (self._checkout.main or "") if self._checkout else ""

    def git(self, *arguments: str, given: str = "") -> list[str]:
        """For commands that run no filter. The output is split at NUL; a failure gives none."""
        return os.fsdecode(self._run(*arguments, given=given)).split("\0")[:-1]

    def blob(self, name: str) -> bytes:
        return self._run("cat-file", "blob", name)

    def versions(self, base: str, paths: list[str]) -> list[dict[str, str]]:
        """The modes and ids of these files on `base`: as last merged from there, and as of now."""
        merging = self._run("rev-parse", "--quiet", "--verify", "MERGE_HEAD").decode().split()
        fork = self._run("merge-base", base, "HEAD", *merging).decode().strip()
        inside = [path for path in paths if is_within(path, self.top)]
        listings = (
            self.git("ls-tree", "-r", "-z", at, "--", *inside) for at in (fork or base, base)
        )
        entries = ((entry.partition("\t") for entry in listing) for listing in listings)
        return [{name: facts.replace(" blob", "") for facts, _, name in each} for each in entries]

    def _run(self, *arguments: str, given: str = "") -> bytes:
        quiet = ("-c", "core.fsmonitor=", "-c", f"core.hooksPath={os.devnull}")
        with suppress(OSError, subprocess.TimeoutExpired):
            done = subprocess.run(
                ["git", *quiet, "--literal-pathspecs", "-C", self.top or "/", *arguments],
                input=os.fsencode(given),
                capture_output=True,
                env=self._env,
                timeout=60,
            )
            return done.stdout
        return b""

    @cached_property
    def _settings(self) -> list[_Setting]:
        words = iter(self.git("config", "--list", "--show-scope", "--show-origin", "-z"))
        return [
            _Setting(
                scope in ("system", "global"),
                os.path.normpath(os.path.join(self.top or "/", origin[5:])),
                *setting.partition("\n")[::2],
            )
            for scope, origin, setting in zip(words, words, words, strict=False)
            if origin.startswith("file:")
        ]

    def setting_files(self) -> tuple[set[str], set[str]]:
        """The user's own, and the repository's."""
        users = {each.file for each in self._settings if each.is_users}
        return users, {each.file for each in self._settings} - users

    def needed(self) -> Iterator[str]:
        """What git must be able to read."""
        yield from filter(None, (self.top, self.main, self.common))
        for is_users, _, name, value in self._settings:
            if is_users and name in (*_NAMING_A_FILE, "core.hookspath"):
                yield self._path(value, self.top)

    def planting_places(self) -> Iterator[str]:
        """The paths, present or not, from which the user's own git would run something."""
        hooks = os.path.join(self.common, "hooks")
        for _, file, name, value in self._settings:
            if name == "core.hookspath":
                hooks = self._path(value, self.top)
            elif name.startswith("include") and name.endswith(".path"):
                yield self._path(value, os.path.dirname(file))
            elif _NAMING_A_PROGRAM.fullmatch(name):
                with suppress(ValueError):
                    paths = (self._path(word, self.top) for word in shlex.split(value.lstrip("!")))
                    yield from filter(os.path.isfile, paths)
        if self.common:
            if hooks != self.top:
                yield hooks
            yield from (
                os.path.realpath(hook) for hook in Path(hooks).glob("*") if hook.is_symlink()
            )
            yield os.path.join(self.common, "commondir")

    def allow_commits(self, mounts: Mounts, branch: str, private: Path) -> None:
        """In a worktree. Git replaces a branch's file by renaming, so it needs the whole folder."""
        if any(each.name == "filter.lfs.clean" for each in self._settings):
            Path(self.common, "lfs").mkdir(exist_ok=True)
        if mounts.access(self.common) != "write":
            self._allow_locks(mounts, private)
        folder = Path(mounts.put(named_in(f"{self.top}/.git") or self.top, "write"))
        (folder / "config.worktree").touch()
        for name in ("commondir", "gitdir", "config.worktree"):
            mounts.protect(str(folder / name))
        for name in ("objects", "lfs", "rr-cache"):
            if os.path.isdir(path := os.path.join(self.common, name)):
                mounts.put(path, "write")
        for name in ("pack", "info"):
            Path(self.common, "objects", name).mkdir(exist_ok=True)
            mounts.protect(os.path.join(self.common, "objects", name))
        if not self.has_own_folder(branch):
            return
        for refs in ("refs", "logs/refs"):
            branches = Path(self.common, refs, "heads", branch).parent
            branches.mkdir(parents=True, exist_ok=True)
            with suppress(FileExistsError):  # or `git gc` removes the folder, and our mount with it
                (branches / ".keep").touch(exist_ok=False)
            mounts.put(str(branches), "write")
        tip = Path(self.common, "refs", "heads", branch)
        others = [p for p in tip.parent.glob("[!.]*") if p != tip and p.suffix != ".lock"]
        for other in others[:_MOST_BRANCHES]:
            mounts.protect(str(other))

    def _allow_locks(self, mounts: Mounts, private: Path) -> None:
        """Give it a stash of its own, and let it delete a ref, as a rebase or a cherry-pick must.

        For any deletion git locks `packed-refs`, so the folder that holds that file is a stand-in.
        The file itself has to stay the live one. Git follows five links to put its lock beside a
        file, so six lead to it. The name under which git would write a new one is taken.
        """
        common = Path(self.common)
        (common / "logs" / "refs").mkdir(parents=True, exist_ok=True)
        mounts.put(self.common, "scratch")
        for folder in ("refs", "logs/refs"):
            if not (private / folder).exists():
                (private / folder).mkdir(parents=True)
                with suppress(FileNotFoundError):  # the user's may be packed, and so cannot go
                    shutil.copyfile(common / folder / "stash", private / folder / "stash")
            mounts.put(str(common / folder), "private", str(private / folder))
            for entry in filter(Path.is_dir, (common / folder).iterdir()):
                mounts.show(str(entry))
        for entry in common.iterdir():
            if entry.name in _MOUNTED or entry.is_symlink():
                mounts.show(str(entry))
            elif entry.name not in ("logs", "refs") and entry.suffix != ".lock":
                mounts.put(str(entry), "link", f"{_LIVE}/{entry.name}")
        mounts.put(_LIVE, "copy", self.common)
        mounts.put(f"{_LIVE}/config", "copy", os.devnull)  # it may hold a password
        links = [f"{self.common}/packed-refs", *(f"{_LIVE}-{number}" for number in range(5))]
        for link, target in zip(links, [*links[1:], f"{_LIVE}/packed-refs"], strict=True):
            mounts.put(link, "link", target)
        mounts.put(f"{links[-1]}.new", "link", os.devnull)

    def has_own_folder(self, branch: str) -> bool:
        """Whether the branch can be made writable apart from the user's own."""
        return "/" in branch and not os.path.isdir(os.path.join(self.common, "reftable"))

    def protect(self, mounts: Mounts, directory: str, opened: list[str]) -> None:
        """This repository's and those directly inside. `opened` are the user's `writable`."""
        marks = [Path(self.top or directory, ".git"), *Path(directory).glob("*/.git")]
        if self.top and Path(self.top, ".gitmodules").is_file():
            listing = ("config", "-z", "--file", ".gitmodules", "--get-regexp", r"\.path$")
            marks += [Path(self.top, e.partition("\n")[2], ".git") for e in self.git(*listing)]
        for mark in map(str, marks):
            if os.path.realpath(mark) not in opened:
                mounts.protect(mark)
                mounts.pin(mark)
        for name in _RUN_FROM_GIT_FOLDER if self.common else ():
            if (path := os.path.join(self.common, name)) not in opened:
                mounts.protect(path)

    def tracked(self, paths: list[str]) -> list[str]:
        """The tracked files at or below these paths, from the top of the checkout."""
        inside = [path for path in paths if self.top and is_within(path, self.top)]
        return self.git("ls-files", "-z", "--", *inside) if inside else []

    def _path(self, value: str, folder: str) -> str:
        if value.startswith("~/"):
            value = self._env.get("HOME", "") + value[1:]
        return os.path.normpath(os.path.join(folder or "/", value))


def _is_genuine(checkout: Checkout) -> bool:
    """Any folder can claim to belong to a repository, and would then be shown all of it."""
    mark = f"{checkout.top}/.git"
    if not os.path.isdir(f"{checkout.store}/objects") or os.path.islink(mark):
        return False
    if (own := named_in(mark)) is None:
        return True
    is_submodule = any(
        is_within(own, c.store) for c in checkouts_around(os.path.dirname(checkout.top))
    )
    return is_submodule or named_in(f"{own}/gitdir") == mark
