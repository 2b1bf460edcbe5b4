"""The fixture for tests against real agents."""

import pytest

from tests.real.real_lab import RealLab


@pytest.fixture
def real(tmp_path_factory):
    with RealLab(tmp_path_factory.mktemp("real")) as lab:
        yield lab
