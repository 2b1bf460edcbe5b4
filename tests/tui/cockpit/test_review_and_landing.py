import re
from pathlib import Path

import pytest

from cockpit_core.model.commands import Open, Queue, Wait
from cockpit_core.model.tasks import Terms
from tests.support.lab import script, until
from tests.support.scripted import write_program
from tests.support.terminal import ENTER
from tests.tasks.conftest import Shop, write
from tests.tui.driven import Cockpit

OLD = "".join(f"line {number}\n" for number in range(1, 41))
NEW = OLD.replace("line 5\n", "five\n").replace("line 30\n", "thirty\nand more\n")


@pytest.fixture
def shop(lab, short_pauses):
    (lab.project / "a.txt").write_text(OLD)
    return Shop(lab)


@pytest.fixture
def work(shop):
    result = shop.task(write("a.txt", NEW), write("b.txt"), flags=("--title", "edit"))
    return Path(result["worktree"]["path"])


@pytest.mark.parametrize("size", [(80, 24), (200, 40)])
def test_comments_outlive_the_cockpit_and_go_to_the_agent_as_one_prompt(shop, work, size):
    with Cockpit(shop.lab, size) as cockpit:
        cockpit.sees("unmerged")
        cockpit.press("v")
        cockpit.sees("2 files", "line 5", "five")
        cockpit.press("v", "j", "j", "c")
        cockpit.type("Why [b]this?")
        cockpit.press("enter", "n", "C")
        cockpit.type("Left unfinished")
        until(
            lambda: any(
                "unfinished" in p.read_text()
                for p in shop.lab.home.glob("checkpoints/*/sessions/*/review")
            )
        )
    with Cockpit(shop.lab, size) as cockpit:
        cockpit.sees("unmerged")
        cockpit.press("v")
        cockpit.sees("2 comments to send", "Why [b]this?")
        cockpit.press("S", "enter")
        cockpit.sees("Sent 2 comments")
    prompt = until(lambda: shop.coder.prompts()[1:])[0]
    assert re.search(
        r"a\.txt:5-\d\n\n```diff\n-line 5\n\+five\n line 6\n.*Why \[b]this\?", prompt, re.S
    )
    assert "b.txt\n\nLeft unfinished" in prompt


def test_a_hunk_or_a_file_is_discarded_and_brought_back(shop, work):
    with Cockpit(shop.lab, (120, 40)) as cockpit:
        cockpit.sees("unmerged")
        cockpit.press("v", "G", "d")
        cockpit.sees("Discarded a.txt:", without="thirty")
        assert (work / "a.txt").read_text() == OLD.replace("line 5\n", "five\n")
        cockpit.press("n", "D")
        cockpit.sees("Discarded b.txt")
        assert not (work / "b.txt").exists()
        cockpit.press("u", "u")
        cockpit.sees("Brought back the changes to a.txt")
    assert (work / "a.txt").read_text() == NEW and (work / "b.txt").exists()


def test_it_shows_one_turn_or_what_is_new_and_remembers_what_was_viewed(shop, work):
    with Cockpit(shop.lab, (120, 40)) as cockpit:
        cockpit.sees("unmerged")
        cockpit.press("v", "space", "escape")
        cockpit.sees("Sessions", without="Review ·")
        shop.run("prompt", "edit", script(write("c.txt", "later\n")))
        cockpit.press("v")
        cockpit.sees("3 files", "1 viewed", "1 new since your last look")
        cockpit.press("t", "j", "enter")
        cockpit.sees("new since your last look · 1 file", "later")
        cockpit.press("t", "G", "enter")
        cockpit.sees("turn 1 · 2 files", without="c.txt")


def test_the_editor_opens_at_the_line_and_a_shell_in_the_directory(shop, work):
    said = shop.lab.root / "said"
    program = write_program(shop.lab.root / "program", f'echo "$PWD $COCKPIT_PORT $*" >{said}')
    terminal = shop.lab.terminal(env={"EDITOR": program, "SHELL": program})
    terminal.wait_for("unmerged")
    terminal.send("!")
    assert re.fullmatch(
        rf"{re.escape(str(work))} \d+ \n", until(lambda: said.exists() and said.read_text())
    )
    terminal.wait_for("v review")
    terminal.send("v")
    terminal.wait_for("all changes")
    terminal.send("e")
    terminal.wait_until(lambda: said.read_text().endswith(f"+5 {work}/a.txt\n"))
    terminal.send(ENTER)


def test_one_dialog_squashes_with_an_edited_message_and_clears_the_worktree(shop, work):
    with Cockpit(shop.lab, (80, 24)) as cockpit:
        cockpit.sees("unmerged")
        cockpit.press("L")
        cockpit.sees("2 files  +4 -2", "merges cleanly into main", "no check and no reviewer")
        cockpit.press("j", "enter")
        cockpit.type(", really")
        cockpit.press("enter")
        cockpit.sees("Merged 2 files", "remove its worktree?")
        cockpit.decide("y")
        cockpit.sees("The worktree is removed", without="unmerged")
    assert shop.lab.git("log", "-1", "--format=%s") == "coder: edit, really\n" and not work.exists()


def test_on_a_conflict_enter_asks_the_agent_to_resolve_it(shop, work):
    (shop.lab.project / "a.txt").write_text(OLD.replace("line 5\n", "mine\n"))
    shop.lab.git("commit", "-am", "Mine")
    with Cockpit(shop.lab, (80, 24)) as cockpit:
        cockpit.sees("+4 −2 conflicts")
        cockpit.press("L")
        cockpit.sees("conflicts with main in a.txt")
        cockpit.press("enter")
        assert "git merge main" in until(lambda: shop.coder.prompts()[1:])[0]


def test_enter_lands_nothing_that_has_failed_its_check(shop):
    runs = shop.lab.root / "runs"
    shop.task(write("b.txt"), flags=("--check", f"echo >>{runs}; false", "--rounds", "1"), code=1)
    with Cockpit(shop.lab, (80, 24)) as cockpit:
        cockpit.sees("check failed")
        cockpit.press("L")
        cockpit.sees("Check it now", "Merge anyway")
        cockpit.press("enter")
        until(lambda: runs.read_text() == "\n\n")
    assert not (shop.lab.project / "b.txt").exists()


def test_a_race_from_the_dialog_brings_ignored_files_and_is_compared_and_kept(shop):
    lab = shop.lab
    (lab.project / ".git/info/exclude").write_text(".env\n")
    (lab.project / ".env").write_text("KEY=1")
    shop.agent("rival", ["", write("r.txt", "rival's\n"), {"say": "Mine is best."}])
    with Cockpit(lab, (120, 40)) as cockpit:
        cockpit.sees("Press c")
        cockpit.press("c", "space", "j", "space", "enter", "enter", "enter")
        cockpit.type("say Mine is plain.")
        cockpit.press("enter")
        cockpit.sees("lacks these ignored files", "[x] .env")
        cockpit.press("enter", "j", "enter")
        cockpit.sees("They race")
        assert all(Path(row["cwd"], ".env").exists() for row in shop.settled())
        cockpit.press("=")
        cockpit.sees("Mine is plain.", "Mine is best.", "+1 −0")
        cockpit.press("j", "enter")
        cockpit.sees("rival's")
        cockpit.press("escape", "K")
        cockpit.sees("Keep rival")
        cockpit.decide("y")
        cockpit.sees("Kept rival")
    assert [row["subagent"] for row in shop.rows()] == ["rival"]
    assert ".env" in (lab.home / "config.toml").read_text()


def test_a_list_is_queued_and_reordered_and_the_digest_greets_the_operator(shop):
    lab = shop.lab
    coder = shop.agent("coder", ["task", {"gate": "go"}, write("b.txt"), {"say": "It is done."}])
    lab.configure("[limits]\nworking = 1")
    with Cockpit(lab, (120, 40)) as cockpit:
        cockpit.sees("Press c")
        cockpit.press("Q", "enter", "enter")
        cockpit.paste("- task a\n- task b\n- task c")
        cockpit.press("enter")
        cockpit.sees("Queued 3 tasks", "1 working · 2 waiting")
        cockpit.press("G", "<")
        cockpit.sees(re.compile("○ task c.*○ task b", re.S))
    client = lab.client()
    client.call(Queue(Open("coder", ".", terms=Terms(check="false", rounds=1)), ("task d",)))
    coder.release()
    while client.call(Wait()).session:
        pass
    assert coder.prompts() == ["task a", "task c", "task b", "task d"]
    with Cockpit(lab, (80, 24)) as cockpit:
        cockpit.sees(re.compile("Needs you · 1.*task d.*check failed.*Ready to land · 3", re.S))


def test_a_key_regroups_and_the_filter_knows_the_project(shop, work):
    other = shop.lab.repository(shop.lab.root / "billing")
    shop.run("run", "coder", "-C", other, "--title", "elsewhere", "say hi")
    with Cockpit(shop.lab, (120, 40)) as cockpit:
        cockpit.sees("billing:main")
        cockpit.press("B")
        cockpit.sees("Sessions by project", "▾ billing", "▾ project")
        cockpit.press("F")
        cockpit.type("billing")
        cockpit.sees("▾ billing", without="▾ project")
