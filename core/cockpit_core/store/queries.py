"""The statements that read the database."""

import sqlite3
from collections.abc import Callable, Iterator, Mapping
from contextlib import closing
from typing import Any, NamedTuple

import msgspec

from cockpit_core.model.items import Item, Kind, LogLine
from cockpit_core.model.record import SessionRecord
from cockpit_core.model.requests import Decision
from cockpit_core.model.results import Page, Spend, Spending
from cockpit_core.model.sessions import Money, SessionDetail
from cockpit_core.model.storage import AuditSize
from cockpit_core.store.records import ITEM_OVERHEAD, Selection

Database = sqlite3.Connection

_ITEM = "id, kind, at, turn_id, data, rev, position"
_PAGE_CHARACTERS = 8 * 2**20  # one page stops growing here, whatever its limit
_PAGE_SESSIONS = 200
OLD_DECISIONS = (  # from before a time, and of no session in a JSON list
    "json_extract(decision, '$.at') < ? AND session NOT IN (SELECT value FROM json_each(?))"
)

_record = msgspec.json.Decoder(SessionRecord).decode


def _item(row: tuple[Any, ...]) -> Item:
    item_id, kind, at, turn_id, data, rev, position = row
    return Item(item_id, Kind(kind), at, turn_id, msgspec.json.decode(data), rev, position)


def counters(database: Database) -> dict[str, int]:
    return dict(database.execute("SELECT name, value FROM counters"))


def session_count(database: Database) -> int:
    return int(database.execute("SELECT count(*) FROM sessions").fetchone()[0])


def session(database: Database, column: str, value: int | str) -> SessionRecord | None:
    """By its `key` or its `id`."""
    query = f"SELECT record FROM sessions WHERE {column} = ?"
    try:
        rows = database.execute(query, (value,)).fetchall()
    except (OverflowError, UnicodeEncodeError):  # no stored session has such a name
        return None
    return _record(rows[0][0]) if rows else None


def sessions(database: Database, after: int, fields: Mapping[str, object]) -> list[SessionRecord]:
    """The next page by key, less most of the records that lack one of these values."""
    try:
        pairs = [msgspec.json.encode({name: fields[name]})[1:-1].decode() for name in fields]
    except UnicodeEncodeError:
        return []
    tests = " AND instr(record, ?)" * len(pairs)  # which parses no JSON
    query = f"SELECT record FROM sessions WHERE key > ?{tests} ORDER BY key LIMIT {_PAGE_SESSIONS}"
    return [_record(record) for (record,) in database.execute(query, (after, *pairs)).fetchall()]


def open_sessions(database: Database) -> list[int]:
    records = (_record(record) for (record,) in database.execute("SELECT record FROM sessions"))
    return [record.key for record in records if not record.closed_reason]


def unattended(database: Database) -> list[int]:
    """The sessions that have a prompt due or are being checked, and the tasks that are unread."""
    has = "instr(record, ?)"
    query = f"SELECT key FROM sessions WHERE {has} OR {has} OR ({has} AND {has})"
    marks = ('"due":', '"checking":', '"task":', '"unread":true')
    return [key for (key,) in database.execute(query, marks)]


def spent_since(database: Database, start: int) -> tuple[float, int]:
    """Cost and tokens."""
    query = "SELECT total(cost), total(tokens) FROM spend WHERE at >= ?"
    cost, tokens = database.execute(query, (start,)).fetchone()
    return cost, int(tokens)


def launches(database: Database) -> list[str]:
    return [launch_id for (launch_id,) in database.execute("SELECT id FROM launches")]


def imports(database: Database) -> set[str]:
    return {session_id for (session_id,) in database.execute("SELECT id FROM imports")}


def touched(database: Database, session: int) -> set[str]:
    rows = database.execute("SELECT path FROM touched WHERE session = ?", (session,))
    return {path for (path,) in rows}


def detail(database: Database, session: int) -> SessionDetail:
    row = database.execute("SELECT detail FROM details WHERE session = ?", (session,)).fetchone()
    return msgspec.json.decode(row[0], type=SessionDetail) if row else SessionDetail(key=session)


def item(database: Database, session: int, item_id: str) -> Item | None:
    query = f"SELECT {_ITEM} FROM items INDEXED BY items_by_id WHERE session = ? AND id = ?"
    rows = database.execute(query, (session, item_id)).fetchall()
    return _item(rows[0]) if rows else None


def items_at(
    database: Database, session: int, positions: list[int], passes: Callable[[str, str], bool]
) -> Iterator[Item]:
    """The newest first. Only those whose kind and stored data pass are decoded."""
    query = f"""SELECT {_ITEM} FROM items WHERE session = ?
        AND position IN (SELECT value FROM json_each(?)) ORDER BY position DESC"""
    with closing(database.execute(query, (session, str(positions)))) as rows:
        yield from (_item(row) for row in rows if passes(row[1], row[4]))


def items(database: Database, session: int, wanted: Selection) -> Page:
    tests: dict[str, object] = {
        "session = ?": session,
        "position >= ?": wanted.start,
        "position < ?": wanted.stop,
        "rev > ?": wanted.since,
        "turn_id = ?": wanted.turn_id,
    }
    where = [test for test, value in tests.items() if value is not None]
    values = [value for value in tests.values() if value is not None]
    if wanted.kinds is not None:
        where.append(f"kind IN ({', '.join('?' * len(wanted.kinds))})")
        values += map(str, wanted.kinds)
    query = (
        f"SELECT {_ITEM} FROM items INDEXED BY items_in_order WHERE {' AND '.join(where)} "
        f"ORDER BY position {'DESC' if wanted.newest else ''}"
    )
    found: list[Item] = []
    size, more = 0, False
    with closing(database.execute(query, values)) as rows:
        for row in rows:
            if more := len(found) >= wanted.limit or size > _PAGE_CHARACTERS:
                break
            found.append(_item(row))
            size += len(row[4])
    return Page(found[::-1] if wanted.newest else found, more)


def log(database: Database, session: int, after: int, before: int, limit: int) -> list[LogLine]:
    query = (
        "SELECT number, at, direction, line FROM log "
        "WHERE session = ? AND number > ? AND number < ? ORDER BY number DESC LIMIT ?"
    )
    lines, size = [], 0
    with closing(database.execute(query, (session, after, before, limit))) as rows:
        for number, at, direction, line in rows:
            lines.append(LogLine(number, at, direction, line.decode(errors="replace")))
            if (size := size + len(line)) > _PAGE_CHARACTERS:
                break
    return lines[::-1]


def decisions(database: Database, session_id: str | None, limit: int) -> list[Decision]:
    where, values = ("WHERE session = ?", [session_id]) if session_id else ("", [])
    query = f"SELECT decision FROM decisions {where} ORDER BY rowid DESC LIMIT ?"
    rows = database.execute(query, (*values, limit)).fetchall()
    return [msgspec.json.decode(decision, type=Decision) for (decision,) in reversed(rows)]


def audit_size(database: Database, before: int | None, spared: list[str]) -> AuditSize:
    query = "SELECT count(*), total(length(CAST(decision AS BLOB))) FROM decisions"
    if before is None:
        found = database.execute(query)
    else:
        values = (before, msgspec.json.encode(spared).decode())
        found = database.execute(f"{query} WHERE {OLD_DECISIONS}", values)
    count, size = found.fetchone()
    return AuditSize(count, int(size))


def bytes_since_prompt(database: Database, session: int) -> int:
    """Of the items that have come or changed since the session's last prompt."""
    query = """SELECT total(length(CAST(data AS BLOB)) + ?2) FROM items INDEXED BY items_in_order
        WHERE session = ?1 AND rev > ifnull((
            SELECT rev FROM items INDEXED BY items_in_order WHERE session = ?1 AND kind = 'prompt'
            ORDER BY position DESC LIMIT 1), 0)"""
    return int(database.execute(query, (session, ITEM_OVERHEAD)).fetchone()[0])


def check(database: Database) -> None:
    """Read every page and every JSON value, and fail as any query would on what is damaged."""
    if (found := database.execute("PRAGMA integrity_check(1)").fetchone()[0]) != "ok":
        raise sqlite3.DatabaseError(found.splitlines()[-1])
    columns = {
        "record FROM sessions": SessionRecord,
        "detail FROM details": SessionDetail,
        "decision FROM decisions": Decision,
        "data FROM items": dict,
    }
    for column, kind in columns.items():
        for (stored,) in database.execute(f"SELECT {column}"):
            msgspec.json.decode(stored, type=kind)


def spending(database: Database, midnight: int, running: list[tuple[str, bool]]) -> Spending:
    """`running` has each running turn's subagent, and whether that turn has reported a cost."""
    query = (
        "SELECT subagent, at >= ?, currency, total(cost), count(tokens), total(tokens), "
        "total(turn_id > 0 AND tokens IS NULL) FROM spend GROUP BY 1, 2, 3"
    )
    groups = [_Group(*row) for row in database.execute(query, (midnight,))]
    # A running turn has no tokens yet.
    groups += [_Group(name, True, "" if paid else None, 0, 0, 0, 1) for name, paid in running]
    names = sorted({group.subagent for group in groups})
    by_subagent = {name: _total([g for g in groups if g.subagent == name]) for name in names}
    return Spending(_total([group for group in groups if group.today]), by_subagent)


class _Group(NamedTuple):
    subagent: str
    today: bool
    currency: str | None  # None for turns that reported no cost
    cost: float
    with_tokens: int
    tokens: float
    without_tokens: float


def _total(groups: list[_Group]) -> Spend:
    currencies = sorted({group.currency for group in groups if group.currency})
    amounts = (sum(g.cost for g in groups if g.currency == currency) for currency in currencies)
    known = any(group.with_tokens for group in groups)
    return Spend(
        int(sum(group.tokens for group in groups)) if known else None,
        tuple(
            Money(round(amount, 9), name) for amount, name in zip(amounts, currencies, strict=True)
        ),
        tokens_at_least=any(group.without_tokens for group in groups),
        cost_at_least=any(group.currency is None for group in groups),
    )
