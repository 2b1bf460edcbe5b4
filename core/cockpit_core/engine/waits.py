"""Park a call until its turn needs it, and hand each result to the session's owner once."""

import asyncio
import math
import time
from collections import Counter
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from contextvars import ContextVar
from dataclasses import dataclass
from typing import TypeVar

from cockpit_core.engine.bus import Bus
from cockpit_core.engine.history import History
from cockpit_core.engine.peers import Peer
from cockpit_core.engine.registry import Registry
from cockpit_core.engine.runners import Runners
from cockpit_core.engine.session import events
from cockpit_core.engine.session.requests import Pending
from cockpit_core.engine.session.session import Session
from cockpit_core.engine.session.turns import Prompt, Turn
from cockpit_core.engine.waking import Signal
from cockpit_core.model import commands
from cockpit_core.model.errors import CockpitError, Code, Failure
from cockpit_core.model.loose import as_int
from cockpit_core.model.requests import Approval
from cockpit_core.model.results import Opened, TurnFailedError, TurnResult
from cockpit_core.model.sessions import Role, State
from cockpit_core.model.tasks import DUE
from cockpit_core.model.text import one_line

K = TypeVar("K")

# Set for a caller's call that puts operator-only approvals to the person: which of them it can.
asks_person = ContextVar[Callable[[Pending], bool] | None]("asks_person", default=None)


@dataclass(frozen=True)
class WaitersChanged(events.Event):
    pass


class Waits:
    def __init__(self, bus: Bus, registry: Registry, runners: Runners, history: History) -> None:
        self._bus = bus
        self._registry = registry
        self._runners = runners
        self._history = history
        self._parked: Counter[tuple[int, Peer]] = Counter()  # calls for one session's result
        self._waiters: Counter[int] = Counter()  # those, and the calls of `wait` that cover it
        self._change = Signal()
        bus.subscribe(events.Changed, self._wake)
        bus.subscribe(WaitersChanged, self._wake)

    def is_awaited(self, session: Session) -> bool:
        return session.key in self._waiters

    def is_parked_on(self, session: Session) -> bool:
        return self.is_awaited(session) and any(key == session.key for key, _ in self._parked)

    @contextmanager
    def parked(self, peer: Peer, session: Session, blocking: bool = True) -> Iterator[None]:
        """The call that is parked on a session gets its result, and the peer's `wait` does not."""
        if not blocking:
            yield
            return
        with self._covering([session]), _counted(self._parked, (session.key, peer)):
            yield

    async def until(self, condition: Callable[[], bool], patience: float | None = None) -> bool:
        return await self._change.until(condition, patience)

    async def follow(self, peer: Peer, session: Session, turn: Turn) -> TurnResult:
        """The turn's oldest approval, else its oldest question, else its end."""
        await self.until(lambda: turn.latest().ended is not None or bool(open_to(peer, session)))
        if turn.latest().ended is None and (asked := self.request_for(peer, session, deliver=True)):
            return asked
        return await self.follow_rounds(peer, session, turn.latest().id)

    async def follow_rounds(self, peer: Peer, session: Session, turn_id: int) -> TurnResult:
        """The same, for a turn that has ended. A caller hears at once of a usage limit."""
        record = session.record

        def is_parked() -> bool:
            limited = record.due is not None and record.due.waiting.why == "usage_limit"
            return limited and peer.role is Role.CALLER

        await self.until(
            lambda: turn_id not in record.held or bool(open_to(peer, session)) or is_parked()
        )
        if turn_id in record.held:
            return await self.present(peer, session, deliver=True)
        return await self._ended(peer, session, _result_turn(session, turn_id), deliver=True)

    async def follow_due(self, peer: Peer, session: Session) -> TurnResult:
        """The same, for a prompt that is due."""
        with self.parked(peer, session):
            await self.until(lambda: session.record.due is None)
            if turn := session.turn or session.turns.last:
                return await self.follow(peer, session, turn)
            return await self.present(peer, session, deliver=True)

    async def follow_prompt(
        self, peer: Peer, session: Session, prompt: Prompt, wait: bool
    ) -> TurnResult:
        """Return when the prompt is stored and sent or, with `wait`, as `follow` does."""
        with self.parked(peer, session, wait):
            await self.until(lambda: prompt not in session.turns.queue)
            if (turn := prompt.turn) is None:
                message = "The prompt was not sent: it was taken back, or the session closed first."
                raise CockpitError(Code.INVALID_STATE, message)
            asked = session.requests.unanswered.values()  # about its check, before it is sent
            await self.until(
                lambda: turn.sent or turn.ended is not None or any(p.request.id for p in asked)
            )
            if turn.uncommitted:
                raise turn.uncommitted.error()
            if wait:
                return await self.follow(peer, session, turn)
        return running(session, turn)

    async def rejoin(self, peer: Peer, session: Session, turn_id: int, wait: bool) -> TurnResult:
        """Go on with a call that started or answered this turn under an earlier engine."""
        for turn in filter(None, (session.turn, session.turns.last)):
            if turn_id in (turn.id, *turn.earlier):
                if wait:
                    return await self.follow(peer, session, turn)
                return running(session, turn)
        if wait:
            return await self.follow_rounds(peer, session, turn_id)
        worktree = session.record.worktree
        return TurnResult(status="running", session=session.id, turn_id=turn_id, worktree=worktree)

    async def present(self, peer: Peer, session: Session, *, deliver: bool) -> TurnResult:
        """Where the session stands, without blocking."""
        if session.is_busy:
            return self.request_for(peer, session, deliver=deliver) or running(session)
        if (last := session.turns.last) is None:
            return TurnResult(status="done", session=session.id)
        return await self._ended(peer, session, last.id, deliver=deliver)

    def request_for(self, peer: Peer, session: Session, *, deliver: bool) -> TurnResult | None:
        waiting = open_to(peer, session)
        return self.asked(peer, session, waiting[0], deliver) if waiting else None

    def asked(self, peer: Peer, session: Session, pending: Pending, deliver: bool) -> TurnResult:
        if deliver and owns(peer, session):
            with self._runners.change(session):
                session.requests.hand_over(pending)
        return TurnResult(
            status="approval_needed" if pending.ask.type == "approval" else "question_needed",
            session=session.id,
            turn_id=pending.request.turn_id,
            request=pending.request,
            worktree=session.record.worktree,
        )

    async def first_result(
        self, peer: Peer, named: list[Session], timeout: float | None
    ) -> TurnResult:
        """The first result not yet handed over, of these sessions or of all the peer's."""
        # Someone else's results stay theirs; we only watch the turns that are running now.
        watched = {s for s in named if s.is_busy and not owns(peer, s)}
        turns = {s: s.turn for s in watched if s.turn}
        only = named[0] if len(named) == 1 else None
        deadline = math.inf if timeout is None else time.monotonic() + timeout

        def scope() -> list[Session]:
            return named or [s for s in self._registry.active.values() if owns(peer, s)]

        with self._covering([session for session in scope() if session.is_busy]):
            # The timeout is only ever around the sleep, so it cannot take a result with it.
            while not (result := await self._next(peer, scope(), watched, turns)):
                at_rest = not any(s.is_busy or s.state is State.OPENING for s in scope())
                # A reply may go on for a moment after its turn has ended.
                window = min(filter(None, map(_late_text_window, scope())), default=math.inf)
                left = deadline - time.monotonic()
                if at_rest and (window == math.inf or left <= 0):
                    if only and peer.role is not Role.CALLER:
                        return await self._history.result(only)
                    return TurnResult(status="done")
                if left <= 0:
                    if only and only.is_busy:
                        return running(only)
                    return TurnResult(status="running")
                with suppress(TimeoutError):
                    pause = min(window, left)
                    async with asyncio.timeout(None if pause == math.inf else pause):
                        await self._change.next()
        return result

    def hand_back(self, peer: Peer, result: TurnResult) -> None:
        """The client had stopped listening when this result went out."""
        session = self._registry.with_id(result.session)
        if session and owns(peer, session):
            with self._runners.change(session):
                if result.request and (pending := session.requests.shown.get(result.request.id)):
                    session.requests.set_delivered(pending, False)
                elif result.status == "done" and result.turn_id is not None:
                    session.ownership.owe_again(result.turn_id)

    def deliver(self, peer: Peer, session: Session, turn_id: int | None) -> bool:
        """The peer has this turn's result. Returns whether it was owed to that peer."""
        if turn_id is None or turn_id not in session.record.undelivered or not owns(peer, session):
            return False
        with self._runners.change(session):
            session.ownership.deliver(turn_id)
        return True

    def _wake(self, _session: Session, _event: events.Event) -> None:
        self._change.set()

    @contextmanager
    def _covering(self, sessions: list[Session]) -> Iterator[None]:
        try:
            with _counted(self._waiters, *(session.key for session in sessions)):
                for session in sessions:
                    self._bus.publish(session, WaitersChanged())
                yield
        finally:
            for session in sessions:
                self._bus.publish(session, WaitersChanged())

    async def _next(
        self, peer: Peer, scope: list[Session], watched: set[Session], turns: dict[Session, Turn]
    ) -> TurnResult | None:
        free = [session for session in scope if (session.key, peer) not in self._parked]
        # A script cannot remember what it was told, so it hears of a request until it is settled.
        once = peer.role is Role.CALLER
        requests = [
            (session, pending)
            for session in free
            for pending in open_to(peer, session)
            if not (once and pending.delivered)
        ]
        if requests:
            session, pending = min(requests, key=lambda found: found[1].request.at)
            return self.asked(peer, session, pending, deliver=True)
        for session in watched:
            turn = turns[session].latest() if session in turns else None
            if turn and turn.ended is not None and turn.id not in session.record.held:
                return await self._history.result(session, _result_turn(session, turn.id))
            if not session.is_busy:
                return await self._history.result(session)
        owed = [session for session in free if session.record.undelivered and owns(peer, session)]
        owed = [each for each in owed if not is_still_coming(each, each.record.undelivered[0])]
        if not owed:
            return None
        session = min(owed, key=lambda session: session.record.active_at)
        turn_id, result = session.record.undelivered[0], None
        with suppress(CockpitError):  # it was deleted meanwhile
            result = await self._whole_result(session, turn_id)
        if self.deliver(peer, session, turn_id) and result:
            return result
        return await self._next(peer, scope, watched, turns)

    async def _ended(self, peer: Peer, session: Session, turn: int, *, deliver: bool) -> TurnResult:
        result = await self._whole_result(session, turn)
        if deliver:
            self.deliver(peer, session, turn)
        if error := result.error:
            unsent = "".join(
                f" Queued, and not sent: {one_line(text)!r}." for text in result.unsent
            )
            raise TurnFailedError(Failure(error.code, error.message + unsent), result)
        return result

    async def _whole_result(self, session: Session, turn_id: int) -> TurnResult:
        """Read again if the reply has gone on while it was read."""
        while True:
            last = session.turns.last
            before = last and last.late_chunks
            result = await self._history.result(session, turn_id)
            if before == (last and last.late_chunks):
                return result


def is_still_coming(session: Session, turn_id: int | None) -> bool:
    """Whether this turn's reply has gone on after its end, and may go on further."""
    last = session.turns.last
    return bool(last and last.id == turn_id and last.late_chunks and _late_text_window(session))


def _late_text_window(session: Session) -> float:
    return session.turns.late_text_window() if session.is_open else 0


def _result_turn(session: Session, turn_id: int) -> int:
    """The last of the turns that share this one's result."""
    item = session.transcript.find(f"turn:{turn_id}")
    return (as_int(item.data.get("result_turn")) if item else None) or turn_id


def running(session: Session, turn: Turn | None = None) -> TurnResult:
    record, turn = session.record, turn or session.turn
    is_first = bool(record.due and not (turn or record.held))
    return TurnResult(
        status="running",
        session=session.id,
        turn_id=turn.id if turn else max(record.held, default=None),
        worktree=record.worktree,
        due=record.due.waiting if record.due else None,
        queued=is_first,
        ticket=DUE if is_first else "",
    )


def handed_over(command: object, result: object) -> TurnResult | None:
    """The result, if returning it took it off the caller's undelivered ones."""
    turn = result.turn if isinstance(result, Opened) else result
    blocking = isinstance(command, commands.Wait) or getattr(command, "wait", False)
    if blocking and isinstance(turn, TurnResult) and turn.status != "running" and turn.session:
        return turn
    return None


def owns(peer: Peer, session: Session) -> bool:
    return peer.role is not Role.OBSERVER and session.ownership.last_owner == peer.as_owner


def open_to(peer: Peer, session: Session) -> list[Pending]:
    """The requests that this peer should be given: approvals first, the oldest first."""

    def is_due(pending: Pending) -> bool:
        request = pending.request
        if pending.answer is not None:
            return False
        if peer.role is Role.CALLER and isinstance(request, Approval) and request.operator_only:
            if (can_ask := asks_person.get()) and owns(peer, session) and can_ask(pending):
                return not pending.delivered
            # A caller hears of a risky request once, so that it can tell the person.
            return not (session.settings.operator_approves or pending.delivered)
        return True

    waiting = filter(is_due, session.requests.shown.values())
    return sorted(waiting, key=lambda pending: pending.ask.type != "approval")


@contextmanager
def _counted(counter: Counter[K], *keys: K) -> Iterator[None]:
    counter.update(keys)
    try:
        yield
    finally:
        for key in keys:
            counter[key] -= 1
            if not counter[key]:
                del counter[key]
