"""Limits hold however the input is split or carried, and nothing grows without a bound."""

import json
import sqlite3
import sys
from contextlib import closing

import pytest
from hypothesis import given
from hypothesis import strategies as st

from cockpit_core.model import commands as c
from cockpit_core.model import limits, review
from cockpit_core.model.errors import CockpitError
from cockpit_core.model.sizes import characters, cut_to
from cockpit_core.model.tasks import Terms
from tests.support.lab import ToolError, script, until

OVER = "x" * (limits.PROMPT_CHARACTERS + 1)
HALF = OVER[: len(OVER) // 2 + 1]
# Whatever it is asked or told, it goes on writing: in one turn, or after that has ended.
FLOOD = """
import json, os, sys
def send(**message):
    os.write(1, json.dumps({"jsonrpc": "2.0", **message}).encode() + b"\\n")
for line in sys.stdin:
    message = json.loads(line)
    prompted = message.get("method") == "session/prompt"
    if "id" in message and (not prompted or sys.argv[1] == "after"):
        result = {"protocolVersion": 1, "sessionId": "s", "stopReason": "end_turn"}
        send(id=message["id"], result=result)
    for number in range(10**9 if prompted else 0):
        text = {"type": "text", "text": "x" * 1000}
        update = {"sessionUpdate": "agent_message_chunk", "content": text}
        if sys.argv[1] != "text":
            update = {"sessionUpdate": "tool_call", "toolCallId": str(number), "rawInput": text}
        send(method="session/update", params={"sessionId": "s", "update": update})
"""


@pytest.fixture(scope="module")
def client(shared_lab):
    shared_lab.scripted("coder")
    return shared_lab.client()


def refused(client, command):
    with pytest.raises(CockpitError) as refusal:
        client.call(command)
    return refusal.value.code == "LIMIT_EXCEEDED"


def test_no_argument_of_any_command_holds_more_than_a_prompt(shared_lab, client):
    asked = client.call(c.Open("coder", ".", text="&ask; question")).turn
    session = asked.session
    question = next(r.id for r in client.call(c.GetStatus(session)).requests if r.id[0] == "q")
    deep = {}
    for _ in range(limits.JSON_DEPTH):
        deep = {"a": deep}
    for command in (
        c.Reject(session, asked.request.id, OVER),
        c.Allow(session, asked.request.id, f"shell({OVER})"),
        c.Answer(session, question, content={"a": OVER}),
        c.Answer(session, question, content={"a": HALF, "b": [HALF]}),
        c.Answer(session, question, "decline", {OVER: 1}),
        c.Answer(session, question, content=deep),
        c.Rename(session, OVER),
        c.SetConfig(session, "model", OVER),
        c.SetTerms(session, Terms(check=OVER)),
        c.Merge(session, message=OVER),
        c.Queue(c.Open("coder", ".", goal=OVER), ("a",)),
        review.SendComments(session, note=OVER),
    ):
        assert refused(client, command), type(command)
    assert len(client.call(c.GetStatus(session)).requests) == 2
    client.call(c.Close(session))


def test_the_same_holds_over_mcp_and_for_reasons_that_add_up(shared_lab, client):
    caller = shared_lab.caller()
    asked = caller.call("open", subagent="coder", cwd=".", text="ask a; ask b; gate")

    def reject(turn, reason):
        request = turn["approval"]["approval_id"]
        return caller.call("reject", session=asked["session"], approval_id=request, reason=reason)

    with pytest.raises(ToolError, match="LIMIT_EXCEEDED"):
        reject(asked, OVER)
    second = reject(asked, HALF)
    with pytest.raises(ToolError, match="with this turn's others"):
        reject(second, HALF)
    caller.call("close")


@pytest.mark.parametrize("field", ["content", "rawOutput"])
def test_a_tools_output_in_many_pieces_is_cut_as_a_whole(client, field):
    texts = ["start", *["x" * 10_000] * 300, "end"]
    blocks = [{"type": "content", "content": {"type": "text", "text": text}} for text in texts]
    call = {"toolCallId": "big", field: blocks if field == "content" else {"out": texts, "exit": 3}}
    session = client.call(c.Open("coder", ".", text=script({"tool": call}))).turn.session
    kept = client.call(c.GetItem(session, "tool:big")).data[field]
    assert characters(kept) <= limits.TOOL_OUTPUT_CHARACTERS
    assert all(word in json.dumps(kept) for word in ('"start"', "output cut here", '"end"'))
    assert field == "content" or kept["exit"] == 3


PIECES = st.recursive(
    st.integers() | st.builds(lambda n: "x" * n, st.integers(0, 3000)),
    lambda inner: (
        st.builds(
            lambda entries, times: entries * times, st.lists(inner, max_size=4), st.integers(1, 6)
        )
        | st.dictionaries(st.builds(lambda n: "k" * n, st.integers(0, 700)), inner)
    ),
    max_leaves=30,
)


@given(PIECES, st.integers(256, 5000))
def test_any_data_is_cut_to_its_room_and_what_fits_is_left_alone(value, room):
    kept = cut_to(value, room)
    assert characters(kept) <= room and type(kept) is type(value)
    assert (kept == value) == (characters(value) <= room)


@pytest.mark.parametrize("kind", ["text", "calls", "after"])
def test_a_flooding_agent_is_ended_at_the_limit_of_a_turn(lab, kind):
    lab.configure("limits.turn_mib = 2")
    lab.scripted("flood", path=sys.executable, args=["-c", FLOOD, kind])
    client = lab.client()
    session = client.call(c.Open("flood", ".", text="go", wait=False)).turn.session
    error = until(lambda: client.call(c.GetStatus(session)).summary.error)
    assert error.code == "LIMIT_EXCEEDED" and "limits.turn_mib" in error.message
    until(lambda: not any(FLOOD in process.cmdline() for process in lab.processes()))


def test_output_that_is_rewritten_counts_once_and_the_raw_log_is_bounded(lab):
    lab.configure("limits.turn_mib = 2")
    lab.scripted("coder")
    update = {"sessionUpdate": "tool_call_update", "toolCallId": "a", "rawOutput": "x" * 900_000}
    lab.agents["coder"].vary(on=[["again", [{"update": update}, {"sleep": 0.02}] * 40]])
    client = lab.client()
    turn = client.call(c.Open("coder", ".", text="again")).turn
    assert turn.outcome == "done"
    with closing(sqlite3.connect(lab.home / "cockpit.db")) as database:
        (size,) = database.execute("SELECT sum(length(line)) FROM log").fetchone()
    assert 10e6 < size < 23e6


def test_a_flood_of_reports_of_cost_is_stored_in_few_rows_with_the_same_sum(shared_lab, client):
    reports = [{"usage": 1, "cost": number} for number in range(1, 3001)]
    client.call(c.Open("coder", ".", text=script(*reports)))
    assert client.call(c.GetSpending()).today.costs[0].amount == 3000
    with closing(sqlite3.connect(shared_lab.home / "cockpit.db")) as database:
        assert database.execute("SELECT count(*) FROM spend").fetchone()[0] < 1000


def test_the_audit_is_pruned_on_request_and_status_shows_the_sizes(lab):
    lab.scripted("coder", approvals="auto")
    client = lab.client()
    client.call(c.Close(client.call(c.Open("coder", ".", text="ask a; ask b")).turn.session))
    client.call(c.Open("coder", ".", text="ask open"))
    sizes = json.loads(lab.run("engine", "status", "--json").stdout)["sizes"]
    assert sizes["decisions"] == 3 and 0 < sizes["audit"] < sizes["database"]
    assert "(3 decisions)" in lab.run("engine", "status").stdout

    assert "No decision is older" in lab.run("prune", "--audit", "--yes").stdout
    pruning = ("prune", "--audit", "--older-than", "0")
    assert "would delete 2 decisions" in lab.run(*pruning).stdout
    assert "Deleted 2 decisions" in lab.run(*pruning, "--yes").stdout
    kept, record = client.call(c.Audit())
    assert "open" in kept.shown and "Prune the audit: 2 decisions" in record.shown
    assert len(client.call(c.Sessions())) == 2
    lab.run(*pruning, "--yes")
    assert client.call(c.Audit()) == [kept, record]
