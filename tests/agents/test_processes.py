"""Starting, watching and ending an agent's processes."""

import asyncio
import itertools
import os
import subprocess
import time
import uuid

import psutil
import pytest

from cockpit_core.agents.child import Child, Command
from cockpit_core.agents.launch import create
from cockpit_core.agents.process import members, sweep
from cockpit_core.client.home import AGENT_VARIABLE
from cockpit_core.model.errors import AgentTimeoutError, CockpitError, Code
from tests.agents.running import Running, brief_in, in_loop, running
from tests.support.lab import alive, script
from tests.support.scripted import Scripted, write_program


def shell(text):
    env = {"PATH": os.defpath, AGENT_VARIABLE: uuid.uuid4().hex}
    return Child(Command(("/bin/sh", "-c", text), "/", env))


async def first_lines(child, count):
    printed = b""
    async for data in child.output():
        printed += data
        if printed.count(b"\n") == count:
            break
    return printed.split()


@pytest.mark.parametrize("has_pidfd", [True, False])
@in_loop
async def test_an_exit_is_seen_after_all_output_though_a_child_holds_the_pipe(
    lab, monkeypatch, has_pidfd
):
    if not has_pidfd:
        monkeypatch.delattr(os, "pidfd_open", raising=False)
    async with running(lab, Scripted(lab.root / "agent").program) as session:
        await session.play("spawn; stderr 1000000; flood 2000; say LAST; exit 3")
        assert session.text().endswith("LAST")
        (failure,) = session.exits
        assert failure.code is Code.SUBAGENT_EXITED and "code 3" in failure.message
        assert "scripted agent noise" in failure.message and len(failure.message) < 5000
        with pytest.raises(CockpitError, match="code 3"):
            await session.agent.set_option("model", "large")


@in_loop
async def test_stop_ends_children_that_hide_in_every_way():
    report = "sh -c 'echo $$; exec sleep 300'"
    child = shell(
        f"""
        (setsid {report} &)
        (env -i {report} &)
        env -i setsid {report} &
        sh -c 'trap "" TERM; echo $$; exec sleep 300' &
        cat
        """
    )
    pids = [int(word) for word in await first_lines(child, 4)]
    await asyncio.gather(child.stop(), child.stop())
    assert [pid for pid in [child.pid, *pids] if alive(pid)] == []


@in_loop
async def test_an_agent_reads_all_that_was_written_before_its_input_ends(tmp_path):
    child = shell(f"wc -c > {tmp_path}/count")
    child.write(b"x" * 1_000_000)
    await child.stop(grace=60)
    assert (child.exit_code, int((tmp_path / "count").read_text())) == (0, 1_000_000)


@in_loop
async def test_an_agent_that_closes_its_output_or_stops_reading_is_given_up():
    mute, deaf = shell("exec sleep 300 >&-"), shell("exec sleep 300")
    for _ in range(66):
        deaf.write(b"x" * 2**20)
    for child, words in ((mute, "closed its output"), (deaf, "stopped reading")):
        assert [data async for data in child.output()] == []
        assert words in child.last_words()
        await child.stop(grace=0)


@in_loop
async def test_a_sweep_ends_its_own_launch_and_no_other():
    ours, other = uuid.uuid4().hex, uuid.uuid4().hex
    with (
        subprocess.Popen(["/bin/sleep", "300"], env={AGENT_VARIABLE: ours}) as swept,
        subprocess.Popen(["/bin/sleep", "300"], env={AGENT_VARIABLE: other}) as spared,
    ):
        await sweep([ours, ""])
        left = [alive(swept.pid), alive(spared.pid)]
        swept.kill()
        spared.kill()
    assert left == [False, True]


@in_loop
async def test_a_search_leaves_out_only_the_processes_that_were_seen_before_the_launch():
    launch_id, before = uuid.uuid4().hex, time.monotonic()
    with subprocess.Popen(["/bin/sleep", "300"], env={AGENT_VARIABLE: launch_id}) as sleeper:
        process = psutil.Process(sleeper.pid)
        assert await members([launch_id], (), before) == {process}
        found = [await members([launch_id], (), since) for since in (time.monotonic(), before, 0)]
        sleeper.kill()
    assert found == [set(), {process}, {process}]


@in_loop
async def test_stop_ends_a_job_that_an_older_server_runs_with_the_agents_environment():
    child = shell(f"echo ${AGENT_VARIABLE}; cat")
    (launch_id,) = await first_lines(child, 1)
    with subprocess.Popen(["/bin/sleep", "300"], env={AGENT_VARIABLE: launch_id}) as job:
        await child.stop()
        left = alive(job.pid)
        job.kill()
    assert not left


@in_loop
async def test_a_flood_waits_while_the_listener_has_no_room(lab):
    async with running(lab, Scripted(lab.root / "agent").program) as session:
        room = asyncio.Event()
        session.room = room.wait
        session.send("flood 5000")
        await session.until(session.text)
        held_at = len(session.lines)
        await asyncio.sleep(0.2)  # nothing must happen, so there is no event to wait for
        assert len(session.lines) == held_at < 1000
        room.set()
        await session.until(lambda: session.endings)


@in_loop
async def test_no_descriptor_or_task_outlives_a_session(lab):
    program = Scripted(lab.root / "agent").program
    before = len(os.listdir("/dev/fd")), asyncio.all_tasks()
    for prompt in ("say hello", "exit 1"):
        async with running(lab, program) as session:
            await session.play(prompt)
    await session.until(lambda: (len(os.listdir("/dev/fd")), asyncio.all_tasks()) == before)


@in_loop
async def test_a_silent_program_fails_the_handshake_with_its_stderr(lab):
    program = write_program(lab.bin / "mute", "echo Open this link >&2; exec sleep 300")
    with pytest.raises(
        AgentTimeoutError, match=r"(?s)initialize within 2 s.*start_timeout.*this link"
    ):
        async with running(lab, program, subagent={"start_timeout": 2}):
            pass


@in_loop
async def test_a_line_over_the_limit_is_marked_and_the_turn_goes_on(lab):
    async with running(lab, Scripted(lab.root / "agent", marker=False).program) as session:
        await session.play(script({"say": "x", "repeat": 65 * 2**20}, {"say": "after"}))
    (marker,) = session.items("raw")
    assert (marker.data["truncated"], marker.data["method"]) == (True, "session/update")
    assert session.text() == "after"


@in_loop
async def test_a_flood_of_tiny_lines_lets_the_loop_run_between_small_batches(lab):
    program = write_program(lab.bin / "noisy", "yes >&2 & exec yes")
    session = Running()
    agent = create(brief_in(lab, program), session)
    starting, counts = asyncio.create_task(agent.start()), [0]
    while counts[-1] < 20_000:
        await asyncio.sleep(0)
        counts.append(len(session.lines))
    await agent.stop()
    with pytest.raises(CockpitError, match="closed"):
        await starting
    assert max(after - before for before, after in itertools.pairwise(counts)) <= 512
