"""Find and end every process that a launch started, wherever in the process table it went."""

import asyncio
import math
import os
import signal
import threading
import time
from collections.abc import Collection, Iterable, Iterator
from contextlib import suppress
from typing import NamedTuple

import psutil

from cockpit_core.client.home import AGENT_VARIABLE

_TERM_SECONDS = 3.0
_KILL_SECONDS = 1.0
_KILL_ROUNDS = 5  # a process may fork between the search and the signal


class _Entry(NamedTuple):
    process: psutil.Process
    parent: int
    session: int
    launch_id: str | None


class _Census:
    """The process table. Those who ask at the same time share one reading of it."""

    def __init__(self) -> None:
        self._lock = threading.Lock()
        self._begun = -math.inf
        self._since = math.inf
        self._entries: list[_Entry] = []
        self._first_seen: dict[psutil.Process, float] = {}  # start times move with the wall clock

    def read(self, asked_at: float, since: float) -> list[_Entry]:
        """Processes that an earlier reading saw before `since` may be left out."""
        with self._lock:
            if self._begun < asked_at or since < self._since:
                self._begun, self._since = time.monotonic(), since
                self._first_seen = {
                    process: self._first_seen.get(process) or time.monotonic()
                    for process in _processes()
                }
                recent = [process for process, seen in self._first_seen.items() if seen >= since]
                self._entries = [entry for process in recent if (entry := _read(process))]
            return self._entries


_census = _Census()
# The first process of each launch. macOS hides the environment of many programs, its own shells
# among them, so the launch id in it cannot be the only mark.
_roots: dict[psutil.Process, str] = {}


def note_root(process: psutil.Process, launch_id: str) -> None:
    _roots[process] = launch_id


def forget_roots(processes: Iterable[psutil.Process]) -> None:
    for process in processes:
        _roots.pop(process, None)


def launch_of(lineage: Iterable[psutil.Process]) -> str | None:
    """The launch whose first process is one of these, or leads the session of one."""
    leaders = {root.pid: root for root in _roots}
    for process in lineage:
        with suppress(OSError):
            root = process if process in _roots else leaders.get(os.getsid(process.pid))
            if root and root.is_running():
                return _roots[root]
    return None


def _processes() -> Iterator[psutil.Process]:
    for pid in set(psutil.pids()) - {os.getpid()}:
        with suppress(psutil.Error, OSError):
            yield psutil.Process(pid)


def _read(process: psutil.Process) -> _Entry | None:
    try:
        with process.oneshot():
            if process.status() == psutil.STATUS_ZOMBIE:
                return None
            parent, session = process.ppid(), os.getsid(process.pid)
    except (psutil.Error, OSError):
        return None
    try:
        launch_id = process.environ().get(AGENT_VARIABLE)
    except (psutil.Error, OSError):
        launch_id = None
    return _Entry(process, parent, session, launch_id)


async def members(
    launch_ids: Collection[str], known: Collection[psutil.Process], since: float
) -> set[psutil.Process]:
    """The live processes that carry one of the ids or are known, and all that they started.

    A child that cleared its environment is found through its parent or its session's leader.
    `since` is a `time.monotonic()` from before the launch, or 0 if there is none.
    """
    entries = await asyncio.to_thread(_census.read, time.monotonic(), since)
    live = {entry.process.pid for entry in entries}
    # A pid is not given out again while a session bears it, so a dead leader's is still ours.
    leaders = {process.pid for process in known if process.pid not in live}
    found = [
        entry.process
        for entry in entries
        if (entry.launch_id and entry.launch_id in launch_ids)
        or entry.process in known
        or entry.session in leaders
    ]
    followers: dict[int, list[psutil.Process]] = {}
    for entry in entries:
        for pid in {entry.parent, entry.session}:
            followers.setdefault(pid, []).append(entry.process)
    for process in found:
        found += followers.pop(process.pid, ())
    return set(found)


async def sweep(
    launch_ids: Collection[str], known: Collection[psutil.Process] = (), since: float = 0
) -> None:
    """End every process of these launches: TERM, then KILL. Returns as soon as they are gone."""
    if not launch_ids and not known:
        return
    rounds = [(signal.SIGTERM, _TERM_SECONDS)] + [(signal.SIGKILL, _KILL_SECONDS)] * _KILL_ROUNDS
    for number, seconds in rounds:
        known = await members(launch_ids, known, since)
        if not known:
            return
        for process in known:
            with suppress(psutil.Error):
                process.send_signal(number)
        await _wait_until_gone(known, seconds)


async def _wait_until_gone(processes: Iterable[psutil.Process], seconds: float) -> None:
    deadline, pause = time.monotonic() + seconds, 0.005
    while (processes := [p for p in processes if _alive(p)]) and time.monotonic() < deadline:
        await asyncio.sleep(pause)
        pause = min(pause * 2, 0.1)


def _alive(process: psutil.Process) -> bool:
    try:
        return process.is_running() and process.status() != psutil.STATUS_ZOMBIE
    except psutil.Error:
        return False
