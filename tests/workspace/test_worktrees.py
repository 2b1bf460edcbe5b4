"""Making, remaking and removing worktrees, and knowing what they hold."""

import shutil
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import pytest

from cockpit_core.model.errors import CockpitError
from cockpit_core.workspace.worktrees import create, ensure, merge, remove, review_base, unmerged


def test_a_worktree_has_its_own_branch_and_keeps_the_sessions_subfolder(main, tmp_path):
    (main.path / "empty").mkdir()
    worktree, cwd, warnings = create(str(main.path / "empty"), tmp_path, "Größe: 10%..", main.env)
    assert (worktree.branch, worktree.base_branch) == ("cockpit/größe-10", "main")
    assert worktree.base_commit == main.git("rev-parse", "HEAD")
    assert Path(cwd) == Path(worktree.path, "empty") and Path(cwd).is_dir()
    assert warnings == ()
    assert unmerged(worktree, main.env) == ""


def test_parallel_sessions_of_one_name_get_a_worktree_each(main):
    with ThreadPoolExecutor() as pool:
        made = [worktree for worktree, _ in pool.map(main.worktree, ["coder"] * 3)]
    branches = {worktree.branch for worktree in made}
    assert branches == {"cockpit/coder", "cockpit/coder-2", "cockpit/coder-3"}


def test_a_branch_called_cockpit_is_no_obstacle(main):
    main.git("branch", "cockpit")
    assert main.worktree("coder")[0].branch == "cockpit-coder"


def test_no_repository_and_no_commit_each_say_what_to_do(empty):
    with pytest.raises(CockpitError, match=r"my prøject is not in one.*git init"):
        empty.worktree()
    empty.git("init")
    with pytest.raises(CockpitError, match=r"has none yet.*Commit something"):
        empty.worktree()
    assert not (empty.root / "the home").exists()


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
    assert list((main.root / "the home/worktrees").iterdir()) == []


def test_unmerged_names_commits_edits_and_untracked_files(main):
    main.git("config", "status.showUntrackedFiles", "no")
    worktree, own = main.worktree()
    own.commit("one.txt", "1\n")
    own.write("api.py", "edited\n")
    own.write("nöte s.txt", "untracked\n")
    own.write("build/ignored.o", "")
    assert unmerged(worktree, main.env) == (
        f"There is unmerged work in {worktree.path}: 1 commit on branch cockpit/rate-limit "
        "and 2 uncommitted files (api.py, nöte s.txt)."
    )
    merge(worktree, "Finish", main.env)
    assert unmerged(worktree, main.env) == ""


def test_a_review_leaves_out_what_the_session_took_from_the_original_branch(main):
    worktree, own = main.worktree()
    own.commit("mine.txt", "1\n")
    main.commit("theirs.txt", "2\n")
    assert review_base(worktree, main.env) == worktree.base_commit
    own.git("merge", "--no-commit", "main")
    assert own.git("diff", "--name-only", review_base(worktree, main.env)) == "mine.txt"
    merge(worktree, "Finish", main.env)
    assert own.git("diff", "--name-only", review_base(worktree, main.env)) == ""


def test_commits_on_no_branch_count_as_unmerged(main):
    worktree, own = main.worktree()
    own.git("checkout", "--detach")
    own.commit("one.txt", "1\n")
    assert "1 commit" in unmerged(worktree, main.env)


def test_commits_in_a_nested_repository_count_as_unmerged_even_after_a_merge(main):
    worktree, own = main.worktree()
    own.git("init", "vendor")
    own.git("-C", "vendor", "commit", "--allow-empty", "-m", "Only here")
    own.git("add", "vendor")
    merge(worktree, "Add vendor", main.env)
    assert "nested repository vendor" in unmerged(worktree, main.env)


def test_a_worktree_removed_by_hand_still_has_its_commits_and_is_remade(main):
    worktree, own = main.worktree()
    own.commit("one.txt", "1\n")
    shutil.rmtree(worktree.path)
    assert f"{main.path}: 1 commit on branch cockpit/rate-limit" in unmerged(worktree, main.env)
    ensure(worktree, main.env)
    assert own.read("one.txt") == "1\n"
    assert own.git("branch", "--show-current") == worktree.branch


def test_a_worktree_whose_branch_went_too_starts_again_from_the_original_branch(main):
    worktree, own = main.worktree()
    main.git("worktree", "remove", worktree.path)
    main.git("branch", "-D", worktree.branch)
    assert unmerged(worktree, main.env) == ""
    ensure(worktree, main.env)
    assert own.read("README.md") == "# Project\n"


def test_a_branch_that_the_user_has_checked_out_is_neither_taken_nor_deleted(main):
    worktree, _ = main.worktree()
    main.git("worktree", "remove", worktree.path)
    main.git("checkout", worktree.branch)
    with pytest.raises(CockpitError, match="checked out in"):
        ensure(worktree, main.env)
    remove(worktree, main.env)
    assert main.git("rev-parse", worktree.branch) == worktree.base_commit


def test_a_worktree_that_lost_its_link_is_repaired_with_its_files(main):
    worktree, own = main.worktree()
    own.write("notes.txt", "precious\n")
    (own.path / ".git").unlink()
    assert "files that git no longer tracks" in unmerged(worktree, main.env)
    ensure(worktree, main.env)
    assert own.git("status", "--porcelain") == "?? notes.txt"


def test_when_the_repository_is_gone_the_files_are_still_guarded(main):
    worktree, own = main.worktree()
    own.write("notes.txt", "precious\n")
    shutil.rmtree(main.path)
    assert worktree.path in unmerged(worktree, main.env)
    with pytest.raises(CockpitError, match=r"is gone.*files are in"):
        merge(worktree, "", main.env)
    assert own.read("notes.txt") == "precious\n"
    remove(worktree, main.env)
    assert not own.path.exists()


def test_remove_takes_the_folder_and_branch_and_nothing_of_the_users(main, tmp_path):
    main.git("worktree", "add", tmp_path / "unmounted")
    shutil.rmtree(tmp_path / "unmounted")
    worktree, own = main.worktree()
    own.commit("one.txt", "1\n")
    (own.path / "to-main").symlink_to(main.path)
    remove(worktree, main.env)
    remove(worktree, main.env)
    assert not own.path.exists() and main.read("README.md") == "# Project\n"
    assert main.git("branch", "--list", "cockpit/*") == ""
    listed = main.git("worktree", "list")
    assert worktree.path not in listed and "unmounted" in listed
