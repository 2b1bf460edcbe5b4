"""Meet each client: check its user, read its hello, and hand it to whatever serves it."""

import asyncio
import json
import logging
import os
import re
import time
from collections.abc import Callable
from contextlib import suppress
from typing import TYPE_CHECKING

from cockpit_core import __version__
from cockpit_core.client.ancestry import launch_id_above
from cockpit_core.client.dial import peer_credentials
from cockpit_core.client.home import AGENT_VARIABLE, KEEPING, PROTOCOL
from cockpit_core.daemon.calls import Connection
from cockpit_core.daemon.departure import Departure
from cockpit_core.daemon.roles import Roles
from cockpit_core.engine import clock, ssh_agent
from cockpit_core.engine.engine import Engine
from cockpit_core.engine.peers import Peer
from cockpit_core.mcp.greeting import Offer, greet
from cockpit_core.mcp.lines import Lines
from cockpit_core.model.errors import CockpitError, Code
from cockpit_core.model.loose import Json, as_dict, as_text
from cockpit_core.model.sessions import Role, State, has_failed
from cockpit_core.model.text import one_line
from cockpit_core.router.saved import SavedServers

if TYPE_CHECKING:
    from cockpit_core.daemon.guests import Guest
    from cockpit_core.daemon.wiring import Wiring

logger = logging.getLogger(__name__)

_HELLO_PATIENCE = 30.0


class Server:
    def __init__(
        self,
        engine: Engine,
        wiring: Callable[[], "asyncio.Future[Wiring]"],
        departure: Departure,
    ) -> None:
        self.peers: set[Peer] = set()
        self.last_seen = time.monotonic()
        self._writers: set[asyncio.StreamWriter] = set()
        self._guests: dict[str, Guest] = {}
        self._engine = engine
        self._wiring = wiring
        self._departure = departure
        self._roles = Roles(engine.parts.runners, engine.parts.keeper)
        self._started_at = clock.now()

    async def accept(
        self,
        reader: asyncio.StreamReader,
        writer: asyncio.StreamWriter,
        refusal: str,
        is_sandboxed: bool = False,
    ) -> None:
        self._writers.add(writer)
        try:
            with suppress(OSError):
                await self._serve(reader, writer, refusal, is_sandboxed)
        except Exception:
            logger.exception("A connection failed")
        finally:
            self._writers.discard(writer)
            writer.close()

    async def close(self) -> None:
        """Hang up before the lock is free, so that nobody sends to an engine that has stopped."""
        for guest in self._guests.values():
            guest.say_stopped()
        await asyncio.sleep(0.02)  # for the last replies of the calls that the stop ended
        for writer in self._writers:
            writer.transport.abort()
        await asyncio.sleep(0)

    async def _serve(
        self,
        reader: asyncio.StreamReader,
        writer: asyncio.StreamWriter,
        refusal: str,
        is_sandboxed: bool,
    ) -> None:
        def reply(**fields: object) -> None:
            about = {"protocol": PROTOCOL, "version": __version__, "pid": os.getpid()}
            receipts = self._engine.parts.receipts
            about |= {"since": receipts.since, "remembers_since": receipts.remembers_since}
            writer.write(json.dumps(about | fields).encode() + b"\n")

        try:
            pid, uid = peer_credentials(writer.get_extra_info("socket"))
            if uid != os.getuid():
                raise CockpitError(Code.FORBIDDEN, "This engine is another user's.")
            hello = await _read_hello(reader, 1 if refusal else _HELLO_PATIENCE)
            if is_sandboxed:
                hello = _from_sandbox(pid, hello)
            if "control" in hello:
                reply(**self._control(pid, hello))
                return
            if refusal:
                raise CockpitError(Code.LIMIT_EXCEEDED, refusal)
            if self._makes_way_for(pid, hello):
                reply(retiring=True, for_you=True, in_place=self._departure.in_place)
                return
            if self._departure.begun.is_set():
                reply(retiring=True)
                return
            self._check_protocol(pid, hello)
        except CockpitError as error:
            reply(error={"code": error.code, "message": error.message})
            return
        env = {k: v for k, v in as_dict(hello.get("env")).items() if isinstance(v, str)}
        cwd = as_text(hello.get("cwd")) or "/"
        peer = self._roles.admit(pid, as_text(hello.get("role")), env, cwd)
        if near := as_dict(hello.get("link")):
            await self._serve_link(peer, near, reader, writer, reply)
            return
        self._engine.client_came(peer)
        peer.client, again = as_text(hello.get("token")), hello.get("again")
        peer.again = frozenset(map(str, again)) if isinstance(again, list) else None
        receipts = self._engine.parts.receipts
        receipts.client_came(peer.client, peer.again or ())
        self.peers.add(peer)
        try:
            with ssh_agent.offered(
                self._engine.parts.home, env if peer.role is Role.OPERATOR else {}
            ):
                reply(role=peer.role, note=peer.note, warning=self._engine.parts.broken_config())
                if isinstance(options := hello.get("mcp"), dict):
                    self._engine.caller_came(peer, as_text(options.get("caller")))
                    await self._serve_mcp(peer, options, Lines(reader, writer))
                else:
                    await Connection(self._engine, peer, writer, self._wiring).serve(reader)
        finally:
            self._roles.forget(peer)
            await self._engine.peer_left(peer)
            self.peers.discard(peer)
            self.last_seen = time.monotonic()

    async def _serve_link(
        self,
        bridge: Peer,
        near: Json,
        reader: asyncio.StreamReader,
        writer: asyncio.StreamWriter,
        reply: Callable[..., None],
    ) -> None:
        from cockpit_core.daemon.guests import Guest

        if bridge.role is Role.AGENT:
            reply(
                error={"code": Code.RECURSION_DENIED, "message": "A subagent cannot make a link."}
            )
            return
        bridge.via = one_line(as_text(near.get("from")), 60) or "another machine"
        if (name := as_text(near.get("guest"))) not in self._guests:
            self._guests[name] = Guest(self._engine, self._wiring)
        guest, parts = self._guests[name], self._engine.parts
        home = bridge.env.get("HOME", "")
        reply(visit=guest.visit, server_id=parts.server_id, home=home, now=clock.now())
        self._engine.lend_environment(Peer(Role.SCRIPT, "", bridge.env, bridge.cwd))
        self.peers.add(bridge)
        try:
            await guest.serve(bridge, reader, writer)
        finally:
            self.peers.discard(bridge)
            self.last_seen = time.monotonic()

    async def _serve_mcp(self, peer: Peer, options: Json, lines: Lines) -> None:
        wiring, early = self._wiring(), None
        if peer.role is Role.CALLER and (offer := self._offer(peer, options, wiring.done())):
            early = offer.catalog if await greet(lines, wiring, offer) else None
        await (await wiring).serve_mcp(peer, options, lines, early)

    def _offer(self, peer: Peer, options: Json, is_loaded: bool) -> Offer | None:
        """None if it is for the SDK to answer, as when a routed server has yet to be started."""
        parts, alone = self._engine.parts, bool(options.get("router"))
        if not (alone or options.get("config") or SavedServers(parts.home).path.exists()):
            return Offer()
        if is_loaded:
            return None
        from cockpit_core.mcp import routed_list
        from cockpit_core.router.pool import Pool
        from cockpit_core.router.routes import Routes

        # No server runs before the SDK has loaded, so this pool knows all that the real one will.
        routes = Routes(Pool(parts.home, parts.launches), routed_list.asker_of(peer, options))
        if not routes.are_all_listed:
            return None
        catalog = routed_list.catalog_text(routes, alone=alone)
        return Offer(not alone, catalog, routed_list.listing(catalog))

    def _makes_way_for(self, pid: int, hello: Json) -> bool:
        """A newer client replaces an engine if that ends no session."""
        theirs, departure = as_text(hello.get("version")), self._departure
        if _release(theirs) <= _release(__version__) or not hello.get("start", True):
            return False
        if departure.begun.is_set() or departure.has_failed_to_become(theirs):
            return False
        if self._is_agent(pid):
            return False
        keeps = hello.get("keeping") == KEEPING
        if self._engine.parts.registry.open and not (keeps and self._engine.can_hand_over):
            return False
        departure.restart(f"version {theirs} takes over", may_keep=keeps, version=theirs)
        return True

    def _check_protocol(self, pid: int, hello: Json) -> None:
        theirs = as_text(hello.get("version"))
        if hello.get("protocol") == PROTOCOL:
            return
        # A relay only carries MCP, so one that was started on the other side of an upgrade is fine.
        is_relay = hello.get("mcp") and hello.get("token")
        if not (is_relay and (_release(theirs) < _release(__version__) or self._is_agent(pid))):
            raise CockpitError(Code.INTERNAL_ERROR, _what_to_restart(theirs))

    def _control(self, pid: int, hello: Json) -> Json:
        status, action, departure = self._status(), hello["control"], self._departure
        if action in ("stop", "restart") and self._is_agent(pid):
            raise CockpitError(Code.RECURSION_DENIED, "A subagent cannot stop the engine.")
        if action == "stop":
            departure.stop("asked to")
        elif action == "restart":
            departure.restart("asked to restart", may_keep=hello.get("keeping") == KEEPING)
            status |= {"kept": departure.hands_over, "in_place": departure.in_place}
        return status

    def _is_agent(self, pid: int) -> bool:
        return self._roles.admit(pid, "", {}, "/").role is Role.AGENT

    def _status(self) -> Json:
        sessions, store = self._engine.parts.registry, self._engine.parts.store
        states = [session.state for session in sessions.open.values()]
        unread = [each.record for each in sessions.unread()]
        failed = sum(
            has_failed(record.error, record.last_turn) or record.verdicts.status == "failed"
            for record in unread
        )
        mirrors = self._engine.parts.mirrors
        far = list(mirrors.current_sessions())
        states += [row.state for row in far]
        far_unread = [row for row in far if row.unread]
        far_failed = sum(row.failed for row in far_unread)
        return {
            "started_at": self._started_at,
            "keeper": self._engine.parts.keeper.pid,
            "open_sessions": len(sessions.open),
            "stored_sessions": len(sessions),
            "clients": len(self.peers),
            "need_you": states.count(State.ASKING) + states.count(State.QUESTIONING),
            "working": states.count(State.RUNNING) + states.count(State.OPENING),
            "waiting": sum(
                not s.is_open and not s.record.checking for s in sessions.unattended.values()
            )
            + sum(bool(row.due) and row.state is State.CLOSED for row in far),
            "failed": failed + far_failed,
            "done": len(unread) - failed + len(far_unread) - far_failed,
            "out_of_date": sum(bool(mirror.state.trouble) for mirror in mirrors),
            "tasks": len(asyncio.all_tasks()),
            "problems": self._engine.parts.problems() + mirrors.problems(),
            "damage": (store.damage.message if store.damage else store.notice) or None,
        }


async def _read_hello(reader: asyncio.StreamReader, patience: float) -> Json:
    try:
        hello = json.loads(await asyncio.wait_for(reader.readline(), patience))
    except (ValueError, RecursionError, TimeoutError):
        hello = None
    if not isinstance(hello, dict):
        raise CockpitError(Code.INVALID_OPTION, "That is no hello. Connect with `cockpit`.")
    return hello


def _from_sandbox(pid: int, hello: Json) -> Json:
    """Whatever it says and whichever process says it, it is a subagent that wants its router."""
    if not isinstance(hello.get("mcp"), dict):
        raise CockpitError(Code.RECURSION_DENIED, "A subagent cannot use the cockpit itself.")
    launch_id = launch_id_above(pid) or "unknown"
    ours = {"protocol": PROTOCOL, "version": __version__, "env": {AGENT_VARIABLE: launch_id}}
    return ours | {"mcp": {"router": True}} | {key: hello.get(key) for key in ("token", "again")}


def _what_to_restart(theirs: str) -> str:
    problem = f"The running engine is version {__version__}, which cannot talk to version {theirs}."
    engine = "`cockpit engine restart`. If that closes the open sessions, a prompt revives each."
    if _release(theirs) < _release(__version__):  # such as a cockpit left open over an upgrade
        client = "Start this cockpit, command or MCP server again."
        return f"{problem} {client} To go back to version {theirs} instead, run {engine}"
    return f"{problem} Run {engine}"


def _release(version: str) -> list[int]:
    return [int(number) for number in re.findall(r"\d{1,9}", version, re.ASCII)[:3]]
