"""Searching 500,000 items, and what the index costs in time and on the disk."""

import re
import statistics
import sysconfig
import time
from itertools import cycle
from pathlib import Path

import psutil

from benchmarks import stores
from benchmarks.figure import Figure
from cockpit_core.model.commands import Search
from tests.support.lab import Lab

ITEMS = 500_000
NOWHERE = {
    "Latin": "the missing walrus",
    "Cyrillic": "пропавший морж",
    "two Chinese letters": "海象",
}
_CYRILLIC = str.maketrans("abcdefghijklmnopqrstuvwxyz", "абцдефгхийклмнопярстувшжыз")


def texts():
    """Python's own library, 300 characters at a time. Every fifth piece is put into Cyrillic."""
    files = sorted(Path(sysconfig.get_path("stdlib")).glob("*.py"))
    whole = re.sub(" +", " ", "".join(file.read_text(errors="replace") for file in files))
    pieces = [whole[at : at + 300] for at in range(0, len(whole), 300)]
    return cycle(text if n % 5 else text.translate(_CYRILLIC) for n, text in enumerate(pieces))


def cpu(process):
    """With that of the processes that made the index."""
    return sum(process.cpu_times()[:4])


def timed(client, text, *, finds=False):
    began = time.perf_counter()
    assert bool(client.call(Search(text), timeout=600)) == finds
    return time.perf_counter() - began


def until_indexed(lab, items):
    """The name of each part has the last row that it covers."""
    while max(_last_rows(lab), default=0) < items - 2000:
        assert "index cannot be made" not in lab.engine_log()
        time.sleep(0.2)


def _last_rows(lab):
    return (int(part.name.split("-")[1]) for part in (lab.home / "search").glob("*-*.part"))


def measure(scratch):
    for items, sessions in ((ITEMS // 10, 50), (ITEMS, 500)):
        with Lab(scratch / str(items)) as lab:
            stores.fill(lab.home, lab.project, sessions, items // sessions, texts())
            client = lab.client()
            engine, began = psutil.Process(lab.engine_pid()), time.monotonic()
            if items < ITEMS:
                name = f"Finding nothing in {items:,} items that are not indexed yet"
                yield Figure(name, timed(client, NOWHERE["Latin"]), "s")
            before = cpu(engine)
            until_indexed(lab, items)
            yield Figure(f"Indexing {items:,} items", time.monotonic() - began, "s")
            yield Figure("Its CPU time", cpu(engine) - before, "s")
            size = sum(part.stat().st_size for part in (lab.home / "search").iterdir())
            yield Figure("The index", size / 2**20, "MiB")
            yield Figure("The store", (lab.home / "cockpit.db").stat().st_size / 2**20, "MiB")
            for alphabet, text in NOWHERE.items():
                seconds = statistics.median(timed(client, text) for _ in range(5))
                yield Figure(f"Finding nothing in them, in {alphabet}", seconds, "s", at_most=0.1)
            for kind, text in (("rare", "zipimporter"), ("common", "return")):
                yield Figure(f"Finding a {kind} word", timed(client, text, finds=True), "s")
            lab.disconnect()
            lab.stop_engine()
            client = lab.client()
            time.sleep(2)  # it loads the rest of its code
            first = timed(client, NOWHERE["Cyrillic"])
            yield Figure("Finding nothing, as an engine's first search", first, "s", at_most=0.1)
