"""`cockpit subagents`, `setup` and `doctor`, as installed, on one engine."""

import json
import shutil
import tomllib

import pytest

from cockpit_cli.mcp_hosts import DECIDING_TOOLS, WORKING_TOOLS
from tests.support.lab import RELAY
from tests.support.scripted import write_program

# Does what npm would for each name@version, and notes how it was called.
NPM = r"""
echo "$@" >> "$HOME/npm.log"
for word; do case $word in @*@*)
    name=${word%@*}
    mkdir -p "$3/node_modules/$name" "$3/node_modules/.bin"
    echo "{\"version\": \"${word##*@}\"}" > "$3/node_modules/$name/package.json"
    printf '#!/bin/sh\nexec "$CODEX_PATH"\n' > "$3/node_modules/.bin/${name##*/}"
    chmod +x "$3/node_modules/.bin/${name##*/}"
esac; done
"""


@pytest.fixture
def lab(shared_lab):
    """The module's lab, as a new user's machine again."""
    lab = shared_lab
    for folder in (lab.user_home, lab.bin, lab.project, lab.home / "adapters", lab.home / "roles"):
        shutil.rmtree(folder, ignore_errors=True)
        folder.mkdir()
    for name in ("config.toml", "setup.toml", "rules.toml", "router.toml"):
        (lab.home / name).unlink(missing_ok=True)
    return lab


def write(path, text):
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_text(text)
    return path


def codex_without_its_adapter(lab, node="v22.1.0", npm=NPM):
    lab.install("codex")
    (lab.bin / "codex-acp").unlink()
    write_program(lab.bin / "node", f"echo {node}")
    write_program(lab.bin / "npm", npm)


def doctor(lab, *names):
    done = lab.run("doctor", "--json", *names)
    report = json.loads(done.stdout)
    assert done.returncode == (0 if report["ok"] else 1)
    return {(one["subagent"], one["check"]): one for one in report["checks"]}


def test_the_list_shows_each_state_and_each_fault(lab):
    lab.configure(
        '[subagents.here]\nadapter = "demo"\nrole = "You are a helper. Help."\nalow = []\n'
        '[subagents.away]\nadapter = "pi"\n[subagents.bad]\napprover = "me"'
    )
    done = lab.run("subagents")
    assert [line.split() for line in done.stdout.splitlines()[1:]] == [
        ["here", "demo", "installed", "helper."],
        ["away", "pi", "not", "installed"],
        ["bad", "codex", "broken"],
    ]
    assert "line 8: subagents.bad.approver" in done.stderr
    assert 'line 4: subagents.here.alow: unknown key. Did you mean "allow"?' in done.stderr


def test_import_asks_first_and_is_safe_to_run_twice(lab):
    role = "---\nname: rev\ndescription: \x1b[2JReviews.\ntools: Read\n---\nBe strict."
    write(lab.project / ".claude/agents/rev.md", role)
    write(lab.project / ".claude/agents/README.md", "Not an agent.")
    unanswered = lab.run("subagents", "import")
    assert unanswered.returncode == 3
    assert "approvals: read-only" in unanswered.stdout
    assert "README.md: it has no front matter" in unanswered.stdout
    assert "\x1b" not in unanswered.stdout
    assert not list((lab.home / "roles").iterdir())
    assert "Added 1 subagent" in lab.run("subagents", "import", input="what\ny\n").stdout
    config = (lab.home / "config.toml").read_bytes()
    again = json.loads(lab.run("subagents", "import", "--yes", "--json").stdout)
    assert (again["applied"], again["present"]) == (False, ["rev"])
    assert (lab.home / "config.toml").read_bytes() == config
    listed = json.loads(lab.run("subagents", "--json").stdout)
    assert (listed[-1]["name"], listed[-1]["description"]) == ("rev", "Reviews.")


def test_importing_a_path_that_gives_nothing_fails(lab):
    done = lab.run("subagents", "import", "--yes", "typo.md")
    assert done.returncode == 1
    assert "typo.md: it cannot be read" in done.stdout


def test_setup_installs_the_pinned_adapter_once_and_doctor_then_passes(lab):
    codex_without_its_adapter(lab)
    assert "`cockpit setup`" in doctor(lab)["codex", "adapter"]["detail"]
    assert lab.run("setup", "--yes").returncode == 0
    assert "Already connected" in lab.run("setup", "--yes").stdout
    (call,) = (lab.user_home / "npm.log").read_text().splitlines()
    assert call.startswith(f"install --prefix {lab.home}/adapters --omit=optional @")
    assert "claude" not in call
    checks = doctor(lab)
    for step in ("program", "version", "adapter", "handshake"):
        assert checks["codex", step]["state"] == "ok"
    assert (checks["pi", "program"]["state"], checks[None, "host"]["state"]) == ("absent", "ok")
    assert not any(check["state"] == "failed" for check in checks.values())
    assert lab.agents["codex"].prompts() == []

    (manifest,) = (lab.home / "adapters").rglob("package.json")
    manifest.write_text('{"version": "0.0.1"}')
    lab.run("setup", "--yes")
    assert (lab.user_home / "npm.log").read_text().splitlines() == [call, call]


@pytest.mark.parametrize(
    ("tools", "message"),
    [
        ({"node": "v18.2.0"}, "is v18.2.0. Install Node 22"),
        ({"npm": "echo npm error ENOSPC; exit 1"}, "npm error ENOSPC"),
    ],
)
def test_a_failed_install_says_why_and_the_rest_is_still_set_up(lab, tools, message):
    codex_without_its_adapter(lab, **tools)
    done = lab.run("setup", "--yes")
    assert done.returncode == 1
    assert message in done.stderr
    assert str(RELAY) in (lab.user_home / ".codex/config.toml").read_text()


@pytest.mark.parametrize(("options", "answers"), [(["--dry-run"], ""), ([], "n\n\n\n\nn\n")])
def test_setup_shows_its_changes_and_makes_none_unbidden(lab, options, answers):
    codex_without_its_adapter(lab)
    done = lab.run("setup", *options, input=answers)
    assert done.returncode == 0
    assert "npm install --prefix" in done.stdout
    assert "+ mcp_servers.subagent-cockpit.tool_timeout_sec = 86400" in done.stdout
    assert list(lab.user_home.iterdir()) == []


def test_setup_connects_each_host_and_keeps_the_rest_of_its_file(lab):
    lab.configure('[subagents.a]\nenv.KEY = "${MY_KEY}"')
    mine = "# mine\nmodel = 'm'\n\n[model_providers.p]\nenv_key = 'P_KEY'  # why\n"
    codex = write(lab.user_home / ".codex/config.toml", mine)
    other = {"command": "x", "env": {"TOKEN": "s3cret"}}
    claude = write(lab.user_home / ".claude.json", json.dumps({"mcpServers": {"other": other}}))
    settings = write(lab.user_home / ".claude/settings.json", '{"permissions":{"allow":["Read"]}}')
    npx = {"command": "npx", "args": ["-y", "subagent-cockpit-mcp@latest"]}
    cursor = write(lab.user_home / ".cursor/mcp.json", json.dumps({"mcpServers": {"old": npx}}))
    done = lab.run("setup", "--yes", "--approver", "operator")
    assert done.returncode == 0, done.stderr
    assert "s3cret" not in done.stdout

    ours = {"command": str(RELAY), "env": {"SUBAGENT_COCKPIT_HOME": str(lab.home)}}
    assert json.loads(claude.read_text())["mcpServers"] == {
        "other": other,
        "subagent-cockpit": ours | {"type": "stdio", "timeout": 86400000},
    }
    rules = [f"mcp__subagent-cockpit__{tool}" for tool in WORKING_TOOLS]
    assert json.loads(settings.read_text())["permissions"]["allow"] == ["Read", *rules]
    assert json.loads(cursor.read_text())["mcpServers"] == {"old": ours | {"args": []}}
    assert mine in codex.read_text()
    server = tomllib.loads(codex.read_text())["mcp_servers"]["subagent-cockpit"]
    assert set(server["tools"]) == set(WORKING_TOOLS)
    assert {"MY_KEY", "P_KEY", "SSH_AUTH_SOCK"} <= set(server["env_vars"])
    assert tomllib.loads((lab.home / "setup.toml").read_text()) == {"approver": "operator"}


def test_the_deciding_tools_need_a_yes_of_their_own(lab):
    assert lab.run("setup", "codex", input="\ny\ny\ny\n").returncode == 0
    servers = tomllib.loads((lab.user_home / ".codex/config.toml").read_text())["mcp_servers"]
    served = {tool["name"] for tool in lab.caller().tools()}
    assert set(servers["subagent-cockpit"]["tools"]) == served == {*WORKING_TOOLS, *DECIDING_TOOLS}


def test_a_broken_host_file_is_left_alone_and_the_other_host_is_connected(lab):
    broken = write(lab.user_home / ".claude.json", '{\n"a": oops}')
    done = lab.run("setup", "claude", "cursor", "--yes")
    assert done.returncode == 1
    assert ".claude.json, line 2" in done.stderr
    assert broken.read_text() == '{\n"a": oops}'
    assert (lab.user_home / ".cursor/mcp.json").exists()


def test_setup_does_not_pretend_that_an_overruled_approver_holds(lab):
    lab.configure('approver = "either"')
    done = lab.run("setup", "--yes", "--approver", "operator")
    assert done.returncode == 1
    assert "config.toml wins" in done.stderr


def test_doctor_gives_the_fix_for_each_failure(lab):
    lab.install("grok", variant={"before": {"new": "fail -32000"}})
    lab.install("opencode", variant={"version": "0.0.1"})
    lab.configure(
        'subagents.out = {adapter = "grok"}\nsubagents.old = {adapter = "opencode"}\n'
        'subagents.gone = {adapter = "pi"}\nsubagents.typo = {profile = "none"}\n'
        'subagents.bad = {deny = ["rm"]}\nkeys.aprove = "y"'
    )
    write(lab.home / "rules.toml", "deny = 1")
    stale = {"mcpServers": {"subagent-cockpit": {"command": "/no/such/relay"}}}
    write(lab.user_home / ".claude.json", json.dumps(stale))
    checks = doctor(lab)
    fixes = {
        ("out", "login"): "grok login",
        ("old", "version"): "0.0.1",
        ("gone", "program"): "npm install",
        ("typo", "config"): "no profile",
        ("bad", "config"): "line 5",
        (None, "rules"): "rules.toml, line 1",
        (None, "keys"): "aprove",
        (None, "host"): "cockpit setup claude",
    }
    for key, fix in fixes.items():
        assert checks[key]["state"] == "failed"
        assert fix in checks[key]["detail"]


@pytest.mark.parametrize(
    ("servers", "state", "words"),
    [
        ('servers.docs = {command = "true"}', "ok", "1 server"),
        ('servers.docs = {command = "${NEVER_SET}"}', "warning", "NEVER_SET is not set"),
        ('servers.docs = {command = "true", enabled = false}', "warning", '"docs", which a has'),
        ("[servers.docs", "failed", "router.toml, line 1"),
    ],
)
def test_doctor_checks_the_servers_that_subagents_rely_on(lab, servers, state, words):
    lab.configure('subagents.a = {mcp_servers = ["docs"]}')
    write(lab.home / "router.toml", servers)
    found = doctor(lab)[None, "router"]
    assert found["state"] == state
    assert words in found["detail"]


def test_doctor_notices_a_host_that_uses_another_home_and_setup_mends_it(lab):
    entry = {"mcpServers": {"subagent-cockpit": {"command": str(RELAY)}}}
    write(lab.user_home / ".cursor/mcp.json", json.dumps(entry))
    assert "do not show here" in doctor(lab)[None, "host"]["detail"]
    lab.run("setup", "--yes")
    assert doctor(lab)[None, "host"]["state"] == "ok"


def test_doctor_reports_a_broken_config_and_a_machine_with_no_agent(lab):
    done = lab.run("doctor")
    assert done.returncode == 1
    assert "No agent is installed" in done.stdout
    lab.configure("[subagents.a]\nadapter = codex")
    assert "line 2" in doctor(lab)[None, "config"]["detail"]


def test_an_unset_variable_is_an_error_and_a_dying_agent_repeats_no_credential(lab):
    program = lab.bin / "dies"
    write_program(program, 'echo "bad login: $API_KEY $*" >&2; exit 3')
    lab.configure(
        f'[subagents.a]\nadapter = "acp"\npath = "{program}"\nargs = ["--token", "hunter2"]\n'
        'env.API_KEY = "${WORK_KEY}"'
    )
    done = lab.run("run", "a", "hello")
    assert done.returncode and "needs WORK_KEY" in done.stderr
    done = lab.run("run", "a", "hello", env={"WORK_KEY": "hunter3"})
    assert "bad login: *** --token ***" in done.stderr


def test_setup_shows_the_command_line_that_it_replaces_without_its_credentials(lab):
    entry = {"command": "npx", "args": ["subagent-cockpit-mcp", "--key", "hunter2"]}
    (lab.user_home / ".claude.json").write_text(json.dumps({"mcpServers": {"mine": entry}}))
    shown = lab.run("setup", "claude", "--dry-run").stdout
    assert '["subagent-cockpit-mcp", "--key", "***"]' in shown
