"""Read text files as people save them, and write them so that a crash loses nothing."""

import os
import stat
import time
from collections.abc import Iterable
from pathlib import Path

import webencodings

from cockpit_core.disk import write_whole
from cockpit_core.model import descriptors
from cockpit_core.model.errors import CockpitError, Code
from cockpit_core.model.text import visible

LARGEST_FILE = 64 * 2**20


class FileError(CockpitError):
    """A fault in a file, with the line where there is one."""

    def __init__(self, path: Path, cause: str, line: int | None = None) -> None:
        where = f"{path}, line {line}" if line else str(path)
        super().__init__(Code.CONFIG_INVALID, visible(f"{where}: {cause}"))
        self.path = path
        self.cause = visible(cause)
        self.line = line


def tilde(path: Path | str) -> str:
    """A path as people write it, from `~` where it lies in their home."""
    home = os.path.expanduser("~").rstrip("/")
    return f"~{str(path)[len(home) :]}" if home and str(path).startswith(f"{home}/") else str(path)


def read_text(path: Path) -> str:
    """The file's text, without a byte-order mark and with plain line ends. Raises FileError."""
    text, _ = read_exactly(path)
    return text.lstrip("\ufeff").replace("\r\n", "\n").replace("\r", "\n")


def read_exactly(path: Path) -> tuple[str, str]:
    """The file's text with any byte-order mark, and the encoding that gives its bytes back."""
    data = _read_bytes(path)
    try:
        text, found = webencodings.decode(data, "utf-8", errors="strict")
    except UnicodeDecodeError as error:
        line = error.object.count(b"\n", 0, error.start) + 1
        raise FileError(path, "this is not UTF-8 text. Save it as UTF-8.", line) from None
    if "\0" in text:
        line = text.count("\n", 0, text.index("\0")) + 1
        raise FileError(path, "this is not UTF-8 text: it holds a NUL. Save it as UTF-8.", line)
    mark = "\ufeff" if data.startswith("\ufeff".encode(found.name)) else ""
    return mark + text, found.name


def _read_bytes(path: Path) -> bytes:
    try:
        # Without O_NONBLOCK, opening a named pipe would wait for ever.
        descriptor = os.open(path, os.O_RDONLY | os.O_NONBLOCK)
        try:
            found = os.fstat(descriptor)
            if not stat.S_ISREG(found.st_mode):
                raise FileError(path, "this is not a regular file.")
            if found.st_size > LARGEST_FILE:
                raise FileError(path, f"it is larger than {LARGEST_FILE // 2**20} MiB.")
            with open(descriptor, "rb", closefd=False) as file:
                return file.read()
        finally:
            os.close(descriptor)
    except OSError as error:
        Stamps.shortages += descriptors.is_cause_of(error)
        raise FileError(path, f"it cannot be read ({error.strerror}).") from None


def write_atomically(path: Path, text: str, *, encoding: str = "utf-8") -> None:
    """Replace the file whole or not at all, keeping its mode and any symlink to it."""
    target = Path(os.path.realpath(path))
    try:
        target.parent.mkdir(mode=0o700, parents=True, exist_ok=True)
        mode = stat.S_IMODE(target.stat().st_mode) if target.exists() else 0o600
        write_whole(target, text.encode(encoding), mode=mode, prefix=f".{target.name}.")
    except OSError as error:
        raise FileError(path, f"it cannot be written ({error.strerror}).") from None
    except UnicodeEncodeError:
        cause = "the new text holds bytes that are not characters, so it cannot be written."
        raise FileError(path, cause) from None


class Stamps:
    """Tells cheaply whether some files changed. Add each before reading it."""

    # File times are coarse, so a second write this soon after the first may leave them alone.
    _SETTLING_NS = 2 * 10**9
    # Reads that lacked a descriptor. What was made of those files says nothing about them.
    shortages = 0

    def __init__(self, paths: Iterable[Path] = ()) -> None:
        self._stamps: dict[Path, tuple[int, ...]] = {}
        self._shortages = Stamps.shortages
        self._fresh: dict[Path, bytes | None] = {}
        for path in paths:
            self.add(path)

    def add(self, path: Path) -> None:
        if path not in self._stamps:
            self._stamps[path] = _stamp(path)
            if self._is_fresh(path):
                self._fresh[path] = _content(path)

    def changed(self) -> bool:
        if self._shortages != Stamps.shortages:
            return True
        if any(_stamp(path) != stamp for path, stamp in self._stamps.items()):
            return True
        for path, content in list(self._fresh.items()):
            settled = not self._is_fresh(path)
            if _content(path) != content:
                return True
            if settled:
                self._fresh.pop(path, None)
        return False

    def _is_fresh(self, path: Path) -> bool:
        return time.time_ns() - self._stamps[path][0] < self._SETTLING_NS


def _stamp(path: Path) -> tuple[int, ...]:
    try:
        found = os.stat(path)
    except OSError:
        return (0, os.path.islink(path))
    return (found.st_ctime_ns, found.st_mtime_ns, found.st_size, found.st_ino)


def _content(path: Path) -> bytes | None:
    try:
        return _read_bytes(path)
    except FileError:
        return None
