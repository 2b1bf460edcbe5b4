"""Prompts that wait for a turn to end can be told apart, however alike they are."""

from cockpit_core.engine.peers import Peer
from cockpit_core.model import commands as c
from cockpit_core.model.sessions import Role
from tests.engine.puppet import Stage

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
