"""Start, steer, queue and cancel turns."""

import asyncio
import time
import uuid
from typing import TYPE_CHECKING, Literal

import msgspec

from cockpit_core.agents.port import Ending
from cockpit_core.config.settings import Subagent
from cockpit_core.engine import clock
from cockpit_core.engine.peers import Peer
from cockpit_core.engine.session import Queued, Session, Turn
from cockpit_core.engine.settings import pin_error
from cockpit_core.engine.states import Event
from cockpit_core.model import commands, limits
from cockpit_core.model.errors import CockpitError, Code, Failure
from cockpit_core.model.items import Kind
from cockpit_core.model.loose import Json
from cockpit_core.model.results import TurnResult
from cockpit_core.model.sessions import Role, State
from cockpit_core.model.text import one_line
from cockpit_core.store.records import OpenTurn

if TYPE_CHECKING:
    from cockpit_core.engine.engine import Engine


class Turns:
    def __init__(self, engine: "Engine") -> None:
        self._engine = engine

    async def prompt(self, peer: Peer, command: commands.Prompt) -> TurnResult:
        session = self._engine.sessions.find_to_act(peer, command.session)
        check_length("goal", command.goal)
        return await self.send(Queued(command.text, peer), session, command.goal, command.wait)

    async def send(
        self, prompt: Queued, session: Session, goal: str | None = None, wait: bool = False
    ) -> TurnResult:
        engine, peer = self._engine, prompt.peer
        if peer.role is not Role.CALLER or not session.turn:
            check_prompt(prompt.text)
        engine.endings.end_agent_turn(session)
        await engine.starting.ready(peer, session)
        check_goal(peer, engine.subagents.refresh(session), goal)
        engine.endings.end_agent_turn(session)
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
        self.start(session, prompt, with_goal=goal is None or bool(goal.strip()))
        return await engine.waiting.follow_prompt(session, prompt, wait)

    def enqueue(self, session: Session, *prompts: Queued) -> None:
        session.queue.extend(prompts)
        self._queue_changed(session)

    def start_queued(self, session: Session) -> None:
        if session.queue and session.state is State.IDLE:
            self.start(session, session.queue.pop(0))
            self._queue_changed(session)

    async def unqueue(self, peer: Peer, command: commands.Unqueue) -> list[str]:
        session = self._engine.sessions.find_to_act(peer, command.session)
        taken = [prompt for prompt in session.queue if command.ticket in (None, prompt.ticket)]
        texts = [prompt.text for prompt in taken]
        session.queue = [prompt for prompt in session.queue if prompt not in taken]
        self._queue_changed(session)
        for text in texts:
            self._engine.sessions.tell_caller(peer, session, "unqueue", text)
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
        else:
            self._engine.endings.end(session, Ending("cancelled"))
        self._engine.changed(session)

    def ensure_turn(self, session: Session) -> None:
        """The agent is at work with no prompt open, so give that work a turn of its own."""
        if session.state is State.IDLE:
            self._open(session, "agent")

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
                item_id = f"steer:{session.transcript.count + 1}"
                session.transcript.add(Kind.PROMPT, turn.id, data, item_id)
                engine.sessions.tell_caller(peer, session, "steer", prompt.text)
                engine.changed(session)
                await engine.journal.try_commit()
                with engine.waiting.parked(peer, session, wait):
                    if wait:
                        return await engine.waiting.follow(peer, session, turn)
                return engine.waiting.running(session, turn)
            if session.agent is not agent:
                message = f"The text was not sent: session {session.id} closed meanwhile."
                raise CockpitError(Code.SUBAGENT_EXITED, f"{message} Send it again to revive it.")
            if session.turn is None:
                return await self.send(prompt, session, wait=wait)
        if len(session.queue) >= limits.QUEUED_PROMPTS:
            message = f"{limits.QUEUED_PROMPTS} prompts are queued already. Wait, or cancel."
            raise CockpitError(Code.LIMIT_EXCEEDED, message)
        prompt.ticket = uuid.uuid4().hex
        self.enqueue(session, prompt)
        try:
            await engine.journal.commit()
        except CockpitError:
            if prompt in session.queue:
                session.queue.remove(prompt)
                self._queue_changed(session)
            raise
        engine.sessions.tell_caller(peer, session, "prompt", prompt.text)
        if wait:
            return await engine.waiting.follow_prompt(session, prompt, wait)
        ahead = engine.waiting.running(session, turn)
        return msgspec.structs.replace(ahead, queued=True, ticket=prompt.ticket)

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

    def start(
        self, session: Session, prompt: Queued, *, origin: str = "", with_goal: bool = True
    ) -> Turn:
        record = session.record
        prompt.turn = turn = self._open(session, origin or str(prompt.peer.role))
        session.fold.prompt(turn.id, _prompt_data(session, prompt, turn.origin))
        record.error, record.last_at = None, record.active_at
        if not origin:
            record.last_prompt = prompt.text[:100]
            record.first_prompt = record.first_prompt or one_line(prompt.text, 60)
            record.forwarded_from = prompt.forwarded_from or record.forwarded_from
        goal = session.detail.goal if with_goal else ""
        turn.watched = prompt.peer in self._engine.feeds.by_peer
        prompt.sending = self._engine.spawn(self._deliver(session, turn, prompt.text, goal))
        return turn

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
                self._engine.endings.end(session, Ending(error=failure))
            raise failure.error() from None
        if session.turn is turn and session.agent:
            turn.sent, session.heard_at = True, time.monotonic()
            session.agent.prompt(text, goal)


def check_prompt(text: str) -> None:
    if not text.strip():
        raise CockpitError(Code.INVALID_STATE, "The prompt is empty. Say what the agent should do.")
    check_length("prompt", text)


def check_length(what: str, text: str | None) -> None:
    if text and len(text) > limits.PROMPT_CHARACTERS:
        raise CockpitError(
            Code.LIMIT_EXCEEDED,
            f"The {what} has {len(text):,} characters, and the limit is "
            f"{limits.PROMPT_CHARACTERS:,}. Put the text in a file and name the file instead.",
        )


def check_goal(peer: Peer, subagent: Subagent, goal: str | None) -> None:
    pinned = "goal" in subagent.pin and peer.role is not Role.OPERATOR
    if pinned and goal not in (None, subagent.goal):
        raise pin_error("goal", subagent.name)


def _prompt_data(session: Session, prompt: Queued, origin: str) -> Json:
    return {
        "internal": False,
        "sessionId": session.record.native_id,
        "prompt": [{"type": "text", "text": prompt.text}],
        "origin": str(origin),
        "by": prompt.peer.name,
        **({"forwarded_from": prompt.forwarded_from} if prompt.forwarded_from else {}),
        **({"ticket": prompt.ticket} if prompt.ticket else {}),
    }
