"""The statements that change the database. They run on the one writing thread."""

import sqlite3

import msgspec

from cockpit_core.store import queries, records

_PER_SESSION = ("details", "items", "appends", "log", "touched")
_TRIM_LOG = """DELETE FROM log WHERE session = ?1 AND number <= (
    SELECT max(number) FROM (
        SELECT number, sum(length(line)) OVER (ORDER BY number DESC) - length(line) AS newer
        FROM log WHERE session = ?1
    ) WHERE newer > ?2)"""


def write(database: sqlite3.Connection, batch: records.Batch) -> None:
    many = database.executemany
    database.execute(f"PRAGMA synchronous = {'FULL' if batch.sync else 'NORMAL'}")
    with database:
        database.execute("BEGIN IMMEDIATE")
        many("INSERT OR REPLACE INTO counters VALUES (?, ?)", batch.counters.items())
        many(
            "INSERT INTO sessions VALUES (?, ?, ?, ?) ON CONFLICT (key) DO UPDATE "
            "SET native_id = excluded.native_id, record = excluded.record",
            batch.sessions,
        )
        many("INSERT OR REPLACE INTO details VALUES (?, ?)", batch.details)
        many("INSERT OR REPLACE INTO items VALUES (?, ?, ?, ?, ?, ?, ?, ?)", batch.items)
        many("DELETE FROM appends WHERE session = ? AND position = ?", (i[:2] for i in batch.items))
        many("INSERT OR REPLACE INTO appends VALUES (?, ?, ?, ?)", batch.appends)
        many("DELETE FROM log WHERE session = ? AND number <= ?", batch.log_floors)
        many("INSERT OR REPLACE INTO log VALUES (?, ?, ?, ?, ?)", batch.log)
        for session in {line[0] for line in batch.log if len(line[4]) > records.USUAL_LOG_LINE}:
            database.execute(_TRIM_LOG, (session, batch.log_bytes))
        for row in batch.rows:
            _write_row(database, row)


def _write_row(database: sqlite3.Connection, row: records.Row) -> None:
    run = database.execute
    match row:
        case records.DecisionRow(decision):
            encoded = msgspec.json.encode(decision).decode()
            run("INSERT INTO decisions VALUES (?, ?)", (decision.session, encoded))
        case records.SpendRow(turn_id, subagent, at, tokens, cost):
            money = (cost.amount, cost.currency) if cost else (None, None)
            values = (turn_id, subagent, at, tokens, *money)
            run("INSERT OR REPLACE INTO spend VALUES (?, ?, ?, ?, ?, ?)", values)
        case records.LaunchRow(launch_id, alive=True):
            run("INSERT OR IGNORE INTO launches VALUES (?)", (launch_id,))
        case records.LaunchRow(launch_id):
            run("DELETE FROM launches WHERE id = ?", (launch_id,))
        case records.ImportRow(session_id):
            run("INSERT OR IGNORE INTO imports VALUES (?)", (session_id,))
        case records.DeletionRow(session):
            run("DELETE FROM sessions WHERE key = ?", (session,))
            for table in _PER_SESSION:
                run(f"DELETE FROM {table} WHERE session = ?", (session,))


def prune_audit(database: sqlite3.Connection, before: int, spared: list[str]) -> bool:
    """A few at a time, so that other commits get their turn. True while there may be more."""
    oldest = f"SELECT rowid FROM decisions WHERE {queries.OLD_DECISIONS} LIMIT 2000"
    values = (before, msgspec.json.encode(spared).decode())
    return database.execute(f"DELETE FROM decisions WHERE rowid IN ({oldest})", values).rowcount > 0


def checkpoint(database: sqlite3.Connection) -> None:
    """Afterwards the database's own file holds everything."""
    if database.execute("PRAGMA wal_checkpoint(TRUNCATE)").fetchone()[0]:
        raise sqlite3.OperationalError("another connection is reading it")


def absorb_appends(database: sqlite3.Connection) -> None:
    """Join the text that was streaming at a crash to its items."""
    streams = database.execute("SELECT DISTINCT session, position FROM appends").fetchall()
    where = "WHERE session = ? AND position = ?"
    as_new = "rowid = (SELECT max(rowid) + 1 FROM items)"  # see searching.py
    for key in streams:
        pieces = database.execute(f"SELECT rev, text FROM appends {where} ORDER BY rev", key)
        revs, texts = zip(*pieces, strict=True)
        (stored,) = database.execute(f"SELECT data FROM items {where}", key).fetchone()
        data = msgspec.json.decode(stored)
        data["content"][-1]["text"] += "".join(texts)
        values = (msgspec.json.encode(data).decode(), revs[-1], *key)
        with database:
            database.execute("BEGIN IMMEDIATE")
            database.execute(f"UPDATE items SET {as_new}, data = ?, rev = ? {where}", values)
            database.execute(f"DELETE FROM appends {where}", key)


def give_back_some_space(database: sqlite3.Connection) -> bool:
    """A little at a time, since moving pages needs room in the log. True while there is more."""
    before = database.execute("PRAGMA freelist_count").fetchone()[0]
    checkpoint = "PRAGMA wal_checkpoint(TRUNCATE);"
    database.executescript(f"{checkpoint} PRAGMA incremental_vacuum(200); {checkpoint}")
    return bool(0 < database.execute("PRAGMA freelist_count").fetchone()[0] < before)
