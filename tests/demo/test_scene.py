"""`cockpit demo` on a terminal, and the demo agent as an ordinary adapter."""

import os
import signal

import pytest

from cockpit_core.demo import project
from cockpit_core.demo.stage import PACE_VARIABLE
from tests.policy.keys import decide, press
from tests.support.lab import until
from tests.support.terminal import ENTER

QUICK = {PACE_VARIABLE: "0"}


def leftovers(lab):
    return [*(lab.root / "tmp").iterdir(), *lab.home.iterdir(), *lab.processes()]


def test_a_newcomer_plays_the_whole_scene_as_the_operator_and_nothing_is_left(lab):
    terminal = lab.terminal("demo", env=QUICK | {"GIT_DIR": lab.project / "not-this"})
    terminal.wait_for("2 need you")
    assert "This is a demo" in terminal.text()
    [checkout] = (lab.root / "tmp").glob("*/shortlink")
    api, readme = checkout.parent / "home/worktrees/rate-limit/api.py", checkout / "README.md"
    assert api.read_text() == project.API

    decide(terminal, "a", "A covers any edit of api.py")
    terminal.wait_for("$ python -m unittest")
    assert api.read_text() == project.LIMITED_API
    decide(terminal, "A", "$ python -m unittest")
    decide(terminal, "a", "+ import math")
    terminal.wait_for("All 5 tests pass")
    assert "approved by operator" in terminal.output.decode(errors="replace")

    terminal.wait_for("How should the README")
    press(terminal, "o", lambda: "A short example" in terminal.text())
    decide(terminal, ENTER, "A short example")
    decide(terminal, "a", "+ ## Quick start")
    terminal.wait_until(lambda: "Quick start" in readme.read_text())
    terminal.send("j")
    terminal.wait_for("Looks good")
    assert "Bad link" not in api.read_text(), "the reviewer is read-only"

    terminal.send("kv")
    terminal.wait_for("all changes")
    terminal.send("cSay why")
    terminal.wait_for("Say why")
    terminal.send(ENTER)
    terminal.wait_for("1 comment to send")
    terminal.send("S")
    terminal.wait_for("Anything overall")
    terminal.send(ENTER)
    decide(terminal, "a", "+ # TODO: Say why")
    terminal.wait_for("I have read your comments")
    terminal.wait_for("L land")
    terminal.send("L")
    terminal.wait_for("It merges cleanly")
    terminal.send(ENTER + ENTER)
    decide(terminal, "y", "remove its worktree?")
    terminal.wait_until(lambda: not api.exists())
    assert "# TODO: Say why" in (checkout / "api.py").read_text()

    terminal.send("q")
    assert terminal.wait_exit() == 0
    assert "The demo is over" in terminal.text()
    assert not leftovers(lab) and not list(lab.project.iterdir())


@pytest.mark.parametrize("ending", ["hang-up", signal.SIGTERM, signal.SIGKILL])
def test_however_the_demo_ends_it_leaves_no_process_or_file(lab, ending):
    terminal = lab.terminal("demo", env=QUICK, columns=80, rows=24)
    terminal.wait_for("a approve")
    if ending == "hang-up":
        terminal.hang_up()
    else:
        os.kill(terminal.process.pid, ending)
    terminal.wait_exit()
    until(lambda: not leftovers(lab))


def test_a_demo_that_is_ended_as_it_starts_leaves_nothing_either(lab):
    terminal = lab.terminal("demo")
    until(lambda: list((lab.root / "tmp").glob("*/home")))
    os.kill(terminal.process.pid, signal.SIGTERM)
    terminal.wait_exit()
    until(lambda: not leftovers(lab))


def test_without_git_or_a_terminal_the_demo_says_what_it_needs(lab):
    piped = lab.run("demo")
    assert piped.returncode == 1 and "ssh -t" in piped.stderr
    terminal = lab.terminal("demo", env={"PATH": lab.bin})
    assert terminal.wait_exit() == 1
    assert "needs git" in terminal.text() and "Traceback" not in terminal.text()
    assert not leftovers(lab)


def test_the_demo_agent_serves_a_caller_as_an_adapter_and_is_revived(lab):
    lab.configure('[subagents.trial]\nadapter = "demo"\n')
    caller = lab.caller(env=QUICK)
    turn = caller.call("open", subagent="trial", cwd=str(lab.project), text="Fix the bug")
    session = turn["session"]
    approval = turn["approval"]["approval_id"]
    turn = caller.call("reject", session=session, approval_id=approval, reason="Not today")
    assert "> Not today" in turn["output"] and not list(lab.project.iterdir())
    caller.call("close", session=session)
    turn = caller.call("prompt", session=session, text="again")
    while turn["status"] == "approval_needed":
        turn = caller.call("approve", session=session, approval_id=turn["approval"]["approval_id"])
    assert "safe to delete" in (lab.project / "cockpit-demo-notes.md").read_text()
