import os
import re
import signal
import sqlite3
from contextlib import closing

import msgspec
import pytest

from cockpit_core.model import commands as c
from cockpit_core.model.errors import CockpitError
from cockpit_core.workspace.worktrees import create
from tests.engine.crash_loop import compare_with_undisturbed
from tests.support.lab import RpcError, ToolError, alive, script, until
from tests.support.scripted import write_program


def stored(lab, query):
    with closing(sqlite3.connect(f"file:{lab.home}/cockpit.db?mode=ro", uri=True)) as database:
        return str(database.execute(query).fetchall())


def spawned(client, session):
    def pids():
        text = "".join(item.text for item in client.call(c.History(session)).items)
        return re.findall(r"SPAWNED: (\d+)", text)

    return int(until(pids)[0])


@pytest.mark.timeout(600)
def test_twenty_kills_of_the_engine_change_no_transcript(lab, tmp_path):
    assert compare_with_undisturbed(lab, tmp_path, kills=20) > 10


def test_a_crash_with_the_keeper_keeps_text_and_queued_prompts_and_sends_nothing_again(lab):
    agent, caller, client = lab.scripted("coder"), lab.caller(), lab.client()
    steps = "&ask; say first-; gate; say second; gate never"
    opened = caller.call("open", subagent="coder", cwd=str(lab.project), text=steps)
    session = opened["session"]
    until(lambda: "first-" in stored(lab, "SELECT data FROM items WHERE kind = 'message'"))
    agent.release()
    until(lambda: "second" in stored(lab, "SELECT text FROM appends"))
    assert client.call(c.Prompt(session, "say later", wait=False)).queued
    waiting = caller.start("wait")
    caller.call("status", session=session)
    lab.kill_engine(with_keeper=True)

    with pytest.raises(RpcError, match="-32603"):
        waiting.result()
    result = caller.call("wait", sessions=[session])
    assert (result["outcome"], result["output"]) == ("interrupted", "first-second")
    items = {item.kind: item.data for item in lab.client().call(c.History(session)).items}
    assert items["approval"]["resolution"] == "cancelled"
    assert items["tool"]["status"] == "cancelled"
    assert items["notice"]["description"] == "say later"
    assert "END-OF-TURN-2" in caller.call("prompt", session=session, text="say again")["output"]
    assert agent.prompts() == [steps, "say again"]


def test_a_crash_while_worktree_sessions_open_removes_only_its_own_unused_worktrees(lab):
    lab.repository()
    lab.scripted("coder")
    slow, client = lab.scripted("slow", variant={"before": {"new": "gate"}}), lab.client()
    worktrees, hook = lab.home / "worktrees", lab.project / ".git" / "hooks" / "post-checkout"
    client.call(c.Open("coder", ".", title="stored", worktree=True))
    stored_too = msgspec.json.encode(client.call(c.GetStatus("stored")).summary.worktree)
    (lab.home / "opening" / "1.json").write_bytes(stored_too)  # as if killed just after its commit
    for title in ("empty", "visited", "worked"):
        client.start(c.Open("slow", ".", title=title, worktree=True))
    until(lambda: len(slow.launches()) == 3)
    client.call(c.Open("coder", str(worktrees / "visited")))
    elsewhere, *_ = create(str(lab.project), lab.root / "other-home", "theirs", lab.env)
    (lab.home / "opening" / "99.json").write_bytes(msgspec.json.encode(elsewhere))
    (worktrees / "reserved").mkdir()  # as if killed before its note
    (worktrees / "worked" / "notes.md").write_text("Mine")
    hook.parent.mkdir(exist_ok=True)
    write_program(hook, "touch half-made; exec sleep 600")
    (lab.project / ".git" / "info" / "exclude").write_text("half-made\n")
    client.start(c.Open("coder", ".", title="hooked", worktree=True))
    until((worktrees / "hooked" / "half-made").exists)
    lab.kill_engine(with_keeper=True)

    lab.start_engine()
    until(lambda: not (os.listdir(lab.home / "opening") or (worktrees / "reserved").exists()))
    assert sorted(os.listdir(worktrees)) == ["stored", "visited", "worked"]
    branches = lab.git("branch", "--format=%(refname:short)").split()
    assert branches == [f"cockpit/{n}" for n in ("stored", "theirs", "visited", "worked")] + [
        "main"
    ]
    assert len(lab.git("worktree", "list").splitlines()) == 5
    assert "1 uncommitted file (notes.md). It is kept" in lab.engine_log()
    assert not [process for process in lab.processes() if "600" in process.cmdline()]


def test_an_agent_that_dies_fails_its_own_turn_with_its_last_words(shared_lab):
    lab = shared_lab
    agent, other, client = lab.scripted("dies"), lab.scripted("lives"), lab.client()
    steps = script({"spawn": 300, "detach": True}, {"stderr": 100}, {"gate": "go"})
    session = client.call(c.Open("dies", ".", text=steps, wait=False)).turn.session
    bystander = client.start(c.Open("lives", ".", text="gate; say fine"))
    child = spawned(client, session)
    agent.reached()
    os.kill(agent.running()[0], signal.SIGKILL)

    failed = client.call(c.Wait((session,)))
    assert failed.error.code == "SUBAGENT_EXITED"
    assert "signal 9" in failed.error.message
    assert "scripted agent noise" in failed.error.message
    until(lambda: not alive(child))
    other.release()
    assert "fine" in bystander.result(60).turn.output


def test_a_killed_relay_closes_its_own_sessions_and_no_others(shared_lab):
    lab = shared_lab
    agent = lab.scripted("worker", on_caller_exit="close")
    doomed, other = lab.caller(), lab.caller()
    opening = {"subagent": "worker", "cwd": str(lab.project), "wait": False}
    session = doomed.call("open", **opening, text="spawn; hang")["session"]
    kept = other.call("open", **opening)["session"]
    child = spawned(lab.client(), session)
    doomed.relay().kill()
    until(lambda: len(agent.running()) == 1 and not alive(child))
    assert other.call("status", session=session)["state"] == "CLOSED"
    assert other.call("status", session=kept)["state"] == "IDLE"


def test_a_killed_cockpit_changes_nothing(shared_lab):
    lab = shared_lab
    agent, client = lab.scripted("asker"), lab.client()
    asked = client.call(c.Open("asker", ".", text="ask make-a-release")).turn
    terminal = lab.terminal()
    terminal.wait_for("make-a-release")
    terminal.process.kill()
    terminal.process.wait()
    assert client.call(c.Approve(asked.session, asked.request.id)).outcome == "done"
    assert len(agent.launches()) == 1


def test_a_cancel_during_the_start_sends_no_prompt_and_leaves_nothing(shared_lab):
    agent = shared_lab.scripted("slow", variant={"before": {"new": "gate"}})
    client = shared_lab.client()
    opening = client.start(c.Open("slow", ".", text="say never"))
    agent.reached()
    (starting,) = [row for row in client.call(c.Sessions()) if row.subagent == "slow"]
    assert client.call(c.Cancel(starting.ref)) == "done"
    with pytest.raises(CockpitError, match="closed while it started"):
        opening.result(60)
    assert (agent.running(), agent.prompts()) == ([], [])
    assert not [row for row in client.call(c.Sessions()) if row.subagent == "slow"]


def test_a_session_whose_only_prompt_failed_revives_as_a_new_one(shared_lab):
    agent, caller = shared_lab.scripted("forgetful"), shared_lab.caller()
    session = caller.call("open", subagent="forgetful", cwd=str(shared_lab.project))["session"]
    with pytest.raises(ToolError, match="AUTH_REQUIRED"):
        caller.call("prompt", session=session, text="fail -32000")
    caller.call("close")
    agent.vary(before={"resume": "fail -32002"})
    assert "hello" in caller.call("prompt", session=session, text="say hello")["output"]


def test_stopping_an_engine_that_has_died_ends_the_agents_that_it_left(lab):
    agent = lab.scripted("coder")
    lab.run("run", "coder", "--no-wait", "hang")
    until(agent.prompts)
    lab.kill_engine(with_keeper=True)
    until(lambda: "The engine died" in lab.run("engine", "status").stdout)
    assert agent.running()
    assert lab.run("engine", "stop").returncode == 0
    assert not agent.running()
