"""Plain ACP, and every point at which a particular vendor's adapter may differ from it."""

import re
from collections.abc import Awaitable, Callable, Mapping
from dataclasses import dataclass, field
from typing import ClassVar, Literal

import json5

from cockpit_core.agents import conversations, handshake, instructions
from cockpit_core.agents.asking import ruled_kinds
from cockpit_core.agents.channel import Channel, Receiver
from cockpit_core.agents.child import Command
from cockpit_core.agents.isolation import IsolatedHome
from cockpit_core.agents.lines import encode
from cockpit_core.agents.modes import is_unasked
from cockpit_core.agents.port import Ask, Brief, Ending, Listener
from cockpit_core.agents.shapes import (
    AUTH_REQUIRED,
    METHOD_NOT_FOUND,
    REOPENING,
    text_block,
    text_of,
)
from cockpit_core.agents.state import State
from cockpit_core.config.masking import launch_secrets, without
from cockpit_core.config.settings import Subagent
from cockpit_core.config.tool_scopes import name_and_scope, scope_rule
from cockpit_core.model.calls import FINISHED
from cockpit_core.model.conversations import Conversation, Origin
from cockpit_core.model.errors import CockpitError, Code, Failure
from cockpit_core.model.loose import Json, as_dict, as_dicts, as_text, dig
from cockpit_core.model.requests import Option
from cockpit_core.model.sessions import ConfigOption, Setting

MCP_START_SECONDS = 15
UNGUARDED = "the agent decides by itself"

_ERROR_CHARACTERS = 4000
_UNSUPPORTED = re.compile(
    r"(load|resum)\w*\b[^.]{0,30}\b((not |un)(supported|implemented)|not enabled|disabled)"
    r"|(not|n't) support (session[ /])?(load|resum)|not (yet )?implemented"
    r"|^(not |un)supported\W*$|(unknown|unsupported|no such) method|method not (found|supported)",
    re.IGNORECASE,
)

Feature = Literal["args", "isolate", "mcp_servers", "nested_agents", "tools"]
Call = Callable[[str, Json], Awaitable[Json]]
Version = tuple[int, ...]


@dataclass(frozen=True)
class Installation:
    """What was found for a subagent, and the environment that it will get."""

    program: str
    version: Version
    acp_adapter: str  # "" if the program needs none
    env: dict[str, str] = field(repr=False)


class Vendor:
    """One instance serves one launch. Only `command` and `wait_until_ready` may touch the disk."""

    name: ClassVar[str] = "acp"
    title: ClassVar[str] = "The agent"
    program: ClassVar[str] = ""
    minimum: ClassVar[str] = ""  # "" skips the version check
    install: ClassVar[str] = ""
    login: ClassVar[str] = "run the agent by itself once and log in"
    package: ClassVar[str] = ""  # the npm name@version of its ACP adapter
    namesake: ClassVar[str] = ""  # the `agentInfo.name` of another program with that file name
    features: ClassVar[frozenset[Feature]] = frozenset({"args", "mcp_servers"})

    # The first is what a policy switches to; the others ask at least as much.
    asking_modes: ClassVar[tuple[str, ...]] = ()
    # A variable that the agent sets for the commands that it runs, and for nothing else.
    command_variable: ClassVar[str] = ""
    # With these, and the conversation's id after them, `program` goes on with it on a terminal.
    resume_arguments: ClassVar[tuple[str, ...]] = ()
    # Its slash commands that write files by themselves, with no request.
    writing_commands: ClassVar[tuple[str, ...]] = ()
    deleted: ClassVar[str] = "deleted"
    deletes_while_open: ClassVar[bool] = True
    keeps_files: ClassVar[bool] = False  # it cannot delete, so we remove what its `state` names
    opening_proves_login: ClassVar[bool] = False
    cost_restarts: ClassVar[bool] = False
    fork_keeps_cost: ClassVar[bool] = False  # a copy reports the original's cost as its own
    reports_cost: ClassVar[bool] = True  # False only where it is known not to
    # Whether a revived session's model sees changed instructions at once.
    rereads_instructions: ClassVar[bool] = False
    sandboxed: ClassVar[bool] = False  # its `state` is tested, so it gets a sandbox by default

    def __init__(self, brief: Brief, listener: Listener) -> None:
        self.brief = brief
        self.subagent = brief.subagent
        self.listener = listener
        self.instructions = instructions.standing(brief.role, brief.goal)
        self.hello: Json = {}  # the reply to `initialize`
        self.opening_options: tuple[ConfigOption, ...] = ()  # as the session opened with them
        self._diffed: set[str] = set()
        self.lacks_plugin = False  # the policy needs a plugin of ours, which did not load
        self.folders: tuple[str, ...] = ()  # those of the brief's that it may take for its own
        self.home: IsolatedHome | None = None

    # Launching

    def command(self, found: Installation) -> Command:
        return Command((found.program, *self.subagent.args), self.brief.cwd, found.env)

    def state(self, env: Mapping[str, str]) -> State:
        """What it needs of the user's home in a sandbox, given the environment of `command`."""
        return State()

    def channel(self, command: Command, receiver: Receiver) -> Channel:
        return Channel(command, self.listener, receiver)

    @classmethod
    def require_restrictions(cls, subagent: Subagent) -> None:
        """Refuse to run with less restriction than the config asks for."""
        asked: dict[Feature, bool] = {
            "isolate": subagent.isolate,
            "nested_agents": not subagent.nested_agents,
            "tools": subagent.tools is not None and subagent.approvals != "read-only",
        }
        for key, wanted in asked.items():
            if wanted and key not in cls.features:
                message = (
                    f"Subagent {subagent.name} sets `{key}`, which the {cls.name} adapter cannot "
                    "apply. Choose another `adapter`, or remove the key and restrict it with "
                    '`deny` rules or `approvals = "read-only"`.'
                )
                raise CockpitError(Code.CONFIG_INVALID, message)

    def warnings(self) -> list[str]:
        subagent = self.subagent
        asked: dict[Feature, object] = {
            "args": subagent.args,
            "mcp_servers": subagent.mcp_servers,
            "tools": subagent.tools is not None,
        }
        found = [
            f"`{feature}` has no effect: the {self.name} adapter cannot apply it."
            for feature, wanted in asked.items()
            if wanted and feature not in self.features
        ]
        found += [
            f"`tools` allows all of {tool.partition('(')[0]}, since no rule can limit it to {tool}."
            for tool in subagent.tools or ()
            if name_and_scope(tool)[1] and not scope_rule(tool) and "tools" in self.features
        ]
        if self.lacks_plugin:
            found.append(
                f"{self.title} did not load the plugin that makes it ask, so it may act unasked. "
                "Check that its settings allow plugins and hooks, and update it."
            )
        mode = self.brief.settings.get("mode")
        if mode and mode != (used := self.settings().get("mode", mode)):
            found.append(f"Mode {mode} would bypass the approval policy, so {used} is used.")
        return found

    # The session

    def offers(self, capability: str) -> bool:
        value = dig(self.hello, "agentCapabilities", "sessionCapabilities", capability)
        return value is not None and value is not False

    @property
    def takes_instructions(self) -> bool:
        """Whether role and goal have a channel of their own."""
        return self.offers("systemPrompt")

    def session_fields(self) -> Json:
        """What session/new, session/resume and session/load carry beside the usual."""
        if not (self.instructions and self.offers("systemPrompt")):
            return {}
        return {"systemPrompt": {"mode": "append", "content": [text_block(self.instructions)]}}

    def refuse_without_plugin(self, is_genuine: bool) -> None:
        """Refuse to go on. Another program behind `path` is run as any ACP agent would be."""
        self.lacks_plugin = True
        if is_genuine:
            message = (
                f"{self.title} did not load the plugin that makes it ask, so it would act unasked. "
                "Check that its settings allow plugins and hooks, and update it. To run it with "
                'no policy, set `approvals = "agent"` and no `deny` or `approver`.'
            )
            raise CockpitError(Code.AGENT_ERROR, message)

    def session_reply(self, result: Json) -> Json:
        return result

    async def wait_until_ready(self, call: Call, session_id: str) -> None:
        """Once the session is open, see that it will ask and that its MCP servers are there."""

    async def logged_in(self) -> bool | None:
        """With a session open. None if only a model turn could tell."""
        return self.opening_proves_login or None

    def settings(self) -> dict[str, Setting]:
        settings = dict(self.brief.settings)
        offered = tuple(mode for mode in self.asking_modes if self._offers(mode))
        modes = offered or self.asking_modes
        mode = str(settings.get("mode", ""))
        # A mode that the agent lacks is left to be refused: `plna` was not meant to be `default`.
        known = not mode or self._offers(mode) or is_unasked(mode)
        if modes and self.subagent.must_ask and mode not in modes and known:
            settings["mode"] = modes[0]
        return settings

    @property
    def opening_mode(self) -> ConfigOption | None:
        return next((option for option in self.opening_options if option.category == "mode"), None)

    def _offers(self, mode: str) -> bool:
        """True too while its modes are unknown."""
        return not self.opening_mode or any(c.value == mode for c in self.opening_mode.options)

    def guard(self, mode: str) -> str:
        return "asks only when the agent chooses to"

    @property
    def steers(self) -> bool:
        return dig(self.hello, "_meta", "steering", "supported") is True

    def takes_images(self, model: str) -> bool:
        return dig(self.hello, "agentCapabilities", "promptCapabilities", "image") is True

    def check_prompt(self, text: str) -> None:
        """Refuse a slash command that would write past the policy. Gemini CLI also takes `$`."""
        found = re.match(r"[\s\ufeff]*[/$](.*)", text[:1000], re.DOTALL)
        words = found[1].lower().split() if found else []
        for name in self.writing_commands if "edit" in ruled_kinds(self.subagent) else ():
            if words[: len(name.split())] == name.split():
                raise CockpitError(
                    Code.FORBIDDEN,
                    f"{self.title}'s /{name} writes files without asking, and the policy of "
                    f"{self.subagent.name} limits edits. Ask for the same in words.",
                )

    def steering(self, session_id: str, text: str) -> tuple[str, Json]:
        # Without this, text that just misses the turn starts one that no prompt owns.
        meta = {"steering": {"idleBehavior": "promptRequired"}}
        params = {"sessionId": session_id, "prompt": [text_block(text)], "_meta": meta}
        return "_session/steering", params

    def steered(self, result: Json) -> bool:
        return result.get("outcome") in ("injected", "startedNewTurn")

    @property
    def delete_method(self) -> str | None:
        return "session/delete" if self.offers("delete") else None

    # Moving a conversation

    def terminal(self, found: Installation, native_id: str) -> Command:
        """In place of `command`: its own interface, on that conversation. It may touch the disk."""
        argv = (found.program, *self.resume_arguments, native_id)
        return Command(argv, self.brief.cwd, found.env)

    async def conversations(self, call: Call, cwd: str) -> list[Conversation] | None:
        """At least those of `cwd`, or all if that is "". None if it cannot list them."""
        return await conversations.listed(call, cwd) if self.offers("list") else None

    async def fork(self, call: Call, origin: Origin, params: Json) -> str:
        """Copy a conversation into the brief's directory, and return the copy's id, which is then
        reopened. `params` are those of session/new. With "", the model is told the transcript.
        """
        if not self.offers("fork"):
            return ""
        copy = await call("session/fork", params | {"sessionId": origin.native_id})
        return as_text(copy.get("sessionId"))

    # What the agent sends

    def update(self, update: Json) -> Json | None:
        """An update in plain ACP, or None if it was taken another way."""
        return update

    def tool(self, call: Json) -> None:
        """Add our fields to a tool call, its update, or its copy in a permission request."""

    def keep_diff(self, call: Json) -> None:
        """For a vendor that ends an edit by putting a remark where its diff was."""
        call_id, blocks = as_text(call.get("toolCallId")), as_dicts(call.get("content"))
        if any(block.get("type") == "diff" for block in blocks):
            self._diffed.add(call_id)
        elif blocks and call_id in self._diffed:
            call["terminal_output"] = text_of(as_dict(block.get("content")) for block in blocks)
            del call["content"]
        if as_text(call.get("status")) in FINISHED:
            self._diffed.discard(call_id)

    def notification(self, method: str, params: Json, ours: bool) -> bool:
        """Take a notification of the vendor's own; `ours` is False for a nested agent's."""
        return False

    def request(self, method: str, params: Json) -> tuple[str, Json]:
        """A request in ACP's standard shape, if it has one."""
        return method, params

    def own_answer(self, method: str, params: Json) -> Json | None:
        """The result of a request that concerns nobody else, such as one for an ordinary read."""
        return None

    def reply(self, method: str, params: Json, result: Json) -> Json:
        """The standard answer, in the shape that the original request needs."""
        return result

    def with_reason(self, method: str, result: Json, reason: str) -> Json | None:
        """A rejection that carries its reason, if the vendor has a place for one."""
        return None

    def plain_option(self, options: tuple[Option, ...]) -> str | None:
        once = [option.option_id for option in options if option.kind == "allow_once"]
        return once[0] if len(once) == 1 else None

    def widens_access(self, ask: Ask) -> bool:
        return False

    def prompted(self, params: Json) -> None:
        """A prompt has been sent."""

    def ending(self, result: Json) -> Ending:
        reason = as_text(result.get("stopReason")) or None
        return Ending(reason, as_dict(result.get("usage")) or None, response=result)

    def failure(self, method: str, error: Json) -> Failure:
        words = as_text(error.get("message")) or "no message"
        if data := error.get("data"):
            detail = data if isinstance(data, str) else encode(data).decode()
            words += f" ({detail})"
        words = words[:_ERROR_CHARACTERS]
        if error.get("code") == AUTH_REQUIRED:
            return self.not_logged_in(words)
        if method in REOPENING and (
            error.get("code") == METHOD_NOT_FOUND or _UNSUPPORTED.search(words)
        ):
            return Failure(Code.RESUME_NOT_SUPPORTED, f"{self.title} refused {method}: {words}")
        code = str(error.get("code"))[:20]
        return Failure(Code.AGENT_ERROR, f"{self.title} failed {method} with error {code}: {words}")

    def not_logged_in(self, words: str) -> Failure:
        how = self.how_to_log_in
        message = f"{self.title} is not logged in: {words.rstrip('. ')}. To log in, {how}."
        return Failure(Code.AUTH_REQUIRED, message)

    @property
    def how_to_log_in(self) -> str:
        """An agent that we do not know may have said how, in its handshake."""
        if self.login != Vendor.login:
            return self.login
        hints = handshake.login_hints(self.hello, (self.subagent.path, *self.subagent.args))
        hints = without(launch_secrets(self.subagent.args, {}), hints)
        return f"{self.login}. It offers: {hints}" if hints else self.login


def json_variable(env: Mapping[str, str], name: str) -> Json:
    """The user's own settings in a variable that we are about to add to."""
    try:
        value = json5.loads(env.get(name, "").strip() or "{}")
    except ValueError:
        value = None
    if not isinstance(value, dict):
        message = f"The variable {name} is not a JSON object. Correct it or unset it."
        raise CockpitError(Code.CONFIG_INVALID, message)
    return value


def merged(under: Json, over: Json) -> Json:
    """Two sets of settings as one, table by table."""
    both = {
        key: merged(under[key], value)
        for key, value in over.items()
        if isinstance(value, dict) and isinstance(under.get(key), dict)
    }
    return under | over | both
