"""The manual's status line, service unit and MCP entry, run as they are written."""

import configparser
import json
import re
import shlex
import signal
import subprocess
from contextlib import contextmanager
from pathlib import Path

from tests.support.lab import COCKPIT, until
from tests.support.waiting import PATIENCE

PAGE = (Path(__file__).parents[2] / "docs/ssh.md").read_text()


def example(language):
    return re.search(rf"```{language}\n(.*?)```", PAGE, re.DOTALL)[1]


def test_the_status_line_starts_no_engine_and_then_counts(box):
    (box.lab.user_home / ".tmux.conf").write_text(example("tmux"))
    terminal = box.terminal("tmux new cat")
    terminal.wait_for("idle")
    assert box.lab.engine_pid() is None
    for text in ("ask one", "ask two", "gate"):
        box.start(text)
    terminal.wait_for("2 need you, 1 working")
    terminal.send("\x04")
    assert terminal.wait_exit() == 0


def test_the_unit_serves_logins_spares_agents_on_a_restart_and_ends_them_on_a_stop(box, agent):
    lab, unit = box.lab, configparser.ConfigParser(interpolation=None)
    unit.read_string(example("ini"))
    installed = lab.user_home / ".local/bin/cockpit"
    installed.parent.mkdir(parents=True)
    installed.symlink_to(COCKPIT)
    command = shlex.split(unit["Service"]["ExecStart"].replace("%h", str(lab.user_home)))
    bare = {name: lab.env[name] for name in ("HOME", "SUBAGENT_COCKPIT_HOME")}

    @contextmanager
    def service(ending):
        with subprocess.Popen(command, env=bare, stdin=subprocess.DEVNULL, cwd="/") as process:
            try:
                assert until(lab.engine_pid) == process.pid
                yield process
            finally:
                process.send_signal(ending)
            assert process.wait(PATIENCE) == 0, "Restart=on-failure would start it again"

    assert unit["Service"]["KillMode"] == "process"  # so systemd signals the engine and no other
    with service(signal.Signals[unit["Service"]["RestartKillSignal"]]):
        box.run("cockpit run coder 'gate; say Served.' --no-wait")
        agent.reached()
    with service(signal.SIGTERM) as second:
        assert "handed over 1 session" in box.run("cockpit engine restart").stdout
        assert lab.engine_pid() == second.pid
        agent.release()
        assert "Served." in box.run("cockpit wait").stdout
        assert len(agent.launches()) == len(agent.running()) == 1
    assert lab.keeper_pid() is None
    assert agent.running() == []


def test_the_mcp_entry_reaches_the_tools(box):
    (server,) = json.loads(example("json"))["mcpServers"].values()
    host, *words = server["args"]
    assert (server["command"], host) == ("ssh", "box")
    assert "open" in [tool["name"] for tool in box.lab.caller(*words, command=box.ssh()).tools()]
