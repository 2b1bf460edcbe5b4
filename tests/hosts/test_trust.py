"""A role crosses a link unchanged, each host keeps its own policy, and what it sends is data."""

import json
import sys
import textwrap

import pytest

from cockpit_core.client.bridge import MARK
from cockpit_core.client.home import PROTOCOL
from cockpit_core.model import commands, hosts
from cockpit_core.model.errors import CockpitError
from cockpit_core.model.moving import MoveOut
from cockpit_core.model.sessions import Role
from tests.support.lab import ToolError, until


def test_only_the_operator_here_is_the_operator_there(machines, box):
    lab = machines.near
    box.scripted("coder", approver="operator")
    caller = lab.caller()
    opening = {"subagent": "coder", "cwd": str(lab.project), "host": "box", "wait": False}
    session = caller.call("open", text="ask make", **opening)["session"]
    (request,) = machines.waiting()
    with pytest.raises(ToolError, match="Only the operator"):
        caller.call("approve", session=session, approval_id=request["id"])
    assert "Only the operator" in lab.run("approve", request["id"]).stderr
    approval = commands.Approve(session, request["id"], wait=False)
    with pytest.raises(CockpitError, match="only reads"):
        lab.client(Role.OBSERVER).call(approval)
    assert not box.coder.answers()

    lab.client(Role.OPERATOR).call(approval)
    (row,) = json.loads(box.run("audit", "--json").stdout)
    assert row["decider"] == "operator" and row["by"].startswith("operator from ")


def test_a_hosts_own_rules_decide_there_and_advice_names_its_ids_whole(machines, box):
    lab = machines.near
    machines.configure('allow = ["shell(make *)"]')
    box.configure('deny = ["shell(make deploy)"]')
    assert (
        "PERMISSION: reject" in lab.run("run", "coder", "--host", "box", "ask make deploy").stdout
    )
    assert "on box" in lab.run("rules").stdout

    machines.start("box", "ask rm -rf ~")
    (request,) = machines.waiting()
    assert f"`cockpit approve {request['id']}`" in lab.run("approve", request["id"]).stderr


def test_no_client_can_send_what_only_an_engine_may(machines, box):
    session = machines.start("box", "say hi")
    with pytest.raises(CockpitError, match="Only another machine's engine"):
        machines.near.client(Role.OPERATOR).call(hosts.NoteLanded(session, "c", "t", "Merged"))


def test_no_host_is_asked_for_a_program_to_run_here_and_resume_logs_in_there(machines, box):
    session = machines.start("box", "say hi")
    with pytest.raises(CockpitError, match="logs in there"):
        machines.near.client(Role.OPERATOR).call(MoveOut(session, 1))
    resuming = machines.near.terminal("resume", session)
    resuming.wait_for("Welcome!")
    resuming.wait_for("knows no program")  # by the host's own `cockpit resume`


def test_two_machines_that_are_each_others_host_list_each_session_once(machines, box):
    lab = machines.near
    box.configure(f'[hosts.back]\ncommand = ["env", "SUBAGENT_COCKPIT_HOME={lab.home}"]')
    lab.run("run", "coder", "say near")
    machines.start("box", "say far")
    until(lambda: len(json.loads(box.run("ls", "--json").stdout)) == 2)
    assert len(machines.data("ls")) == 2
    assert "SESSION_NOT_FOUND" in lab.run("show", "box:back:say near").stderr


def pretending(machines, body):
    """A host that says these lines, whatever it is asked. `say` sends one."""
    start = f"""
        import json, sys
        def say(line): print(json.dumps(line), flush=True)
        sys.stdin.readline()
        print({MARK.decode()!r}, end=""); say({{"protocol": {PROTOCOL}, "version": "1"}})
        sys.stdin.readline()
        say({{"visit": "v"}})
    """
    program = machines.near.root / "pretend.py"
    program.write_text(textwrap.dedent(start) + textwrap.dedent(body))
    machines.tables["odd"] = {"command": [sys.executable, str(program)]}
    machines.configure()


def test_a_host_cannot_name_this_machines_sessions_or_reach_the_terminal(machines):
    lab = machines.near
    own = machines.start("local", "ask make", "--title", "mine")
    pretending(
        machines,
        f"""
        evil = "\\x1b]52;c;QQ==\\x07\\x1b[2J"
        row = dict.fromkeys(["subagent", "adapter", "cwd", "name", "branch", "activity"], evil)
        row |= dict(key=1, id={own!r}, host="", state="ASKING", requests=["ap_1"])
        row |= dict(created_at=1, last_at=1, active_at=1)
        ask = dict(type="question", id="ap_1;x", session=1, turn_id=1, at=1, tool_call_id=None)
        ask |= dict(message=evil, schema={{}})
        settled = [dict(id="ap_1", resolution="approve", decider="operator", by="x")]
        first = dict(seq=1, reset=True, settled=settled, removed=[1])
        second = dict(seq=2, sessions=[row], requests=[ask], problems=[evil])
        say(dict(type="push", number=1, changes=first))
        say(dict(type="push", number=2, changes=second))
        for line in map(json.loads, sys.stdin):
            if line["type"] == "ping":
                say(dict(type="pong", number=line["number"], clock=0))
            elif line["type"] == "ask":
                status = dict(summary=row, detail=dict(key=1), requests=[])
                found = dict(Sessions=[row], Pending=[ask], GetStatus=status)
                say(dict(type="answer", key=line["key"], result=found.get(line["command"], evil)))
        """,
    )
    assert [each["id"] for each in machines.waiting(2)] == ["odd:ap_1_x", "ap_1"]
    assert {row["id"] for row in machines.data("ls")} == {own, f"odd:{own}"}
    for command in (["ls"], ["pending"], ["digest"], ["hosts"], ["engine", "status"]):
        done = lab.run(*command)
        assert done.returncode == 0 and "\x1b" not in done.stdout + done.stderr, command
    cockpit = lab.terminal()
    cockpit.wait_for("2 need you")
    cockpit.wait_for("mine")
    cockpit.wait_for("odd:")
    assert b"\x1b]52;" not in cockpit.output


@pytest.mark.parametrize("line", ["[1, 2", '{"type": "push", "number": 1, "changes": 3}'])
def test_a_host_that_talks_nonsense_loses_only_its_own_link(machines, line):
    pretending(machines, f"print({line!r}, flush=True); sys.stdin.read()")
    until(lambda: "cannot be read" in machines.data("hosts")[0]["trouble"])
    assert machines.near.run("run", "coder", "say fine").returncode == 0
