"""Gemini CLI, which speaks ACP behind a filter of ours."""

import argparse
import asyncio
import os
import re
from collections.abc import Mapping
from dataclasses import replace
from pathlib import Path

import tomli_w

from cockpit_core.agents.asking import (
    asked_kinds,
    asked_reads,
    in_words,
    is_ordinary_read,
    own_tool_names,
    ruled_kinds,
    with_secrets_picked,
)
from cockpit_core.agents.child import Command
from cockpit_core.agents.confining import folders_in_use
from cockpit_core.agents.file_forks import fork_files
from cockpit_core.agents.kit import filtered, write_kit
from cockpit_core.agents.own_settings import parse_json, users_file
from cockpit_core.agents.port import Brief, Listener
from cockpit_core.agents.shapes import PERMISSION, notice, retrying, selected
from cockpit_core.agents.state import State, StateFolder
from cockpit_core.agents.vendor import UNGUARDED, Call, Installation, Vendor, merged
from cockpit_core.agents.vendors import gemini_policy as policy
from cockpit_core.agents.vendors.gemini_state import (
    CONTEXT,
    CONVERSATION,
    GeminiFolder,
    conversations_in,
    geminis_home,
)
from cockpit_core.model.calls import FINISHED, ROUTER_SERVER
from cockpit_core.model.conversations import Conversation, Origin
from cockpit_core.model.errors import CockpitError, Code, Failure
from cockpit_core.model.loose import Json, as_dict, as_dicts, as_list, as_text, dig

_TOOLS = {
    "shell": ("run_shell_command", "list_background_processes", "read_background_output"),
    "read": ("read_file", "read_many_files"),
    "edit": ("replace",),
    "write": ("write_file",),
    "grep": ("grep_search",),
    "glob": ("glob",),
    "list": ("list_directory",),
    "webfetch": ("web_fetch",),
    "websearch": ("google_web_search",),
    "subagent": ("invoke_agent",),
    "todo": ("write_todos",),
    "skill": ("activate_skill",),
}
# Every other tool is asked about, so also one that a later version adds.
_HARMLESS = re.compile(
    r"update_topic|write_todos|tracker_\w+|get_internal_docs|activate_skill"
    r"|list_background_processes|read_background_output|list_mcp_resources"
)
_SETTINGS = (
    *("settings.json", ".env", "*.md", "agents", "commands", "extensions", "policies", "skills"),
    *("mcp-server-enablement.json", "trustedFolders.json"),
)
_COPIES = ("google_accounts.json", "installation_id", "gemini-credentials.json")
_HOSTS = (
    *("generativelanguage.googleapis.com", "cloudcode-pa.googleapis.com"),
    *("aiplatform.googleapis.com", "oauth2.googleapis.com", "www.googleapis.com"),
)
_MODE_UPDATE = re.compile(r"\[MODE_UPDATE\] (default|autoEdit|yolo|plan)")
_REPLAYED_CALL = re.compile(r"(\[Function Call: [\w.:-]+\]){1,100}\Z")
_RETRY = re.compile(r"\[Retry \d+/\d+\] (.*)", re.DOTALL)
_PLAN_STATUSES = {"pending": "pending", "in_progress": "in_progress", "completed": "completed"}


class Gemini(Vendor):
    name = "gemini"
    title = "Gemini CLI"
    program = "gemini"
    minimum = "0.72.0"
    install = "npm install -g @google/gemini-cli"
    login = "run `gemini` by itself once and sign in, or set GEMINI_API_KEY"
    features = frozenset({"args", "mcp_servers", "nested_agents", "tools"})
    asking_modes = ("default", "plan")
    command_variable = "GEMINI_CLI_IN_SHELL"
    resume_arguments = ("--resume",)
    writing_commands = (
        *("init", "restore", "memory add"),
        *("extensions enable", "extensions disable", "extensions install", "extensions link"),
        *("extensions uninstall", "extensions update"),
    )
    deletes_while_open = False
    keeps_files = True
    opening_proves_login = True
    reports_cost = False
    sandboxed = True

    def __init__(self, brief: Brief, listener: Listener) -> None:
        super().__init__(brief, listener)
        self._home = ""  # its folder, from `command` on
        self._asked_reads = "^"
        self._withheld: list[str] = []  # MCP servers that it would not ask about
        self._unasked: list[str] = []  # and such servers that it may use
        self._plans: dict[str, list[Json]] = {}  # by unfinished call
        self._searches: set[str] = set()  # unfinished calls that search the web

    def command(self, found: Installation) -> Command:
        # Otherwise a second Node process stays beside it, only to start it.
        env, args = {"GEMINI_CLI_NO_RELAUNCH": "true"} | found.env, self._arguments(found.env)
        command = Command(
            (found.program, "--acp", *args, *self._folder_arguments()), self.brief.cwd, env
        )
        self._home = str(geminis_home(env))
        return filtered(command, self.brief.kits, "gemini", self._home)

    def state(self, env: Mapping[str, str]) -> State:
        path = geminis_home(env)
        copies = {name: path / name for name in _COPIES}
        folder = GeminiFolder(
            path, _SETTINGS, copies, CONVERSATION, "oauth_creds.json", self.brief.cwd
        )
        return State((folder,), r"(GEMINI|GOOGLE)_\w+", _HOSTS)

    def warnings(self) -> list[str]:
        return super().warnings() + [
            f"The MCP server {server} is off: with `trust: true` in its settings, Gemini CLI would "
            "not ask about it. Remove that, and allow its tools with an `allow` rule."
            for server in self._withheld
        ]

    def guard(self, mode: str) -> str:
        if not self.subagent.must_ask:
            return "asks for edits and most commands" if mode in self.asking_modes else UNGUARDED
        if mode not in self.asking_modes:
            return UNGUARDED
        but = f", but not for the servers {', '.join(self._unasked)}" if self._unasked else ""
        return f"asks for {in_words(asked_kinds(self.subagent))}{but}"

    async def conversations(self, call: Call, cwd: str) -> list[Conversation]:
        (home,) = folders_in_use(self.brief, State((StateFolder(Path(self._home)),)))
        return await asyncio.to_thread(conversations_in, home, cwd)

    async def fork(self, call: Call, origin: Origin, params: Json) -> str:
        return await fork_files(self, origin, {})

    def terminal(self, found: Installation, native_id: str) -> Command:
        command = super().terminal(found, native_id)
        return replace(command, argv=(*command.argv, *self._folder_arguments()))

    def update(self, update: Json) -> Json | None:
        kind, text = update.get("sessionUpdate"), as_text(dig(update, "content", "text"))
        if kind == "usage_update":  # one comes for each call of the model
            update["call_tokens"] = update.get("used")
        elif kind == "agent_message_chunk" and (mode := _MODE_UPDATE.fullmatch(text)):
            return {"sessionUpdate": "current_mode_update", "currentModeId": mode[1]}
        elif kind == "user_message_chunk" and text.startswith((CONTEXT, "[Function Response: ")):
            return None
        elif kind == "agent_message_chunk" and _REPLAYED_CALL.search(text):
            update["content"]["text"] = _REPLAYED_CALL.sub("", text)
        elif kind == "agent_thought_chunk" and (retry := _RETRY.fullmatch(text)):
            return retrying(retry[1])
        elif as_text(update.get("status")) in FINISHED:
            plan = self._plans.pop(as_text(update.get("toolCallId")), None)
            if plan is not None and update["status"] == "completed":
                self.listener.on_update({"sessionUpdate": "plan", "entries": plan})
        return update

    def tool(self, call: Json) -> None:
        name, given = as_text(call.get("tool_name")), as_dict(call.get("rawInput"))
        call_id = as_text(call.get("toolCallId"))
        if server := as_dict(dig(call, "_meta", "gemini-cli", "mcp")):
            call["mcp_tool"] = f"{server.get('server_name')}/{server.get('tool_name')}"
            call["mcp_arguments"] = given
        elif call.get("kind") == "execute" and call.get("title"):
            call["command"] = call["title"]
        elif name == "web_fetch":
            urls = {word for word in as_text(given.get("prompt")).split() if "://" in word}
            if len(urls) == 1 and "url" not in given:
                call["rawInput"] = given | {"url": urls.pop()}
        elif name == "write_todos":
            self._plans[call_id] = _plan(given)
        elif name in policy.READING and (paths := _paths_read(given, self.brief.cwd)):
            call["locations"] = [{"path": os.path.join(self.brief.cwd, path)} for path in paths]
        if name == "google_web_search":
            self._searches.add(call_id)
        if call_id in self._searches:  # as a "search" it would pass for one of files
            call["kind"] = "fetch"
        if as_text(call.get("status")) in FINISHED:
            self._searches.discard(call_id)
        elif name:  # until then, its text only repeats the arguments
            call["content"] = [b for b in as_dicts(call.get("content")) if b.get("type") == "diff"]

    def own_answer(self, method: str, params: Json) -> Json | None:
        if method != PERMISSION:
            return None
        call = as_dict(params.get("toolCall"))
        name = as_text(call.get("tool_name"))
        if call.get("mcp_tool") == f"{ROUTER_SERVER}/invoke_tool" and not name:
            why = "Gemini CLI did not record which routed tool it calls, so the call was refused."
            self.listener.on_update(notice("warning", why))
            return selected(params, "reject_once")
        paths = [as_text(place.get("path")) for place in as_dicts(call.get("locations"))]
        reads = name in policy.READING and is_ordinary_read(paths, self.brief, self._asked_reads)
        is_harmless = self.subagent.must_ask and (reads or _HARMLESS.fullmatch(name))
        return selected(params, "allow_once") if is_harmless else None

    def failure(self, method: str, error: Json) -> Failure:
        words = as_text(error.get("message"))
        if error.get("code") == 401 or "API_KEY_INVALID" in words:  # its code is the HTTP status
            return self.not_logged_in(words[:1000])
        return super().failure(method, error)

    def _folder_arguments(self) -> list[str]:
        # It loads no program from these. A comma would end one path and start another.
        folders = [path for path in self.brief.folders if "," not in path]
        return [f"--include-directories={path}" for path in folders]

    def _arguments(self, env: Mapping[str, str]) -> list[str]:
        subagent, home = self.subagent, geminis_home(env)
        rules = []
        if subagent.tools is not None:
            kept = own_tool_names(subagent.tools, _TOOLS)
            if rest := [name for names in _TOOLS.values() for name in names if name not in kept]:
                rules.append(policy.refusal("This subagent lacks that tool.", toolName=rest))
        # Over ACP, 0.72 cannot put a nested agent's calls to anyone.
        if subagent.must_ask or not subagent.nested_agents:
            rules.append(policy.refusal("Nested agents are off.", toolName="invoke_agent"))
        if not rules:
            return list(subagent.args)
        settings = users_file(home / "settings.json", parse_json)
        if self.brief.trusted:
            theirs = users_file(Path(self.brief.cwd, ".gemini/settings.json"), parse_json)
            settings = merged(settings, theirs)
        args, paths = self._policy_paths(settings, env)
        files = {}
        if subagent.must_ask:
            files = self._asking_policy(paths, settings, env)
            args += ["--allowed-tools", "update_topic"]  # in place of those in its settings
            paths = []
        files["limits.toml"] = tomli_w.dumps({"rule": rules})
        kit = write_kit(self.brief.kits, files)
        if "," in str(kit):
            message = f"Gemini CLI cannot load a policy from {kit}. Use a home with no comma in it."
            raise CockpitError(Code.CONFIG_INVALID, message)
        return args + [f"--policy={path}" for path in (*paths, kit)]

    def _policy_paths(self, settings: Json, env: Mapping[str, str]) -> tuple[list[str], list[Path]]:
        """The other arguments, and the policies that it would load: `--policy` replaces those."""
        parser = argparse.ArgumentParser(add_help=False, allow_abbrev=False)
        parser.add_argument("--policy", action="extend", nargs="*", default=[])
        given, args = parser.parse_known_args(self.subagent.args)
        named = [part for word in given.policy for part in word.split(",")]
        named = named or list(map(as_text, as_list(settings.get("policyPaths"))))
        home = env.get("HOME", "")
        paths = [Path(self.brief.cwd, re.sub(r"^~(?=/)", lambda _: home, name)) for name in named]
        return args, paths or [geminis_home(env) / "policies"]

    def _asking_policy(
        self, paths: list[Path], settings: Json, env: Mapping[str, str]
    ) -> dict[str, str]:
        policies = policy.read_policies(paths)
        extensions = policy.read_policies(geminis_home(env).glob("extensions/*/policies"))
        theirs = policy.rules_in(policies)
        theirs += [rule for rule in policy.rules_in(extensions) if rule.get("decision") == "deny"]
        if not policy.asks_about_reads(theirs, settings):
            self._asked_reads = asked_reads(self.subagent, env)
        rules = policy.asking_rules(theirs, settings)
        servers = as_dict(settings.get("mcpServers"))
        self._unasked = [name for name, server in servers.items() if dig(server, "trust")]
        if "mcp" in ruled_kinds(self.subagent):
            self._withheld, self._unasked = self._unasked, []
            rules += [policy.refusal("It is off.", toolName="*", mcpName=s) for s in self._withheld]
        # It skips the whole of a file that has one faulty rule.
        files = {f"{number}.toml": {"rule": [rule]} for number, rule in enumerate(rules)}
        files["checkers.toml"] = {"safety_checker": policy.rules_in(policies, "safety_checker")}
        return {name: tomli_w.dumps(content) for name, content in files.items()}


def _paths_read(given: Json, cwd: str) -> list[str]:
    paths = [given.get("file_path"), given.get("dir_path"), *as_list(given.get("include"))]
    named = list(filter(None, map(as_text, paths)))
    return with_secrets_picked(named, as_text(given.get("include_pattern")), cwd)


def _plan(given: Json) -> list[Json]:
    return [
        {
            "content": as_text(todo.get("description")),
            "priority": "medium",
            "status": _PLAN_STATUSES.get(as_text(todo.get("status")), "pending"),
        }
        for todo in as_dicts(given.get("todos"))
        if todo.get("status") != "cancelled"
    ]
