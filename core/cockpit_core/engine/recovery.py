"""Take over the home: the store as the last engine left it, and the older server's folders."""

import time
from contextlib import suppress
from typing import TYPE_CHECKING

from cockpit_core.engine.session import Session, Turn
from cockpit_core.model.calls import FINISHED, ToolCall
from cockpit_core.model.items import Item, Kind
from cockpit_core.model.loose import as_dict, as_text
from cockpit_core.model.requests import Decision
from cockpit_core.model.sessions import State
from cockpit_core.store import legacy, queries
from cockpit_core.store.records import DecisionRow, ImportRow

if TYPE_CHECKING:
    from cockpit_core.engine.engine import Engine


class Recovery:
    def __init__(self, engine: "Engine") -> None:
        self._engine = engine
        self._imported = engine.store.look_up(queries.imports)

    async def run(self) -> None:
        engine = self._engine
        launches = engine.store.look_up(queries.launches)
        engine.sessions.sweep = engine.spawn(self._sweep(launches))
        for key in engine.store.look_up(queries.open_sessions):
            if session := engine.sessions.get(key):
                await self._close(session)
        self.import_folders()
        with suppress(OSError), open(engine.home / ".gitignore", "x") as ignore:
            ignore.write("*\n")  # for those whose own home is a repository
        await engine.journal.try_commit()

    def import_folders(self) -> None:
        engine = self._engine
        for record in legacy.records(engine.home, self._imported):
            self._imported.add(record.id)
            engine.journal.add(ImportRow(record.id))
            if not engine.sessions.with_id(record.id):
                record.key = engine.counters.take("session")
                session = engine.sessions.add(record)
                session.detail.agent_title = record.agent_title or None
                engine.changed(session, detail=True)

    async def _sweep(self, launches: list[str]) -> None:
        await self._engine.launches.end(*launches)
        await self._engine.isolating.discard_abandoned()

    async def _close(self, session: Session) -> None:
        """It was open when the engine died."""
        engine, record = self._engine, session.record
        if opened := record.open_turn:
            await self._cut_off_items(session, opened.id)
            lasted = max(0, record.active_at - opened.started_at) / 1000
            session.turn = Turn(opened.id, opened.origin, time.monotonic() - lasted)
            session.state = State.RUNNING
            engine.endings.cut_off(session, "interrupted", None)
            session.state = State.CLOSED
        engine.turns.drop_queue(session)
        record.closed_reason = "interrupted"
        engine.changed(session)

    async def _cut_off_items(self, session: Session, turn_id: int) -> None:
        engine = self._engine
        decided = {d.request: d for d in engine.store.look_up(queries.decisions, session.id, 200)}
        kinds = (Kind.TOOL, Kind.APPROVAL, Kind.QUESTION)
        async for item in engine.reading.of_turn(session, turn_id, kinds):
            if item.kind is not Kind.TOOL:
                self._settle(session, item, decided)
            elif as_text(item.data.get("status")) not in FINISHED:
                session.transcript.amend(item.id, status="cancelled")

    def _settle(self, session: Session, item: Item, decided: dict[str, Decision]) -> None:
        """A decision reaches the audit before its item, so the audit has the last word."""
        approval = item.kind is Kind.APPROVAL
        field = "resolution" if approval else "action"
        if field in item.data:
            return
        request_id = as_text(item.data.get(f"{item.kind}_id"))
        decision = decided.get(request_id) if request_id else None
        if decision is None:
            decision = Decision(
                at=session.record.active_at,
                request=request_id,
                type="approval" if approval else "question",
                session=session.id,
                subagent=session.record.subagent,
                shown=ToolCall.of(as_dict(item.data.get("toolCall"))).label
                or as_text(item.data.get("message")),
                resolution="cancelled" if approval else "cancel",
                decider="engine",
                by="engine",
                reason="the engine stopped",
            )
            if request_id:
                self._engine.journal.add(DecisionRow(decision))
        fields = {field: decision.resolution, "by": decision.by}
        session.transcript.amend(item.id, **fields, option_id=decision.option_id)
