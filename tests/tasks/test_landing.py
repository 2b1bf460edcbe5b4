import shutil
from pathlib import Path

import pytest

from tests.support.lab import script, until
from tests.support.scripted import write_program
from tests.tasks.conftest import write

COMMIT = {"run": "git add -A && git commit -qm 'By the agent'", "ask": False}


@pytest.fixture
def origin(shop):
    path = shop.lab.root / "origin.git"
    shop.lab.git("init", "--bare", path)
    shop.lab.git("remote", "add", "origin", "https://git.example/team/app.git")
    shop.lab.git("config", f"url.{path}.insteadOf", "https://git.example/team/app.git")
    shop.lab.git("push", "origin", "main")
    return path


def test_a_row_says_its_project_its_size_and_whether_it_is_merged(shop):
    session = shop.task(write("a.txt", "1\n2\n"), flags=("--title", "bump"))["session"]
    until(lambda: "+2 −0 unmerged" in shop.run("ls").stdout)
    row = shop.row(session)
    assert (row["repository"], row["branch"]) == (str(shop.lab.project), "cockpit/bump")
    shop.lab.git("add", ".", cwd=row["cwd"])
    shop.lab.git("commit", "-m", "Mine", cwd=row["cwd"])
    shop.lab.git("merge", "cockpit/bump")  # in a terminal of their own
    until(lambda: "+2 −0 merged" in shop.run("ls").stdout)


def test_a_squash_is_one_commit_and_later_work_on_the_same_lines_lands_too(shop):
    session = shop.task(write("a.txt", "1\n"), COMMIT, write("b.txt"))["session"]
    shop.run("merge", session, "--squash", "-m", "Add a, and b\n\nWhy.")
    assert shop.lab.git("log", "--format=%B").split("\n\n")[:2] == ["Add a, and b", "Why."]
    assert shop.lab.git("rev-list", "--count", "HEAD") == "2\n"
    shop.run("prompt", session, 'SCRIPT: [{"write": "a.txt", "text": "2", "ask": false}]')
    shop.run("merge", session, "--squash")
    assert (shop.lab.project / "a.txt").read_text() == "2"
    shop.run("delete", session)


def test_a_removed_worktree_stays_away_until_a_prompt(shop):
    result = shop.task(write("a.txt"))
    session, tree = result["session"], Path(result["worktree"]["path"])
    shop.run("merge", session, "--remove")
    shown = shop.run("diff", session)
    assert "merged into main" in shown.stderr and "+x" in shown.stdout
    assert shop.run("diff", session, "--turn", "1").stdout == shown.stdout
    assert "Merged into main" in shop.run("undo", session, code=1).stderr
    assert (
        not tree.exists() and "cockpit/" not in shop.lab.git("branch") and not shop.coder.running()
    )
    shop.run("prompt", session, "say back")
    assert (tree / "a.txt").exists()


def test_with_no_program_for_the_forge_it_pushes_and_prints_the_address(shop, origin):
    session = shop.task(write("a.txt"), flags=("--title", "fix"))["session"]
    said = shop.run("merge", session, "--pr", env={"PATH": _without_forges(shop)}).stdout
    assert "https://git.example/team/app/compare/main...cockpit/fix" in said
    assert shop.lab.git("show", "cockpit/fix:a.txt", cwd=origin) == "x\n"
    assert not (shop.lab.project / "a.txt").exists() and "pushed" in shop.run("ls").stdout


def test_a_rejected_push_says_why_and_loses_nothing(shop, origin):
    write_program(origin / "hooks" / "pre-receive", "echo protected branch; exit 1")
    session = shop.task(write("a.txt"), flags=("--title", "fix"))["session"]
    said = shop.run("merge", session, "--pr", code=1).stderr
    assert "rejected the push" in said and "protected branch" in said
    assert shop.lab.git("show", "cockpit/fix:a.txt") == "x\n"
    shop.lab.git("remote", "remove", "origin")
    assert "no remote" in shop.run("merge", session, "--pr", code=1).stderr


def _without_forges(shop):
    folder = shop.lab.root / "only-git"
    write_program(folder / "git", f'PATH="{shop.lab.env["PATH"]}" exec git "$@"')
    return folder


def test_a_diff_says_where_the_work_of_a_worktree_removed_by_hand_still_is(shop):
    result = shop.task(write("a.txt"))
    shutil.rmtree(result["worktree"]["path"])
    said = shop.run("diff", result["session"]).stderr
    assert "no longer has what turn 1 changed" in said and "No files" not in said
    assert "a.txt" in shop.run("diff", result["session"], "--turn", "1").stdout


def test_the_digest_follows_tasks_that_land_one_after_another(shop):
    def digest():
        lines = shop.run("digest").stdout.splitlines()[1:]
        return {words[2]: " ".join(words[3:]) for words in map(str.split, lines)}

    shop.task(write("a.txt", "first\n"), write("b.txt"), flags=("--title", "first"))
    shop.task(write("a.txt", "second\n"), flags=("--title", "second"))
    shop.task({"say": "I gave up."}, flags=("--title", "idle"))
    shop.run("merge", "first", "--squash", "--remove")
    until(lambda: digest()["second"].startswith("conflicts +1 −0"))
    until(lambda: digest()["first"].startswith("merged +2 −0"))
    assert "or more" not in digest()["first"]
    until(lambda: digest()["idle"].startswith("no changes"))
    assert "+1 −0 conflicts" in shop.run("ls").stdout

    resolve = (
        "git add .; git commit -qm Second; git merge main; printf 'first\\nsecond\\n' >a.txt; "
        "git commit -qam Both"
    )
    shop.run("prompt", "second", script({"run": resolve, "ask": False}))
    until(lambda: digest()["second"].startswith("done +1 −0"))
    shop.run("merge", "second")
    until(lambda: digest()["second"].startswith("merged +1 −0"))
    assert [each["path"] for each in shop.json("diff", "second")] == ["a.txt"]


def test_a_merge_says_when_the_check_has_not_seen_what_it_lands_beside(shop):
    first, second = (shop.task(write(name), flags=("--check", "true")) for name in "ab")
    assert shop.json("merge", first["session"])["notes"] == []
    assert "`true` has not run on the two together" in shop.run("merge", second["session"]).stderr
