"""A link that is slow or stalls: the screen keeps up, and keys mean what they meant."""

import pytest

from tests.ssh.box import press_until
from tests.ssh.link import SLOW
from tests.support.terminal import ENTER

THIN = {"bits_per_second": 100_000, "round_trip": 0.15}  # far less than a stream would take


@pytest.mark.parametrize("outage", [0, 12])
def test_a_thin_link_gets_fewer_frames_and_no_queue_even_after_an_outage(box, agent, outage):
    box.start("say Begun.; gate; flood 1000000 400")
    link = box.link(**THIN)
    terminal = box.terminal(link=link)
    terminal.wait_for("Begun.")
    terminal.settle()
    if outage:
        link.stall()
    agent.release()
    terminal.pump(outage)
    link.resume()
    received = link.received
    terminal.wait_until(lambda: link.received > received + 50_000)
    assert link.worst_backlog < 2, "seconds of drawing were waiting for the link"
    press_until(terminal, "x", lambda: "session/cancel" in agent.methods())
    terminal.wait_for("END-OF-TURN-1")


def test_bunched_keys_approve_nothing_and_a_key_on_its_own_still_does(box, agent):
    box.start("ask make deploy")
    link = box.link(**SLOW)
    terminal = box.terminal(link=link)
    terminal.wait_for("$ make deploy")
    for typed in ("aa", "an", "ga"):
        link.stall()
        for key in typed:  # far enough apart that each would count, if it came when it was typed
            terminal.send(key)
            terminal.pump(0.8)
        link.resume()
        terminal.wait_for("did not count")
        terminal.pump(1)
    assert agent.answers() == []

    link.stall()
    terminal.pump(0.8)
    terminal.send("ja")
    link.resume()
    terminal.wait_for("PERMISSION: allow")


def test_a_word_that_a_stall_cuts_after_its_first_letter_approves_nothing(box, agent):
    box.start("ask make deploy")
    link = box.link(**SLOW)
    terminal = box.terminal(link=link)
    terminal.wait_for("$ make deploy")
    terminal.pump(2)
    link.stall(after_next_key=True)
    terminal.send("a")
    terminal.wait_until(lambda: link.stalled)
    terminal.send("nd")
    terminal.pump(1)
    link.resume()
    terminal.wait_until(lambda: "did not count" in terminal.text() or agent.answers())
    assert agent.answers() == []


def test_a_key_that_the_link_held_up_does_not_decide_a_request_that_was_never_seen(box, agent):
    box.start("ask make test; ask make deploy")
    link = box.link(**SLOW)
    terminal = box.terminal(link=link)
    terminal.wait_for("$ make test")
    terminal.pump(1)
    link.stall()
    terminal.send("a")
    elsewhere = box.terminal()
    elsewhere.wait_for("$ make test")
    press_until(elsewhere, "a", agent.answers)
    elsewhere.wait_for("$ make deploy")
    elsewhere.pump(1)
    link.resume()
    terminal.wait_until(lambda: "did not count" in terminal.text() or len(agent.answers()) > 1)
    assert len(agent.answers()) == 1
    press_until(terminal, "a", lambda: len(agent.answers()) == 2)


def test_a_long_paste_arrives_whole_over_the_slow_link(box, agent):
    box.start("say Begun.", wait=True)
    terminal = box.terminal(link=box.link(**SLOW))
    terminal.wait_for("END-OF-TURN-1")
    lines = [f"a café, line {number}" for number in range(1000)]
    terminal.send("i")
    terminal.paste("\r".join(lines))
    terminal.wait_for("pasted 1,000 lines")
    terminal.send(ENTER)
    terminal.wait_until(lambda: len(agent.prompts()) == 2)
    assert agent.prompts()[1].endswith("\n".join(lines))
