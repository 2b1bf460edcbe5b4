"""What becomes of a call, and of a caller, when the engine dies at the worst moment."""

import os
import shlex
import signal
import sys

import pytest

from cockpit_core.model import commands as c
from cockpit_core.model.errors import CockpitError
from tests.support.lab import COCKPIT, RELAY, until

DIE = "lambda *_, **__: os.kill(os.getpid(), 9)"
# A main agent whose relay is slow to reconnect, and which runs a command as soon as it is told to.
HOST = """
import signal, subprocess, sys
relay = subprocess.Popen(sys.argv[1], stdin=subprocess.PIPE, stdout=subprocess.PIPE, bufsize=0)
relay.stdin.write(b'{"jsonrpc": "2.0", "id": 1, "method": "ping"}\\n')
relay.stdout.readline()
relay.send_signal(signal.SIGSTOP)
input("ready")
code = subprocess.run(sys.argv[2], shell=True).returncode
relay.kill()
sys.exit(code)
"""


def start_engine_with(lab, module, change):
    """The keeper starts the next one without it."""
    code = (
        f"import os, runpy, cockpit_core.engine.{module} as it; it.{change}; "
        "runpy.run_module('cockpit_core.daemon', run_name='__main__')"
    )
    assert lab.execute(sys.executable, "-c", code, lab.home).stdout == ""


def test_a_list_that_was_stored_and_not_confirmed_is_queued_once(lab):
    lab.repository()
    lab.scripted("coder")
    start_engine_with(lab, "summaries", f"Summaries.of_all = {DIE}")
    client = lab.client()
    made = client.call(c.Queue(c.Open("coder", "."), ("say one", "say two")))
    assert [row.title for row in made] == ["say one", "say two"]
    assert len(client.call(c.Sessions())) == 2
    assert lab.engine_pid() != client.engine_pid


def test_a_close_that_was_cut_off_gives_its_result_and_leaves_no_process(lab):
    agent = lab.scripted("coder", on_caller_exit="close")
    caller = lab.caller()
    session = caller.call("open", subagent="coder", cwd=".", text="hang", wait=False)["session"]
    closing = caller.start("close", session=session)  # its agent is deaf, so this takes a second
    until(lambda: agent.received("session/cancel"))
    lab.kill_engine()
    assert session in str(closing.result())
    until(lambda: not agent.running())


def test_a_call_that_cannot_be_repeated_says_that_it_may_have_taken_effect(lab):
    agent = lab.scripted("coder")
    start_engine_with(lab, "history", f"History.prompts = {DIE}")
    client = lab.client()
    session = client.call(c.Open("coder", ".", text="say one")).turn.session
    with pytest.raises(CockpitError, match="Check whether the action took effect"):
        client.call(c.HandOver(session, "coder"))
    assert client.call(c.Prompt(session, "say two")).outcome == "done"
    assert len(agent.launches()) == 1


def test_the_sessions_of_a_caller_that_never_comes_back_are_closed(lab):
    agent, caller = lab.scripted("coder"), lab.caller()
    caller.call("open", subagent="coder", cwd=".", text="say one")
    os.kill(engine := lab.engine_pid(), signal.SIGSTOP)
    caller.relay().kill()
    os.kill(engine, signal.SIGKILL)
    until(lambda: not agent.running())
    assert [row.closed_reason for row in lab.client().call(c.Sessions())] == ["closed"]


def test_an_mcp_host_is_not_the_operator_while_its_relay_reconnects(lab):
    lab.scripted("coder", approver="operator")
    client = lab.client()
    asked = client.call(c.Open("coder", ".", text="ask")).turn
    line = shlex.join([str(COCKPIT), "approve", asked.request.id])
    host = lab.terminal(command=[sys.executable, "-c", HOST, RELAY, line], columns=250)
    host.wait_for("ready")
    lab.kill_engine()
    host.send("\r")
    assert host.wait_exit() == 1 and "an MCP host" in host.text()
    assert [each.id for each in client.call(c.Pending())] == [asked.request.id]
