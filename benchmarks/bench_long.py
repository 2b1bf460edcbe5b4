"""What is very long: a command's output, and a transcript that is printed."""

import statistics
import subprocess
import time

import psutil

from benchmarks import stores
from benchmarks.figure import Figure
from cockpit_core.model.commands import Open, Prompt
from tests.support.lab import COCKPIT, Lab, script


def measure(scratch):
    with Lab(scratch / "deltas") as lab:
        lab.scripted("coder")
        yield from deltas(lab)
    peaks = {}
    for items in (50_000, 500_000):
        with Lab(scratch / str(items)) as lab:
            stores.fill(lab.home, lab.project, 1, items)
            lab.run("show", "acp_stored-1", "-n", "1").check_returncode()
            for options in ((), ("--json",)):
                first, whole, peak = shown(lab, *options)
                name = " ".join(("cockpit show", *options, f"of {items:,} items"))
                yield Figure(f"{name}, its first line", first, "s", at_most=0.3)
                yield Figure("All of it", whole, "s")
                flat = round(peaks[options] * 1.1) if options in peaks else None
                yield Figure("Its memory", peak, "MiB", at_most=flat)
                peaks[options] = peak


def deltas(lab):
    client = lab.client()
    session = client.call(Open("coder", ".", text="say warm")).turn.session

    def cost(count):
        """Seconds to the end of the turn."""
        call = {"toolCallId": "c", "kind": "execute", "title": "make"}
        delta = {"toolCallId": "c", "terminal_output_delta": f"{'compiling ' * 8}\n"}
        steps = script(
            {"update": call | {"sessionUpdate": "tool_call", "status": "in_progress"}},
            {"update": delta | {"sessionUpdate": "tool_call_update"}, "repeat": count},
            {"update": call | {"sessionUpdate": "tool_call_update", "status": "completed"}},
        )
        began = time.perf_counter()
        assert client.call(Prompt(session, steps), timeout=600).outcome == "done"
        return time.perf_counter() - began

    few, many = (statistics.median(cost(count) for _ in range(5)) for count in (1000, 10_000))
    yield Figure("1,000 output deltas on one call", few * 1000, "ms")
    yield Figure("10,000 against those", many / few, "times", at_most=10)


def shown(lab, *options):
    """Seconds to its first line and to its end, and the most MiB that it took."""
    command, began = [COCKPIT, "show", "acp_stored-1", *options], time.perf_counter()
    with subprocess.Popen(command, stdout=subprocess.PIPE, env=lab.env, cwd=lab.project) as show:
        assert show.stdout.readline()
        first, process, peak = time.perf_counter() - began, psutil.Process(show.pid), 0
        while show.stdout.read(2**20):
            peak = max(peak, process.memory_info().rss / 2**20)
    assert show.returncode == 0
    return first, time.perf_counter() - began, peak
