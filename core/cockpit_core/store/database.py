"""The store as the engine uses it: one thread writes, others read, and errors name their fix."""

import asyncio
import shutil
import sqlite3
from collections.abc import Callable, Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import Concatenate, ParamSpec, TypeVar

import msgspec

from cockpit_core.model.errors import CockpitError, Code, EngineGoneError
from cockpit_core.store import schema, scrubbing, writes
from cockpit_core.store.records import Batch

P = ParamSpec("P")
R = TypeVar("R")
Statement = Callable[Concatenate[sqlite3.Connection, P], R]

_RESERVE = 2 * 2**20


class Store:
    def __init__(self, home: Path) -> None:
        self.path = home / "cockpit.db"
        self.damage: CockpitError | None = None  # once set, nothing more is written
        self.closed = False
        self._reserve = home / "cockpit.reserve"
        with self._explained():
            try:
                writer = self._open()
                self._keep_reserve()
            except sqlite3.OperationalError:
                self.spend_reserve()
                writer = self._open()
            self._writer = _Lane(writer)
            self._reader = _Lane(schema.connect(self.path, read_only=True))
            self._scanner = _Lane(schema.connect(self.path, read_only=True))
            self._inline = schema.connect(self.path, read_only=True)

    async def write(self, batch: Batch) -> None:
        await self._change(writes.write, batch)

    async def give_back_space(self) -> None:
        while await self._change(writes.give_back_some_space):
            pass
        self._keep_reserve()

    def spend_reserve(self) -> None:
        """Even starting and deleting need some room, so a little is held back for a full disk."""
        with suppress(OSError):
            self._reserve.unlink()

    def look_up(self, query: Statement[P, R], *args: P.args, **kwargs: P.kwargs) -> R:
        """For one row by its key, which is quicker than the hop to a thread."""
        with self._explained():
            return query(self._inline, *args, **kwargs)

    async def read(self, query: Statement[P, R], *args: P.args, **kwargs: P.kwargs) -> R:
        with self._explained():
            return await self._reader.run(query, *args, **kwargs)

    async def scan(self, query: Statement[P, R], *args: P.args, **kwargs: P.kwargs) -> R:
        """For a search, which must not hold up the other reads."""
        with self._explained():
            return await self._scanner.run(query, *args, **kwargs)

    def size(self) -> int:
        files = (self.path, self.path.with_name(f"{self.path.name}-wal"))
        return sum(file.stat().st_size for file in files if file.exists())

    def close(self) -> None:
        self.closed = True
        self._inline.close()
        self._scanner.close()
        self._reader.close()
        if not self.damage:  # closing the writer would checkpoint into the damaged file
            self._writer.close()

    def _open(self) -> sqlite3.Connection:
        writer = schema.open_for_writing(self.path)
        writes.absorb_appends(writer)
        with suppress(sqlite3.OperationalError):  # on a full disk, the next engine does it
            scrubbing.scrub_once(writer)
        return writer

    def _keep_reserve(self) -> None:
        with suppress(OSError):
            if not self._reserve.exists() and shutil.disk_usage(self.path).free > 2 * _RESERVE:
                self._reserve.touch(0o600)
                self._reserve.write_bytes(bytes(_RESERVE))

    async def _change(self, statement: Statement[P, R], *args: P.args, **kw: P.kwargs) -> R:
        if self.damage:
            raise self.damage.failure.error()
        with self._explained():
            return await self._writer.run(statement, *args, **kw)

    @contextmanager
    def _explained(self) -> Iterator[None]:
        if self.closed:
            raise EngineGoneError
        try:
            yield
        except (sqlite3.OperationalError, OSError) as error:
            cause = getattr(error, "strerror", None) or error
            raise CockpitError(
                Code.INTERNAL_ERROR,
                f"Cannot use {self.path}: {cause}. Free some space on that disk (`cockpit prune` "
                "helps) or make it writable. Until then no prompt or approval is accepted.",
            ) from error
        except (sqlite3.DatabaseError, msgspec.DecodeError) as error:
            if (
                isinstance(error, sqlite3.DatabaseError)
                and type(error) is not sqlite3.DatabaseError
            ):
                raise  # a subclass means a fault of ours, not of the file
            self.damage = CockpitError(
                Code.INTERNAL_ERROR,
                f"{self.path} is damaged ({error}), and is left as it is. Run `cockpit engine "
                f"stop` and move {self.path.name}* out of that folder to start afresh; "
                "`sqlite3 FILE .recover` gets back what can be saved.",
            )
            raise self.damage from error


class _Lane:
    """A connection and the one thread that uses it."""

    def __init__(self, database: sqlite3.Connection) -> None:
        self._database = database
        self._thread = ThreadPoolExecutor(1, "store")

    async def run(self, statement: Statement[P, R], *args: P.args, **kwargs: P.kwargs) -> R:
        job = self._thread.submit(statement, self._database, *args, **kwargs)
        return await asyncio.wrap_future(job)

    def close(self) -> None:
        self._thread.shutdown(cancel_futures=True)
        self._database.close()
