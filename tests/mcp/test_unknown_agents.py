"""An ACP agent that has no adapter of its own is held to as much of a policy as can be."""

import pytest

from tests.mcp.stage import ask, chose, fails
from tests.support.lab import script, until

ASKING = {"options": {"mode": ["mode", ["auto", "default"]]}}


def running(command, status="in_progress", **fields):
    call = {"toolCallId": "own", "kind": "execute", "rawInput": {"command": command}}
    return {"update": {"sessionUpdate": "tool_call", "status": status} | call | fields}


def test_modes_that_tell_nothing_are_refused_until_one_is_chosen(stage):
    variant = {"options": {"mode": ["mode", ["act", "plan"]]}}
    with fails("CONFIG_INVALID", "act, plan", "Set its `mode`"):
        stage.session(variant)
    assert stage.session(variant, mode="act")("status")["config"]["mode"] == "act"
    assert stage.session(variant, approvals="agent").say("say Hi")["output"] == "Hi"
    assert stage.session({"options": {}}).say("say Hi")["output"] == "Hi"


def test_any_option_that_keeps_it_from_asking_is_turned_to_ask(stage):
    options = {
        "mode": ["mode", ["default", "plan"]],
        "autonomy": ["mode", ["yolo", "manual"]],
        "permissionMode": [None, ["bypassPermissions", "default"]],
        "yolo": [None, ["enabled", "disabled"]],
        "theme": [None, ["auto", "default"]],
    }
    assert stage.session({"options": options})("status")["config"] == {
        "mode": "default",
        "autonomy": "manual",
        "permissionMode": "default",
        "yolo": "disabled",
        "theme": "auto",
    }


def test_a_caller_changes_model_and_effort_and_nothing_else(stage):
    options = {
        "model": ["model", ["m1", "m2"]],
        "thinking": ["thinking", ["low", "high"]],
        "auto_approve": [None, [True, False]],
        "trust": [None, ["little", "all"]],
    }
    session = stage.session({"options": options})
    assert session.settings_sent() == [("auto_approve", False)]
    session("set_config", config_id="model", value="m2")
    session("set_config", config_id="reasoning_effort", value="high")
    for name, value in (("auto_approve", "true"), ("trust", "all")):
        with fails("SETTING_PINNED"):
            session("set_config", config_id=name, value=value)

    free = stage.session({"options": options}, approvals="agent")
    free("set_config", config_id="trust", value="all")
    assert free.settings_sent() == [("trust", "all")]


@pytest.mark.parametrize(
    "call",
    [
        {"title": "git push", "rawInput": None},
        {"title": "Run `git push`", "rawInput": {}},
        {"title": "run_commands", "rawInput": {"commands": ["ls", "git push"]}},
        {"title": "ls", "rawInput": {"commands": ["ls \\", "git push"]}},
        {"title": "Publish the work", "rawInput": None},
        {"title": "ls && git pu...", "rawInput": None},
        {"title": "ls", "rawInput": {"script": "git push"}},
        {"title": "ls", "rawInput": "git push"},
        {"title": "ls", "rawInput": {"cmd": "git push"}, "kind": "other"},
        {"title": "ls", "rawInput": ["git", "push"]},
        {"title": "git", "rawInput": {"command": "git", "args": ["push"]}},
        {"title": "ls", "rawInput": {"command": "ls", "commands": ["git push"]}},
        {"title": "run_commands", "rawInput": {"commands": ["git push"]}, "kind": "other"},
    ],
)
def test_a_denied_command_is_refused_wherever_it_stands_or_hides(stage, call):
    session = stage.session(ASKING, approvals="auto", deny=["shell(git push *)"])
    harmless = ask(title="ls -l", kind="execute", rawInput=None)
    session.say(script(harmless, ask(**{"kind": "execute"} | call)))
    assert session.agent.answers() == [chose("allow_once"), chose("reject_once")]


@pytest.mark.parametrize(
    "config",
    [
        {"approvals": "read-only"},
        {"approvals": "auto", "deny": ["shell(rm *)"]},
        {"approvals": "auto", "only": ["shell(find *)"]},
    ],
)
def test_a_title_that_may_be_a_sentence_is_not_approved_as_a_command(stage, config):
    session = stage.session(ASKING, **config)
    sentences = ("find the old logs and delete them", "Run find old logs", "find logs")
    commands = ("`find logs`", "Run `find logs`", "$ find logs", "find -name log")
    for title in sentences + commands:
        session.say(script(ask(title=title, kind="execute", rawInput=None)))
    assert session.agent.answers() == [chose("reject_once")] * 3 + [chose("allow_once")] * 4


def test_only_an_exact_rule_allows_a_title_that_may_be_a_sentence(stage):
    session = stage.session(ASKING, allow=["shell(git status)", "shell(find *)"])
    titles = "git status", "find the old logs and delete them"
    turn = session.say(script(*(ask(title=each, kind="execute", rawInput=None) for each in titles)))
    assert session.agent.answers() == [chose("allow_once")]
    assert titles[1] in str(turn["approval"])


def test_a_forbidden_call_that_is_rejected_and_then_completes_stops_the_turn(stage):
    session = stage.session(ASKING, approvals="auto", deny=["shell(rm *)"])
    with fails("FORBIDDEN", "rejected call as completed: rm x", "may have taken effect"):
        steps = ask("rm x", kind="execute"), running("rm x", "completed")
        session.say(script(*steps, {"gate": "never"}))


def test_any_other_rejected_call_that_completes_is_marked(stage):
    session = stage.session(ASKING)
    steps = ask("rm x", kind="execute"), running("rm x", "completed")
    assert session.decide("approve", session.say(script(*steps)))["outcome"] == "done"
    assert "rejected call" not in str(session.snapshot())
    assert session.decide("reject", session.say(script(*steps)))["outcome"] == "done"
    assert "rejected call as completed: rm x" in str(session.snapshot())


def test_the_files_of_a_patch_meet_the_rules(stage):
    session = stage.session(ASKING, approvals="auto", deny=["edit(secret*)"])
    patch = "*** Begin Patch\n*** Update File: a\n*** Move to: {}\n@@\n-x\n+y\n*** End Patch"
    steps = [ask(kind="other", rawInput={"input": patch.format(to)}) for to in ("b", "secret")]
    session.say(script(*steps))
    assert session.agent.answers() == [chose("allow_once"), chose("reject_once")]


@pytest.mark.parametrize(
    ("config", "step", "why"),
    [
        ({"approvals": "read-only"}, {"write": "made", "ask": False}, "read-only"),
        ({"deny": ["shell(rm *)"]}, running("rm x", "failed"), r"shell\(rm \*\)"),
        ({"deny": ["shell(rm *)"], "approvals": "auto"}, running("rm x"), r"shell\(rm \*\)"),
    ],
)
def test_a_forbidden_call_that_was_not_asked_about_stops_the_turn(stage, config, step, why):
    session = stage.session(ASKING, **config)
    assert "stops the turn" in session("status")["guard"]
    with fails("FORBIDDEN", "without asking", why, "may have taken effect"):
        session.say(script(step, {"gate": "never"}))
    assert session.say("say Again")["output"] == "Again"


def test_a_request_for_one_command_does_not_cover_another_under_its_id(stage):
    session = stage.session(ASKING, approvals="auto", deny=["shell(rm *)"])
    steps = ask("ls", kind="execute", toolCallId="own"), running("rm x", "completed")
    with fails("FORBIDDEN", "without asking"):
        session.say(script(*steps, {"gate": "never"}))


def test_an_agent_that_leaves_the_mode_that_asks_is_stopped_until_it_is_revived(stage):
    session = stage.session(ASKING)
    with fails("FORBIDDEN", "mode auto"):
        session.say("set mode=auto; gate never")
    with fails("FORBIDDEN", "was not sent", "mode auto"):
        session.say("say Hi")
    session("close")
    assert session.say("say Hi")["output"] == "Hi"


@pytest.mark.parametrize(
    "call",
    [
        {"kind": "other", "rawInput": {"path": "secret", "content": ""}},
        {"kind": "move", "rawInput": {"from": "a", "to": "secret"}, "locations": [{"path": "a"}]},
    ],
)
def test_a_path_that_is_only_in_the_input_meets_the_rules(stage, call):
    session = stage.session(ASKING, approvals="auto", deny=["edit(secret*)"])
    session.say(script(ask(**call)))
    assert session.agent.answers() == [chose("reject_once")]


def test_calls_that_were_asked_about_or_are_not_forbidden_stop_nothing(stage):
    session = stage.session(ASKING, approvals="read-only")
    steps = (
        running("ls", "completed", toolCallId="read"),
        running("rm x"),  # and only then it asks, under another id
        ask("rm x", kind="execute"),
        running("rm x", "failed"),
        {"say": "Done."},
    )
    assert session.say(script(*steps))["outcome"] == "done"


def test_what_it_asked_about_is_remembered_across_a_restart(lab):
    agent = lab.scripted(approvals="read-only")
    caller = lab.caller()
    session = caller.call("open", subagent="coder", cwd=str(lab.project))["session"]
    steps = ask("rm x", kind="execute"), {"gate": "restarted"}, running("rm x", "failed")
    turn = caller.start("prompt", session=session, text=script(*steps))
    until(agent.answers)
    lab.kill_engine()
    agent.release("restarted")
    assert turn.result()["outcome"] == "done"


def test_the_guard_line_claims_no_more_than_holds(stage):
    guard = stage.session(ASKING, approvals="read-only")("status")["guard"]
    assert "the writes that it asks about are refused; asks only when the agent chooses" in guard
    unasked = stage.session({"options": {"mode": ["mode", ["yolo", "act"]]}}, mode="yolo")
    assert unasked("status")["guard"] == "the agent decides by itself"
