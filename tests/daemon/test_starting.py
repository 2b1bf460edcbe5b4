import json
import logging
import os
import shutil
import socket
import stat
import subprocess
import sys

import pytest

from cockpit_core.client import dial
from cockpit_core.client.home import KEEPING, PROTOCOL, log_path, socket_path
from cockpit_core.daemon import logs
from cockpit_core.model import commands as c
from tests.support.lab import COCKPIT, Lab, alive, until

pytestmark = pytest.mark.usefixtures("cold_starts")

CONNECT = """
import json, sys
from cockpit_core.client import dial
try:
    print(dial.connect(sys.argv[1], dial.hello("script") | json.loads(sys.argv[2]))[1]["pid"])
except dial.DialError as error:
    print(error)
"""


def connect(lab, **hello):
    return lab.execute(sys.executable, "-c", CONNECT, lab.home, json.dumps(hello)).stdout.strip()


def test_twenty_clients_starting_at_once_get_one_engine(lab):
    command = [sys.executable, "-c", CONNECT, lab.home, "{}"]
    clients = [subprocess.Popen(command, stdout=subprocess.PIPE, env=lab.env) for _ in range(20)]
    assert {int(client.communicate()[0]) for client in clients} == {lab.engine_pid()}
    assert lab.engine_log().count("is listening") == 1


def test_a_home_too_long_for_a_socket_works_with_almost_no_environment(tmp_path):
    with Lab(tmp_path / ("long folder é" * 10)) as lab:
        lab.scripted("coder")
        assert lab.run("run", "coder", "say hello").stdout.startswith("hello")
        assert len(lab.caller(env={"TMPDIR": None, "LANG": None}).call("sessions")["sessions"]) == 1
        assert lab.engine_log().count("is listening") == 1


def test_everything_is_private_whatever_the_umask_and_no_secret_is_written(lab):
    lab.scripted("coder", env={"TOKEN": "${SECRET}"})
    lab.home.chmod(0o777)
    command = ["sh", "-c", 'umask 0; exec "$@"', "sh", COCKPIT, "run", "coder", "say hello"]
    assert lab.execute(*command, env={"SECRET": "hunter2-sesame"}).returncode == 0
    assert lab.agents["coder"].launches()[0]["env"]["TOKEN"] == "hunter2-sesame"
    ours = [lab.home, *lab.home.glob("engine.*"), *lab.home.glob("cockpit.*")]
    assert len(ours) >= 7
    assert [path for path in ours if stat.S_IMODE(path.stat().st_mode) & 0o077] == []
    files = [path for path in lab.home.rglob("*") if path.is_file()]
    assert [path for path in files if b"hunter2-sesame" in path.read_bytes()] == []


def test_a_newer_client_replaces_an_engine_only_if_that_ends_no_session(lab):
    agent, client = lab.scripted("coder"), lab.client()
    session = client.call(c.Open("coder", ".")).turn.session
    assert int(connect(lab, version="99.0.0")) != client.engine_pid
    assert client.call(c.Prompt(session, "say on")).outcome == "done"
    assert len(agent.launches()) == 1

    client = lab.client()
    assert connect(lab, version="99.0.0", keeping=KEEPING + 1) == str(client.engine_pid)
    assert connect(lab, version="0.0.1") == str(client.engine_pid)
    for version in ("99.0.0", "0.0.1"):
        refusal = connect(lab, version=version, protocol=PROTOCOL + 1, keeping=KEEPING + 1)
        assert "cockpit engine restart" in refusal
    assert "MCP server again" in connect(lab, version="0.0.1", protocol=PROTOCOL - 1)
    client.call(c.Close(session))
    assert connect(lab, version="0.0.1") == str(client.engine_pid)

    with socket.socket(socket.AF_UNIX) as link:
        link.connect(socket_path(str(lab.home)))
        link.sendall(json.dumps({"protocol": PROTOCOL + 1, "version": "99.0.0"}).encode() + b"\n")
        assert json.loads(link.recv(4096))["retiring"]
    assert int(connect(lab)) != client.engine_pid
    until(lambda: not alive(client.engine_pid))


def test_status_and_stop_work_for_a_client_of_any_protocol(lab, monkeypatch):
    pid = lab.start_engine()
    monkeypatch.setattr("cockpit_core.client.home.PROTOCOL", PROTOCOL + 1)
    assert dial.status(str(lab.home))["pid"] == dial.stop(str(lab.home))["pid"] == pid
    assert dial.status(str(lab.home)) is None


def test_an_engine_that_nobody_uses_exits(lab):
    hasty = (
        "import runpy, cockpit_core.daemon.life as life; life.LINGER = 0; "
        "runpy.run_module('cockpit_core.daemon', run_name='__main__')"
    )
    lab.execute(sys.executable, "-c", hasty, lab.home)
    until(lambda: "no client and no open session" in lab.engine_log())
    until(lambda: not lab.processes())


def test_an_engine_whose_home_is_removed_ends_its_agents_and_exits(lab):
    agent, client = lab.scripted("coder"), lab.client()
    client.call(c.Open("coder", ".", text="spawn"))
    shutil.rmtree(lab.home)
    until(lambda: not lab.processes())
    assert len(agent.launches()) == 1


def test_the_log_rotates_and_keeps_two_files(tmp_path, monkeypatch):
    monkeypatch.setattr(logs, "LARGEST_LOG", 1000)
    log = logs.EngineLog(str(tmp_path), foreground=True)
    log._open()
    for number in range(200):
        log.emit(logging.makeLogRecord({"msg": f"line {number}"}))
    assert sorted(os.listdir(tmp_path)) == ["engine.log", "engine.log.1"]
    assert all(file.stat().st_size < 1200 for file in tmp_path.iterdir())
    assert (tmp_path / log_path(".")).read_text().endswith("line 199\n")


@pytest.mark.parametrize("command", ["ls", "mcp"])
def test_a_home_that_cannot_be_made_is_a_clear_error(lab, command):
    (lab.root / "file").touch()
    env = {"SUBAGENT_COCKPIT_HOME": lab.root / "file" / "home"}
    done = lab.run(command, env=env, input='{"jsonrpc":"2.0","id":1,"method":"ping"}\n')
    assert "Set SUBAGENT_COCKPIT_HOME" in done.stderr
    assert "Traceback" not in done.stderr
    assert command == "ls" or json.loads(done.stdout)["error"]["code"] == -32603
