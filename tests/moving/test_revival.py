"""A revived session goes on with the conversation that it had last."""

import json

import pytest

from tests.support.lab import script


@pytest.mark.parametrize("then", ["nothing", "close", "crash"])
def test_clear_begins_a_conversation_with_the_same_settings(desk, then):
    session = desk.start("--model", "large", text="say APPLE").id
    desk.run("prompt", "task", "/clear")
    if then == "close":
        desk.run("close", "task")
    elif then == "crash":
        desk.lab.kill_engine()
    desk.run("prompt", "task", "say PEAR")
    desk.run("close", "task")
    assert '"model": "large"' in desk.run("prompt", session, "config")
    assert desk.context() == ["say PEAR", "config"]
    assert json.loads(desk.run("adopt", "--json"))["conversations"] == []
    desk.run("delete", "-f", "task")
    assert not any("say" in file.read_text() for file in desk.agent.folder.glob("session-*"))


def test_clear_waits_for_the_turn_and_the_queue_goes_on_after_it(desk):
    desk.agent.vary(capabilities=["resume", "steer"])
    desk.run("run", "coder", "--title", "task", "--no-wait", "gate go; say APPLE")
    desk.agent.reached()
    for text in ("/clear", "gate next; say PEAR"):
        desk.run("prompt", "task", "--no-wait", text)
    desk.agent.release()
    desk.agent.reached("next")
    assert desk.context() == ["gate next; say PEAR"]


@pytest.mark.parametrize(
    ("refusal", "code"),
    [
        ({"fail": -32601}, "RESUME_NOT_SUPPORTED"),
        ({"fail": -32603, "message": "Loading sessions is not supported"}, "RESUME_NOT_SUPPORTED"),
        ({"fail": -32603, "message": "Unknown method session/load"}, "RESUME_NOT_SUPPORTED"),
        ({"fail": -32603, "message": "The disk is full"}, "AGENT_ERROR"),
    ],
)
def test_an_agent_that_advertises_loading_and_refuses_it_cannot_resume(desk, refusal, code):
    desk.agent.vary(capabilities=["load"], before={"load": script(refusal)})
    desk.start("--close")
    error = json.loads(desk.lab.run("prompt", "task", "x", "--json").stdout)["error"]
    assert error["code"] == code and "/clear" in error["message"]
    desk.run("prompt", "task", "/clear")
    assert desk.run("prompt", "task", "say two") == "two"
    assert desk.context() == ["say two"]


def test_an_agent_that_refuses_to_resume_is_asked_to_load(desk):
    desk.agent.vary(before={"resume": "fail -32601"})
    desk.start("--close")
    desk.run("prompt", "task", "say two")
    assert desk.said() == ["say one", "one", "say two", "two"]
