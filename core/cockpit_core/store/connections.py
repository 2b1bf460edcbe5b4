"""The open database: its connections and their threads, and how a file is first opened."""

import asyncio
import os
import sqlite3
import stat
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing, suppress
from pathlib import Path
from typing import Concatenate, ParamSpec, TypeVar

import msgspec

from cockpit_core.disk import sync_folder
from cockpit_core.model.errors import CockpitError, Code
from cockpit_core.store import queries, schema, scrubbing, set_aside, writes
from cockpit_core.store.pages import MAGIC, WAL_MAGICS
from cockpit_core.store.placement import Placement

P = ParamSpec("P")
R = TypeVar("R")
Statement = Callable[Concatenate[sqlite3.Connection, P], R]

_INDEX_BLOCK = 32768
_PAGE = 4096


class Lane:
    """A connection and the one thread that uses it."""

    def __init__(self, database: sqlite3.Connection) -> None:
        self._database = database
        self._thread = ThreadPoolExecutor(1, "store")

    async def run(self, statement: Statement[P, R], *args: P.args, **kwargs: P.kwargs) -> R:
        job = self._thread.submit(statement, self._database, *args, **kwargs)
        return await asyncio.wrap_future(job)

    def close(self, *, finish: bool = False) -> None:
        self._thread.shutdown(cancel_futures=not finish)
        self._database.close()


class Connections:
    def __init__(self, path: Path, writer: sqlite3.Connection) -> None:
        self.writer = Lane(writer)
        self.reader = Lane(_reading(path))
        self.scanner = Lane(_reading(path))
        self.inline = _reading(path)
        self.placement = Placement(Path(os.path.realpath(path)))

    def close(self, *, with_writer: bool, finish: bool = False) -> None:
        """Closing the writer checkpoints, and deletes whatever bears the WAL's name."""
        self.inline.close()
        self.scanner.close(finish=finish)
        self.reader.close(finish=finish)
        if with_writer:
            self.writer.close()
            self.placement.close()


def is_damage(error: BaseException) -> bool:
    """A subclass of `DatabaseError` means a fault of ours or of the disk, not of the file."""
    undecodable = isinstance(error, sqlite3.OperationalError) and "to UTF-8" in str(error)
    garbled = isinstance(error, msgspec.DecodeError | UnicodeDecodeError)
    return type(error) is sqlite3.DatabaseError or garbled or undecodable


def open_writer(path: Path) -> sqlite3.Connection:
    """A database that is damaged is set aside, and a new one begun."""
    real = Path(os.path.realpath(path))
    if path.is_symlink() and real.is_file() and _is_foreign(real, real.stat().st_size):
        raise _bad_link(path, real)
    _refuse_strangers(real)
    set_aside.settle_spare(real)
    try:
        if set_aside.is_marked(real) or _has_lost_its_wal(real):
            raise sqlite3.DatabaseError("the database is damaged")
        return _open(real)
    except (sqlite3.DatabaseError, msgspec.DecodeError, UnicodeDecodeError) as error:
        if not is_damage(error):
            raise
        if path.is_symlink() and not _start_of(real).startswith(MAGIC):
            raise _bad_link(path, real) from None
    set_aside.move(real)
    return _open(real)


def is_sound(path: Path) -> bool:
    """Whether the file is a whole database by itself, without the WAL beside it."""
    with (
        suppress(sqlite3.Error),
        closing(sqlite3.connect(f"{path.as_uri()}?immutable=1", uri=True)) as alone,
    ):
        alone.execute("SELECT 1 FROM sessions")
        return bool(alone.execute("PRAGMA quick_check(1)").fetchone()[0] == "ok")
    return False


def looks_like_one(path: Path) -> bool:
    """For a file that we do not have open."""
    with suppress(OSError):
        return path.is_file() and _start_of(path).startswith(MAGIC)
    return False


def _open(path: Path) -> sqlite3.Connection:
    is_new = not _start_of(path)
    if not is_new:  # found by a reader, damage never has the WAL written into it
        with closing(schema.connect(path, read_only=True)) as probe:
            if probe.execute("PRAGMA user_version").fetchone()[0] == len(schema.MIGRATIONS):
                for query in (queries.counters, queries.launches, queries.open_sessions):
                    query(probe)
    writer = schema.open_for_writing(path)
    if is_new:
        sync_folder(path.parent.parent)  # the home itself may be new
    if (damaged := set_aside.waiting(path)) and "session" not in queries.counters(writer):
        set_aside.start_after(writer, damaged[-1])
    writes.absorb_appends(writer)
    with suppress(sqlite3.OperationalError):  # on a full disk, the next engine does these
        scrubbing.scrub_once(writer)
        set_aside.take_staged(writer, path)
    return writer


def _bad_link(path: Path, real: Path) -> CockpitError:
    message = f"{path} is a link to {real}, which is no database. Remove the link."
    return CockpitError(Code.INTERNAL_ERROR, message)


def _reading(path: Path) -> sqlite3.Connection:
    database = schema.connect(path, read_only=True)
    database.execute("PRAGMA user_version")  # opens the WAL now, while it is sure to be ours
    return database


def _refuse_strangers(path: Path) -> None:
    """SQLite would write over whatever bears one of its names."""
    for file in (path, Path(f"{path}-wal"), Path(f"{path}-shm")):
        with suppress(FileNotFoundError):
            found = os.lstat(file)
            if not stat.S_ISREG(found.st_mode) or _is_foreign(file, found.st_size):
                message = f"{file} is not the engine's own file, and is untouched. Move it away."
                raise CockpitError(Code.INTERNAL_ERROR, message)


def _is_foreign(file: Path, size: int) -> bool:
    """One of ours whose first bytes are damaged still has the size of its kind."""
    start = _start_of(file)
    if file.name.endswith("-shm"):
        return size > 3 and size % _INDEX_BLOCK != 0 and any(start)
    fits = size % _PAGE == 0 or (file.name.endswith("-wal") and size % (_PAGE + 24) == 32)
    return any(start) and not (fits or start.startswith((MAGIC, *WAL_MAGICS)))


def _has_lost_its_wal(path: Path) -> bool:
    """SQLite would drop such a WAL without a word, and with it the latest commits."""
    wal = _start_of(Path(f"{path}-wal"))
    if not wal.strip(b"\0"):
        return False
    if not _start_of(path):
        path.touch(0o600)
        return True
    return not wal.startswith(WAL_MAGICS)


def _start_of(path: Path) -> bytes:
    """Only while no connection is open, since closing the file drops their locks."""
    try:
        with path.open("rb") as file:
            return file.read(32)
    except FileNotFoundError:
        return b""
