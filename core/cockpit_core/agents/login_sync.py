"""Keep copies of a login in step with the user's own, while their agent runs."""

import asyncio
import logging
from collections.abc import Sequence

from cockpit_core.agents.logins import Login
from cockpit_core.model.errors import CockpitError

log = logging.getLogger(__name__)

# A token expires for all the sessions at once, and only the first of them can refresh it.
_SECONDS = 0.5


class LoginSync:
    def __init__(self, logins: Sequence[Login], subagent: str) -> None:
        self._logins = logins
        self._subagent = subagent
        self._task = asyncio.create_task(self._repeat())

    async def stop(self) -> None:
        """Sync for the last time."""
        self._task.cancel()
        await self._sync()

    async def _repeat(self) -> None:
        synced: list[object] = []
        while True:
            await asyncio.sleep(_SECONDS)
            if (now := [login.stamp() for login in self._logins]) != synced:
                synced = now
                await self._sync()

    async def _sync(self) -> None:
        for login in self._logins:
            try:
                await asyncio.to_thread(login.sync)
            except (OSError, CockpitError) as error:
                log.warning("The login of %s was not synced: %s", self._subagent, error)
