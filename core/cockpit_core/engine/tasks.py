"""The engine's own tasks, which no client's cancellation reaches."""

import asyncio
import logging
from collections.abc import Coroutine
from contextlib import suppress
from contextvars import Context
from typing import Any, TypeVar

from cockpit_core.model.errors import CockpitError

logger = logging.getLogger(__name__)

R = TypeVar("R")


class Tasks:
    def __init__(self) -> None:
        self._running: set[asyncio.Task[Any]] = set()
        self._loops: set[asyncio.Task[None]] = set()

    def spawn(self, work: Coroutine[Any, Any, R]) -> asyncio.Task[R]:
        """The engine waits for it before it stops."""
        task = asyncio.create_task(work, context=Context())  # it is no part of a client's call
        self._running.add(task)
        task.add_done_callback(self._reap)
        return task

    async def finish(self, work: Coroutine[Any, Any, R]) -> R:
        """Await work that goes on to its end even if the call is cancelled."""
        return await asyncio.shield(self.spawn(work))

    def keep_running(self, loop: Coroutine[Any, Any, None]) -> asyncio.Task[None]:
        """The engine cancels it when it stops."""
        self._loops.add(task := self.spawn(loop))
        task.add_done_callback(self._loops.discard)
        return task

    async def stop(self, patience: float) -> None:
        for loop in self._loops:
            loop.cancel()
        with suppress(TimeoutError):
            async with asyncio.timeout(patience):
                while self._running:
                    await asyncio.wait(self._running)

    def _reap(self, task: asyncio.Task[Any]) -> None:
        self._running.discard(task)
        error = None if task.cancelled() else task.exception()
        if error and not isinstance(error, CockpitError):
            logger.error("A task failed", exc_info=error)


async def ended(*tasks: asyncio.Task[Any] | None) -> None:
    """Wait until these have ended, however they do. Cancelling this leaves them running."""
    if running := [task for task in tasks if task and not task.done()]:
        await asyncio.wait(running)
