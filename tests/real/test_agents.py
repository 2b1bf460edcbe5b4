"""The same session with every real agent.

An agent is slow to start, so one process serves many checks. Each check proves a row of the table
in docs/agents.md, and returns what that row's cell must say.
"""

import json
from contextlib import suppress

import psutil
import pytest

from tests.agents.manual import ABILITIES
from tests.real.conversation import Conversation
from tests.real.scripted_model import history, tool_results
from tests.real.test_limits import offered
from tests.real.vendors import VENDORS
from tests.support.lab import ToolError, alive, until

ROLE, GOAL = "You are the ROLE-MARK reviewer.", "Keep the GOAL-MARK API unchanged."
# Some agents refuse a summary that is short or has no heading.
SUMMARY = "## Objective\n" + "Files were made and questions asked. " * 30


@pytest.mark.parametrize("adapter", VENDORS)
def test_a_session_works_from_open_to_delete(real, adapter):
    effort = {"reasoning_effort": "high"} if VENDORS[adapter].efforts else {}
    vendor = real.subagent("coder", adapter, approvals="ask", role=ROLE, goal=GOAL, **effort)
    talk = Conversation(real, "coder")
    assert not talk.opened.get("warnings")
    for row, check in CHECKS.items():
        assert check(real, vendor, talk) == ABILITIES[row][adapter], row


def test_every_row_of_the_table_has_a_check():
    assert [row for row in ABILITIES if not row.startswith("`")] == list(CHECKS)


def role_and_goal(real, vendor, talk):
    assert real.model.turns() == []
    turn = talk.play({"think": "Hmm.", "say": "Hello from the script."})
    assert (turn["outcome"], turn["output"]) == ("done", "Hello from the script.")
    (request,) = real.model.turns()
    assert ROLE in request and GOAL in request
    assert _effort(request) == ("high" if vendor.efforts else None)
    prompts = [m for m in history(json.loads(request)) if m.get("role") == "user"]
    return "ahead of the prompt" if ROLE in json.dumps(prompts) else "yes"


def context_use(real, vendor, talk):
    usage = talk.call("progress")["usage"]
    assert 0 < usage["used"] < usage["size"]
    assert talk.items("turn")[-1]["tokens"] == 1240
    return "yes"


def cost(real, vendor, talk):
    return "no" if talk.call("progress")["usage"]["cost"] is None else "yes"


def approve(real, vendor, talk):
    turn = talk.play(vendor.shell("touch approved"), vendor.write("note.txt", "hello"), "Made.")
    assert turn["approval"]["command"] == "touch approved"
    assert not (real.project / "approved").exists()
    turn = talk.decide("approve", turn)
    assert "+hello" in turn["approval"]["diff"]
    assert not (real.project / "note.txt").exists()
    assert talk.decide("approve", turn)["output"] == "Made."
    assert (real.project / "approved").exists()
    assert (real.project / "note.txt").read_text() == "hello\n"
    assert talk.items("turn")[-1]["tokens"] == 3 * 1240
    return "yes"


def reject(real, vendor, talk):
    prompts = len(talk.items("prompt"))
    turn = talk.play(vendor.shell("touch rejected"), "Not made.")
    assert talk.decide("reject", turn, reason="REASON-MARK")["status"] == "done"
    assert not (real.project / "rejected").exists()
    assert "REASON-MARK" in real.model.turns()[-1]
    return "in the same turn" if len(talk.items("prompt")) == prompts + 1 else "as the next prompt"


def question(real, vendor, talk):
    if not vendor.question:
        assert not [name for name in offered(real) if "ask" in name.split("_") or "quest" in name]
        return "no"
    asked = talk.play(vendor.question, "Noted.")["question"]
    assert "Which colour?" in json.dumps(asked)
    fields = asked["requested_schema"]["properties"]
    name = next(name for name, field in fields.items() if "Blue" in json.dumps(field))
    turn = talk.call("answer", question_id=asked["question_id"], content={name: "Blue"})
    assert turn["output"] == "Noted."
    result = tool_results(json.loads(real.model.turns()[-1]))[-1]
    assert "Blue" in result and "Red" not in result
    return "yes"


def plan(real, vendor, talk):
    if not vendor.plan:
        return "no"
    talk.play(vendor.plan, "Planned.")
    assert [entry["content"] for entry in talk.call("progress")["plan"]] == ["Read"]
    return "yes"


def set_config(real, vendor, talk):
    talk.call("set_config", config_id="model", value=vendor.other_model)
    if vendor.efforts:
        talk.call("set_config", config_id="reasoning_effort", value="low")
    with pytest.raises(ToolError, match="INVALID_OPTION"):
        talk.call("set_config", config_id="reasoning_effort", value="no-such-effort")
    talk.play("Changed.")
    _assert_settings_hold(real, vendor)
    return "yes" if vendor.efforts else "model"


def steer(real, vendor, talk):
    steps = vendor.shell("touch steered") | {"gate": "steer"}, "Steered."
    talk.play(*steps, wait=False)
    until(lambda: "steer" in real.model.reached)
    assert real.run("prompt", talk.id, "STEER-MARK", "--no-wait").returncode == 0
    real.model.release("steer")
    while (turn := talk.caller.call("wait"))["status"] == "approval_needed":
        talk.decide("approve", turn, wait=False)
    until(lambda: "STEER-MARK" in real.model.turns()[-1])
    until(lambda: talk.call("status")["state"] == "IDLE")
    return "steers" if talk.items("prompt")[-1].get("steering") else "is queued"


def cancel(real, vendor, talk):
    assert talk.play(vendor.shell("touch cancelled"), "Never.")["status"] == "approval_needed"
    talk.call("cancel")
    until(lambda: talk.call("status")["state"] == "IDLE")
    assert talk.items("turn")[-1]["outcome"] == "cancelled"
    assert not (real.project / "cancelled").exists()
    assert talk.play("Back again.")["output"] == "Back again."
    return "yes"


def model_error(real, vendor, talk):
    with pytest.raises(ToolError, match=r"(?s)AGENT_ERROR.*scripted failure"):
        talk.play({"status": 400})
    with pytest.raises(ToolError, match=r"(?s)AUTH_REQUIRED.*To log in"):
        talk.play({"status": 401})
    assert talk.play("Recovered.")["output"] == "Recovered."
    return "yes"


def resume(real, vendor, talk):
    shown = len(talk.items("message"))
    (agent,) = psutil.Process(real.keeper_pid()).children()
    family = [agent, *agent.children(recursive=True)]
    agent.kill()
    until(lambda: talk.call("status")["state"] == "CLOSED")
    until(lambda: not any(alive(process.pid) for process in family))

    turn = talk.play(vendor.shell("touch revived"), "Revived.")
    assert talk.decide("approve", turn)["output"] == "Revived."
    request = real.model.turns()[-1]
    assert "Hello from the script." in request and ROLE in request and GOAL in request
    _assert_settings_hold(real, vendor)
    assert len(talk.items("message")) == shown + 1
    return "yes"


def compaction(real, vendor, talk):
    if vendor.name in ("pi", "gemini"):
        return "no such command"
    before = tool_results(json.loads(real.model.turns()[-1]))
    real.model.unscripted = SUMMARY
    talk.call("prompt", text="/compress" if vendor.name == "qwen" else "/compact")
    talk.play("Compacted.")
    request = real.model.turns()[-1]
    assert len(tool_results(json.loads(request))) < len(before)
    assert ROLE in request and GOAL in request
    return "yes"


def delete(real, vendor, talk):
    turn = talk.play(vendor.shell("touch running; sleep 9871"), "Never.")
    talk.decide("approve", turn, wait=False)
    until(lambda: _sleeping(real))
    assert [raw for raw in talk.items("raw") if raw.get("method") != "session/cancel"] == []
    native = talk.id.partition("_")[2]
    stored = _files_named(real, native)
    outcome = talk.call("delete")["native"]
    assert stored or vendor.name == "opencode"  # it keeps its sessions in a database
    assert not [path for path in stored if path.exists()]
    until(lambda: [process.pid for process in talk.processes()] == [] and not _sleeping(real))
    return outcome


CHECKS = {
    "Role and goal, with no turn spent": role_and_goal,
    "Context use": context_use,
    "Cost": cost,
    "Approvals with command and diff": approve,
    "A rejection's reason goes": reject,
    "Questions": question,
    "Plan": plan,
    "Model and effort": set_config,
    "Text written during a turn": steer,
    "Cancel": cancel,
    "Model and login errors": model_error,
    "Revival after a kill": resume,
    "Role and goal after `/compact`": compaction,
    "Its own copy after `delete`": delete,
}


def _assert_settings_hold(real, vendor):
    request = real.model.turns()[-1]
    assert vendor.other_model.rpartition("/")[2].partition("(")[0] in json.loads(request)["model"]
    assert _effort(request) == ("low" if vendor.efforts else None)


def _effort(request):
    body = json.loads(request)
    nested = body.get("reasoning") or body.get("output_config") or {}
    return body.get("reasoning_effort") or nested.get("effort")


def _files_named(real, native_id):
    names = (native_id, f"-{native_id[:8]}.jsonl")  # Gemini shortens it
    return [p for p in real.user_home.rglob("*.jsonl") if any(name in str(p) for name in names)]


def _sleeping(real):
    for process in real.processes():
        with suppress(psutil.Error):
            if process.cmdline() == ["sleep", "9871"]:
                return True
    return False
