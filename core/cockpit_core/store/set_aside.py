"""Move a damaged database out of the way, and later take back what was salvaged from it.

It becomes `cockpit.db.damaged-TIME`, and `cockpit.db.recovered-TIME` once its rows are back.
Nothing ever writes to it.
"""

import glob
import os
import sqlite3
import time
from contextlib import suppress
from pathlib import Path

from cockpit_core.disk import sync_folder
from cockpit_core.model.storage import Salvaged
from cockpit_core.store import salvage
from cockpit_core.store.pages import Pages
from cockpit_core.store.records import IDS

_AHEAD = 10_000  # covers the ids of commits that are lost
_EPOCH = 1_767_225_600  # 2026. No home has used an id a second since then


def free_name(path: Path, word: str) -> Path:
    name, number = f"{path}.{word}-{time.strftime('%Y%m%d-%H%M%S')}", 1
    while glob.glob(f"{glob.escape(name)}*"):
        name, number = f"{name.partition('~')[0]}~{number + 1}", number + 1
    return Path(name)


def mark(path: Path) -> None:
    """Tell the next engine, which might not come across the damage for days."""
    with suppress(OSError):
        _mark_of(path).touch(0o600)
        _mark_of(path).write_text(_stamp(path))


def unmark(path: Path) -> None:
    _mark_of(path).unlink(missing_ok=True)


def is_marked(path: Path) -> bool:
    """Not once someone has put a backup in its place."""
    try:
        return _mark_of(path).read_text() == _stamp(path)
    except (OSError, ValueError):
        return False


def move(path: Path) -> None:
    _rename(path, free_name(path, "damaged"))
    Path(f"{path}-shm").unlink(missing_ok=True)
    unmark(path)
    sync_folder(path.parent)


def note_spare(path: Path, spare: Path) -> None:
    """Our own database has had to take another name, since someone's file has its own."""
    _spare_link(path).unlink(missing_ok=True)
    _spare_link(path).symlink_to(spare.name)


def settle_spare(path: Path) -> None:
    """It gets its name back if that is free. Otherwise the database that has the name is used."""
    if (link := _spare_link(path)).is_symlink():
        if link.exists() and not path.exists():
            link.resolve().rename(path)
        link.unlink()


def waiting(path: Path) -> list[Path]:
    """Those that have not been recovered."""
    found = path.parent.glob(f"{glob.escape(path.name)}.damaged-*")
    return sorted(each for each in found if each.name[-1].isdigit())


def start_after(database: sqlite3.Connection, damaged: Path) -> None:
    """Have a new database use none of the old one's ids, and know which agents it had started."""
    wanted = [t for t in salvage.tables(database) if t.name in ("counters", "launches", "imports")]
    with database, Pages(damaged) as pages:
        database.execute("BEGIN IMMEDIATE")
        old = {}
        for table, row in salvage.reachable(pages, wanted):
            if table.name == "counters":
                old[row[1]] = row[2]
            else:
                database.execute(f"INSERT OR IGNORE INTO {table.name} VALUES (?)", row[1:])
        unknown = max(int(time.time()) - _EPOCH, 10**7)
        for name in (*IDS, "seq"):
            value = old[name] + _AHEAD if 0 <= old.get(name, -1) < 2**53 else unknown
            database.execute("INSERT OR REPLACE INTO counters VALUES (?, ?)", (name, value))


def stage(damaged: Path) -> Salvaged:
    """Leave its rows in a sound database, which the next engine takes in. It blocks."""
    draft = Path(f"{damaged}.draft")
    try:
        _remove(draft)
        salvaged = salvage.salvage(damaged, draft)
        draft.replace(_staged(damaged))
    finally:
        _remove(draft)
    return salvaged


def take_staged(database: sqlite3.Connection, path: Path) -> None:
    for damaged in waiting(path):
        if not (staged := _staged(damaged)).exists():
            continue
        database.execute("ATTACH ? AS old", (str(staged),))
        try:
            with database:
                database.execute("BEGIN IMMEDIATE")
                once = "INSERT OR IGNORE INTO main.counters VALUES (?, 1)"
                if database.execute(once, (damaged.name,)).rowcount:
                    _merge(database)
        finally:
            database.execute("DETACH old")
        _rename(damaged, damaged.with_name(damaged.name.replace(".damaged-", ".recovered-")))
        _remove(staged)


def _merge(database: sqlite3.Connection) -> None:
    """What this database has already stays as it is."""
    run = database.execute
    for table in ("details", "items", "log", "touched"):
        run(
            f"INSERT OR IGNORE INTO main.{table} SELECT * FROM old.{table} "
            "WHERE session IN (SELECT key FROM old.sessions EXCEPT SELECT key FROM main.sessions)"
        )
    run("INSERT OR IGNORE INTO main.sessions SELECT * FROM old.sessions")
    run(  # an agent has used the same id again
        """INSERT OR IGNORE INTO main.sessions
        SELECT key, id || '-' || key, native_id, json_set(record, '$.id', id || '-' || key)
        FROM old.sessions"""
    )
    (first,) = run("SELECT ifnull(min(rowid), 1) FROM main.decisions").fetchone()
    run(  # the audit is in the order of its rowids
        """INSERT INTO main.decisions (rowid, session, decision)
        SELECT ? - row_number() OVER (ORDER BY rowid DESC), session, decision FROM old.decisions""",
        (first,),
    )
    run(
        """UPDATE main.counters SET value = max(value, ifnull(
        (SELECT value FROM old.counters WHERE name = 'seq'), 0)) WHERE name = 'seq'"""
    )
    apart = ("details", "items", "log", "touched", "sessions", "decisions", "counters")
    for other in (table.name for table in salvage.tables(database) if table.name not in apart):
        run(f"INSERT OR IGNORE INTO main.{other} SELECT * FROM old.{other}")


def _rename(path: Path, to: Path) -> None:
    with suppress(FileNotFoundError):
        os.rename(f"{path}-wal", f"{to}-wal")
    path.rename(to)


def _remove(path: Path) -> None:
    for end in ("", "-wal", "-shm"):
        Path(f"{path}{end}").unlink(missing_ok=True)


def _staged(damaged: Path) -> Path:
    return Path(f"{damaged}.salvaged")


def _spare_link(path: Path) -> Path:
    return Path(f"{path}.spare")


def _mark_of(path: Path) -> Path:
    return Path(f"{path}.is-damaged")


def _stamp(path: Path) -> str:
    found = path.stat()
    return f"{found.st_ino} {found.st_size} {found.st_mtime_ns}"
