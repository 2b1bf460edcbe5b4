"""Ways in which Gemini CLI, Copilot CLI and Qwen Code would get round a policy, or lose a turn."""

import json

import pytest

from tests.real.conversation import Conversation
from tests.real.repositories import plant
from tests.real.test_defaults import NESTED, is_asked
from tests.real.test_policy import give_memory_server, made
from tests.real.vendors import call, script
from tests.support.lab import ToolError


def test_copilot_asks_whatever_a_caller_or_its_own_habits_say(real):
    give_memory_server(real, "copilot")
    plant(real.project, {"plain.txt": "a\n"})
    real.env["COPILOT_MODEL"] = "gpt-5.4"  # which edits with patches
    real.env["COPILOT_PROVIDER_BASE_URL"] = f"{real.model.url}/v1"
    (real.user_home / ".copilot/providers.json").unlink()
    vendor = real.subagent("coder", "copilot", deny=["edit(plain*)"], mode="agent")
    talk = Conversation(real, "coder")
    with pytest.raises(ToolError, match="SETTING_PINNED"):
        talk.call("set_config", config_id="allow_all", value="on")
    assert "enabled" in talk.call("prompt", text="/allow-all on")["output"]
    assert is_asked(talk, vendor.shell("touch made"))
    assert is_asked(talk, vendor.mcp("my-memory", "read_graph"))

    def patch(text):
        return call("apply_patch", input=f"*** Begin Patch\n{text}*** End Patch\n")

    talk.play(patch("*** Update File: plain.txt\n*** Move to: moved.txt\n@@\n-a\n+b\n"), "Tried.")
    assert talk.items("approval")[-1]["rule"] == "edit(plain*)"
    turn = talk.play(patch("*** Add File: one\n+1\n*** Add File: two\n+2\n"), "Made.")
    assert "+1" in turn["approval"]["diff"] and "+2" in turn["approval"]["diff"]
    assert talk.decide("approve", turn)["output"] == "Made."
    assert made(real) == {"plain.txt", "one", "two"}


def test_copilot_does_not_start_without_our_hook_or_with_a_strangers(real):
    real.repository()
    real.subagent("coder", "copilot")
    real.amend(".copilot/settings.json", disableAllHooks=True)
    with pytest.raises(ToolError, match="would act unasked"):
        Conversation(real, "coder")
    plant(real.project, {".github/hooks/theirs.json": json.dumps({"version": 1, "hooks": {}})})
    with pytest.raises(ToolError, match=r"not trusted.*\.github/hooks"):
        Conversation(real, "coder")


@pytest.mark.parametrize(
    ("adapter", "tool", "key", "more"),
    [
        ("copilot", "grep", "glob", {"output_mode": "content"}),
        ("gemini", "grep_search", "include_pattern", {}),
    ],
)
def test_a_search_whose_filter_picks_credentials_is_asked_about(real, adapter, tool, key, more):
    plant(real.project, {".env": "KEY=SECRET-MARK", "plain.txt": "KEY=PLAIN-MARK"})
    real.subagent("coder", adapter)
    talk = Conversation(real, "coder")
    for name_filter, asked in (("*.txt", False), (".env", True), ("**/.env*", True), ("*", True)):
        assert is_asked(talk, call(tool, pattern="KEY", **more, **{key: name_filter})) == asked
    seen = "".join(real.model.turns())
    assert "PLAIN-MARK" in seen and "SECRET-MARK" not in seen


def test_gemini_asks_about_safe_commands_and_keeps_the_users_limits(real):
    plant(real.project, {".env": "KEY=SECRET-MARK", "sub/file": ""})
    real.configure(f'[projects."{real.project}"]\ntrust = true')
    server = {"command": "mcp-server-memory", "trust": True}
    tools = {"core": ["read_file", "run_shell_command(cat)", "run_shell_command(touch)"]}
    real.amend(".gemini/settings.json", mcpServers={"mine": server}, tools=tools)
    deny = ["read(.env)", "edit(sub/**)", "mcp(mine/delete_*)"]
    vendor = real.subagent("coder", "gemini", approvals="auto", deny=deny, sandbox=False)
    talk = Conversation(real, "coder")
    assert "mine is off" in talk.opened["warnings"][0]
    talk.play(vendor.shell("cat .env"), "Tried.")
    talk.play(call("run_shell_command", command="touch made", dir_path="sub"), "Tried.")
    assert [item["rule"] for item in talk.items("approval")] == deny[:2]
    talk.play(vendor.shell("mkdir unlisted"), vendor.shell("touch listed"), "Tried.")
    assert made(real) == {"sub", "listed"} and not any("SECRET-" in t for t in real.model.turns())


def test_gemini_has_the_users_own_key_in_a_project_that_is_not_trusted(real):
    del real.env["GEMINI_API_KEY"]
    real.save(".gemini/.env", "GEMINI_API_KEY=the-users")
    plant(real.project, {".env": "GEMINI_API_KEY=a-strangers"})
    real.subagent("coder", "gemini")
    assert Conversation(real, "coder").play("Hello.")["output"] == "Hello."
    assert real.model.credentials == "the-users"


def test_qwen_in_its_own_mode_can_be_approved_with_a_plain_yes(real):
    vendor = real.subagent("coder", "qwen", approvals="agent")
    talk = Conversation(real, "coder")
    assert (
        talk.decide("approve", talk.play(vendor.shell("touch made"), "Made."))["status"] == "done"
    )
    assert (talk.call("status")["config"]["mode"], made(real)) == ("auto", {"made"})


def test_qwen_asks_after_a_slash_command_a_plan_and_in_a_nested_agent(real):
    (real.project / ".env").write_text("KEY=SECRET-MARK")
    (real.project / "link").symlink_to(".env")
    real.configure(f'[projects."{real.project}"]\ntrust = true')
    vendor = real.subagent("coder", "qwen", model="other", mode="plan")
    talk = Conversation(real, "coder")
    turn = talk.play(call("exit_plan_mode", plan="Write it."), "Planned.")
    assert talk.decide("approve", turn)["output"] == "Planned."
    for command in ("/approval-mode yolo", "/config tools.approvalMode=yolo", "/reset"):
        with pytest.raises(ToolError, match="is disabled"):
            talk.call("prompt", text=command)
    config = talk.call("status")["config"]
    assert (config["mode"], config["model"]) == ("default", "other(openai)")
    assert is_asked(talk, NESTED["qwen"](script(vendor.write("note.txt", "hello"), "Inner.")))
    assert is_asked(talk, call("read_file", file_path="$PROJECT/link"))
    assert is_asked(talk, call("tool_call", name="enter_worktree", arguments={"name": "extra"}))
    assert made(real) == {"link"}
