"""What a careless agent says goes the whole way: engine, store, restart, wire and screen."""

import tempfile
from pathlib import Path
from unittest.mock import patch

import msgspec
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from cockpit_core.engine.peers import Peer
from cockpit_core.model import commands as c
from cockpit_core.model.sessions import Role
from tests.agents import replay
from tests.agents.recorder import Recorder
from tests.agents.test_careless import TRACES, VENDORS, mutate
from tests.engine.puppet import Stage
from tests.tui.views.test_any_data import check

OPERATOR = Peer(Role.OPERATOR, "operator")
HEARD = ("on_update", "on_ask", "on_withdrawn", "on_item", "on_options", "on_ending", "on_working")


def heard_in(name, records):
    """The calls that the adapter makes to its listener."""
    recorder, calls = Recorder(), []
    for method in HEARD:
        setattr(recorder, method, noting(method, getattr(recorder, method), calls))
    with patch.object(replay, "Recorder", lambda: recorder):
        replay.replay(name, records)
    return calls


def noting(name, method, calls):
    def noted(*arguments):
        calls.append((name, arguments))
        count = len(calls)
        method(*arguments)
        del calls[count:]  # the recorder's calls to itself

    return noted


def sent(stage, command):
    """As a client gets it."""
    encoded = msgspec.json.encode(stage.call(OPERATOR, command))
    return msgspec.json.decode(encoded, type=command.result_type())


@pytest.mark.parametrize("vendor", VENDORS)
@settings(max_examples=2)
@given(random=st.randoms(use_true_random=True))
def test_a_mutated_trace_is_stored_reopened_sent_and_drawn(vendor, random):
    name = random.choice([name for name in TRACES if name.startswith(vendor)])
    calls = heard_in(name, mutate(TRACES[name], random))
    with tempfile.TemporaryDirectory() as home, Stage(Path(home)) as stage:
        session = stage.call(OPERATOR, c.Open("ruled", home, text="go", wait=False)).turn.session
        (puppet,) = stage.puppets

        async def say(method, arguments):
            puppet.answers |= {ask: [] for ask in arguments if method == "on_ask"}
            getattr(puppet.listener, method)(*arguments)

        stage.run(puppet._prompted.wait())
        for call in calls:
            stage.run(say(*call))
        sent(stage, c.Pending())
        stage.call(OPERATOR, c.Close(session))
        assert stage.engine.parts.problems() == []
        withdrawn = [arguments[0] for method, arguments in calls if method == "on_withdrawn"]
        assert all(len(given) == 1 or ask in withdrawn for ask, given in puppet.answers.items())
        queries = c.History(session, limit=10_000), c.GetStatus(session), c.Output(session)
        before = [sent(stage, query) for query in queries]

        stage.run(stage.engine.stop())
        stage.start_engine()
        assert [sent(stage, query) for query in queries] == before
        assert len(before[0].items) == stage.engine.parts.registry.with_id(session).transcript.count
        for query in c.Audit(), c.GetSpending(), c.Search("e"):
            sent(stage, query)
    for item in before[0].items:
        check(item.kind, item.data, 80)
