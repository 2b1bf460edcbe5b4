"""Replace a set of files, entirely or not at all. It runs as a process that outlives the engine.

The new files are written beforehand, on the same disk, and the old ones are moved aside, so going
forward and going back are both renames, which a full disk cannot cut short. If this process is
killed too, `settle` works out from the disk how far it got. It imports only the standard library.
"""

import json
import os
import shutil
import subprocess
import sys
from contextlib import suppress
from dataclasses import dataclass, field
from pathlib import Path


@dataclass
class Plan:
    top: str
    stage: str  # holds new/PATH, and receives old/NUMBER
    old: dict[str, str]  # the files to move aside, with the marks that they must still have
    new: dict[str, str]  # the files to put in place, with their marks
    folders: list[str] = field(default_factory=list)  # empty ones to make, for submodules
    # A merge is done once `ref` has moved, and an undo once its `record` has been renamed.
    git_folder: str = ""
    ref: str = ""
    base: str = ""
    result: str = ""
    reason: str = ""
    staged: list[str] = field(default_factory=list)  # index entries that `result` replaces
    record: list[str] = field(default_factory=list)


class SwapError(Exception):
    pass


def mark(path: str | Path) -> str:
    """Changes when a file is written, but not when it is renamed. Empty if there is none."""
    try:
        info = os.lstat(path)
    except (FileNotFoundError, NotADirectoryError):
        return ""
    return f"{info.st_ino} {info.st_mode} {info.st_size} {info.st_mtime_ns}"


def carry_out(plan: Plan) -> None:
    if plan.ref:
        _prepare_index(plan)
    for number, (path, expected) in enumerate(plan.old.items()):
        place = Path(plan.top, path)
        if mark(place) != expected:
            raise SwapError(f"{path} was changed just now")
        place.rename(Path(plan.stage, "old", str(number)))
    for path in plan.new:
        _put(Path(plan.stage, "new", path), Path(plan.top, path))
    if plan.ref:
        _git(plan, "update-ref", "-m", plan.reason, plan.ref, plan.result, plan.base)
    else:
        os.rename(*plan.record)


def settle(plan: Plan) -> bool:
    """Finish a swap that has passed its point of no return, or else take it back."""
    if plan.ref:
        done = _git(plan, "rev-list", "-1", plan.result, "--not", plan.ref, "--") == ""
    else:
        done = os.path.exists(plan.record[1])
    lock = Path(plan.git_folder, "index.lock")
    locked = bool(plan.ref) and lock.is_file() and lock.read_bytes() == os.fsencode(plan.stage)
    if done:
        if locked and _next_index(plan).exists():
            _next_index(plan).replace(Path(plan.git_folder, "index"))
        _remove_empty_folders(plan.top, [path for path in plan.old if path not in plan.new])
        for folder in plan.folders:
            with suppress(OSError):
                os.makedirs(Path(plan.top, folder), exist_ok=True)
    else:
        _take_back(plan)
    if locked:
        for leftover in (_next_index(plan), Path(f"{_next_index(plan)}.lock"), lock):
            leftover.unlink(missing_ok=True)
    shutil.rmtree(plan.stage, ignore_errors=True)
    return done


def _prepare_index(plan: Plan) -> None:
    """Hold git's own lock, so that no commit or checkout of the user's falls in between."""
    lock, index = Path(plan.git_folder, "index.lock"), Path(plan.git_folder, "index")
    try:
        file = lock.open("xb", buffering=0)
    except FileExistsError:
        raise SwapError(f"another git is at work there, or has left {lock} behind") from None
    with file:
        try:
            file.write(os.fsencode(plan.stage))
        except OSError:
            lock.unlink()
            raise
    if plan.ref != "HEAD" and _git(plan, "rev-parse", "--symbolic-full-name", "HEAD") != plan.ref:
        raise SwapError("it was switched to another branch just now")
    if index.exists():
        shutil.copy2(index, _next_index(plan))
    next_index = str(_next_index(plan))
    if given := "".join(f"{entry}\0" for entry in plan.staged):
        _git(plan, "update-index", "-z", "--index-info", given=given, GIT_INDEX_FILE=next_index)
    arguments = ("read-tree", "-m", "-i", "--no-recurse-submodules", plan.base, plan.result)
    _git(plan, *arguments, GIT_INDEX_FILE=next_index)


def _next_index(plan: Plan) -> Path:
    return Path(plan.git_folder, "cockpit-index")


def _put(source: Path, place: Path) -> None:
    if place.is_dir() and not place.is_symlink():
        for folder, _, _ in os.walk(place, topdown=False):
            os.rmdir(folder)  # fails if anything is left in it
    if os.path.lexists(place):
        raise SwapError(f"{place} appeared just now")
    place.parent.mkdir(parents=True, exist_ok=True)
    source.rename(place)


def _take_back(plan: Plan) -> None:
    """A file that someone has written since it was put in place stays as they left it."""
    for path, expected in plan.new.items():
        if mark(Path(plan.top, path)) == expected:
            Path(plan.top, path).unlink()
    _remove_empty_folders(plan.top, [path for path in plan.new if path not in plan.old])
    for number, path in enumerate(plan.old):
        if os.path.lexists(aside := Path(plan.stage, "old", str(number))):
            with suppress(SwapError):
                _put(aside, Path(plan.top, path))


def _remove_empty_folders(top: str, paths: list[str]) -> None:
    for folder in sorted(
        {each for path in paths for each in Path(path).parents[:-1]}, reverse=True
    ):
        with suppress(OSError):
            os.rmdir(top / folder)


def _git(plan: Plan, *arguments: str, given: str = "", **variables: str) -> str:
    command, env = ["git", "-C", plan.top, *arguments], os.environ | variables
    done = subprocess.run(command, input=os.fsencode(given), env=env, capture_output=True)
    if done.returncode:
        raise SwapError(" ".join(done.stderr.decode(errors="replace").split()))
    return os.fsdecode(done.stdout).strip()


def main(file: Path, resuming: bool) -> int:
    """0 if the swap is done, 1 if nothing has changed, 2 if it is stuck in between."""
    plan, problem = Plan(**json.loads(file.read_bytes())), ""
    try:
        if not resuming:
            carry_out(plan)
    except (SwapError, OSError) as error:
        problem = str(error)
    try:
        code = 0 if settle(plan) else 1
        file.unlink()
    except (SwapError, OSError) as error:
        problem, code = f"{problem} {error}", 2
    print(problem, file=sys.stderr)  # last, since nobody may be listening any more
    return code


if __name__ == "__main__":
    sys.exit(main(Path(sys.argv[1]), resuming=sys.argv[2] == "resume"))
