"""Prepare a swap of files for a merge or an undo, run it, and settle any that a crash has left."""

import fcntl
import json
import logging
import os
import shutil
import subprocess
import sys
import tempfile
from collections.abc import Collection, Iterator, Mapping
from contextlib import contextmanager, suppress
from dataclasses import asdict, dataclass
from pathlib import Path

from cockpit_core.disk import write_whole
from cockpit_core.workspace import swap
from cockpit_core.workspace.checkouts import files_under, git_folder, parents_of
from cockpit_core.workspace.git import Git, GitError

logger = logging.getLogger(__name__)
# Each plan gets a copy, so that an upgrade on disk cannot come between a plan and its program.
_SWAP_PROGRAM = Path(swap.__file__).read_bytes()


class StuckError(GitError):
    """Some files are in place and others are not, so nobody may say that nothing changed."""


@dataclass(frozen=True)
class Landing:
    """A folder in the home for one merge or undo. It is locked while anyone works on it."""

    folder: Path
    lock: int

    def stage_in(self, top: str) -> Path:
        """Make a folder from which files can be renamed into the checkout."""
        parent = git_folder(top)
        if parent.stat().st_dev != os.stat(top).st_dev:
            parent = Path(top)
        stage = parent / f".cockpit-{self.folder.name}"
        (self.folder / "stage").symlink_to(stage)
        for name in ("new", "old"):
            (stage / name).mkdir(parents=True)
        (stage / ".gitignore").write_text("*\n")
        return stage

    def swap(self, plan: swap.Plan, env: Mapping[str, str]) -> None:
        write_whole(self.folder / "swap.py", _SWAP_PROGRAM)
        write_whole(self.folder / "plan", json.dumps(asdict(plan)).encode())
        done = self._run("start", env)
        if done.returncode not in (0, 1) and (self.folder / "plan").exists():
            problem, done = done.stderr, self._run("resume", env)
            done.stderr = problem + done.stderr
        problem_text = " ".join(done.stderr.decode(errors="replace").split()) or "it was stopped"
        if (self.folder / "plan").exists():
            raise StuckError(
                f"Only some files in {plan.top} were replaced: {problem_text}. The former ones are "
                f"in {plan.stage}. Mend the cause and try again, which first puts them back."
            )
        if done.returncode:
            raise GitError(f"Cannot update {plan.top}: {problem_text.rstrip('.')}.")

    def clear(self) -> None:
        if not (self.folder / "plan").exists():
            with suppress(OSError):
                shutil.rmtree((self.folder / "stage").readlink())
            shutil.rmtree(self.folder, ignore_errors=True)

    def resume(self, env: Mapping[str, str]) -> None:
        if (self.folder / "plan").exists() and (done := self._run("resume", env)).returncode > 1:
            logger.warning("%s cannot be settled: %r", self.folder, done.stderr)
        self.clear()

    def _run(self, how: str, env: Mapping[str, str]) -> subprocess.CompletedProcess[bytes]:
        program, plan = self.folder / "swap.py", self.folder / "plan"
        return subprocess.run(
            [sys.executable, "-I", "-S", program, plan, how],
            stdin=subprocess.DEVNULL,
            capture_output=True,
            env=env,
            pass_fds=[self.lock],
            start_new_session=True,
        )


@contextmanager
def begin(landings: Path) -> Iterator[Landing]:
    landings.mkdir(mode=0o700, parents=True, exist_ok=True)
    folder = Path(tempfile.mkdtemp(prefix="", dir=landings))
    with _locked(folder) as landing:
        try:
            yield landing
        finally:
            landing.clear()


def settle_abandoned(landings: Path, env: Mapping[str, str]) -> None:
    """Waits for a swap that has outlived its engine. This engine must have none under way here."""
    for folder in sorted(landings.glob("*")):
        with suppress(FileNotFoundError), _locked(folder) as landing:
            landing.resume(Git.at("", env).env)


def obstacles(top: str, path: str, leaving: Collection[str]) -> list[str]:
    """What stands where a new file is to come, ignored or not, and is not itself `leaving`."""
    for parent in reversed(list(parents_of(path))):
        place = os.path.join(top, parent)
        if os.path.islink(place) or os.path.isfile(place):
            return [] if parent in leaving else [parent]
    found = [each for each in files_under(top, path) if each not in leaving]
    if found == [path]:  # on a disk that ignores case, it may be the file that is being renamed
        own = swap.mark(Path(top, path))
        twins = (each for each in leaving if each.casefold() == path.casefold())
        if any(swap.mark(Path(top, twin)) == own for twin in twins):
            return []
    return found


@contextmanager
def _locked(folder: Path) -> Iterator[Landing]:
    lock = os.open(folder, os.O_RDONLY)
    try:
        fcntl.flock(lock, fcntl.LOCK_EX)
        yield Landing(folder, lock)
    finally:
        os.close(lock)
