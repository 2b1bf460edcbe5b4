"""Closing and deleting sessions, and the processes and work that they leave."""

import re
import signal
from pathlib import Path

import pytest

from cockpit_core.model.commands import Cancel
from tests.mcp.stage import CANCELLED, fails
from tests.support.lab import alive, script, until

SPAWN = ({"spawn": 300}, {"spawn": 300, "detach": True})


def spawned(output):
    pids = [int(pid) for pid in re.findall(r"SPAWNED: (\d+)", output)]
    assert len(pids) == len(SPAWN)
    return pids


def until_gone(pids):
    until(lambda: not any(map(alive, pids)))


def test_delete_cancels_the_turn_first_over_the_same_process(stage):
    session = stage.session()
    session.say("ask; gate never")
    assert session("delete") == {"session": session.id, "native": "deleted"}
    last = [each.get("method") or each["result"] for each in session.agent.received()[-3:]]
    assert last == [CANCELLED, "session/cancel", "session/delete"]
    assert (len(session.agent.launches()), session.agent.running()) == (1, [])
    assert session.row() is None
    with fails("SESSION_NOT_FOUND"):
        session("delete")


def test_a_closed_session_is_deleted_by_a_temporary_agent(stage):
    session = stage.closed(stage.agent({"before": {"delete": "fail"}}))
    with fails("AGENT_ERROR"):
        session("delete")
    assert (session.row()["in_use"], session.agent.running()) == (False, [])
    session.agent.vary(before={})
    assert session("delete")["native"] == "deleted"
    assert session.agent.methods()[-2:] == ["initialize", "session/delete"]
    assert (session.row(), session.agent.running()) == (None, [])


def test_a_session_goes_even_if_its_agent_cannot_delete(stage):
    session = stage.closed(stage.agent({"capabilities": ["load"]}))
    assert session("delete")["native"] == "unsupported"
    assert "session/delete" not in session.agent.methods()
    assert session.row() is None


def test_an_open_claude_session_is_deleted_by_a_second_process(stage):
    session = stage.open(stage.agent(adapter="claude"), text="say first")
    session("delete")
    (deletion,) = session.agent.received("session/delete")
    assert deletion["pid"] == session.agent.launches()[1]["pid"]


def test_grok_deletes_by_its_own_method_and_must_report_success(stage):
    agent = stage.agent({"replies": {"vendor_delete": {"success": False}}}, adapter="grok")
    session = stage.open(agent, text="say first")
    with fails("AGENT_ERROR"):
        session("delete")
    agent.vary(replies={})
    assert session("delete")["native"] == "deleted"
    assert agent.methods()[-1] == "_x.ai/session/delete"


def test_close_with_no_session_closes_all_of_this_callers_and_no_others(stage):
    agent = stage.agent()
    running = stage.open(agent, text="gate never", wait=False)
    asking = stage.open(agent, text="ask")
    others = stage.open(stage.agent(), stage.new_caller())
    assert sorted(stage.caller.call("close")["closed"]) == sorted([running.id, asking.id])
    assert (agent.answers(), agent.running()) == ([CANCELLED], [])
    assert not running.row()["in_use"]
    assert others.state() == "IDLE"
    assert stage.caller.call("close") == {"closed": []}


def test_a_waiting_call_fails_when_its_session_is_closed(stage):
    session = stage.session()
    waiting = session.start("prompt", text="gate never")
    session.agent.reached("never")
    session("close")
    with fails("SUBAGENT_EXITED"):
        waiting.result()


@pytest.mark.parametrize("ending", [None, signal.SIGTERM, signal.SIGINT])
def test_a_callers_exit_closes_its_sessions_and_ends_what_they_started(stage, ending):
    leaving = stage.new_caller()
    session = stage.open(stage.agent(on_caller_exit="close"), leaving, text=script(*SPAWN))
    children = spawned(session.opened["output"])
    session.say("ask")
    if ending:
        leaving.relay().send_signal(ending)
        leaving.process.wait(60)
    assert leaving.close() == 0
    until_gone([*children, session.agent.launches()[0]["pid"]])
    until(lambda: not session.seen_by(stage.caller).row()["in_use"])


def test_close_ends_the_children_of_an_agent(stage):
    session = stage.session()
    children = spawned(session.say(script(*SPAWN))["output"])
    session("close")
    until_gone(children)


def test_a_forced_cancel_ends_the_tree_keeps_the_text_and_the_next_prompt_works(stage):
    session = stage.session()
    session.say(script(*SPAWN, {"say": "half"}, {"hang": None}), wait=False)
    until(lambda: "half" in str(session.items("message")))
    assert session("cancel")["status"] == "cancelling"
    stage.lab.client().call(Cancel(session.id, force=True))
    output = stage.caller.call("wait")["output"]
    assert output.endswith("half")
    until_gone([*spawned(output), session.agent.launches()[0]["pid"]])
    assert session.say("say next")["output"] == "next"


def test_work_in_a_worktree_survives_close_engine_stop_and_delete_until_forced(stage):
    lab = stage.lab
    lab.repository()
    work = "echo a > a.txt && git add . && git commit -m a && echo b >> README.md && echo c > c.txt"
    text = script({"run": work, "ask": False}, *SPAWN)
    session = stage.open(stage.agent(), worktree=True, text=text)
    tree = session.opened["worktree"]
    assert sorted(Path(path).name for path in session.opened["changed_files"]) == [
        "README.md",
        "a.txt",
        "c.txt",
    ]
    lab.stop_engine()
    until_gone(spawned(session.opened["output"]))
    session = session.seen_by(stage.new_caller())
    session.reconnect()
    session("close")
    with fails(r"\w+", re.escape(tree["branch"])):
        session("delete")
    assert lab.git("status", "--short", cwd=tree["path"]) == " M README.md\n?? c.txt\n"
    assert lab.git("log", "-1", "--format=%s", tree["branch"]) == "a\n"
    assert lab.git("status", "--short") == ""
    session("delete", force=True)
    assert not Path(tree["path"]).exists()
