"""Reach an operator who is looking elsewhere: bell, title and desktop notification."""

import time
from collections.abc import Callable, Mapping

from cockpit_core.config.settings import Notify
from cockpit_core.model.sessions import SessionSummary
from cockpit_core.model.text import one_line
from cockpit_core.views.names import full_name
from cockpit_tui.terminal.clipboard import takes_osc

_CALM = 2.0  # seconds; ten requests at once ring once


class Attention:
    def __init__(
        self, settings: Notify, write: Callable[[str], None], env: Mapping[str, str]
    ) -> None:
        self.settings = settings
        self._write = write
        self._env = env
        self._title = ""
        self._rang_at = float("-inf")
        self._has_osc = takes_osc(env)

    def set_title(self, needing: int, *, again: bool = False) -> None:
        title = f"({needing}) cockpit: needs you" if needing else "cockpit"
        if self.settings.title and self._has_osc and (again or title != self._title):
            self._write(f"\x1b]2;{title}\x07")
        self._title = title

    def ring(self, session: SessionSummary, text: str) -> None:
        if time.monotonic() - self._rang_at < _CALM:
            return
        self._rang_at = time.monotonic()
        if self.settings.bell:
            self._write("\a")
        if self.settings.desktop and self._has_osc:
            self._write(self._passed_on(self._notification(f"{full_name(session)}: {text}")))

    def _notification(self, text: str) -> str:
        # The fixed opening keeps agent text from being read as one of OSC 9's subcommands.
        text = one_line(text, 160).replace(";", ",")
        term = self._env.get("TERM", "")
        if "kitty" in term:
            return f"\x1b]99;;Cockpit: {text}\x07"
        if term.startswith(("rxvt", "foot")) or "VTE_VERSION" in self._env:
            return f"\x1b]777;notify;Cockpit;{text}\x07"
        return f"\x1b]9;Cockpit: {text}\x07"

    def _passed_on(self, sequence: str) -> str:
        """Wrapped so that a multiplexer hands it to the terminal outside."""
        if self._env.get("TMUX"):
            return "\x1bPtmux;" + sequence.replace("\x1b", "\x1b\x1b") + "\x1b\\"
        return f"\x1bP{sequence}\x1b\\" if self._env.get("STY") else sequence
