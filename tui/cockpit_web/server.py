"""Put the page's routes together, and serve them until asked to stop."""

import asyncio
import logging
import signal
import socket
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from functools import partial
from pathlib import Path

import uvicorn
from starlette.applications import Starlette
from starlette.middleware import Middleware
from starlette.middleware.gzip import GZipMiddleware
from starlette.requests import Request
from starlette.responses import HTMLResponse, JSONResponse, RedirectResponse, Response
from starlette.routing import Route

from cockpit_core.model.composing import GetImage
from cockpit_core.model.errors import CockpitError, Code
from cockpit_web import acts, assets, overviews, session_pages, transcript
from cockpit_web.gate import Gate, Guarded, RefusedError
from cockpit_web.link import Link
from cockpit_web.stream import Stream
from cockpit_web.templating import draw
from cockpit_web.visit import Builder, Page, Visit, document

_NOT_FOUND = (Code.SESSION_NOT_FOUND, Code.ITEM_NOT_FOUND)


class Site:
    def __init__(self, home: Path, token: str, *, starts_engine: bool = True) -> None:
        self._gate = Gate(home, token)
        self._link = Link(home, starts_engine=starts_engine)
        pages = (overviews.PAGES | session_pages.PAGES).items()
        app = Starlette(
            routes=[
                *(Route(path, partial(self._page, builder)) for path, builder in pages),
                Route("/sessions/{key:int}/items", self._items),
                Route("/sessions/{key:int}/images/{digest}", self._image),
                Route("/waiting", self._waiting),
                Route("/pair", self._pairing_form),
                Route("/pair", partial(acts.pair, self._gate, self._link), methods=["POST"]),
                Route("/acts/{name}", partial(acts.act, self._gate, self._link), methods=["POST"]),
                *assets.ROUTES,
            ],
            middleware=[Middleware(Guarded, self._gate), Middleware(GZipMiddleware, 500, 6)],
            exception_handlers={RefusedError: _refusal, CockpitError: _refusal, 404: _refusal},
        )
        app.router.redirect_slashes = False  # behind a proxy it would guess the address wrong
        self._server = _Server(
            uvicorn.Config(
                app,
                http="h11",
                ws="none",
                lifespan="off",
                log_config=None,
                log_level=logging.ERROR,  # it would warn of each request that is not HTTP
                access_log=False,
                proxy_headers=False,
                server_header=False,
                timeout_keep_alive=75,
                timeout_graceful_shutdown=3,
            )
        )

    async def serve(
        self, listener: socket.socket, ready: Callable[[], None] = lambda: None
    ) -> None:
        for number in (signal.SIGINT, signal.SIGTERM, signal.SIGHUP):
            if signal.getsignal(number) != signal.SIG_IGN:  # as under nohup
                asyncio.get_running_loop().add_signal_handler(number, self._stop)
        following = asyncio.create_task(self._link.follow(listener.getsockname()[1]))
        ready()
        try:
            await self._server.serve([listener])
        finally:
            following.cancel()

    def _stop(self) -> None:
        self._server.should_exit = True
        self._link.close()

    async def _page(self, builder: Builder, request: Request) -> Response:
        if "token" in request.query_params:
            rest = request.url.remove_query_params("token")
            response = RedirectResponse(rest.path + (f"?{rest.query}" if rest.query else ""), 303)
            self._gate.take_token(request, response)
            return response
        visit = Visit(self._link, request, self._gate.admit(request))
        if visit.streams:
            return Stream(visit, builder, partial(self._gate.admit, request)).response()
        try:
            await self._link.reach()
            page = await builder(visit)
        except CockpitError as error:
            status = 404 if error.code in _NOT_FOUND else 503
            page = Page("Not shown", {"failure": draw("shell.failure", error.message)}, status)
        shown = HTMLResponse(document(visit, page), page.status)
        self._gate.renew(request, shown)
        return shown

    async def _items(self, request: Request) -> Response:
        visit = Visit(self._link, request, self._gate.admit(request))
        return HTMLResponse(await transcript.within_gap(visit))

    async def _image(self, request: Request) -> Response:
        visit = Visit(self._link, request, self._gate.admit(request))
        await self._link.reach()
        image = await self._link.read(GetImage(visit.session.ref, visit.named["digest"]))
        return Response(image.data, media_type=image.media_type or "application/octet-stream")

    async def _waiting(self, request: Request) -> Response:
        """For a hidden tab's title, since a browser has too few connections for a stream each."""
        self._gate.admit(request)
        await self._link.check()
        return JSONResponse({"waiting": len(self._link.mirror.requests)})

    async def _pairing_form(self, _: Request) -> Response:
        return HTMLResponse(draw("shell.pairing"))


class _Server(uvicorn.Server):
    @contextmanager
    def capture_signals(self) -> Iterator[None]:
        """Its own handlers would wait for the streams, and then end the process by the signal."""
        yield


async def _refusal(request: Request, error: Exception) -> Response:
    status, message = 404, "There is no such page."
    if isinstance(error, RefusedError):
        status, message = error.status, str(error)
    elif isinstance(error, CockpitError):
        status, message = 403 if error.code is Code.FORBIDDEN else 409, error.message
    if "text/html" in request.headers.get("accept", ""):
        return HTMLResponse(draw("shell.refusal", message, status), status)
    return JSONResponse({"error": message}, status)
