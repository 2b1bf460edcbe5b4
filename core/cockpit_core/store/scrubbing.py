"""Erase the secret answers that version 0.4 stored as they were sent. It runs once per store."""

import json
import re
import sqlite3
import time
from contextlib import suppress

import msgspec

from cockpit_core.model.loose import Json, as_dict, dig
from cockpit_core.model.requests import Decision
from cockpit_core.model.secrets import HIDDEN, Secrets, hide_in_answer, secrets_in, without_secrets

# Its row in `counters`. The value is the time, so a search index from before then does not fit.
SCRUBBED = "secrets_scrubbed"
# A deleted session's form is gone, so the audit's own words must tell which answers were secret.
_SOUNDS_SECRET = re.compile(r"secret|pass|token|key|credential|\b(pin|otp|code)\b", re.IGNORECASE)


def scrub_once(database: sqlite3.Connection) -> None:
    if database.execute("SELECT 1 FROM counters WHERE name = ?", (SCRUBBED,)).fetchone():
        return
    before = database.total_changes
    with database:
        database.execute("BEGIN IMMEDIATE")
        forms = _scrub_questions(database)
        _scrub_audit(database, forms)
    if database.total_changes != before:  # the old text is still in free pages and in the log
        database.executescript("VACUUM; PRAGMA wal_checkpoint(TRUNCATE);")
    database.execute("INSERT INTO counters VALUES (?, ?)", (SCRUBBED, time.time_ns() // 1000))


def _scrub_questions(database: sqlite3.Connection) -> dict[str, Json]:
    """Returns each stored question's form, by the question's id."""
    forms: dict[str, Json] = {}
    found: dict[int, list[str]] = {}
    query = "SELECT rowid, session, data FROM items WHERE kind = 'question'"
    for row, session, stored in database.execute(query).fetchall():
        data = msgspec.json.decode(stored)
        schema, content = as_dict(data.get("requestedSchema")), dig(data, "result", "content")
        forms[str(data.get("question_id"))] = schema
        if secrets := secrets_in(schema, as_dict(content)):
            found.setdefault(session, []).extend(secrets)
            data["result"]["content"] = without_secrets(schema, content)
            database.execute("UPDATE items SET data = ? WHERE rowid = ?", (_encode(data), row))
    for session, secrets in found.items():
        _scrub_session(database, session, secrets)
    return forms


def _scrub_session(database: sqlite3.Connection, session: int, secrets: list[str]) -> None:
    """The line that carried the answer, and wherever the agent repeated it."""
    run, known = database.execute, Secrets(secrets)
    items = run("SELECT rowid, data FROM items WHERE session = ?", (session,)).fetchall()
    for row, stored in items:
        if (hidden := known.hide(data := msgspec.json.decode(stored))) != data:
            run("UPDATE items SET data = ? WHERE rowid = ?", (_encode(hidden), row))
    lines = run("SELECT rowid, direction, line FROM log WHERE session = ?", (session,)).fetchall()
    for row, direction, line in lines:
        hidden = known.hide_in_line(hide_in_answer(line, secrets if direction == "out" else ()))
        if hidden != line:
            run("UPDATE log SET line = ? WHERE rowid = ?", (hidden, row))


def _scrub_audit(database: sqlite3.Connection, forms: dict[str, Json]) -> None:
    query = """SELECT rowid, decision FROM decisions WHERE instr(decision, '"type":"question"')"""
    for row, stored in database.execute(query).fetchall():
        decision, content = msgspec.json.decode(stored, type=Decision), {}
        with suppress(ValueError):  # a cancelled question has a reason, and no answer
            content = as_dict(json.loads(decision.reason))
        if decision.request in forms:
            hidden = without_secrets(forms[decision.request], content)
        else:
            hidden = {
                name: HIDDEN if _SOUNDS_SECRET.search(f"{name} {decision.shown}") else value
                for name, value in content.items()
            }
        if hidden != content:
            kept = msgspec.structs.replace(decision, reason=json.dumps(hidden, ensure_ascii=False))
            database.execute(
                "UPDATE decisions SET decision = ? WHERE rowid = ?", (_encode(kept), row)
            )


def _encode(value: object) -> str:
    return msgspec.json.encode(value).decode()
