"""A name that is not UTF-8 fails nothing but what needs it, and never holds up the store."""

import os
import sys

import pytest

from cockpit_core.engine.peers import Peer
from cockpit_core.model import commands as c
from cockpit_core.model.errors import CockpitError, Code
from cockpit_core.model.sessions import Role
from cockpit_core.store import queries
from tests.engine.puppet import Stage

pytestmark = pytest.mark.skipif(sys.platform != "linux", reason="macOS allows no such name")

ODD = os.fsdecode(b"caf\xe9")
SCRIPT = Peer(Role.SCRIPT, "script")


@pytest.fixture
def stage(tmp_path):
    (tmp_path / ODD).mkdir()
    (tmp_path / "link").symlink_to(ODD)
    with Stage(tmp_path) as stage:
        yield stage


@pytest.mark.parametrize("name", [ODD, "link"], ids=["itself", "linked"])
def test_such_a_working_directory_is_refused(stage, name):
    with pytest.raises(CockpitError, match=r"caf\\xe9 is not valid UTF-8"):
        stage.call(SCRIPT, c.Open("plain", str(stage.home / name)))
    assert not stage.puppets


def test_an_edit_through_a_link_to_such_a_name_is_stored(stage):
    stage.call(SCRIPT, c.Open("plain", str(stage.home), text="go", wait=False))
    edit = {"kind": "edit", "status": "completed", "locations": [{"path": "link/menu.txt"}]}
    stage.puppets[0].listener.on_update({"sessionUpdate": "tool_call", **edit})
    stage.run(stage.puppets[0].reply("done"))
    assert stage.call(SCRIPT, c.Wait()).changed_files == ("caf\\xe9/menu.txt",)
    assert stage.engine.parts.problems() == []


def test_a_record_that_holds_such_a_name_after_all_is_stored(stage):
    session = stage.engine.parts.registry.with_id(stage.turn(SCRIPT, "done").session)
    with stage.engine.parts.runners.change(session):
        session.details.warn(f"No {ODD}")
        session.record.title = ODD
    stage.run(stage.engine.parts.journal.commit())
    assert stage.engine.parts.store.look_up(queries.detail, session.key).warnings == ("No caf?",)
    found = stage.engine.parts.store.look_up(queries.sessions, 0, {"cwd": str(stage.home)})
    assert [record.title for record in found] == ["caf?"]


@pytest.mark.parametrize(("text", "spelt"), [(ODD, "caf\\xe9"), ("\ud83d", "\\ud83d")], ids=ascii)
def test_an_error_that_quotes_one_can_be_stored_and_sent(text, spelt):
    assert CockpitError(Code.AGENT_NOT_FOUND, f"No {text}").failure.message == f"No {spelt}"
