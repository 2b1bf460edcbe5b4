"""Each test gets callers and agents of its own, on its module's engine."""

import pytest

from tests.mcp.stage import Stage


@pytest.fixture
def stage(shared_lab):
    shared_lab.reset_config()
    yield Stage(shared_lab)
    shared_lab.disconnect()
    assert "Traceback" not in shared_lab.engine_log()
