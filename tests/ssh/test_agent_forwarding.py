"""An agent's real `git push`, with a key that only the operator's forwarded SSH agent holds."""

import os
import shlex
import shutil
import subprocess

import pytest

from tests.ssh.box import create
from tests.ssh.programs import program
from tests.support.lab import alive, until

TMUX = "tmux new -A -s cockpit cockpit"


@pytest.fixture
def laptop(box):
    """The options and environment of a login that forwards an SSH agent."""
    address = box.lab.sockets / "agent"
    command = [program("ssh-agent"), "-D", "-a", address]
    with subprocess.Popen(command, env=box.lab.environment(), stdout=subprocess.DEVNULL) as keeper:
        try:
            env = {"SSH_AUTH_SOCK": address}
            add = (program("ssh-add"), box.folder / "user")
            until(lambda: box.lab.execute(*add, env=env).returncode == 0)
            yield lambda command="cockpit", **how: box.terminal(command, "-A", env=env, **how)
        finally:
            keeper.terminate()


@pytest.fixture
def pushed(box, agent):
    """Make the home a repository whose remote is the box itself. Returns the remote's branches."""
    lab, remote = box.lab, box.lab.root / "remote.git"
    public = shutil.copy(box.folder / "user.pub", box.folder / "public-half")
    config = box.folder / "push_config"
    usual = (box.folder / "config").read_text()
    config.write_text(usual.replace(f'"{box.folder}/user"', f'"{public}"'))
    lab.git("init", "--bare", remote)
    lab.repository(lab.user_home)
    ssh = shlex.join([program("ssh"), "-F", str(config), "-p", str(box.port)])
    lab.git("config", "core.sshCommand", ssh, cwd=lab.user_home)
    lab.git("remote", "add", "origin", f"box:{remote}", cwd=lab.user_home)
    assert lab.execute("git", "push", "origin", "main", cwd=lab.user_home).returncode != 0

    def push(branch):
        return {"run": f"git push origin main:{branch}", "ask": False}

    agent.vary(on=[["push twice", [push("before"), {"gate": "go"}, push("after")]]])
    return lambda: lab.git("branch", "--format=%(refname:short)", cwd=remote).split()


def target(agent):
    return os.readlink(agent.launches()[0]["env"]["SSH_AUTH_SOCK"])


def begin(box, agent, terminal, pushed):
    create(terminal, "push twice")
    agent.reached()
    assert pushed() == ["before"]
    return target(agent)


def finish(box, agent, terminal, pushed, first_target):
    terminal.wait_until(lambda: target(agent) != first_target)
    agent.release()
    terminal.wait_for("END-OF-TURN-1")
    assert pushed() == ["after", "before"]


def test_a_push_finds_the_ssh_agent_after_the_operator_reconnects(box, agent, laptop, pushed):
    link = box.link()
    first = begin(box, agent, laptop(link=link), pushed)
    link.cut()
    until(lambda: not os.path.exists(first))
    finish(box, agent, laptop(), pushed, first)


def test_a_login_whose_link_died_in_silence_is_passed_over(box, agent, laptop, pushed):
    link = box.link()
    first = begin(box, agent, laptop(link=link), pushed)
    link.stall()
    finish(box, agent, laptop(), pushed, first)
    assert os.path.exists(first), "sshd has not noticed"


def test_a_second_login_takes_over_only_once_the_first_has_gone(box, agent, laptop, pushed):
    one = laptop()
    first = begin(box, agent, one, pushed)
    other = laptop()
    other.wait_for("1 working")
    assert target(agent) == first
    one.send("q")
    finish(box, agent, other, pushed, first)


def test_attaching_to_tmux_again_is_enough(box, agent, laptop, pushed):
    link = box.link()
    first = begin(box, agent, laptop(TMUX, link=link), pushed)
    (cockpit,) = box.cockpits()
    link.cut()
    terminal = laptop(TMUX)
    finish(box, agent, terminal, pushed, first)
    assert alive(cockpit.pid)
    terminal.send("q")
    assert terminal.wait_exit() == 0
