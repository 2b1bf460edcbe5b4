"""Antigravity: `agy acp` from 1.5.4, and before that its headless stream behind a bridge."""

import asyncio
import hashlib
from contextlib import suppress
from dataclasses import replace
from pathlib import Path

from cockpit_core.agents.bridge import BridgedChannel
from cockpit_core.agents.channel import Channel, Receiver
from cockpit_core.agents.child import Command, run
from cockpit_core.agents.port import Brief, Listener
from cockpit_core.agents.shapes import notice, prompt_text
from cockpit_core.agents.vendor import UNGUARDED, Installation, Vendor
from cockpit_core.agents.vendors.antigravity_bridge import AntigravityBridge
from cockpit_core.config.text_files import write_atomically
from cockpit_core.model.errors import CockpitError, Failure
from cockpit_core.model.loose import Json, as_text, dig

_FIRST_WITH_ACP = (1, 5, 4)  # 1.5.0 to 1.5.3 hang on a second approval
_PROMPT_BYTES = 192_000
_MODELS_SECONDS = 10.0


class Antigravity(Vendor):
    name = "antigravity"
    title = "Antigravity"
    program = "agy"
    minimum = "1.4.2"
    install = "download it from antigravity.google"
    login = "run `agy` by itself once and sign in"
    reports_cost = False
    asking_modes = ("default", "plan")
    opening_proves_login = True

    _bridged = False

    def command(self, found: Installation) -> Command:
        self._bridged = found.version < _FIRST_WITH_ACP
        args = self.subagent.args
        if self.subagent.must_ask:
            args = tuple(word for word in args if word != "--dangerously-skip-permissions")
        argv = (found.program, *args) if self._bridged else (found.program, "acp", *args)
        return Command(argv, self.brief.cwd, found.env)

    def channel(self, command: Command, receiver: Receiver) -> Channel:
        if not self._bridged:
            return super().channel(command, receiver)
        settings = {name: str(value) for name, value in self.settings().items()}
        return _StreamChannel(command, self.listener, receiver, self.brief, settings)

    def warnings(self) -> list[str]:
        found = super().warnings()
        if self._bridged and (self.subagent.must_ask or self.brief.mcp_servers):
            found.append(
                "This agy cannot ask for approval or take MCP servers. Update it to 1.5.4 or later."
            )
        return found

    @property
    def takes_instructions(self) -> bool:
        offer = dig(self.hello, "agentCapabilities", "_meta", "antigravity", "systemPrompt")
        return dig(offer, "append") is True

    def session_fields(self) -> Json:
        if not (self.instructions and self.takes_instructions):
            return {}
        return {"_meta": {"antigravity": {"systemPrompt": {"append": self.instructions}}}}

    def guard(self, mode: str) -> str:
        if mode == "auto":
            return UNGUARDED
        if self._bridged:
            return "cannot ask, so no rule of ours applies; its own settings decide"
        if mode == "accept-edits":
            return "asks for commands, not edits"
        return "asks for commands and edits, but not what its own allow rules cover"

    def tool(self, call: Json) -> None:
        if command := as_text(dig(call, "rawInput", "CommandLine")):
            call["command"] = command

    def prompted(self, params: Json) -> None:
        if len(prompt_text(params).encode(errors="replace")) > _PROMPT_BYTES:
            advice = "Put long text in a file, and name the file."
            self.listener.on_update(
                notice("warning", "Antigravity cuts a prompt at 192 KB", advice)
            )


class _StreamChannel(BridgedChannel):
    """A process is one conversation with fixed settings, so a cancel or a change needs another."""

    not_carried = (*BridgedChannel.not_carried, "_task")

    def __init__(
        self,
        command: Command,
        listener: Listener,
        receiver: Receiver,
        brief: Brief,
        settings: dict[str, str],
    ) -> None:
        super().__init__(command, listener, receiver)
        self._bridge = AntigravityBridge(self, receiver.receive, listener, settings)
        self._aliases = brief.home / "agents" / "conversations"
        self._task: asyncio.Task[None] | None = None
        self._next_flags: list[str] | None = None  # of a process that is about to start

    def resume(self) -> None:
        if self._next_flags is None:
            super().resume()
        else:  # the keeper ends a process that nobody adopts
            self.restart(self._next_flags)

    def send(self, message: Json) -> None:
        if message.get("method") == "initialize":
            self._task = asyncio.create_task(self._list_models(message))
        else:
            self._bridge.from_client(message)

    def heard(self, message: Json) -> None:
        self._bridge.from_agy(message)

    def ended(self, failure: Failure) -> None:
        is_replaced = self._next_flags is not None  # it left just ahead of being stopped
        if not (is_replaced or self._bridge.exited()):
            super().ended(failure)

    async def close(self) -> None:
        if self._task:
            self._task.cancel()
            await asyncio.wait([self._task])
        await super().close()

    def restart(self, flags: list[str]) -> None:
        self._next_flags = flags
        self._task = asyncio.create_task(self._restart(flags))

    def interrupt(self) -> None:
        if self.child:
            self.child.interrupt()

    def conversation_of(self, session_id: str) -> str:
        with suppress(OSError):
            return self._alias(session_id).read_text()
        return session_id

    def rename(self, session_id: str, conversation: str) -> None:
        write_atomically(self._alias(session_id), conversation)

    def _alias(self, session_id: str) -> Path:
        return self._aliases / hashlib.sha256(session_id.encode()).hexdigest()[:32]

    async def _list_models(self, initialize: Json) -> None:
        listing = ""
        with suppress(CockpitError, TimeoutError):  # the configured model is offered anyway
            command = replace(self.command, argv=(self.command.argv[0], "models"))
            listing, _ = await run(command, _MODELS_SECONDS)
        self._bridge.offer_models(listing)
        self._bridge.from_client(initialize)

    async def _restart(self, flags: list[str]) -> None:
        await self.stop_child()
        self._next_flags = None
        program, *args = self.command.argv
        stream = ("--input-format", "stream-json", "--output-format", "stream-json")
        try:
            self.spawn(replace(self.command, argv=(program, *stream, *flags, *args, "-p=")))
        except CockpitError as error:
            self.receiver.lost(error.failure)
