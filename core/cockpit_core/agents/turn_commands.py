"""End the commands that a cancelled turn started, and leave those of earlier turns running.

No agent does all of this itself. Codex 0.177 leaves even the command that it was waiting for, and
the others leave what they put in the background.
"""

import asyncio
import os
from collections.abc import Collection

import psutil

from cockpit_core.agents.child import Program


class TurnCommands:
    """`variable` is one that the agent sets for its commands, and not for its MCP servers."""

    not_carried = ("_endings",)

    def __init__(self, variable: str, agents_own_value: str | None) -> None:
        self._variable = variable
        self._not_a_command = (None, agents_own_value)
        # Process ids, not start times, which are only right to within a second on Linux.
        self._earlier = frozenset(psutil.pids())
        self._endings: set[asyncio.Task[None]] = set()
        self.halted = False  # from a cancel to the next prompt

    def prompted(self) -> None:
        self._earlier, self.halted = frozenset(psutil.pids()), False

    def cancel(self, agent: Program) -> None:
        self.halted = True
        task = asyncio.create_task(self._end(agent, set(psutil.pids()) - self._earlier))
        self._endings.add(task)
        task.add_done_callback(self._endings.discard)

    def turn_ended(self, agent: Program) -> None:
        if self.halted:  # a command may have started while the cancel was on its way
            self.cancel(agent)
        self._earlier = frozenset(psutil.pids())  # the agent may begin the next one by itself

    def any_in(self, family: Collection[psutil.Process]) -> bool:
        return any(map(self._is_command, family))

    async def _end(self, agent: Program, new: set[int]) -> None:
        # Its own process leads a session too, and where its environment is hidden would count.
        family = [process for process in await agent.family() if not agent.is_first(process)]
        await agent.end(await asyncio.to_thread(self._new_commands, family, new))

    def _new_commands(
        self, family: Collection[psutil.Process], new: set[int]
    ) -> list[psutil.Process]:
        commands = {process for process in family if self._is_command(process)}
        earlier = {process.pid for process in commands if process.pid not in new}
        return [process for process in commands if not _comes_from(process, earlier)]

    def _is_command(self, process: psutil.Process) -> bool:
        try:
            env = process.environ()
            # One whose environment is cleared, or hidden by macOS, is told by its own session.
            cleared = not env and os.getsid(process.pid) == process.pid
        except (psutil.Error, OSError):
            return False
        return cleared or env.get(self._variable) not in self._not_a_command


def _comes_from(process: psutil.Process, pids: set[int]) -> bool:
    try:
        origins = {process.pid, os.getsid(process.pid), *(p.pid for p in process.parents())}
    except (psutil.Error, OSError):
        return True  # it has gone
    return not origins.isdisjoint(pids)
