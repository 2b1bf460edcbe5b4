"""A host's work is diffed, undone and landed there, or brought into this machine's checkout."""

import random
from pathlib import Path

import pytest

from tests.support.lab import script, until
from tests.support.scripted import write_program


@pytest.fixture
def work(machines, box):
    machines.share_repository(box)

    def do(path="far.txt", text="far\n", *options):
        steps = script({"write": path, "text": text, "ask": False})
        if machines.data("ls"):
            done = machines.near.run("prompt", "box:work", steps)
        else:
            run = ("run", "coder", "--host", "box", "-w", "--title", "work", *options)
            done = machines.near.run(*run, steps)
        assert "END-OF-TURN" in done.stdout, done.stderr

    return do


def commit(lab, path, text):
    (lab.project / path).write_text(text)
    lab.git("add", ".")
    lab.git("commit", "-m", f"Change {path}")


def test_diff_undo_and_merge_act_on_the_sessions_own_host(lab, box, work):
    work()
    work("second.txt")
    assert "+far" in lab.run("diff", "box:work").stdout
    assert lab.run("undo", "box:work", "--yes").returncode == 0
    assert "into box:main" in lab.run("merge", "box:work").stdout
    assert sorted(each.name for each in box.project.glob("*.txt")) == ["far.txt"]
    assert not list(lab.project.glob("*.txt"))


def test_here_lands_beside_newer_commits_runs_no_hook_and_lets_the_worktree_go(machines, box, work):
    lab = machines.near
    work()
    commit(lab, "near.txt", "near\n")
    for hook in ("post-merge", "commit-msg", "pre-merge-commit", "reference-transaction"):
        write_program(lab.project / ".git/hooks" / hook, f"touch {lab.root}/ran")
    done = lab.run("merge", "box:work", "--here", cwd=lab.root)
    assert f"Merged 1 file into main of {lab.project}" in done.stdout, done.stderr
    assert (lab.project / "far.txt").read_text() == "far\n" and (lab.project / "near.txt").exists()
    assert lab.git("status", "--short") == "" and not (lab.root / "ran").exists()
    assert not (box.project / "far.txt").exists()
    assert machines.data("ls")[0]["work"]["state"] == "merged"
    assert "Nothing to merge" in lab.run("merge", "box:work", "--here").stdout

    work("more.txt")
    until(lambda: machines.data("ls")[0]["work"]["state"] == "unmerged")
    assert "unmerged work" in lab.run("delete", "box:work").stderr
    assert lab.run("merge", "box:work", "--here", "--remove").returncode == 0
    assert len(box.git("worktree", "list").splitlines()) == 1


def test_a_second_squash_of_the_same_lines_is_no_conflict(lab, work):
    for text in ("first\n", "second\n"):
        work("far.txt", text)
        done = lab.run("merge", "box:work", "--here", "--squash", "-m", text)
        assert done.returncode == 0, done.stderr
    assert lab.git("log", "--format=%s").split() == ["second", "first", "Start"]
    assert (lab.project / "far.txt").read_text() == "second\n"


def test_here_changes_nothing_for_a_failed_check_a_conflict_or_an_edit_in_the_way(lab, work):
    work("README.md", "far\n", "--check", "false", "--rounds", "1")
    assert "--force" in lab.run("merge", "box:work", "--here").stderr
    (lab.project / "README.md").write_text("mine\n")
    assert "uncommitted changes" in lab.run("merge", "box:work", "--here", "--force").stderr
    commit(lab, "README.md", "mine\n")
    head = lab.git("rev-parse", "HEAD")
    assert "conflicts with main in README.md" in lab.run("merge", "box:work", "--here", "-f").stderr
    assert lab.git("rev-parse", "HEAD") == head and lab.git("status", "--short") == ""


def test_the_hosts_other_commits_never_come_along(lab, box, work):
    commit(box, "unreviewed.txt", "x\n")
    work()
    assert "Pull that commit first" in lab.run("merge", "box:work", "--here").stderr
    assert not list(lab.project.glob("*.txt"))
    lab.git("pull", box.project)
    assert lab.run("merge", "box:work", "--here").returncode == 0


def test_here_refuses_a_checkout_on_no_branch_or_on_one_that_lacks_the_base(lab, box, work):
    lab.git("branch", "old")
    commit(lab, "near.txt", "near\n")
    box.git("pull")
    work()
    lab.git("worktree", "add", lab.root / "old", "old")
    assert "old in" in lab.run("merge", "box:work", "--here", cwd=lab.root / "old").stderr
    lab.git("switch", "--detach")
    assert "on no branch" in lab.run("merge", "box:work", "--here", "--remove").stderr
    assert not (lab.project / "far.txt").exists() and "far" in lab.run("diff", "box:work").stdout


def test_work_that_takes_many_pieces_arrives_whole(machines, box, work):
    work()
    data = random.Random(1).randbytes(1_000_000)
    Path(machines.data("ls")[0]["cwd"], "large.bin").write_bytes(data)
    assert machines.near.run("merge", "box:work", "--here").returncode == 0
    assert (machines.near.project / "large.bin").read_bytes() == data
