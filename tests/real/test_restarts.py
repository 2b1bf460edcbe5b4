"""The engine is killed under each real agent: with a request pending, and while a command runs."""

import json

import pytest

from tests.real.conversation import PATIENCE, Conversation
from tests.real.test_router import FILESYSTEM, write
from tests.real.vendors import VENDORS
from tests.router.rig import save
from tests.support.lab import until


@pytest.mark.parametrize("adapter", VENDORS)
@pytest.mark.parametrize("sandbox", [False, True], ids=["bare", "sandboxed"])
def test_a_turn_outlives_the_engine(real, adapter, sandbox):
    save(real, files=FILESYSTEM)
    assert real.run("router", "tools", "files").returncode == 0
    config = {"approvals": "ask", "mcp_servers": ["files"], "sandbox": sandbox}
    vendor = real.subagent("coder", adapter, **config)
    talk = Conversation(real, "coder")
    held = "echo once >>ran; until test -e go; do sleep 0.05; done"
    last = vendor.question or vendor.shell("true")
    turn = talk.play(vendor.shell(held), write(vendor, "note.txt"), last, "Survived.")
    request, turn_id = turn["approval"]["approval_id"], turn["turn_id"]

    real.kill_engine()
    assert request in real.run("pending").stdout
    approving = talk.caller.start("approve", session=talk.id, approval_id=request)
    until((real.project / "ran").exists, PATIENCE)
    real.kill_engine()
    (real.project / "go").touch()

    turn = approving.result(PATIENCE)
    assert "files/write_file" in json.dumps(turn["approval"]), turn
    turn = talk.decide("approve", turn)
    assert (real.project / "note.txt").read_text() == "routed"
    assert "handed over 1 session" in real.run("engine", "restart").stdout
    if vendor.question:
        asked = turn["question"]
        fields = asked["requested_schema"]["properties"]
        name = next(name for name, field in fields.items() if "Blue" in json.dumps(field))
        turn = talk.call("answer", question_id=asked["question_id"], content={name: "Blue"})
    else:
        turn = talk.decide("approve", turn)
    assert (turn["turn_id"], turn["outcome"], turn["output"]) == (turn_id, "done", "Survived.")
    assert (real.project / "ran").read_text() == "once\n"

    talk.call("set_config", config_id="model", value=vendor.other_model)
    assert talk.play("Again.")["output"] == "Again."
    assert [each["outcome"] for each in talk.items("turn")] == ["done", "done"]
    assert "Traceback" not in real.engine_log()
