"""Identical requests are decided together, and no others are."""

import json
from pathlib import Path

import pytest

from cockpit_core.model import commands
from cockpit_core.model.calls import Diff, ToolCall
from cockpit_core.model.sessions import Role
from cockpit_core.policy.likeness import likeness
from tests.support.lab import script, until


@pytest.fixture
def trees(tmp_path):
    for tree in (found := [tmp_path / "one", tmp_path / "two"]):
        (tree / "web").mkdir(parents=True)
        (tree / "bin").mkdir()
        for name in ("try.sh", "package.json", "web/Makefile", "web/tool.py", "bin/run"):
            (tree / name).write_text("same")
    return found


def alike(trees, call, projects=("app", "app"), in_worktrees=True):
    call = ToolCall(kind="execute", command=call) if isinstance(call, str) else call
    one, two = (
        likeness(call, str(tree), str(tree) if in_worktrees else "", project, ())
        for tree, project in zip(trees, projects, strict=True)
    )
    return one == two != ""


@pytest.mark.parametrize(
    ("command", "file"),
    [
        ("sh try.sh", "try.sh"),
        ("./try.sh", "try.sh"),
        ("bash -lc 'sh t*.sh'", "try.sh"),
        ("bin/run", "bin/run"),
        ("python -m web.tool", "web/tool.py"),
        ("npm test", "package.json"),
        ("cd web && make", "web/Makefile"),
        ("make -C web", "web/Makefile"),
    ],
)
def test_a_command_is_another_once_the_file_that_it_runs_differs(trees, command, file):
    assert alike(trees, command)
    (trees[1] / file).write_text("changed")
    assert not alike(trees, command)


@pytest.mark.parametrize(
    "command", ["git push origin HEAD", "rm -rf web", "make $TARGET", "ls ../one", "make deploy"]
)
def test_what_depends_on_its_directory_is_identical_only_there(trees, command):
    assert not alike(trees, command)
    assert alike([trees[0]] * 2, command)


def test_only_the_worktrees_of_one_project_are_compared(trees):
    assert not alike(trees, "npm test", projects=("app", "other"))
    assert not alike(trees, "npm test", in_worktrees=False)
    assert alike(trees, ToolCall(kind="fetch", url="https://pypi.org"), projects=("app", "other"))


def test_a_link_an_edits_text_and_extra_input_all_count(trees):
    (trees[1] / "out").symlink_to("/usr")
    assert not alike(trees, "touch out/x")
    calls = [ToolCall(kind="edit", diffs=(Diff("a.py", None, text),)) for text in "ab"]
    calls += [ToolCall(command="make", input={"unsandboxed": flag}) for flag in (True, False)]
    calls += [ToolCall(mcp="a/b", input={"n": n}) for n in (1, 2)]
    assert len({likeness(call, str(trees[0]), "", "app", ()) for call in calls}) == len(calls)
    assert alike(trees, calls[0])
    assert not alike([trees[0]] * 2, ToolCall(kind="edit", title="Edit", paths=("a.py",)))


@pytest.fixture
def team(lab):
    lab.repository()
    lab.scripted("coder")
    lab.scripted("guarded", approver="operator")
    lab.scripted("live", env={"DATABASE": "production"})
    call = lab.client(Role.OPERATOR).call

    def ask(command, subagent="coder", worktree=True):
        text = script({"run": command})
        opening = commands.Open(subagent, str(lab.project), text=text, worktree=worktree)
        return call(opening).turn.request

    ask.waiting = lambda: [request.id for request in call(commands.Pending())]
    return ask


def test_the_command_line_decides_those_that_it_named_and_leaves_a_newcomer(lab, team):
    first, second, other = team("touch made"), team("touch made"), team("touch other")
    team("touch made", worktree=False), team("touch made", "live")
    offer = f"cockpit approve {first.id} --with {second.id} "
    assert offer in (shown := lab.run("pending").stdout) and shown.count("--with") == 2
    late = team("touch made")
    done = lab.run("approve", first.id, "--with", f"{second.id},{other.id},ap_999")
    assert done.returncode == 1 and done.stdout.startswith(f"Approved {first.id}, {second.id}: ")
    assert f"{other.id}. It does not mean the same" in done.stderr and "ap_999" in done.stderr
    until(lambda: all(Path(each.cwd, "made").exists() for each in (first, second)))
    assert {other.id, late.id} < set(team.waiting())
    audit = json.loads(lab.run("audit", "--json").stdout)
    assert [(each["request"], each["decider"]) for each in audit] == [
        (first.id, "script"),
        (second.id, "script"),
    ]


def test_a_file_that_changed_after_the_listing_parts_two_requests(lab, team):
    first, second = team("sh README.md"), team("sh README.md")
    assert first.likeness == second.likeness != ""
    Path(second.cwd, "README.md").write_text("touch harm")
    result = json.loads(lab.run("approve", first.id, "--with", second.id, "--json").stdout)
    assert (result["decided"], team.waiting()) == ([first.id], [second.id])


def test_deciding_together_gives_no_more_power_than_deciding_alone(lab, team):
    one, two = team("touch made", "guarded"), team("touch made", "guarded")
    refused = lab.run("approve", one.id, "--with", two.id)
    assert refused.returncode == 1 and refused.stderr.count("Only the operator") == 2
    assert lab.run("reject", one.id, "--with", two.id, "not now").returncode == 0
    until(lambda: sum("not now" in text for text in lab.agents["guarded"].prompts()) == 2)
    assert team("sudo true").likeness == "", "a risky request is decided alone"
