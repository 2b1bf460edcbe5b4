"""Reading transcripts: snapshot, item and progress."""

import json

from tests.mcp.stage import fails, pages
from tests.support.lab import script, until


def update(kind, **fields):
    return {"update": {"sessionUpdate": kind, **fields}}


def cursor(snapshot):
    return {"since": snapshot["seq"], "server_id": snapshot["server_id"]}


def ids(snapshot):
    return [item["id"] for session in snapshot["sessions"] for item in session["items"]]


def test_a_turn_folds_into_one_item_for_each_thing_that_happened(stage):
    session = stage.session()
    content = [{"type": "content", "content": {"type": "text", "text": "read"}}]
    tool = {"tool": {"toolCallId": "t", "content": content}}
    turn = session.say(script({"think": "Hm"}, {"say": "Hel"}, {"say": "lo"}, tool, {"plan": 2}))
    items = {item["kind"]: item for item in session.items()}
    assert list(items) == ["prompt", "thought", "message", "tool", "plan", "turn"]
    assert items["message"]["data"]["content"] == [{"type": "text", "text": "Hello"}]
    called = items["tool"]["data"]
    assert (called["status"], called["content"]) == ("completed", content)
    assert [items[kind]["id"] for kind in ("prompt", "tool", "plan", "turn")] == [
        f"prompt:{turn['turn_id']}",
        "tool:t",
        "plan:",
        f"turn:{turn['turn_id']}",
    ]


def test_a_cursor_returns_only_what_changed(stage):
    session = stage.session()
    calls = [update("tool_call", toolCallId=name, title=name, status="pending") for name in "ab"]
    ending = update("tool_call_update", toolCallId="a", status="completed")
    session.say(script(*calls, {"gate": "go"}, ending, {"gate": "never"}), wait=False)
    until(lambda: len(session.items("tool")) == 2)
    before = session("snapshot")
    assert before["reset"]
    session.agent.release()
    until(lambda: session.items("tool")[0]["data"]["status"] == "completed")
    changed = session("snapshot", types=["tool"], **cursor(before))
    assert (ids(changed), changed["reset"]) == (["tool:a"], False)
    assert changed["sessions"][0]["items"][0]["rev"] > before["seq"]
    assert ids(session("snapshot", **cursor(changed))) == []
    foreign = session("snapshot", since=changed["seq"], server_id="another", types=["tool"])
    assert (ids(foreign), foreign["reset"]) == (["tool:a", "tool:b"], True)


def test_the_message_limit_evicts_no_item(stage):
    stage.lab.configure("[snapshot]\nmax_message_count = 40")
    busy, quiet = stage.session(), stage.session()
    for session in (busy, quiet):
        session.say("say early")
    (early,) = busy.items("message")
    before = stage.caller.call("snapshot")
    busy.say("flood 60")
    after = stage.caller.call("snapshot", **cursor(before))
    assert not after["reset"]
    assert [len(each["items"]) for each in after["sessions"]] == [3, 0]
    assert busy("item", id=early["id"])["item"] == early
    with fails("ITEM_NOT_FOUND"):
        busy("item", id="message:999999")


def test_a_closed_session_can_be_read_and_rejoins_an_incremental_snapshot_whole(stage):
    session = stage.closed(stage.agent())
    stored = session.snapshot()
    assert stored["state"] == "CLOSED"
    assert session("item", id=stored["items"][1]["id"])["item"]["kind"] == "message"
    before = stage.caller.call("snapshot")
    assert before["sessions"] == []
    session.reconnect()
    after = stage.caller.call("snapshot", **cursor(before))
    assert (ids(after), after["reset"]) == ([item["id"] for item in stored["items"]], False)


def test_filters_apply_kinds_then_exclusions_then_last(stage):
    session = stage.session()
    session.say(script(*({"say": f"m{n}", "id": str(n)} for n in range(1, 8))))
    assert len(session.items()) == 9
    (last,) = session.snapshot(types=["message"], last=1)["items"]
    assert last["data"]["content"][0]["text"] == "m7"
    kept = session.snapshot(types=["message", "turn"], exclude_types=["message"])["items"]
    assert [item["kind"] for item in kept] == ["turn"]
    assert session.snapshot(exclude_types=["turn"], last=1)["items"] == [last]
    assert session.snapshot(types=[])["items"] == []


def test_simplify_trims_only_tool_items_and_commands(stage):
    session = stage.session()
    call = {
        "rawInput": {"path": "/a"},
        "rawOutput": "out",
        "content": [{"type": "diff", "path": "/a", "oldText": "x", "newText": "y"}],
        "locations": [{"path": "/a"}],
        "_meta": {"vendor": 1},
    }
    commands = update(
        "available_commands_update", availableCommands=[{"name": "c", "description": "d"}]
    )
    session.say(script(commands, {"tool": call}, {"say": "done"}))
    whole, simple = session("snapshot"), session.snapshot(simplify=True)
    full = whole["sessions"][0]
    assert (full["commands"], "commands" in simple) == ([{"name": "c", "description": "d"}], False)
    tool, trimmed = full["items"].pop(1), simple["items"].pop(1)
    kept = {"sessionUpdate", "toolCallId", "title", "kind", "status", "locations"}
    assert set(trimmed["data"]) == kept
    assert simple["items"] == full["items"]
    assert call.items() <= tool["data"].items()
    assert session("item", id=tool["id"])["item"] == tool
    assert session("snapshot")["seq"] == whole["seq"]


def test_a_notification_stays_until_it_is_handed_over_or_acknowledged(stage):
    session = stage.session()
    session.say("say blocking")
    assert session.notifications() == []
    turn = session.say("say in the background", wait=False)
    (notification,) = until(session.notifications)
    server = session("snapshot")["server_id"]
    assert notification["key"] == f"{server}:{session.id}:turn:{turn['turn_id']}"
    foreign = notification["key"].replace(server, "another")
    assert session.snapshot(ack=[foreign])["notifications"] == [notification]
    assert session.snapshot(ack=[notification["key"]])["notifications"] == []
    session.say("question", wait=False)
    (asked,) = until(session.notifications)
    assert session.snapshot(ack=[asked["key"]])["notifications"] == []
    assert session("answer", question_id=asked["question"]["question_id"])["status"] == "done"


def test_progress_has_the_latest_plan_usage_and_title(stage):
    session = stage.session()
    usage = [{"usage": used, "size": 100, "cost": used / 100} for used in range(1, 51)]
    untitled = update("session_info_update", updatedAt="2025-01-01T00:00:00Z")
    session.say(script({"plan": 3}, {"plan": ["Only"]}, *usage, {"title": "T"}, untitled))
    assert session("progress") == {
        "plan": [{"content": "Only", "priority": "medium", "status": "pending"}],
        "usage": {"used": 50, "size": 100, "cost": {"amount": 0.5, "currency": "USD"}},
        "title": "T",
        "commands": [],
    }
    assert [item["kind"] for item in session.items()] == ["prompt", "plan", "turn"]
    assert session.row()["title"] == "T"
    session.say("title")
    assert (session("progress")["title"], session.row()["title"]) == (None, "")


def test_long_transcripts_come_in_pages_that_hold_each_item_once(stage):
    sessions = [stage.open(stage.agent(), text="history 150") for _ in range(2)]
    read = pages(stage.caller, "snapshot")
    assert len(read) > 2
    for session in sessions:
        parts = [
            each for page in read for each in page["sessions"] if each["session"] == session.id
        ]
        found = [item["id"] for part in parts for item in part["items"]]
        assert len(found) == len(set(found)) == 152
    tail = pages(stage.caller, "snapshot", session=sessions[1].id, last=100)
    assert [each for page in tail for each in ids(page)] == found[-100:]


def test_an_item_larger_than_a_page_is_cut_in_a_snapshot_and_whole_from_item(stage):
    session = stage.session()
    session.say(script({"say": 'é"', "repeat": 20_000}))
    _, cut, _ = session.items()
    assert cut["truncated"]
    parts = pages(stage.caller, "item", session=session.id, id=cut["id"])
    assert json.loads("".join(p["data_json"] for p in parts))["content"][0]["text"] == 'é"' * 20_000


def test_long_lists_of_requests_commands_and_subagents_come_in_pages(stage):
    words = "word " * 200
    stage.lab.configure("".join(f'[subagents.s{n}]\ndescription = "{words}"\n' for n in range(40)))
    models = {"model": ["model", [f"provider/model-{n}" for n in range(2000)]]}
    session = stage.session({"options": models})
    assert session.opened["config_options"][0]["truncated"]
    listed = [{"name": f"c{n}", "description": words} for n in range(40)]
    asks = [{"ask": f"echo {n} {words}", "background": True} for n in range(30)]
    session.say(script(update("available_commands_update", availableCommands=listed), *asks))

    def gathered(tool, field, **arguments):
        return [row for page in pages(stage.caller, tool, **arguments) for row in page[field]]

    until(lambda: len(gathered("status", "approvals", session=session.id)) == 30)
    approvals = gathered("status", "approvals", session=session.id)
    assert [each["command"] for each in approvals] == [each["ask"] for each in asks]
    assert gathered("progress", "commands", session=session.id) == listed
    names = [each["name"] for each in gathered("subagents", "subagents")]
    assert names[:40] == [f"s{n}" for n in range(40)]
    assert all(each["truncated"] for each in gathered("snapshot", "sessions", last=1))
