import os
from pathlib import Path

import pytest

from tests.support.lab import script, until
from tests.tasks.conftest import write


@pytest.fixture
def project(shop):
    top = shop.lab.project
    (top / ".gitignore").write_text(".env*\nnode_modules/\nlocal/\n")
    shop.lab.git("add", ".")
    shop.lab.git("commit", "-m", "Ignore")
    for name in (".env", ".env.test", "local/a b.json", "node_modules/x/.env", "notes.txt"):
        (top / name).parent.mkdir(parents=True, exist_ok=True)
        (top / name).write_text(name)
    return top


def files(result):
    top = Path(result["worktree"]["path"])
    found = {str(path.relative_to(top)) for path in top.rglob("*") if path.is_file()}
    return found - {".git", ".gitignore", "README.md"}


def test_a_worktree_gets_its_files_its_set_up_and_a_port_before_the_first_prompt(shop, project):
    setup = "test -e .env && mkdir node_modules && echo $COCKPIT_PORT >node_modules/port"
    shop.project(f'copy = [".env", "local", "notes.txt"]\nsetup = "{setup}"')
    one, two = (shop.task({"env": "COCKPIT_PORT"}) for _ in range(2))
    assert files(one) == {".env", "local/a b.json", "node_modules/port"}
    ports = [
        Path(each["worktree"]["path"], "node_modules/port").read_text().strip()
        for each in (one, two)
    ]
    assert ports[0] != ports[1] and ports[0] in one["output"] and one["changed_files"] == []
    assert "setup" in shop.run("show", one["session"]).stdout
    assert shop.run("path", one["session"]).stdout == f"{one['worktree']['path']}\n"
    shop.run("delete", one["session"])


@pytest.mark.parametrize("encoding", ["utf-8-sig", "utf-16"])
def test_worktreeinclude_is_honoured_and_a_file_comes_only_if_the_worktree_ignores_it(
    shop, project, encoding
):
    (project / ".worktreeinclude").write_text(
        "# secrets\r\n.env*\r\n!.env.test\r\nkey.pem\r\n", encoding
    )
    (project / "key.pem").write_text("secret")
    (project / ".gitignore").write_text(".env*\nnode_modules/\nkey.pem\n")  # not committed
    assert files(shop.task({"say": "hi"})) == {".env"}


def test_the_first_worktree_names_what_it_lacks_and_that_is_brought_once_or_always(shop, project):
    first = shop.run("run", "coder", "-w", "--title", "first", "say hi")
    assert (
        "lacks these ignored files: .env, .env.test" in first.stderr
        and "node_modules" in first.stderr
    )
    assert "lacks" not in shop.run("run", "coder", "-w", "--title", "second", "say hi").stderr
    assert shop.run("bring", "first").stdout == ".env\n.env.test\n"
    assert files(shop.task({"say": "hi"})) == set()
    shop.run("bring", "second", ".env", "--always")
    assert files(shop.task({"say": "hi"})) == {".env"}
    assert 'copy = [".env"]' in (shop.lab.home / "config.toml").read_text()


def test_a_failed_set_up_stops_the_session_with_the_cause_and_runs_again_at_a_prompt(shop):
    shop.project('setup = "echo no lock file; exit 7"')
    done = shop.run("run", "coder", "-w", "--title", "t", "the task", code=1)
    assert "code 7: no lock file" in done.stderr and "SETUP_FAILED" in done.stderr
    assert not shop.coder.prompts() and shop.rows()[0]["state"] == "CLOSED"
    shop.project('setup = "true"')
    shop.run("prompt", "t", "go")
    assert shop.coder.prompts() == ["the task\n\ngo"]


def test_set_up_can_be_cancelled(shop):
    shop.project('setup = "sleep 600"')
    session = shop.task({"say": "hi"}, flags=("--no-wait",))["session"]
    assert shop.row(session)["activity"] == "setting up"
    shop.run("cancel", session)
    assert shop.json("wait", session, code=1)["outcome"] == "cancelled" and not shop.coder.prompts()
    until(lambda: "sleep" not in [each.name() for each in shop.lab.processes()])


def test_a_session_starts_from_any_branch_and_lands_there(shop):
    lab = shop.lab
    origin = lab.repository(lab.root / "origin")
    lab.git("checkout", "-b", "release", cwd=origin)
    lab.git("commit", "--allow-empty", "-m", "Release", cwd=origin)
    lab.git("remote", "add", "origin", origin)
    lab.git("fetch")
    assert "origin/release" in shop.run("run", "coder", "--from", "nope", "x", code=1).stderr
    result = shop.json("run", "coder", "--from", "release", script(write("a.txt")))
    assert shop.json("merge", result["session"])["branch"] == "release"
    assert lab.git("log", "--format=%s", "release").splitlines()[1] == "Release"
    assert os.listdir(lab.project).count("a.txt") == 0
