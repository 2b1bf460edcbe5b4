"""Park a call until its turn needs it, and hand each result to the session's owner once."""

import asyncio
from collections.abc import Iterator
from contextlib import contextmanager
from typing import TYPE_CHECKING

from cockpit_core.engine.peers import Peer
from cockpit_core.engine.session import Pending, Queued, Session, Turn
from cockpit_core.model import commands
from cockpit_core.model.errors import CockpitError, Code
from cockpit_core.model.requests import Approval
from cockpit_core.model.results import Notification, TurnFailedError, TurnResult
from cockpit_core.model.sessions import Role, State

if TYPE_CHECKING:
    from cockpit_core.engine.engine import Engine


class Waiting:
    def __init__(self, engine: "Engine") -> None:
        self._engine = engine

    @contextmanager
    def parked(self, peer: Peer, session: Session, blocking: bool = True) -> Iterator[None]:
        if not blocking:
            yield
            return
        session.waiters.append(peer)
        self._engine.changed(session)
        try:
            yield
        finally:
            session.waiters.remove(peer)
            self._engine.changed(session)

    async def follow(self, peer: Peer, session: Session, turn: Turn) -> TurnResult:
        """The turn's oldest approval, else its oldest question, else its end."""
        await self._engine.until(
            lambda: turn.latest().ended is not None or bool(_open_to(peer, session))
        )
        if turn.latest().ended is None and (asked := self.request_for(peer, session, deliver=True)):
            return asked
        return await self._ended(peer, session, turn.latest().id, deliver=True)

    async def follow_prompt(self, session: Session, prompt: Queued, wait: bool) -> TurnResult:
        """Return when the prompt is stored and sent or, with `wait`, as `follow` does."""
        peer = prompt.peer
        with self.parked(peer, session, wait):
            await self._engine.until(lambda: prompt not in session.queue)
            if prompt.turn is None or prompt.sending is None:
                message = "The prompt was not sent: it was taken back, or the session closed first."
                raise CockpitError(Code.INVALID_STATE, message)
            await asyncio.shield(prompt.sending)
            if wait:
                return await self.follow(peer, session, prompt.turn)
        return self.running(session, prompt.turn)

    async def present(self, peer: Peer, session: Session, *, deliver: bool) -> TurnResult:
        """Where the session stands, without blocking."""
        if session.turn:
            asked = self.request_for(peer, session, deliver=deliver)
            return asked or self.running(session, session.turn)
        if session.last_turn is None:
            return TurnResult(status="done", session=session.id)
        return await self._ended(peer, session, session.last_turn.id, deliver=deliver)

    def running(self, session: Session, turn: Turn) -> TurnResult:
        worktree = session.record.worktree
        return TurnResult(status="running", session=session.id, turn_id=turn.id, worktree=worktree)

    def request_for(self, peer: Peer, session: Session, *, deliver: bool) -> TurnResult | None:
        waiting = _open_to(peer, session)
        return self.asked(peer, session, waiting[0], deliver) if waiting else None

    async def wait(self, peer: Peer, command: commands.Wait) -> TurnResult:
        sessions = self._engine.sessions
        named = [sessions.find_to_act(peer, name) for name in command.sessions or ()]
        for session in named:
            sessions.claim(peer, session)
        # Someone else's results stay theirs; we only watch the turns that are running now.
        watched = {s: s.turn for s in named if s.turn and not self._owns(peer, s)}
        only = named[0] if len(named) == 1 else None
        loop = asyncio.get_running_loop()
        deadline = None if command.timeout is None else loop.time() + command.timeout

        def scope() -> list[Session]:
            return named or [s for s in sessions.active.values() if self._owns(peer, s)]

        with self._covering([session for session in scope() if session.turn]):
            # The timeout is only ever around the sleep, so it cannot take a result with it.
            while not (result := await self._next(peer, scope(), watched)):
                if not any(s.turn or s.state is State.OPENING for s in scope()):
                    if only and peer.role is not Role.CALLER:
                        return await self._engine.replies.result(only)
                    return TurnResult(status="done")
                try:
                    async with asyncio.timeout_at(deadline):
                        await self._engine.next_change()
                except TimeoutError:
                    if only and only.turn:
                        return self.running(only, only.turn)
                    return TurnResult(status="running")
        return result

    def hand_back(self, peer: Peer, result: TurnResult) -> None:
        """The client had stopped listening when this result went out."""
        session = self._engine.sessions.with_id(result.session)
        if session and self._owns(peer, session):
            if result.request and (pending := session.pending.get(result.request.id)):
                pending.delivered = False
            elif result.status == "done" and result.turn_id is not None:
                session.record.undelivered = sorted({*session.record.undelivered, result.turn_id})
            self._engine.changed(session)

    def mark_read(self, peer: Peer, session: Session, turn_id: int | None) -> None:
        if self._owns(peer, session):
            self._take(session, turn_id)

    def notifications(self, peer: Peer, session: Session) -> tuple[Notification, ...]:
        if not (session.is_open and self._owns(peer, session)):
            return ()
        prefix = f"{self._engine.server_id}:{session.id}"
        turns = [
            Notification(
                key=f"{prefix}:turn:{end.id}", type="turn", turn_id=end.id, outcome=end.outcome
            )
            for turn_id in session.record.undelivered
            if (end := self._engine.replies.turn_end(session, turn_id))
        ]
        requests = [
            Notification(
                key=f"{prefix}:{p.ask.type}:{p.request.id}", type=p.ask.type, request=p.request
            )
            for p in _open_to(peer, session)
            if not p.delivered
        ]
        return (*turns, *requests)

    def acknowledge(self, peer: Peer, keys: tuple[str, ...]) -> None:
        for session in self._engine.sessions.open.values() if keys else ():
            for notification in self.notifications(peer, session):
                if notification.key not in keys:
                    continue
                if notification.request:
                    session.pending[notification.request.id].delivered = True
                else:
                    self._take(session, notification.turn_id)

    @contextmanager
    def _covering(self, sessions: list[Session]) -> Iterator[None]:
        def count(step: int) -> None:
            for session in sessions:
                session.awaited += step
                self._engine.shown_differently(session)

        count(1)
        try:
            yield
        finally:
            count(-1)

    async def _next(
        self, peer: Peer, scope: list[Session], watched: dict[Session, Turn]
    ) -> TurnResult | None:
        replies = self._engine.replies
        # A script cannot remember what it was told, so it hears of a request until it is settled.
        once = peer.role is Role.CALLER
        requests = [
            (session, pending)
            for session in scope
            if peer not in session.waiters
            for pending in _open_to(peer, session)
            if not (once and pending.delivered)
        ]
        if requests:
            session, pending = min(requests, key=lambda found: found[1].request.at)
            return self.asked(peer, session, pending, deliver=True)
        for session, turn in watched.items():
            if turn.latest().ended is not None:
                return await replies.result(session, turn.latest().id)
        owed = [session for session in scope if self._undelivered(peer, session)]
        if not owed:
            return None
        session = min(owed, key=lambda session: session.record.active_at)
        turn_id = session.record.undelivered[0]
        try:
            result = await replies.result(session, turn_id)
        except CockpitError:  # deleted meanwhile
            self._take(session, turn_id)
            return await self._next(peer, scope, watched)
        return result if self._take(session, turn_id) else await self._next(peer, scope, watched)

    def _undelivered(self, peer: Peer, session: Session) -> bool:
        """A call of the same peer that is parked on the session gets its result instead."""
        free = self._owns(peer, session) and peer not in session.waiters
        return free and bool(session.record.undelivered)

    def asked(self, peer: Peer, session: Session, pending: Pending, deliver: bool) -> TurnResult:
        if deliver and self._owns(peer, session):
            pending.delivered, pending.outdated = True, False
        return TurnResult(
            status="approval_needed" if pending.ask.type == "approval" else "question_needed",
            session=session.id,
            turn_id=pending.request.turn_id,
            request=pending.request,
            worktree=session.record.worktree,
        )

    async def _ended(self, peer: Peer, session: Session, turn: int, *, deliver: bool) -> TurnResult:
        result = await self._engine.replies.result(session, turn)
        if deliver and self._owns(peer, session):
            self._take(session, turn)
        if result.error:
            raise TurnFailedError(result.error, result)
        return result

    def _take(self, session: Session, turn_id: int | None) -> bool:
        if turn_id is None or turn_id not in session.record.undelivered:
            return False
        session.record.undelivered.remove(turn_id)
        self._engine.changed(session)
        return True

    def _owns(self, peer: Peer, session: Session) -> bool:
        if peer.role is Role.OBSERVER:
            return False
        return session.last_owner is self._engine.sessions.owner_for(peer)


def _open_to(peer: Peer, session: Session) -> list[Pending]:
    """The requests that this peer could answer: approvals first, the oldest first."""
    return sorted(
        (
            pending
            for pending in session.pending.values()
            if not pending.decider
            and not (
                peer.role is Role.CALLER
                and isinstance(pending.request, Approval)
                and pending.request.operator_only
            )
        ),
        key=lambda pending: pending.ask.type != "approval",
    )
