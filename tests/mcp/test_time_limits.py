"""The limits of 10 and 30 seconds, and progress notifications, all running side by side."""

import itertools
import time

from tests.mcp.stage import fails
from tests.support.lab import script, until


def test_slow_agents_are_given_up_on_while_a_long_turn_reports_progress(stage):
    caller = stage.caller
    slow_start = stage.agent({"before": {"new": "gate never"}})
    slow_version = stage.agent({"before": {"version": "sleep 300"}}, adapter="codex")
    deaf = stage.session({"before": {"cancelled": "gate never"}})
    quiet, unwatched, busy = stage.session(), stage.session(), stage.session()
    deaf.say("gate never", wait=False)

    began = time.monotonic()
    opening = caller.start("open", subagent=slow_start.name, cwd=stage.cwd)
    checking = caller.start("open", subagent=slow_version.name, cwd=stage.cwd)
    deleting = deaf.start("delete")
    running = {"sessionUpdate": "tool_call", "toolCallId": "t", "title": "pytest -x"}
    watched = quiet.start("prompt", text=script({"update": running}, {"gate": "go"}), progress=True)
    silent = unwatched.start("prompt", text="gate")
    changing = busy.start("prompt", text="history 200 10; gate", progress=True)

    with fails("AGENT_NOT_FOUND"):
        checking.result()
    with fails("AGENT_ERROR"):
        deleting.result()
    assert time.monotonic() - began >= 10
    assert slow_version.launches() == []
    assert "session/delete" not in deaf.agent.methods()
    assert (deaf.agent.running(), deaf.row()["in_use"]) == ([], False)
    assert deaf("delete")["native"] == "deleted"

    with fails("AGENT_ERROR"):
        opening.result()
    assert time.monotonic() - began >= 30
    assert slow_start.running() == []
    listed = [row["subagent"] for row in caller.call("sessions")["sessions"]]
    assert slow_start.name not in listed

    until(lambda: len(watched.progress()) >= 3)
    for session, call in ((quiet, watched), (unwatched, silent), (busy, changing)):
        session.agent.release()
        call.result()
    beats = watched.progress()
    assert all(a["progress"] < b["progress"] for a, b in itertools.pairwise(beats))
    assert "pytest -x" in beats[-1]["message"]
    assert 3 <= len(changing.progress()) <= time.monotonic() - began
    assert len(caller.notifications) == len(beats) + len(changing.progress())
    assert caller.call("wait", timeout=0) == {"status": "done"}
    assert watched.progress() == beats
