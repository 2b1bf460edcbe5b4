"""Drive one agent through ACP: what we send, and what it means when no answer comes.

The messages are plain dicts, since importing the `acp` SDK would add half a second to the engine's
start. The tests check each of them against the SDK's schema.
"""

import asyncio
import itertools
import logging
from collections.abc import Mapping

from cockpit_core import __version__
from cockpit_core.agents.channel import Channel
from cockpit_core.agents.installation import dotted, locate
from cockpit_core.agents.instructions import Preface
from cockpit_core.agents.port import Ask
from cockpit_core.agents.reader import Reader
from cockpit_core.agents.shapes import text_block
from cockpit_core.agents.vendor import Vendor
from cockpit_core.model.errors import CockpitError, Code, Failure
from cockpit_core.model.loose import Json, as_dict, as_text
from cockpit_core.model.requests import Action, Option
from cockpit_core.model.results import Check
from cockpit_core.model.sessions import Setting

log = logging.getLogger(__name__)

REPLY_SECONDS = 30.0  # for the whole handshake, and for each later request but a prompt
_LOGIN_SYNC_SECONDS = 30.0

_INITIALIZE = {
    "protocolVersion": 1,
    "clientInfo": {"name": "subagent-cockpit", "version": __version__},
    "clientCapabilities": {
        "fs": {"readTextFile": False, "writeTextFile": False},
        "terminal": False,
        "elicitation": {"form": {}},
        "session": {"notices": {}},  # without this, adapters mix their warnings into the reply
    },
}


class AcpAgent:
    """The `Agent` of every vendor."""

    def __init__(self, vendor: Vendor) -> None:
        self._vendor = vendor
        self._brief = vendor.brief
        self._reader = Reader(vendor, vendor.listener, self._write, self._settle, self.lost)
        self.receive = self._reader.receive
        self.receive_overlong = self._reader.receive_overlong
        self._channel: Channel | None = None
        self._version = ""
        self._handshake_seconds = REPLY_SECONDS
        self._preface = Preface()
        self._ids = itertools.count(1)
        self._waiting: dict[int, asyncio.Future[Json | Failure]] = {}
        self._gone: Failure | None = None
        self._syncing: asyncio.Task[None] | None = None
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
    def cost_restarts(self) -> bool:
        return self._vendor.cost_restarts

    @property
    def deletes_while_open(self) -> bool:
        return self._vendor.deletes_while_open

    @property
    def warnings(self) -> tuple[str, ...]:
        return tuple(self._vendor.warnings())

    async def start(self) -> None:
        found = await locate(type(self._vendor), self._brief)
        self._version = dotted(found.version)
        try:
            command = await asyncio.to_thread(self._vendor.command, found)
        except OSError as error:
            message = f"Cannot prepare the files of {self._brief.subagent.name}: {error}."
            raise CockpitError(Code.INTERNAL_ERROR, message) from error
        if self._gone:
            raise self._gone.error()
        if self._vendor.home:
            self._syncing = asyncio.create_task(self._keep_login_in_step())
        self._channel = self._vendor.channel(command, self)
        self._channel.open()
        await self._handshake("initialize", _INITIALIZE)

    async def begin(self, native_id: str | None) -> str:
        vendor, brief = self._vendor, self._brief
        params = {"cwd": brief.cwd, "mcpServers": list(brief.mcp_servers)} | vendor.session_fields()
        if native_id is None:
            await self._handshake("session/new", params)
        else:
            await self._handshake(self._revival_method(), params | {"sessionId": native_id})
        if self._reader.session_id is None:
            message = f"{vendor.title} answered session/new without a session id. Update it."
            raise CockpitError(Code.AGENT_ERROR, message)
        await vendor.arm(self._call, self._session)
        if not vendor.takes_instructions:
            self._preface = Preface(role=brief.role if native_id is None else "")
        elif native_id is None or vendor.rereads_instructions:
            self._preface = Preface(known_goal=brief.goal)
        return self._session

    async def check_login(self) -> Check:
        logged_in = await self._vendor.logged_in()
        details = {
            True: "it is logged in",
            False: self._vendor.not_logged_in("it has no key and no account").message,
            None: f"only a model turn can tell. If one fails, {self._vendor.login}",
        }
        return Check("login", logged_in, details[logged_in])

    def settings(self) -> Mapping[str, Setting]:
        return self._vendor.settings()

    def guard(self) -> str:
        return self._vendor.guard(self._reader.options.mode)

    async def set_option(self, option_id: str, value: Setting) -> None:
        session: Json = {"sessionId": self._session}
        if isinstance(value, bool) or not self._reader.options.is_legacy(option_id):
            kind = {"type": "boolean"} if isinstance(value, bool) else {}
            params = session | {"configId": option_id, "value": value} | kind
            await self._call("session/set_config_option", params)
        else:
            await self._call(f"session/set_{option_id}", session | {f"{option_id}Id": value})

    def prompt(self, text: str, goal: str) -> None:
        """Its reply goes to the listener inline, so nothing here waits for it."""
        blocks = [text_block(self._preface.add_to(text, goal))]
        params = {"sessionId": self._session, "prompt": blocks}
        self._send("session/prompt", params, id=next(self._ids))

    async def steer(self, text: str) -> bool:
        if not self.steers:
            return False
        try:
            result = await self._call(*self._vendor.steering(self._session, text))
        except CockpitError:
            return False
        return self._vendor.steered(result)

    def cancel(self) -> None:
        self._send("session/cancel", {"sessionId": self._session})

    def plain_option(self, options: tuple[Option, ...]) -> str | None:
        return self._vendor.plain_option(options)

    def widens_access(self, ask: Ask) -> bool:
        return self._vendor.widens_access(ask)

    def choose(self, ask: Ask, option_id: str | None, reason: str = "") -> bool:
        if option_id is None:
            return self._reader.reply(ask, {"outcome": {"outcome": "cancelled"}})
        outcome = {"outcome": "selected", "optionId": option_id}
        return self._reader.reply(ask, {"outcome": outcome}, reason)

    def answer(self, ask: Ask, action: Action, content: Json) -> None:
        result: Json = {"action": action}
        self._reader.reply(ask, result | {"content": content} if action == "accept" else result)

    async def delete(self, native_id: str) -> str:
        method = self._vendor.delete_method
        if method is None:
            return "unsupported"
        result = await self._call(method, {"sessionId": native_id})
        if result.get("success", method == "session/delete") is not True:
            message = f"{self._vendor.title} refused to delete its session {native_id}. Try again."
            raise CockpitError(Code.AGENT_ERROR, message)
        return self._vendor.deleted

    async def stop(self) -> None:
        if self._stopping is None:
            self._give_up(self._gone or Failure(Code.SUBAGENT_EXITED, "The session was closed."))
            self._stopping = asyncio.create_task(self._stop())
        await asyncio.shield(self._stopping)

    def lost(self, failure: Failure) -> None:
        """Before there is a session, the exit is raised by `start` or `begin` alone."""
        if self._gone:
            return
        self._give_up(failure)
        if self._reader.session_id is not None:
            self._vendor.listener.on_exit(failure)

    @property
    def _session(self) -> str:
        return self._reader.session_id or ""

    def _send(self, method: str, params: Json, **envelope: int) -> None:
        if not self._gone:
            message = {"jsonrpc": "2.0", **envelope, "method": method, "params": params}
            self._reader.sent(message)
            self._write(message)

    def _write(self, message: Json) -> None:
        if self._channel and not self._gone:
            self._channel.send(message)

    def _revival_method(self) -> str:
        if self._vendor.offers("resume"):
            return "session/resume"
        if self.capabilities.get("loadSession"):
            return "session/load"
        message = f"{self.description} cannot reopen a session. Open a new one."
        raise CockpitError(Code.RESUME_NOT_SUPPORTED, message)

    async def _handshake(self, method: str, params: Json) -> None:
        clock = asyncio.get_running_loop().time
        started = clock()
        await self._call(method, params, self._handshake_seconds)
        self._handshake_seconds -= clock() - started

    async def _call(self, method: str, params: Json, seconds: float | None = None) -> Json:
        if self._gone or self._channel is None:
            raise (self._gone or Failure(Code.SUBAGENT_EXITED, "The agent is not running.")).error()
        wire_id = next(self._ids)
        reply = self._waiting[wire_id] = asyncio.get_running_loop().create_future()
        try:
            async with asyncio.timeout(REPLY_SECONDS if seconds is None else seconds):
                self._send(method, params, id=wire_id)
                outcome: Json | Failure = await reply
        except TimeoutError:
            raise CockpitError(Code.AGENT_ERROR, self._silence(method)) from None
        finally:
            del self._waiting[wire_id]
            if reply.cancelled():
                self._send("$/cancel_request", {"requestId": wire_id})
        if isinstance(outcome, Failure):
            raise outcome.error()
        return outcome

    def _settle(self, wire_id: int, outcome: Json | Failure) -> None:
        reply = self._waiting.get(wire_id)
        if reply and not reply.done():
            reply.set_result(outcome)

    def _give_up(self, failure: Failure) -> None:
        self._gone = failure
        for wire_id in self._waiting:
            self._settle(wire_id, failure)

    def _silence(self, method: str) -> str:
        child = self._channel and self._channel.child
        tail = child.stderr_tail() if child else ""
        return (
            f"{self._vendor.title} did not answer {method} within {REPLY_SECONDS:g} s. "
            "`cockpit doctor` checks that it starts and speaks ACP."
        ) + (f" The end of its stderr:\n{tail}" if tail else "")

    async def _keep_login_in_step(self) -> None:
        while True:
            await asyncio.sleep(_LOGIN_SYNC_SECONDS)
            await self._sync_login()

    async def _sync_login(self) -> None:
        try:
            if self._vendor.home:
                await asyncio.to_thread(self._vendor.home.sync_login)
        except (OSError, CockpitError) as error:
            log.warning("The login of %s was not synced: %s", self._brief.subagent.name, error)

    async def _stop(self) -> None:
        try:
            if self._channel:
                await self._channel.close()
            if self._syncing:
                self._syncing.cancel()
                await self._sync_login()
        except Exception:
            log.exception("Stopping launch %s failed", self._brief.launch_id)
