"""The installed cockpit on a real pty: the guard in real time, pastes, silence and leaving."""

import base64
import os
import re
import shutil
import signal
import termios

import psutil
import pytest

from cockpit_core.model.commands import Pending, Prompt
from tests.policy.keys import press
from tests.support.lab import COCKPIT, SH_COCKPIT, alive, script, until
from tests.support.scripted import write_program
from tests.support.terminal import ENTER, ESCAPE, TAB

PAUSE = 1.0  # long enough for a key to stand alone


def drafts(lab):
    return [path.read_text() for path in lab.home.glob("drafts/*")]


def type_slowly(terminal, text, gap):
    for character in text:
        terminal.send(character)
        terminal.pump(gap)


def is_restored(terminal):
    output = bytes(terminal.output)
    modes = termios.tcgetattr(terminal.fd)[3]
    pairs = [
        (b"?1049h", b"?1049l"),
        (b"?25l", b"?25h"),
        (b"?1000h", b"?1000l"),
        (b"?2004h", b"?2004l"),
        (b"?1004h", b"?1004l"),
    ]
    undone = all(output.rfind(off) > output.rfind(on) >= 0 for on, off in pairs)
    return undone and modes & termios.ECHO and modes & termios.ICANON


def test_typing_holding_and_pasting_never_decide_and_a_lone_key_does(bench):
    bench.start("gate go; ask one; ask two")
    terminal = bench.terminal(columns=80, rows=24)
    terminal.wait_for("1 working")
    terminal.send("ia rare")
    bench.coder.release()
    terminal.wait_for("Esc first, then")
    type_slowly(terminal, " area", 0.12)
    terminal.wait_for("a rare area")
    terminal.send(ESCAPE)
    terminal.pump(PAUSE)

    terminal.send("and")
    terminal.wait_for("a did not count")
    type_slowly(terminal, ["aa"] * 5, 0.05)  # in pairs, so that no stall leaves one standing alone
    terminal.pump(PAUSE)
    terminal.send("a" + ENTER)
    terminal.pump(PAUSE)
    terminal.paste("a")
    terminal.wait_until(lambda: drafts(bench.lab) == ["a rare areaa"])
    terminal.send(TAB)
    terminal.pump(PAUSE)
    assert not bench.coder.answers()

    terminal.send("jka")  # bunched by a slow link, and the request is the same
    terminal.wait_for("$ two")
    terminal.pump(PAUSE)
    assert [request.call.command for request in bench.engine.call(Pending())] == ["two"]


def test_pastes_and_input_methods_make_one_draft_that_survives_a_kill(bench):
    bench.start()
    terminal = bench.terminal(columns=80, rows=24)
    terminal.wait_for("coder / task")
    lines = [f"line {number}" for number in range(2000)]
    terminal.paste("\r".join(lines) + "\r")
    terminal.wait_for("pasted 2,000 lines")
    terminal.send("one\rtwo\rthree")
    terminal.wait_for("three")
    terminal.pump(0.2)
    terminal.send("\x1b[32;;26085:26412u日本")
    terminal.wait_for("three日本日本")
    assert not re.search(rb"\x1b\[>\d+u", terminal.output)
    terminal.process.kill()

    again = bench.terminal(columns=80, rows=24)
    again.wait_for("three日本日本")
    assert not bench.coder.prompts()
    again.send("i" + ENTER)
    assert again.wait_until(bench.coder.prompts) == [
        "\n".join([*lines, "one", "two", "three日本日本"])
    ]


def test_control_codes_never_reach_the_terminal_and_idle_is_silent(bench):
    evil = "\x1b]0;EVIL\x07\x1b[41;5mred\x9b31m"
    marker = bench.lab.root / "told"
    bench.lab.configure(f"[notify]\ncommand = 'printenv COCKPIT_EVENT COCKPIT_TEXT >> {marker}'\n")
    choices = [{"optionId": "y", "name": evil, "kind": "allow_once"}]
    asking = {"toolCall": {"rawInput": {"command": "echo one\recho $(two)"}}, "options": choices}
    steps = [{"say": "\x1b"}, {"say": "]0;EVIL\x07"}, {"plan": [evil]}, {"title": evil}]
    session = bench.start(title=None)
    terminal = bench.terminal()
    terminal.wait_for("ready")
    bench.engine.call(Prompt(session, script(*steps, {"ask": asking}), wait=False))
    terminal.wait_for(r"echo one\recho $(two)")
    terminal.wait_until(lambda: terminal.screen.title == "(1) cockpit: needs you")
    assert b"\a\x1b]9;Cockpit: coder / " in terminal.output
    terminal.wait_until(lambda: marker.exists() and "two" in marker.read_text())
    assert marker.read_text() == "approval\necho one echo $(two)\n"
    press(terminal, "o", until=lambda: "allows once" in terminal.text())
    terminal.send(ENTER)
    terminal.wait_for("all quiet")
    terminal.send("i")
    terminal.paste(evil)
    terminal.wait_until(lambda: drafts(bench.lab))
    assert not re.search(rb"\x1b\]0;|\x1b\[41;5m|\xc2\x9b", terminal.output)

    terminal.settle(1.5)
    written = terminal.bytes_written
    terminal.pump(2.5)
    assert terminal.bytes_written == written


def test_the_terminal_is_restored_for_the_editor_ctrl_z_and_detaching(bench):
    bench.start("gate go; say carried on")
    editor = bench.lab.bin / "editor"
    write_program(editor, 'echo EDITING; read more; echo " $more" >> "$1"; stty raw')
    shell = bench.terminal(command=["sh", "-i"], env={"EDITOR": editor, "PS1": "READY>"})
    shell.send(f"{SH_COCKPIT}{ENTER}")
    shell.wait_for("1 working")
    shell.send("idraft\x07")
    shell.wait_for("EDITING")
    assert is_restored(shell)
    shell.send("and more" + ENTER)
    shell.wait_for("draft and more")

    shell.send("\x1a")
    shell.wait_for("Stopped")
    assert is_restored(shell)
    shell.send("fg" + ENTER)
    shell.wait_until(lambda: not is_restored(shell))
    shell.send(ESCAPE + "q")
    shell.wait_for("Detached, with 1 session working")
    shell.wait_until(lambda: is_restored(shell))
    bench.coder.release()
    assert until(lambda: bench.session().last_turn).outcome == "done"


def test_sigterm_restores_the_terminal(bench):
    terminal = bench.terminal(command=["sh", "-c", f"{SH_COCKPIT}; echo EXIT $?; read _"])
    terminal.wait_for("no sessions yet")
    terminal.send("\x1a")
    terminal.wait_for("no shell to suspend to")
    (cockpit,) = psutil.Process(terminal.process.pid).children()
    cockpit.terminate()
    terminal.wait_for("EXIT 143")
    assert is_restored(terminal)


def test_a_crash_restores_the_terminal_and_shows_no_traceback(bench):
    broken = (
        "from cockpit_tui import launch; from cockpit_tui.actions.general import General; "
        "General.action_redraw = lambda _: 1 / 0; print('EXIT', launch.run_cockpit()); input()"
    )
    terminal = bench.terminal(command=[COCKPIT.with_name("python"), "-c", broken], columns=200)
    terminal.wait_for("no sessions yet")
    terminal.send("\x0c")
    terminal.wait_for("EXIT 1")
    assert is_restored(terminal)
    assert b"run `cockpit` again" in terminal.output
    assert b"Traceback" not in terminal.output
    assert "ZeroDivisionError" in (bench.lab.home / "cockpit-crash.log").read_text()


@pytest.mark.parametrize("wrapper", ["exec {}", "trap '' HUP; {}; exit"], ids=["signal", "none"])
def test_it_exits_when_its_terminal_vanishes(bench, wrapper):
    bench.start("flood 100000 50")
    terminal = bench.terminal(command=["sh", "-c", wrapper.format(SH_COCKPIT)], columns=80, rows=24)
    terminal.wait_for("rate limiting")
    terminal.hang_up()
    assert terminal.process.wait(60) == 128 + signal.SIGHUP
    assert bench.session().turn_id is not None


def test_a_terminal_that_lags_gets_fewer_frames_and_then_the_latest(bench):
    session = bench.start()
    terminal = bench.terminal(columns=80, rows=24)
    terminal.wait_until(lambda: b"\x1b[6n" in terminal.output)
    answered = 0

    def answer_probes():
        nonlocal answered
        asked = terminal.output.count(b"\x1b[6n")
        terminal.send("\x1b[1;1R" * (asked - answered))
        answered = asked

    terminal.wait_until(lambda: answer_probes() or "ready" in terminal.text())
    bench.engine.call(Prompt(session, "flood 600 200", wait=False))
    terminal.wait_until(lambda: bench.session().last_turn)
    assert terminal.output.count(b"\x1b[6n") - answered < 8
    terminal.wait_until(lambda: answer_probes() or "END-OF-TURN-1" in terminal.text())

    # Only differences were sent, and they add up to what a whole redraw gives.
    def caught_up():
        written = terminal.bytes_written
        answer_probes()
        terminal.settle(1)
        return terminal.bytes_written == written and terminal.text()

    patched = terminal.wait_until(caught_up)
    terminal.screen.reset()
    terminal.send("\x0c")
    terminal.wait_until(lambda: answer_probes() or terminal.text() == patched)


def test_when_the_engine_dies_it_says_so_keeps_the_draft_and_reconnects(lab):
    agent = lab.scripted("coder")
    terminal = lab.terminal(columns=80, rows=24)
    terminal.wait_for("Press c")
    terminal.send("i@coder say one" + ENTER)
    terminal.wait_for("END-OF-TURN-1")
    terminal.send("say two")
    lab.kill_engine()
    lab.run("set", "say one", "--title", "carried on")
    terminal.wait_for("carried on")
    assert "restart closed" not in terminal.text() and agent.running()
    first = lab.engine_pid()
    lab.kill_engine(with_keeper=True)
    terminal.wait_for("The engine has stopped. Reconnecting")
    terminal.wait_gone("no engine")
    terminal.wait_for("restart closed 1 session. Writing to one revives it.")
    assert not alive(first)
    terminal.send(ENTER)
    terminal.wait_for("END-OF-TURN-2")
    assert agent.prompts() == ["say one", "say two"]


def test_copying_uses_osc_52_and_offers_other_ways(bench):
    bench.start(script({"ask": "echo café"}))
    terminal = bench.terminal()
    terminal.wait_for("$ echo café")
    terminal.send(ENTER + "y")
    terminal.wait_for("Copied the command to the terminal. If it is not there, Y has other ways")
    assert b"\x1b]52;c;" + base64.b64encode("echo café".encode()) + b"\a" in terminal.output
    terminal.send("Yj" + ENTER)
    terminal.wait_for("Select the text above")
    assert is_restored(terminal)
    terminal.send(ENTER)
    terminal.wait_until(lambda: not is_restored(terminal))
    terminal.send("Yjj" + ENTER)
    terminal.wait_for("Saved the command as")
    assert [path.read_text() for path in bench.lab.home.glob("copies/*")] == ["echo café"]


@pytest.mark.skipif(not shutil.which("tmux"), reason="needs tmux")
def test_in_tmux_copying_fills_its_buffer_and_clicks_and_notifications_pass_through(bench):
    bench.start(script({"ask": "make it so"}))
    tmux = ["tmux", "-u", "-S", bench.lab.sockets / "tmux", "-f", os.devnull]
    terminal = bench.terminal(command=[*tmux, "new-session", SH_COCKPIT], columns=80, rows=24)
    try:
        terminal.wait_for("$ make it so")
        terminal.send(ENTER + "y")
        terminal.wait_for("tmux's buffer")
        assert bench.lab.execute(*tmux, "show-buffer").stdout == "make it so"

        row = next(y for y, line in enumerate(terminal.text().split("\n"), 1) if "? help" in line)
        terminal.send(f"\x1b[<0;76;{row}M\x1b[<0;76;{row}m")
        terminal.wait_for("say why not")

        bench.lab.execute(*tmux, "set", "-g", "allow-passthrough", "on")
        bench.start("ask make more", "other")
        notification = b"\x1b]9;Cockpit: coder / other: make more\a"
        terminal.wait_until(lambda: notification in terminal.output)
    finally:
        bench.lab.execute(*tmux, "kill-server")


def test_with_no_terminal_it_says_to_use_ssh_t(bench):
    done = bench.lab.run()
    assert done.returncode != 0
    assert "ssh -t" in done.stderr
