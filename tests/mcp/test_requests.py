"""Approving, allowing, rejecting and answering."""

import json
import re

import pytest

from tests.mcp.stage import CANCELLED, ask, chose, fails, option, pages
from tests.support.caller import ToolError
from tests.support.lab import script, until

ONCE = chose("allow_once")


def resolutions(session):
    return [item["data"].get("resolution") for item in session.items("approval")]


def test_allow_ignores_the_prefix_that_codex_proposes(stage):
    session = stage.session(adapter="codex")
    prefix = option("allow_always", "amend", "Yes, for commands that start with `touch`")
    offered = [option("allow_once"), prefix, option("reject_once")]
    steps = [ask(command, options=offered) for command in ("touch a", "touch a", "touch b")]
    turn = session.decide("allow", session.say(script(*steps)))
    assert turn["approval"]["command"] == "touch b"
    assert session.agent.answers() == [ONCE, ONCE]
    assert resolutions(session) == ["allow", "auto", None]
    assert session.notifications() == []


def test_allow_covers_no_longer_command_that_starts_the_same(stage):
    session = stage.session(adapter="codex")
    commands = ("touch a", "touch a", "touch b", "touch a b", "touch a && rm x")
    turn = session.decide("allow", session.say(script(*map(ask, commands))))
    for command in commands[2:]:
        assert turn["approval"]["command"] == command
        turn = session.decide("reject", turn)
    assert turn["status"] == "done"


def test_allow_keeps_our_own_rule_instead_of_the_agents_session_option(stage):
    session = stage.session(adapter="codex")
    offered = [option("allow_always", "allow_for_session"), option("allow_once")]
    turn = session.say(script(*[ask("touch a", options=offered)] * 2))
    assert session.decide("allow", turn)["status"] == "done"
    assert session.agent.answers() == [ONCE, ONCE]


@pytest.mark.parametrize("adapter", ["claude", "grok", "opencode"])
def test_allow_matches_the_command_and_not_its_description(stage, adapter):
    session = stage.session(adapter=adapter)
    steps = [ask("npm test", rawInput={"command": "npm test", "description": d}) for d in "xy"]
    turn = session.decide("allow", session.say(script(*steps, ask("npm test -- x"))))
    assert turn["approval"]["command"] == "npm test -- x"
    assert session.agent.answers() == [ONCE, ONCE]


def test_allow_also_answers_a_pending_request_that_it_covers(stage):
    session = stage.session()
    turn = session.say(script(*[ask("make", background=True)] * 2))
    session.pending(approvals=2)
    assert session.decide("allow", turn)["status"] == "done"
    assert session.agent.answers() == [ONCE, ONCE]
    assert resolutions(session) == ["allow", "allow"]


def test_neither_allow_nor_approve_falls_back_to_a_lasting_option(stage):
    session = stage.session(approvals="agent")
    turn = session.say(script(ask("make", options=[option("allow_always"), option("reject_once")])))
    for verb in ("allow", "approve"):
        with fails("INVALID_OPTION", "allow_always"):
            session.decide(verb, turn)
    assert session.state() == "ASKING"
    assert session.decide("approve", turn, option_id="allow_always")["status"] == "done"
    assert session.agent.answers() == [chose("allow_always")]


def test_a_rule_survives_an_idle_close_and_ends_with_an_explicit_one(stage):
    session = stage.session()
    session.decide("allow", session.say(script(ask("make"))))
    stage.let_idle_out(session)
    assert session.say(script(ask("make")))["status"] == "done"
    session("close")
    session.reconnect()
    assert session.say(script(ask("make")))["status"] == "approval_needed"


def test_each_way_of_settling_an_approval_is_recorded(stage):
    session = stage.session()
    steps = [ask(title=name, kind="edit", locations=[{"path": f"/x/{name}"}]) for name in "ABBCD"]
    turn = session.say(script(*steps, {"gate": "never"}))
    for verb in ("approve", "allow", "reject"):
        turn = session.decide(verb, turn)
    session("cancel")
    session.becomes("IDLE")
    assert resolutions(session) == ["approve", "allow", "auto", "reject", "cancelled"]
    assert session.agent.answers() == [ONCE, ONCE, ONCE, chose("reject_once"), CANCELLED]


def test_a_wrong_id_or_option_leaves_every_request_pending(stage):
    session = stage.session()
    session.say("&ask a; &question", wait=False)
    status = session.pending(approvals=1, questions=1)
    approval, question = (
        status["approvals"][0]["approval_id"],
        status["questions"][0]["question_id"],
    )
    for tool, arguments in (
        ("approve", {"approval_id": "ap_999999"}),
        ("approve", {"approval_id": approval, "option_id": "invented"}),
        ("approve", {"approval_id": question}),
        ("reject", {"approval_id": question}),
        ("answer", {"question_id": approval}),
        ("answer", {"question_id": "qu_999999"}),
    ):
        with fails("INVALID_OPTION"):
            session(tool, **arguments)
    assert session("status") == status
    assert session.agent.answers() == []


def test_a_form_and_its_answer_pass_through_unchanged(stage):
    session = stage.session()
    fields = {
        "colour": {"type": "string", "enum": ["red", "green"]},
        "tags": {"type": "array", "items": {"type": "string", "enum": ["a", "b"]}},
        "share": {"type": "number", "x-unit": "%"},
        "count": {"type": "integer"},
        "sure": {"type": "boolean"},
    }
    form = {"type": "object", "properties": fields, "required": ["colour"]}
    question = session.say(script({"question": {"requestedSchema": form}}))["question"]
    assert re.fullmatch(r"qu_\d+", question["question_id"])
    assert question["requested_schema"] == form
    content = {"colour": "red", "tags": ["a", "b"], "share": 1.5, "count": 2, "sure": True}
    session("answer", question_id=question["question_id"], content=content)
    (answer,) = session.agent.answers()
    assert json.dumps(answer["content"], sort_keys=True) == json.dumps(content, sort_keys=True)


def test_an_answer_that_does_not_fit_the_form_is_refused_and_the_question_waits(stage):
    session = stage.session()
    question = session.say("question")["question"]["question_id"]
    for content, why in [
        ({"colour": "blue"}, "takes red, green"),
        ({}, "needs a value for colour"),
    ]:
        with pytest.raises(ToolError, match=f"INVALID_OPTION.*{why}"):
            session("answer", question_id=question, content=content)
    session("answer", question_id=question, content={"colour": "red"})
    assert session.agent.answers() == [{"action": "accept", "content": {"colour": "red"}}]


def test_only_an_accepted_answer_carries_content_and_a_repeat_sends_nothing(stage):
    session = stage.session()
    turn = session.say("question; question; question")
    for arguments in (
        {},
        {"action": "decline", "content": {"colour": "red"}},
        {"action": "cancel"},
    ):
        question = turn["question"]["question_id"]
        turn = session("answer", question_id=question, **arguments)
    assert session("answer", question_id=question)["status"] == "done"
    assert session.agent.answers() == [
        {"action": "accept", "content": {}},
        {"action": "decline"},
        {"action": "cancel"},
    ]


def test_a_question_in_url_mode_is_refused_and_recorded(stage):
    session = stage.session()
    form = {"mode": "url", "url": "https://example.invalid", "elicitationId": "e"}
    assert session.say(script({"question": form}))["outcome"] == "done"
    assert session.agent.answers()[0]["code"] == -32602
    question, error = session.items("question", "error")
    assert "question_id" not in question["data"]
    assert error["data"]["method"] == "elicitation/create"


def test_a_question_during_session_new_is_cancelled_at_once(stage):
    session = stage.session({"before": {"new": "question"}})
    assert session.agent.answers() == [{"action": "cancel"}]
    status = session("status")
    assert status["questions"] == []
    session.becomes("IDLE")


def test_a_question_after_the_turn_is_queued_in_a_turn_of_the_agents_own(stage):
    session = stage.session()
    ended = session.say("say done; late; gate; question")
    session.agent.release()
    status = session.pending(questions=1)
    assert status["turn_id"] > ended["turn_id"]
    session("answer", question_id=status["questions"][0]["question_id"], wait=False)
    assert until(session.agent.answers) == [{"action": "accept", "content": {}}]


def test_an_approval_shows_its_command_paths_and_diff(stage):
    session = stage.session()
    file = stage.lab.project / "shown.txt"
    file.write_text("old\n")
    turn = session.say(script({"write": "shown.txt", "text": "new\n"}, {"run": "touch ran.txt"}))
    assert turn["approval"]["paths"] == [str(file)]
    assert turn["approval"]["diff"].endswith("@@ -1 +1 @@\n-old\n+new\n")
    turn = session.decide("approve", turn)
    assert file.read_text() == "new\n"
    assert (turn["approval"]["command"], turn["approval"]["cwd"]) == ("touch ran.txt", stage.cwd)
    session.decide("reject", turn)
    assert not (stage.lab.project / "ran.txt").exists()


def test_an_approval_with_no_command_or_diff_shows_its_input(stage):
    session = stage.session()
    turn = session.say(script(ask(title="Deploy", kind="other", rawInput={"to": "production"})))
    assert turn["approval"]["input"] == {"to": "production"}


def test_an_approval_too_large_for_a_result_says_so_and_can_be_read_whole(stage):
    session = stage.session()
    command = "echo " + "long " * 10_000 + "; rm -rf build"
    approval = session.say(script(ask(command)))["approval"]
    assert approval["truncated"]
    assert len(approval["options"]) == 4
    whole = pages(session.caller, "item", session=session.id, id=approval["approval_id"])
    data = json.loads("".join(page["data_json"] for page in whole))
    assert data["toolCall"]["rawInput"]["command"] == command


def test_a_rejections_reason_reaches_the_agent_and_the_call_follows_it(stage):
    session = stage.session()
    turn = session.decide("reject", session.say(script(ask("rm -r x"))), reason="Use git clean")
    assert "Use git clean" in session.agent.prompts()[-1]
    assert "Use git clean" in turn["output"]


def test_an_agents_request_id_is_no_memory_of_a_decision(stage):
    session = stage.session()
    params = {"sessionId": "$SESSION", "toolCall": {"toolCallId": "c", "title": "ls"}}
    params["options"] = [option("allow_once")]
    request = {"jsonrpc": "2.0", "id": 0, "method": "session/request_permission", "params": params}
    issued = set()
    for gate in ("one", "two"):
        turn = session.say(script({"raw": json.dumps(request)}, {"gate": gate}))
        issued.add(turn["approval"]["approval_id"])
        session.decide("approve", turn, wait=False)
        session.agent.release(gate)
        session.becomes("IDLE")
    unknown = {"jsonrpc": "2.0", "id": "abc", "method": "_vendor/x", "params": {}}
    session.say(script({"raw": json.dumps(unknown)}))
    until(lambda: len(session.agent.answers()) == 3)
    replies = [each for each in session.agent.received() if "method" not in each]
    assert len(issued) == 2
    assert [each["id"] for each in replies] == [0, 0, "abc"]
    assert replies[2]["error"]["code"] == -32601


def test_cancel_leaves_no_approval_unanswered_and_no_call_unfinished(stage):
    session = stage.session()
    session.say("ask; gate never")
    session("cancel")
    assert "PERMISSION: cancelled" in session.caller.call("wait")["output"]
    assert session("status")["approvals"] == []
    assert session.items("tool")[0]["data"]["status"] in ("failed", "cancelled")
    assert session.say("say next")["output"] == "next"
