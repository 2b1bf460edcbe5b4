"""One agent process of a session: start it, set its options, and pass on what it says."""

import time
from collections.abc import Callable
from dataclasses import replace

from cockpit_core.agents.port import Ask, Brief, Ending
from cockpit_core.agents.usage_limits import limit_in
from cockpit_core.engine.continuing import Continuing
from cockpit_core.engine.gate import Gate
from cockpit_core.engine.journal import Journal
from cockpit_core.engine.launches import AgentFactory, decline
from cockpit_core.engine.session import messages
from cockpit_core.model.errors import AgentTimeoutError, CockpitError, Code, Failure
from cockpit_core.model.items import Direction, Kind
from cockpit_core.model.loose import Json, as_dict
from cockpit_core.model.requests import Action
from cockpit_core.model.secrets import Secrets, hide_in_answer, secrets_in
from cockpit_core.model.sessions import ConfigOption


class Launch:
    """It is its agent's `Listener`. Once retired, it only logs, and turns requests down."""

    not_carried = ("_gate", "_journal", "_on_exit")

    def __init__(
        self,
        brief: Brief,
        create: AgentFactory,
        gate: Gate,
        journal: Journal,
        longest_line: int,
        on_exit: Callable[[Failure], object],
    ) -> None:
        self.brief = brief
        self._gate = gate
        self._session = gate.session
        self._journal = journal
        self._longest_line = longest_line
        self._on_exit = on_exit
        self._keeps_replay = gate.session.transcript.count == 0
        self._replay: list[Json] = []  # while the transcript lacks some of it
        self._current = True
        self._begun = False
        self._secrets = Secrets()  # that it has been given, and may repeat
        self._answering: list[str] = []  # those of the answer that is being written
        self.agent = create(brief, self)

    async def start(self, continuing: Continuing, unused_id: Callable[[str, str], str]) -> None:
        """Bring the agent to where it can take a prompt."""
        agent, record = self.agent, self._session.record
        await agent.start()
        native_id = await continuing.begin(agent, self._gate, self._replay)
        with self._gate as session:
            session.agent_began(record.id, native_id)
            if agent.cost_restarts:
                session.spend.restart_total()
        await self._apply_settings()
        with self._gate as session:
            session.agent_began(record.id or unused_id(record.adapter, native_id), native_id)
            session.details.update(
                agent=agent.description, capabilities=agent.capabilities, steers=agent.steers
            )
            session.details.update(takes_images=agent.takes_images)
            session.details.warn(*agent.warnings)
            session.settings.describe(agent.guard())
        self._begun = True

    @property
    def is_ready(self) -> bool:
        """Whether another engine could go on with it."""
        exited_early = self._session.phase == "opening" and self._session.record.error
        return self._begun and self._current and not exited_early

    def answer(self, ask: Ask, action: Action, content: Json) -> None:
        """Answer a form. From now on its secrets are hidden in whatever we keep."""
        self._answering = secrets_in(as_dict(ask.params.get("requestedSchema")), content)
        self._secrets.add(self._answering)
        try:
            self.agent.answer(ask, action, content)
        finally:
            self._answering = []

    def retire(self) -> None:
        self._current = False

    async def _apply_settings(self) -> None:
        """No turn may run on another model, effort or mode than the one that was asked for."""
        settings, wanted = self._session.settings, self.agent.settings()
        for name in settings.in_order(wanted):
            try:
                option, value = settings.checked(name, wanted[name])
                if option.current_value != value:
                    await self.agent.set_option(option.id, value)
                    with self._gate:
                        settings.remember()
            except CockpitError as error:
                is_tried_again = isinstance(error, AgentTimeoutError) and self._session.record.due
                if error.code is Code.SUBAGENT_EXITED or is_tried_again:
                    raise
                with self._gate:
                    settings.refused(name, error)

    def _hidden(self, said: Json) -> Json:
        return as_dict(self._secrets.hide(said)) if self._secrets else said

    def _hidden_failure(self, failure: Failure) -> Failure:
        return Failure(failure.code, self._secrets.hide(failure.message))

    # The listener

    def on_line(self, direction: Direction, line: bytes) -> None:
        if self._session.deleting:
            return
        if self._secrets or self._answering:
            line = self._secrets.hide_in_line(hide_in_answer(line, self._answering))
        if (size := len(line)) > self._longest_line:
            line = line[: min(self._longest_line, 2000)] + b" [cut: %d bytes in all]" % size
        self._journal.log(self._session, direction, line, size)

    def on_update(self, update: Json) -> None:
        if self._current:
            self._gate.flush(changed=messages.update(self._session, self._hidden(update)))

    def on_replay(self, update: Json) -> None:
        if self._current:
            with self._gate as session:
                is_behind = session.record.unheard_since is not None
                self._replay += [update] if is_behind else []
                messages.replay(session, update, keep=self._keeps_replay and not is_behind)

    def on_ask(self, ask: Ask) -> None:
        if self._current:
            with self._gate as session:
                ask.params.update(self._hidden(ask.params))
                messages.ask(session, ask)
        else:
            decline(self.agent, ask)

    def on_withdrawn(self, ask: Ask) -> None:
        if self._current:
            with self._gate as session:
                session.requests.withdraw(ask)

    def on_item(self, kind: Kind, data: Json) -> None:
        if self._current:
            self._session.transcript.add(kind, self._session.turns.current_id, self._hidden(data))
            self._gate.flush(changed=False)

    def on_options(self, options: tuple[ConfigOption, ...]) -> None:
        if self._current:
            with self._gate as session:
                session.settings.offer(options, starting=session.phase == "opening")
                session.settings.describe(self.agent.guard())
                session.details.update(takes_images=self.agent.takes_images)

    def on_conversation(self, native_id: str) -> None:
        if self._current and self._session.record.native_id:
            with self._gate as session:
                session.go_on_in(native_id)

    def on_ending(self, ending: Ending) -> None:
        if self._current:
            with self._gate as session:
                error = ending.error and self._hidden_failure(ending.error)
                zone = self.brief.client_env.get("TZ", "")
                limit = limit_in(error.message, zone, time.time()) if error else None
                messages.ending(session, replace(ending, error=error, limit=limit))

    def on_working(self, working: bool) -> None:
        if self._current:
            with self._gate as session:
                messages.working(session, working)

    def on_halted(self) -> None:
        if self._current:
            with self._gate as session:
                messages.halted(session)

    def on_exit(self, failure: Failure) -> None:
        if self._current and self._session.phase == "opening":
            with self._gate as session:  # the call that waits on the agent fails and reports it
                session.endings.set_error(failure)
        elif self._current:
            self._on_exit(self._hidden_failure(failure))

    async def room(self) -> None:
        await self._journal.room(self._session)
