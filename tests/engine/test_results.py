"""A result says all that happened, and totals say all that was spent."""

import json
import time

from cockpit_core.engine.peers import Peer
from cockpit_core.model import commands as c
from cockpit_core.model.sessions import Money, Role, State
from tests.engine.puppet import Stage
from tests.support.lab import alive, script, until

SCRIPT = Peer(Role.SCRIPT, "script")


def test_text_that_comes_after_the_result_was_handed_over_is_handed_over_by_wait(tmp_path):
    with Stage(tmp_path) as stage:
        assert stage.turn(SCRIPT, "All done, ").output == "All done, "
        waiting = stage.loop.create_task(stage.engine.call(SCRIPT, c.Wait()))
        stage.loop.call_soon(stage.puppets[0].say, "but 3 tests fail.")
        assert stage.run(waiting).output.endswith("but 3 tests fail.")
        assert stage.call(SCRIPT, c.Wait()).turn_id is None


def test_a_close_and_the_result_name_the_queued_prompts_that_were_dropped(lab):
    agent, caller, operator = lab.scripted(), lab.caller(), lab.client(Role.OPERATOR)
    session = caller.call("open", subagent="coder", cwd=".", text="gate", wait=False)["session"]
    agent.reached()
    operator.call(c.Prompt(session, "and then deploy", wait=False))
    assert (
        "not sent, because the session closed: and then deploy" in lab.run("close", session).stderr
    )
    assert caller.call("wait")["unsent_prompts"] == ["and then deploy"]
    operator.call(c.Prompt(session, "say again"))
    assert operator.call(c.GetStatus(session)).summary.unsent == ()


def test_an_idle_agent_stays_while_a_job_that_it_started_runs(lab):
    lab.configure("[idle]\ntimeout = 0.2")
    lab.scripted()
    client = lab.client()
    job = script(
        {
            "run": "(until [ -e over ]; do sleep 0.1; done) >/dev/null 2>&1 & echo $! >pid",
            "ask": False,
        }
    )
    busy = client.call(c.Open("coder", ".", text=job)).turn.session
    quiet = client.call(c.Open("coder", ".", text="say hello")).turn.session

    def state(session):
        return client.call(c.GetStatus(session)).summary.state

    until(lambda: state(quiet) is State.CLOSED)
    assert state(busy) is State.IDLE and alive(int((lab.project / "pid").read_text()))
    (lab.project / "over").touch()
    until(lambda: state(busy) is State.CLOSED)


def test_the_summary_counts_what_failed_or_was_cut_short_apart(lab):
    lab.scripted()
    client = lab.client()
    for text in ("fail -32603", "stop max_tokens", "say fine"):
        client.call(c.Open("coder", ".", text=text, wait=False))
    until(lambda: lab.run("ls", "--summary").stdout == "2 failed, 1 done\n")


def test_totals_include_running_turns_and_a_total_that_starts_again_within_a_turn(lab):
    agent, client = lab.scripted(), lab.client()
    session = client.call(c.Open("coder", ".", text=script({"usage": 1, "cost": 0.4}))).turn.session
    client.call(c.Close(session))
    steps = script({"usage": 1, "cost": 0.1}, {"usage": 1, "cost": 0.5}, {"gate": "go"})
    client.call(c.Prompt(session, steps, wait=False))
    until(lambda: client.call(c.GetSpending()).today.costs == (Money(0.9, "USD"),))
    assert client.call(c.GetStatus(session)).summary.cost == Money(0.9, "USD")
    assert "Today: tokens unknown, $0.90" in lab.run("ls", "--spend").stdout
    agent.release()

    client.call(c.Open("coder", ".", text="say nothing of cost"))
    assert "Today: tokens unknown, at least $0.90" in lab.run("ls", "--spend").stdout
    tomorrow = int(time.time() * 1000) + 60_000
    assert client.call(c.GetSpending(tomorrow)).today.costs == ()


def test_today_begins_at_the_readers_midnight(lab):
    lab.scripted()
    lab.client().call(c.Open("coder", ".", text=script({"usage": 1, "cost": 1})))
    spent_at = time.time()
    until(lambda: time.time() > spent_at + 2)
    since = int(time.time()) % 86400  # in this zone, midnight was a moment ago
    zone = f"XXX+{since // 3600}:{since // 60 % 60:02}:{since % 60:02}"
    spending = json.loads(lab.run("ls", "--spend", "--json", env={"TZ": zone}).stdout)
    assert spending["today"]["costs"] == []
    assert spending["subagents"]["coder"]["costs"] == [{"amount": 1, "currency": "USD"}]
