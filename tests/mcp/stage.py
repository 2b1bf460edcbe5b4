"""One caller and its scripted agents, with every result checked against its schema and size."""

import functools
import itertools
import json

import jsonschema
import pytest

from tests.support.lab import ToolError, until

USUAL = {
    "capabilities": ["load", "delete"],
    "marker": False,
    "options": {
        "mode": ["mode", ["default", "read-only"]],
        "model": ["model", ["m1", "m2"]],
        "reasoning_effort": ["thought_level", ["medium", "low", "high"]],
    },
}
KINDS = ("allow_once", "allow_always", "reject_once", "reject_always")
CANCELLED = {"outcome": {"outcome": "cancelled"}}

_numbers = itertools.count(1)
_output_schemas = {}


def option(kind, option_id=None, name=None):
    return {"optionId": option_id or kind, "name": name or kind, "kind": kind}


def ask(command=None, *, options=None, background=False, **call):
    """A step that asks, offering all four kinds of option under ids that name the kind."""
    if command:
        call = {"title": command, "rawInput": {"command": command}} | call
    request = {"toolCall": call, "options": options or [option(kind) for kind in KINDS]}
    return {"ask": request, "background": background}


def chose(option_id):
    return {"outcome": {"outcome": "selected", "optionId": option_id}}


def fails(code, *words):
    """Expect a tool error with this code, whose message holds each of the words."""
    return pytest.raises(ToolError, match=f"(?s)^{code}: " + "".join(f"(?=.*{w})" for w in words))


@functools.cache
def _validator(tool):
    return jsonschema.Draft202012Validator(_output_schemas[tool])


def _check(tool, result):
    (block,) = result["content"]
    assert json.loads(block["text"]) == result["structuredContent"]
    assert len(json.dumps(result, ensure_ascii=False, separators=(",", ":"))) < 40_000
    _validator(tool).validate(result["structuredContent"])


def pages(caller, tool, **arguments):
    """Every page of a result."""
    found = [caller.call(tool, **arguments)]
    while found[-1].get("more"):
        found.append(caller.call(tool, **arguments | {"offset": found[-1]["next_offset"]}))
    return found


class Session:
    """Calling it calls a tool on it."""

    def __init__(self, caller, agent, opened):
        self.caller, self.agent, self.opened = caller, agent, opened
        self.id = opened["session"]

    def __call__(self, tool, **arguments):
        return self.caller.call(tool, session=self.id, **arguments)

    def start(self, tool, **arguments):
        return self.caller.start(tool, session=self.id, **arguments)

    def seen_by(self, caller):
        return Session(caller, self.agent, self.opened)

    def say(self, text, **arguments):
        return self("prompt", text=text, **arguments)

    def decide(self, verb, turn, **arguments):
        return self(verb, approval_id=turn["approval"]["approval_id"], **arguments)

    def reconnect(self):
        return self("open", subagent=self.agent.name, cwd="/")

    def state(self):
        return self("status")["state"]

    def becomes(self, state):
        until(lambda: self.state() == state)

    def pending(self, approvals=0, questions=0):
        """Wait for that many requests, and return the status that lists them."""

        def counted():
            status = self("status")
            found = (len(status["approvals"]), len(status["questions"]))
            return found == (approvals, questions) and status

        return until(counted)

    def row(self):
        rows = (row for page in pages(self.caller, "sessions") for row in page["sessions"])
        return next((row for row in rows if row["session"] == self.id), None)

    def snapshot(self, **arguments):
        return self("snapshot", **arguments)["sessions"][0]

    def items(self, *kinds):
        return self.snapshot(types=kinds or None)["items"]

    def notifications(self):
        return self.snapshot(types=[])["notifications"]

    def settings_sent(self, pid=None):
        sent = self.agent.received("session/set_config_option")
        wanted = (each["params"] for each in sent if pid in (None, each["pid"]))
        return [(params["configId"], params["value"]) for params in wanted]


class Stage:
    def __init__(self, lab):
        self.lab = lab
        self.cwd = str(lab.project)

    @functools.cached_property
    def caller(self):
        return self.new_caller()

    def new_caller(self, **options):
        caller = self.lab.caller(**options)
        if not _output_schemas:
            _output_schemas.update({tool["name"]: tool["outputSchema"] for tool in caller.tools()})
        caller.on_result = _check
        return caller

    def agent(self, variant=None, **config):
        name = f"agent-{next(_numbers)}"
        config.setdefault("on_caller_exit", "close")  # so that no turn outlives its test
        usual = USUAL
        if config.get("adapter") == "claude":  # it is refused if it has no mode in which it asks
            usual = USUAL | {"options": USUAL["options"] | {"mode": ["mode", ["default", "plan"]]}}
        return self.lab.scripted(name, variant=usual | (variant or {}), **config)

    def open(self, agent, caller=None, **arguments):
        caller = caller or self.caller
        opened = caller.call("open", subagent=agent.name, **{"cwd": self.cwd} | arguments)
        return Session(caller, agent, opened)

    def session(self, variant=None, **config):
        return self.open(self.agent(variant, **config))

    def closed(self, agent):
        """A session that has had a turn, so that reviving it means loading it."""
        session = self.open(agent, text="say first")
        session("close")
        return session

    def let_idle_out(self, session, closing=None):
        """End a turn under a short idle timeout, and wait for the close, or for `closing()`."""
        session.say("gate idle; say first", wait=False)
        self.lab.configure("[idle]\ntimeout = 0.1")
        self.caller.call("subagents")
        session.agent.release("idle")
        until(closing or (lambda: session.state() == "CLOSED"))
        self.lab.configure("")
        self.caller.call("subagents")
        return session
