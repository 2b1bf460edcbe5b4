"""However the cockpit leaves or lends its terminal, the shell gets it back as it was."""

import re
import signal

import pytest

from tests.ssh.box import Box
from tests.ssh.link import SLOW
from tests.support.lab import until
from tests.support.scripted import write_program
from tests.support.terminal import ENTER, ESCAPE

SWITCH = re.compile(rb"\x1b\[\?(\d+)([hl])")
AS_AT_FIRST = {b"1049": b"l", b"1000": b"l", b"1002": b"l", b"1006": b"l", b"25": b"h", b"7": b"h"}
CRASHING = """python -c '
from cockpit_tui.actions.general import General
from cockpit_cli.entry import main
General.action_redraw = lambda self: 1 / 0
main()'"""


@pytest.fixture(scope="module")
def streaming_box(shared_lab):
    shared_lab.scripted("coder")
    with Box(shared_lab) as box:
        box.start("flood 1000000 100")
        yield box


@pytest.fixture
def box(streaming_box):
    yield streaming_box
    streaming_box.lab.disconnect()
    until(lambda: not streaming_box.cockpits())


class Shell:
    """An interactive shell on the box, behind the slow link, and a streaming cockpit in it."""

    def __init__(self, box, command="cockpit", **link):
        self.terminal = box.terminal("PS1='ready> ' sh -i", link=box.link(**SLOW | link))
        self.terminal.wait_for("ready>")
        self._asked = 0
        self.modes = self._modes()
        self.terminal.send(command + ENTER)
        self.terminal.wait_for("1 working")
        self._prompts = self.terminal.output.count(b"ready>")

    def assert_restored(self):
        terminal = self.terminal
        terminal.wait_until(lambda: terminal.output.count(b"ready>") > self._prompts)
        assert self._modes() == self.modes
        switches = dict(SWITCH.findall(terminal.output))
        assert switches == AS_AT_FIRST | {b"2004": b"l", b"1004": b"l"}
        assert not re.search(rb"\^\[", terminal.output), "a late answer was typed at the prompt"
        self._prompts = terminal.output.count(b"ready>")

    def _modes(self):
        self._asked += 1
        self.terminal.send(f"echo modes-{self._asked}=$(stty -g).{ENTER}")
        said = re.compile(rb"modes-%d=([0-9a-f:]+)\.\s+ready>" % self._asked)
        return self.terminal.wait_until(lambda: said.search(self.terminal.output))[1]


def test_after_quit(box):
    shell = Shell(box)
    shell.terminal.send("q")
    shell.assert_restored()
    assert b"Detached, with 1 session working" in shell.terminal.output


@pytest.mark.parametrize("round_trip", [0.15, 0.8])  # the second is before the first answer
def test_after_sigterm(box, round_trip):
    shell = Shell(box, round_trip=round_trip)
    box.cockpits()[0].send_signal(signal.SIGTERM)
    shell.assert_restored()


def test_after_a_crash(box):
    write_program(box.lab.bin / "crashing", f"exec {CRASHING}")
    shell = Shell(box, "crashing")
    shell.terminal.send("\x0c")
    shell.assert_restored()
    assert b"The agents keep running" in shell.terminal.output
    assert b"Traceback" not in shell.terminal.output


def test_after_ctrl_z_and_again_after_fg(box):
    shell = Shell(box)
    terminal = shell.terminal
    terminal.send("\x1a")
    shell.assert_restored()
    terminal.screen.reset()
    terminal.send(f"fg{ENTER}")
    terminal.wait_for("1 working")
    terminal.send("?")
    terminal.wait_for("say why not")
    terminal.send(ESCAPE)
    terminal.wait_gone("say why not")
    terminal.send("q")
    shell.assert_restored()


@pytest.mark.parametrize("ending", ["exit 0", "stty raw -echo; exit 1"])
def test_in_and_after_the_editor(box, ending):
    seen = box.lab.root / "modes"
    body = f'stty -g > {seen}; echo Editing.; read line; echo "$line" > "$1"; {ending}'
    write_program(box.lab.bin / "editor", body)
    shell = Shell(box, "EDITOR=editor cockpit")
    terminal = shell.terminal
    terminal.send("i\x07")
    terminal.wait_for("Editing.")
    assert seen.read_bytes().strip() == shell.modes
    terminal.screen.reset()
    terminal.send(f"from the editor{ENTER}")
    terminal.wait_for("1 working")
    terminal.wait_for("from the editor" if ending == "exit 0" else "the draft is as it was")
    terminal.send(ESCAPE)
    terminal.pump(0.3)
    terminal.send("q")
    shell.assert_restored()
