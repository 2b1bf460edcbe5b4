"""How an engine leaves: it stops everything, or hands its sessions over to a next one."""

import asyncio
import logging
import os
import sys
from typing import NoReturn

from cockpit_core.engine.engine import Engine

logger = logging.getLogger(__name__)

_WANTED_VARIABLE = "SUBAGENT_COCKPIT_WANTED_VERSION"


class Departure:
    def __init__(self, engine: Engine, foreground: bool) -> None:
        self.begun = asyncio.Event()
        self.hands_over = False
        self.in_place = False  # it becomes the next engine, so that a service keeps its process
        self._engine = engine
        self._foreground = foreground
        self._wanted = ""

    def stop(self, why: str) -> None:
        if not self.begun.is_set():
            logger.info("Stopping: %s", why)
            self._engine.refuse_new_sessions()
            self.begun.set()

    def restart(
        self, why: str, in_place: bool = True, *, may_keep: bool = True, version: str = ""
    ) -> None:
        """It stops instead where the keeper does not hold every session."""
        if self.begun.is_set():
            return
        self.in_place, self._wanted = in_place and self._foreground, version
        if may_keep and self._engine.can_hand_over:
            logger.info("Handing over: %s", why)
            self.hands_over = True
            self.begun.set()
        else:
            self.stop(why)

    def has_failed_to_become(self, version: str) -> bool:
        """A client from another installation cannot upgrade an engine that replaces itself."""
        return os.environ.get(_WANTED_VARIABLE) == version

    def end(self, home: str) -> NoReturn:
        if self.in_place:
            python = [sys.executable, "-P", "-X", "utf8", "-m", "cockpit_core.daemon"]
            env = {**os.environ, _WANTED_VARIABLE: self._wanted}
            os.execve(sys.executable, [*python, home, "--foreground"], env)
        os._exit(0)  # clients that are still connected must not hold us up
