"""The cost of the engine with its keeper: chunks, streams, a dying agent and a large store."""

import os
import signal
import time

import psutil

from benchmarks import stores
from benchmarks.figure import Figure
from cockpit_core.model import commands as c
from tests.support.lab import Lab


def engine_and_keeper(lab):
    return [psutil.Process(pid) for pid in (lab.engine_pid(), lab.keeper_pid())]


def cpu(processes):
    return sum(sum(process.cpu_times()[:2]) for process in processes)


def mebibytes(processes):
    return sum(process.memory_info().rss for process in processes) / 2**20


def chunk_rate(lab, count):
    """Chunks per CPU-second of the engine, from the prompt to the stored end of the turn."""
    client = lab.client()
    engine = engine_and_keeper(lab)
    session = client.call(c.Open("coder", ".", text="say warm")).turn.session
    before = cpu(engine)
    client.call(c.Prompt(session, f"flood {count}"), timeout=600)
    return count / (cpu(engine) - before)


def streaming_share(lab, agents, seconds=8):
    client = lab.client()
    engine = engine_and_keeper(lab)
    sessions = [client.call(c.Open("coder", ".")).turn.session for _ in range(agents)]
    before, start = cpu(engine), time.monotonic()
    for turn in [client.start(c.Prompt(each, f"flood {200 * seconds} 200")) for each in sessions]:
        turn.result(600)
    share = 100 * (cpu(engine) - before) / (time.monotonic() - start)
    client.call(c.Close())
    return share


def time_to_notice(lab, kills=10):
    """The longest time from an agent's death to the failure of its turn."""
    client, times = lab.client(), []
    for _ in range(kills):
        session = client.call(c.Open("coder", ".", text="hang", wait=False)).turn.session
        waiting = client.start(c.Wait((session,)))
        agent, start = lab.agents["coder"].launches()[-1]["pid"], time.perf_counter()
        os.kill(agent, signal.SIGKILL)
        assert waiting.result(60).error.code == "SUBAGENT_EXITED"
        times.append(time.perf_counter() - start)
    return max(times)


def large_store(folder, stored, items_each, opened):
    with Lab(folder) as lab:
        lab.scripted("coder")
        stores.fill(lab.home, lab.project, stored, items_each)
        starts = []
        for _ in range(2):  # the first is as after an upgrade: it looks for stored secrets
            lab.stop_engine()
            start = time.perf_counter()
            client = lab.client()
            starts.append(time.perf_counter() - start)
        for _ in range(opened):
            client.call(c.Open("coder", ".", text="history 20"))
        listings = []
        for _ in range(5):
            start = time.perf_counter()
            assert lab.run("ls", "--all").stdout.count("\n") > stored
            listings.append(time.perf_counter() - start)
        memory = mebibytes(engine_and_keeper(lab))
    return memory, sorted(listings)[2], starts


def measure(scratch):
    with Lab(scratch / "flood") as lab:
        lab.scripted("coder")
        for count in (200_000, 2_000_000):
            name = f"Taking in {count:,} chunks, stored"
            yield Figure(name, chunk_rate(lab, count), "per CPU-second", at_least=50_000)
        for agents, target in ((10, 15), (100, 150)):
            name = f"Engine with {agents} agents at 200 chunks/s"
            yield Figure(name, streaming_share(lab, agents), "% of a core", at_most=target)
        name = "From an agent's death to its turn's failure, at worst"
        yield Figure(name, time_to_notice(lab) * 1000, "ms", at_most=1000)
    for times, items_each, stored in ((1, 1000, 1000), (10, 1000, 10_000)):
        folder = scratch / f"store-{times}"
        memory, listing, (first, started) = large_store(folder, stored, items_each, 100)
        size = f"100 open, {stored:,} stored, {stored * items_each:,} items"
        yield Figure(f"Engine memory: {size}", memory, "MiB", at_most=150)
        yield Figure(f"`cockpit ls --all`: {size}", listing, "s", at_most=0.3 * times)
        yield Figure(f"Engine start: {stored:,} stored", started, "s", at_most=1)
        yield Figure(f"First start on a store of 0.4: {stored:,} stored", first, "s")
