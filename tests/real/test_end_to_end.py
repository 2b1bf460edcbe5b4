"""A real main agent delegates to a real subagent, and a person decides in the real cockpit."""

import json
import subprocess
import tempfile
from contextlib import contextmanager

import pytest

from cockpit_core.config.starter import STARTER
from tests.real.conversation import PATIENCE
from tests.real.vendors import VENDORS, call, script
from tests.support.lab import RELAY, until

GUARD_SECONDS = 1  # a deciding key counts only once the request has been on screen for a while


def main_agent_command(real, host, prompt):
    if host == "claude":
        servers = json.dumps({"mcpServers": {"cockpit": {"command": str(RELAY)}}})
        flags = ["--permission-mode", "default", "--allowedTools", "mcp__cockpit,Bash"]
        return ["claude", "-p", prompt, "--strict-mcp-config", "--mcp-config", servers, *flags]
    # Codex gives a server only the variables that are named.
    passed = [name for name in real.env if name not in ("HOME", "PATH")]
    server = {
        "command": str(RELAY),
        "required": True,
        "default_tools_approval_mode": "approve",
        "env_vars": passed,
        "tool_timeout_sec": PATIENCE,
    }
    flags = [f"--config=mcp_servers.cockpit.{k}={json.dumps(v)}" for k, v in server.items()]
    return ["codex", "exec", "--skip-git-repo-check", *flags, prompt]


@contextmanager
def main_agent(real, host, *steps):
    """Run it for the length of the block, and then to its last words."""
    with (
        tempfile.TemporaryFile("w+") as output,
        subprocess.Popen(
            main_agent_command(real, host, script(*steps, "ALL-DONE")),
            stdin=subprocess.DEVNULL,
            stdout=output,
            stderr=output,
            env=real.env,
            cwd=real.project,
            start_new_session=True,
        ) as process,
    ):
        try:
            yield process
            follow(real.model, lambda: process.poll() is not None)
        finally:
            process.terminate()
        output.seek(0)
        printed = output.read()
    assert process.returncode == 0 and printed.split()[-1] == "ALL-DONE", printed


def follow(model, is_done):
    """The time limit is on each step, since on busy cores a whole script can take any time."""
    calls = 0

    def has_moved():
        return len(model.requests) > calls or is_done()

    while not is_done():
        calls = len(model.requests)
        until(has_moved, PATIENCE)


def decide(cockpit, shown, key):
    cockpit.wait_for("a approve", timeout=PATIENCE)
    cockpit.wait_for(shown)
    cockpit.pump(GUARD_SECONDS)
    cockpit.send(key)
    cockpit.wait_gone("a approve")


@pytest.mark.parametrize(("host", "adapter"), [("claude", "codex"), ("codex", "claude")])
def test_a_key_in_the_cockpit_approves_one_command_and_rejects_another(real, host, adapter):
    vendor = real.subagent("coder", adapter, approver="operator")

    def delegate(*steps):
        arguments = {"subagent": "coder", "cwd": str(real.project), "text": script(*steps)}
        return VENDORS[host].mcp("cockpit", "open", **arguments)

    cockpit = real.terminal()
    cockpit.wait_for("? help")
    steps = (
        delegate(vendor.shell("touch approved"), "MADE-MARK"),
        delegate(vendor.shell("touch rejected"), "Not made."),
    )
    with main_agent(real, host, *steps):
        cockpit.wait_for("a approve", timeout=PATIENCE)
        assert list(real.project.iterdir()) == []
        decide(cockpit, "touch approved", "a")
        decide(cockpit, "touch rejected", "r")

    assert [path.name for path in real.project.iterdir()] == ["approved"]
    first, second = real.model.results_given_to("ALL-DONE")
    assert (first["outcome"], first["output"]) == ("done", "MADE-MARK")
    assert second["operator_actions"][0]["action"] == "reject"
    audit = json.loads(real.run("audit", "--json").stdout)
    decided = sorted((row["resolution"], row["decider"]) for row in audit)
    assert decided == [("approve", "operator"), ("reject", "operator")]


def test_with_the_starter_config_a_main_agent_delegates_and_a_risk_waits_for_the_person(real):
    thesis = real.save("Documents/thesis.txt", "Years of work")
    codex, mcp = VENDORS["codex"], VENDORS["claude"].mcp
    plan = call("update_plan", plan=[{"step": "PLAN-MARK", "status": "in_progress"}])
    steps = plan, codex.write("note.txt", "hello"), codex.shell("rm ~/Documents/thesis.txt")
    text = script(*steps, "TIDIED")
    delegating = (
        mcp("cockpit", "open", subagent="codex", cwd=str(real.project), text=text),
        mcp("cockpit", "approve", session="$0.session", approval_id="$0.approval.approval_id")
        | {"gate": "ordinary"},
        mcp("cockpit", "approve", session="$0.session", approval_id="$1.approval.approval_id"),
        mcp("cockpit", "wait", timeout=PATIENCE) | {"gate": "refused"},
    )

    def reach(gate):
        follow(real.model, lambda: gate in real.model.reached or process.poll() is not None)

    cockpit = real.terminal()
    cockpit.wait_for("? help")
    with main_agent(real, "claude", *delegating) as process:
        reach("ordinary")
        cockpit.wait_for("Plan 0/1")
        cockpit.wait_for("● PLAN-MARK")
        cockpit.wait_for("a approve")
        assert list(real.project.iterdir()) == []
        real.model.release("ordinary")

        reach("refused")
        assert (real.project / "note.txt").read_text() == "hello\n"
        assert real.model.results_given_to("ALL-DONE")[-1]["code"] == "FORBIDDEN"
        (waiting,) = json.loads(real.run("pending", "--json").stdout)
        assert "FORBIDDEN" in real.run("approve", waiting["id"], "--json").stdout
        real.model.release("refused")
        cockpit.wait_for("only you can approve")
        cockpit.wait_for(waiting["risks"][0][:40])
        assert thesis.exists()
        decide(cockpit, "rm ~/Documents/thesis.txt", "a")

    assert not thesis.exists()
    assert real.model.results_given_to("ALL-DONE")[-1]["output"] == "TIDIED"
    audit = json.loads(real.run("audit", "--json").stdout)
    assert sorted(row["decider"] for row in audit) == ["caller", "operator"]
    assert (real.home / "config.toml").read_text() == STARTER


def test_a_main_agent_runs_a_coder_two_reviewers_a_fix_and_a_merge(real):
    real.repository()
    coder = real.subagent("coder", "codex", approvals="auto", worktree=True)
    first = real.subagent("first", "opencode", approvals="read-only")
    second = real.subagent("second", "pi", approvals="read-only")
    mcp = VENDORS["claude"].mcp

    def review(name, vendor, verdict):
        text = script(vendor.shell("cat limit.py"), vendor.shell("touch scribble"), verdict)
        return mcp("cockpit", "open", subagent=name, cwd="$0.worktree.path", text=text, wait=False)

    writing = script(coder.write("limit.py", "LIMIT = -1"), "Written.")
    fixing = script(coder.shell("echo 'LIMIT = 10' > limit.py"), "Fixed.")
    steps = (
        mcp("cockpit", "open", subagent="coder", cwd=str(real.project), text=writing),
        review("first", first, "The limit is negative."),
        review("second", second, "It needs a test."),
        mcp("cockpit", "wait", timeout=PATIENCE),
        mcp("cockpit", "wait", timeout=PATIENCE),
        mcp("cockpit", "prompt", session="$0.session", text=fixing),
        VENDORS["claude"].shell("cockpit merge $0.session --json") | {"gate": "merging"},
    )
    with main_agent(real, "claude", *steps) as process:
        follow(real.model, lambda: "merging" in real.model.reached or process.poll() is not None)
        assert not (real.project / "limit.py").exists()
        real.model.release("merging")

    *results, merged = real.model.results_given_to("ALL-DONE")
    statuses = [each.get("status") for each in results]
    assert statuses == ["done", "running", "running", "done", "done", "done"], results
    written, _, _, *reviews, fixed = results
    assert [path.rpartition("/")[2] for path in written["changed_files"]] == ["limit.py"]
    verdicts = {each.get("output") for each in reviews}
    assert verdicts == {"The limit is negative.", "It needs a test."}, reviews
    for verdict in verdicts:
        seen = [turn for turn in real.model.turns() if verdict in turn and "ALL-DONE" not in turn]
        assert "LIMIT = -1" in seen[-1]
    assert fixed["output"] == "Fixed."
    assert (merged["branch"], merged["files"]) == ("main", ["limit.py"])
    assert (real.project / "limit.py").read_text() == "LIMIT = 10\n"
    assert real.git("ls-files").split() == ["README.md", "limit.py"]
