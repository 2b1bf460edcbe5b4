"""The engine's process from listening to exit."""

import asyncio
import logging
import os
import signal
import socket
import sys
import time
from contextlib import suppress
from pathlib import Path

import cockpit_core
from cockpit_core.client import dial, own_files
from cockpit_core.client.home import gave_up_path
from cockpit_core.daemon import sandbox_socket
from cockpit_core.daemon.departure import Departure
from cockpit_core.daemon.door import Door
from cockpit_core.daemon.hello import Server
from cockpit_core.daemon.loading import Loader
from cockpit_core.daemon.logs import EngineLog, hold_back
from cockpit_core.daemon.upkeep import look_after
from cockpit_core.engine.engine import Engine
from cockpit_core.keeper import heap, starting
from cockpit_core.model.errors import CockpitError

logger = logging.getLogger(__name__)

LINGER = 300.0  # seconds with no client and no open session
_SERVICE_SECONDS = 5.0  # for a service manager to restart us, before the keeper does


def run(home: str, foreground: bool, lock: int, keeper: socket.socket | None) -> int:
    """Whatever this prints before it listens is the reason why it could not."""
    heap.share_one_heap()
    hold_back()
    try:
        asyncio.run(_Life(home, foreground, lock).run(keeper))
    except (CockpitError, own_files.NotOursError) as error:
        print(error)
        return 1
    except OSError as error:
        print(f"The engine cannot start in {home}: {error}. Check that disk and its permissions.")
        return 1
    return 0


class _Life:
    def __init__(self, home: str, foreground: bool, lock: int) -> None:
        self._home = home
        self._foreground = foreground
        self._files = own_files.OwnFiles(home, "engine", lock)
        self._loader = Loader()
        self._engine = Engine(Path(home), self._loader.agent_factory)
        self._departure = Departure(self._engine, foreground)

    async def run(self, keeper: socket.socket | None) -> None:
        engine, loop, departure = self._engine, asyncio.get_running_loop(), self._departure
        await self._attach(keeper)
        await engine.start()
        server = Server(engine, self._loader.wiring, departure)
        door, log = Door(server.accept), EngineLog(self._home, self._foreground)
        door.open(self._files.listen())
        for number in (signal.SIGTERM, signal.SIGINT, signal.SIGHUP):
            loop.add_signal_handler(number, departure.stop, number.name)
        loop.add_signal_handler(signal.SIGUSR1, departure.restart, "SIGUSR1", False)
        log.take_over()
        logger.info("Engine %s is listening, as pid %d", cockpit_core.__version__, os.getpid())
        if engine.parts.registry.open:
            logger.info("It goes on with %d sessions", len(engine.parts.registry.open))
        with suppress(OSError):
            os.unlink(gave_up_path(self._home))
        for_sandboxes = asyncio.create_task(
            sandbox_socket.keep_open(self._home, server, self._files)
        )
        self._loader.start(engine)
        watching = asyncio.create_task(self._stop_when_unused(server))
        mending = asyncio.create_task(
            look_after(engine.parts, self._files, door, log, departure.stop)
        )
        await departure.begun.wait()
        watching.cancel()
        mending.cancel()
        for_sandboxes.cancel()
        door.close()
        if departure.hands_over:
            await engine.hand_over()  # the router's servers are swept by the next engine
        else:
            self._files.remove_socket()  # which tells a relay that this is no crash
            await self._loader.close()
            await engine.stop()
            await server.close()
        logger.info("Stopped")
        departure.end(self._home)

    async def _attach(self, link: socket.socket | None) -> None:
        """Without a keeper the agents are our own children, and end with us."""
        parts, delay = self._engine.parts, _SERVICE_SECONDS if self._foreground else 0
        successor = {"python": sys.executable, "env": dial.engine_environment(), "delay": delay}
        why = ""
        for _ in range(2):  # one of another version quits, and makes room for ours
            try:
                link = link or await asyncio.to_thread(starting.reach, self._home)
                await parts.keeper.attach(link, successor)
            except OSError as error:
                why = f" ({error})"
            if parts.keeper.is_attached:
                parts.keeper.on_lost = self._keeper_lost
                return
            link = None
        parts.warning = (
            f"The keeper did not start{why}, so a crash or an upgrade ends running turns. "
            "See `cockpit engine log`, then run `cockpit engine restart`."
        )

    def _keeper_lost(self) -> None:
        async def replace() -> None:
            await self._attach(None)
            self._engine.keeper_replaced()

        logger.error("The keeper has died, so its agents are ended")
        self._engine.keeper_lost()
        if not self._departure.begun.is_set() and self._files.is_at_home:
            self._engine.parts.tasks.spawn(replace())

    async def _stop_when_unused(self, server: Server) -> None:
        while True:
            await asyncio.sleep(1)
            registry = self._engine.parts.registry
            far = self._engine.parts.mirrors.current_sessions()  # which it may have to notify of
            if server.peers or registry.open or registry.unattended or any(s.busy for s in far):
                server.last_seen = time.monotonic()
            if not self._foreground and time.monotonic() - server.last_seen > LINGER:
                self._departure.stop("no client and no open session for five minutes")
