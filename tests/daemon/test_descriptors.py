"""An engine or a keeper that has run out of file descriptors says so, rests, and goes on."""

import socket
import sys
import time
from contextlib import ExitStack

import psutil
import pytest

from cockpit_core.client import dial
from cockpit_core.client.home import socket_path
from cockpit_core.model import commands as c
from cockpit_core.model.errors import CockpitError
from tests.support.lab import until

pytestmark = pytest.mark.skipif(sys.platform != "linux", reason="needs prlimit")


def leave_room(pid, descriptors):
    """Returns a function that lifts the limit again."""
    process = psutil.Process(pid)
    usual = process.rlimit(psutil.RLIMIT_NOFILE)
    process.rlimit(psutil.RLIMIT_NOFILE, (max(3, process.num_fds() + descriptors), usual[1]))
    return lambda: process.rlimit(psutil.RLIMIT_NOFILE, usual)


@pytest.fixture
def client(lab):
    lab.repository()
    lab.scripted("coder")
    client = lab.client()
    client.call(c.Open("coder", ".", text="say warm"))
    return client


def test_clients_past_the_limit_are_told_why_and_open_sessions_work_on(lab, client):
    asked = client.call(c.Open("coder", ".", text="ask")).turn
    leave_room(client.engine_pid, 40)
    with ExitStack() as links:
        with pytest.raises(dial.DialError, match="out of file descriptors"):
            for _ in range(40):
                links.enter_context(dial.connect(str(lab.home), dial.hello("observer"), False)[0])
        assert "ulimit -n" in lab.run("ls").stderr
        assert "out of file descriptors" in lab.run("engine", "status").stderr
        assert client.call(c.Approve(asked.session, asked.request.id)).outcome == "done"
    until(lambda: lab.run("ls").returncode == 0)


@pytest.mark.parametrize("room", [0, -1000], ids=["none free", "not even a spare"])
def test_it_neither_spins_nor_floods_its_log(lab, client, room):
    engine, logged = psutil.Process(client.engine_pid), len(lab.engine_log())
    lift = leave_room(engine.pid, room)
    with ExitStack() as links:
        for _ in range(50):
            links.enter_context(socket.socket(socket.AF_UNIX)).connect(socket_path(str(lab.home)))
        until(lambda: "out of file descriptors" in lab.engine_log())
        before = sum(engine.cpu_times()[:2])
        time.sleep(1.5)  # what is measured is that nothing happens
        assert sum(engine.cpu_times()[:2]) - before < 0.5
        assert len(lab.engine_log()) - logged < 5000
    lift()
    assert lab.run("run", "coder", "say back").stdout.startswith("back")


@pytest.mark.parametrize("short", ["engine", "keeper"])
def test_a_session_that_cannot_start_blames_the_descriptors(lab, client, short):
    lab.scripted("reviewer")
    lift = leave_room(lab.keeper_pid() if short == "keeper" else client.engine_pid, -1000)
    with pytest.raises(CockpitError, match="out of file descriptors") as refusal:
        client.call(c.Open("reviewer", ".", text="say no", worktree=True))
    assert refusal.value.code == "LIMIT_EXCEEDED" and "`path`" not in refusal.value.message
    lift()
    assert client.call(c.Open("reviewer", ".", text="say yes")).turn.output.startswith("yes")
    until(lambda: not dial.status(str(lab.home))["problems"])
