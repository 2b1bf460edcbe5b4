"""Route what one agent process says to the transcript, the turn and the requests."""

import time
from typing import TYPE_CHECKING

from cockpit_core.agents.port import Agent, Ask, Ending
from cockpit_core.engine import clock, progress
from cockpit_core.engine.fold import CHUNKS
from cockpit_core.engine.session import Session
from cockpit_core.model.calls import FINISHED, ToolCall
from cockpit_core.model.errors import Failure
from cockpit_core.model.items import Direction, Item, Kind
from cockpit_core.model.loose import Json, as_text
from cockpit_core.model.sessions import ConfigOption, State
from cockpit_core.model.text import one_line

if TYPE_CHECKING:
    from cockpit_core.engine.engine import Engine

_LATE_TEXT = 1.0  # seconds after a turn's end in which text still belongs to it
_ACTIVITIES = {"agent_message_chunk": "writing", "agent_thought_chunk": "thinking"}


class SessionListener:
    """Once its agent is no longer the session's, it only logs, and turns requests down."""

    agent: Agent

    def __init__(self, engine: "Engine", session: Session, longest_line: int) -> None:
        self._engine = engine
        self._session = session
        self._longest_line = longest_line
        self._keeps_replay = session.transcript.count == 0

    @property
    def _current(self) -> bool:
        return self._session.agent is self.agent

    def on_line(self, direction: Direction, line: bytes) -> None:
        session, size = self._session, len(line)
        if session.deleting:
            return
        if size > self._longest_line:
            line = line[: min(self._longest_line, 2000)] + b" [cut: %d bytes in all]" % size
        session.record.log_count += 1
        session.log.append((session.key, session.record.log_count, clock.now(), direction, line))
        self._engine.journal.note(session, size + 200)

    def on_update(self, update: Json) -> None:
        if not self._current:
            return
        session, name = self._session, as_text(update.get("sessionUpdate"))
        if name in CHUNKS:
            session.fold.update(update, self._turn_for_text(name))
            self._heard(_ACTIVITIES.get(name, session.activity))
            return
        if name == "tool_call" or (
            name == "tool_call_update" and not session.fold.knows_call(update)
        ):
            self._engine.turns.ensure_turn(session)
        if item := session.fold.update(update, session.turn_id):
            self._on_call(item)
        elif progress.apply(update, session.record, session.detail):
            session.heard_at = time.monotonic()
            self._engine.changed(session, detail=name != "usage_update")
        else:
            self._engine.streamed(session)

    def on_replay(self, update: Json) -> None:
        if not self._current:
            return
        if self._keeps_replay:
            self._session.fold.update(update, None)
        progress.apply(update, self._session.record, self._session.detail)
        self._engine.changed(self._session, detail=True)

    def on_ask(self, ask: Ask) -> None:
        if self._current:
            self._engine.requests.receive(self._session, self.agent, ask)
            self._heard(self._session.activity)
        else:
            decline(self.agent, ask)

    def on_withdrawn(self, ask: Ask) -> None:
        if self._current:
            self._engine.requests.withdraw(self._session, ask)

    def on_item(self, kind: Kind, data: Json) -> None:
        if self._current:
            self._session.transcript.add(kind, self._session.turn_id, data)
            self._engine.streamed(self._session)

    def on_options(self, options: tuple[ConfigOption, ...]) -> None:
        if self._current:
            self._engine.settings.adopt(self._session, options)

    def on_ending(self, ending: Ending) -> None:
        turn = self._session.turn
        if self._current and turn and turn.sent:
            self._session.record.answered |= ending.stop_reason == "end_turn"
            self._engine.endings.end(self._session, ending)

    def on_working(self, working: bool) -> None:
        session = self._session
        if self._current:
            session.working = working
            if not working and session.turn and session.turn.origin == "agent":
                self._engine.endings.end_agent_turn(session)

    def on_exit(self, failure: Failure) -> None:
        # While it starts, the call that waits on the agent fails and reports it.
        if self._current and self._session.state is not State.OPENING:
            self._engine.closing.shut(self._session, "exited", failure)
        elif self._current:
            self._session.record.error = failure

    async def room(self) -> None:
        await self._engine.journal.room(self._session)

    def _turn_for_text(self, name: str) -> int | None:
        session, last = self._session, self._session.last_turn
        if session.turn is None and name in _ACTIVITIES:
            late = last and last.ended and time.monotonic() - last.ended < _LATE_TEXT
            if last and late and not session.working:
                return last.id
            self._engine.turns.ensure_turn(session)
        if session.turn and name == "agent_message_chunk":
            session.turn.spoke = True
        return session.turn_id

    def _on_call(self, item: Item) -> None:
        # Its output may be long, and nothing here needs it.
        call = ToolCall.of(item.data | {"rawOutput": None})
        self._engine.requests.revise(self._session, item)
        if call.status == "completed":
            self._engine.edits.note_call(self._session, call)
        self._heard("" if call.status in FINISHED else one_line(call.label, 80))

    def _heard(self, activity: str) -> None:
        session = self._session
        session.heard_at = session.idle_since = time.monotonic()
        now = clock.now()
        if activity != session.activity or now - session.record.active_at >= 1000:
            session.activity, session.record.active_at = activity, now
            session.record.answered |= session.turn is not None and session.turn.sent
            self._engine.changed(session)
        else:
            self._engine.streamed(session)


def decline(agent: Agent, ask: Ask) -> None:
    """The answer that a request gets when nobody will decide it."""
    if ask.type == "approval":
        agent.choose(ask, None)
    else:
        agent.answer(ask, "cancel", {})


class Deaf:
    """The listener of an agent that is started only to delete a session or to be checked."""

    agent: Agent

    def __init__(self) -> None:
        self.options: tuple[ConfigOption, ...] = ()

    def on_ask(self, ask: Ask) -> None:
        decline(self.agent, ask)

    def on_options(self, options: tuple[ConfigOption, ...]) -> None:
        self.options = options

    def on_line(self, direction: Direction, line: bytes) -> None: ...
    def on_update(self, update: Json) -> None: ...
    def on_replay(self, update: Json) -> None: ...
    def on_withdrawn(self, ask: Ask) -> None: ...
    def on_item(self, kind: Kind, data: Json) -> None: ...
    def on_ending(self, ending: Ending) -> None: ...
    def on_working(self, working: bool) -> None: ...
    def on_exit(self, failure: Failure) -> None: ...
    async def room(self) -> None: ...
