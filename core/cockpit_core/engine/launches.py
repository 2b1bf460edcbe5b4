"""Record each launch before it happens, so that its processes can be ended after any crash."""

import uuid

from cockpit_core.agents.process import sweep
from cockpit_core.engine.journal import Journal
from cockpit_core.store.records import LaunchRow


class Launches:
    def __init__(self, journal: Journal) -> None:
        self._journal = journal

    async def register(self) -> str:
        """An id for the environment of a process that is about to start."""
        launch_id = uuid.uuid4().hex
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
