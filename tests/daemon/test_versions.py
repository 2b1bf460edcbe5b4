"""A client and an engine that speak different protocols never guess at each other."""

import sys

import pytest

from tests.support.lab import RpcError, until

EARLIER_ENGINE = (
    "import runpy, cockpit_core.client.home as home; home.PROTOCOL -= 1; "
    "runpy.run_module('cockpit_core.daemon', run_name='__main__')"
)
RESTART = "cockpit engine restart"


def test_every_face_says_to_restart_the_engine_and_a_restart_mends_it(lab):
    lab.execute(sys.executable, "-c", EARLIER_ENGINE, lab.home)
    until(lab.engine_pid)
    for command in ("ls", "pending", "doctor"):
        done = lab.run(command)
        assert done.returncode != 0
        assert RESTART in " ".join((done.stdout + done.stderr).split())
    with pytest.raises(RpcError, match=RESTART):
        lab.caller(protocol=None).send("tools/list").raw()
    terminal = lab.terminal(columns=200)
    terminal.wait_for(RESTART)

    assert lab.run("engine", "restart").returncode == 0
    assert lab.run("ls").returncode == 0
    terminal.wait_for("no sessions yet")
