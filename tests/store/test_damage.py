"""A damaged database is set aside, and `cockpit engine recover` brings back what can be read."""

import json
import random
import shutil
import sqlite3
from contextlib import closing

import pytest

from cockpit_core.client import dial
from cockpit_core.model import commands as c
from cockpit_core.store import queries, salvage
from tests.support.lab import Lab, script

PAGE = 4096
TABLES = ("sessions", "details", "items", "log", "decisions", "spend")


@pytest.fixture(scope="module")
def sound(tmp_path_factory):
    """A database of three sessions, from which a fourth was deleted."""
    with Lab(tmp_path_factory.mktemp("lab")) as lab:
        lab.scripted("coder")
        client = lab.client()
        client.call(c.Open("coder", ".", text="history 1500", title="Long"))
        client.call(c.Open("coder", ".", text=script({"say": "é—x", "repeat": 9000}), title="Wide"))
        asked = client.call(c.Open("coder", ".", text="ask make", title="Asked")).turn
        client.call(c.Approve(asked.session, asked.request.id))
        client.call(c.Delete(client.call(c.Open("coder", ".", text="history 200")).turn.session))
    return lab.home / "cockpit.db"


def rows(path, table):
    with closing(sqlite3.connect(path)) as database:
        return sorted(database.execute(f"SELECT * FROM {table}"), key=repr)


def root_of(path, table):
    with closing(sqlite3.connect(path)) as database:
        query = "SELECT rootpage FROM sqlite_master WHERE name = ?"
        return database.execute(query, (table,)).fetchone()[0]


def wipe(path, page, pages=1):
    with path.open("r+b") as file:
        file.seek((page - 1) * PAGE)
        file.write(b"\xff" * PAGE * pages)


def recovered(lab):
    done = lab.run("engine", "recover", "--json")
    assert done.returncode == 0, done.stderr
    assert dial.status(str(lab.home))["problems"] == []
    return json.loads(done.stdout)["recovered"]


@pytest.mark.parametrize("lost", [None, "header", "items", "items_by_id", "log"])
def test_nothing_is_lost_with_a_page_that_holds_no_row(sound, tmp_path, lost):
    damaged = shutil.copy(sound, tmp_path / "damaged")
    if lost:
        wipe(damaged, 1 if lost == "header" else root_of(sound, lost))
    found = salvage.salvage(damaged, tmp_path / "new")
    assert (found.sessions, found.lost_items, found.nameless) == (3, 0, 0)
    for table in TABLES:
        assert rows(tmp_path / "new", table) == rows(sound, table), table


@pytest.mark.parametrize("seed", range(25))
def test_any_damage_leaves_a_sound_database_with_no_gaps(sound, tmp_path, seed):
    chance, data = random.Random(seed), bytearray(sound.read_bytes())
    for _ in range(chance.choice([1, 10, 300])):
        size = chance.choice([1, 8, 512, 3 * PAGE])
        at = chance.randrange(chance.choice([30 * PAGE, len(data)]))
        data[at : at + size] = chance.choice([bytes, chance.randbytes])(size)
    (tmp_path / "damaged").write_bytes(data[: chance.choice([None, None, len(data) // 2 + 7])])
    salvage.salvage(tmp_path / "damaged", tmp_path / "new")
    with closing(sqlite3.connect(tmp_path / "new")) as database:
        queries.check(database)
        for record in queries.sessions(database, -(2**63), {}):
            query = "SELECT position FROM items WHERE session = ? ORDER BY position"
            positions = [position for (position,) in database.execute(query, (record.key,))]
            assert positions == list(range(record.item_count))


def test_one_that_cannot_be_opened_is_set_aside_and_later_joined_to_the_new_one(lab, sound):
    lab.scripted("coder")
    file = shutil.copy(sound, lab.home / "cockpit.db")
    wipe(file, 1)
    damaged = file.read_bytes()

    assert "`cockpit engine recover` brings back" in lab.run("ls").stderr
    client = lab.client()
    asked = client.call(c.Open("coder", ".", text="ask since", title="Since")).turn
    assert "set aside" in lab.run("engine", "status").stderr

    assert [(each["sessions"], each["lost_items"]) for each in recovered(lab)] == [(3, 0)]
    assert client.call(c.Approve(asked.session, asked.request.id)).outcome == "done"
    assert {each.name for each in client.call(c.Sessions())} == {"Long", "Wide", "Asked", "Since"}
    old, new = client.call(c.Audit())
    assert ("make" in old.shown, "since" in new.shown) == (True, True)
    assert old.request != new.request
    assert client.call(c.Output("Wide")).output.startswith("é—x" * 9000)
    assert [path.read_bytes() for path in lab.home.glob("cockpit.db.*")] == [damaged]
    assert recovered(lab) == []


@pytest.mark.parametrize("noticed", [True, False])
def test_damage_in_the_middle_costs_those_items_and_the_gap_is_marked(lab, sound, noticed):
    lab.scripted("coder")
    file = shutil.copy(sound, lab.home / "cockpit.db")
    with closing(sqlite3.connect(sound)) as database:
        query = "SELECT data FROM items WHERE kind = 'message' AND position > 700"
        middle = database.execute(query).fetchone()[0].encode()
    wipe(file, file.read_bytes().index(middle) // PAGE + 1)
    damaged = file.read_bytes()
    if noticed:
        for arguments in (["show", "Long"], ["run", "coder", "say hello"]):
            done = lab.run(*arguments)
            assert done.returncode == 1
            assert "cockpit.db is damaged" in done.stderr and "engine recover" in done.stderr

    (found,) = recovered(lab)
    assert 0 < found["lost_items"] < 30 and found["with_gaps"] == 1
    shown = lab.run("show", "Long").stdout
    assert shown.count("was lost here") == 1
    assert "item-0" in shown and "item-1495" in shown
    assert lab.run("run", "coder", "say hello").stdout.startswith("hello")
    if noticed:
        assert next(lab.home.glob("cockpit.db.recovered-*[0-9]")).read_bytes() == damaged


def test_a_turn_whose_end_is_lost_gives_what_is_left_and_says_so(lab, sound):
    with closing(sqlite3.connect(shutil.copy(sound, lab.home / "cockpit.db"))) as file, file:
        file.execute("UPDATE items SET data = 'garbled' WHERE kind = 'turn'")
    assert recovered(lab)[0]["lost_items"] == 3
    turn = lab.client().call(c.Output("Wide"))
    assert turn.output.startswith("é—x") and "was lost" in turn.error.message


def test_a_transcript_whose_session_is_lost_can_still_be_read(lab, sound):
    wipe(shutil.copy(sound, lab.home / "cockpit.db"), root_of(sound, "sessions"))
    assert recovered(lab)[0]["nameless"] == 3
    assert "item-1495" in lab.run("show", "recovered_1").stdout
    assert lab.run("delete", "--force", "recovered_1").returncode == 0


@pytest.mark.parametrize("harm", ["its header", "the database"])
def test_commits_that_are_only_in_the_wal_are_recovered(lab, harm):
    lab.scripted("coder")
    lab.client().call(c.Open("coder", ".", text="say last words", title="Late"))
    lab.disconnect()
    lab.kill_engine(with_keeper=True)
    if harm == "the database":
        (lab.home / "cockpit.db").unlink()
    else:
        with (lab.home / "cockpit.db-wal").open("r+b") as wal:
            wal.write(b"\xff" * 24)
    assert recovered(lab)[0]["sessions"] == 1
    assert "last words" in lab.run("show", "Late").stdout


def test_another_programs_database_is_left_where_it_is(lab):
    with closing(sqlite3.connect(lab.home / "cockpit.db")) as database:
        database.execute("CREATE TABLE recipes (name)")
    before = (lab.home / "cockpit.db").read_bytes()
    assert "another program's database" in lab.run("ls").stderr
    assert (lab.home / "cockpit.db").read_bytes() == before
