"""macOS hides other processes' environments, and aborts what forks and does not exec."""

import shlex

import pytest

from tests.support.lab import COCKPIT, alive, script, until

LIKE_MACOS = """
import os, psutil

psutil.Process.environ = lambda self: {}
del os.fork
"""


@pytest.fixture(autouse=True)
def _like_macos(lab):
    (lab.root / "sitecustomize.py").write_text(LIKE_MACOS)
    lab.env["PYTHONPATH"] = str(lab.root)


def test_a_subagent_is_known_without_its_variable_also_after_a_restart(lab):
    lab.scripted(approvals="agent")
    line = f"env -u SUBAGENT_COCKPIT_AGENT {shlex.quote(str(COCKPIT))} run coder hi --json > said"
    prompt, caller = script({"run": line, "ask": False}), lab.caller()
    session = caller.call("open", subagent="coder", cwd=".")["session"]
    for _ in range(2):
        caller.call("prompt", session=session, text=prompt)
        assert "RECURSION_DENIED" in (lab.project / "said").read_text()
        assert lab.run("engine", "restart").returncode == 0


def test_a_cancel_ends_the_turns_command_and_spares_the_agent(lab):
    agent, caller = lab.scripted(adapter="claude"), lab.caller()
    text = script({"spawn": 300, "detach": True}, {"gate": "go"})
    session = caller.call("open", subagent="coder", cwd=".", text=text, wait=False)["session"]
    agent.reached()
    (command,) = (p.pid for p in lab.processes() if p.ppid() in agent.running())
    caller.call("cancel", session=session)
    until(lambda: not alive(command))
    assert len(agent.running()) == 1
