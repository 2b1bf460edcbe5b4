"""Read text files as people save them, and write them so that a crash loses nothing."""

import codecs
import os
import stat
import tempfile
import time
from collections.abc import Iterable
from pathlib import Path

from cockpit_core.model.errors import CockpitError, Code
from cockpit_core.model.text import visible

LARGEST_FILE = 64 * 2**20

# UTF-32's little-endian mark begins with UTF-16's, so it is tried first.
_MARKS = (
    (codecs.BOM_UTF32_LE, "utf-32-le"),
    (codecs.BOM_UTF32_BE, "utf-32-be"),
    (codecs.BOM_UTF16_LE, "utf-16-le"),
    (codecs.BOM_UTF16_BE, "utf-16-be"),
)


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
    """The file's text, and the encoding that gives its very bytes back."""
    data = _read_bytes(path)
    encoding = _encoding_of(data)
    try:
        text = data.decode(encoding)
    except UnicodeDecodeError as error:
        if encoding != "utf-8" or not _is_western(data):
            line = data.count(b"\n", 0, error.start) + 1
            raise FileError(path, "this is not UTF-8 text. Save it as UTF-8.", line) from None
        text, encoding = data.decode("cp1252"), "cp1252"
    if "\0" in text:
        line = text.count("\n", 0, text.index("\0")) + 1
        raise FileError(path, "it holds a NUL byte, so it is not text. Save it as UTF-8.", line)
    return text, encoding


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
        raise FileError(path, f"it cannot be read ({error.strerror}).") from None


def _encoding_of(data: bytes) -> str:
    for mark, encoding in _MARKS:
        if data.startswith(mark):
            return encoding
    # Every format that we read starts with an ASCII character, so UTF-16 shows without a mark.
    if len(data) >= 2 and (data[0] == 0) != (data[1] == 0):
        return "utf-16-le" if data[0] else "utf-16-be"
    return "utf-8"


def _is_western(data: bytes) -> bool:
    """Whether this is Windows' "ANSI" text: ASCII with a lone accent or dash here and there.

    Other code pages have runs of high bytes, and reading them so would give nonsense.
    """
    if not data.decode("utf-8", "ignore").isascii():
        return False  # UTF-8 that is damaged in one place
    shape = bytes(byte >> 7 for byte in data)
    return b"\1\1\1" not in shape and "\ufffd" not in data.decode("cp1252", "replace")


def write_atomically(path: Path, text: str, *, encoding: str = "utf-8") -> None:
    """Replace the file whole or not at all, keeping its mode and any symlink to it."""
    target = Path(os.path.realpath(path))
    try:
        target.parent.mkdir(mode=0o700, parents=True, exist_ok=True)
        descriptor, draft = tempfile.mkstemp(dir=target.parent, prefix=f".{target.name}.")
        try:
            with open(descriptor, "wb") as file:
                file.write(text.encode(encoding))
                if target.exists():
                    os.fchmod(descriptor, stat.S_IMODE(target.stat().st_mode))
                file.flush()
                os.fsync(descriptor)
            os.replace(draft, target)
        except BaseException:
            os.unlink(draft)
            raise
    except OSError as error:
        raise FileError(path, f"it cannot be written ({error.strerror}).") from None
    except UnicodeEncodeError:
        cause = f"its encoding, {encoding}, cannot hold the new text. Save it as UTF-8."
        raise FileError(path, cause) from None


class Stamps:
    """Tells cheaply whether some files changed. Add each before reading it."""

    # File times are coarse, so a second write this soon after the first may leave them alone.
    _SETTLING_NS = 2 * 10**9

    def __init__(self, paths: Iterable[Path] = ()) -> None:
        self._stamps: dict[Path, tuple[int, ...]] = {}
        self._fresh: dict[Path, bytes | None] = {}
        for path in paths:
            self.add(path)

    def add(self, path: Path) -> None:
        if path not in self._stamps:
            self._stamps[path] = _stamp(path)
            if self._is_fresh(path):
                self._fresh[path] = _content(path)

    def changed(self) -> bool:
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
