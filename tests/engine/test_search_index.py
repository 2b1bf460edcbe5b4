"""A search finds what reading every item would find, whatever has become of its index."""

import _sre
import random
import re
import shutil
import sqlite3
import stat
import sys
from contextlib import closing, contextmanager
from re._casefix import _EXTRA_CASES

import msgspec
import pytest

from cockpit_core.engine.peers import Peer
from cockpit_core.engine.search_index import candidates, files, index, trigrams
from cockpit_core.model import commands as c
from cockpit_core.model.record import SessionRecord
from cockpit_core.model.sessions import Role
from cockpit_core.store import queries, schema, writes
from cockpit_core.store.records import Batch, DeletionRow, Selection
from cockpit_core.views.items import searched_texts
from tests.engine.puppet import Stage
from tests.support.lab import until

OPERATOR = Peer(Role.OPERATOR, "operator")
WORDS = [
    *("Привет", "ΟΔΟΣ", "Straße", "İzmir", "ıslak", "\N{KELVIN SIGN}elvin", "漢字", "🙂"),
    *('say "hi"', "a\\b", "100%", "x\0y", "\uffff", "two\nlines", "AND", "take()", "zq"),
]
LONG = f"{'.' * 3990}across the edge of a piece, and on for more than its overlap"
SOUGHT = [
    *WORDS,
    *("пРИВ", "οδος", "οδοσ", "STRAẞE", "strasse", "izmir", "ISLAK", "kelvin", "字", "Q", "ет"),
    *('"', "t", "\0", "*", "nothing", "ничего", "無", LONG[3985:], "changed", "🙂 🙂"),
]
SESSIONS, ITEMS = (1, 2, 3), 40


@contextmanager
def store(home):
    with closing(schema.open_for_writing(home / "cockpit.db")) as database:
        yield database


def write(database, texts):
    """Store messages, by session and position, as the journal would."""
    seq = queries.counters(database).get("seq", 0)
    batch = Batch({"seq": seq + len(texts), "session": 10})
    for rev, ((key, position), text) in enumerate(texts.items(), seq + 1):
        data = msgspec.json.encode({"content": [{"type": "text", "text": text}]}).decode()
        batch.items.append((key, position, f"m{position}", "message", 0, None, rev, data))
    for key in {key for key, _ in texts}:
        record = SessionRecord(
            key=key,
            id=f"acp_{key}",
            native_id="",
            subagent="plain",
            adapter="acp",
            cwd="/",
            created_at=key,
            last_at=key,
            active_at=key,
            closed_reason="closed",
        )
        batch.sessions.append((key, record.id, "", msgspec.json.encode(record).decode()))
    writes.write(database, batch)


@pytest.fixture(autouse=True)
def small_parts(monkeypatch):
    for name, value in (("LEAST", 1000), ("FULL", 16_000), ("_PAGE", 2000), ("_PERIOD", 3600)):
        monkeypatch.setattr(index, name, value)
    monkeypatch.setattr(candidates, "_MOST_LISTED", 20)
    monkeypatch.setattr(candidates, "_BATCH", 7)
    monkeypatch.setattr(files.Files, "free_bytes", lambda _: 2**40)


@pytest.fixture(scope="module")
def made(tmp_path_factory):
    return tmp_path_factory.mktemp("indexed") / "home"


@pytest.fixture
def home(made, tmp_path):
    """A home whose three sessions are indexed in three parts, of which the last has only one."""
    if not made.exists():
        made.mkdir()
        pick = random.Random(1).choices
        places = [(key, at) for at in range(ITEMS) for key in SESSIONS[:2]]
        places += [(3, at) for at in range(ITEMS)]
        texts = {place: " ".join(pick(WORDS, k=2)) for place in places}
        with store(made) as database:
            write(database, texts | {(1, 5): LONG, (2, 0): "жук"})
        with Stage(made) as stage:
            assert stage.run(stage.engine.parts.search_index.catch_up())
    copy = shutil.copytree(made, tmp_path / "home")
    assert len(parts(copy)) == 3
    return copy


def parts(home):
    return sorted((home / "search").glob("*"), key=lambda path: int(path.name.split("-")[0]))


def indexed_trigrams(home):
    found = set()
    for path in parts(home):
        with closing(sqlite3.connect(f"{path.as_uri()}?immutable=1", uri=True)) as part:
            found |= {term for (term,) in part.execute("SELECT term FROM trigrams")}
    return found


def check(stage):
    with closing(schema.connect(stage.home / "cockpit.db", read_only=True)) as database:
        places = database.execute("SELECT session, position FROM items").fetchall()
        texts = {
            (key, item.position): [*searched_texts(item)]
            for key in {key for key, _ in places}
            for item in queries.items(database, key, Selection(limit=len(places))).items
        }
    for text in SOUGHT:
        pattern = re.compile(re.escape(text), re.IGNORECASE)
        wanted = sorted((at for at in places if any(map(pattern.search, texts[at]))), reverse=True)
        hits = stage.call(OPERATOR, c.Search(text, limit=1000))
        assert [(hit.session, hit.position) for hit in hits] == wanted, text
        hits = stage.call(OPERATOR, c.Search(text, "acp_1", limit=2))
        assert [hit.position for hit in hits] == [at for key, at in wanted if key == 1][:2], text


def test_letters_that_a_search_takes_as_equal_are_equal_in_the_index():
    for code in range(sys.maxunicode + 1):
        lower = _sre.unicode_tolower(code)
        for other in {lower, *_EXTRA_CASES.get(lower, ())} - {code}:
            assert trigrams.fold(chr(code)) == trigrams.fold(chr(other)), hex(code)


def test_an_indexed_search_reads_only_what_may_hold_the_text(home, monkeypatch):
    with Stage(home) as stage:
        check(stage)
        read, items_at = [], queries.items_at
        monkeypatch.setattr(queries, "items_at", lambda *a: read.append(a[1:3]) or items_at(*a))
        for text in ("nothing", "ничего", "無", "ЖУК", "Ж"):
            stage.call(OPERATOR, c.Search(text))
    assert read == [(2, [0]), (2, [0])]
    assert {stat.S_IMODE(path.stat().st_mode) for path in parts(home)} == {0o600}
    assert stat.S_IMODE((home / "search").stat().st_mode) == 0o700


def change_items(home):
    with store(home) as database:
        write(database, {(1, 3): "changed", (3, ITEMS - 1): "changed", (1, ITEMS): "Привет"})


def crash_while_streaming(home):
    with store(home) as database:
        writes.write(database, Batch(appends=[(1, 3, 1000, " changed")]))


def vacuum(home):
    change_items(home)
    with store(home) as database:  # as VACUUM is free to do
        database.execute("UPDATE items SET rowid = rowid - 1 WHERE rowid > 7")


def use_rowids_again(home):
    with store(home) as database:
        writes.write(database, Batch(rows=[DeletionRow(3)]))
        write(database, {(4, at): "changed" for at in range(ITEMS)})


def put_back_a_backup(home):
    shutil.copy(home / "cockpit.db", home / "backup")
    change_items(home)
    shutil.rmtree(home / "search")
    with Stage(home) as stage:
        stage.run(stage.engine.parts.search_index.catch_up())
    shutil.copy(home / "backup", home / "cockpit.db")


def damage_the_index(home):
    first, second, third = parts(home)
    first.write_bytes(first.read_bytes().replace("при".encode(), "про".encode()))
    second.unlink()
    third.write_bytes(b"")


@pytest.mark.parametrize(
    "event",
    [
        change_items,
        crash_while_streaming,
        vacuum,
        use_rowids_again,
        put_back_a_backup,
        damage_the_index,
    ],
)
def test_the_hits_are_right_before_and_after_the_index_catches_up(home, event):
    event(home)
    with Stage(home) as stage:
        check(stage)
        assert stage.run(stage.engine.parts.search_index.catch_up())
        check(stage)
    assert {"при", "жук"} <= indexed_trigrams(home)


def test_nothing_of_a_deleted_session_stays_in_the_index(home):
    kept = parts(home)[-1]
    with Stage(home) as stage:
        stage.call(OPERATOR, c.Delete("acp_2", force=True))
        assert parts(home) == [kept]
        check(stage)
        stage.run(stage.engine.parts.search_index.catch_up())
        check(stage)
    assert {"жук", "edg"} & indexed_trigrams(home) == {"edg"}


def test_a_part_that_is_being_made_as_its_session_is_deleted_is_never_written(home, monkeypatch):
    shutil.rmtree(home / "search")
    with Stage(home) as stage:
        search_index, page, deletions = stage.engine.parts.search_index, index._page, []

        async def delete():
            async with search_index.forgetting(2):
                assert not await search_index.catch_up()

        def delete_meanwhile(*arguments):
            if not deletions:
                deletions.append(stage.loop.call_soon_threadsafe(stage.loop.create_task, delete()))
            return page(*arguments)

        monkeypatch.setattr(index, "_page", delete_meanwhile)
        assert not stage.run(search_index.catch_up())
    assert parts(home) == []


def test_an_index_from_before_secrets_were_scrubbed_is_deleted(home):
    with store(home) as database:
        database.execute("DELETE FROM counters WHERE name = 'secrets_scrubbed'")
    with Stage(home):
        assert parts(home) == []


def test_a_session_that_another_version_deleted_leaves_the_index(home, monkeypatch):
    with store(home) as database:
        writes.write(database, Batch(rows=[DeletionRow(2)]))
    first = parts(home)[0]
    monkeypatch.setattr(index, "_PERIOD", 0.01)
    with Stage(home) as stage:
        until(lambda: stage.call(OPERATOR, c.Search("жук")) == [] and not first.exists())


def test_on_a_full_disk_the_index_gives_its_room_to_the_store(home, monkeypatch):
    monkeypatch.setattr(files.Files, "free_bytes", lambda _: 2**20)
    monkeypatch.setattr(index, "_PERIOD", 0.01)
    with Stage(home) as stage:
        until(lambda: stage.call(OPERATOR, c.Search("жук")) and not parts(home))
        stage.run(stage.engine.parts.search_index.catch_up())
        check(stage)
    assert parts(home) == []


def test_a_file_in_the_place_of_the_folder_is_left_alone(home):
    shutil.rmtree(home / "search")
    (home / "search").write_text("mine")
    with Stage(home) as stage:
        assert not stage.run(stage.engine.parts.search_index.catch_up())
        check(stage)
    assert (home / "search").read_text() == "mine"


def test_light_parts_are_joined(home):
    with Stage(home) as stage:
        for round_ in range(3):
            with store(home) as database:
                write(database, {(4, 20 * round_ + at): "changed" for at in range(20)})
            stage.run(stage.engine.parts.search_index.catch_up())
        check(stage)
    assert len(parts(home)) < 6


def test_a_running_engine_indexes_what_an_agent_says_by_itself(lab):
    if shutil.disk_usage(lab.home).free < files.SPARED_BYTES:
        pytest.skip("the disk is too full for an index")
    lab.scripted()
    client = lab.client()
    session = client.call(c.Open("coder", ".", text="history 2000; say Жук")).turn.session
    until(lambda: list((lab.home / "search").glob("*-*.part")))
    client.call(c.Prompt(session, "say ЖУК again"))
    assert len(client.call(c.Search("жук"))) == 4  # each prompt and each reply
    client.call(c.Delete(session))
    assert parts(lab.home) == []
