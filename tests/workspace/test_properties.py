"""Random edits, turns, merges, undos and kills: a merge brings the diff, and nothing is lost."""

import asyncio
import os
import random
import shutil
import signal
import sys
import time
import traceback
from pathlib import Path

import pytest

from cockpit_core.model.errors import CockpitError
from cockpit_core.workspace.records import Activity
from cockpit_core.workspace.workspace import Workspace
from tests.support.scripted import write_program

NAMES = ["api.py", "a.txt", "b c.txt", "d", "d/e.txt", "d/f/ü.txt", "g/h.bin"]
SEEDS = range(int(os.environ.get("COCKPIT_TEST_SEEDS", 4)))

# Stands in for the Python that runs a swap, and dies at its Nth rename or git command.
_DYING_PYTHON = """
import os, runpy, sys
left = int(os.environ["DIE_AT"])
def count(event, arguments):
    global left
    if event in ("os.rename", "subprocess.Popen"):
        left -= 1
        if left == 0:
            os.kill(int(os.environ["ENGINE"]), 9)
            if os.environ["DIE"] == "both":
                os.kill(os.getpid(), 9)
sys.argv = sys.argv[3:]
sys.addaudithook(count)
runpy.run_path(sys.argv[0], run_name="__main__")
"""


def killed(session, folder, action, at, who):
    """Run `action` in a process that is killed, alone or with its swap, during the swap."""
    script = folder / "dying.py"
    script.write_text(_DYING_PYTHON)
    if (child := os.fork()) == 0:
        try:
            variables = f"ENGINE={os.getpid()} DIE_AT={at} DIE={who}"
            body = f'{variables} exec "{sys.executable}" -I -S "{script}" "$@"'
            sys.executable = str(write_program(folder / "python", body))
            session.workspace = Workspace(session.home)  # threads do not survive a fork
            action()
        except CockpitError:
            pass
        except BaseException:
            traceback.print_exc()
            os._exit(1)
        os._exit(0)
    code = os.waitstatus_to_exitcode(os.waitpid(child, 0)[1])
    assert code in (0, -signal.SIGKILL)
    return code != 0


class Scene:
    def __init__(self, main, seed):
        self.main, self.random = main, random.Random(seed)
        self.session, self.own = main.worktree()

    def edit(self, checkout):
        for name in self.random.sample(NAMES, self.random.randint(1, 3)):
            path, roll = checkout.path / name, self.random.random()
            for parent in Path(name).parents[:-1]:
                if (checkout.path / parent).is_symlink() or (checkout.path / parent).is_file():
                    (checkout.path / parent).unlink()
            if roll < 0.1 and path.is_file() and not path.is_symlink():
                path.chmod(path.stat().st_mode ^ 0o111)
                continue
            shutil.rmtree(path) if path.is_dir() else path.unlink(missing_ok=True)
            unique = self.random.randbytes(20).hex()
            if roll > 0.4:
                checkout.write(name, unique + ("\0" if name.endswith(".bin") else "\n"))
            elif roll > 0.3:
                path.parent.mkdir(parents=True, exist_ok=True)
                path.symlink_to(unique)

    def commit(self, checkout):
        checkout.git("add", "--all")
        checkout.git("commit", "--allow-empty", "-m", "More")

    def turn(self):
        before, session = self.own.files(), self.session
        session.begin()
        self.edit(self.own)
        if self.random.random() < 0.3:
            self.commit(self.own)
        if self.random.random() < 0.2:  # the engine dies before the turn's end
            ended = (session.site, session.turns, Activity(ran_commands=True), time.time())
            asyncio.run(session.workspace.note_end(*ended))
        else:
            session.end(ran_commands=True)
        assert listed(session.diff(session.turns)) == differing(before, self.own.files())

    def user_edits_the_worktree(self):
        self.edit(self.own)

    def user_works(self):
        self.main.write(f"user/{self.random.randint(1, 3)}.txt", self.random.randbytes(9).hex())
        if self.random.random() < 0.3:
            self.edit(self.main)
        if self.random.random() < 0.7:
            self.commit(self.main)
            self.main.git("gc", "--quiet", "--prune=now")

    def perhaps_killed(self, action):
        if self.random.random() < 0.5:
            return action()
        at, who = self.random.randint(1, 7), self.random.choice(["engine", "both"])
        killed(self.session, self.main.root, action, at, who)
        self.session.recover()
        return None

    def merge(self):
        main, diff = self.main, self.session.diff()
        before, work, tip = main.files(), self.own.files(), main.git("rev-parse", "HEAD")
        status, squash = main.git("status", "--porcelain", "-uall"), self.random.random() < 0.5
        try:
            self.perhaps_killed(lambda: self.session.merge(squash=squash))
        except CockpitError as error:
            assert "Nothing was changed" in error.message
        assert self.own.files() == work and main.git("status", "--porcelain", "-uall") == status
        assert not (main.path / ".git/index.lock").exists()
        if main.git("rev-parse", "HEAD") == tip:
            assert main.files() == before
        else:
            after, brought = main.files(), set() if diff.merged_into else listed(diff)
            assert differing(before, after) == brought
            assert all(content(after.get(path)) == content(work.get(path)) for path in brought)
            assert self.session.leftovers() == ""

    def undo(self):
        if not self.session.turns:
            return
        turn, before = self.random.randint(1, self.session.turns), self.own.files()
        planned = {each.path for each in self.session.preview(turn).files}
        self.perhaps_killed(lambda: self.session.undo(turn))
        after = self.own.files()
        assert differing(before, after) in (planned, set())
        if after != before:
            self.session.undo()
            assert self.own.files() == before
            self.session.undo()
            assert self.own.files() == after


def content(file):
    return file[0] if isinstance(file, tuple) else file


def listed(diff):
    assert diff.gaps == diff.unattributed == ()
    return {path for each in diff.files for path in (each.path, each.old_path) if path}


def differing(one, other):
    return {path for path in one.keys() | other.keys() if one.get(path) != other.get(path)}


@pytest.mark.filterwarnings("ignore:.*fork.*:DeprecationWarning")
@pytest.mark.parametrize("seed", SEEDS)
def test_the_diff_is_what_a_merge_brings_and_no_content_is_lost(main, seed):
    scene = Scene(main, seed)
    moves = [scene.turn, scene.merge, scene.undo, scene.user_works, scene.user_edits_the_worktree]
    for move in scene.random.choices(moves, weights=[5, 4, 3, 2, 1], k=16):
        move()


@pytest.mark.filterwarnings("ignore:.*fork.*:DeprecationWarning")
@pytest.mark.parametrize("who", ["engine", "both"])
def test_a_merge_that_is_killed_at_any_moment_ends_whole_or_not_at_all(main, who):
    session, own = main.worktree()
    own.write("api.py", "new\n")
    own.write("deep/new.txt", "")
    own.git("add", "--all")
    own.git("commit", "-m", "Work")
    start, outcomes = main.state(), []
    for at in range(1, 20):
        if not killed(session, main.root, session.merge, at, who):
            break
        session.recover()
        outcomes.append(main.files() == own.files())
        assert main.git("status", "--porcelain") == "" and not list(
            main.path.glob(".git/*cockpit*")
        )
        if outcomes[-1]:
            main.git("reset", "--hard", session.worktree.base_commit)
        assert main.state() == start
    assert set(outcomes) == ({True} if who == "engine" else {True, False})
