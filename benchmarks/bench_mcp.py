"""How fast the MCP server starts and answers, beside a bare server on Node's official SDK."""

import re
import statistics
import sys
import time

from benchmarks import installs, stores
from benchmarks.figure import Figure
from tests.support.lab import Lab

NODE_SDK = "@modelcontextprotocol/sdk@1.32.3"
NODE_SERVER = """\
import { Server } from "@modelcontextprotocol/sdk/server/index.js";
import { StdioServerTransport } from "@modelcontextprotocol/sdk/server/stdio.js";
import { ListToolsRequestSchema } from "@modelcontextprotocol/sdk/types.js";

const server = new Server({ name: "bare", version: "1.0.0" }, { capabilities: { tools: {} } });
server.setRequestHandler(ListToolsRequestSchema, async () => ({ tools: [] }));
await server.connect(new StdioServerTransport());
"""
SESSIONS = 50
STORED = 10_000


def start(lab, **options):
    """Milliseconds from the spawn to the answer of tools/list, and the server's MiB then."""
    began = time.perf_counter()
    with lab.caller(**options) as caller:
        caller.tools()
        elapsed = time.perf_counter() - began
        return elapsed * 1000, caller.relay().memory_info().rss / 2**20


def medians(samples):
    return [statistics.median(column) for column in zip(*samples, strict=True)]


def cold_start(lab):
    lab.stop_engine()
    return start(lab)


def node_server():
    """The command that starts it, or None where it cannot be installed."""
    try:
        server = installs.from_npm(NODE_SDK) / "server.mjs"
    except installs.NotInstalledError as error:
        print(f"The comparison with Node's SDK is left out: {error}.", file=sys.stderr)
        return None
    server.write_text(NODE_SERVER)
    return [installs.NODE, server]


def status_times(caller, session):
    for _ in range(1000):
        began = time.perf_counter()
        caller.call("status", session=session)
        yield (time.perf_counter() - began) * 1000


def wake_times(caller, session):
    """From the agent's last chunk to the result in the caller's hands, the commit included."""
    for _ in range(50):
        caller.call("prompt", session=session, text="sleep 0.05; clock", wait=False)
        output = caller.call("wait")["output"]
        yield (time.time() - float(re.search(r"CLOCK: (\S+)", output)[1])) * 1000


def measure(scratch):
    with Lab(scratch / "lab") as lab:
        lab.configure(f"[limits]\nsessions = {SESSIONS * 10}")
        lab.scripted("worker")
        start(lab)  # compiles the sources and makes the store
        cold, _ = medians(cold_start(lab) for _ in range(5))
        caller = lab.caller()
        arguments = {"subagent": "worker", "cwd": str(lab.project)}
        session = caller.call("open", **arguments)["session"]  # the engine has all of its code now

        warm, memory = medians(start(lab) for _ in range(21))
        yield Figure("Start to tools/list, engine running", warm, "ms", at_most=50)
        yield Figure("Memory of the relay", memory, "MiB", at_most=12)
        yield Figure("Start to tools/list, no engine", cold, "ms", at_most=800)
        if command := node_server():
            node, node_memory = medians(start(lab, command=command) for _ in range(9))
            yield Figure("Start to tools/list, bare Node SDK server", node, "ms")
            yield Figure("Memory of that server", node_memory, "MiB")
            yield Figure("Our start against it", node / warm, "times faster", at_least=5)

        status = statistics.median(status_times(caller, session))
        yield Figure("status, p50", status, "ms", at_most=2)
        for opened in range(2, SESSIONS * 10 + 1):
            caller.call("open", **arguments, text="sleep 600", wait=False)
            if opened in (SESSIONS, SESSIONS * 10):
                wake = statistics.median(wake_times(caller, session))
                target = 10 * opened / SESSIONS
                yield Figure(f"wait wakes, {opened} sessions, p50", wake, "ms", at_most=target)
        status = statistics.median(status_times(caller, session))
        yield Figure(f"status, {opened} sessions, p50", status, "ms", at_most=20)

    with Lab(scratch / "large") as lab:
        stores.fill(lab.home, lab.project, STORED, 2)
        cold, _ = medians(cold_start(lab) for _ in range(5))
        yield Figure(f"Start to tools/list, no engine, {STORED:,} stored", cold, "ms")
