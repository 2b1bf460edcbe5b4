"""Pi, which speaks its own RPC. It gets approvals and questions from our extension."""

import asyncio
import json
import uuid
from collections.abc import Mapping
from dataclasses import replace
from pathlib import Path

from cockpit_core.agents.asking import asked_kinds, asked_reads, in_words, own_tool_names
from cockpit_core.agents.bridge import BridgedChannel
from cockpit_core.agents.channel import Channel, Receiver
from cockpit_core.agents.child import Command
from cockpit_core.agents.confining import folders_in_use
from cockpit_core.agents.installation import environment
from cockpit_core.agents.isolation import users_home
from cockpit_core.agents.kit import packaged, write_kit
from cockpit_core.agents.port import Listener
from cockpit_core.agents.state import ANY_PROVIDER, PROVIDER_HOSTS, State, StateFolder
from cockpit_core.agents.vendor import UNGUARDED, Call, Installation, Vendor
from cockpit_core.agents.vendors import pi_sessions
from cockpit_core.agents.vendors.pi_bridge import PiBridge
from cockpit_core.model.conversations import Conversation
from cockpit_core.model.loose import Json, as_dicts, as_text

_TOOLS = {
    "shell": ("bash",),
    "read": ("read",),
    "edit": ("edit",),
    "write": ("write",),
    "grep": ("grep",),
    "glob": ("find",),
    "list": ("ls",),
    "question": ("question",),
}
_SETTINGS = (
    *("settings.json", "models.json", "mcp.json", "trust.json", "*.md", "bin", "extensions"),
    *("git", "npm", "prompts", "skills"),
)
_READING = ("read", "grep", "find", "ls")
# The calls that a codemode script makes are asked about one by one.
_HARMLESS = ("question", "codemode", "tool_search")


class Pi(Vendor):
    name = "pi"
    title = "Pi"
    program = "pi"
    minimum = "1.4.0"
    install = "npm install -g @earendil-works/pi-coding-agent"
    login = "run `pi` and type /login, or set your provider's API key"
    features = frozenset({"args", "mcp_servers", "nested_agents", "tools"})  # it nests no agents
    command_variable = "PI_SESSION_ID"
    resume_arguments = ("--session-id",)
    fork_keeps_cost = True
    rereads_instructions = True
    opening_proves_login = True
    sandboxed = True
    not_carried = ("_channel",)

    _channel: "_PiChannel | None" = None

    def command(self, found: Installation) -> Command:
        kits, subagent = self.brief.kits, self.subagent
        kit = write_kit(kits, {"extension.js": packaged("pi_extension.js")})
        # Ours comes after the user's extensions, so that it sees a call as they have left it.
        argv = [found.program, "--mode", "rpc", *subagent.args, "-e", str(kit / "extension.js")]
        if self.instructions:  # as text, a role that names a file would be read as that file
            role = write_kit(kits, {"role.md": self.instructions}) / "role.md"
            argv += ["--append-system-prompt", str(role)]
        if subagent.tools is not None:
            argv += ["--tools", ",".join([*own_tool_names(subagent.tools, _TOOLS), "question"])]
        settings = {
            "asks": subagent.must_ask,
            "unasked": _HARMLESS,
            "reading": _READING,
            "askedReads": asked_reads(subagent, found.env),
            "servers": {server["name"]: _server(server) for server in self.brief.mcp_servers},
        }
        env = found.env | {"SUBAGENT_COCKPIT_PI": json.dumps(settings)}
        return Command(tuple(argv), self.brief.cwd, env)

    def state(self, env: Mapping[str, str]) -> State:
        path = users_home(env, "PI_CODING_AGENT_DIR", ".pi/agent")
        copies = {"models-store.json": path / "models-store.json"}
        folder = StateFolder(path, _SETTINGS, copies, ("sessions/*/*{id}.jsonl",), "auth.json")
        return State((folder,), ANY_PROVIDER, PROVIDER_HOSTS)

    def channel(self, command: Command, receiver: Receiver) -> Channel:
        self._channel = _PiChannel(command, self.listener, receiver)
        return self._channel

    def takes_images(self, model: str) -> bool:
        """1.10 takes them for any model, and drops them without a word for one that cannot see."""
        return self._channel is not None and self._channel.sees_images

    @property
    def takes_instructions(self) -> bool:
        return True

    async def conversations(self, call: Call, cwd: str) -> list[Conversation]:
        (folder,) = folders_in_use(self.brief, self.state(environment(self.brief)))
        return await asyncio.to_thread(pi_sessions.listed, folder / "sessions")

    def guard(self, mode: str) -> str:
        kinds = asked_kinds(self.subagent)
        kinds -= {"fetch"}  # it has no tool for that
        return f"asks for {in_words(kinds)}" if kinds else UNGUARDED

    def with_reason(self, method: str, result: Json, reason: str) -> Json:
        return result | {"_meta": {"reason": reason}}


class _PiChannel(BridgedChannel):
    """Pi takes its session on the command line, so it starts when the session is known."""

    def __init__(self, command: Command, listener: Listener, receiver: Receiver) -> None:
        super().__init__(command, listener, receiver)
        self._bridge = PiBridge(self.write, receiver.receive, listener, self._remove)
        self._removal: asyncio.Task[None] | None = None

    @property
    def sees_images(self) -> bool:
        return self._bridge.sees_images

    def send(self, message: Json) -> None:
        if self.child is None and as_text(message.get("method")).startswith("session/"):
            session_id = message["params"].get("sessionId") or str(uuid.uuid4())
            option = "--fork" if message["method"] == "session/fork" else "--session-id"
            self.spawn(replace(self.command, argv=(*self.command.argv, option, session_id)))
        self._bridge.from_client(message)

    def heard(self, message: Json) -> None:
        self._bridge.from_pi(message)

    def _remove(self, wire_id: object, path: str) -> None:
        self._removal = asyncio.create_task(self._stop_and_remove(wire_id, path))

    async def _stop_and_remove(self, wire_id: object, path: str) -> None:
        await self.stop_child()  # a running Pi could write the file again
        try:
            await asyncio.to_thread(Path(path).unlink, missing_ok=True)
        except (OSError, ValueError) as error:
            self._bridge.fail(wire_id, f"Cannot remove {path}: {error}")
        else:
            self._bridge.succeed(wire_id, {})


def _server(server: Json) -> Json:
    """An ACP server entry as Pi's mcp.json has it."""
    entry: Json = {key: server[key] for key in ("command", "args", "url") if key in server}
    for key in ("env", "headers"):
        if pairs := as_dicts(server.get(key)):
            entry[key] = {pair["name"]: pair["value"] for pair in pairs}
    return entry
