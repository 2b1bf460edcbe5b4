"""The engine's process from listening to exit."""

import asyncio
import gc
import logging
import os
import signal
import socket
import time
from contextlib import suppress
from pathlib import Path
from typing import TYPE_CHECKING

import cockpit_core
from cockpit_core.client.home import lock_path, socket_path
from cockpit_core.daemon import loading, memory
from cockpit_core.daemon.hello import Server
from cockpit_core.daemon.logs import EngineLog
from cockpit_core.engine.engine import Engine
from cockpit_core.engine.launches import AgentFactory
from cockpit_core.model.errors import CockpitError
from cockpit_core.model.limits import LINE_BYTES

if TYPE_CHECKING:
    from cockpit_core.daemon.wiring import Wiring

logger = logging.getLogger(__name__)

LINGER = 300.0  # seconds with no client and no open session


def run(home: str, foreground: bool) -> int:
    """Whatever this prints before it listens is the reason why it could not."""
    memory.share_one_heap()
    try:
        asyncio.run(_Life(home, foreground).run())
    except CockpitError as error:
        print(error.message)
        return 1
    except OSError as error:
        print(f"The engine cannot start in {home}: {error}. Check that disk and its permissions.")
        return 1
    return 0


class _Life:
    def __init__(self, home: str, foreground: bool) -> None:
        self._home = home
        self._foreground = foreground
        self._stopped = asyncio.Event()
        self._engine = Engine(Path(home), self._agent_factory)

    async def run(self) -> None:
        engine, loop = self._engine, asyncio.get_running_loop()
        await engine.start()
        server = Server(engine, self._wired, self._stop)
        path = socket_path(self._home, create=True)
        listening = await asyncio.start_unix_server(
            server.accept, sock=_listen(path), limit=LINE_BYTES, backlog=512
        )
        for number in (signal.SIGTERM, signal.SIGINT, signal.SIGHUP):
            loop.add_signal_handler(number, self._stop, number.name)
        EngineLog(self._home, self._foreground).take_over()
        logger.info("Engine %s is listening, as pid %d", cockpit_core.__version__, os.getpid())
        self._wiring = asyncio.create_task(self._wire())
        self._loading = asyncio.create_task(self._load_the_rest())
        watching = asyncio.create_task(self._stop_when_unused(server))
        await self._stopped.wait()
        watching.cancel()
        listening.close()
        with suppress(OSError):
            os.unlink(path)  # which tells a relay that this is no crash
        if self._wiring.done() and not self._wiring.exception():
            await self._wiring.result().close()
        await engine.stop()
        await server.close()
        logger.info("Stopped")
        os._exit(0)  # clients that are still connected must not hold us up

    def _stop(self, why: str) -> None:
        if not self._engine.stopping:
            logger.info("Stopping: %s", why)
            self._engine.refuse_new_sessions()
            self._stopped.set()

    async def _wire(self) -> "Wiring":
        await asyncio.to_thread(loading.load_mcp)
        from cockpit_core.daemon.wiring import Wiring

        return Wiring(self._engine)

    def _wired(self) -> "asyncio.Future[Wiring]":
        return asyncio.shield(self._wiring)

    async def _load_the_rest(self) -> None:
        await asyncio.wait([self._wiring])
        await asyncio.sleep(0.05)  # lets a waiting host have its tool list first
        try:
            await asyncio.to_thread(loading.load_the_rest)
        finally:
            gc.freeze()
            gc.enable()
            self._tidying = asyncio.create_task(memory.keep_small())

    async def _agent_factory(self) -> AgentFactory:
        await asyncio.shield(self._loading)
        from cockpit_core.agents.launch import create

        return create

    async def _stop_when_unused(self, server: Server) -> None:
        lock = os.stat(lock_path(self._home))
        while True:
            await asyncio.sleep(1)
            registry = self._engine.parts.registry
            if server.peers or registry.open or registry.unattended:
                server.last_seen = time.monotonic()
            if not self._foreground and time.monotonic() - server.last_seen > LINGER:
                self._stop("no client and no open session for five minutes")
            try:
                ours = os.path.samestat(lock, os.stat(lock_path(self._home)))
            except OSError:
                ours = False
            if not ours:  # no client could reach us, or our agents, again
                self._stop("its home was removed")


def _listen(path: str) -> socket.socket:
    with suppress(FileNotFoundError):
        os.unlink(path)
    listener = socket.socket(socket.AF_UNIX)
    listener.bind(path)
    os.chmod(path, 0o600)
    return listener
