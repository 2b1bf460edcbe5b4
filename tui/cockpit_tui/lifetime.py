"""Run the app until it ends: by a key, a signal, a hang-up or a crash."""

import asyncio
import os
import signal
import sys
import threading
import traceback
from contextlib import suppress
from pathlib import Path

from cockpit_core.model.text import one_line
from cockpit_core.views.figures import plural
from cockpit_tui.app import CockpitApp
from cockpit_tui.cockpit import Cockpit

_GRACE = 4.0  # seconds for an orderly end


async def run_to_the_end(app: CockpitApp) -> int:
    cockpit = app.cockpit
    loop, over = asyncio.get_running_loop(), threading.Event()

    def end(number: int = signal.SIGHUP, _: object = None) -> None:
        """Called from signal handlers and the driver's threads."""
        with suppress(RuntimeError):  # the loop has closed already
            loop.call_soon_threadsafe(lambda: app.exit(return_code=128 + number))
        threading.Thread(target=give_up, args=[128 + number], daemon=True).start()

    def give_up(code: int) -> None:
        if not over.wait(_GRACE):
            if cockpit.terminal:
                cockpit.terminal.restore_modes()
            os._exit(code)

    def stop(*_: object) -> None:
        loop.call_soon_threadsafe(app.call_later, cockpit.act, "suspend")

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
            print(_report(app.crash, cockpit.link.home), file=sys.stderr)
        elif cockpit.terminal and not app.return_code and (left := _left_behind(cockpit)):
            print(left)
    return app.return_code or 0


def _left_behind(cockpit: Cockpit) -> str:
    working, waiting = len(cockpit.mirror.working()), len(cockpit.mirror.requests)
    parts = [f"{plural(working, 'session')} working"] if working else []
    if waiting:
        parts.append(f"{plural(waiting, 'request')} waiting")
    # A cockpit with a notice belongs to a caller, such as the demo, that has its own last word.
    if not parts or cockpit.sources.notice or cockpit.link.trouble:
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
