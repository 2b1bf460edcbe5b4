"""A conversation that was begun outside becomes a session."""

import json

from tests.tui.driven import Cockpit


def listed(desk, *arguments):
    return json.loads(desk.run("adopt", "--json", *arguments))["conversations"]


def test_those_of_the_directory_are_listed_until_they_are_adopted(desk):
    desk.start()
    desk.begin_outside("older")
    desk.begin_outside("elsewhere", cwd=desk.lab.root)
    desk.begin_outside("newer \x1b[31m", "and more")
    newer, older = listed(desk)
    assert (older["title"], older["subagent"]) == ("older", "coder")
    assert "\x1b" not in desk.run("adopt")

    session = desk.run("adopt", older["id"][:8])
    assert desk.said(session) == ["older", "Heard older."]
    desk.run("close", session)
    desk.run("prompt", session, "say two")
    assert desk.context() == ["older", "say two"]
    assert desk.said(session) == ["older", "Heard older.", "say two", "two"]
    assert listed(desk) == [newer]
    assert 'is session "coder / older" already' in desk.refused("adopt", "coder", older["id"])

    assert desk.run("adopt", "coder", "--last", "--title", "mine").endswith(newer["id"])
    assert "No conversation" in desk.refused("adopt", "--last")
    (far,) = listed(desk, "-C", desk.lab.root)
    assert desk.summary(desk.run("adopt", far["id"])).cwd == str(desk.lab.root)


def test_an_agent_that_has_no_list_is_named_and_takes_an_id(desk):
    desk.begin_outside("older")
    (older,) = listed(desk)
    desk.agent.vary(capabilities=["load"])
    assert "coder cannot list" in desk.lab.run("adopt").stderr
    assert "not found" in desk.refused("adopt", "coder", "0123")
    assert "not a conversation's id" in desk.refused("adopt", "coder", "../x")
    assert desk.run("ls", "-q") == ""
    assert desk.said(desk.run("adopt", "coder", older["id"])) == ["older", "Heard older."]


def test_the_cockpit_adopts_from_its_form_and_forks_by_a_key(desk):
    desk.begin_outside("An earlier chat")
    with Cockpit(desk.lab, (80, 24)) as cockpit:
        cockpit.sees("Press c")
        cockpit.press("c", "ctrl+o")
        cockpit.sees("Adopt a session", "An earlier chat")
        cockpit.press("enter")
        cockpit.sees("Heard An earlier chat.", "Adopted.")
        desk.run("prompt", "An earlier chat", "say again")
        assert desk.context() == ["An earlier chat", "say again"]
        cockpit.press("O")
        cockpit.sees("Forked from An earlier chat", "Forked into a new worktree")
