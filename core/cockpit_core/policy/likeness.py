"""Tell which waiting approvals mean the same, so that one decision may stand for them all."""

import hashlib
import os
import stat

from cockpit_core.model.calls import ToolCall
from cockpit_core.policy.acts import Act, extras_of
from cockpit_core.policy.paths import is_usable, is_within
from cockpit_core.policy.reach import named_paths, reaches_far
from cockpit_core.views.calls import other_input

# They say what `npm test`, `make check` and their like run.
_RECIPES = (
    *("package.json", "Makefile", "makefile", "GNUmakefile", "justfile", "Justfile"),
    *("Taskfile.yml", "pyproject.toml", "setup.py", "tox.ini", "noxfile.py", "requirements.txt"),
    *("Cargo.toml", "build.rs", "go.mod", "build.gradle", "build.gradle.kts", "pom.xml"),
    *("Rakefile", "Gemfile", "composer.json", "deno.json", "mise.toml", "CMakeLists.txt"),
)
_MOST_PATHS = 200
_MOST_BYTES = 2**20  # of a file; a larger one is like no other


def likeness(call: ToolCall, cwd: str, worktree: str, project: str, setting: object) -> str:
    """A digest that is equal only for calls that mean the same; "" if that cannot be told.

    Calls are compared within one directory, or across the worktrees made for sessions of one
    project. `setting` is whatever else shapes their effect, such as the agent's environment.
    """
    act = Act.of(call, cwd)
    paths = [act.folder, *dict.fromkeys(named_paths(act, programs=True))]
    shows = call.command or call.diffs or call.url or (call.mcp and call.input is not None)
    if not (shows or (act.kind == "read" and act.paths)) or call.plan or len(paths) > _MOST_PATHS:
        return ""
    if not all(map(is_usable, paths)):
        return ""
    place: tuple[str, ...] = ("directory", os.path.realpath(cwd))
    top = ""
    if act.kind == "fetch":
        place, paths = (), []
    elif worktree and _travels(act):
        place, top = ("worktrees", project), os.path.realpath(worktree)

    def name(path: str) -> str:
        real = os.path.realpath(path)
        return os.path.relpath(real, top) if top and is_within(real, top) else real

    files = [(name(path), _contents(path) if top else "") for path in paths]
    if top and act.script:
        folders = {os.path.realpath(path) for path in paths if os.path.isdir(path)} | {top}
        recipes = (os.path.join(folder, each) for folder in folders for each in _RECIPES)
        files += sorted((name(path), _contents(path)) for path in recipes if os.path.isfile(path))
    edits = [(name(os.path.join(act.folder, d.path)), d.old, d.new, d.replaces) for d in call.diffs]
    given = extras_of(call) if call.command else other_input(call, cwd)
    facts = (place, setting, call.kind, call.command, call.url, call.mcp, given, edits, files)
    return hashlib.sha256(ascii(facts).encode()).hexdigest()[:32]


def _travels(act: Act) -> bool:
    """Whether the same words can mean the same in another worktree."""
    if act.script:
        return not act.script.doubt and not any(map(reaches_far, act.script.commands))
    return act.kind in ("edit", "read")


def _contents(path: str) -> str:
    try:
        found = os.stat(path)
        if stat.S_ISDIR(found.st_mode):
            return "a folder"
        if not stat.S_ISREG(found.st_mode) or found.st_size > _MOST_BYTES:
            return os.path.realpath(path)
        with open(os.open(path, os.O_RDONLY | os.O_NONBLOCK), "rb") as file:
            return hashlib.sha256(file.read(_MOST_BYTES)).hexdigest()
    except PermissionError:
        return os.path.realpath(path)
    except OSError:
        return "absent"
