import itertools
import subprocess
import sys
from pathlib import Path

import pytest

from tests.router.rig import Plain


@pytest.fixture
def plain(tmp_path):
    """Makes entries that no other test has, and so servers and caches of this test's own."""
    numbers = itertools.count()
    return lambda *habits, **keys: Plain(tmp_path / f"{next(numbers)}.log", *habits, **keys)


@pytest.fixture(scope="module")
def web():
    """The origin of web_server.py."""
    command = [sys.executable, Path(__file__).with_name("web_server.py")]
    with subprocess.Popen(command, stdout=subprocess.PIPE, text=True) as server:
        try:
            yield f"http://127.0.0.1:{int(server.stdout.readline())}"
        finally:
            server.kill()
