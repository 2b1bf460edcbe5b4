"""The database's tables, and how a file of any version is opened."""

import os
import sqlite3
from contextlib import closing
from pathlib import Path

from cockpit_core.model.errors import CockpitError, Code

# Entry n takes a database from version n to n + 1. A released entry never changes, and each
# version has a fixture in tests/store/fixtures that every later version must open whole.
MIGRATIONS = [
    """
    CREATE TABLE counters (name TEXT PRIMARY KEY, value INTEGER NOT NULL);
    CREATE TABLE sessions (
        key INTEGER PRIMARY KEY, id TEXT NOT NULL UNIQUE, native_id TEXT NOT NULL,
        record TEXT NOT NULL
    );
    CREATE TABLE details (session INTEGER PRIMARY KEY, detail TEXT NOT NULL);
    CREATE TABLE items (
        session INTEGER NOT NULL, position INTEGER NOT NULL, id TEXT NOT NULL,
        kind TEXT NOT NULL, at INTEGER NOT NULL, turn_id INTEGER, rev INTEGER NOT NULL,
        data TEXT NOT NULL, UNIQUE (session, position)
    );
    CREATE INDEX items_by_id ON items (session, id);
    CREATE INDEX items_in_order ON items (session, position, kind, rev, turn_id);
    -- Text streamed since its item was last written whole. Only a crash leaves rows here.
    CREATE TABLE appends (
        session INTEGER NOT NULL, position INTEGER NOT NULL, rev INTEGER NOT NULL,
        text TEXT NOT NULL, PRIMARY KEY (session, position, rev)
    );
    CREATE TABLE log (
        session INTEGER NOT NULL, number INTEGER NOT NULL, at INTEGER NOT NULL,
        direction TEXT NOT NULL, line BLOB NOT NULL, PRIMARY KEY (session, number)
    );
    CREATE TABLE touched (
        session INTEGER NOT NULL, path TEXT NOT NULL, PRIMARY KEY (session, path)
    ) WITHOUT ROWID;
    -- Decisions and spend outlive the session that they came from.
    CREATE TABLE decisions (session TEXT NOT NULL, decision TEXT NOT NULL);
    CREATE INDEX decisions_by_session ON decisions (session);
    CREATE TABLE spend (
        turn_id INTEGER PRIMARY KEY, subagent TEXT NOT NULL, at INTEGER NOT NULL,
        tokens INTEGER, cost REAL, currency TEXT
    );
    CREATE TABLE launches (id TEXT PRIMARY KEY);
    CREATE TABLE imports (id TEXT PRIMARY KEY);
    """,
]


def connect(path: Path, *, read_only: bool = False) -> sqlite3.Connection:
    uri = f"{path.absolute().as_uri()}?mode={'ro' if read_only else 'rw'}"
    return sqlite3.connect(uri, uri=True, isolation_level=None, check_same_thread=False)


def open_for_writing(
    path: Path, up_to: int | None = None, *, back_up: bool = True
) -> sqlite3.Connection:
    """Create, check or migrate the file. A newer or damaged one is refused untouched."""
    os.close(os.open(path, os.O_CREAT | os.O_RDWR, 0o600))
    with closing(connect(path, read_only=True)) as probe:
        version: int = probe.execute("PRAGMA user_version").fetchone()[0]
        tables = probe.execute("SELECT count(*) FROM sqlite_master").fetchone()[0]
        if version > len(MIGRATIONS):
            raise CockpitError(
                Code.INTERNAL_ERROR,
                f"{path} was written by a newer Subagent Cockpit (format {version}; this one "
                f"reads up to {len(MIGRATIONS)}). It is untouched. Upgrade subagent-cockpit.",
            )
        if tables and not version:
            message = f"{path} is another program's database, and is untouched. Move it away."
            raise CockpitError(Code.INTERNAL_ERROR, message)
        if back_up and 0 < version < len(MIGRATIONS):
            copy(probe, path.with_name(f"{path.name}.format-{version}.backup"))
    database = connect(path)
    if not version:
        database.execute("PRAGMA auto_vacuum = INCREMENTAL")
    database.execute("PRAGMA journal_mode = WAL")
    database.execute("PRAGMA synchronous = FULL")  # a batch that nobody waits for lowers it
    database.execute("PRAGMA fullfsync = ON")  # on macOS, a plain sync stops at the drive's cache
    database.execute("PRAGMA busy_timeout = 200")  # a checkpoint gives way to a long search
    # Zeroing freed pages would make a delete need as much free space as it frees.
    database.execute("PRAGMA secure_delete = FAST")
    database.execute(f"PRAGMA journal_size_limit = {16 * 2**20}")
    for number, script in enumerate(MIGRATIONS[version:up_to], version + 1):
        database.executescript(f"BEGIN; {script} PRAGMA user_version = {number}; COMMIT;")
    return database


def copy(database: sqlite3.Connection, to: Path) -> None:
    os.close(os.open(to, os.O_CREAT | os.O_RDWR, 0o600))
    with closing(connect(to)) as target:
        database.backup(target)
