"""What opening a session costs beyond the agent's own start."""

import json
import statistics
import subprocess
import time

from benchmarks.figure import Figure
from tests.support.lab import Lab

ROUNDS = 15
HANDSHAKE = (
    ("initialize", {"protocolVersion": 1}),
    ("session/new", {"cwd": "/", "mcpServers": []}),
)


def own_start(lab, program):
    """Seconds from the spawn to a session, with nothing of ours in between."""
    started = time.perf_counter()
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE}
    with subprocess.Popen([program], env=lab.env, text=True, **pipes) as agent:
        for number, (method, params) in enumerate(HANDSHAKE):
            request = {"jsonrpc": "2.0", "id": number, "method": method, "params": params}
            print(json.dumps(request), file=agent.stdin, flush=True)
            assert "result" in json.loads(agent.stdout.readline())
        return time.perf_counter() - started


def opening(lab, caller, subagent):
    started = time.perf_counter()
    caller.call("open", subagent=subagent, cwd=str(lab.project))
    seconds = time.perf_counter() - started
    caller.call("close")
    return seconds


def measure(scratch):
    with Lab(scratch) as lab:
        lab.repository()
        # Its --version takes half a second, so a check that was not cached would show.
        slow = {"before": {"version": "sleep 0.5"}}
        policy = {"approvals": "ask", "role": "Review.", "goal": "Be brief."}
        agents = {
            "any ACP agent": lab.scripted("plain"),
            "with a version check, a policy and a role": lab.scripted(
                "vendor", adapter="claude", variant=slow, **policy
            ),
        }
        caller = lab.caller()
        for label, agent in agents.items():
            opening(lab, caller, agent.name)
            extra = [
                opening(lab, caller, agent.name) - own_start(lab, agent.program)
                for _ in range(ROUNDS)
            ]
            name = f"`open` over the agent's own start, {label}, p50"
            yield Figure(name, statistics.median(extra) * 1000, "ms", at_most=100)
