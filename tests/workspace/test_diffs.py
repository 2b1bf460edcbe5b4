"""A diff is whole, or says that it is not."""

import asyncio
import os
import shutil
import time

import pytest

from cockpit_core.model.errors import CockpitError
from cockpit_core.workspace import patches, workspace
from cockpit_core.workspace.checkouts import repository_of
from cockpit_core.workspace.diffs import Snapshot
from cockpit_core.workspace.records import Activity
from cockpit_core.workspace.upkeep import size_of


def names(changes):
    return [change.path for change in changes]


def test_the_repository_is_found_from_a_subfolder_and_from_a_worktree(main, tmp_path):
    main.write("src/deep/x.py", "")
    _, own = main.worktree()
    assert repository_of(str(main.path / "src/deep")) == str(main.path)
    assert repository_of(str(own.path)) == str(own.path)
    assert repository_of(str(tmp_path)) is None


def test_outside_a_repository_and_in_a_folder_that_is_gone_the_changes_are_unknown(main):
    for place in (main.root, "removed"):
        with pytest.raises(CockpitError, match="is gone or is not in a git repository"):
            main.at(place).session().diff()


def test_every_kind_of_change_is_listed_with_its_counts_and_patch(main):
    main.commit("old name.txt", "kept\n" * 10)
    main.commit("link", "a file\n")
    main.write("mine.txt", "the user's own, from before\n")
    session = main.session()
    with session.turn():
        main.write("api.py", main.read("api.py").replace("line 3\n", "three\nfour\n"))
        main.write("naïve\tfile\n.txt", "diff --git a/x b/x\n")
        main.write("build/out.o", "ignored")
        main.write("logo.png", b"\0\1\2")
        (main.path / "README.md").unlink()
        (main.path / "link").unlink()
        (main.path / "link").symlink_to("api.py")
        (main.path / "old name.txt").rename(main.path / "new name.txt")

    found = {change.path: change for change in session.diff().files}

    assert {path: (each.status, each.added, each.removed) for path, each in found.items()} == {
        "README.md": ("deleted", 0, 1),
        "api.py": ("modified", 2, 1),
        "link": ("modified", 1, 1),
        "logo.png": ("added", 0, 0),
        "naïve\tfile\n.txt": ("added", 1, 0),
        "new name.txt": ("renamed", 0, 0),
    }
    assert "-line 3\n+three\n+four\n" in found["api.py"].patch
    assert (found["logo.png"].patch, found["logo.png"].omitted) == ("", "binary")
    assert found["naïve\tfile\n.txt"].patch.endswith("+diff --git a/x b/x\n")
    assert "rename from old name.txt" in found["new name.txt"].patch
    assert session.diff(1).files == session.diff().files


def test_each_turn_has_its_own_diff_whatever_the_agent_commits(main):
    main.write("src/keep.py", "")
    session = main.at("src").session()
    with session.turn():
        main.commit("README.md", "# New\n")
    with session.turn():
        main.commit("src/keep.py", "")
    with session.turn():
        main.write("README.md", "# Newer\n")
    assert [session.paths(turn) for turn in (1, 2, 3)] == [["README.md"], [], ["README.md"]]
    assert session.diff(3).files[0].patch.endswith("-# New\n+# Newer\n")
    assert session.diff().files[0].patch.endswith("-# Project\n+# Newer\n")
    with pytest.raises(
        CockpitError, match=r"no checkpoints for turn 4\. It has them for turns 1 to 3"
    ):
        session.diff(4)


@pytest.mark.usefixtures("lfs")
def test_checkpoints_write_nothing_into_the_repository_even_in_parallel(main):
    main.write("staged.txt", "staged\n")
    main.git("add", "staged.txt")
    main.write("model.bin", b"\0other" * 100)
    main.write("new.bin", b"\0new" * 100)

    def git_files():
        return {p: p.read_bytes() for p in (main.path / ".git").rglob("*") if p.is_file()}

    async def four_at_once(session):
        return await asyncio.gather(*(session.workspace.tree_id(session.site) for _ in range(4)))

    before = git_files()
    trees = set(asyncio.run(four_at_once(main.session())))
    assert git_files() == before
    main.git("add", "--all")
    assert trees == {main.git("write-tree")}


@pytest.mark.parametrize("options", [(), ("--object-format=sha256",)])
def test_a_repository_with_no_commit_has_changes_too(empty, options):
    empty.git("init", *options)
    session = empty.session()
    with session.turn():
        empty.write("first.txt", "one\n")
    assert session.paths() == ["first.txt"]


def test_odd_contents_do_not_hide_the_other_changes(main):
    main.write("cache.log", "x")
    main.git("update-index", "--split-index")
    session = main.session()
    with session.turn():
        main.git("init", "nested")
        main.write("nested/app.py", "print()\n")
        os.mkfifo(main.path / "pipe")
        main.write(os.fsdecode(b"caf\xe9.txt"), b"caf\xe9\n")
        main.write(".gitignore", "*.log\n")
    found = {each.path: each.patch for each in session.diff().files}
    assert list(found) == [".gitignore", "caf\\xe9.txt", "nested/app.py"]
    assert found["caf\\xe9.txt"].endswith("+caf\\xe9\n")


def test_a_repository_that_the_agent_made_gets_none_of_its_programs_run(main):
    session, inner = main.session(), main.at("nested")
    with session.turn():
        main.git("init", "nested")
        inner.commit("a.txt", "one\n")
        for key in ("filter.x.clean", "filter.x.smudge", "core.fsmonitor"):
            inner.git("config", key, f"touch '{main.root}/ran'; cat")
        inner.write(".gitattributes", "* filter=x\n")
        inner.write("a.txt", "two\n")
    assert session.paths() == ["nested/.gitattributes", "nested/a.txt"]
    assert not (main.root / "ran").exists()


def test_a_huge_patch_is_cut_and_says_so(main, monkeypatch):
    monkeypatch.setattr(patches, "_PATCH_CHARACTERS", 1000)
    session = main.session()
    with session.turn():
        main.write("big.txt", "line\n" * 5000)
    (change,) = session.diff().files
    assert (change.added, change.omitted) == (5000, "cut")
    assert len(change.patch) < 1100 and change.patch.endswith("more lines are left out\n")


def test_big_files_are_recorded_without_a_copy_and_hide_nothing(main):
    main.write("weights", os.urandom(2**20))
    with open(main.path / "disk.img", "wb") as file:
        file.truncate(2**32)
    session = main.session()
    with session.turn():
        main.write("fix.py", "fixed\n")
    with session.turn():
        main.write("weights", os.urandom(2**20))
        os.truncate(main.path / "disk.img", 2**32 + 1)
    assert session.paths(1) == ["fix.py"]
    found = [(each.path, each.omitted) for each in session.diff(2).files]
    assert found == [("disk.img", "large"), ("weights", "large")]
    assert size_of(main.home) < 50_000


def test_edits_in_a_submodule_and_to_assumed_files_are_seen(main, library):
    main.git("update-index", "--assume-unchanged", "api.py", "README.md")
    session = main.session()
    with session.turn():
        main.write("lib/lib.py", "two\n")
        main.write("api.py", "new\n")
        (main.path / "README.md").unlink()
    with session.turn():
        main.at("lib").git("commit", "-am", "Two")
    assert session.paths(1) == ["README.md", "api.py", "lib/lib.py"]
    assert session.paths(2) == ["lib"]
    assert session.diff().files[-1].patch.endswith("+++ b/lib/lib.py\n@@ -1 +1 @@\n-one\n+two\n")


def test_line_endings_that_git_converts_are_no_change(main):
    main.git("config", "core.autocrlf", "true")
    main.commit("dos.txt", b"one\r\ntwo\r\n")
    session = main.session()
    with session.turn():
        main.write("dos.txt", b"one\r\n2\r\n")
    assert [(each.added, each.removed) for each in session.diff().files] == [(1, 1)]


def test_the_users_own_ignore_rules_hold(main):
    main.at(main.root).write("xdg/git/ignore", ".env\n")
    main.env["XDG_CONFIG_HOME"] = str(main.root / "xdg")
    session = main.session()
    with session.turn():
        main.write(".env", "SECRET=1\n")
    assert session.paths() == []


def test_a_home_inside_the_repository_is_no_part_of_it(main):
    main.home = main.path / ".cockpit"
    session = main.session()
    with session.turn():
        main.worktree()
    assert session.paths() == []


def test_what_cannot_be_attributed_is_listed_apart(main):
    session, place = main.session(), lambda name: frozenset([str(main.path / name)])
    with session.turn(ran_commands=False):
        main.write("saved.txt", "by the user\n")
    with session.turn(edited=place("mine.txt"), others_ran_commands=True):
        main.write("mine.txt", "")
        main.write("either.txt", "")
    with session.turn(others_edited=place("theirs.txt")):
        main.write("shell.txt", "1\n")
        main.write("theirs.txt", "")
    main.write("between.txt", "")
    main.write("shell.txt", "1\n2\n")
    diff = session.diff()
    assert [(each.path, each.mixed) for each in diff.files] == [
        ("mine.txt", False),
        ("shell.txt", True),
    ]
    assert names(diff.unattributed) == ["either.txt", "saved.txt", "theirs.txt"]


def test_a_running_turn_shows_what_it_has_done_so_far(main):
    session = main.session()
    session.begin()
    main.write("one.txt", "")
    assert names(session.diff(running=(1, Activity(ran_commands=True))).files) == ["one.txt"]
    main.write("two.txt", "2")
    session.end(ran_commands=True)
    assert session.paths(1) == ["one.txt", "two.txt"]


def test_a_checkpoint_that_is_too_slow_once_loses_no_turn(main, monkeypatch):
    session = main.session()
    with session.turn():
        main.write("one.txt", "1")
    session.begin()
    main.write("two.txt", "2")
    main.wrap_git('case "$*" in *status*) sleep 300;; esac')
    with monkeypatch.context() as patch, pytest.raises(CockpitError, match=r"took over 0\.3 s"):
        patch.setattr(workspace, "CHECKPOINT_SECONDS", 0.3)
        session.end(ran_commands=True)
    main.wrap_git("")
    with session.turn():
        main.write("three.txt", "3")
    assert session.paths() == ["one.txt", "three.txt", "two.txt"]
    assert session.paths(2) == ["two.txt"]


def test_a_failure_of_git_is_told_in_its_own_words(main):
    session, index = main.session(), (main.path / ".git/index").read_bytes()
    main.write(".git/index", b"garbage" * 20)
    session.begin()
    with pytest.raises(CockpitError, match="index file corrupt"):
        session.diff()
    main.write(".git/index", index)
    main.write("fix.py", "")
    session.end(ran_commands=True)
    diff = session.diff()
    assert "Turn 1 began without a checkpoint" in diff.gaps[0] and "corrupt" in diff.gaps[0]
    assert names(diff.unattributed) == ["fix.py"]
    with pytest.raises(CockpitError, match="cannot be undone"):
        session.undo()


def test_after_a_crash_only_what_changed_before_it_is_the_turns(main):
    session = main.session()
    session.begin()
    main.write("agent.txt", "1")
    crashed = (main.path / "agent.txt").stat().st_ctime
    while (main.write("user.txt", "2"), (main.path / "user.txt").stat().st_ctime)[1] <= crashed:
        time.sleep(0.001)  # until the disk's clock ticks
    activity = Activity(ran_commands=True)
    asyncio.run(session.workspace.note_end(session.site, 1, activity, crashed))
    diff = session.diff()
    assert (names(diff.files), names(diff.unattributed)) == (["agent.txt"], ["user.txt"])


@pytest.mark.skipif(os.geteuid() == 0, reason="root can read everything")
def test_what_cannot_be_read_is_named(main):
    session = main.session()
    with session.turn():
        for name in ("locked.txt", "closed/inner.txt", "open.txt"):
            main.write(name, "x")
        for name in ("locked.txt", "closed"):
            (main.path / name).chmod(0)
    diff = session.diff()
    (main.path / "closed").chmod(0o700)
    assert names(diff.files) == ["open.txt"]
    assert "closed/ cannot be read" in diff.gaps[0] and "locked.txt cannot be" in diff.gaps[1]


def test_a_worktrees_diff_leaves_out_what_it_took_from_its_branch_and_outlasts_the_merge(main):
    session, own = main.worktree()
    with session.turn():
        own.commit("mine.txt", "1\n")
    main.commit("theirs.txt", "2\n")
    own.git("merge", "--no-commit", "main")
    assert session.paths() == ["mine.txt"] and session.diff().merged_into == ""
    merged = session.merge()
    diff = session.diff()
    assert (names(diff.files), diff.merged_into) == (["mine.txt"], "main")
    assert diff.merged_as == merged.commit
    own.write("more.txt", "")
    assert session.paths() == ["more.txt"] and session.diff().merged_into == ""


def test_a_snapshot_from_the_first_store_format_still_gives_its_diff(main):
    main.write("notes.txt", "before\n")
    objects = main.home / "snapshots/1/objects"
    (objects / "info").mkdir(parents=True)
    (objects / "info/alternates").write_text(f"{main.path}/.git/objects\n")
    shutil.copy(main.path / ".git/index", main.root / "index")
    old = main.at(".")
    old.env = main.env | {"GIT_OBJECT_DIRECTORY": objects, "GIT_INDEX_FILE": main.root / "index"}
    old.git("add", "--all")
    snapshot = Snapshot(old.git("write-tree"), objects, [str(main.path / "notes.txt")])
    main.write("notes.txt", "after\n")
    main.write("api.py", "the user's\n")
    session = main.session()
    with session.turn():
        main.write("new.txt", "")
    new, notes = session.diff(snapshot=snapshot).files
    assert new.path == "new.txt" and notes.patch.endswith("-before\n+after\n")


def test_one_store_serves_a_repository_and_shrinks_as_sessions_go(main):
    first, (second, own) = main.session(), main.worktree()
    with first.turn():
        main.write("first.txt", os.urandom(50_000).hex())
    with second.turn():
        own.write("api.py", "second\n")
    assert len(list(main.home.glob("checkpoints/*"))) == 1
    assert first.forget() > 50_000
    assert second.diff(1).files[0].patch.endswith("+second\n")
    second.forget()
    assert list(main.home.glob("checkpoints/*")) == []
