"""Under `auto` no request stalls a turn, and the watchdog ends one that stalls by itself."""

import pytest
from acp.meta import CLIENT_METHODS

from tests.support.lab import ToolError, script

# What each gets when nobody is there. An upgrade that brings another must decide its answer here.
ANSWERED = {"session/request_permission", "elicitation/create"}
NOT_OFFERED = {
    *("fs/read_text_file", "fs/write_text_file", "mcp/message"),
    *(f"terminal/{verb}" for verb in ("create", "output", "release", "wait_for_exit", "kill")),
}
NOTIFICATIONS = {
    "session/update",
    "elicitation/complete",
    "auth/status_update",
    "quota/status_update",
}


def option(name, kind):
    return {"optionId": name, "name": name, "kind": kind}


NO = option("no", "reject_once")
TWO_YESES = [option("postgres", "allow_once"), option("sqlite", "allow_once"), NO]
ONLY_ALWAYS = [option("always", "allow_always"), NO]


def chosen(session):
    outcomes = [answer["outcome"] for answer in session.agent.answers()]
    return [outcome.get("optionId", outcome["outcome"]) for outcome in outcomes]


def test_every_client_method_of_the_pinned_protocol_is_known_and_gets_an_answer(delegate):
    assert set(CLIENT_METHODS.values()) == ANSWERED | NOT_OFFERED | NOTIFICATIONS
    coder = delegate(approvals="auto")
    unknown = [*sorted(NOT_OFFERED), "_vendor/new"]
    turn = coder.prompt(script(*({"request": method} for method in [*unknown, *ANSWERED])))
    answers = coder.agent.answers()
    assert turn["outcome"] == "done" and len(answers) == len(unknown) + len(ANSWERED)
    assert {answer["code"] for answer in answers[: len(unknown)]} == {-32601}


def test_auto_allows_once_and_deny_rules_still_hold(delegate):
    coder = delegate(approvals="auto", deny=["shell(mkdir *)", "edit(.env)"])
    steps = [
        "run touch a",
        "run mkdir b",
        "write c",
        "write .env",
        "run true",
        "run $(echo mkdir) d",
    ]
    assert coder.prompt("; ".join(steps))["status"] == "done"
    assert chosen(coder) == ["allow", "reject"] * 3
    assert coder.files() == ["a", "c"]


def test_auto_answers_each_of_codexs_five_requests_and_widens_nothing(delegate):
    once = [option("allow_once", "allow_once"), option("allow_session", "allow_always"), NO]
    wider = [
        option("allow_permissions_turn", "allow_once"),
        option("allow_permissions_session", "allow_always"),
        option("reject_permissions", "reject_once"),
    ]
    permissions = {"kind": "other", "rawInput": {"permissions": {"network": {"enabled": True}}}}
    tool = {"kind": "execute", "rawInput": {"server": "docs", "tool": "find", "arguments": {}}}
    coder = delegate(adapter="codex", approvals="auto")
    turn = coder.prompt(
        script(
            {"ask": {"toolCall": {"rawInput": {"command": "make"}}, "options": once}},
            {"ask": {"toolCall": {"kind": "edit", "locations": [{"path": "a"}]}, "options": once}},
            {"ask": {"toolCall": tool, "options": once}},
            {"ask": {"toolCall": permissions, "options": wider}},
            {"question": "Which colour?"},
            {"question": {"requestedSchema": {"type": "object", "properties": {}}}},
        )
    )
    *approvals, required, optional = coder.agent.answers()
    assert turn["status"] == "done"
    picked = [answer["outcome"]["optionId"] for answer in approvals]
    assert picked == ["allow_once"] * 3 + ["reject_permissions"]
    assert (required, optional) == ({"action": "decline"}, {"action": "accept", "content": {}})


def test_auto_never_picks_always_or_one_of_several_yeses(delegate):
    coder = delegate(approvals="auto")
    coder.prompt(script({"ask": {"options": TWO_YESES}}, {"ask": {"options": ONLY_ALWAYS}}))
    assert chosen(coder) == ["cancelled", "cancelled"]


def test_odd_choices_can_each_be_chosen_by_name_but_never_by_a_rule_or_a_plain_yes(delegate):
    coder = delegate(approvals="agent", allow=["shell(*)"])
    call = {"rawInput": {"command": "make"}}
    for options, name in [(TWO_YESES, "postgres"), (TWO_YESES, "sqlite"), (ONLY_ALWAYS, "always")]:
        turn = coder.prompt(script({"ask": {"toolCall": call, "options": options}}))
        for verb in ("approve", "allow"):
            with pytest.raises(ToolError, match=f"INVALID_OPTION.*{name}"):
                coder.decide(verb, turn)
        coder.decide("approve", turn, option_id=name)
    assert chosen(coder) == ["postgres", "sqlite", "always"]


def test_a_broken_rules_file_lets_nothing_through_and_stalls_nothing(office, delegate):
    coder, rules = delegate(approvals="auto"), office.home / "rules.toml"
    rules.write_text("deny = [")
    try:
        assert coder.prompt("run touch a")["status"] == "done"
    finally:
        rules.unlink()
    assert not coder.files() and "rules.toml" in coder.agent.prompts()[-1]


def command(status):
    call = {"toolCallId": "c", "title": "make", "kind": "execute", "status": status}
    return {"update": {"sessionUpdate": "tool_call", **call}}


def test_the_watchdog_fails_only_the_stalled_turn(delegate):
    """The sessions run side by side, so that their timeouts pass together."""
    noise = [step for _ in range(600) for step in ({"stderr": 100}, {"sleep": 0.1})]
    stalls = {
        "silent": ("say half; gate never", "stall_timeout"),
        "deaf to cancel": ("say half; hang", "stall_timeout"),
        "noisy on stderr": (script({"say": "half"}, *noise), "stall_timeout"),
        "talking for ever": ("say half; flood 100000 20", "turn_timeout"),
        "in a command": (
            script({"say": "half"}, command("in_progress"), {"gate": "x"}),
            "turn_timeout",
        ),
    }
    sessions = {name: delegate(**{key: 2}) for name, (_, key) in stalls.items()}
    turns = {name: sessions[name].start("prompt", text=stalls[name][0]) for name in stalls}
    for name, session in sessions.items():
        with pytest.raises(ToolError, match=f"AGENT_STALLED.*{stalls[name][1]}.*may have landed"):
            turns[name].result()
        assert "half" in session.call("output")["output"]
        assert "next" in session.prompt("say next")["output"]
        assert len(session.agent.launches()) == 1 + (name == "deaf to cancel"), name


def test_waiting_for_a_person_or_a_command_is_no_stall(delegate):
    asking, building = delegate(stall_timeout=2, turn_timeout=3), delegate(stall_timeout=2)
    clock = delegate(stall_timeout=4)
    turn = asking.prompt("ask")
    build = building.start("prompt", text=script(command("in_progress"), {"gate": "go"}))
    building.agent.reached()
    with pytest.raises(ToolError, match="AGENT_STALLED"):  # by then, both limits have passed
        clock.prompt("gate never")
    building.agent.release()
    assert asking.decide("approve", turn)["outcome"] == build.result()["outcome"] == "done"


def test_a_command_left_open_in_an_earlier_turn_does_not_blind_the_watchdog(delegate):
    coder = delegate(stall_timeout=1)
    coder.prompt(script(command("in_progress")))
    with pytest.raises(ToolError, match="AGENT_STALLED"):
        coder.start("prompt", text="gate never").result(20)
