"""Each way to install, from the last commit, run from outside the checkout. Needs a registry."""

import os
import subprocess
import sys
import zipfile
from pathlib import Path

import pytest

from cockpit_core import __version__
from cockpit_core.demo.stage import PACE_VARIABLE

ROOT = Path(__file__).parents[2]
# Taken before the scratch HOME is set, since pip and uv may find their registry through it.
INSTALLER_ENV = dict(os.environ)

pytestmark = pytest.mark.timeout(900)


def run(*command, **env):
    done = subprocess.run(
        list(map(str, command)), env=INSTALLER_ENV | env, capture_output=True, text=True, cwd=ROOT
    )
    assert done.returncode == 0, done.stderr
    return done.stdout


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


@pytest.mark.parametrize("source", ["wheel", "sdist", "git"])
def test_an_install_runs_the_demo_the_doctor_and_the_mcp_server(lab, uv, built, source):
    tools, commands = lab.root / "tools", lab.root / "installed"
    install = ["tool", "install", "--compile-bytecode", "--python", sys.executable]
    package = built.get(source, f"git+{ROOT.as_uri()}")
    run(*uv, *install, package, UV_TOOL_DIR=str(tools), UV_TOOL_BIN_DIR=str(commands))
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
    web = lab.execute(cockpit, "web")
    assert (web.returncode, "[web]" in web.stderr) == (1, True), "the extra is not installed"
