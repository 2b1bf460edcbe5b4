"""Build a sound database from what can be read of a damaged one."""

import sqlite3
from collections.abc import Iterator
from contextlib import closing, suppress
from pathlib import Path
from typing import Any, NamedTuple

import msgspec

from cockpit_core.model.errors import Code
from cockpit_core.model.items import Kind
from cockpit_core.model.record import SessionRecord
from cockpit_core.model.requests import Decision
from cockpit_core.model.sessions import SessionDetail
from cockpit_core.model.storage import Salvaged
from cockpit_core.store import schema, scrubbing, writes
from cockpit_core.store.pages import Cell, Pages

_TYPES: dict[str, tuple[type, ...]] = {
    "INTEGER": (int,),
    "REAL": (int, float),
    "TEXT": (str,),
    "BLOB": (bytes,),
}
_JSON: dict[str, Any] = {  # what a table's last column holds
    "sessions": SessionRecord,
    "details": SessionDetail,
    "decisions": Decision,
    "items": dict[str, Any],
}
_ADD_ITEM = "INSERT INTO items VALUES (?, ?, ?, ?, ?, ?, ?, ?)"
_LOST = "Part of this session was lost here, when the database was damaged"


class _Column(NamedTuple):
    name: str
    types: tuple[type, ...]
    is_rowid: bool


class Table:
    """Which rows could be one table's, by the schema of a sound database."""

    def __init__(self, database: sqlite3.Connection, name: str, root: int, sql: str) -> None:
        self.name, self.root = name, root
        self._has_rowid = "WITHOUT ROWID" not in sql
        found = database.execute(f"PRAGMA table_info({name})").fetchall()
        keys = [each[2] for each in found if each[5]]
        self._columns = []
        for _, column, declared, required, _, is_key in found:
            is_rowid = bool(is_key) and keys == ["INTEGER"] and self._has_rowid
            types = () if is_rowid else _TYPES.get(declared, (object,))
            may_lack = is_rowid or not (required or is_key)
            self._columns.append(
                _Column(column, (*types, type(None)) if may_lack else types, is_rowid)
            )
        names = ["rowid"] if self._has_rowid else []
        names += (each.name for each in self._columns if not each.is_rowid)
        marks = ", ".join("?" * len(names))
        self.insert = f"INSERT OR IGNORE INTO {name} ({', '.join(names)}) VALUES ({marks})"

    def row(self, cell: Cell) -> list[Any] | None:
        """The values for `insert`, if the engine could read them back."""
        rowid, values = cell
        if len(values) != len(self._columns) or self._has_rowid == (rowid is None):
            return None
        pairs = list(zip(self._columns, values, strict=True))
        if not all(isinstance(value, column.types) for column, value in pairs):
            return None
        row: list[Any] = [rowid] if self._has_rowid else []
        row += (value for column, value in pairs if not column.is_rowid)
        try:
            held = msgspec.json.decode(row[-1], type=_JSON[self.name]) if self.name in _JSON else 0
            if self.name == "items":
                Kind(row[4])
        except (ValueError, RecursionError, msgspec.DecodeError):
            return None
        if isinstance(held, SessionRecord) and (held.key, held.id) != (rowid, row[1]):
            return None
        return row


def tables(database: sqlite3.Connection) -> list[Table]:
    query = "SELECT name, rootpage, sql FROM main.sqlite_master WHERE type = 'table'"
    return [Table(database, *found) for found in database.execute(query).fetchall()]


def reachable(pages: Pages, wanted: list[Table]) -> Iterator[tuple[Table, list[Any]]]:
    """Where the list of tables is lost too, each is looked for where a new database has it."""
    roots = {values[1]: values[3] for _, values in pages.tree(1) if len(values) == 5}
    for table in wanted:
        root = roots.get(table.name, table.root)
        for cell in pages.tree(root if isinstance(root, int) else 0):
            if row := table.row(cell):
                yield table, row


def salvage(damaged: Path, target: Path) -> Salvaged:
    """`target` must not exist. It is whole, and on the disk, once this returns."""
    with Pages(damaged) as pages:
        version = pages.user_version
        known = version and version <= len(schema.MIGRATIONS)
        with closing(schema.open_for_writing(target, version if known else None)) as database:
            _copy_rows(pages, database)
    with closing(schema.open_for_writing(target, back_up=False)) as database:
        with database:
            database.execute("BEGIN")
            nameless = _name_the_nameless(database)
            _drop_loose_appends(database)
        writes.absorb_appends(database)
        with database:
            database.execute("BEGIN")
            items = _count(database, "items")
            gaps = [_close_gaps(database, record) for record in _records(database)]
            _raise_counters(database)
        scrubbing.scrub_once(database)
        return Salvaged(
            file=str(damaged),
            sessions=len(gaps),
            items=items,
            decisions=_count(database, "decisions"),
            nameless=nameless,
            with_gaps=sum(map(bool, gaps)),
            lost_items=sum(gaps),
        )


def _copy_rows(pages: Pages, database: sqlite3.Connection) -> None:
    every = tables(database)
    with database:
        database.execute("BEGIN")
        for table, row in reachable(pages, every):
            database.execute(table.insert, row)
        for cell in pages.strays():
            fits = [(table, found) for table in every if (found := table.row(cell))]
            if len(fits) == 1:
                database.execute(fits[0][0].insert, fits[0][1])


def _count(database: sqlite3.Connection, table: str) -> int:
    return int(database.execute(f"SELECT count(*) FROM {table}").fetchone()[0])


def _records(database: sqlite3.Connection) -> list[SessionRecord]:
    rows = database.execute("SELECT record FROM sessions")
    return [msgspec.json.decode(record, type=SessionRecord) for (record,) in rows]


def _name_the_nameless(database: sqlite3.Connection) -> int:
    """A transcript whose session's record is lost can still be read, though not revived."""
    query = """SELECT session, min(at), max(at), count(*) FROM items
        WHERE session NOT IN (SELECT key FROM sessions) GROUP BY session"""
    found = database.execute(query).fetchall()
    for key, first, last, count in found:
        record = SessionRecord(
            key=key,
            id=f"recovered_{key}",
            subagent="recovered",
            adapter="acp",
            cwd="/",
            title=f"Recovered transcript {key}",
            created_at=first,
            last_at=last,
            active_at=last,
            item_count=count,
            closed_reason="closed",
        )
        values = (key, record.id, msgspec.json.encode(record).decode())
        database.execute("INSERT OR IGNORE INTO sessions VALUES (?, ?, '', ?)", values)
    return len(found)


def _drop_loose_appends(database: sqlite3.Connection) -> None:
    database.execute(
        """DELETE FROM appends WHERE NOT EXISTS (
            SELECT 1 FROM items WHERE session = appends.session AND position = appends.position
            AND json_type(data, '$.content[#-1].text') = 'text')"""
    )


def _close_gaps(database: sqlite3.Connection, record: SessionRecord) -> int:
    """Put one notice in place of each run of lost items. Returns how many were lost."""
    run, key = database.execute, record.key
    run("DELETE FROM items WHERE session = ? AND position < 0", (key,))
    query = "SELECT rowid, position, id, at, rev FROM items WHERE session = ? ORDER BY position"
    rows = run(query, (key,)).fetchall()
    end = max(record.item_count, rows[-1][1] + 1 if rows else 0)
    if end == len(rows) == record.item_count:
        return 0
    ends = _lost_turn_ends(record, {row[2] for row in rows})
    notice = msgspec.json.encode({"severity": "warning", "title": _LOST}).decode()
    place = expected = 0
    for rowid, position, item_id, at, rev in [*rows, (None, end, "", record.active_at, 1)]:
        if position > expected:
            run(_ADD_ITEM, (key, place, f"notice:{place + 1}", "notice", at, None, rev, notice))
            place += 1
        if rowid is not None:
            kind, _, number = item_id.partition(":")
            # Such an id is made from the count, so a later item would get it again.
            if number == str(position + 1) and kind not in ("prompt", "turn", "tool", "plan"):
                item_id = f"{kind}:{place + 1}"
            run("UPDATE items SET position = ?, id = ? WHERE rowid = ?", (place, item_id, rowid))
            place, expected = place + 1, position + 1
    for turn_id, data in ends.items():
        run(_ADD_ITEM, (key, place, f"turn:{turn_id}", "turn", record.active_at, turn_id, 1, data))
        place += 1
    record.item_count = place
    run("UPDATE sessions SET record = ? WHERE key = ?", (msgspec.json.encode(record).decode(), key))
    return end - len(rows)


def _lost_turn_ends(record: SessionRecord, ids: set[str]) -> dict[int, str]:
    """Whoever asks for such a turn's result is told that it may not be whole."""
    last = [record.last_turn.id] if record.last_turn else []
    message = "The end of this turn was lost when the database was damaged. Check its files."
    end = {"outcome": "error", "error": message, "code": Code.INTERNAL_ERROR, "stopReason": None}
    wanted = sorted({*record.held, *record.undelivered, *last})
    return {turn: msgspec.json.encode(end).decode() for turn in wanted if f"turn:{turn}" not in ids}


def _raise_counters(database: sqlite3.Connection) -> None:
    with suppress(sqlite3.IntegrityError):  # there is no item
        database.execute(
            """INSERT INTO counters SELECT 'seq', max(rev) FROM items WHERE rev < 1 << 53
            ON CONFLICT (name) DO UPDATE SET value = max(value, excluded.value)"""
        )
