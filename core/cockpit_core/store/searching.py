"""The statements that a search and its index read items with.

An item gets a rowid above all others each time that it is written. So a range of rowids that has
been indexed can lose rows, but holds no text that the index has not seen.
"""

import sqlite3
import zlib
from collections.abc import Iterator
from contextlib import closing

Database = sqlite3.Connection
ItemRow = tuple[int, int, int, int, int, str, str]  # rowid, session, position, rev, at, kind, data

_ROW_WEIGHT = 250  # reading an item takes as long as reading this many more characters of it


def last_row(database: Database) -> int:
    return int(database.execute("SELECT ifnull(max(rowid), 0) FROM items").fetchone()[0])


def session_keys(database: Database) -> set[int]:
    return {key for (key,) in database.execute("SELECT key FROM sessions")}


def rows(database: Database, after: int, last: int, weight: int) -> tuple[list[ItemRow], int]:
    """The first rows of a range, until they have this weight, and the weight that they have."""
    query = """SELECT rowid, session, position, rev, at, kind, data FROM items
        WHERE rowid > ? AND rowid <= ? ORDER BY rowid"""
    found, total = [], 0
    with closing(database.execute(query, (after, last))) as cursor:
        for row in cursor:
            found.append(row)
            if (total := total + len(row[-1]) + _ROW_WEIGHT) >= weight:
                break
    return found, total


def fingerprint(session: int, position: int, rev: int, at: int) -> int:
    return zlib.crc32(f"{session} {position} {rev} {at}".encode())


def last_fingerprint(database: Database, after: int, last: int) -> tuple[int, int] | None:
    """The rowid and the fingerprint of the last row that is left of a range."""
    query = """SELECT rowid, session, position, rev, at FROM items
        WHERE rowid > ? AND rowid <= ? ORDER BY rowid DESC LIMIT 1"""
    found = database.execute(query, (after, last)).fetchall()
    return (found[0][0], fingerprint(*found[0][1:])) if found else None


def places(database: Database, after: int, last: int) -> list[tuple[int, int]]:
    """The session and the position of each row of a range."""
    query = "SELECT session, position FROM items WHERE rowid > ? AND rowid <= ?"
    return database.execute(query, (after, last)).fetchall()


def rows_of_session(database: Database, session: int) -> Iterator[tuple[int, int]]:
    """Rowids and positions, the newest first."""
    query = "SELECT rowid, position FROM items WHERE session = ? ORDER BY position DESC"
    with closing(database.execute(query, (session,))) as cursor:
        yield from cursor
