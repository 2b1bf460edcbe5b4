"""The files of a running engine and its keeper are deleted, or replaced by someone else's."""

import fcntl
import os
import shutil
import signal
import sqlite3
import subprocess
from contextlib import closing

import pytest

from cockpit_core.client import dial, mounts, silence
from cockpit_core.model import commands as c
from cockpit_core.model.errors import CockpitError
from tests.support.lab import alive, until
from tests.support.scripted import write_program

STORE = ["cockpit.db", "cockpit.db-wal", "cockpit.db-shm"]
OTHERS = ["engine.sock", "engine.lock", "engine.log", "keeper.sock", "keeper.lock"]
THEIRS = "Notes of my own\n"


@pytest.fixture
def working(lab):
    """A client, and a turn that waits for an approval."""
    lab.scripted("coder")
    client = lab.client()
    return client, client.call(c.Open("coder", ".", text="say before; ask; say after")).turn


def problems(lab):
    try:
        return " ".join(dial.status(str(lab.home))["problems"])
    except dial.DialError as error:
        return str(error)


def put_in_place_of(path):
    path.with_name("mine").write_text(THEIRS)
    path.with_name("mine").replace(path)


def outlives_a_crash(lab, asked):
    lab.kill_engine()
    output = lab.client().call(c.Approve(asked.session, asked.request.id)).output
    return "before" in output and "after" in output


@pytest.mark.parametrize(
    "names",
    [["engine.sock"], ["engine.lock", "keeper.sock"], ["cockpit.db-wal"], STORE + OTHERS],
    ids="+".join,
)
def test_what_is_deleted_is_put_back_and_nothing_is_lost(lab, working, names):
    client, asked = working
    for name in names:
        (lab.home / name).unlink()
    assert f"pid {client.engine_pid}" in lab.run("engine", "status").stdout
    assert lab.run("ls").returncode == 0
    until(lambda: all((lab.home / name).exists() for name in names))
    client.call(c.Rename(asked.session, "Since"))
    assert silence.engines(str(lab.home)) == [client.engine_pid]
    assert problems(lab) == ""
    assert outlives_a_crash(lab, asked)
    assert "Since" in lab.run("ls").stdout


@pytest.mark.parametrize("name", STORE)
def test_nothing_is_acknowledged_into_a_deleted_file(lab, working, name):
    client, asked = working
    engine, keeper = client.engine_pid, lab.keeper_pid()
    (lab.home / name).unlink()
    client.call(c.Approve(asked.session, asked.request.id, wait=False))
    for pid in (keeper, engine):
        os.kill(pid, signal.SIGKILL)
    until(lambda: not (alive(engine) or alive(keeper)))
    assert [row.resolution for row in lab.client().call(c.Audit())] == ["approve"]


@pytest.mark.parametrize("name", STORE[:2] + OTHERS[:4])
def test_a_file_of_the_users_is_named_and_untouched_until_it_is_moved(lab, working, name):
    client, asked = working
    put_in_place_of(path := lab.home / name)
    until(lambda: str(path) in problems(lab))
    if name in STORE:
        with pytest.raises(CockpitError, match="Nothing was approved"):
            client.call(c.Approve(asked.session, asked.request.id))
    assert path.read_text() == THEIRS
    path.unlink()
    until(lambda: path.exists() and not problems(lab))
    assert outlives_a_crash(lab, asked)


@pytest.mark.parametrize("name", ["engine.sock", "engine.lock", "cockpit.db-shm"])
def test_an_engine_stops_and_refuses_to_start_without_touching_such_a_file(lab, working, name):
    client, _ = working
    put_in_place_of(path := lab.home / name)
    assert f"Stopped engine {client.engine_pid}" in lab.run("engine", "stop").stdout
    until(lambda: not lab.processes())
    done = lab.run("ls")
    assert done.returncode == 1 and f"{path} is not the engine's own file" in done.stderr
    assert path.read_text() == THEIRS
    path.unlink()
    assert "before" in lab.run("show", "#1").stdout


@pytest.mark.parametrize("name", STORE[:2])
def test_the_next_engine_leaves_such_a_file_too_and_then_has_every_session(lab, working, name):
    put_in_place_of(lab.home / name)
    assert "restart" not in until(lambda: problems(lab))
    lab.stop_engine()

    assert f"{name} is not the engine's own file" in lab.run("ls").stderr
    assert (lab.home / name).read_text() == THEIRS
    (lab.home / name).unlink()
    assert [each.id for each in lab.client().call(c.Sessions())] == [working[1].session]


@pytest.mark.parametrize("name", ["engine.lock", "engine.log", "keeper.lock", "cockpit.db"])
def test_a_link_to_a_file_of_the_users_is_not_written_through(lab, name):
    (theirs := lab.project / "notes").write_text(THEIRS)
    (lab.home / name).symlink_to(theirs)
    assert "Traceback" not in lab.run("ls").stderr
    lab.stop_engine()
    assert (theirs.read_text(), (lab.home / name).is_symlink()) == (THEIRS, True)


@pytest.mark.parametrize("how", [os.replace, shutil.copyfile], ids=["moved", "copied"])
def test_a_backup_put_in_the_databases_place_is_not_written_to_and_is_used_next(lab, working, how):
    client, asked = working
    file, backup = lab.home / "cockpit.db", lab.root / "backup"
    with closing(sqlite3.connect(file)) as live, closing(sqlite3.connect(backup)) as copy:
        live.backup(copy)
    client.call(c.Open("coder", ".", text="history 50"))
    restored = backup.read_bytes()
    how(backup, file)
    with pytest.raises(CockpitError, match="engine restart"):
        client.call(c.Approve(asked.session, asked.request.id))
    lab.stop_engine()
    assert file.read_bytes() == restored
    assert [each.id for each in lab.client().call(c.Sessions())] == [asked.session]
    assert "is sound" in lab.run("engine", "recover").stdout


def test_the_sqlite_shell_may_read_and_checkpoint_the_database(lab, working):
    client, asked = working
    with closing(sqlite3.connect(lab.home / "cockpit.db", timeout=60)) as database:
        database.execute("PRAGMA wal_checkpoint(TRUNCATE)")
    os.utime(lab.home / "cockpit.db")
    assert client.call(c.Approve(asked.session, asked.request.id)).outcome == "done"


@pytest.mark.parametrize("name", ["cockpit.db", "cockpit.db-wal"])
def test_a_file_that_is_emptied_in_place_is_damage(lab, working, name):
    client, asked = working
    os.truncate(lab.home / name, 0)
    with pytest.raises(CockpitError, match="engine recover"):
        client.call(c.Approve(asked.session, asked.request.id))
    assert lab.run("engine", "recover").returncode == 0


def test_an_engine_whose_home_is_replaced_stops_and_leaves_the_new_one_alone(lab, working):
    client, asked = working
    lab.home.rename(lab.root / "moved")
    lab.home.mkdir()
    (lab.home / "engine.sock").write_text(THEIRS)
    with pytest.raises(CockpitError):
        client.call(c.Approve(asked.session, asked.request.id))
    until(lambda: not lab.processes())
    assert os.listdir(lab.home) == ["engine.sock"]
    assert "allow" not in str(lab.agents["coder"].answers())
    (lab.home / "engine.sock").unlink()
    moved = {"SUBAGENT_COCKPIT_HOME": lab.root / "moved"}
    assert "before" in lab.run("show", asked.session, env=moved).stdout
    lab.run("engine", "stop", env=moved)


@pytest.mark.parametrize(
    "command", [["ls"], ["engine", "status"], ["engine", "stop"]], ids=" ".join
)
def test_a_lock_that_is_held_from_another_machine_is_named_with_a_local_place(lab, command):
    with (lab.home / "engine.lock").open("w") as lock:
        print(os.getpid(), file=lock, flush=True)  # here, that number is no engine
        fcntl.flock(lock, fcntl.LOCK_EX)
        done = lab.run(*command)
    assert done.returncode == 1
    assert "network file system" in done.stderr
    assert "export SUBAGENT_COCKPIT_HOME=/var/tmp/" in done.stderr


@pytest.mark.root
def test_a_home_on_a_real_network_file_system_is_refused(lab):
    server = "/usr/lib/openssh/sftp-server"
    if not (shutil.which("sshfs") and os.path.exists(server)):
        pytest.skip("needs sshfs and OpenSSH's server")
    (exported := lab.root / "exported").mkdir()
    (shared := lab.root / "shared").mkdir()
    pipe = write_program(lab.root / "pipe", f"exec {server}")  # in place of ssh
    if subprocess.run(["sshfs", "-o", f"ssh_command={pipe}", f"x:{exported}", shared]).returncode:
        pytest.skip("FUSE is not allowed here")
    try:
        env = {"SUBAGENT_COCKPIT_HOME": shared / "home"}
        for command in (["ls"], ["engine", "run"]):
            done = lab.run(*command, env=env)
            assert done.returncode == 1
            assert "network file system (fuse.sshfs)" in done.stdout + done.stderr
        assert os.listdir(exported) == []
    finally:
        subprocess.run(["umount", "--lazy", shared], check=True)


LINUX = r"""25 1 254:0 / / rw,relatime - ext4 /dev/vda rw
40 25 0:41 / /home rw,relatime shared:7 - autofs systemd-1 rw,fd=54
41 40 0:52 / /home rw,relatime shared:8 master:1 - nfs4 filer:/home rw,vers=4.2
42 41 0:53 / /home/ana/fast\040disk rw - xfs /dev/sdb rw
43 25 0:54 / /mnt/c rw - 9p C:\134 rw,aname=drvfs;path=C:\
44 25 0:55 / /work rw - 9p none rw,trans=fd"""
MACOS = """/dev/disk3s1s1 on / (apfs, sealed, local, read-only, journaled)
//ana@filer/homes on /Volumes/my homes (smbfs, nodev, nosuid, mounted by ana)"""


@pytest.mark.parametrize(
    ("table", "path", "kind"),
    [
        (LINUX, "/home/ana/.subagent-cockpit", "nfs4"),
        (LINUX, "/home/ana/fast disk/cockpit", ""),
        (LINUX, "/homely", ""),
        (LINUX, "/mnt/c", "drvfs"),
        (LINUX, "/work/home", ""),
        (MACOS, "/Volumes/my homes/ana", "smbfs"),
        (MACOS, "/Users/ana", ""),
    ],
    ids=lambda value: value[:30],
)
def test_the_innermost_mount_says_whether_a_home_is_on_the_network(table, path, kind):
    assert mounts.network_kind(path, table) == kind
