"""A session's logic runs with no I/O, and can be put away and taken out again."""

import ast
import dataclasses
from collections import defaultdict
from pathlib import Path

import pytest
from msgspec.structs import replace

from cockpit_core import engine
from cockpit_core.agents.port import Ask, Ending
from cockpit_core.engine.session import events, messages, saved
from cockpit_core.engine.session.requests import Answer
from cockpit_core.engine.session.session import Session
from cockpit_core.engine.session.turns import Prompt
from cockpit_core.model.sessions import Money, Role, State
from cockpit_core.policy.grants import pattern_grant
from tests.engine.core import SUBAGENT, context, open_session, taken
from tests.engine.puppet import OPTIONS

CALL = {"toolCallId": "c1", "kind": "execute", "rawInput": {"command": "make"}}


def asking():
    session = open_session()
    session.start_turn(Prompt("go", "caller", "claude"))
    session.turns.prompt_sent(session.turn)
    messages.ask(session, Ask("approval", {"toolCall": CALL, "options": OPTIONS}, wire_id=7))
    (arrived,) = taken(session, events.RequestArrived)
    session.requests.show(session.requests.unanswered[arrived.item_id])
    return session


def say(session, text):
    messages.update(session, {"sessionUpdate": "agent_message_chunk", "content": text})


def test_a_session_that_is_saved_with_an_approval_pending_can_be_restored_and_approved():
    before = asking()
    (request_id,) = before.requests.shown
    before.turns.enqueue(Prompt("then this", "operator", "operator"), "ticket")
    before.requests.grant(pattern_grant("shell(ls *)"), Role.OPERATOR)
    say(before, "Half ")

    stored = {item.id: item for item in before.transcript.held()}
    store = dataclasses.replace(context(first=100), stored_item=lambda _, name: stored.get(name))
    session = Session(replace(before.record, item_count=len(stored)), store)
    saved.restore(session, saved.save(before), SUBAGENT)
    assert session.state is State.ASKING

    pending = session.requests.shown[request_id]
    yes = Answer(resolution="approve", decider="operator", by="ann", yes=True, option_id="yes")
    session.requests.answer(pending, yes)
    assert taken(session, events.Effect) == [events.SendAnswer(pending.item_id)]
    assert pending.ask.wire_id == 7
    session.answer_sent(pending, with_reason=False)
    assert session.state is State.RUNNING

    say(session, "and half.")
    messages.update(session, {"sessionUpdate": "tool_call_update", **CALL, "status": "completed"})
    messages.ending(session, Ending("end_turn"))
    stored |= {item.id: item for item in session.transcript.held()}
    _, call, approval, reply, end = stored.values()
    assert (call.data["status"], approval.data["resolution"]) == ("completed", "approve")
    assert (reply.text, end.data["outcome"]) == ("Half and half.", "done")
    assert taken(session, events.Effect)[-1] == events.Advance()
    assert [prompt.text for prompt in session.turns.queue] == ["then this"]


@pytest.mark.parametrize("end", [lambda s: s.close("closed"), lambda s: s.end_turn(Ending())])
def test_no_turn_ends_with_a_request_unanswered(end):
    session = asking()
    (pending,) = session.requests.unanswered.values()
    end(session)
    assert taken(session, events.Decline) == [events.Decline(pending.ask)]
    assert not session.requests.unanswered and session.turn is None


def test_cost_is_counted_once_even_when_the_agents_total_starts_again():
    session, gains = open_session(), []
    for total in (1.0, 1.5, 1.5, 0.25):
        update = {"sessionUpdate": "usage_update", "cost": {"amount": total, "currency": "USD"}}
        messages.update(session, update)
        gains.append(sum(spent.cost.amount for spent in taken(session, events.Spent)))
    assert gains == [1.0, 0.5, 0.0, 0.25]
    assert session.record.cost == Money(1.75, "USD")


def test_each_field_of_a_session_is_written_by_one_file():
    """Its parts are written only through `self`, and each field of the shared record by one."""
    folder, writers, outsiders = Path(engine.__file__).parent, defaultdict(set), []
    parts = {"session", "turns", "requests", "ownership", "settings", "details", "detail", "spend"}
    parts |= {"place", "endings"}
    owners = {"turn": "turns.py", "pending": "requests.py", "prompt": "turns.py"}
    for file in folder.rglob("*.py"):
        for node in ast.walk(ast.parse(file.read_text(encoding="utf-8"))):
            if isinstance(node, ast.Attribute) and not isinstance(node.ctx, ast.Load):
                holder = ast.unparse(node.value).rpartition(".")[2].lstrip("_")
                if holder == "record":
                    writers[node.attr].add(file.name)
                elif holder in parts or owners.get(holder, file.name) != file.name:
                    outsiders.append(f"{file.name}: {ast.unparse(node)}")
    assert len(writers) > 25
    assert {field: files for field, files in writers.items() if len(files) > 1} == {}
    assert outsiders == []


def test_work_that_begins_after_a_cancel_gets_no_approval_and_ends_at_the_agents_signal():
    session = open_session()
    messages.update(session, {"sessionUpdate": "tool_call", **CALL})
    messages.halted(session)
    messages.ask(session, Ask("approval", {"toolCall": CALL, "options": OPTIONS}, wire_id=7))
    assert taken(session, events.Decline) and not session.requests.unanswered

    messages.working(session, False)
    assert session.turn is None


def test_a_cancelled_turn_is_not_done_though_its_agent_ends_it_as_usual():
    session = asking()
    session.interrupt()
    session.end_turn(Ending("end_turn"))
    end = session.record.last_turn
    assert (end.outcome, end.stop_reason) == ("cancelled", "end_turn")


def test_a_late_call_of_a_cancelled_turn_does_not_cancel_the_next_prompt():
    session = open_session()
    session.start_turn(Prompt("next", "operator", "operator"))
    messages.halted(session)
    assert session.turn and session.turn.cancelled_at is None
