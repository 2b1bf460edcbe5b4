"""Build the engine, start and stop it, and take each command to its handler."""

import asyncio
import importlib
import logging
import time
import uuid
from collections.abc import Awaitable, Callable
from contextlib import suppress
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING, Any, TypeVar

from cockpit_core.engine import recovery
from cockpit_core.engine.bus import Tick
from cockpit_core.engine.commands import (
    adopting,
    bringing,
    closing,
    decisions,
    deletion,
    files,
    forking,
    handover,
    landing,
    opening,
    prompts,
    queries,
    repeats,
    rules,
    search,
    settings,
    storage,
    subagents,
    suggestions,
    tasks,
    teamwork,
    terms,
    waiting,
)
from cockpit_core.engine.launches import AgentFactory
from cockpit_core.engine.outings import Outings
from cockpit_core.engine.parts import Parts
from cockpit_core.engine.peers import Peer
from cockpit_core.engine.receipts import key_of
from cockpit_core.engine.subscribers.feed import Feeds
from cockpit_core.model import commands, descriptors
from cockpit_core.model.commands import Command
from cockpit_core.model.errors import CockpitError, Code, EngineGoneError, Failure
from cockpit_core.model.hosts import LOCAL, Host, no_such_host
from cockpit_core.model.results import TurnFailedError, TurnResult
from cockpit_core.model.sessions import Role
from cockpit_core.model.sizes import check_command

if TYPE_CHECKING:
    from cockpit_core.engine.hosts.routing import Router

logger = logging.getLogger(__name__)

R = TypeVar("R")
Handler = Callable[[Peer, Any], Awaitable[Any]]

# Each has a table of `HANDLERS`.
_COMMANDS = (
    adopting,
    bringing,
    closing,
    decisions,
    deletion,
    files,
    forking,
    handover,
    landing,
    opening,
    prompts,
    queries,
    rules,
    search,
    settings,
    storage,
    subagents,
    suggestions,
    tasks,
    teamwork,
    terms,
    waiting,
)
# Classes in `subscribers/`. Each is built from the parts. It may have `handlers` of its own, a
# coroutine `run`, which goes on for as long as the engine does, and a method `take_over`, which
# reads what it left with the keeper under the last engine.
_SUBSCRIBERS = (
    "budgets.Budgets",
    "checks.Checks",
    "devices.Devices",
    "files.Files",
    "floods.Floods",
    "idle.Idle",
    "notifications.Notifications",
    "overlaps.Overlaps",
    "page.Page",
    "places.Places",
    "pull_requests.PullRequests",
    "queue.Queue",
    "quiet.Quiet",
    "review.Review",
    "sandbox.Sandbox",
    "shell.Shell",
    "trust.Trust",
    "unasked.Unasked",
    "usage_limits.UsageLimits",
    "watchdog.Watchdog",
)
_TICK = 0.25
_STOP_PATIENCE = 20.0
_CALLERS_PATIENCE = 15.0  # for a relay to reach us, after the last engine has gone


class Engine:
    def __init__(self, home: Path, agent_factory: Callable[[], Awaitable[AgentFactory]]) -> None:
        self.parts = parts = Parts(home, agent_factory)
        self.feeds = Feeds(parts)
        self._router: Router | None = None
        self._router_tried = False
        self._hosts: dict[str, Host] = {}
        self._outings = Outings(parts)
        self.handlers: dict[type[Any], Handler] = {}
        for module in _COMMANDS:
            self.handlers |= {kind: partial(run, parts) for kind, run in module.HANDLERS.items()}
        self._subscribers = [self.feeds, self._outings]
        self._subscribers += [_subscriber(name)(parts) for name in _SUBSCRIBERS]
        for subscriber in self._subscribers:
            self.handlers |= getattr(subscriber, "handlers", {})

    @property
    def stopping(self) -> bool:
        return self.parts.runners.stopping

    def refuse_new_sessions(self) -> None:
        self.parts.runners.refuse_new_sessions()

    async def start(self) -> None:
        for subscriber in self._subscribers:
            if take_over := getattr(subscriber, "take_over", None):
                take_over()
        await recovery.recover(self.parts)
        self.parts.tasks.keep_running(self.parts.journal.run())
        self.parts.tasks.keep_running(self.parts.search_index.run())
        self.parts.tasks.keep_running(self._tick())
        for subscriber in self._subscribers:
            if run := getattr(subscriber, "run", None):
                self.parts.tasks.keep_running(run())
        owners = {session.ownership.last_owner for session in self.parts.registry.active.values()}
        self.parts.callers.take_over(owners)
        self.parts.tasks.keep_running(self._give_up_on_absent_callers())

    @property
    def can_hand_over(self) -> bool:
        """Whether a next engine could go on with every open session."""
        parts = self.parts
        stores = not (parts.journal.problem or parts.store.problem)
        held = all(map(parts.keeping.holds, parts.registry.open.values()))
        return parts.keeper.is_attached and stores and held

    async def hand_over(self) -> None:
        """Leave everything with the keeper. The process must end as soon as this returns."""
        parts = self.parts
        with suppress(TimeoutError):  # what a crash would cut off gets a moment to finish
            async with asyncio.timeout(_STOP_PATIENCE):
                while parts.receipts.any_in_doubt:
                    await asyncio.sleep(0.02)
        await asyncio.sleep(0.02)  # for the replies of those calls
        await parts.journal.try_commit()
        await parts.keeper.leave(for_good=False)

    def keeper_lost(self) -> None:
        """Its agents have lost their pipes, so their sessions end as if we had died too."""
        parts = self.parts
        message = (
            "The keeper died, so the agent was ended. Edits may have landed. A prompt revives it."
        )
        for session in list(parts.registry.open.values()):
            runner = parts.runners.of(session)
            if runner.launch and runner.launch.brief.keeper:
                failure = Failure(Code.SUBAGENT_EXITED, message) if session.turn else None
                runner.close("interrupted", failure)

    def keeper_replaced(self) -> None:
        self.parts.receipts.take_over()
        self.parts.keeping.start_afresh(list(self.parts.registry.active.values()))

    async def stop(self) -> None:
        parts = self.parts
        self.refuse_new_sessions()
        parts.keeper.send(("stopping",))
        for session in list(parts.registry.open.values()):
            parts.runners.of(session).close("shutdown")
        if self._router:
            await self._router.fleet.leave()
        await parts.tasks.stop(_STOP_PATIENCE)
        with suppress(CockpitError):
            await parts.journal.commit(final=True)
        parts.store.close()
        await parts.keeper.leave(for_good=True)

    async def call(self, peer: Peer, command: Command[R], call: str = "") -> R:
        """Run a command for a client. Cancelling the call ends only the waiting.

        `call` is "ID#STEP", and the same when the client sends the call to the next engine.
        """
        if self.parts.store.closed:  # clients stay connected for a moment longer
            raise EngineGoneError
        if peer.role is Role.AGENT and not command.for_agents:
            raise CockpitError(
                Code.RECURSION_DENIED,
                "You are a subagent, and cannot use the cockpit yourself. Do the work, or say in "
                "your reply what you need from whoever delegated it.",
            )
        if peer.role is Role.OBSERVER and not command.reads:
            raise CockpitError(Code.FORBIDDEN, "This view only reads. Run `cockpit` to act.")
        if not (peer.acts is None or command.reads or isinstance(command, peer.acts)):
            raise CockpitError(Code.FORBIDDEN, "A paired device cannot do that. Use `cockpit`.")
        if command.between_hosts and not peer.via:
            raise CockpitError(Code.FORBIDDEN, "Only another machine's engine can ask for that.")
        check_command(command)
        self.parts.callers.add(peer)
        self.lend_environment(peer)
        try:
            router = None if peer.via or peer.role is Role.AGENT else self._router_now()
            if router is None and not command.for_agents:  # whose `host` is on the network
                _check_is_local(command)
            run = router.call if router else self._call_here
            result: R = await run(peer, command, call or uuid.uuid4().hex)
        except Exception as error:
            is_short = descriptors.is_cause_of(error) or descriptors.none_is_free()
            if is_short and not isinstance(error, TurnFailedError):
                said = str(error) if "ulimit" in str(error) else descriptors.shortage()
                raise CockpitError(Code.LIMIT_EXCEEDED, said) from error
            if isinstance(error, CockpitError):
                raise
            logger.exception("%s failed", type(command).__name__)
            message = f"{type(error).__name__}: {error}. `cockpit engine log` has the details."
            raise CockpitError(Code.INTERNAL_ERROR, message) from error
        return result

    def hand_back(self, peer: Peer, turn: TurnResult) -> None:
        """The client had stopped listening when this result went out."""
        link = self._router.fleet.holder(turn.session) if self._router else None
        (link or self.parts.waits).hand_back(peer, turn)

    def client_came(self, peer: Peer) -> None:
        if router := self._router_now():
            router.fleet.client_came(peer)

    def caller_came(self, peer: Peer, token: str) -> None:
        waiting.recognise(self.parts, peer, token)
        self.lend_environment(peer)

    def lend_environment(self, peer: Peer) -> None:
        if peer.role not in (Role.OBSERVER, Role.AGENT) and peer.acts is None:
            self.parts.environments.offer(peer, list(self.parts.registry.unattended.values()))

    async def peer_left(self, peer: Peer) -> None:
        peer.gone = True
        self.feeds.leave(peer)
        if peer.role is Role.CALLER and not self.stopping:
            self.parts.callers.take_actions(peer)  # nobody is left to tell
            for link in self._router.fleet if self._router and not peer.via else ():
                link.ping()  # which names the callers that are left
            await closing.caller_left(self.parts, peer)

    async def _call_here(self, peer: Peer, command: Command[Any], call: str) -> Any:
        run = partial(self.handlers[type(command)], peer, command)
        if not command.reads:
            await self._outings.settle(peer, getattr(command, "session", None))
            return await repeats.once(self.parts, peer, command, key_of(peer, call), run)
        result = await run()
        await self.parts.journal.hurried()
        return result

    def _router_now(self) -> "Router | None":
        """None of the code for other machines is loaded until the config names one."""
        with suppress(CockpitError):
            hosts = self.parts.config.current().hosts
            if hosts != self._hosts and not self.stopping:
                if self._router is None:
                    from cockpit_core.engine.hosts.routing import Router

                    self._router = Router(self.parts, self._call_here)
                self._hosts = hosts
                self._router.fleet.configure(hosts)
        return self._router if self._hosts else None

    async def _give_up_on_absent_callers(self) -> None:
        absent = self.parts.callers.absent
        await asyncio.sleep(_CALLERS_PATIENCE if absent else 0)
        while absent:
            self.parts.tasks.spawn(self.peer_left(absent.popitem()[1]))

    async def _tick(self) -> None:
        sessions, before = self.parts.registry.open, time.monotonic()
        while True:
            await asyncio.sleep(_TICK if sessions else 1)
            now = time.monotonic()
            for session in list(sessions.values()):
                self.parts.bus.publish(session, Tick(now, now - before))
            before = now
            if self.feeds.by_peer or not self._router_tried:  # else the next client's call looks
                self._router_tried = True
                self._router_now()


def _check_is_local(command: Command[Any]) -> None:
    opening = command.opening if isinstance(command, commands.Queue) else command
    if (host := getattr(opening, "host", "")) not in ("", LOCAL):
        raise no_such_host(host, {})


def _subscriber(name: str) -> Callable[[Parts], object]:
    module, _, kind = name.partition(".")
    found = importlib.import_module(f"cockpit_core.engine.subscribers.{module}")
    build: Callable[[Parts], object] = getattr(found, kind)
    return build
