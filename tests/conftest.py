"""Fixtures for every test: scratch labs, and a HOME that is never the real one."""

import gc
import os
import signal
import sys
from contextlib import nullcontext

import pytest
from hypothesis import HealthCheck, settings

from tests.support.lab import Lab
from tests.support.warm import warm_starts

settings.register_profile(
    "seeded",
    derandomize=True,
    database=None,
    deadline=None,
    suppress_health_check=[HealthCheck.too_slow],
)
settings.load_profile("seeded")

# A run may inherit signals as blocked or ignored, and so would every program that we signal.
signal.pthread_sigmask(signal.SIG_SETMASK, [])
for number in (signal.SIGINT, signal.SIGQUIT, signal.SIGHUP):
    if signal.getsignal(number) is signal.SIG_IGN:
        usual = signal.default_int_handler if number == signal.SIGINT else signal.SIG_DFL
        signal.signal(number, usual)

# Few tests each, and long ones. Started last, they would keep one worker busy and the rest idle.
LONG_FILES = (
    "tests/tasks/test_checks.py",
    "tests/docs/test_examples.py",
    "tests/engine/test_crashes.py",
    "tests/engine/test_notifications.py",
    "tests/tui/cockpit/test_terminal.py",
    "tests/mcp/test_time_limits.py",
    "tests/mcp/test_elicitation.py",
    "tests/hosts/",
    "tests/tasks/",
    "tests/tui/",
    "tests/store/test_disk.py",
    "tests/daemon/test_own_files.py",
)


def pytest_addoption(parser):
    parser.addoption("--warm", action="store_true", help="start engines from a loaded one")


def pytest_configure(config):
    config.option.loadscopereorder = False  # else xdist starts with the files that have most tests
    gc.disable()  # all that is imported and collected stays to the end


def pytest_collection_modifyitems(config, items):
    def rank(item):
        ranks = (n for n, start in enumerate(LONG_FILES) if item.nodeid.startswith(start))
        return next(ranks, len(LONG_FILES))

    if hasattr(config, "workerinput"):
        items.sort(key=rank)


def pytest_runtest_setup(item):
    if item.get_closest_marker("root") and os.geteuid():
        pytest.skip("needs root: run `make test-root` as root")


def pytest_collection_finish():
    gc.freeze()
    gc.set_threshold(20_000)
    gc.enable()


@pytest.fixture(scope="session", autouse=True)
def _scratch_home(tmp_path_factory):
    home = tmp_path_factory.mktemp("user")
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("HOME", str(home))
        patch.setenv("SUBAGENT_COCKPIT_HOME", str(home / ".subagent-cockpit"))
        yield


@pytest.fixture(scope="session", autouse=True)
def _warm_engines(pytestconfig):
    wanted = pytestconfig.getoption("warm") and sys.platform == "linux"
    with warm_starts() if wanted else nullcontext({}) as Lab.warm:
        yield


@pytest.fixture
def cold_starts(monkeypatch):
    """For tests of how an engine starts and what it loads."""
    monkeypatch.setattr(Lab, "warm", {})


@pytest.fixture
def lab(tmp_path_factory):
    with Lab(tmp_path_factory.mktemp("lab")) as lab:
        yield lab


@pytest.fixture(scope="module")
def shared_lab(tmp_path_factory):
    """One lab, and so one engine, for a whole module."""
    with Lab(tmp_path_factory.mktemp("lab")) as lab:
        yield lab
