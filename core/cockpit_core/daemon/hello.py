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
from cockpit_core.client.dial import peer_credentials
from cockpit_core.client.home import PROTOCOL
from cockpit_core.daemon.calls import Connection
from cockpit_core.daemon.roles import Roles
from cockpit_core.engine import clock, ssh_agent
from cockpit_core.engine.engine import Engine
from cockpit_core.engine.peers import Peer
from cockpit_core.mcp.greeting import greet
from cockpit_core.mcp.lines import Lines
from cockpit_core.model.errors import CockpitError, Code
from cockpit_core.model.loose import Json, as_dict, as_text
from cockpit_core.model.sessions import Role, State, has_failed
from cockpit_core.router.saved import SavedServers

if TYPE_CHECKING:
    from cockpit_core.daemon.wiring import Wiring

logger = logging.getLogger(__name__)

_HELLO_PATIENCE = 30.0


class Server:
    def __init__(
        self,
        engine: Engine,
        wiring: Callable[[], "asyncio.Future[Wiring]"],
        stop: Callable[[str], None],
    ) -> None:
        self.peers: set[Peer] = set()
        self.last_seen = time.monotonic()
        self._writers: set[asyncio.StreamWriter] = set()
        self._engine = engine
        self._wiring = wiring
        self._stop = stop
        self._roles = Roles(engine.parts.runners)
        self._started_at = clock.now()

    async def accept(self, reader: asyncio.StreamReader, writer: asyncio.StreamWriter) -> None:
        self._writers.add(writer)
        try:
            with suppress(OSError):
                await self._serve(reader, writer)
        except Exception:
            logger.exception("A connection failed")
        finally:
            self._writers.discard(writer)
            writer.close()

    async def close(self) -> None:
        """Hang up before the lock is free, so that nobody sends to an engine that has stopped."""
        await asyncio.sleep(0.02)  # for the last replies of the calls that the stop ended
        for writer in self._writers:
            writer.transport.abort()
        await asyncio.sleep(0)

    async def _serve(self, reader: asyncio.StreamReader, writer: asyncio.StreamWriter) -> None:
        def reply(**fields: object) -> None:
            about = {"protocol": PROTOCOL, "version": __version__, "pid": os.getpid()}
            writer.write(json.dumps(about | fields).encode() + b"\n")

        try:
            pid, uid = peer_credentials(writer.get_extra_info("socket"))
            if uid != os.getuid():
                raise CockpitError(Code.FORBIDDEN, "This engine is another user's.")
            hello = await _read_hello(reader)
            if "control" in hello:
                reply(**self._control(pid, hello["control"]))
                return
            if self._makes_way_for(hello):
                reply(retiring=True)
                return
        except CockpitError as error:
            reply(error={"code": error.code, "message": error.message})
            return
        env = {k: v for k, v in as_dict(hello.get("env")).items() if isinstance(v, str)}
        cwd = as_text(hello.get("cwd")) or "/"
        peer = self._roles.admit(pid, as_text(hello.get("role")), env, cwd)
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

    async def _serve_mcp(self, peer: Peer, options: Json, lines: Lines) -> None:
        wiring = self._wiring()
        if peer.role is Role.CALLER and not options.get("router"):
            await greet(lines, wiring, SavedServers(self._engine.parts.home).path.exists)
        await (await wiring).serve_mcp(peer, options, lines)

    def _makes_way_for(self, hello: Json) -> bool:
        """A newer client replaces an engine that has no open session."""
        theirs = as_text(hello.get("version"))
        if _release(theirs) > _release(__version__) and not self._engine.parts.registry.open:
            self._stop(f"version {theirs} takes over")
        if self._engine.stopping:
            return True
        if hello.get("protocol") != PROTOCOL:
            raise CockpitError(Code.INTERNAL_ERROR, _what_to_restart(theirs))
        return False

    def _control(self, pid: int, action: object) -> Json:
        status = self._status()
        if action == "stop":
            if self._roles.admit(pid, "", {}, "/").role is Role.AGENT:
                raise CockpitError(Code.RECURSION_DENIED, "A subagent cannot stop the engine.")
            self._stop("asked to")
        return status

    def _status(self) -> Json:
        sessions = self._engine.parts.registry
        states = [session.state for session in sessions.open.values()]
        unread = [each.record for each in sessions.where(lambda record: record.unread, unread=True)]
        failed = sum(
            has_failed(record.error, record.last_turn) or record.verdicts.status == "failed"
            for record in unread
        )
        return {
            "started_at": self._started_at,
            "open_sessions": len(states),
            "stored_sessions": len(sessions),
            "clients": len(self.peers),
            "need_you": states.count(State.ASKING) + states.count(State.QUESTIONING),
            "working": states.count(State.RUNNING) + states.count(State.OPENING),
            "waiting": sum(
                not s.is_open and not s.record.checking for s in sessions.unattended.values()
            ),
            "failed": failed,
            "done": len(unread) - failed,
            "tasks": len(asyncio.all_tasks()),
            "problems": self._engine.parts.problems(),
            "damage": damage.message if (damage := self._engine.parts.store.damage) else None,
        }


async def _read_hello(reader: asyncio.StreamReader) -> Json:
    try:
        hello = json.loads(await asyncio.wait_for(reader.readline(), _HELLO_PATIENCE))
    except (ValueError, RecursionError, TimeoutError):
        hello = None
    if not isinstance(hello, dict):
        raise CockpitError(Code.INVALID_OPTION, "That is no hello. Connect with `cockpit`.")
    return hello


def _what_to_restart(theirs: str) -> str:
    problem = f"The running engine is version {__version__}, which cannot talk to version {theirs}."
    engine = "`cockpit engine restart`; it closes the open sessions, and a prompt revives each."
    if _release(theirs) < _release(__version__):  # such as a cockpit left open over an upgrade
        client = "Start this cockpit, command or MCP server again."
        return f"{problem} {client} To go back to version {theirs} instead, run {engine}"
    return f"{problem} Run {engine}"


def _release(version: str) -> list[int]:
    return [int(number) for number in re.findall(r"\d{1,9}", version, re.ASCII)[:3]]
