"""Play recorded wire through the channel, the reader and the fold, with no process."""

import json
from pathlib import Path

from cockpit_core.agents.catalog import ADAPTERS
from cockpit_core.agents.child import Command
from cockpit_core.agents.reader import Reader
from cockpit_core.agents.shapes import text_block
from cockpit_core.model.items import Kind
from tests.agents.recorder import Recorder, brief

TRACES = Path(__file__).with_name("traces")
NAMES = sorted(path.stem for path in TRACES.glob("*.jsonl"))


def read_trace(name):
    records = map(json.loads, (TRACES / f"{name}.jsonl").read_text().splitlines())
    return [(record["dir"], record["msg"]) for record in records]


class Wire:
    """The client's end of one agent's wire. `written` is what would go to the process."""

    def __init__(self, adapter="acp", recorder=None, **fields):
        self.recorder = recorder or Recorder()
        self.written, self.settled = [], []
        self.vendor = ADAPTERS[adapter](brief(adapter, **fields), self.recorder)
        self.channel = self.vendor.channel(Command((adapter,), "/", {}), self)
        self.channel.spawn = lambda command: None
        self.channel.child = self
        self.reader = Reader(
            self.vendor, self.recorder, self.channel.send, self.settled.append, self.lost
        )
        self._next_id = 5000

    def write(self, data):
        self.written.append(json.loads(data))

    def receive(self, message):
        self.reader.receive(message)

    def receive_overlong(self, envelope, size):
        self.reader.receive_overlong(envelope, size)

    def lost(self, failure):
        self.recorder.on_exit(failure)

    def hear(self, message):
        self.channel.take(message if isinstance(message, bytes) else json.dumps(message).encode())

    def send(self, message):
        if message["method"] == "session/prompt":
            self.recorder.prompted(message["params"]["prompt"])
        self.reader.sent(message)
        self.channel.send(message)

    def request(self, method, **params):
        self._next_id += 1
        self.send({"id": self._next_id, "method": method, "params": params})
        return self._next_id

    def open(self, **result):
        self.hear({"id": self.request("session/new"), "result": {"sessionId": "s"} | result})
        return self

    def prompt(self, text="Go"):
        return self.request("session/prompt", prompt=[text_block(text)])

    def answer(self, wire_id, result, shown):
        for ask in self.recorder.asks:
            if ask.wire_id == wire_id:
                self.reader.reply(ask, result)
        self.recorder.on_item(Kind.EVENT, {"event": "answered", "text": shown})


def replay(name, records):
    """Returns the recorder, and a wire for each process that the trace spans."""
    adapter = name.partition("-")[0]
    recorder, wires = Recorder(), []
    if adapter == "pi":
        wires.append(Wire("pi", recorder))
        _replay_pi(wires[0], records)
        return recorder, wires
    for direction, message in records:
        if not wires or (direction == "out" and message.get("method") == "initialize"):
            wires.append(Wire(adapter if adapter in ADAPTERS else "acp", recorder))
        wire = wires[-1]
        if direction == "in":
            wire.hear(message)
        elif "method" in message:
            if message["method"] == "session/prompt":  # a recording may go through several
                wire.reader.session_id = message["params"]["sessionId"]
            wire.send(message)
        else:
            result = message.get("result") or {}
            outcome = result.get("outcome")
            shown = outcome.get("optionId", "cancelled") if isinstance(outcome, dict) else None
            wire.answer(message["id"], result, shown or json.dumps(result or message["error"]))
    return recorder, wires


def _replay_pi(wire, records):
    """The bridge numbers its own commands, so a recorded reply goes to its command of that name."""
    wire.reader.session_id = "s"
    replied = set()

    def reply(name, message):
        for command in wire.written:
            if command["type"] == name and command["id"] not in replied:
                replied.add(command["id"])
                return wire.hear(message | {"id": command["id"]})
        return None

    for number, (direction, message) in enumerate(records):
        kind = message.get("type") if isinstance(message, dict) else None
        if direction == "in" and kind == "response":
            reply(message.get("command"), message)
        elif direction == "in":
            wire.hear(message)
            if ("out", "get_session_stats") not in [
                (way, next_one.get("type"))
                for way, next_one in records[number + 1 : number + 2]
                if isinstance(next_one, dict)
            ]:
                reply("get_session_stats", {"type": "response", "success": True})
        elif kind == "prompt" and wire.recorder.turn is None:
            wire.prompt(message["message"])
        elif kind == "steer":
            wire.request("_session/steering", prompt=[text_block(message["message"])])
        elif kind == "abort":
            wire.send({"method": "session/cancel"})
        elif kind == "extension_ui_response":
            choice = "allow" if message.get("confirmed") else "reject"
            result = {"outcome": {"optionId": choice}, "content": {"answer": message.get("value")}}
            wire.answer(message["id"], result, message.get("value", choice))
