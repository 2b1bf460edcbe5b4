"""The installed cockpit on a pty: its start, its echo under load, and what it writes."""

import os
import re
import select
import statistics
import time
from contextlib import suppress

from benchmarks import stores
from benchmarks.figure import Figure
from cockpit_core.model.commands import Cancel, Open, Output, Prompt, Wait
from tests.support.lab import Lab
from tests.support.terminal import ESCAPE, UNSUPPORTED
from tests.support.waiting import PATIENCE

AGENTS = 10
STREAM = "flood 1000000 200"


def measure(scratch):
    for name, sizes in (("usual", usual_sizes), ("tenfold", tenfold_sizes)):
        (scratch / name).mkdir()
        yield from sizes(scratch / name)


def usual_sizes(scratch):
    with Lab(scratch) as lab:
        agent = lab.scripted("coder")
        client = lab.client()

        def start(text, *, wait=True):
            opening = Open("coder", str(lab.project), text=text, title="bench", wait=wait)
            return client.call(opening, timeout=300).turn.session

        long = start("history 50000")
        yield from first_frame(lab)
        with lab.terminal() as terminal:
            terminal.wait_for("END-OF-TURN-1")
            yield from idle(terminal)
            yield from flood(terminal, client, long)
            yield from echo(terminal, client, long)
            others = [start(f"history 500; say last of {n}.") for n in range(AGENTS - 1)]
            yield from switching(terminal)
            for session in (long, *others):
                client.call(Prompt(session, STREAM, wait=False))
            yield from deciding(terminal, client, start, agent)


def tenfold_sizes(scratch):
    """At most ten times each time, and no more memory or output."""
    with Lab(scratch) as lab:
        lab.scripted("coder")
        stores.fill(lab.home, lab.project, 1, 500_000)
        client = lab.client()
        yield from first_frame(lab, "pytest", times=10)
        opening = Open("coder", str(lab.project), text="say ready", title="bench")
        session = client.call(opening).turn.session
        with lab.terminal() as terminal:
            terminal.wait_for("END-OF-TURN-1")
            yield from flood(terminal, client, session, times=10)
            yield from echo(terminal, client, session, times=10)
            yield from levelling(terminal, client, session)


def p95(samples):
    return statistics.quantiles(samples, n=20, method="inclusive")[-1]


def arrival(terminal, wanted):
    """When the frame that shows `wanted` had all come. pyte is slow, so it waits until then."""
    pattern = re.compile(re.escape(wanted)) if isinstance(wanted, str) else wanted
    deadline = time.monotonic() + PATIENCE
    while not pattern.search(terminal.text()):
        frame, patience = b"", deadline - time.monotonic()
        while select.select([terminal.fd], [], [], max(patience, 0))[0]:
            frame += os.read(terminal.fd, 2**16)
            terminal.read_at, patience = time.monotonic(), 0.002
        if not frame:
            raise TimeoutError(f"{pattern.pattern!r} is not on the screen:\n{terminal.text()}")
        terminal.output += frame
        terminal.stream.feed(UNSUPPORTED.sub(b"", frame))
    return terminal.read_at


def timed(terminal, keys, wanted):
    """Milliseconds from a key to the output that puts `wanted` on the screen."""
    sent = time.monotonic()
    terminal.send(keys)
    return (arrival(terminal, wanted) - sent) * 1000


def first_frame(lab, last="item-49999", times=1):
    seconds, usages = [], []
    for _ in range(5):
        with lab.terminal() as terminal:
            seconds.append(arrival(terminal, last) - terminal.started)
            usages.append(terminal.usage())
    name = f"First frame that shows the end of {50_000 * times:,} items"
    yield Figure(name, statistics.median(seconds), "s", at_most=0.6 * times)
    yield Figure("CPU time until then", statistics.median(used.cpu for used in usages), "s")
    yield Figure("Memory then", max(used.rss for used in usages), "MiB", at_most=70)


def idle(terminal):
    terminal.settle(1)
    before = terminal.bytes_written
    terminal.pump(3)
    yield Figure("Output while idle", (terminal.bytes_written - before) / 3, "B/s", at_most=0)


def flood(terminal, client, session, times=1):
    text = f"flood {20_000 * times}"
    cpu, sent = terminal.usage().cpu, time.monotonic()
    client.call(Prompt(session, text, wait=False))
    terminal.wait_for("END-OF-TURN-2")
    yield Figure(f"`{text}` to its end on screen", terminal.read_at - sent, "s", at_most=2 * times)
    yield Figure("The cockpit's CPU time for it", terminal.usage().cpu - cpu, "s")
    client.call(Wait((session,)))


def echo(terminal, client, session, times=1):
    client.call(Prompt(session, f"flood 1000000 {200 * times}", wait=False))
    terminal.pump(1)
    written, cpu, began = terminal.bytes_written, terminal.usage().cpu, time.monotonic()
    terminal.pump(5)
    seconds = time.monotonic() - began
    rate = (terminal.bytes_written - written) / seconds / 1000
    name = f"Output while the shown agent streams {200 * times:,} chunks/s"
    yield Figure(name, rate, "kB/s", at_most=60)
    yield Figure("CPU meanwhile", (terminal.usage().cpu - cpu) / seconds * 100, "% of a core")
    terminal.send("i")
    terminal.pump(0.5)
    delays, typed = [], ""
    for index in range(80):
        letter = "QZXJ"[index // 20] if index % 20 == 0 else "qzxj"[index % 4]
        typed = letter if letter.isupper() else typed + letter
        delays.append(timed(terminal, f" {letter}" if letter.isupper() else letter, typed))
        terminal.pump(0.04 + index % 7 / 100)  # out of step with the frames
    yield Figure("Key echo meanwhile, p50", statistics.median(delays), "ms", at_most=25 * times)
    yield Figure("Key echo meanwhile, p95", p95(delays), "ms", at_most=80 * times)
    terminal.send(ESCAPE)
    client.call(Cancel(session))
    terminal.wait_for("END-OF-TURN-3")


def levelling(terminal, client, session):
    """Memory grows until the bounds on what is held are reached."""
    for turn in range(4, 8):
        before = terminal.usage().rss
        client.call(Prompt(session, "flood 200000", wait=False))
        terminal.wait_for(f"END-OF-TURN-{turn}")
        client.call(Wait((session,)))
    after = terminal.usage().rss
    yield Figure("Memory after five floods of 200,000 chunks", after, "MiB")
    yield Figure("Of that, added by the last", after - before, "MiB", at_most=5)


def switching(terminal):
    """Down the list of sessions for the first time, then up and down it again."""
    ending = re.compile(r"last of \d+\.|END-OF-TURN-3")
    terminal.settle()
    terminal.send(ESCAPE)
    terminal.settle()
    terminal.send("g")
    terminal.settle()
    delays = []
    for key in ("j" * (AGENTS - 1) + "k" * (AGENTS - 1)) * 2:
        shown = re.escape(ending.search(terminal.text())[0])
        delays.append(timed(terminal, key, re.compile(f"(?!{shown})(?:{ending.pattern})")))
        terminal.settle(0.1)
    first, later = map(statistics.median, (delays[: AGENTS - 1], delays[AGENTS - 1 :]))
    yield Figure("Switching to a session not shown before, p50", first, "ms", at_most=50)
    yield Figure("Switching back to one, p50", later, "ms", at_most=50)


def approve(terminal, agent):
    """When the key was pressed that counted: on a busy machine the first may come too soon."""
    answered = len(agent.answers())
    terminal.pump(0.6)
    for _ in range(5):
        pressed = time.time()
        terminal.send("a")
        with suppress(TimeoutError):
            terminal.wait_until(lambda: len(agent.answers()) > answered, timeout=3)
            return pressed
    raise TimeoutError(f"The key never counted:\n{terminal.text()}")


def deciding(terminal, client, start, agent, rounds=20):
    """The agent reports its clock just before each request and just after each answer."""
    steps = "; ".join(f"sleep 0.4; clock; ask request-{n}.; clock" for n in range(rounds))
    session = start(f"gate; {steps}", wait=False)
    terminal.pump(2)
    agent.release()
    shown, pressed = [], []
    to_epoch = time.time() - time.monotonic()
    for n in range(rounds):
        shown.append(arrival(terminal, f"$ request-{n}.") + to_epoch)
        pressed.append(approve(terminal, agent))
    client.call(Wait((session,)))
    clocks = [float(at) for at in re.findall(r"CLOCK: (\S+)", client.call(Output(session)).output)]
    to_screen = [(at - asked) * 1000 for at, asked in zip(shown, clocks[::2], strict=True)]
    to_agent = [(heard - at) * 1000 - 750 for at, heard in zip(pressed, clocks[1::2], strict=True)]
    load = f"{AGENTS} agents streaming, p95"
    yield Figure(f"Request to screen, {load}", p95(to_screen), "ms", at_most=100)
    yield Figure(f"Key to agent less the 750 ms guard, {load}", p95(to_agent), "ms", at_most=100)
    yield Figure("Memory at the end", terminal.usage().rss, "MiB")
