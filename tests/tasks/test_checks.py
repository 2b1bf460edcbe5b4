import os
import re
import signal
from pathlib import Path

import pytest

from cockpit_core.model.commands import History
from tests.support.lab import ToolError, alive, script, until
from tests.support.scripted import write_program
from tests.tasks.conftest import write

CHECK = "grep -q good a.txt || { echo a.txt is bad; exit 1; }"
PASS, FAIL = {"say": "Fine.\n\nVERDICT: PASS"}, {"say": "Add a test.\nVERDICT: FAIL"}


def test_a_failure_goes_back_with_its_output_until_the_check_passes(shop):
    coder = shop.agent("coder", ["The check .* failed", write("a.txt", "good"), {"say": "Fixed."}])
    done = shop.run("run", "coder", "-w", "--check", CHECK, script(write("a.txt", "bad")))
    assert "Fixed." in done.stdout and "passed on these exact files" in done.stderr
    assert "a.txt is bad" in coder.prompts()[1] and len(coder.prompts()) == 2
    (row,) = shop.rows()
    assert row["check"]["status"] == "passed"
    assert "a.txt is bad" in shop.run("show", row["id"], "-v").stdout
    assert shop.json("wait")["session"] == ""
    shop.run("merge", row["id"])
    assert (shop.lab.project / "a.txt").read_text() == "good"
    assert "check, approved by script  " in shop.run("audit").stdout


def test_work_that_never_passes_exits_1_after_its_rounds_and_merges_only_by_force(shop):
    coder = shop.agent("coder", ["The check", {"say": "I could not finish."}])
    result = shop.task(write("a.txt", "bad"), flags=("--check", CHECK, "--rounds", "2"), code=1)
    assert (result["check"]["status"], len(coder.prompts())) == ("failed", 2)
    assert result["changed_files"] == ["a.txt"]
    assert (
        "failed" in shop.run("ls").stdout and "1 failed" not in shop.run("ls", "--summary").stdout
    )
    assert "--force" in shop.run("merge", result["session"], code=1).stderr
    assert not (shop.lab.project / "a.txt").exists()
    shop.run("merge", result["session"], "--force")
    assert (shop.lab.project / "a.txt").exists()


def test_a_result_holds_for_the_exact_files_and_is_not_worked_out_twice(shop):
    runs = shop.lab.root / "runs"
    shop.project(f'check = "echo >>{runs}; {CHECK}"')
    result = shop.task(write("a.txt", "good"))
    session, tree = result["session"], Path(result["worktree"]["path"])
    shop.run("prompt", session, "say nothing new")
    assert runs.read_text() == "\n"
    (tree / "b.txt").write_text("by hand")
    assert shop.row(session)["check"]["status"] == "stale"
    assert "stale" in shop.run("merge", session, code=1).stderr
    assert shop.json("check", session)["check"]["status"] == "passed"
    (tree / "a.txt").write_text("bad")
    assert "a.txt is bad" in shop.run("check", session, code=1).stderr
    assert len(shop.coder.prompts()) == 2


def test_a_check_that_is_added_later_keeps_unchecked_work_from_landing(shop):
    session = shop.task(write("a.txt", "bad"))["session"]
    assert "has no check" in shop.run("check", session, code=1).stderr
    shop.project(f'check = "{CHECK}"')
    assert "it has not run" in shop.run("merge", session, code=1).stderr


@pytest.mark.parametrize(
    ("check", "status", "said"),
    [
        ("sleep 600 & wait", "failed", "time limit"),
        ("yes | head -c 50000000; exit 3", "failed", "code 3"),
        ("date +%N >>noise", "stale", "changes files each time"),
    ],
)
def test_a_check_that_misbehaves_gets_a_clear_result_and_the_work_stays(shop, check, status, said):
    shop.agent("coder", check=check, check_timeout=1 if "sleep" in check else 60, rounds=1)
    done = shop.run("run", "coder", "-w", script(write("a.txt")), code=1)
    (row,) = shop.rows()
    assert said in done.stderr and row["check"]["status"] == status
    assert (
        Path(row["cwd"], "a.txt").exists() and len(shop.run("export", row["id"]).stdout) < 200_000
    )
    assert not [each for each in shop.lab.processes() if each.name() in ("sleep", "yes")]


def test_a_check_that_cannot_be_run_goes_to_the_agent_only_if_the_agent_broke_it(shop):
    coder = shop.agent("coder", ["The check", {"say": "I cannot."}])
    tool = shop.lab.root / "not-installed"
    result = shop.task(write("a.txt"), flags=("--check", f"{tool} a.txt"), code=1)
    assert result["check"]["status"] == "failed" and len(coder.prompts()) == 1
    refusal = shop.run("merge", result["session"], code=1).stderr
    assert "could not be run" in refusal and "not-installed" in refusal
    write_program(tool, "true")
    assert shop.json("prompt", result["session"], "say Again")["check"]["status"] == "passed"

    flags = ("--check", "true && ./check.sh", "--rounds", "2")
    shop.task(write("check.sh", "is not executable"), flags=flags, code=1)
    assert "cannot be run" in coder.prompts()[-1]


def test_a_formatter_in_the_check_passes_on_the_files_that_it_leaves(shop):
    result = shop.task(write("a.txt", "bad"), flags=("--check", "echo good >a.txt"))
    shop.run("merge", result["session"])
    assert (shop.lab.project / "a.txt").read_text() == "good\n"


def test_outside_git_the_check_runs_after_every_turn(shop):
    folder = shop.lab.root / "plain"
    folder.mkdir()
    flags = ("-C", folder, "--check", CHECK, "--rounds", "1")
    session = shop.json("run", "coder", *flags, script(write("a.txt", "good")))["session"]
    result = shop.json("prompt", session, script(write("a.txt", "bad")), code=1)
    assert result["check"]["status"] == "failed"


def test_a_check_can_be_cancelled_and_a_prompt_waits_for_one(shop):
    gate = shop.lab.root / "gate"
    check = f"touch {gate}.reached; until test -e {gate}; do sleep 0.05; done"
    session = shop.task(write("a.txt"), flags=("--check", check, "--no-wait"))["session"]
    until(Path(f"{gate}.reached").exists)
    assert "Wait for it" in shop.run("merge", session, code=1).stderr
    shop.run("cancel", session)
    assert shop.json("wait", session, code=1)["check"]["status"] == "stale"
    shop.run("prompt", session, "--no-wait", "say again")
    until(lambda: shop.row(session)["activity"].startswith("checking"))
    assert shop.json("prompt", session, "--no-wait", "say later")["queued"]
    gate.touch()
    assert shop.settled()[0]["check"]["status"] == "passed"
    assert shop.coder.prompts()[1:] == ["say again", "say later"]


def test_a_check_that_a_caller_names_goes_through_the_policy(shop):
    shop.project("", top='deny = ["shell(curl *)"]')
    shop.agent("guarded", approver="operator", allow=["shell(true)"])
    caller, cwd = shop.lab.caller(), str(shop.lab.project)

    def opened(subagent, check):
        result = caller.call("open", subagent=subagent, cwd=cwd, text="say hi", check=check)
        return result, {
            "session": result["session"],
            "approval_id": result.get("approval", {}).get("approval_id"),
        }

    with pytest.raises(ToolError, match="FORBIDDEN"):
        opened("coder", "curl x")
    asked, request = opened("coder", "touch ran")
    assert asked["approval"]["command"] == "touch ran"
    with pytest.raises(ToolError, match="prompt was not sent"):
        caller.call("reject", **request)
    _, request = opened("coder", "sudo make")
    with pytest.raises(ToolError, match="risky"):
        caller.call("approve", **request)
    caller.call("cancel", session=request["session"])
    assert (
        caller.call("task", session=request["session"], action="check")["check"]["status"]
        == "stale"
    )
    shop.run("run", "guarded", "--check", "touch ran", "say hi", code=3)
    assert not shop.coder.prompts() and not (shop.lab.project / "ran").exists()
    assert (
        caller.call("approve", **opened("coder", "test -e README.md")[1])["check"]["status"]
        == "passed"
    )
    assert opened("guarded", "true")[0]["check"]["status"] == "passed"
    assert "$ true" in shop.run("audit", "--json").stdout


def test_reviewers_judge_side_by_side_once_the_check_passes_and_findings_go_back(shop):
    coder = shop.agent("coder", ["did not pass", write("test_a.txt")])
    first = shop.agent("reviewer", ["test_a.txt", PASS], ["Review", {"gate": "go"}, FAIL])
    second = shop.agent("security", ["Review", {"gate": "go"}, PASS])
    flags = ("--check", CHECK, "--review", "reviewer,security", "--no-wait")
    session = shop.task(write("a.txt", "good"), flags=flags)["session"]
    for reviewer in (first, second):
        reviewer.reached()
    for reviewer in (first, second):
        reviewer.release()
    result = shop.json("wait")
    assert result["session"] == session and shop.json("wait")["session"] == ""
    notices = shop.lab.client().call(History(session, kinds=("notice",))).items
    assert FAIL["say"] in [each.body.details for each in notices]
    assert [(r["subagent"], r["status"]) for r in result["reviews"]] == [
        ("reviewer", "passed"),
        ("security", "passed"),
    ]
    assert "Add a test." in coder.prompts()[1] and "+good" in first.prompts()[0]
    assert len(second.prompts()) == 2  # its first pass was for other files
    until(lambda: not (first.running() or second.running()))


@pytest.mark.parametrize(
    "steps",
    [
        [{"say": "PASS"}],
        [{"say": "VERDICT: PASS\nbut it leaks"}],
        [{"say": "VERDICT: FAIL\nVERDICT: PASS"}],
        [{"say": "I would never say VERDICT: PASS"}],
        [PASS, {"stop": "max_tokens"}],
        [PASS, {"exit": 1}],
        [PASS, {"late": None}, {"sleep": 0.2}, {"say": "\nWait, no."}],
    ],
)
def test_only_an_unmistakable_verdict_is_a_pass(shop, steps):
    shop.agent("reviewer", ["Review", *steps])
    result = shop.task(write("a.txt"), flags=("--review", "reviewer", "--rounds", "1"), code=1)
    assert result["reviews"][0]["status"] == "failed"
    assert "review by reviewer failed" in shop.run("merge", result["session"], code=1).stderr


def test_a_reviewer_that_gives_no_verdict_is_asked_for_one_and_the_coder_is_left_alone(shop):
    shop.agent("reviewer", ["Review", {"say": "VERDICT: APPROVE"}], ["end with a verdict", PASS])
    result = shop.task(write("a.txt"), flags=("--review", "reviewer"))
    assert (result["reviews"][0]["status"], len(shop.coder.prompts())) == ("passed", 1)


def test_a_failed_check_is_shown_with_its_output_and_explains_the_missing_review(shop):
    shop.agent("reviewer")
    flags = ("--check", "echo why-$((1+1)); false", "--review", "reviewer", "--rounds", "1")
    said = shop.run("run", "coder", "-w", *flags, script(write("a.txt")), code=1).stderr
    assert "│ why-2" in said and "cockpit show -v" in said
    assert "has not been made, because the check failed" in said


def test_a_slip_in_a_projects_path_or_reviewer_is_found_by_doctor(shop):
    shop.project('review = ["codre"]', top='[projects."~/slug"]\ncheck = "true"')
    said = shop.run("doctor", "coder", code=1).stdout
    assert "There is no folder ~/slug" in said
    assert 'has "codre" in `review`, which is no subagent. Did you mean "coder"?' in said
    assert "`review` in the config" in shop.run("run", "coder", "say hi", code=1).stderr


def test_a_reviewer_cannot_change_the_files_that_it_judges(shop):
    shop.agent(
        "reviewer",
        ["Review", {"write": "a.txt", "text": "mine"}, PASS],
        ["", PASS],
        approvals="auto",
    )
    result = shop.task(write("a.txt"), flags=("--review", "reviewer"))
    assert Path(result["worktree"]["path"], "a.txt").read_text() == "x\n"


def test_terms_that_cannot_be_kept_are_refused_before_any_work(shop):
    assert (
        "no subagent 'nobody'" in shop.run("run", "coder", "--review", "nobody", "x", code=1).stderr
    )
    assert "1 to 100" in shop.run("run", "coder", "--rounds", "0", "x", code=2).stderr
    assert not shop.coder.launches()


def test_the_rounds_go_on_in_the_next_engine(shop):
    gate = shop.lab.root / "gate"
    coder = shop.agent("coder", ["The check", write("a.txt", "good")])
    check = f"touch {gate}.reached; until test -e {gate}; do sleep 0.05; done; {CHECK}"
    session = shop.task(write("a.txt", "bad"), flags=("--check", check, "--no-wait"))["session"]
    until(Path(f"{gate}.reached").exists)
    os.kill(engine := shop.lab.engine_pid(), signal.SIGKILL)
    until(lambda: not alive(engine))
    gate.touch()
    assert shop.json("wait", session)["check"]["status"] == "passed" and len(coder.prompts()) == 2


def test_a_caller_gets_checked_work_from_one_call_and_lands_it_as_it_could_approve(shop):
    shop.agent("coder", ["The check", write("a.txt", "good")])
    shop.agent("guarded", approver="operator")
    shop.project("", top='allow = ["shell(grep *)", "shell(false)"]')
    caller, other = shop.lab.caller(), shop.lab.caller()
    opening = {"cwd": str(shop.lab.project), "worktree": True, "text": script(write("a.txt"))}
    failed = caller.call("open", subagent="coder", check="false", rounds=1, **opening)
    guarded = caller.call("open", subagent="guarded", **opening)
    passed = caller.call("open", subagent="coder", check="grep good a.txt", **opening)
    refusals = (
        (caller, failed, "failed"),
        (caller, guarded, "FORBIDDEN"),
        (other, passed, "IN_USE"),
    )
    for who, result, why in refusals:
        with pytest.raises(ToolError, match=why):
            who.call("merge", session=result["session"])
    merged = caller.call("merge", session=passed["session"], squash=True, message="Make it good")
    assert (
        merged["files"] == ["a.txt"]
        and shop.lab.git("log", "-1", "--format=%s") == "Make it good\n"
    )


@pytest.mark.parametrize("ending", ["close", "delete --force", "cancel"])
def test_ending_a_session_in_review_ends_its_reviewers(shop, ending):
    reviewer = shop.agent("reviewer", ["Review", {"gate": "never"}])
    session = shop.task(write("a.txt"), flags=("--review", "reviewer", "--no-wait"))["session"]
    reviewer.reached("never")
    shop.run(*ending.split(), session)
    until(lambda: not reviewer.running())
    assert all(not row["busy"] and not row["error"] for row in shop.rows() if row["id"] != session)
    assert shop.run("ls", "--summary").stdout in ("idle\n", "1 done\n")


def test_a_review_outlives_its_caller_and_a_restart(shop):
    reviewer = shop.agent("reviewer", ["Review", {"gate": "go"}, PASS])
    caller = shop.lab.caller()
    opening = {"subagent": "coder", "cwd": ".", "worktree": True, "review": ["reviewer"]}
    session = caller.call("open", **opening, text=script(write("a.txt")), wait=False)["session"]
    reviewer.reached()
    caller.close()
    shop.run("engine", "restart")
    reviewer.release()
    assert shop.json("wait", session)["reviews"][0]["status"] == "passed"
    assert [row["id"] for row in shop.json("digest")] == [session]
    assert [row["id"] for row in shop.rows() if row["error"] or row["unread"]] == []


def test_ctrl_c_ends_a_check(shop):
    terminal = shop.lab.terminal("run", "coder", "--check", "sleep 600", "say hi")
    terminal.wait_for("checking: sleep 600")
    terminal.send("\x03")
    assert terminal.wait_exit() == 130 and "stale" in terminal.text()


def test_on_a_terminal_finished_reviewers_are_left_out_and_a_short_id_still_names_one_session(shop):
    shop.agent("reviewer", ["", {"say": "VERDICT: PASS"}])
    shop.lab.agents["coder"].vary(session_id="01a2d72c-2654-7a23-a5a3-c60b85dc70b8")
    shop.lab.agents["reviewer"].vary(session_id="01a2d72c-2654-7fff-a5a3-c60b85dc70b8")
    shop.task(write("a.txt"), flags=("--title", "fix", "--review", "reviewer"))
    until(lambda: shop.rows()[1]["state"] == "CLOSED")
    for command in ("digest", "ls"):
        terminal = shop.lab.terminal(command)
        assert terminal.wait_exit() == 0
        (short,) = re.findall(r"^acp_\S+", terminal.text(), re.MULTILINE)
        assert short == "acp_01a2d72c-2654-7a" and "a.txt" in shop.run("diff", short).stdout


def test_a_question_in_the_users_checkout_is_not_held_to_the_projects_check(shop):
    shop.project('check = "test ! -e half-done"\nrounds = 2')
    (shop.lab.project / "half-done").write_text("the user's own")
    result = shop.json("run", "coder", "say It parses dates.")
    assert result["check"] is None and len(shop.coder.prompts()) == 1
    result = shop.json("prompt", result["session"], script(write("a.txt")), code=1)
    assert result["check"]["status"] == "failed" and len(shop.coder.prompts()) == 3
