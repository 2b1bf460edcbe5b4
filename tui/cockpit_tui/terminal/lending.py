"""Hand the terminal to another program, or back to the shell, for a while."""

import os
import signal
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager

from cockpit_core.model.errors import CockpitError, Code
from cockpit_tui.terminal.driver import TerminalDriver


@contextmanager
def lent(terminal: TerminalDriver | None, redraw: Callable[[], None]) -> Iterator[None]:
    """Meanwhile the terminal is in its own modes, for another program or for plain printing."""
    if terminal is None:
        raise CockpitError(Code.INVALID_STATE, "That needs a terminal, and this cockpit has none.")
    before = {
        signal.SIGINT: signal.signal(signal.SIGINT, lambda *_: None),
        signal.SIGQUIT: signal.signal(signal.SIGQUIT, lambda *_: None),
        signal.SIGTSTP: signal.signal(signal.SIGTSTP, signal.SIG_DFL),
    }
    terminal.stop_application_mode()
    try:
        yield
    finally:
        terminal.start_application_mode()
        for number, handler in before.items():
            signal.signal(number, handler)
        redraw()


def suspend_job() -> bool:
    """Stop the whole job, as ctrl+z does elsewhere. False if no shell is there to return to."""
    continued: list[int] = []
    before = signal.signal(signal.SIGCONT, lambda number, _: continued.append(number))
    os.killpg(0, signal.SIGTSTP)  # the kernel drops it when nothing could resume us
    time.sleep(0.05)
    signal.signal(signal.SIGCONT, before)
    return bool(continued)
