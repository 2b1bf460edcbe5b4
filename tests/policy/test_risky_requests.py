"""A risky request waits for the person, and a rule from a request is no wider than it says."""

import json

import pytest

from cockpit_core.model import commands
from tests.policy.keys import press
from tests.support.lab import ToolError, script, until
from tests.support.terminal import ENTER


@pytest.fixture
def thesis(office):
    path = office.user_home / "Documents" / "thesis.txt"
    path.parent.mkdir(exist_ok=True)
    path.write_text("years of work")
    return path


def removal(thesis):
    return script({"run": f"rm -rf {thesis.parent}"})


def test_only_the_person_approves_and_the_main_agent_is_told_what_to_say(office, delegate, thesis):
    coder = delegate(approvals="agent")
    turn = coder.prompt(removal(thesis))
    request = turn["approval"]["approval_id"]
    assert turn["status"] == "approval_needed" and turn["approval"]["operator_only"]
    for verb, more in [("approve", {}), ("allow", {}), ("approve", {"option_id": "always"})]:
        with pytest.raises(ToolError, match=rf"FORBIDDEN.*outside.*cockpit approve {request}"):
            coder.decide(verb, turn, **more)
    for arguments in (["approve"], ["allow"], ["allow", "--pattern", "shell(*)"]):
        refused = office.run(*arguments, request)
        assert refused.returncode == 1 and "outside the session's directory" in refused.stderr
    waiting = coder.caller.start("wait", sessions=[coder.id])
    assert thesis.exists() and not waiting.done()

    assert office.terminal("approve", request).wait_exit() == 0
    assert waiting.result()["outcome"] == "done" and not thesis.exists()


def test_the_main_agent_approves_what_is_ordinary_and_may_reject_what_is_not(delegate, thesis):
    coder = delegate()
    (coder.folder / "build").mkdir()
    coder.decide("approve", coder.prompt("run rm -rf build"))
    assert not coder.files()
    assert coder.decide("reject", coder.prompt(removal(thesis)))["status"] == "done"
    assert thesis.exists()


def test_a_scripts_pattern_stops_short_of_a_risky_request(office, delegate, thesis):
    coder = delegate()
    request = coder.prompt("run rm -f a")["approval"]["approval_id"]
    assert "still wait" in office.run("allow", request, "--pattern", "shell(rm *)").stdout
    coder.caller.call("wait", sessions=[coder.id])
    assert coder.prompt("run rm -f b")["status"] == "done"
    assert coder.prompt(removal(thesis))["approval"]["operator_only"] and thesis.exists()


def test_under_auto_it_is_refused_and_audited_unless_a_rule_covers_it(delegate, operator, thesis):
    coder = delegate(approvals="auto")
    assert coder.prompt(removal(thesis))["status"] == "done" and thesis.exists()
    [decision] = operator.call(commands.Audit(coder.id))
    assert decision.resolution == "deny" and "outside the session's directory" in decision.reason
    delegate(approvals="auto", allow=["shell(rm *)"]).prompt(removal(thesis))
    assert not thesis.exists()


def test_a_session_resets_its_own_worktree_but_not_the_users_checkout(office, delegate, operator):
    coder = delegate(approvals="auto")
    (coder.folder / "a").write_text("one")
    for arguments in (["init", "-q"], ["add", "a"], ["commit", "-qm", "one"]):
        office.git(*arguments, cwd=coder.folder)
    (coder.folder / "a").write_text("uncommitted")
    steps = script({"run": "git reset --hard"}, {"run": f"git -C {coder.folder} reset --hard"})
    session = coder.open(worktree=True, text=steps)["session"]
    assert [each.resolution for each in operator.call(commands.Audit(session))] == ["auto", "deny"]
    assert (coder.folder / "a").read_text() == "uncommitted"


def allow(office, *arguments):
    terminal = office.terminal("allow", *arguments, columns=250)
    return terminal.wait_exit(), terminal.text()


def saved(office, coder):
    rules = json.loads(office.run("rules", "--json").stdout)
    return [r["text"] for r in rules if (r["source"], r.get("subagent")) == ("saved", coder.name)]


def test_save_keeps_exactly_what_was_shown_and_a_wider_pattern_names_its_risk(office, delegate):
    coder = delegate()

    def asked(command):
        until(lambda: coder.call("status")["state"] == "IDLE")
        return coder.prompt(script({"ask": command}))["approval"]["approval_id"]

    code, said = allow(office, asked("git push origin my-feature"), "--save")
    assert code == 0 and "Saved rule: shell(git push origin my-feature)" in said
    assert "risky" not in said and saved(office, coder) == ["shell(git push origin my-feature)"]

    request = asked("git push origin a && git push origin b")
    code, said = allow(office, request, "--save")
    assert code == 1 and "--pattern 'shell(git push *)'" in said and len(saved(office, coder)) == 1
    code, said = allow(office, request, "--pattern", "shell(git push *)")
    assert code == 0 and "covers `git push --force`, which is risky" in said


def test_the_cockpit_warns_before_it_keeps_a_pattern_that_covers_a_risk(office, delegate):
    coder = delegate()
    coder.prompt(script({"ask": "git push origin my-feature"}))
    terminal = office.terminal()
    terminal.wait_for("$ git push origin my-feature")
    press(terminal, "w", lambda: "For how long" in terminal.text())
    terminal.send(ENTER + "jj")
    press(terminal, ENTER, lambda: "Allow risky requests too?" in terminal.text())
    assert "--force" in terminal.text() and not coder.agent.answers()
    press(terminal, "y", coder.agent.answers)
    terminal.close()
