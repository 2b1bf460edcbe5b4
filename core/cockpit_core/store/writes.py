"""The statements that change the database. They run on the one writing thread."""

import sqlite3

import msgspec

from cockpit_core.store import records

_PER_SESSION = ("details", "items", "appends", "log", "touched")


def write(database: sqlite3.Connection, batch: records.Batch) -> None:
    many = database.executemany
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


def absorb_appends(database: sqlite3.Connection) -> None:
    """Join the text that was streaming at a crash to its items."""
    streams = database.execute("SELECT DISTINCT session, position FROM appends").fetchall()
    where = "WHERE session = ? AND position = ?"
    for key in streams:
        pieces = database.execute(f"SELECT rev, text FROM appends {where} ORDER BY rev", key)
        revs, texts = zip(*pieces, strict=True)
        (stored,) = database.execute(f"SELECT data FROM items {where}", key).fetchone()
        data = msgspec.json.decode(stored)
        data["content"][-1]["text"] += "".join(texts)
        values = (msgspec.json.encode(data).decode(), revs[-1], *key)
        with database:
            database.execute("BEGIN IMMEDIATE")
            database.execute(f"UPDATE items SET data = ?, rev = ? {where}", values)
            database.execute(f"DELETE FROM appends {where}", key)


def give_back_some_space(database: sqlite3.Connection) -> bool:
    """A little at a time, since moving pages needs room in the log. True while there is more."""
    before = database.execute("PRAGMA freelist_count").fetchone()[0]
    checkpoint = "PRAGMA wal_checkpoint(TRUNCATE);"
    database.executescript(f"{checkpoint} PRAGMA incremental_vacuum(200); {checkpoint}")
    return bool(0 < database.execute("PRAGMA freelist_count").fetchone()[0] < before)
