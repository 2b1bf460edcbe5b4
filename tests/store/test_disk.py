import sqlite3
import subprocess
import sys
from contextlib import closing

import psutil
import pytest

from cockpit_core.agents.kit import write_kit
from cockpit_core.client import dial
from cockpit_core.model import commands as c
from cockpit_core.model.errors import CockpitError
from tests.support.lab import script, until

LARGE = script({"say": "0123456789", "repeat": 400_000})


@pytest.fixture
def small_disk(lab):
    """The home on a file system of its own."""
    mount = ["mount", "-t", "tmpfs", "-o", "size=40m,mode=700", "tmpfs", lab.home]
    if sys.platform != "linux" or subprocess.run(mount, capture_output=True).returncode:
        pytest.skip("a small disk cannot be mounted here")
    yield lab.home
    lab.disconnect()
    lab.stop_engine()
    subprocess.run(["umount", "--lazy", lab.home], check=True)


def fill(folder):
    with pytest.raises(OSError, match="No space"), open(folder / "filler", "wb", 0) as filler:
        while True:
            filler.write(bytes(4096))


@pytest.mark.skipif(sys.platform != "linux", reason="needs prlimit")
def test_while_writes_fail_nothing_is_approved_or_sent_and_afterwards_nothing_is_lost(lab):
    agent, client = lab.scripted("coder"), lab.client()
    asked = client.call(c.Open("coder", ".", text="run touch marker; ask again; gate")).turn
    other = client.call(c.Open("coder", ".")).turn.session
    engine = psutil.Process(client.engine_pid)
    unlimited = engine.rlimit(psutil.RLIMIT_FSIZE)
    engine.rlimit(psutil.RLIMIT_FSIZE, (1, unlimited[1]))

    with pytest.raises(CockpitError, match=r"Nothing was approved.*Free some space"):
        client.call(c.Approve(asked.session, asked.request.id))
    with pytest.raises(CockpitError, match="The prompt was not sent"):
        client.call(c.Prompt(other, "say never"))
    assert (agent.answers(), len(agent.prompts())) == ([], 1)
    assert "Free some space" in dial.status(str(lab.home))["problems"][0]
    assert client.call(c.Reject(asked.session, asked.request.id)).status == "approval_needed"
    assert client.call(c.Cancel(asked.session)) == "cancelling"
    assert client.call(c.Wait((asked.session,))).outcome == "cancelled"
    assert client.call(c.Close(other)) == [other]

    engine.rlimit(psutil.RLIMIT_FSIZE, unlimited)
    until(lambda: not dial.status(str(lab.home))["problems"])
    lab.kill_engine()
    client = lab.client()
    assert [row.resolution for row in client.call(c.Audit())] == ["reject", "cancelled"]
    assert "PERMISSION: reject" in client.call(c.Output(asked.session)).output
    assert not (lab.project / "marker").exists()


@pytest.mark.root
def test_prune_frees_space_even_on_a_disk_that_is_quite_full(lab, small_disk):
    lab.scripted("coder")
    client = lab.client()
    for _ in range(2):
        client.call(c.Close(client.call(c.Open("coder", ".", text=LARGE)).turn.session))
    kit = write_kit(
        lab.home / "agents" / "kits", {"role.md": "A role that no session has any more."}
    )
    lab.stop_engine()
    fill(small_disk)

    pruned = lab.client().call(c.Prune(0, preview=False))
    assert (len(pruned.removed), pruned.spared) == (2, ())
    assert pruned.freed_bytes > 7_000_000
    assert not kit.exists()
    assert (small_disk / "cockpit.db").stat().st_size < 200_000
    assert lab.run("run", "coder", "say back").stdout.startswith("back")


@pytest.mark.root
def test_a_read_only_home_is_named_with_its_fix(lab, small_disk):
    subprocess.run(["mount", "-o", "remount,ro", small_disk], check=True)
    done = lab.run("ls")
    assert done.returncode == 1
    assert "Read-only file system. Make it writable" in done.stderr


def test_open_sessions_can_still_be_stopped_when_the_list_of_sessions_is_damaged(lab):
    agent = lab.scripted("coder", on_caller_exit="close")
    caller, client = lab.caller(), lab.client()
    opening = {"subagent": "coder", "cwd": str(lab.project), "wait": False}
    caller.call("close", session=(closed := caller.call("open", **opening)["session"]))
    caller.call("open", **opening, text="hang")
    client.call(c.Open("coder", ".", text="hang", title="Stuck", wait=False))
    asked = client.call(c.Open("coder", ".", text="ask")).turn
    asker = client.call(c.GetStatus(asked.session)).summary
    with closing(sqlite3.connect(lab.home / "cockpit.db", timeout=60)) as database, database:
        database.execute("PRAGMA writable_schema = ON")
        (version,) = database.execute("PRAGMA schema_version").fetchone()
        database.execute("UPDATE sqlite_schema SET rootpage = 99999 WHERE tbl_name = 'sessions'")
        database.execute(f"PRAGMA schema_version = {version + 1}")

    def is_unreadable():  # once it has left memory
        return "cockpit.db is damaged" in lab.run("set", closed).stderr

    until(is_unreadable)
    listed = lab.run("ls")
    assert "Stuck" in listed.stdout
    assert "Sessions may be missing" in listed.stderr and "is damaged" in listed.stderr
    client.call(c.Reject(asker.ref, asked.request.id, wait=False))
    assert client.call(c.Close("stuck"))
    caller.close()
    until(lambda: len(agent.running()) == 1)
    assert "cockpit.db is damaged" in dial.status(str(lab.home))["problems"][0]
    assert client.call(c.Close()) == [asker.id]
    assert not agent.running()
