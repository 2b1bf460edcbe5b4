"""Clients stay connected for a moment after the store has closed."""

import pytest

from cockpit_core.engine.peers import Peer
from cockpit_core.model import commands as c
from cockpit_core.model.errors import EngineGoneError
from cockpit_core.model.sessions import Role
from cockpit_core.store import queries
from tests.engine.puppet import Stage

OPERATOR = Peer(Role.OPERATOR, "operator")


def test_whatever_comes_too_late_is_told_that_the_engine_stopped(tmp_path):
    with Stage(tmp_path) as stage:
        session = stage.turn(OPERATOR, "done").session
        stage.run(stage.engine.stop())
        for command in (c.Output(session), c.Sessions(), c.Rename(session, "Late")):
            with pytest.raises(EngineGoneError):
                stage.call(OPERATOR, command)
        with pytest.raises(EngineGoneError):  # as for a call that had already begun
            stage.run(stage.engine.parts.store.read(queries.session_count))
