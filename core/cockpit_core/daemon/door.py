"""Accept clients, also when descriptors have run out, where asyncio's own server would spin."""

import asyncio
import errno
import logging
import os
import resource
import socket
import time
from collections.abc import Awaitable, Callable
from contextlib import suppress

from cockpit_core.model import descriptors
from cockpit_core.model.limits import LINE_BYTES

logger = logging.getLogger(__name__)

# Its last argument is why the client gets no more than `status` and `stop`, or "".
Serve = Callable[[asyncio.StreamReader, asyncio.StreamWriter, str], Awaitable[None]]

_SPARES = 4
_HEADROOM = 64  # descriptors that no client gets, so that git and the store go on working
_PAUSE_SECONDS = 0.1
_REMEMBERED_SECONDS = 3.0


class Door:
    def __init__(self, serve: Serve) -> None:
        self._serve = serve
        self._loop = asyncio.get_running_loop()
        self._listener: socket.socket | None = None
        self._serving: set[asyncio.Task[None]] = set()
        self._spares: list[int] = []
        self._short_at = -_REMEMBERED_SECONDS
        self._keep_spares()

    @property
    def problem(self) -> str:
        lately = time.monotonic() - self._short_at < _REMEMBERED_SECONDS
        return descriptors.shortage() if lately else ""

    def open(self, listener: socket.socket) -> None:
        self.close()
        self._listener = listener
        listener.setblocking(False)
        self._listen()

    def close(self) -> None:
        if self._listener:
            self._loop.remove_reader(self._listener)
            self._listener.close()
            self._listener = None

    def _listen(self) -> None:
        if self._listener:
            self._loop.add_reader(self._listener, self._accept, self._listener)

    def _accept(self, listener: socket.socket) -> None:
        try:
            link, is_short = self._take(listener)
        except (BlockingIOError, ConnectionError):
            return
        except OSError:
            self._note_shortage()
            self._loop.remove_reader(listener)
            self._loop.call_later(_PAUSE_SECONDS, self._listen)
            return
        if is_short:
            self._note_shortage()
        task = asyncio.create_task(
            self._start_serving(link, descriptors.shortage() if is_short else "")
        )
        self._serving.add(task)
        task.add_done_callback(self._serving.discard)

    def _take(self, listener: socket.socket) -> tuple[socket.socket, bool]:
        self._keep_spares()
        try:
            link = listener.accept()[0]
        except OSError as error:
            if error.errno not in (errno.EMFILE, errno.ENFILE) or not self._spares:
                raise
            os.close(self._spares.pop())
            return listener.accept()[0], True
        limit = resource.getrlimit(resource.RLIMIT_NOFILE)[0]
        return link, link.fileno() >= limit - min(_HEADROOM, limit // 4)  # the lowest that was free

    async def _start_serving(self, link: socket.socket, refusal: str) -> None:
        reader, writer = await asyncio.open_unix_connection(sock=link, limit=LINE_BYTES)
        await self._serve(reader, writer, refusal)
        self._loop.call_soon(self._keep_spares)  # once the transport has closed its socket

    def _keep_spares(self) -> None:
        with suppress(OSError):
            while len(self._spares) < _SPARES:
                self._spares.append(os.open(os.devnull, os.O_RDONLY))

    def _note_shortage(self) -> None:
        if not self.problem:
            logger.warning(descriptors.shortage())
        self._short_at = time.monotonic()
