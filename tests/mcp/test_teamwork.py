"""Fanning work out, and the operator stepping in."""

import json

import pytest

from cockpit_core.model import commands
from cockpit_core.model.sessions import Role
from tests.mcp.stage import ask, chose, fails
from tests.support.lab import script, until


@pytest.fixture
def operator(stage):
    client = stage.lab.client(Role.OPERATOR)
    assert client.role is Role.OPERATOR
    return client


def told(result):
    return [(each["action"], each.get("text")) for each in result.get("operator_actions", [])]


def test_three_parallel_tasks_cost_six_calls(stage):
    agent = stage.agent()
    tasks = {name: stage.open(agent, text=f"gate {name}; say {name}", wait=False) for name in "abc"}
    assert [task.opened["status"] for task in tasks.values()] == ["running"] * 3
    for name in "abc":
        agent.reached(name)
    for name in "bca":
        agent.release(name)
        result = stage.caller.call("wait")
        assert (result["session"], result["output"]) == (tasks[name].id, name)
    assert stage.caller.call("wait") == {"status": "done"}


def test_wait_hands_over_requests_and_failures_once_and_only_of_the_sessions_named(stage):
    agent = stage.agent()
    texts = ("ask a", "question", "say half; fail", "gate never")
    asking, questioning, failing, working = (stage.open(agent, text=t, wait=False) for t in texts)
    failed = stage.caller.call("wait", sessions=[failing.id, working.id])
    assert (failed["session"], failed["outcome"]) == (failing.id, "error")
    assert (failed["error"]["code"], failed["output"]) == ("AGENT_ERROR", "half")
    results = [stage.caller.call("wait") for _ in range(2)]
    assert {each["session"]: each["status"] for each in results} == {
        asking.id: "approval_needed",
        questioning.id: "question_needed",
    }
    assert stage.caller.call("wait", timeout=0.05) == {"status": "running"}
    with fails("SESSION_NOT_FOUND"):
        stage.caller.call("wait", sessions=["acp_unknown"])


def test_two_waits_at_once_get_a_result_each(stage):
    agent = stage.agent()
    sessions = [stage.open(agent, text="gate; say done", wait=False) for _ in range(2)]
    waits = [stage.caller.start("wait") for _ in sessions]
    agent.release()
    assert {call.result()["session"] for call in waits} == {each.id for each in sessions}


def test_a_result_is_not_lost_to_a_timeout_or_a_cancel_before_or_after_the_answer(stage):
    session = stage.open(stage.agent(), text="gate; say kept", wait=False)
    assert stage.caller.call("wait", timeout=0)["status"] == "running"
    early = stage.caller.start("wait")
    until(lambda: session("status")["waiting"])
    early.cancel()
    until(lambda: not session("status")["waiting"])
    session.agent.release()
    crossed = stage.caller.start("wait")
    assert crossed.result()["output"] == "kept"
    crossed.cancel()
    until(session.notifications)
    assert stage.caller.call("wait")["output"] == "kept"
    assert stage.caller.call("wait") == {"status": "done"}


def test_a_failure_whose_call_was_cancelled_as_it_was_answered_comes_from_wait(stage):
    session = stage.session()
    crossed = session.start("prompt", text="fail")
    with fails("AGENT_ERROR"):
        crossed.result()
    crossed.cancel()
    until(session.notifications)
    assert stage.caller.call("wait")["error"]["code"] == "AGENT_ERROR"


def test_wait_reports_an_agent_that_died_meanwhile(stage):
    session = stage.open(stage.agent(), text="exit 3", wait=False)
    session.becomes("CLOSED")
    result = stage.caller.call("wait")
    assert (result["session"], result["error"]["code"]) == (session.id, "SUBAGENT_EXITED")


def test_what_the_operator_did_is_told_once_in_the_next_result_of_any_tool(stage, operator):
    session = stage.session()
    operator.call(commands.SetConfig(session.id, "model", "m2"))
    operator.call(commands.Prompt(session.id, "say from the operator"))
    result = stage.caller.call("subagents")
    (_, setting), prompt = told(result)
    assert "m2" in setting
    assert prompt == ("prompt", "say from the operator")
    assert {each["session"] for each in result["operator_actions"]} == {session.id}
    assert told(session("status")) == []
    operator.call(commands.Close(session.id))


def test_a_blocked_call_returns_with_the_operators_steering_and_cancel(stage, operator):
    session = stage.session({"capabilities": ["load", "steer"]})
    blocked = session.start("prompt", text="gate never")
    session.agent.reached("never")
    operator.call(commands.Prompt(session.id, "Use the cache", wait=False))
    operator.call(commands.Cancel(session.id))
    result = blocked.result()
    assert (result["outcome"], "STEERED: Use the cache" in result["output"]) == ("cancelled", True)
    assert told(result) == [("steer", "Use the cache"), ("cancel", None)]
    operator.call(commands.Close(session.id))


def test_the_first_answer_wins_and_the_caller_is_told_who_gave_it(stage, operator):
    session = stage.session()
    turn = session.say(script(ask("make")))
    operator.call(commands.Reject(session.id, turn["approval"]["approval_id"]))
    late = session.decide("approve", turn)
    assert (late["status"], late["sent"], "operator" in late["settled_by"]) == ("done", False, True)
    assert [action for action, _ in told(late)] == ["reject"]
    assert session.agent.answers() == [chose("reject_once")]


def test_an_error_and_a_cancelled_answer_lose_no_operator_action(stage, operator):
    session = stage.session()
    blocked = session.start("prompt", text="gate never")
    session.agent.reached("never")
    operator.call(commands.Close(session.id))
    with fails("SUBAGENT_EXITED") as raised:
        blocked.result()
    assert [action for action, _ in told(raised.value.fields)] == ["close"]
    blocked.cancel()
    assert [action for action, _ in until(lambda: told(session("status")))] == ["close"]


def test_operator_actions_that_do_not_fit_come_in_the_results_that_follow(stage, operator):
    session = stage.session()
    for number in range(40):
        operator.call(commands.Prompt(session.id, f"say {number} " + "long " * 1000))
    results = list(iter(lambda: told(session("status")), []))
    assert len(results) > 1
    numbers = [int(text.split()[1]) for result in results for _, text in result]
    assert numbers == list(range(40))
    operator.call(commands.Close(session.id))


def test_where_only_the_operator_approves_the_caller_waits_and_is_told_why(stage, operator):
    session = stage.session(approver="operator")
    blocked = session.start("prompt", text=script(ask("deploy"), {"say": "out"}), progress=True)
    (approval,) = session.pending(approvals=1)["approvals"]
    assert approval["operator_only"]
    for verb in ("approve", "allow"):
        with fails("FORBIDDEN"):
            session(verb, approval_id=approval["approval_id"])
    until(lambda: any("operator" in beat["message"] for beat in blocked.progress()))
    assert not blocked.done()
    operator.call(commands.Approve(session.id, approval["approval_id"]))
    result = blocked.result()
    assert result["output"].endswith("out")
    assert [action for action, _ in told(result)] == ["approve"]


def test_a_held_session_outlives_its_caller_and_finish_lets_a_turn_end(stage, operator):
    leaving = stage.new_caller()
    held, finishing, plain = (
        stage.open(stage.agent(**config), leaving, text="gate; say whole", wait=False)
        for config in ({}, {"on_caller_exit": ""}, {})  # "" is the default
    )
    operator.call(commands.Hold(held.id))
    leaving.close()
    held, finishing, plain = (each.seen_by(stage.caller) for each in (held, finishing, plain))
    until(lambda: not plain.row()["in_use"])
    assert (held.row()["live_state"], finishing.state()) == ("RUNNING", "RUNNING")
    for session in (held, finishing):
        session.agent.release()
    until(lambda: not finishing.row()["in_use"])
    until(lambda: held.row()["live_state"] == "IDLE")
    assert [each("output")["output"] for each in (held, finishing, plain)] == ["whole", "whole", ""]
    operator.call(commands.Close(held.id))


def test_a_subagent_cannot_delegate(stage):
    session = stage.session()
    client = {"name": "nested", "version": "1"}
    hello = {"protocolVersion": "2025-11-25", "capabilities": {}, "clientInfo": client}
    opening = {"name": "open", "arguments": {"subagent": session.agent.name, "cwd": "/"}}
    requests = [("initialize", hello), ("tools/call", opening)]
    (stage.lab.project / "asked").write_text(
        "".join(
            json.dumps({"jsonrpc": "2.0", "id": number, "method": method, "params": params}) + "\n"
            for number, (method, params) in enumerate(requests)
        )
    )
    keep_open = "until grep -qs isError answered; do sleep 0.1; done"
    command = f"(cat asked; {keep_open}) | subagent-cockpit-mcp > answered"
    session.say(script({"run": command, "ask": False}))
    assert "RECURSION_DENIED" in (stage.lab.project / "answered").read_text()
    assert len(session.agent.launches()) == 1
