"""How long the command line takes to start, to list stored sessions, and to stream and export."""

import asyncio
import resource
import statistics
import sys
import time
import uuid

import msgspec

from benchmarks.figure import Figure
from cockpit_core.model.record import SessionRecord
from cockpit_core.model.sessions import Money, TurnEnd
from cockpit_core.store.database import Store
from cockpit_core.store.records import Batch, SpendRow
from tests.support.lab import COCKPIT, Lab

BARE = (sys.executable, "-c", "pass")


def measure(scratch):
    with Lab(scratch / "empty") as lab:
        yield from _timed(lab, "cockpit --help", ["--help"], at_most=100)
    for times in (1, 10):
        with Lab(scratch / f"times-{times}") as lab:
            yield from _at_size(lab, times)


def _at_size(lab, times):
    stored, chunks, items = 1000 * times, 20_000 * times, 5000 * times
    lab.scripted("coder")
    asyncio.run(_store_sessions(lab, stored))
    assert len(lab.run("ls", "--all", "-q").stdout.split()) == stored
    assert lab.run("run", "coder", f"history {items}", "--title", "long").returncode == 0
    for arguments, target in ((["--summary"], 50), (["--all"], 300), (["--all", "--json"], 300)):
        name = f"cockpit ls {' '.join(arguments)}, {stored:,} stored"
        yield from _timed(lab, name, ["ls", *arguments], at_most=target * times)
    yield from _against_bare_python(lab, stored)
    flood = ["run", "coder", f"flood {chunks}", "--close"]
    yield from _timed(lab, f"cockpit run, {chunks:,} chunks", flood, runs=3)
    export = ["export", "long", "--format", "html"]
    yield from _timed(lab, f"cockpit export, {items:,} items as HTML", export, runs=3)


def _against_bare_python(lab, stored):
    summary, bare = [], []
    for _ in range(31):  # in turn, so that a change in load touches both alike
        for times, command in ((summary, (COCKPIT, "ls", "--summary")), (bare, BARE)):
            started = time.perf_counter()
            lab.execute(*command).check_returncode()
            times.append(time.perf_counter() - started)
    ratio = statistics.median(summary) / statistics.median(bare)
    yield Figure("python -c pass, p50", statistics.median(bare) * 1000, "ms")
    yield Figure(f"cockpit ls --summary against it, {stored:,} stored", ratio, "times", at_most=2)


def _timed(lab, name, arguments, *, at_most=None, runs=11):
    elapsed, used = [], []
    for _ in range(runs):
        started, before = time.perf_counter(), _children_cpu()
        done = lab.run(*arguments)
        elapsed.append(time.perf_counter() - started)
        used.append(_children_cpu() - before)
        assert done.returncode == 0, done.stderr
    yield Figure(f"{name}, p50", statistics.median(elapsed) * 1000, "ms", at_most=at_most)
    yield Figure(f"{name}, the command's own CPU", statistics.median(used) * 1000, "ms")


def _children_cpu():
    usage = resource.getrusage(resource.RUSAGE_CHILDREN)
    return usage.ru_utime + usage.ru_stime


async def _store_sessions(lab, count):
    """Written straight to the store, since starting 1,000 agents would take minutes."""
    batch = Batch(counters={"session": count, "turn": count})
    for key in range(1, count + 1):
        native, at, cost = str(uuid.uuid4()), int(time.time() - key * 600) * 1000, Money(0.4, "USD")
        record = SessionRecord(
            key=key,
            id=f"acp_{native}",
            native_id=native,
            subagent="coder",
            adapter="acp",
            cwd=str(lab.project),
            first_prompt=f"Add rate limiting to endpoint {key} of the API",
            last_prompt="Fix what the review found, then run the tests again",
            created_at=at,
            last_at=at,
            active_at=at,
            last_turn=TurnEnd(key, "done", "end_turn", changed_files=("api.py", "test_api.py")),
            closed_reason="closed",
            tokens=15_000,
            cost=cost,
        )
        batch.sessions.append((key, record.id, native, msgspec.json.encode(record).decode()))
        batch.rows.append(SpendRow(key, "coder", at, record.tokens, cost))
    store = Store(lab.home)
    try:
        await store.write(batch)
    finally:
        store.close()
