"""A merge brings everything, or changes nothing."""

import os
import shutil
import subprocess

import pytest

from cockpit_core.model.changes import Merged
from cockpit_core.model.errors import CockpitError
from tests.support.scripted import write_program


@pytest.fixture(params=["current git", "git before 2.38"])
def any_git(request, main):
    if request.param != "current git":
        main.wrap_git('case "$*" in *--write-tree*) exit 129;; esac')


def edit(checkout, old, new):
    return checkout.read("api.py").replace(f"{old}\n", f"{new}\n")


def refused(main, own, session, pattern):
    before = main.state(), own.state()
    with pytest.raises(CockpitError, match=pattern) as caught:
        session.merge("Work")
    assert (main.state(), own.state()) == before
    assert "Nothing was changed" in caught.value.message


def test_a_commit_an_edit_a_deletion_and_an_untracked_file_all_arrive(main):
    main.git("config", "user.useConfigOnly", "true")
    session, own = main.worktree()
    own.commit("one.txt", "committed\n")
    own.write("api.py", "edited\n")
    own.write("döcs/new file.md", "untracked\n")
    own.write("build/out.o", "ignored")
    (own.path / "README.md").unlink()

    merged = session.merge("Add rate limiting")

    files = ("README.md", "api.py", "döcs/new file.md", "one.txt")
    assert merged == Merged("main", main.git("rev-parse", "HEAD"), files)
    assert [main.read(name) for name in files[1:]] == ["edited\n", "untracked\n", "committed\n"]
    assert main.git("log", "-1", "--format=%an: %s") == "Subagent Cockpit: Add rate limiting"
    assert main.git("status", "--porcelain") == own.git("status", "--porcelain") == ""
    assert session.merge("Again") == Merged("main", None, ())


def test_the_users_identity_is_used_when_there_is_one(main):
    main.git("config", "user.name", "Ada")
    main.git("config", "user.email", "ada@example.com")
    session, own = main.worktree()
    own.write("new.txt", "")
    session.merge("Work")
    assert main.git("log", "-1", "--format=%an %ce") == "Ada ada@example.com"


@pytest.mark.usefixtures("any_git")
def test_both_sides_edits_of_one_file_are_combined_round_after_round(main):
    session, own = main.worktree()
    main.commit("api.py", edit(main, "line 1", "ours"))
    own.write("api.py", edit(own, "line 18", "theirs"))
    session.merge("First")
    own.write("api.py", edit(own, "theirs", "theirs, fixed"))
    assert session.merge("Second").files == ("api.py",)
    assert "ours\n" in main.read("api.py") and "theirs, fixed\n" in main.read("api.py")
    assert len(main.git("worktree", "list").splitlines()) == 2


@pytest.mark.usefixtures("any_git")
def test_a_conflict_names_the_files_and_changes_nothing(main):
    session, own = main.worktree()
    main.commit("api.py", edit(main, "line 1", "ours"))
    main.commit("ä b.txt", "ours\n")
    own.write("api.py", edit(own, "line 1", "theirs"))
    own.write("ä b.txt", "theirs\n")
    own.write("harmless.txt", "")
    refused(main, own, session, r"conflicts with main in api\.py, ä b\.txt\. .*git merge main")


def test_a_conflict_resolved_in_the_worktree_then_merges(main):
    session, own = main.worktree()
    main.commit("api.py", "ours\n")
    own.commit("api.py", "theirs\n")
    own.git("merge", "main", check=False)
    refused(main, own, session, r"unresolved conflicts in api\.py")
    own.write("api.py", "both\n")
    own.git("add", "api.py")
    session.merge("Resolve")
    assert main.read("api.py") == "both\n"
    assert "merging" not in own.git("status") and session.leftovers() == ""


def test_the_users_other_uncommitted_work_stays_as_it_is(main):
    session, own = main.worktree()
    main.commit("later.txt", "")
    main.git("config", "merge.autoStash", "true")
    main.git("config", "branch.main.mergeOptions", "--squash")
    main.write("README.md", "# Edited\n")
    main.write("staged.txt", "staged\n")
    main.git("add", "staged.txt")
    main.write("untracked.txt", "")
    before = main.git("status", "--porcelain")
    own.write("api.py", "new\n")
    assert session.merge("Work").commit == main.git("rev-parse", "HEAD")
    assert main.read("api.py") == "new\n"
    assert main.git("status", "--porcelain") == before


@pytest.mark.parametrize(
    ("users", "agents"),
    [("api.py", "api.py"), ("new.txt", "new.txt"), ("x", "x/file"), ("x/file", "x")],
)
def test_uncommitted_work_in_the_way_is_named_and_kept(main, users, agents):
    session, own = main.worktree()
    main.write(users, "the user's\n")
    own.write(agents, "the agent's\n")
    refused(main, own, session, f"overwrite uncommitted changes in .*: {users}")


def test_an_ignored_file_of_the_users_is_not_overwritten(main):
    session, own = main.worktree()
    main.write("build/secret.env", "the user's\n")
    own.write(".gitignore", "")
    own.write("build/secret.env", "the agent's\n")
    refused(main, own, session, r"build/secret\.env")


def test_the_original_branch_gets_the_work_when_the_checkout_has_moved_on(main):
    session, own = main.worktree()
    main.git("checkout", "-b", "other")
    main.write("api.py", "dirty\n")
    own.write("api.py", "new\n")
    assert session.merge("Work").branch == "main"
    assert main.git("show", "main:api.py") == "new"
    assert (main.git("branch", "--show-current"), main.read("api.py")) == ("other", "dirty\n")


def test_the_original_branch_is_updated_wherever_it_is_checked_out(main, tmp_path):
    session, own = main.worktree()
    main.git("checkout", "-b", "other")
    main.git("worktree", "add", tmp_path / "second", "main")
    own.write("api.py", "new\n")
    session.merge("Work")
    assert (tmp_path / "second/api.py").read_text() == "new\n"


def test_a_checkout_on_no_branch_gets_the_work_too(main):
    main.git("checkout", "--detach")
    session, own = main.worktree()
    own.write("api.py", "new\n")
    assert session.merge("Work").branch == "HEAD"
    assert main.read("api.py") == "new\n" and session.leftovers() == ""


def test_a_deleted_original_branch_is_refused(main):
    session, own = main.worktree()
    main.git("branch", "-m", "trunk")
    own.write("api.py", "new\n")
    refused(main, own, session, "main no longer exists")


@pytest.mark.parametrize(
    ("act", "pattern"), [("rebase", "being rebased"), ("merge", "merge is under way")]
)
def test_the_users_own_unfinished_rebase_or_merge_is_not_disturbed(main, act, pattern):
    session, own = main.worktree()
    main.git("checkout", "-b", "other")
    main.commit("README.md", "other\n")
    main.git("checkout", "main")
    main.commit("README.md", "main\n")
    main.git(act, "other", check=False)
    own.write("new.txt", "")
    refused(main, own, session, pattern)


def test_work_on_a_branch_that_the_agent_made_arrives(main):
    session, own = main.worktree()
    own.git("checkout", "-b", "feature/x")
    own.commit("one.txt", "1\n")
    own.write("two.txt", "2\n")
    assert session.merge("Work").files == ("one.txt", "two.txt")


def test_a_repository_inside_the_worktree_is_refused_rather_than_left_behind(main):
    session, own = main.worktree()
    own.git("init", "app")
    own.write("app/main.py", "print()\n")
    refused(main, own, session, "app/ in .* is a git repository of its own")


def test_a_worktree_removed_by_hand_merges_from_its_branch(main):
    session, own = main.worktree()
    own.commit("one.txt", "1\n")
    shutil.rmtree(own.path)
    assert session.merge("Work").files == ("one.txt",)


def diverged(main):
    session, own = main.worktree()
    main.commit("later.txt", "later\n")
    own.write("api.py", "new\n")
    return session, own


@pytest.mark.usefixtures("any_git")
def test_the_users_hooks_run_for_both_commits_and_their_output_is_shown(main):
    main.hook("pre-commit", 'echo "checked $(git diff --cached --name-only)"')
    main.hook("pre-merge-commit", 'echo "together: $(cat api.py) $(cat later.txt)"')
    main.hook("commit-msg", 'printf "\\nReviewed-by: hook\\n" >>"$1"')
    main.hook("post-merge", 'echo "landed $(cat api.py)"')
    session, _ = diverged(main)
    assert session.merge().output == "checked api.py\ntogether: new later\nlanded new"
    assert all("Reviewed-by" in main.git("log", "-1", each) for each in ("HEAD", "HEAD^2"))


@pytest.mark.parametrize("hook", ["pre-commit", "commit-msg", "pre-merge-commit"])
def test_a_failing_hook_stops_the_merge_unless_it_is_skipped(main, hook):
    session, own = diverged(main)
    main.hook(hook, "echo api.py:1: too short; exit 1")
    refused(main, own, session, r"--no-verify.*\napi.py:1: too short")
    assert session.merge(verify=False).files == ("api.py",)


def test_hooks_come_from_the_users_checkout_and_not_from_the_worktree(main):
    main.git("config", "core.hooksPath", "build/hooks")
    write_program(main.path / "build/hooks/pre-commit", "echo yours")
    session, own = main.worktree()
    write_program(own.path / "build/hooks/pre-commit", "echo planted")
    own.write("new.txt", "")
    assert session.merge().output == "yours"


def test_what_a_hook_stages_is_merged(main):
    main.hook("pre-commit", "echo formatted >api.py; git add api.py")
    session, own = main.worktree()
    own.write("api.py", "messy\n")
    session.merge()
    assert main.read("api.py") == "formatted\n" and session.leftovers() == ""


def test_both_commits_are_signed_or_nothing_is_merged(main):
    if not shutil.which("ssh-keygen"):
        pytest.skip("ssh-keygen is not installed")
    session, own = diverged(main)
    key = main.root / "key"
    for setting in (("commit.gpgSign", "true"), ("gpg.format", "ssh"), ("user.signingKey", key)):
        main.git("config", *setting)
    refused(main, own, session, "The commit failed")
    subprocess.run(["ssh-keygen", "-q", "-t", "ed25519", "-N", "", "-f", key], check=True)
    session.merge()
    assert all("gpgsig" in main.git("cat-file", "commit", each) for each in ("HEAD", "HEAD^2"))


def test_work_in_a_submodule_is_refused_until_it_can_be_brought(main, library):
    session, own = main.worktree()
    own.write("lib/stray.py", "")
    refused(main, own, session, r"cannot see lib/stray\.py")
    (own.path / "lib/stray.py").unlink()
    own.git("submodule", "update", "--init")
    inner = own.at("lib")
    inner.write("lib.py", "two\n")
    refused(main, own, session, r"submodule .*lib has uncommitted changes.*lib\.py")
    inner.git("commit", "-am", "Two")
    refused(main, own, session, "exists only there")
    inner.git("push", "origin", "HEAD:refs/heads/two")
    assert session.merge().files == ("lib",)
    assert main.git("rev-parse", "HEAD:lib") == library.git("rev-parse", "two")
    assert session.leftovers() == ""


def test_a_submodule_that_is_not_checked_out_is_no_change(main, library):
    session, own = main.worktree()
    own.write("new.txt", "")
    assert session.paths() == ["new.txt"] and session.merge().files == ("new.txt",)


@pytest.mark.parametrize("index", ["--no-sparse-index", "--sparse-index"])
def test_edits_outside_a_sparse_cone_and_to_assumed_files_are_merged(main, index):
    for name in ("in/a.txt", "out/b.txt", "out/c.txt"):
        main.commit(name, "old\n")
    main.git("sparse-checkout", "init", "--cone", index)
    main.git("sparse-checkout", "set", "in")
    session, own = main.worktree()
    own.git("update-index", "--assume-unchanged", "api.py")
    names = ["api.py", "far/new.txt", "out/b.txt"]
    for name in names:
        own.write(name, "new\n")
    assert session.paths() == names == list(session.merge().files)
    assert [main.git("show", f"HEAD:{name}") for name in names] == ["new"] * 3
    assert main.git("show", "HEAD:out/c.txt") == "old" and not (main.path / "out").exists()
    assert main.git("status", "--porcelain") == session.leftovers() == ""


def test_an_edit_that_the_user_has_hidden_from_git_is_not_overwritten(main):
    session, own = main.worktree()
    main.git("update-index", "--assume-unchanged", "api.py")
    main.write("api.py", "local settings\n")
    own.write("api.py", "new\n")
    refused(main, own, session, r"overwrite uncommitted changes in .*: api\.py")


@pytest.mark.usefixtures("lfs")
def test_lfs_files_arrive_as_pointers_in_git_and_as_contents_on_disk(main):
    session, own = main.worktree()
    own.write("model.bin", b"\0second" * 100)
    tree = session.diff().tree
    session.merge()
    assert (main.path / "model.bin").read_bytes() == b"\0second" * 100
    assert main.git("show", "HEAD:model.bin").startswith("version https://git-lfs")
    assert main.git("rev-parse", "HEAD^{tree}") == tree and main.git("status", "-s") == ""


def test_a_link_never_takes_the_place_of_an_ignored_folder(main):
    main.write("build/out.txt", "the user's\n")
    session, own = main.worktree()
    main.git("checkout", "-b", "other")
    (own.path / "build").symlink_to(main.path / "build")
    own.write("new.txt", "")
    assert session.paths() == ["new.txt"] and session.merge().files == ("new.txt",)
    own.git("add", "build")
    refused(main, own, session, "would destroy ignored files in .*: build[.]")
    main.git("checkout", "main")
    refused(main, own, session, r"build/out\.txt")


def test_files_and_folders_can_trade_places(main):
    main.commit("x/y/z.txt", "deep\n")
    session, own = main.worktree()
    shutil.rmtree(own.path / "x")
    own.write("x", "now a file\n")
    (own.path / "api.py").unlink()
    own.write("api.py/inner", "now in a folder\n")
    session.merge()
    assert main.files() == own.files() and main.git("status", "--porcelain") == ""


@pytest.mark.parametrize("start", ["layout/.bare", "layout", "layout/main"])
def test_a_bare_repository_with_worktrees_gets_the_work(main, start):
    main.git("clone", "--bare", main.path, main.root / "layout/.bare")
    layout = main.at(main.root / "layout")
    layout.write(".git", "gitdir: ./.bare\n")
    layout.git("worktree", "add", "main", "main")
    session, own = main.at(main.root / start).worktree()
    layout.at("main").commit("later.txt", "")
    own.write("api.py", "new\n")
    assert session.paths() == ["api.py"] and session.merge().files == ("api.py",)
    assert layout.read("main/api.py") == "new\n" and layout.at("main").git("status", "-s") == ""


def test_commits_left_on_the_sessions_branch_are_not_left_behind(main):
    session, own = main.worktree()
    own.commit("one.txt", "1\n")
    own.git("checkout", "-b", "fresh", "main")
    own.write("two.txt", "2\n")
    refused(main, own, session, "has left its branch cockpit/rate-limit")


def test_a_checkout_that_another_git_has_locked_is_left_alone(main):
    session, own = diverged(main)
    main.write(".git/index.lock", "")
    refused(main, own, session, "another git is at work")
    assert (main.path / ".git/index.lock").exists()


@pytest.mark.parametrize("failing", ["checkout-index", "read-tree -m", "update-ref -m merge"])
def test_a_write_that_fails_at_any_stage_changes_nothing(main, failing):
    session, own = diverged(main)
    own.write("deep/new.txt", "")
    (own.path / "README.md").unlink()
    main.wrap_git(f'case "$*" in *"{failing}"*) echo No space left on device >&2; exit 1;; esac')
    refused(main, own, session, "No space left")
    assert not (main.path / "deep").exists() and not list(main.path.glob(".git/*cockpit*"))
    main.env["PATH"] = os.environ["PATH"]
    assert len(session.merge().files) == 3
