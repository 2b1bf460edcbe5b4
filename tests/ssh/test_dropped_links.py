"""What is left when the connection goes: the work, the request and the draft, and no cockpit."""

import json
import re

import pytest

from tests.ssh.box import create, press_until
from tests.support.lab import ToolError, alive, until
from tests.support.terminal import ENTER, ESCAPE


def drop(box, link, terminal):
    (cockpit,) = box.cockpits()
    link.cut()
    assert terminal.wait_exit() == 255
    until(lambda: not alive(cockpit.pid), timeout=15)


def test_the_turn_the_approval_and_the_draft_outlive_two_dropped_connections(box, agent):
    link = box.link()
    first = box.terminal(link=link)
    create(first, "say Begun.; gate; say Meanwhile.; ask make deploy")
    agent.reached()
    first.wait_for("1 working")
    first.send("ihalf a thought")
    first.wait_for("half a thought")
    drop(box, link, first)

    second = box.terminal(link=link)
    for text in ("1 working", "Begun.", "half a thought"):
        second.wait_for(text)
    agent.release()
    second.wait_for("$ make deploy")
    second.send("i, and the rest")
    second.wait_for("half a thought, and the rest")
    drop(box, link, second)
    assert box.run("cockpit ls --summary").stdout == "1 needs you\n"

    third = box.terminal(link=link)
    for text in ("$ make deploy", "half a thought, and the rest"):
        third.wait_for(text)
    assert agent.answers() == []
    press_until(third, "a", agent.answers)
    third.wait_for("END-OF-TURN-1")
    assert "PERMISSION: allow" in third.text()
    assert len(agent.launches()) == len(agent.prompts()) == 1
    assert "session/cancel" not in agent.methods()


@pytest.mark.parametrize("work", ["say Begun.", "say Begun.; gate; flood 1000000 100"])
def test_a_cockpit_that_gets_no_hang_up_signal_still_exits(box, agent, work):
    box.start(work)
    link = box.link()
    # The signal goes to the session's leader, which here outlives it and passes nothing on.
    terminal = box.terminal("trap '' HUP; cockpit; true", link=link)
    terminal.wait_for("Begun.")
    agent.release()
    drop(box, link, terminal)
    assert not (box.lab.home / "cockpit-crash.log").exists()


def test_a_cockpit_behind_a_silent_link_holds_nothing_up_and_catches_up_later(box, agent):
    box.start("say Begun.; gate; flood 5000; ask make deploy")
    link = box.link()
    stalled = box.terminal(link=link)
    stalled.wait_for("Begun.")
    link.stall()
    agent.release()
    fresh = box.terminal()
    fresh.wait_for("$ make deploy")
    press_until(fresh, "a", agent.answers)
    fresh.wait_for("END-OF-TURN-1")
    link.resume()
    stalled.wait_for("END-OF-TURN-1")
    stalled.wait_gone("$ make deploy")


def test_two_cockpits_stay_in_step_each_with_its_own_selection(box, agent):
    box.start("say Said by the first.", "first", wait=True)
    box.start("say Said by the second.; gate; ask make deploy", "second")
    agent.reached()
    one, other = box.terminal(), box.terminal()
    for terminal in (one, other):
        terminal.wait_for("Said by the second.")
    one.send("k")
    one.wait_for("Said by the first.")
    one.send(f"isay Written at one.{ENTER}")
    one.wait_for("END-OF-TURN-2")
    one.send(ESCAPE)
    agent.release()
    for terminal in (one, other):
        terminal.wait_for("$ make deploy")
    assert "Said by the first." in one.text()
    assert "Said by the second." in other.text()
    press_until(other, "r", agent.answers)
    one.wait_for("rejected by the operator, elsewhere")
    other.wait_for("END-OF-TURN-1")
    other.send("k")
    other.wait_for("Written at one.")
    assert len(agent.answers()) == 1


def test_a_main_agent_on_a_laptop_delegates_and_its_turn_outlives_the_link(box, agent):
    lab, link = box.lab, box.link()
    lab.scripted("coder", on_caller_exit="finish")
    caller = lab.caller("cockpit mcp", command=box.ssh(link=link))
    with pytest.raises(ToolError, match=r"no directory '/Users/ann/app' on \S+, where the engine"):
        caller.call("open", subagent="coder", cwd="/Users/ann/app")
    opened = caller.call("open", subagent="coder", cwd=str(lab.project), text="say From afar.")
    assert "From afar." in json.dumps(opened)

    terminal = box.terminal()
    terminal.wait_for("From afar.")
    assert "as a script" not in terminal.text(), "the relay's sshd is not an MCP host"
    caller.call("prompt", session=opened["session"], text="gate; say Whole.", wait=False)
    agent.reached()
    relay = next(each for each in lab.processes() if each.cmdline()[-1:] == ["mcp"])
    link.cut()
    until(lambda: not alive(relay.pid))
    agent.release()
    terminal.wait_for(re.compile(r"Whole\.[\s\S]*END-OF-TURN-2"))
    assert "session/cancel" not in agent.methods()


def test_with_no_terminal_it_says_to_use_ssh_t(box):
    done = box.run("cockpit")
    assert (done.returncode, done.stdout) == (1, "")
    assert "ssh -t" in done.stderr
    assert box.lab.engine_pid() is None


def test_a_login_lands_in_the_scratch_home(box):
    assert box.run('echo "$HOME"; pwd').stdout.split() == [str(box.lab.user_home)] * 2
