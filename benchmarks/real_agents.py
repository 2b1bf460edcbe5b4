"""Twenty real agents at once, on the scripted model. `make bench-agents` runs this offline."""

import re
import statistics
import tempfile
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress

import psutil

from benchmarks.bench_crowd import first_shown, recorded
from benchmarks.bench_engine import cpu, engine_and_keeper, mebibytes
from benchmarks.bench_tui import p95
from benchmarks.figure import Figure
from cockpit_core.client.home import AGENT_VARIABLE
from cockpit_core.model import commands as c
from tests.real.real_lab import RealLab
from tests.real.vendors import VENDORS, script

AGENTS = 20
ROUNDS = 2
PATIENCE = 600


def measure(lab):
    adapters = [list(VENDORS)[n % len(VENDORS)] for n in range(AGENTS)]
    for adapter in VENDORS:
        lab.subagent(adapter, adapter, approvals="ask")
    client = lab.client()

    def open_and_answer(adapter):
        began = time.monotonic()
        turn = client.call(c.Open(adapter, ".", text=script("Hello.")), timeout=PATIENCE).turn
        assert turn.outcome == "done", turn
        return turn.session, time.monotonic() - began

    for adapter in VENDORS:  # a first start asks for its version, and fills its caches
        client.call(c.Close(open_and_answer(adapter)[0]), timeout=PATIENCE)
        session, seconds = open_and_answer(adapter)
        client.call(c.Close(session), timeout=PATIENCE)
        yield Figure(f"{adapter}: open and answer, alone", seconds, "s")
    engine = engine_and_keeper(lab)
    used = cpu(engine)
    with ThreadPoolExecutor(AGENTS) as pool:
        sessions, times = zip(*pool.map(open_and_answer, adapters), strict=True)
    yield Figure(f"{AGENTS} at once: open and answer, p50", statistics.median(times), "s")
    yield Figure("The last of them", max(times), "s")
    yield Figure("CPU time of the engine and the keeper for that", cpu(engine) - used, "s")
    time.sleep(5)  # until they are at rest
    yield from memory(lab)
    yield Figure("Memory of the engine and the keeper", mebibytes(engine), "MiB")
    yield from requests(lab, client, dict(zip(sessions, adapters, strict=True)))


def memory(lab):
    """PSS, in which what several processes share is counted once."""
    total = 0
    for process in lab.processes():
        with suppress(psutil.Error):
            total += process.memory_full_info().pss if AGENT_VARIABLE in process.environ() else 0
    yield Figure(f"Memory of the {AGENTS} agents", total / 2**20, "MiB")


def requests(lab, client, adapters):
    """A real agent tells no clock, so the time runs from when the engine has read its request."""
    asked = {}

    def ask_in_turn():
        for number, (session, adapter) in enumerate([*adapters.items()] * ROUNDS):
            steps = script(VENDORS[adapter].shell(f"touch request-{number}.txt"), "Done.")
            turn = client.call(c.Prompt(session, steps), timeout=PATIENCE)
            asked[str(number)] = turn.request.at / 1000
            time.sleep(0.4)
            approving = c.Approve(session, turn.request.id)
            assert client.call(approving, timeout=PATIENCE).outcome == "done"

    with lab.terminal() as terminal:
        terminal.wait_for("none waiting")
        frames = recorded(terminal, ask_in_turn)
        shown = first_shown(terminal, frames, re.compile(r"(?m)^│ \$ touch request-(\d+)\.txt +│$"))
    delays = [(shown.get(number, at + 1e6) - at) * 1000 for number, at in asked.items()]
    yield Figure("A request, from the engine to the screen, p50", statistics.median(delays), "ms")
    yield Figure("The same, p95", p95(delays), "ms", at_most=50)


if __name__ == "__main__":
    print("| real agents | Measured | Target |\n|---|---|---|", flush=True)
    with tempfile.TemporaryDirectory(prefix="bench-") as scratch, RealLab(scratch) as real:
        for figure in measure(real):
            print(figure.row(), flush=True)
