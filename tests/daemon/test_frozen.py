"""With the engine suspended, nothing hangs or claims that all is well, and no text is lost."""

import asyncio
import json
import os
import signal
import socket
import subprocess
from contextlib import contextmanager

import msgspec
import pytest

from cockpit_core.client import dial, silence
from cockpit_core.client.connection import Client
from cockpit_core.client.home import socket_path
from cockpit_core.model import commands as c
from cockpit_core.model import wire
from cockpit_core.model.sessions import Role
from tests.support.engine_client import adopt
from tests.support.lab import COCKPIT, RpcError, until

ENTER = "\r"


@contextmanager
def suspended(pid):
    os.kill(pid, signal.SIGSTOP)
    try:
        yield f"`kill -CONT {pid}`"
    finally:
        os.kill(pid, signal.SIGCONT)


def test_every_new_command_says_so_and_none_takes_effect_later(lab):
    agent, pid = lab.scripted("coder"), lab.start_engine()
    commands = ("ls --summary", "ls", "run coder hello", "engine status", "engine stop")
    with suspended(pid) as advice:
        for command in (*commands, "engine restart"):
            done = lab.run(*command.split(), timeout=25)
            assert done.returncode == 1 and advice in done.stderr, command
        assert lab.run("ls", "--summary").stdout == "engine not answering\n"
    assert lab.run("ls", "--summary").stdout == "idle\n"
    assert (lab.engine_pid(), agent.prompts()) == (pid, [])


def test_calls_that_were_waiting_give_up_and_their_turns_go_on(lab):
    agent, caller = lab.scripted("coder"), lab.caller()
    call = caller.start("open", subagent="coder", cwd=str(lab.project), text="gate a; say done")
    command = [COCKPIT, "run", "coder", "gate b"]
    pipes = {"stdin": subprocess.DEVNULL, "stderr": subprocess.PIPE, "text": True}
    with subprocess.Popen(command, env=lab.env, cwd=lab.project, **pipes) as run:
        agent.reached("a")
        agent.reached("b")
        with suspended(lab.engine_pid()) as advice:
            assert advice in run.communicate(timeout=60)[1]
            with pytest.raises(RpcError, match=advice):
                call.result()
    agent.release("a")
    assert caller.call("wait")["output"].startswith("done")


def test_an_engine_that_is_stuck_in_another_way_is_given_up_on_too(lab):
    with socket.socket(socket.AF_UNIX) as deaf:
        deaf.bind(socket_path(str(lab.home)))
        deaf.listen()
        done = lab.run("ls", "--summary", timeout=25)
    (lab.home / "engine.sock").unlink()
    assert done.returncode == 1 and "The engine does not answer" in done.stderr


@pytest.mark.anyio
async def test_a_ping_that_is_lost_is_sent_again_and_the_call_goes_on(monkeypatch):
    monkeypatch.setattr(silence, "TICK", 0.001)
    ours, theirs = socket.socketpair()
    reader, writer = await asyncio.open_unix_connection(sock=theirs)
    async with await adopt(ours, {"role": Role.CALLER, "pid": os.getpid()}) as client:
        pending = asyncio.create_task(client.call(c.Pending()))
        call, *pings = [json.loads(await reader.readline() or "{}") for _ in range(3)]
        assert [each.get("command") for each in pings] == ["Ping", "Ping"]
        writer.write(msgspec.json.encode(wire.Reply(call["id"], msgspec.Raw(b"[]"))) + b"\n")
        assert not await pending
    writer.close()


@pytest.mark.anyio
async def test_an_engines_silence_is_not_held_against_the_next_one(lab, monkeypatch):
    monkeypatch.setattr(silence, "_STUCK_TICKS", 3)
    lab.scripted("coder")
    lab.client().call(c.Open("coder", ".", text="hang", wait=False))
    said = asyncio.Queue()
    async with await Client.connect(Role.CALLER, home=str(lab.home), env=lab.env) as client:
        client.on_silence = said.put_nowait
        os.kill(frozen := client.engine_pid, signal.SIGSTOP)
        assert "is suspended" in await said.get()
        os.kill(frozen, signal.SIGKILL)
        while await said.get():
            pass
        assert not await client.call(c.Pending())
        assert client.engine_pid != frozen


def test_a_suspended_keeper_is_named(lab):
    lab.start_engine()
    with suspended(lab.keeper_pid()) as advice:
        until(lambda: advice in "".join(dial.status(str(lab.home))["problems"]))


@pytest.fixture
def cockpit(lab):
    lab.scripted("coder")
    client = lab.client()
    client.call(c.MarkSeen(client.call(c.Open("coder", ".", text="say one")).turn.session))
    terminal = lab.terminal()
    terminal.wait_for("all quiet")
    terminal.wait_for("END-OF-TURN-1")
    terminal.send("i")
    return terminal


def test_the_cockpit_shows_a_prompt_that_was_not_taken_and_it_is_sent_once(lab, cockpit):
    with suspended(lab.engine_pid()) as advice:
        cockpit.send("say two" + ENTER)
        cockpit.wait_for("Kept until the engine takes it: say two")
        assert advice in cockpit.text() and "all quiet" not in cockpit.text()
        cockpit.send("say three" + ENTER)
        cockpit.wait_for("Nothing was sent")
        cockpit.wait_for("say three")
    cockpit.wait_for("END-OF-TURN-2")
    cockpit.wait_gone("not answering")
    assert lab.agents["coder"].prompts() == ["say one", "say two"]
    assert [path.read_text() for path in lab.home.glob("drafts/*")] == ["say three"]


def test_such_a_prompt_is_in_the_next_cockpits_draft(lab, cockpit):
    engine = lab.engine_pid()
    os.kill(engine, signal.SIGSTOP)
    cockpit.send("say two" + ENTER)
    cockpit.wait_for("Kept until the engine takes it")
    cockpit.close()
    os.kill(engine, signal.SIGKILL)
    lab.terminal().wait_for("say two")
    assert lab.agents["coder"].prompts() == ["say one"]
