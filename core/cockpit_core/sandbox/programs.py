"""Find the folders in which programs are installed, so that one in a hidden place still runs."""

import os
import re
from collections.abc import Callable, Iterable, Iterator
from contextlib import suppress
from functools import lru_cache

_SYSTEM_FOLDERS = ("/usr/bin", "/usr/sbin", "/bin", "/sbin")
_LARGEST_WRAPPER = 4096
_STARTING_LINE = re.compile(rb"\A#!.*|\bexec\s.*")
_PATH = re.compile(r"(?<![\w}$/.-])(~|\$HOME|\$\{HOME\})?(/[^\s\"'`;|&<>()$\\,]+)")
_QUOTED_PATH = re.compile(r"""(?<!['"])(['"])(\$HOME|\$\{HOME\})?(/[^'"`$\n]*? [^'"`$\n]*)\1""")
_DEEPEST = 5  # a wrapper may start a wrapper


def installations(
    programs: Iterable[str], search_path: str, home: str, is_sound: Callable[[str], bool]
) -> Iterator[str]:
    """The paths that these programs, and those on the search path, need in order to run.

    `is_sound` says whether a path is beyond the reach of agents, and so may lead us further.
    """
    waiting = list(programs := tuple(programs))
    for folder in filter(os.path.isdir, dict.fromkeys(search_path.split(os.pathsep))):
        if folder not in _SYSTEM_FOLDERS and os.path.isabs(folder) and is_sound(folder):
            yield from (folder, _root(os.path.realpath(folder)))
            waiting += _led_to_from(folder, home, os.stat(folder).st_mtime_ns)
    seen: set[str] = set()
    for _ in range(_DEEPEST):
        current, waiting = [path for path in dict.fromkeys(waiting) if path not in seen], []
        seen.update(current)
        for path in filter(os.path.isfile, current):
            real = os.path.realpath(path)
            if path in programs or (is_sound(os.path.dirname(path)) and is_sound(real)):
                folders = {os.path.realpath(os.path.dirname(path)), os.path.dirname(real)}
                yield from (*map(_root, folders), *folders, path)
                waiting += _started_by(real, home)


def paths_in(text: str, home: str) -> list[str]:
    """Quoted words may be one path with spaces in it, or a command line, so both are listed."""
    found = [*_PATH.findall(text), *(each[1:] for each in _QUOTED_PATH.findall(text))]
    return [home + rest if start else rest for start, rest in found]


def _root(folder: str) -> str:
    """Where the rest of a program lies, given the folder that it is in."""
    before, modules, _ = f"{folder}/".partition("/node_modules/")
    if modules:
        return f"{before}/node_modules"
    parent, name = os.path.split(folder)
    return parent if name in ("bin", "sbin", "shims", "libexec") else folder


@lru_cache(maxsize=256)
def _led_to_from(folder: str, home: str, _changed_at: int) -> tuple[str, ...]:
    """One program for each other folder that this one's links and wrappers lead to."""
    by_folder: dict[str, str] = {}
    with suppress(OSError), os.scandir(folder) as entries:
        for entry in entries:
            if not os.access(entry.path, os.X_OK):
                continue
            for path in [entry.path] if entry.is_symlink() else _started_by(entry.path, home):
                if os.path.dirname(os.path.realpath(path)) not in _SYSTEM_FOLDERS:
                    by_folder.setdefault(os.path.dirname(os.path.realpath(path)), path)
    return tuple(by_folder.values())


def _started_by(path: str, home: str) -> list[str]:
    """A script's interpreter and, if it is only a wrapper, the files on its `exec` lines."""
    try:
        if not os.path.isfile(path):
            return []
        with open(path, "rb") as file:
            start = file.read(_LARGEST_WRAPPER)
    except OSError:
        return []
    if not start.startswith(b"#!"):
        return []
    lines = _STARTING_LINE.findall(start)[: 1 if len(start) == _LARGEST_WRAPPER else None]
    # Not past a substitution or a redirect, which is where a wrapper would read a token.
    commands = (re.split(r"\$\(|[`<>]", os.fsdecode(line))[0] for line in lines)
    return [path for line in commands for path in paths_in(line, home) if os.path.isfile(path)]
