"""The scripted agent's end of stdio."""

import itertools
import json
import os
import queue
import threading


class RpcError(Exception):
    """Answered as a JSON-RPC error; the arguments are its code and message."""


def text_block(text):
    return {"type": "text", "text": text}


class Wire:
    """Newline JSON-RPC on stdout, shared by all turns."""

    def __init__(self):
        self.lock = threading.Lock()
        self.ids = itertools.count(1)
        self.waiting = {}

    def write(self, line):
        data = memoryview(line.encode("utf-8", "surrogateescape") + b"\n")
        with self.lock:
            try:
                while data:
                    data = data[os.write(1, data) :]
            except BrokenPipeError:
                os._exit(0)

    def send(self, **message):
        self.write(json.dumps({"jsonrpc": "2.0", **message}, separators=(",", ":")))

    def update(self, session_id, kind, /, **fields):
        update = {"sessionUpdate": kind, **fields}
        self.send(method="session/update", params={"sessionId": session_id, "update": update})

    def request(self, method, params):
        """Send a request. Returns a queue that will hold the whole response message."""
        request_id = next(self.ids)
        self.waiting[request_id] = reply = queue.SimpleQueue()
        self.send(id=request_id, method=method, params=params)
        return reply
