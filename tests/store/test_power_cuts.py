"""What was acknowledged is on the disk itself, as the system calls and a real disk show."""

import re
import shutil
import subprocess
import sys
from contextlib import contextmanager

import pytest

from cockpit_core.model import commands as c
from cockpit_core.model import review
from cockpit_core.model.sessions import Role
from tests.support.lab import COCKPIT, script, until

needs_strace = pytest.mark.skipif(not shutil.which("strace"), reason="needs strace")


@contextmanager
def traced_engine(lab, *options):
    """Yields a function that gives the engine's writes and syncs so far, in their order."""
    trace = lab.root / "trace"
    strace = ["strace", "-f", "--seccomp-bpf", "-y", "-s", "200", "-o", trace, *options]
    strace += ["-e", "trace=pwrite64,fsync,fdatasync,sendto"]
    if subprocess.run([*strace, "true"], capture_output=True).returncode:
        pytest.skip("tracing is not allowed here")
    with subprocess.Popen(
        [*strace, COCKPIT, "engine", "run"], env=lab.env, stderr=subprocess.DEVNULL
    ):
        try:
            until(lab.engine_pid)
            yield lambda: list(_events(trace.read_text().splitlines()))
        finally:
            lab.disconnect()
            lab.stop_engine()


def _events(lines):
    syncing = set()
    for line in lines:
        thread, call = line.split(None, 1)
        if re.match(r"f(data)?sync\(\d+<.*cockpit\.db-wal>", call):
            syncing.add(thread)
        if thread in syncing and " = 0" in call:  # it counts once it has returned
            syncing.remove(thread)
            yield "sync"
        elif re.match(r"pwrite64\(\d+<.*cockpit\.db-wal>", call):
            yield "write"
        elif re.match(r'sendto\(.*"type\\":\\"reply\\",\\"id\\":[1-9]', call):
            yield "reply"


@needs_strace
def test_each_acknowledgement_comes_after_its_write_and_a_sync(lab):
    agent = lab.scripted("coder")
    with traced_engine(lab) as events:
        client, replies = lab.client(), 0

        def acknowledged(command):
            nonlocal replies
            before, replies = len(events()), replies + 1
            result = client.call(command)
            until(lambda: events().count("reply") == replies)
            since = " ".join(events()[before:]).partition("reply")[0]
            assert "write sync" in since, (command, since)
            return result

        asked = acknowledged(c.Open("coder", ".", text="ask; question; gate")).turn
        session = asked.session
        question = acknowledged(c.Approve(session, asked.request.id)).request
        acknowledged(c.Answer(session, question.id, wait=False))
        acknowledged(c.Prompt(session, "say queued", wait=False))
        acknowledged(c.Rename(session, "Kept"))
        agent.release()
        acknowledged(c.Close(session))


@needs_strace
def test_many_acknowledgements_share_a_sync_on_a_slow_disk(lab):
    lab.scripted("coder")
    with traced_engine(lab, "-e", "inject=fsync,fdatasync:delay_exit=50000") as events:
        client = lab.client()
        session = client.call(c.Open("coder", ".", text="hang", wait=False)).turn.session
        before = events().count("sync")
        calls = [client.start(c.Prompt(session, f"say {n}", wait=False)) for n in range(100)]
        assert all(call.result(60).queued for call in calls)
        assert 0 < events().count("sync") - before < 25
        client.call(c.Cancel(session, force=True))


@pytest.fixture
def cut_power(lab):
    """The home on a disk of its own. A cut keeps only what had reached that disk."""
    image, copy = lab.root / "disk", lab.root / "disk after the cut"
    with image.open("wb") as file:
        file.truncate(32 * 2**20)
    make = ["mkfs.ext4", "-q", "-E", "lazy_itable_init=0,lazy_journal_init=0", image]
    mount = ["mount", "-o", "loop,commit=600", image, lab.home]
    for command in (make, mount):
        usable = sys.platform == "linux" and shutil.which(command[0])
        if not usable or subprocess.run(command, capture_output=True).returncode:
            pytest.skip("a disk image cannot be mounted here")

    def cut():
        for process in (running := lab.processes()):
            process.suspend()
        shutil.copy(image, copy)
        for process in running:
            process.kill()
        until(lambda: not lab.processes())
        lab.disconnect()
        until(lambda: not subprocess.run(["umount", lab.home], capture_output=True).returncode)
        copy.replace(image)
        subprocess.run(mount, check=True)

    yield cut
    lab.disconnect()
    lab.stop_engine()
    subprocess.run(["umount", "--lazy", lab.home], check=True)


@pytest.mark.root
def test_a_power_cut_loses_nothing_that_was_acknowledged(lab, cut_power):
    lab.repository()
    agent = lab.scripted("coder")
    subprocess.run(["sync", "-f", lab.home], check=True)
    client = lab.client(Role.OPERATOR)
    edit = script({"write": "README.md", "text": "edited\n", "ask": False}, {"say": "finished"})
    done = client.call(c.Open("coder", ".", text=edit)).turn.session
    client.call(review.PutComment(done, review.Comment(path="README.md", text="Why?")))
    asked = client.call(c.Open("coder", ".", text="ask make; ask rm; gate")).turn
    second = client.call(c.Allow(asked.session, asked.request.id, save=True)).request
    client.call(c.Reject(asked.session, second.id, "not that", wait=False))
    client.call(c.Prompt(asked.session, "say queued", wait=False))
    client.call(c.Rename(done, "Last of all"))

    cut_power()

    client = lab.client(Role.OPERATOR)
    assert client.call(c.Output("Last of all")).output.startswith("finished")
    assert [row.resolution for row in client.call(c.Audit())] == ["allow", "reject"]
    assert [rule.source for rule in client.call(c.Rules())] == ["saved"]
    assert "say queued" in lab.run("show", asked.session).stdout
    assert "Why?" in (next(lab.home.glob("checkpoints/*/sessions/*/review"))).read_text()
    client.call(c.Undo(done))
    assert (lab.project / "README.md").read_text() == "# Project\n"
    assert client.call(c.Prompt(done, "say again")).output.startswith("again")
    assert len(agent.prompts()) == 3
