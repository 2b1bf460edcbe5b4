"""The MCP server as a host sees it: carry lines between stdio and the engine's socket.

It uses the standard library alone, so that it starts in milliseconds. Hosts drop a server that
exits, so it outlives any engine.
"""

from __future__ import annotations

import json
import os
import signal
import socket
import sys
import threading

from cockpit_core import __version__
from cockpit_core.client import dial
from cockpit_core.client.home import find_home, socket_path

TYPE_CHECKING = False
if TYPE_CHECKING:
    from typing import Any

USAGE = """\
usage: subagent-cockpit-mcp [mcp] [--transport stdio] [--router [-c FILE]]

The MCP server of Subagent Cockpit, on stdin and stdout. `cockpit setup` registers it with your
main agent, and `cockpit` shows what it delegates.

  --router           serve only the router's two tools
  -c, --config FILE  the router's servers, from an mcp.json or mcp.jsonc
  --version          print the version"""

_LONGEST_LINE = 64 * 2**20
_REPLAY_ID = "subagent-cockpit-replay"
_GONE = (
    "The Subagent Cockpit engine stopped during this call, which may or may not have taken "
    "effect. Check with `status` before you repeat it; `prompt` revives a session."
)


class Relay:
    def __init__(self, home: str, options: dict[str, Any]) -> None:
        self._home = home
        # By this a new engine knows which of the old one's results are owed to us.
        self._options = options | {"caller": os.urandom(12).hex()}
        self._link: socket.socket | None = None
        self._reader: threading.Thread | None = None
        self._in_flight: dict[str, dict[str, Any]] = {}  # by the id's JSON, as 1 is not "1"
        self._initialize: dict[str, Any] | None = None  # one that succeeded
        self._leaving = False
        self._sending = threading.Lock()
        self._dialling = threading.Lock()
        self._output = threading.Lock()

    def run(self) -> None:
        """Until the host closes stdin."""
        try:
            self._connect()
        except dial.DialError as error:
            _log(str(error))
        while line := sys.stdin.buffer.readline(_LONGEST_LINE):
            if line.endswith(b"\n") or len(line) < _LONGEST_LINE:
                self._forward(line.rstrip(b"\r\n") + b"\n")
                continue
            while (rest := sys.stdin.buffer.readline(2**20)) and not rest.endswith(b"\n"):
                pass
            self._fail(_id_in_fragment(line), "That message is over 64 MiB. Send a file's name.")

    def leave(self) -> None:
        """Wait while the engine closes this caller's sessions."""
        self._leaving = True
        link, reader = self._link, self._reader
        if link and reader:
            try:
                link.shutdown(socket.SHUT_WR)
            except OSError:
                return
            reader.join(15)

    def _forward(self, line: bytes, again: bool = True) -> None:
        message = _parse(line)
        is_request = "id" in message and "method" in message
        if message.get("method") == "notifications/cancelled":
            params = message.get("params")
            cancelled = params.get("requestId") if isinstance(params, dict) else None
            self._in_flight.pop(json.dumps(cancelled), None)
        if not line.strip() or not (is_request or self._link):
            return
        try:
            link = self._connect()
        except dial.DialError as error:
            if is_request:
                self._fail(message["id"], f"{error.code}: {error}")
            return
        if self._send(link, line, message if is_request else None) or not is_request:
            return
        # The engine had gone before it could read this, so sending it now repeats nothing.
        if again:
            self._forward(line, again=False)
        else:
            self._fail(message["id"], _GONE)

    def _send(self, link: socket.socket, line: bytes, request: dict[str, Any] | None) -> bool:
        with self._sending:
            if link is not self._link:
                return False
            if request:
                kept = request if request["method"] == "initialize" else {"id": request["id"]}
                self._in_flight[json.dumps(request["id"])] = kept
            try:
                link.sendall(line)
            except OSError:
                if request:
                    self._in_flight.pop(json.dumps(request["id"]), None)
                self._drop_link()
                return False
        return True

    def _connect(self) -> socket.socket:
        with self._dialling:
            if link := self._link:
                return link
            link, _ = dial.connect(self._home, dial.hello("caller", mcp=self._options))
            lines = link.makefile("rb")
            if self._initialize:
                try:
                    link.sendall(_encode(self._initialize | {"id": _REPLAY_ID}))
                    while (line := lines.readline()) and _parse(line).get("id") != _REPLAY_ID:
                        pass
                    link.sendall(_encode({"jsonrpc": "2.0", "method": "notifications/initialized"}))
                except OSError:
                    raise dial.DialError(_GONE) from None
            self._link = link
            self._reader = threading.Thread(target=self._read, args=(link, lines), daemon=True)
            self._reader.start()
            return link

    def _read(self, link: socket.socket, lines: Any) -> None:
        try:
            while (line := lines.readline()).endswith(b"\n"):
                message = _parse(line)
                if "id" in message and "method" not in message:
                    asked = self._in_flight.pop(json.dumps(message["id"]), {})
                    if asked.get("method") == "initialize" and "result" in message:
                        self._initialize = asked
                self._write(line)
        except OSError:
            pass
        with self._sending:
            if self._link is link and not self._leaving:
                self._drop_link()
            lines.close()
            link.close()
        # An engine that was stopped takes its socket with it, and the next call starts another.
        # One that died has left agents running, which only a new engine will end.
        if not self._leaving and os.path.exists(socket_path(self._home)):
            try:
                self._connect()
            except dial.DialError as error:
                _log(str(error))

    def _drop_link(self) -> None:
        lost, self._in_flight, self._link = self._in_flight, {}, None
        for asked in lost.values():
            self._fail(asked["id"], _GONE)

    def _fail(self, request_id: object, message: str) -> None:
        error = {"code": -32603, "message": message}
        self._write(_encode({"jsonrpc": "2.0", "id": request_id, "error": error}))

    def _write(self, line: bytes) -> None:
        with self._output:
            try:
                view = memoryview(line)
                while view:
                    view = view[os.write(1, view) :]
            except OSError:  # the host has gone
                os._exit(0)


def _parse(line: bytes) -> dict[str, Any]:
    try:
        message = json.loads(line)
    except (ValueError, RecursionError):
        return {}
    return message if isinstance(message, dict) else {}


def _id_in_fragment(start: bytes) -> object:
    import re

    found = re.search(rb'"id"\s*:\s*(\d{1,18}|"[\w-]*")', start[:200])
    return json.loads(found[1]) if found else None


def _encode(message: dict[str, Any]) -> bytes:
    return json.dumps(message).encode() + b"\n"


def _log(text: str) -> None:
    print(f"[subagent-cockpit] {text}", file=sys.stderr, flush=True)


def _options(words: list[str]) -> dict[str, Any]:
    options: dict[str, Any] = {"router": False, "config": None}
    words = words[1:] if words[:1] == ["mcp"] else words
    rest = iter([part for w in words for part in (w.split("=", 1) if w[:2] == "--" else [w])])
    for word in rest:
        if word in ("--help", "-h", "--version", "-V"):
            print(__version__ if word in ("--version", "-V") else USAGE)
            sys.exit(0)
        elif word in ("-v", "--verbose"):  # mcp-compress-router's
            _log("the log is the engine's: see `cockpit engine log`")
        elif word == "--router":
            options["router"] = True
        elif word in ("-c", "--config") and (file := next(rest, None)):
            options["config"] = os.path.abspath(os.path.expanduser(file))
        elif word != "--transport" or next(rest, None) != "stdio":
            problem = (
                "the only transport is stdio" if word == "--transport" else f"unexpected {word}"
            )
            _log(f"{problem}\n{USAGE}")
            sys.exit(2)
    if options["config"] and not options["router"]:
        _log(f"-c needs --router\n{USAGE}")
        sys.exit(2)
    return options


def main() -> None:
    if sys.platform == "win32":
        sys.exit("Subagent Cockpit needs Linux or macOS. On Windows, install it inside WSL.")
    relay = Relay(find_home(), _options(sys.argv[1:]))
    for number in (signal.SIGTERM, signal.SIGHUP):
        signal.signal(number, signal.default_int_handler)
    try:
        try:
            relay.run()
        except OSError as error:
            _log(f"cannot read stdin: {error}")
        finally:
            relay.leave()
    except KeyboardInterrupt:
        pass
    os._exit(0)  # without waiting for the reading thread


if __name__ == "__main__":
    main()
