"""`cockpit hosts`, and the `[hosts]` tables that it writes."""

import pytest

from cockpit_core.client import ways_in
from cockpit_core.client.bridge import MARK
from cockpit_core.config.source import ConfigSource
from cockpit_core.engine import clock
from cockpit_core.engine.hosts.names import Names
from cockpit_core.model.commands import HandOver
from cockpit_core.model.errors import CockpitError
from cockpit_core.model.hosts import Host
from cockpit_core.model.requests import Question
from cockpit_core.model.sessions import SessionDetail
from tests.support.lab import until
from tests.support.scripted import write_program


def test_a_host_is_added_listed_checked_and_removed(machines):
    lab, box = machines.near, machines.add("box")
    lab.configure("# my own words")
    done = lab.run("hosts", "add", "dev", "--command", box.way, "--project", box.project)
    assert "dev is connected" in done.stdout, done.stderr
    assert "# my own words" in (lab.home / "config.toml").read_text()
    assert str(box.project) in lab.run("run", "coder", "--host", "dev", "config").stdout
    assert lab.run("hosts", "list").stdout.splitlines()[1].split()[:2] == ["dev", "connected"]
    assert "dev: version" in lab.run("doctor").stdout

    assert lab.run("hosts", "remove", "dev").returncode == 0
    assert machines.data("hosts") == machines.data("ls") == []
    until(lambda: not box.bridges())
    assert box.coder.running()


def test_nothing_is_saved_for_a_host_that_is_not_ready(machines):
    lab, box = machines.near, machines.add("box")
    lab.configure()
    add = ("hosts", "add", "dev", "--command", box.way)
    assert "has no directory /no/such" in lab.run(*add, "--project", "/no/such").stderr
    (box.user_home / ".profile").unlink()
    declined = lab.run(*add, input="n\n")
    assert "Install" in declined.stderr and declined.returncode == 1
    box.cut()
    assert "No route" in lab.run(*add).stderr
    assert machines.data("hosts") == []


@pytest.mark.parametrize(
    ("says", "advice"),
    [
        (f'{MARK.decode()}{{"protocol": 1, "version": "0.1"}}', "Upgrade Subagent Cockpit on box"),
        (f'{MARK.decode()}{{"protocol": 99, "version": "9"}}', "Cockpit on this machine"),
        ("Error: No such command 'link'.", "Upgrade Subagent Cockpit on box"),
    ],
)
def test_a_version_that_does_not_fit_says_what_to_upgrade(machines, says, advice):
    box = machines.add("box")
    write_program(box.bin / "cockpit", f"cat <<'END'\n\n{says}\nEND")
    until(lambda: advice in machines.data("hosts")[0]["trouble"])


def test_a_host_that_is_this_very_engine_is_refused(machines):
    machines.tables["me"] = {"command": ["env", f"SUBAGENT_COCKPIT_HOME={machines.near.home}"]}
    (machines.near.user_home / ".profile").write_text(f"PATH='{machines.near.env['PATH']}'")
    machines.configure()
    until(lambda: "this very engine" in machines.data("hosts")[0]["trouble"])


@pytest.mark.parametrize(
    ("table", "complaint"),
    [
        ("[hosts.box]", "one way in"),
        ('[hosts.box]\nssh = "a"\ncommand = ["b"]', "one way in"),
        ('[hosts.box]\nssh = "-oProxyCommand=evil"', "destination"),
        ('[hosts.box]\nssh = "ssh -p 22 box"', "Options belong"),
        ('[hosts.local]\nssh = "a"', "means this machine"),
        ('[hosts.codex_1]\nssh = "a"', "small letters"),
        ('[hosts.box]\nssh = "a"\nprojects = { "src" = "/srv" }', "full paths"),
    ],
)
def test_a_faulty_table_is_named(tmp_path, table, complaint):
    (tmp_path / "config.toml").write_text(table)
    with pytest.raises(CockpitError, match=complaint):
        ConfigSource(tmp_path).current()


def test_a_folder_is_found_on_a_host_by_the_nearest_one_that_the_config_names():
    host = Host(name="box", ssh="box", projects={"/src": "~/code", "/src/app": "/srv/app"})
    assert host.there("/src/app/lib") == "/srv/app/lib"
    assert host.there("/src/apple") == "~/code/apple"
    assert host.there("/other") is None
    assert host.here("/home/ann/code/apple", "/home/ann") == "/src/apple"
    assert host.here("/srv/app/../../etc", "/home/ann") is None


def test_no_line_for_ssh_touches_host_keys_and_none_forwards_the_agent():
    host = Host(name="box", ssh="ann@box")
    lines = [ways_in.shell_on(host), ways_in.shell_on(host, may_ask=True)]
    for line in (*lines, ways_in.on_a_terminal(host, "true")):
        assert "-a" in line and not any("HostKey" in word or "KnownHosts" in word for word in line)


def test_one_machine_under_two_names_is_linked_once(machines, box):
    machines.tables["twin"] = machines.tables["box"]
    machines.configure()
    until(lambda: "the same engine as box" in machines.data("hosts")[1]["trouble"])


def test_what_a_host_says_is_put_in_this_machines_time_and_names():
    names = Names(Host(name="box", ssh="box"), set())
    names.set_clock(clock.now() - 3_600_000)
    asked = Question(id="qu_1", session=1, turn_id=1, at=5, tool_call_id="", message="", schema={})
    assert 3_600_000 < names.inward(asked).at < 3_700_000
    detail = names.inward(SessionDetail(key=1, warnings=("Run `cockpit answer qu_1`.",)))
    assert detail.warnings == ("On box: Run `cockpit answer box:qu_1`.",)
    assert names.outward(HandOver("box:a", "box:coder"), str) == HandOver("a", "coder")
