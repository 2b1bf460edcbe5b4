"""Tell whether the files that SQLite has open are still the ones that bear the database's name.

SQLite goes on writing to a file that has been deleted, and reports success.
"""

import os
import stat
from contextlib import suppress
from enum import Enum, auto
from pathlib import Path

_FIRST_PAGES = 4 * 4096  # they hold `counters`, which every commit changes


class Place(Enum):
    OURS = auto()
    GONE = auto()
    TAKEN = auto()  # by someone else's file


class Placement:
    """Close it only after every connection: closing any descriptor drops SQLite's locks."""

    def __init__(self, path: Path) -> None:
        self.database, self.wal, self.index = path, Path(f"{path}-wal"), Path(f"{path}-shm")
        self._folder = os.open(path.parent, os.O_RDONLY)
        self._open = {file: os.open(file, os.O_RDONLY) for file in (path, self.wal, self.index)}
        self._stats = {file: os.fstat(descriptor) for file, descriptor in self._open.items()}
        self.note_contents()

    def close(self) -> None:
        for descriptor in (self._folder, *self._open.values()):
            os.close(descriptor)

    @property
    def has_folder(self) -> bool:
        try:
            return os.path.samestat(os.fstat(self._folder), os.stat(self.database.parent))
        except OSError:
            return False

    def displaced(self) -> dict[Path, Place]:
        return {file: place for file in self._open if (place := self._place(file)) != Place.OURS}

    def note_contents(self) -> None:
        """Call it after each write of ours."""
        self._index_header, self._contents = self._read_index_header(), self._read_contents()

    def is_overwritten(self) -> bool:
        """Whether something other than SQLite, such as `cp`, has written to the files."""
        if self._read_contents() == self._contents:
            return False
        if self._read_index_header() != self._index_header:  # such as the `sqlite3` shell
            self.note_contents()
            return False
        return True

    def holds_another(self) -> bool:
        """Whether it is the database's own file that was overwritten, and not only the WAL."""
        return self._read_contents()[:2] != self._contents[:2]

    def modified_at(self) -> int:
        return os.fstat(self._open[self.database]).st_mtime_ns

    def clear(self, *files: Path) -> None:
        """Remove those that are ours, or empty."""
        for file in files:
            if self._place(file) != Place.TAKEN:
                with suppress(FileNotFoundError):
                    file.unlink()

    def _place(self, file: Path) -> Place:
        try:
            found = os.lstat(file)
        except (FileNotFoundError, NotADirectoryError):
            return Place.GONE
        if os.path.samestat(found, self._stats[file]):
            return Place.OURS
        return Place.GONE if stat.S_ISREG(found.st_mode) and not found.st_size else Place.TAKEN

    def _read_contents(self) -> tuple[int, bytes, int, bytes]:
        database, wal = self._open[self.database], self._open[self.wal]
        return (
            os.fstat(database).st_size,
            os.pread(database, _FIRST_PAGES, 0),
            os.fstat(wal).st_size,
            os.pread(wal, 32, 0),
        )

    def _read_index_header(self) -> bytes:
        """Any commit or checkpoint changes it. What readers change is left out."""
        header = os.pread(self._open[self.index], 136, 0)
        return header[:100] + header[128:]
