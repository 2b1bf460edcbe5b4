import itertools
import shutil
import subprocess
import sys
from pathlib import Path

import pytest

from tests.router.rig import Plain
from tests.support.lab import Lab


@pytest.fixture(scope="session")
def _lasting_lab(tmp_path_factory):
    with Lab(tmp_path_factory.mktemp("lab")) as lab:
        yield lab


@pytest.fixture(scope="module")
def shared_lab(_lasting_lab):
    """One engine for every module, which finds no server saved and no file in the project."""
    yield _lasting_lab
    _lasting_lab.reset_config()
    (_lasting_lab.home / "router.toml").unlink(missing_ok=True)
    for folder in (_lasting_lab.project, _lasting_lab.bin):
        shutil.rmtree(folder)
        folder.mkdir()


@pytest.fixture
def lab(shared_lab):
    yield shared_lab
    shared_lab.disconnect()


@pytest.fixture
def plain(tmp_path):
    """Makes entries that no other test has, and so servers and caches of this test's own."""
    numbers = itertools.count()
    return lambda *habits, **keys: Plain(tmp_path / f"{next(numbers)}.log", *habits, **keys)


@pytest.fixture(scope="session")
def web():
    """The origin of web_server.py."""
    command = [sys.executable, Path(__file__).with_name("web_server.py")]
    with subprocess.Popen(command, stdout=subprocess.PIPE, text=True) as server:
        try:
            yield f"http://127.0.0.1:{int(server.stdout.readline())}"
        finally:
            server.kill()
