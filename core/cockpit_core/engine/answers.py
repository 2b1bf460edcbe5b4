"""Send the answers to one session's requests. A yes is on the disk before the agent hears it."""

import asyncio
from collections.abc import Callable
from functools import partial
from typing import cast

from cockpit_core.engine.gate import Gate
from cockpit_core.engine.journal import Journal
from cockpit_core.engine.launch import Launch
from cockpit_core.engine.session.requests import Pending
from cockpit_core.engine.session.session import Session
from cockpit_core.engine.tasks import Tasks
from cockpit_core.model.errors import CockpitError
from cockpit_core.model.loose import Json
from cockpit_core.model.requests import Action, Decision
from cockpit_core.store.records import DecisionRow


class Answers:
    def __init__(
        self, journal: Journal, tasks: Tasks, unsent: dict[str, tuple[Json, Decision]]
    ) -> None:
        self._journal, self._tasks = journal, tasks
        self._unsent = unsent  # by the request's item; a next engine sends what is left
        self._sending: dict[str, asyncio.Task[None]] = {}  # likewise
        self._own_answer = asyncio.Event()  # a request of the engine's own has been answered

    def send(
        self,
        gate: Gate,
        launch: Callable[[], Launch | None],
        pending: Pending,
        content: Json,
        decision: Decision,
        recorded: bool,
    ) -> None:
        """`launch` is asked once the decision is stored, since the agent may have gone by then."""
        row = None if recorded else DecisionRow(decision)
        self._unsent[pending.item_id] = content, decision
        task = self._tasks.spawn(self._send(gate, launch, pending, content, row))
        self._sending[pending.item_id] = task
        task.add_done_callback(partial(self._sent, pending.item_id))

    def sending(self, pending: Pending) -> asyncio.Task[None]:
        """The task that sends an answer that has just been given. It fails if a yes is lost."""
        return self._sending[pending.item_id]

    async def own_answered(self, session: Session) -> None:
        """Wait until what the engine itself asks ahead of a turn has been decided."""
        while any(each.ask.own and not each.host for each in session.requests.unanswered.values()):
            self._own_answer.clear()
            await self._own_answer.wait()

    async def _send(
        self,
        gate: Gate,
        current: Callable[[], Launch | None],
        pending: Pending,
        content: Json,
        row: DecisionRow | None,
    ) -> None:
        journal, session, answer = self._journal, gate.session, pending.answer
        assert answer is not None
        if row and not answer.yes:
            journal.add(row)
            await journal.try_commit()
        elif row:
            try:
                await journal.commit(row)
            except CockpitError as error:
                message = f"Nothing was approved, because it could not be recorded. {error.message}"
                with gate:
                    session.requests.answer_failed(pending, message)
                raise CockpitError(error.code, message) from None
        if pending.item_id not in session.requests.unanswered or not (launch := current()):
            return
        with_reason = False
        if pending.ask.own:
            self._own_answer.set()
        elif pending.ask.type == "question":
            launch.answer(pending.ask, cast(Action, answer.resolution), content)
        else:
            with_reason = launch.agent.choose(pending.ask, answer.option_id, answer.reason)
        if pending.item_id in session.requests.unanswered:
            with gate:
                session.answer_sent(pending, with_reason=with_reason)

    def _sent(self, item_id: str, task: asyncio.Task[None]) -> None:
        if self._sending.get(item_id) is task:
            del self._sending[item_id], self._unsent[item_id]
