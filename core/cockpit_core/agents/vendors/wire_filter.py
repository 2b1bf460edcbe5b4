"""Stand between the cockpit and an ACP agent, to supply what the agent leaves out.

The filters run as scripts, on the standard library alone. They live as long as the agent and in
its sandbox, so nothing of theirs has to be carried across a restart of the engine.
"""

import json
import os
import signal
import subprocess
import sys
import threading
from collections.abc import Callable
from contextlib import suppress
from typing import IO, Any, NoReturn

Json = dict[str, Any]
PERMISSION = "session/request_permission"

_LONGEST_LINE = 2**27  # a longer one is passed on unread


class Filter:
    """`from_agent` and `from_cockpit` may change a message, and return whether it goes on."""

    def __init__(self, argv: list[str]) -> None:
        self.agent = subprocess.Popen(argv, stdin=subprocess.PIPE, stdout=subprocess.PIPE)
        assert self.agent.stdin and self.agent.stdout
        self._to_agent = _Outlet(self.agent.stdin)
        self._to_cockpit = _Outlet(sys.stdout.buffer)

    def from_agent(self, message: Json) -> bool:
        return True

    def from_cockpit(self, message: Json) -> bool:
        return True

    def close(self) -> None:
        """The agent has ended."""

    def tell_agent(self, message: Json) -> None:
        self._to_agent.send({"jsonrpc": "2.0"} | message)

    def tell_cockpit(self, message: Json) -> None:
        self._to_cockpit.send({"jsonrpc": "2.0"} | message)

    def run(self) -> NoReturn:
        signal.signal(signal.SIGTERM, lambda *_: self.agent.terminate())
        threading.Thread(target=self._read_cockpit, daemon=True).start()
        reading = (self.agent.stdout, self.from_agent, self._to_cockpit)
        output = threading.Thread(target=_pump, args=reading, daemon=True)
        output.start()
        code = self.agent.wait()
        output.join(2)  # a command that it left running may hold the pipe open
        self.close()
        os._exit(code if code >= 0 else 128 - code)  # a plain exit would trip on the threads

    def _read_cockpit(self) -> None:
        _pump(sys.stdin.buffer, self.from_cockpit, self._to_agent)
        with suppress(OSError):
            self._to_agent.pipe.close()


class _Outlet:
    def __init__(self, pipe: IO[bytes]) -> None:
        self.pipe = pipe
        self._lock = threading.Lock()

    def send(self, message: Json) -> None:
        self.write(json.dumps(message, ensure_ascii=False).encode(errors="replace") + b"\n")

    def write(self, data: bytes) -> None:
        with self._lock, suppress(OSError, ValueError):
            self.pipe.write(data)
            self.pipe.flush()


def _pump(source: IO[bytes], passes: Callable[[Json], bool], outlet: _Outlet) -> None:
    while line := source.readline(_LONGEST_LINE):
        try:
            message = json.loads(line)
            if passes(message):
                outlet.send(message)
        except (ValueError, LookupError, TypeError, AttributeError, RecursionError):
            outlet.write(line)  # not a shape that we know: the reader decides what it is
