"""Find and end every process that a launch started, wherever in the process table it went."""

import asyncio
import os
import signal
import threading
import time
from collections.abc import Collection, Iterable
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
        self._begun = -1.0
        self._entries: list[_Entry] = []

    def since(self, moment: float) -> list[_Entry]:
        with self._lock:
            if self._begun < moment:
                self._begun = time.monotonic()
                self._entries = [entry for pid in psutil.pids() if (entry := _read(pid))]
            return self._entries


_census = _Census()


def _read(pid: int) -> _Entry | None:
    try:
        process = psutil.Process(pid)
        with process.oneshot():
            if pid == os.getpid() or process.status() == psutil.STATUS_ZOMBIE:
                return None
            parent, session = process.ppid(), os.getsid(pid)
    except (psutil.Error, OSError):
        return None
    try:
        launch_id = process.environ().get(AGENT_VARIABLE)
    except (psutil.Error, OSError):
        launch_id = None
    return _Entry(process, parent, session, launch_id)


async def members(
    launch_ids: Collection[str], known: Collection[psutil.Process] = ()
) -> set[psutil.Process]:
    """The live processes that carry one of the ids or are known, and all that they started.

    A child that cleared its environment is found through its parent or its session's leader.
    """
    entries = await asyncio.to_thread(_census.since, time.monotonic())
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


async def sweep(launch_ids: Collection[str], known: Collection[psutil.Process] = ()) -> None:
    """End every process of these launches: TERM, then KILL. Returns as soon as they are gone."""
    if not launch_ids and not known:
        return
    rounds = [(signal.SIGTERM, _TERM_SECONDS)] + [(signal.SIGKILL, _KILL_SECONDS)] * _KILL_ROUNDS
    for number, seconds in rounds:
        known = await members(launch_ids, known)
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
