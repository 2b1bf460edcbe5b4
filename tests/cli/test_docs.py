"""The examples in docs/cli.md and docs/teamwork.md, run as they are written."""

import re
from pathlib import Path

from cockpit_cli.main import SECTIONS
from cockpit_core.model.commands import Sessions
from tests.support.scripted import write_program

DOCS = Path(__file__).parents[2] / "docs"


def block(page, language):
    return re.search(rf"```{language}\n(.*?)```", (DOCS / page).read_text(), re.DOTALL)[1]


def test_the_table_of_commands_is_the_one_in_the_help():
    page = (DOCS / "cli.md").read_text()
    for job, entries in SECTIONS.items():
        assert f"| {job} | {', '.join(f'`{entry.name}`' for entry in entries)} |" in page


def test_the_first_examples_run(desk, tmp_path):
    repository = desk.lab.repository(tmp_path / "app")
    (repository / "README.md").write_text("# Edited\n")
    desk.lab.scripted("claude", variant={"marker": False})
    builds = ["add rate limiting", [{"write": "api.py", "ask": False}]]
    desk.lab.scripted("codex", variant={"on": [builds]})
    commands = re.sub(r"^\$ ", "", block("cli.md", "console"), flags=re.MULTILINE)
    done = desk.lab.execute("sh", "-ec", commands, cwd=repository, timeout=150)
    assert done.returncode == 0, done.stderr
    assert "+# Edited" in (repository / "review.md").read_text()
    assert (repository / "api.py").exists()
    assert "now add tests" in (repository / "rate-limit.html").read_text()


def test_the_review_loop_sends_findings_back_until_both_pass_and_then_merges(desk, tmp_path):
    lab = desk.lab
    repository = lab.repository(tmp_path / "my äpp")
    builds = {"write": "api.py", "text": "limit = None\n", "ask": False}
    fixes = {"write": "api.py", "text": "limit = 100\n", "ask": False}
    coder = lab.scripted("coder", variant={"on": [["no limit is set", [fixes]], ["", [builds]]]})
    finding = [r"\+limit = None", [{"say": "api.py: no limit is set\nVERDICT: FAIL"}]]
    passing = ["", [{"say": "Fine.\nVERDICT: PASS"}]]
    reviewer = lab.scripted("reviewer", variant={"on": [finding, passing], "marker": False})
    security = lab.scripted("security", variant={"on": [passing], "marker": False})
    write_program(lab.bin / "make", "test -e api.py")
    loop = write_program(tmp_path / "review-loop", block("teamwork.md", "sh"))

    done = lab.execute(loop, cwd=repository, timeout=170)

    assert done.returncode == 0, done.stderr
    assert (repository / "api.py").read_text() == "limit = 100\n"
    assert lab.git("status", "--porcelain", cwd=repository) == ""
    assert "no limit is set" in coder.prompts()[-1]
    assert "+limit = 100" in reviewer.prompts()[-1] and len(security.prompts()) == 2
    reviews = [each for each in desk.call(Sessions()) if each.reviewing]
    assert [each.state for each in reviews] == ["CLOSED"] * 4
