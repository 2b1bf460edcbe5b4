"""Run one observing cockpit for each browser tab, and carry its screen and its keys."""

import asyncio
import json
import shlex
import sys
from contextlib import suppress

from aiohttp import WSCloseCode, WSMsgType, web
from textual_serve.app_service import AppService
from textual_serve.download_manager import DownloadManager

MOST_TABS = 8  # each is a process

# With -P, a file in the current folder cannot stand in for one of our modules.
_COMMAND = "exec " + shlex.join([sys.executable, "-P", "-X", "utf8", "-m", "cockpit_web.view"])
_MOST_COLUMNS, _MOST_ROWS = 1000, 500


class Tabs:
    def __init__(self) -> None:
        self._open: set[web.WebSocketResponse] = set()

    async def serve(self, request: web.Request) -> web.WebSocketResponse:
        socket = web.WebSocketResponse(heartbeat=30, timeout=2)
        await socket.prepare(request)
        if len(self._open) >= MOST_TABS:
            reason = f"{MOST_TABS} tabs show this cockpit already. Close one of them."
            await socket.close(code=WSCloseCode.TRY_AGAIN_LATER, message=reason.encode())
            return socket
        self._open.add(socket)
        try:
            await _run(socket, _size(request.query.get("width"), request.query.get("height")))
        finally:
            self._open.discard(socket)
        return socket

    async def close(self) -> None:
        reason = b"`cockpit web` has stopped. Run it again, and open the URL that it prints."
        closing = (each.close(code=WSCloseCode.GOING_AWAY, message=reason) for each in self._open)
        await asyncio.gather(*closing)


async def _run(socket: web.WebSocketResponse, size: tuple[int, int]) -> None:
    async def draw(data: bytes) -> None:
        with suppress(ConnectionError):  # go on reading, or the cockpit would block as it ends
            await socket.send_bytes(data)

    async def ignore(request: str) -> None:
        """These ask the browser to open a URL or to fetch a file."""

    async def ended() -> None:
        await socket.close(message=b"Detached. The agents keep running.")

    cockpit = AppService(
        _COMMAND,
        write_bytes=draw,
        write_str=ignore,
        close=ended,
        download_manager=DownloadManager(),
    )
    await cockpit.start(*size)
    listening = asyncio.create_task(_listen(socket, cockpit))
    # textual-serve 1.1 tells nobody when an app dies without saying so.
    running = cockpit._task or listening
    try:
        await asyncio.wait([listening, running], return_when=asyncio.FIRST_COMPLETED)
        reason = b"The cockpit behind this tab has ended. The agents keep running."
        await socket.close(code=WSCloseCode.INTERNAL_ERROR, message=reason)
    finally:
        listening.cancel()
        cockpit.stdin.close()
        await running


async def _listen(socket: web.WebSocketResponse, cockpit: AppService) -> None:
    async for message in socket:
        if message.type is not WSMsgType.TEXT:
            continue
        with suppress(ValueError, RecursionError):
            match json.loads(message.data):
                case ["stdin", str(keys)]:
                    await cockpit.send_bytes(keys.encode(errors="replace"))
                case ["resize", {"width": columns, "height": rows}]:
                    await cockpit.set_terminal_size(*_size(columns, rows))
                case ["focus"]:
                    await cockpit.focus()
                case ["blur"]:
                    await cockpit.blur()


def _size(columns: object, rows: object) -> tuple[int, int]:
    try:
        width, height = int(str(columns)), int(str(rows))
    except ValueError:
        return 80, 24
    return max(1, min(width, _MOST_COLUMNS)), max(1, min(height, _MOST_ROWS))
