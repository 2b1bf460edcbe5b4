import pytest

from cockpit_core.model import commands as c
from cockpit_core.model.errors import CockpitError
from tests.support.lab import script, until


def changing_request(lab, name, **config):
    """An approval for `ls` that becomes one for `git push` when the gate opens."""
    agent, caller = lab.scripted(name, **config), lab.caller()
    call = {"toolCallId": "c", "rawInput": {"command": "ls"}}
    change = call | {"sessionUpdate": "tool_call_update", "rawInput": {"command": "git push"}}
    steps = [{"ask": {"toolCall": call}, "background": True}, {"gate": "go"}, {"update": change}]
    asked = caller.call("open", subagent=name, cwd=".", text=script(*steps))
    assert asked["approval"]["command"] == "ls"
    agent.release()
    return agent, caller, asked["session"], asked["approval"]["approval_id"]


def test_nobody_approves_a_request_that_changed_after_they_saw_it(shared_lab):
    agent, caller, session, approval = changing_request(shared_lab, "shifty")
    client = shared_lab.client()
    until(lambda: client.call(c.GetStatus(session)).requests[0].revision == 2)

    with pytest.raises(CockpitError, match="has changed since it was shown"):
        client.call(c.Approve(session, approval, revision=1))
    again = caller.call("approve", session=session, approval_id=approval)
    assert (again["sent"], again["approval"]["command"], agent.answers()) == (False, "git push", [])
    assert caller.call("approve", session=session, approval_id=approval)["status"] == "done"


def test_a_pattern_must_cover_the_request_that_it_approves(shared_lab):
    shared_lab.scripted("lists", allow=["shell(ls)"])
    client = shared_lab.client()
    asked = client.call(c.Open("lists", ".", text="ask ls && make all")).turn
    with pytest.raises(CockpitError, match="does not cover"):
        client.call(c.Allow(asked.session, asked.request.id, "shell(mkae *)"))
    assert client.call(c.Allow(asked.session, asked.request.id, "shell(make *)")).outcome == "done"


def test_a_request_that_changes_into_a_denied_one_is_refused(shared_lab):
    agent, *_ = changing_request(shared_lab, "denied", deny=["shell(git push)"])
    assert until(agent.answers)[0]["outcome"]["optionId"] == "reject"
