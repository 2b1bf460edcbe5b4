"""Drive one agent through ACP: what we send, and what it means when no answer comes."""

import asyncio
import dataclasses
import logging
from collections.abc import Callable, Mapping, Sequence
from contextlib import suppress

import psutil

from cockpit_core.agents import handshake
from cockpit_core.agents.channel import Channel
from cockpit_core.agents.child import Command, Program
from cockpit_core.agents.confining import Confined, confine
from cockpit_core.agents.conversations import is_plain_id
from cockpit_core.agents.installation import dotted, locate, refuse_namesake
from cockpit_core.agents.instructions import Preface
from cockpit_core.agents.keeper_link import KeeperLink
from cockpit_core.agents.login_sync import LoginSync
from cockpit_core.agents.mode_steps import is_safe_step
from cockpit_core.agents.pending_calls import PendingCalls
from cockpit_core.agents.port import Ask
from cockpit_core.agents.reader import Reader
from cockpit_core.agents.shapes import begins_tool_call, image_block
from cockpit_core.agents.trust.catalog import harmless_folders, survey
from cockpit_core.agents.trust.survey import Survey
from cockpit_core.agents.turn_commands import TurnCommands
from cockpit_core.agents.vendor import Installation, Vendor
from cockpit_core.config.masking import launch_secrets, without
from cockpit_core.config.settings import Subagent
from cockpit_core.model.conversations import Conversation, Origin
from cockpit_core.model.errors import AgentTimeoutError, CockpitError, Code, Failure
from cockpit_core.model.images import Image
from cockpit_core.model.loose import Json, as_dict, as_text, dig
from cockpit_core.model.requests import Action, Option
from cockpit_core.model.results import Check
from cockpit_core.model.sessions import Setting
from cockpit_core.policy.paths import is_usable

log = logging.getLogger(__name__)

REPLY_SECONDS = 30.0  # for each request after the handshake, but a prompt


class AcpAgent:
    """The `Agent` of every vendor."""

    not_carried = ("_calls", "_login_sync")

    def __init__(self, vendor: Vendor) -> None:
        self._vendor = vendor
        self._brief = vendor.brief
        self._calls = PendingCalls(self.send)
        self._reader = Reader(vendor, vendor.listener, self._write, self._calls.settle, self.lost)
        self.receive_overlong = self._reader.receive_overlong
        self._channel: Channel | None = None
        self._version = ""
        self._project: Survey  # from `start` on
        self._confined: Confined  # likewise
        self._handshake_seconds = self._brief.subagent.start_timeout  # what is left of it
        self._project_instructions = ""
        self._preface = Preface()
        self._commands: TurnCommands | None = None
        self._before_prompts: tuple[int, ...] | None = None  # the pids that no turn started
        self._launched: Command  # from `start` on
        self._next_id = 0
        self._prompt_id = -1
        self._gone: Failure | None = None
        self._login_sync: LoginSync | None = None
        self._stopping: asyncio.Task[None] | None = None

    @property
    def description(self) -> str:
        if self._version:
            return f"{self._vendor.title} {self._version}"
        info = as_dict(self._vendor.hello.get("agentInfo"))
        name = as_text(info.get("title")) or as_text(info.get("name"))
        return f"{name or self._brief.subagent.path} {as_text(info.get('version'))}".strip()

    @property
    def capabilities(self) -> Json:
        return as_dict(self._vendor.hello.get("agentCapabilities"))

    @property
    def steers(self) -> bool:
        return self._vendor.steers

    @property
    def takes_images(self) -> bool:
        return self._vendor.takes_images(self._reader.options.model)

    @property
    def cost_restarts(self) -> bool:
        return self._vendor.cost_restarts

    @property
    def deletes_while_open(self) -> bool:
        return self._vendor.deletes_while_open and not self._brief.confinement

    @property
    def warnings(self) -> tuple[str, ...]:
        secrets = launch_secrets(self._brief.subagent.args, {})
        warnings = (*self._vendor.warnings(), *self._project.warnings(), *self._confined.warnings)
        return tuple(without(secrets, warning) for warning in warnings)

    async def start(self) -> None:
        found = await locate(type(self._vendor), self._brief)
        self._version = dotted(found.version)
        try:
            command = await asyncio.to_thread(self._command, found)
        except OSError as error:
            message = f"Cannot prepare the files of {self._brief.subagent.name}: {error}."
            raise CockpitError(Code.INTERNAL_ERROR, message) from error
        subagent = self._brief.subagent
        variables = {name: found.env.get(name, "") for name in subagent.env}
        command = dataclasses.replace(command, secrets=launch_secrets(subagent.args, variables))
        if self._gone:
            raise self._gone.error()
        if variable := self._vendor.command_variable:
            self._commands = TurnCommands(variable, command.env.get(variable))
        self._launched = command
        self._channel = self._new_channel()
        self._channel.open()
        self._sync_logins()
        await self._handshake("initialize", handshake.INITIALIZE)
        handshake.require_protocol(self._vendor.hello, self.description)
        refuse_namesake(self._vendor, found.acp_adapter)

    @property
    def kept_as(self) -> str:
        return self._channel.child.name if self._channel and self._channel.child else ""

    def parts(self) -> Mapping[str, object]:
        found = {
            "vendor": self._vendor,
            "agent": self,
            "reader": self._reader,
            "options": self._reader.options,
            "commands": self._commands,
            "channel": self._channel,
            "bridge": getattr(self._channel, "_bridge", None),
        }
        return {name: part for name, part in found.items() if part}

    def resume(self, restore: Callable[[str, object], None]) -> None:
        restore("vendor", self._vendor)  # which decides what kind of channel there is
        restore("agent", self)
        self._channel = self._new_channel()
        if variable := self._vendor.command_variable:
            self._commands = TurnCommands(variable, None)
        for name, part in self.parts().items():
            if part not in (self, self._vendor):
                restore(name, part)
        self._channel.resume()
        self._sync_logins()

    async def begin(self, native_id: str | None, *, replay: bool = False) -> str:
        vendor, brief, params = self._vendor, self._brief, self._session_fields()
        if native_id is None:
            await self._handshake("session/new", params)
        else:
            await self._reopen(params | {"sessionId": native_id}, replay)
        if self._reader.session_id is None:
            message = f"{vendor.title} answered session/new without a session id. Update it."
            raise CockpitError(Code.AGENT_ERROR, message)
        vendor.opening_options = self._reader.options.all
        await vendor.wait_until_ready(self._call, self._session)
        if not vendor.takes_instructions:
            role = "\n\n".join(filter(None, (brief.role, self._project_instructions)))
            self._preface = Preface(role=role if native_id is None else "")
        elif native_id is None or vendor.rereads_instructions:
            self._preface = Preface(known_goal=brief.goal)
        return self._session

    async def conversations(self, cwd: str) -> list[Conversation] | None:
        if (listed := await self._vendor.conversations(self._call, cwd)) is None:
            return None
        usable = (each for each in listed if is_plain_id(each.id) and is_usable(each.cwd))
        return sorted(usable, key=lambda each: each.updated_at, reverse=True)

    async def fork(self, origin: Origin) -> str:
        return await self._vendor.fork(self._call, origin, self._session_fields())

    async def check_login(self) -> Check:
        logged_in = await self._vendor.logged_in()
        if logged_in is None and dig(self.capabilities, "auth", "status") is not None:
            with suppress(CockpitError):
                status = await self._call("auth/status", {})
                logged_in = handshake.LOGGED_IN.get(as_text(status.get("state")))
        details = {
            True: "it is logged in",
            False: self._vendor.not_logged_in("it has no key and no account").message,
            None: f"only a model turn can tell. If one fails, {self._vendor.how_to_log_in}",
        }
        return Check("login", logged_in, details[logged_in])

    def settings(self) -> Mapping[str, Setting]:
        return self._project.settings() | self._vendor.settings()

    def guard(self) -> str:
        return self._vendor.guard(self._reader.options.mode)

    def is_safe_step(self, subagent: Subagent, mode: str) -> bool:
        return is_safe_step(self._vendor, subagent, mode)

    async def set_option(self, option_id: str, value: Setting) -> None:
        method, params = "session/set_config_option", {"configId": option_id, "value": value}
        if isinstance(value, bool):
            params["type"] = "boolean"
        elif self._reader.options.is_legacy(option_id):
            method, params = f"session/set_{option_id}", {f"{option_id}Id": value}
        await self._call(method, {"sessionId": self._session} | params)

    def check_prompt(self, text: str) -> None:
        self._vendor.check_prompt(text)

    def prompt(self, text: str, goal: str, images: Sequence[Image] = ()) -> None:
        block = {"type": "text", "text": self._preface.add_to(text, goal)}
        params = {"sessionId": self._session, "prompt": [block, *map(image_block, images)]}
        wire_id = self._prompt_id = self._new_id()  # its response goes to the listener
        self._before_prompts = self._before_prompts or tuple(psutil.pids())
        if self._commands:
            self._commands.prompted()
        self.send({"jsonrpc": "2.0", "id": wire_id, "method": "session/prompt", "params": params})

    async def steer(self, text: str) -> bool:
        if not self.steers:
            return False
        try:
            result = await self._call(*self._vendor.steering(self._session, text))
        except CockpitError:
            return False
        return self._vendor.steered(result)

    def cancel(self) -> None:
        params = {"sessionId": self._session}
        self.send({"jsonrpc": "2.0", "method": "session/cancel", "params": params})
        if self._commands and self._child and not self._gone:
            self._commands.cancel(self._child)

    async def has_jobs(self) -> bool:
        family = await self._newcomers()
        return self._commands.any_in(family) if self._commands else bool(family)

    async def is_at_rest(self) -> bool:
        return not await self._newcomers()

    async def _newcomers(self) -> list[psutil.Process]:
        if self._child is None or self._before_prompts is None:
            return []
        return [p for p in await self._child.family() if p.pid not in self._before_prompts]

    async def has_gaps(self) -> bool:
        return bool(self._brief.confinement) and await asyncio.to_thread(self._confined.has_gaps)

    def plain_option(self, options: tuple[Option, ...]) -> str | None:
        return self._vendor.plain_option(options)

    def widens_access(self, ask: Ask) -> bool:
        return self._vendor.widens_access(ask)

    def choose(self, ask: Ask, option_id: str | None, reason: str = "") -> bool:
        chosen = {"outcome": "selected", "optionId": option_id}
        result = {"outcome": {"outcome": "cancelled"} if option_id is None else chosen}
        return self._reader.reply(ask, result, reason if option_id is not None else "")

    def answer(self, ask: Ask, action: Action, content: Json) -> None:
        result: Json = {"action": action}
        self._reader.reply(ask, result | {"content": content} if action == "accept" else result)

    async def delete(self, native_id: str) -> str:
        method = self._vendor.delete_method
        if method is None and self._vendor.keeps_files:
            for folder in self._vendor.state(self._launched.env).folders:
                await asyncio.to_thread(folder.erase, native_id)
            return "deleted"
        if method is None:
            return "unsupported"
        result = await self._call(method, {"sessionId": native_id})
        if result.get("success", method == "session/delete") is not True:
            message = f"{self._vendor.title} refused to delete its session {native_id}. Try again."
            raise CockpitError(Code.AGENT_ERROR, message)
        return self._vendor.deleted

    async def stop(self) -> None:
        if self._stopping is None:
            self._gone = self._gone or Failure(Code.SUBAGENT_EXITED, "The session was closed.")
            self._stopping = asyncio.create_task(self._stop())
        await asyncio.shield(self._stopping)

    def send(self, message: Json) -> None:
        if not self._gone:
            self._reader.sent(message)
            self._write(message)

    def receive(self, message: Json) -> None:
        woke = False
        if self._commands and self._child:
            if "method" not in message and message.get("id") == self._prompt_id:
                self._commands.turn_ended(self._child)  # before the listener can prompt again
            elif woke := self._commands.halted and begins_tool_call(message):
                self.cancel()  # the end of its background command woke the model
        self._reader.receive(message)
        if woke:
            self._vendor.listener.on_halted()

    def lost(self, failure: Failure) -> None:
        """Before there is a session, the exit is raised by `start` or `begin` alone."""
        if self._gone:
            return
        self._gone = failure = self._confined.explained(failure)
        self._calls.abandon()
        if self._reader.session_id is not None:
            self._vendor.listener.on_exit(failure)

    @property
    def _session(self) -> str:
        return self._reader.session_id or ""

    def _command(self, found: Installation) -> Command:
        """Every start comes through here, so none loads the programs of an untrusted project."""
        vendor = self._vendor
        self._project = project = survey(vendor.name, self._brief)
        project.require_startable()
        self._project_instructions = project.instructions()
        parts = (self._project_instructions, vendor.instructions)
        vendor.folders = harmless_folders(vendor.name, self._brief)
        vendor.instructions = "\n\n".join(filter(None, parts))
        command, programs = project.command(vendor.command(found)), (found.program,)
        self._confined = confine(self._brief, vendor.state(command.env), command, programs)
        return self._confined.command

    def _new_channel(self) -> Channel:
        channel = self._vendor.channel(self._launched, self)
        if isinstance(self._brief.keeper, KeeperLink):
            channel.keeper = self._brief.keeper
        return channel

    def _sync_logins(self) -> None:
        isolated = [self._vendor.home.login] if self._vendor.home else []
        if logins := [*self._confined.logins, *isolated]:
            self._login_sync = LoginSync(logins, self._brief.subagent.name)

    @property
    def _child(self) -> Program | None:
        return self._channel.child if self._channel else None

    def _write(self, message: Json) -> None:
        if self._channel and not self._gone:
            self._channel.send(message)

    def _session_fields(self) -> Json:
        vendor, brief = self._vendor, self._brief
        params = {
            "cwd": brief.cwd,
            "mcpServers": list(brief.mcp_servers),
            **vendor.session_fields(),
        }
        if vendor.folders and vendor.offers("additionalDirectories"):
            params["additionalDirectories"] = list(vendor.folders)
        return self._project.session_fields(params)

    async def _reopen(self, params: Json, replay: bool) -> None:
        """An agent may advertise a method that it lacks, and then the other is tried."""
        methods = ["session/resume"] if self._vendor.offers("resume") else []
        methods += ["session/load"] if self.capabilities.get("loadSession") else []
        for method in reversed(methods) if replay else methods:
            try:
                return await self._handshake(method, params)
            except CockpitError as error:
                if error.code is not Code.RESUME_NOT_SUPPORTED:
                    raise
        message = f"{self.description} cannot reopen a session. Open a new one."
        raise CockpitError(Code.RESUME_NOT_SUPPORTED, message)

    async def _handshake(self, method: str, params: Json) -> None:
        clock = asyncio.get_running_loop().time
        started = clock()
        await self._call(method, params, self._handshake_seconds)
        self._handshake_seconds -= clock() - started

    async def _call(self, method: str, params: Json, seconds: float | None = None) -> Json:
        try:
            async with asyncio.timeout(REPLY_SECONDS if seconds is None else seconds):
                is_running = self._channel and not self._gone
                response = is_running and await self._calls.call(self._new_id(), method, params)
        except TimeoutError:
            silence = self._silence(method, seconds is not None)
            raise AgentTimeoutError(Code.AGENT_ERROR, silence) from None
        if not response:
            raise (self._gone or Failure(Code.SUBAGENT_EXITED, "The agent is not running.")).error()
        if "error" in response:
            raise self._vendor.failure(method, response["error"]).error()
        return as_dict(response["result"])

    def _new_id(self) -> int:
        self._next_id += 1
        return self._next_id - 1

    def _silence(self, method: str, is_starting: bool) -> str:
        tail = self._child.stderr_tail() if self._child else ""
        seconds = self._brief.subagent.start_timeout if is_starting else REPLY_SECONDS
        slow = "If it is only slow, raise the subagent's `start_timeout`. " if is_starting else ""
        return (
            f"{self._vendor.title} did not answer {method} within {seconds:g} s. "
            f"{slow}`cockpit doctor` checks that it starts and speaks ACP."
        ) + (f" The end of its stderr:\n{tail}" if tail else "")

    async def _stop(self) -> None:
        try:
            self._calls.abandon()
            if self._channel:
                await self._channel.close()
            if self._login_sync:
                await self._login_sync.stop()
        except Exception:
            log.exception("Stopping launch %s failed", self._brief.launch_id)
