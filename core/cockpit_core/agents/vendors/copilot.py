"""GitHub Copilot CLI, which speaks ACP behind a filter of ours."""

import json
import re
import shlex
import sys
from collections.abc import Mapping
from dataclasses import replace
from pathlib import Path

from cockpit_core.agents.asking import (
    asked_kinds,
    asked_reads,
    in_words,
    is_ordinary_read,
    own_tool_names,
)
from cockpit_core.agents.child import Command
from cockpit_core.agents.file_forks import fork_files
from cockpit_core.agents.isolation import users_home
from cockpit_core.agents.kit import filtered, packaged, write_kit
from cockpit_core.agents.own_settings import parse_json, users_file
from cockpit_core.agents.port import Brief, Ending, Listener
from cockpit_core.agents.running_total import turns_share
from cockpit_core.agents.shapes import PERMISSION, notice, selected
from cockpit_core.agents.state import State, StateFolder
from cockpit_core.agents.vendor import Call, Installation, Vendor
from cockpit_core.agents.vendors import copilot_calls
from cockpit_core.agents.vendors.copilot_filter import EVENT, SOCKET_VARIABLE
from cockpit_core.model.calls import FINISHED
from cockpit_core.model.conversations import Origin
from cockpit_core.model.errors import Code, Failure
from cockpit_core.model.loose import Json, as_dict, as_dicts, as_int, as_text, dig

PROJECT_SETTINGS = (
    *(".github/copilot/settings.json", ".github/copilot/settings.local.json"),
    *(".claude/settings.json", ".claude/settings.local.json"),
)

_TOOLS = {
    "shell": ("bash", "read_bash", "stop_bash", "list_bash"),
    "read": ("view",),
    "edit": ("edit", "apply_patch"),
    "write": ("create",),
    "grep": ("grep", "rg"),
    "glob": ("glob",),
    "list": ("glob",),
    "webfetch": ("web_fetch",),
    "websearch": ("web_search",),
    "subagent": ("task", "read_agent", "list_agents", "write_agent"),
    "todo": ("sql",),
}
_INSTRUCTIONS = "COPILOT_CUSTOM_INSTRUCTIONS_DIRS"
_MODES = "https://agentclientprotocol.com/protocol/session-modes#"
_SETTINGS = (
    *("settings.json", "*-config.json", "providers.json", "*.md", "agents", "hooks"),
    *("installed-plugins", "instructions", "skills"),
)
_HOSTS = ("*.githubcopilot.com", "api.github.com")
_HOOK_SECONDS = 2_000_000  # a hook that times out lets the call through, so ours gives up first
_EXIT = re.compile(r"\n?<shellId: \S+ completed with exit code (-?\d{1,9})>\Z")
_REMARKS = {"session.error": "Error", "session.warning": "Warning", "session.info": "Info"}


def copilots_home(env: Mapping[str, str]) -> Path:
    return users_home(env, "COPILOT_HOME", ".copilot")


class Copilot(Vendor):
    name = "copilot"
    title = "Copilot CLI"
    program = "copilot"
    minimum = "1.0.102"
    install = "npm install -g @github/copilot"
    login = (
        "run `copilot login`, or set COPILOT_GITHUB_TOKEN, as a sandbox needs where the login is "
        "in a keychain"
    )
    features = frozenset({"args", "mcp_servers", "nested_agents", "tools"})
    asking_modes = (f"{_MODES}agent", f"{_MODES}plan")
    command_variable = "COPILOT_AGENT_SESSION_ID"
    resume_arguments = ("--resume",)
    deletes_while_open = False
    keeps_files = True
    opening_proves_login = True
    reports_cost = False
    rereads_instructions = True
    sandboxed = True

    def __init__(self, brief: Brief, listener: Listener) -> None:
        if brief.settings.get("mode") in ("agent", "plan", "autopilot"):
            mode = f"{_MODES}{brief.settings['mode']}"
            brief = replace(brief, settings={**brief.settings, "mode": mode})
        super().__init__(brief, listener)
        self._asked_reads = "^"
        self._calls: dict[str, Json] = {}  # our fields for each unfinished call
        self._remarks: list[str] = []  # events that will come again as text of the reply
        self._error: Failure | None = None
        self._totals: dict[str, int] = {}  # its usage is the process's running total
        self._call_tokens = 0

    def command(self, found: Installation) -> Command:
        subagent, env, kits = self.subagent, self._with_role(found.env), self.brief.kits
        args = ["--acp", "--stdio", *subagent.args, *(f"--add-dir={f}" for f in self.folders)]
        if subagent.must_ask:
            self._require_hooks(env)
            self._asked_reads = asked_reads(subagent, env)
            args += ["--plugin-dir", self._asking_plugin()]
        if self.brief.mcp_servers:  # 1.0.102 ignores the stdio servers of session/new
            servers = {each["name"]: _server(each) for each in self.brief.mcp_servers}
            kit = write_kit(kits, {"mcp.json": json.dumps({"mcpServers": servers})})
            args += ["--additional-mcp-config", f"@{kit / 'mcp.json'}"]
        if subagent.tools is not None:
            args += ["--available-tools", *own_tool_names(subagent.tools, _TOOLS), "mcp:*"]
        if not subagent.nested_agents:
            args += ["--excluded-tools", *_TOOLS["subagent"]]
        command = Command((found.program, *args), self.brief.cwd, env)
        manner = "asking" if subagent.must_ask else "plain"
        return filtered(command, kits, "copilot", manner, str(copilots_home(env)))

    def state(self, env: Mapping[str, str]) -> State:
        path = copilots_home(env)
        copies = {"config.json": path / "config.json"}
        folder = StateFolder(path, _SETTINGS, copies, ("session-state/{id}",))
        return State((folder,), r"COPILOT_\w+", _HOSTS, readable=(_unpacked(env),))

    @property
    def takes_instructions(self) -> bool:
        return True

    def session_fields(self) -> Json:
        return {"mcpServers": []}

    def guard(self, mode: str) -> str:
        if self.subagent.must_ask:
            return f"asks for {in_words(asked_kinds(self.subagent))}"
        return "asks for commands and edits, unless `allow_all` is on"

    def terminal(self, found: Installation, native_id: str) -> Command:
        argv = (*super().terminal(found, native_id).argv, *(f"--add-dir={f}" for f in self.folders))
        return Command(argv, self.brief.cwd, self._with_role(found.env))

    async def fork(self, call: Call, origin: Origin, params: Json) -> str:
        return await fork_files(self, origin, {f"cwd: {origin.cwd}\n": f"cwd: {self.brief.cwd}\n"})

    def prompted(self, params: Json) -> None:
        self._error, self._remarks = None, []

    def notification(self, method: str, params: Json, ours: bool) -> bool:
        if method != EVENT:
            return False
        kind, data = as_text(params.get("type")), as_dict(params.get("data"))
        if kind == "tool.execution_start":
            fields = {"tool_name": as_text(data.get("toolName"))}
            if server := as_text(data.get("mcpConfigServerName") or data.get("mcpServerName")):
                fields["mcp_tool"] = f"{server}/{as_text(data.get('mcpToolName'))}"
            self._calls[as_text(data.get("toolCallId"))] = fields
        elif kind == "assistant.usage":
            counts = (as_int(data.get(key)) or 0 for key in ("inputTokens", "outputTokens"))
            self._call_tokens += sum(counts)
            self._error = None  # the model has answered since
        elif kind in _REMARKS:
            self._remark(kind, data, nested=bool(params.get("agentId")))
        return True

    def update(self, update: Json) -> Json | None:
        kind = update.get("sessionUpdate")
        if kind == "usage_update":
            update["call_tokens"], self._call_tokens = self._call_tokens, 0
        elif kind in ("agent_message_chunk", "agent_thought_chunk"):
            text = dig(update, "content", "text")
            if text in self._remarks:
                self._remarks.remove(text)
                return None
            if text == "":
                return None
        if agent := as_text(dig(update, "_meta", "github.com/copilot", "agentId")):
            update["child_session"] = {"id": agent, "title": ""}
        return update

    def tool(self, call: Json) -> None:
        call_id = as_text(call.get("toolCallId"))
        call |= self._calls.get(call_id, {}) | call
        if "tool_name" in call and "rawInput" in call and not _is_own_edit_request(call):
            copilot_calls.describe(call, as_text(call["tool_name"]), self.brief.cwd)
            if "mcp_tool" in call:
                call["mcp_arguments"] = call["rawInput"]
        if as_text(call.get("status")) in FINISHED:
            self._calls.pop(call_id, None)
            output = as_dict(call.pop("rawOutput", None))
            text = as_text(output.get("content") or output.get("message"))
            if ended := _EXIT.search(text):
                text, call["exit_code"] = text[: ended.start()], int(ended[1])
                call["content"] = []
            call["terminal_output"] = text

    def own_answer(self, method: str, params: Json) -> Json | None:
        call = as_dict(params.get("toolCall"))
        if method == PERMISSION and call.get("tool_name") in copilot_calls.READING:
            paths = [as_text(place.get("path")) for place in as_dicts(call.get("locations"))]
            if is_ordinary_read(paths, self.brief, self._asked_reads):
                return selected(params, "allow_once")
        return None

    def with_reason(self, method: str, result: Json, reason: str) -> Json | None:
        is_the_filters = dig(result, "outcome", "optionId") == "reject"
        return result | {"reason": reason} if is_the_filters else None

    def ending(self, result: Json) -> Ending:
        ending = super().ending(result)
        usage, self._call_tokens = turns_share(ending.usage, self._totals), 0
        # In 1.0.102 a turn that the model failed ends as any other.
        error = None if ending.stop_reason == "cancelled" else self._error
        return replace(ending, usage=usage, error=error)

    def _remark(self, kind: str, data: Json, *, nested: bool) -> None:
        words = as_text(data.get("message"))
        self._remarks.append(f"{_REMARKS[kind]}: {words}")
        if kind == "session.error" and not nested:
            self._error = Failure(Code.AGENT_ERROR, f"{self.title} failed: {words:.4000}")
            if data.get("statusCode") == 401 or data.get("errorType") == "authentication":
                self._error = self.not_logged_in(f"{words:.4000}")
        elif data.get("infoType") not in ("file_created", "cancellation"):
            self.listener.on_update(notice("info" if kind == "session.info" else "warning", words))

    def _with_role(self, env: Mapping[str, str]) -> dict[str, str]:
        if not self.instructions:
            return dict(env)
        files = {"role.instructions.md": f"# Your role\n\n{self.instructions}"}
        folders = (env.get(_INSTRUCTIONS), str(write_kit(self.brief.kits, files)))
        return {**env, _INSTRUCTIONS: ",".join(filter(None, folders))}

    def _require_hooks(self, env: Mapping[str, str]) -> None:
        home, here = copilots_home(env), Path(self.brief.cwd)
        root = next((p for p in (here, *here.parents) if (p / ".git").exists()), here)
        files = [home / "settings.json", home / "config.json"]
        files += [folder / name for folder in (here, root) for name in PROJECT_SETTINGS]
        if any(users_file(path, parse_json).get("disableAllHooks") for path in files):
            self.refuse_without_plugin(is_genuine=True)

    def _asking_plugin(self) -> str:
        script = write_kit(self.brief.kits, {"hook.py": packaged("copilot_hook.py")}) / "hook.py"
        python = shlex.join([sys.executable, "-I", "-S", str(script)])
        command = f'{python} "${SOCKET_VARIABLE}" {_HOOK_SECONDS - 1000}'
        hook = {"type": "command", "bash": command, "timeoutSec": _HOOK_SECONDS}
        files = {
            "plugin.json": json.dumps({"name": "subagent-cockpit"}),
            "hooks.json": json.dumps({"version": 1, "hooks": {"preToolUse": [hook]}}),
        }
        return str(write_kit(self.brief.kits, files))


def _is_own_edit_request(call: Json) -> bool:
    return "fileName" in as_dict(call["rawInput"]) and "title" in call and "mcp_tool" not in call


def _server(entry: Json) -> Json:
    env = {each["name"]: each["value"] for each in entry["env"]}
    return {"command": entry["command"], "args": entry["args"], "env": env, "tools": ["*"]}


def _unpacked(env: Mapping[str, str]) -> Path:
    """Where it unpacks 235 MB of itself, which a sandbox would otherwise do again."""
    cache = env.get("COPILOT_PKG_CACHE_HOME") or env.get("COPILOT_CACHE_HOME")
    return Path(cache or users_home(env, "XDG_CACHE_HOME", ".cache") / "copilot", "pkg")
