"""Start, steer, queue, cancel and end turns."""

import asyncio
import time
from typing import TYPE_CHECKING, Literal

import msgspec

from cockpit_core.agents.port import Ending
from cockpit_core.config.settings import Subagent
from cockpit_core.engine import clock, progress
from cockpit_core.engine.peers import Peer
from cockpit_core.engine.session import Queued, Session, Turn
from cockpit_core.engine.settings import pin_error
from cockpit_core.engine.states import Event
from cockpit_core.model import commands, limits
from cockpit_core.model.errors import CockpitError, Code, Failure
from cockpit_core.model.items import Kind
from cockpit_core.model.loose import Json
from cockpit_core.model.results import TurnResult
from cockpit_core.model.sessions import Outcome, Role, State, TurnEnd
from cockpit_core.model.text import one_line
from cockpit_core.store.records import OpenTurn, SpendRow

if TYPE_CHECKING:
    from cockpit_core.engine.engine import Engine

_MOST_UNDELIVERED = 100


class Turns:
    def __init__(self, engine: "Engine") -> None:
        self._engine = engine

    async def prompt(self, peer: Peer, command: commands.Prompt) -> TurnResult:
        session = self._engine.sessions.find_to_act(peer, command.session)
        return await self.send(Queued(command.text, peer), session, command.goal, command.wait)

    async def send(
        self, prompt: Queued, session: Session, goal: str | None = None, wait: bool = False
    ) -> TurnResult:
        engine, peer = self._engine, prompt.peer
        if peer.role is not Role.CALLER or not session.turn:
            check_prompt(prompt.text)
        await engine.opening.ready(peer, session)
        check_goal(peer, engine.subagents.refresh(session), goal)
        self.end_agent_turn(session)
        if session.turn and peer.role is Role.CALLER:
            return await self._refuse(peer, session, wait)
        check_prompt(prompt.text)
        if peer.role is Role.OPERATOR:
            session.held = True
        if goal and goal.strip():
            session.detail.goal = goal.strip()
            engine.changed(session, detail=True)
        if session.turn:
            return await self._join(prompt, session, session.turn, wait)
        engine.sessions.tell_caller(peer, session, "prompt", prompt.text)
        turn, sending = self._start(session, prompt, with_goal=goal is None or bool(goal.strip()))
        with engine.waiting.parked(peer, session, wait):
            await asyncio.shield(sending)
            if wait:
                return await engine.waiting.follow(peer, session, turn)
        return engine.waiting.running(session, turn)

    async def unqueue(self, peer: Peer, command: commands.Unqueue) -> list[str]:
        session = self._engine.sessions.find_to_act(peer, command.session)
        texts = [prompt.text for prompt in session.queue]
        session.queue.clear()
        self._queue_changed(session)
        return texts

    async def cancel(self, peer: Peer, command: commands.Cancel) -> Literal["cancelling", "done"]:
        engine = self._engine
        session = engine.sessions.find_to_act(peer, command.session)
        if session.turn is None and session.state is not State.OPENING:
            return "done"
        engine.sessions.tell_caller(peer, session, "cancel")
        if command.force or session.turn is None:
            await asyncio.wait([engine.closing.shut(session, "forced")])
            return "done"
        self.interrupt(session)
        return "cancelling"

    def interrupt(self, session: Session, failure: Failure | None = None) -> None:
        """Ask the agent to stop. With `failure`, the turn fails whatever the agent then says."""
        if (turn := session.turn) is None:
            return
        turn.failure = turn.failure or failure
        turn.cancelled_at = turn.cancelled_at or time.monotonic()
        self._engine.requests.cancel_all(session)
        if session.agent and (turn.sent or turn.origin == "agent"):
            session.agent.cancel()
        if not turn.sent:
            self.end(session, Ending("cancelled"))
        self._engine.changed(session)

    def ensure_turn(self, session: Session) -> None:
        """The agent is at work with no prompt open, so give that work a turn of its own."""
        if session.state is State.IDLE:
            self._open(session, "agent")

    def end_agent_turn(self, session: Session) -> None:
        if session.turn and session.turn.origin == "agent" and not session.pending:
            self.end(session, Ending("end_turn"))

    def end(self, session: Session, ending: Ending) -> None:
        """Close the running turn, and start what waited for it."""
        turn = session.turn
        assert turn is not None
        failure = turn.failure or ending.error
        stopped = ending.stop_reason == "cancelled"
        outcome: Outcome = "error" if failure else "cancelled" if stopped else "done"
        follows = bool(turn.reasons) and not failure and turn.cancelled_at is None
        self._conclude(session, turn, ending, outcome, failure, announce=not follows)
        if follows:
            reasons = Queued("\n\n".join(dict.fromkeys(turn.reasons)), _REJECTION)
            turn.next, _ = self._start(session, reasons, origin="rule")
            turn.next.denials = turn.denials
        elif session.queue:
            self._start(session, session.queue.popleft())
            self._queue_changed(session)
        elif session.close_after_turn:
            self._engine.closing.shut(session, "closed")

    def cut_off(self, session: Session, reason: str, failure: Failure | None) -> None:
        """End the running turn of a session that is being closed."""
        turn = session.turn
        assert turn is not None
        self._engine.requests.cancel_all(session)
        if session.agent and reason != "exited" and turn.cancelled_at is None:
            session.agent.cancel()  # some agents leave a running command behind otherwise
        outcome: Outcome
        if reason == "forced":
            outcome, failure = ("error", turn.failure) if turn.failure else ("cancelled", None)
        else:
            outcome = "interrupted" if reason in ("shutdown", "interrupted") else "closed"
            cause = "The engine stopped" if outcome == "interrupted" else "It was closed"
            failure = failure or Failure(
                Code.SUBAGENT_EXITED,
                f"Session {session.id} did not finish its turn. {cause}, and edits may have "
                "landed. A prompt revives it.",
            )
        self._conclude(session, turn, Ending(), outcome, failure, reason=reason)

    def drop_queue(self, session: Session) -> None:
        """Nothing is sent behind anyone's back later, and nothing that was written is lost."""
        for text in session.record.queued:
            title = "This queued prompt was not sent, because the session closed"
            data = {"severity": "warning", "title": title, "description": text}
            session.transcript.add(Kind.NOTICE, None, data)
        session.queue.clear()
        self._queue_changed(session)

    async def _refuse(self, peer: Peer, session: Session, wait: bool) -> TurnResult:
        if result := self._engine.waiting.request_for(peer, session, deliver=wait):
            return msgspec.structs.replace(result, sent=False)
        doing = self._engine.activity(peer, session.id)
        raise CockpitError(
            Code.SESSION_BUSY,
            f"Session {session.id} is in a turn ({doing}), so the prompt was not sent. Call "
            "`wait` for its result, or `cancel`.",
        )

    async def _join(self, prompt: Queued, session: Session, turn: Turn, wait: bool) -> TurnResult:
        """Steer the running turn where the agent can be steered, else queue the text."""
        engine, agent, peer = self._engine, session.agent, prompt.peer
        steerable = turn.sent and turn.cancelled_at is None and not prompt.forwarded_from
        if agent and agent.steers and steerable and not session.queue:
            await engine.journal.commit()  # no prompt is taken while the disk fails
            if await agent.steer(prompt.text):
                data = _prompt_data(session, prompt, peer.role) | {"steering": True}
                session.transcript.add(Kind.PROMPT, turn.id, data, f"steer:{_next(session)}")
                engine.sessions.tell_caller(peer, session, "steer", prompt.text)
                engine.changed(session)
                await engine.journal.try_commit()
                with engine.waiting.parked(peer, session, wait):
                    if wait:
                        return await engine.waiting.follow(peer, session, turn)
                return engine.waiting.running(session, turn)
            if session.turn is None:
                return await self.send(prompt, session, wait=wait)
        if len(session.queue) >= limits.QUEUED_PROMPTS:
            message = f"{limits.QUEUED_PROMPTS} prompts are queued already. Wait, or cancel."
            raise CockpitError(Code.LIMIT_EXCEEDED, message)
        session.queue.append(prompt)
        self._queue_changed(session)
        try:
            await engine.journal.commit()
        except CockpitError:
            if prompt in session.queue:
                session.queue.remove(prompt)
                self._queue_changed(session)
            raise
        engine.sessions.tell_caller(peer, session, "prompt", prompt.text)
        if wait:
            return await engine.waiting.follow_queued(peer, session, prompt)
        return msgspec.structs.replace(engine.waiting.running(session, turn), queued=True)

    def _queue_changed(self, session: Session) -> None:
        session.record.queued = [prompt.text for prompt in session.queue]
        self._engine.changed(session)

    def _open(self, session: Session, origin: str) -> Turn:
        record = session.record
        session.move(Event.TURN_STARTS)
        turn = session.turn = Turn(self._engine.counters.take("turn"), origin)
        record.active_at = clock.now()
        record.open_turn = OpenTurn(turn.id, origin, record.active_at)
        record.unread, session.activity, session.heard_at = False, "", turn.started
        self._engine.changed(session)
        return turn

    def _start(
        self, session: Session, prompt: Queued, *, origin: str = "", with_goal: bool = True
    ) -> tuple[Turn, asyncio.Task[None]]:
        record = session.record
        prompt.turn = turn = self._open(session, origin or str(prompt.peer.role))
        session.fold.prompt(turn.id, _prompt_data(session, prompt, turn.origin))
        record.error, record.last_at = None, record.active_at
        if not origin:
            record.last_prompt = prompt.text[:100]
            record.first_prompt = record.first_prompt or one_line(prompt.text, 60)
            record.forwarded_from = prompt.forwarded_from or record.forwarded_from
        goal = session.detail.goal if with_goal else ""
        return turn, self._engine.spawn(self._deliver(session, turn, prompt.text, goal))

    async def _deliver(self, session: Session, turn: Turn, text: str, goal: str) -> None:
        """Commit the prompt, and only then send it."""
        engine, record = self._engine, session.record
        await engine.edits.before_turn(session, turn)
        if session.turn is turn:
            record.prompted = True
            engine.changed(session)
        try:
            await engine.journal.commit()
        except CockpitError as error:
            failure = Failure(error.code, f"The prompt was not sent. {error.message}")
            if session.turn is turn:
                self.end(session, Ending(error=failure))
            raise failure.error() from None
        if session.turn is turn and session.agent:
            turn.sent, session.heard_at = True, time.monotonic()
            session.agent.prompt(text, goal)

    def _conclude(
        self,
        session: Session,
        turn: Turn,
        ending: Ending,
        outcome: Outcome,
        failure: Failure | None,
        *,
        reason: str = "",
        announce: bool = True,
    ) -> None:
        engine, record = self._engine, session.record
        engine.requests.cancel_all(session)
        if outcome != "done":
            session.fold.cut_off_calls()
        if ending.response is not None:
            session.transcript.amend(f"prompt:{turn.id}", result=ending.response)
        turn.ended = session.idle_since = time.monotonic()
        record.active_at = clock.now()
        tokens, cost = progress.tokens_in(ending.usage), progress.count_cost(record)
        if tokens is not None:
            record.tokens = (record.tokens or 0) + tokens
        engine.journal.add(SpendRow(turn.id, record.subagent, record.active_at, tokens, cost))
        usage = record.usage
        data = {
            "outcome": outcome,
            "origin": turn.origin,
            "error": failure.message if failure else None,
            "code": str(failure.code) if failure else None,
            "stopReason": ending.stop_reason,
            "usage": ending.usage,
            "context": {"used": usage.used, "size": usage.size} if usage else None,
            "duration_ms": round((turn.ended - turn.started) * 1000),
            "tokens": tokens,
            "cost": msgspec.to_builtins(cost),
            **({"reason": reason} if reason else {}),
        }
        session.transcript.add(Kind.TURN, turn.id, data, f"turn:{turn.id}")
        record.last_turn = TurnEnd(turn.id, outcome, ending.stop_reason, failure)
        record.open_turn, record.error = None, failure
        record.unread = reason != "closed"
        if announce:
            # The operator's turns are seen in the cockpit, so a script is owed only the last.
            kept = 1 if session.owner is engine.sessions.operator else _MOST_UNDELIVERED
            record.undelivered = [*record.undelivered, turn.id][-kept:]
        session.turn, session.last_turn, session.working = None, turn, False
        session.move(Event.TURN_ENDS)
        session.finishing = engine.spawn(self._finish(session, turn, session.finishing))
        engine.changed(session)

    async def _finish(
        self, session: Session, turn: Turn, earlier: asyncio.Task[None] | None
    ) -> None:
        if earlier and not earlier.done():
            await asyncio.wait([earlier])
        if changed := await self._engine.edits.after_turn(session, turn):
            session.transcript.amend(f"turn:{turn.id}", changed_files=list(changed))
            if (last := session.record.last_turn) and last.id == turn.id:
                session.record.last_turn = msgspec.structs.replace(last, changed_files=changed)
            self._engine.changed(session)
        await self._engine.journal.try_commit()


_REJECTION = Peer(Role.OPERATOR, "rejection")  # the author of a prompt that carries a reason


def check_prompt(text: str) -> None:
    if not text.strip():
        raise CockpitError(Code.INVALID_STATE, "The prompt is empty. Say what the agent should do.")
    if len(text) > limits.PROMPT_CHARACTERS:
        raise CockpitError(
            Code.LIMIT_EXCEEDED,
            f"The prompt has {len(text):,} characters, and the limit is "
            f"{limits.PROMPT_CHARACTERS:,}. Put the text in a file and name the file instead.",
        )


def check_goal(peer: Peer, subagent: Subagent, goal: str | None) -> None:
    pinned = "goal" in subagent.pin and peer.role is not Role.OPERATOR
    if pinned and goal not in (None, subagent.goal):
        raise pin_error("goal", subagent.name)


def _next(session: Session) -> int:
    return session.transcript.count + 1


def _prompt_data(session: Session, prompt: Queued, origin: str) -> Json:
    return {
        "internal": False,
        "sessionId": session.record.native_id,
        "prompt": [{"type": "text", "text": prompt.text}],
        "origin": str(origin),
        "by": prompt.peer.name,
        **({"forwarded_from": prompt.forwarded_from} if prompt.forwarded_from else {}),
    }
