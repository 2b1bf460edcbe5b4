"""A session's worth of data that shows every kind of thing that the panes draw."""

import json

from cockpit_core.model.calls import Diff, ToolCall
from cockpit_core.model.changes import FileChange
from cockpit_core.model.items import Kind, LogLine
from cockpit_core.model.requests import Approval, Question
from cockpit_core.model.sessions import (
    Choice,
    ConfigOption,
    Money,
    PlanEntry,
    SessionDetail,
    SlashCommand,
    State,
    Usage,
    Worktree,
)
from cockpit_core.views.comparison import patch
from tests.tui.views.host import CWD, NOON, Store, said, summary

CODE = """\
def take(bucket: Bucket, now: float) -> bool:
    bucket.refill(now)  # lazily, so an idle client costs nothing
    return bucket.tokens >= 1"""

REPLY = f"""\
## Rate limiting

The handler in `api/limits.py` keeps **one bucket per client**. See [the notes](docs/limits.md) \
for the *burst* rule.

- Reject with `429` once the bucket is empty
  - and send `Retry-After` in whole seconds

```python
{CODE}
```

| Case | Before | After |
|---|---:|---:|
| burst | 200 | 429 |
| 日本語 café | 200 | 200 |
"""

OLD = (
    "import time\n\nRATE = 10  # requests a second\n\n\ndef take(bucket, now):\n"
    '    """Spend one."""\n'
    "    if bucket.tokens > 0:\n        return True\n    return False\n"
    + "".join(f"\n\ndef helper_{n}():\n    return {n}\n" for n in range(4))
    + '\n\nMESSAGE = "Too many requests"\n'
)
NEW = (
    OLD.replace("RATE = 10", "RATE = 25")
    .replace("    if bucket.tokens > 0:", "    bucket.refill(now)\n    if bucket.tokens >= 1:")
    .replace('requests"', 'requests; wait for the time in Retry-After and then try again"')
)
PATH = f"{CWD}/api/limits.py"


def tool(title, kind="execute", status="completed", **data):
    return Kind.TOOL, {"toolCallId": title, "title": title, "kind": kind, "status": status, **data}


def shell(command, output="", status="completed", **data):
    content = [{"type": "content", "content": {"type": "text", "text": output}}]
    return tool(command, status=status, rawInput={"command": command}, content=content, **data)


def edit(old=OLD, new=NEW, path=PATH):
    diff = {"type": "diff", "path": path, "oldText": old, "newText": new}
    diff |= {"old_line": 1, "new_line": 1}
    return tool("Edit", "edit", content=[diff])


def work():
    asked = shell("git clean -fdx build/")[1]
    cost = {"amount": 0.042, "currency": "USD"}
    return [
        said("Add rate limiting to the API.", Kind.PROMPT, origin="caller", by="claude-code"),
        said("The refill belongs before the comparison.\n\nThen the tests.", Kind.THOUGHT),
        tool("Read", "read", locations=[{"path": PATH}]),
        edit(),
        shell("pytest -q", "..F.\n1 failed, 3 passed in 0.12s", "failed", exit_code=1),
        (Kind.APPROVAL, {"toolCall": asked, "resolution": "reject", "by": "operator"}),
        said(REPLY),
        (Kind.TURN, {"outcome": "done", "duration_ms": 74_000, "tokens": 12_345, "cost": cost}),
    ]


def trouble():
    answer = {"action": "accept", "content": {"store": "redis"}}
    return [
        said("Review it.", Kind.PROMPT, origin="operator", by="operator", forwarded_from="acp_2"),
        (Kind.NOTICE, {"severity": "warning", "title": "Slow", "description": "Retry 2 of 5."}),
        (Kind.QUESTION, {"message": "Which store?", "action": "accept", "result": answer}),
        (Kind.EVENT, {"event": "config", "configId": "model", "value": "large"}),
        (Kind.RAW, {"line": "migrating..."}),
        said("Skip the docs.", Kind.PROMPT, origin="operator", by="operator", steering=True),
        (Kind.TURN, {"outcome": "error", "code": "AUTH_REQUIRED", "error": "Log in again."}),
        (Kind.EVENT, {"event": "forward", "to": "acp_2"}),
    ]


def store(entries=None, **fields):
    calls = [
        tool("Search", "search", "cancelled"),
        tool("docs", "other", mcp_tool="wiki/find_page", rawInput={"title": "Limits"}),
        tool("Read", "read", locations=[{"path": f"{CWD}/tests/{'integration/' * 5}test_api.py"}]),
        shell("make test", status="in_progress"),
        shell("git push origin main", status="pending"),
    ]
    session = summary(
        **{
            "state": State.RUNNING,
            "turn_id": 1,
            "owner": "claude-code",
            "held": True,
            "role": "You write small, tested changes.",
            "last_prompt": "Add rate limiting to the API.",
            "usage": Usage(82_000, 200_000),
            "tokens": 12_345,
            "cost": Money(0.042, "USD"),
            "conflicts": (PATH,),
            "worktree": Worktree("/srv/trees/coder", "cockpit/coder", CWD, "main", "abc"),
        }
        | fields
    )
    entries = work() + calls if entries is None else entries
    return Store(entries, changes=CHANGES, log=LOG, session=session, detail=DETAIL)


DETAIL = SessionDetail(
    key=1,
    agent="scripted-agent 1.0.0",
    pinned=("model",),
    options=(ConfigOption("model", "Model", "model", "select", "l", (Choice("l", "Large"),)),),
    commands=(SlashCommand("review", ""), SlashCommand("compact", "")),
    plan=(
        PlanEntry("Read the handlers", "high", "completed"),
        PlanEntry("Add the token bucket", "high", "completed"),
        PlanEntry(
            "Return 429 with Retry-After from every handler that spends", "high", "in_progress"
        ),
        PlanEntry("Test the burst case", "medium", "pending"),
        PlanEntry("Update the docs", "low", "pending"),
    ),
)

CHANGES = [
    FileChange(
        path="api/limits.py",
        status="modified",
        added=4,
        removed=3,
        patch=patch(Diff("api/limits.py", OLD, NEW, 1, 1)),
        conflict=True,
    ),
    FileChange(path="docs/логотип 日本.png", status="added", added=0, removed=0, omitted="binary"),
    FileChange(
        path="old.txt", status="deleted", added=0, removed=1, patch="@@ -1 +0,0 @@\n-gone\n"
    ),
]

_UPDATE = {"sessionUpdate": "agent_message_chunk", "content": {"type": "text", "text": "Hello"}}
LOG = [
    LogLine(number, NOON + number * 1000, direction, json.dumps(line) if line else "migrating...")
    for number, (direction, line) in enumerate(
        [
            ("out", {"id": 1, "method": "initialize", "params": {"protocolVersion": 1}}),
            ("in", {"id": 1, "result": {"protocolVersion": 1, "authMethods": []}}),
            ("in", None),
            ("in", {"method": "session/update", "params": {"sessionId": "s", "update": _UPDATE}}),
            ("in", {"id": 2, "error": {"code": -32000, "message": "Authentication required"}}),
        ],
        1,
    )
]


def approval(conflicts=(), revision=1, risks=(), **call):
    return Approval(
        id="ap_1",
        session=1,
        turn_id=1,
        at=NOON,
        revision=revision,
        call=ToolCall(**call),
        cwd=CWD,
        options=(),
        plain_option=None,
        covers="",
        pattern="",
        conflicts=conflicts,
        risks=risks,
    )


def question(message="Where should the **buckets** live?", schema=None):
    fields = {
        "store": {"title": "Store", "oneOf": [{"const": "r", "title": "Redis"}, {"const": "RAM"}]},
        "shared": {"title": "Shared", "description": "Across workers?", "type": "boolean"},
    }
    return Question(
        id="qu_1",
        session=1,
        turn_id=1,
        at=NOON,
        tool_call_id=None,
        message=message,
        schema={"properties": fields} if schema is None else schema,
    )
