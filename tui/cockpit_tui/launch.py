"""Start the cockpit: check the terminal, and reach the engine while Textual loads."""

import asyncio
import gc
import os
import sys
from pathlib import Path

from cockpit_core.client.home import find_home
from cockpit_core.model.sessions import Role
from cockpit_tui.link import Link

YOUNG_OBJECTS = 20_000  # between collections; one frame makes thousands that die with it
# The threads that read keys and write frames wait this long while a frame is drawn, at each step.
_SWITCH_SECONDS = 0.0005

_NO_TERMINAL = (
    "The cockpit needs a terminal. Over SSH, use `ssh -t HOST cockpit`; "
    "in a script, `cockpit ls` and `cockpit run`."
)
_DUMB_TERMINAL = "The cockpit cannot draw on TERM=dumb. Set TERM=xterm, or use `cockpit ls`."


def run_cockpit(home: str | os.PathLike[str] | None = None, *, notice: str = "") -> int:
    """Run until the operator detaches. Returns the exit code."""
    if not (os.isatty(0) and os.isatty(1)):
        print(_NO_TERMINAL, file=sys.stderr)
        return 1
    if os.environ.get("TERM") == "dumb":
        print(_DUMB_TERMINAL, file=sys.stderr)
        return 1
    try:
        return asyncio.run(_run(Link(Path(home or find_home()), Role.OPERATOR), notice))
    except KeyboardInterrupt:
        return 130


async def _run(link: Link, notice: str) -> int:
    link.dial()
    sys.setswitchinterval(_SWITCH_SECONDS)
    await asyncio.sleep(0)
    gc.disable()  # collecting while Textual loads frees nothing, and takes a tenth of the start
    from cockpit_tui.app import CockpitApp
    from cockpit_tui.lifetime import run_to_the_end

    app = CockpitApp(link, notice=notice)
    gc.freeze()
    gc.set_threshold(YOUNG_OBJECTS)
    gc.enable()
    return await run_to_the_end(app)
