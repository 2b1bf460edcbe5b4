"""Codex, through codex-acp."""

import json
import os
import re
import shlex
import tomllib
from collections.abc import Mapping
from dataclasses import replace

import tomli_w

from cockpit_core.agents.asking import ruled_kinds
from cockpit_core.agents.child import Command
from cockpit_core.agents.isolation import IsolatedHome, users_home
from cockpit_core.agents.port import Ask, Ending
from cockpit_core.agents.shapes import retrying, text_of
from cockpit_core.agents.state import State
from cockpit_core.agents.vendor import (
    MCP_START_SECONDS,
    UNGUARDED,
    Installation,
    Vendor,
    json_variable,
    merged,
)
from cockpit_core.agents.vendors.codex_rules import require_no_bypass, without_allows
from cockpit_core.agents.vendors.codex_state import CONVERSATION, CodexFolder
from cockpit_core.model.errors import Code, Failure
from cockpit_core.model.loose import Json, as_dict, as_dicts, as_text, dig
from cockpit_core.model.requests import Option

_GUARDS = {
    "read-only": "asks for edits and for commands that leave its read-only sandbox; "
    "its own allow rules still apply",
    "workspace-write": "asks only to leave the workspace or use the network",
    "agent": f"{UNGUARDED}, in a sandbox",
    "agent-full-access": f"{UNGUARDED}, with no sandbox",
}
# As installed, 0.177 keeps no plan, and asks questions only in plan mode.
_ON_UNLESS_SET = {
    "tools": {"update_plan": {"enabled": True}},
    "features": {"default_mode_request_user_input": True},
    "suppress_unstable_features_warning": True,  # about that feature, which the user did not set
}
_PERMISSIONS_FOR_TURN = "allow_permissions_turn"
# One shell word of several quoted parts, in which nothing is expanded.
_QUOTED_IN_PARTS = re.compile(r"""(?:'[^']*'|"(?:[^"\\$`]|\\["\\])*"){2,}""")

# What an isolated home keeps of the user's config.toml: how to reach the model, and no more.
_KEPT_KEYS = (
    "analytics",
    "chatgpt_base_url",
    "features",
    "forced_chatgpt_workspace_id",
    "forced_login_method",
    "model",
    "model_provider",
    "model_providers",
    "model_reasoning_effort",
    "openai_base_url",
    "service_tier",
    "tools",
)
_EXTENSIONS = ("apps", "hooks", "plugins", "skill_mcp_dependency_install")


class Codex(Vendor):
    name = "codex"
    title = "Codex"
    program = "codex"
    minimum = "0.160.1"
    install = "npm install -g @openai/codex"
    login = "run `codex login`"
    reports_cost = False
    package = "@agentclientprotocol/codex-acp@2.14.1"
    namesake = "codex-acp"  # Zed's, which has a Codex built in and ignores what we set for it
    features = frozenset({"isolate", "mcp_servers", "nested_agents"})
    asking_modes = ("read-only",)
    command_variable = "CODEX_THREAD_ID"
    resume_arguments = ("resume", "--no-daemon")  # a shared server would outlive the visit
    deleted = "archived"
    opening_proves_login = True
    sandboxed = True

    _error: str | None = None  # not None from `systemError` to the end of the turn
    _unreported: tuple[Json, ...] = ()  # it never says how a request for permissions ended

    def command(self, found: Installation) -> Command:
        env = found.env | {"CODEX_PATH": found.program}
        if mode := self.settings().get("mode"):
            env["INITIAL_AGENT_MODE"] = str(mode)
        config = merged(_ON_UNLESS_SET, json_variable(env, "CODEX_CONFIG"))
        if not self.subagent.nested_agents:
            # From 0.145, `features.multi_agent = false` leaves them on.
            config = merged(config, {"agents": {"enabled": False}})
        if "fetch" in ruled_kinds(self.subagent):
            config["web_search"] = "disabled"  # its provider runs it, so it cannot be asked about
        env["CODEX_CONFIG"] = json.dumps(config)
        if self.subagent.isolate:
            original = users_home(env, "CODEX_HOME", ".codex")
            self.home = IsolatedHome(self.brief, self.name, original, "auth.json")
            _copy_settings(self.home)
            env["CODEX_HOME"] = str(self.home.path)
        require_no_bypass(users_home(env, "CODEX_HOME", ".codex"), self.brief)
        return Command((found.acp_adapter,), self.brief.cwd, env)

    def terminal(self, found: Installation, native_id: str) -> Command:
        argv = (found.program, *self.resume_arguments, "--cd", self.brief.cwd, native_id)
        return Command(argv, self.brief.cwd, self.command(found).env)

    def state(self, env: Mapping[str, str]) -> State:
        path = users_home(env, "CODEX_HOME", ".codex")
        settings = ("*.toml", "*.md", "hooks*", "agents", "plugins", "prompts", "rules", "skills")
        copies = {name: path / name for name in ("installation_id", "models_cache.json")}
        folder = CodexFolder(path, settings, copies, CONVERSATION, "auth.json")
        hosts = ("api.openai.com", "auth.openai.com", "chatgpt.com")
        return State((folder,), r"(OPENAI|CODEX)_\w+", hosts)

    def session_fields(self) -> Json:
        fields = super().session_fields()
        if self.brief.mcp_servers:  # else the first turn starts without them
            fields["_meta"] = {"mcpStartupAwaitTimeoutMs": MCP_START_SECONDS * 1000}
        return fields

    def guard(self, mode: str) -> str:
        return _GUARDS.get(mode, UNGUARDED)

    def update(self, update: Json) -> Json | None:
        unreported, self._unreported = self._unreported, ()
        for ending in unreported:
            self.listener.on_update(ending)
        kind = update.get("sessionUpdate")
        if kind == "usage_update":  # one for each call of the model, with all of its tokens
            update["call_tokens"] = update.get("used")
        if kind == "session_info_update" and "title" not in update:
            return self._status(as_dict(dig(update, "_meta", "codex")))
        if self._error is not None and kind == "agent_message_chunk" and "messageId" not in update:
            self._error += as_text(dig(update, "content", "text"))
            return None
        return update

    def tool(self, call: Json) -> None:
        meta, given = as_dict(call.get("_meta")), as_dict(call.get("rawInput"))
        cwd = as_text(given.get("cwd")) or self.brief.cwd
        if script := _unquoted(as_text(given.get("command")), cwd):
            if call.get("title") == given["command"]:
                call["title"] = script
            call["rawInput"] = given | {"command": script}
        if delta := as_text(dig(meta, "terminal_output_delta", "data")):
            call["terminal_output_delta"] = delta
        if (code := dig(meta, "terminal_exit", "exit_code")) is not None:
            call["exit_code"] = code
        if meta.get("is_mcp_tool_call") and "tool" in given:
            call["mcp_tool"] = f"{as_text(given.get('server'))}/{as_text(given['tool'])}"
            call["mcp_arguments"] = given.get("arguments")
        output = as_dict(call.get("rawOutput"))
        blocks = as_dicts(dig(output, "result", "content"))
        if text := text_of(blocks) or as_text(dig(output, "error", "message")):
            call["terminal_output"] = text

    def reply(self, method: str, params: Json, result: Json) -> Json:
        if _asks_for_permissions(params):
            granted = as_text(dig(result, "outcome", "optionId")).startswith("allow")
            update = {
                "sessionUpdate": "tool_call_update",
                "toolCallId": params["toolCall"].get("toolCallId"),
                "status": "completed" if granted else "failed",
            }
            self._unreported += (update,)
        return result

    def plain_option(self, options: tuple[Option, ...]) -> str | None:
        if any(option.option_id == _PERMISSIONS_FOR_TURN for option in options):
            return _PERMISSIONS_FOR_TURN
        return super().plain_option(options)

    def widens_access(self, ask: Ask) -> bool:
        return _asks_for_permissions(ask.params)

    def prompted(self, params: Json) -> None:
        self._error = None

    def ending(self, result: Json) -> Ending:
        ending = super().ending(result)
        error, self._error = self._error, None
        if error is not None and ending.stop_reason != "cancelled":
            # codex-acp 2.13 reports HTTP 400, 429 and 500 as a normal end, with the error as text.
            words = error.strip() or "it gave no reason"
            failure = Failure(Code.AGENT_ERROR, f"Codex could not use its model: {words}")
            return replace(ending, stop_reason=None, error=failure)
        counted = as_dict(dig(result, "_meta", "quota", "token_count"))
        return replace(ending, usage=ending.usage or counted or None)

    def _status(self, meta: Json) -> Json | None:
        status = dig(meta, "threadStatus", "type")
        if status == "systemError":
            self._error = self._error or ""
        if status in ("active", "idle", "systemError"):
            self.listener.on_working(status == "active")
        if dig(meta, "error", "willRetry"):
            return retrying(dig(meta, "error", "message"))
        return None


def _unquoted(command: str, cwd: str) -> str:
    """The script of `bash -lc SCRIPT`, where codex-acp 2.14 has left it quoted. Otherwise "".

    It does that when the quoting has several parts, as for `grep '^a'` or `echo "it's $1"`. Rules
    would take the whole script for the name of a program. If there is such a file it may be either,
    and an agent can make one, so rules are given both.
    """
    if not _QUOTED_IN_PARTS.fullmatch(command):
        return ""
    (script,) = shlex.split(command)
    return f"{command}\n{script}" if os.path.lexists(os.path.join(cwd, script)) else script


def _asks_for_permissions(params: Json) -> bool:
    offered = [option.get("optionId") for option in as_dicts(params.get("options"))]
    return "toolCall" in params and _PERMISSIONS_FOR_TURN in offered


def _copy_settings(home: IsolatedHome) -> None:
    theirs = home.read_original("config.toml", tomllib.loads)
    config = {key: theirs[key] for key in _KEPT_KEYS if key in theirs}
    config["features"] = as_dict(config.get("features")) | dict.fromkeys(_EXTENSIONS, False)
    home.write("config.toml", tomli_w.dumps(config | {"check_for_update_on_startup": False}))
    home.mirror("rules/*.rules", without_allows)  # what the user forbids stays forbidden
    home.login.sync()
