"""A project's own commands, run for real in an engine whose agents are puppets."""

import asyncio
import os

import psutil
import pytest

from cockpit_core.engine.jobs import Job
from cockpit_core.engine.peers import Peer
from cockpit_core.model.sessions import Role
from cockpit_core.views.items import entry_of
from tests.engine.puppet import Stage

OPERATOR = Peer(Role.OPERATOR, "operator")
LINGERS = "sleep 600 & echo $! > pid; echo started; wait"


@pytest.fixture
def stage(tmp_path):
    with Stage(tmp_path) as stage:
        stage.id = stage.turn(OPERATOR, "done").session
        yield stage


def session_of(stage):
    return stage.engine.parts.registry.with_id(stage.id)


def start(stage, command, seconds=600, folder="."):
    parts = stage.engine.parts
    job = Job("setup", command, str(stage.home / folder), seconds, {"PATH": os.defpath, "A": "b"})
    return stage.loop.create_task(parts.jobs.run(parts.runners.change(session_of(stage)), job))


def until_started(stage):
    """The item of a job that has shown its first output."""

    async def shown():
        async with asyncio.timeout(60):
            while True:
                for item in session_of(stage).transcript.held():
                    if item.is_job and item.body.output == "started":
                        return item
                await asyncio.sleep(0.01)

    return stage.run(shown())


def is_left_running(stage):
    try:
        process = psutil.Process(int((stage.home / "pid").read_text()))
        return process.status() != psutil.STATUS_ZOMBIE
    except psutil.NoSuchProcess:
        return False


@pytest.mark.parametrize(
    ("command", "outcome", "code", "output"),
    [
        ("cat; echo $A; printf '\\033[31mred\\033[0m' >&2", "passed", 0, "b\nred"),
        ("echo no; exit 3", "failed", 3, "no"),
        ("exec >/dev/null 2>&1; sleep 1.2", "passed", 0, ""),
    ],
)
def test_a_job_gives_its_outcome_and_shows_as_a_call(stage, command, outcome, code, output):
    result = stage.run(start(stage, command))
    assert (result.outcome, result.exit_code, result.output) == (outcome, code, output)
    entry = entry_of(session_of(stage).transcript.find(result.item_id), str(stage.home))
    assert (entry.heading, entry.subject, entry.call.output) == ("setup", command, output)
    assert entry.mark[0] == ("✗" if code else "✓")


def test_long_output_keeps_its_start_and_its_end(stage):
    output = stage.run(start(stage, "seq 200000")).output
    assert output.startswith("1\n2\n") and output.endswith("\n200000")
    assert len(output) < 80_000 and output.count("output cut here") == 1


def test_a_job_is_stopped_at_its_time_limit(stage):
    result = stage.run(start(stage, "sleep 600", seconds=0.1))
    assert (result.outcome, result.exit_code) == ("timeout", None)
    assert "time limit" in session_of(stage).transcript.find(result.item_id).body.output


def test_a_missing_directory_is_a_failure_that_names_it(stage):
    result = stage.run(start(stage, "true", folder="gone"))
    assert result.outcome == "failed" and "gone" in result.ending


@pytest.mark.parametrize("how", ["by its session", "by its task"])
def test_a_cancelled_job_leaves_no_process(stage, how):
    task = start(stage, LINGERS)
    item = until_started(stage)
    if how == "by its task":
        task.cancel()
        stage.run(asyncio.wait([task]))
    else:
        assert stage.engine.parts.jobs.cancel(session_of(stage).key)
        assert stage.run(task).outcome == "cancelled"
    assert not is_left_running(stage)
    assert session_of(stage).transcript.find(item.id).body.status == "cancelled"
    assert not stage.engine.parts.jobs.cancel(session_of(stage).key)


def test_the_next_engine_ends_a_job_that_the_last_one_left(stage):
    task = start(stage, LINGERS)
    item = until_started(stage)
    stage.run(stage.engine.stop())
    stage.start_engine()
    assert session_of(stage).transcript.find(item.id).body.status == "cancelled"
    stage.run(stage.engine.parts.launches.swept())
    assert not is_left_running(stage)
    stage.run(asyncio.wait([task]))
