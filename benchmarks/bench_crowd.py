"""A hundred agents streaming: how soon a request is on screen, and what the engine costs."""

import os
import re
import select
import statistics
import time
from concurrent.futures import ThreadPoolExecutor

from benchmarks.bench_engine import cpu, engine_and_keeper, mebibytes
from benchmarks.bench_tui import p95
from benchmarks.figure import Figure
from cockpit_core.model import commands as c
from tests.support.lab import Lab
from tests.support.terminal import UNSUPPORTED

AGENTS = 100
ROUNDS = 60


def measure(scratch):
    with Lab(scratch) as lab:
        lab.configure(f"[limits]\nsessions = {AGENTS + 1}")
        agent, client = lab.scripted("coder"), lab.client()
        sessions = [client.call(c.Open("coder", ".")).turn.session for _ in range(AGENTS)]
        asking = client.call(c.Open("coder", ".")).turn.session
        stream(client, sessions, 20)
        with lab.terminal() as terminal:
            terminal.wait_for(f"{AGENTS} working")
            # As real agents do, it asks in the middle of its own stream.
            steps = (f"flood {10 + n % 5} 20; clock; ask request-{n}." for n in range(ROUNDS))
            client.call(c.Prompt(asking, f"gate; {'; '.join(steps)}", wait=False))
            terminal.pump(2)
            agent.release()
            yield from request_figures(terminal, client, asking)
        for session in sessions:
            client.call(c.Cancel(session))
        client.call(c.Close(asking))
        stream(client, sessions, 50)
        yield from engine_figures(lab)


def stream(client, sessions, rate):
    for session in sessions:
        client.call(c.Prompt(session, f"flood 1000000 {rate}", wait=False))


def engine_figures(lab, seconds=15):
    engine = engine_and_keeper(lab)
    time.sleep(2)
    before, began = cpu(engine), time.monotonic()
    time.sleep(seconds)
    share = 100 * (cpu(engine) - before) / (time.monotonic() - began)
    name = f"Engine and keeper, {AGENTS} agents at 50 chunks/s"
    yield Figure(name, share, "% of a core", at_most=25)
    yield Figure("Their memory", mebibytes(engine), "MiB", at_most=110)


def request_figures(terminal, client, session):
    def approve_each():
        turn = client.call(c.Wait((session,)))
        while turn.request:
            time.sleep(0.3)
            turn = client.call(c.Approve(session, turn.request.id))

    used, began = terminal.usage().cpu, time.monotonic()
    frames = recorded(terminal, approve_each)
    share = 100 * (terminal.usage().cpu - used) / (time.monotonic() - began)
    output = client.call(c.Output(session)).output
    asked = [float(at) for at in re.findall(r"CLOCK: ([\d.]+)", output)]
    shown = first_shown(terminal, frames, re.compile(r"\$ request-(\d+)\."))
    # One that was approved before it was ever drawn counts as endlessly late.
    delays = [(shown.get(str(n), since + 1e6) - since) * 1000 for n, since in enumerate(asked)]
    name = f"Request to screen, {AGENTS} agents at 20 chunks/s"
    yield Figure(f"{name}, p50", statistics.median(delays), "ms")
    yield Figure(f"{name}, p95", p95(delays), "ms", at_most=50)
    yield Figure("The cockpit meanwhile", share, "% of a core")


def recorded(terminal, work):
    """What the terminal is sent while `work` runs, and when. pyte is too slow to read it live."""
    frames = []
    with ThreadPoolExecutor(1) as pool:
        working = pool.submit(work)
        while not working.done():
            if select.select([terminal.fd], [], [], 0.1)[0]:
                frames.append((os.read(terminal.fd, 2**16), time.time()))
        working.result()
    return frames


def first_shown(terminal, frames, pattern):
    """For each text that the pattern's group has matched, when it was first on the screen."""
    times = {}
    for data, at in frames:
        terminal.stream.feed(UNSUPPORTED.sub(b"", data))
        for found in pattern.findall(terminal.text()):
            times.setdefault(found, at)
    return times
