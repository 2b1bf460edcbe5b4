"""What each verb does in each state, and what outlives the engine."""

from tests.mcp.stage import CANCELLED, ask, chose, fails
from tests.support.lab import script, until


def test_open_on_a_live_session_reports_where_it_stands_without_blocking(stage):
    session = stage.session()
    turn = session.say("gate; ask a; say end", wait=False)
    assert session.reconnect()["status"] == "running"
    session.agent.release()
    session.pending(approvals=1)
    session.decide("approve", session.reconnect())
    last = session.reconnect()
    assert (last["turn_id"], last["reused"]) == (turn["turn_id"], False)
    assert last["output"].endswith("end")
    assert len(session.agent.launches()) == 1
    with fails("SUBAGENT_NOT_FOUND"):
        session("open", subagent="nobody", cwd="/")
    with fails("SESSION_NOT_FOUND"):
        stage.open(session.agent, session="malformed")


def test_two_reconnects_by_one_caller_share_one_agent(stage):
    session = stage.closed(stage.agent())
    calls = [session.start("open", subagent=session.agent.name, cwd="/") for _ in range(2)]
    assert [call.result()["status"] for call in calls] == ["done", "done"]
    assert len(session.agent.launches()) == 2


def test_a_settled_id_never_blocks_and_raises_the_turns_error_again(stage):
    session = stage.session()
    asked = session.say("ask a; gate; fail")
    assert session.decide("approve", asked, wait=False)["status"] == "running"
    assert session.decide("reject", asked)["status"] == "running"
    session.agent.release()
    session.becomes("IDLE")
    with fails("AGENT_ERROR"):
        session.decide("allow", asked)
    assert session.agent.answers() == [chose("allow")]


def test_requests_are_answered_in_any_order_and_every_waiting_call_gets_the_end(stage):
    session = stage.session()
    session.say("&ask a; &ask b; &ask c; gate; say end", wait=False)
    a, b, c = (each["approval_id"] for each in session.pending(approvals=3)["approvals"])
    assert session("reject", approval_id=c, wait=False)["approval"]["approval_id"] == a
    calls = [session.start("approve", approval_id=each) for each in (b, a)]
    until(lambda: len(session.agent.answers()) == 3)
    session.agent.release()
    assert calls[1].result()["status"] == "done"
    first = calls[0].result()
    assert first == calls[1].result() or first["approval"]["approval_id"] == a


def test_a_request_still_pending_when_its_turn_ends_is_cancelled(stage):
    session = stage.session()
    params = '{"sessionId":"$SESSION","toolCall":{"toolCallId":"c"},"options":[]}'
    request = f'{{"jsonrpc":"2.0","id":7,"method":"session/request_permission","params":{params}}}'
    session.say(script({"raw": request}), wait=False)
    assert until(session.agent.answers) == [CANCELLED]
    session.becomes("IDLE")


def test_settings_can_change_while_a_request_is_pending(stage):
    session = stage.session()
    asked = session.say(script(ask("a"), {"config": None}))
    session("set_config", config_id="model", value="m2")
    assert '"model": "m2"' in session.decide("approve", asked)["output"]


def test_a_caller_can_read_another_callers_session_but_not_act_on_it(stage):
    theirs = stage.open(stage.agent(), stage.new_caller(), text="say hello; ask a")
    ours = theirs.seen_by(stage.caller)
    request = theirs.opened["approval"]["approval_id"]
    for tool, arguments in (
        ("prompt", {"text": "say x"}),
        ("approve", {"approval_id": request}),
        ("reject", {"approval_id": request}),
        ("set_config", {"config_id": "model", "value": "m2"}),
        ("cancel", {}),
        ("close", {}),
        ("delete", {}),
    ):
        with fails("SESSION_IN_USE"):
            ours(tool, **arguments)
    seen = ours.snapshot()
    assert (seen["state"], seen["live_state"], seen["approvals"]) == ("CLOSED", "ASKING", [])
    assert "hello" in str(seen["items"])
    assert stage.caller.call("snapshot")["sessions"] == []
    assert stage.caller.call("wait") == {"status": "done"}
    assert theirs.state() == "ASKING"


def test_a_session_whose_program_and_subagent_are_gone_can_still_be_deleted(stage):
    session = stage.closed(stage.agent())
    session.agent.program.unlink()
    stage.lab.reset_config()
    with fails("SESSION_NOT_FOUND"):
        session("close")
    assert session("delete")["native"] == "unsupported"
    assert session.row() is None


def test_the_limit_on_open_sessions_is_an_error_until_one_closes(stage):
    until(lambda: not any(row["in_use"] for row in stage.caller.call("sessions")["sessions"]))
    stage.lab.configure("[limits]\nsessions = 1")
    first = stage.session()
    with fails("LIMIT_EXCEEDED"):
        stage.open(first.agent)
    first("close")
    assert stage.open(first.agent).state() == "IDLE"


def test_a_caller_carries_on_after_an_engine_restart_and_no_id_comes_twice(stage):
    session = stage.session()
    before = session.say("say kept; ask a")
    stage.lab.stop_engine()
    stored = session("output")
    assert (stored["turn_id"], stored["output"]) == (before["turn_id"], "kept")
    assert (stored["outcome"], session.state()) == ("interrupted", "CLOSED")
    after = session.say("ask a")
    assert after["turn_id"] > before["turn_id"]
    assert after["approval"]["approval_id"] != before["approval"]["approval_id"]
    with fails("INVALID_OPTION"):
        session.decide("approve", before)
    assert session.state() == "ASKING"
