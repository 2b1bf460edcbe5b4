"""Snapshots and diffs of a working tree."""

import os
import subprocess
from concurrent.futures import ThreadPoolExecutor

import pytest

from cockpit_core.model.errors import CockpitError
from cockpit_core.workspace import changes
from cockpit_core.workspace.changes import changed_paths, file_changes, repository_of, snapshot


@pytest.fixture
def scratch(tmp_path, monkeypatch):
    monkeypatch.setattr(changes, "SNAPSHOT_SECONDS", 60)
    return tmp_path / "scratch: one"


def test_the_repository_is_found_from_a_subfolder_and_from_a_worktree(main, tmp_path):
    main.write("src/deep/x.py", "")
    worktree, _ = main.worktree()
    assert repository_of(str(main.path / "src/deep")) == str(main.path)
    assert repository_of(worktree.path) == worktree.path
    assert repository_of(str(tmp_path)) is None


def test_a_folder_outside_a_repository_has_no_snapshot(empty, scratch):
    assert snapshot(str(empty.path), scratch) is None


def test_every_kind_of_change_is_listed_with_its_counts_and_patch(main, scratch):
    main.commit("old name.txt", "kept\n" * 10)
    main.commit("link", "a file\n")
    main.write("mine.txt", "the user's own, from before\n")
    cwd = str(main.path)
    before = snapshot(cwd, scratch)
    main.write("api.py", main.read("api.py").replace("line 3\n", "three\nfour\n"))
    main.write("naïve\tfile\n.txt", "diff --git a/x b/x\n")
    main.write("build/out.o", "ignored")
    (main.path / "logo.png").write_bytes(b"\0\1\2")
    (main.path / "README.md").unlink()
    (main.path / "link").unlink()
    (main.path / "link").symlink_to("api.py")
    (main.path / "old name.txt").rename(main.path / "new name.txt")

    found = {change.path: change for change in file_changes(cwd, scratch, before)}

    assert {path: (each.status, each.added, each.removed) for path, each in found.items()} == {
        "README.md": ("deleted", 0, 1),
        "api.py": ("modified", 2, 1),
        "link": ("modified", 1, 1),
        "logo.png": ("added", 0, 0),
        "naïve\tfile\n.txt": ("added", 1, 0),
        "new name.txt": ("renamed", 0, 0),
    }
    assert "-line 3\n+three\n+four\n" in found["api.py"].patch
    assert found["logo.png"].patch == ""
    assert found["naïve\tfile\n.txt"].patch.endswith("+diff --git a/x b/x\n")
    assert "rename from old name.txt" in found["new name.txt"].patch


def test_changed_paths_are_absolute_and_survive_the_agents_commit(main, scratch):
    main.write("src/keep.py", "")
    cwd = str(main.path / "src")
    before = snapshot(cwd, scratch)
    main.commit("README.md", "# New\n")
    after = snapshot(cwd, scratch)
    assert changed_paths(cwd, scratch, before, after) == (str(main.path / "README.md"),)
    assert changed_paths(cwd, scratch, after, snapshot(cwd, scratch)) == ()


def test_snapshots_leave_the_repository_as_it_was_even_in_parallel(main, scratch):
    main.write("staged.txt", "staged\n")
    main.git("add", "staged.txt")
    main.write("untracked.txt", "new\n")

    def git_files():
        return {p: p.read_bytes() for p in (main.path / ".git").rglob("*") if p.is_file()}

    before = git_files()
    with ThreadPoolExecutor() as pool:
        trees = set(pool.map(lambda _: snapshot(str(main.path), scratch), range(4)))
    assert len(trees) == 1 and None not in trees
    assert git_files() == before


def test_a_repository_with_no_commit_has_changes_too(empty, scratch):
    empty.git("init")
    before = snapshot(str(empty.path), scratch)
    empty.write("first.txt", "one\n")
    assert [each.path for each in file_changes(str(empty.path), scratch, before)] == ["first.txt"]


def test_odd_contents_do_not_hide_the_other_changes(main, scratch):
    cwd = str(main.path)
    main.write("cache.log", "x")
    before = snapshot(cwd, scratch)
    subprocess.run(["git", "init", "-q", main.path / "nested"], env=main.env, check=True)
    os.mkfifo(main.path / "pipe")
    (main.path / "latin.txt").write_bytes(b"caf\xe9\n")
    main.write(".gitignore", "*.log\n")
    found = {each.path: each.patch for each in file_changes(cwd, scratch, before)}
    assert list(found) == [".gitignore", "latin.txt"]
    assert found["latin.txt"].endswith("+caf\\xe9\n")


def test_a_huge_patch_is_cut_and_says_so(main, scratch, monkeypatch):
    monkeypatch.setattr(changes, "_PATCH_CHARACTERS", 1000)
    before = snapshot(str(main.path), scratch)
    main.write("big.txt", "line\n" * 5000)
    (change,) = file_changes(str(main.path), scratch, before)
    assert change.added == 5000
    assert len(change.patch) < 1100 and change.patch.endswith("more lines are left out\n")


def test_a_slow_repository_gives_no_snapshot_and_is_left_in_peace(main, scratch, monkeypatch):
    assert snapshot(str(main.path), scratch)
    main.git("config", "filter.slow.clean", "sleep 300")
    main.write(".gitattributes", "*.bin filter=slow\n")
    main.write("data.bin", "x")
    with monkeypatch.context() as patch:
        patch.setattr(changes, "SNAPSHOT_SECONDS", 0.3)
        assert snapshot(str(main.path), scratch) is None
    (main.path / "data.bin").unlink()
    assert snapshot(str(main.path), scratch) is None


def test_changes_in_a_folder_that_is_gone_are_a_clear_error(main, scratch):
    before = snapshot(str(main.path), scratch)
    with pytest.raises(CockpitError, match="is gone"):
        file_changes(str(main.path / "removed"), scratch, before)
