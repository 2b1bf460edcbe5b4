"""The router in front of the everything, filesystem and memory servers from npm.

mcp-compress-router is measured beside it. Where npm cannot
supply it, the comparison is with its floor: it starts all the servers before it answers.
"""

import json
import re
import statistics
import sys
import time
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

from benchmarks import installs
from benchmarks.bench_engine import engine_and_keeper, mebibytes
from benchmarks.figure import Figure
from cockpit_core.router.tools import can_be_routed
from tests.support.lab import RELAY, Lab

ROOT = Path(__file__).parents[1]
PEER = "mcp-compress-router@1.5.6"
PACKAGES = re.findall(r"@modelcontextprotocol/\S+", (ROOT / "tests/real/install").read_text())
SERVERS = {
    "everything": ["mcp-server-everything"],
    "filesystem": ["mcp-server-filesystem", "."],
    "memory": ["mcp-server-memory"],
}
HARMLESS = {
    "everything": "get-env",
    "filesystem": "list_allowed_directories",
    "memory": "read_graph",
}
ROUTER = (RELAY, "--router", "-c", "mcp.json")
STARTS, CALLS = 5, 1000
ECHO = {"message": "hello"}
ROUTED_ECHO = {"server": "everything", "tool": "echo", "arguments": ECHO}


def measure(scratch: Path):
    try:
        servers = installs.from_npm(*PACKAGES)
    except installs.NotInstalledError as error:
        print(f"The servers were not installed ({error}), so nothing is measured.", file=sys.stderr)
        return
    try:
        theirs = (
            installs.from_npm(PEER) / "node_modules/.bin/mcp-compress-router",
            "-c",
            "mcp.json",
        )
    except installs.NotInstalledError as error:
        theirs = None
        print(f"{PEER} was not installed ({error}), so its floor stands in.", file=sys.stderr)
    with Lab(scratch / "lab") as lab:
        (lab.bin / "node").symlink_to(installs.NODE)
        lab.env["PATH"] += f":{servers / 'node_modules/.bin'}"
        names = _configure(lab, copies=1)
        yield from _sizes(lab, theirs)
        yield from _starts(lab, theirs)
        yield from _calls(lab, theirs)
        _use_all(lab, names, clients=5)
        yield Figure("Server processes for five clients", _running(lab), "processes", at_most=3)
        lab.disconnect()
        yield from _ten_times(lab, theirs)


def _configure(lab, copies):
    """Returns each entry's kind of server. A variable keeps the copies from sharing a process."""
    kinds, entries = {}, {}
    for copy in range(copies):
        for kind, (command, *arguments) in SERVERS.items():
            kinds[name := f"{kind}{copy or ''}"] = kind
            env = {"COPY": str(copy)}
            entries[name] = {"type": "stdio", "command": command, "args": arguments, "env": env}
    (lab.project / "mcp.json").write_text(json.dumps({"mcpServers": entries}))
    return kinds


def _sizes(lab, theirs):
    direct = [tool for words in SERVERS.values() for tool in lab.caller(command=words).tools()]
    yield Figure(f"tools/list of {len(direct)} tools, direct", _bytes(direct), "bytes")
    caller = lab.caller(command=ROUTER)
    for name in SERVERS:
        caller.start("get_tool_schema", server=name).raw()
    routed = caller.tools()
    assert all(tool["name"] in routed[0]["description"] for tool in direct if can_be_routed(tool))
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
    yield Figure("The same with no engine running", cold, "ms", at_most=500)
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
            taken, text = _timed(caller, tool, arguments)
            times[name].append(taken)
            assert text == "Echo: hello"
    medians = {name: statistics.median(taken) for name, taken in times.items()}
    for name, median in medians.items():
        yield Figure(f"An echo call, {name}, p50", median, "ms")
    yield Figure("Added by routing", medians["routed"] - medians["direct"], "ms", at_most=3)
    lab.disconnect()


def _ten_times(lab, theirs):
    names = _configure(lab, copies=10)
    callers = _use_all(lab, names, clients=50)
    yield Figure("Server processes, 50 clients of 30 servers", _running(lab), "processes", 30)
    routed = callers[0].tools()
    assert all(f"## {name}\n" in routed[0]["description"] for name in names)
    yield Figure("tools/list of 360 tools, routed", _bytes(routed), "bytes")
    yield Figure("Its catalog", len(routed[0]["description"]), "characters", at_most=2047)

    def median_ms(tool, arguments, rounds):
        taken = [_timed(caller, tool, arguments)[0] for caller in callers * rounds]
        return statistics.median(taken)

    search = median_ms("get_tool_schema", {"query": "rename a file"}, 1)
    yield Figure("A search of 360 tools, p50", search, "ms")
    echo = median_ms("invoke_tool", ROUTED_ECHO, 20)
    yield Figure("An echo call among 50 clients, p50", echo, "ms")
    began = time.perf_counter()
    for _ in range(CALLS // len(callers)):
        for call in [caller.start("invoke_tool", **ROUTED_ECHO) for caller in callers]:
            assert not call.raw().get("isError")
    yield Figure("Echo calls, 50 clients at once", CALLS / (time.perf_counter() - began), "per s")
    memory = mebibytes(engine_and_keeper(lab))
    yield Figure("The engine's memory with them", memory, "MiB")
    lab.disconnect()
    warm = statistics.median(_time_to_list(lab, [ROUTER]) for _ in range(STARTS))
    yield Figure("Start to tools/list of 360 tools, warm cache", warm, "ms")
    if theirs:
        lab.stop_engine()
        yield Figure("The same, mcp-compress-router", _time_to_list(lab, [theirs]), "ms")


def _use_all(lab, kinds, clients):
    callers = [lab.caller(command=ROUTER) for _ in range(clients)]
    for caller in callers:
        tools = [{"server": name, "tool": HARMLESS[kind]} for name, kind in kinds.items()]
        for call in [caller.start("invoke_tool", **tool) for tool in tools]:
            assert not call.raw().get("isError")
    return callers


def _running(lab):
    return sum("mcp-server-" in " ".join(each.cmdline()) for each in lab.processes())


def _timed(caller, tool, arguments):
    """Milliseconds, and the result's text."""
    began = time.perf_counter()
    result = caller.start(tool, **arguments).raw()
    taken = (time.perf_counter() - began) * 1000
    assert not result.get("isError"), result
    return taken, result["content"][0]["text"]


def _time_to_list(lab, commands):
    began = time.perf_counter()
    with ThreadPoolExecutor() as threads:
        assert all(threads.map(lambda words: lab.caller(command=words).tools(), commands))
    taken = (time.perf_counter() - began) * 1000
    lab.disconnect()
    return taken


def _bytes(tools):
    return len(json.dumps({"tools": tools}, separators=(",", ":"), ensure_ascii=False).encode())
