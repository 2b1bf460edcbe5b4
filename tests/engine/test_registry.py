"""A closed session leaves memory, and nobody can tell."""

import asyncio
import gc
import weakref

import pytest

from cockpit_core.engine import summaries
from cockpit_core.engine.peers import Peer
from cockpit_core.model import commands as c
from cockpit_core.model.errors import CockpitError
from cockpit_core.model.sessions import Role
from cockpit_core.store import queries
from tests.engine.puppet import CONFIG, Stage

OPERATOR = Peer(Role.OPERATOR, "operator")


@pytest.fixture
def stage(tmp_path):
    with Stage(tmp_path) as stage:
        yield stage


def rest(stage, session_id, reason):
    """Close the session. Returns whether it then left memory."""

    async def close():
        session = stage.engine.parts.registry.with_id(session_id)
        await stage.engine.parts.runners.of(session).close(reason)
        await asyncio.sleep(0)
        return weakref.ref(session)

    session = stage.run(close())
    stage.puppets.clear()
    gc.collect()
    return session() is None


def test_a_closed_session_leaves_memory_and_is_still_found_in_every_way(stage, monkeypatch):
    monkeypatch.setattr(queries, "_PAGE_SESSIONS", 2)
    ids = [stage.turn(OPERATOR, f"reply {n}", title=f"Task {n}").session for n in range(5)]
    assert all(rest(stage, each, "closed") for each in ids[:4])

    assert [row.id for row in stage.call(OPERATOR, c.Sessions())] == ids[::-1]
    assert (
        len(stage.call(OPERATOR, c.Sessions(str(stage.home))))
        == len(stage.engine.parts.registry)
        == 5
    )
    for name in (ids[1], "task 1", "#2"):
        assert stage.call(OPERATOR, c.Output(name)).output == "reply 1"
    assert [hit.session for hit in stage.call(OPERATOR, c.Search("reply 2"))] == [3]
    stage.call(OPERATOR, c.Rename(ids[0], "Renamed"))
    assert stage.call(OPERATOR, c.GetStatus("renamed")).summary.id == ids[0]
    caller = Peer(Role.CALLER, "caller")
    assert stage.call(caller, c.Open("plain", str(stage.home), reuse=True)).turn.session == ids[3]
    assert [row.id for row in stage.call(OPERATOR, c.Prune(0, preview=False)).removed] == ids[:3]
    assert len(stage.engine.parts.registry) == 2


def test_a_resting_session_that_left_memory_keeps_its_caller_and_its_hold(stage):
    caller, other = Peer(Role.CALLER, "caller"), Peer(Role.CALLER, "other")
    session = stage.turn(caller, "done").session
    stage.call(OPERATOR, c.Hold(session))
    assert rest(stage, session, "idle")

    assert not stage.call(other, c.Open("plain", str(stage.home), reuse=True)).reused
    stage.call(OPERATOR, c.Revive(session))
    summary = stage.call(OPERATOR, c.GetStatus(session)).summary
    assert (summary.owner, summary.held) == ("caller", True)
    assert rest(stage, session, "idle")
    assert stage.call(caller, c.Close()) == [session]


def test_a_session_that_left_memory_still_says_that_only_the_operator_approves(tmp_path):
    with Stage(tmp_path, CONFIG.replace("\npath", '\napprover = "operator"\npath')) as stage:
        session = stage.turn(OPERATOR, "done").session
        assert rest(stage, session, "idle")
        assert stage.call(OPERATOR, c.GetStatus(session)).summary.approver == "operator"


def test_a_result_that_is_still_owed_keeps_its_session_in_memory(stage):
    caller = Peer(Role.CALLER, "caller")
    session = stage.call(caller, c.Open("plain", str(stage.home), text="go", wait=False)).turn
    stage.run(stage.puppets[-1].reply("owed"))
    assert not rest(stage, session.session, "idle")
    assert stage.call(caller, c.Wait()).output == "owed"
    assert not stage.engine.parts.registry.active


def test_a_first_push_that_pauses_still_shows_what_changed_meanwhile(stage, monkeypatch):
    monkeypatch.setattr(summaries, "_AT_ONCE", 1)
    for _ in range(3):
        stage.turn(OPERATOR, "done")
    stage.call(OPERATOR, c.Watch())
    renamed = stage.engine.parts.registry.get(1)

    async def meddle():
        pushing = asyncio.create_task(stage.engine.feeds.by_peer[OPERATOR].next())
        await asyncio.sleep(0)
        assert not pushing.done()
        with stage.engine.parts.runners.change(renamed):
            renamed.rename("Renamed")
        with stage.engine.parts.runners.change(stage.engine.parts.registry.get(2)) as removed:
            removed.remove()
        return await pushing

    rows = stage.run(meddle()).sessions
    assert [(row.key, row.title) for row in rows] == [(1, "Renamed"), (3, "")]


def test_a_caller_that_has_left_is_not_kept(stage):
    caller = Peer(Role.CALLER, "caller")
    rest(stage, stage.turn(caller, "done").session, "closed")
    stage.run(stage.engine.peer_left(caller))
    stage.run(stage.engine.parts.journal.commit())
    gone = weakref.ref(caller)
    del caller
    gc.collect()
    assert gone() is None


@pytest.mark.parametrize("name", ["#" + "9" * 18, "\udc80", "\0"])
def test_a_name_that_the_store_cannot_hold_is_just_not_found(stage, name):
    with pytest.raises(CockpitError, match="There is no session"):
        stage.call(OPERATOR, c.GetStatus(name))
