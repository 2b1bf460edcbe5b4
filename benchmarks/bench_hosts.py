"""Twenty hosts, each behind a real sshd on loopback with a round trip of 50 ms."""

import re
import statistics
import time

import psutil

from benchmarks.bench_crowd import first_shown, recorded
from benchmarks.figure import Figure
from cockpit_core.model import commands
from tests.ssh.boxes import Boxes
from tests.support.lab import Lab, until

HOSTS, AGENTS, ROUND_TRIP = 20, 5, 0.05


def measure(scratch):
    with Lab(scratch / "near") as lab, Boxes(lab) as boxes:
        lab.scripted("coder")
        hosts = [boxes.add(f"box{number}", round_trip=ROUND_TRIP) for number in range(HOSTS)]
        for far in hosts:
            far.start_engine()
        began = time.monotonic()
        boxes.connected()
        yield Figure(f"From no engine to {HOSTS} hosts connected", time.monotonic() - began, "s")
        client = lab.client()

        def start(number, text):
            opening = commands.Open(
                "coder", str(lab.project), text=text, host=f"box{number}", wait=False
            )
            return client.call(opening).turn.session

        for number in list(range(HOSTS)) * AGENTS:
            start(number, "gate; flood 1000000 20")
        cockpit = lab.terminal()
        cockpit.wait_for(f"{HOSTS * AGENTS} working")
        for far in hosts:
            far.coder.release()
        cockpit.pump(3)
        yield from traffic(lab, hosts, cockpit)
        yield from requests(client, hosts, cockpit, start)
        began = time.monotonic()
        lab.run("ls").check_returncode()
        yield Figure("`cockpit ls` meanwhile", time.monotonic() - began, "s")
        hosts[0].link.stall()
        began = time.monotonic()
        cockpit.wait_for("box0 is out of date")
        yield Figure("A stalled link to its mark", time.monotonic() - began, "s", at_most=20)
        hosts[0].link.resume()


def traffic(lab, hosts, cockpit):
    engine = psutil.Process(lab.engine_pid())
    before, used, began = [far.link.received for far in hosts], _cpu(engine), time.monotonic()
    cockpit.pump(10)
    took = time.monotonic() - began
    rates = sorted((far.link.received - was) / took for far, was in zip(hosts, before, strict=True))
    load = f"{HOSTS} hosts, {AGENTS} agents on each at 20 chunks/s"
    unshown = rates[-2]  # one host has the session that is on screen
    yield Figure(f"{load}: a session that is not shown", unshown / AGENTS / 1000, "kB/s", at_most=1)
    yield Figure(
        "This machine's engine meanwhile", (_cpu(engine) - used) / took * 100, "% of a core"
    )
    yield Figure("Its memory", engine.memory_full_info().pss / 2**20, "MiB")
    links = [each for each in engine.children() if each.name() == "ssh"]
    each_link = statistics.mean(each.memory_full_info().pss for each in links) / 2**20
    yield Figure("Each link's ssh", each_link, "MiB")


def requests(client, hosts, cockpit, start):
    asked = {}

    def ask_in_turn():
        for number, far in enumerate(hosts * 2):
            session = start(number % HOSTS, f"gate asking{number}; clock; ask MARK{number}.")
            far.coder.reached(f"asking{number}")
            time.sleep(0.3)
            far.coder.release(f"asking{number}")
            time.sleep(0.4)
            asked[str(number)] = until(lambda: _clock(client, session))  # noqa: B023
            client.call(commands.Close(session))

    shown = first_shown(cockpit, recorded(cockpit, ask_in_turn), re.compile(r"\$ MARK(\d+)\."))
    delays = [(shown.get(n, at + 1e6) - at - ROUND_TRIP) * 1000 for n, at in asked.items()]
    p95 = statistics.quantiles(delays, n=20, method="inclusive")[-1]
    name = "A request on screen, less the round trip"
    yield Figure(f"{name}, p50", statistics.median(delays), "ms", at_most=100)
    yield Figure(f"{name}, p95", p95, "ms", at_most=100)


def _clock(client, session):
    items = client.call(commands.History(session)).items
    found = re.search(r"CLOCK: ([\d.]+)", " ".join(each.text for each in items))
    return found and float(found[1])


def _cpu(process):
    return sum(process.cpu_times()[:2])
