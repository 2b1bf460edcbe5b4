"""Real sessions are cleared, forked and adopted, and go to the vendor's own program and back."""

import json
import re
from pathlib import Path

import pytest

from cockpit_core.model.commands import GetStatus, History
from cockpit_core.model.items import Kind
from tests.real.conversation import PATIENCE
from tests.real.vendors import VENDORS, script
from tests.support.terminal import ENTER

FRUIT = ("APPLE", "PEAR", "PLUM", "QUINCE")
# What each program shows once it has resumed, and the command that ends it.
# An input box is no such sign: it can come before the history.
INTERFACES = {
    "claude": ("First reply.", "/exit"),
    "codex": ("Thread forked from", "/quit"),
    "grok": ("First reply.", "/quit"),
    "opencode": ("First reply.", "/exit"),
    "pi": ("First reply.", "/quit"),
    "gemini": ("First reply.", "/quit"),
    "copilot": ("First reply.", "/exit"),
    "qwen": ("First reply.", "/quit"),
}


def run(real, *arguments):
    done = real.run(*arguments, timeout=PATIENCE)
    assert done.returncode == 0, done.stderr
    return done.stdout.strip()


def remembered(real, session, text="Go on."):
    """What the model is shown with a further prompt."""
    run(real, "prompt", session, text)
    shown = next(turn for turn in reversed(real.model.turns()) if text in turn)
    return [fruit for fruit in FRUIT if fruit in shown]


def said(real, session):
    kinds = (Kind.PROMPT, Kind.USER_MESSAGE, Kind.MESSAGE)
    return [item.text.strip() for item in real.client().call(History(session, kinds=kinds)).items]


def enter(terminal, line):
    """These programs take an Enter that comes with the text for part of a paste."""
    terminal.paste(line)
    terminal.wait_for(line)
    terminal.send(ENTER)


def insist(terminal, is_taken):
    """For a program that drops an Enter which comes while it starts, or soon after a paste."""
    for _ in range(PATIENCE):
        terminal.pump(1)
        if is_taken():
            return
        terminal.send(ENTER)
    raise TimeoutError(terminal.text())


def quit_gemini(terminal, command):
    """Enter runs the first entry of its menu, which lags behind the line.

    It also takes an Enter soon after a paste for part of it, so the command is typed.
    """
    terminal.send(command)
    terminal.wait_for(re.compile(rf"> {command}\b.*\n[^\w]*quit +Exit the cli"), PATIENCE)
    terminal.settle()
    terminal.send(ENTER)


def have_used_claude(real):
    """Its first start on a terminal needs the network."""
    state = {
        "hasCompletedOnboarding": True,
        "customApiKeyResponses": {"approved": [real.env["ANTHROPIC_API_KEY"]]},
        "projects": {str(real.project): {"hasTrustDialogAccepted": True}},
    }
    real.save(".claude.json", json.dumps(state))


@pytest.mark.parametrize(
    ("adapter", "sandbox"),
    [*((name, True) for name in INTERFACES), ("claude", False), ("codex", False)],
)
def test_a_fork_goes_to_the_vendors_program_and_comes_back(real, adapter, sandbox):
    real.repository()
    have_used_claude(real)
    vendor = real.subagent("coder", adapter, approvals="auto", sandbox=sandbox)
    work = script(vendor.shell("echo APPLE >fruit.txt"), "First reply.")
    run(real, "run", "coder", "--worktree", "--title", "first", work)
    forked = real.run("fork", "first", timeout=PATIENCE)
    assert forked.returncode == 0 and "cannot copy" not in forked.stderr, forked.stderr
    fork = forked.stdout.strip()
    assert Path(run(real, "path", fork), "fruit.txt").read_text() == "APPLE\n"
    assert remembered(real, "first", "PEAR") == ["APPLE", "PEAR"]
    run(real, "delete", "--force", "first")

    ready, quit_command = INTERFACES[adapter]
    real.model.unscripted = "Second reply."
    terminal = real.terminal("resume", fork, rows=50)
    if adapter == "codex" and not sandbox:
        terminal.wait_for("Trust and continue", PATIENCE)
        terminal.settle()
        terminal.send(ENTER)
    if adapter == "copilot":
        terminal.wait_for("Do you trust", PATIENCE)
        insist(terminal, lambda: "Do you trust" not in terminal.text())
    terminal.wait_for(ready, PATIENCE)
    enter(terminal, "Think of a PLUM")
    if adapter == "gemini":
        insist(terminal, lambda: "PLUM" in real.model.turns()[-1])
    terminal.wait_for("Second reply.", PATIENCE)
    assert "own program" in real.run("prompt", fork, "QUINCE").stderr
    terminal.settle()
    if adapter == "gemini":
        quit_gemini(terminal, quit_command)
    else:
        enter(terminal, quit_command)
    assert terminal.wait_exit(PATIENCE) == 0, terminal.text()

    assert said(real, fork) == [work, "First reply.", "Think of a PLUM", "Second reply."]
    assert remembered(real, fork) == ["APPLE", "PLUM"]
    assert real.client().call(GetStatus(fork)).summary.guard.startswith("sandboxed") == sandbox
    if sandbox:
        real.subagent("coder", adapter, approvals="auto", sandbox=False)
        assert remembered(real, fork, "And outside.") == ["APPLE", "PLUM"]
    assert "Traceback" not in real.engine_log()


@pytest.mark.parametrize("adapter", VENDORS)
def test_a_cleared_session_is_revived_without_what_it_cleared_and_can_be_adopted(real, adapter):
    real.subagent("coder", adapter)
    run(real, "run", "coder", "--title", "first", "APPLE")
    for text in ("/clear", "PEAR"):
        run(real, "prompt", "first", text)
    run(real, "close", "first")
    assert remembered(real, "first") == ["PEAR"]

    real.stop_engine()
    for path in real.home.glob("*.db*"):
        path.unlink()
    outside = json.loads(run(real, "adopt", "coder", "--json"))
    assert len(outside["conversations"]) == 2, outside
    adopted = run(real, "adopt", "coder", outside["conversations"][1]["id"])
    assert said(real, adopted) == ["APPLE", "ok"]
    assert remembered(real, adopted, "Again.") == ["APPLE"]


@pytest.mark.parametrize("adapter", ["claude", "codex", "gemini"])  # the last has no other way in
def test_an_added_folder_is_written_from_the_sandbox_and_its_secrets_are_not_read(real, adapter):
    library = real.repository(real.user_home / "library")
    (library / ".env").write_text("KEY=QUINCE")
    vendor = real.subagent("coder", adapter, approvals="auto")
    steps = [vendor.write(str(library / "new.txt"), "new")]
    if adapter == "claude":
        steps.append({"tool": "Read", "input": {"file_path": str(library / ".env")}})
    real.run("run", "coder", "--add-dir", library, script(*steps, "Done."), timeout=PATIENCE)
    assert (library / "new.txt").read_text() == "new\n"
    assert not any("QUINCE" in turn for turn in real.model.turns())
