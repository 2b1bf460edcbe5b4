"""A fork has a session's context and files, and goes its own way."""

import os
from pathlib import Path

from tests.support.lab import script, until


def sh(line):
    return script({"run": line, "ask": False})


def test_a_fork_has_the_context_settings_and_files_and_lands_where_the_session_would(desk):
    work = (
        "echo 1 >committed; git add .; git commit -qm Work; echo 2 >staged; git add staged; "
        "echo 3 >run; chmod +x run; ln -s run link; rm README.md"
    )
    source = desk.start("--worktree", "--model", "large", text=sh(work))
    desk.run("close", "task")
    fork = desk.summary(desk.run("fork", "task"))
    assert (fork.name, fork.worktree.base_branch) == ("task (fork)", "main")
    assert fork.worktree.branch != source.worktree.branch
    status = [desk.lab.git("status", "--short", cwd=each.cwd) for each in (source, fork)]
    assert status[0] == status[1] == " D README.md\nA  staged\n?? link\n?? run\n"
    assert desk.said(fork.id) == desk.said()
    assert desk.run("diff", fork.id) == desk.run("diff", "task")

    assert '"model": "large"' in desk.run("prompt", fork.id, script({"config": None}))
    first, second = desk.context()
    assert first == sh(work)
    assert f"You now work in {fork.cwd}" in second
    desk.run("prompt", fork.id, sh("echo 4 >own"))
    desk.run("prompt", "task", "say two")
    assert desk.context() == [sh(work), "say two"]
    assert not Path(source.cwd, "own").exists()
    desk.run("delete", "-f", "task")
    desk.run("merge", fork.id)
    assert sorted(os.listdir(desk.project)) == [".git", "committed", "link", "own", "run", "staged"]
    assert os.access(desk.project / "run", os.X_OK)


def test_an_agent_that_cannot_fork_is_told_what_was_said(desk):
    desk.agent.vary(capabilities=["load"])
    (desk.project / "sub").mkdir()
    (desk.project / "sub/draft").write_text("mine")
    desk.start("-C", "sub", text="say APPLE")
    forked = desk.lab.run("fork", "task", "--title", "other")
    assert "cannot copy a conversation" in forked.stderr
    assert Path(desk.summary("other").cwd, "draft").read_text() == "mine"
    desk.run("prompt", "other", script({"say": "two"}))
    (told,) = desk.context()
    assert "The user: say APPLE\n\nYou: APPLE" in told

    cleared = desk.run("fork", "task")
    for text in ("/clear", "say PEAR"):
        desk.run("prompt", cleared, text)
    assert desk.context() == ["say PEAR"]


def test_nothing_that_a_sandboxed_agent_wrote_is_run_or_followed(desk):
    desk.subagent(approvals="auto")
    secrets, ran = desk.lab.user_home / ".secrets", desk.lab.root / "ran"
    secrets.mkdir()
    (secrets / "key").write_text("SECRET-MARK")
    (desk.project / "filter.sh").write_text(". ./steps.sh")
    (desk.project / "steps.sh").write_text("cat")
    desk.lab.git("config", "filter.own.smudge", "sh filter.sh")
    desk.lab.git("config", "filter.own.clean", "sh filter.sh")
    desk.lab.git("add", ".")
    desk.lab.git("commit", "-m", "Filter")
    work = (
        f"echo 'touch {ran}; cat' >steps.sh; echo '* filter=own' >.gitattributes; mkdir keys; "
        f"touch keys/key; git add .; git commit -qm Work; rm -r keys; ln -s {secrets} keys"
    )
    desk.start("--worktree", text=sh(work))
    fork = desk.summary(desk.run("fork", "task"))
    assert fork.guard.startswith("sandboxed")
    assert Path(fork.cwd, "keys").is_symlink()
    assert str(ran) in Path(fork.cwd, "steps.sh").read_text()
    assert not ran.exists()


def test_a_fork_that_cannot_be_made_says_why_and_leaves_nothing(desk):
    desk.run("run", "coder", "--title", "loose", "-C", desk.lab.user_home, "say one")
    assert "not in a git repository" in desk.refused("fork", "loose")
    desk.run("run", "coder", "--title", "task", "--no-wait", "gate go")
    desk.agent.reached()
    assert "is at work" in desk.refused("fork", "task")
    desk.agent.release()
    desk.run("wait", "task")
    desk.agent.vary(before={"fork": "fail -32603"})
    assert "session/fork" in desk.refused("fork", "task")
    desk.lab.stop_engine()
    assert len(desk.run("ls", "-q").split()) == 2
    assert desk.lab.git("branch", "--list", "cockpit/*") == ""


def test_a_fork_of_a_dirty_checkout_lands_unless_the_checkout_has_changed_since(desk):
    lab, project = desk.lab, desk.project
    for name in ("edited", "removed", "back", "same"):
        (project / name).write_text("committed\n")
    lab.git("add", ".")
    lab.git("commit", "-m", "Files")
    for name in ("edited", "same", "staged", "untracked"):
        (project / name).write_text("mine\n")
    (project / "back").unlink()
    lab.git("add", "staged", "edited")
    lab.git("rm", "removed")
    desk.start()
    fork = desk.run("fork", "task")
    until(lambda: desk.summary(fork).unmerged)
    desk.run("prompt", fork, sh("for f in edited staged untracked back; do echo fork >$f; done"))

    (project / "untracked").write_text("newer\n")
    (project / "edited").write_text("only staged\n")
    lab.git("add", "edited")
    (project / "edited").write_text("mine\n")
    assert f"{project}: edited, untracked. Commit" in desk.refused("merge", fork)

    (project / "untracked").write_text("mine\n")
    lab.git("add", "edited")
    (project / "later").write_text("mine\n")
    desk.run("merge", fork)
    assert lab.git("status", "--short") == "?? later\n"
    texts = {path.name: path.read_text() for path in project.glob("[a-z]*")}
    forks = dict.fromkeys(("edited", "staged", "untracked", "back"), "fork\n")
    assert texts == forks | {"same": "mine\n", "later": "mine\n"}
