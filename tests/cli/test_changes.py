"""Diffs of single turns, undo, and merges with hooks, through the engine."""

import os
import re
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import pytest

from cockpit_core.model.commands import Cancel, GetDiff, Prompt, Reject, Wait
from tests.support.lab import script, until
from tests.support.scripted import write_program


def shell(command, ask=False):
    return script({"run": command, "ask": ask})


def wait_for_file(path):
    return f"until [ -e '{path}' ]; do sleep 0.02; done"


@pytest.fixture
def repository(desk, tmp_path):
    return desk.lab.repository(tmp_path.resolve() / "my prøject")


def test_a_turn_is_shown_and_undone_and_the_agent_and_the_caller_are_told(desk, repository):
    desk.open("say another session has had a turn")
    with desk.lab.caller() as caller:
        first = caller.call("open", subagent="coder", cwd=str(repository), text=shell("echo 1 >a"))
        session = first["session"]
        caller.call("prompt", session=session, text=shell("echo 2 >a; echo 2 >b; false"))
        assert "2 files changed in turn 2" in desk.run("show", session).stdout
        assert "-1\n+2\n" in desk.run("diff", session, "--turn", "2").stdout
        assert "turns 1 to 2" in desk.run("diff", session, "--turn", "3", code=1).stderr

        listed = desk.run("undo", session, code=3).stdout
        assert desk.run("undo", session, "--dry-run", "--yes").stdout == listed
        assert "restore  a\n  remove   b\n" in listed and (repository / "b").exists()
        assert "Undid turn 2 in 2 files." in desk.run("undo", session, "--yes").stdout
        assert (repository / "a").read_text() == "1\n" and not (repository / "b").exists()
        assert [change["path"] for change in desk.json("diff", session)] == ["a"]

        result = caller.call("prompt", session=session, text="say on")
        assert [(each["action"], each["text"]) for each in result["operator_actions"]] == [
            ("undo", "Undid turn 2: a, b")
        ]
        assert result["changed_files"] == []
        caller.call("prompt", session=session, text="say on")
    told, not_again = desk.coder.prompts()[-2:]
    assert "has undone the changes that your turn 2 made to these files: a, b" in told
    assert not_again == "say on"


def test_undo_asks_on_a_terminal_and_leaves_a_later_edit(desk, repository):
    session = desk.open(shell("echo 1 >a; echo 1 >b"), cwd=repository)
    (repository / "b").write_text("the user's\n")
    terminal = desk.lab.terminal("undo", session)
    terminal.wait_for("Undo turn 1?")
    terminal.wait_for("b: it has been changed since")
    terminal.send("y\r")
    assert terminal.wait_exit() == 1
    assert not (repository / "a").exists() and (repository / "b").read_text() == "the user's\n"


def test_a_file_saved_while_a_command_waits_in_vain_is_not_the_sessions(desk, repository):
    session = desk.open(shell("touch never", ask=True), cwd=repository)
    (repository / "saved.txt").write_text("the user's\n")
    result = desk.call(Reject(session, desk.summary(session).requests[0]))
    assert (result.changed_files, result.unattributed_files) == ((), ("saved.txt",))
    shown = desk.run("diff", session)
    assert shown.stdout == "" and "perhaps by someone else:\n  added saved.txt" in shown.stderr


def test_unknown_changes_are_null_and_a_cut_list_says_so(desk, repository):
    assert desk.json("run", "coder", shell("true"))["changed_files"] is None
    many = desk.json("run", "coder", shell("touch $(seq 201)"), cwd=repository)
    assert (len(many["changed_files"]), many["changed_count"]) == (200, 201)
    assert "Only 200 of 201" in many["changes_note"]

    session, index = many["session"], (repository / ".git/index").read_bytes()
    broken = desk.json("prompt", session, shell("echo nonsense >.git/index"))
    assert broken["changed_files"] is None and "index file" in broken["changes_note"]
    desk.call(Prompt(session, "say nothing"))
    (repository / ".git/index").write_bytes(index)
    assert "Turn 3 began without a checkpoint" in desk.run("diff", session, code=1).stderr
    review = desk.json("forward", session, "--diff", "--new", "reviewer")
    assert "This diff may be incomplete" in review["output"]


def test_the_ignore_rules_are_the_users_and_not_the_engines(desk, repository, tmp_path):
    desk.open("say the engine is running")
    (tmp_path / "xdg/git").mkdir(parents=True)
    (tmp_path / "xdg/git/ignore").write_text(".env\n")
    task = ("run", "coder", "-w", shell("echo KEY=1 >.env; touch a"))
    turn = desk.json(*task, cwd=repository, env={"XDG_CONFIG_HOME": str(tmp_path / "xdg")})
    assert turn["changed_files"] == desk.json("merge", turn["session"])["files"] == ["a"]
    assert "1 ignored file (.env)" in desk.run("delete", turn["session"], code=1).stderr


def test_a_merge_shows_its_hooks_and_the_diff_says_where_the_work_went(desk, repository):
    session = desk.open(shell("echo 1 >a"), cwd=repository, worktree=True)
    write_program(repository / ".git/hooks/pre-commit", "echo 'a:1: too short'; exit 1")
    write_program(repository / ".git/hooks/post-merge", "echo welcome")
    assert "a:1: too short" in desk.run("merge", session, code=1).stderr
    assert "welcome" in desk.run("merge", session, "--no-verify").stderr
    shown = desk.run("diff", session)
    assert "+1\n" in shown.stdout and "This work is merged into main as" in shown.stderr


def test_a_prompt_that_comes_during_a_merge_waits_for_it(desk, repository, tmp_path):
    session = desk.open(shell("echo 1 >a"), cwd=repository, worktree=True)
    hook = f"touch '{tmp_path}/in'; {wait_for_file(tmp_path / 'go')}; git add --all"
    write_program(repository / ".git/hooks/pre-commit", hook)
    with ThreadPoolExecutor() as pool:
        merging = pool.submit(desk.json, "merge", session)
        try:
            until((tmp_path / "in").exists)
            pool.submit(desk.call, Prompt(session, "say cancelled before it is sent"))
            until(lambda: desk.summary(session).turn_id)
            desk.call(Cancel(session))
            writing = pool.submit(desk.call, Prompt(session, shell("echo half >b")))
            until(lambda: desk.summary(session).turn_id)
            assert "SESSION_BUSY" in desk.run("undo", session, code=1).stderr
        finally:
            (tmp_path / "go").touch()
        assert merging.result()["files"] == ["a"]
        assert writing.result().changed_files == ("b",)


def test_a_merge_is_refused_while_another_session_writes_in_the_worktree(desk, repository):
    coder = desk.open(shell("echo 1 >a"), cwd=repository, worktree=True)
    path = Path(desk.summary(coder).cwd)
    work = shell(f"echo half >b; {wait_for_file(path / 'go')}")
    other = desk.open(work, "reviewer", cwd=path, wait=False)
    until(lambda: [each.path for each in desk.call(GetDiff(other)).files] == ["b"])
    refusal = desk.run("merge", coder, code=1).stderr
    assert re.search(rf'"reviewer / .*" is in a turn .*`cockpit cancel {other}`', refusal)
    (path / "go").touch()
    desk.call(Wait((other,)))


def test_a_turn_that_a_crash_cut_off_can_be_undone(desk, repository):
    steps = script({"run": "echo half >a", "ask": False}, {"gate": "working"})
    session = desk.open(steps, cwd=repository, wait=False)
    desk.coder.reached("working")
    desk.run("set", session, "--title", "which stores all that came before")
    desk.lab.kill_engine(with_keeper=True)
    desk.reconnect()
    assert desk.json("undo", session, "--yes")["files"] == [{"path": "a", "action": "remove"}]


def test_prune_frees_checkpoints_and_counts_them(desk, repository):
    (repository / "notes.txt").write_text(os.urandom(500_000).hex())
    desk.run("close", desk.open("say hello", cwd=repository))
    stores = set(desk.lab.home.glob("checkpoints/my prøject-*"))
    assert desk.json("prune", "--older-than", "0s", "--yes")["freed_bytes"] > 500_000
    assert set(desk.lab.home.glob("checkpoints/my prøject-*")) < stores
