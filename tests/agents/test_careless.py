"""Whatever an agent sends, in any order: no crash, one answer a request, and storable items."""

import copy
import json
from collections import Counter

import msgspec
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from cockpit_core.agents.catalog import ADAPTERS
from cockpit_core.agents.lines import decode
from cockpit_core.agents.vendors.antigravity_bridge import AntigravityBridge
from cockpit_core.model.calls import ToolCall
from cockpit_core.model.items import Item, Kind
from tests.agents.antigravity_stand_in import TURN
from tests.agents.replay import NAMES, Wire, read_trace, replay

JUNK = [
    None,
    True,
    -1,
    1.5,
    float("nan"),
    2**70,
    "",
    "x",
    "\ud800",
    [],
    [None],
    [{}],
    {},
    {"a": []},
]
TRACES = {name: read_trace(name) for name in NAMES}
VENDORS = ["codex", "claude", "grok", "opencode", "pi", "gemini", "copilot", "qwen"]


def places(value):
    """Each container and key under a value."""
    if isinstance(value, dict | list):
        for key in value if isinstance(value, dict) else range(len(value)):
            yield value, key
            yield from places(value[key])


def spoil(message, random):
    message = copy.deepcopy(message)
    container, key = random.choice(list(places(message)) or [([0], 0)])
    if random.random() < 0.2:
        del container[key]
    else:
        container[key] = random.choice(JUNK)
    return message


def mutate(records, random):
    """Drop, repeat, move and spoil what came from the agent."""
    mutated = []
    for direction, message in records:
        luck = random.random() if direction == "in" else 1
        if luck < 0.4:
            mutated.append((direction, spoil(message, random)))
        elif luck < 0.45:
            mutated += [(direction, message)] * 2
        elif luck < 0.5:
            mutated.insert(random.randint(0, len(mutated)), (direction, message))
        elif luck > 0.55:
            mutated.append((direction, message))
    return mutated


def settle(recorder, wires):
    for wire in wires:
        for ask in recorder.asks:
            wire.vendor.widens_access(ask)
            wire.reader.reply(ask, {"action": "cancel"})


def assert_storable(recorder):
    for item in recorder.items():
        if item.kind is not Kind.TURN:
            assert msgspec.json.decode(msgspec.json.encode(item), type=Item) == item
        if item.kind is Kind.TOOL:
            msgspec.json.encode(ToolCall.of(item.data))
    msgspec.json.encode([recorder.options, recorder.endings, recorder.replayed])
    assert len(recorder.endings) <= len(recorder.items(Kind.PROMPT))


def assert_each_request_answered_once(recorder, wires):
    heard = [decode(line) or {} for direction, line in recorder.lines if direction == "in"]
    asked = [m["id"] for m in heard if "id" in m and m.get("method") is not None]
    answered = [m["id"] for wire in wires for m in wire.written if "method" not in m]
    assert Counter(map(json.dumps, answered)) == Counter(map(json.dumps, asked))


def assert_each_dialog_answered_once(recorder, wire):
    answered = [m["id"] for m in wire.written if m["type"] == "extension_ui_response"]
    assert Counter(answered) == Counter(ask.wire_id for ask in recorder.asks)


@pytest.mark.parametrize("vendor", VENDORS)
@settings(max_examples=40)
@given(random=st.randoms(use_true_random=True))
def test_a_mutated_trace_folds(vendor, random):
    name = random.choice([name for name in NAMES if name.startswith(vendor)])
    recorder, wires = replay(name, mutate(TRACES[name], random))
    settle(recorder, wires)
    assert_storable(recorder)
    if vendor == "pi":
        assert_each_dialog_answered_once(recorder, wires[0])
    else:
        assert_each_request_answered_once(recorder, wires)


WORDS = st.sampled_from(
    [
        "id",
        "method",
        "params",
        "result",
        "error",
        "update",
        "sessionUpdate",
        "sessionId",
        "toolCall",
        "content",
        "_meta",
        "rawInput",
        "type",
        "session/update",
        "session/request_permission",
        "elicitation/create",
        "$/cancel_request",
        "tool_call",
        "config_option_update",
        "configOptions",
        "options",
        "s",
        "response",
        "extension_ui_request",
        "select",
    ]
)
VALUES = st.recursive(
    st.sampled_from(JUNK) | WORDS,
    lambda inner: st.lists(inner, max_size=3) | st.dictionaries(WORDS, inner, max_size=4),
    max_leaves=8,
)
MESSAGES = st.fixed_dictionaries(
    {}, optional={"id": VALUES, "method": WORDS, "type": WORDS, "params": VALUES, "error": VALUES}
)


@settings(max_examples=60)
@given(st.lists(st.binary(max_size=30) | MESSAGES, max_size=6))
def test_arbitrary_bytes_and_json_fold_for_every_adapter(messages):
    for adapter in ADAPTERS:
        wire = Wire(adapter)
        wire.reader.session_id = "s"
        wire.prompt()
        for message in messages:
            wire.hear(message)
        settle(wire.recorder, [wire])
        assert_storable(wire.recorder)
        if adapter == "pi":
            assert_each_dialog_answered_once(wire.recorder, wire)
        else:
            assert_each_request_answered_once(wire.recorder, [wire])


class Stream:
    """No process at all, for the Antigravity bridge."""

    def write(self, message): ...
    def restart(self, flags): ...
    def interrupt(self): ...
    def rename(self, session_id, conversation): ...


@given(random=st.randoms(use_true_random=True))
def test_a_mutated_antigravity_stream_folds_and_each_prompt_ends_once(random):
    wire = Wire("antigravity")
    bridge = AntigravityBridge(Stream(), wire.receive, wire.recorder, {})
    wire.channel.send, wire.channel.heard = bridge.from_client, bridge.from_agy
    start = {"event": "init", "conversation_id": "c"}
    wire.request("session/new")
    wire.hear(start)
    for turns in (1, 2, 3):
        wire.prompt()
        for _, event in mutate([("in", event) for event in [start, *TURN]], random):
            wire.hear(event)
            if random.random() < 0.05:
                wire.send({"method": "session/cancel"})
        wire.hear({"event": "result", "result": {"status": "SUCCESS"}})
        assert len(wire.recorder.endings) == turns
    assert_storable(wire.recorder)
