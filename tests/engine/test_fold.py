import itertools
import re

import msgspec
import pytest
from hypothesis import given
from hypothesis import strategies as st

from cockpit_core.engine.session import messages
from cockpit_core.engine.session.fold import CHUNKS, Fold
from cockpit_core.engine.session.transcript import Transcript
from cockpit_core.model.calls import ToolCall
from cockpit_core.model.items import Item
from cockpit_core.model.limits import TOOL_OUTPUT_CHARACTERS
from cockpit_core.model.record import SessionRecord
from cockpit_core.model.sessions import SessionDetail
from cockpit_core.views.items import entry_of
from tests.engine.core import open_session


def new_fold():
    return Fold(Transcript(0, lambda _: None, itertools.count(1).__next__, lambda: 0))


def chunk(text, kind="agent_message_chunk", **fields):
    return {"sessionUpdate": kind, "content": {"type": "text", "text": text}, **fields}


def call(name="tool_call", **fields):
    return {"sessionUpdate": name, "toolCallId": "c", **fields}


def folded(*updates):
    fold = new_fold()
    for update in updates:
        fold.update(update, 1)
    return list(fold.transcript.held())


def test_chunks_of_one_message_make_one_block():
    (item,) = folded(chunk("Hel", messageId="m"), chunk("l"), chunk("o", messageId="m"))
    assert item.data["content"] == [{"type": "text", "text": "Hello"}]


def test_a_thought_does_not_break_a_reply_but_a_tool_call_does():
    items = folded(chunk("a"), chunk("hm", "agent_thought_chunk"), chunk("b"), call(), chunk("c"))
    messages = [(i.text, i.data.get("continues", False)) for i in items if i.kind == "message"]
    assert messages == [("a", False), ("b", True), ("c", False)]


def test_a_nested_agents_text_is_kept_apart():
    items = folded(chunk("a"), chunk("x", child_session={"id": "k"}), chunk("b"))
    assert [(item.text, "child_session" in item.data) for item in items] == [
        ("a", False),
        ("x", True),
        ("b", False),
    ]


def test_an_endless_message_goes_on_in_new_items_and_loses_nothing():
    items = folded(*[chunk("x" * 400_000)] * 7)
    assert [len(item.text) for item in items] == [1_200_000, 1_200_000, 400_000]
    assert all(item.data["continues"] for item in items[1:])


def test_an_item_that_was_handed_out_never_changes():
    fold = new_fold()
    fold.update(chunk("a"), 1)
    (before,) = fold.transcript.held()
    fold.update(chunk("b"), 1)
    (after,) = fold.transcript.held()
    assert (before.text, after.text) == ("a", "ab")
    assert after.rev > before.rev


def test_an_approval_with_only_an_id_shows_the_merged_call():
    fold = new_fold()
    fold.update(call(kind="execute", rawInput={"command": "git push origin"}), 1)
    assert ToolCall.of(fold.asked_call({"toolCallId": "c"}, 1).data).command == "git push origin"


@pytest.mark.parametrize("ending", [["completed"], ["completed", "pending"], []])
def test_a_call_id_from_an_earlier_turn_hands_nothing_to_an_approval(ending):
    fold = new_fold()
    fold.update(call(rawInput={"command": "ls"}), 1)
    fold.prompt(2, {})
    for status in ending:
        fold.update(call("tool_call_update", status=status), 2)
    asked = fold.asked_call({"toolCallId": "c", "title": "other"}, 2)
    assert ToolCall.of(asked.data).command == ""
    assert len({item.id for item in fold.transcript.held() if item.kind == "tool"}) == 2


def test_endless_tool_output_keeps_its_start_and_end_and_says_so():
    pieces = ["first\n", *["x" * 300_000] * 10, "last\n"]
    (item,) = folded(*(call("tool_call_update", terminal_output_delta=p) for p in pieces))
    output = ToolCall.of(item.data).output
    assert len(output) <= TOOL_OUTPUT_CHARACTERS
    assert output.startswith("first\n")
    assert output.endswith("last\n")
    assert "output cut here" in output


@given(st.lists(st.sampled_from(["a", "b", "other", "say", "read", "store", "status"])))
def test_output_that_is_joined_late_is_as_if_each_piece_had_been_merged(steps):
    def items(quick):
        stored = {}
        fold = Fold(Transcript(0, stored.get, itertools.count(1).__next__, lambda: 0))
        for step in steps:
            update = call("tool_call_update", terminal_output_delta=step, _meta={"last": step})
            update |= {"other": {"toolCallId": "d"}, "status": {"status": "failed"}}.get(step, {})
            if step in ("read", "store"):
                stored |= {item.id: item for item in fold.transcript.held()}
                for item in stored.values() if step == "store" else ():
                    fold.transcript.end_stream()
                    fold.transcript.release(item)
            elif step == "say":
                fold.update(chunk("words"), 1)
            elif not (quick and fold.add_output(update)):
                fold.update(update, 1)
        return stored | {item.id: item for item in fold.transcript.held()}

    assert items(quick=True) == items(quick=False)


def test_a_stopped_turn_leaves_no_call_spinning():
    fold = new_fold()
    fold.update(call(status="in_progress"), 1)
    fold.cut_off_calls()
    assert fold.transcript.find("tool:c").data["status"] == "cancelled"


FIELDS = re.findall(
    r"\w+",
    """content text type toolCallId status kind title rawInput rawOutput command locations path
    oldText newText entries planId plan messageId child_session terminal_output_delta _meta
    used size cost amount availableCommands name exit_code mcp_tool continues""",
)
NAMES = [*CHUNKS, "tool_call", "tool_call_update", "plan", "plan_removed", "usage_update", "notice"]
ANY_JSON = st.recursive(
    st.none() | st.booleans() | st.integers() | st.sampled_from(["", "c", "text", "diff", "é\x1b"]),
    lambda inner: st.lists(inner, max_size=3) | st.dictionaries(st.sampled_from(FIELDS), inner),
    max_leaves=8,
)
UPDATES = st.builds(
    lambda name, fields: fields | {"sessionUpdate": name},
    st.sampled_from(NAMES) | ANY_JSON,
    st.dictionaries(st.sampled_from(FIELDS[:6]) | st.sampled_from(FIELDS), ANY_JSON, max_size=5),
)


@given(st.lists(UPDATES | st.just(chunk("a")), max_size=8))
def test_any_updates_fold_into_items_that_can_be_stored_and_read(updates):
    session = open_session()
    for update in updates:
        messages.update(session, update)
    items, record, detail = list(session.transcript.held()), session.record, session.detail
    assert [item.position for item in items] == list(range(len(items)))
    for value, kind in ((items, list[Item]), (record, SessionRecord), (detail, SessionDetail)):
        assert msgspec.json.decode(msgspec.json.encode(value), type=kind) == value
    assert all(isinstance(item.text + ToolCall.of(item.data).label, str) for item in items)


def test_a_compaction_is_one_item_that_shows_its_latest_state():
    start = {"sessionUpdate": "compaction_update", "compactionId": "c", "status": "in_progress"}
    summary = [{"type": "text", "text": "So far"}]
    first, _ = folded(start, chunk("Hi"), start | {"status": "completed", "summary": summary})
    assert entry_of(first, "/").subject == "completed: So far"


def test_a_plan_in_prose_is_shown_and_leaves_the_list_of_steps_alone():
    session = open_session()
    steps = {"type": "items", "planId": "a", "entries": [{"content": "Test"}]}
    for plan in (steps, {"type": "markdown", "planId": "b", "content": "# First"}):
        messages.update(session, {"sessionUpdate": "plan_update", "plan": plan})
    assert entry_of(session.transcript.find("plan:b"), "/").text == "# First"
    for removed, left in (("b", ["Test"]), ("a", [])):
        messages.update(session, {"sessionUpdate": "plan_removed", "planId": removed})
        assert [step.content for step in session.detail.plan] == left
