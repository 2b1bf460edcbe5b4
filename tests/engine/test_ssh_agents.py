"""Each agent gets the SSH agent of its own client."""

import os
import socket
from contextlib import ExitStack

import pytest

from cockpit_core.model import commands as c
from cockpit_core.model.sessions import Role


@pytest.fixture
def listen(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)  # a socket's address is short, whatever the folder

    with ExitStack() as stack:

        def listen(name):
            listener = stack.enter_context(socket.socket(socket.AF_UNIX))
            listener.bind(name)
            listener.listen()
            return str(tmp_path / name)

        yield listen


def test_two_clients_keep_their_own_and_only_a_dead_one_follows_the_operator(lab, listen):
    agent, sockets = lab.scripted(), [listen("a"), listen("b"), listen("c")]
    if len(sockets[0]) > 100:
        pytest.skip("no SSH agent can listen under so long a path")

    def targets():
        return [os.readlink(launch["env"]["SSH_AUTH_SOCK"]) for launch in agent.launches()]

    for own in sockets[:2]:
        lab.client(env={"SSH_AUTH_SOCK": own}).call(c.Open("coder", "."))
    assert targets() == sockets[:2]

    os.unlink(sockets[0])
    lab.client(env={"SSH_AUTH_SOCK": sockets[1]}).call(c.Open("coder", "."))
    assert targets() == [sockets[0], sockets[1], sockets[1]]
    lab.client(Role.OPERATOR, env={"SSH_AUTH_SOCK": sockets[2]})
    assert targets() == [sockets[2], sockets[1], sockets[1]]
