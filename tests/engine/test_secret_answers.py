"""A form's secret answer reaches the agent, and nothing else."""

import json
import sqlite3
from contextlib import closing

import pytest

from cockpit_core.model import commands as c
from cockpit_core.model.sessions import Role
from tests.support.lab import script

SECRET = 'hunter2-"ü"-zebra'


def form(secret):
    fields = {"user": {"type": "string"}, "token": {"type": "string", **secret}}
    return script({"question": {"requestedSchema": {"type": "object", "properties": fields}}})


def stored(lab):
    return b"".join(file.read_bytes() for file in lab.home.rglob("*") if file.is_file())


@pytest.mark.parametrize("mark", [{"format": "password"}, {"writeOnly": True}])
def test_it_is_in_no_file_and_no_view_though_the_agent_repeats_it(lab, mark):
    agent, caller, operator = lab.scripted(), lab.caller(), lab.client(Role.OPERATOR)
    asked = caller.call("open", subagent="coder", cwd=".", text=form(mark))
    session, content = asked["session"], {"user": "ann", "token": SECRET}
    result = operator.call(c.Answer(session, asked["question"]["question_id"], content=content))

    assert agent.answers() == [{"action": "accept", "content": content}]
    assert '"token": "(secret)"' in result.output
    assert operator.call(c.Audit())[0].reason == '{"user": "ann", "token": "(secret)"}'
    seen = [caller.call("wait"), caller.call("snapshot", session=session)]
    assert "zebra" not in json.dumps(seen) + repr(operator.call(c.ProtocolLog(session)))
    assert b"zebra" not in stored(lab)


def test_a_secret_too_short_to_search_for_is_still_not_in_the_line_that_carries_it(lab):
    lab.scripted()
    client = lab.client()
    asked = client.call(c.Open("coder", ".", text=form({"format": "password"}))).turn
    client.call(c.Answer(asked.session, asked.request.id, content={"token": "q7"}))
    sent = [
        line.line for line in client.call(c.ProtocolLog(asked.session)) if line.direction == "out"
    ]
    assert '"token":"(secret)"' in sent[-1]


def test_those_that_an_earlier_version_stored_are_erased(lab):
    lab.scripted()
    client, sessions = lab.client(), []
    for secret in (SECRET, "deleted-zebra"):
        asked = client.call(c.Open("coder", ".", text=form({"format": "plain"}))).turn
        content = {"user": "ann", "token": secret}
        client.call(c.Answer(asked.session, asked.request.id, content=content))
        sessions.append(asked.session)
    client.call(c.Delete(sessions[1]))
    lab.disconnect()
    lab.stop_engine()
    with closing(sqlite3.connect(lab.home / "cockpit.db")) as database, database:
        database.execute("""UPDATE items SET data = replace(data, '"plain"', '"password"')""")
        # That version's audit held a question's message, and not its fields.
        database.execute("UPDATE decisions SET decision = json_set(decision, '$.shown', 'Who?')")
        database.execute("DELETE FROM counters WHERE name = 'secrets_scrubbed'")
    assert b"zebra" in stored(lab)

    client = lab.client()
    reasons = [json.loads(decision.reason) for decision in client.call(c.Audit())]
    assert reasons == [{"user": "ann", "token": "(secret)"}] * 2
    assert '"user": "ann"' in client.call(c.Output(sessions[0])).output
    assert b"zebra" not in stored(lab)
