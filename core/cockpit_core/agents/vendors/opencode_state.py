"""OpenCode 2 keeps its logins and every conversation in one database, so we copy rows."""

import json
import sqlite3
from collections.abc import Iterator
from contextlib import closing, contextmanager, suppress
from dataclasses import dataclass
from pathlib import Path

from cockpit_core.agents.logins import Login, stamp_of
from cockpit_core.agents.state import StateFolder
from cockpit_core.model.loose import Json

DATABASE = "opencode.db"

_LOGIN_TABLES = ("credential", "account", "account_state", "control_account")
_SETTING_TABLES = ("migration", "kv", "permission")
_SESSIONS = "(SELECT id FROM source.session_v2 WHERE :id IN (id, parent_id))"
# Not `schedule` or `job`, whose rows are commands to run.
_CONVERSATION = {
    "session_v2": f"id IN {_SESSIONS}",
    "event_sequence": f"aggregate_id IN {_SESSIONS}",
    "event": f"aggregate_id IN {_SESSIONS}",
    "blob": f"hash IN (SELECT hash FROM source.blob_ref WHERE session_id IN {_SESSIONS})",
    "instruction_blob": "hash IN (SELECT j.value FROM source.instruction_state s, "
    "json_each(json_patch(s.initial_values, s.current_values)) j UNION SELECT j.value FROM "
    "source.instruction_state s, json_each(s.initial_values) j)",
} | dict.fromkeys(
    ("session_message", "session_part", "blob_ref", "instruction_entry", "instruction_state"),
    f"session_id IN {_SESSIONS}",
)
_PROJECT = "id IN (SELECT project_id FROM source.session_v2 WHERE id = :id)"
_RUNNING_COLUMNS = ("commands", "permission")


@dataclass(frozen=True)
class OpenCodeData(StateFolder):
    def lasting(self) -> set[str]:
        return {DATABASE, f"{DATABASE}-wal", f"{DATABASE}-shm"}

    def logins(self, private: Path) -> list[Login]:
        places = (_LoginRows(folder / DATABASE) for folder in (self.path, private))
        rows = Login(next(places), next(places), private.with_suffix(".rows"), is_confined=True)
        return [*super().logins(private), rows]

    def bring_in(self, private: Path, native_id: str) -> None:
        whole = dict.fromkeys((*_SETTING_TABLES, *_LOGIN_TABLES), "1")
        _copy(self.path / DATABASE, private / DATABASE, whole | _CONVERSATION, native_id, ())

    def take_out(self, private: Path, native_id: str) -> None:
        if native_id and not (private / DATABASE).is_symlink():
            self.path.mkdir(parents=True, exist_ok=True)
            is_new = not (self.path / DATABASE).exists()
            tables = _CONVERSATION | ({"migration": "1"} if is_new else {})
            _copy(private / DATABASE, self.path / DATABASE, tables, native_id, _RUNNING_COLUMNS)


@dataclass(frozen=True)
class _LoginRows:
    path: Path

    def stamp(self) -> object:
        return stamp_of(self.path), stamp_of(Path(f"{self.path}-wal"))

    def read(self) -> bytes | None:
        if not self.path.is_file():
            return None
        found: Json = {}
        with _opened(self.path) as database:
            for table in _tables(database, "main") & set(_LOGIN_TABLES):
                rows = database.execute(f"SELECT * FROM {table} ORDER BY 1, 2 LIMIT 1000")
                names = [column[0] for column in rows.description]
                found[table] = {
                    str(row[0]): dict(zip(names, map(_parsed, row), strict=True)) for row in rows
                }
        return json.dumps(found, sort_keys=True, default=repr).encode()

    def write(self, data: bytes | None) -> None:
        if data is None or not self.path.is_file():
            return
        with _opened(self.path) as database, database:
            for table in _tables(database, "main") & set(wanted := json.loads(data)):
                columns = _columns(database, "main", table)
                database.execute(f"DELETE FROM {table}")
                for row in wanted[table].values():
                    names = [name for name in columns if name in row]
                    values = [json.dumps(v) if isinstance(v := row[n], dict) else v for n in names]
                    marks = ", ".join("?" * len(names))
                    insert = f"INSERT INTO {table} ({_listed(names)}) VALUES ({marks})"
                    database.execute(insert, values)


def _copy(
    source: Path, target: Path, tables: dict[str, str], native_id: str, left_out: tuple[str, ...]
) -> None:
    if not source.is_file():
        return
    with _opened(target) as database:
        database.execute("ATTACH ? AS source", [str(source)])
        with database:
            if not _tables(database, "main"):
                kinds = "type IN ('table', 'index') AND name NOT LIKE 'sqlite_%'"
                schema = f"SELECT sql FROM source.sqlite_master WHERE {kinds} ORDER BY type DESC"
                for (statement,) in database.execute(schema).fetchall():
                    database.execute(statement)
            both = _tables(database, "main") & _tables(database, "source")
            for table, condition in ({"project": _PROJECT} | tables).items():
                if table in both and ("session_v2" in both or condition == "1"):
                    theirs = set(_columns(database, "source", table)) - set(left_out)
                    names = _listed([n for n in _columns(database, "main", table) if n in theirs])
                    clash = "IGNORE" if table in ("project", "blob") else "REPLACE"
                    rows = f"SELECT {names} FROM source.{table} WHERE {condition}"
                    insert = f"INSERT OR {clash} INTO main.{table} ({names}) {rows}"
                    database.execute(insert, {"id": native_id})


@contextmanager
def _opened(path: Path) -> Iterator[sqlite3.Connection]:
    try:
        with closing(sqlite3.connect(path, timeout=10)) as database:
            database.execute("PRAGMA trusted_schema = OFF")
            yield database
    except sqlite3.Error as error:
        raise OSError(f"{path}: {error}") from None


def _tables(database: sqlite3.Connection, schema: str) -> set[str]:
    query = f"SELECT name FROM {schema}.sqlite_master WHERE type = 'table'"
    return {name for (name,) in database.execute(query)}


def _columns(database: sqlite3.Connection, schema: str, table: str) -> list[str]:
    return [row[1] for row in database.execute(f"PRAGMA {schema}.table_info({table})")]


def _listed(names: list[str]) -> str:
    return ", ".join('"{}"'.format(name.replace('"', '""')) for name in names)


def _parsed(value: object) -> object:
    with suppress(ValueError):
        if isinstance(value, str) and value.startswith("{"):
            return json.loads(value)
    return value
