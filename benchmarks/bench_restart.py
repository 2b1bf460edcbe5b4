"""How long turns stand still when the engine is killed or restarted."""

import os
import re
import signal
import time

from benchmarks.figure import Figure
from cockpit_core.model import commands as c
from tests.support.lab import Lab, script, until

_TICK = 0.1


def pause(lab, client, sessions, end):
    """From the engine's end until a client has seen every turn say something that is newer."""

    def is_past(session):
        items = client.call(c.History(session, limit=1, newest=True)).items
        return any(
            float(at) > ended for at in re.findall(r"CLOCK: ([\d.]+)", items[-1].text[-100:])
        )

    engine, began = lab.engine_pid(), time.time()
    end(lab)
    until(lambda: lab.engine_pid() not in (None, engine))
    ended = time.time()
    for session in sessions:
        until(lambda session=session: is_past(session))
    return time.time() - began


def kill(lab):
    os.kill(lab.engine_pid(), signal.SIGKILL)


def restart(lab):
    assert "handed over" in lab.run("engine", "restart").stdout


def measure(scratch):
    ticking = script(*[{"clock": None}, {"sleep": _TICK}] * 3000)
    with Lab(scratch / "restart") as lab:
        lab.scripted("coder")
        client = lab.client()
        sessions = [client.call(c.Open("coder", ".")).turn.session for _ in range(100)]
        for session in sessions:
            client.call(c.Prompt(session, ticking, wait=False))
        for end, name in ((kill, "`kill -9`"), (restart, "`cockpit engine restart`")):
            worst = max(pause(lab, client, sessions, end) for _ in range(5))
            yield Figure(f"The pause of 100 turns at {name}, worst of 5", worst, "s", at_most=2)
        assert [row.state for row in client.call(c.Sessions())] == ["RUNNING"] * 100
