"""`cockpit hosts` and the cockpit's keys, with a host behind a real sshd."""

import subprocess

import pytest

from tests.ssh.boxes import Boxes
from tests.ssh.programs import program
from tests.support.lab import until
from tests.support.terminal import ENTER


@pytest.fixture
def boxes(lab):
    lab.scripted("coder")
    with Boxes(lab) as boxes:
        yield boxes


def test_add_lets_ssh_ask_about_the_host_key_and_a_changed_key_is_refused(lab, boxes):
    far = boxes.boot("box", "BatchMode no\nStrictHostKeyChecking ask")
    known = far.box.folder / "known_hosts"
    known.write_text("")
    adding = lab.terminal("hosts", "add", "box")
    adding.wait_for("continue connecting")
    adding.send("yes" + ENTER)
    adding.wait_for("box is connected")
    assert adding.wait_exit() == 0

    known.write_text(f"box {far.box.make_key('another').with_suffix('.pub').read_text()}")
    far.link.cut()
    until(lambda: "Host key verification failed" in boxes.data("hosts")[0]["trouble"])


def test_the_ssh_agent_stays_here_whatever_the_ssh_config_says(lab, boxes):
    socket = lab.sockets / "agent"
    with subprocess.Popen(
        [program("ssh-agent"), "-D", "-a", socket], stdout=subprocess.DEVNULL
    ) as agent:
        try:
            until(socket.exists)
            lab.env["SSH_AUTH_SOCK"] = str(socket)
            boxes.add("box", options="ForwardAgent yes")
            assert lab.execute("ssh", "box", "printenv SSH_AUTH_SOCK").stdout
            assert (
                "ENV: null" in lab.run("run", "coder", "--host", "box", "env SSH_AUTH_SOCK").stdout
            )
        finally:
            agent.terminate()


def test_c_starts_a_session_on_a_host_and_the_shell_key_opens_a_shell_there(lab, boxes):
    far = boxes.add("box")
    far.reset_config()
    far.scripted("remote-only")
    boxes.connected()
    cockpit = lab.terminal()
    cockpit.wait_for("to start a session")
    cockpit.send("c")
    cockpit.wait_for("On which host?")
    cockpit.send("j" + ENTER)
    cockpit.wait_for("remote-only")
    cockpit.send("\t" * 3 + "say over-there")
    cockpit.wait_for("say over-there")
    cockpit.send(ENTER)
    cockpit.wait_for("END-OF-TURN")
    cockpit.wait_for("box:project")

    cockpit.send("!")
    cockpit.wait_for("no line end")
    cockpit.send("echo $FAR > made; exit" + ENTER)
    cockpit.wait_for("END-OF-TURN")
    until(lambda: (far.project / "made").exists())
    assert (far.project / "made").read_text() == "its-own\n" and not list(lab.project.iterdir())
