"""How the cockpit lends out and leaves its terminal: signals, ctrl+z, hang-ups and crashes."""

import asyncio
import os
import signal
import sys
import threading
import time
import traceback
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import TYPE_CHECKING

from cockpit_core.model.errors import CockpitError, Code
from cockpit_core.model.text import one_line
from cockpit_core.views.figures import plural

if TYPE_CHECKING:
    from cockpit_tui.app import CockpitApp

_GRACE = 4.0  # seconds for an orderly end


async def run_to_the_end(app: "CockpitApp") -> int:
    loop, over = asyncio.get_running_loop(), threading.Event()

    def end(number: int = signal.SIGHUP, _: object = None) -> None:
        """Called from signal handlers and the driver's threads."""
        with suppress(RuntimeError):  # the loop has closed already
            loop.call_soon_threadsafe(lambda: app.exit(return_code=128 + number))
        threading.Thread(target=give_up, args=[128 + number], daemon=True).start()

    def give_up(code: int) -> None:
        if not over.wait(_GRACE):
            if app.terminal:
                app.terminal.restore_modes()
            os._exit(code)

    def stop(*_: object) -> None:
        loop.call_soon_threadsafe(app.call_later, app.act, "suspend")

    app.on_vanish = end
    endings = (signal.SIGTERM, signal.SIGHUP, signal.SIGINT, signal.SIGQUIT)
    before = {number: signal.signal(number, end) for number in endings}
    before[signal.SIGTSTP] = signal.signal(signal.SIGTSTP, stop)
    try:
        await app.run_async()
    finally:
        over.set()
        for number, handler in before.items():
            signal.signal(number, handler)
    with suppress(OSError):
        if app.crash:
            print(_report(app.crash, app.link.home), file=sys.stderr)
        elif app.terminal and not app.return_code and (left := _left_behind(app)):
            print(left)
    return app.return_code or 0


@contextmanager
def lent(app: "CockpitApp") -> Iterator[None]:
    """Hand the terminal, in its own modes, to another program or to plain printing."""
    if app.terminal is None:
        raise CockpitError(Code.INVALID_STATE, "That needs a terminal, and this cockpit has none.")
    before = {
        signal.SIGINT: signal.signal(signal.SIGINT, lambda *_: None),
        signal.SIGQUIT: signal.signal(signal.SIGQUIT, lambda *_: None),
        signal.SIGTSTP: signal.signal(signal.SIGTSTP, signal.SIG_DFL),
    }
    app.terminal.stop_application_mode()
    try:
        yield
    finally:
        app.terminal.start_application_mode()
        for number, handler in before.items():
            signal.signal(number, handler)
        app.redraw()


def suspend(app: "CockpitApp") -> bool:
    """Stop the whole job, as ctrl+z does elsewhere. False if no shell is there to return to."""
    continued: list[int] = []
    with lent(app):
        before = signal.signal(signal.SIGCONT, lambda number, _: continued.append(number))
        os.killpg(0, signal.SIGTSTP)  # the kernel drops it when nothing could resume us
        time.sleep(0.05)
        signal.signal(signal.SIGCONT, before)
    return bool(continued)


def _left_behind(app: "CockpitApp") -> str:
    working, waiting = len(app.mirror.working()), len(app.mirror.requests)
    parts = [f"{plural(working, 'session')} working"] * bool(working)
    parts += [f"{plural(waiting, 'request')} waiting"] * bool(waiting)
    # A cockpit with a notice belongs to a caller, such as the demo, that has its own last word.
    if not parts or app.notice or app.link.trouble:
        return ""
    return f"Detached, with {' and '.join(parts)}. Run `cockpit` to return."


def _report(error: BaseException, home: Path) -> str:
    error = getattr(error, "error", error)  # what a failed worker raised
    log = home / "cockpit-crash.log"
    try:
        log.write_text("".join(traceback.format_exception(error)), errors="replace")
        where = f" The details for a bug report are in {log}."
    except OSError:
        where = ""
    return (
        f"The cockpit stopped on an error of its own ({one_line(repr(error))}). "
        f"The agents keep running and drafts are kept: run `cockpit` again.{where}"
    )
