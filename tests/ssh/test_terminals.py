"""Keys, paste, copy, bell and title, through sshd, in each kind of terminal."""

import base64
import re
from typing import NamedTuple

import pytest

from tests.ssh.box import press_until
from tests.ssh.programs import program
from tests.support.terminal import DOWN, ENTER, ESCAPE, UP

OSC = re.compile(rb"\x1b\][^\x07\x1b]*(?:\x07|\x1b\\)")
TRUE_COLOUR = re.compile(rb"\x1b\[[\d;]*[34]8;2;")
MANY_COLOURS = re.compile(rb"\x1b\[[\d;]*[34]8;5;")


class Kind(NamedTuple):
    term: str
    command: str = "cockpit"
    colours: int = 256
    ascii_only: bool = False
    has_osc: bool = True


KINDS = {
    "xterm-256color": Kind("xterm-256color"),
    "tmux": Kind("xterm-256color", "tmux new cockpit"),
    "screen": Kind("xterm-256color", "screen cockpit"),
    "xterm": Kind("xterm", colours=16),
    "linux": Kind("linux", colours=16, ascii_only=True, has_osc=False),
    "LANG=C": Kind("xterm-256color", "LANG=C cockpit", ascii_only=True),
    "unknown": Kind("no-such-terminal", colours=16),
}


def bells(terminal):
    """GNU screen turns a bell into a flash."""
    return OSC.sub(b"", terminal.output).count(b"\a") + terminal.output.count(b"\x1b[?5h")


def paste(terminal, text):
    """As a terminal does: marked only if the program that it talks to has asked for that."""
    marked = terminal.output.rfind(b"\x1b[?2004h") > terminal.output.rfind(b"\x1b[?2004l")
    terminal.paste(text) if marked else terminal.send(text)


@pytest.mark.parametrize("name", KINDS)
def test_everything_works_or_degrades_with_a_word(box, agent, name):
    kind = KINDS[name]
    if name in ("tmux", "screen"):
        program(name)
    box.start("say Said by the first.", "first", wait=True)
    box.start("say Said by the second.; gate; ask make deploy", "second")
    agent.reached()
    terminal = box.terminal(kind.command, env={"TERM": kind.term}, columns=80, rows=24)
    terminal.wait_for("Said by the second.")
    terminal.send(UP)
    terminal.wait_for("Said by the first.")

    terminal.send("y")
    if kind.has_osc:
        terminal.wait_until(lambda: base64.b64encode(b"Said by the first.") in terminal.output)
        terminal.wait_for("Copied")
    else:
        terminal.wait_for("This terminal has no clipboard")

    terminal.send("i")
    paste(terminal, "café\rand a second line")
    terminal.wait_for("and a second line")
    terminal.pump(0.2)
    terminal.send(ENTER)
    terminal.wait_for("END-OF-TURN-2")
    assert agent.prompts()[-1].endswith("café\nand a second line")
    terminal.send(ESCAPE)
    terminal.wait_for("i to write")
    terminal.send(ESCAPE)
    terminal.settle()
    terminal.send(DOWN)
    terminal.wait_for("Said by the second.")

    rung = bells(terminal)
    agent.release()
    terminal.wait_for("$ make deploy")
    terminal.wait_until(lambda: bells(terminal) > rung)
    if kind.has_osc:  # tmux shows it in its status line
        terminal.wait_until(lambda: b"(1) cockpit: needs" in terminal.output)
    press_until(terminal, "a", agent.answers)
    terminal.wait_for("PERMISSION: allow")

    assert not TRUE_COLOUR.search(terminal.output)
    assert bool(MANY_COLOURS.search(terminal.output)) == (kind.colours == 256)
    assert terminal.output.isascii() == kind.ascii_only
    assert bool(OSC.search(terminal.output)) == kind.has_osc
    terminal.send("q")
    assert terminal.wait_exit() == 0


@pytest.mark.parametrize("name", ["tmux", "screen"])
def test_a_long_copy_gets_through_a_multiplexer_whole(box, name):
    text = " ".join(f"word-{number}" for number in range(600))
    box.start(f"say {text}", wait=True)
    terminal = box.terminal(KINDS[name].command)
    terminal.wait_for("END-OF-TURN-1")
    terminal.send("y")
    terminal.wait_for("Copied")
    terminal.wait_until(lambda: base64.b64encode(text.encode())[:-4] in terminal.output)
    if name == "tmux":
        assert box.run("tmux show-buffer").stdout.startswith(text)
    terminal.send("q")
    assert terminal.wait_exit() == 0


@pytest.mark.parametrize("name", ["tmux", "screen"])
def test_esc_and_paste_work_when_the_multiplexer_is_on_the_laptop(box, agent, name):
    box.start("say Begun.", wait=True)
    around = [program("tmux"), "new"] if name == "tmux" else [program("screen")]
    terminal = box.terminal(around=around)
    terminal.wait_for("END-OF-TURN-1")
    terminal.send("i")
    paste(terminal, "one line\rand a second line")
    terminal.wait_for("and a second line")
    terminal.wait_for("Esc leave")
    terminal.send(ESCAPE)
    terminal.wait_gone("Esc leave")
    assert len(agent.prompts()) == 1
    terminal.send("q")
    assert terminal.wait_exit() == 0
