"""A stdio MCP server that starts in milliseconds and can misbehave.

Usage: plain_server.py LOG [HABIT...]. Each message that it gets is appended to LOG. The habits:
hang (never answers), hang-if=FILE, die (exits at once, with words on stderr), noisy (prints to
stdout), strict (exits on an unknown method), stubborn (outlives its stdin), modern (speaks only
2026-07-28), many=N (N more tools), rich (asks for roots, links to resources, and has tools that
no router can call).
"""

import json
import os
import queue
import subprocess
import sys
import threading
import time

LOG, *HABITS = sys.argv[1:]
OPTIONS = dict(habit.split("=", 1) for habit in HABITS if "=" in habit)
TEXT = {"type": "string"}
_writing = threading.Lock()


def tool(name, description, properties=None, required=(), annotations=None, **schema):
    schema = {"type": "object", "properties": properties or {}, "required": required, **schema}
    described = {"name": name, "description": description, "inputSchema": schema}
    return described | ({"annotations": annotations} if annotations else {})


TOOLS = [
    tool("echo", "Repeat a text. Nothing else.", {"text": TEXT}, ["text"], {"readOnlyHint": True}),
    tool(
        "record",
        "Write the arguments down",
        {"count": {"type": "integer"}, "note": {"type": ["string", "null"]}},
        annotations={"destructiveHint": True},
        additionalProperties=True,
    ),
    tool("whoami", "Tell the process, its directory and its variables"),
    tool("work", "Report progress until a file exists", {"until": TEXT}),
    tool("crash", "Exit in the middle of the call", {"orphan": {"type": "boolean"}}),
    tool("grow", "Add a tool", {"name": TEXT, "quietly": {"type": "boolean"}}),
    tool("refuse", "Answer with an error", {"protocol": {"type": "boolean"}}),
    tool("on_page_two", "Bake sourdough bread"),
]
TOOLS += [
    tool(f"generated_tool_{number}", f"Handle topic{number}.", {"first": TEXT, "second": TEXT})
    for number in range(int(OPTIONS.get("many", 0)))
]

if "rich" in HABITS:
    TOOLS += [
        tool("roots", "Tell the client's roots"),
        tool("link", "Link to a resource"),
        tool("as_task", "Run as a task") | {"execution": {"taskSupport": "required"}},
        tool("for_app", "Redraw the app") | {"_meta": {"ui": {"visibility": ["app"]}}},
    ]
_offers = {}
_replies = queue.SimpleQueue()


def send(**message):
    if "modern" in HABITS and "result" in message:
        message["result"] |= {"resultType": "complete", "ttlMs": 0, "cacheScope": "private"}
    with _writing:
        if "noisy" in HABITS:
            print("Listening \x1b[1m{")
        print(json.dumps({"jsonrpc": "2.0", **message}), flush=True)


def note(**event):
    with _writing, open(LOG, "a") as log:
        log.write(json.dumps(event) + "\n")


def call(number, name, arguments, token):
    result = {"content": [{"type": "text", "text": arguments.get("text", name)}]}
    if name == "record":
        result["structuredContent"] = arguments
    elif name == "whoami":
        facts = {"pid": os.getpid(), "cwd": os.getcwd(), "env": dict(os.environ)}
        result["structuredContent"] = facts
    elif name == "roots" and "roots" in _offers:
        send(id="roots", method="roots/list")
        result["structuredContent"] = _replies.get()
    elif name == "link":
        result["content"] = [{"type": "resource_link", "name": "Note", "uri": "notes://1"}]
    elif name == "work":
        for step in range(1, 5 if token is not None else 0):
            progress = {"progressToken": token, "progress": step, "total": 4, "message": "busy"}
            send(method="notifications/progress", params=progress)
        while not os.path.exists(arguments["until"]):
            time.sleep(0.02)
    elif name == "crash":
        if arguments.get("orphan"):
            note(orphan=subprocess.Popen(["sleep", "600"]).pid)  # it holds our stdout
        print("out of cheese", file=sys.stderr, flush=True)
        os._exit(3)
    elif name == "grow":
        TOOLS.append(tool(arguments["name"], "New"))
        if not arguments.get("quietly"):
            send(method="notifications/tools/list_changed")
    elif name == "refuse" and arguments.get("protocol"):
        return send(id=number, error={"code": -32000, "message": "not today"})
    elif name == "refuse":
        result["isError"] = True
    return send(id=number, result=result)


def answer(number, method, params):
    if method == "initialize" and "modern" in HABITS:
        send(id=number, error={"code": -32601, "message": "There is no handshake any more"})
    elif method == "server/discover" and "modern" in HABITS:
        send(id=number, result={"supportedVersions": ["2026-07-28"], "capabilities": {"tools": {}}})
    elif method == "resources/read":
        send(id=number, result={"contents": [{"uri": params["uri"], "text": "Buy milk"}]})
    elif method == "initialize":
        _offers.update(params["capabilities"])
        result = {
            "protocolVersion": params["protocolVersion"],
            "capabilities": {"tools": {"listChanged": True}},
            "serverInfo": {"name": "plain", "version": "1"},
            "instructions": "Be gentle.",
        }
        send(id=number, result=result)
    elif method == "tools/list" and params.get("cursor"):
        send(id=number, result={"tools": TOOLS[7:]})
    elif method == "tools/list":
        send(id=number, result={"tools": TOOLS[:7], "nextCursor": "2"})
    elif method == "tools/call":
        token = params.get("_meta", {}).get("progressToken")
        work = (number, params["name"], params.get("arguments", {}), token)
        threading.Thread(target=call, args=work, daemon=True).start()
    elif "strict" in HABITS:
        sys.exit(f"What is {method}?")


def main():
    note(started=os.getpid())
    if "die" in HABITS:
        sys.exit(f"bad key {os.environ.get('KEY')}")
    hangs = "hang" in HABITS or os.path.exists(OPTIONS.get("hang-if", ""))
    for line in sys.stdin:
        message = json.loads(line)
        note(**message)
        if "method" not in message:
            _replies.put(message["result"])
        elif "id" in message and not hangs:
            answer(message["id"], message["method"], message.get("params") or {})
    if "stubborn" in HABITS:
        time.sleep(600)


main()
