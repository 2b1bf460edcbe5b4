"""The links to the hosts of the config, and which host a name belongs to."""

import asyncio
import os
import re
import time
from collections.abc import Awaitable, Callable, Iterator, Mapping
from contextlib import suppress
from typing import Any, TypeVar

from cockpit_core.engine import ssh_agent
from cockpit_core.engine.hosts.link import Link
from cockpit_core.engine.hosts.names import renamed
from cockpit_core.engine.parts import Parts
from cockpit_core.engine.peers import Peer
from cockpit_core.model.commands import Command
from cockpit_core.model.hosts import KEYS, LOCAL, Host, far_key, no_such_host
from cockpit_core.model.sessions import Role

R = TypeVar("R")

# Runs a command on this machine alone. The text tells it from the client's other calls.
Here = Callable[[Peer, Command[Any], str], Awaitable[Any]]

_CLIENTS_PATIENCE = 15.0  # seconds for the last engine's clients to reach this one
_TASK_ID_START = re.compile(r"(\w+_)?[0-9a-f]{4,16}")


class Fleet:
    def __init__(self, parts: Parts, here: Here) -> None:
        self.parts = parts
        self.links: dict[str, Link] = {}
        self.moved: dict[str, str] = {}  # by a task's id and ref here, its id on a host
        self._here = here
        self._running: dict[Link, asyncio.Task[None]] = {}
        self._env: Mapping[str, str] = dict(os.environ)
        self._is_operators = False
        self._started = time.monotonic()
        parts.mirrors.on_watched = self._follow

    def __iter__(self) -> Iterator[Link]:
        return iter(list(self.links.values()))

    def configure(self, hosts: Mapping[str, Host]) -> None:
        for link in self:
            wanted = hosts.get(link.host.name)
            if wanted and (wanted.first_key, wanted.path) == (link.host.first_key, link.host.path):
                link.host = wanted
                continue
            self._running.pop(self.links.pop(link.host.name)).cancel()
            self.parts.mirrors.remove(link.host.first_key)
        for name in [name for name in hosts if name not in self.links]:
            link = self.links[name] = Link(hosts[name], self.parts, self)
            self.parts.mirrors.by_first_key[link.host.first_key] = link.mirror
            self.parts.mirrors.set_state(link.mirror, link.mirror.state)
            self._running[link] = self.parts.tasks.keep_running(link.run())

    async def on(self, link: Link | None, peer: Peer, command: Command[R], call: str) -> R:
        """Run a command on one host, or with None on this machine."""
        if link is None:
            result: R = await self._here(peer, renamed(command, _without_local), call)
            return result
        return await link.call(peer, link.names.outward(command, self.resolved), call)

    async def leave(self) -> None:
        """Tell each host that this machine's callers have gone."""
        with suppress(TimeoutError):
            async with asyncio.timeout(1):
                await asyncio.gather(*(link.leave() for link in self))

    # Names

    def named(self, host: str) -> Link | None:
        if host in ("", LOCAL):
            return None
        if host not in self.links:
            raise no_such_host(host, self.links)
        return self.links[host]

    def holder(self, name: str) -> Link | None:
        """Of a session or a request. No other host is ever tried."""
        name = self.resolved(name)
        if key := far_key(name):
            first_key = key - key % KEYS
            return next((link for link in self if link.host.first_key == first_key), None)
        host, colon, _ = name.partition(":")
        return self.links.get(host) if colon else None

    def split(self, text: str) -> tuple[str, str]:
        """`box:coder` as a host and the rest. The host is "" if it names none."""
        host, colon, rest = text.partition(":")
        return (host, rest) if colon and (host == LOCAL or host in self.links) else ("", text)

    def resolved(self, name: str) -> str:
        """A task that a host has taken still answers to the id that `queue` gave for it, and to
        the start of that id. A session of this machine comes first.
        """
        if (name := _without_local(name)) in self.moved:
            return self.moved[name]
        if not _TASK_ID_START.fullmatch(name) or self.parts.registry.with_id(name):
            return name
        rows = (row for link in self for row in link.mirror.sessions.values())
        aliases = [(row.task.alias, row.id) for row in rows if row.task and row.task.alias]
        found = {
            there
            for here, there in (*aliases, *self.moved.items())
            if here.startswith(name) or here.rpartition("_")[2].startswith(name)
        }
        return found.pop() if len(found) == 1 and not self.parts.registry.like(name) else name

    # What links need of this machine

    def client_came(self, peer: Peer) -> None:
        """A link uses the SSH agent of the latest operator, or else of the latest client."""
        if peer.role in (Role.OBSERVER, Role.AGENT) or peer.via:
            return
        if peer.role is Role.OPERATOR or not self._is_operators:
            before, self._env = self._env, peer.env
            self._is_operators = peer.role is Role.OPERATOR
            if before.get("SSH_AUTH_SOCK") != peer.env.get("SSH_AUTH_SOCK"):
                for link in self:
                    link.retry()

    def environment(self) -> Mapping[str, str]:
        with suppress(OSError):
            return ssh_agent.through_link(self.parts.home, self._env)
        return self._env

    def roll(self) -> tuple[list[Peer], bool]:
        is_whole = time.monotonic() - self._started > _CLIENTS_PATIENCE
        return self.parts.callers.own(), is_whole

    def name_of(self, server_id: str) -> str:
        """Of an engine that is known already."""
        if server_id == self.parts.server_id:
            return "this very engine"
        twins = (link.host.name for link in self if server_id and link.server_id == server_id)
        return next((f"the same engine as {name}" for name in twins), "")

    def _follow(self) -> None:
        for link in self:
            link.follow()


def _without_local(name: str) -> str:
    return re.sub(rf"^{LOCAL}:(?=\S)", "", name)
