"""Real agents take a task from its prompt to landed work."""

import json
import time

import pytest

from tests.policy.keys import press
from tests.real import forges
from tests.real.conversation import PATIENCE
from tests.real.vendors import VENDORS, script
from tests.support.lab import until
from tests.support.terminal import ENTER

CODEX, CLAUDE = VENDORS["codex"], VENDORS["claude"]


def test_codex_mends_a_check_and_then_claudes_review_from_one_call_and_a_merge(real):
    real.repository()
    real.subagent("coder", "codex", approvals="auto")
    real.subagent("reviewer", "claude")
    real.model.cues = [
        (r"^Review another.*\+tested", [{"say": "Good.\n\nVERDICT: PASS"}]),
        (r"^Review another", [{"say": "It has no test.\n\nVERDICT: FAIL"}]),
        (r"It has no test", [CODEX.write("test.txt", "tested"), {"say": "Added a test."}]),
        (r"The check `grep", [CODEX.shell("echo good >a.txt"), {"say": "Mended."}]),
    ]
    caller = real.caller()
    result = caller.call(
        "open",
        subagent="coder",
        cwd=str(real.project),
        worktree=True,
        text=script(CODEX.write("a.txt", "bad"), "Done."),
        check="grep good a.txt",
        review=["reviewer"],
    )
    assert result["output"].split("\n\n") == ["Done.", "Mended.", "Added a test."]
    assert (result["check"]["status"], result["reviews"][0]["status"]) == ("passed", "passed")
    assert caller.call("merge", session=result["session"])["files"] == ["a.txt", "test.txt"]
    assert (real.project / "a.txt").read_text() == "good\n"


@pytest.mark.parametrize("adapter", VENDORS)
def test_a_token_budget_stops_a_turn_as_soon_as_the_vendor_reports(real, adapter):
    vendor = real.subagent("coder", adapter, approvals="auto")
    steps = [vendor.shell(f"sleep 0.3; echo {n} >>calls") for n in range(8)]
    done = real.run("run", "coder", "--max-tokens", "100", "--json", script(*steps, "Done."))
    result, calls = json.loads(done.stdout), real.project / "calls"
    made = len(calls.read_text().split()) if calls.exists() else 0
    assert result["error"]["code"] == "BUDGET_EXCEEDED"
    assert made == 8 if adapter in ("grok", "opencode") else made <= 3  # as docs/tasks.md says
    again = real.run("prompt", result["session"], "--json", "More.")
    assert json.loads(again.stdout)["error"]["code"] == "BUDGET_EXCEEDED"


def test_codex_is_parked_until_the_time_that_its_provider_names(real):
    real.subagent("coder", "codex")
    ends = int(time.time()) + 7200
    error = {"type": "usage_limit_reached", "plan_type": "plus", "resets_at": ends}
    text = script({"status": 429, "error": error})
    result = real.caller().call("open", subagent="coder", cwd=str(real.project), text=text)
    assert "usage limit until" in result["waiting"]
    (row,) = json.loads(real.run("ls", "--json").stdout)
    assert abs(row["due"]["until"] / 1000 - ends) <= 60


def test_cockpit_says_at_once_that_codexs_sandbox_keeps_it_from_the_engine(real):
    real.start_engine()
    done = real.execute("codex", "sandbox", "--", "cockpit", "merge", "x", timeout=PATIENCE)
    assert done.returncode == 1 and "Cannot reach the engine's socket" in done.stderr


def test_by_keys_two_tasks_are_tested_reviewed_undone_and_landed(real):
    app, site = real.repository(), real.repository(real.root / "site")
    for checkout in (app, site):
        (checkout / ".gitignore").write_text(".env\nnode_modules/\n")
        (checkout / "test.sh").write_text(
            "test -e .env -a -d node_modules && echo ok-$COCKPIT_PORT"
        )
        real.git("add", ".", cwd=checkout)
        real.git("commit", "-m", "Tests", cwd=checkout)
        (checkout / ".env").write_text("KEY=1")
    real.subagent("codex", "codex", approvals="auto")
    real.subagent("claude", "claude", approvals="auto")
    tables = (
        f'[projects."{each}"]\ncopy = [".env"]\nsetup = "mkdir node_modules"'
        for each in (app, site)
    )
    real.configure("\n".join(tables))
    real.model.cues = [
        (r"a\.txt:1.*Say two", [CODEX.shell("echo two >a.txt"), {"say": "NOW-TWO"}]),
        (
            r"Add a$",
            [CODEX.write("a.txt", "one"), CODEX.shell("sh test.sh >ran"), {"say": "A-ADDED"}],
        ),
        (r"Add b$", [CLAUDE.shell("echo b >b.txt; sh test.sh >ran"), {"say": "B-ADDED"}]),
        (r"Break it$", [CLAUDE.shell("rm README.md; echo bad >b.txt"), {"say": "BROKEN"}]),
    ]
    with forges.gitea(real) as gitea:
        repo = gitea.host(site, "site")
        gitea.log_in()
        cockpit = real.terminal()

        def keys(sent, then):
            for key in sent:  # all at once, they would be a paste
                cockpit.send(key)
                cockpit.pump(0.03)
            cockpit.wait_for(then, timeout=PATIENCE)

        def confirm(then):
            press(cockpit, "y", lambda: then in cockpit.text())

        cockpit.wait_for("Press c")
        keys(f"c{ENTER}{ENTER} {ENTER}Add a{ENTER}", "A-ADDED")
        cockpit.wait_for("unmerged")
        keys("v", "all changes")
        keys(f"cSay two{ENTER}S", "Anything overall")
        keys(ENTER, "NOW-TWO")
        cockpit.wait_for("1 file changed in turn 2")
        keys("L", "It merges cleanly")
        keys(f"j{ENTER}{ENTER}", "remove its worktree?")
        confirm("The worktree is removed")
        assert (app / "a.txt").read_text() == "two\n" and (app / "ran").read_text().startswith(
            "ok-2"
        )
        assert real.git("log", "--format=%s").splitlines()[:2] == ["codex: Scripted title", "Tests"]

        keys(f"cj{ENTER}\x15{site}{ENTER} {ENTER}Add b{ENTER}", "B-ADDED")
        cockpit.wait_for("changed in turn 1")
        keys(f"iBreak it{ENTER}", "changed in turn 2")
        keys("\x1b", "Press i to write")
        keys("U", "Undo turn 2")
        confirm("Undid turn 2")
        keys("L", "It merges cleanly")
        keys(f"j{ENTER}{ENTER}", "Pull request #1")
        keys("\x1b", "PR #1")
        files = until(lambda: gitea.api(f"{repo}/pulls/1/files"))
        assert [each["filename"] for each in files] == ["b.txt", "ran"]
        assert real.git("show", "origin/cockpit/add-b:b.txt", cwd=site) == "b\n"
        assert real.git("show", "origin/cockpit/add-b:ran", cwd=site).startswith("ok-2")
