"""Serve the page, its files and its WebSocket, to those who hold the token and to nobody else.

textual-serve's own server checks nothing, and its page loads fonts from another host. Its
terminal script and its way of running an app are what we use.
"""

import asyncio
import logging
import re
import secrets
import signal
import socket
from collections.abc import Callable
from pathlib import Path
from string import Template

import textual_serve
from aiohttp import web
from aiohttp.typedefs import Handler

from cockpit_web.tabs import Tabs

_OURS = Path(__file__).parent
_THEIRS = Path(textual_serve.__file__).parent / "static"
_FILES = {
    "page.js": _OURS / "page.js",
    "textual.js": _THEIRS / "js/textual.js",
    "xterm.css": _THEIRS / "css/xterm.css",
    "mono.ttf": _THEIRS / "fonts/RobotoMono-VariableFont_wght.ttf",
}
# Any port, since a tunnel's near end may have another number than its far end.
_LOCAL_HOST = re.compile(r"(127\.0\.0\.1|localhost|\[::1\])(:[0-9]{1,5})?", re.IGNORECASE)
_POLICY = (
    "default-src 'none'; script-src 'self'; style-src 'self' 'unsafe-inline'; font-src 'self'; "
    "img-src data:; connect-src 'self'; base-uri 'none'; form-action 'none'; frame-ancestors 'none'"
)
_HEADERS = {
    "Content-Security-Policy": _POLICY,
    "Cache-Control": "no-store",
    "Referrer-Policy": "same-origin",  # a link in an agent's text must not carry the token away
    "X-Content-Type-Options": "nosniff",
}


class Site:
    def __init__(self) -> None:
        self.token = secrets.token_urlsafe(24)
        self._tabs = Tabs()

    async def serve(self, listener: socket.socket, ready: Callable[[], None]) -> None:
        """Until a signal asks us to stop."""
        stop = asyncio.Event()
        for number in (signal.SIGINT, signal.SIGTERM, signal.SIGHUP):
            if signal.getsignal(number) != signal.SIG_IGN:  # as under nohup
                asyncio.get_running_loop().add_signal_handler(number, stop.set)
        # aiohttp would print a traceback for each request that is not HTTP, such as https://.
        logging.getLogger("aiohttp").setLevel(logging.CRITICAL)
        app = web.Application(middlewares=[self._admit])
        app.router.add_get("/", self._page)
        app.router.add_get("/ws", self._tabs.serve)
        app.router.add_get("/{name}", self._file)
        app.on_response_prepare.append(_add_headers)
        app.on_shutdown.append(lambda _: self._tabs.close())
        runner = web.AppRunner(app, access_log=None, shutdown_timeout=5)
        await runner.setup()
        try:
            await web.SockSite(runner, listener).start()
            ready()
            await stop.wait()
        finally:
            await runner.cleanup()

    @web.middleware
    async def _admit(self, request: web.Request, handler: Handler) -> web.StreamResponse:
        host = request.headers.get("Host", "")
        if not _LOCAL_HOST.fullmatch(host):
            raise web.HTTPForbidden(text="Reach this page as 127.0.0.1 or localhost.\n")
        if request.headers.get("Origin", f"http://{host}").lower() != f"http://{host}".lower():
            raise web.HTTPForbidden(text="Another site may not use this page.\n")
        token = request.query.get("token", "").encode(errors="replace")
        if not secrets.compare_digest(token, self.token.encode()):
            raise web.HTTPForbidden(
                text="The token is missing or old. Open the whole URL that `cockpit web` printed.\n"
            )
        return await handler(request)

    async def _page(self, request: web.Request) -> web.Response:
        page = Template((_OURS / "page.html").read_text(encoding="utf-8"))
        return web.Response(text=page.substitute(token=self.token), content_type="text/html")

    async def _file(self, request: web.Request) -> web.FileResponse:
        if (path := _FILES.get(request.match_info["name"])) is None:
            raise web.HTTPNotFound
        # Their addresses hold the token, so what is kept is never stale.
        response = web.FileResponse(path, headers={"Cache-Control": "private, max-age=86400"})
        response.enable_compression()
        return response


async def _add_headers(request: web.Request, response: web.StreamResponse) -> None:
    for name, value in _HEADERS.items():
        response.headers.setdefault(name, value)
