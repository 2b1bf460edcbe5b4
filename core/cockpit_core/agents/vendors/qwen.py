"""Qwen Code, which speaks ACP and takes our rules as system settings for its process."""

import json
import re
import sys
from collections.abc import Mapping
from contextlib import suppress
from dataclasses import replace
from pathlib import Path

from cockpit_core.agents import forms
from cockpit_core.agents.asking import (
    SECRET_FILES,
    asked_kinds,
    in_words,
    own_tool_names,
    ruled_kinds,
)
from cockpit_core.agents.child import Command
from cockpit_core.agents.file_forks import fork_files
from cockpit_core.agents.isolation import users_home
from cockpit_core.agents.kit import write_kit
from cockpit_core.agents.own_settings import parse_json, users_file
from cockpit_core.agents.port import Brief, Ending, Listener
from cockpit_core.agents.shapes import PERMISSION, QUESTION, mark_mcp, notice, selected
from cockpit_core.agents.state import ANY_PROVIDER, PROVIDER_HOSTS, State, StateFolder
from cockpit_core.agents.vendor import UNGUARDED, Call, Installation, Vendor, merged
from cockpit_core.model.calls import FINISHED
from cockpit_core.model.conversations import Origin
from cockpit_core.model.errors import CockpitError, Failure
from cockpit_core.model.loose import Json, as_dict, as_dicts, as_int, as_list, as_text, dig
from cockpit_core.model.requests import Option
from cockpit_core.model.sessions import Setting
from cockpit_core.policy.places import CREDENTIALS

_TOOLS = {
    "shell": ("run_shell_command", "monitor"),
    "read": ("read_file", "zoom_image"),
    "edit": ("edit", "notebook_edit"),
    "write": ("write_file",),
    "grep": ("grep_search",),
    "glob": ("glob",),
    "list": ("list_directory",),
    "webfetch": ("web_fetch",),
    "websearch": ("web_search",),
    "subagent": ("agent", "workflow", "list_agents", "send_message"),
    "question": ("ask_user_question",),
    "todo": ("todo_write",),
    "skill": ("skill",),
    "worktree": ("enter_worktree", "exit_worktree"),
}
# An ask rule beats the user's allow rules, and yields to their deny rules.
_ASK_RULES = (
    *("Bash", "monitor", "Edit", "web_fetch", "web_search", "mcp__*", "read_mcp_resource"),
    *("enter_worktree", "exit_worktree", "cron_create", "workflow"),
)
_LOOSENING_COMMANDS = ("approval-mode", "config", "directory", "extensions", "import-config")
_OWN_SETTINGS: Json = {
    # After each turn these call the model and write files, with no word of it over ACP.
    "memory": dict.fromkeys(
        ("enableManagedAutoMemory", "enableManagedAutoDream", "enableAutoSkill"), False
    ),
    "ui": {"enableFollowupSuggestions": False},  # each is a hidden request with the whole context
    "agents": {"crossSessionMessaging": False},  # any other process could prompt it
}
_SETTINGS = (
    *("settings.json", ".env", "*.md", "agents", "commands", "rules", "skills", "output-styles"),
    "mcpApprovals.json",
)
_CONVERSATION = (
    *("projects/*/chats/{id}*", "projects/*/subagents/{id}", "file-history/{id}"),
    "todos/{id}.json",
)
_HOSTS = ("*.aliyuncs.com", "chat.qwen.ai", "portal.qwen.ai", *PROVIDER_HOSTS)
_SYSTEM_SETTINGS = "QWEN_CODE_SYSTEM_SETTINGS_PATH"
_START_TURN = "_qwencode/start_turn"  # of its own, as when a background command has ended
_PROVIDERS = "qwen/status/workspace/providers"
_MCP_TITLE = re.compile(r"(\S+) \((.+) MCP Server\)")
_LONGEST_ARGUMENT = 100_000  # bytes; Linux takes 128 KiB


def qwens_home(env: Mapping[str, str]) -> Path:
    return users_home(env, "QWEN_HOME", ".qwen")


def with_settings(env: Mapping[str, str], kits: Path, settings: Json) -> dict[str, str]:
    """An environment in which it has these above all others, beside the machine's own."""
    usual = (
        "/Library/Application Support/QwenCode" if sys.platform == "darwin" else "/etc/qwen-code"
    )
    path = Path(env.get(_SYSTEM_SETTINGS) or Path(usual, "settings.json"))
    before = users_file(path, parse_json)
    after = merged(before, settings)
    for table, key in (("permissions", "ask"), ("tools", "disabled")):
        if added := dig(settings, table, key):
            after[table] = after[table] | {key: [*as_list(dig(before, table, key)), *added]}
    ours = write_kit(kits, {"settings.json": json.dumps(after)}) / "settings.json"
    defaults = {"QWEN_CODE_SYSTEM_DEFAULTS_PATH": str(path.with_name("system-defaults.json"))}
    return {**defaults, **env, _SYSTEM_SETTINGS: str(ours)}


class Qwen(Vendor):
    name = "qwen"
    title = "Qwen Code"
    program = "qwen"
    minimum = "0.24.4"
    install = "npm install -g @qwen-code/qwen-code"
    login = "run `qwen` by itself once and type /auth, or set your provider's API key"
    features = frozenset({"args", "mcp_servers", "nested_agents", "tools"})
    asking_modes = ("default", "plan")
    command_variable = "QWEN_CODE"
    resume_arguments = ("--resume",)
    writing_commands = (
        *("init", "export", "summary", "remember", "curator", "insight", "language"),
        "update",
    )
    deletes_while_open = False
    keeps_files = True  # its `deleteSession` finds only those of the directory where it runs
    opening_proves_login = True
    reports_cost = False
    rereads_instructions = True
    sandboxed = True

    def __init__(self, brief: Brief, listener: Listener) -> None:
        super().__init__(brief, listener)
        self._models: list[str] = []
        self._blind: list[str] = []  # the models for which it would drop an image
        self._has_vision_model = False  # one that describes images to the others
        self._mcp_tools: dict[str, str] = {}  # "server/tool" by unfinished call
        self._usage: dict[str, int] = {}  # of this turn
        self._call_tokens = 0

    def command(self, found: Installation) -> Command:
        # Otherwise two more Node processes stay beside it, only to start it.
        env = {"QWEN_CODE_NO_RELAUNCH": "true"} | found.env
        args = ["--acp", *self.subagent.args]
        # After its own /clear, /reset or /new it goes on under an id that it does not tell.
        disabled = ("clear", *(_LOOSENING_COMMANDS if self.subagent.must_ask else ()))
        args.append(f"--disabled-slash-commands={','.join(disabled)}")
        args += self._context_arguments()
        env = with_settings(env, self.brief.kits, self._settings(env))
        return Command((found.program, *args), self.brief.cwd, env)

    def state(self, env: Mapping[str, str]) -> State:
        folder = StateFolder(qwens_home(env), _SETTINGS, {}, _CONVERSATION, "oauth_creds.json")
        return State((folder,), rf"{ANY_PROVIDER}|QWEN_\w+", _HOSTS)

    @property
    def takes_instructions(self) -> bool:
        return True

    def session_reply(self, result: Json) -> Json:
        models = as_dicts(dig(result, "models", "availableModels"))
        self._models = [as_text(model.get("modelId")) for model in models]
        return result

    async def wait_until_ready(self, call: Call, session_id: str) -> None:
        with suppress(CockpitError):
            providers = as_dicts((await call(_PROVIDERS, {})).get("providers"))
            models = [model for each in providers for model in as_dicts(each.get("models"))]
            seeing = {as_text(m.get("baseUrl")) for m in models if dig(m, "modalities", "image")}
            self._blind = [
                as_text(model.get("modelId"))
                for model in models
                if "modalities" in model and as_text(model.get("baseUrl")) not in seeing
            ]

    def takes_images(self, model: str) -> bool:
        """0.24.4 takes them for any model, and has one that sees describe them to one that cannot.

        Where there is none at the same address or in its settings, it drops them without a word.
        """
        return super().takes_images(model) and (self._has_vision_model or model not in self._blind)

    def settings(self) -> dict[str, Setting]:
        """A model may be named as in its settings, with no `(provider)` after it."""
        settings = super().settings()
        named = rf"(\$runtime\|[^|]*\|)?{re.escape(str(settings.get('model')))}\([\w-]+\)"
        meant = [model for model in self._models if re.fullmatch(named, model)]
        return settings | {"model": meant[0]} if len(meant) == 1 else settings

    def guard(self, mode: str) -> str:
        if mode not in self.asking_modes:
            return UNGUARDED
        if self.subagent.must_ask:
            return f"asks for {in_words(asked_kinds(self.subagent))}"
        return "asks for edits and most commands, unless its own settings allow them"

    def terminal(self, found: Installation, native_id: str) -> Command:
        command = super().terminal(found, native_id)
        return replace(command, argv=(*command.argv, *self._context_arguments()))

    async def fork(self, call: Call, origin: Origin, params: Json) -> str:
        return await fork_files(self, origin, {_folder_of(origin.cwd): _folder_of(self.brief.cwd)})

    def prompted(self, params: Json) -> None:
        self._usage, self._call_tokens = {}, 0

    def notification(self, method: str, params: Json, ours: bool) -> bool:
        if method in (_START_TURN, "_qwencode/end_turn"):
            self.listener.on_working(method == _START_TURN)
            return True
        return method.startswith("qwen/notify/")  # for its own daemon; ACP says the same

    def update(self, update: Json) -> Json | None:
        meta = as_dict(update.get("_meta"))
        if meta.get("source") in ("background_task_completed", "background_notification"):
            # Its own words on a background command, which are no part of the model's reply.
            text = as_text(dig(update, "content", "text"))
            return (
                notice("info", text)
                if text and meta["source"] != "background_notification"
                else None
            )
        if usage := as_dict(meta.get("usage")):  # of one call of the model, on an empty chunk
            for key, count in usage.items():
                self._usage[key] = self._usage.get(key, 0) + (as_int(count) or 0)
            self._call_tokens += as_int(usage.get("totalTokens")) or 0
            if not dig(update, "content", "text"):
                return None
        if update.get("sessionUpdate") == "usage_update":
            update["call_tokens"], self._call_tokens = self._call_tokens, 0
        if parent := as_text(meta.get("parentToolCallId")):
            update["child_session"] = {"id": parent, "title": ""}
        return update

    def tool(self, call: Json) -> None:
        name, call_id = as_text(dig(call, "_meta", "toolName")), as_text(call.get("toolCallId"))
        if name:
            call["tool_name"] = name
        if name.startswith("mcp__"):
            # A long name is cut short, but not the title that the call begins with.
            titled = _MCP_TITLE.fullmatch(as_text(call.get("title")))
            if titled and dig(call, "_meta", "phase") == "preparing":
                self._mcp_tools[call_id] = f"{titled[2]}/{titled[1]}"
            mark_mcp(call, name.removeprefix("mcp__"), call.get("rawInput"))
            call |= {"kind": "other", "mcp_tool": self._mcp_tools.get(call_id, call["mcp_tool"])}
        elif name == "web_search":  # as a "search" it would pass for one of files
            call["kind"] = "fetch"
        elif name == "monitor":
            call["kind"] = "execute"
        output = as_dict(call.get("rawOutput"))
        if output.get("type") == "shell_result":
            call |= {"content": [], "rawOutput": None, "exit_code": output.get("exitCode")}
            call["terminal_output"] = as_text(output.get("output")) or as_text(output.get("error"))
        elif "fileDiff" in output:
            del call["rawOutput"]  # the diff again, and both texts
        if as_text(call.get("status")) in FINISHED:
            self._mcp_tools.pop(call_id, None)

    def own_answer(self, method: str, params: Json) -> Json | None:
        if method == "craft/drainMidTurnQueue":  # after each call; our queue is the engine's
            return {"messages": [], "hasQueuedPrompt": False}
        return {"accepted": True} if method == _START_TURN else None

    def request(self, method: str, params: Json) -> tuple[str, Json]:
        if questions := _questions(method, params):
            ids = {
                "sessionId": params.get("sessionId"),
                "toolCallId": dig(params, "toolCall", "toolCallId"),
            }
            return QUESTION, ids | forms.of_questions(questions, f"{self.title} has questions")
        return method, params

    def reply(self, method: str, params: Json, result: Json) -> Json:
        if not (questions := _questions(method, params)):
            return result
        answers = {}
        for number in range(len(questions)):
            labels, written = forms.chosen(as_dict(result.get("content")), f"question_{number}")
            if answer := ", ".join(filter(None, [*labels, written])):
                answers[str(number)] = answer
        # Its own "cancel" would end the turn, where no answer lets the model go on.
        kind = "reject_once" if result.get("action") == "cancel" else "allow_once"
        return selected(params, kind) | {"answers": answers}

    def plain_option(self, options: tuple[Option, ...]) -> str | None:
        """For a plan, and in mode `auto`, it offers a second yes that also changes the mode."""
        return super().plain_option(tuple(o for o in options if o.option_id == "proceed_once"))

    def ending(self, result: Json) -> Ending:
        ending = super().ending(result)
        return replace(ending, usage=ending.usage or dict(self._usage) or None)

    def failure(self, method: str, error: Json) -> Failure:
        details = as_text(dig(error, "data", "details"))
        if details.startswith("401 "):  # 0.24.4 reports it as an internal error
            return self.not_logged_in(details[:1000])
        return super().failure(method, error)

    def _context_arguments(self) -> list[str]:
        # It loads no program from these. A comma would end one path and start another.
        folders = [path for path in self.brief.folders if "," not in path]
        args = [f"--include-directories={path}" for path in folders]
        if len((text := self.instructions).encode(errors="replace")) > _LONGEST_ARGUMENT:
            path = write_kit(self.brief.kits, {"instructions.md": text}) / "instructions.md"
            text = f"Your instructions are in {path}. Read them first."
        if text:
            args.append(f"--append-system-prompt={text}")
        return args

    def _settings(self, env: Mapping[str, str]) -> Json:
        subagent = self.subagent
        withheld = [] if subagent.nested_agents else list(_TOOLS["subagent"])
        if subagent.tools is not None:
            kept = own_tool_names(subagent.tools, _TOOLS)
            withheld += [name for names in _TOOLS.values() for name in names if name not in kept]
        tools: Json = {"disabled": withheld} if withheld else {}
        theirs = users_file(qwens_home(env) / "settings.json", parse_json)
        self._has_vision_model = bool(theirs.get("visionModel"))
        if dig(theirs, "tools", "todoWrite", "enabled") is None:  # off as installed
            tools["todoWrite"] = {"enabled": True}
        settings = _OWN_SETTINGS | {"tools": tools}
        if not subagent.must_ask:
            return settings
        reads = [f"Read(//**/{name})" for name in SECRET_FILES]
        reads += [f"Read(~/{name}{below})" for name in CREDENTIALS for below in ("", "/**")]
        reads = ["Read", "zoom_image"] if "read" in ruled_kinds(subagent) else reads
        tools["approvalMode"] = "default"
        return settings | {"permissions": {"ask": [*_ASK_RULES, *reads]}}


def _folder_of(cwd: str) -> str:
    """Where it keeps the conversations of that directory."""
    return f"projects/{re.sub('[^a-zA-Z0-9]', '-', cwd)}/"


def _questions(method: str, params: Json) -> list[Json]:
    """It puts them as a request for permission."""
    asked = dig(params, "toolCall", "_meta", "qwenQuestions")
    return as_dicts(asked) if method == PERMISSION else []
