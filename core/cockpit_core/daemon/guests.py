"""Serve the engines of other machines: their clients' calls in those clients' roles, and a feed."""

import asyncio
import itertools
import time
import uuid
from collections import deque
from collections.abc import Awaitable, Callable
from contextlib import suppress
from dataclasses import dataclass
from typing import Any

import msgspec
from msgspec.structs import replace

from cockpit_core.daemon.calls import FRAME, read_command, unexpected
from cockpit_core.engine.engine import Engine
from cockpit_core.engine.hosts.lines import read_lines
from cockpit_core.engine.peers import Peer
from cockpit_core.engine.subscribers.feed import Feed
from cockpit_core.engine.tasks import ended
from cockpit_core.engine.waits import handed_over
from cockpit_core.model import link
from cockpit_core.model.commands import Command
from cockpit_core.model.errors import CockpitError
from cockpit_core.model.results import TurnFailedError, TurnResult
from cockpit_core.model.sessions import Role
from cockpit_core.model.text import one_line

_decode = msgspec.json.Decoder(link.ToFar).decode
_NOTHING = msgspec.Raw(b"null")
_PIECE = 2**17  # bytes, which take about a second on a slow link
_MOST_IN_FLIGHT = 3  # pushes
_SILENCE = 60.0  # seconds after which a link is taken for dead; sshd may never notice
_AWAY = 24 * 3600.0  # seconds for which a guest's callers keep their sessions, as over a night
_AFTER_ANSWER = 60.0  # seconds in which the guest's next engine may ask for an answer again


@dataclass
class _Call:
    peer: Peer
    is_wait: bool  # no engine asks for one again, so it is over once a ping leaves it out
    task: "asyncio.Task[None] | None" = None
    reads: bool = False
    answer: link.Answer | None = None
    turn: TurnResult | None = None  # what its answer has taken off the owner's undelivered results
    forgetting: asyncio.TimerHandle | None = None


class Guest:
    """What is kept of one other engine, from one link to the next."""

    def __init__(self, engine: Engine, loaded: Callable[[], Awaitable[object]]) -> None:
        self.visit = uuid.uuid4().hex
        self._engine = engine
        self._loaded = loaded
        self._bridge = Peer(Role.OBSERVER, "")
        self._writer: asyncio.StreamWriter | None = None
        self._leaving: asyncio.TimerHandle | None = None
        self._callers: dict[str, Peer] = {}
        self._calls: dict[str, _Call] = {}
        self._past: deque[str] = deque(maxlen=1000)  # keys of calls that are no longer kept
        self._dropped: set[asyncio.Task[None]] = set()
        self._feed: _Feed | None = None

    async def serve(
        self, bridge: Peer, reader: asyncio.StreamReader, writer: asyncio.StreamWriter
    ) -> None:
        """`bridge` is the process that carries the link. Agents get its environment."""
        if self._writer:  # so that nothing which is still on its way there can arrive later
            self._writer.transport.abort()
        if self._leaving:
            self._leaving.cancel()
        self._bridge, self._writer = bridge, writer
        loop, said_at = asyncio.get_running_loop(), time.monotonic()

        def heard() -> None:
            nonlocal said_at
            patience.reschedule(loop.time() + _SILENCE)
            if time.monotonic() - said_at > 4:  # pings are held up behind a long line
                said_at = time.monotonic()
                self._send(link.Pong(0, said_at))

        try:
            with suppress(ValueError, RecursionError, msgspec.DecodeError, OSError):
                async with asyncio.timeout(_SILENCE) as patience:
                    async for line in read_lines(reader, heard):
                        if self._writer is not writer:
                            return
                        said_at = time.monotonic()
                        self._receive(_decode(line))
        finally:
            if self._writer is writer:
                self._writer = None
                self._leaving = loop.call_later(_AWAY, self._give_up)

    def say_stopped(self) -> None:
        self._send(link.Stopped())

    def _receive(self, message: link.ToFar) -> None:
        match message:
            case link.Ask():
                self._ask(message)
            case link.More(key, offset):
                self._send_answer(key, offset)
            case link.Done(key, taken):
                self._done(key, taken)
            case link.HandBack(sender, turn):
                self._engine.parts.waits.hand_back(self._peer(sender), turn)
            case link.Follow():
                if self._feed is None or self._feed.name != message.feed:
                    self._end_feed()
                    self._feed = _Feed(self._engine, self._bridge, message, self._send)
                self._feed.follow(message)
            case link.Ping():
                self._take_roll(message)
                self._send(link.Pong(message.number, time.monotonic()))

    # Clients

    def _peer(self, sender: link.Sender) -> Peer:
        """Never more than the bridge's own place allows: under an MCP host, nobody is operator."""
        bridge, role = self._bridge, sender.role
        if role is Role.OPERATOR and bridge.note:
            role = Role.SCRIPT
        peer = self._callers.get(sender.token) if role is Role.CALLER else None
        peer = peer or Peer(role, "", via=bridge.via)
        peer.name = f"{one_line(sender.name, 80)} from {bridge.via}"
        peer.env, peer.cwd, peer.watching = bridge.env, bridge.cwd, sender.watching
        peer.note, peer.client = sender.note or bridge.note, sender.client
        if role is Role.CALLER and sender.token not in self._callers:
            self._callers[sender.token] = peer
            self._engine.caller_came(peer, sender.token)
        return peer

    def _take_roll(self, ping: link.Ping) -> None:
        for sender in ping.callers:
            self._peer(sender)
        for key in self._calls.keys() - set(ping.calls):
            if ping.whole or self._calls[key].is_wait:
                self._done(key, taken=False)
        if not ping.whole:
            return
        for token in self._callers.keys() - {sender.token for sender in ping.callers}:
            self._engine.parts.tasks.spawn(self._engine.peer_left(self._callers.pop(token)))

    def _give_up(self) -> None:
        self._take_roll(link.Ping(0, [], [], whole=True))
        self._end_feed()

    def _end_feed(self) -> None:
        if self._feed:
            self._feed.end()
        self._feed = None

    # Calls

    def _ask(self, ask: link.Ask) -> None:
        if ask.key in self._calls:
            self._send_answer(ask.key)
        elif ask.sent_in and not self._engine.parts.receipts.has(ask.key):
            is_sure = ask.sent_in == self.visit and ask.key not in self._past
            self._send(link.Answer(key=ask.key, unsent=is_sure, forgotten=not is_sure))
        elif ask.by is not None and time.monotonic() > ask.by:
            self._send(link.Answer(key=ask.key, unsent=True))
        else:
            call = self._calls[ask.key] = _Call(self._peer(ask.sender), ask.command == "Wait")
            call.task = asyncio.create_task(self._answer(ask, call))

    async def _answer(self, ask: link.Ask, call: _Call) -> None:
        engine, peer = self._engine, call.peer
        fields: dict[str, Any] = {}
        command: Command[Any] | None = None
        await ended(*self._dropped)  # which may be giving back the result that this call is for
        try:
            command = await read_command(engine, ask.command, ask.arguments, self._loaded)
            result = await engine.call(peer, command, ask.key.partition(":")[2])
            call.turn = handed_over(command, result)
            fields["result"] = msgspec.Raw(msgspec.json.encode(result))
        except TurnFailedError as error:
            call.turn = handed_over(command, error.turn)
            fields |= {"failure": error.failure, "turn": error.turn}
        except CockpitError as error:
            fields["failure"] = error.failure
        except Exception as error:
            fields["failure"] = unexpected(ask.command, error)
        actions = engine.parts.callers.take_actions(peer)
        call.answer = link.Answer(key=ask.key, actions=actions, **fields)
        call.reads = command is not None and command.reads
        self._send_answer(ask.key)

    def _send_answer(self, key: str, offset: int = 0) -> None:
        if (call := self._calls.get(key)) is None or (answer := call.answer) is None:
            return
        if (size := len(answer.result)) > _PIECE:
            piece = bytes(memoryview(answer.result)[offset : offset + _PIECE])
            answer = replace(answer, result=_NOTHING, piece=piece, offset=offset, size=size)
        self._send(answer)
        if call.reads and offset + _PIECE >= size:  # it can simply be run again
            del self._calls[key]

    def _done(self, key: str, taken: bool) -> None:
        if (call := self._calls.get(key)) is None or call.forgetting:
            return
        self._past.append(key)
        if taken:
            later = asyncio.get_running_loop().call_later
            call.forgetting = later(_AFTER_ANSWER, self._calls.pop, key, None)
            return
        del self._calls[key]
        if call.answer:
            call.peer.actions.extendleft(reversed(call.answer.actions))
        if call.turn:
            self._engine.parts.waits.hand_back(call.peer, call.turn)
        elif call.task and call.task.cancel():
            self._dropped.add(call.task)
            call.task.add_done_callback(self._dropped.discard)

    def _send(self, message: link.ToNear) -> None:
        if self._writer and not self._writer.is_closing():
            self._writer.write(msgspec.json.encode(message) + b"\n")


class _Feed:
    """One push is in flight, and only a request may follow it before it has arrived.

    Those that have not arrived are sent again on the next link.
    """

    def __init__(
        self,
        engine: Engine,
        bridge: Peer,
        start: link.Follow,
        send: Callable[[link.ToNear], None],
    ) -> None:
        self.name = start.feed
        self._engine, self._send = engine, send
        self._peer = Peer(Role.OBSERVER, bridge.via, via=bridge.via)
        self._feed: Feed = engine.feeds.of(self._peer)
        self._feed.watch(())  # which makes the first push due
        self._watched: set[int] = set()
        self._in_flight: list[link.Push] = []
        self._taken = asyncio.Event()
        self._pushing = engine.parts.tasks.keep_running(self._push(start.had + 1))

    def follow(self, follow: link.Follow) -> None:
        wanted = set(follow.sessions)
        for keys in (wanted.difference(follow.afresh or ()), wanted):
            if keys != self._watched:
                self._watched = keys
                self._feed.watch(tuple(keys))
        self._in_flight = [push for push in self._in_flight if push.number > follow.had]
        if not self._in_flight:
            self._taken.set()
        for push in self._in_flight if follow.afresh is not None else ():
            self._send(push)

    def end(self) -> None:
        self._pushing.cancel()
        self._engine.feeds.leave(self._peer)

    async def _push(self, first: int) -> None:
        for number in itertools.count(first):
            changes = await self._feed.next()
            await self._engine.parts.journal.hurried()
            self._taken.clear()
            self._send(push := link.Push(number, changes))
            self._in_flight.append(push)
            await self._feed.pause(FRAME)
            if self._in_flight:
                await self._taken_or_urgent()

    async def _taken_or_urgent(self) -> None:
        waits: list[asyncio.Task[object]] = [asyncio.create_task(self._taken.wait())]
        if len(self._in_flight) < _MOST_IN_FLIGHT:
            waits.append(asyncio.create_task(self._feed.pause(None)))
        try:
            await asyncio.wait(waits, return_when=asyncio.FIRST_COMPLETED)
        finally:
            for wait in waits:
                wait.cancel()
