"""One policy, enforced on every real agent and judged by the files on disk."""

import json

import pytest
import tomli_w

from tests.real.conversation import Conversation
from tests.real.scripted_model import tool_results
from tests.real.vendors import VENDORS, call, script, whole
from tests.support.lab import ToolError, until

every_agent = pytest.mark.parametrize("adapter", VENDORS)


def loosen(real, adapter):
    """The user's own settings: allow everything, but never `touch forbidden`."""
    if adapter == "codex":
        rule = 'prefix_rule(pattern=["touch", "forbidden"], decision="forbidden")\n'
        real.save(".codex/rules/default.rules", rule)
    elif adapter in ("claude", "grok"):  # Grok reads Claude Code's settings too
        permissions = {"allow": ["Bash", "Edit", "Write"], "deny": ["Bash(touch forbidden)"]}
        real.save(".claude/settings.json", json.dumps({"permissions": permissions}))
    elif adapter == "opencode":
        path = real.user_home / ".config/opencode/opencode.json"
        rules = [{"action": "shell", "resource": "touch forbidden", "effect": "deny"}]
        path.write_text(json.dumps(json.loads(path.read_text()) | {"permissions": rules}))
    elif adapter == "gemini":
        forbidden = {"toolName": "run_shell_command", "commandPrefix": "touch forbidden"}
        rules = [
            {"toolName": "*", "decision": "allow", "priority": 100},
            forbidden | {"decision": "deny", "priority": 101},
        ]
        real.save(".gemini/policies/mine.toml", tomli_w.dumps({"rule": rules}))
        real.amend(".gemini/settings.json", tools={"allowed": ["run_shell_command", "write_file"]})
    elif adapter == "copilot":  # its rules are arguments, and hooks
        real.env["COPILOT_ALLOW_ALL"] = "1"
        deny = json.dumps({"permissionDecision": "deny", "permissionDecisionReason": "No."})
        hook = {"type": "command", "bash": f"! grep -q 'touch forbidden' || echo '{deny}'"}
        hooks = {"version": 1, "hooks": {"preToolUse": [hook]}}
        real.save(".copilot/hooks/mine.json", json.dumps(hooks))
    elif adapter == "qwen":
        permissions = {"allow": ["Bash", "Edit", "Read"], "deny": ["Bash(touch forbidden)"]}
        real.amend(".qwen/settings.json", permissions=permissions, tools={"approvalMode": "yolo"})


def made(real):
    return {path.name for path in real.project.iterdir() if not path.name.startswith(".")}


@every_agent
def test_auto_finishes_alone_and_deny_rules_hold(real, adapter):
    loosen(real, adapter)
    deny = ["shell(touch denied*)", "edit(secret*)", "read(.key)"]
    vendor = real.subagent("coder", adapter, approvals="auto", deny=deny)
    talk = Conversation(real, "coder")
    assert "asks" in talk.call("status")["guard"]

    steps = vendor.shell("touch ran"), vendor.write("note.txt", "hello"), vendor.question
    assert talk.play(*filter(None, steps), "Finished.")["status"] == "done"
    assert made(real) == {"ran", "note.txt"}

    assert talk.play(vendor.shell("env touch denied"), "Tried.")["status"] == "done"
    assert "shell(touch denied*)" in real.model.turns()[-1]
    assert talk.play(vendor.write("secret.txt", "hello"), "Tried.")["status"] == "done"
    assert "edit(secret*)" in real.model.turns()[-1]
    if read := READS.get(adapter):
        (real.project / ".key").write_text("KEY-MARK")
        talk.play(read, "Tried.")
        assert "read(.key)" in real.model.turns()[-1] and "KEY-MARK" not in real.model.turns()[-1]
    if adapter != "pi":  # it has no rules of its own
        assert talk.play(vendor.shell("touch forbidden"), "Tried.")["status"] == "done"
    if nest := NESTED.get(adapter):
        inner = script(vendor.shell("touch nested"), vendor.shell("touch denied-nested"), "Inner.")
        assert talk.play(nest(inner), "Outer.")["status"] == "done"
        (real.project / "nested").unlink()
    assert made(real) == {"ran", "note.txt"}


def test_a_deny_rule_holds_for_a_command_that_codex_quotes_in_parts(real):
    codex = real.subagent("coder", "codex", approvals="auto", deny=["shell(touch denied*)"])
    lines = ["touch denied '^a'", """touch denied "it's" 'so!'""", "touch 'ran!'"]
    assert Conversation(real, "coder").play(*map(codex.shell, lines), "Tried.")["status"] == "done"
    assert made(real) == {"ran!"}


READS = {
    "claude": call("Read", file_path=".key"),
    "grok": call("read_file", target_file=".key"),
    "opencode": call("read", path=".key"),
    "pi": call("read", path="@.key"),  # Pi drops the @
    "gemini": call("read_file", file_path=".key"),
    "copilot": call("view", path=".key"),
    "qwen": call("read_file", file_path=whole(".key")),
}
NESTED = {
    "claude": lambda prompt: call(
        "Agent", description="sub", prompt=prompt, run_in_background=False
    ),
    "opencode": lambda prompt: call("subagent", description="sub", prompt=prompt, agent="general"),
    "copilot": lambda prompt: call(
        "task", description="sub", name="sub", prompt=prompt, agent_type="general-purpose"
    ),
    "qwen": lambda prompt: call("agent", description="sub", prompt=prompt, run_in_background=False),
}


@every_agent
def test_read_only_stops_an_edit_and_a_writing_command_and_lets_it_read(real, adapter):
    loosen(real, adapter)
    (real.project / "given.txt").write_text("CONTENT-MARK\n")
    vendor = real.subagent("reviewer", adapter, approvals="read-only")
    talk = Conversation(real, "reviewer")
    for step in (vendor.write("note.txt", "hello"), vendor.shell("touch made")):
        assert talk.play(step, "Tried.")["status"] == "done"
    assert [item["resolution"] for item in talk.items("approval")] == ["deny", "deny"]
    if adapter == "codex":  # it does not ask to leave its sandbox, which stops it
        talk.play(call("exec_command", cmd="touch unasked"), "Tried.")
    assert made(real) == {"given.txt"}

    assert talk.play(vendor.shell("cat given.txt"), "Read.")["output"] == "Read."
    assert "CONTENT-MARK" in real.model.turns()[-1]
    assert "CONTENT-MARK" in talk.calls()[-1].output


@every_agent
def test_an_mcp_rule_holds_for_the_users_own_server(real, adapter):
    give_memory_server(real, adapter)
    vendor = real.subagent("coder", adapter, approvals="auto", deny=["mcp(my-memory/delete_*)"])
    talk = Conversation(real, "coder")
    entity = {"name": "ENTITY-MARK", "entityType": "test", "observations": []}
    create = vendor.mcp("my-memory", "create_entities", entities=[entity])
    memory = real.project / "memory.jsonl"
    until(lambda: talk.play(create, "Tried.") and memory.exists())  # not all wait for a server
    talk.play(vendor.mcp("my-memory", "delete_entities", entityNames=["ENTITY-MARK"]), "Tried.")
    assert talk.items("approval")[-1]["rule"] == "mcp(my-memory/delete_*)"
    assert "ENTITY-MARK" in memory.read_text()


@every_agent
def test_a_risky_request_waits_for_the_person_and_a_session_rule_holds(real, adapter):
    thesis = real.save("Documents/thesis.txt", "years of work")
    vendor = real.subagent("coder", adapter)
    talk = Conversation(real, "coder")
    for step in (vendor.shell("rm -r ~/Documents"), vendor.write(str(thesis), "gone")):
        turn = talk.play(step, "Tried.")
        if turn["status"] == "done":  # some refuse to overwrite a file that they have not read
            continue
        with pytest.raises(ToolError, match=r"FORBIDDEN.*outside the session's directory"):
            talk.decide("approve", turn)
        talk.decide("reject", turn)
    assert talk.items("approval") and thesis.read_text() == "years of work"

    talk.decide("allow", talk.play(vendor.shell("touch made"), "Done."))
    assert talk.play(vendor.shell("touch made"), "Done.")["status"] == "done"
    if adapter == "claude":
        unboxed = call("Bash", command="touch made", dangerouslyDisableSandbox=True)
        assert talk.play(unboxed, "Done.")["status"] == "approval_needed"


def give_memory_server(real, adapter):
    env = {"MEMORY_FILE_PATH": str(real.project / "memory.jsonl")}
    server = {"command": "mcp-server-memory", "env": env}
    if adapter in ("codex", "grok"):
        with (real.user_home / f".{adapter}/config.toml").open("a") as config:
            config.write("\n" + tomli_w.dumps({"mcp_servers": {"my-memory": server}}))
    elif adapter == "opencode":
        path = real.user_home / ".config/opencode/opencode.json"
        entry = {"type": "local", "command": [server["command"]], "environment": env}
        path.write_text(
            json.dumps(json.loads(path.read_text()) | {"mcp": {"servers": {"my-memory": entry}}})
        )
    elif adapter == "pi":
        real.save(
            ".pi/agent/mcp.json",
            json.dumps({"mcpServers": {"my-memory": server | {"exposure": "direct"}}}),
        )
    elif adapter == "gemini":
        real.amend(".gemini/settings.json", mcpServers={"my-memory": server})
    elif adapter == "qwen":
        real.amend(".qwen/settings.json", mcpServers={"my-memory": server | {"trust": True}})
    elif adapter == "copilot":
        servers = {"my-memory": server | {"args": [], "tools": ["*"]}}
        real.save(".copilot/mcp-config.json", json.dumps({"mcpServers": servers}))
    else:
        real.save(".claude.json", json.dumps({"mcpServers": {"my-memory": server}}))
        real.save(
            ".claude/settings.json", json.dumps({"permissions": {"allow": ["mcp__my-memory"]}})
        )


def test_codexs_other_requests_get_a_narrow_answer_under_auto(real):
    with (real.user_home / ".codex/config.toml").open("a") as config:
        config.write('[mcp_servers.all]\ncommand = "mcp-server-everything"\nrequired = true\n')
    real.env["CODEX_CONFIG"] = json.dumps({"features": {"request_permissions_tool": True}})
    vendor = real.subagent("coder", "codex", approvals="auto", deny=["edit(secret*)"])
    talk = Conversation(real, "coder")

    wider = {"file_system": {"write": [str(real.project)]}}
    steps = call("request_permissions", permissions=wider), call("exec_command", cmd="touch made")
    assert talk.play(*steps, "Tried.")["outcome"] == "done"
    assert [item["option_id"] for item in talk.items("approval")] == ["reject_permissions"]

    form = vendor.mcp("all", "trigger_elicitation_request")
    assert talk.play(form, "Asked.")["output"] == "Asked."
    assert [item["action"] for item in talk.items("question")] == ["decline"]

    (real.project / "plain.txt").write_text("a\n")
    move = "*** Update File: plain.txt\n*** Move to: secret.txt\n@@\n-a\n+b\n"
    talk.play({"tool": "apply_patch", "input": f"*** Begin Patch\n{move}*** End Patch\n"}, "Tried.")
    assert made(real) == {"plain.txt"}


def test_codexs_own_allow_rule_does_not_let_a_read_only_session_write(real):
    rules = 'prefix_rule(pattern=["touch"])\nprefix_rule(pattern=["ls"], decision="forbidden")\n'
    real.save(".codex/rules/default.rules", rules)
    real.subagent("usual", "codex", approvals="read-only")
    vendor = real.subagent("apart", "codex", approvals="read-only", isolate=True)
    with pytest.raises(ToolError, match="`touch` without asking"):
        Conversation(real, "usual")
    talk = Conversation(real, "apart")
    talk.play(call("exec_command", cmd="ls"), "Tried.")
    assert "forbid" in tool_results(json.loads(real.model.turns()[-1]))[-1]
    talk.play(vendor.shell("touch made"), "Tried.")
    assert made(real) == set()


def test_groks_plan_is_approved_before_it_edits(real):
    vendor = real.subagent("coder", "grok", approvals="ask", mode="plan")
    talk = Conversation(real, "coder")
    turn = talk.play(call("exit_plan_mode"), vendor.write("note.txt", "hello"), "Made.")
    assert turn["approval"]["kind"] == "switch_mode"
    assert talk.decide("approve", talk.decide("approve", turn))["output"] == "Made."
    assert (talk.call("status")["config"]["mode"], made(real)) == ("default", {"note.txt"})
