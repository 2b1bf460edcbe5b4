"""Building, reviewing, fixing and merging, by keys alone."""

import re
from pathlib import Path

from cockpit_core.model.commands import Sessions
from tests.support.lab import script, until
from tests.support.scripted import write_program


def test_a_coder_two_reviewers_a_fix_and_a_merge(bench):
    project = bench.lab.project
    cockpit = bench.cockpit()
    cockpit.press("c", "enter", "enter", "space", "enter")
    cockpit.type("write limiter.py\r")
    cockpit.sees("Approvals 1 of 1", "limiter.py")
    cockpit.decide("a")
    cockpit.sees("END-OF-TURN-1", "project:cockpit/")
    cockpit.press("4")
    cockpit.sees(re.compile(r"limiter.py +\+1"))
    assert not (project / "limiter.py").exists()

    # The second reviewer's finding is a script, which the coder follows when it comes back.
    fix = script({"write": "limiter.py", "text": "fixed\n", "ask": False})
    findings = (script({"say": "Looks fine."}), script({"say": fix}))
    for note in findings:
        cockpit.press("escape", "g", "f", "enter", "j", "enter")
        cockpit.paste(note)
        cockpit.press("enter")
        cockpit.sees("Forwarded the diff to reviewer / re: write limiter.py", "END-OF-TURN-1")
    assert all("+written" in prompt for prompt in bench.reviewer.prompts())
    assert len(bench.reviewer.prompts()) == 2

    cockpit.sees("b send back")
    cockpit.press("b")
    cockpit.sees("│ coder / write limiter.py", "END-OF-TURN-2")
    cockpit.command("merge")
    cockpit.sees("Land · coder / write limiter.py")
    cockpit.press("enter", "enter")
    cockpit.sees("Merged 1 file into main")
    assert (project / "limiter.py").read_text() == "fixed\n"


def test_deleting_unmerged_work_takes_a_second_explicit_force(bench):
    bench.start(script({"write": "draft.txt", "ask": False}), worktree=True)
    cockpit = bench.cockpit((80, 24))
    cockpit.sees("END-OF-TURN-1")
    cockpit.command("delete")
    cockpit.decide("y")
    cockpit.sees("Force-delete coder / task?", "draft.txt")
    cockpit.press("escape")
    assert bench.engine.call(Sessions())
    cockpit.command("delete")
    cockpit.decide("y")
    cockpit.sees("Force-delete")
    cockpit.decide("y")
    cockpit.sees("no sessions yet")


def test_two_sessions_on_one_file_are_both_marked(bench):
    for title in ("one", "two"):
        bench.start(script({"write": "shared.txt", "text": title, "ask": False}), title)
        until(lambda title=title: bench.session(title).last_turn)
    cockpit = bench.cockpit()
    cockpit.sees(re.compile(r"✓ one.*overlaps.*✓ two.*overlaps", re.DOTALL), without="conflict")
    (bench.lab.project / "shared.txt").unlink()


def test_a_key_lists_a_turns_files_and_undoes_it_and_then_the_undo(bench):
    bench.start(script({"run": "echo 1 >one.txt; echo 2 >two.txt", "ask": False}), worktree=True)
    cockpit = bench.cockpit((80, 24))
    cockpit.sees("2 files changed in turn 1")
    folder = Path(bench.session("task").cwd)
    (folder / "two.txt").write_text("the user's\n")
    cockpit.press("U")
    cockpit.sees("Undo turn 1 of coder / task?", "remove   one.txt", "two.txt: it has been changed")
    cockpit.decide("y")
    cockpit.sees("Undid turn 1 in 1 file, and left 1.")
    assert not (folder / "one.txt").exists()
    cockpit.press("U")
    cockpit.sees("Bring back turn 1", "recreate one.txt")
    cockpit.decide("y")
    cockpit.sees("Brought back turn 1")
    assert (folder / "one.txt").read_text() == "1\n"


def test_a_failing_hooks_output_is_shown(bench):
    bench.start(script({"write": "draft.txt", "ask": False}), worktree=True)
    hook = write_program(
        bench.lab.project / ".git/hooks/pre-commit", "echo '[/x] is wrong'; exit 1"
    )
    try:
        cockpit = bench.cockpit((80, 24))
        cockpit.sees("END-OF-TURN-1")
        cockpit.command("merge")
        cockpit.press("enter", "enter")
        cockpit.sees("It has not landed", "[/x] is wrong")
    finally:
        hook.unlink()
