"""The same work beside Toad and acpx, which are run offline."""

import resource
import statistics
import sys
from pathlib import Path

from benchmarks import bench_engine, bench_tui, installs
from benchmarks.figure import Figure
from cockpit_core.model.commands import Open, Prompt
from tests.support.lab import Lab
from tests.support.terminal import ENTER

TOAD, ACPX = "batrachian-toad==0.6.20", "acpx@0.19.1"
OFFLINE = Path(__file__).parents[1] / "tests" / "real" / "offline"
CHUNKS = 20_000


def offline(lab, *command):
    return [OFFLINE, "env", f"HOME={lab.user_home}", "COLORTERM=truecolor", *command]


def acpx_rate(lab, acpx):
    """Chunks per CPU-second in a stored session, less what an empty turn costs."""
    command = offline(lab, *acpx, "--agent", lab.agents["coder"].program, "--format", "quiet")

    def owners():
        return [p for p in lab.processes() if any("acpx" in word for word in p.cmdline()[:2])]

    def spent():
        ended = resource.getrusage(resource.RUSAGE_CHILDREN)
        return ended.ru_utime + ended.ru_stime + bench_engine.cpu(owners())

    def cost(*arguments):
        before = spent()
        done = lab.execute(*command, *arguments, timeout=600)
        assert done.returncode == 0, done.stderr
        return spent() - before

    cost("sessions", "new")
    cost("prompt", "say warm")
    rate = CHUNKS / (cost("prompt", f"flood {CHUNKS}") - cost("prompt", "say nothing"))
    cost("sessions", "close")
    return rate


def echo(terminal, keys=40):
    delays, typed = [], "Q"
    terminal.send(typed)
    terminal.wait_for(typed)
    for index in range(keys):
        typed += "qzxj"[index % 4]
        delays.append(bench_tui.timed(terminal, typed[-1], typed))
        terminal.pump(0.04 + index % 7 / 100)
    return statistics.median(delays)


def toad_figures(lab, toad):
    """Seconds to its first frame, and its echo while the agent streams."""
    command = offline(lab, toad, "acp", lab.agents["coder"].program, lab.project)
    starts = []
    for attempt in range(4):  # the first also compiles it
        with lab.terminal(command=command) as terminal:
            terminal.wait_for("project")
            starts.append(terminal.read_at - terminal.started)
            if attempt == 3:
                terminal.pump(3)
                terminal.send(bench_tui.STREAM)
                terminal.pump(1)
                terminal.send(ENTER)
                terminal.wait_for("Step 1")
                return statistics.median(starts[1:]), echo(terminal)
    raise AssertionError


def our_figures(lab):
    client = lab.client()
    session = client.call(Open("coder", ".", text="history 50000"), timeout=300).turn.session
    start = next(bench_tui.first_frame(lab)).value
    client.call(Prompt(session, bench_tui.STREAM, wait=False))
    with lab.terminal() as terminal:
        terminal.wait_for("rate limiting")
        terminal.send("i")
        terminal.pump(1)
        return start, echo(terminal)


def measure(scratch):
    for name, figures in (("acpx", beside_acpx), ("Toad", beside_toad)):
        try:
            yield from figures(scratch / name)
        except installs.NotInstalledError as error:
            print(f"{name} is left out: {error}.", file=sys.stderr)


def beside_acpx(folder):
    acpx = [installs.NODE, installs.from_npm(ACPX) / "node_modules" / ".bin" / "acpx"]
    with Lab(folder) as lab:
        lab.scripted("coder")
        theirs, ours = acpx_rate(lab, acpx), bench_engine.chunk_rate(lab, CHUNKS)
    yield Figure("acpx: taking in chunks, stored", theirs, "per CPU-second")
    yield Figure("We take them in faster by", ours / theirs, "times", at_least=10)


def beside_toad(folder):
    toad = installs.from_pypi(TOAD, python="3.14") / "toad"
    with Lab(folder) as lab:
        lab.scripted("coder")
        (their_start, their_echo), (start, our_echo) = toad_figures(lab, toad), our_figures(lab)
    yield Figure("Toad: first frame, empty", their_start, "s")
    yield Figure("Ours, on 50,000 items, is sooner by", their_start / start, "times", at_least=1)
    yield Figure("Toad: key echo at 200 chunks/s, p50", their_echo, "ms")
    yield Figure("Ours is quicker by", their_echo / our_echo, "times", at_least=8)
