"""The terminal's half of an OAuth login: take the redirect from the browser, or from a paste."""

import os
import queue
import shlex
import socketserver
import subprocess
import sys
import threading
from contextlib import suppress
from http.server import BaseHTTPRequestHandler
from urllib.parse import parse_qs, urlsplit

from cockpit_cli.printing import note
from cockpit_core.model.errors import CockpitError, Code

_PATIENCE = 600.0  # seconds


class Callback(socketserver.ThreadingTCPServer):
    """Listens on loopback, and heeds only an address that carries this login's `state`."""

    allow_reuse_address = True
    daemon_threads = True

    def __init__(self, port: int) -> None:
        self._state: list[str] | None = None
        self._redirects: queue.SimpleQueue[str] = queue.SimpleQueue()
        try:
            super().__init__(("127.0.0.1", port), _Page)
        except (OSError, OverflowError) as error:
            message = f"Cannot listen on port {port}: {error}. Free it, or pass --port."
            raise CockpitError(Code.INVALID_OPTION, message) from None
        self.port: int = self.server_address[1]

    def wait(self, authorization_url: str) -> str:
        self._state = _state_of(authorization_url)
        for work in (self.serve_forever, self._read_pastes):
            threading.Thread(target=work, daemon=True).start()
        given = os.environ.get("MCP_COMPRESS_ROUTER_LOGIN_TIMEOUT_MS", "")
        patience = min(int(given) / 1000, 86400) if given.isdecimal() else _PATIENCE
        try:
            return self._redirects.get(timeout=patience)
        except queue.Empty:
            message = f"The login was not finished in {patience:g} s. Run it again."
            raise CockpitError(Code.AUTH_REQUIRED, message) from None
        finally:
            note()
            self.shutdown()

    def is_ours(self, redirect: str) -> bool:
        return self._state is not None and _state_of(redirect) == self._state

    def take(self, redirect: str) -> None:
        self._redirects.put(redirect)

    def handle_error(self, *_: object) -> None:
        """Browsers open connections that they never use."""

    def _read_pastes(self) -> None:
        # Unbuffered: a thread that holds the lock of sys.stdin would abort the exit.
        with suppress(OSError), open(0, "rb", buffering=0, closefd=False) as keys:
            for line in keys:
                pasted = line.decode(errors="replace").strip().strip("'\"<>")
                pasted = pasted if "://" in pasted or not pasted else f"http://{pasted}"
                if self.is_ours(pasted):
                    self.take(pasted)
                    return
                if pasted:
                    note("That is not this login's address. Paste all of it, from http: ", end="")


class _Page(BaseHTTPRequestHandler):
    server: Callback

    def do_GET(self) -> None:
        redirect = f"http://127.0.0.1:{self.server.port}{self.path}"
        if not self.server.is_ours(redirect):
            self.send_error(404)
            return
        try:
            self.send_response(200)
            self.send_header("Content-Type", "text/plain")
            self.end_headers()
            self.wfile.write(b"You can close this tab and go back to the terminal.")
        finally:
            self.server.take(redirect)

    def log_message(self, *_: object) -> None:
        """A request's line holds the authorization code."""


def open_browser(url: str) -> None:
    """`webbrowser` would start a text browser on the terminal that has to take the paste."""
    opener = os.environ.get("MCP_COMPRESS_ROUTER_BROWSER") or os.environ.get("BROWSER")
    if not opener and not os.environ.get("SSH_CONNECTION"):
        if sys.platform == "darwin":
            opener = "open"
        elif os.environ.get("DISPLAY") or os.environ.get("WAYLAND_DISPLAY"):
            opener = "xdg-open"
    if opener and url.startswith(("http://", "https://")):
        with suppress(OSError, ValueError):
            words = [word for word in shlex.split(opener) if word != "%s"]
            quiet = subprocess.DEVNULL
            subprocess.Popen(
                [*words, url], stdin=quiet, stdout=quiet, stderr=quiet, start_new_session=True
            )


def _state_of(url: str) -> list[str] | None:
    try:
        return parse_qs(urlsplit(url).query).get("state")
    except ValueError:
        return None
