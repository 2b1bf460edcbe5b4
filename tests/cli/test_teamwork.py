"""Hand-overs, changes, worktrees and pruning, through the engine."""

import re
import shutil
from pathlib import Path

import pytest

from cockpit_core.model.commands import Close, Delete, GetDiff, Prompt, Sessions
from cockpit_core.model.sessions import State
from tests.support.lab import script, until


def shell(command):
    return script({"run": command, "ask": False})


def write(path, text, ask=False):
    return script({"write": path, "text": text, "ask": ask})


@pytest.fixture
def repository(desk, tmp_path):
    return desk.lab.repository(tmp_path.resolve() / "my prøject")


def test_a_diff_goes_to_a_new_reviewer_in_the_worktree_and_the_answer_comes_back(desk, repository):
    coder = desk.open(shell("echo limit > api.py"), cwd=repository, worktree=True)
    review = desk.json("forward", coder, "--diff", "--new", "reviewer", "check this")
    assert "check this" in review["output"] and "+limit" in review["output"]
    reviewer = desk.summary(review["session"])
    assert (reviewer.cwd, reviewer.forwarded_from) == (desk.summary(coder).cwd, coder)

    answer = desk.run("forward", reviewer.id, "--to", coder, "fix it").stdout
    assert "fix it" in answer and "check this" in answer
    shown = desk.run("show", coder).stdout
    assert f"forwarded to {reviewer.id}" in shown and f"forwarded from {reviewer.id}" in shown


def test_there_must_be_something_to_forward(desk, repository):
    coder = desk.open(None, cwd=repository)
    before = len(desk.call(Sessions()))
    assert "reply" in desk.run("forward", coder, "--new", "reviewer", code=1).stderr
    assert "no diff" in desk.run("forward", coder, "--diff", "--new", "reviewer", code=1).stderr
    assert len(desk.call(Sessions())) == before


def test_changes_include_shell_edits_and_leave_out_what_was_there_before(desk, repository):
    (repository / "mine.txt").write_text("the user's\n")
    edits = shell(r"echo more >> README.md; printf 'one\r\n' > 'ä b.txt'")
    turn = desk.json("run", "coder", edits, cwd=repository)
    assert [Path(path).name for path in turn["changed_files"]] == ["README.md", "ä b.txt"]
    session = turn["session"]
    assert desk.call(Prompt(session, "say nothing")).changed_files == ()
    assert re.search(r"added +\+1 +-0 +ä b.txt", desk.run("diff", session, "--stat").stdout)

    patch = desk.lab.run("diff", session, input=b"").stdout
    undone = desk.lab.execute("git", "apply", "--reverse", input=patch, cwd=repository)
    assert undone.returncode == 0, undone.stderr
    assert desk.lab.git("status", "--porcelain", cwd=repository) == "?? mine.txt\n"


def test_a_diff_outside_a_repository_says_why_there_is_none(desk):
    assert "git repository" in desk.run("diff", desk.open("say hi"), code=1).stderr


def test_two_live_sessions_on_one_file_are_marked_and_so_is_the_approval(desk, repository):
    first = desk.open(write("api.py", "one\n"), cwd=repository)
    second = desk.open(write("api.py", "two\n", ask=True), cwd=repository)
    assert "Another live session has edited" in desk.run("pending").stdout
    desk.run("approve", desk.summary(second).requests[0])
    until(lambda: desk.summary(first).conflicts and desk.summary(second).conflicts)
    assert desk.run("ls", "--open").stdout.count("overlaps") == 2
    assert [change.conflict for change in desk.call(GetDiff(first)).files] == [True]
    desk.call(Close(second))
    assert desk.summary(first).conflicts == ()


def test_a_session_that_only_watches_an_edit_is_not_marked(desk, repository):
    watcher = desk.open("gate watching", "reviewer", cwd=repository, wait=False)
    desk.reviewer.reached("watching")
    coder = desk.open(write("api.py", "one\n"), cwd=repository)
    desk.reviewer.release("watching")
    until(lambda: desk.summary(watcher).last_turn)
    assert desk.summary(coder).conflicts == desk.summary(watcher).conflicts == ()


def test_work_survives_close_restart_delete_and_prune_until_it_is_merged(desk, repository):
    work = "echo 1 > one; git add one; git commit -qm One; echo 2 > README.md; echo 3 > 'ü 3'"
    turn = desk.json("run", "coder", "--worktree", shell(work), cwd=repository)
    session, path = turn["session"], Path(turn["worktree"]["path"])
    assert not (repository / "one").exists()

    desk.run("close", session)
    desk.run("engine", "restart")
    desk.reconnect()
    refusal = desk.run("delete", session, code=1).stderr
    assert all(word in refusal for word in (str(path), "1 commit", "ü 3", "--force"))
    assert str(path) in desk.run("prune", "--older-than", "0", "--yes").stdout
    assert str(path) in desk.call(Prompt(session, "config")).output
    assert [change.path for change in desk.call(GetDiff(session)).files] == [
        "README.md",
        "one",
        "ü 3",
    ]

    assert "Merged 3 files into main" in desk.run("merge", session).stdout
    contents = [(repository / name).read_text() for name in ("one", "README.md", "ü 3")]
    assert contents == ["1\n", "2\n", "3\n"]
    desk.run("delete", session)
    assert not path.exists()
    assert desk.lab.git("branch", cwd=repository) == "* main\n"


def test_a_worktree_is_not_deleted_from_under_another_open_session(desk, repository):
    coder = desk.open("say hello", cwd=repository, worktree=True)
    reviewer = desk.open("say hello", cwd=desk.summary(coder).worktree.path)
    refusal = desk.run("delete", coder, code=1).stderr
    assert '"coder / say hello" is open in' in refusal
    assert f"`cockpit close {reviewer}`" in refusal
    desk.run("close", reviewer)
    desk.run("delete", coder)


def test_a_conflict_names_the_file_and_only_force_discards_the_work(desk, repository):
    first, second = (
        desk.open(write("README.md", text), cwd=repository, worktree=True) for text in "12"
    )
    assert desk.summary(first).conflicts == (str(repository / "README.md"),)
    assert desk.json("merge", first)["files"] == ["README.md"]
    assert "conflicts with main in README.md" in desk.run("merge", second, code=1).stderr
    assert (repository / "README.md").read_text() == "1"
    path = Path(desk.summary(second).worktree.path)
    desk.run("delete", second, code=1)
    assert desk.summary(second).state is State.IDLE
    desk.run("delete", second, "--force")
    assert not path.exists()


def test_a_caller_merges_from_its_shell_and_is_told_what_was_done_to_its_session(desk, repository):
    with desk.lab.caller() as caller:
        task = {"text": write("api.py", "one\n"), "worktree": True}
        session = caller.call("open", subagent="coder", cwd=str(repository), **task)["session"]
        assert desk.run("prompt", session, "say stepping in").stdout == "stepping in\n"
        assert desk.json("merge", session)["files"] == ["api.py"]
        told = caller.call("status", session=session)["operator_actions"]
        assert [action["action"] for action in told] == ["prompt", "merge"]


def test_a_session_that_resolves_a_conflict_as_told_sends_only_its_own_work(desk, repository):
    coder = desk.open(write("README.md", "theirs\n"), cwd=repository, worktree=True)
    for name in ("README.md", "unrelated.txt"):
        (repository / name).write_text("ours\n")
    desk.lab.git("add", ".", cwd=repository)
    desk.lab.git("commit", "-m", "Meanwhile", cwd=repository)
    assert "git merge main" in desk.run("merge", coder, code=1).stderr
    resolving = "git commit -am Work; git merge main; echo both > README.md; git add README.md"
    desk.call(Prompt(coder, shell(resolving)))
    assert [change.path for change in desk.call(GetDiff(coder)).files] == ["README.md"]
    desk.run("merge", coder)
    assert (repository / "README.md").read_text() == "both\n"


def test_a_worktree_removed_by_hand_comes_back_from_its_branch(desk, repository):
    work = shell("echo 1 > one; git add one; git commit -qm One")
    session = desk.open(work, cwd=repository, worktree=True)
    path = Path(desk.summary(session).worktree.path)
    shutil.rmtree(path)
    desk.run("prompt", session, shell("cp one two"))
    assert (path / "two").read_text() == "1\n"
    desk.call(Close(session))
    shutil.rmtree(path)
    assert [change["path"] for change in desk.json("diff", session)] == ["one"]
    assert desk.json("merge", session)["files"] == ["one"]


def test_merge_waits_for_the_turn_and_needs_a_worktree(desk, repository):
    busy = desk.open("gate never", cwd=repository, worktree=True, wait=False)
    assert "SESSION_BUSY" in desk.run("merge", busy, code=1).stderr
    assert "worktree" in desk.run("merge", desk.open("say hi"), code=1).stderr


def test_a_worktree_needs_a_commit_and_warns_of_a_dirty_checkout(desk, repository):
    assert "git init" in desk.run("run", "coder", "-w", "say hi", code=1).stderr
    (repository / "README.md").write_text("half done\n")
    done = desk.run("run", "coder", "-w", "say hi", "-q", cwd=repository)
    assert "without the uncommitted changes" in done.stderr and "README.md" in done.stderr


def test_a_start_that_fails_leaves_no_worktree(desk, repository):
    desk.lab.scripted("broken", variant={"before": {"new": "exit 1"}})
    desk.run("run", "broken", "-w", "say hi", cwd=repository, code=1)
    assert desk.lab.git("branch", cwd=repository) == "* main\n"


def test_prune_previews_asks_and_takes_only_old_closed_sessions(desk):
    for session in desk.call(Sessions()):
        desk.call(Delete(session.ref, force=True))
    closed, live = desk.open("say closed"), desk.open("say live")
    desk.call(Close(closed))
    assert desk.json("prune", "--yes")["removed"] == []
    assert "needs a unit" in desk.run("prune", "--older-than", "30", code=2).stderr
    preview = desk.run("prune", "--older-than", "0s").stdout
    assert closed in preview and live not in preview and "Nothing was deleted" in preview

    terminal = desk.lab.terminal("prune", "--older-than", "0s")
    terminal.wait_for("Delete 1 session?")
    assert len(desk.call(Sessions())) == 2
    terminal.send("y\r")
    assert terminal.wait_exit() == 0
    assert [session.id for session in desk.call(Sessions())] == [live]
