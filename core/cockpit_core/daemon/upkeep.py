"""Look after the engine's own files while it runs, and say what is wrong with them."""

import asyncio
import logging
from collections.abc import Callable

from cockpit_core.client import own_files, silence
from cockpit_core.client.own_files import OwnFiles
from cockpit_core.daemon.door import Door
from cockpit_core.daemon.logs import EngineLog
from cockpit_core.engine.parts import Parts

logger = logging.getLogger(__name__)


async def look_after(
    parts: Parts, files: OwnFiles, door: Door, log: EngineLog, stop: Callable[[str], None]
) -> None:
    storing: asyncio.Task[None] | None = None  # copying a database must not hold up the socket
    found: list[str] = []
    parts.problem_sources.append(lambda: [*found, door.problem])
    while True:
        await asyncio.sleep(own_files.LOOK_SECONDS)
        if not files.is_at_home:  # no client could reach us, or our agents, again
            stop("another engine has its lock" if files.is_ousted else "its home was removed")
            return
        was_in_place = files.is_in_place
        log.mend()
        before, found = found, [*files.mend(door.open), log.problem]
        if files.is_in_place and not was_in_place:
            logger.warning("Put back what had gone: the engine's socket or lock")
        if keeper := parts.keeper.pid:
            found += [silence.suspended(keeper, "keeper"), *parts.keeper.problems]
        for problem in found:
            if problem and problem not in before:
                logger.warning(problem)
        if storing is None or storing.done():
            storing = parts.tasks.spawn(parts.store.look_after_files())
