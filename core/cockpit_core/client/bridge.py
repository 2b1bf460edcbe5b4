"""`cockpit link`: the far end of a link, which joins its input and output to this host's engine."""

import json
import os
import socket
import sys
import threading
from contextlib import suppress

from cockpit_core import __version__
from cockpit_core.client import dial, login_shell
from cockpit_core.client.home import PROTOCOL, find_home

MARK = b"subagent-cockpit-link "  # begins the first line that is ours, and not a shell's greeting


def main() -> None:
    if os.isatty(0):
        sys.exit("`cockpit link` is what another machine's cockpit runs. See `cockpit hosts -h`.")
    _say({"protocol": PROTOCOL, "version": __version__}, b"\n" + MARK)
    line = b""
    while not line.endswith(b"\n"):  # the near side says no more until it has the welcome
        if not (more := os.read(0, 4096)):
            return
        line += more
    login_shell.adopt_variables(is_link=True)
    try:
        near = json.loads(line)
        hello = dial.hello("observer") | {"link": near}
        engine, welcome = dial.connect(find_home(), hello, near["start"])
    except dial.DialError as error:
        _say({"error": {"code": error.code, "message": str(error)}})
        sys.exit(1)
    _say(welcome)
    threading.Thread(target=_carry_input, args=[engine], daemon=True).start()
    with suppress(OSError):
        while data := engine.recv(1 << 16):
            sys.stdout.buffer.write(data)
            sys.stdout.buffer.flush()
    os._exit(0)


def _carry_input(engine: socket.socket) -> None:
    with suppress(OSError):
        while data := os.read(0, 1 << 16):
            engine.sendall(data)
        engine.shutdown(socket.SHUT_WR)


def _say(fields: object, before: bytes = b"") -> None:
    sys.stdout.buffer.write(before + json.dumps(fields).encode() + b"\n")
    sys.stdout.buffer.flush()
