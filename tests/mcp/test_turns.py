"""What a turn returns, however carelessly the agent writes."""

import pytest

from tests.mcp.stage import fails, pages
from tests.support.lab import script, until


def texts(session):
    return [
        "".join(b["text"] for b in item["data"]["content"]) for item in session.items("message")
    ]


def test_output_breaks_between_messages_and_around_tool_calls(stage):
    session = stage.session()
    chunks = [{"say": "a", "id": "one"}, {"say": "b", "id": "one"}, {"say": "c", "id": "two"}]
    first = session.say(script(*chunks))
    assert first["output"] == "ab\n\nc"
    second = session.say("say x; tool; say y")
    assert second["output"] == "x\n\ny"
    latest = session("output")
    assert (latest["turn_id"], latest["output"]) == (second["turn_id"], "x\n\ny")
    assert session("output", turn_id=first["turn_id"])["output"] == "ab\n\nc"


def test_a_session_with_no_turn_has_no_output(stage):
    session = stage.session()
    assert session("output") == {"turn_id": None, "output": ""}
    assert session.agent.prompts() == []


@pytest.mark.parametrize("method", ["load", "resume"])
def test_history_that_a_revival_replays_is_not_stored_again(stage, method):
    replays = {"replay": ["h1", "h2"], "before": {"resume": "say h1; say h2"}}
    session = stage.session(replays | {"capabilities": [method]})
    turn = session.say("say first")
    session("close")
    session.reconnect()
    assert f"session/{method}" in session.agent.methods()
    assert texts(session) == ["first"]
    assert session.notifications() == []
    output = session("output")
    assert (output["turn_id"], output["output"]) == (turn["turn_id"], "first")


def test_an_agent_that_exits_mid_turn_leaves_a_closed_session_with_the_error(stage):
    session = stage.session()
    with fails("SUBAGENT_EXITED", "scripted agent noise") as raised:
        session.say("say half; stderr 1000000; exit 3")
    assert len(raised.value.message) < 10_000
    status = session("status")
    assert (status["state"], status["error"]["code"]) == ("CLOSED", "SUBAGENT_EXITED")
    assert session.row()["state"] == "CLOSED"
    assert session.caller.call("snapshot")["sessions"] == []
    assert texts(session) == ["half"]
    assert session.say("say back")["output"] == "back"


def test_a_failed_turn_is_an_error_that_status_and_output_keep(stage):
    session = stage.session()
    with fails("AGENT_ERROR", "-32603", "out of credit"):
        session.say(script({"say": "half"}, {"fail": -32603, "message": "out of credit"}))
    status, output = session("status"), session("output")
    assert (status["state"], status["error"]["code"]) == ("IDLE", "AGENT_ERROR")
    assert (output["output"], output["error"]) == ("half", status["error"])
    turn = session.say("stop max_tokens")
    assert (turn["outcome"], turn["stop_reason"]) == ("done", "max_tokens")
    assert "error" not in session("status")


def test_a_running_turn_refuses_a_second_prompt_and_an_idle_one_a_blank(stage):
    session = stage.session()
    for blank in ("", " \n"):
        with fails("INVALID_STATE"):
            session.say(blank)
    turn = session.say("gate", wait=False)
    assert (turn["status"], type(turn["turn_id"])) == ("running", int)
    with fails("SESSION_BUSY"):
        session.say("say second")
    session.agent.reached()
    assert session.agent.prompts() == ["gate"]


def test_a_line_of_five_million_characters_is_stored_whole_and_paged(stage):
    session = stage.session()
    first = session.say(script({"say": "x", "repeat": 5_000_000}, {"say": "after"}))
    rest = pages(
        session.caller,
        "output",
        session=session.id,
        turn_id=first["turn_id"],
        offset=first["next_offset"],
    )
    assert "".join(page["output"] for page in [first, *rest]) == "x" * 5_000_000 + "after"


def test_pages_of_escapes_and_wide_characters_join_without_loss(stage):
    session = stage.session()
    text = '"\\\n\x01日本\u2028🙂'
    session.say(script({"say": text, "repeat": 3000}))
    read = pages(session.caller, "output", session=session.id)
    assert len(read) > 2
    assert "".join(page["output"] for page in read) == text * 3000
    assert session("output", offset=10**9)["output"] == ""


def test_a_flood_on_stderr_does_not_hold_up_the_reply(stage):
    assert stage.session().say("stderr 1000000; say alive")["output"] == "alive"


def test_logging_on_stdout_becomes_a_raw_item(stage):
    session = stage.session()
    assert session.say("raw migrating...; say alive")["output"] == "alive"
    (raw,) = session.items("raw")
    assert "migrating..." in str(raw["data"])


def test_updates_ahead_of_the_new_sessions_id_apply_once_and_in_order(stage):
    session = stage.session({"before": {"new": "say one; say two; title Early"}})
    assert texts(session) == ["onetwo"]
    assert session("progress")["title"] == "Early"
    assert session.say("say reply")["output"] == "reply"


def test_a_chunk_just_after_the_reply_joins_its_own_turn(stage):
    session = stage.session()
    first = session.say("say start; late; sleep 0.2; say -end")
    until(lambda: "-end" in "".join(texts(session)))
    assert session("output", turn_id=first["turn_id"])["output"] == "start-end"
    assert session.say("say next")["output"] == "next"
