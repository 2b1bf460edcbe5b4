"""The cockpit behind a tab: it shows everything, does nothing, and ends with its tab."""

import sys

import pytest

from cockpit_core.model.commands import Open
from cockpit_tui.keymap import ACTIONS, COMPOSER
from tests.support.lab import alive, until
from tests.support.scripted import write_program
from tests.support.waiting import PATIENCE
from tests.web.served import Tab, serving

WITH_ONE_TAB = (
    "from cockpit_web import tabs; tabs.MOST_TABS = 1; from cockpit_cli.entry import main; main()"
)


@pytest.fixture(scope="module")
def lab(shared_lab):
    shared_lab.scripted("coder")
    return shared_lab


def test_no_key_acts_opens_an_editor_or_runs_a_command(lab):
    ran = lab.root / "ran"
    for name in ("editor", "tmux", "xclip"):
        write_program(lab.bin / name, f"touch {ran}")
    agent = lab.agents["coder"]
    lab.client().call(Open("coder", str(lab.project), text="say Ready.; gate; ask rm", wait=False))
    env = {"EDITOR": "editor", "TMUX": "yes", "DISPLAY": ":9", "LANG": "C", "TERM": "linux"}
    with serving(lab, "--port", "0", env=env) as served, Tab(served) as tab:
        tab.wait_for("Ready.")
        assert "╭" in tab.text(), "the server's own terminal has no say in what a browser shows"
        agent.release()
        tab.wait_for("$ rm")
        heard = agent.received()
        acting = [each for each in ACTIONS if each.acts and each.keys and each.group != COMPOSER]
        for action in acting:
            tab.type(action.keys[0])
            tab.wait_for("This cockpit is read-only.")
            tab.type("y")
            tab.wait_for("Copied")
        tab.type("\x07\x1a")
        tab.wait_for("That needs a terminal")
        tab.type("\x1b[200~pasted\x1b[201~")
        tab.wait_for("This cockpit is read-only.")
        assert "$ rm" in tab.text()
        tab.type("q")
        assert "Detached" in tab.farewell.result(PATIENCE)
        until(lambda: not served.cockpits())
    assert agent.received() == heard
    assert not ran.exists()
    assert not (lab.home / "drafts").exists()


def test_bad_messages_are_passed_over_and_a_closed_tab_ends_its_cockpit(lab):
    with serving(lab, "--port", "0") as served:
        with Tab(served, size="width=-5&height=x") as tab:
            tab.wait_for("read-only")
            for junk in (
                "",
                "{",
                "[]",
                '["stdin", 7]',
                '["resize", {"width": [], "height": 1e99}]',
            ):
                tab.send(junk)
            tab.type("?")
            tab.wait_for("Show the conversation")
        until(lambda: not served.cockpits())


def test_a_tab_is_told_when_its_cockpit_dies_or_the_server_stops(lab):
    with serving(lab, "--port", "0") as served:
        with Tab(served) as tab:
            tab.wait_for("read-only")
            served.cockpits()[0].kill()
            assert "has ended" in tab.farewell.result(PATIENCE)
        with Tab(served) as tab:
            tab.wait_for("read-only")
            (cockpit,) = served.cockpits()
            served.process.terminate()
            assert "has stopped" in tab.farewell.result(PATIENCE)
        assert served.process.wait(PATIENCE) == 0
        assert not alive(cockpit.pid)


def test_a_tab_too_many_is_refused_and_a_killed_server_leaves_no_cockpit_behind(lab):
    command = (sys.executable, "-c", WITH_ONE_TAB)
    with serving(lab, "--port", "0", command=command) as served, Tab(served) as tab:
        tab.wait_for("read-only")
        with Tab(served) as another:
            assert "Close one of them" in another.farewell.result(PATIENCE)
        (cockpit,) = served.cockpits()
        served.process.kill()
        until(lambda: not alive(cockpit.pid))
