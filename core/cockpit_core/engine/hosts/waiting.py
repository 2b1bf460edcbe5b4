"""Wait on several hosts at once for the first result, and give back any other that comes."""

import asyncio
import math
import time
import uuid
from collections import Counter
from dataclasses import dataclass

from cockpit_core.engine.hosts.fleet import Fleet
from cockpit_core.engine.hosts.link import HostAwayError, Link
from cockpit_core.engine.peers import Peer
from cockpit_core.engine.session import events
from cockpit_core.engine.tasks import ended
from cockpit_core.engine.waits import handed_over
from cockpit_core.engine.waking import Signal
from cockpit_core.model import commands
from cockpit_core.model.feed import Changes
from cockpit_core.model.results import TurnResult
from cockpit_core.model.sessions import Role, SessionSummary

Names = tuple[str, ...] | None


@dataclass
class _Part:
    names: Names
    began_at: int  # its host's count of beginnings when it was asked
    task: asyncio.Task[TurnResult]


class Waiting:
    def __init__(self, fleet: Fleet) -> None:
        self._fleet = fleet
        self._beginnings = Counter[str]()  # of work, by host; "" is this machine
        self._changed = Signal()
        fleet.parts.bus.subscribe(events.TurnStarted, lambda *_: self.work_began(""))
        fleet.parts.mirrors.listeners.append(self._on_changes)

    def work_began(self, host: str) -> None:
        """A host that had nothing to wait for is asked again."""
        self._beginnings[host] += 1
        self._changed.set()

    async def wait(self, peer: Peer, command: commands.Wait, call: str) -> TurnResult:
        deadline = math.inf if command.timeout is None else time.monotonic() + command.timeout
        asked: dict[Link | None, _Part] = {}
        try:
            while True:
                groups = self._groups(command)
                for link in [link for link in asked if groups.get(link, ()) != asked[link].names]:
                    await self._take_back(peer, link, asked.pop(link))
                for link, part in asked.items():
                    if part.task.done() and handed_over(command, part.task.result()):
                        return asked.pop(link).task.result()
                for link, names in groups.items():
                    now, was = self._beginnings[link.host.name if link else ""], asked.get(link)
                    if was is None or (was.task.done() and was.began_at != now):
                        waiting = self._on(link, peer, names, deadline, call)
                        asked[link] = _Part(names, now, asyncio.create_task(waiting))
                if not (going := [part.task for part in asked.values() if not part.task.done()]):
                    result = _together([part.task.result() for part in asked.values()])
                    unsure = [link.problem for link in asked if link and _may_have_more(link)]
                    if unsure and result.status == "done":
                        message = "Nothing is left to wait for elsewhere, but a host may have more."
                        raise HostAwayError(" ".join([message, *unsure[:3]]))
                    return result
                changed = asyncio.create_task(self._changed.next())
                try:
                    await asyncio.wait([*going, changed], return_when=asyncio.FIRST_COMPLETED)
                finally:
                    changed.cancel()
        finally:
            taking = (self._take_back(peer, link, part) for link, part in asked.items())
            await asyncio.shield(asyncio.gather(*taking))

    def _groups(self, command: commands.Wait) -> dict[Link | None, Names]:
        fleet = self._fleet
        if not command.sessions:
            return dict.fromkeys([None, *fleet])
        groups: dict[Link | None, tuple[str, ...]] = {}
        for name in map(fleet.resolved, command.sessions):
            link = fleet.holder(name)
            groups[link] = (*groups.get(link, ()), name)
        # A single name asks for that session's last result even if it has been given before.
        return {link: names * 2 if len(groups) > 1 else names for link, names in groups.items()}

    async def _on(
        self, link: Link | None, peer: Peer, names: Names, deadline: float, call: str
    ) -> TurnResult:
        def left() -> float | None:
            return None if deadline == math.inf else max(0, deadline - time.monotonic())

        if link is None:
            result: TurnResult = await self._fleet.on(
                None, peer, commands.Wait(names, left()), f"{call}.{uuid.uuid4().hex}"
            )
            return result
        while True:
            command = link.names.outward(commands.Wait(names, left()), self._fleet.resolved)
            try:
                return await link.call(peer, command, uuid.uuid4().hex, patient=False)
            except HostAwayError:
                is_at_work = any(
                    _may_be_awaited(row, peer) for row in link.mirror.sessions.values()
                )
            if not (names or is_at_work):
                peer.warn(link.problem)
                return TurnResult(status="done")
            await link.changed.until(lambda: link.answers or link.is_removed, left())
            if not link.answers:
                peer.warn(link.problem)
                return TurnResult(status="running")

    async def _take_back(self, peer: Peer, link: Link | None, part: _Part) -> None:
        part.task.cancel()
        await ended(part.task)
        if part.task.cancelled() or part.task.exception():
            return
        if turn := handed_over(commands.Wait(), part.task.result()):
            (link or self._fleet.parts.waits).hand_back(peer, turn)

    def _on_changes(self, changes: Changes, before: dict[int, SessionSummary]) -> None:
        for row in changes.sessions:
            was = before.get(row.key)
            if was is None or (row.busy and not was.busy) or row.last_turn != was.last_turn:
                self.work_began(row.host)


def _may_have_more(link: Link) -> bool:
    if link.answers or link.is_stopped or link.is_removed:
        return False
    return not link.mirror.is_loaded or any(row.unread for row in link.mirror.sessions.values())


def _may_be_awaited(row: SessionSummary, peer: Peer) -> bool:
    return row.busy and (row.owner != "operator" or peer.role is not Role.CALLER)


def _together(results: list[TurnResult]) -> TurnResult:
    if len(results) == 1:
        return results[0]
    return TurnResult(status="running" if any(r.status == "running" for r in results) else "done")
