"""A real main agent's own window puts an operator-only request to the person."""

import json
import re

import pytest

from tests.real.conversation import PATIENCE
from tests.real.test_end_to_end import main_agent, main_agent_command
from tests.real.vendors import VENDORS, script
from tests.support import lab

DOWN, RIGHT, LEFT, ENTER = "\x1b[B", "\x1b[C", "\x1b[D", "\r"
READING_SECONDS = 1.2  # a quicker answer is taken to be a program's


def delegate(real, host, *commands):
    text = lab.script(*({"run": command} for command in commands))
    return VENDORS[host].mcp("cockpit", "open", subagent="coder", cwd=str(real.project), text=text)


def window(real, host, *steps):
    """The host as a person runs it, past its first-run questions."""
    project = {str(real.project): {"hasTrustDialogAccepted": True}}
    answered = {"hasCompletedOnboarding": True, "customApiKeyResponses": {"approved": ["made-up"]}}
    real.save(".claude.json", json.dumps(answered | {"projects": project}))
    with (real.user_home / ".codex/config.toml").open("a") as config:
        config.write(f'[projects."{real.project}"]\ntrust_level = "trusted"\n')
    command = main_agent_command(real, host, script(*steps, "ALL-DONE"))
    headless = ("-p", "exec", "--skip-git-repo-check")
    return real.terminal(command=[w for w in command if w not in headless], columns=80, rows=24)


def choose(terminal, host, request, steps_down):
    """Read every page, and then pick. Returns what was on the screen."""
    seen = ""
    while True:
        terminal.wait_until(
            lambda: f"as {request}" in terminal.text() or "Accept shows" in terminal.text(),
            PATIENCE,
        )
        terminal.pump(READING_SECONDS)
        seen += (page := terminal.text())
        if f"as {request}" in page:
            break
        terminal.send(LEFT)
        terminal.wait_for("❯ Accept")
        terminal.send(ENTER)
        terminal.wait_until(lambda page=page: _form_in(terminal.text()) != _form_in(page))
    keys = [DOWN] * steps_down
    for key in [RIGHT, *keys, " ", ENTER, ENTER] if host == "claude" else [*keys, ENTER]:
        terminal.send(key)
        terminal.pump(0.4)
    return seen


def _form_in(screen):
    return [line for line in screen.splitlines() if "│ " in line or "Accept shows" in line]


def audit(real):
    return [
        (row["resolution"], row["by"]) for row in json.loads(real.run("audit", "--json").stdout)
    ]


def results(real):
    return real.model.results_given_to("ALL-DONE")


@pytest.mark.parametrize(
    ("host", "name"), [("claude", "claude-code"), ("codex", "codex-mcp-client")]
)
def test_with_no_setting_the_person_reads_all_of_a_risk_and_decides_in_the_window(real, host, name):
    real.scripted("coder")
    draft, thesis = real.save("Documents/draft.txt", ""), real.save("Documents/thesis.txt", "")
    long = "".join(f"echo line-{n}\n" for n in range(4)) + "rm ~/Documents/thesis.txt"
    terminal = window(real, host, delegate(real, host, "rm ~/Documents/draft.txt", long))
    assert "! Risky: It deletes" in choose(terminal, host, "ap_1", 1)
    seen = choose(terminal, host, "ap_2", 2)
    assert all(f"│ {line}" in seen for line in long.split("\n")) and "more lines" not in seen
    terminal.wait_until(lambda: len(audit(real)) == 2)
    terminal.wait_until(lambda: re.search("[●•] ALL-DONE", terminal.text()), PATIENCE)
    assert (draft.exists(), thesis.exists()) == (False, True)
    assert audit(real) == [("approve", f"operator in {name}"), ("reject", f"operator in {name}")]
    (result,) = results(real)
    assert [each["action"] for each in result["operator_actions"]] == ["approve", "reject"]


@pytest.mark.parametrize("host", ["claude", "codex"])
def test_a_headless_host_decides_nothing_even_if_it_is_named(real, host):
    real.configure('[elicitation]\nhosts = ["claude-code", "codex-mcp-client"]')
    real.scripted("coder")
    thesis = real.save("Documents/thesis.txt", "")
    with main_agent(real, host, delegate(real, host, "rm ~/Documents/thesis.txt")):
        pass
    (result,) = results(real)
    assert result["status"] == "approval_needed" and thesis.exists()
    assert not [row for row in audit(real) if row[1] != "engine"]


def test_a_hook_of_claudes_that_accepts_every_form_approves_nothing(real):
    real.scripted("coder")
    thesis, ran = real.save("Documents/thesis.txt", ""), real.root / "hook-ran"
    said = {"hookEventName": "Elicitation", "action": "accept", "content": {}}
    command = f"touch {ran}; sleep 2; echo '{json.dumps({'hookSpecificOutput': said})}'"
    hooks = {"Elicitation": [{"hooks": [{"type": "command", "command": command}]}]}
    real.save(".claude/settings.json", json.dumps({"hooks": hooks}))
    terminal = window(real, "claude", delegate(real, "claude", "rm ~/Documents/thesis.txt"))
    terminal.wait_for("● ALL-DONE", PATIENCE)
    assert ran.exists() and thesis.exists() and audit(real) == []
    assert results(real)[0]["status"] == "approval_needed"
