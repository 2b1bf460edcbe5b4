"""Making, remaking and removing worktrees, and knowing what they hold."""

import asyncio
import shutil
from pathlib import Path

import pytest

from cockpit_core.model.errors import CockpitError
from cockpit_core.workspace.workspace import Workspace
from cockpit_core.workspace.worktrees import create


def test_a_worktree_has_its_own_branch_and_keeps_the_sessions_subfolder(main, tmp_path):
    (main.path / "empty").mkdir()
    worktree, cwd, warnings = create(str(main.path / "empty"), tmp_path, "Größe: 10%..", main.env)
    assert (worktree.branch, worktree.base_branch) == ("cockpit/größe-10", "main")
    assert worktree.base_commit == main.git("rev-parse", "HEAD")
    assert Path(cwd) == Path(worktree.path, "empty") and Path(cwd).is_dir()
    assert warnings == ()


def test_parallel_sessions_of_one_name_get_a_worktree_each(main):
    async def open_three():
        workspace, asked = Workspace(main.home), (str(main.path), main.home, "coder", main.env)
        return await asyncio.gather(*(workspace.create_worktree(*asked) for _ in range(3)))

    branches = {worktree.branch for worktree, _, _ in asyncio.run(open_three())}
    assert branches == {"cockpit/coder", "cockpit/coder-2", "cockpit/coder-3"}


def test_a_branch_called_cockpit_is_no_obstacle(main):
    main.git("branch", "cockpit")
    assert main.create("coder")[0].branch == "cockpit-coder"


def test_no_repository_and_no_commit_each_say_what_to_do(empty):
    with pytest.raises(CockpitError, match=r"my prøject is not in one.*git init"):
        empty.worktree()
    empty.git("init")
    with pytest.raises(CockpitError, match=r"has none yet.*Commit something"):
        empty.worktree()
    assert not empty.home.exists()


def test_a_missing_git_says_so(main, tmp_path):
    with pytest.raises(CockpitError, match="Cannot run git"):
        create(str(main.path), tmp_path, "coder", {"PATH": str(tmp_path)})


def test_a_dirty_checkout_is_a_warning_and_stays_dirty(main, tmp_path):
    main.write("api.py", "half done\n")
    worktree, _, (warning,) = create(str(main.path), tmp_path, "coder", main.env)
    assert "without the uncommitted changes" in warning and "api.py" in warning
    assert main.read("api.py") == "half done\n"
    assert Path(worktree.path, "api.py").read_text().startswith("line 0")


def test_a_client_inside_a_git_hook_does_not_redirect_us(main, tmp_path):
    env = main.env | {"GIT_DIR": str(tmp_path / "other"), "GIT_INDEX_FILE": str(tmp_path / "index")}
    worktree, _, _ = create(str(main.path), tmp_path, "coder", env)
    assert worktree.path in main.git("worktree", "list")
    assert not (tmp_path / "index").exists()


def test_a_failing_checkout_hook_leaves_nothing_behind(main):
    main.write(".git/hooks/post-checkout", "#!/bin/sh\necho no way >&2; exit 1\n")
    (main.path / ".git/hooks/post-checkout").chmod(0o755)
    with pytest.raises(CockpitError, match="no way"):
        main.worktree()
    assert main.git("branch", "--list", "cockpit/*") == ""
    assert list((main.home / "worktrees").iterdir()) == []


def test_unmerged_names_commits_edits_and_untracked_files(main):
    main.git("config", "status.showUntrackedFiles", "no")
    session, own = main.worktree()
    own.commit("one.txt", "1\n")
    own.write("api.py", "edited\n")
    own.write("nöte s.txt", "untracked\n")
    own.write("build/ignored.o", "")
    assert session.leftovers() == (
        f"There is unmerged work in {session.worktree.path}: 1 commit on branch cockpit/rate-limit "
        "and 2 uncommitted files (api.py, nöte s.txt)."
    )
    session.merge("Finish")
    assert session.leftovers() == ""


def test_commits_on_no_branch_count_as_unmerged(main):
    session, own = main.worktree()
    own.git("checkout", "--detach")
    own.commit("one.txt", "1\n")
    assert "1 commit" in session.leftovers()


def test_commits_in_a_nested_repository_count_as_unmerged(main):
    session, own = main.worktree()
    own.git("init", "vendor")
    own.git("-C", "vendor", "commit", "--allow-empty", "-m", "Only here")
    assert "nested repository vendor" in session.leftovers()


def test_a_worktree_removed_by_hand_still_has_its_commits_and_is_remade(main):
    session, own = main.worktree()
    own.commit("one.txt", "1\n")
    shutil.rmtree(session.worktree.path)
    assert f"{main.path}: 1 commit on branch cockpit/rate-limit" in session.leftovers()
    session.ensure()
    assert own.read("one.txt") == "1\n"
    assert own.git("branch", "--show-current") == session.worktree.branch


def test_a_worktree_whose_branch_went_too_starts_again_from_the_original_branch(main):
    session, own = main.worktree()
    main.git("worktree", "remove", session.worktree.path)
    main.git("branch", "-D", session.worktree.branch)
    assert session.leftovers() == ""
    session.ensure()
    assert own.read("README.md") == "# Project\n"


def test_a_branch_that_the_user_has_checked_out_is_neither_taken_nor_deleted(main):
    session, _ = main.worktree()
    main.git("worktree", "remove", session.worktree.path)
    main.git("checkout", session.worktree.branch)
    with pytest.raises(CockpitError, match="checked out in"):
        session.ensure()
    session.remove()
    assert main.git("rev-parse", session.worktree.branch) == session.worktree.base_commit


def test_a_worktree_that_lost_its_link_is_repaired_with_its_files(main):
    session, own = main.worktree()
    own.write("notes.txt", "precious\n")
    (own.path / ".git").unlink()
    assert "files that git no longer tracks" in session.leftovers()
    session.ensure()
    assert own.git("status", "--porcelain") == "?? notes.txt"


def test_when_the_repository_is_gone_the_files_are_still_guarded(main):
    session, own = main.worktree()
    own.write("notes.txt", "precious\n")
    shutil.rmtree(main.path)
    assert session.worktree.path in session.leftovers()
    with pytest.raises(CockpitError, match=r"is gone.*files are in"):
        session.merge("")
    assert own.read("notes.txt") == "precious\n"
    session.remove()
    assert not own.path.exists()


def test_remove_takes_the_folder_and_branch_and_nothing_of_the_users(main, tmp_path):
    main.git("worktree", "add", tmp_path / "unmounted")
    shutil.rmtree(tmp_path / "unmounted")
    session, own = main.worktree()
    own.commit("one.txt", "1\n")
    (own.path / "to-main").symlink_to(main.path)
    session.remove()
    session.remove()
    assert not own.path.exists() and main.read("README.md") == "# Project\n"
    assert main.git("branch", "--list", "cockpit/*") == ""
    listed = main.git("worktree", "list")
    assert session.worktree.path not in listed and "unmounted" in listed


def test_ignored_files_count_unless_they_are_caches_copies_or_came_with_set_up(main):
    main.commit(".gitignore", "data/\n.env*\nnode_modules/\n*.pyc\nenv/\n")
    main.write(".env", "KEY=1\n")
    main.hook("post-checkout", "echo PORT=1 >.env.local")
    session, own = main.worktree()
    for name in ("node_modules/x/index.js", "a.pyc", "env/pyvenv.cfg", "env/bin/tool"):
        own.write(name, "made again at will")
    own.write(".env", "KEY=1\n")
    assert session.leftovers() == ""
    own.write("data/results.csv", "a week of compute\n")
    own.write(".env.local", "PORT=2, by hand\n")
    assert "2 ignored files (.env.local, data/results.csv)" in session.leftovers()


def test_edits_that_git_status_hides_count(main, library):
    session, own = main.worktree()
    own.git("submodule", "update", "--init")
    assert session.leftovers() == ""
    own.git("update-index", "--skip-worktree", "api.py")
    own.write("api.py", "hidden\n")
    own.write("lib/lib.py", "edited\n")
    own.write("staged.txt", "only in the index\n")
    own.git("add", "staged.txt")
    (own.path / "staged.txt").unlink()
    assert "(api.py, lib/lib.py, staged.txt)" in session.leftovers()


def test_work_that_was_squashed_is_merged_though_the_branch_has_moved_on(main):
    session, own = main.worktree()
    own.commit("api.py", own.read("api.py").replace("line 18", "theirs"))
    own.commit("one.txt", "1\n")
    main.commit("api.py", main.read("api.py").replace("line 1\n", "ours\n"))
    squash_by_hand(main, session)
    for _ in ("as it was squashed", "built upon"):
        assert session.leftovers() == "" and session.merge().commit is None
        assert session.diff().merged_into == "main" and session.paths() == ["api.py", "one.txt"]
        main.commit("api.py", main.read("api.py").replace("theirs", "theirs, improved"))
    own.commit("two.txt", "2\n")
    assert "3 commits" in session.leftovers() and session.diff().merged_into == ""


def test_commits_that_cancel_out_still_hold_something(main):
    session, own = main.worktree()
    own.commit("draft.txt", "an idea\n")
    own.git("revert", "--no-edit", "HEAD")
    assert "2 commits" in session.leftovers()


def squash_by_hand(main, session):
    main.git("merge", "--squash", session.worktree.branch)
    main.git("commit", "-m", "Squashed")


@pytest.mark.parametrize("by_hand", [False, True])
@pytest.mark.parametrize("committed", [False, True])
@pytest.mark.parametrize("path", ["one.txt", "api.py"])
def test_taking_back_what_was_squashed_is_new_work(main, by_hand, committed, path):
    session, own = main.worktree()
    half = own.read("api.py").replace("line 2\n", "two\n")
    own.commit("api.py", half.replace("line 18", "eighteen"))
    own.commit("one.txt", "1\n")
    squash_by_hand(main, session) if by_hand else session.merge(squash=True)
    main.commit("later.txt", "")
    own.write(path, half) if path == "api.py" else (own.path / path).unlink()
    if committed:
        own.git("commit", "-am", "Take it back")
    assert session.paths() == [path] and session.diff().merged_into == ""
    assert "unmerged work" in session.leftovers()
    assert session.merge(squash=True).files == (path,)
    assert main.files() == own.files() | {"later.txt": (b"", False)}
    assert session.leftovers() == "" and session.merge().commit is None


def test_going_back_to_a_version_that_was_squashed_earlier_is_new_work(main):
    session, own = main.worktree()
    start = own.read("api.py")
    for word in ("first", "second"):
        own.commit("api.py", start.replace("line 18", word))
        session.merge(squash=True)
    main.commit("api.py", main.read("api.py").replace("line 1\n", "ours\n"))
    own.commit("api.py", start.replace("line 18", "first"))
    assert session.diff().merged_into == "" and "unmerged work" in session.leftovers()
    session.merge(squash=True)
    assert main.read("api.py") == start.replace("line 18", "first").replace("line 1\n", "ours\n")


def test_a_file_that_was_squashed_in_and_then_out_leaves_nothing(main):
    session, own = main.worktree()
    own.commit("one.txt", "1\n")
    session.merge(squash=True)
    (own.path / "one.txt").unlink()
    assert session.paths() == ["one.txt"] and session.merge(squash=True).files == ("one.txt",)
    assert session.leftovers() == ""


def test_a_commit_left_on_a_detached_head_counts_until_a_branch_has_it(main):
    session, own = main.worktree()
    own.git("checkout", "--detach")
    own.commit("one.txt", "1\n")
    stray = own.git("rev-parse", "HEAD")
    own.git("checkout", "-")
    assert f"commits on no branch ({stray[:10]})" in session.leftovers()
    own.git("branch", "kept", stray)
    assert session.leftovers() == ""


@pytest.mark.parametrize("edited", ["before the squash", "after it"])
@pytest.mark.parametrize("committed", [False, True])
@pytest.mark.parametrize("keeps", ["two\n", "line 2\n"])
def test_taking_back_a_squash_by_hand_counts_though_the_branch_edited_the_file(
    main, edited, committed, keeps
):
    session, own = main.worktree()
    start = own.read("api.py")
    own.commit("api.py", start.replace("line 2\n", "two\n").replace("line 18", "eighteen"))
    own.commit("one.txt", "1\n")
    if edited == "after it":
        squash_by_hand(main, session)
    main.commit("api.py", main.read("api.py").replace("line 10", "ours"))
    if edited != "after it":
        squash_by_hand(main, session)
    assert session.leftovers() == ""
    own.write("api.py", start.replace("line 2\n", keeps))
    if committed:
        own.git("commit", "-am", "Take it back")
    assert session.paths() == ["api.py"] and session.diff().merged_into == ""
    assert "unmerged work" in session.leftovers()
    assert session.merge().files == ("api.py",)
    assert main.read("api.py") == own.read("api.py").replace("line 10", "ours")
    assert session.leftovers() == ""


def test_deleting_a_squashed_file_that_the_branch_has_built_on_is_a_conflict(main):
    session, own = main.worktree()
    own.commit("one.txt", "1\n")
    own.commit("two.txt", "2\n")
    squash_by_hand(main, session)
    main.commit("one.txt", "1, improved\n")
    own.git("rm", "one.txt")
    own.git("commit", "-m", "Take it back")
    assert session.paths() == ["one.txt"] and "unmerged work" in session.leftovers()
    with pytest.raises(CockpitError, match=r"conflicts with main in one\.txt"):
        session.merge()
