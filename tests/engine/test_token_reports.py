"""However an agent reports its tokens, each is counted once."""

import pytest

from cockpit_core.agents.port import Ending
from cockpit_core.engine.session import events, messages
from tests.engine.core import open_session, taken


def call(tokens):
    return {"sessionUpdate": "token_usage", "usage": {"totalTokens": tokens}}


def total(tokens):
    usage = {"totalTokens": tokens}
    return {"sessionUpdate": "usage_update", "used": 9000, "size": 10**6, "cumulativeUsage": usage}


def ends(tokens=None):
    return Ending("end_turn", tokens and {"totalTokens": tokens})


BEGINS = {"sessionUpdate": "tool_call", "toolCallId": "c"}


@pytest.mark.parametrize(
    ("heard", "tokens"),
    [
        ([BEGINS, call(10), call(20), ends()], 30),
        ([BEGINS, total(10), total(30), ends(), BEGINS, total(35), ends()], 35),
        ([BEGINS, call(10), total(10), total(30), call(20), ends(30)], 30),
        ([BEGINS, call(10), ends(10), BEGINS, call(20), ends(30)], 30),  # a running total
        ([BEGINS, ends(30), total(30), call(30)], 30),  # after the response
        ([BEGINS, call(10), ends(), call(5)], 15),  # for a title, say
        ([BEGINS, total(30), ends(), BEGINS, total(5), ends()], 35),  # in a new process
        ([BEGINS, call(-5), call("many"), ends(7)], 7),
    ],
)
def test_tokens_are_counted_once(heard, tokens):
    session = open_session()
    for each in heard:
        if isinstance(each, Ending):
            session.end_turn(each)
        else:
            messages.update(session, each)
    assert (session.record.tokens, session.spend.tokens) == (tokens, tokens)
    assert sum(spent.tokens for spent in taken(session, events.Spent)) == tokens


def test_replayed_history_is_not_counted_again():
    session = open_session()
    for update in (call(100), total(100)):
        messages.replay(session, update, keep=False)
    messages.update(session, total(110))
    assert session.record.tokens == 10
