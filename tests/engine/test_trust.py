"""The question whether to trust a project holds nothing up, and only the operator answers it."""

import json

import pytest

from cockpit_core.model import commands as c
from cockpit_core.model.errors import CockpitError
from cockpit_core.model.sessions import Role
from tests.real.repositories import plant
from tests.support.lab import ToolError, until

SERVERS = {".mcp.json": '{"mcpServers": {"x": {"command": "x"}}}'}


def delegate(caller, text="say hello", **arguments):
    return caller.call("open", subagent="coder", cwd=".", text=text, **arguments)


def held_back(agent):
    """For each start of the stand-in for Claude Code, whether it went without the project's own."""
    starts = [m for m in agent.received() if "mcpServers" in m.get("params", {})]
    return ["project-config-root" in json.dumps(start) for start in starts]


@pytest.fixture
def agent(lab):
    plant(lab.project, SERVERS)
    lab.repository()
    return lab.scripted(adapter="claude", approvals="auto")


def test_one_question_waits_for_the_operator_and_a_yes_restarts_between_turns(lab, agent):
    caller, operator = lab.caller(), lab.client(Role.OPERATOR)
    first, second = delegate(caller), delegate(caller, worktree=True)
    [question] = operator.call(c.Pending())
    assert (first["status"], second["status"]) == ("done", "done")
    assert ".mcp.json" in first["warnings"][0] and question.id in first["warnings"][1]
    assert str(lab.project) in question.message and ".mcp.json" in question.message

    session, yes = first["session"], {"trust": True}
    with pytest.raises(ToolError, match="FORBIDDEN"):
        caller.call("answer", session=session, question_id=question.id, content=yes)
    assert "Only the operator" in lab.run("answer", question.id, "yes").stderr
    with pytest.raises(CockpitError, match="yes or no"):
        operator.call(c.Answer(session, question.id, content={"trust": "false"}))

    caller.call("prompt", session=session, text="gate; say late", wait=False)
    agent.reached()
    operator.call(c.Answer(session, question.id, content=yes))
    assert operator.call(c.Answer(session, question.id, "decline")).sent is False
    agent.release()
    assert caller.call("wait", sessions=[session])["outcome"] == "done"
    assert held_back(agent) == [True, True]

    for each in (first, second):
        caller.call("prompt", session=each["session"], text="say again")
    assert held_back(agent) == [True, True, False, False]
    [decision] = operator.call(c.Audit())
    assert (decision.decider, decision.reason) == ("operator", "trusted")

    lab.disconnect()
    lab.stop_engine()
    assert "warnings" not in delegate(lab.caller())
    assert lab.client().call(c.Pending()) == [] and held_back(agent)[-1] is False


def test_a_script_gets_its_result_and_the_cockpit_asks_afterwards(lab, agent):
    done = lab.run("run", "coder", "say hello")
    assert done.returncode == 0 and "hello" in done.stdout and "not trusted" in done.stderr
    [question] = lab.client().call(c.Pending())

    lab.terminal().wait_for("Trust this project")
    assert lab.terminal("answer", question.id, "no").wait_exit() == 0
    again = lab.run("run", "coder", "say hello")
    assert "not trusted" in again.stderr and "inbox" not in again.stderr
    assert lab.client().call(c.Pending()) == [] and held_back(agent) == [True, True]


def test_the_config_settles_the_question_and_can_take_trust_away(lab, agent):
    caller, script = lab.caller(), lab.client()
    session = delegate(caller)["session"]
    for word in ("true", "false"):
        lab.configure(f'[projects."{lab.project}"]\ntrust = {word}')
        until(lambda: script.call(c.Pending()) == [])
        caller.call("prompt", session=session, text="say again")
    assert held_back(agent) == [True, False, True]


def test_the_question_outlives_a_deleted_session_and_a_dismissal(lab, agent):
    caller, operator = lab.caller(), lab.client(Role.OPERATOR)
    first, second = delegate(caller)["session"], delegate(caller)["session"]
    caller.call("delete", session=first)
    [question] = operator.call(c.Pending())
    assert question.session == operator.call(c.GetStatus(second)).summary.key

    operator.call(c.Answer(second, question.id, "cancel"))
    assert operator.call(c.Pending()) == []
    delegate(caller)
    assert len(operator.call(c.Pending())) == 1


def test_a_deny_rule_that_the_agent_would_drop_is_enforced_by_ours(lab):
    plant(lab.project, {".grok/config.toml": "[permission]\ndeny = ['Bash(git push:*)']"})
    agent = lab.scripted(adapter="grok", approvals="agent")
    assert delegate(lab.caller(), "ask git push origin main; say on")["status"] == "done"
    [decision] = lab.client().call(c.Audit())
    assert (decision.resolution, decision.by) == ("deny", "shell(git push* *)")
    assert lab.client().call(c.Pending()) == [] and len(agent.launches()) == 1
