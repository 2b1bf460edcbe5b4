"""Under `webui.autostart`, keep the web page's server running for as long as the engine does."""

import asyncio
import logging
import os
import secrets
import sys
from asyncio.subprocess import PIPE, Process
from contextlib import suppress
from functools import partial

from cockpit_core.client.home import log_path
from cockpit_core.engine.parts import Parts
from cockpit_core.engine.peers import Peer
from cockpit_core.model.devices import GetServedPage, ServedPage
from cockpit_core.model.errors import CockpitError, Code

logger = logging.getLogger(__name__)

_LOOK_EVERY = 1.0
_FIRST_RETRY, _LAST_RETRY = 1.0, 60.0
_PATIENCE = 30.0
_SUBJECT = "page:"


class Page:
    """The server is an observer like any other. It ends when its stdin does, so with the engine."""

    def __init__(self, parts: Parts) -> None:
        self.handlers = {GetServedPage: self._get}
        self._parts = parts
        self._token = ""  # on no disk, command line or environment
        self._server: Process | None = None
        self._port = 0
        self._problem = ""
        parts.problem_sources.append(lambda: [self._problem])
        self._starting = asyncio.Lock()

    async def run(self) -> None:
        retry = _FIRST_RETRY
        try:
            while True:
                if problem := await self._follow_config():
                    if problem != self._problem:
                        logger.warning("%s", problem)
                    pause, retry = retry, min(retry * 2, _LAST_RETRY)
                else:
                    pause, retry = _LOOK_EVERY, _FIRST_RETRY
                self._problem = problem
                await asyncio.sleep(pause)
        finally:
            await self._stop()

    async def _get(self, _peer: Peer, _: GetServedPage) -> ServedPage | None:
        problem = await self._parts.tasks.finish(self._follow_config())
        self._problem = problem
        if problem:
            raise CockpitError(Code.INVALID_STATE, problem)
        return ServedPage(self._port, self._token) if self._server else None

    async def _follow_config(self) -> str:
        """Returns why the page is not served, if it should be."""
        async with self._starting:
            port = 0
            with suppress(CockpitError):
                config = self._parts.config.current()
                port = config.web_port if config.web_autostart else 0
            if self._server and (port != self._port or self._server.returncode is not None):
                await self._stop()
            if port and self._server is None and (problem := await self._start(port)):
                await self._stop()
                return f"webui.autostart cannot start the page. {problem}"
            return ""

    async def _start(self, port: int) -> str:
        home, keeper = str(self._parts.home), self._parts.keeper
        if not self._token:  # after a crash or an upgrade, those who were reading read on
            kept = keeper.take_notes(_SUBJECT).get("", {}).get("", b"").decode()
            self._token = kept or secrets.token_urlsafe(24)
            keeper.note(_SUBJECT, {"": self._token.encode()})
        command = (sys.executable, "-P", "-X", "utf8", "-m", "cockpit_web", home, str(port))
        try:
            self._port = port
            # Our own stderr may still be the pipe on which a client waits for this engine.
            with open(log_path(home), "ab", opener=partial(os.open, mode=0o600)) as log:
                self._server = server = await asyncio.create_subprocess_exec(
                    *command, stdin=PIPE, stdout=PIPE, stderr=log, start_new_session=True
                )
            assert server.stdin and server.stdout
            server.stdin.write(f"{self._token}\n".encode())
            said = await asyncio.wait_for(server.stdout.readline(), _PATIENCE)
        except OSError as error:
            return f"{error.strerror or 'It does not answer'}."
        # An empty line says that it listens.
        return said.decode(errors="replace").strip() if said else "See `cockpit engine log`."

    async def _stop(self) -> None:
        server, self._server = self._server, None
        if server and server.stdin:
            server.stdin.close()
            try:
                await asyncio.wait_for(server.wait(), 5)
            except TimeoutError:
                server.kill()
