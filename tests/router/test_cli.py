"""`cockpit router`, as typed."""

import json
import stat
import tomllib

import pytest

from cockpit_core.model.errors import CockpitError
from cockpit_core.model.router import AddServer, EnableServer, ImportServers, Logout, RemoveServer
from tests.router.rig import save


@pytest.fixture
def lab(lab):
    (lab.home / "router.toml").unlink(missing_ok=True)
    return lab


def router(lab, *arguments):
    done = lab.run("router", *arguments)
    assert done.returncode == 0, done.stderr
    return done.stdout


def saved(lab):
    return tomllib.loads((lab.home / "router.toml").read_text())["servers"]


def test_a_server_is_added_tried_listed_disabled_and_removed(lab, plain):
    notes = plain()
    options = ["-e", "KEY=hunter2", "--disabled-tools", "crash"]
    router(lab, "add", "notes", *options, "--", notes.entry["command"], *notes.entry["args"])
    assert saved(lab) == {
        "notes": notes.entry | {"env": {"KEY": "hunter2"}, "disabledTools": ["crash"]}
    }
    assert stat.S_IMODE((lab.home / "router.toml").stat().st_mode) == 0o600
    assert notes.pids() == []

    rows = [line.split()[:3] for line in router(lab, "tools", "notes").splitlines()]
    assert ["echo", "exposed", "yes"] in rows
    assert ["crash", "filtered", "Exit"] in rows
    name, state, *tools, size = router(lab, "list").splitlines()[1].split()[:6]
    assert (name, state, tools) == ("notes", "running", ["7", "of", "8"])
    assert int(size.replace(",", "")) > 1000

    router(lab, "disable", "notes")
    shown = router(lab, "get", "notes")
    assert shown.startswith("notes  disabled\n")
    assert 'env: {"KEY": "***"}' in shown
    router(lab, "remove", "notes")
    assert saved(lab) == {}


def test_import_saves_what_it_can_and_says_why_not_the_rest(lab, plain):
    notes = plain()
    save(lab, same={"command": "a"}, taken={"command": "mine"})
    servers = {
        "notes": notes.entry,
        "keyed": {"command": "x", "env": {"KEY": "${NEVER_SET}"}},
        "same": {"command": "a"},
        "taken": {"command": "theirs"},
        "cockpit": {"command": "subagent-cockpit-mcp"},
        "\x1b[2Jbroken": [],
    }
    (file := lab.project / "mcp.json").write_text(json.dumps({"mcpServers": servers}))
    lab.client().call(ImportServers(str(file), preview=True))
    assert list(saved(lab)) == ["same", "taken"]

    report = " ".join(router(lab, "import", "mcp.json").split())
    assert report.startswith(
        "added notes added keyed off for now: NEVER_SET is not set in the client's environment "
        "unchanged same skipped taken another server has this name; pass --replace to overwrite it "
        "skipped cockpit it is the cockpit itself"
    )
    assert "skipped broken" in report
    assert list(saved(lab)) == ["same", "taken", "notes", "keyed"]
    assert notes.pids() == []
    lab.client().call(ImportServers(str(file), replace=True))
    assert saved(lab)["taken"] == {"command": "theirs"}


@pytest.mark.parametrize(
    ("command", "reason"),
    [
        (AddServer("notes", {"command": "x"}), "already.*`cockpit router remove notes`"),
        (AddServer("me", {"command": "cockpit", "args": ["mcp"]}), "the cockpit itself"),
        (AddServer("", {"command": "x"}), "a name is"),
        (RemoveServer("nope"), "There are: notes"),
        (Logout("notes"), "has no login"),
        (ImportServers("/no/such.json"), "/no/such.json"),
    ],
)
def test_a_bad_command_changes_nothing(lab, command, reason):
    save(lab, notes={"command": "a"})
    with pytest.raises(CockpitError, match=reason):
        lab.client().call(command)
    assert saved(lab) == {"notes": {"command": "a"}}


def test_an_edit_keeps_what_it_does_not_understand_and_never_overwrites_a_broken_file(lab):
    save(lab, odd={"comand": "a"}, notes={"command": "a", "mine": 1, "enabled": False})
    lab.client().call(EnableServer("notes"))
    assert saved(lab) == {"odd": {"comand": "a"}, "notes": {"command": "a", "mine": 1}}
    (lab.home / "router.toml").write_text("[servers.half")
    done = lab.run("router", "add", "new", "x")
    assert (done.returncode, "router.toml, line 1" in done.stderr) == (1, True)
    assert (lab.home / "router.toml").read_text() == "[servers.half"


def test_an_option_of_the_servers_own_gets_a_hint_on_where_to_put_it(lab):
    done = lab.run("router", "add", "memory", "npx", "-y", "server-memory")
    assert done.returncode == 2
    assert "put `--` before the command" in done.stderr


def test_a_script_named_from_here_is_the_same_script_in_any_directory(lab):
    (script := lab.project / "server.py").touch()
    router(lab, "add", "a", "python", "server.py", ".")
    router(lab, "add", "b", "python", "server.py", "--cwd", ".")
    (lab.project / ".mcp.json").write_text('{"mcpServers": {"c": {"command": "./server.py"}}}')
    router(lab, "import", ".mcp.json")
    assert saved(lab) == {
        "a": {"command": "python", "args": [str(script), "."]},
        "b": {"command": "python", "args": ["server.py"], "cwd": str(lab.project)},
        "c": {"command": str(script)},
    }


def test_no_command_prints_a_credential(lab, web):
    save(lab, docs={"url": f"{web}/s/hunter2/mcp"}, gone={"command": "gone --key hunter2"})
    commands = [["list"], ["list", "--json"], ["get", "docs"], ["tools", "docs"], ["tools", "gone"]]
    for done in [*(lab.run("router", *words) for words in commands), lab.run("doctor")]:
        assert done.stdout + done.stderr and "hunter2" not in done.stdout + done.stderr
    assert "hunter2" not in lab.engine_log()


def test_import_names_the_servers_that_claude_code_keeps_for_other_directories(lab):
    projects = {"/elsewhere": {"mcpServers": {"notes": {"command": "a"}}}}
    (lab.project / "claude.json").write_text(json.dumps({"projects": projects}))
    report = " ".join(router(lab, "import", "claude.json").split())
    assert report == "skipped notes it belongs to /elsewhere; to take it, run the import there"
    assert not (lab.home / "router.toml").exists()
