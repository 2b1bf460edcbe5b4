"""Each way to install, from the last commit, run from outside the checkout. Needs a registry."""

import json
import os
import re
import shlex
import subprocess
import sys
import zipfile
from pathlib import Path

import pytest

from cockpit_core import __version__
from cockpit_core.client import dial
from cockpit_core.client.home import PROTOCOL
from cockpit_core.demo.stage import PACE_VARIABLE
from tests.support.lab import SH_PYTHON
from tests.support.machines import Machines
from tests.support.scripted import write_program
from tests.web.served import serving

ROOT = Path(__file__).parents[2]
# Taken before the scratch HOME is set, since pip and uv may find their registry through it.
INSTALLER_ENV = dict(os.environ)
RELEASE_0_4 = "affd3b39c3aee2a4dfd4ffcdee0ec1b8da638bca"

pytestmark = pytest.mark.timeout(900)


def run(*command, **env):
    done = subprocess.run(
        list(map(str, command)), env=INSTALLER_ENV | env, capture_output=True, text=True, cwd=ROOT
    )
    assert done.returncode == 0, done.stderr
    return done.stdout


def install(uv, package, tools, commands):
    command = ["tool", "install", "--force", "--compile-bytecode", "--python", sys.executable]
    run(*uv, *command, package, UV_TOOL_DIR=str(tools), UV_TOOL_BIN_DIR=str(commands))


@pytest.fixture(scope="module")
def uv(tmp_path_factory):
    folder = tmp_path_factory.mktemp("uv")
    run(sys.executable, "-m", "pip", "install", "--quiet", "--target", folder, "uv")
    return [folder / "bin" / "uv", "--quiet", "--cache-dir", folder / "cache"]


@pytest.fixture(scope="module")
def built(uv, tmp_path_factory):
    """The wheel is built from the sdist, so a file that either lacks is missed."""
    folder = tmp_path_factory.mktemp("dist")
    run(*uv, "build", "--python", sys.executable, "--out-dir", folder)
    return {"wheel": next(folder.glob("*.whl")), "sdist": next(folder.glob("*.tar.gz"))}


def test_the_wheel_holds_every_source_and_data_file_and_nothing_else(built):
    tracked = run("git", "ls-files", "core", "tui", "themes").split()
    moved = {"core": "", "tui": "", "themes": "cockpit_themes/"}
    expected = {moved[top] + rest for top, rest in (name.split("/", 1) for name in tracked)}
    with zipfile.ZipFile(built["wheel"]) as wheel:
        assert {name for name in wheel.namelist() if ".dist-info/" not in name} == expected
    assert {"cockpit_themes/dark.toml", "cockpit_core/agents/vendors/pi_extension.js"} < expected


# pipx installs with pip, which takes several times as long, so it gets only one source.
@pytest.mark.parametrize(
    ("installer", "source"), [("uv", "wheel"), ("uv", "sdist"), ("uv", "git"), ("pipx", "git")]
)
def test_an_install_runs_the_demo_the_mcp_server_the_page_the_sandbox_and_the_keeper(
    lab, uv, built, installer, source
):
    # Where they go by default: in the home, which a sandbox mostly hides.
    tools, commands = lab.user_home / ".local/share" / installer, lab.user_home / ".local/bin"
    package = built.get(source, f"git+{ROOT.as_uri()}")
    if installer == "uv":
        install(uv, package, tools, commands)
    else:
        places = {
            "PIPX_HOME": str(tools),
            "PIPX_BIN_DIR": str(commands),
            "PIPX_MAN_DIR": str(tools),
        }
        pipx = ["tool", "run", "--python", sys.executable, "pipx"]
        run(*uv, *pipx, "install", "--backend", "pip", package, **places)
    cockpit = commands / "cockpit"

    terminal = lab.terminal("demo", command=[cockpit], env={PACE_VARIABLE: "0"})
    terminal.wait_for("a approve")
    terminal.send("q")
    assert terminal.wait_exit() == 0

    lab.configure('[subagents.helper]\nadapter = "demo"')
    doctor = lab.execute(cockpit, "doctor")
    assert (doctor.returncode, "helper" in doctor.stdout) == (0, True), doctor.stdout
    caller = lab.caller(command=[commands / "subagent-cockpit-mcp"])
    assert len(caller.tools()) == 22
    assert caller.call("open", subagent="helper", cwd=".")["session"].startswith("demo_")
    assert __version__ in lab.execute(cockpit, "--version").stdout
    (engine,) = [p for p in lab.processes() if "cockpit_core.daemon" in p.cmdline()]
    assert Path(engine.cmdline()[0]).is_relative_to(tools)
    with serving(lab, command=[cockpit]) as served:
        page = served.reader().get("/")
        assert "Nothing waits for you" in page.body
        assert served.stranger().get("/static/any/icon-512.png").status == 200

    lab.repository()
    own = [str(lab.root / "agents/coder")]
    agent = lab.scripted("coder", approvals="auto", network=[], writable=own)
    steps = "gate; run touch made; run touch ~/outside"
    turn = caller.start("open", subagent="coder", cwd=".", text=steps)
    agent.reached()
    lab.kill_engine()
    agent.release()
    assert (turn.result()["outcome"], len(agent.launches())) == ("done", 1)
    assert (lab.project / "made").exists() and not (lab.user_home / "outside").exists()


def test_an_upgrade_from_one_wheel_to_the_next_goes_on_with_a_turn(lab, uv, built):
    tools, commands = lab.root / "tools", lab.root / "installed"
    cockpit, later = commands / "cockpit", "99.0.0"

    (lab.root / "next").mkdir()
    run("tar", "-xzf", built["sdist"], "-C", lab.root / "next")
    (source,) = (lab.root / "next").iterdir()
    for name, before, after in (
        ("__init__.py", __version__, later),
        ("client/home.py", f"PROTOCOL = {PROTOCOL}", f"PROTOCOL = {PROTOCOL + 1}"),
    ):
        file = source / "core/cockpit_core" / name
        file.write_text(file.read_text().replace(before, after))
    run(*uv, "build", "--wheel", "--python", sys.executable, "--out-dir", lab.root, source)

    install(uv, built["wheel"], tools, commands)
    agent, caller = lab.scripted("coder"), lab.caller(command=[commands / "subagent-cockpit-mcp"])
    steps = "say one-; gate; say two-; ask; say -three"
    opening = caller.start("open", subagent="coder", cwd=".", text=steps)
    agent.reached()
    before = dial.status(str(lab.home))
    install(uv, next(lab.root.glob("*.whl")), tools, commands)
    assert "coder" in lab.execute(cockpit, "ls").stdout  # a newer client, and nobody is asked
    after = dial.status(str(lab.home))
    assert (before["version"], after["version"]) == (__version__, later)
    assert before["keeper"] == after["keeper"]

    agent.release()
    asked = opening.result()
    lab.kill_engine()  # the earlier keeper starts the later engine
    assert dial.status(str(lab.home))["version"] == later
    request = {"session": asked["session"], "approval_id": asked["approval"]["approval_id"]}
    done = caller.call("approve", **request)
    assert (done["turn_id"], done["outcome"]) == (asked["turn_id"], "done")
    assert re.match(r"one-two-\s*PERMISSION: allow\s*-three", done["output"])
    assert (agent.prompts(), len(agent.launches())) == ([steps], 1)


def test_a_home_that_version_0_4_wrote_opens_whole(lab, uv, built):
    if subprocess.run(["git", "cat-file", "-e", RELEASE_0_4], cwd=ROOT).returncode:
        pytest.skip("this clone lacks the history")
    run("git", "archive", "--prefix=old/", "--output", lab.root / "old.tar.gz", RELEASE_0_4)
    tools, commands = lab.root / "tools", lab.root / "installed"

    def cockpit(*arguments, code=0):
        done = lab.execute(commands / "cockpit", *arguments)
        assert done.returncode == code, done.stderr
        return json.loads(done.stdout) if "--json" in arguments else done.stdout + done.stderr

    def contents():
        rows = {row["id"]: (row["name"], row["cwd"]) for row in cockpit("ls", "--all", "--json")}
        exports = [json.loads(cockpit("export", each, "--format", "json")) for each in finished]
        items = [[(i["id"], i["kind"], i["data"]) for i in each["items"]] for each in exports]
        audit = [(row["shown"], row["resolution"]) for row in cockpit("audit", "--json")]
        return rows, items, audit

    install(uv, lab.root / "old.tar.gz", tools, commands)
    lab.repository()
    agent = lab.scripted("coder", approvals="ask")
    asked = cockpit("run", "coder", "-w", "history 50; write made.txt", "--json", code=3)
    cockpit("approve", asked["request"]["id"])
    cockpit("wait", asked["session"])
    finished = [asked["session"], cockpit("run", "coder", "say hello", "--json")["session"]]
    working = cockpit("run", "coder", "say half; gate", "--no-wait", "--json")["session"]
    agent.reached()
    before = contents()

    install(uv, built["wheel"], tools, commands)
    assert "cockpit engine restart" in cockpit("ls", code=1)  # its sessions have no keeper
    assert "closed 3 sessions" in cockpit("engine", "restart")
    assert contents() == before
    assert "half" in cockpit("show", working)
    assert "again" in cockpit("prompt", working, "say again")
    cockpit("merge", asked["session"])
    assert (lab.project / "made.txt").exists()


def test_hosts_add_installs_this_version_on_a_host_that_lacks_it(uv, lab):
    with Machines(lab) as machines:
        box = machines.add("box")
        lab.configure()
        as_installer = shlex.join(f"{name}={value}" for name, value in INSTALLER_ENV.items())
        places = f"UV_TOOL_DIR={box.root}/tools UV_TOOL_BIN_DIR={box.user_home}/.local/bin"
        own_uv = f"{shlex.join(map(str, uv[:1] + uv[2:]))}"
        write_program(
            box.bin / "uv",
            f'exec env {as_installer} {places} UV_PYTHON={SH_PYTHON} {own_uv} "$@"',
        )
        (box.user_home / ".profile").write_text(f"PATH={box.bin}:/usr/bin:/bin")
        done = lab.run("hosts", "add", "box", "--command", box.way, input="y\n", timeout=600)
        assert "box is connected" in done.stdout, done.stderr
        assert "hello" in lab.run("run", "coder", "--host", "box", "say hello").stdout
        there = box.terminal(command=[box.user_home / ".local/bin/cockpit"])
        there.wait_for("END-OF-TURN")
