"""Which mode an unknown agent is put in, and what is made of its tokens."""

import pytest

from cockpit_core.model.errors import CockpitError
from tests.agents.replay import Wire

VIBE = {"accept-edits": "Auto-approves file edits only", "ask": "Requires approval for tools"}
CURSOR = {"agent": "Full agent capabilities", "plan": "", "ask": "Q&A mode, with no edits"}


def mode_for(modes, last="", configured=""):
    modes = modes if isinstance(modes, dict) else dict.fromkeys(modes, "")
    fields = {"subagent": {"approvals": "ask", "mode": configured}}
    wire = Wire(settings={"mode": last or configured} if last or configured else {}, **fields)
    available = [{"id": mode, "description": text} for mode, text in modes.items()]
    wire.open(modes={"currentModeId": available[0]["id"], "availableModes": available})
    wire.vendor.opening_options = wire.reader.options.all
    return wire.vendor.settings()["mode"]


@pytest.mark.parametrize(
    ("modes", "last", "configured", "used"),
    [
        (["auto", "default", "yolo"], "", "", "default"),
        (["accept-edits", "ask"], "", "", "ask"),
        (VIBE, "", "", "ask"),
        (["auto", "smart_approve", "approve", "chat"], "", "", "approve"),
        ({"fast": "", "careful": "Asks before each tool call"}, "", "", "careful"),
        (["default", "autoEdit"], "", "autoEdit", "default"),
        (["auto", "default", "plan"], "plan", "", "plan"),
        (["code", "default"], "code", "", "default"),  # from before its policy was tightened
        (["code", "default"], "", "code", "code"),
        (["act", "yolo"], "yolo", "act", "act"),
        (["default", "plan"], "", "plna", "plna"),  # to be refused as no mode of its own
    ],
)
def test_the_mode_that_asks_is_chosen(modes, last, configured, used):
    assert mode_for(modes, last, configured) == used


@pytest.mark.parametrize(
    "modes",
    [
        CURSOR,
        ["agent", "plan", "ask"],
        ["yolo"],
        {"default": "Runs tools without asking for approval", "plan": ""},
        {"edits": "Automatically approves edits, and asks for permission otherwise"},
    ],
)
def test_where_none_can_be_told_to_ask_the_agent_is_refused(modes):
    with pytest.raises(CockpitError, match="Set its `mode`"):
        mode_for(modes)


@pytest.mark.parametrize(("name", "second"), [("@mistralai/mistral-vibe", 50), ("other", 150)])
def test_a_running_total_of_tokens_is_counted_once(name, second):
    vendor = Wire().vendor
    vendor.hello = {"agentInfo": {"name": name}}
    turns = [vendor.ending({"usage": {"totalTokens": total}}).usage for total in (100, 150)]
    assert turns == [{"totalTokens": 100}, {"totalTokens": second}]
