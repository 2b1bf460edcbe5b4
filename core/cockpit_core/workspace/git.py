"""Run git in one folder, untouched by the repository that the client happened to be in."""

import os
import shutil
import signal
import subprocess
import tempfile
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager, suppress
from dataclasses import dataclass, replace
from pathlib import Path

from cockpit_core.model.errors import CockpitError, Code
from cockpit_core.model.text import one_line

# Git exports these to its hooks and aliases, from which a client may be run.
_LOCATING = frozenset(
    f"GIT_{name}"
    for name in (
        *("DIR", "WORK_TREE", "COMMON_DIR", "INDEX_FILE", "PREFIX", "NAMESPACE"),
        *("OBJECT_DIRECTORY", "ALTERNATE_OBJECT_DIRECTORIES", "QUARANTINE_PATH"),
    )
)
_FIXED = {"GIT_TERMINAL_PROMPT": "0", "GIT_OPTIONAL_LOCKS": "0", "LANGUAGE": "en"}
_SETTINGS = (
    "core.quotePath=false",
    "core.fsmonitor=false",  # it would start a daemon
    "core.splitIndex=false",  # a private index would leave its shared half in the repository
    "core.safecrlf=false",
    "gc.auto=0",
    "maintenance.auto=false",
    "merge.autoStash=false",
)


class GitError(CockpitError):
    def __init__(self, message: str) -> None:
        super().__init__(Code.INVALID_STATE, message)


class GitTimeoutError(GitError):
    pass


@dataclass(frozen=True)
class Result:
    code: int
    output: str
    complaint: str


@dataclass(frozen=True)
class Git:
    folder: str
    env: Mapping[str, str]
    timeout: float = 600

    @classmethod
    def at(cls, folder: str, env: Mapping[str, str], timeout: float = 600) -> "Git":
        kept = {name: value for name, value in env.items() if name not in _LOCATING}
        return cls(folder, kept | _FIXED, timeout)

    def within(self, folder: str) -> "Git":
        return replace(self, folder=folder)

    def using(self, **variables: str) -> "Git":
        return replace(self, env={**self.env, **variables})

    def __call__(self, *arguments: str, given: str = "") -> str:
        """What git printed, less the last line break. A failure is a GitError."""
        result = self.attempt(*arguments, given=given)
        if result.code:
            raise GitError(f"git {arguments[0]} failed in {self.folder}: {result.complaint}")
        return result.output

    def ask(self, *arguments: str) -> str | None:
        """What git printed, or None if it said no."""
        result = self.attempt(*arguments)
        return None if result.code else result.output

    def records(self, command: str, *arguments: str) -> list[str]:
        """Output split at NUL, which is the only form that leaves any path as it is."""
        return self(command, "-z", *arguments).split("\0")[:-1]

    def commit_of(self, name: str) -> str | None:
        return self.ask("rev-parse", "--quiet", "--verify", f"{name}^{{commit}}")

    def current_branch(self) -> str:
        """Empty for a checkout that is on none."""
        return (self.ask("symbolic-ref", "--quiet", "HEAD") or "").removeprefix("refs/heads/")

    def contains(self, commit: str, ancestor: str) -> bool:
        return self.ask("merge-base", "--is-ancestor", ancestor, commit) is not None

    def own_path(self, name: str) -> Path:
        """Where this checkout keeps one of git's files, such as `index`."""
        return Path(self.folder, self("rev-parse", "--git-path", name))

    def uncommitted(self) -> list[str]:
        """Paths that are staged, edited or untracked, whatever the user's settings would hide."""
        options = ("--porcelain", "--no-renames", "-uall", "--ignore-submodules=none")
        return list(dict.fromkeys(entry[3:] for entry in self.records("status", *options)))

    @contextmanager
    def private_index(self, original: Path, parent: Path | None = None) -> Iterator["Git"]:
        """A git that stages into a copy of the index, whose cached file times keep it quick."""
        with tempfile.TemporaryDirectory(prefix="cockpit-index-", dir=parent) as folder:
            copy = os.path.join(folder, "index")
            with suppress(FileNotFoundError):
                shutil.copy2(original, copy)  # git compares file times with the index's own
            yield self.using(GIT_INDEX_FILE=copy)

    def attempt(self, *arguments: str, given: str = "") -> Result:
        settings = [word for setting in _SETTINGS for word in ("-c", setting)]
        try:
            process = subprocess.Popen(
                ["git", "-C", self.folder, *settings, *arguments],
                stdin=subprocess.PIPE,
                stdout=subprocess.PIPE,
                stderr=subprocess.PIPE,
                env=self.env,
                start_new_session=True,  # so that its hooks and filters can be ended with it
            )
        except OSError as error:
            message = f"Cannot run git: {error.strerror}. Install it, or put it on PATH."
            raise GitError(message) from None
        with process:
            try:
                output, errors = process.communicate(given.encode(errors="replace"), self.timeout)
            except subprocess.TimeoutExpired:
                _stop(process)
                message = f"git {arguments[0]} took over {self.timeout:g} s in {self.folder}."
                raise GitTimeoutError(message) from None
        complaint = one_line(errors.decode(errors="replace").replace("fatal: ", ""), 600)
        return Result(process.returncode, os.fsdecode(output).removesuffix("\n"), complaint)


def listed(paths: Sequence[str], most: int = 20) -> str:
    more = f" and {len(paths) - most:,} more" if len(paths) > most else ""
    return ", ".join(paths[:most]) + more


def _stop(process: subprocess.Popen[bytes]) -> None:
    """TERM first, on which git removes its lock files."""
    for ending in (signal.SIGTERM, signal.SIGKILL):
        with suppress(ProcessLookupError, PermissionError, subprocess.TimeoutExpired):
            os.killpg(process.pid, ending)
            process.wait(1)
