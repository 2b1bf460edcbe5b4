"""The wait of a deciding key: holding it down, taking it back, and what changes meanwhile."""

import itertools
import re
import time

import pytest

from cockpit_core.model.commands import Approve, Cancel, Pending, Prompt
from cockpit_tui.guard import Guard
from tests.support.lab import script, until
from tests.support.terminal import ESCAPE

DELAYS = (0.25, 0.5, 0.66)
REPEATS = (1, 2, 30)


def held(start, delay, repeats):
    return [start, *(start + delay + 0.03 * n for n in range(repeats))]


@pytest.fixture
def hold():
    """Holds `a` from `offset` seconds after the request appeared, each time on a later past day."""
    days = itertools.count(-1000)

    def play(cockpit, offset, delay, repeats, key="a"):
        sight, appeared = cockpit.app.cockpit.sights.request, time.monotonic() + next(days) * 86400
        cockpit.until(lambda: sight.since(cockpit.main.request_in_sight()))
        sight.reached_the_screen(appeared)
        cockpit.press_at(key, held(appeared + offset, delay, repeats))

    return play


def test_a_hold_from_before_a_request_could_be_read_decides_nothing(bench_with_full_pauses, hold):
    bench = bench_with_full_pauses
    bench.start("ask one; ask two; ask three")
    cockpit = bench.cockpit((80, 24))
    for offset, delay, repeats in itertools.product((-0.6, -0.1, 0, 0.29), DELAYS, REPEATS):
        hold(cockpit, offset, delay, repeats)
        cockpit.sees("a did not count")
    assert not cockpit.app.actions.deciding.decided
    assert not bench.coder.answers()


@pytest.mark.parametrize("key", "aAwrRo")
def test_by_default_no_hold_decides(bench_with_full_pauses, hold, key):
    bench = bench_with_full_pauses
    bench.start("ask one")
    cockpit = bench.cockpit((80, 24))
    for delay, repeats in itertools.product(DELAYS, (1, 3)):
        hold(cockpit, 5, delay, repeats, key)
        cockpit.sees(f"{key} did not count")
    assert not cockpit.app.cockpit.dialog
    assert not cockpit.app.actions.deciding.decided


def test_the_setting_shortens_the_wait(bench_with_full_pauses, hold):
    bench = bench_with_full_pauses
    bench.lab.configure("[keyboard]\nrepeat_delay_ms = 250\n")
    bench.start("ask one; ask two")
    cockpit = bench.cockpit((80, 24))
    hold(cockpit, 5, 0.25, 30)
    cockpit.sees("a did not count", "$ one")
    hold(cockpit, 5, 0.31, 1)
    cockpit.sees("$ two")
    assert len(bench.coder.answers()) == 1


def test_on_a_terminal_with_no_settings_a_key_says_what_it_will_do_and_waits(bench):
    bench.start("; ".join(f"ask step-{number}" for number in range(20)))
    terminal = bench.terminal(columns=80, rows=24)
    terminal.wait_for("$ step-0")

    def is_taken_back(gap, following):
        """False where a loaded machine spoilt the timing, so that it is tried again."""
        terminal.pump(1)
        answered, pressed = len(bench.coder.answers()), time.monotonic()
        terminal.send("a")
        terminal.pump(gap)
        announced = f"About to approve once: step-{answered} · any key takes it" in terminal.text()
        terminal.send(following)
        in_time = time.monotonic() - pressed < gap + 0.1
        terminal.pump(1)
        if announced and in_time:
            terminal.wait_for("a did not count")
            assert len(bench.coder.answers()) == answered
        return announced and in_time

    until(lambda: is_taken_back(0.5, "aaaaaa"))  # held down
    until(lambda: is_taken_back(0.3, ESCAPE))

    answered, pressed = len(bench.coder.answers()), time.monotonic()
    terminal.send("a")
    terminal.wait_until(lambda: len(bench.coder.answers()) > answered)
    assert time.monotonic() - pressed >= 0.7


@pytest.fixture
def waiting(bench, monkeypatch):
    """Presses a key whose wait lasts until the test calls what this returns."""

    def press(cockpit, key):
        cockpit.pause_before(key)
        with monkeypatch.context() as patch:
            patch.setattr("cockpit_tui.guard.QUIET_AFTER", 600)
            cockpit.press(key)
        cockpit.sees("About to")
        return lambda: cockpit.app.call_from_thread(cockpit.app.countdown.advance, 1e12)

    return press


def test_each_key_says_what_it_is_about_to_do_and_anything_takes_it_back(bench, waiting):
    bench.start("ask one")
    cockpit = bench.cockpit()
    for key, intention, take_back in (
        ("a", "approve once: one", lambda: cockpit.press("escape")),
        ("A", "allow for the session: one", lambda: cockpit.press("down")),
        ("w", "ask for a pattern that always allows: one", lambda: cockpit.press("f5")),
        ("r", "reject: one", lambda: cockpit.press("pagedown")),
        ("R", "ask why you reject: one", lambda: cockpit.click("Sessions")),
        ("o", "list the choices for: one", lambda: cockpit.press("ctrl+l")),
        ("x", "cancel the turn of coder / task", lambda: cockpit.paste("text")),
    ):
        time_passes = waiting(cockpit, key)
        cockpit.sees(f"About to {intention}")
        take_back()
        cockpit.sees(f"{key} did not count: what came next took it back")
        time_passes()
    cockpit.press("escape")
    cockpit.command("delete")
    time_passes = waiting(cockpit, "y")
    cockpit.sees("About to delete")
    cockpit.press("left")
    time_passes()
    cockpit.sees("y did not count", "Delete coder / task?")
    assert not cockpit.app.actions.deciding.decided
    assert len(bench.engine.call(Pending())) == 1


def test_a_request_that_changes_during_the_wait_is_not_decided(bench, waiting):
    change = {"toolCallId": "c", "sessionUpdate": "tool_call_update", "rawInput": {"command": "rm"}}
    asking = {"toolCall": {"toolCallId": "c", "rawInput": {"command": "ls"}}}
    bench.start(script({"ask": asking, "background": True}, {"gate": "go"}, {"update": change}))
    cockpit = bench.cockpit()
    time_passes = waiting(cockpit, "a")
    bench.coder.release()
    cockpit.sees("$ rm", "a did not count: what it was about has changed")
    time_passes()
    assert not cockpit.app.actions.deciding.decided


def test_a_key_does_not_pass_to_the_next_request_or_the_next_turn(bench, waiting):
    session = bench.start("ask one; ask two")
    cockpit = bench.cockpit()
    time_passes = waiting(cockpit, "r")
    bench.engine.call(Approve(session, bench.engine.call(Pending())[0].id, wait=False))
    cockpit.sees("$ two", "r did not count", re.compile(r"was approved by the\s+operator"))
    time_passes()
    assert not cockpit.app.actions.deciding.decided

    time_passes = waiting(cockpit, "x")
    bench.engine.call(Cancel(session))
    cockpit.sees("x did not count", "none waiting")
    bench.engine.call(Prompt(session, "ask three", wait=False))
    cockpit.sees("$ three")
    time_passes()
    cockpit.decide("a")
    cockpit.sees("Approved once: three")


def test_a_request_that_arrives_during_the_wait_does_not_take_the_place_of_the_first(
    bench, waiting
):
    bench.start("ask one", "other")
    cockpit = bench.cockpit()
    cockpit.sees("$ one")
    selected = bench.start(title="selected")
    cockpit.sees("selected")
    cockpit.press("j")
    time_passes = waiting(cockpit, "a")
    bench.engine.call(Prompt(selected, "ask two", wait=False))
    cockpit.sees("1 of 2, for another session · coder / other", "About to approve once: one")
    time_passes()
    cockpit.sees("Approvals 1 of 1 · coder / selected", "Approved once: one")


def test_a_slow_keyboards_only_repeat_is_not_taken_for_a_new_press():
    guard = Guard(repeat_delay=1)
    for at in held(5, 1, 1):
        assert not guard.counts(at)
        guard.key(at, typing=True)
        guard.press(at, 0)
    assert not guard.counts(99)
