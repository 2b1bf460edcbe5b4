"""Prompts that wait, for a turn to end or for an agent to start, are neither confused nor lost."""

import pytest

from cockpit_core.engine.peers import Peer
from cockpit_core.engine.subscribers import queue
from cockpit_core.model import commands as c
from cockpit_core.model.errors import AgentTimeoutError, Code
from cockpit_core.model.sessions import Role
from cockpit_core.model.tasks import Terms
from tests.engine.puppet import CONFIG, Puppet, Stage
from tests.support.waiting import PATIENCE

SCRIPT = Peer(Role.SCRIPT, "script")


def test_each_queued_prompt_has_a_ticket_that_takes_it_back_and_marks_its_item(tmp_path):
    with Stage(tmp_path) as stage:
        source = stage.turn(SCRIPT, "findings").session
        opening = c.Open("plain", str(tmp_path), text="go", wait=False)
        session = stage.call(SCRIPT, opening).turn.session
        first, second = (stage.call(SCRIPT, c.Prompt(session, "same", wait=False)) for _ in "12")
        forwarded = stage.call(SCRIPT, c.Forward(source, to_session=session)).turn
        assert len({first.ticket, second.ticket, forwarded.ticket} - {""}) == 3

        assert stage.call(SCRIPT, c.Unqueue(session, first.ticket)) == ["same"]
        assert stage.call(SCRIPT, c.Unqueue(session, first.ticket)) == []
        for _ in range(3):
            stage.run(stage.puppets[-1].reply("done"))
        prompts = stage.call(SCRIPT, c.History(session, kinds=("prompt",))).items
        tickets = [prompt.data.get("ticket") for prompt in prompts]
        assert tickets == [None, second.ticket, forwarded.ticket]


@pytest.mark.parametrize("misses", [3, 4])
def test_a_task_whose_agent_starts_too_slowly_is_tried_four_times(tmp_path, monkeypatch, misses):
    async def start(puppet):
        if len(stage.puppets) <= misses + 1:
            raise AgentTimeoutError(Code.AGENT_ERROR, "It did not answer initialize.")

    config = f"{CONFIG}start_timeout = 0.001\n[limits]\nworking = 1\n"
    monkeypatch.setattr(queue, "_LOOK_SECONDS", 0.01)
    with Stage(tmp_path, config) as stage:
        opening = c.Open("ruled", str(tmp_path), text="go", wait=False)
        _, task = (stage.call(SCRIPT, opening).turn.session for _ in "12")
        monkeypatch.setattr(Puppet, "start", start)
        stage.run(stage.puppets[0].reply("done"))
        parts = stage.engine.parts
        record = parts.registry.with_id(task).record
        assert stage.run(parts.waits.until(lambda: record.due is None, PATIENCE))
        assert len(stage.puppets) == 5
        if misses == 3:
            stage.run(stage.puppets[-1].reply("done"))
            assert stage.puppets[-1].prompts == ["go"]
            assert stage.call(SCRIPT, c.Wait((task,))).outcome == "done"
        else:
            assert record.error.message == "It was tried 4 times. It did not answer initialize."


def test_a_reviewer_that_starts_too_slowly_is_tried_four_times(tmp_path, monkeypatch):
    async def start(_):
        raise AgentTimeoutError(Code.AGENT_ERROR, "It did not answer initialize.")

    with Stage(tmp_path, f"{CONFIG}sandbox = false\n") as stage:
        terms = Terms(review=("ruled",))
        stage.call(SCRIPT, c.Open("plain", str(tmp_path), text="go", wait=False, terms=terms))
        monkeypatch.setattr(Puppet, "start", start)
        stage.run(stage.puppets[0].reply("done"))
        (review,) = stage.call(SCRIPT, c.Wait()).verdicts.reviews
        assert (review.problem, len(stage.puppets)) == ("It did not answer initialize.", 5)
