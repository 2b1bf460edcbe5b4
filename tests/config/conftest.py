import pytest

from cockpit_core.config.source import ConfigSource


@pytest.fixture
def home(tmp_path):
    (tmp_path / "home").mkdir()
    return tmp_path / "home"


@pytest.fixture
def load(home):
    """Write the given files, as text or bytes, and read the config afresh."""

    def load(toml=None, json=None):
        for name, content in (("config.toml", toml), ("config.json", json)):
            if content is not None:
                data = content if isinstance(content, bytes) else content.encode()
                (home / name).write_bytes(data)
        return ConfigSource(home).current()

    return load
