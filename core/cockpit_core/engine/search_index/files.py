"""The index's folder: one file for each part, which is written once and never changed.

Nothing here raises for a file of the index. A part that is damaged, or that does not fit the store,
is deleted, and its rows count as not indexed. Every method blocks.
"""

import logging
import os
import re
import shutil
import sqlite3
import sys
import zlib
from array import array
from bisect import bisect_left
from collections.abc import Iterator
from contextlib import closing, contextmanager, suppress
from pathlib import Path
from typing import NamedTuple

import msgspec

from cockpit_core.engine.search_index import trigrams
from cockpit_core.store import searching

logger = logging.getLogger(__name__)

SPARED_BYTES = 256 * 2**20  # the index leaves at least this much of the disk to the store

_NAME = re.compile(r"(\d+)-(\d+)-(\d+)-(\d+)-(\d+)-(\d+)\.part")
_DRAFT = "draft.part"


class Part(NamedTuple):
    """All of this is in its file's name."""

    after: int  # it has the rows past this rowid,
    last: int  # up to this one
    weight: int
    seq: int  # the store's counter of changes, once those rows had been read
    stamp: int  # stands for the store that they came from, and for the index's format
    checksum: int


class Files:
    def __init__(self, folder: Path, stamp: int) -> None:
        self._folder = folder
        self._stamp = stamp
        self._checked: dict[Part, tuple[int, int, int]] = {}  # how each file looked at that time

    def parts(self) -> list[Part]:
        """In order, with no two that overlap."""
        try:
            names = os.listdir(self._folder)
        except OSError:
            return []
        named = (Part(*map(int, found.groups())) for found in map(_NAME.fullmatch, names) if found)
        parts: list[Part] = []
        for part in sorted(named):
            if part.stamp != self._stamp or (parts and part.after < parts[-1].last):
                self.delete(part)
            else:
                parts.append(part)
        return parts

    def free_bytes(self) -> int:
        with suppress(OSError):
            return shutil.disk_usage(self._folder.parent).free
        return 0

    def add(self, after: int, last: int, weight: int, seq: int, content: bytes) -> str:
        """It replaces the parts that it overlaps. Returns why it could not be written, or ""."""
        part = Part(after, last, weight, seq, self._stamp, zlib.crc32(content))
        draft = self._folder / _DRAFT
        try:
            self._folder.mkdir(mode=0o700, exist_ok=True)
            self.delete_draft()
            with open(os.open(draft, os.O_CREAT | os.O_EXCL | os.O_WRONLY, 0o600), "wb") as file:
                file.write(content)
            for other in self.parts():
                if other.after < last and after < other.last:
                    self.delete(other)
            draft.rename(self._path(part))
            self._checked[part] = self._look(part)
        except OSError as error:
            self.delete_draft()
            return str(error)
        return "" if part in self.parts() else f"{self._folder} cannot be read"

    def delete(self, part: Part) -> None:
        self._checked.pop(part, None)
        with suppress(OSError):
            self._path(part).unlink()

    def delete_draft(self) -> None:
        with suppress(OSError):
            (self._folder / _DRAFT).unlink()

    def sessions(self, part: Part, *, check: bool) -> set[int] | None:
        """None if the part is of no use. Without `check`, damage may go unnoticed."""
        with self._deleted_on_failure(part), closing(self._open(part, check=check)) as database:
            return {key for (key,) in database.execute("SELECT key FROM sessions")}
        return None

    def look_up(
        self, store: sqlite3.Connection, part: Part, text: str, session: int | None
    ) -> "dict[int, array[int]] | None":
        """By session, the positions that may hold the text. None if the part is of no use."""
        anchor = searching.last_fingerprint(store, part.after, part.last)
        with self._deleted_on_failure(part), closing(self._open(part, check=True)) as database:
            # Where rowids were given out again, or renumbered by a VACUUM, the last one shows it.
            if anchor and _fingerprint(database, anchor[0] - part.after - 1) != anchor[1]:
                raise ValueError("the store has other rows than it was made from")
            return _positions(database, text, session)
        return None

    def _open(self, part: Part, *, check: bool) -> sqlite3.Connection:
        """SQLite does not notice all damage, and would then miss a hit without a word."""
        path = self._path(part)
        if check and self._checked.get(part) != (look := self._look(part)):
            checksum = 0
            with path.open("rb") as file:
                while block := file.read(2**18):
                    checksum = zlib.crc32(block, checksum)
            if checksum != part.checksum:
                raise ValueError("it is damaged")
            self._checked[part] = look
        return sqlite3.connect(f"{path.absolute().as_uri()}?mode=ro&immutable=1", uri=True)

    def _look(self, part: Part) -> tuple[int, int, int]:
        found = self._path(part).stat()
        return found.st_ino, found.st_size, found.st_ctime_ns

    def _path(self, part: Part) -> Path:
        return self._folder / f"{'-'.join(map(str, part))}.part"

    @contextmanager
    def _deleted_on_failure(self, part: Part) -> Iterator[None]:
        try:
            yield
        except (OSError, sqlite3.Error, ValueError) as error:
            logger.info("A part of the search index is dropped, and will be made again: %s", error)
            self.delete(part)


def _fingerprint(part: sqlite3.Connection, number: int) -> int:
    with part.blobopen("fingerprints", "by_row", 1, readonly=True) as by_row:
        by_row.seek(4 * number)  # a ValueError if the part has no such row
        return int.from_bytes(by_row.read(4), sys.byteorder)


def _positions(part: sqlite3.Connection, text: str, only: int | None) -> "dict[int, array[int]]":
    query = "SELECT key, first, positions FROM sessions WHERE ?1 IS NULL OR key = ?1 ORDER BY key"
    if (expression := trigrams.expression(part, text)) is None:
        return {key: array("I", every) for key, _, every in part.execute(query, (only,))}
    matching = "SELECT json_group_array(rowid) FROM pieces WHERE pieces MATCH ?"
    listed = part.execute(matching, (expression,)).fetchone()[0] if expression else "[]"
    if not (numbers := sorted(msgspec.json.decode(listed, type=list[int]))):
        return {}
    found = {}
    for key, first, every in part.execute(query, (only,)):
        positions = array("I", every)
        start, stop = (bisect_left(numbers, end) for end in (first, first + len(positions)))
        if start < stop:
            found[key] = array("I", [positions[number - first] for number in numbers[start:stop]])
    return found
