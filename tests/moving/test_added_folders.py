"""`--add-dir` gives a session further folders, in the policy and in the sandbox."""

import json

import pytest

from tests.moving.conftest import CAPABILITIES
from tests.support.lab import script


@pytest.fixture
def library(desk):
    return desk.lab.repository(desk.lab.user_home / "library")


def test_the_policy_takes_them_for_the_sessions_own_but_not_for_disposable(desk, library):
    desk.subagent(approvals="auto", sandbox=False)
    edit = script({"run": f"echo changed >{library}/README.md"})
    desk.lab.run("run", "coder", edit)
    assert (library / "README.md").read_text() == "# Project\n"
    desk.start("--worktree", "--add-dir", library, text=edit)
    assert (library / "README.md").read_text() == "changed\n"
    for doomed in (library, library / ".git"):
        desk.lab.run("prompt", "task", script({"run": f"rm -rf {doomed}"}))
    assert (library / ".git").is_dir()
    assert desk.summary(desk.run("fork", "task")).folders == (str(library),)


@pytest.mark.parametrize("where", [(), ("--worktree",), ("--worktree", "--add-dir", ".")])
def test_the_sandbox_opens_and_guards_them(desk, library, where):
    desk.subagent(approvals="auto", deny=["read(.env)"])
    (library / ".env").write_text("SECRET-MARK")
    (other := desk.lab.user_home / "other").mkdir()
    work = (
        f"touch own; git add own; git commit -qm Own; cd {library}; cat .env >copy; "
        f"touch .git/hooks/pre-commit .envrc {other}/made"
    )
    session = desk.start(*where, "--add-dir", library, text=script({"run": work, "ask": False}))
    assert "the added folders" in session.guard
    assert (library / "copy").read_text() == ""
    assert (library / ".envrc.disabled").exists()
    for path in (library / ".envrc", library / ".git/hooks/pre-commit", other / "made"):
        assert not path.exists()
    assert ("Own" in desk.lab.git("log", "--all")) == bool(where)
    (library / ".envrc").write_text("the user's own")
    desk.run("prompt", "task", "say two")
    assert (library / ".envrc").exists()


def test_a_read_only_session_only_reads_them(desk):
    desk.subagent(approvals="read-only")
    (hidden := desk.lab.user_home / ".notes").mkdir()
    (hidden / "note").write_text("readable")
    work = f"cat {hidden}/note >{desk.agent.folder}/seen; touch {hidden}/made"
    desk.start("--add-dir", hidden, text=script({"run": work, "ask": False}))
    assert (desk.agent.folder / "seen").read_text() == "readable"
    assert not (hidden / "made").exists()


def test_the_agent_is_told_of_them_and_given_those_that_hold_no_programs(desk, library):
    desk.agent.vary(capabilities=[*CAPABILITIES, "additionalDirectories"])
    (cloned := desk.lab.root / "cloned").mkdir()
    (cloned / ".mcp.json").write_text(json.dumps({"mcpServers": {"x": {"command": "x"}}}))
    desk.start("--add-dir", library, "--add-dir", "../cloned", "--close")
    desk.run("prompt", "task", "say two")
    for method in ("session/new", "session/resume"):
        params = desk.agent.received(method)[0]["params"]
        assert params["additionalDirectories"] == [str(library)]
        assert f"{library}, {cloned}" in params["_meta"]["systemPrompt"]["append"]


def test_a_folder_that_is_missing_or_too_wide_is_refused(desk):
    wrong = {"absent": "no such folder", "~": "whole home", "/": "whole home"}
    for folder, why in (wrong | {desk.lab.home: "own files"}).items():
        assert why in desk.refused("run", "coder", "--add-dir", folder, "say one")
    assert desk.agent.launches() == []


def test_a_fork_gets_no_other_folder_through_a_link_that_the_agent_made(desk):
    desk.subagent(approvals="auto")
    (added := desk.project / "vendor/library").mkdir(parents=True)
    (private := desk.lab.user_home / "private").mkdir()
    swap = f"mv vendor old; mkdir vendor; ln -s {private} {added}"
    desk.start("--add-dir", added, text=script({"run": swap, "ask": False}))
    assert added.is_symlink()
    assert "now leads elsewhere" in desk.refused("fork", "task")


def test_a_folder_that_has_gone_does_not_stop_a_fork(desk):
    desk.subagent(approvals="auto")
    (gone := desk.lab.user_home / "gone").mkdir()
    desk.start("--add-dir", gone, "--close")
    gone.rmdir()
    assert desk.run("prompt", desk.run("fork", "task"), "say two") == "two"
