"""Calls that repeat, cross or are cancelled."""

from tests.mcp.stage import CANCELLED, ask, chose, fails
from tests.support.lab import ToolError, alive, script, until


def test_approving_again_sends_nothing_and_returns_the_next_approval(stage):
    session = stage.session()
    first = session.say(script(ask("a"), ask("b")))
    second = session.decide("approve", first)
    again = session.decide("approve", first)
    assert (again["status"], again["approval"]) == ("approval_needed", second["approval"])
    assert again["approval"]["command"] == "b"
    assert again["sent"] is False
    assert session.agent.answers() == [chose("allow_once")]


def test_an_approve_and_a_reject_sent_together_give_the_agent_one_answer(stage):
    session = stage.session()
    request = session.say(script(ask("a")))["approval"]["approval_id"]
    calls = [session.start(verb, approval_id=request) for verb in ("approve", "reject")]
    assert {call.result()["status"] for call in calls} <= {"done", "running"}
    session.becomes("IDLE")
    assert len(session.agent.answers()) == 1


def test_cancel_answers_what_is_pending_before_it_tells_the_agent(stage):
    session = stage.session()
    for step, answer in ((ask("a"), CANCELLED), ({"question": "Which?"}, {"action": "cancel"})):
        session.say(script(step, {"gate": "never"}))
        assert session("cancel") == {"status": "cancelling"}
        session.becomes("IDLE")
        reply, cancel = session.agent.received()[-2:]
        assert (reply["result"], cancel["method"]) == (answer, "session/cancel")
    assert session("cancel") == {"status": "done"}


def test_a_session_is_busy_until_its_agent_confirms_the_cancel(stage):
    session = stage.session({"before": {"cancelled": "gate confirm"}})
    session.say("gate never", wait=False)
    session("cancel")
    session.agent.reached("confirm")
    with fails("SESSION_BUSY"):
        session.say("say next")
    status = session("status")
    assert (status["state"], status["cancelling"]) == ("RUNNING", True)
    session.agent.release("confirm")
    assert session.caller.call("wait")["outcome"] == "cancelled"


def test_text_that_follows_a_cancel_belongs_to_the_cancelled_turn(stage):
    session = stage.session({"before": {"cancelled": "say t1; say t2"}})
    cancelled = session.say("gate never", wait=False)["turn_id"]
    session("cancel")
    session.becomes("IDLE")
    assert session.say("say next")["output"] == "next"
    late = session.items("message")[0]
    assert (late["data"]["content"][0]["text"], late["turn_id"]) == ("t1t2", cancelled)


def test_cancelling_the_mcp_request_leaves_the_turn_running_and_its_result_undelivered(stage):
    session = stage.session()
    call = session.start("prompt", text="gate; say done")
    session.agent.reached()
    until(lambda: session("status")["waiting"])
    call.cancel()
    until(lambda: not session("status")["waiting"])
    session.agent.release()
    session.becomes("IDLE")
    assert "session/cancel" not in session.agent.methods()
    assert session("output")["output"] == "done"
    assert [(n["type"], n["outcome"]) for n in session.notifications()] == [("turn", "done")]
    assert session.caller.call("wait")["output"] == "done"
    assert not call.done()


def test_of_two_prompts_that_wait_for_a_revival_a_cancelled_one_is_never_sent(stage):
    for cancelled, kept in ("ab", "ba"):
        session = stage.let_idle_out(stage.session({"before": {"load": "gate load"}}))
        calls = {text: session.start("prompt", text=f"say {text}") for text in "ab"}
        session.agent.reached("load")
        calls[cancelled].cancel()
        session.caller.request("ping")
        session.agent.release("load")
        assert calls[kept].result()["output"] == kept
        assert session.agent.prompts()[1:] == [f"say {kept}"]
        assert len(session.agent.launches()) == 2
        assert session.agent.methods().count("session/load") == 1


def test_close_undoes_a_revival_and_the_next_prompt_revives_again(stage):
    session = stage.let_idle_out(stage.session({"before": {"load": "gate load"}}))
    waiting = session.start("prompt", text="say lost")
    session.agent.reached("load")
    assert session("close") == {"closed": [session.id]}
    with fails("SESSION_NOT_FOUND"):
        waiting.result()
    assert session.agent.running() == []
    session.agent.release("load")
    assert session.say("say back")["output"] == "back"
    assert session.agent.prompts()[1:] == ["say back"]


def test_calls_share_one_revival_and_go_on_once_settings_are_restored(stage):
    session = stage.session()
    session("set_config", config_id="reasoning_effort", value="high")
    stage.let_idle_out(session)
    session.agent.vary(before={"set_config_option": "gate restore"})
    prompt = session.start("prompt", text="say hello")
    setting = session.start("set_config", config_id="reasoning_effort", value="low")
    session.agent.reached("restore")
    session.caller.request("ping")
    assert session.agent.prompts()[1:] == []
    session.agent.release("restore")
    assert prompt.result()["output"] == "hello"
    setting.result()
    assert session.agent.methods().count("session/load") == 1
    assert [value for _, value in session.settings_sent()] == ["high", "high", "low"]
    assert session("status")["config"]["reasoning_effort"] == "low"


def test_a_revival_waits_until_the_old_process_is_dead(stage):
    session = stage.session({"before": {"exit": "gate exit"}})
    (old,) = session.agent.running()
    stage.let_idle_out(session, closing=(session.agent.folder / "exit.reached").exists)
    session.agent.vary(before={"start": "gate start"})
    prompt = session.start("prompt", text="say second")
    session.agent.reached("start")
    assert not alive(old)
    session.agent.release("start")
    assert prompt.result()["output"] == "second"
    assert (session.row()["state"], session.row()["in_use"]) == ("IDLE", True)


def test_a_session_that_another_caller_revived_is_in_use_until_it_closes(stage):
    ours = stage.let_idle_out(stage.session())
    theirs = ours.seen_by(stage.new_caller())
    theirs.reconnect()
    with fails("SESSION_IN_USE"):
        ours.say("say mine")
    for seen in (ours("status"), ours.row()):
        assert (seen["state"], seen["in_use"], seen["live_state"]) == ("CLOSED", True, "IDLE")
    assert ours("output")["output"] == "first"
    theirs("close")
    assert ours.say("say mine")["output"] == "mine"


def test_of_two_callers_that_reconnect_at_once_exactly_one_owns_the_session(stage):
    closed = stage.closed(stage.agent())
    rivals = [closed, closed.seen_by(stage.new_caller())]
    calls = [each.start("open", subagent=closed.agent.name, cwd="/") for each in rivals]
    results = []
    for rival, call in zip(rivals, calls, strict=True):
        try:
            results.append((call.result()["status"], rival.state()))
        except ToolError as error:
            results.append((error.code, rival.state()))
    assert sorted(results) == [("SESSION_IN_USE", "CLOSED"), ("done", "IDLE")]
    assert len(closed.agent.running()) == 1


def test_an_approval_comes_before_an_older_question(stage):
    session = stage.session()
    session.say("&question; &ask a", wait=False)
    assert session.pending(approvals=1, questions=1)["state"] == "ASKING"
    asked = session.say("say dropped")
    assert (asked["status"], asked["sent"]) == ("approval_needed", False)
    question = session.decide("approve", asked)["question"]
    assert session.state() == "QUESTIONING"
    assert session("answer", question_id=question["question_id"])["status"] == "done"


def test_answering_a_question_returns_an_approval_that_came_meanwhile(stage):
    session = stage.session()
    question = session.say("&question; gate; ask a")["question"]
    session.agent.release()
    session.pending(approvals=1, questions=1)
    turn = session("answer", question_id=question["question_id"], content={"colour": "red"})
    assert turn["status"] == "approval_needed"
    assert until(session.agent.answers) == [{"action": "accept", "content": {"colour": "red"}}]


def test_a_prompt_during_approvals_hands_over_the_first_and_is_not_sent(stage):
    session = stage.session()
    session.say("&ask a; &ask b", wait=False)
    session.pending(approvals=2)
    assert session.say("say dropped")["approval"]["command"] == "a"
    assert len(session.agent.prompts()) == 1
    assert [each["approval"]["command"] for each in session.notifications()] == ["b"]
