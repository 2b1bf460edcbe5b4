"""A scripted ACP v1 agent on stdio. Standard library only; no model, no network.

    scripted_main.py [--folder DIR] [--version] [any other arguments]

The prompt says what to do: see scripted_script.py. In DIR it keeps its sessions, so that
another process can load or resume them, its gates, and two logs: `launches.jsonl` (pid,
arguments, cwd, environment) and `received.jsonl` (each message from the client, with `pid`).
With `--resume ID` it stands in for a vendor's own interface: see `converse`.
Without DIR, load and resume accept any id. DIR/variant.json, read at each use, may hold:

capabilities  Those to advertise, of load, resume, close, delete, steer, list, fork and image
              (default: the first four).
options       {id: [category, [values]]}; the first value is current, and booleans make a switch.
session_id    The id of every new session.
version       What --version prints.
marker        False leaves out END-OF-TURN-<n>.
reports       False leaves out what steps say of their results, such as PERMISSION: allow.
replay        Texts that session/load replays, in place of the session's own history.
on            [[regex, script]]. A prompt runs the script of the first regex found in it.
replies       {method: result}, to answer a method so and do nothing else.
before        {moment: script}. A moment is a method (initialize, new, load, resume, prompt,
              set_config_option, delete...), `start`, `version`, `cancelled` (a cancelled
              turn is about to be answered) or `exit` (stdin has ended; SIGTERM is ignored).
              So `{"load": "gate load"}` is a slow load, `{"new": "fail -32000"}` an agent
              that is not logged in, and `{"new": "say early"}` speaks ahead of its reply.
"""

import itertools
import json
import os
import re
import signal
import sys
import threading
import time
from datetime import UTC, datetime
from pathlib import Path

from scripted_script import parse_script
from scripted_turn import Turn
from scripted_wire import RpcError, Wire, text_block

DEFAULTS = {
    "capabilities": ["load", "resume", "close", "delete"],
    "options": {
        "model": ["model", ["small", "large"]],
        "effort": ["thought_level", ["low", "high"]],
        "mode": ["mode", ["default", "plan"]],
    },
    "session_id": None,
    "version": "scripted-agent 99.0.0",
    "marker": True,
    "reports": True,
    "replay": None,
    "on": [],
    "replies": {},
    "before": {},
}
HANDLERS = {"_session/steering": "steer", "_x.ai/session/delete": "vendor_delete"}


class Agent:
    """Sessions and the ACP methods. Each on_<method> takes params and returns a result."""

    def __init__(self, folder):
        self.wire = Wire()
        self.folder = folder
        self.keeps = folder and os.access(folder, os.W_OK)  # not in a sandbox that lacks it
        self.sessions = {}
        self.turns = {}

    def variant(self, key):
        file = self.folder and self.folder / "variant.json"
        given = json.loads(file.read_text()) if file and file.exists() else {}
        return given.get(key, DEFAULTS[key])

    def log(self, name, entry):
        if self.keeps:
            with open(self.folder / f"{name}.jsonl", "ab", buffering=0) as log:
                log.write(json.dumps({"pid": os.getpid(), **entry}).encode() + b"\n")

    def before(self, moment, session=None):
        if script := self.variant("before").get(moment):
            Turn(self, session or self.create("", os.getcwd())).run(parse_script(script))

    def receive(self, message):
        if "method" not in message:
            if reply := self.wire.waiting.pop(message.get("id"), None):
                reply.put(message)
            return
        name = HANDLERS.get(message["method"]) or message["method"].removeprefix("session/")
        params = message.get("params") or {}
        if name == "prompt":
            self.start_turn(message)
        elif name in self.variant("before"):  # It may wait, and stdin must still be read.
            in_thread(self.answer, message, lambda: self.handle(name, params))
        else:
            self.answer(message, lambda: self.handle(name, params))

    def handle(self, name, params):
        if name != "new":
            self.before(name, self.create(params.get("sessionId", ""), os.getcwd()))
        if name in self.variant("replies"):
            return self.variant("replies")[name]
        if not hasattr(self, f"on_{name}"):
            raise RpcError(-32601, "Method not found")
        return getattr(self, f"on_{name}")(params)

    def answer(self, message, handler):
        try:
            reply = {"result": handler()}
        except RpcError as error:
            reply = {"error": {"code": error.args[0], "message": error.args[1]}}
        except Exception as error:
            reply = {"error": {"code": -32603, "message": repr(error)}}
        if "id" in message:
            self.wire.send(id=message["id"], **reply)

    def file(self, session_id):
        return self.folder / f"session-{session_id.encode().hex()[:200]}.json"

    def save(self, session):
        if self.keeps and session["id"] in self.sessions:
            draft = self.folder / f"{os.urandom(8).hex()}.tmp"
            draft.write_text(json.dumps(session))
            draft.replace(self.file(session["id"]))

    def create(self, session_id, cwd):
        return {"id": session_id, "cwd": cwd, "config": self.defaults(), "turns": 0, "replay": []}

    def defaults(self):
        return {name: values[0] for name, (_, values) in self.variant("options").items()}

    def find(self, params):
        if params["sessionId"] not in self.sessions:
            raise RpcError(-32002, f"Session not found: {params['sessionId']}")
        return self.sessions[params["sessionId"]]

    def options(self, session):
        listed = []
        for name, (category, values) in self.variant("options").items():
            option = {"id": name, "name": name.title(), "category": category, "type": "boolean"}
            if not isinstance(values[0], bool):
                choices = [{"value": value, "name": value.title()} for value in values]
                option |= {"type": "select", "options": choices}
            listed.append(option | {"currentValue": session["config"].get(name, values[0])})
        return {"configOptions": listed}

    def on_initialize(self, _):
        offered = self.variant("capabilities")
        of_sessions = {name: {} for name in offered if name not in ("load", "steer", "image")}
        return {
            "protocolVersion": 1,
            "agentInfo": {"name": "scripted-agent", "version": "1.0.0"},
            "agentCapabilities": {
                "loadSession": "load" in offered,
                "sessionCapabilities": of_sessions,
                **({"promptCapabilities": {"image": True}} if "image" in offered else {}),
            },
            "authMethods": [],
            **({"_meta": {"steering": {"supported": True}}} if "steer" in offered else {}),
        }

    def on_new(self, params):
        session = self.create(self.variant("session_id") or os.urandom(16).hex(), params["cwd"])
        self.before("new", session)
        self.sessions[session["id"]] = session
        self.save(session)
        return {"sessionId": session["id"], **self.options(session)}

    def on_resume(self, params):
        """Settings start from their defaults again, as they do in real agents."""
        session_id = params["sessionId"]
        if session_id not in self.sessions:
            if not self.folder:
                self.sessions[session_id] = self.create(session_id, params["cwd"])
            elif self.file(session_id).exists():
                stored = json.loads(self.file(session_id).read_text())
                self.sessions[session_id] = stored | {"config": self.defaults()}
        return self.options(self.find(params))

    def on_load(self, params):
        result = self.on_resume(params)
        history = self.find(params)["replay"]
        if (texts := self.variant("replay")) is not None:
            history = [("agent_message_chunk", text) for text in texts]
        for kind, text in history:
            self.wire.update(params["sessionId"], kind, content=text_block(text))
        return result

    def on_list(self, _):
        files = {file: json.loads(file.read_text()) for file in self.folder.glob("session-*.json")}
        entries = [
            {
                "sessionId": session["id"],
                "cwd": session["cwd"],
                "title": session["replay"][0][1],
                "updatedAt": datetime.fromtimestamp(file.stat().st_mtime, UTC).isoformat(),
            }
            for file, session in files.items()
            if session["replay"]
        ]
        return {"sessions": entries}

    def on_fork(self, params):
        self.on_resume(params)
        copy = self.find(params) | {"id": os.urandom(16).hex(), "cwd": params["cwd"]}
        self.sessions[copy["id"]] = copy
        self.save(copy)
        return {"sessionId": copy["id"]}

    def converse(self, session_id):
        """On a terminal: `!COMMAND`, `/clear`, `/quit CODE`, or a prompt. The id `new` is none."""
        if session_id != "new":
            self.on_resume({"sessionId": session_id})
        session = self.sessions.get(session_id)
        for number in itertools.count(1):
            line = input(f"vendor {number}> ")
            if line.startswith("/quit"):
                sys.exit(int(line[5:] or 0))
            elif line.startswith("!"):
                os.system(line[1:])
            elif line == "/clear":
                session = None
            else:
                session = session or self.create(os.urandom(16).hex(), os.getcwd())
                self.sessions[session["id"]] = session
                session["replay"].append(["user_message_chunk", line])
                session["replay"].append(["agent_message_chunk", f"Heard {line}."])
                self.save(session)

    def on_cancel(self, params):
        if turn := self.turns.get(params["sessionId"]):
            turn.cancelled.set()

    def on_close(self, params):
        self.on_cancel(params)
        self.sessions.pop(params["sessionId"], None)
        return {}

    def on_delete(self, params):
        self.on_close(params)
        if self.keeps:
            self.file(params["sessionId"]).unlink(missing_ok=True)
        return {}

    def on_vendor_delete(self, params):
        return self.on_delete(params) | {"success": True}

    def on_steer(self, params):
        if not (turn := self.turns.get(params["sessionId"])):
            return {"outcome": "promptRequired"}
        turn.report(f"STEERED: {prompt_text(params)}")
        return {"outcome": "injected"}

    def on_set_config_option(self, params):
        session = self.find(params)
        name, value = params["configId"], params["value"]
        if value not in self.variant("options").get(name, [None, []])[1]:
            raise RpcError(-32602, f"Invalid value for {name}: {value}")
        session["config"][name] = value
        return self.options(session)

    def start_turn(self, message):
        """Registers the turn before the next line is read, so that a cancel finds it."""
        params = message["params"]
        turn = Turn(self, self.sessions.get(params["sessionId"]))
        if turn.session:
            self.turns.setdefault(params["sessionId"], turn)

        def run():
            self.answer(message, lambda: self.take_turn(turn, params))
            Turn(self, turn.session).run(turn.late)

        in_thread(run)

    def take_turn(self, turn, params):
        session = self.find(params)
        if self.turns.get(session["id"]) is not turn:
            raise RpcError(-32600, "A turn is already running")
        try:
            prompt = prompt_text(params)
            matched = (steps for regex, steps in self.variant("on") if re.search(regex, prompt))
            script = parse_script(next(matched, prompt))
            session["turns"] += 1
            session["replay"].append(["user_message_chunk", prompt])
            self.save(session)
            self.before("prompt", session)
            turn.run(script)
            if turn.cancelled.is_set():
                self.before("cancelled", session)
                turn.response["stopReason"] = "cancelled"
            if self.variant("marker"):
                turn.report(f"END-OF-TURN-{session['turns']}")
            return turn.response
        finally:
            self.save(session)
            del self.turns[session["id"]]


def prompt_text(params):
    return "\n".join(block["text"] for block in params["prompt"] if block["type"] == "text")


def in_thread(function, *arguments):
    threading.Thread(target=function, args=arguments, daemon=True).start()


def main(arguments):
    folder = None
    if arguments[:1] == ["--folder"]:
        folder, arguments = Path(arguments[1]), arguments[2:]
    agent = Agent(folder)
    if "--version" in arguments:
        agent.before("version")
        print(agent.variant("version"))
        return
    if "exit" in agent.variant("before"):
        signal.signal(signal.SIGTERM, signal.SIG_IGN)
    agent.log("launches", {"args": arguments, "cwd": os.getcwd(), "env": dict(os.environ)})
    if arguments[:1] == ["--resume"]:
        agent.converse(arguments[1])
    agent.before("start")
    for line in sys.stdin.buffer:
        try:
            message = json.loads(line)
        except ValueError:
            continue
        if isinstance(message, dict):
            agent.log("received", message)
            agent.receive(message)
    agent.before("exit")
    while any(turn.hanging for turn in list(agent.turns.values())):
        time.sleep(0.1)
    os._exit(0)  # A turn may be blocked on a full pipe; do not wait for it.
