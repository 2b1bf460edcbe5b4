"""Each limit, with the engine's address space capped so that unbounded growth is a failure."""

import json
import sys

import psutil
import pytest

from cockpit_core.model import commands as c
from cockpit_core.model import limits
from cockpit_core.model.errors import CockpitError
from tests.support.lab import RpcError, script, until

ENDLESS = """
import json, os, sys
for line in sys.stdin:
    message = json.loads(line)
    if message.get("method") == "session/prompt":
        text = {"type": "text", "text": "x" * 1000}
        update = {"sessionUpdate": "agent_message_chunk", "content": text}
        chunk = {"method": "session/update", "params": {"sessionId": "s", "update": update}}
        piece = (json.dumps(chunk) + "\\n") * 50 if sys.argv[1] == "flood" else "x" * 65536
        while True:
            os.write(1, piece.encode())
    if "id" in message:
        result = {"protocolVersion": 1, "sessionId": "s"}
        print(json.dumps({"jsonrpc": "2.0", "id": message["id"], "result": result}), flush=True)
"""


@pytest.fixture(scope="module")
def client(shared_lab):
    shared_lab.scripted("coder")
    client = shared_lab.client()
    client.call(c.Open("coder", ".", text="say warm"))
    if sys.platform == "linux":
        engine = psutil.Process(client.engine_pid)
        cap = engine.memory_info().data + 400 * 2**20
        engine.rlimit(psutil.RLIMIT_DATA, (cap, cap))
    return client


@pytest.mark.parametrize("kind", ["line", "flood"])
def test_an_endless_agent_does_not_starve_the_others(shared_lab, client, kind):
    shared_lab.scripted(kind, path=sys.executable, args=["-c", ENDLESS, kind])
    keeper = psutil.Process(shared_lab.keeper_pid())
    endless = client.call(c.Open(kind, ".", text="go", wait=False)).turn.session
    (writer,) = [child for child in keeper.children() if child.cmdline()[-1:] == [kind]]
    if sys.platform == "linux":
        until(lambda: writer.io_counters().write_chars > (600 if kind == "line" else 100) * 2**20)
    assert keeper.memory_info().rss < 200 * 2**20
    assert "still here" in client.call(c.Open("coder", ".", text="say still here")).turn.output
    assert client.call(c.Cancel(endless, force=True)) == "done"
    client.call(c.Delete(endless))
    assert "MemoryError" not in shared_lab.engine_log()


@pytest.mark.parametrize("field", ["text", "role", "goal"])
def test_a_prompt_over_the_limit_is_refused_before_any_agent_starts(shared_lab, client, field):
    launches = len(shared_lab.agents["coder"].launches())
    with pytest.raises(CockpitError, match="name the file") as refusal:
        client.call(c.Open("coder", ".", **{field: "x" * (limits.PROMPT_CHARACTERS + 1)}))
    assert refusal.value.code == "LIMIT_EXCEEDED"
    assert len(shared_lab.agents["coder"].launches()) == launches


def test_a_hosts_line_over_the_limit_fails_that_call_alone(shared_lab, client):
    caller = shared_lab.caller()
    with pytest.raises(RpcError, match="over 64 MiB"):
        caller.call("prompt", session="any", text="x" * limits.LINE_BYTES)
    assert caller.call("sessions")["sessions"]


def test_json_nested_past_the_limit_is_stored_cut_and_can_be_read_back(shared_lab, client):
    update = {"sessionUpdate": "tool_call", "toolCallId": "deep", "rawInput": []}
    params = {"sessionId": "$SESSION", "update": update}
    line = json.dumps({"method": "session/update", "params": params})
    steps = [{"raw": line.replace("[]", "[" * depth + "]" * depth)} for depth in (300, 100_000)]
    turn = client.call(c.Open("coder", ".", text=script(*steps, {"say": "after"}))).turn
    assert "after" in turn.output
    assert shared_lab.caller().call("snapshot", session=turn.session)["sessions"][0]["items"]


def test_requests_past_the_limit_are_cancelled_and_the_rest_still_wait(shared_lab, client):
    agent = shared_lab.scripted("greedy")
    params = {"sessionId": "$SESSION", "toolCall": {"title": "make"}, "options": []}
    steps = [
        {
            "raw": json.dumps(
                {"id": number, "method": "session/request_permission", "params": params}
            )
        }
        for number in range(limits.PENDING_REQUESTS + 3)
    ]
    session = client.call(c.Open("greedy", ".", text=script(*steps, {"gate": "go"}))).turn.session
    until(lambda: len(agent.answers()) == 3)
    assert len(client.call(c.GetStatus(session)).requests) == limits.PENDING_REQUESTS
    assert [row.reason for row in client.call(c.Audit(session))] == [
        "100 requests wait already"
    ] * 3
    client.call(c.Close(session))


def test_a_tools_output_past_the_limit_is_stored_with_a_marked_cut(client):
    output = "start " + "x" * 2 * limits.TOOL_OUTPUT_CHARACTERS + " end"
    steps = script({"tool": {"toolCallId": "big", "rawOutput": output}})
    session = client.call(c.Open("coder", ".", text=steps)).turn.session
    kept = client.call(c.GetItem(session, "tool:big")).data["rawOutput"]
    assert len(kept) <= limits.TOOL_OUTPUT_CHARACTERS
    assert (kept[:5], kept[-3:], "output cut here" in kept) == ("start", "end", True)
