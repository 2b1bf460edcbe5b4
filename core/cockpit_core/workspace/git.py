"""Run git in one folder, untouched by the repository that the client happened to be in."""

import os
import re
import shlex
import shutil
import signal
import subprocess
import tempfile
import time
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager, suppress
from dataclasses import dataclass, replace
from pathlib import Path
from typing import TypeVar

import msgspec
from msgspec.structs import replace as replace_fields

from cockpit_core.model.errors import CockpitError, Code
from cockpit_core.model.sandbox import CONFINEMENT_VARIABLE, Confinement
from cockpit_core.model.text import one_line, plain, readable
from cockpit_core.sandbox.box import Sandbox
from cockpit_core.sandbox.support import path_without
from cockpit_core.sandbox.view import Needs

T = TypeVar("T")

# Git exports these to its hooks and aliases, from which a client may be run.
_INHERITED = frozenset(
    f"GIT_{name}"
    for name in (
        *("DIR", "WORK_TREE", "COMMON_DIR", "INDEX_FILE", "PREFIX", "NAMESPACE"),
        *("OBJECT_DIRECTORY", "ALTERNATE_OBJECT_DIRECTORIES", "QUARANTINE_PATH", "DIFF_OPTS"),
        *("LITERAL_PATHSPECS", "GLOB_PATHSPECS", "NOGLOB_PATHSPECS", "ICASE_PATHSPECS"),
    )
)
_FIXED = {"GIT_TERMINAL_PROMPT": "0", "GIT_OPTIONAL_LOCKS": "0", "LANGUAGE": "en"}
_SETTINGS = {
    "core.quotePath": "false",
    "core.fsmonitor": "",  # it would start a daemon. Git 2.34 would run a program called "false"
    "core.splitIndex": "false",  # a private index would leave its shared half in the repository
    "core.fsync": "objects,reference",  # by default a power cut can leave them empty
    "core.safecrlf": "false",
    "submodule.recurse": "false",
    "gc.auto": "0",
    "maintenance.auto": "false",
}
_FILTERS = r"^filter\..*\.(clean|smudge|process)$"
_LFS = re.compile(r"git[- ]lfs [\w %-]*")  # it runs nothing of the tree's, and needs logins
NO_HOOKS = {"core.hooksPath": os.devnull}
NOT_SPARSE = {"core.sparseCheckout": "false", "index.sparse": "false"}
_MOST_PRINTED = 8000  # characters of a hook's output, counted from its end


class GitError(CockpitError):
    def __init__(self, message: str) -> None:
        super().__init__(Code.INVALID_STATE, readable(message))


class GitTimeoutError(GitError):
    pass


@dataclass(frozen=True)
class Result:
    code: int
    data: bytes
    errors: bytes

    @property
    def output(self) -> str:
        return os.fsdecode(self.data).removesuffix("\n")

    @property
    def complaint(self) -> str:
        lines = self.errors.decode(errors="replace").replace("fatal: ", "").splitlines()
        said = " ".join(line for line in lines if not line.startswith("hint:"))
        return one_line(said, 600) or f"it ended with code {self.code}"

    @property
    def printed(self) -> str:
        """Both streams as a person would have seen them, for a command that runs hooks."""
        text = plain((self.data + self.errors).decode(errors="replace")).strip()
        return text if len(text) <= _MOST_PRINTED else "…" + text[-_MOST_PRINTED:]


@dataclass(frozen=True)
class Git:
    folder: str
    env: Mapping[str, str]
    seconds: float  # the time allowed for all of its commands together
    deadline: float
    confinement: Confinement | None = None  # of the session whose files it may meet
    guards: range = range(0)  # the numbers of the settings that keep it from running those files
    sandbox: tuple[str, ...] = ()  # the words that start it inside

    @classmethod
    def at(cls, folder: str, env: Mapping[str, str], seconds: float = 1800) -> "Git":
        kept = {name: value for name, value in env.items() if name not in _INHERITED}
        confined = kept.pop(CONFINEMENT_VARIABLE, "")
        git = cls(folder, kept | _FIXED, seconds, time.monotonic() + seconds).setting(_SETTINGS)
        return git._guarded(msgspec.json.decode(confined, type=Confinement)) if confined else git

    def inside(self, *writable: str | Path) -> "Git":
        """This git, in its session's sandbox if there is one. Hooks are run from there."""
        if self.confinement is None:
            return self
        sandbox = Sandbox(replace_fields(self.confinement, read_only=False), self.env)
        words = _made(lambda: sandbox.enclose(Needs(writable=tuple(map(str, writable)))).words)
        return replace(self.unguarded(), sandbox=words)

    def unguarded(self) -> "Git":
        return self.using(**{f"GIT_CONFIG_KEY_{n}": "cockpit.unused" for n in self.guards})

    def _guarded(self, confinement: Confinement) -> "Git":
        """It runs no hook, and each filter in the sandbox, as one may be a script in the tree."""
        sandbox = Sandbox(replace_fields(confinement, read_only=True), self.env)
        git = self.using(PATH=path_without(self.env, sandbox.reach))
        guards = dict(NO_HOOKS)
        found = git.ask("config", "-z", "--get-regexp", _FILTERS) or ""
        pairs = (entry.partition("\n")[::2] for entry in found.split("\0"))
        if filters := {name: line for name, line in pairs if line and not _LFS.fullmatch(line)}:
            script = shlex.quote(_made(lambda: sandbox.as_script(Needs())))
            guards |= {name: _filter_in(script, name, line) for name, line in filters.items()}
        first = int(git.env["GIT_CONFIG_COUNT"])
        numbers = range(first, first + len(guards))
        return replace(git.setting(guards), confinement=confinement, guards=numbers)

    def within(self, folder: str | Path) -> "Git":
        return replace(self, folder=str(folder))

    def using(self, **variables: str) -> "Git":
        return replace(self, env={**self.env, **variables})

    def setting(self, settings: Mapping[str, str]) -> "Git":
        """Like `git -c`, which cannot take a name with "=" in it."""
        first = int(self.env.get("GIT_CONFIG_COUNT") or 0)
        variables = {"GIT_CONFIG_COUNT": str(first + len(settings))}
        for number, (name, value) in enumerate(settings.items(), first):
            variables |= {f"GIT_CONFIG_KEY_{number}": name, f"GIT_CONFIG_VALUE_{number}": value}
        return self.using(**variables)

    def __call__(self, *arguments: str, given: str | bytes = b"") -> str:
        """What git printed, less the last line break. A failure is a GitError."""
        return os.fsdecode(self.data(*arguments, given=given)).removesuffix("\n")

    def data(self, *arguments: str, given: str | bytes = b"") -> bytes:
        result = self.attempt(*arguments, given=given)
        if result.code:
            raise GitError(f"git {arguments[0]} failed in {self.folder}: {result.complaint}")
        return result.data

    def ask(self, *arguments: str) -> str | None:
        """What git printed, or None if it said no."""
        result = self.attempt(*arguments)
        return None if result.code else result.output

    def records(self, command: str, *arguments: str, given: str = "") -> list[str]:
        """Output split at NUL, which is the only form that leaves any path as it is."""
        return self(command, "-z", *arguments, given=given).split("\0")[:-1]

    def commit_of(self, name: str) -> str | None:
        return self.ask("rev-parse", "--quiet", "--verify", f"{name}^{{commit}}")

    def tree_of(self, commit: str) -> str:
        return self("rev-parse", f"{commit}^{{tree}}")

    def count(self, *revisions: str) -> int:
        return int(self("rev-list", "--count", *revisions, "--"))

    def current_branch(self) -> str:
        """Empty for a checkout that is on none."""
        return (self.ask("symbolic-ref", "--quiet", "HEAD") or "").removeprefix("refs/heads/")

    def contains(self, commit: str, ancestor: str) -> bool:
        return self.ask("merge-base", "--is-ancestor", ancestor, commit) is not None

    def own_path(self, name: str) -> Path:
        """Where this checkout keeps one of git's files, such as `index`."""
        return Path(self.folder, self("rev-parse", "--git-path", name))

    @contextmanager
    def private_index(self, parent: Path, original: Path | None = None) -> Iterator["Git"]:
        """A git that stages into an index of its own: an empty one, or a copy of `original`."""
        with tempfile.TemporaryDirectory(prefix="index-", dir=parent) as folder:
            copy = os.path.join(folder, "index")
            if original:
                with suppress(FileNotFoundError):
                    shutil.copy2(original, copy)  # git compares file times with the index's own
            yield self.using(GIT_INDEX_FILE=copy)

    def update_index(self, *options: str, paths: Iterable[str]) -> None:
        if given := terminated(paths):
            self("update-index", *options, "-z", "--stdin", given=given)

    def check_time(self, doing: str) -> float:
        """The seconds that are left."""
        if (left := self.deadline - time.monotonic()) <= 0:
            raise self._late(doing)
        return left

    def attempt(self, *arguments: str, given: str | bytes = b"") -> Result:
        return self.run(["git", "-C", self.folder, *arguments], f"git {arguments[0]}", given)

    def run(
        self, command: Sequence[str], name: str, given: str | bytes = b"", cwd: str | None = None
    ) -> Result:
        """Every process of this package starts here: git, and the hooks that we run for it."""
        left = self.check_time(name)
        try:
            process = subprocess.Popen(
                [*self.sandbox, *command],
                stdin=subprocess.PIPE,
                stdout=subprocess.PIPE,
                stderr=subprocess.PIPE,
                cwd=cwd,
                env=self.env,
                start_new_session=True,  # so that its hooks and filters can be ended with it
            )
        except OSError as error:
            advice = " Install it, or put it on PATH." if error.filename == "git" else ""
            raise GitError(f"Cannot run {command[0]}: {error.strerror}.{advice}") from None
        with process:
            try:
                output, errors = process.communicate(os.fsencode(given), left)
            except subprocess.TimeoutExpired:
                _stop(process)
                raise self._late(name) from None
        return Result(process.returncode, output, errors)

    def _late(self, doing: str) -> GitTimeoutError:
        return GitTimeoutError(f"{doing} took over {self.seconds:g} s in {self.folder}.")


def terminated(words: Iterable[str]) -> str:
    """The input of a command that was given `-z`."""
    return "".join(f"{word}\0" for word in words)


def listed(paths: Sequence[str], most: int = 20) -> str:
    more = f" and {len(paths) - most:,} more" if len(paths) > most else ""
    return ", ".join(paths[:most]) + more


def _made(make: Callable[[], T]) -> T:
    try:
        return make()
    except CockpitError as error:
        raise GitError(error.message) from None


def _filter_in(script: str, name: str, line: str) -> str:
    """A file's name goes in as an argument, so that no shell outside reads it as a command."""
    if name.endswith(".process"):
        return f"{script} /bin/sh -c {shlex.quote(line)}"
    inner = re.sub("%[%f]", lambda mark: '"$1"' if mark[0] == "%f" else "%%", line)
    return f"{script.replace('%', '%%')} /bin/sh -c {shlex.quote(inner)} sh %f"


def _stop(process: subprocess.Popen[bytes]) -> None:
    """TERM first, on which git removes its lock files."""
    for ending in (signal.SIGTERM, signal.SIGKILL):
        with suppress(ProcessLookupError, PermissionError, subprocess.TimeoutExpired):
            os.killpg(process.pid, ending)
            process.wait(1)
