"""Turns, requests and calls outlive the engine, through the keeper."""

import os
import shlex
import signal
import sqlite3
import subprocess
import sys
from contextlib import closing
from itertools import islice

import psutil
import pytest

from cockpit_core.client import dial
from cockpit_core.keeper.kept import UNATTENDED_BYTES
from cockpit_core.model import commands as c
from cockpit_core.model.errors import CockpitError
from cockpit_core.model.sessions import Role
from tests.agents import antigravity_stand_in
from tests.support.caller import DISCOVER_PROTOCOL
from tests.support.lab import COCKPIT, RpcError, alive, script, until
from tests.support.scripted import write_program
from tests.support.scripted_prose import markdown_chunks

SECRET_FORM = {
    "message": "Log in",
    "requestedSchema": {"properties": {"pin": {"type": "string", "format": "password"}}},
}


def restart(lab):
    assert "handed over" in lab.run("engine", "restart").stdout


def kill(lab):
    lab.kill_engine()


def freeze(lab):
    """The engine reads nothing more, and the keeper will see it die when the test says so."""
    os.kill(engine := lab.engine_pid(), signal.SIGSTOP)
    return lambda: os.kill(engine, signal.SIGKILL)


@pytest.mark.parametrize("end", [kill, restart])
def test_a_turn_its_request_its_rules_and_its_queue_go_on(shared_lab, end):
    lab = shared_lab
    agent = lab.scripted(end.__name__, deny=["shell(rm *)"])
    caller, client = lab.caller(), lab.client()
    steps = "run echo one; say first-; run echo two; run echo one; run rm x; gate; say last"
    turn = caller.call("open", subagent=agent.name, cwd=str(lab.project), text=steps)
    session = turn["session"]
    turn = caller.call("allow", session=session, approval_id=turn["approval"]["approval_id"])
    queued = client.start(c.Prompt(session, "say later"))
    until(lambda: client.call(c.GetStatus(session)).summary.queued)
    end(lab)

    request = turn["approval"]["approval_id"]
    assert [each.id for each in client.call(c.Pending())] == [request]
    approving = caller.start("approve", session=session, approval_id=request)
    agent.reached()
    end(lab)
    agent.release()
    assert approving.result()["outcome"] == "done"
    assert "last" in approving.result()["output"]
    assert queued.result(60).output.startswith("later")
    audit = [row.resolution for row in client.call(c.Audit(session))]
    assert audit == ["allow", "approve", "auto", "deny"]
    assert [text for text in agent.prompts() if "rejected" not in text] == [steps, "say later"]
    assert len(agent.launches()) == 1
    caller.close()


def test_a_stream_that_a_requests_commit_left_for_later_is_whole_after_a_crash(shared_lab):
    lab = shared_lab
    agent, client = lab.scripted("trickles"), lab.client()
    asking = client.call(c.Open("trickles", ".", text="gate; ask", wait=False)).turn.session
    steps = "flood 1000000 200"
    streaming = client.call(c.Open("trickles", ".", text=steps, wait=False)).turn.session

    def said():
        return "".join(
            i.text for i in client.call(c.History(streaming)).items if i.kind == "message"
        )

    until(lambda: len(said()) > 500)  # by then the keeper gathers it
    agent.release()
    assert client.call(c.Wait((asking,))).request
    kill(lab)
    shown = len(said())
    until(lambda: len(said()) > shown + 500)
    whole = said()
    for session in (streaming, asking):
        client.call(c.Cancel(session, force=True))
    assert "".join(islice(markdown_chunks(), len(whole))).startswith(whole)


def test_cockpit_run_prints_its_whole_reply_once(shared_lab):
    lab = shared_lab
    agent = lab.scripted("streams")
    command = [COCKPIT, "run", "streams", "say one-; gate; flood 400 200; say -two"]
    with subprocess.Popen(
        command, env=lab.env, cwd=lab.project, stdin=subprocess.DEVNULL, stdout=subprocess.PIPE
    ) as run:
        agent.reached()
        agent.release()
        start = run.stdout.read(200)
        lab.kill_engine()
        printed = start + run.stdout.read()
    assert run.returncode == 0
    assert printed.decode() == lab.run(*command[1:]).stdout


def test_an_agent_that_exits_while_there_is_no_engine_keeps_its_last_words(shared_lab):
    lab = shared_lab
    agent, client = lab.scripted("dies"), lab.client()
    opening = c.Open("dies", ".", text="gate; say bye; stderr 100; exit 3", wait=False)
    session = client.call(opening).turn.session
    agent.reached()
    end = freeze(lab)
    agent.release()
    until(lambda: not agent.running())
    end()
    failed = client.call(c.Wait((session,)))
    assert failed.output == "bye"
    assert "code 3" in failed.error.message and "scripted agent noise" in failed.error.message


@pytest.mark.skipif(not psutil.LINUX, reason="needs a count of the bytes written")
def test_a_flood_waits_while_there_is_no_engine_and_none_of_it_is_lost(shared_lab):
    lab = shared_lab
    agent, client = lab.scripted("floods"), lab.client()
    steps = script({"gate": "go"}, *[{"say": "x", "repeat": 100_000}] * 80)
    session = client.call(c.Open("floods", ".", text=steps, wait=False)).turn.session
    agent.reached()
    writer = psutil.Process(agent.running()[0])
    with dial.sole_starter(str(lab.home)):
        os.kill(lab.engine_pid(), signal.SIGKILL)
        agent.release()
        until(lambda: writer.io_counters().write_chars > UNATTENDED_BYTES)
        until(lambda: writer.cpu_percent(0.2) == 0)
        assert writer.io_counters().write_chars < UNATTENDED_BYTES + 2**20
    assert client.call(c.Wait((session,))).outcome == "done"
    items = client.call(c.History(session, limit=1000)).items
    assert sum(item.text.count("x") for item in items if item.kind == "message") == 8_000_000


def test_no_secret_reaches_the_disk_and_one_stays_hidden_after_a_restart(shared_lab):
    lab = shared_lab
    agent = lab.scripted("secretive", env={"TOKEN": "${SECRET}"})
    client = lab.client(env={"SECRET": "hunter2-sesame"})
    (lab.project / "pin").write_text("open-4711")
    steps = script({"question": SECRET_FORM}, {"gate": "go"}, {"run": "cat pin", "ask": False})
    asked = client.call(c.Open("secretive", ".", text=steps)).turn
    answer = c.Answer(asked.session, asked.request.id, "accept", {"pin": "open-4711"})
    answering = client.start(answer)
    agent.reached()
    lab.kill_engine()
    agent.release()
    assert answering.result(60).outcome == "done"
    assert agent.answers()[0]["content"] == {"pin": "open-4711"}
    stored = b"".join(path.read_bytes() for path in lab.home.rglob("*") if path.is_file())
    assert b"hunter2-sesame" not in stored and b"open-4711" not in stored


def test_a_session_that_rests_keeps_its_rules(shared_lab):
    lab = shared_lab
    lab.scripted("rests")
    client = lab.client()
    asked = client.call(c.Open("rests", ".", text="run echo one; hang")).turn
    client.call(c.Allow(asked.session, asked.request.id, wait=False))
    client.call(c.Cancel(asked.session, force=True))
    lab.kill_engine()
    assert client.call(c.Prompt(asked.session, "run echo one")).outcome == "done"


def test_a_host_is_told_to_list_its_tools_again(shared_lab):
    earlier, later = shared_lab.caller(), shared_lab.caller(protocol=DISCOVER_PROTOCOL)
    later.send("subscriptions/listen", {"notifications": {"toolsListChanged": True}})
    assert earlier.tools() and later.tools()
    until(lambda: later.notifications)
    shared_lab.kill_engine()
    changed = "notifications/tools/list_changed"
    until(lambda: earlier.notifications and len(later.notifications) > 1)
    assert [each["method"] for each in earlier.notifications] == [changed]
    assert [each["method"] for each in later.notifications[1:]] == [changed]


def test_the_keepers_death_interrupts_turns_and_leaves_no_orphan(shared_lab):
    lab = shared_lab
    agent, client = lab.scripted("orphan"), lab.client()
    steps = script({"spawn": 301, "detach": True}, {"gate": "go"})
    session = client.call(c.Open("orphan", ".", text=steps, wait=False)).turn.session
    agent.reached()
    family = [process := psutil.Process(agent.running()[0]), *process.children()]
    os.kill(keeper := lab.keeper_pid(), signal.SIGKILL)
    assert client.call(c.Wait((session,))).outcome == "interrupted"
    until(lambda: not any(alive(each.pid) for each in family))

    until(lambda: dial.status(str(lab.home))["keeper"] not in (None, keeper))
    asked = client.call(c.Prompt(session, "ask"))
    lab.kill_engine()
    assert client.call(c.Approve(session, asked.request.id)).outcome == "done"


def test_the_keeper_gives_up_loudly_and_still_holds_the_agents(lab):
    agent, caller = lab.scripted("coder"), lab.caller()
    opening = caller.start("open", subagent="coder", cwd=str(lab.project), text="gate; say on")
    agent.reached()

    def set_format(number):
        with closing(sqlite3.connect(lab.home / "cockpit.db", timeout=60)) as database:
            (before,) = database.execute("PRAGMA user_version").fetchone()
            database.execute(f"PRAGMA user_version = {number}")
        return before

    waiting = lab.client().start(c.Wait((caller.call("sessions")["sessions"][0]["session"],)))
    ours = set_format(999)
    os.kill(lab.engine_pid(), signal.SIGKILL)
    with pytest.raises(RpcError, match=r"The keeper gave up.*a newer Subagent Cockpit"):
        opening.result(120)
    with pytest.raises(CockpitError, match="The keeper gave up"):
        waiting.result(120)
    status = lab.run("engine", "status")
    assert status.returncode == 1 and "The keeper gave up" in status.stderr
    assert "The keeper gave up" in lab.engine_log()
    assert lab.run("ls", "--summary").stdout == "engine not answering\n"

    set_format(ours)
    agent.release()
    assert caller.call("wait")["output"].startswith("on")
    assert lab.run("engine", "status").returncode == 0


def test_stop_ends_everything_and_an_open_cockpit_does_not_undo_it(lab):
    agent = lab.scripted("coder")
    terminal = lab.terminal()
    terminal.wait_for("Press c")
    terminal.send("i@coder gate\r")
    agent.reached()
    keeper = lab.keeper_pid()
    assert "closed 1 session" in lab.run("engine", "stop").stdout
    assert not agent.running() and lab.keeper_pid() is None
    until(lambda: not alive(keeper))
    terminal.wait_for("The engine is not running")  # by now it has tried again
    assert lab.engine_pid() is None

    terminal.send("say again\r")
    terminal.wait_for("END-OF-TURN")


def test_a_hosts_ping_does_not_undo_a_stop(lab):
    caller = lab.caller()
    lab.stop_engine()
    until(lambda: not [link for link in caller.relay().net_connections("unix") if link.fd > 2])
    assert caller.request("ping") == {}
    assert lab.engine_pid() is None


def test_a_suspended_keeper_is_woken_and_a_crash_is_logged(lab):
    agent, client = lab.scripted("coder"), lab.client()
    session = client.call(c.Open("coder", ".", text="gate; say one", wait=False)).turn.session
    agent.reached()
    os.kill(lab.keeper_pid(), signal.SIGSTOP)
    assert "handed over 1 session" in lab.run("engine", "restart").stdout
    assert "without a word" not in lab.engine_log()
    lab.kill_engine()
    agent.release()

    assert lab.client().call(c.Wait((session,))).outcome == "done"
    assert "The engine ended without a word" in lab.engine_log()


def test_prompts_that_wait_for_an_agent_to_be_replaced_are_sent_once(lab):
    agent, client = lab.scripted("coder", adapter="claude"), lab.client()
    session = client.call(c.Open("coder", ".", text="gate; say one", wait=False)).turn.session
    agent.reached()
    queued = client.start(c.Prompt(session, "say two"))
    until(lambda: client.call(c.GetStatus(session)).summary.queued)
    agent = lab.scripted("coder", adapter="claude", approvals="read-only")  # needs a new process
    agent.vary(before={"resume": "gate revived"})
    agent.release()
    agent.reached("revived")
    lab.kill_engine()
    agent.release("revived")
    assert queued.result(60).output.startswith("two")
    assert agent.prompts() == ["gate; say one", "say two"]


def test_the_question_whether_to_trust_a_project_keeps_its_id(lab):
    (lab.project / ".mcp.json").write_text('{"mcpServers": {"x": {"command": "x"}}}')
    lab.repository()
    lab.scripted(adapter="claude")
    operator = lab.client(Role.OPERATOR)
    session = operator.call(c.Open("coder", ".")).turn.session
    (question,) = operator.call(c.Pending())
    operator.call(c.Close(session))
    lab.kill_engine()
    assert lab.client().call(c.Pending()) == [question]
    lab.client(Role.OPERATOR).call(c.Answer(session, question.id, content={"trust": True}))
    lab.kill_engine()
    assert lab.client().call(c.Pending()) == []


def test_antigravitys_bridge_goes_on_in_the_middle_of_a_turn(lab):
    command = [sys.executable, "-S", antigravity_stand_in.__file__, str(lab.root), "1.4.2"]
    write_program(lab.bin / "agy", f'exec {shlex.join(command)} "$@"')
    lab.configure('[subagents.coder]\nadapter = "antigravity"\napprovals = "agent"')
    client = lab.client()
    session = client.call(c.Open("coder", ".", text="hang", wait=False)).turn.session
    until(lambda: client.call(c.History(session)).items[-1].text == "Hanging.")
    lab.kill_engine()
    client.call(c.Cancel(session))
    ended = client.call(c.Wait((session,)))
    assert (ended.outcome, ended.output) == ("cancelled", "Hanging.")
    client.call(c.Prompt(session, "work", wait=False))  # which starts another process
    lab.kill_engine()
    assert client.call(c.Wait((session,))).output == "All pass."
    assert [path.read_text().split() for path in lab.root.glob("*.db")] == [["hang", "work"]]


def test_a_caller_still_hears_what_the_operator_did(shared_lab):
    lab = shared_lab
    lab.scripted("watched")
    caller = lab.caller()
    session = caller.call("open", subagent="watched", cwd=".")["session"]
    lab.run("prompt", session, "say mine")
    lab.kill_engine()
    assert "say mine" in str(caller.call("status", session=session)["operator_actions"])
    lab.run("engine", "restart")
    assert "operator_actions" not in caller.call("status", session=session)


@pytest.mark.parametrize("name", ["keeper.sock", "keeper.lock"])
def test_the_keeper_makes_again_a_file_of_its_own_that_is_deleted(shared_lab, name):
    lab = shared_lab
    lab.scripted(subagent := name.replace(".", "-"))
    client = lab.client()
    asked = client.call(c.Open(subagent, ".", text="ask")).turn
    (lab.home / name).unlink()
    until((lab.home / name).exists)
    lab.kill_engine()
    assert client.call(c.Approve(asked.session, asked.request.id)).outcome == "done"


@pytest.mark.parametrize("name", ["keeper.sock", "keeper.lock"])
def test_a_users_file_in_the_keepers_place_is_left_alone_and_work_goes_on_without_one(lab, name):
    lab.scripted("coder")
    (lab.home / name).write_text("my notes")
    assert lab.run("run", "coder", "say hello").stdout.startswith("hello")
    assert f"{name} is not the keeper's" in lab.run("engine", "status").stderr
    assert "closed 1 session" in lab.run("engine", "restart").stdout
    assert (lab.home / name).read_text() == "my notes"


def test_a_session_that_a_later_version_cannot_take_over_is_interrupted_alone_and_logged(lab):
    agent, client = lab.scripted("coder"), lab.client()
    lost = client.call(c.Open("coder", ".", text="hang", wait=False)).turn.session
    kept = client.call(c.Open("coder", ".", text="ask")).turn
    faulty = (
        "import runpy, cockpit_core.engine.session.saved as saved; restore = saved.restore; "
        f"saved.restore = lambda s, *rest: restore(s, *rest) if s.id != {lost!r} else 1 / 0; "
        "runpy.run_module('cockpit_core.daemon', run_name='__main__')"
    )
    with dial.sole_starter(str(lab.home)):
        os.kill(client.engine_pid, signal.SIGKILL)
        until(lambda: not dial.is_running(str(lab.home)))
        started = lab.execute(sys.executable, "-c", faulty, lab.home)
    assert started.stdout + started.stderr == ""
    assert client.call(c.Wait((lost,))).outcome == "interrupted"
    assert client.call(c.Approve(kept.session, kept.request.id)).outcome == "done"
    assert f"Session {lost} cannot go on" in lab.engine_log()
    until(lambda: len(agent.running()) == 1)
