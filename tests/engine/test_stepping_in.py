"""A caller keeps its session and its results, whatever else happens to them."""

import pytest

from cockpit_core.config.saved_rules import SavedRules
from cockpit_core.model import commands as c
from cockpit_core.model.requests import RuleEntry
from cockpit_core.model.sessions import Role
from tests.support.lab import ToolError, script, until


@pytest.fixture
def lab(shared_lab):
    yield shared_lab
    shared_lab.disconnect()


def delegate(caller, subagent, text, **arguments):
    return caller.call("open", subagent=subagent, cwd=".", text=text, **arguments)


def test_the_reply_before_a_rejections_reason_is_part_of_the_result(lab):
    agent = lab.scripted("reports", approvals="auto", deny=["shell(git push *)"])
    turn = delegate(lab.caller(), "reports", "write feature.py; ask git push origin; say REPORT")
    assert len(agent.prompts()) == 2
    assert turn["output"].index("REPORT") < turn["output"].index("was rejected")
    assert turn["changed_files"] == ["feature.py"]


def test_refusals_end_the_turn_even_with_something_allowed_between_them(lab):
    stubborn = {"before": {"prompt": "ask git status; ask git push"}}
    agent = lab.scripted("stubborn", variant=stubborn, approvals="auto", deny=["shell(git push)"])
    with pytest.raises(ToolError, match=r"FORBIDDEN.*shell\(git push\)"):
        delegate(lab.caller(), "stubborn", "say hello")
    assert len(agent.prompts()) == 3


def test_the_operator_who_forces_and_prompts_leaves_the_session_with_its_caller(lab):
    lab.scripted("hangs")
    caller, operator = lab.caller(), lab.client(Role.OPERATOR)
    session = delegate(caller, "hangs", "hang", wait=False)["session"]
    operator.call(c.Cancel(session, force=True))
    operator.call(c.Prompt(session, "say again"))
    first, second = caller.call("wait"), caller.call("wait")
    assert [told["action"] for told in first["operator_actions"]] == ["cancel", "prompt"]
    assert (first["outcome"], second["output"][:5]) == ("cancelled", "again")
    assert caller.call("prompt", session=session, text="say mine")["outcome"] == "done"


def test_a_resting_session_is_not_reused_by_another_caller_nor_are_its_rules_inherited(lab):
    lab.scripted("rests")
    owner, other = lab.caller(), lab.caller()
    asked = delegate(owner, "rests", "ask make; hang")
    session, approval = asked["session"], asked["approval"]["approval_id"]
    owner.call("allow", session=session, approval_id=approval, wait=False)
    lab.client().call(c.Cancel(session, force=True))
    assert other.call("open", subagent="rests", cwd=".", reuse=True)["session"] != session
    assert other.call("prompt", session=session, text="ask make")["status"] == "approval_needed"


def test_a_hold_and_late_cost_survive_a_rest_and_silent_work_does_not_hide_the_reply(lab):
    lab.scripted("background")
    caller, operator = lab.caller(), lab.client(Role.OPERATOR)
    late = [{"late": None}, {"tool": "Read"}, {"usage": 1, "cost": 0.75}]
    steps = script({"say": "ANSWER"}, {"usage": 1, "cost": 0.5}, *late)
    session = delegate(caller, "background", steps)["session"]
    operator.call(c.Hold(session))
    until(lambda: len(operator.call(c.History(session, kinds=("turn",))).items) == 2)
    assert operator.call(c.Output(session)).output.startswith("ANSWER")
    with pytest.raises(ToolError, match="SUBAGENT_EXITED"):
        caller.call("prompt", session=session, text="exit")
    caller.call("prompt", session=session, text="say back")
    caller.close()
    summary = operator.call(c.GetStatus(session)).summary
    assert (summary.owner, summary.state, summary.cost.amount) == ("operator", "IDLE", 0.75)


def test_an_open_that_is_cancelled_while_the_agent_starts_still_delivers_through_wait(lab):
    agent, caller = lab.scripted("slow", variant={"before": {"new": "gate"}}), lab.caller()
    call = caller.start("open", subagent="slow", cwd=".", text="say done anyway")
    agent.reached()
    call.cancel()
    caller.call("sessions")
    agent.release()
    assert until(lambda: caller.call("wait").get("output")).startswith("done anyway")


def test_a_script_is_handed_each_of_its_replies(lab):
    lab.scripted("twice")
    client = lab.client()
    session = client.call(c.Open("twice", ".", text="say one", wait=False)).turn.session
    client.call(c.Prompt(session, "say two", wait=False))
    assert [client.call(c.Wait((session,))).output[:3] for _ in range(2)] == ["one", "two"]


def test_a_reply_that_was_streamed_does_not_use_up_an_earlier_one(lab):
    lab.scripted("mixed")
    session = lab.run("run", "mixed", "--no-wait", "say unread").stdout.strip()
    assert lab.run("prompt", session, "say streamed").stdout.startswith("streamed")
    assert lab.run("wait", session).stdout.startswith("unread")


def test_an_ignored_cancel_does_not_disarm_the_watchdog(lab):
    agent, caller = lab.scripted("deaf", stall_timeout=1), lab.caller()
    session = delegate(caller, "deaf", "hang", wait=False)["session"]
    until(agent.prompts)
    caller.call("cancel", session=session)
    assert caller.call("wait")["error"]["code"] == "AGENT_STALLED"


def test_a_turn_that_the_agent_began_is_bounded_and_can_be_cancelled(lab):
    lab.scripted("restless")
    client = lab.client()
    steps = script({"late": None}, {"tool": "Read"}, {"flood": 10**6, "rate": 20})
    session = client.call(c.Open("restless", ".", text=steps)).turn.session
    until(lambda: client.call(c.GetStatus(session)).summary.turn_id)
    assert client.call(c.Cancel(session)) == "cancelling"
    assert client.call(c.GetStatus(session)).summary.cancelling
    lab.scripted("restless", turn_timeout=1)
    client.call(c.Cancel(session, force=True))
    client.call(c.Prompt(session, steps, wait=False))
    error = until(lambda: client.call(c.GetStatus(session)).summary.error)
    assert error.code == "AGENT_STALLED"


def test_a_policy_that_tightens_holds_for_what_is_granted_pending_and_queued(lab):
    agent, caller = lab.scripted("codex", adapter="codex"), lab.caller()
    asked = delegate(caller, "codex", "ask make; ask git push; ask make")
    session, client = asked["session"], lab.client()
    asked = caller.call("allow", session=session, approval_id=asked["approval"]["approval_id"])
    client.call(c.Prompt(session, "config", wait=False))

    lab.scripted("codex", adapter="codex", deny=["shell(git push)"])
    with pytest.raises(ToolError, match=r"FORBIDDEN.*git push"):
        caller.call("approve", session=session, approval_id=asked["approval"]["approval_id"])
    until(lambda: "CONFIG" in client.call(c.Output(session)).output)
    assert '"mode": "read-only"' in client.call(c.Output(session)).output
    assert len(agent.launches()) == 2

    lab.scripted("codex", adapter="codex", approver="operator")
    assert client.call(c.Prompt(session, "ask make")).status == "approval_needed"


def test_a_saved_deny_rule_makes_the_agent_ask(lab):
    lab.scripted("saved", adapter="claude")
    client = lab.client()
    session = client.call(c.Open("saved", ".", text="say hello")).turn.session
    SavedRules(lab.home).add(RuleEntry("deny", "shell(git push *)", "saved", "saved"))
    assert '"mode": "default"' in client.call(c.Prompt(session, "config")).output


@pytest.mark.parametrize(
    ("approvals", "start"),
    [("read-only", "the writes that it asks about are"), ("auto", "approved")],
)
def test_the_guard_says_when_no_person_is_asked(lab, approvals, start):
    lab.scripted("guarded", approvals=approvals)
    caller = lab.caller()
    session = delegate(caller, "guarded", "say hello")["session"]
    assert caller.call("status", session=session)["guard"].startswith(f"no sandbox; {start}")


def test_a_mistake_in_a_subagents_rules_lets_nothing_pass_unasked(lab):
    lab.scripted("typo", allow=["shell(make)"])
    client = lab.client()
    session = client.call(c.Open("typo", ".")).turn.session
    lab.scripted("typo", allow=["shell(make)"], deny=["shel(rm *)"])
    assert client.call(c.Prompt(session, "ask make")).status == "approval_needed"
    assert "shel(rm *)" in lab.run("engine", "status").stderr
    lab.scripted("typo")


def test_a_pin_that_is_newer_than_the_session_holds_at_its_revival(lab):
    lab.scripted("pinned")
    caller = lab.caller()
    session = delegate(caller, "pinned", "say hello", model="large")["session"]
    caller.call("close")
    lab.scripted("pinned", model="small", pin=["model"])
    assert '"model": "small"' in caller.call("prompt", session=session, text="config")["output"]


def test_after_a_crash_wait_still_hands_over_what_the_caller_is_owed(lab):
    lab.scripted("crashes")
    caller, client = lab.caller(), lab.client()
    finished = delegate(caller, "crashes", "say finished", wait=False)["session"]
    running = delegate(caller, "crashes", "gate", wait=False)["session"]
    until(lambda: client.call(c.Output(finished)).output)
    lab.kill_engine(with_keeper=True)
    until(lab.engine_pid)
    results = [caller.call("wait") for _ in range(2)]
    outcomes = {result["session"]: result["outcome"] for result in results}
    assert outcomes == {finished: "done", running: "interrupted"}
