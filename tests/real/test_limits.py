"""Tool lists, nested agents and isolated homes, on the agents that can do them."""

import json

import pytest

from tests.agents.manual import ABILITIES
from tests.real.conversation import Conversation
from tests.real.scripted_model import tools
from tests.real.vendors import VENDORS
from tests.support.lab import ToolError, until

# The tool that reads, the one that runs commands, and the one that starts a nested agent.
NAMES = {
    "codex": (None, "exec_command", "spawn_agent"),
    "claude": ("Read", "Bash", "Agent"),
    "grok": ("read_file", "run_terminal_command", "spawn_subagent"),
    "opencode": ("read", "shell", "subagent"),
    "pi": ("read", "bash", None),
    "gemini": ("read_file", "run_shell_command", "invoke_agent"),
    "copilot": ("view", "bash", "task"),
    "qwen": ("read_file", "run_shell_command", "agent"),
}


def offered(real):
    """The names of the tools in the model's latest request, those in a group too."""
    listed = tools(json.loads(real.model.turns()[-1]))
    listed += [inner for tool in listed for inner in tool.get("tools", ())]
    return {tool.get("function", tool).get("name") for tool in listed}


@pytest.mark.parametrize("adapter", VENDORS)
def test_tools_and_nested_agents_are_withheld_from_the_model(real, adapter):
    reads, runs, nests = NAMES[adapter]
    real.subagent("solo", adapter, nested_agents=False)
    real.subagent("reader", adapter, tools=["Read", "Grep"])
    solo = Conversation(real, "solo")
    solo.play("Hello.")
    assert offered(real) and nests not in offered(real) - {None}
    assert reads is None or {reads, runs} <= offered(real)

    if ABILITIES["`tools`"][adapter] == "yes":
        Conversation(real, "reader", solo.caller).play("Hello.")
        assert reads in offered(real) and runs not in offered(real)
    else:
        with pytest.raises(ToolError, match="cannot apply"):
            Conversation(real, "reader", solo.caller)


@pytest.mark.parametrize(
    "adapter", [name for name, cell in ABILITIES["`isolate`"].items() if cell == "yes"]
)
def test_an_isolated_agent_has_the_login_and_none_of_the_users_servers(real, adapter):
    started = real.root / "server-started"
    server = {"command": "touch", "args": [str(started)]}
    if adapter == "codex":
        config = real.user_home / ".codex/config.toml"
        text = config.read_text().replace('env_key = "SCRIPTED_KEY"', "requires_openai_auth = true")
        config.write_text(f'{text}\n[mcp_servers.mine]\ncommand = "touch"\nargs = ["{started}"]\n')
        real.save(".codex/auth.json", json.dumps({"OPENAI_API_KEY": "LOGIN-MARK"}))
    else:
        del real.env["ANTHROPIC_API_KEY"]
        login = {"accessToken": "LOGIN-MARK", "expiresAt": 2**42, "scopes": ["user:inference"]}
        real.save(".claude/.credentials.json", json.dumps({"claudeAiOauth": login}))
        real.save(".claude.json", json.dumps({"mcpServers": {"mine": server}}))
    real.subagent("apart", adapter, isolate=True)
    real.subagent("usual", adapter)

    apart = Conversation(real, "apart")
    assert apart.play("FIRST-MARK")["output"] == "FIRST-MARK"
    assert "LOGIN-MARK" in real.model.credentials
    apart.call("close")
    apart.play("Again.")
    assert "FIRST-MARK" in real.model.turns()[-1]
    assert not started.exists()
    assert not list(real.user_home.rglob("*.jsonl"))

    Conversation(real, "usual", apart.caller).play("Hello.")
    until(started.exists)
