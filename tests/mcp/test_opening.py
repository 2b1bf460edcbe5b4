"""Opening, reusing and reviving sessions, and their settings."""

import json
import re

import pytest

from tests.mcp.stage import USUAL, Session, Stage, fails
from tests.support.lab import script, until
from tests.support.scripted import write_program

LOAD_FAILS = {"before": {"load": "fail"}}
WITH_EFFORT = {
    "mode": ["mode", ["default", "plan"]],
    "model": ["model", ["m1", "m2"]],
    "effort": ["thought_level", ["medium", "low", "high"]],
}


def loaded(agent):
    return [each["params"]["sessionId"] for each in agent.received("session/load")]


def test_reuse_skips_and_marks_a_session_that_will_not_load(stage):
    old = stage.closed(stage.agent(LOAD_FAILS))
    new = stage.open(old.agent, reuse=True)
    skipped = new.opened["reuse_skipped"]
    assert (new.opened["reused"], skipped["session"]) == (False, old.id)
    assert skipped["code"] == old.row()["reuse_failed"]["code"] == "AGENT_ERROR"
    assert not old.row()["in_use"]
    new("delete")
    assert "reuse_skipped" not in stage.open(old.agent, reuse=True).opened
    assert len(loaded(old.agent)) == 1


def test_reuse_tries_one_closed_session_a_call_newest_first(stage):
    agent = stage.agent(LOAD_FAILS)
    oldest_first = [stage.closed(agent).id for _ in range(3)]
    for attempts, expected in enumerate(reversed(oldest_first), 1):
        new = stage.open(agent, reuse=True)
        assert new.opened["reuse_skipped"]["session"] == expected
        assert len(loaded(agent)) == attempts
        new("delete")


def test_a_reconnect_that_works_makes_a_session_reusable_again(stage):
    old = stage.closed(stage.agent(LOAD_FAILS))
    stage.open(old.agent, reuse=True)("delete")
    old.agent.vary(before={})
    old.reconnect()
    assert "reuse_failed" not in old.row()
    old("close")
    assert stage.open(old.agent, reuse=True).id == old.id


def test_reuse_takes_an_idle_session_then_the_last_prompted_then_a_new_one(stage):
    agent = stage.agent()
    first = stage.open(agent, reuse=True)
    assert first.opened["reused"] is False
    again = stage.open(agent, reuse=True).opened
    assert (again["session"], again["reused"], again["status"]) == (first.id, True, "done")
    assert stage.open(agent, reuse=True, cwd=str(stage.lab.root)).id != first.id
    stage.closed(agent)
    first.say("say latest")
    first("close")
    revived = stage.open(agent, reuse=True).opened
    assert (revived["session"], revived["reused"]) == (first.id, True)


def test_reuse_passes_over_a_session_that_another_caller_has_open(stage):
    agent = stage.agent()
    older, newer = stage.closed(agent), stage.closed(agent)
    newer.seen_by(stage.new_caller()).reconnect()
    reused = stage.open(agent, reuse=True).opened
    assert reused["session"] == older.id
    assert "reuse_skipped" not in reused


def test_a_revival_restores_changed_settings_model_first_and_spends_no_turn(stage):
    session = stage.session(model="m2", reasoning_effort="high", role="Be brief")
    session.say("say first")
    session("set_config", config_id="reasoning_effort", value="low")
    session("close")
    assert session.reconnect()["status"] == "done"
    (pid,) = session.agent.running()
    assert session.settings_sent(pid) == [("model", "m2"), ("reasoning_effort", "low")]
    assert len(session.agent.prompts()) == 1


def test_stored_settings_that_are_no_longer_offered_are_skipped_with_a_warning(stage):
    richer = {
        "reasoning_effort": ["thought_level", ["medium", "ultra"]],
        "tone": [None, ["a", "b"]],
    }
    session = stage.session({"options": USUAL["options"] | richer}, approvals="agent")
    for name, value in (("reasoning_effort", "ultra"), ("tone", "b"), ("model", "m2")):
        session("set_config", config_id=name, value=value)
    session.say("say first")
    session("close")
    session.agent.vary(options=USUAL["options"])
    assert "ultra" in " ".join(session.reconnect()["warnings"])
    assert session.settings_sent(*session.agent.running()) == [("model", "m2")]
    assert session("status")["config"]["reasoning_effort"] == "medium"


def test_a_session_with_no_stored_settings_revives_with_its_subagents(stage):
    session = stage.closed(stage.agent())
    assert "config" not in session.row()
    stage.lab.scripted(session.agent.name, variant=USUAL, model="m2")
    session.reconnect()
    assert session("status")["config"]["model"] == "m2"


def test_a_setting_that_the_agent_changed_survives_a_close(stage):
    session = stage.session()
    session.say("set model=m2")
    session("close")
    session.reconnect()
    assert session("status")["config"]["model"] == "m2"
    assert session.settings_sent() == [("model", "m2")]


@pytest.mark.parametrize("adapter", ["claude", "opencode"])
def test_initial_settings_go_in_order_and_the_role_costs_no_turn(stage, adapter):
    settings = {"model": "m2", "reasoning_effort": "high", "mode": "plan", "role": "Be brief"}
    session = stage.session({"options": WITH_EFFORT}, adapter=adapter, **settings)
    assert session.settings_sent() == [("model", "m2"), ("effort", "high"), ("mode", "plan")]
    assert session.agent.prompts() == []
    assert session.row()["role"] == "Be brief"


def test_a_role_with_no_channel_of_its_own_goes_ahead_of_the_first_prompt_only(stage):
    session = stage.open(stage.agent(role="Configured"), role="Be brief", text="Task one")
    session.say("Task two")
    first, second = session.agent.prompts()
    assert first.index("Be brief") < first.index("Task one")
    assert "Configured" not in first
    assert second == "Task two"


@pytest.mark.parametrize(
    ("configured", "given", "choice"),
    [
        ({"model": "m3"}, {}, "m2"),
        ({}, {"model": "m3"}, "m2"),
        ({}, {"reasoning_effort": "utmost"}, "low"),
        ({"mode": "plna", "adapter": "claude"}, {}, "default, plan"),
    ],
)
def test_a_setting_that_the_agent_lacks_is_an_error_and_no_turn_runs(
    stage, configured, given, choice
):
    agent = stage.agent(**configured)
    with fails("INVALID_OPTION", choice):
        stage.open(agent, text="say hi", **given)
    assert (agent.prompts(), agent.running()) == ([], [])


def test_an_existing_session_runs_no_turn_on_another_model_unawares(stage):
    session = stage.session({"options": USUAL["options"] | {"model": ["model", ["m1", "old"]]}})
    session("set_config", config_id="model", value="old")
    with fails("INVALID_OPTION", "m3"):
        stage.open(session.agent, session=session.id, model="m3", text="say no")
    session.say("say first")
    session("close")
    session.agent.vary(options=USUAL["options"])
    with fails("INVALID_OPTION", "old", "prompt again"):
        session.say("say no")
    assert session.say("say second")["output"] == "second"
    assert not any("say no" in prompt for prompt in session.agent.prompts())


def test_open_takes_a_title_settings_and_a_goal_that_a_prompt_can_leave_out(stage):
    arguments = {
        "title": "Limits",
        "model": "m2",
        "reasoning_effort": "low",
        "goal": "Keep the API",
    }
    session = stage.open(stage.agent(), text="one", **arguments)
    assert session.opened["outcome"] == "done"
    current = {each["id"]: each["current_value"] for each in session.opened["config_options"]}
    assert current == {"mode": "default", "model": "m2", "reasoning_effort": "low"}
    assert session.row()["title"] == "Limits"
    session.say("two", goal="")
    session.say("three")
    assert ["Keep the API" in text for text in session.agent.prompts()] == [True, False, True]


def test_set_config_lists_the_choices_and_takes_reasoning_effort_for_any_agent(stage):
    options = WITH_EFFORT | {"fast": [None, [False, True]]}
    session = stage.session({"options": options}, approvals="agent")
    with fails("INVALID_OPTION", "model", "effort", "mode"):
        session("set_config", config_id="colour", value="red")
    with fails("INVALID_OPTION", "m1", "m2"):
        session("set_config", config_id="model", value="m3")
    assert session.settings_sent() == []
    session("set_config", config_id="reasoning_effort", value="high")
    listed = session("set_config", config_id="fast", value="true")["config_options"]
    assert session.settings_sent() == [("effort", "high"), ("fast", True)]
    switch = {"id": "fast", "name": "Fast", "category": None, "type": "boolean", "options": []}
    assert listed[-1] == switch | {"current_value": True}


def test_a_pinned_setting_cannot_be_changed_by_a_caller(stage):
    session = stage.session(model="m2", pin=["model"])
    with fails("SETTING_PINNED"):
        session("set_config", config_id="model", value="m1")
    with fails("SETTING_PINNED"):
        stage.open(session.agent, model="m1")


def test_a_revival_prefers_resume_then_load_and_needs_one_of_them(stage):
    session = stage.closed(stage.agent())
    for offered, method in (
        (["load", "resume"], "resume"),
        (["resume"], "resume"),
        (["load"], "load"),
    ):
        session.agent.vary(capabilities=offered)
        session.reconnect()
        assert session.agent.methods()[-1] == f"session/{method}"
        session("close")
    for variant, code in (
        (LOAD_FAILS, "AGENT_ERROR"),
        ({"capabilities": []}, "RESUME_NOT_SUPPORTED"),
    ):
        session.agent.vary(**variant)
        with fails(code):
            session.reconnect()
        assert (session.agent.running(), session.row()["in_use"]) == ([], False)


def test_a_session_that_was_never_prompted_revives_as_a_new_one_under_its_old_id(stage):
    session = stage.session()
    session("close")
    assert session.reconnect()["session"] == session.id
    assert session.agent.methods().count("session/new") == 2
    assert loaded(session.agent) == []


def test_an_agent_that_is_not_logged_in_says_so_and_is_never_authenticated(stage):
    agent = stage.agent({"before": {"new": "fail -32000"}}, adapter="codex")
    with fails("AUTH_REQUIRED", "login"):
        stage.open(agent)
    assert "authenticate" not in agent.methods()
    assert agent.running() == []


def test_an_open_whose_first_prompt_fails_names_the_session_and_leaves_it_idle(stage):
    agent = stage.agent({"before": {"prompt": "fail -32000"}})
    with fails("AUTH_REQUIRED") as raised:
        stage.open(agent, text="say hello")
    (row,) = stage.caller.call("sessions", status="IDLE")["sessions"]
    assert row["session"] in raised.value.message


def test_a_cancelled_open_still_creates_its_session(stage):
    agent = stage.agent({"before": {"new": "gate"}})
    call = stage.caller.start("open", subagent=agent.name, cwd=stage.cwd)
    agent.reached()
    call.cancel()
    assert stage.caller.call("sessions", status="OPENING")["sessions"] == []
    agent.release()
    (row,) = until(lambda: stage.caller.call("sessions", status="IDLE")["sessions"])
    assert row["subagent"] == agent.name


def test_reading_an_idle_closed_session_starts_no_agent(stage):
    session = stage.session()
    session("set_config", config_id="model", value="m2")
    session.say("plan 2; usage 10; title T")
    progress = session("progress")
    stage.let_idle_out(session)
    assert session("status")["config"]["model"] == "m2"
    assert (session("output")["output"], session("progress")) == ("first", progress)
    assert session("cancel") == {"status": "done"}
    with fails("INVALID_OPTION"):
        session("approve", approval_id="ap_1")
    assert len(session.agent.launches()) == 1
    session("close")
    assert session.say("say back")["output"] == "back"


def test_a_sessions_row_has_its_id_times_and_the_start_of_its_last_prompt(stage):
    (stage.lab.project / "part").mkdir()
    session = stage.open(stage.agent({"session_id": "s-1"}, adapter="codex"), cwd="./x/../part/")
    assert session.id == "codex_s-1"
    fresh = session.row()
    assert re.fullmatch(r"\d{4}-\d\d-\d\dT\d\d:\d\d:\d\d\.\d{3}Z", fresh["created_at"])
    assert (fresh["last_at"], fresh["last_prompt"]) == (fresh["created_at"], "")
    session.say("0123456789" * 15)
    (row,) = stage.caller.call("sessions", cwd="part")["sessions"]
    assert (row["cwd"], row["last_prompt"]) == (f"{stage.cwd}/part", "0123456789" * 10)
    assert row["last_at"] > row["created_at"]
    assert stage.caller.call("sessions", status="unheard of")["sessions"] == []


def test_a_missing_directory_is_named(stage):
    with fails(r"\w+", "no-such-folder"):
        stage.open(stage.agent(), cwd="no-such-folder")


def test_an_agent_is_found_on_the_path_of_the_caller_that_opens_it(stage):
    agent = stage.agent()
    folder = stage.lab.root / "second-bin"
    write_program(folder / "only-here", f'exec {agent.program} "$@"')
    stage.lab.configure('[subagents.found]\nadapter = "acp"\npath = "only-here"')
    with fails("AGENT_NOT_FOUND", "only-here"):
        stage.caller.call("open", subagent="found", cwd=stage.cwd)
    second = stage.new_caller(env={"PATH": f"{folder}:{stage.lab.env['PATH']}"})
    assert second.call("open", subagent="found", cwd=stage.cwd, text="say hi")["output"] == "hi"


def test_a_missing_interpreter_fails_with_the_program_its_exit_code_and_stderr(stage):
    program = write_program(stage.lab.bin / "wrapper", "")
    program.write_text("#!/usr/bin/env no-such-node\n")
    agent = stage.agent(path="wrapper")
    with fails("SUBAGENT_EXITED", "no-such-node", "127", "wrapper"):
        stage.open(agent)


def test_the_parent_agents_session_variables_stay_behind(stage):
    parent = {"CLAUDECODE": "1", "CLAUDE_CODE_SESSION_ID": "s", "ANTHROPIC_MODEL": "m", "MINE": "1"}
    session = stage.open(stage.agent(), stage.new_caller(env=parent))
    given = session.agent.launches()[0]["env"]
    assert [name for name in parent if name in given] == ["ANTHROPIC_MODEL", "MINE"]


def test_a_session_folder_of_the_earlier_server_is_imported_and_its_lock_respected(lab):
    stage = Stage(lab)
    agent = stage.agent({"session_id": "old", "replay": ["h1", "h2"]}, adapter="codex")
    native = {"id": "old", "cwd": stage.cwd, "config": {}, "turns": 1, "replay": []}
    (agent.folder / f"session-{b'old'.hex()}.json").write_text(json.dumps(native))
    folder = lab.home / "sessions" / "codex_old"
    folder.mkdir(parents=True)
    when = "2025-01-02T03:04:05.678Z"
    record = {"subagent": agent.name, "cwd": stage.cwd, "role": "", "last_prompt": "before"}
    (folder / "session.json").write_text(json.dumps(record | {"created_at": when, "last_at": when}))
    holder = lab.terminal(command=["cat"])
    (folder / "lock.pid").write_text(str(holder.process.pid))
    session = Session(stage.caller, agent, {"session": "codex_old"})
    assert (session.row()["created_at"], session.row()["in_use"]) == (when, True)
    for refused in (session.reconnect, lambda: session("delete")):
        with fails("SESSION_IN_USE"):
            refused()
    holder.close()
    session.reconnect()
    (replayed,) = session.items("message")
    assert (replayed["data"]["content"][0]["text"], replayed["turn_id"]) == ("h1h2", None)
    assert (session("output")["output"], session.notifications()) == ("", [])
    assert session.say(script({"say": "on"}))["output"] == "on"
    session("close")
    assert (folder / "lock.pid").read_text() == str(holder.process.pid)
