"""The process behind one tab: the cockpit, as an observer."""

import os
import sys
from contextlib import suppress

from cockpit_core.model.sessions import Role
from cockpit_tui.launch import run_cockpit

# What it draws on is the browser's terminal, not the one in which `cockpit web` was typed.
_BROWSER = {
    "TEXTUAL_DRIVER": "cockpit_web.driver:BrowserDriver",
    "TERM": "xterm-256color",
    "COLORTERM": "truecolor",
    "LC_ALL": "C.UTF-8",
}
_LEFT_BEHIND = ("TMUX", "STY", "VTE_VERSION")

if __name__ == "__main__":
    with suppress(PermissionError):
        os.setsid()  # ctrl+c is for the server, which tells each tab why it ends
    os.environ.update(_BROWSER)
    for name in _LEFT_BEHIND:
        os.environ.pop(name, None)
    sys.exit(run_cockpit(role=Role.OBSERVER))
