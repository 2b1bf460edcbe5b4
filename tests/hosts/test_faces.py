"""The command line and MCP see every host, and each name reaches its own."""

import json
from pathlib import Path

import pytest

from cockpit_core.model.composing import FindFiles, RunShell
from cockpit_core.model.sessions import Role
from tests.support.lab import ToolError, until
from tests.support.webhook import Webhook


def test_a_run_streams_from_the_projects_folder_there_in_that_hosts_environment(lab, box):
    text = "config; env FAR; env NEAR_SECRET"
    done = lab.run("run", "coder", "--host", "box", text, env={"NEAR_SECRET": "hunter2"})
    assert done.returncode == 0, done.stderr
    assert json.dumps(str(box.project)) in done.stdout
    assert 'ENV: "its-own"' in done.stdout and "ENV: null" in done.stdout
    assert "box:acp_" in done.stderr and not lab.agents["coder"].launches()
    assert not any("hunter2" in str(each.environ()) for each in box.processes())


def test_requests_with_the_same_id_on_three_machines_are_each_decided_on_their_own(machines, box):
    lab, other = machines.near, machines.add("other")
    machines.connected()
    for host in ("local", "box", "other"):
        machines.start(host, "ask make", "--title", "work")
    assert [each["id"] for each in machines.waiting(3)] == ["ap_1", "box:ap_1", "other:ap_1"]
    shown = lab.run("pending").stdout
    assert "box:project" in shown and "cockpit approve box:ap_1" in shown
    assert "--with" not in shown

    assert lab.run("approve", "box:ap_1", "--with", "other:ap_1").returncode == 1
    assert lab.run("reject", "other:ap_1").returncode == 0
    assert "PERMISSION: allow" in lab.run("wait", "box:work").stdout
    assert "PERMISSION: reject" in lab.run("wait", "other:work").stdout
    assert [each["id"] for each in machines.waiting(1)] == ["ap_1"]
    assert len(box.coder.answers()) == len(other.coder.answers()) == 1

    (row,) = json.loads(box.run("audit", "--json").stdout)
    assert row["decider"] == "script" and row["by"].startswith("script from ")
    assert [each["request"] for each in machines.data("audit")] == ["box:ap_1", "other:ap_1"]


def test_a_name_without_its_host_is_never_looked_for_on_one(machines, box):
    session = machines.start("box", "say hello", "--title", "work")
    for name in ("work", session.removeprefix("box:"), "bx:work"):
        assert "SESSION_NOT_FOUND" in machines.near.run("delete", name).stderr
    assert machines.near.run("path", "box:work").stdout == f"box:{box.project}\n"


def test_lists_searches_and_totals_cover_every_host(machines, box):
    lab = machines.near
    box.scripted("only-there")
    for host in ("local", "box"):
        assert lab.run("run", "coder", "--host", host, "say needle; usage 5").returncode == 0
    rows = machines.data("ls")
    assert [row["host"] for row in rows] == ["box", ""]
    assert len({row["key"] for row in rows}) == 2
    assert len(machines.data("ls", "--here")) == len(machines.data("digest")) == 2
    assert {hit["session"] for hit in machines.data("search", "needle")} == {r["id"] for r in rows}
    assert set(machines.data("ls", "--spend")["subagents"]) == {"coder", "box:coder"}
    assert "box:only-there" in lab.run("subagents").stdout
    assert "needle" in lab.run("show", rows[0]["id"]).stdout
    machines.start("box", "ask make")
    until(lambda: lab.run("ls", "--summary").stdout.startswith("1 needs you"))


def test_a_missing_folder_host_or_subagent_is_named_with_its_fix(machines):
    lab = machines.near
    assert "cockpit hosts add" in lab.run("run", "coder", "--host", "box", "hi").stderr
    box = machines.add("box", mapped=False)
    assert "Use one of: local, box" in lab.run("run", "coder", "--host", "bx", "hi").stderr
    assert "On box: There is no subagent" in lab.run("run", "nobody", "--host", "box", "hi").stderr
    refused = lab.run("run", "coder", "--host", "box", "-C", "~/nowhere", "hi").stderr
    assert f"{box.user_home}/nowhere" in refused and "hosts add box --project" in refused
    assert str(box.project) in lab.run("run", "coder", "-C", f"box:{box.project}", "config").stdout


def test_a_main_agent_delegates_to_a_host_and_waits_on_all_at_once(machines, box):
    lab = machines.near
    caller, cwd = lab.caller(name="boss"), str(lab.project)
    listed = caller.call("subagents")["subagents"]
    assert {each.get("host") for each in listed if each["name"] == "coder"} == {None, "box"}

    asked = caller.call("open", subagent="coder", cwd=cwd, host="box", text="ask make; say far")
    far, request = asked["session"], asked["approval"]["approval_id"]
    assert far.startswith("box:") and request == "box:ap_1"
    assert caller.call("item", session=far, id=request)["item"]["data"]["approval_id"] == request
    assert "far" in caller.call("approve", session=far, approval_id=request)["output"]
    assert json.loads(box.run("audit", "--json").stdout)[0]["by"].startswith("boss from ")

    near = caller.call("open", subagent="coder", cwd=cwd, text="gate", wait=False)["session"]
    caller.call("prompt", session=far, text="gate", wait=False)
    assert caller.call("wait", timeout=0.1)["status"] == "running"
    box.coder.release()
    lab.agents["coder"].release()
    assert {caller.call("wait")["session"] for _ in range(2)} == {near, far}
    assert caller.call("wait") == {"status": "done"}

    first = caller.call("snapshot", simplify=True)
    assert [each["session"] for each in first["sessions"]] == [near, far]
    caller.call("prompt", session=far, text="say later")
    later = caller.call("snapshot", since=first["seq"], server_id=first["server_id"])
    assert not later["reset"] and not later["sessions"][0]["items"]
    assert "later" in str(later["sessions"][1]["items"])
    assert "PERMISSION" not in str(later["sessions"][1]["items"])

    with pytest.raises(ToolError, match="in use by another caller"):
        lab.caller().call("prompt", session=far, text="mine now")
    assert sorted(caller.call("close")["closed"]) == sorted([near, far])


def test_a_callers_sessions_there_close_when_it_exits_and_it_hears_what_the_operator_did(lab, box):
    caller = lab.caller()
    far = caller.call("open", subagent="coder", cwd=str(lab.project), host="box")["session"]
    assert lab.run("prompt", far, "say hi").returncode == 0
    (action,) = caller.call("status", session=far)["operator_actions"]
    assert (action["session"], action["action"]) == (far, "prompt")
    caller.close()
    until(lambda: not box.coder.running())


def test_a_reply_is_forwarded_to_another_host_and_back(machines, box):
    lab = machines.near
    source = machines.start("box", "say FINDING")
    assert lab.run("wait", source).returncode == 0
    assert lab.run("forward", source, "--new", "local:coder", "look").returncode == 0
    (prompt,) = lab.agents["coder"].prompts()
    assert "FINDING" in prompt and source in prompt and "on another machine" in prompt
    assert lab.agents["coder"].launches()[0]["cwd"] == str(lab.project)

    (target,) = [row for row in machines.data("ls") if not row.get("host")]
    assert target["forwarded_from"] == source
    assert lab.run("forward", target["id"], "--to", source, "thanks").returncode == 0
    assert box.coder.prompts()[-1].endswith("thanks")
    assert machines.data("show", source)["session"]["forwarded_from"] == target["id"]


def test_a_request_on_a_host_calls_the_operator_here(machines, box):
    with Webhook() as hook:
        machines.configure(f'[notify]\nurl = "{hook.url}"')
        machines.start("box", "ask make")
        events = until(hook.events)
    assert events == [
        {"event": "approval", "subagent": "coder", "project": "box:project", "request": "box:ap_1"}
    ]


def test_with_no_host_none_of_the_code_for_hosts_is_loaded(lab):
    script = (
        "import sys, cockpit_core.daemon.life, cockpit_core.daemon.wiring;"
        "print([m for m in sys.modules if 'engine.hosts' in m or 'guests' in m])"
    )
    assert lab.execute("python", "-c", script).stdout == "[]\n"


def test_completion_commands_and_forks_use_the_files_of_the_sessions_own_host(machines, box):
    lab = machines.near
    machines.share_repository(box)
    (box.project / "only-there.py").touch()
    assert lab.run("run", "coder", "--host", "box", "--title", "work", "say hi").returncode == 0
    operator = lab.client(Role.OPERATOR)
    assert operator.call(FindFiles("box:work", "othere")) == ["only-there.py"]
    operator.call(RunShell("box:work", "touch ran"))
    until((box.project / "ran").exists)
    until(lambda: not machines.data("ls")[0]["shell"])
    fork = machines.data("fork", "box:work")
    assert fork["id"].startswith("box:") and Path(fork["cwd"], "only-there.py").exists()
