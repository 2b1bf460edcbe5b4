"""The files that a sandbox sees, as a table in which the longest matching path decides."""

import os
import shutil
from collections.abc import Iterator
from contextlib import suppress
from functools import cache
from typing import Literal, NamedTuple

from cockpit_core.policy.paths import is_within

# `read` and `write` are the machine's own files. `private` is a folder of ours in their place,
# `copy` a read-only one, and `scratch` is empty and ends with the sandbox.
Access = Literal["read", "write", "private", "copy", "scratch", "hidden", "link"]

_MOST_LINKS = 40


class Mount(NamedTuple):
    access: Access
    source: str = ""  # of `private` and `copy`; the target of a `link`


class Mounts:
    def __init__(self, root: Access) -> None:
        self._table = {"/": Mount(root)}
        # Most paths begin alike, and a table is made in one go, so each is looked at once.
        self._is_link, self._real_folder = cache(os.path.islink), cache(os.path.realpath)

    def real(self, path: str) -> str:
        """What `os.path.realpath` gives."""
        folder, name = os.path.split(path)
        path = os.path.join(self._real_folder(folder), name)
        return os.path.realpath(path) if name in ("", ".", "..") or self._is_link(path) else path

    def access(self, path: str) -> Access:
        return self._table[self._holder(path)].access

    def is_visible(self, path: str) -> bool:
        return self.access(path) in ("read", "write")

    def put(self, path: str, access: Access, source: str = "") -> str:
        """Returns the real path, which the links on the way lead to inside as well."""
        real = self._follow(path)
        self._table[real] = Mount(access, source)
        return real

    def show(self, path: str) -> None:
        """Make a path readable, unless it is already or something else was put there."""
        if os.path.exists(path):
            real = self._follow(path)
            if real not in self._table and not self.is_visible(real):
                self._table[real] = Mount("read")

    def link(self, path: str) -> None:
        """Keep a symbolic link, without showing what it leads to."""
        if path not in self._table and not self.is_visible(path):
            self._table[path] = Mount("link", os.readlink(path))

    def hide(self, path: str, *, with_exceptions: bool = True) -> None:
        """The exceptions are whatever has been put below it."""
        real = self.real(path)
        if not with_exceptions:
            self._table = {at: it for at, it in self._table.items() if not _is_below(at, real)}
        if self.access(real) in ("read", "write", "copy") and os.path.exists(real):
            self._table[real] = Mount("hidden")

    def protect(self, path: str) -> None:
        """Take away the right to write a path, and show nothing that is hidden."""
        real = self.real(path)
        if self.access(real) == "write" and os.path.exists(real):
            self._table[real] = Mount("read")

    def pin(self, path: str) -> None:
        """Keep the folders above a path from being renamed, which would move it past its rule."""
        folder = os.path.dirname(self.real(path))
        while folder not in self._table and self.access(folder) == "write":
            self._table[folder] = Mount("write")
            folder = os.path.dirname(folder)

    def arguments(self) -> Iterator[str]:
        """For bubblewrap. The places that it will mount on are made ready."""
        emptied = []
        for path, (access, source) in sorted(self._table.items()):
            if path == "/" or not self._prepare(path, access):
                continue
            if access in ("read", "write"):
                yield from ("--ro-bind-try" if access == "read" else "--bind-try", path, path)
            elif access in ("private", "copy"):
                yield from ("--bind" if access == "private" else "--ro-bind", source, path)
            elif access == "link":
                yield from ("--symlink", source, path)
            elif access == "scratch":
                yield from ("--tmpfs", path)
            elif os.path.isdir(path):
                emptied.append(path)
                yield from ("--tmpfs", path)
            else:  # no device opens through this mount, so a read fails and git skips the file
                yield from ("--ro-bind", os.devnull, path)
        for path in emptied:
            yield from ("--remount-ro", path)

    def _prepare(self, path: str, access: Access) -> bool:
        holder = self._holder(os.path.dirname(path))
        around = self._table[holder]
        if around.access == "private":
            _clear_way(around.source, os.path.relpath(path, holder))
        elif around.access in ("read", "write"):
            if access == "private":
                with suppress(OSError):
                    os.makedirs(path, exist_ok=True)
            is_needless = access == "link" or access == around.access == "read"
            return not is_needless and os.path.exists(path)
        return True

    def _holder(self, path: str) -> str:
        while path not in self._table:
            path = os.path.dirname(path)
        return path

    def _follow(self, path: str) -> str:
        real, waiting, links = "/", path.split("/")[::-1], 0
        while waiting:
            step = os.path.normpath(os.path.join(real, waiting.pop()))
            if links < _MOST_LINKS and self._is_link(step):
                self.link(step)
                target, links = os.readlink(step), links + 1
                waiting += target.split("/")[::-1]
                real = "/" if target.startswith("/") else real
            else:
                real = step
        return real


def remove(path: str | os.PathLike[str]) -> None:
    """Delete what a sandboxed program has left, whatever its modes. No link is followed."""
    if os.path.islink(path) or not os.path.isdir(path):
        with suppress(FileNotFoundError):
            os.unlink(path)
        return
    os.chmod(path, 0o700)
    for parent, folders, _ in os.walk(path):  # Go's cache, for one, is made of read-only folders
        for folder in (os.path.join(parent, name) for name in folders):
            if not os.path.islink(folder):
                os.chmod(folder, 0o700)
    shutil.rmtree(path)


def _is_below(path: str, folder: str) -> bool:
    return path != folder and is_within(path, folder)


def _clear_way(folder: str, relative: str) -> None:
    """Bubblewrap would follow a link that an earlier run has left where it is to mount."""
    for name in relative.split("/"):
        folder = os.path.join(folder, name)
        if os.path.islink(folder):
            os.unlink(folder)
