"""Wait for a condition instead of sleeping."""

import inspect
import time

import psutil

PATIENCE = 60  # seconds; generous, since only a failing test waits this long


def until(condition, timeout=PATIENCE):
    """Return the first true value of `condition()`."""
    deadline = time.monotonic() + timeout
    pause = 0.005
    while not (value := condition()):
        if time.monotonic() > deadline:
            raise TimeoutError(f"Never true in {timeout} s: {_source(condition)}")
        time.sleep(pause)
        pause = min(pause * 1.5, 0.1)
    return value


def alive(pid):
    """A zombie counts as gone: in a container nobody may ever reap an orphan."""
    try:
        return psutil.Process(pid).status() != psutil.STATUS_ZOMBIE
    except psutil.Error:
        return False


def _source(condition):
    try:
        return inspect.getsource(condition).strip()
    except (OSError, TypeError):
        return repr(condition)
