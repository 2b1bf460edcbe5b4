"""Each fixture is a database as that format's first release left it after a `kill -9`."""

import gzip
import json
import os
import sqlite3
from contextlib import closing
from pathlib import Path

import msgspec
import pytest

from cockpit_core.model import commands as c
from cockpit_core.model.errors import CockpitError
from cockpit_core.store import schema
from tests.support.lab import ToolError

FIXTURES = Path(__file__).with_name("fixtures")


def unpack(version, home):
    file = home / "cockpit.db"
    file.write_bytes(gzip.decompress((FIXTURES / f"format-{version}.db.gz").read_bytes()))
    return file


@pytest.mark.parametrize("version", range(1, len(schema.MIGRATIONS) + 1))
def test_a_database_of_each_format_opens_whole_and_its_sessions_revive(lab, version):
    unpack(version, lab.home)
    expected = json.loads((FIXTURES / f"format-{version}.json").read_text())
    agent, client = lab.scripted("coder", variant={"replies": {"resume": {}}}), lab.client()

    rows = {row.id: row for row in client.call(c.Sessions())}
    assert {key: [row.name, row.tokens] for key, row in rows.items()} == expected["sessions"]
    for session, items in expected["items"].items():
        found = client.call(c.History(session)).items
        assert [[item.id, item.text] for item in found] == items
    assert client.call(c.Output("acp_two")).outcome == "interrupted"
    assert [[row.shown, row.resolution] for row in client.call(c.Audit())] == expected["audit"]
    assert msgspec.to_builtins(client.call(c.GetStatus("acp_one")).detail.plan)[0]["content"]
    assert client.call(c.GetSpending()).subagents["coder"].costs[0].amount == 0.25
    assert client.call(c.ProtocolLog("acp_one"))

    Path(rows["acp_one"].cwd).mkdir(exist_ok=True)
    client.call(c.Revive("acp_one"))
    assert agent.received("session/resume")[0]["params"]["sessionId"] == "one"


def test_an_older_database_is_backed_up_and_then_migrated(tmp_path, monkeypatch):
    file, current = unpack(1, tmp_path), len(schema.MIGRATIONS)
    monkeypatch.setattr(schema, "MIGRATIONS", [*schema.MIGRATIONS, "CREATE TABLE later (x);"])
    with closing(schema.open_for_writing(file)) as database:
        assert database.execute("PRAGMA user_version").fetchone() == (current + 1,)
        assert database.execute("SELECT count(*) FROM later").fetchone() == (0,)
    with closing(sqlite3.connect(tmp_path / "cockpit.db.format-1.backup")) as backup:
        assert backup.execute("PRAGMA user_version").fetchone() == (1,)
        assert backup.execute("SELECT count(*) FROM sessions").fetchone() == (2,)


def test_a_newer_database_is_refused_untouched(tmp_path):
    file = unpack(1, tmp_path)
    with closing(sqlite3.connect(file)) as database:
        database.execute("PRAGMA user_version = 999")
    before = file.read_bytes()
    with pytest.raises(CockpitError, match=r"newer Subagent Cockpit.*Upgrade"):
        schema.open_for_writing(file)
    assert file.read_bytes() == before


def test_a_home_of_subagent_cockpit_mcp_works_as_it_is(lab):
    agent = lab.install("grok", variant={"replies": {"resume": {}}})
    (lab.home / "config.json").write_text('{"subagents": {"coder": {"adapter": "grok"}}}')
    record = {
        "subagent": "coder",
        "cwd": str(lab.project),
        "role": "You write code.",
        "created_at": "2026-10-01T10:00:00.000Z",
        "last_at": "2026-10-02T11:30:00.250Z",
        "last_prompt": "fix the build",
        "title": "Build",
    }
    files = {
        "grok_old_1/session.json": json.dumps(record),
        "grok_old_1/lock.pid": str(os.getpid()),
        "grok_broken/session.json": "{",
    }
    for name, text in files.items():
        (lab.home / "sessions" / name).parent.mkdir(parents=True, exist_ok=True)
        (lab.home / "sessions" / name).write_text(text)
    caller = lab.caller()

    (row,) = caller.call("sessions")["sessions"]
    assert row.items() >= (record | {"session": "grok_old_1", "in_use": True}).items()
    opening = {"subagent": "coder", "cwd": ".", "session": "grok_old_1"}
    with pytest.raises(ToolError, match="SESSION_IN_USE"):
        caller.call("open", **opening)
    (lab.home / "sessions/grok_old_1/lock.pid").write_text("999999999")
    caller.call("open", **opening)
    assert agent.received("session/resume")[0]["params"]["sessionId"] == "old_1"

    lab.client().call(c.Delete("grok_old_1", force=True))
    lab.stop_engine()
    assert caller.call("sessions")["sessions"] == []
    assert (lab.home / "sessions/grok_old_1/session.json").read_text() == json.dumps(record)
    assert not (lab.home / "config.toml").exists()
