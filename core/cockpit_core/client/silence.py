"""Work out why an engine does not answer, and how long it is worth waiting for.

The relay and the keeper import this, so it uses the standard library alone.
"""

from __future__ import annotations

import os
import stat
import time

from cockpit_core.client import home as paths
from cockpit_core.client import process_table

TICK = 1.0  # seconds between two calls of `Silence.tick`

_SUSPENDED_TICKS, _STUCK_TICKS, _MOST_TICKS = 10, 6, 30
_IDLE_SECONDS = 5.0  # that an engine may say nothing while it also does nothing
_STRANGER_LOOKS = 6  # a dying engine has lost its name a moment before it lets go of the lock


def suspended(pid: int, name: str = "engine") -> str:
    """What to say if the process has been stopped, as by SIGSTOP or Ctrl+Z."""
    if _state(pid) != "T":
        return ""
    return f"The {name} is suspended. `kill -CONT {pid}` lets it go on."


def stuck(pid: int | None) -> str:
    return f"The engine does not answer. If that lasts, `kill -9 {pid}` has it replaced."


def has_ended(pid: int) -> bool:
    return _state(pid) in ("", "Z")


def engines(home: str) -> list[int]:
    """This machine's engines of a home, oldest first, whatever has become of their files."""
    lines = process_table.own_command_lines().items()
    found = {pid: process_table.facts(pid) for pid, line in lines if _is_engine_of(home, line)}
    return [pid for _, pid in sorted((each.started, pid) for pid, each in found.items() if each)]


def is_engine(pid: int, home: str) -> bool:
    return _is_engine_of(home, process_table.command_line(pid))


def is_taking_over(home: str, pid: int) -> bool:
    """Whether an engine is on its way in or out, while the last one's socket is still there."""
    if not is_socket(os.path.join(home, "engine.sock")) or suspended(pid):
        return False
    return is_engine(pid, home)


class Silence:
    """Of an engine that we are connected to. It counts ticks, since we may be suspended too."""

    def __init__(self) -> None:
        self._ticks = 0

    def heard(self) -> None:
        self._ticks = 0

    def tick(self) -> bool:
        """Whether to ask for a sign of life now. It asks again, since a ping can be lost."""
        self._ticks += 1
        return self._ticks % 3 == 2

    def why(self, pid: int) -> str:
        """What to show while the engine gives none."""
        if self._ticks <= 2:
            return ""
        return suspended(pid) or (stuck(pid) if self._ticks >= _STUCK_TICKS else "")

    def verdict(self, pid: int) -> str:
        """What a call fails with, once it has waited long enough."""
        if self._ticks >= _MOST_TICKS or (self._ticks >= _SUSPENDED_TICKS and suspended(pid)):
            return f"{self.why(pid)} What you asked for may still take effect then."
        return ""


class Wait:
    """For an engine that we cannot reach. Ask it now and then whether to give up."""

    def __init__(self, home: str, patience: float) -> None:
        self._home = home
        self._began = self._looked = self._last_busy = time.monotonic()
        self._patience = patience
        self._cpu = 0.0
        self._unknown: list[int] = []  # the holder at each look since it was last an engine

    def obstacle(self, pid: int) -> str:
        """What no waiting will mend. `pid` holds the engine's lock."""
        now = time.monotonic()
        if now - self._looked < 0.25:
            return ""
        self._looked = now
        if not is_engine(pid, self._home):
            self._unknown.append(pid)
            return _stranger(self._home, pid) if self._unknown.count(pid) > _STRANGER_LOOKS else ""
        self._unknown.clear()
        self.note_work(pid)
        return suspended(pid) or self._socket_in_the_way(pid)

    @property
    def is_over(self) -> bool:
        now = time.monotonic()
        return now - self._began > self._patience or now - self._last_busy > _IDLE_SECONDS

    def note_work(self, pid: int) -> None:
        """One that is at work, or waits for a core or a disk, is given longer."""
        found, before = process_table.facts(pid), self._cpu  # None from inside a sandbox
        self._cpu = found.cpu_seconds if found else before
        if found is None or found.state in "RDU" or self._cpu - before > 0.015:
            self._last_busy = time.monotonic()

    def _socket_in_the_way(self, pid: int) -> str:
        path = os.path.join(self._home, "engine.sock")
        if not os.path.lexists(path) or is_socket(path):
            return ""
        return (
            f"Engine {pid} is running, but another file has taken the place of {path}. Move that "
            "away, and the engine puts its socket back."
        )


def _stranger(home: str, pid: int) -> str:
    from cockpit_core.client import mounts

    return mounts.refusal(home) or (
        f"{paths.lock_path(home)} is held by {f'process {pid}' if pid else 'a process'}, which is "
        "no engine on this machine. Another machine or container may share this home, as over a "
        f"network file system, where SQLite's WAL is unsafe too. {mounts.local_advice(home)}"
    )


def _is_engine_of(home: str, command_line: str) -> bool:
    names = (f" {home}", f" {os.path.realpath(home)}")
    is_there = command_line.removesuffix(" --foreground").endswith(names)
    return is_there and "cockpit_core.daemon" in command_line


def is_socket(path: str) -> bool:
    try:
        return stat.S_ISSOCK(os.lstat(path).st_mode)
    except OSError:
        return False


def _state(pid: int) -> str:
    found = process_table.facts(pid)
    return found.state if found else ""
