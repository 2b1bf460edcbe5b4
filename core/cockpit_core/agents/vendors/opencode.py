"""OpenCode, which speaks ACP itself and takes everything else as inline config."""

import asyncio
import json
import re
from collections.abc import Mapping
from contextlib import suppress
from dataclasses import replace
from pathlib import Path

from cockpit_core.agents.asking import (
    asked_kinds,
    asked_reads,
    in_words,
    own_tool_names,
    ruled_kinds,
)
from cockpit_core.agents.channel import Channel, Receiver
from cockpit_core.agents.child import Command
from cockpit_core.agents.isolation import users_home
from cockpit_core.agents.kit import packaged, write_kit
from cockpit_core.agents.lines import decode
from cockpit_core.agents.port import Ask, Listener
from cockpit_core.agents.shapes import retrying
from cockpit_core.agents.state import ANY_PROVIDER, PROVIDER_HOSTS, State, StateFolder
from cockpit_core.agents.vendor import (
    MCP_START_SECONDS,
    UNGUARDED,
    Call,
    Installation,
    Vendor,
    json_variable,
    merged,
)
from cockpit_core.agents.vendors.opencode_forks import copy_conversation
from cockpit_core.agents.vendors.opencode_state import OpenCodeData
from cockpit_core.model.conversations import Origin
from cockpit_core.model.errors import Failure
from cockpit_core.model.loose import Json, as_dict, as_dicts, as_list, as_text, dig

_CONFIG = "OPENCODE_CONFIG_CONTENT"

# Its permission actions, by the usual name of the tool.
_ACTIONS = {
    "shell": ("shell",),
    "read": ("read",),
    "edit": ("edit",),
    "write": ("edit",),
    "grep": ("grep",),
    "glob": ("glob",),
    "list": ("read",),
    "webfetch": ("webfetch",),
    "websearch": ("websearch",),
    "subagent": ("subagent",),
    "question": ("question",),
    "todo": ("todowrite",),
}
# Each call that these make in their turn is judged by itself.
_HARMLESS = ("execute", "external_directory", "question", "skill", "subagent", "todowrite")
_READING = ("read", "grep", "glob")
_SUBAGENT_WRAPPER = re.compile(
    r'<subagent\b[^>]*?\bstate="(\w+)"[^>]*>\n?(.*?)\n?</subagent>', re.S
)
_MEMBER = r"""(?:\.(\w+)|\[["']([\w.-]+)["']\])"""
_ONE_CALL = re.compile(rf"(?:return\s+)?(?:await\s+)?tools{_MEMBER}{_MEMBER}\((.*)\);?", re.S)
_STRING_OR_KEY = re.compile(r""""(?:[^"\\]++|\\.)*+"?|'([^'"\\]*+)'|(?<!\w)(\w++)(?=\s*:)""", re.S)


class OpenCode(Vendor):
    name = "opencode"
    title = "OpenCode"
    program = "opencode"
    minimum = "2.0.30"
    install = "npm install -g @opencode/cli"
    login = "run `opencode auth login`"
    features = frozenset({"args", "mcp_servers", "nested_agents", "tools"})
    command_variable = "OPENCODE_SESSION_ID"
    resume_arguments = ("--standalone", "--session")  # a shared server would outlive the visit
    rereads_instructions = True
    sandboxed = True

    _launched: Command | None = None

    def command(self, found: Installation) -> Command:
        self.brief.signals.mkdir(mode=0o700, parents=True, exist_ok=True)
        ours: dict[str, list[object]] = {
            "instructions": self._instruction_files(),
            "plugins": self._plugins(found.env),
            "permissions": [
                {"action": action, "resource": "*", "effect": "deny"} for action in self._denied()
            ],
        }
        config = merged({"experimental": {"todo": True}}, json_variable(found.env, _CONFIG))
        config |= {key: as_list(config.get(key)) + more for key, more in ours.items() if more}
        env = found.env | {_CONFIG: json.dumps(config)}
        return Command((found.program, "acp", *self.subagent.args), self.brief.cwd, env)

    def state(self, env: Mapping[str, str]) -> State:
        def own(variable: str, usual: str) -> Path:
            return users_home(env, variable, usual) / "opencode"

        recent, cache = own("XDG_STATE_HOME", ".local/state"), own("XDG_CACHE_HOME", ".cache")
        folders = (
            OpenCodeData(own("XDG_DATA_HOME", ".local/share"), login="auth.json"),
            StateFolder(own("XDG_CONFIG_HOME", ".config"), ("*",)),
            StateFolder(recent, copies={"model.json": recent / "model.json"}),
            StateFolder(cache, ("bin",), {"models.json": cache / "models.json"}),
        )
        named = (env.get(name, "") for name in ("OPENCODE_CONFIG", "OPENCODE_CONFIG_DIR"))
        claudes = users_home(env, "", ".claude")
        readable = (*map(Path, filter(None, named)), claudes / "CLAUDE.md", claudes / "skills")
        return State(folders, ANY_PROVIDER, (*PROVIDER_HOSTS, "models.dev"), readable=readable)

    def channel(self, command: Command, receiver: Receiver) -> Channel:
        self._launched = command
        return _FlaggingChannel(command, self.listener, receiver, self._signal("prompting"))

    @property
    def takes_instructions(self) -> bool:
        return True

    def session_fields(self) -> Json:
        return {}

    async def wait_until_ready(self, call: Call, session_id: str) -> None:
        ready = self._signal("ready")
        is_opencode = dig(self.hello, "agentInfo", "name") == "OpenCode"
        if is_opencode or self.brief.mcp_servers:
            with suppress(TimeoutError):
                async with asyncio.timeout(MCP_START_SECONDS + 1):
                    while not ready.exists():
                        await asyncio.sleep(0.025)
        if self.subagent.must_ask and not ready.exists():  # it skips a plugin that fails in silence
            self.refuse_without_plugin(is_opencode)
        ready.unlink(missing_ok=True)

    def guard(self, mode: str) -> str:
        kinds = asked_kinds(self.subagent)
        return f"asks for {in_words(kinds)}" if kinds and not self.lacks_plugin else UNGUARDED

    async def fork(self, call: Call, origin: Origin, params: Json) -> str:
        assert self._launched
        argv = self._launched.argv[: -1 - len(self.subagent.args)]  # with its sandbox, if any
        program = replace(self._launched, argv=argv)
        return await asyncio.to_thread(
            copy_conversation, program, origin.native_id, self.brief.kits
        )

    def update(self, update: Json) -> Json | None:
        meta = as_dict(update.get("_meta"))
        if child := as_dict(meta.get("opencode/child-session")):
            update["child_session"] = {"id": child.get("id"), "title": child.get("title")}
        if "opencode/retry" in meta and "title" not in update:
            error = as_dict(dig(meta, "opencode/retry", "error"))
            return retrying(error.get("message")) if error else None
        todos = dig(update, "rawOutput", "metadata", "todos")
        if isinstance(todos, list) and "child_session" not in update:  # 2.2.5 sends no plan
            entries = [todo for todo in as_dicts(todos) if todo.get("status") != "cancelled"]
            self.listener.on_update({"sessionUpdate": "plan", "entries": entries})
        return update

    def tool(self, call: Json) -> None:
        if (code := dig(call, "rawOutput", "metadata", "exit")) is not None:
            call["exit_code"] = code
        given = as_dict(call.get("rawInput"))
        if call.get("kind") == "execute" or code is not None:
            for place in as_dicts(call.get("locations"))[:1]:  # the directory that it runs in
                given["cwd"] = place.get("path")
            call["locations"] = []
        if call.get("name") == "websearch":  # as a "search" it would pass for one of files
            call["kind"] = "fetch"
        if "code" in given and (found := _only_mcp_call(as_text(given["code"]))):
            call["mcp_tool"], call["mcp_arguments"] = found
        for block in as_dicts(call.get("content")):
            if wrapped := _SUBAGENT_WRAPPER.fullmatch(as_text(dig(block, "content", "text"))):
                block["content"]["text"] = wrapped[2]
                if wrapped[1] != "completed":
                    call["subagent_state"] = wrapped[1]
        self.keep_diff(call)

    def widens_access(self, ask: Ask) -> bool:
        """It asks about a script's MCP call or fetch by showing the script, which no rule reads."""
        call = as_dict(ask.params.get("toolCall"))
        unreadable = "code" in as_dict(call.get("rawInput")) and "mcp_tool" not in call
        return unreadable and not ruled_kinds(self.subagent).isdisjoint({"mcp", "fetch"})

    def failure(self, method: str, error: Json) -> Failure:
        if dig(error, "data", "errorName") == "CatalogNotReady":
            return self.not_logged_in("no models are available")
        return super().failure(method, error)

    def _signal(self, name: str) -> Path:
        """A file whose presence is a message between us and the plugin."""
        folder = self.brief.signals if name == "ready" else self.brief.kits  # by who writes it
        return folder / f"{name}-{self.brief.launch_id}"

    def _instruction_files(self) -> list[object]:
        if not self.instructions:
            return []
        return [str(write_kit(self.brief.kits, {"role.md": self.instructions}) / "role.md")]

    def _plugins(self, env: dict[str, str]) -> list[object]:
        options = {
            "asks": self.subagent.must_ask,
            "unasked": _HARMLESS,
            "reading": _READING,
            "askedReads": asked_reads(self.subagent, env),
            "folder": self.brief.cwd,
            "servers": [server["name"] for server in self.brief.mcp_servers],
            "seconds": MCP_START_SECONDS,
            "ready": str(self._signal("ready")),
            "prompting": str(self._signal("prompting")),
        }
        folder = write_kit(self.brief.kits, {"index.js": packaged("opencode_plugin.js")})
        return [{"package": str(folder), "options": options}]

    def _denied(self) -> list[str]:
        """Only denials are added: a later "allow" would undo the user's own."""
        denied = set() if self.subagent.nested_agents else {"subagent"}
        if self.subagent.tools is not None:
            known = {action for actions in _ACTIONS.values() for action in actions}
            denied |= known - set(own_tool_names(self.subagent.tools, _ACTIONS))
        return sorted(denied)


class _FlaggingChannel(Channel):
    """Keeps a file in place for as long as a prompt is open."""

    def __init__(
        self, command: Command, listener: Listener, receiver: Receiver, flag: Path
    ) -> None:
        super().__init__(command, listener, receiver)
        self._flag = flag
        self._prompt_id: object = None

    def send(self, message: Json) -> None:
        if message.get("method") == "session/prompt":
            self._prompt_id = message["id"]
            with suppress(OSError):  # the plugin then refuses what it would have asked
                self._flag.touch(0o600)
        super().send(message)

    def heard(self, message: Json) -> None:
        if "method" not in message and message.get("id") == self._prompt_id:
            self._lower()
        super().heard(message)

    async def close(self) -> None:
        self._lower()
        await super().close()

    def _lower(self) -> None:
        with suppress(OSError):
            self._flag.unlink()


def _only_mcp_call(code: str) -> tuple[str, Json] | None:
    """The tool and arguments, if the script is one call on plain data and so can hide nothing."""
    match = _ONE_CALL.fullmatch(code.strip())
    if not match:
        return None

    def as_json(token: re.Match[str]) -> str:
        return f'"{token[token.lastindex]}"' if token.lastindex else token[0]

    arguments = decode(_STRING_OR_KEY.sub(as_json, match[5].strip() or "{}").encode())
    name = f"{match[1] or match[2]}/{match[3] or match[4]}"
    return None if arguments is None else (name, arguments)
