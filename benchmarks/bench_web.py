"""The page in Chromium on a session of 50,000 items, at 1 Mbit/s with a round trip of 150 ms."""

import statistics
import time
from pathlib import Path

import psutil

from benchmarks.figure import Figure
from cockpit_core.model import commands
from tests.browser import chromium
from tests.ssh.link import SLOW, Link
from tests.support.lab import Lab, script
from tests.web.served import serving

ITEMS = 50_000
# The latest item is on screen, and the scripts have run.
USABLE = """() => {
  const last = document.querySelector("#items > .turn:last-child")?.getBoundingClientRect();
  return last?.bottom < innerHeight && document.querySelector("time[title]") && performance.now();
}"""


def measure(scratch):
    with Lab(scratch) as lab, chromium.playwright() as playwright:
        lab.scripted("coder")
        client = lab.client()
        opening = commands.Open("coder", str(lab.project), text=f"history {ITEMS}")
        key = client.call(opening, timeout=900).key
        browser = playwright.chromium.launch(**chromium.launch_options())
        with serving(lab) as served, Link(served.port, **SLOW) as link:
            address = f"http://127.0.0.1:{link.port}/sessions/{key}?token={served.token}"
            times, sizes = [], []
            for _ in range(5):
                page, before = browser.new_page(**chromium.PHONE), link.received
                page.goto(address, wait_until="commit")
                times.append(page.wait_for_function(USABLE).json_value() / 1000)
                page.wait_for_timeout(2000)
                sizes.append((link.received - before) / 1000)
                page.close()
            name = f"The page on {ITEMS:,} items, 1 Mbit/s and 150 ms, nothing cached: usable in"
            yield Figure(name, statistics.median(times), "s", at_most=1.5)
            yield Figure("The slowest of five", max(times), "s")
            yield Figure("Bytes until it is at rest", max(sizes), "kB", at_most=150)

            page = browser.new_page(**chromium.PHONE)
            page.goto(address)
            page.wait_for_timeout(1000)
            yield Figure("Traffic at rest", rate(page, link, 10), "kB/s")
            for what, steps in (
                ("a reply streams at 200 chunks/s", manual_as_a_reply()),
                ("20 items a second arrive", script({"history": 100_000, "rate": 20})),
            ):
                client.call(commands.Prompt(f"#{key}", steps, wait=False))
                shown = page.inner_text("#items")
                yield Figure(f"Traffic while {what}", rate(page, link, 12), "kB/s", at_most=10)
                assert page.inner_text("#items") != shown and not page.inner_text("#stale")
                client.call(commands.Cancel(f"#{key}"))
                client.call(commands.Wait((f"#{key}",)))
            memory = psutil.Process(served.process.pid).memory_info().rss / 2**20
            yield Figure("The page's server after that", memory, "MiB")


def manual_as_a_reply():
    """The scripted agent's own flood repeats itself, and would compress to almost nothing."""
    pages = sorted(Path(__file__).parents[1].glob("docs/*.md"))
    text = "\n\n".join(page.read_text() for page in pages)[: 16 * 200 * 40]
    steps = []
    for number, start in enumerate(range(0, len(text), 16), 1):
        steps.append({"say": text[start : start + 16]})
        if number % 10 == 0:
            steps.append({"sleep": 0.05})
    return script(*steps)


def rate(page, link, seconds):
    before, began = link.received, time.monotonic()
    page.wait_for_timeout(seconds * 1000)
    return (link.received - before) / (time.monotonic() - began) / 1000
