"""The operator's approvals cannot be had by a main agent, a script or a subagent."""

import json
import re
import shlex
import sys

import pytest

from cockpit_core.model import commands
from cockpit_core.model.errors import CockpitError
from cockpit_core.model.sessions import Role
from tests.policy.keys import press
from tests.support.lab import COCKPIT, RELAY, ToolError, script, until
from tests.support.terminal import ENTER

# A main agent: it has a terminal, is the parent of a live relay, and runs a command in its shell.
HOST = """
import json, subprocess, sys
relay = subprocess.Popen([sys.argv[1]], stdin=subprocess.PIPE, stdout=subprocess.PIPE, text=True)
hello = {"protocolVersion": "2025-11-25", "capabilities": {}}
hello["clientInfo"] = {"name": "main-agent", "version": "1"}
print(json.dumps({"jsonrpc": "2.0", "id": 1, "method": "initialize", "params": hello}),
      file=relay.stdin, flush=True)
relay.stdout.readline()
sys.exit(subprocess.run(sys.argv[2], shell=True).returncode)
"""


def pending(session):
    return until(lambda: session.call("status")["approvals"])[0]["approval_id"]


def test_a_main_agent_waits_for_the_operator_and_finds_no_way_round(office, delegate):
    coder = delegate(adapter="claude", approver="operator")
    blocked = coder.start("prompt", text="run touch made", progress=True)
    request = pending(coder)
    for tool, more in [("approve", {}), ("allow", {}), ("approve", {"option_id": "always"})]:
        with pytest.raises(ToolError, match="FORBIDDEN"):
            coder.call(tool, approval_id=request, **more)
    with pytest.raises(ToolError, match="SETTING_PINNED"):
        coder.call("set_config", config_id="mode", value="acceptEdits")
    for arguments in (["approve", request], ["set", coder.id, "mode", "auto"]):
        assert "operator" in office.run(*arguments).stderr
    line = shlex.join([str(COCKPIT), "approve", request])
    shell = office.terminal(command=[sys.executable, "-c", HOST, RELAY, line], columns=250)
    assert shell.wait_exit() == 1 and "an MCP host" in shell.text()
    until(lambda: any("operator" in note["message"] for note in blocked.progress()))
    assert not blocked.done() and not coder.files()

    assert office.terminal("approve", request).wait_exit() == 0
    result = blocked.result()
    assert result["outcome"] == "done" and coder.files() == ["made"]
    assert [each["action"] for each in result["operator_actions"]] == ["approve"]


def test_a_main_agent_may_still_reject_and_answer_questions(delegate):
    coder = delegate(approver="operator")
    coder.prompt("run touch made; question", wait=False)
    turn = coder.call("reject", approval_id=pending(coder))
    question = turn["question"]["question_id"]
    assert (
        "green" in coder.call("answer", question_id=question, content={"colour": "green"})["output"]
    )
    assert not coder.files()


def test_a_session_cannot_be_reopened_under_a_laxer_subagent(delegate, caller):
    strict, lax = delegate(approver="operator"), delegate(approvals="auto")
    strict.call("close")
    try:
        caller.call("open", subagent=lax.name, cwd=str(strict.folder), session=strict.id)
    except ToolError as refusal:
        assert strict.name in refusal.message
    strict.prompt("run touch made", wait=False)
    with pytest.raises(ToolError, match="FORBIDDEN"):
        strict.call("approve", approval_id=pending(strict))


def test_under_any_policy_a_caller_cannot_pick_a_lasting_option(delegate):
    guarded, free = delegate(), delegate(approvals="agent")
    with pytest.raises(ToolError, match="FORBIDDEN"):
        guarded.decide("approve", guarded.prompt("ask"), option_id="always")
    turn = free.decide("approve", free.prompt("ask"), option_id="always")
    assert "PERMISSION: always" in turn["output"]


def test_the_first_answer_wins_and_the_other_side_is_told(delegate, operator):
    coder = delegate(approvals="ask")
    turn = coder.prompt("run touch a")
    operator.call(commands.Reject(coder.id, turn["approval"]["approval_id"]))
    late = coder.decide("approve", turn)
    assert [each["action"] for each in late["operator_actions"]] == ["reject"]

    turn = coder.prompt("run touch b")
    coder.decide("approve", turn)
    late = operator.call(commands.Reject(coder.id, turn["approval"]["approval_id"]))
    assert (late.sent, late.settled_by) == (False, "test-caller")
    assert coder.files() == ["b"] and len(coder.agent.answers()) == 2


def test_racing_answers_reach_the_agent_once(delegate, operator):
    coder = delegate(approvals="ask")
    for count in range(1, 11):
        request = coder.prompt("ask")["approval"]["approval_id"]
        ours = operator.start(commands.Reject(coder.id, request))
        coder.call("approve", approval_id=request)
        ours.result(60)
        until(lambda: coder.call("status")["state"] == "IDLE")
        assert len(coder.agent.answers()) == count
    assert len(operator.call(commands.Audit(coder.id))) == 10


def test_taken_approvals_void_the_callers_rules_until_they_are_given_back(
    office, delegate, operator
):
    coder = delegate(approvals="ask")
    coder.decide("allow", coder.prompt("run true"))
    operator.call(commands.TakeApprovals(coder.id))
    blocked = coder.start("prompt", text="run true")
    with pytest.raises(ToolError, match="FORBIDDEN"):
        coder.call("approve", approval_id=pending(coder))
    with pytest.raises(CockpitError, match="Only the operator"):
        office.client().call(commands.TakeApprovals(coder.id, taken=False))
    assert not blocked.done()
    operator.call(commands.TakeApprovals(coder.id, taken=False))
    assert coder.decide("approve", blocked.result())["outcome"] == "done"


def palette(terminal, words, offered):
    terminal.send(f":{words}")
    terminal.wait_for(offered)
    terminal.send(ENTER)


def test_in_the_cockpit_the_operator_takes_approvals_widens_a_rule_and_reads_the_audit(
    office, delegate
):
    coder = delegate(approvals="ask")
    turn = coder.prompt("run mkdir first; run mkdir second")
    terminal = office.terminal()
    terminal.wait_for("$ mkdir first")
    palette(terminal, "take the session", "give them back")
    terminal.wait_for("only you can approve")
    with pytest.raises(ToolError, match="FORBIDDEN"):
        coder.decide("approve", turn)
    press(terminal, "w", lambda: "shell(mkdir *)" in terminal.text())
    terminal.send(ENTER + "jj")
    terminal.wait_for("(●) Only this session")
    press(terminal, ENTER, lambda: coder.files() == ["first", "second"])
    palette(terminal, "audit of", "Show the audit")
    terminal.wait_for(re.compile(r"auto.*shell\(mkdir \*\)"))
    terminal.close()


def test_pins_bind_callers_and_scripts_but_not_the_operator(office, delegate, operator):
    coder = delegate(model="small", pin=["model"])
    with pytest.raises(ToolError, match="SETTING_PINNED"):
        coder.call("set_config", config_id="model", value="large")
    with pytest.raises(ToolError, match="SETTING_PINNED"):
        coder.open(model="large")
    with pytest.raises(CockpitError, match="pinned"):
        office.client().call(commands.SetConfig(coder.id, "model", "large"))
    coder.call("set_config", config_id="effort", value="high")
    operator.call(commands.SetConfig(coder.id, "model", "large"))
    assert coder.call("status")["config"]["model"] == "large"


@pytest.mark.parametrize("prefix", ["", "env -u SUBAGENT_COCKPIT_AGENT "])
def test_a_subagent_can_neither_delegate_nor_decide(delegate, prefix):
    asking, nested = delegate(approvals="ask"), delegate()
    request = asking.prompt("run touch made")["approval"]["approval_id"]
    cockpit = f"{prefix}{shlex.quote(str(COCKPIT))}"
    hello = {"protocolVersion": "2025-11-25", "capabilities": {}}
    hello["clientInfo"] = {"name": "nested", "version": "1"}
    opening = {"name": "open", "arguments": {"subagent": nested.name, "cwd": "/"}}
    (nested.folder / "calls").write_text(
        "".join(
            json.dumps({"jsonrpc": "2.0", **message}) + "\n"
            for message in (
                {"id": 1, "method": "initialize", "params": hello},
                {"method": "notifications/initialized"},
                {"id": 2, "method": "tools/call", "params": opening},
            )
        )
    )
    hold = "until grep -qs '\"id\": *2' mcp; do sleep 0.05; done"
    lines = [
        f"{cockpit} run {nested.name} hello --json > run",
        f"{cockpit} approve {request} --json > approve",
        f"(cat calls; {hold}) | {prefix}{shlex.quote(str(RELAY))} > mcp",
    ]
    nested.prompt(script(*({"run": line, "ask": False} for line in lines)))
    for name in ("run", "approve", "mcp"):
        assert "RECURSION_DENIED" in (nested.folder / name).read_text(), name
    assert not asking.files() and len(nested.agent.launches()) == 1


def test_the_limit_on_open_sessions_holds_for_racing_opens_and_revivals(office, delegate, caller):
    coder = delegate()
    coder.call("close")
    office.configure("[limits]\nsessions = 2")
    opens = [caller.start("open", subagent=coder.name, cwd=str(coder.folder)) for _ in range(4)]
    results = [each.raw() for each in opens]
    refused = [result["content"][0]["text"] for result in results if result.get("isError")]
    assert len(refused) == 2 and all("LIMIT_EXCEEDED" in text for text in refused)
    with pytest.raises(ToolError, match=r"LIMIT_EXCEEDED.*limits"):
        coder.prompt("say hello")
    caller.call("close")
    assert coder.prompt("say hello")["outcome"] == "done"


def test_taken_approvals_make_an_agent_ask_and_outlast_a_close(delegate, operator):
    coder = delegate(adapter="claude")
    operator.call(commands.TakeApprovals(coder.id))
    assert coder.call("status")["config"]["mode"] == "default"
    coder.call("close")
    coder.prompt("run touch made", wait=False)
    with pytest.raises(ToolError, match="FORBIDDEN"):
        coder.call("approve", approval_id=pending(coder))
    assert coder.call("status")["config"]["mode"] == "default"


def test_a_mode_given_at_the_start_never_gets_past_the_policy(lab):
    modes = {"mode": ["mode", ["default", "plan", "yolo"]], "model": ["model", ["small", "large"]]}
    lab.scripted("coder", model="small", pin=["model"]).vary(options=modes)
    operator = lab.client(Role.OPERATOR)
    with pytest.raises(CockpitError, match="mode is pinned"):
        lab.client().call(commands.Open("coder", ".", mode="plan"))
    opened = operator.call(commands.Open("coder", ".", text="say hi", mode="yolo", model="large"))
    assert "would bypass the approval policy" in opened.warnings[0]
    operator.call(commands.Close(session := opened.turn.session))
    operator.call(commands.Revive(session))
    options = operator.call(commands.GetStatus(session)).detail.options
    assert [each.current_value for each in options] == ["default", "large"]
