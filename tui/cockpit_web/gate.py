"""Decide who may read the page, and keep other sites out.

A cookie only ever reads, because a browser also sends it to other ports of the same host, where an
agent's server may listen. Acting takes a second key, which a device keeps in its own storage and
sends in a header. The engine checks that one.
"""

import re
import secrets
import time
from pathlib import Path

from starlette.datastructures import Headers, MutableHeaders
from starlette.requests import Request
from starlette.responses import PlainTextResponse, Response
from starlette.types import ASGIApp, Message, Receive, Scope, Send

from cockpit_core.config import devices
from cockpit_core.config.source import ConfigSource
from cockpit_core.config.text_files import Stamps
from cockpit_core.model.devices import Device
from cockpit_core.model.errors import CockpitError

# Any port, since a tunnel's near end may have another number than its far end.
_LOCAL_HOST = re.compile(r"(127\.0\.0\.1|localhost|\[::1\])(:[0-9]{1,5})?")
_POLICY = (
    "default-src 'none'; script-src 'self'; style-src 'self'; img-src 'self'; connect-src 'self'; "
    "manifest-src 'self'; base-uri 'none'; form-action 'self'; frame-ancestors 'none'"
)
_HEADERS = {
    "Content-Security-Policy": _POLICY,
    "Cache-Control": "no-store",
    "Cross-Origin-Opener-Policy": "same-origin",
    "Cross-Origin-Resource-Policy": "same-origin",
    "Referrer-Policy": "same-origin",
    "X-Content-Type-Options": "nosniff",
}
_NO_TOKEN = (
    "The token is missing or old, and this browser is not paired. To read, open the whole URL "
    "that `cockpit web` printed. To act as well, run `cockpit web pair`."
)
_MOST_GUESSES, _GUESSES_COUNT_FOR = 10, 60.0
_COOKIE_SECONDS = 400 * 86400  # the longest that browsers allow; each visit renews it


class RefusedError(Exception):
    def __init__(self, status: int, message: str) -> None:
        super().__init__(message)
        self.status = status


class Gate:
    def __init__(self, home: Path, token: str) -> None:
        self._home = home
        self._config = ConfigSource(home)
        self._token = devices.digest(token)
        self._pass = devices.digest(f"cookie:{token}")  # which stands for the token
        self._guesses: list[float] = []
        self._stamps: Stamps | None = None
        self._readers: dict[str, Device] = {}

    def objection(self, method: str, headers: Headers) -> str:
        """Why a request must go no further, whatever it carries; or ""."""
        host, public = headers.get("host", "").lower(), self._public_origin()
        origins = {public} if public else set()
        if _LOCAL_HOST.fullmatch(host):
            origins.add(f"http://{host}")
        elif not public or host.removesuffix(":443") != public.partition("://")[2]:
            return "Reach this page as 127.0.0.1 or localhost, or name its address in webui.url."
        reads, origin = method in ("GET", "HEAD"), headers.get("origin")
        is_foreign = origin.lower() not in origins if origin is not None else not reads
        is_own = headers.get("sec-fetch-site", "none") in ("none", "same-origin")
        is_link = reads and headers.get("sec-fetch-dest") == "document"
        return (
            "Another site may not use this page." if is_foreign or not (is_own or is_link) else ""
        )

    def admit(self, request: Request) -> Device | None:
        """The paired device, or None for one who has the token. Raises RefusedError."""
        if device := self._device(request):
            return device
        shown = request.cookies.get(_cookie(request, "token"), "")
        if not secrets.compare_digest(devices.digest(shown), devices.digest(self._pass)):
            self._paired()  # a damaged file may be why
            raise RefusedError(403, _NO_TOKEN)
        return None

    def take_token(self, request: Request, response: Response) -> None:
        """Exchange the token in an address for a cookie."""
        self.check_guessing()
        if secrets.compare_digest(devices.digest(request.query_params["token"]), self._token):
            self._set_cookie(request, response, "token", self._pass, None)
        elif not self._device(request):  # a paired browser may still have an old bookmark
            self.note_wrong_guess()
            raise RefusedError(403, _NO_TOKEN)

    def remember_device(self, request: Request, response: Response, reading_key: str) -> None:
        self._set_cookie(request, response, "device", reading_key, _COOKIE_SECONDS)

    def renew(self, request: Request, response: Response) -> None:
        # Behind a proxy that hides its scheme, a renewed cookie would lose `Secure`.
        is_sure = self._is_secure(request) or not self._public_origin().startswith("https:")
        if is_sure and self._device(request):
            self.remember_device(request, response, request.cookies[_cookie(request, "device")])

    def check_guessing(self) -> None:
        """Those who are in already stay in, so that a stranger's guesses cannot lock them out."""
        now = time.monotonic()
        self._guesses = [at for at in self._guesses if now - at < _GUESSES_COUNT_FOR]
        if len(self._guesses) >= _MOST_GUESSES:
            raise RefusedError(429, "Too many wrong tokens or codes. Try again in a minute.")

    def note_wrong_guess(self) -> None:
        self._guesses.append(time.monotonic())

    def _device(self, request: Request) -> Device | None:
        key = request.cookies.get(_cookie(request, "device"))
        try:
            return self._paired().get(devices.digest(key)) if key else None
        except CockpitError:
            return None

    def _paired(self) -> dict[str, Device]:
        if self._stamps is None or self._stamps.changed():
            stamps, self._stamps = Stamps([self._home / devices.FILE]), None
            pairings = devices.read_pairings(self._home)
            self._readers, self._stamps = {each.reading: each.device for each in pairings}, stamps
        return self._readers

    def _public_origin(self) -> str:
        try:
            return self._config.current().web_url
        except CockpitError:
            return ""

    def _is_secure(self, request: Request) -> bool:
        headers, public = request.headers, self._public_origin()
        return public.startswith("https:") and (
            headers.get("x-forwarded-proto") == "https"
            or public in (headers.get("origin"), f"https://{headers['host'].lower()}")
        )

    def _set_cookie(
        self, request: Request, response: Response, kind: str, value: str, seconds: int | None
    ) -> None:
        # Lax, since a push's link is a navigation from another site.
        name, secure = _cookie(request, kind), self._is_secure(request)
        response.set_cookie(name, value, seconds, secure=secure, httponly=True, samesite="lax")


class Guarded:
    """Stands before every route, and puts the protecting headers on every response."""

    def __init__(self, app: ASGIApp, gate: Gate) -> None:
        self._app = app
        self._gate = gate

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        async def with_headers(message: Message) -> None:
            if message["type"] == "http.response.start":
                headers = MutableHeaders(scope=message)
                for name, value in _HEADERS.items():
                    headers.setdefault(name, value)
            await send(message)

        objection = self._gate.objection(scope["method"], Headers(scope=scope))
        app = PlainTextResponse(f"{objection}\n", 403) if objection else self._app
        await app(scope, receive, with_headers)


def _cookie(request: Request, kind: str) -> str:
    """With the port, so that tunnels to two machines do not overwrite each other's cookies."""
    port = re.search(r":([0-9]+)$", request.headers["host"])
    return f"cockpit-{kind}-{port[1]}" if port else f"cockpit-{kind}"
