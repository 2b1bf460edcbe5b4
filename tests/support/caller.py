"""A synchronous MCP client that speaks raw JSON-RPC to the installed relay."""

import itertools
import json
import subprocess
import tempfile
import threading
from concurrent.futures import Future
from contextlib import suppress

import psutil

from tests.support.waiting import PATIENCE, until

HANDSHAKE_PROTOCOL = "2025-11-25"
DISCOVER_PROTOCOL = "2026-07-28"


class ToolError(Exception):
    """A result with `isError`. Its text starts with the code, for `pytest.raises(match=)`."""

    def __init__(self, code, message, **fields):
        super().__init__(f"{code}: {message}")
        self.code, self.message, self.fields = code, message, fields


class RpcError(Exception):
    def __init__(self, code, message, data=None):
        super().__init__(f"{code}: {message}")
        self.code, self.message = code, message


class Call:
    """A request in flight."""

    def __init__(self, caller, number, tool=None):
        self.caller, self.id, self.tool = caller, number, tool
        self.future = Future()

    def done(self):
        return self.future.done()

    def raw(self, timeout=PATIENCE):
        """The JSON-RPC result as it came."""
        response = self.future.result(timeout)
        if "error" in response:
            raise RpcError(**response["error"])
        return response["result"]

    def result(self, timeout=PATIENCE):
        """A tool's structured result."""
        result = self.raw(timeout)
        if result.get("isError"):
            raise ToolError(**json.loads(result["content"][0]["text"]))
        self.caller.on_result(self.tool, result)
        return result["structuredContent"]

    def cancel(self):
        self.caller.notify("notifications/cancelled", {"requestId": self.id})

    def progress(self):
        """The progress notifications so far, if it was started with `progress=True`."""
        sent = (each.get("params", {}) for each in list(self.caller.notifications))
        return [params for params in sent if params.get("progressToken") == self.id]


class Caller:
    """With `protocol=None` there is no handshake."""

    def __init__(
        self, command, env, cwd, name="test-caller", protocol=HANDSHAKE_PROTOCOL, offers=None
    ):
        self._capabilities = offers or {}
        self.notifications = []
        self.on_result = lambda tool, result: None
        self._calls = {}
        self._ids = itertools.count(1)
        self._meta = {}
        self._writing = threading.Lock()
        self._stderr = tempfile.TemporaryFile()  # noqa: SIM115
        # The relay's parent counts as an MCP host, unless it is a shell. So one stays between.
        self.process = subprocess.Popen(
            ["/bin/sh", "-c", '"$@"; exit $?', "sh", *map(str, command)],
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            stderr=self._stderr,
            env=env,
            cwd=cwd,
            start_new_session=True,
        )
        self._reader = threading.Thread(target=self._read, daemon=True)
        self._reader.start()
        self.server = protocol and self._greet({"name": name, "version": "1.0.0"}, protocol)

    def __enter__(self):
        return self

    def __exit__(self, *_):
        self.close()

    def call(self, tool, /, **arguments):
        """The structured result; raises ToolError or RpcError."""
        return self.start(tool, **arguments).result()

    def start(self, tool, /, *, progress=False, **arguments):
        return self.send("tools/call", {"name": tool, "arguments": arguments}, progress)

    def tools(self):
        return self.request("tools/list")["tools"]

    def request(self, method, params=None):
        return self.send(method, params).raw()

    def send(self, method, params=None, progress=False):
        params = params or {}
        call = Call(self, next(self._ids), params.get("name"))
        self._calls[call.id] = call
        if meta := self._meta | ({"progressToken": call.id} if progress else {}):
            params = {**params, "_meta": meta}
        self.write(
            json.dumps({"jsonrpc": "2.0", "id": call.id, "method": method, "params": params})
        )
        return call

    def notify(self, method, params=None):
        self.write(json.dumps({"jsonrpc": "2.0", "method": method, "params": params or {}}))

    def write(self, line):
        with self._writing:
            self.process.stdin.write((line if isinstance(line, bytes) else line.encode()) + b"\n")
            self.process.stdin.flush()

    def relay(self):
        """The relay's own process, below the shell."""
        return until(psutil.Process(self.process.pid).children)[0]

    def stderr(self):
        self._stderr.seek(0)
        return self._stderr.read().decode(errors="replace")

    def close(self):
        """End the relay's stdin, as a host does when it exits. Returns the exit code."""
        with suppress(OSError):
            self.process.stdin.close()
        code = self.process.wait(PATIENCE)
        self._reader.join(PATIENCE)
        self._stderr.close()
        return code

    def _greet(self, client, protocol):
        if protocol >= DISCOVER_PROTOCOL:
            self._meta = {
                "io.modelcontextprotocol/protocolVersion": protocol,
                "io.modelcontextprotocol/clientInfo": client,
                "io.modelcontextprotocol/clientCapabilities": self._capabilities,
            }
            return self.request("server/discover")
        hello = {
            "protocolVersion": protocol,
            "capabilities": self._capabilities,
            "clientInfo": client,
        }
        server = self.request("initialize", hello)
        self.notify("notifications/initialized")
        return server

    def _read(self):
        with self.process.stdout as lines:
            for line in lines:
                message = json.loads(line)
                if "method" not in message and (call := self._calls.pop(message["id"], None)):
                    call.future.set_result(message)
                else:
                    self.notifications.append(message)
        for call in list(self._calls.values()):
            call.future.set_exception(EOFError(f"The relay exited. It said: {self.stderr()}"))
