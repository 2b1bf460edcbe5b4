"""Claude Code, through claude-agent-acp."""

import asyncio
import json
import re
from collections.abc import Mapping
from contextlib import suppress

import json5

from cockpit_core.agents.asking import SECRET_FILES, in_words, own_tool_names, ruled_kinds
from cockpit_core.agents.child import Command
from cockpit_core.agents.conversations import is_plain_id
from cockpit_core.agents.isolation import IsolatedHome, users_home
from cockpit_core.agents.port import Brief, Listener
from cockpit_core.agents.shapes import mark_mcp, retrying
from cockpit_core.agents.state import State, StateFolder
from cockpit_core.agents.vendor import UNGUARDED, Installation, Vendor
from cockpit_core.model.errors import Code, Failure
from cockpit_core.model.loose import Json, as_dict, as_dicts, as_int, as_list, as_text, dig

# An ask rule beats the user's allow rules, and yields to their deny rules.
_ASK_RULES = {
    "shell": ("Bash", "Monitor"),
    "edit": ("Edit", "Write", "NotebookEdit"),
    "read": ("Read", "Grep", "Glob"),
    "fetch": ("WebFetch", "WebSearch"),
    "mcp": ("mcp__*",),
}
_TOOLS = {
    "shell": ("Bash",),
    "read": ("Read",),
    "edit": ("Edit",),
    "write": ("Write",),
    "grep": ("Grep",),
    "glob": ("Glob",),
    "list": ("Glob",),
    "webfetch": ("WebFetch",),
    "websearch": ("WebSearch",),
    "subagent": ("Agent",),
    "question": ("AskUserQuestion",),
    "todo": ("TaskCreate", "TaskGet", "TaskList", "TaskUpdate", "TodoWrite"),
}
_SETTINGS = (
    *("settings*.json", "*.md", "agents", "commands", "hooks", "output-styles", "plugins"),
    *("rules", "skills", "workflows"),
)
_HOSTS = ("api.anthropic.com", "platform.claude.com", "console.anthropic.com", "claude.ai")
_KEPT_SETTINGS = ("apiKeyHelper", "awsAuthRefresh", "awsCredentialExport", "env", "model")
# Claude Code's own messages, for what its ACP adapter does not pass on.
_RAW_MESSAGES = (
    {"type": "system", "subtype": "init"},
    {"type": "system", "subtype": "api_retry"},
    {"type": "assistant"},
)
_PLAN_UPDATES = ("plan", "plan_update", "plan_removed")
_SPECIAL, _ESCAPED = re.compile(r"[\\*?\[\]]"), r"\\\g<0>"  # in the path of a rule
_FENCED = re.compile(r"(`{3,})\w*\n(.*)\n\1", re.DOTALL)
_EXIT_CODE = re.compile(r"Exit code (\d{1,3})\b")
_PROCESS_DIED = re.compile(r"process (exited|terminated)", re.IGNORECASE)
_UNKNOWN_SESSION = -32002
_LOGIN_REPORT_SECONDS = 5.0


class Claude(Vendor):
    name = "claude"
    title = "Claude Code"
    program = "claude"
    minimum = "2.1.292"
    install = "npm install -g @anthropic-ai/claude-code"
    login = "run `claude auth login`"
    package = "@agentclientprotocol/claude-agent-acp@0.117.1"
    features = frozenset({"args", "isolate", "mcp_servers", "nested_agents", "tools"})
    asking_modes = ("default", "plan")
    command_variable = "CLAUDE_PID"
    resume_arguments = ("--resume",)
    deletes_while_open = False
    rereads_instructions = True
    sandboxed = True

    def __init__(self, brief: Brief, listener: Listener) -> None:
        super().__init__(brief, listener)
        self._login_kind = ""
        self._conversation = ""  # as Claude Code last named it
        self._has_todo_write = False
        self._refused_plans = 0
        self._login_reported = asyncio.Event()

    def command(self, found: Installation) -> Command:
        # As installed, 2.1.358 gives its newer models no tools for a plan.
        env = {"CLAUDE_CODE_ENABLE_TODO_TOOLS": "1"} | found.env
        env["CLAUDE_CODE_EXECUTABLE"] = found.program
        if self.subagent.isolate:
            original = users_home(env, "CLAUDE_CONFIG_DIR", ".claude")
            self.home = IsolatedHome(self.brief, self.name, original, ".credentials.json")
            _copy_settings(self.home)
            env["CLAUDE_CONFIG_DIR"] = str(self.home.path)
        return Command((found.acp_adapter,), self.brief.cwd, env)

    def terminal(self, found: Installation, native_id: str) -> Command:
        argv = [found.program, *self.resume_arguments, native_id]
        argv += [f"--append-system-prompt={self.instructions}"] if self.instructions else []
        argv += [f"--add-dir={folder}" for folder in self.folders]
        if (model := self.brief.settings.get("model", "default")) != "default":
            argv.append(f"--model={model}")
        return Command(tuple(argv), self.brief.cwd, self.command(found).env)

    def state(self, env: Mapping[str, str]) -> State:
        path = users_home(env, "CLAUDE_CONFIG_DIR", ".claude")
        record = (path if env.get("CLAUDE_CONFIG_DIR") else path.parent) / ".claude.json"
        conversation = ("projects/*/{id}*", "tasks/{id}", "file-history/{id}")
        copies = {record.name: record}
        folder = StateFolder(path, _SETTINGS, copies, conversation, ".credentials.json")
        variables = r"(ANTHROPIC|CLAUDE)_\w+"
        if env.get("CLAUDE_CODE_USE_BEDROCK") or "CLAUDE_CODE_USE_BEDROCK" in folder.text():
            variables += r"|AWS_\w+"
        # With this it keeps .claude.json in the folder too, and the home is read-only.
        return State((folder,), variables, _HOSTS, {"CLAUDE_CONFIG_DIR": str(path)})

    def warnings(self) -> list[str]:
        return super().warnings() + [
            f"The argument {word} is dropped: Claude Code takes only --name and --name value, "
            "once each."
            for word in _flags(self.subagent.args)[1]
        ]

    @property
    def takes_instructions(self) -> bool:
        return True

    def session_fields(self) -> Json:
        subagent = self.subagent
        # Each suggestion costs a hidden request with the whole context.
        options: Json = {"promptSuggestions": False}
        if flags := _flags(subagent.args)[0]:
            options["extraArgs"] = flags
        if subagent.tools is not None:
            options["tools"] = own_tool_names(subagent.tools, _TOOLS)
        if not subagent.nested_agents:
            options["disallowedTools"] = ["Agent", "Workflow"]
        if subagent.isolate:
            options["strictMcpConfig"] = True
        if subagent.must_ask:
            rules = [rule for kind in sorted(ruled_kinds(subagent)) for rule in _ASK_RULES[kind]]
            tops = ["", *(f"/{_SPECIAL.sub(_ESCAPED, folder)}/" for folder in self.folders)]
            rules += [f"Read({top}**/{name})" for top in tops for name in SECRET_FILES]
            options["settings"] = {
                "permissions": {"ask": rules},
                "sandbox": {"autoAllowBashIfSandboxed": False},
            }
            options["allowDangerouslySkipPermissions"] = False
        meta: Json = {"claudeCode": {"options": options, "emitRawSDKMessages": _RAW_MESSAGES}}
        if self.instructions:
            # With a snapshot, changed instructions would show only after the next compaction.
            meta["systemPrompt"] = {"append": self.instructions, "snapshot": False}
        return {"_meta": meta}

    async def logged_in(self) -> bool | None:
        """It opens a session when logged out too, but says so a moment before or after."""
        with suppress(TimeoutError):
            await asyncio.wait_for(self._login_reported.wait(), _LOGIN_REPORT_SECONDS)
        return self._login_kind != "none" if self._login_kind else None

    def notification(self, method: str, params: Json, ours: bool) -> bool:
        if method == "_claude/sdkMessage":
            message = as_dict(params.get("message"))
            if message.get("subtype") == "api_retry":
                self.listener.on_update(retrying(message.get("error")))
            else:
                self._note_refused_plans(message)
            if ours and message.get("subtype") == "init":
                self._note_conversation(as_text(params.get("sessionId")), message)
            return True
        if method != "_auth/status_update":
            return False
        self._login_kind = as_text(dig(params, "authStatus", "kind"))
        self._login_reported.set()
        return True

    def guard(self, mode: str) -> str:
        if mode in self.asking_modes:
            usual = "asks for commands and edits, but not what its own allow rules cover"
        else:
            usual = "asks for commands, not edits" if mode == "acceptEdits" else UNGUARDED
        always = ruled_kinds(self.subagent)
        return f"{usual}; always asks for {in_words(always)}" if always else usual

    def update(self, update: Json) -> Json | None:
        if self._refused_plans and update.get("sessionUpdate") in _PLAN_UPDATES:
            self._refused_plans -= 1
            return None
        meta = update.get("_meta")
        if update.get("sessionUpdate") == "usage_update":
            # One comes as each call of the model starts and one as it ends, with its tokens.
            repeats = "cost" in update or dig(meta, "_claude/rateLimit")
            update["call_tokens"] = 0 if repeats else (as_int(update.get("used")) or 0) // 2
        if not meta:
            return update
        if parent := as_text(dig(meta, "claudeCode", "parentToolUseId")):
            update["child_session"] = {"id": parent, "title": ""}
        elif "cost" in update and dig(meta, "_claude/origin", "kind") not in (None, "human"):
            self.listener.on_update(update)  # the last word of a turn that it began by itself
            self.listener.on_working(False)
            return None
        return update

    def tool(self, call: Json) -> None:
        name = as_text(dig(call, "_meta", "claudeCode", "toolName")) or as_text(call.get("name"))
        if name:
            call["tool_name"] = name
        if name.startswith("mcp__"):
            mark_mcp(call, name.removeprefix("mcp__"), call.get("rawInput"))
        elif name == "Monitor" and dig(call, "rawInput", "command"):
            call["kind"] = "execute"
        for block in as_dicts(call.get("content")):
            if fenced := _FENCED.fullmatch(as_text(dig(block, "content", "text"))):
                block["content"]["text"] = fenced[2]
        self.keep_diff(call)
        if name == "Bash" and (output := as_text(call.get("rawOutput"))):
            # A silent command would otherwise keep its description as its content.
            call["terminal_output"] = output
            if call.get("status") == "failed" and (code := _EXIT_CODE.match(output)):
                call["exit_code"] = int(code[1])

    def failure(self, method: str, error: Json) -> Failure:
        failure = super().failure(method, error)
        died = error.get("code") == _UNKNOWN_SESSION or _PROCESS_DIED.search(failure.message)
        if method == "session/prompt" and died:
            # The adapter outlives Claude Code, and forgets the session. Only a revival helps.
            words = as_text(error.get("message"))
            return Failure(Code.SUBAGENT_EXITED, f"Claude Code has exited: {words[:1000]}")
        return failure

    def _note_conversation(self, session_id: str, init: Json) -> None:
        """The adapter keeps its id after a plan that clears the context, and 0.101 after /reset."""
        now = as_text(init.get("session_id"))
        if is_plain_id(now) and now != (self._conversation or session_id):
            self._conversation = now
            self.listener.on_conversation(now)

    def _note_refused_plans(self, message: Json) -> None:
        """claude-agent-acp 0.101 makes a plan of any TodoWrite call, and hides that it failed."""
        if message.get("type") == "system":
            self._has_todo_write = "TodoWrite" in as_list(message.get("tools"))
        elif not self._has_todo_write:
            self._refused_plans = sum(
                block.get("name") == "TodoWrite" and isinstance(dig(block, "input", "todos"), list)
                for block in as_dicts(dig(message, "message", "content"))
            )


def _flags(args: tuple[str, ...]) -> tuple[dict[str, str | None], list[str]]:
    """The arguments as the adapter's `extraArgs`, and those that it has no place for."""
    flags: dict[str, str | None] = {}
    dropped, waiting = [], ""
    for word in args:
        if word.startswith("--") and len(word) > 2:
            name, equals, value = word[2:].partition("=")
            if flags.get(name) is not None:
                dropped.append(f"--{name} {flags[name]}")
            flags[name], waiting = (value, "") if equals else (None, name)
        elif waiting and not word.startswith("-"):
            flags[waiting], waiting = word, ""
        else:
            dropped.append(word)
            waiting = ""
    return flags, dropped


def _copy_settings(home: IsolatedHome) -> None:
    theirs = home.read_original("settings.json", json5.loads)
    settings = {key: theirs[key] for key in _KEPT_SETTINGS if key in theirs}
    # What the user forbids stays forbidden.
    settings["permissions"] = {"deny": as_list(dig(theirs, "permissions", "deny"))}
    home.write("settings.json", json.dumps(settings, indent=2))
    home.login.sync()
