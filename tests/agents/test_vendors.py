"""What is particular to each vendor, as far as it can be seen without the real program."""

import json
from contextlib import nullcontext
from pathlib import Path

import pytest

from cockpit_core.agents.catalog import ADAPTERS
from cockpit_core.agents.vendor import Installation
from cockpit_core.agents.vendors import opencode
from cockpit_core.model.calls import ToolCall
from cockpit_core.model.errors import CockpitError, Code
from cockpit_core.model.requests import Option
from tests.agents.recorder import Recorder, brief
from tests.agents.replay import Wire, read_trace, replay
from tests.agents.running import in_loop, running
from tests.support.scripted import Scripted


def vendor(adapter, **fields):
    return ADAPTERS[adapter](brief(adapter, **fields), Recorder())


def environment(adapter, home, env, **subagent):
    found = Installation("/bin/agent", (9,), "/bin/adapter", env)
    return vendor(adapter, home=home, subagent=subagent).command(found).env


@pytest.mark.parametrize(
    ("adapter", "wanted", "used"),
    [
        ("codex", "agent-full-access", "read-only"),
        ("claude", "bypassPermissions", "default"),
        ("claude", "plan", "plan"),
        ("antigravity", "auto", "default"),
    ],
)
def test_a_policy_overrides_a_mode_that_would_not_ask_and_says_so(adapter, wanted, used):
    guarded = vendor(adapter, settings={"mode": wanted})
    assert guarded.settings() == {"mode": used}
    assert len(guarded.warnings()) == (wanted != used)
    free = vendor(adapter, settings={"mode": wanted}, subagent={"approvals": "agent"})
    assert free.settings() == {"mode": wanted}


@pytest.mark.parametrize("adapter", ["grok", "opencode"])
@in_loop
async def test_another_program_in_a_vendors_place_is_not_passed_off_as_guarded(lab, adapter):
    program = Scripted(lab.root / "agent").program
    async with running(lab, program, adapter, subagent={"approvals": "ask"}) as session:
        assert session.agent.guard() == vendor(adapter, subagent={"approvals": "agent"}).guard("")
        assert "may act unasked" in session.agent.warnings[0]


@pytest.mark.parametrize(
    ("adapter", "key", "value"),
    [("codex", "tools", ("Read",)), ("pi", "isolate", True), ("acp", "nested_agents", False)],
)
@in_loop
async def test_a_restriction_that_a_vendor_cannot_apply_starts_nothing(lab, adapter, key, value):
    agent = Scripted(lab.root / "agent")
    with pytest.raises(CockpitError, match=f"`{key}`, which the {adapter} adapter cannot apply"):
        async with running(lab, agent.program, adapter, subagent={key: value}):
            pass
    assert agent.launches() == []


@pytest.mark.parametrize(
    ("allowed", "subagent", "named"),
    [
        (["git", "push"], {"deny": ("shell(git push *)",)}, "git push"),
        (["git"], {"deny": ("shell(git push *)",), "approvals": "auto"}, "git push"),
        (["npm", "test"], {"approvals": "read-only"}, "read-only"),
        (["npm", "test"], {"deny": ("shell(git push *)", "read(.env)")}, None),
        (["git", "status"], {"approvals": "read-only"}, None),
        (["git", "push"], {"approvals": "read-only", "isolate": True}, None),
        (["git", "push"], {}, None),
    ],
)
def test_codex_is_refused_where_its_own_rule_would_beat_ours(tmp_path, allowed, subagent, named):
    (path := tmp_path / ".codex/rules/default.rules").parent.mkdir(parents=True)
    path.write_text(f'prefix_rule(pattern={allowed}, decision="allow")')
    refusal = pytest.raises(CockpitError, match=f"default.rules.*so .*{named}.*isolate")
    with refusal if named else nullcontext():
        assert environment("codex", tmp_path / "home", {"HOME": str(tmp_path)}, **subagent)


def test_claudes_retries_are_shown():
    wire = Wire("claude").open()
    message = {"type": "system", "subtype": "api_retry", "error": "rate_limit"}
    wire.hear({"method": "_claude/sdkMessage", "params": {"message": message}})
    assert [item.data["description"] for item in wire.recorder.items()] == ["rate_limit"]


def test_claude_is_followed_into_a_conversation_that_it_begins_by_itself():
    wire = Wire("claude").open()
    for name in (first := "s", "next", "next", "--option"):
        message = {"type": "system", "subtype": "init", "session_id": name}
        params = {"sessionId": first, "message": message}
        wire.hear({"method": "_claude/sdkMessage", "params": params})
    assert wire.recorder.conversations == ["next"]


def test_what_a_vendor_can_apply_only_in_part_is_a_warning():
    subagent = {"tools": ("Agent(a)",), "args": ("-v",)}
    assert "`args` has no effect" in vendor("codex", subagent=subagent).warnings()[0]
    claude = vendor("claude", subagent=subagent)
    assert claude.session_fields()["_meta"]["claudeCode"]["options"]["tools"] == ["Agent"]
    scoped, dropped = claude.warnings()
    assert "all of Agent" in scoped and "-v" in dropped


def test_a_flag_that_claude_is_given_twice_keeps_its_last_value_and_warns_of_the_other():
    claude = vendor("claude", subagent={"args": ("--add-dir", "a", "--add-dir=b", "--debug")})
    flags = claude.session_fields()["_meta"]["claudeCode"]["options"]["extraArgs"]
    assert flags == {"add-dir": "b", "debug": None}
    (dropped,) = claude.warnings()
    assert "--add-dir a is dropped" in dropped


def test_an_empty_variable_counts_as_no_inline_config(tmp_path):
    env = environment("codex", tmp_path, {"CODEX_CONFIG": ""}, nested_agents=False)
    assert json.loads(env["CODEX_CONFIG"])["agents"] == {"enabled": False}


def test_plan_tools_are_on_unless_the_user_turns_them_off_for_the_process(tmp_path):
    theirs = {"CODEX_CONFIG": "{tools: {view_image: false}, features: {plugins: false}}"}
    config = json.loads(environment("codex", tmp_path, theirs)["CODEX_CONFIG"])
    assert config["tools"] == {"view_image": False, "update_plan": {"enabled": True}}
    assert config["features"]["plugins"] is False
    theirs = {"CODEX_CONFIG": "{tools: {update_plan: {enabled: false}}}"}
    config = json.loads(environment("codex", tmp_path, theirs)["CODEX_CONFIG"])
    assert config["tools"] == {"update_plan": {"enabled": False}}
    name = "CLAUDE_CODE_ENABLE_TODO_TOOLS"
    assert environment("claude", tmp_path, {})[name] == "1"
    assert environment("claude", tmp_path, {name: "0"})[name] == "0"


@pytest.mark.parametrize(("tools", "plans"), [(["TaskCreate"], 0), (["TodoWrite"], 1)])
def test_claudes_call_of_a_plan_tool_that_it_lacks_is_no_plan(tools, plans):
    wire, todos = Wire("claude").open(), [{"content": "Read", "status": "pending"}]
    block = {"type": "tool_use", "name": "TodoWrite", "input": {"todos": todos}}
    for message in (
        {"type": "system", "subtype": "init", "tools": tools},
        {"type": "assistant", "message": {"content": [block]}},
    ):
        wire.hear({"method": "_claude/sdkMessage", "params": {"message": message}})
    update = {"sessionUpdate": "plan", "entries": todos}
    wire.hear({"method": "session/update", "params": {"update": update}})
    assert [item.kind for item in wire.recorder.items()] == ["plan"] * plans


@pytest.mark.parametrize(
    ("adapter", "hello"),
    [("grok", {"_meta": {"grokShell": True}}), ("opencode", {"agentInfo": {"name": "OpenCode"}})],
)
@in_loop
async def test_an_agent_that_does_not_load_our_plugin_is_refused(lab, monkeypatch, adapter, hello):
    monkeypatch.setattr(opencode, "MCP_START_SECONDS", -1)
    program = Scripted(lab.root / "agent", replies={"initialize": hello}).program
    with pytest.raises(CockpitError, match="would act unasked"):
        async with running(lab, program, adapter, subagent={"approvals": "ask"}):
            pass


def test_the_users_own_inline_config_is_added_to_and_a_broken_one_is_named(tmp_path):
    theirs = {"OPENCODE_CONFIG_CONTENT": '{permissions: [{action: "shell"}], /* mine */ a: 1,}'}
    merged = environment("opencode", tmp_path, theirs, nested_agents=False)
    config = json.loads(merged["OPENCODE_CONFIG_CONTENT"])
    assert [rule["action"] for rule in config["permissions"]] == ["shell", "subagent"]
    assert config["a"] == 1
    with pytest.raises(CockpitError, match="CODEX_CONFIG") as raised:
        environment("codex", tmp_path, {"CODEX_CONFIG": "[1"}, nested_agents=False)
    assert raised.value.code is Code.CONFIG_INVALID


def test_codexs_isolated_home_has_the_users_present_rules_but_none_that_allows(tmp_path):
    def forbidding(name):
        return f"""prefix_rule(pattern=["{name}"], decision='forbidden')\n"""

    rules = tmp_path / ".codex" / "rules"
    rules.mkdir(parents=True)
    for name in ("kept", "removed"):
        (rules / f"{name}.rules").write_text(f"{forbidding(name)}prefix_rule(['git'])")

    def copies():
        env = environment("codex", tmp_path / "home", {"HOME": str(tmp_path)}, isolate=True)
        return {path.read_text() for path in Path(env["CODEX_HOME"], "rules").iterdir()}

    assert copies() == {forbidding("kept"), forbidding("removed")}
    (rules / "removed.rules").unlink()
    assert copies() == {forbidding("kept")}


@pytest.mark.parametrize(
    ("adapter", "name"), [("codex", ".codex/config.toml"), ("claude", ".claude/settings.json")]
)
def test_an_isolated_home_takes_an_empty_config_and_names_a_broken_one(tmp_path, adapter, name):
    (path := tmp_path / name).parent.mkdir()
    path.write_text("\n")
    environment(adapter, tmp_path / "home", {"HOME": str(tmp_path)}, isolate=True)
    path.write_text("[1")
    with pytest.raises(CockpitError, match=f"{name}.*Correct it"):
        environment(adapter, tmp_path / "home", {"HOME": str(tmp_path)}, isolate=True)


@pytest.mark.parametrize(
    ("sent", "script"),
    [
        ("""'git push; grep ''^a'""", "git push; grep ^a"),
        (r'''"touch \"a'b\" 'c"'!'"'"''', """touch "a'b" 'c!'"""),
        ("""'my ''program'""", "'my ''program'\nmy program"),  # that file exists, so both
        (""""echo '$(touch x)'"'y\'""", None),  # unquoted, it would look harmless
        ("""'ls' '-l'""", None),
    ],
)
def test_a_script_that_codex_acp_left_quoted_is_unquoted_and_nothing_else(tmp_path, sent, script):
    (tmp_path / "my program").touch()
    data = {"title": sent, "rawInput": {"command": sent, "cwd": str(tmp_path)}}
    vendor("codex").tool(data)
    assert ToolCall.of(data).command == data["title"] == (script or sent)


def test_only_codexs_request_for_permissions_widens_access_and_it_has_a_plain_yes():
    seen = set()
    for name in ("codex-approvals", "codex-mcp", "codex-plan"):
        recorder, wires = replay(name, read_trace(name))
        for ask in (ask for ask in recorder.asks if ask.type == "approval"):
            options = tuple(
                Option(o["optionId"], o["name"], o["kind"]) for o in ask.params["options"]
            )
            seen.add((wires[0].vendor.plain_option(options), wires[0].vendor.widens_access(ask)))
    assert seen == {("allow_once", False), ("allow_permissions_turn", True)}


@pytest.mark.parametrize(
    ("content", "answers", "notes"),
    [
        (
            {"question_0": "Red", "question_1": ["Red", "Blue"]},
            {"A?": ["Red"], "B?": ["Red", "Blue"]},
            None,
        ),
        ({"question_0_custom": "Green"}, {"A?": ["Other"]}, {"A?": {"notes": "Green"}}),
        ({"question_0": "Green"}, {"A?": ["Other"]}, {"A?": {"notes": "Green"}}),
        ({}, None, None),
    ],
)
def test_groks_questions_are_a_form_and_its_answers_go_back_in_its_shape(content, answers, notes):
    wire, options = Wire("grok").open(), [{"label": "Red"}, {"label": "Blue"}]
    questions = [
        {"question": "A?", "options": options},
        {"question": "B?", "options": options, "multiSelect": True},
    ]
    wire.hear(
        {
            "id": 1,
            "method": "_x.ai/ask_user_question",
            "params": {"sessionId": "s", "questions": questions},
        }
    )
    (ask,) = wire.recorder.asks
    assert ask.params["requestedSchema"]["properties"]["question_1"]["type"] == "array"
    wire.reader.reply(ask, {"action": "accept", "content": content})
    result = wire.written[-1]["result"]
    assert result["outcome"] == ("accepted" if answers else "cancelled")
    assert (result.get("answers"), result.get("annotations")) == (answers, notes)


@pytest.mark.parametrize(("choice", "outcome"), [("allow", "approved"), ("reject", "cancelled")])
def test_groks_plan_is_an_approval(choice, outcome):
    wire = Wire("grok").open()
    wire.hear({"id": 1, "method": "_x.ai/exit_plan_mode", "params": {"planContent": "1. Do it"}})
    (ask,) = wire.recorder.asks
    assert ToolCall.of(ask.params["toolCall"]).plan == "1. Do it"
    wire.reader.reply(ask, {"outcome": {"outcome": "selected", "optionId": choice}})
    assert wire.written[-1]["result"] == {"outcome": outcome}


@pytest.mark.parametrize(
    ("code", "tool", "arguments"),
    [
        ("return await tools.mem.read()", "mem/read", {}),
        (
            """tools["my-mem"].find({q: 'a: b', "n": [1]});""",
            "my-mem/find",
            {"q": "a: b", "n": [1]},
        ),
        ("await tools.mem.read({}); await tools.mem.wipe({})", None, None),
        ("return await tools.mem.read({q: await tools.mem.wipe({})})", None, None),
        ("return await tools.mem.read({q: `${tools.mem.wipe({})}`})", None, None),
    ],
)
def test_an_opencode_script_is_an_mcp_call_only_if_it_can_hide_nothing(code, tool, arguments):
    wire = Wire("opencode", subagent={"deny": ("mcp(mem/wipe)",)}).open()
    params = {"toolCall": {"rawInput": {"code": code}}}
    wire.hear({"id": 1, "method": "session/request_permission", "params": params})
    (ask,) = wire.recorder.asks
    call = ask.params["toolCall"]
    assert (call.get("mcp_tool"), call.get("mcp_arguments")) == (tool, arguments)
    assert wire.vendor.widens_access(ask) == (tool is None)


def test_an_opencode_command_is_judged_in_the_directory_where_it_runs():
    call = {"kind": "execute", "locations": [{"path": "/up"}], "rawInput": {"workdir": ".."}}
    vendor("opencode").tool(call)
    assert (ToolCall.of(call).cwd, ToolCall.of(call).paths) == ("/up", ())


def test_pi_is_aborted_again_when_a_cancel_came_before_its_run():
    wire = Wire("pi")
    wire.prompt()
    wire.send({"method": "session/cancel"})
    wire.hear({"type": "agent_start"})
    assert [command["type"] for command in wire.written].count("abort") == 2


def test_text_that_misses_pis_run_is_taken_back_from_its_queue():
    wire = Wire("pi")
    wire.prompt()
    wire.request("_session/steering", prompt=[{"type": "text", "text": "late"}])
    steer = wire.written[-1]
    wire.hear({"type": "agent_settled"})
    wire.hear({"type": "response", "id": steer["id"], "success": True})
    assert wire.written[-1]["type"] == "clear_queue"
    assert not wire.vendor.steered(wire.settled[-1]["result"])


def test_opencode_with_no_provider_is_not_logged_in():
    (error,) = [
        message["error"] for _, message in read_trace("opencode-no-login") if "error" in message
    ]
    assert vendor("opencode").failure("session/new", error).code is Code.AUTH_REQUIRED
