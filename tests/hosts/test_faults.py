"""Links that are cut or stall, and engines that restart, in the middle of the work."""

import signal

import pytest

from cockpit_core.model import commands
from cockpit_core.model.errors import CockpitError
from cockpit_core.model.sessions import CONNECTING
from tests.support.lab import COCKPIT, until


def test_a_dead_host_is_marked_holds_nothing_up_and_takes_no_decision_for_later(machines, box):
    lab = machines.near
    session = machines.start("box", "ask make")
    (request,) = machines.waiting()
    box.cut()
    machines.out_of_date("box")

    listed = lab.run("ls")
    assert "out of date" in listed.stdout and "box is out of date" in listed.stderr
    assert "1 host out of date" in lab.run("ls", "--summary").stdout
    assert request["id"] in lab.run("pending").stdout
    assert "box is out of date" in lab.run("search", "make").stderr
    assert "out of date" in lab.caller().call("sessions")["host_problem"]
    assert lab.run("doctor").returncode == 1
    assert lab.run("run", "coder", "say near").returncode == 0
    refused = lab.run("approve", request["id"])
    assert "Nothing was sent" in refused.stderr and "HOST_UNREACHABLE" in refused.stderr
    assert lab.run("wait", session, "--timeout", "0.1").returncode == 4

    box.mend()
    machines.connected()
    assert machines.waiting() == [request] and not box.coder.answers()
    assert lab.run("approve", request["id"]).returncode == 0


def test_a_decision_into_a_stalled_link_is_unsent_and_stays_so_when_the_link_goes_on(machines, box):
    session = machines.start("box", "ask make")
    (request,) = machines.waiting()
    client = machines.near.client()
    box.signal_bridges(signal.SIGSTOP)
    with pytest.raises(CockpitError, match="Nothing was sent"):
        client.call(commands.Approve(session, request["id"], wait=False))
    box.signal_bridges(signal.SIGCONT)
    machines.connected()
    assert machines.waiting() == [request] and not box.coder.answers()


@pytest.mark.parametrize("then", ["goes on", "is cut"])
def test_requests_that_are_sent_behind_a_push_in_flight_all_arrive(machines, box, then):
    steps = "; ".join(f"gate {n}; say {n}; &ask make{n}" for n in range(5))
    machines.start("box", f"{steps}; gate last")
    box.coder.reached("0")
    box.signal_bridges(signal.SIGSTOP)
    there = box.client()
    for number in range(5):
        box.coder.release(str(number))
        until(lambda: len(there.call(commands.Pending())) > number)  # noqa: B023
    if then == "is cut":
        box.signal_bridges(signal.SIGKILL)
    else:
        box.signal_bridges(signal.SIGCONT)
    machines.near.terminal().wait_for("5 need you")


def test_a_run_prints_each_word_once_across_a_cut_and_both_engines_deaths(machines, box):
    lab = machines.near
    text = "say one; gate a; say two; gate b; say three; gate c; say four"
    run = lab.terminal("run", "coder", "--host", "box", "--quiet", text, command=(COCKPIT,))
    run.wait_for("one")
    box.cut()
    run.wait_for("box is out of date")
    box.coder.release("a")
    box.coder.reached("b")
    box.mend()
    run.wait_for("two")
    box.kill_engine()
    box.coder.release("b")
    run.wait_for("three")
    lab.kill_engine()
    box.coder.release("c")
    assert run.wait_exit() == 0
    assert [run.text().count(word) for word in ("one", "two", "three", "four")] == [1, 1, 1, 1]
    assert len(box.coder.prompts()) == 1


@pytest.mark.parametrize("fault", ["cut", "far engine", "near engine"])
def test_a_blocking_call_gets_its_result_once_and_its_session_stays_open(machines, box, fault):
    lab = machines.near
    box.scripted("coder", on_caller_exit="close")
    caller = lab.caller()
    opening = caller.start("open", subagent="coder", cwd=str(lab.project), host="box", text="gate")
    box.coder.reached()
    if fault == "cut":
        box.signal_bridges(signal.SIGKILL)
    else:
        (box if fault == "far engine" else lab).kill_engine()
    box.coder.release()
    result = opening.result()
    assert (result["status"], result["outcome"]) == ("done", "done")
    assert caller.call("wait") == {"status": "done"}
    assert caller.call("status", session=result["session"])["state"] == "IDLE"
    assert len(box.coder.prompts()) == 1


def test_a_result_that_came_while_the_link_was_down_is_given_to_the_wait(machines, box):
    lab = machines.near
    caller = lab.caller()
    opening = {"subagent": "coder", "cwd": str(lab.project), "host": "box", "wait": False}
    session = caller.call("open", text="gate; say late", **opening)["session"]
    until(lambda: "1 working" in lab.run("ls", "--summary").stdout)
    waiting = caller.start("wait", timeout=120)
    until(lambda: caller.call("status", session=session)["waiting"])
    box.cut()
    box.coder.release()
    until(lambda: "working" not in box.run("ls", "--summary").stdout)
    box.mend()
    assert "late" in waiting.result()["output"]
    assert caller.call("wait") == {"status": "done"}


def test_a_link_does_not_undo_a_stop_but_a_new_session_does(machines, box):
    box.stop_engine()
    until(lambda: "was stopped" in machines.data("hosts")[0]["trouble"])
    assert machines.near.run("engine", "restart").returncode == 0
    until(lambda: machines.data("hosts")[0]["trouble"] != CONNECTING)
    assert "was stopped" in machines.data("hosts")[0]["trouble"]
    assert machines.near.run("doctor").returncode == 1 and box.engine_pid() is None
    assert machines.near.run("run", "coder", "--host", "box", "say hi").returncode == 0


def test_a_wait_does_not_say_done_while_a_host_has_never_been_heard_from(machines, box):
    machines.start("box", "gate")
    box.cut()
    machines.near.stop_engine()
    done = machines.near.run("wait")
    assert done.returncode == 1 and "a host may have more" in done.stderr


def test_removing_a_host_is_not_taken_for_the_deletion_of_its_sessions(machines, box):
    run = machines.near.terminal("run", "coder", "--host", "box", "say begun; gate")
    run.wait_for("begun")
    assert machines.near.run("hosts", "remove", "box").returncode == 0
    run.wait_for("box is no longer in the config")
