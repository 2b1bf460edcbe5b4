import time
from datetime import datetime
from pathlib import Path
from zoneinfo import ZoneInfo

import pytest

from cockpit_core.agents.usage_limits import limit_in
from tests.support.lab import ToolError, script, until
from tests.tasks.conftest import write

ROME = ZoneInfo("Europe/Rome")


def limit(seconds):
    return {
        "fail": -32603,
        "message": f"You've hit your usage limit. Try again in {seconds} seconds.",
    }


@pytest.mark.parametrize(
    ("flag", "most", "more"),
    [("--max-cost", "1", "max_cost=5"), ("--max-tokens", "2k", "max_tokens=1M")],
)
def test_past_its_budget_a_turn_stops_keeps_its_work_and_goes_on_once_that_is_raised(
    shop, flag, most, more
):
    steps = (write("a.txt"), {"usage": 5000, "cost": 1.5}, {"gate": "never"})
    result = shop.task(*steps, flags=(flag, most), code=1)
    session = result["session"]
    assert result["error"]["code"] == "BUDGET_EXCEEDED" and result["changed_files"] == ["a.txt"]
    assert "was not sent" in shop.run("prompt", session, "say more", code=1).stderr
    shop.run("set", session, more)
    assert shop.run("prompt", session, "say more").stdout == "more\n"
    assert len(shop.coder.prompts()) == 2


def test_a_caller_cannot_raise_the_configs_budget(shop):
    shop.agent("coder", max_cost=1)
    caller = shop.lab.caller()
    session = caller.call("open", subagent="coder", cwd=str(shop.lab.project))["session"]
    with pytest.raises(ToolError, match="FORBIDDEN"):
        caller.call("set_config", session=session, config_id="max_cost", value="2")


def test_a_daily_budget_stops_every_turn_and_holds_the_queue_until_it_is_raised(shop):
    shop.lab.configure("[limits]\ndaily_cost = 1")
    other = shop.json("run", "coder", "--no-wait", "gate never")["session"]
    shop.coder.reached("never")
    shop.task({"usage": 10, "cost": 1.25}, {"gate": "never"}, code=1)
    assert shop.json("wait", other, code=1)["error"]["code"] == "BUDGET_EXCEEDED"
    shop.run("engine", "restart")
    (task,) = shop.json("queue", "coder", "-", input="say queued")
    until(lambda: "daily_cost" in shop.row(task["id"])["activity"])
    shop.lab.configure("[limits]\ndaily_cost = 10")
    assert shop.json("wait", task["id"])["output"] == "queued"


def test_a_cost_limit_is_refused_or_named_where_the_vendor_reports_no_cost(shop):
    shop.agent("codex", adapter="codex")
    assert "reports no cost" in shop.run("run", "codex", "--max-cost", "1", "x", code=1).stderr
    shop.lab.configure("[limits]\ndaily_cost = 1")
    assert "cannot count" in shop.run("run", "codex", "say hi").stderr
    assert "cannot count 1 session" in shop.run("digest").stderr


def test_a_usage_limit_parks_the_session_and_it_goes_on_when_the_limit_ends(shop):
    coder = shop.agent("coder", ["Go on", {"say": "Finished."}])
    done = shop.run("run", "coder", script({"say": "Begun."}, limit(1)))
    assert "Finished." in done.stdout and "usage limit until" in done.stderr
    assert len(coder.launches()) == 2


def test_a_parked_session_holds_no_process_outlives_the_engine_and_can_be_woken(shop):
    coder = shop.agent("coder", ["Go on", {"say": "Finished."}])
    result = shop.lab.caller().call("open", subagent="coder", cwd=".", text=script(limit(7200)))
    assert result["status"] == "running" and "usage limit until" in result["waiting"]
    until(lambda: not coder.running())
    shop.run("engine", "restart")
    assert shop.row(result["session"])["due"]["until"] > time.time() * 1000 + 7_000_000
    shop.run("move", result["session"], "first")
    assert shop.json("wait", result["session"])["output"] == "Finished."


def test_the_fallback_takes_over_with_the_task_and_a_summary(shop):
    spare = shop.agent("spare", ["taking over", write("b.txt"), {"say": "Finished."}])
    shop.agent(
        "coder", ["the task", write("a.txt"), {"say": "Half done."}, limit(7200)], fallback="spare"
    )
    result = shop.json("run", "coder", "-w", "--check", "test -e b.txt", "the task")
    assert result["changed_files"] == ["a.txt", "b.txt"] and result["check"]["status"] == "passed"
    assert all(part in spare.prompts()[0] for part in ("the task", "Half done.", "a.txt"))
    assert [row["subagent"] for row in shop.rows()] == ["spare"]


def test_the_operator_hands_a_running_session_over(shop):
    shop.agent("spare", ["taking over", write("b.txt")])
    session = shop.task(write("a.txt"), {"gate": "never"}, flags=("--no-wait",))["session"]
    shop.coder.reached("never")
    shop.run("handover", session, "spare")
    result = shop.json("wait", session)
    assert result["outcome"] == "done" and Path(result["worktree"]["path"], "b.txt").exists()
    assert not shop.coder.running()


@pytest.mark.parametrize(
    ("words", "ends"),
    [
        ("You've hit your usage limit. Try again at Jan 3rd, 2027 9:05 AM.", (2027, 1, 3, 9, 5)),
        ("You've hit your session limit · resets 3:20am (Europe/Rome)", (2027, 1, 1, 3, 20)),
        ("You've hit your usage limit. Try again in 1 day 2 hours.", (2027, 1, 1, 14, 0)),
        ("Weekly limit reached ∙ resets Feb 31, 9am", None),
    ],
)
def test_the_end_of_a_limit_is_read_from_the_vendors_words(words, ends):
    now = datetime(2026, 12, 31, 12, tzinfo=ROME).timestamp()
    found = limit_in(words, "Europe/Rome", now)
    assert found.ends_at == (ends and datetime(*ends, tzinfo=ROME).timestamp() * 1000)
    assert limit_in("The context window's limit was exceeded", "", now) is None


def test_a_turn_that_is_cut_short_keeps_the_tokens_of_its_calls(shop):
    shop.lab.scripted("codex", adapter="codex")
    result = shop.task({"usage": 1000}, {"usage": 1500}, {"exit": 1}, subagent="codex", code=1)
    assert shop.row(result["session"])["tokens"] == 2500
