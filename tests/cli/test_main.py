"""The command group, and the commands that need no engine."""

import json
import signal
import subprocess
import sys

from cockpit_cli.main import ENTRIES
from tests.support.lab import COCKPIT, until


def imported_by(lab, *arguments):
    done = lab.execute(sys.executable, "-X", "importtime", COCKPIT, *arguments)
    assert done.returncode == 0, done.stderr
    return done.stdout, {line.split("|")[-1].strip() for line in done.stderr.splitlines()}


def test_help_lists_every_command_and_imports_none(lab):
    printed, modules = imported_by(lab, "--help")
    assert all(f"\n  {name} " in printed for name in ENTRIES)
    ours = {module for module in modules if module.startswith("cockpit_cli.")}
    assert ours == {"cockpit_cli.entry", "cockpit_cli.main"}
    assert not modules & {"asyncio", "msgspec", "rich", "textual"}


def test_the_summary_and_the_status_start_no_engine(lab):
    printed, modules = imported_by(lab, "ls", "--summary")
    assert printed == "idle\n"
    assert not modules & {"click", "asyncio", "msgspec", "socket", "typing"}
    assert json.loads(lab.run("ls", "--summary", "--json").stdout)["working"] == 0
    assert json.loads(lab.run("engine", "status", "--json").stdout)["pid"] is None
    assert lab.run("engine", "stop").stdout == "No engine was running.\n"
    assert list(lab.home.iterdir()) == []


def test_ordinary_commands_load_nothing_slow_that_few_of_them_need(lab):
    modules = {ENTRIES[name].module for name in ("ls", "run", "show", "pending", "diff", "digest")}
    names = ", ".join(f"cockpit_cli.{module}" for module in modules)
    done = lab.execute(sys.executable, "-c", f"import sys, {names}; print(*sys.modules)")
    loaded = set(done.stdout.split())
    assert "cockpit_cli.turns" in loaded, done.stderr
    assert not loaded & {"dataclasses", "difflib", "hashlib", "tempfile", "tomllib", "rich"}


def test_with_no_terminal_the_cockpit_says_to_use_ssh_t(lab):
    done = lab.run()
    assert done.returncode == 1 and "ssh -t" in done.stderr


def test_a_mistyped_command_is_a_usage_error_with_a_suggestion(lab):
    done = lab.run("aprove")
    assert done.returncode == 2 and "Did you mean 'approve'?" in done.stderr


def test_a_home_that_cannot_be_used_is_a_message(lab):
    (lab.root / "file").touch()
    done = lab.run("ls", env={"SUBAGENT_COCKPIT_HOME": lab.root / "file" / "home"})
    assert done.returncode == 1 and "Cannot use" in done.stderr and "Traceback" not in done.stderr


def test_the_log_is_printed_from_its_end_as_plain_text(lab):
    (lab.home / "engine.log").write_bytes(b"one\ntwo \x1b[2J\xff\nthree\n")
    assert lab.run("engine", "log", "-n", "2").stdout == "two \ufffd\nthree\n"


def test_the_engine_runs_in_the_foreground_until_it_is_told_to_stop(lab):
    command = [COCKPIT, "engine", "run"]
    with subprocess.Popen(command, env=lab.env, start_new_session=True) as engine:
        try:
            assert until(lab.engine_pid) == engine.pid
            assert f"pid {engine.pid}" in lab.run("engine", "status").stdout
        finally:
            engine.send_signal(signal.SIGTERM)
    assert engine.returncode == 0
