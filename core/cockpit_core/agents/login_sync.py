"""Keep the login in an isolated home in step with the user's own, while its agent runs."""

import asyncio
import logging

from cockpit_core.agents.isolation import IsolatedHome
from cockpit_core.model.errors import CockpitError

log = logging.getLogger(__name__)

_SECONDS = 30.0


class LoginSync:
    def __init__(self, home: IsolatedHome, subagent: str) -> None:
        self._home = home
        self._subagent = subagent
        self._task = asyncio.create_task(self._repeat())

    async def stop(self) -> None:
        """Sync for the last time."""
        self._task.cancel()
        await self._sync()

    async def _repeat(self) -> None:
        while True:
            await asyncio.sleep(_SECONDS)
            await self._sync()

    async def _sync(self) -> None:
        try:
            await asyncio.to_thread(self._home.sync_login)
        except (OSError, CockpitError) as error:
            log.warning("The login of %s was not synced: %s", self._subagent, error)
