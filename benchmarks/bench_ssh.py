"""The cockpit through a real sshd, on a link of 1 Mbit/s with a round trip of 150 ms."""

import re
import statistics
import time

from benchmarks.figure import Figure
from tests.ssh.box import Box
from tests.ssh.link import SLOW
from tests.support.lab import Lab, alive, until
from tests.support.terminal import BACKSPACE, ESCAPE

AGENTS = 10
ROUND_TRIP = SLOW["round_trip"] * 1000
SELECTED = re.compile(r"coder / (agent-\d)")


def measure(scratch):
    with Lab(scratch) as lab, Box(lab) as box:
        agent = lab.scripted("coder")
        for number in range(AGENTS):
            box.start("history 200; say Ready.; gate; flood 1000000 200", f"agent-{number}")
        link = box.link(**SLOW)
        terminal = box.terminal(link=link)
        terminal.wait_for("Ready.")
        agent.release()
        yield from streaming("SSH", terminal, link)
        yield from switching(terminal)
        terminal.send("q")
        terminal.wait_exit()
        terminal = box.terminal("tmux new cockpit", link=link)
        terminal.wait_for(SELECTED)
        yield from streaming("SSH and tmux", terminal, link)
        terminal.send("q")
        terminal.wait_exit()
        for number in range(AGENTS):
            lab.run("cancel", f"agent-{number}").check_returncode()
        yield from idle(box.terminal(link=link), link)
        yield from dropping(box, link)


def streaming(way, terminal, link):
    terminal.pump(1)
    received, began, link.worst_backlog = link.received, time.monotonic(), 0.0
    terminal.pump(6)
    rate = (link.received - received) / (time.monotonic() - began) / 1000
    name = f"Over {way}, {AGENTS} agents streaming 200 chunks/s each: traffic"
    yield Figure(name, rate, "kB/s", at_most=60)
    yield from typing(terminal)
    yield Figure("Longest queue on the link meanwhile", link.worst_backlog * 1000, "ms")


def typing(terminal):
    terminal.send("i")
    terminal.pump(0.5)
    echoes, typed = [], ""
    for index in range(40):
        letter = "QZ"[index // 20] if index % 20 == 0 else "qzxj"[index % 4]
        typed = letter if letter.isupper() else typed + letter
        echoes.append(timed(terminal, f" {letter}" if letter.isupper() else letter, typed))
        terminal.pump(index % 7 / 100)  # out of step with the frames
    yield from percentiles("A typed letter on screen", echoes)
    terminal.send(BACKSPACE * 42)
    terminal.wait_gone("Qzx")
    terminal.send(ESCAPE)
    terminal.wait_gone("Esc leave")


def switching(terminal):
    switches = []
    terminal.send(ESCAPE)
    terminal.pump(0.3)
    terminal.send("G")
    terminal.pump(1)
    for index in range(2 * (AGENTS - 1)):
        shown = SELECTED.search(terminal.text())[1]
        other = re.compile(rf"coder / (?!{shown})agent-\d")
        switches.append(timed(terminal, "k" if index < AGENTS - 1 else "j", other))
        terminal.pump(0.3 + index % 7 / 100)
    yield from percentiles("Another session on screen", switches, target=80)


def timed(terminal, key, wanted):
    sent = time.monotonic()
    terminal.send(key)
    terminal.wait_for(wanted)
    return (terminal.read_at - sent) * 1000 - ROUND_TRIP


def percentiles(name, delays, target=100):
    p95 = statistics.quantiles(delays, n=20, method="inclusive")[-1]
    yield Figure(
        f"{name}, less the round trip, p50", statistics.median(delays), "ms", at_most=target
    )
    yield Figure(f"{name}, less the round trip, p95", p95, "ms", at_most=target)


def idle(terminal, link):
    terminal.wait_for(SELECTED)
    terminal.wait_gone("working")
    terminal.settle(2)
    received = link.received
    terminal.pump(5)
    yield Figure("Over SSH, idle: traffic", (link.received - received) / 5, "B/s", at_most=0)


def dropping(box, link):
    (cockpit,) = box.cockpits()
    began = time.monotonic()
    link.cut()
    until(lambda: not alive(cockpit.pid))
    yield Figure("A dropped link to the cockpit's exit", time.monotonic() - began, "s", at_most=5)
    terminal = box.terminal(link=link)
    terminal.wait_for(SELECTED)
    yield Figure(
        "`ssh -t box cockpit` to a session on screen", terminal.read_at - terminal.started, "s"
    )
