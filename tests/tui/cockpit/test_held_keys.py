"""Holding `a` down, with the guard's real pauses and the repeat delays of real keyboards."""

import itertools
import time

import pytest

from cockpit_core.model.commands import Pending
from cockpit_tui.guard import Guard

DELAYS = (0.25, 0.5, 0.66)
REPEATS = (1, 2, 30)


def held(start, delay, repeats):
    return [start, *(start + delay + 0.03 * n for n in range(repeats))]


@pytest.fixture
def hold():
    """Holds `a` from `offset` seconds after the request appeared, each time on a later past day."""
    days = itertools.count(-1000)

    def play(cockpit, offset, delay, repeats):
        sight, appeared = cockpit.app.cockpit.sights.request, time.monotonic() + next(days) * 86400
        cockpit.until(lambda: sight.since(cockpit.main.request_in_sight()))
        sight.reached_the_screen(appeared)
        cockpit.press_at("a", held(appeared + offset, delay, repeats))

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

    hold(cockpit, 5, 0.5, 30)  # the same hold on a request that has been read is one press
    cockpit.sees("$ two")
    assert len(bench.coder.answers()) == 1


def test_with_the_repeat_delay_given_no_hold_decides_and_a_press_says_that_it_waits(
    bench_with_full_pauses, hold
):
    bench = bench_with_full_pauses
    bench.lab.configure("[keyboard]\nrepeat_delay_ms = 660\n")
    bench.start("ask one; ask two")
    cockpit = bench.cockpit((80, 24))
    for delay, repeats in itertools.product(DELAYS, REPEATS):
        hold(cockpit, 5, delay, repeats)
        cockpit.sees("a did not count")
    assert [request.call.command for request in bench.engine.call(Pending())] == ["one"]

    said, say = [], cockpit.main.footer.say
    cockpit.main.footer.say = lambda message, tone: (said.append(message), say(message, tone))
    cockpit.press("a")
    assert said[0].startswith("About to approve once: one")
    cockpit.sees("$ two", "Approved once: one")


def test_a_slow_keyboards_only_repeat_is_not_taken_for_a_new_press():
    guard = Guard(repeat_delay=1)
    for at in held(5, 1, 1):
        assert not guard.counts(at)
        guard.key(at, typing=True)
        guard.press(at, 0)
    assert not guard.counts(99)
