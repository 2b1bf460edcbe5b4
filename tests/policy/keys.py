"""Press a deciding key as a person does: after reading, and by itself."""

from contextlib import suppress

_STILLNESS = 1.0  # longer than the cockpit demands before such a key counts


def press(terminal, key, until):
    for _ in range(6):  # on a loaded machine the cockpit may rightly ignore a press
        terminal.pump(_STILLNESS)
        if not until():
            terminal.send(key)
        with suppress(TimeoutError):
            return terminal.wait_until(until, timeout=10)
    raise TimeoutError(f"{key!r} never counted:\n{terminal.text()}")


def decide(terminal, key, shown):
    """Answer the request that shows `shown`, and wait until it has gone."""
    terminal.wait_for(shown)
    press(terminal, key, lambda: shown not in terminal.text())
