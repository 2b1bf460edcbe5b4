"""Antigravity, both ways in, against a stand-in."""

import json
import shlex
import sys

import pytest

from cockpit_core.model.calls import ToolCall
from cockpit_core.model.errors import CockpitError, Code, Failure
from cockpit_core.model.items import Kind
from tests.agents import antigravity_stand_in
from tests.agents.running import in_loop, running
from tests.support.scripted import write_program


def agy(lab, version="1.4.2", **fields):
    command = [sys.executable, "-S", antigravity_stand_in.__file__, str(lab.root), version]
    program = write_program(lab.bin / "agy", f'exec {shlex.join(command)} "$@"')
    return running(lab, program, "antigravity", **fields)


def log(lab):
    return [json.loads(line) for line in (lab.root / "log.jsonl").read_text().splitlines()]


def starts(lab):
    return [" ".join(entry["args"]) for entry in log(lab) if "args" in entry]


def conversations(lab):
    return [path.read_text().split() for path in lab.root.glob("*.db")]


@in_loop
async def test_from_1_5_4_it_speaks_acp_with_the_role_and_real_approvals(lab):
    async with agy(lab, "1.5.4", role="Review.", subagent={"approvals": "ask"}) as session:
        assert session.agent.guard() == "the agent decides by itself"
        await session.agent.set_option("mode", session.agent.settings()["mode"])
        assert session.agent.guard().startswith("asks for commands and edits")
        session.send("Push it")
        (ask,) = await session.until(lambda: session.asks)
        assert ToolCall.of(ask.params["toolCall"]).command == "git push"
        session.agent.choose(ask, "deny")
        await session.until(lambda: session.endings)
        assert await session.agent.delete(session.id) == "unsupported"
    start, _, new, _, prompt, answer = log(lab)
    assert (start["args"], answer["id"]) == (["acp"], "ask-1")
    assert new["params"]["_meta"] == {"antigravity": {"systemPrompt": {"append": "Review."}}}
    assert prompt["params"]["prompt"][0]["text"] == "Push it"


@in_loop
async def test_an_older_one_is_bridged_and_says_what_it_refused(lab):
    fields = {"settings": {"model": "pro"}, "subagent": {"approvals": "ask", "args": ("-x",)}}
    async with agy(lab, "1.5.3", role="Review.", **fields) as session:
        assert [choice.value for choice in session.options[0].options] == [
            "default",
            "flash",
            "pro",
        ]
        assert "cannot ask" in session.agent.guard() and "cannot ask" in session.agent.warnings[0]
        ending = await session.play("work")
    assert starts(lab) == [
        "--input-format stream-json --output-format stream-json --model pro -x -p="
    ]
    assert "Review." in conversations(lab)[0]
    assert (session.text(), ending.stop_reason) == ("All pass.", "end_turn")
    assert ending.usage == {"totalTokens": 920}
    calls = [ToolCall.of(item.data) for item in session.items(Kind.TOOL)]
    assert [(c.kind, c.command, c.paths, c.status, c.output) for c in calls] == [
        ("execute", "pytest", (), "completed", "3 passed\n"),
        ("edit", "", ("a.py",), "failed", "denied"),
    ]
    assert "WriteFile" in session.items(Kind.NOTICE)[0].data["title"]


@in_loop
async def test_one_conversation_outlasts_a_change_a_cancel_an_error_and_a_crash(lab):
    async with agy(lab) as session:
        await session.agent.set_option("reasoning_effort", "high")  # before agy has stored it
        await session.play("one")
        assert "--effort high" in starts(lab)[-1]
        session.send("hang")
        await session.until(lambda: "Hanging." in session.text())
        session.agent.cancel()
        await session.until(lambda: len(session.endings) == 2)
        assert session.endings[-1].stop_reason == "cancelled"
        assert "quota exhausted" in (await session.play("fail")).error.message
        assert await session.play("crash") is None
        assert "out of memory" in session.exits[0].message
    async with agy(lab, native_id=session.id) as revived:
        await revived.play("two")
    assert revived.id == session.id and revived.items(Kind.NOTICE) == []
    assert conversations(lab) == [["one", "hang", "fail", "crash", "two"]]


@in_loop
async def test_the_exit_of_a_process_that_is_being_replaced_is_no_crash(lab):
    async with agy(lab) as session:
        await session.play("fail")
        session.send("again")
        session.agent.parts()["channel"].ended(Failure(Code.SUBAGENT_EXITED, "It exited."))
        await session.until(lambda: session.exits or len(session.endings) == 2)
        assert (session.exits, session.endings[-1].stop_reason) == ([], "end_turn")


@in_loop
async def test_a_conversation_that_agy_has_lost_is_reported(lab):
    async with agy(lab, native_id="gone") as session:
        assert "lost this conversation" in session.items(Kind.NOTICE)[0].data["title"]


@in_loop
async def test_signed_out_says_how_to_sign_in(lab):
    (lab.root / "signed-out").touch()
    with pytest.raises(CockpitError, match="sign in") as raised:
        async with agy(lab):
            pass
    assert raised.value.code is Code.AUTH_REQUIRED
