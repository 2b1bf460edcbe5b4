"""The MCP server as a host sees it: carry lines between stdio and the engine's socket.

It uses the standard library alone, so that it starts in milliseconds. Hosts drop a server that
exits, so it outlives any engine, and sends the calls in flight to the next where that is safe.
"""

from __future__ import annotations

import json
import os
import signal
import socket
import sys
import threading
import time

from cockpit_core import __version__
from cockpit_core.client import dial, login_shell, silence
from cockpit_core.client.home import find_home, lock_path, socket_path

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
_TOOLS_CHANGED = "notifications/tools/list_changed"
_SUBSCRIPTION = "io.modelcontextprotocol/subscriptionId"
_DYING_SECONDS = 5.0
_RETRY_SECONDS = 0.05
_GONE = (
    "The Subagent Cockpit engine stopped during this call, which may or may not have taken "
    "effect. Check with `status` before you repeat it; `prompt` revives a session."
)


class Relay:
    def __init__(self, home: str, options: dict[str, Any]) -> None:
        self._home = home
        self._hello = hello = dial.hello("caller")
        hello["mcp"] = options | {"caller": hello["token"]}  # by which it owns its sessions
        self._welcome: dict[str, Any] = {}
        self._link: socket.socket | None = None
        self._reader: threading.Thread | None = None
        self._in_flight: dict[str, dict[str, Any]] = {}  # by the id's JSON, as 1 is not "1"
        self._initialize: dict[str, Any] | None = None  # one that succeeded
        self._listed: dict[str, Any] | None = None  # the same, of tools/list
        self._listening_again: set[str] = set()
        self._silence = silence.Silence()
        self._given_up: set[str] = set()  # calls that a silent engine may yet answer
        self._leaving = False
        self._read_all = threading.Event()  # the reader has reached the end of its link
        self._sending = threading.Lock()  # and making a link
        self._output = threading.Lock()

    def run(self) -> None:
        """Until the host closes stdin."""
        try:
            with self._sending:
                self._connect(start=True)
        except dial.DialError as error:
            _log(str(error))
        threading.Thread(target=self._listen_for_life, daemon=True).start()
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

    def _forward(self, line: bytes) -> None:
        message = _parse(line)
        is_request = "id" in message and "method" in message
        with self._sending:
            if message.get("method") == "notifications/cancelled":
                params = message.get("params")
                cancelled = params.get("requestId") if isinstance(params, dict) else None
                self._in_flight.pop(json.dumps(cancelled), None)
            if not line.strip() or not (is_request or self._link):
                return
            if message.get("method") == "ping" and self._welcome and not self._link:
                # It must not start an engine that someone has stopped.
                self._write(_encode({"jsonrpc": "2.0", "id": message["id"], "result": {}}))
                return
            for _ in range(2):
                try:
                    link = self._link or self._connect(start=True)
                except dial.DialError as error:
                    self._fail(message["id"], f"{error.code}: {error}")
                    return
                if self._send(link, line, message if is_request else None) or not is_request:
                    return
                # The engine had gone before it could read this, so sending it now repeats nothing.
                self._link = None
            self._fail(message["id"], _GONE)

    def _send(self, link: socket.socket, line: bytes, request: dict[str, Any] | None) -> bool:
        if request:
            self._in_flight[json.dumps(request["id"])] = request
        try:
            link.sendall(line)
        except OSError:
            if request:
                self._in_flight.pop(json.dumps(request["id"]), None)
            return False
        return True

    def _connect(self, start: bool) -> socket.socket:
        """Reach an engine, and bring it to where the last one was."""
        if self._reader and self._reader is not threading.current_thread():
            self._read_all.wait()  # it may hold replies of the last one
        again = [asked["id"] for asked in self._in_flight.values()] if self._welcome else None
        try:
            link, welcome = dial.connect(self._home, self._hello | {"again": again}, start)
        except dial.DialError:
            self._give_up()
            raise
        if not dial.remembers(self._welcome, welcome):
            self._give_up(but="subscriptions/listen")
        lines = link.makefile("rb")
        repeated = list(self._in_flight.values())
        self._listening_again = {
            json.dumps(each["id"]) for each in repeated if each["method"] == "subscriptions/listen"
        }
        try:
            self._shake_hands(link, lines)
            self._start_reading(link, lines, welcome)
            link.sendall(b"".join(map(_encode, repeated)))
        except OSError:  # this one has gone too, which its reader will find
            if self._link is not link:
                self._start_reading(link, lines, welcome)
        return link

    def _shake_hands(self, link: socket.socket, lines: Any) -> None:
        if not self._initialize:
            return
        link.sendall(_encode(self._initialize | {"id": _REPLAY_ID}))
        while (line := lines.readline()) and _parse(line).get("id") != _REPLAY_ID:
            pass
        link.sendall(_encode({"jsonrpc": "2.0", "method": "notifications/initialized"}))
        if self._listed:  # only after that does an engine announce changes
            link.sendall(_encode(self._listed | {"id": _REPLAY_ID}))
            self._write(_encode({"jsonrpc": "2.0", "method": _TOOLS_CHANGED}))

    def _start_reading(self, link: socket.socket, lines: Any, welcome: dict[str, Any]) -> None:
        self._silence.heard()
        self._link, self._welcome = link, welcome
        self._read_all.clear()
        self._reader = threading.Thread(target=self._read, args=(link, lines), daemon=True)
        self._reader.start()

    def _read(self, link: socket.socket, lines: Any) -> None:
        try:
            while (line := lines.readline()).endswith(b"\n"):
                self._silence.heard()
                self._pass_on(line)
        except OSError:
            pass
        self._read_all.set()
        with self._sending:
            if self._link is link:
                self._link = None
            lines.close()
            link.close()
        while not (self._leaving or self._link or dial.listens(self._home)):
            if not dial.is_coming_back(self._home):
                break
            time.sleep(_RETRY_SECONDS)
        with self._sending:
            if not (self._leaving or self._link):
                self._come_back()

    def _listen_for_life(self) -> None:
        while True:
            time.sleep(silence.TICK)
            waiting = self._in_flight.copy().items()
            calls = {key: one for key, one in waiting if one["method"] != "subscriptions/listen"}
            if not (calls and self._link):
                self._silence.heard()
            elif self._silence.tick():
                self._slip_in({"id": _REPLAY_ID, "method": "ping"})
            elif verdict := self._silence.verdict(self._welcome["pid"]):
                for key, asked in calls.items():
                    self._given_up.add(key)
                    self._in_flight.pop(key, None)
                    self._fail(asked["id"], verdict)
                    params = {"requestId": asked["id"]}  # so that its result waits for `wait`
                    self._slip_in({"method": "notifications/cancelled", "params": params})

    def _slip_in(self, message: dict[str, Any]) -> None:
        """Send a short line, unless that would have to wait."""
        if self._sending.acquire(timeout=0.1):
            try:
                if self._link:
                    self._link.send(_encode({"jsonrpc": "2.0"} | message), socket.MSG_DONTWAIT)
            except OSError:
                pass
            finally:
                self._sending.release()

    def _come_back(self) -> None:
        """An engine that was stopped takes its socket with it, and the next call starts another.

        One that died with its keeper has left processes, which only a new engine will end.
        """
        if (dial.listens(self._home) or dial.is_coming_back(self._home)) and self._reaches(False):
            return
        deadline = time.monotonic() + _DYING_SECONDS
        while self._is_dying() and time.monotonic() < deadline:
            time.sleep(_RETRY_SECONDS)
        if not (self._has_left_orphans() and self._reaches(True)):
            self._give_up()

    def _reaches(self, start: bool) -> bool:
        try:
            self._connect(start)
        except dial.DialError as error:
            _log(str(error))
            return False
        return True

    def _is_dying(self) -> bool:
        """A killed engine's links close a moment before its lock is free."""
        holder = dial.lock_holder(lock_path(self._home))
        return holder == self._welcome["pid"] and silence.is_socket(socket_path(self._home))

    def _has_left_orphans(self) -> bool:
        is_alone = dial.keeper_pid(self._home) is None and not dial.gave_up(self._home)
        return is_alone and dial.has_died(self._home)

    def _pass_on(self, line: bytes) -> None:
        message = _parse(line)
        if message.get("id") == _REPLAY_ID:
            return
        if "id" in message and "method" not in message:
            if self._given_up and json.dumps(message["id"]) in self._given_up:
                return
            asked = self._in_flight.pop(json.dumps(message["id"]), {})
            if asked.get("method") == "initialize" and "result" in message:
                self._initialize = asked
            elif asked.get("method") == "tools/list" and "result" in message:
                self._listed = asked
        elif message.get("method") == "notifications/subscriptions/acknowledged":
            params = message["params"]
            if json.dumps(params["_meta"].get(_SUBSCRIPTION)) in self._listening_again:
                # The host has had its confirmation, and what it lacks is the new engine's tools.
                if not params["notifications"].get("toolsListChanged"):
                    return
                changed = {"method": _TOOLS_CHANGED, "params": {"_meta": params["_meta"]}}
                line = _encode(message | changed)
        self._write(line)

    def _give_up(self, but: str = "") -> None:
        for key, asked in list(self._in_flight.items()):
            if asked["method"] != but:
                del self._in_flight[key]
                self._fail(asked["id"], f"{_GONE} {dial.gave_up(self._home)}".strip())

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
    login_shell.adopt_variables()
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
