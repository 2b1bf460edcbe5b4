"""What the reader makes of ACP messages, and what it writes back."""

import pytest

from cockpit_core.agents.lines import Overlong
from cockpit_core.model.errors import Code
from cockpit_core.model.items import Kind
from cockpit_core.model.sessions import Choice
from tests.agents.replay import Wire


def update(session="s", **fields):
    return {"method": "session/update", "params": {"sessionId": session, "update": fields}}


def chunk(text, session="s"):
    content = {"type": "text", "text": text}
    return update(session, sessionUpdate="agent_message_chunk", content=content)


def permission(wire_id):
    params = {"sessionId": "s", "toolCall": {"toolCallId": "c"}, "options": []}
    return {"id": wire_id, "method": "session/request_permission", "params": params}


def replies(wire):
    return [message for message in wire.written if "method" not in message]


@pytest.fixture
def wire():
    return Wire().open()


@pytest.mark.parametrize("wire_id", [0, "abc", None, 1.5, [1], 2**70])
def test_an_unknown_request_is_refused_under_its_own_id(wire, wire_id):
    wire.hear({"id": wire_id, "method": "_vendor/x"})
    (reply,) = replies(wire)
    assert (reply["id"], reply["error"]["code"]) == (wire_id, -32601)
    assert [item.kind for item in wire.recorder.items()] == [Kind.RAW, Kind.ERROR]


@pytest.mark.parametrize(
    "line",
    [b"migrating...", b"[1]", b"{}", b'{"id":99,"result":1}', b'{"method":"session/update"}'],
)
def test_what_is_not_understood_is_kept_raw_and_gets_no_reply(wire, line):
    wire.hear(line)
    wire.hear(b" \r")
    assert [item.kind for item in wire.recorder.items()] == [Kind.RAW]
    assert replies(wire) == []


def test_requests_that_share_an_id_are_each_answered_once(wire):
    wire.hear(permission(0))
    wire.hear(permission(0))
    for ask in wire.recorder.asks * 2:
        wire.reader.reply(ask, {"outcome": {"outcome": "cancelled"}})
    assert [reply["id"] for reply in replies(wire)] == [0, 0]


def test_a_withdrawn_request_is_answered_and_a_late_decision_is_not_sent(wire):
    wire.hear(permission(1))
    wire.hear(permission("1"))
    wire.hear({"method": "$/cancel_request", "params": {"requestId": 1}})
    (withdrawn,) = wire.recorder.withdrawn
    wire.reader.reply(withdrawn, {"outcome": {"outcome": "selected", "optionId": "allow"}})
    assert [(r["id"], r["result"]) for r in replies(wire)] == [
        (1, {"outcome": {"outcome": "cancelled"}})
    ]


def test_a_question_by_url_is_refused_and_one_for_no_session_is_cancelled(wire):
    wire.hear(
        {"id": 1, "method": "elicitation/create", "params": {"sessionId": "s", "mode": "url"}}
    )
    wire.hear({"id": 2, "method": "elicitation/create", "params": {"mode": "form"}})
    refused, cancelled = replies(wire)
    assert (refused["error"]["code"], cancelled["result"]) == (-32602, {"action": "cancel"})
    assert [item.kind for item in wire.recorder.items()] == ["question", "error", "question"]
    assert wire.recorder.asks == []


def test_updates_ahead_of_the_new_sessions_id_are_its_own():
    wire = Wire()
    opening = wire.request("session/new")
    for message in (chunk("early"), {"id": opening, "result": {"sessionId": "s"}}, chunk(" late")):
        wire.hear(message)
    assert [item.text for item in wire.recorder.items()] == ["early late"]


@pytest.mark.parametrize("method", ["session/load", "session/resume"])
def test_history_ends_with_the_reply_to_a_reopening(method):
    wire = Wire()
    reopening = wire.request(method, sessionId="s")
    for message in (chunk("old"), {"id": reopening, "result": None}, chunk("new")):
        wire.hear(message)
    assert (len(wire.recorder.replayed), wire.recorder.text()) == (1, "new")


def test_a_nested_agent_does_not_speak_or_count_for_its_parent(wire):
    wire.hear(chunk("inner", session="child"))
    wire.hear(update("child", sessionUpdate="usage_update", used=1, size=2))
    (item,) = wire.recorder.items()
    assert item.data["child_session"]["id"] == "child" and wire.recorder.usage is None


def test_a_prompt_ends_once_however_often_it_is_answered(wire):
    reply = {"id": wire.prompt(), "result": {"stopReason": "end_turn"}}
    wire.hear(reply)
    wire.hear(reply)
    assert [ending.stop_reason for ending in wire.recorder.endings] == ["end_turn"]


def test_an_overlong_request_is_refused_and_an_overlong_reply_fails_the_turn(wire):
    prompt = wire.prompt()
    wire.channel.take(Overlong(b'{"id":"x","method":"session/request_permission","params":{', 99))
    wire.channel.take(Overlong(b'{"id":%d,"result":{"a' % prompt, 99))
    assert [(reply["id"], reply["error"]["code"]) for reply in replies(wire)] == [("x", -32600)]
    (ending,) = wire.recorder.endings
    assert ending.error.code is Code.AGENT_ERROR and "64 MiB" in ending.error.message
    assert [item.data["truncated"] for item in wire.recorder.items(Kind.RAW)] == [True, True]


def test_secrets_reach_the_agent_and_neither_the_log_nor_an_item():
    wire = Wire()
    servers = [{"name": "s", "env": [{"name": "KEY", "value": "hunter2"}]}]
    wire.request("session/new", mcpServers=servers)
    wire.hear({"method": "_vendor/servers", "params": {"mcpServers": servers}})
    assert "hunter2" in str(wire.written)
    assert "hunter2" not in str([wire.recorder.lines, wire.recorder.items()])


def test_groups_are_flattened_and_legacy_lists_fill_only_the_gaps():
    groups = [{"group": "g", "options": [{"value": "a", "name": "A"}, {"value": "b"}]}]
    wire = Wire().open(
        configOptions=[
            {"id": "engine", "category": "model", "currentValue": "a", "options": groups}
        ],
        models={"currentModelId": "x", "availableModels": [{"modelId": "x"}]},
        modes={"currentModeId": "ask", "availableModes": [{"id": "ask"}, {"id": "yolo"}]},
    )
    assert wire.recorder.options[0].options == (Choice("a", "A"), Choice("b", "b"))
    wire.hear(update(sessionUpdate="current_mode_update", currentModeId="yolo"))
    assert wire.recorder.settings() == {"engine": "a", "mode": "yolo"}
