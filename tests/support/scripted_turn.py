"""The steps of the scripted agent's language, which scripted_script.py describes."""

import functools
import itertools
import json
import os
import sys
import threading
import time
from pathlib import Path

from scripted_prose import markdown_chunks
from scripted_wire import RpcError, text_block

PERMISSION_OPTIONS = [
    {"optionId": "allow", "name": "Allow once", "kind": "allow_once"},
    {"optionId": "always", "name": "Always allow", "kind": "allow_always"},
    {"optionId": "reject", "name": "Reject", "kind": "reject_once"},
]
QUESTION_SCHEMA = {
    "type": "object",
    "properties": {"colour": {"type": "string", "title": "Colour", "enum": ["red", "green"]}},
    "required": ["colour"],
}


class Turn:
    """One run of a script. Each step_<name> method is a step of the language."""

    def __init__(self, agent, session):
        self.agent = agent
        self.wire = agent.wire
        self.session = session
        self.cancelled = threading.Event()
        self.hanging = False
        self.calls = itertools.count(1)
        self.response = {"stopReason": "end_turn"}
        self.late = []
        self.local = threading.local()

    def run(self, script):
        beside = []
        for index, (name, value, options) in enumerate(script):
            # A test cannot see a hang begin, so it is deaf from the last thing that a test can see.
            deaf = name == "hang" and (index == 0 or script[index - 1][0] in ("say", "spawn"))
            if self.cancelled.is_set() and not deaf:
                break
            if name == "late":
                self.late = script[index + 1 :]
                break
            arguments = () if value is None else (value,)
            background = options.pop("background", False)
            step = functools.partial(getattr(self, f"step_{name}"), *arguments, **options)
            if background:
                beside.append(self.start_beside(step))
            else:
                step()
        for thread in beside:
            thread.join()

    def start_beside(self, step):
        """Returns once the step waits or has ended, so that requests keep the script's order."""
        parked = threading.Event()

        def run():
            self.local.parked = parked
            try:
                step()
            finally:
                parked.set()

        thread = threading.Thread(target=run, daemon=True)
        thread.start()
        parked.wait()
        return thread

    def park(self):
        if parked := getattr(self.local, "parked", None):
            parked.set()

    def request(self, method, params):
        reply = self.wire.request(method, {"sessionId": self.session["id"], **params})
        self.park()
        return reply.get()

    def update(self, kind, /, **fields):
        self.wire.update(self.session["id"], kind, **fields)

    def report(self, text):
        if self.agent.variant("reports"):
            self.step_say(f"\n\n{text}\n\n")

    def call_id(self):
        return f"call_{self.session['turns']}_{next(self.calls)}"

    def paced(self, count, rate):
        start = time.monotonic()
        for index in range(int(count)):
            if rate:
                self.cancelled.wait(max(0, start + index / float(rate) - time.monotonic()))
            if self.cancelled.is_set():
                return
            yield index

    def step_say(self, text="Hello.", repeat=1, id=None):
        self.session["replay"].append(["agent_message_chunk", text * repeat])
        named = {} if id is None else {"messageId": id}
        self.update("agent_message_chunk", content=text_block(text * repeat), **named)

    def step_think(self, text="Thinking.", repeat=1):
        self.update("agent_thought_chunk", content=text_block(text * repeat))

    def step_flood(self, count=1000, rate=None):
        fence_open = False
        tail = ""
        for _, chunk in zip(self.paced(count, rate), markdown_chunks(), strict=False):
            self.update("agent_message_chunk", content=text_block(chunk))
            *lines, tail = (tail + chunk).split("\n")
            fence_open ^= sum(line.startswith("```") for line in lines) % 2 == 1
        if fence_open != tail.startswith("```"):  # Keep what follows out of a code block.
            self.update("agent_message_chunk", content=text_block("\n```\n"))

    def step_history(self, count=100, rate=None):
        for index in self.paced(count, rate):
            label = f"item-{index}"
            path = os.path.join(self.session["cwd"], "src", f"module_{index}.py")
            call = {"locations": [{"path": path}]}
            if index % 5 == 0:
                text = (
                    f"Looking at **{label}**: `take()` never refills the bucket.\n\n"
                    "- Refill before the check\n- Add a test for the burst case\n\n"
                )
                self.update("agent_message_chunk", content=text_block(text))
            elif index % 5 == 1:
                self.step_tool(call | {"title": f"Read {label}", "kind": "read"})
            elif index % 5 == 2:
                self.step_think(f"For {label} the refill belongs before the comparison.")
            elif index % 5 == 3:
                old = "def take(bucket, now):\n    return bucket.tokens > 0\n"
                new = old.replace("    return", "    bucket.refill(now)\n    return")
                diff = {"type": "diff", "path": path, "oldText": old, "newText": new}
                self.step_tool(call | {"title": f"Edit {label}", "kind": "edit", "content": [diff]})
            else:
                output = {"type": "content", "content": text_block("....\n4 passed in 0.12s")}
                call = {"rawInput": {"command": f"pytest -k {label}"}, "content": [output]}
                self.step_tool(call | {"title": f"pytest -k {label}", "kind": "execute"})

    def step_tool(self, call="Read README.md"):
        given = {"title": call} if isinstance(call, str) else call
        call = {"toolCallId": self.call_id(), "title": "Tool", "kind": "read", **given}
        ending = {"toolCallId": call["toolCallId"], "status": call.pop("status", "completed")}
        ending |= {key: call.pop(key) for key in ("content", "rawOutput") if key in call}
        self.update("tool_call", **call, status="in_progress")
        self.update("tool_call_update", **ending)

    def step_plan(self, entries=3):
        if not isinstance(entries, list):
            entries = [f"Task {n + 1}" for n in range(int(entries))]
        entries = [{"content": entry} if isinstance(entry, str) else entry for entry in entries]
        defaults = {"priority": "medium", "status": "pending"}
        self.update("plan", entries=[defaults | entry for entry in entries])

    def step_usage(self, used=12000, size=200000, cost=None):
        extra = {} if cost is None else {"cost": {"amount": cost, "currency": "USD"}}
        self.update("usage_update", used=int(used), size=size, **extra)

    def perform(self, call, act=dict, options=PERMISSION_OPTIONS, ask=True):
        """Announce a call, ask about it, and if it is allowed finish it with what `act` gives."""
        call = {"toolCallId": self.call_id(), **call}
        self.update("tool_call", **call | {"status": "pending"})
        allowed = True
        if ask:
            params = {"toolCall": call, "options": options}
            reply = self.request("session/request_permission", params)
            outcome = (reply.get("result") or {}).get("outcome", {})
            choice = outcome.get("optionId") or outcome.get("outcome") or json.dumps(reply)
            allowed = any(o["optionId"] == choice and "allow" in o["kind"] for o in options)
        ending = {"status": "completed", **act()} if allowed else {"status": "failed"}
        self.update("tool_call_update", toolCallId=call["toolCallId"], **ending)
        if ask:
            self.report(f"PERMISSION: {choice}")

    def step_ask(self, request="make test"):
        if isinstance(request, str):
            request = {"toolCall": {"title": request, "rawInput": {"command": request}}}
        call = {"title": "make test", "kind": "execute", **request.get("toolCall", {})}
        self.perform(call, options=request.get("options", PERMISSION_OPTIONS))

    def step_write(self, path="notes.txt", text="written\n", ask=True):
        file = Path(self.session["cwd"], path)
        old = file.read_text() if file.exists() else None

        def write():
            file.parent.mkdir(parents=True, exist_ok=True)
            file.write_text(text)
            return {}

        diff = {"type": "diff", "path": str(file), "oldText": old, "newText": text}
        call = {"title": f"Write {path}", "kind": "edit", "locations": [{"path": str(file)}]}
        self.perform(call | {"content": [diff]}, write, ask=ask)

    def step_run(self, command="true", ask=True):
        import subprocess  # here, since it would add a tenth to each of hundreds of starts

        def run():
            done = subprocess.run(
                command,
                shell=True,
                cwd=self.session["cwd"],
                input="",
                capture_output=True,
                text=True,
            )
            output = {"type": "content", "content": text_block(done.stdout + done.stderr)}
            return {"status": "failed" if done.returncode else "completed", "content": [output]}

        call = {"title": command, "kind": "execute", "rawInput": {"command": command}}
        self.perform(call, run, ask=ask)

    def step_question(self, form="Which colour?"):
        params = {"mode": "form", "message": "Which colour?", "requestedSchema": QUESTION_SCHEMA}
        params |= {"message": form} if isinstance(form, str) else form
        reply = self.request("elicitation/create", params)
        answer = reply.get("result") or {"error": reply.get("error")}
        self.report(f"ANSWER: {json.dumps(answer, sort_keys=True)}")

    def step_request(self, method, params=None):
        self.report(f"REPLY: {json.dumps(self.request(method, params or {}), sort_keys=True)}")

    def step_update(self, update, repeat=1):
        for _ in range(repeat):
            self.update(update["sessionUpdate"], **update)

    def step_title(self, title=None):
        self.update("session_info_update", title=title)

    def step_set(self, assignment):
        name, _, self.session["config"][name] = assignment.partition("=")
        self.update("config_option_update", **self.agent.options(self.session))

    def step_env(self, name):
        self.report(f"ENV: {json.dumps(os.environ.get(name))}")

    def step_clock(self):
        self.report(f"CLOCK: {time.time()}")

    def step_fail(self, code=-32603, message="The script says to fail"):
        raise RpcError(int(code), message)

    def step_stop(self, reason="end_turn", usage=None):
        self.response = {"stopReason": reason} | ({"usage": usage} if usage else {})

    def step_gate(self, name="go"):
        (self.agent.folder / f"{name}.reached").touch()
        self.park()
        while not (self.agent.folder / f"{name}.released").exists():
            if self.cancelled.wait(0.02):
                return

    def step_config(self, _=None):
        settings = self.session["config"] | {"cwd": self.session["cwd"]}
        self.report(f"CONFIG: {json.dumps(settings, sort_keys=True)}")

    def step_sleep(self, seconds=1):
        self.park()
        self.cancelled.wait(float(seconds))

    def step_raw(self, line="this is not JSON"):
        self.wire.write(line.replace("$SESSION", self.session["id"]))

    def step_stderr(self, size=1000):
        line = b"scripted agent noise\n"
        sys.stderr.buffer.write((line * (int(size) // len(line) + 1))[: int(size)])
        sys.stderr.buffer.flush()

    def step_exit(self, code=1):
        os._exit(int(code))

    def step_hang(self, seconds=None):
        self.hanging = True
        threading.Event().wait(None if seconds is None else float(seconds))
        self.hanging = False

    def step_spawn(self, seconds=300, detach=False):
        import subprocess

        command = [sys.executable, "-S", "-c", f"import time; time.sleep({float(seconds)})"]
        # The child inherits stdout and stderr, as a careless agent's children do.
        child = subprocess.Popen(command, stdin=subprocess.DEVNULL, start_new_session=detach)
        self.report(f"SPAWNED: {child.pid}")
