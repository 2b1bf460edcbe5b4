"""This machine and a host, each with a scripted `coder`."""

import pytest

from tests.support.machines import Machines


@pytest.fixture
def machines(lab):
    lab.scripted("coder")
    with Machines(lab) as machines:
        yield machines


@pytest.fixture
def box(machines):
    box = machines.add("box")
    machines.connected()
    return box
