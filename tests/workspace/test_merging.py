"""A merge brings everything, or changes nothing."""

import shutil

import pytest

from cockpit_core.model.errors import CockpitError
from cockpit_core.model.results import Merged
from cockpit_core.workspace.worktrees import merge, unmerged
from tests.support.scripted import write_program


@pytest.fixture(params=["current git", "git before 2.38"])
def any_git(request, main):
    if request.param != "current git":
        body = f'case "$*" in *--write-tree*) exit 129;; esac\nexec {shutil.which("git")} "$@"'
        program = write_program(main.root / "bin" / "git", body)
        main.env["PATH"] = f"{program.parent}:{main.env['PATH']}"


def edit(checkout, old, new):
    return checkout.read("api.py").replace(f"{old}\n", f"{new}\n")


def refused(main, own, worktree, pattern):
    before = main.state(), own.state()
    with pytest.raises(CockpitError, match=pattern) as caught:
        merge(worktree, "Work", main.env)
    assert (main.state(), own.state()) == before
    assert "Nothing was changed" in caught.value.message


def test_a_commit_an_edit_a_deletion_and_an_untracked_file_all_arrive(main):
    main.git("config", "user.useConfigOnly", "true")
    worktree, own = main.worktree()
    own.commit("one.txt", "committed\n")
    own.write("api.py", "edited\n")
    own.write("döcs/new file.md", "untracked\n")
    own.write("build/out.o", "ignored")
    (own.path / "README.md").unlink()

    merged = merge(worktree, "Add rate limiting", main.env)

    files = ("README.md", "api.py", "döcs/new file.md", "one.txt")
    assert merged == Merged("main", main.git("rev-parse", "HEAD"), files)
    assert [main.read(name) for name in files[1:]] == ["edited\n", "untracked\n", "committed\n"]
    assert main.git("log", "-1", "--format=%an: %s") == "Subagent Cockpit: Add rate limiting"
    assert main.git("status", "--porcelain") == own.git("status", "--porcelain") == ""
    assert merge(worktree, "Again", main.env) == Merged("main", None, ())


def test_the_users_identity_is_used_when_there_is_one(main):
    main.git("config", "user.name", "Ada")
    main.git("config", "user.email", "ada@example.com")
    worktree, own = main.worktree()
    own.write("new.txt", "")
    merge(worktree, "Work", main.env)
    assert main.git("log", "-1", "--format=%an %ce") == "Ada ada@example.com"


@pytest.mark.usefixtures("any_git")
def test_both_sides_edits_of_one_file_are_combined_round_after_round(main):
    worktree, own = main.worktree()
    main.commit("api.py", edit(main, "line 1", "ours"))
    own.write("api.py", edit(own, "line 18", "theirs"))
    merge(worktree, "First", main.env)
    own.write("api.py", edit(own, "theirs", "theirs, fixed"))
    assert merge(worktree, "Second", main.env).files == ("api.py",)
    assert "ours\n" in main.read("api.py") and "theirs, fixed\n" in main.read("api.py")
    assert len(main.git("worktree", "list").splitlines()) == 2


@pytest.mark.usefixtures("any_git")
def test_a_conflict_names_the_files_and_changes_nothing(main):
    worktree, own = main.worktree()
    main.commit("api.py", edit(main, "line 1", "ours"))
    main.commit("ä b.txt", "ours\n")
    own.write("api.py", edit(own, "line 1", "theirs"))
    own.write("ä b.txt", "theirs\n")
    own.write("harmless.txt", "")
    refused(main, own, worktree, r"conflicts with main in api\.py, ä b\.txt\. .*git merge main")


def test_a_conflict_resolved_in_the_worktree_then_merges(main):
    worktree, own = main.worktree()
    main.commit("api.py", "ours\n")
    own.commit("api.py", "theirs\n")
    own.git("merge", "main", check=False)
    refused(main, own, worktree, r"unresolved conflicts in api\.py")
    own.write("api.py", "both\n")
    own.git("add", "api.py")
    merge(worktree, "Resolve", main.env)
    assert main.read("api.py") == "both\n"
    assert "merging" not in own.git("status") and unmerged(worktree, main.env) == ""


def test_the_users_other_uncommitted_work_stays_as_it_is(main):
    worktree, own = main.worktree()
    main.commit("later.txt", "")
    main.git("config", "merge.autoStash", "true")
    main.git("config", "branch.main.mergeOptions", "--squash")
    main.write("README.md", "# Edited\n")
    main.write("staged.txt", "staged\n")
    main.git("add", "staged.txt")
    main.write("untracked.txt", "")
    before = main.git("status", "--porcelain")
    own.write("api.py", "new\n")
    assert merge(worktree, "Work", main.env).commit == main.git("rev-parse", "HEAD")
    assert main.read("api.py") == "new\n"
    assert main.git("status", "--porcelain") == before


@pytest.mark.parametrize(
    ("users", "agents"),
    [("api.py", "api.py"), ("new.txt", "new.txt"), ("x", "x/file"), ("x/file", "x")],
)
def test_uncommitted_work_in_the_way_is_named_and_kept(main, users, agents):
    worktree, own = main.worktree()
    main.write(users, "the user's\n")
    own.write(agents, "the agent's\n")
    refused(main, own, worktree, f"overwrite uncommitted changes in .*: {users}")


def test_an_ignored_file_of_the_users_is_not_overwritten(main):
    worktree, own = main.worktree()
    main.write("build/secret.env", "the user's\n")
    own.write(".gitignore", "")
    own.write("build/secret.env", "the agent's\n")
    refused(main, own, worktree, r"build/secret\.env")


def test_the_original_branch_gets_the_work_when_the_checkout_has_moved_on(main):
    worktree, own = main.worktree()
    main.git("checkout", "-b", "other")
    main.write("api.py", "dirty\n")
    own.write("api.py", "new\n")
    assert merge(worktree, "Work", main.env).branch == "main"
    assert main.git("show", "main:api.py") == "new"
    assert (main.git("branch", "--show-current"), main.read("api.py")) == ("other", "dirty\n")


def test_the_original_branch_is_updated_wherever_it_is_checked_out(main, tmp_path):
    worktree, own = main.worktree()
    main.git("checkout", "-b", "other")
    main.git("worktree", "add", tmp_path / "second", "main")
    own.write("api.py", "new\n")
    merge(worktree, "Work", main.env)
    assert (tmp_path / "second/api.py").read_text() == "new\n"


def test_a_checkout_on_no_branch_gets_the_work_too(main):
    main.git("checkout", "--detach")
    worktree, own = main.worktree()
    own.write("api.py", "new\n")
    assert merge(worktree, "Work", main.env).branch == "HEAD"
    assert main.read("api.py") == "new\n" and unmerged(worktree, main.env) == ""


def test_a_deleted_original_branch_is_refused(main):
    worktree, own = main.worktree()
    main.git("branch", "-m", "trunk")
    own.write("api.py", "new\n")
    refused(main, own, worktree, "main no longer exists")


@pytest.mark.parametrize(("act", "pattern"), [("rebase", "being rebased"), ("merge", "refused")])
def test_the_users_own_unfinished_rebase_or_merge_is_not_disturbed(main, act, pattern):
    worktree, own = main.worktree()
    main.git("checkout", "-b", "other")
    main.commit("README.md", "other\n")
    main.git("checkout", "main")
    main.commit("README.md", "main\n")
    main.git(act, "other", check=False)
    own.write("new.txt", "")
    refused(main, own, worktree, pattern)


def test_work_on_a_branch_that_the_agent_made_arrives(main):
    worktree, own = main.worktree()
    own.git("checkout", "-b", "feature/x")
    own.commit("one.txt", "1\n")
    own.write("two.txt", "2\n")
    assert merge(worktree, "Work", main.env).files == ("one.txt", "two.txt")


def test_a_repository_inside_the_worktree_is_refused_rather_than_left_behind(main):
    worktree, own = main.worktree()
    own.git("init", "app")
    own.write("app/main.py", "print()\n")
    refused(main, own, worktree, "app/ in .* is a git repository of its own")


def test_a_worktree_removed_by_hand_merges_from_its_branch(main):
    worktree, own = main.worktree()
    own.commit("one.txt", "1\n")
    shutil.rmtree(worktree.path)
    assert merge(worktree, "Work", main.env).files == ("one.txt",)
