"""For each real agent: the files and variables that point it at the scripted model, and the
steps that make it run a command, write a file or ask a question.

Each agent is otherwise as installed: nothing here turns on a tool or makes it ask.
"""

import json
from pathlib import Path

INSTALLED = Path(__file__).parents[2] / ".tools" / "agents"
CHOICES = [{"label": "Red", "description": "Warm"}, {"label": "Blue", "description": "Cool"}]
QUESTION = {"question": "Which colour?", "header": "Colour", "options": CHOICES}


def script(*steps):
    """A prompt that the scripted model follows. A string is a step that says it."""
    return "SCRIPT:" + json.dumps([{"say": s} if isinstance(s, str) else s for s in steps])


def call(tool, **arguments):
    return {"tool": tool, "input": arguments}


class Codex:
    name = "codex"
    other_model, efforts = "gpt-6.2-sol", ("low", "high")
    question = call("request_user_input", questions=[QUESTION | {"id": "colour"}])
    plan = call("update_plan", plan=[{"step": "Read", "status": "pending"}])

    def env(self, url):
        return {"SCRIPTED_KEY": "made-up"}

    def files(self, url):
        return {
            ".codex/config.toml": f"""\
model_provider = "scripted"

[model_providers.scripted]
name = "scripted"
base_url = "{url}/v1"
wire_api = "responses"
env_key = "SCRIPTED_KEY"
request_max_retries = 0
stream_max_retries = 0

[analytics]
enabled = false

[features]
plugins = false
"""
        }

    def shell(self, command):
        escalated = {"sandbox_permissions": "require_escalated", "justification": "May I?"}
        return call("exec_command", cmd=command, **escalated)

    def write(self, path, line):
        patch = f"*** Begin Patch\n*** Add File: {path}\n+{line}\n*** End Patch\n"
        return {"tool": "apply_patch", "input": patch}

    def mcp(self, server, tool, /, **arguments):
        return {"tool": tool, "namespace": f"mcp__{server}".replace("-", "_"), "input": arguments}


class Claude:
    name = "claude"
    other_model, efforts = "sonnet", ("low", "high")
    question = call("AskUserQuestion", questions=[QUESTION | {"multiSelect": False}])
    plan = call("TaskCreate", subject="Read", description="Read the code")

    def env(self, url):
        return {
            "ANTHROPIC_BASE_URL": url,
            "ANTHROPIC_API_KEY": "made-up",
            "CLAUDE_CODE_DISABLE_NONESSENTIAL_TRAFFIC": "1",
            "CLAUDE_CODE_MAX_RETRIES": "0",
        }

    def files(self, url):
        return {}

    def shell(self, command):
        return call("Bash", command=command, description="Run it")

    def write(self, path, line):
        return call("Write", file_path=path, content=f"{line}\n")

    def mcp(self, server, tool, /, **arguments):
        return {"tool": f"mcp__{server}__{tool}", "input": arguments}


class Grok:
    name = "grok"
    other_model, efforts = "other", ("low", "high")
    question = call("ask_user_question", questions=[QUESTION])
    plan = call("todo_write", todos=[{"id": "1", "content": "Read", "status": "pending"}])

    def env(self, url):
        return {"XAI_API_KEY": "made-up", "GROK_DISABLE_AUTOUPDATER": "1"}

    def files(self, url):
        models = "".join(
            f"""
[model.{name}]
model = "{name}"
base_url = "{url}/v1"
api_backend = "chat_completions"
env_key = "XAI_API_KEY"
context_window = 200000
reasoning_efforts = [
    {{ id = "low", value = "low", label = "Low" }},
    {{ id = "medium", value = "medium", label = "Medium", default = true }},
    {{ id = "high", value = "high", label = "High" }},
]
"""
            for name in ("scripted", "other")
        )
        return {
            ".grok/config.toml": f"""\
[features]
remote_fetch = false
telemetry = false
turn_summary = false
title_refresh = false

[models]
default = "scripted"
session_summary = "scripted"
max_retries = 1
{models}"""
        }

    def shell(self, command):
        return call("run_terminal_command", command=command, description="Run it")

    def write(self, path, line):
        return call("write", file_path=path, content=f"{line}\n")

    def mcp(self, server, tool, /, **arguments):
        return call("use_tool", tool_name=f"{server}__{tool}", tool_input=arguments)


class OpenCode:
    name = "opencode"
    other_model, efforts = "lab/other", ("low", "high")
    question = call("question", questions=[QUESTION])
    plan = call("todowrite", todos=[{"content": "Read", "status": "pending"}])

    def env(self, url):
        off = ("MODELS_FETCH", "FREE_MODELS", "AUTOUPDATE")
        return {f"OPENCODE_DISABLE_{name}": "1" for name in off}

    def files(self, url):
        model = {
            "limit": {"context": 200000, "output": 8000},
            "variants": [{"id": e, "settings": {"reasoningEffort": e}} for e in self.efforts],
        }
        provider = {
            "package": "aisdk:@ai-sdk/openai-compatible",
            "settings": {"baseURL": f"{url}/v1", "apiKey": "made-up"},
            "models": {"scripted": model, "other": model},
        }
        config = {"model": "lab/scripted", "providers": {"lab": provider}}
        return {".config/opencode/opencode.json": json.dumps(config)}

    def shell(self, command):
        return call("shell", command=command)

    def write(self, path, line):
        return call("write", path=path, content=f"{line}\n")

    def mcp(self, server, tool, /, **arguments):
        owner = f'tools["{server}"]' if "-" in server else f"tools.{server}"
        return call("execute", code=f"return await {owner}.{tool}({json.dumps(arguments)})")


class Pi:
    name = "pi"
    other_model, efforts = "lab/other", ("low", "high")
    question = call("question", question="Which colour?", options=["Red", "Blue"])
    plan = None

    def env(self, url):
        return {"PI_OFFLINE": "1"}

    def files(self, url):
        model = {"reasoning": True, "contextWindow": 200000}
        provider = {
            "baseUrl": f"{url}/v1",
            "api": "openai-completions",
            "apiKey": "made-up",
            "models": [{"id": "scripted", **model}, {"id": "other", **model}],
        }
        settings = {
            "defaultProvider": "lab",
            "defaultModel": "scripted",
            "retry": {"enabled": False},
        }
        return {
            ".pi/agent/models.json": json.dumps({"providers": {"lab": provider}}),
            ".pi/agent/settings.json": json.dumps(settings),
        }

    def shell(self, command):
        return call("bash", command=command)

    def write(self, path, line):
        return call("write", path=path, content=f"{line}\n")

    def mcp(self, server, tool, /, **arguments):
        return {"tool": f"mcp__{server}__{tool}".replace("-", "_"), "input": arguments}


class Gemini:
    name = "gemini"
    other_model, efforts = "gemini-2.5-pro", ()
    question = None
    plan = call("write_todos", todos=[{"description": "Read", "status": "pending"}])

    def env(self, url):
        return {"GEMINI_API_KEY": "made-up", "GOOGLE_GEMINI_BASE_URL": url}

    def files(self, url):
        settings = {
            "security": {"auth": {"selectedType": "gemini-api-key"}},
            "privacy": {"usageStatisticsEnabled": False},
            "model": {"name": "gemini-2.5-flash"},
        }
        return {".gemini/settings.json": json.dumps(settings)}

    def shell(self, command):
        return call("run_shell_command", command=command, description="Run it")

    def write(self, path, line):
        return call("write_file", file_path=path, content=f"{line}\n")

    def mcp(self, server, tool, /, **arguments):
        return {"tool": f"mcp_{server}_{tool}", "input": arguments}


class Copilot:
    name = "copilot"
    other_model, efforts = "lab/other", ()
    question = None
    plan = call("sql", description="Plan", query="INSERT INTO todos (id, title) VALUES (1, 'Read')")

    def env(self, url):
        return {"COPILOT_OFFLINE": "true", "COPILOT_PKG_CACHE_HOME": str(INSTALLED / "copilot")}

    def files(self, url):
        providers = {
            "providers": [{"name": "lab", "baseUrl": f"{url}/v1", "apiKey": "made-up"}],
            "models": [{"id": name, "provider": "lab"} for name in ("scripted", "other")],
        }
        return {
            ".copilot/providers.json": json.dumps(providers),
            ".copilot/settings.json": json.dumps({"model": "lab/scripted"}),
        }

    def shell(self, command):
        return call("bash", command=command, description="Run it")

    def write(self, path, line):
        return call("create", path=path, file_text=f"{line}\n")

    def mcp(self, server, tool, /, **arguments):
        return {"tool": f"{server}-{tool}", "input": arguments}


class Qwen:
    name = "qwen"
    other_model, efforts = "other(openai)", ("low", "high")
    question = call("ask_user_question", questions=[QUESTION])
    plan = call("todo_write", todos=[{"id": "1", "content": "Read", "status": "pending"}])

    def env(self, url):
        return {"SCRIPTED_KEY": "made-up"}

    def files(self, url):
        efforts = {"efforts": ["low", "medium", "high"], "defaultEffort": "medium"}
        model = {
            "baseUrl": f"{url}/v1",
            "envKey": "SCRIPTED_KEY",
            "capabilities": {"reasoning": {"profile": "openai-effort", **efforts}},
        }
        settings = {
            "$version": 4,
            "security": {"auth": {"selectedType": "openai"}},
            "privacy": {"usageStatisticsEnabled": False},
            "model": {"name": "scripted"},
            "modelProviders": {"openai": [model | {"id": name} for name in ("scripted", "other")]},
        }
        return {".qwen/settings.json": json.dumps(settings)}

    def shell(self, command):
        return call("run_shell_command", command=command, description="Run it")

    def write(self, path, line):
        return call("write_file", file_path=whole(path), content=f"{line}\n")

    def mcp(self, server, tool, /, **arguments):
        return call("tool_call", name=f"mcp__{server}__{tool}", arguments=arguments)


def whole(path):
    """For a tool that takes only absolute paths."""
    return path if path.startswith("/") else f"$PROJECT/{path}"


VENDORS = {
    vendor.name: vendor
    for vendor in (Codex(), Claude(), Grok(), OpenCode(), Pi(), Gemini(), Copilot(), Qwen())
}
