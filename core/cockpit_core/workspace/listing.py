"""List the files of a session's directory, and read an image among them."""

import os
from collections.abc import Iterator, Mapping
from contextlib import ExitStack, suppress
from itertools import islice
from pathlib import Path

from cockpit_core.client.files import read_image
from cockpit_core.model.errors import CockpitError, Code
from cockpit_core.model.images import Image
from cockpit_core.model.text import can_be_written
from cockpit_core.workspace.git import Git, GitError

_MOST_FILES = 200_000
_MOST_WALKED = 20_000  # outside git, where nothing says what to leave out
_SECONDS = 4.0
_NOT_WALKED = ("node_modules", "__pycache__")


def list_paths(cwd: str, env: Mapping[str, str]) -> list[str]:
    """The files that git does not ignore, and their folders, each with a slash at its end."""
    files: list[str] = []
    with suppress(GitError):
        git = Git.at(cwd, env, _SECONDS)
        found = git.records("ls-files", "--cached", "--others", "--exclude-standard")
        deleted = set(git.records("ls-files", "--deleted"))
        files = [path for path in found[:_MOST_FILES] if path not in deleted]
    paths = set(files or islice(_walk(cwd), _MOST_WALKED))
    for path in list(paths):
        while (path := path[: path.rfind("/", 0, -1) + 1]) and path not in paths:
            paths.add(path)
    return [path for path in paths if can_be_written(path)]


def image_within(cwd: str, path: str) -> Image:
    """No link is followed out of the directory: an agent may have made it, to be shown a file."""
    top = os.path.realpath(cwd)
    try:
        *folders, name = Path(os.path.realpath(os.path.join(top, path))).relative_to(top).parts
    except ValueError:
        message = f"{path[:500]} is outside the session's directory. Give its whole path."
        raise CockpitError(Code.FORBIDDEN, message) from None
    with ExitStack() as opened:
        folder = None
        try:
            for part in (top, *folders):
                folder = os.open(part, os.O_RDONLY | os.O_DIRECTORY | os.O_NOFOLLOW, dir_fd=folder)
                opened.callback(os.close, folder)
            os.stat(name, dir_fd=folder)
        except OSError as error:
            message = f"Cannot read {path[:500]}: {error.strerror}."
            raise CockpitError(Code.ITEM_NOT_FOUND, message) from None
        return read_image(name, folder)


def _walk(top: str) -> Iterator[str]:
    """The nearest first."""
    folders = [""]
    for folder in folders:
        with suppress(OSError), os.scandir(os.path.join(top, folder)) as entries:
            for entry in entries:
                is_folder = entry.is_dir(follow_symlinks=False)
                yield (path := folder + entry.name + ("/" if is_folder else ""))
                if is_folder and not entry.name.startswith(".") and entry.name not in _NOT_WALKED:
                    folders.append(path)
