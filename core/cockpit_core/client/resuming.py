"""Run a session's vendor's own program on this terminal."""

import json
import os
import signal
import subprocess
import sys
import termios
from collections.abc import Awaitable, Callable, Iterator
from contextlib import AbstractContextManager, contextmanager, suppress
from typing import Any

import psutil

from cockpit_core.model.commands import Command
from cockpit_core.model.moving import MoveOut, TerminalProgram
from cockpit_core.model.text import plain

# It waits to be told which program to become. So the engine knows that program's pid before the
# session leaves, and there is no moment at which our death would go unnoticed.
_BECOME = """
import json, os, signal, sys
with open(int(sys.argv[1]), "rb") as pipe:
    argv, cwd, env = json.loads(pipe.read() or sys.exit())
signal.signal(signal.SIGPIPE, signal.SIG_DFL)
try:
    os.chdir(cwd)
    os.execve(argv[0], argv, env)
except OSError as error:
    print(f"{error.filename or argv[0]}: {error.strerror}", file=sys.stderr)
    sys.exit(127)
"""


async def resume(
    call: Callable[[Command[Any]], Awaitable[Any]],
    session: str,
    lend_terminal: Callable[[], AbstractContextManager[None]],
) -> int:
    """Returns the program's exit code, after which `MoveBack` waits for the session's return.

    The event loop stands still while the program runs.
    """
    theirs, ours = os.pipe()
    with (
        subprocess.Popen(
            [sys.executable, "-I", "-S", "-c", _BECOME, str(theirs)], pass_fds=[theirs]
        ) as child,
        open(ours, "w") as pipe,
    ):
        os.close(theirs)
        program: TerminalProgram = await call(MoveOut(session, child.pid))
        with lend_terminal(), _waiting_for(child.pid):
            print(plain(program.note), file=sys.__stderr__, flush=True)  # Textual has sys.stderr
            json.dump([program.argv, program.cwd, program.env], pipe)
            pipe.close()
            return child.wait()


@contextmanager
def _waiting_for(pid: int) -> Iterator[None]:
    """The keys that send signals are the program's, and it may die without restoring the modes."""
    modes = termios.tcgetattr(0)
    before = {
        signal.SIGINT: signal.signal(signal.SIGINT, lambda *_: None),
        signal.SIGQUIT: signal.signal(signal.SIGQUIT, lambda *_: None),
        signal.SIGWINCH: signal.signal(signal.SIGWINCH, lambda *_: _pass_on_resize(pid)),
    }
    try:
        yield
    finally:
        for number, handler in before.items():
            signal.signal(number, handler)
        with suppress(termios.error):
            termios.tcsetattr(0, termios.TCSAFLUSH, modes)


def _pass_on_resize(pid: int) -> None:
    """A sandbox has no controlling terminal, so the kernel does not tell it."""
    with suppress(psutil.Error):
        for process in psutil.Process(pid).children(recursive=True):
            with suppress(psutil.Error, OSError):
                if os.getsid(process.pid) != os.getsid(0):
                    process.send_signal(signal.SIGWINCH)
