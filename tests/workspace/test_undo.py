"""Undo takes back a turn's changes, loses nothing, and names what it leaves."""

import os
import shutil

import pytest

from cockpit_core.model.errors import CockpitError
from cockpit_core.workspace import checkpoints


def actions(undone):
    return {each.path: each.action for each in undone.files}


def kept(undone):
    return {each.path: each.reason for each in undone.kept}


@pytest.mark.parametrize("where", ["checkout", "worktree"])
def test_a_turn_is_undone_exactly_and_the_undo_can_be_undone(main, where):
    session, own = main.worktree() if where == "worktree" else (main.session(), main)
    own.write("notes/private.txt", "uncommitted\n")
    (own.path / "notes/private.txt").chmod(0o600)
    before, state = own.files(), own.state()
    with session.turn():
        shutil.rmtree(own.path / "notes")
        own.write("notes", "now a file\n")
        own.write("api.py", "rewritten\n")
        own.write("deep/er/big", os.urandom(2**20))
        (own.path / "README.md").chmod(0o755)
        (own.path / "link").symlink_to("api.py")
    after = own.files()

    preview = session.preview()
    assert own.files() == after and not preview.applied
    assert actions(preview) == {
        "README.md": "restore",
        "api.py": "restore",
        "deep/er/big": "remove",
        "link": "remove",
        "notes": "remove",
        "notes/private.txt": "recreate",
    }
    assert session.undo(plan=preview.plan).applied
    assert own.state() == state and not (own.path / "deep").exists()
    assert (own.path / "notes/private.txt").stat().st_mode & 0o777 == 0o600
    assert session.undo().redo and own.files() == after
    assert not session.undo().redo and own.files() == before


def test_an_earlier_turn_is_undone_around_later_edits(main):
    session = main.session()
    with session.turn():
        for name in ("alone.txt", "users.txt", "again.txt"):
            main.write(name, "turn 1\n")
    main.write("users.txt", "turn 1, and the user\n")
    with session.turn():
        main.write("again.txt", "turn 2\n")
    undone = session.undo(1)
    assert actions(undone) == {"alone.txt": "remove"}
    assert kept(undone) == {
        "again.txt": "turn 2 changed it again; undo that first",
        "users.txt": "it has been changed since",
    }
    session.undo(2)
    assert actions(session.undo(1)) == {"again.txt": "remove"}
    assert main.read("users.txt") == "turn 1, and the user\n"
    assert not session.undo(1).applied


def test_undone_work_can_be_brought_back_after_later_turns(main):
    session = main.session()
    with session.turn():
        main.write("idea.txt", "worth keeping\n")
    session.undo()
    with session.turn():
        main.write("other.txt", "")
    assert session.undo(redo=True).turn == 1 and main.read("idea.txt") == "worth keeping\n"
    with pytest.raises(CockpitError, match="Nothing is undone"):
        session.undo(redo=True)


def test_what_cannot_be_restored_is_named_and_left(main):
    main.write("weights", os.urandom(2**20))
    main.write("build/.env", "KEY=1\n")
    session = main.session()
    with session.turn(edited=frozenset(["/etc/motd"])):
        main.write("weights", os.urandom(2**20))
        main.write(".gitignore", "")
    undone = session.undo()
    assert actions(undone) == {".gitignore": "restore"} and main.read("build/.env") == "KEY=1\n"
    assert list(kept(undone)) == ["/etc/motd", "build/.env", "weights"]
    with session.turn(ran_commands=False, edited=frozenset([str(main.path / "build/.env")])):
        main.write("build/.env", "KEY=2\n")
        main.write("saved.txt", "by the user\n")
    assert kept(session.undo()) == {
        "build/.env": "git ignores it, so no checkpoint has it",
        "saved.txt": "someone else may have changed it",
    }


def test_only_what_the_preview_showed_is_undone(main):
    session = main.session()
    with pytest.raises(CockpitError, match="nothing to undo"):
        session.preview()
    with session.turn():
        main.write("one.txt", "")
    plan = session.preview().plan
    with session.turn():
        main.write("two.txt", "2")
    with pytest.raises(CockpitError, match="changed since they were listed"):
        session.undo(plan=plan)
    assert main.read("two.txt") == "2"


def test_the_first_checkpoint_of_a_large_repository_writes_no_file_for_each_folder(main):
    for number in range(1500):
        main.write(f"folder{number // 10}/file{number}.txt", "same\n")
    main.git("add", ".")
    main.git("commit", "-m", "Many")
    session = main.session()
    with session.turn():
        main.write("folder7/file70.txt", "new\n")
    assert len([*main.home.rglob("objects/??/*")]) < 10
    assert session.paths(1) == ["folder7/file70.txt"]


@pytest.mark.parametrize("packed", [False, True])
def test_checkpoints_outlast_git_gc_and_the_sweep_of_other_sessions(main, monkeypatch, packed):
    if packed:
        monkeypatch.setattr(checkpoints, "_LARGE_INDEX", 0)
    main.commit("folder/kept.txt", "kept\n")
    main.commit("amended.txt", "only in a commit that goes\n")
    main.write("staged.txt", "only in the index\n")
    main.git("add", "staged.txt")
    before, session, other = main.files(), main.session(), main.session()
    with session.turn():
        main.write("staged.txt", "new\n")
        main.write("amended.txt", "new\n")
        main.git("commit", "--amend", "-am", "Rewritten")
    main.git("reflog", "expire", "--expire=now", "--all")
    main.git("gc", "--prune=now")
    other.begin()
    other.forget()
    assert "-only in a commit" in session.diff(1).files[0].patch
    session.undo()
    assert main.files() == before


@pytest.mark.usefixtures("lfs")
def test_converted_files_and_submodules_come_back_as_they_were_on_disk(main, library):
    main.commit(".gitattributes", main.read(".gitattributes") + "*.txt eol=crlf\n")
    main.commit("dos.txt", b"one\r\n")
    main.write("mixed.txt", b"one\r\ntwo\n")
    before, session = main.files(), main.session()
    with session.turn():
        for name in ("dos.txt", "mixed.txt", "model.bin", "lib/lib.py"):
            main.write(name, "overwritten\n")
    assert kept(session.undo()) == {} and main.files() == before
