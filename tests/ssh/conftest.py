"""A box to reach over SSH, with one scripted subagent."""

import pytest

from tests.ssh.box import Box


@pytest.fixture
def agent(lab):
    return lab.scripted("coder")


@pytest.fixture
def box(lab, agent):
    with Box(lab) as box:
        yield box
