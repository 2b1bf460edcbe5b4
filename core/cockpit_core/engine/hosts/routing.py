"""Take each command to the host that it concerns, or to all of them."""

import asyncio
from collections.abc import Awaitable, Callable
from functools import partial
from typing import Any

from msgspec.structs import replace

from cockpit_core.engine.hosts import crossing, gathering, placing
from cockpit_core.engine.hosts.feeding import Feeder
from cockpit_core.engine.hosts.fleet import Fleet, Here
from cockpit_core.engine.hosts.link import HostAwayError, Link
from cockpit_core.engine.hosts.names import NAMING_ARGUMENTS
from cockpit_core.engine.hosts.waiting import Waiting
from cockpit_core.engine.parts import Parts
from cockpit_core.engine.peers import Peer
from cockpit_core.model import commands, hosts, results
from cockpit_core.model.errors import CockpitError, Code
from cockpit_core.model.moving import MoveOut
from cockpit_core.model.sessions import HostState, SessionDetail

Handler = Callable[[Peer, Any, str], Awaitable[Any]]

_TRY_SECONDS = 20.0


class Router:
    """The engine builds it when the config first names a host."""

    def __init__(self, parts: Parts, here: Here) -> None:
        self.fleet = fleet = Fleet(parts, here)
        waiting = Waiting(fleet)
        self._feeder = Feeder(fleet, waiting)
        self._handlers: dict[type[Any], Handler] = {
            commands.Wait: waiting.wait,
            commands.Queue: self._feeder.queue,
            commands.GetStatus: self._status,
            commands.RevokeRule: self._revoke,
            commands.DecideTogether: self._decide_together,
            hosts.ListHosts: self._list,
        }
        for module in (crossing, gathering, placing):
            self._handlers |= {kind: partial(run, fleet) for kind, run in module.HANDLERS.items()}

    async def call(self, peer: Peer, command: commands.Command[Any], call: str) -> Any:
        name = getattr(command, "session", None)
        if isinstance(name, str) and not command.reads and self.fleet.holder(name) is None:
            forced = isinstance(command, commands.Delete) and command.force
            command = replace(command, session=await self._feeder.settle(peer, name, forced=forced))
        if handler := self._handlers.get(type(command)):
            return await handler(peer, command, call)
        link = self._concerned(command)
        if link and isinstance(command, MoveOut):  # the answer is a program that a client runs
            message = f"That session is on {link.host.name}. `cockpit resume` logs in there."
            raise CockpitError(Code.INVALID_STATE, message)
        return await self.fleet.on(link, peer, placing.placed(link, peer, command), call)

    def _concerned(self, command: commands.Command[Any]) -> Link | None:
        names = [name for each in NAMING_ARGUMENTS if (name := getattr(command, each, None))]
        links = {self.fleet.holder(name) for name in names if isinstance(name, str)}
        placed = (getattr(command, each, None) or "" for each in ("cwd", "subagent"))
        ahead = [self.fleet.split(each)[0] for each in placed]
        for host in filter(None, (getattr(command, "host", ""), *ahead)):
            links.add(self.fleet.named(host))
        if len(links) > 1:
            message = "That names things on two hosts, which cannot go together. Nothing was sent."
            raise CockpitError(Code.INVALID_OPTION, f"{message} Give each id whole, as in box:ID.")
        return links.pop() if links else None

    async def _status(self, peer: Peer, command: commands.GetStatus, call: str) -> results.Status:
        """Of a host that is away, it is the last that was known."""
        fleet = self.fleet
        link, name = fleet.holder(command.session), fleet.resolved(command.session)
        known = link and link.mirror.sessions.values()
        row = next((each for each in known or () if name in (each.id, each.ref)), None)
        if link is None or row is None:
            return await fleet.on(link, peer, command, call)
        try:
            asked = link.names.outward(command, fleet.resolved)
            return await link.call(peer, asked, call, patient=False)
        except HostAwayError:
            peer.warn(link.problem)
        requests = tuple(each for each in link.mirror.requests.values() if each.session == row.key)
        detail = link.mirror.details.get(row.key) or SessionDetail(key=row.key)
        return results.Status(replace(link.mirror.row(row, peer), stale=True), detail, requests)

    async def _revoke(self, peer: Peer, command: commands.RevokeRule, call: str) -> None:
        rule, link = command.rule, self.fleet.named(command.rule.host)
        own = replace(rule, host="", session=rule.session.removeprefix(f"{rule.host}:"))
        await self.fleet.on(link, peer, commands.RevokeRule(own), call)

    async def _decide_together(
        self, peer: Peer, command: commands.DecideTogether, call: str
    ) -> results.Together:
        """The same command does not mean the same on two machines."""
        link = self.fleet.holder(command.request)
        beside = tuple(each for each in command.others if self.fleet.holder(each) is link)
        done = await self.fleet.on(link, peer, replace(command, others=beside), call)
        apart = [each for each in command.others if each not in beside]
        left = done.left | dict.fromkeys(apart, "It is on another host. Decide it alone.")
        return replace(done, left=left)

    async def _list(self, _: Peer, command: hosts.ListHosts, __: str) -> list[HostState]:
        links = list(self.fleet)
        await asyncio.gather(*(link.look(_TRY_SECONDS if command.retry else 0) for link in links))
        return [replace(link.state, problems=tuple(link.mirror.problems)) for link in links]
