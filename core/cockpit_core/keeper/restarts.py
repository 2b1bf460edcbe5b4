"""Start an engine in place of one that has died, unless they keep dying."""

import os
import threading
import time
from contextlib import suppress

from cockpit_core.client import dial
from cockpit_core.client import home as paths

# An engine that has lasted this long, or stored this many commits, has been of use.
_SHORT_LIFE_SECONDS = 10.0
_SHORT_LIFE_COMMITS = 5
_MOST_SHORT_LIVES = 8
_RETRY_SECONDS = 0.5
_HEAD_START_SECONDS = 0.5  # for the newer client that an engine has made way for


class Restarts:
    def __init__(self, home: str) -> None:
        self._home = home
        self._python = ""
        self._env: dict[str, str] = {}
        self._delay = 0.0
        self._came_at = 0.0
        self._short_lives = 0
        self._due: float | None = None
        self._starting: threading.Thread | None = None
        self._why = "it died"

    @property
    def is_trying(self) -> bool:
        return self._due is not None

    def engine_came(self, python: str, env: dict[str, str], delay: float) -> None:
        """The next is started as this one was, `delay` seconds after its end."""
        self._python, self._env, self._delay = python, env, delay
        self._came_at, self._due, self._why = time.monotonic(), None, "it died"

    def engine_left(self, commits: int, *, on_purpose: bool) -> None:
        now = time.monotonic()
        if not on_purpose:
            self._log("The engine ended without a word, as when it is killed. Starting another.")
        if on_purpose or now - self._came_at > _SHORT_LIFE_SECONDS or commits > _SHORT_LIFE_COMMITS:
            self._short_lives = 0
        self._due = now + self._delay + (_HEAD_START_SECONDS if on_purpose else 0)

    def look(self) -> None:
        """Call it now and then while there is no engine."""
        starting = self._starting and self._starting.is_alive()
        if self._due is None or time.monotonic() < self._due or starting:
            return
        if dial.is_running(self._home):  # on its way up, or down
            return
        if self._short_lives >= _MOST_SHORT_LIVES:
            self._give_up()
            return
        self._short_lives += 1
        self._due = time.monotonic() + _RETRY_SECONDS
        self._starting = threading.Thread(target=self._start, daemon=True)
        self._starting.start()

    def _start(self) -> None:
        try:
            with dial.sole_starter(self._home):
                dial.spawn_engine(self._home, self._python, self._env)
        except dial.DialError as error:
            self._why = str(error)

    def _give_up(self) -> None:
        self._due = None
        text = (
            f"The keeper gave up after starting the engine {self._short_lives} times in a row. "
            f"The last time: {self._why.rstrip('.')}. Agents get no answers meanwhile. "
            "`cockpit engine restart` tries again, and `cockpit engine stop` ends them."
        )
        self._log(text)
        _write(paths.gave_up_path(self._home), os.O_TRUNC, text)

    def _log(self, text: str) -> None:
        line = f"{time.strftime('%Y-%m-%d %H:%M:%S')} ERROR keeper: {text}\n"
        _write(paths.log_path(self._home), os.O_APPEND, line)


def _write(path: str, flag: int, text: str) -> None:
    with suppress(OSError):
        file = os.open(path, os.O_CREAT | os.O_WRONLY | flag, 0o600)
        with open(file, "w", errors="replace") as opened:
            opened.write(text)
