"""What the filters ahead of Copilot CLI and Gemini CLI do when the agent does not play its part."""

import json

import pytest

from tests.support.lab import ToolError, script

MODES = {
    "mode": ["mode", ["default", "https://agentclientprotocol.com/protocol/session-modes#agent"]]
}


def played(lab, adapter, *steps):
    agent = lab.scripted(
        adapter=adapter, approvals="auto", sandbox=False, variant={"options": MODES}
    )
    opening = {"subagent": "coder", "cwd": str(lab.project), "text": script(*steps)}
    return agent, lab.caller().start("open", **opening)


@pytest.mark.parametrize(
    "step",
    [
        {"update": {"sessionUpdate": "tool_call_update", "toolCallId": "c", "status": "completed"}},
        {"ask": {"toolCall": {"toolCallId": "c"}}},
    ],
    ids=["done", "asking"],
)
def test_a_copilot_that_skips_our_hook_is_ended(lab, step):
    data = {"toolCallId": "c", "toolName": "view", "arguments": {}}
    params = {"sessionId": "$SESSION", "type": "tool.execution_start", "data": data}
    event = {"jsonrpc": "2.0", "method": "github.com/copilot/sessionEvent", "params": params}
    agent, turn = played(lab, "copilot", {"raw": json.dumps(event)}, step, {"gate": "never"})
    with pytest.raises(ToolError, match=r"(?s)SUBAGENT_EXITED.*did not run the hook"):
        turn.result()
    assert agent.answers() == []


def test_a_routed_call_that_gemini_did_not_record_is_refused(lab):
    def calling(server, tool):
        meta = {"gemini-cli": {"mcp": {"server_name": server, "tool_name": tool}}}
        return {"ask": {"toolCall": {"kind": "other", "_meta": meta}}}

    agent, turn = played(lab, "gemini", calling("cockpit_router", "invoke_tool"), calling("a", "b"))
    assert turn.result()["outcome"] == "done"
    assert [each["outcome"]["optionId"] for each in agent.answers()] == ["reject", "allow"]
