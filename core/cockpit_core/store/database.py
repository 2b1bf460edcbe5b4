"""The store as the engine uses it: one thread writes, others read, and errors name their fix."""

import asyncio
import logging
import os
import shutil
import sqlite3
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import ParamSpec, TypeVar

import msgspec

from cockpit_core.disk import sync_folder
from cockpit_core.model.errors import CockpitError, Code, EngineGoneError
from cockpit_core.model.storage import Salvaged
from cockpit_core.store import connections, schema, set_aside, writes
from cockpit_core.store.connections import Connections, Statement
from cockpit_core.store.placement import Place
from cockpit_core.store.records import Batch

logger = logging.getLogger(__name__)

P = ParamSpec("P")
R = TypeVar("R")

_RESERVE = 2 * 2**20
_SETTLE = 0.3  # seconds for an `rm -r` or a `cp` to finish before we act on what it has done
_REFUSAL = "Until then no prompt or approval is accepted."


class Store:
    def __init__(self, home: Path) -> None:
        self.path = home / "cockpit.db"
        self.damage: CockpitError | None = None  # once set, nothing more is written
        self.closed = False
        self._file = Path(os.path.realpath(self.path))
        self._reserve = home / "cockpit.reserve"
        self._changing = asyncio.Lock()
        self._displaced = ""  # why the files cannot be written just now
        self._spare: Path | None = None  # our own database, while another file has its name
        self._overwritten = False
        with self._explained():
            try:
                writer = connections.open_writer(self.path)
                self._keep_reserve()
            except sqlite3.OperationalError:
                self.spend_reserve()
                writer = connections.open_writer(self.path)
            self._open = Connections(self.path, writer)
        self._set_aside = set_aside.waiting(self._file)

    @property
    def problem(self) -> str:
        """Why nothing can be written, where a write need not be tried to know it."""
        return self.damage.message if self.damage else self._displaced

    @property
    def notice(self) -> str:
        """What everyone is told until each damaged database is recovered or deleted."""
        names = ", ".join(str(path) for path in self._set_aside if path.exists())
        return names and (
            f"The database was damaged and is set aside as {names}, so earlier sessions are "
            "missing. `cockpit engine recover` brings back what can be read."
        )

    async def write(self, batch: Batch) -> None:
        await self._change(writes.write, batch)

    async def prune_audit(self, before: int, spared: list[str]) -> None:
        while await self._change(writes.prune_audit, before, spared):
            pass

    async def give_back_space(self) -> None:
        while await self._change(writes.give_back_some_space):
            pass
        self._keep_reserve()

    async def salvage(self) -> list[Salvaged]:
        found = []
        for path in set_aside.waiting(self._file):
            try:
                found.append(await asyncio.to_thread(set_aside.stage, path))
            except (OSError, sqlite3.OperationalError) as error:
                message = f"Cannot recover {path}: {error}. It is untouched. A copy needs as much "
                message += "free space again: make room, and repeat this."
                raise CockpitError(Code.INTERNAL_ERROR, message) from error
        return found

    async def look_after_files(self) -> None:
        """Call it now and then: a file may go while nothing is being written."""
        with suppress(CockpitError):
            async with self._changing:
                with self._explained():
                    await self._secure_files()

    def spend_reserve(self) -> None:
        """Even starting and deleting need some room, so a little is held back for a full disk."""
        with suppress(OSError):
            found = self._reserve.lstat()
            if 0 < found.st_size <= _RESERVE and not self._reserve.read_bytes().strip(b"\0"):
                self._reserve.unlink()

    def look_up(self, query: Statement[P, R], *args: P.args, **kwargs: P.kwargs) -> R:
        """For one row by its key, which is quicker than the hop to a thread."""
        with self._explained():
            return query(self._open.inline, *args, **kwargs)

    async def read(self, query: Statement[P, R], *args: P.args, **kwargs: P.kwargs) -> R:
        with self._explained():
            return await self._open.reader.run(query, *args, **kwargs)

    async def scan(self, query: Statement[P, R], *args: P.args, **kwargs: P.kwargs) -> R:
        """For a search, which must not hold up the other reads."""
        with self._explained():
            return await self._open.scanner.run(query, *args, **kwargs)

    def size(self) -> int:
        files = (self._file, Path(f"{self._file}-wal"))
        return sum(file.stat().st_size for file in files if file.exists())

    def close(self) -> None:
        self.closed = True
        self._open.close(with_writer=not (self.damage or self._open.placement.displaced()))

    def _keep_reserve(self) -> None:
        with suppress(OSError):
            if shutil.disk_usage(self.path).free > 2 * _RESERVE:
                flags = os.O_CREAT | os.O_EXCL | os.O_WRONLY
                with open(os.open(self._reserve, flags, 0o600), "wb") as file:
                    file.write(bytes(_RESERVE))

    async def _change(self, statement: Statement[P, R], *args: P.args, **kw: P.kwargs) -> R:
        """It returns only once the change is in the files that the next engine will open."""
        async with self._changing:
            with self._explained():
                await self._secure_files()
                try:
                    result = await self._open.writer.run(statement, *args, **kw)
                finally:
                    if not self.closed:
                        self._open.placement.note_contents()
                if self._open.placement.displaced():
                    await self._secure_files()
                return result

    async def _secure_files(self) -> None:
        """Put back what has been deleted, or raise why nothing may be written."""
        placement = self._open.placement
        if not self._overwritten and placement.is_overwritten():
            await self._see_to_overwriting()
        if self.damage:
            raise self.damage.failure.error()
        if placement.displaced():
            await asyncio.sleep(0 if self._displaced else _SETTLE)
            self._displaced = await self._put_back()
        else:
            self._displaced = ""
        if self._displaced:
            raise CockpitError(Code.INTERNAL_ERROR, self._displaced)

    async def _put_back(self) -> str:
        """Returns what stands in the way. SQLite can still read a deleted file that it has open."""
        placement, writer = self._open.placement, self._open.writer
        if not placement.has_folder:
            return f"{self._file.parent} has been removed or moved, so nothing can be stored."
        lost = bool(self._spare) or self._file in placement.displaced()
        if not lost:
            await writer.run(writes.checkpoint)
            placement.note_contents()
        elif not (self._spare and self._spare.exists()):
            placement.clear(placement.wal, placement.index)  # or SQLite lays it over the newcomer
            draft = Path(f"{self._file}.draft")
            draft.unlink(missing_ok=True)
            await writer.run(schema.copy, draft)
            self._spare = draft.rename(set_aside.free_name(self._file, "replaced"))
            set_aside.note_spare(self._file, self._spare)
        displaced = placement.displaced()
        if taken := [str(file) for file, place in displaced.items() if place is Place.TAKEN]:
            problem = (
                f"Another file has taken the place of {' and '.join(taken)}, and is untouched."
            )
            if not lost:
                return f"{problem} Move it away. {_REFUSAL}"
            is_backup = connections.looks_like_one(self._file)
            other = ", or run `cockpit engine restart` to use it" if is_backup else ""
            return (
                f"{problem} Move it away to go on{other}. "
                f"{_REFUSAL} The engine's own database is kept as {self._spare}."
            )
        if self._spare:
            self._spare.replace(self._file)
            self._spare = None
            set_aside.settle_spare(self._file)
        elif self._file in displaced:  # it went during the checkpoint
            return await self._put_back()
        placement.clear(placement.wal, placement.index)
        sync_folder(self._file.parent)
        self._open.close(with_writer=True, finish=True)
        self._open = Connections(self.path, schema.open_for_writing(self._file))
        logger.warning("Put back what had gone: %s", ", ".join(file.name for file in displaced))
        return ""

    async def _see_to_overwriting(self) -> None:
        placement, modified = self._open.placement, 0
        while modified != (modified := placement.modified_at()):
            await asyncio.sleep(_SETTLE)
        if not placement.is_overwritten():
            return
        self._overwritten = True
        if not (placement.holds_another() and await asyncio.to_thread(self._is_sound)):
            raise sqlite3.DatabaseError("another program has written over it")
        set_aside.unmark(self._file)
        if placement.wal not in placement.displaced():  # SQLite would lay it over the newcomer
            placement.wal.rename(f"{set_aside.free_name(self._file, 'replaced')}-wal")
        placement.clear(placement.index)
        self.damage = CockpitError(
            Code.INTERNAL_ERROR,
            f"Another database has been copied over {self.path}, and is untouched. Run `cockpit "
            f"engine restart` to use it. {_REFUSAL}",
        )

    def _is_sound(self) -> bool:
        return connections.is_sound(self._file)

    @contextmanager
    def _explained(self) -> Iterator[None]:
        if self.closed:
            raise EngineGoneError
        try:
            yield
        except (sqlite3.DatabaseError, OSError, msgspec.DecodeError, UnicodeDecodeError) as error:
            if connections.is_damage(error):
                raise self._damaged(error) from error
            if not isinstance(error, sqlite3.OperationalError | OSError):
                raise
            cause = getattr(error, "strerror", None) or error
            raise CockpitError(
                Code.INTERNAL_ERROR,
                f"Cannot use {self.path}: {cause}. Free some space on that disk (`cockpit prune` "
                f"helps) or make it writable. {_REFUSAL}",
            ) from error

    def _damaged(self, error: Exception) -> CockpitError:
        if self.damage is None:
            set_aside.mark(self._file)
            self.damage = CockpitError(
                Code.INTERNAL_ERROR,
                f"{self.path} is damaged ({str(error)[:200]}), and nothing more is written to it. "
                "`cockpit engine recover` sets it aside and brings back what can be read.",
            )
        return self.damage.failure.error()
