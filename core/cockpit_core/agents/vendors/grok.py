"""Grok Build, which speaks ACP with many methods of its own."""

import asyncio
import json
import os
import shlex
import sys
from collections.abc import Mapping
from contextlib import suppress
from dataclasses import replace
from pathlib import Path

import json5

from cockpit_core.agents.asking import (
    asked_kinds,
    asked_reads,
    in_words,
    own_tool_names,
    ruled_kinds,
)
from cockpit_core.agents.child import Command
from cockpit_core.agents.isolation import users_home
from cockpit_core.agents.kit import packaged, write_kit
from cockpit_core.agents.port import Brief, Ending, Listener
from cockpit_core.agents.shapes import mark_mcp, retrying
from cockpit_core.agents.state import State, StateFolder
from cockpit_core.agents.vendor import MCP_START_SECONDS, Call, Installation, Vendor
from cockpit_core.agents.vendors import grok_requests
from cockpit_core.config.text_files import read_text
from cockpit_core.model.conversations import Origin
from cockpit_core.model.errors import CockpitError, Failure
from cockpit_core.model.items import Kind
from cockpit_core.model.loose import Json, as_dict, as_dicts, as_int, as_text, dig

_TOOLS = {
    "shell": ("run_terminal_cmd",),
    "read": ("read_file",),
    "edit": ("search_replace",),
    "write": ("write",),
    "grep": ("grep",),
    "glob": ("list_dir",),
    "list": ("list_dir",),
    "webfetch": ("web_fetch",),
    "websearch": ("web_search",),
    "subagent": ("spawn_subagent",),
    "question": ("ask_user_question",),
    "todo": ("todo_write",),
}
# The hook asks about every other tool, so also about one that a later version adds.
_HARMLESS = (
    "ask_user_question",
    "enter_plan_mode",
    "exit_plan_mode",
    "get_command_or_subagent_output",
    "kill_command_or_subagent",
    "scheduler_delete",
    "scheduler_list",
    "search_tool",
    "skill",
    "todo_write",
)
_READING = ("read_file", "grep", "list_dir")
_NESTING = ("spawn_subagent", "workflow", "scheduler_create")
_HOUSEKEEPING_METHODS = (
    "_x.ai/announcements/",
    "_x.ai/mcp",
    "_x.ai/models/",
    "_x.ai/queue/",
    "_x.ai/session/interjection",
    "_x.ai/session/prompt_complete",
    "_x.ai/session/setup",
    "_x.ai/sessions/",
    "_x.ai/settings/",
    "_x.ai/task_",
)
_HOUSEKEEPING_UPDATES = (
    "background_tasks",
    "hook_run_started",
    "interaction_resolved",
    "model_changed",
    "pending_interaction",
    "plugins_changed",
    "response_completed",
    "subagent_progress",
    "task_backgrounded",
    "task_completed",
    "tool_call_delta_chunk",
)
_SUMMARIES = {
    "last_turn_summary": ("turn_summary", "summary"),
    "session_summary_generated": ("session_summary", "session_summary"),
}
_OUTPUTS = (
    ("EditsApplied", "tool_output_for_prompt"),
    ("TodosUpdated", "summary_for_prompt"),
    ("output", "OkayOutput"),
)
_SETTINGS = ("*.toml", "AGENTS.md", "lsp.json", "agents", "hooks", "plugins", "rules", "skills")
_HOSTS = ("api.x.ai", "auth.x.ai", "accounts.x.ai", "cli-chat-proxy.grok.com")
_PLUGIN = "subagent-cockpit"
_HOOK_SECONDS = 5.0


class Grok(Vendor):
    name = "grok"
    title = "Grok"
    program = "grok"
    minimum = "1.0.41"
    install = "npm install -g @xai-official/grok"
    login = "run `grok login`, or set XAI_API_KEY"
    reports_cost = False
    features = frozenset({"args", "mcp_servers", "nested_agents", "tools"})
    command_variable = "GROK_AGENT"
    resume_arguments = ("--resume",)
    opening_proves_login = True
    sandboxed = True

    def __init__(self, brief: Brief, listener: Listener) -> None:
        super().__init__(brief, listener)
        self._windows: dict[str, int | None] = {}  # context size by model
        self._tasks: dict[str, str] = {}  # tool call by background task
        self._plan_written = False
        self._connected = asyncio.Event()
        self._hook_loaded = asyncio.Event()

    def command(self, found: Installation) -> Command:
        args, env = self.subagent.args, found.env
        if self.subagent.must_ask:
            args = tuple(word for word in args if word not in ("--always-approve", "--yolo"))
            args += ("--plugin-dir", self._asking_plugin(env))
        if env.get("GROK_AGENT") == "1":  # we were called from a command of another Grok
            env = {name: value for name, value in env.items() if name != "GROK_AGENT"}
        if "fetch" in ruled_kinds(self.subagent):  # a search that its provider runs is never asked
            env = env | {"GROK_BACKEND_SEARCH": "0"}
        # In 1.0.41 a nested agent does not run our hook, so it would act unasked.
        if self.subagent.must_ask or not self.subagent.nested_agents:
            env = env | {"GROK_SUBAGENTS": "0", "GROK_WORKFLOWS": "0"}
        return Command((found.program, "agent", "--no-leader", *args, "stdio"), self.brief.cwd, env)

    def state(self, env: Mapping[str, str]) -> State:
        path, claudes = users_home(env, "GROK_HOME", ".grok"), users_home(env, "", ".claude")
        copies = {"agent_id": path / "agent_id"}
        folder = StateFolder(path, _SETTINGS, copies, ("sessions/*/{id}",), "auth.json")
        # It obeys Claude Code's rules too, and the rest of those files may hold Claude's keys.
        rules = {str(file): _rules_in(file) for file in claudes.glob("settings*.json")}
        borrowed = (claudes / "CLAUDE.md", claudes / "skills")
        return State((folder,), r"(XAI|GROK)_\w+", _HOSTS, readable=borrowed, files=rules)

    @property
    def takes_instructions(self) -> bool:
        return True

    def session_fields(self) -> Json:
        meta: Json = {"yoloMode": False, "autoMode": False} if self.subagent.must_ask else {}
        # 1.0.41 drops `_meta.rules` when the model changes. A profile's prompt stays.
        profile: Json = {"promptBody": self.instructions} if self.instructions else {}
        if self.subagent.tools is not None:
            # An empty list would mean all of them.
            profile["tools"] = own_tool_names(self.subagent.tools, _TOOLS) or ["todo_write"]
        if profile:
            meta["agentProfile"] = {"name": _PLUGIN, "description": "A subagent"} | profile
        return {"_meta": meta} if meta else {}

    def session_reply(self, result: Json) -> Json:
        self._windows = {
            as_text(model.get("modelId")): as_int(dig(model, "_meta", "totalContextTokens"))
            for model in as_dicts(dig(result, "models", "availableModels"))
        }
        # 1.0.41 lists no modes, yet takes these two through session/set_mode.
        modes = [{"id": "default", "name": "Default"}, {"id": "plan", "name": "Plan"}]
        return {"modes": {"currentModeId": "default", "availableModes": modes}} | result

    async def wait_until_ready(self, call: Call, session_id: str) -> None:
        if self.brief.mcp_servers:  # its first turn does not wait for them
            with suppress(TimeoutError):
                await asyncio.wait_for(self._connected.wait(), MCP_START_SECONDS)
        if not self.subagent.must_ask:
            return
        is_grok = dig(self.hello, "_meta", "grokShell") is True
        reload = {"sessionId": session_id, "action": {"type": "reload"}}
        with suppress(CockpitError, TimeoutError):
            await call("_x.ai/hooks/action", reload)  # 1.0.41 runs a plugin's hooks only after it
            await asyncio.wait_for(self._hook_loaded.wait(), _HOOK_SECONDS)
        if not self._hook_loaded.is_set():
            self.refuse_without_plugin(is_grok)

    def guard(self, mode: str) -> str:
        if self.subagent.must_ask and not self.lacks_plugin:
            return f"asks for {in_words(asked_kinds(self.subagent))}"
        return "asks for edits and most commands, unless its own settings allow them"

    @property
    def steers(self) -> bool:
        return True

    def steering(self, session_id: str, text: str) -> tuple[str, Json]:
        return "_x.ai/interject", {"sessionId": session_id, "text": text}

    def steered(self, result: Json) -> bool:
        return bool(dig(result, "result", "status") == "queued")

    @property
    def delete_method(self) -> str:
        return "_x.ai/session/delete"

    async def fork(self, call: Call, origin: Origin, params: Json) -> str:
        source = {"sourceSessionId": origin.native_id, "sourceCwd": origin.cwd}
        copy = await call("_x.ai/session/fork", source | {"newCwd": self.brief.cwd})
        return as_text(copy.get("newSessionId"))

    def update(self, update: Json) -> Json | None:
        if update.get("sessionUpdate") != "plan":
            return update
        # At the end of a turn, 1.0.41 sends the plan again with the step in progress as completed.
        written, self._plan_written = self._plan_written, False
        return update if written else None

    def tool(self, call: Json) -> None:
        name = as_text(dig(call, "_meta", "x.ai/tool", "name"))
        given, output = as_dict(call.get("rawInput")), as_dict(call.get("rawOutput"))
        if name:
            call["tool_name"] = name
            self._plan_written |= name == "todo_write"
        if title := as_text(call.get("title")):
            call["title"] = title.partition(f" — hook 'plugin/{_PLUGIN}/")[0]
        if name == "use_tool" and as_text(given.get("tool_name")):
            mark_mcp(call, given["tool_name"], given.get("tool_input"))
        elif name == "monitor" and given.get("command"):
            call["kind"] = "execute"
        elif name == "web_search":  # as a "search" it would pass for one of files
            call["kind"] = "fetch"
        for place in as_dicts(call.get("locations")):  # else its diff names the file a second time
            place["path"] = os.path.join(self.brief.cwd, as_text(place.get("path")))
        self.keep_diff(call)
        if output.get("type") == "Bash":
            del call["rawOutput"]  # the text of `content` again, and as a list of byte values
            if call.get("status") == "completed":
                call["exit_code"] = output.get("exit_code")
        elif text := next(filter(None, (as_text(dig(output, *keys)) for keys in _OUTPUTS)), ""):
            call["terminal_output"] = text

    def notification(self, method: str, params: Json, ours: bool) -> bool:
        update = as_dict(params.get("update"))
        if method == "_x.ai/mcp_initialized":
            self._connected.set()
        elif method.startswith("_x.ai/task_"):
            self._background(update)
        if method not in ("_x.ai/session_notification", "_x.ai/session/update"):
            return method.startswith(_HOUSEKEEPING_METHODS)
        kind = as_text(update.get("sessionUpdate"))
        if kind in _HOUSEKEEPING_UPDATES or dig(params, "_meta", "isReplay") or not ours:
            return True
        if kind == "hooks_changed":
            hooks = [hook for hook in as_dicts(update.get("hooks")) if not hook.get("disabled")]
            self.lacks_plugin = self.subagent.must_ask and not any(map(_is_our_hook, hooks))
            if not self.lacks_plugin:
                self._hook_loaded.set()
        elif kind == "turn_completed":
            self.listener.on_working(False)
        elif kind == "retry_state":
            if update.get("type") == "retrying":
                self.listener.on_update(retrying(update.get("reason")))
        elif kind in _SUMMARIES:
            event, key = _SUMMARIES[kind]
            self.listener.on_item(Kind.EVENT, {"event": event, "text": as_text(update.get(key))})
        elif kind == "hook_execution":
            runs = [run for run in as_dicts(update.get("runs")) if not _is_our_hook(run)]
            if runs:
                event_name = update.get("event_name")
                self.listener.on_item(
                    Kind.EVENT, {"event": "hook", "name": event_name, "runs": runs}
                )
        elif kind.startswith("auto_compact_"):
            status = kind.removeprefix("auto_compact_").replace("started", "in_progress")
            self.listener.on_update(
                update | {"sessionUpdate": "compaction_update", "status": status}
            )
        elif kind in ("subagent_spawned", "subagent_finished"):
            self.listener.on_item(Kind.SUBAGENT, update)
        elif update:
            self.listener.on_update(update)
        return bool(update)

    def request(self, method: str, params: Json) -> tuple[str, Json]:
        return grok_requests.in_acp(method, params)

    def reply(self, method: str, params: Json, result: Json) -> Json:
        return grok_requests.reply(method, params, result)

    def with_reason(self, method: str, result: Json, reason: str) -> Json | None:
        if method == grok_requests.PLAN:
            return None
        return result | {"_meta": {"followup_message": reason}}

    def ending(self, result: Json) -> Ending:
        meta = as_dict(result.get("_meta"))
        used = as_int(meta.get("totalTokens"))
        if used is not None and (size := self._windows.get(as_text(meta.get("modelId")))):
            self.listener.on_update({"sessionUpdate": "usage_update", "used": used, "size": size})
        ending = super().ending(result)
        return replace(ending, usage=ending.usage or as_dict(meta.get("usage")) or None)

    def failure(self, method: str, error: Json) -> Failure:
        detail = as_text(error.get("data"))
        if detail.startswith("Unauthorized (401)"):  # 1.0.41 reports it as an internal error
            return self.not_logged_in(detail.partition("\n")[0])
        return super().failure(method, error)

    def _background(self, update: Json) -> None:
        """A call in the background is taken up again, and no standard update ends it."""
        task = as_dict(update.get("task_snapshot"))
        if call_id := as_text(update.get("tool_call_id")):
            self._tasks[as_text(update.get("task_id"))] = call_id
        elif call_id := self._tasks.pop(as_text(task.get("task_id")), ""):
            ended = {"status": "completed", "exit_code": task.get("exit_code")}
            self.listener.on_update(
                {"sessionUpdate": "tool_call_update", "toolCallId": call_id} | ended
            )

    def _asking_plugin(self, env: dict[str, str]) -> str:
        """A hook's "ask" beats safe-command lists, saved grants and allow rules, but no deny."""
        settings = {
            "refused": _NESTING,
            "unasked": _HARMLESS,
            "reading": _READING,
            "asked_reads": asked_reads(self.subagent, env),
        }
        script = {"hook.py": packaged("grok_hook.py"), "settings.json": json.dumps(settings)}
        path = write_kit(self.brief.kits, script) / "hook.py"
        decide = shlex.join([sys.executable, "-I", "-S", str(path)])
        # A hook that fails or times out lets the call through, and the default is 5 s.
        command = f"{decide} || echo {shlex.quote(json.dumps({'decision': 'ask'}))}"
        hook = {"type": "command", "command": command, "timeout": 600}
        hooks = {"PreToolUse": [{"hooks": [hook]}]}
        files = {
            "plugin.json": json.dumps({"name": _PLUGIN}),
            "hooks/hooks.json": json.dumps({"hooks": hooks}),
        }
        return str(write_kit(self.brief.kits, files))


def _rules_in(settings: Path) -> str:
    with suppress(CockpitError, ValueError):
        return json.dumps(
            {"permissions": as_dict(dig(json5.loads(read_text(settings)), "permissions"))}
        )
    return "{}"


def _is_our_hook(run: Json) -> bool:
    return _PLUGIN in as_text(run.get("name")) and dig(run, "status", "status") != "failed"
