"""The queue, and the review of a very large diff."""

import time

from benchmarks.figure import Figure
from cockpit_core.model import commands
from tests.support.lab import Lab, script, until

FILES, TASKS = 5000, 1000


def seconds(action):
    began = time.monotonic()
    action()
    return time.monotonic() - began


def review(lab):
    making = f"mkdir src; for n in $(seq {FILES}); do seq $n $((n + 19)) >src/f$n.py; done"
    lab.run("run", "coder", "-w", script({"run": making, "ask": False}))
    cockpit = lab.terminal()
    cockpit.wait_for("unmerged")

    def press(key, shown):
        cockpit.settle()
        return seconds(lambda: (cockpit.send(key), cockpit.wait_for(shown)))

    yield Figure(f"Opening the review of {FILES:,} files", press("v", "1 of 5,000"), "s", at_most=3)
    steps = sorted(press("n", f"{number} of 5,000") for number in range(2, 11))
    yield Figure("Going to its next file, p50", steps[4] * 1000, "ms", at_most=100)
    cockpit.close()


def queue(lab, agent):
    engine = lab.client()
    tasks = tuple(f"gate {number}" for number in range(TASKS))
    queueing = commands.Queue(commands.Open("coder", "."), tasks)
    yield Figure(
        f"Queueing {TASKS:,} tasks", seconds(lambda: engine.call(queueing)), "s", at_most=2
    )
    until(lambda: len(agent.prompts()) == 5)
    yield Figure("`cockpit digest` of those", seconds(lambda: lab.run("digest")), "s", at_most=2)
    cockpit = lab.terminal()
    cockpit.wait_for("996 waiting")

    def echo(count):
        cockpit.settle(0.1)
        return seconds(lambda: (cockpit.send("z"), cockpit.wait_for("z" * count)))

    cockpit.send("iz")
    echoes = sorted(map(echo, range(2, 11)))
    yield Figure("Key echo in the cockpit meanwhile, p50", echoes[4] * 1000, "ms", at_most=50)


def measure(scratch):
    with Lab(scratch) as lab:
        lab.repository()
        agent = lab.scripted("coder")
        yield from review(lab)
        yield from queue(lab, agent)
