"""The panes in the installed cockpit, on a pty, fed by the real engine."""

import re
import signal

import pytest

from cockpit_core.model.commands import Delete, Open
from tests.support.lab import script
from tests.support.terminal import ENTER, PAGE_UP


@pytest.fixture
def start(shared_lab):
    """Runs a prompt in the only session, until its turn ends or asks."""
    shared_lab.scripted("coder")
    client, opened = shared_lab.client(), []

    def start(text, cwd=shared_lab.project):
        opened.append(client.call(Open("coder", str(cwd), text=text, title="work")).key)

    yield start
    for key in opened:
        client.call(Delete(f"#{key}", force=True))
    shared_lab.disconnect()


def test_an_agents_escape_sequences_never_reach_the_terminal(shared_lab, start):
    command = "echo one\recho two"
    start(
        script(
            {"say": "[/x] [/ \x1b"},
            {"say": "]0;stolen\x07 [a link](https://example.com) \x1b[9999C end"},
            {"plan": ["[/x] \x1b]0;stolen\x07"]},
            {"ask": {"toolCall": {"title": command, "rawInput": {"command": command}}}},
        )
    )
    terminal = shared_lab.terminal()
    terminal.wait_for(r"$ echo one\recho two")
    terminal.wait_for("[/x] [/  a link (https://example.com)  end")
    terminal.send("5")
    terminal.wait_for("session/request_permission")
    for sequence in b"\x1b]0;stolen", b"\x1b[9999C", b"\x1b]8;", b"one\recho":
        assert sequence not in terminal.output


def test_a_huge_line_and_a_huge_diff_are_reachable_with_the_keys_in_view(shared_lab, start):
    lines = "".join(f"line {n}\n" for n in range(50_000))
    diff = {"type": "diff", "path": "big.txt", "oldText": None, "newText": lines}
    call = {"title": "Write", "kind": "edit", "content": [diff]}
    start(script({"say": "x", "repeat": 5_000_000}, {"say": "after"}, {"ask": {"toolCall": call}}))
    terminal = shared_lab.terminal(columns=80, rows=24)
    terminal.wait_for(re.compile(r"↓ 49,99\d more lines"))
    terminal.wait_for("after")
    terminal.wait_for("a approve")
    terminal.send(ENTER)
    terminal.wait_for("line 10")
    terminal.send("G")
    terminal.wait_for("50000 + line 49999")
    terminal.wait_for("a approve")


def test_a_search_in_long_history_holds_its_place_through_a_resize(shared_lab, start):
    start("history 5000; flood 2000")
    terminal = shared_lab.terminal()
    terminal.wait_for("END-OF-TURN-1")
    terminal.send("/")
    terminal.wait_for("Search")
    terminal.send("item-1230" + ENTER)
    terminal.wait_for("Looking at item-1230")
    terminal.resize(20, 5)
    terminal.wait_for("? help")  # at the right edge, so the small layout has been drawn
    terminal.resize(120, 40)
    terminal.wait_for(re.compile("Tool calls.*Looking at item-1230", re.DOTALL))
    terminal.send(PAGE_UP)
    terminal.wait_for("Looking at item-1215")


def test_a_resize_that_is_undone_before_the_cockpit_looks_is_still_repainted(shared_lab, start):
    start("say still here")
    terminal = shared_lab.terminal()
    terminal.wait_for("still here")
    terminal.settle()
    terminal.process.send_signal(signal.SIGSTOP)
    terminal.resize(20, 5)
    terminal.resize(120, 40)
    terminal.process.send_signal(signal.SIGCONT)
    terminal.wait_for(re.compile("Tool calls.*END-OF-TURN", re.DOTALL))


def test_changes_show_what_a_shell_command_did_to_the_repository(shared_lab, start):
    repository = shared_lab.repository(shared_lab.root / "repository")
    start(script({"run": "sed -i.old s/Project/Renamed/ README.md", "ask": False}), repository)
    terminal = shared_lab.terminal()
    terminal.wait_for("END-OF-TURN-1")
    terminal.send("4")
    terminal.wait_for("M README.md  +1 -1")
    terminal.send(ENTER)
    terminal.wait_for("+ # Renamed")
