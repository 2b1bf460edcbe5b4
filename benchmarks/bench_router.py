"""The router in front of the everything, filesystem and memory servers from npm.

mcp-compress-router is measured beside it when it is on PATH. Otherwise the comparison is with its
floor: it starts all the servers and lists their tools before it answers.
"""

import json
import shutil
import statistics
import subprocess
import time
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

from benchmarks.figure import Figure
from tests.support.lab import RELAY, Lab

ROOT = Path(__file__).parents[1]
TOOLS = ROOT / ".tools" / "bin"
SERVERS = {
    "everything": ["mcp-server-everything"],
    "filesystem": ["mcp-server-filesystem", "."],
    "memory": ["mcp-server-memory"],
}
ROUTER = (RELAY, "--router", "-c", "mcp.json")
STARTS, CALLS = 5, 1000
ECHO = {"message": "hello"}
ROUTED_ECHO = {"server": "everything", "tool": "echo", "arguments": ECHO}


def measure(scratch: Path):
    if not (TOOLS / "mcp-server-everything").exists():
        subprocess.run([ROOT / "tests/real/install"], check=True, stdout=subprocess.DEVNULL)
    peer = shutil.which("mcp-compress-router")
    with Lab(scratch) as lab:
        lab.env["PATH"] = f"{TOOLS}:{lab.env['PATH']}"
        entries = {
            name: {"type": "stdio", "command": command, "args": arguments}
            for name, (command, *arguments) in SERVERS.items()
        }
        (lab.project / "mcp.json").write_text(json.dumps({"mcpServers": entries}))
        theirs = (peer, "-c", "mcp.json") if peer else None
        yield from _sizes(lab, theirs)
        yield from _starts(lab, theirs)
        yield from _calls(lab, theirs)
        yield from _sharing(lab)


def _sizes(lab, theirs):
    direct = [tool for words in SERVERS.values() for tool in lab.caller(command=words).tools()]
    yield Figure(f"tools/list of {len(direct)} tools, direct", _bytes(direct), "bytes")
    caller = lab.caller(command=ROUTER)
    for name in SERVERS:
        caller.start("get_tool_schema", server=name).raw()
    routed = caller.tools()
    assert all(tool["name"] in routed[0]["description"] for tool in direct)
    yield Figure("tools/list, routed", _bytes(routed), "bytes", at_most=2300)
    if theirs:
        size = _bytes(lab.caller(command=theirs).tools())
        yield Figure("tools/list, mcp-compress-router", size, "bytes")
    lab.disconnect()


def _starts(lab, theirs):
    name = "mcp-compress-router" if theirs else "the three servers direct, in parallel"
    others = [theirs] if theirs else list(SERVERS.values())
    cold, warm, other = [], [], []
    for _ in range(STARTS):
        lab.stop_engine()
        cold.append(_time_to_list(lab, [ROUTER]))
        lab.run("router", "list")  # the engine has finished loading once this has answered
        other.append(_time_to_list(lab, others))
        warm.append(_time_to_list(lab, [ROUTER]))
    cold, warm, other = map(statistics.median, (cold, warm, other))
    yield Figure("Start to tools/list, warm cache", warm, "ms")
    yield Figure("The same with no engine running", cold, "ms", at_most=800)
    yield Figure(f"Start to tools/list, {name}", other, "ms")
    yield Figure("Sooner with a warm cache", other / warm, "times", at_least=10)


def _calls(lab, theirs):
    ways = {
        "direct": (lab.caller(command=SERVERS["everything"]), "echo", ECHO),
        "routed": (lab.caller(command=ROUTER), "invoke_tool", ROUTED_ECHO),
    }
    if theirs:
        ways["mcp-compress-router"] = (lab.caller(command=theirs), "invoke_tool", ROUTED_ECHO)
    times = {name: [] for name in ways}
    for _ in range(CALLS):
        for name, (caller, tool, arguments) in ways.items():
            began = time.perf_counter()
            result = caller.start(tool, **arguments).raw()
            times[name].append((time.perf_counter() - began) * 1000)
            assert result["content"][0]["text"] == "Echo: hello"
    medians = {name: statistics.median(taken) for name, taken in times.items()}
    for name, median in medians.items():
        yield Figure(f"An echo call, {name}, p50", median, "ms")
    yield Figure("Added by routing", medians["routed"] - medians["direct"], "ms", at_most=3)
    lab.disconnect()


def _sharing(lab):
    calls = {
        "everything": "get-env",
        "filesystem": "list_allowed_directories",
        "memory": "read_graph",
    }
    for caller in [lab.caller(command=ROUTER) for _ in range(5)]:
        for server, tool in calls.items():
            assert not caller.start("invoke_tool", server=server, tool=tool).raw().get("isError")
    servers = [each for each in lab.processes() if "mcp-server-" in " ".join(each.cmdline())]
    yield Figure("Server processes for five clients", len(servers), "processes", at_most=3)


def _time_to_list(lab, commands):
    began = time.perf_counter()
    with ThreadPoolExecutor() as threads:
        assert all(threads.map(lambda words: lab.caller(command=words).tools(), commands))
    taken = (time.perf_counter() - began) * 1000
    lab.disconnect()
    return taken


def _bytes(tools):
    return len(json.dumps({"tools": tools}, separators=(",", ":"), ensure_ascii=False).encode())
