"""Each test gets callers and agents of its own, on one engine that every module finds empty."""

import shutil

import pytest

from cockpit_core.model.commands import Close, Prune, Sessions
from cockpit_core.model.sessions import State
from tests.mcp.stage import Stage
from tests.support.lab import Lab, until


# Not "package": a worker that takes files from several folders in turn would start it again.
@pytest.fixture(scope="session")
def _lasting_lab(tmp_path_factory):
    with Lab(tmp_path_factory.mktemp("lab")) as lab:
        yield lab


@pytest.fixture(scope="module")
def shared_lab(_lasting_lab):
    lab = _lasting_lab
    lab.reset_config()
    yield lab
    lab.disconnect()
    call = lab.client().call

    def is_empty():
        for session in call(Sessions()):
            if session.state is not State.CLOSED:
                call(Close(session.ref))
        call(Prune(0, preview=False))
        return not call(Sessions())

    until(is_empty)
    lab.disconnect()
    until(lambda: {each.pid for each in lab.processes()} == {lab.engine_pid(), lab.keeper_pid()})
    for folder in (lab.project, lab.bin):
        shutil.rmtree(folder)
        folder.mkdir()


@pytest.fixture
def stage(shared_lab):
    shared_lab.reset_config()
    yield Stage(shared_lab)
    shared_lab.disconnect()
    assert "Traceback" not in shared_lab.engine_log()
