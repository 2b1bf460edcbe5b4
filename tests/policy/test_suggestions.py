"""Rules from history, and rules for one project, from the command line and the cockpit."""

import json
import sqlite3
from contextlib import closing

import pytest

from cockpit_core.config.saved_rules import SavedRules
from cockpit_core.model import commands
from cockpit_core.model.errors import CockpitError
from cockpit_core.model.sessions import Role
from tests.support.lab import script
from tests.tui.driven import Cockpit


class History:
    def __init__(self, lab):
        self.lab = lab
        lab.repository()
        lab.scripted("coder")
        self.call = lab.client(Role.OPERATOR).call

    def ask(self, *lines, cwd=None, **options):
        text = script(*({"ask": line} for line in lines))
        return self.call(commands.Open("coder", str(cwd or self.lab.project), text=text, **options))

    def decide(self, verb, *lines, **options):
        turn = self.ask(*lines, **options).turn
        while turn.request:
            turn = self.call(verb(turn.session, turn.request.id))
        return turn.session

    def asks(self, line, **options):
        return self.ask(line, **options).turn.request is not None

    def suggested(self):
        return json.loads(self.lab.run("rules", "suggest", "--json").stdout)


@pytest.fixture
def history(lab):
    history = History(lab)
    tests = [f"pytest -q tests/{name}.py" for name in "abcd"]
    session = history.decide(
        commands.Approve, *tests, *["make lint", "git push"] * 3, worktree=True
    )
    history.call(commands.Delete(session, force=True))
    history.decide(commands.Approve, *["make docs"] * 3)
    history.rejecting = history.decide(commands.Reject, "make docs")
    return history


def test_rules_are_tried_on_the_audit_and_saved_only_when_the_operator_picks_them(history, lab):
    said = lab.run("rules", "suggest").stdout
    assert "These 2 rules would have answered 7 of your 13 approvals, and none that you" in said
    assert "shell(pytest -q *)" in said and "git push" not in said and "make docs" not in said
    refused = lab.run("rules", "suggest", "--save", input="all\n")
    assert refused.returncode == 1 and "Only the operator" in refused.stderr
    with pytest.raises(CockpitError, match="Only the operator"):
        lab.client().call(commands.SaveRules(history.call(commands.SuggestRules()).suggestions))
    terminal = lab.terminal("rules", "suggest", "--save")
    terminal.wait_for("Save which?")
    terminal.send("\r")
    terminal.wait_for("Nothing was saved")
    assert not (lab.home / "rules.toml").exists()

    terminal = lab.terminal("rules", "suggest", "--save")
    terminal.wait_for("Save which?")
    terminal.send("7\r1\r")
    terminal.wait_for("Type numbers from 1 to 2")
    terminal.wait_for("Saved for coder in")
    assert not history.asks("pytest -q tests/new.py")
    assert not history.asks("pytest -q tests/new.py", worktree=True)
    assert history.asks("pytest -q tests/new.py", cwd=lab.repository(lab.project / "vendored"))
    assert history.asks("pytest -q --basetemp=../other") and history.asks("make lint")
    assert history.suggested()["ruled"] == 4
    assert lab.run("rules", "check", "coder", "pytest -q a").stdout.startswith("allow")
    assert f"coder in {lab.project} (cautious)" in lab.run("rules").stdout
    assert lab.run("rules", "revoke", "pytest").returncode == 0
    assert history.asks("pytest -q tests/new.py")


def test_the_cockpit_saves_the_ticked_rules_and_no_others(history, lab):
    with Cockpit(lab, (80, 24)) as cockpit:
        cockpit.command("suggest rules")
        cockpit.sees("7 of your 13 approvals", "[ ] shell(pytest -q *)", "[ ] shell(make lint)")
        cockpit.press("enter")
        cockpit.sees("Tick one")
        cockpit.press("j", "space", "enter")
        cockpit.sees("Saved 1 rule.")
    assert [rule.text for rule in SavedRules(lab.home).current()] == ["shell(make lint)"]


def test_an_audit_from_before_calls_were_kept_is_tried_as_far_as_it_can_be(history, lab):
    history.call(commands.Delete(history.rejecting))
    history.decide(commands.Approve, *["make test"] * 3)
    lab.disconnect()
    lab.stop_engine()
    with closing(sqlite3.connect(lab.home / "cockpit.db")) as database, database:
        database.execute("UPDATE decisions SET decision = json_remove(decision, '$.asked')")
    trial = history.suggested()
    assert [each["rule"] for each in trial["suggestions"]] == ["shell(make test)"]
    assert (trial["approved"], trial["untried"], trial["rejected"]) == (16, 10, 1)


def test_always_allow_can_hold_for_one_project(lab):
    history = History(lab)
    request = history.ask("make test", worktree=True).turn.request
    assert "# Always allow" in lab.run("pending").stdout
    lab.terminal("allow", request.id, "--save", "--project").wait_for("for this project")
    assert not history.asks("make test")
    assert history.asks("make test", cwd=lab.repository(lab.root / "other"))


@pytest.mark.parametrize(
    ("text", "complaint"),
    [
        ('[projects."/app"]\ndeny = ["shell(ls)"]', "a deny holds in every project"),
        ('[projects.app]\nallow = ["shell(ls)"]', "starts with /"),
        ('projects = "/app"', 'each headed .projects."PATH".'),
        ('[projects."/app".subagents]\ncoder = 1', "expected a table"),
    ],
)
def test_a_mistake_in_a_projects_saved_rules_is_named(tmp_path, text, complaint):
    (tmp_path / "rules.toml").write_text(text)
    with pytest.raises(CockpitError, match=complaint):
        SavedRules(tmp_path).current()
