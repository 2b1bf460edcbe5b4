"""Checks, set-ups, reviews and queues go on under the next engine, and none runs twice."""

import os
import signal
import subprocess

import psutil
import pytest

from tests.support.lab import COCKPIT, alive, script, until
from tests.tasks.conftest import write


class Held:
    """A shell line that logs its starts, prints, and then waits to be released."""

    def __init__(self, lab, then="true", start="true"):
        self.log, self.gate = lab.root / "starts", lab.root / "gate"
        self.line = (
            f"{start}; echo before; echo $$ >>{self.log}; "
            f"until test -e {self.gate}; do sleep 0.02; done; echo after; {then}"
        )

    def starts(self):
        return self.log.read_text().split() if self.log.exists() else []

    def release(self):
        self.gate.touch()


def running(shop, *arguments):
    """A blocking `cockpit` command."""
    pipes = {"stdin": subprocess.DEVNULL, "stdout": subprocess.PIPE, "stderr": subprocess.STDOUT}
    command, lab = [COCKPIT, *arguments], shop.lab
    return subprocess.Popen(command, env=lab.env, cwd=lab.project, text=True, **pipes)


def test_a_check_runs_once_and_keeps_its_output_and_its_exit_code(shop):
    check = Held(shop.lab, then="exit 3", start="seq 200000")
    flags = ("--check", check.line, "--rounds", "1", "--no-wait")
    session = shop.task(write("a.txt"), flags=flags)["session"]
    until(check.starts)
    shop.lab.kill_engine()
    shop.run("engine", "restart")
    os.kill(engine := shop.lab.engine_pid(), signal.SIGSTOP)  # it ends with nobody reading
    shells = [
        each.pid for each in psutil.Process(shop.lab.keeper_pid()).children() if each.name() == "sh"
    ]
    assert shells
    check.release()
    until(lambda: not any(map(alive, shells)))
    os.kill(engine, signal.SIGKILL)

    found = shop.json("wait", session, code=1)["check"]
    assert (found["status"], found["ending"]) == ("failed", "exited with code 3")
    assert found["output"].endswith("199999\n200000\nbefore\nafter")
    assert len(check.starts()) == 1


def test_a_check_that_changed_files_before_a_restart_runs_again_on_those(shop):
    check = Held(shop.lab, start="echo tidy >a.txt")
    session = shop.task(write("a.txt"), flags=("--check", check.line, "--no-wait"))["session"]
    until(check.starts)
    shop.lab.kill_engine()
    check.release()
    assert shop.json("wait", session)["check"]["status"] == "passed"
    assert len(check.starts()) == 2


def test_a_check_that_loses_its_keeper_is_run_again_and_has_not_failed(shop):
    check = Held(shop.lab)
    session = shop.task(write("a.txt"), flags=("--check", check.line, "--no-wait"))["session"]
    until(check.starts)
    os.kill(shop.lab.keeper_pid(), signal.SIGKILL)
    until(lambda: len(check.starts()) == 2)
    check.release()
    assert shop.json("wait", session)["check"]["status"] == "passed"
    assert len(shop.coder.prompts()) == 1


def test_a_set_up_runs_once_and_the_blocked_run_gets_its_result(shop):
    set_up = Held(shop.lab)
    shop.project(f"setup = '{set_up.line}'")
    with running(shop, "run", "coder", "-w", "say ready") as run:
        until(set_up.starts)
        shop.lab.kill_engine()
        assert not shop.coder.prompts()
        set_up.release()
        assert "ready" in run.stdout.read()
    assert (run.returncode, len(set_up.starts()), len(shop.rows())) == (0, 1, 1)
    assert (shop.coder.prompts(), len(shop.coder.launches())) == (["say ready"], 1)


def test_a_reviewer_is_asked_once(shop):
    reviewer = shop.agent("reviewer", ["Review", {"gate": "go"}, {"say": "VERDICT: PASS"}])
    with running(shop, "run", "coder", "-w", "--review", "reviewer", script(write("a"))) as run:
        reviewer.reached()
        shop.lab.kill_engine()
        reviewer.release()
        printed = run.stdout.read()
    assert run.returncode == 0, printed
    assert len(reviewer.prompts()) == len(reviewer.launches()) == 1
    until(lambda: not reviewer.running())


def test_waiting_tasks_start_in_their_own_environment_with_no_client(shop):
    coder = shop.agent("coder", ["task", {"gate": "go"}])
    shop.run("queue", "coder", "-", "-p", "1", input="task 1\ntask 2\n", env={"MARK": "theirs"})
    coder.reached()
    shop.lab.kill_engine()
    coder.release()
    until(lambda: len(coder.prompts()) == 2)
    assert coder.prompts() == ["task 1", "task 2"]
    assert [launch["env"]["MARK"] for launch in coder.launches()] == ["theirs"] * 2


@pytest.mark.parametrize("killed", ["while it waits", "while it starts"])
def test_a_call_that_waits_for_room_opens_one_session(shop, killed):
    shop.lab.configure("[limits]\nworking = 1")
    slow = shop.lab.scripted("slow", variant={"before": {"new": "gate"}})
    shop.run("run", "coder", "gate", "--no-wait")
    opening = shop.lab.caller().start("open", subagent="slow", cwd=".", text="say mine")
    until(lambda: len(shop.rows()) == 2)
    if killed == "while it starts":
        shop.coder.release()
        slow.reached()
    shop.lab.kill_engine()
    shop.coder.release()
    slow.release()
    assert opening.result()["output"].startswith("mine")
    assert (len(shop.rows()), slow.prompts()) == (2, ["say mine"])
