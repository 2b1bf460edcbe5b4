"""Choose the conversation that a starting agent goes on with: new, its own, or a fork's copy."""

import os
from contextlib import suppress

from cockpit_core.agents.port import Agent
from cockpit_core.engine.gate import Gate
from cockpit_core.engine.registry import Registry
from cockpit_core.engine.session.catching_up import unheard
from cockpit_core.engine.session.session import Session
from cockpit_core.model.conversations import Conversation, Origin
from cockpit_core.model.errors import CockpitError, Code
from cockpit_core.model.items import Kind
from cockpit_core.model.loose import Json
from cockpit_core.model.record import SessionRecord
from cockpit_core.store import queries
from cockpit_core.store.database import Store
from cockpit_core.store.records import Selection

NOT_REOPENED = (Code.AGENT_ERROR, Code.RESUME_NOT_SUPPORTED)


class Continuing:
    def __init__(self, store: Store, registry: Registry) -> None:
        self._store = store
        self._registry = registry

    async def begin(self, agent: Agent, gate: Gate, replay: list[Json]) -> str:
        """Returns the native id. `replay` fills with what the agent says of its history."""
        record = gate.session.record
        if record.origin:
            return await self._fork(agent, gate, record.origin)
        if record.unheard_since is not None and record.prompted:
            return await self._catch_up(agent, gate, replay)
        with gate as session:
            session.continuity.caught_up()  # that conversation was another agent's
        try:
            return await agent.begin(record.native_id if record.prompted else None)
        except CockpitError as error:
            if not record.prompted or error.code not in NOT_REOPENED:
                raise
            if record.answered:
                error.message = (
                    f"{error.message.rstrip('.')}. If its conversation cannot be had again, "
                    f"`cockpit prompt {record.id} /clear` begins a new one with the same files."
                )
                raise
        # Its only prompts failed or never arrived, so the agent has nothing to resume.
        native_id = await agent.begin(None)
        with gate as session:
            session.turns.set_prompted(False)
        return native_id

    def holder(self, adapter: str, native_id: str) -> Session | None:
        def holds(record: SessionRecord) -> bool:
            return (record.adapter, record.native_id) == (adapter, native_id)

        return next(self._registry.all_where(holds, native_id=native_id), None)

    def taken(self, adapter: str) -> set[str]:
        """The native id of each conversation that is a session's, or was until it was cleared."""
        sessions = self._registry.all_where(lambda r: r.adapter == adapter, adapter=adapter)
        return {
            native_id
            for session in sessions
            for native_id in (*session.record.former_ids, session.record.native_id)
        }

    async def _fork(self, agent: Agent, gate: Gate, origin: Origin) -> str:
        copy = await agent.fork(origin) if origin.native_id else ""
        native_id = await agent.begin(copy or None)
        with gate as session:
            session.continuity.set_origin(None)
            if copy:
                session.turns.inherit_agent()
            elif origin.native_id:
                session.continuity.leave_conversation(session.transcript.count)
                session.turns.tell_agent(origin.recap)
                session.details.warn(
                    f"{agent.description} cannot copy a conversation to another directory. Its "
                    "model is told the prompts and replies instead, without the tool calls."
                )
            if origin.native_id or session.record.agent_notes:  # which may name an earlier place
                session.turns.tell_agent(
                    f"This session is a fork. You now work in {session.record.cwd}, which holds a "
                    f"copy of your files. Leave {origin.cwd} alone, where another agent works."
                )
        return native_id

    async def _catch_up(self, agent: Agent, gate: Gate, replay: list[Json]) -> str:
        session, record = gate.session, gate.session.record
        later = await self._begun_meanwhile(agent, record)
        # In the user's own checkout, it may as well have been begun in another terminal.
        is_apart = record.worktree or (record.sandbox and not record.sandbox.only_hides)
        successor = later[0] if later and is_apart else None
        kinds = (Kind.PROMPT, Kind.USER_MESSAGE)
        wanted = Selection(start=record.context_from, kinds=kinds, newest=True)
        known = (
            [] if successor else (await self._store.read(queries.items, session.key, wanted)).items
        )
        native_id = successor.id if successor else record.native_id
        is_shown = bool(agent.capabilities.get("loadSession"))
        try:
            await agent.begin(native_id, replay=True)
        except CockpitError as error:
            if error.code is not Code.AGENT_ERROR or not record.id:
                raise
            await agent.begin(native_id)  # a history that cannot be replayed must not shut it
            is_shown = False
        with gate:
            if successor:
                session.go_on_in(native_id)
                session.notice(
                    "info", "Another conversation was begun there, and this goes on in it"
                )
            for update in unheard(replay, [item.text for item in known]) if is_shown else ():
                session.fold.update(update, None)
            session.fold.forget_calls()
            if not is_shown:
                title = "The model knows what was said outside the cockpit, but it cannot be shown"
                session.notice("warning", title)
            for other in () if successor else later[:3]:
                session.notice(
                    "warning",
                    f"Another conversation went on in this directory meanwhile: {other.title}",
                    description="If you began it from this session, as with /clear, "
                    f"`cockpit adopt {record.subagent} {other.id}` brings it in.",
                )
            session.continuity.caught_up()
        replay.clear()
        return native_id

    async def _begun_meanwhile(self, agent: Agent, record: SessionRecord) -> list[Conversation]:
        """Those of its directory that are no session's and are newer than its own, newest first."""
        listed: list[Conversation] = []
        if not record.unheard_since:
            return []
        with suppress(CockpitError):
            listed = await agent.conversations(record.cwd) or []
        own = (each.updated_at for each in listed if each.id == record.native_id)
        since = max([record.unheard_since // 1000 * 1000, *own])  # Codex counts whole seconds
        held, here = self.taken(record.adapter), os.path.realpath(record.cwd)
        return [
            each
            for each in listed
            if each.updated_at >= since
            and each.id not in held
            and os.path.realpath(each.cwd) == here
        ]
