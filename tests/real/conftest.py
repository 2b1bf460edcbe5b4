"""The fixture for tests against real agents."""

import pytest

from tests.real.real_lab import RealLab


@pytest.fixture(scope="module")
def known_versions():
    """The engine's record of them. Gemini CLI takes as long to say its version as to start."""
    return {}


@pytest.fixture
def real(tmp_path_factory, known_versions):
    with RealLab(tmp_path_factory.mktemp("real")) as lab:
        record = lab.home / "agents" / "versions.json"
        if known_versions:
            record.parent.mkdir(mode=0o700)
            record.write_text(known_versions["text"])
        yield lab
        if record.exists():
            known_versions["text"] = record.read_text()
