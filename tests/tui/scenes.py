"""A small scripted team on a real engine, and the keys that lead to each dialog."""

import time
from contextlib import contextmanager

import msgspec
import pytest

from cockpit_core.model.commands import Allow, MarkSeen, Pending, Sessions
from cockpit_core.model.sessions import Role
from cockpit_tui.panes.header import Header
from tests.support.lab import Lab, script, until
from tests.tui.driven import Cockpit, LabLink

NOON = 1_767_268_800_000
_TIMES = {
    "at": NOON - 40_000,
    "active_at": NOON - 5_000,
    "turn_started_at": NOON - 130_000,
    "duration_ms": 48_000,
}

_BEFORE = '''def handle(request):
    """Answer one request."""
    return route(request.path)(request)
'''
_AFTER = _BEFORE.replace(
    "    return route",
    "    if not BUCKETS[request.client].take():\n"
    "        return Response(429, retry_after=1)\n"
    "    return route",
)
_REPLY = """I'll add a **token bucket** per client in `api.py`:

- a burst of 5 requests, then 1 a second
- `429` with `Retry-After` beyond that

```python
def take(self) -> bool:
    self.refill(monotonic())
    return self.spend(1)
```
"""
_PLAN = (
    ("Read the handlers", "completed"),
    ("Add the limiter", "completed"),
    ("Run the tests", "completed"),
    ("Clean the build", "in_progress"),
    ("Update the docs", "pending"),
)
_STORES = [
    {"const": "redis", "title": "Redis", "description": "shared by all workers"},
    {"const": "memory", "title": "In memory", "description": "simple, but one for each worker"},
]
_QUESTION = {
    "message": "Where should the buckets live in production?",
    "requestedSchema": {
        "properties": {
            "store": {"type": "string", "title": "Store", "oneOf": _STORES},
            "note": {"type": "string", "title": "Anything else"},
        },
        "required": ["store"],
    },
}

# The keys that lead there (those in a tuple must stand alone), and text that shows it is drawn.
DIALOGS = {
    "create": (["c"], "First prompt"),
    "palette": ([":"], "Type to filter"),
    "help": (["?"], "say why not"),
    "choices": ([("o",)], "lasting"),
    "reason": ([("R",)], "instead"),
    "widen": ([("w",)], "For how long"),
    "settings": (["m"], "current"),
    "forward": (["f"], "Send"),
    "rename": (["N"], "rename"),
    "search": (["/"], "all sessions"),
    "hits": (["S", *"bucket", "enter"], "found for"),
    "filter": (["F"], "Filter by"),
    "copy": (["Y"], "Save it"),
    "theme": (["T"], "high-contrast"),
    "rules": ([*":rules", "enter"], "For a session"),
    "audit": ([*":audit", "enter"], "newest first"),
    "spend": (["$"], "By subagent"),
    "delete": ([*":delete", "enter"], "for good"),
    "call": (["2", "g", "j", "enter"], "retry_after"),
    "question": (["n", ("o",)], "decline"),
}


def _fixed(value):
    if isinstance(value, dict):
        return {
            key: _TIMES.get(key) if key in _TIMES and each else _fixed(each)
            for key, each in value.items()
        }
    return [_fixed(each) for each in value] if isinstance(value, list | tuple) else value


class FixedClockLink(LabLink):
    """Everything is the engine's but the times."""

    async def call(self, command):
        result = msgspec.to_builtins(await super().call(command))
        return msgspec.convert(_fixed(result), command.result_type())

    async def follow(self, take, changed):
        def fixed(changes):
            return take(msgspec.convert(_fixed(msgspec.to_builtins(changes)), type(changes)))

        await super().follow(fixed, changed)


def _play(lab):
    project = lab.project = lab.user_home / "app"
    project.mkdir()
    (project / "api.py").write_text(_BEFORE)
    lab.repository()
    lab.configure('deny = ["shell(git push *)"]\n')
    roles = {
        "coder": ("codex", "Writes the code and its tests"),
        "reviewer": ("claude", "Finds what is wrong with a change"),
        "docs": ("claude", "Keeps the manual true"),
    }
    for name, (adapter, description) in roles.items():
        lab.scripted(name, adapter=adapter, description=description, approvals="ask")
    engine, caller = lab.client(Role.OPERATOR), lab.caller(name="claude-code")

    def delegate(subagent, title, text, *steps):
        lab.agents[subagent].vary(before={"prompt": script(*steps)})
        opening = {"subagent": subagent, "cwd": str(project), "title": title, "text": text}
        return caller.call("open", **opening, wait=False)["session"]

    def summary(title):
        return next(each for each in engine.call(Sessions()) if each.name == title)

    read = {
        "title": "Read api.py",
        "kind": "read",
        "locations": [{"path": str(project / "api.py")}],
    }
    delegate(
        "coder",
        "rate-limit",
        "Add rate limiting to the API, with tests.",
        {"tool": read},
        {"think": "Every request goes through handle(), so one check covers them all."},
        {"say": _REPLY},
        {"write": "api.py", "text": _AFTER, "ask": False},
        {"tool": {"title": "pytest -q", "kind": "execute", "rawInput": {"command": "pytest -q"}}},
        {"plan": [{"content": content, "status": status} for content, status in _PLAN]},
        {"usage": 82_000, "cost": 0.42},
        {"say": "All 14 tests pass. I'll clear the stale build."},
        {"ask": "git clean -fdx build/"},
    )
    until(lambda: engine.call(Pending()))
    running = {
        "toolCallId": "m",
        "title": "migrating",
        "kind": "execute",
        "status": "in_progress",
    }
    migrating = {"update": {"sessionUpdate": "tool_call", **running}}
    steps = ({"usage": 24_000}, {"ask": "alembic check"}, migrating, {"gate": "go"})
    migrate = delegate("coder", "migrate", "Move to Postgres 17.", *steps)
    engine.call(Allow(migrate, until(lambda: summary("migrate").requests)[0], wait=False))
    lab.agents["coder"].reached()
    delegate(
        "reviewer", "pr-812", "Review the token bucket.", {"usage": 36_000}, {"question": _QUESTION}
    )
    until(lambda: len(engine.call(Pending())) == 2)
    delegate(
        "reviewer", "security", "Look for secrets in the logs.", {"usage": 18_000, "cost": 0.11}
    )
    until(lambda: summary("security").unread)
    notes = delegate("docs", "release-notes", "Draft the notes for 2.0.", {"usage": 9_000})
    until(lambda: summary("release-notes").unread)
    engine.call(MarkSeen(notes))


@contextmanager
def team(folder):
    """A cockpit on the team at work, with a fixed clock, host and paths."""
    with Lab(folder) as lab, pytest.MonkeyPatch.context() as patch:
        patch.setenv("HOME", str(lab.user_home))
        patch.setenv("TZ", "UTC")
        patch.setattr(Header, "host", "devbox")
        time.tzset()
        _play(lab)
        env = {"COLORTERM": "truecolor"}
        with Cockpit(lab, env=env, link=FixedClockLink, now=lambda: NOON) as cockpit:
            cockpit.sees("git clean", "Clean the build", "today")
            yield cockpit
    time.tzset()


def open_dialog(cockpit, name):
    keys, wanted = DIALOGS[name]
    for key in keys:
        cockpit.decide(*key) if isinstance(key, tuple) else cockpit.press(key)
    cockpit.sees(wanted)


def back_to_the_start(cockpit):
    cockpit.press("escape", "escape", "escape", "g")
    cockpit.sees("Approvals 1 of 2")
