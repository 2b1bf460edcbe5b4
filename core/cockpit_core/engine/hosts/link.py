"""The link to one host: keep it up, notice its silence, and carry each call over it once."""

import asyncio
import itertools
import logging
import time
import uuid
from collections.abc import Mapping
from contextlib import suppress
from dataclasses import dataclass, field
from typing import Protocol, TypeVar

import msgspec
from msgspec.structs import replace

from cockpit_core.engine.hosts.names import Names
from cockpit_core.engine.hosts.passage import NoPassageError, Passage, passage_to
from cockpit_core.engine.mirrors import Mirror
from cockpit_core.engine.parts import Parts
from cockpit_core.engine.peers import Peer
from cockpit_core.engine.receipts import key_of
from cockpit_core.engine.waking import Signal
from cockpit_core.model import commands, link
from cockpit_core.model.errors import CockpitError, Code, Failure
from cockpit_core.model.hosts import KEYS, Host, OfferTask
from cockpit_core.model.limits import LINE_BYTES
from cockpit_core.model.results import TurnFailedError, TurnResult
from cockpit_core.model.sessions import CONNECTING, HostState, Role
from cockpit_core.model.text import one_line

logger = logging.getLogger(__name__)

R = TypeVar("R")

_decode = msgspec.json.Decoder(link.ToNear).decode
# These count ticks of a second, so that a laptop's sleep or our own delays are not the host's.
_PING_EVERY, _OVERDUE, _UNSENT, _LOST = 3, 4, 8, 12
_IN_TIME = 10.0  # seconds in which an act must arrive, which is less than it takes to lose a link
_SLOWEST = 10_000  # bytes a second, for the time that a long one gets besides
_FIRST_LINK = 5.0  # seconds from the start, in which a list waits for a host to be reached
_LONGEST_RESULT = 2 * LINE_BYTES
_GRACE = 20.0  # seconds for which a call in flight waits for the next link
_FIRST_RETRY, _LAST_RETRY, _AFTER_REFUSAL = 0.25, 15.0, 900.0
_HARMLESS = commands.Wait | commands.MarkSeen  # late, or for a second time
_STARTING = commands.Open | commands.Queue | commands.Prompt | OfferTask
_STOP_NOTE = "stopped host:"
_SLOW = "It is slow to answer."
_STOPPED = "Its engine was stopped. A new session or a prompt there starts it again."


class HostAwayError(CockpitError):
    def __init__(self, message: str, *, in_doubt: bool = False) -> None:
        super().__init__(Code.HOST_UNREACHABLE, message)
        self.in_doubt = in_doubt


class Near(Protocol):
    """What a link needs of this machine."""

    def environment(self) -> Mapping[str, str]: ...
    def roll(self) -> tuple[list[Peer], bool]: ...
    def name_of(self, server_id: str) -> str: ...


@dataclass
class _Call:
    ask: link.Ask
    visit: str  # in which it was sent; "" if it may simply be run again
    answer: link.Answer | None = None
    begun: bytearray = field(default_factory=bytearray)  # of a long result


class Link:
    def __init__(self, host: Host, parts: Parts, near: Near) -> None:
        self.host = host
        self.mirror = Mirror(HostState(name=host.name, way=host.way, trouble=CONNECTING))
        self.names = Names(host, self.mirror.ids)
        self.far_home = ""
        self.is_removed = False
        self.changed = Signal()
        self._parts, self._near = parts, near
        self._passage: Passage | None = None
        self._attempts = 0  # that have ended
        self._retry = asyncio.Event()
        self._note = f"{_STOP_NOTE}{host.first_key};"
        self._may_start = not parts.keeper.take_notes(self._note)
        self._began = time.monotonic()
        self._silent = 0  # ticks since a ping went out with nothing heard after it
        self._pings = itertools.count(1)
        self._pong = link.Pong(0, 0)
        self._calls: dict[str, _Call] = {}
        self._feed, self._had = uuid.uuid4().hex, 0

    @property
    def is_up(self) -> bool:
        return self._passage is not None

    @property
    def server_id(self) -> str:
        return self._passage.welcome.server_id if self._passage else ""

    @property
    def is_stopped(self) -> bool:
        return not self._may_start

    @property
    def answers(self) -> bool:
        return self.is_up and self._silent < _OVERDUE

    @property
    def state(self) -> HostState:
        state = self.mirror.state
        return state if state.trouble or self.answers else replace(state, trouble=_SLOW)

    @property
    def problem(self) -> str:
        return self.state.problem or replace(self.state, trouble=_SLOW).problem

    # Calls

    async def call(
        self, peer: Peer, command: commands.Command[R], call: str, *, patient: bool = True
    ) -> R:
        """The command names things as the host does. Unless `patient`, silence ends the wait."""
        key, arguments = key_of(peer, call), msgspec.Raw(msgspec.json.encode(command))
        ask = link.Ask(
            key=key, sender=_sender(peer), command=type(command).__name__, arguments=arguments
        )
        is_act, visit = not (command.reads or isinstance(command, _HARMLESS)), ""
        if not (await self._reach(command, patient) and (not is_act or await self._answers_now())):
            is_repeat = call.partition("#")[0] in (peer.again or ())  # the last engine sent it
            raise self._in_doubt() if is_act and is_repeat else self._unsent(is_act)
        if is_act:
            assert self._passage
            ask = replace(ask, by=self._pong.clock + _IN_TIME + len(arguments) / _SLOWEST)
            visit = self._passage.welcome.visit
        self._calls[key] = sent = _Call(ask, visit)
        try:
            self._send(ask)
            if not patient:
                self.ping()
            answer = await self._answer(sent, patient)
        except BaseException:
            if self._calls.pop(key, None) and not self._parts.runners.stopping:
                self._send(link.Done(key, taken=False))
            raise
        self._calls.pop(key, None)
        if not command.reads:
            self._send(link.Done(key, taken=True))
        return self._result(peer, command, answer)

    def hand_back(self, peer: Peer, turn: TurnResult) -> None:
        own = replace(turn, session=self.names.own(turn.session), output=None)
        if turn.request:
            own = replace(own, request=replace(turn.request, id=self.names.own(turn.request.id)))
        self._send(link.HandBack(_sender(peer), own))

    async def look(self, patience: float) -> None:
        """Find out how it stands now. With `patience`, one that is not connected is tried again."""
        await (self._try_now(patience) if patience else self._reach(None, patient=False))
        if self.is_up and await self._answers_now():
            await self.changed.until(lambda: self.mirror.is_loaded or not self.answers)

    async def _try_now(self, patience: float, *, start: bool = False) -> None:
        """Wait for the attempt that is under way, or make one."""
        attempts = self._attempts
        if start:
            self._set_stopped(False)
        if not self.is_up:
            self._retry.set()
            await self.changed.until(lambda: self.is_up or self._attempts > attempts, patience)

    async def _reach(self, command: object, patient: bool) -> bool:
        if self.mirror.state.is_connecting:
            left = None if patient else max(0, self._began + _FIRST_LINK - time.monotonic())
            await self.changed.until(lambda: self.is_up or self._attempts > 0, left)
        elif patient and isinstance(command, _STARTING) and not self._may_start:
            await self._try_now(_GRACE, start=True)
            await self._try_now(_GRACE)  # that may have been an attempt which starts no engine
        elif patient and (getattr(command, "reads", False) or isinstance(command, _STARTING)):
            await self._try_now(_OVERDUE)
        return self.is_up if patient else self.answers

    async def _answers_now(self) -> bool:
        """An act goes only into a link that has just answered, so "not sent" is nearly always
        known, and it carries a time by which it must arrive.
        """
        passage, number = self._passage, self.ping()
        await self.changed.until(
            lambda: (
                self._pong.number >= number
                or self._passage is not passage
                or self._silent >= _UNSENT
            )
        )
        return self._pong.number >= number and self._passage is passage

    async def _answer(self, call: _Call, patient: bool) -> link.Answer:
        while True:
            await self.changed.until(
                lambda: bool(call.answer) or not (self.is_up if patient else self.answers)
            )
            if not call.answer and patient:
                await self.changed.until(lambda: self.is_up, _GRACE)
            if call.answer:
                return call.answer
            if not (patient and self.is_up):
                raise self._in_doubt() if call.visit else HostAwayError(self.problem)

    def _result(self, peer: Peer, command: commands.Command[R], answer: link.Answer) -> R:
        if answer.unsent:
            raise HostAwayError(f"Nothing was sent: the link to {self.host.name} broke. Try again.")
        if answer.forgotten:
            raise self._in_doubt()
        peer.actions += self.names.inward(answer.actions)
        if answer.failure:
            failure = Failure(answer.failure.code, self.names.said(answer.failure.message))
            turn = self.names.inward(answer.turn)
            raise TurnFailedError(failure, turn) if turn else failure.error()
        try:
            result: R = msgspec.json.decode(answer.result, type=command.result_type())
        except (msgspec.DecodeError, RecursionError) as error:
            message = f"{self.host.name} sent an answer that cannot be read: {error}."
            raise CockpitError(Code.INTERNAL_ERROR, f"{message} See `cockpit doctor`.") from None
        return self.names.inward(result)

    def _unsent(self, is_act: bool) -> HostAwayError:
        return HostAwayError(f"Nothing was sent. {self.problem}" if is_act else self.problem)

    def _in_doubt(self) -> HostAwayError:
        return HostAwayError(
            f"The link to {self.host.name} broke before its answer came, so this may or may not "
            "have been done. It will not be sent again. Look once the host is back: a turn that "
            "began goes on, and `wait` gets its result.",
            in_doubt=True,
        )

    # The link itself

    async def run(self) -> None:
        try:
            await self._keep_up()
        finally:
            self._passage, self._attempts, self.is_removed = None, self._attempts + 1, True
            self.changed.set()

    async def _keep_up(self) -> None:
        delay = _FIRST_RETRY
        while True:
            began, needs_a_person = time.monotonic(), False
            self._retry.clear()
            try:
                trouble = await self._serve()
            except NoPassageError as error:
                trouble, needs_a_person = str(error), error.needs_a_person
            except Exception as error:  # whatever a host sends, only its own link suffers
                logger.warning("The link to %s failed", self.host.name, exc_info=True)
                trouble = f"It sent something that cannot be read: {one_line(str(error))}"
            lasted = self.is_up and time.monotonic() - began > _PING_EVERY
            self._passage, self._attempts = None, self._attempts + 1
            self._set_trouble(trouble if self._may_start else _STOPPED)
            delay = _FIRST_RETRY if lasted else min(delay * 2, _LAST_RETRY)
            with suppress(TimeoutError):
                pause = _AFTER_REFUSAL if needs_a_person else delay
                await asyncio.wait_for(self._retry.wait(), pause)

    def retry(self) -> None:
        self._retry.set()

    async def leave(self) -> None:
        number = self.ping(leaving=True)
        await self.changed.until(lambda: self._pong.number >= number or not self.answers)

    def ping(self, *, leaving: bool = False) -> int:
        callers, whole = ([], True) if leaving else self._near.roll()
        number = next(self._pings)
        self._send(link.Ping(number, list(map(_sender, callers)), list(self._calls), whole))
        self._silent = self._silent or 1
        return number

    def follow(self, *, anew: bool = False) -> None:
        watched = [k for k in self._parts.mirrors.watched if k - k % KEYS == self.host.first_key]
        afresh = tuple(key % KEYS for key in watched if key not in self.mirror.tails)
        sessions = tuple(key % KEYS for key in watched)
        self._send(link.Follow(self._feed, self._had, sessions, afresh if anew else None))

    async def _serve(self) -> str:
        """Returns why the link has ended."""
        parts, env = self._parts, self._near.environment()
        async with passage_to(self.host, parts.home, env, self._may_start, self._heard) as passage:
            if other := self._near.name_of(passage.welcome.server_id):
                raise NoPassageError(f"It leads to {other}. Remove it from the config.")
            self._passage, self._silent = passage, 0
            self._set_stopped(False)
            self.far_home = passage.welcome.home
            self.names.set_clock(passage.welcome.now)
            self.follow(anew=True)
            self.ping()
            for call in self._calls.values():
                self._send(replace(call.ask, sent_in=call.visit, by=None))
            self.changed.set()
            pulse = asyncio.create_task(self._pulse(passage))
            try:
                async for line in passage.lines:
                    self._receive(_decode(line))
            finally:
                pulse.cancel()
            return "It does not answer." if self._silent >= _LOST else "The link has ended."

    async def _pulse(self, passage: Passage) -> None:
        for tick in itertools.count(1):
            await asyncio.sleep(1)
            if self._silent:
                self._silent += 1
                self.changed.set()
            if self._silent >= _LOST:
                passage.end()
            elif tick % _PING_EVERY == 0:
                self.ping()

    def _heard(self) -> None:
        was_overdue, self._silent = self._silent >= _OVERDUE, 0
        if was_overdue:
            self.changed.set()

    def _receive(self, message: link.ToNear) -> None:
        match message:
            case link.Answer() if call := self._calls.get(message.key):
                self._take_answer(call, message)
            case link.Pong() if message.number:
                self._pong = message
                if self.mirror.is_loaded:  # any push that was missed has come before this
                    self._set_trouble("")
            case link.Push() if message.number == self._had + 1:  # any other is sent again
                changes = self.names.inward(message.changes)
                if changes.problems is not None:
                    said = [self.names.said(one_line(text, 500)) for text in changes.problems[:10]]
                    changes = replace(changes, problems=said)
                self._parts.mirrors.take(self.mirror, changes)
                self._had = message.number
                self._set_trouble("")
                self.follow()
            case link.Stopped():
                self._set_stopped(True)
        self.changed.set()

    def _take_answer(self, call: _Call, answer: link.Answer) -> None:
        if answer.piece:
            if not answer.offset:
                call.begun.clear()
            if answer.offset != len(call.begun):
                return
            call.begun += answer.piece
            if len(call.begun) > _LONGEST_RESULT:
                raise ValueError(f"a result of over {_LONGEST_RESULT >> 20} MiB")
            if len(call.begun) < answer.size:
                self._send(link.More(answer.key, len(call.begun)))
                return
            answer = replace(answer, result=msgspec.Raw(bytes(call.begun)), piece=b"")
        call.answer = call.answer or answer

    def _set_stopped(self, stopped: bool) -> None:
        """The keeper remembers it, so that a restart of this engine starts none there."""
        if stopped != self.is_stopped:
            self._may_start = not stopped
            self._parts.keeper.note(self._note, {"": b"stopped"} if stopped else None)
            self._parts.keeper.hurry()

    def _set_trouble(self, trouble: str) -> None:
        state = self.mirror.state
        if trouble != state.trouble:
            version = one_line(self._passage.welcome.version, 40) if self._passage else ""
            state = replace(state, trouble=trouble, version=version or state.version)
            self._parts.mirrors.set_state(self.mirror, state)
            logger.info("%s", state.problem or f"{state.name} is connected")
        self.changed.set()

    def _send(self, message: link.ToFar) -> None:
        if self._passage:
            self._passage.send(message)


def _sender(peer: Peer) -> link.Sender:
    return link.Sender(
        role=peer.role,
        name=peer.name,
        note=peer.note,
        client=peer.client or peer.id,
        token=peer.id if peer.role is Role.CALLER else "",
        watching=peer.watching,
    )
