"""A request that an unknown agent withdraws is neither a rejection nor leave to go ahead."""

import pytest

from cockpit_core.engine.peers import Peer
from cockpit_core.model import commands as c
from cockpit_core.model.sessions import Role
from tests.engine.puppet import Stage

SCRIPT = Peer(Role.SCRIPT, "script")


@pytest.mark.parametrize(("command", "is_forbidden"), [("make", False), ("rm x", True)])
def test_a_call_that_is_withdrawn_and_then_runs_was_never_asked_about(
    tmp_path, command, is_forbidden
):
    async def work(puppet):
        await puppet.prompted()
        puppet.ask(command)
        puppet.withdraw()
        call = {"toolCallId": "own", "kind": "execute", "rawInput": {"command": command}}
        puppet.listener.on_update({"sessionUpdate": "tool_call", "status": "completed"} | call)
        puppet.end()

    with Stage(tmp_path) as stage:
        opened = stage.call(SCRIPT, c.Open("ruled", str(tmp_path), text="go", wait=False))
        stage.run(work(stage.puppets[-1]))
        session = opened.turn.session
        error = stage.call(SCRIPT, c.GetStatus(session)).summary.last_turn.error
        assert "without asking" in error.message if is_forbidden else error is None
        assert not stage.call(SCRIPT, c.History(session, kinds=("notice",))).items
