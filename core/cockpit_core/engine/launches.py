"""Record each launch before it happens, so that its processes can be ended after any crash."""

import asyncio
import uuid
from collections.abc import AsyncIterator, Awaitable, Callable, Coroutine
from contextlib import asynccontextmanager
from dataclasses import replace
from typing import Any

from cockpit_core.agents.port import Agent, Ask, Brief, Ending, Listener
from cockpit_core.agents.process import sweep
from cockpit_core.engine.journal import Journal
from cockpit_core.engine.tasks import Tasks, ended
from cockpit_core.model.errors import Failure
from cockpit_core.model.items import Direction, Kind
from cockpit_core.model.loose import Json
from cockpit_core.model.sessions import ConfigOption
from cockpit_core.store.records import LaunchRow

AgentFactory = Callable[[Brief, Listener], Agent]


class Launches:
    def __init__(
        self, journal: Journal, tasks: Tasks, agent_factory: Callable[[], Awaitable[AgentFactory]]
    ) -> None:
        self.agent_factory = agent_factory  # awaited, because the ACP library is slow to load
        self._journal = journal
        self._tasks = tasks
        self._sweep: asyncio.Task[None] | None = None

    async def register(self, prefix: str = "") -> str:
        """An id for the environment of a process that is about to start."""
        launch_id = prefix + uuid.uuid4().hex
        await self._journal.commit(LaunchRow(launch_id, alive=True))
        return launch_id

    async def end(self, *launch_ids: str) -> None:
        """End every process that carries one of these ids."""
        if launch_ids:
            await sweep(launch_ids)
        for launch_id in launch_ids:
            self.forget(launch_id)

    def forget(self, launch_id: str) -> None:
        self._journal.add(LaunchRow(launch_id, alive=False))

    def start_sweep(self, work: Coroutine[Any, Any, None]) -> None:
        """Clear away what the last engine left behind."""
        self._sweep = self._tasks.spawn(work)

    async def swept(self) -> None:
        await ended(self._sweep)

    async def stop(self, agent: Agent, launch_id: str) -> None:
        async def stop() -> None:
            await agent.stop()
            self.forget(launch_id)

        await self._tasks.finish(stop())

    @asynccontextmanager
    async def temporary_agent(self, brief: Brief) -> AsyncIterator[Agent]:
        """An agent that is started only to be checked, or to delete a session."""
        create = await self.agent_factory()
        launch_id = await self.register()
        listener = IgnoringListener()
        listener.agent = agent = create(replace(brief, launch_id=launch_id), listener)
        try:
            await agent.start()
            yield agent
        finally:
            await self.stop(agent, launch_id)


def decline(agent: Agent, ask: Ask) -> None:
    """The answer that a request gets when nobody will decide it."""
    if ask.own:
        return
    if ask.type == "approval":
        agent.choose(ask, None)
    else:
        agent.answer(ask, "cancel", {})


class IgnoringListener:
    agent: Agent

    def on_ask(self, ask: Ask) -> None:
        decline(self.agent, ask)

    def on_line(self, direction: Direction, line: bytes) -> None: ...
    def on_update(self, update: Json) -> None: ...
    def on_replay(self, update: Json) -> None: ...
    def on_withdrawn(self, ask: Ask) -> None: ...
    def on_item(self, kind: Kind, data: Json) -> None: ...
    def on_options(self, options: tuple[ConfigOption, ...]) -> None: ...
    def on_conversation(self, native_id: str) -> None: ...
    def on_ending(self, ending: Ending) -> None: ...
    def on_working(self, working: bool) -> None: ...
    def on_halted(self) -> None: ...
    def on_exit(self, failure: Failure) -> None: ...
    async def room(self) -> None: ...
