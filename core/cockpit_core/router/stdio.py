"""A server's process as an MCP transport.

The SDK's own watches the pipe, which a background child can hold open after a crash, and tells
neither the pid, the exit code nor what the server printed as it died.
"""

import os
import shlex
import shutil
from collections.abc import AsyncIterator, Awaitable
from typing import Protocol, Self

from mcp.shared.message import SessionMessage
from mcp.types import jsonrpc_message_adapter

from cockpit_core.agents import lines
from cockpit_core.agents.child import Child, Command
from cockpit_core.client.home import AGENT_VARIABLE
from cockpit_core.config.masking import Mask
from cockpit_core.model.errors import CockpitError
from cockpit_core.router.targets import Target

_SHOWN_CHARACTERS = 1500
_EXIT_SECONDS = 2.0


class Launches(Protocol):
    """The engine's record of its children, from which a later engine ends what is left."""

    def register(self) -> Awaitable[str]: ...

    def end(self, launch_id: str, /) -> Awaitable[None]: ...


class ServerProcess:
    """It is both streams of the transport."""

    def __init__(self, target: Target, launches: Launches) -> None:
        self._target = target
        self._launches = launches
        self._launch_id = ""
        self._child: Child | None = None
        self._fault = ""

    async def start(self) -> None:
        target = self._target
        env = target.inherited | target.env
        words = _command_line(target, env.get("PATH", os.defpath))
        self._launch_id = env[AGENT_VARIABLE] = await self._launches.register()
        try:
            self._child = Child(Command(words, target.cwd, env))
        except CockpitError as error:  # its advice is for a subagent
            raise OSError(
                f"{Mask().command(target.command)} cannot be run ({error.__cause__})"
            ) from None

    async def stop(self) -> None:
        if self._child:
            await self._child.stop(_EXIT_SECONDS)
        if self._launch_id:
            await self._launches.end(self._launch_id)

    @property
    def pid(self) -> int | None:
        return self._child.pid if self._child and not self.exited else None

    @property
    def exited(self) -> bool:
        return self._child is not None and self._child.exit_code is not None

    @property
    def ending(self) -> str:
        code = self._child.exit_code if self._child else None
        if self._fault or code is None:
            return self._fault or "it closed its output"
        return f"it exited with code {code}" if code >= 0 else f"it was ended by signal {-code}"

    @property
    def last_words(self) -> str:
        text = self._target.scrub(self._child.stderr_tail() if self._child else "")
        return f" It last printed:\n{text[-_SHOWN_CHARACTERS:]}" if text else ""

    async def send(self, item: SessionMessage, /) -> None:
        assert self._child
        line = item.message.model_dump_json(by_alias=True, exclude_unset=True)
        self._child.write(line.encode() + b"\n")

    async def __aiter__(self) -> AsyncIterator[SessionMessage]:
        assert self._child
        splitter = lines.Splitter()
        async for batch in self._child.output():
            for line in splitter.feed(batch):
                if isinstance(line, lines.Overlong):
                    self._fault = "it sent a message of over 64 MiB"
                    return
                try:
                    message = jsonrpc_message_adapter.validate_python(lines.decode(line))
                except ValueError:  # a stray print
                    continue
                yield SessionMessage(message)

    async def aclose(self) -> None:
        """The pipes are closed by `stop`."""

    async def __aenter__(self) -> Self:
        return self

    async def __aexit__(self, *_: object) -> None:
        await self.aclose()


def _command_line(target: Target, search_path: str) -> tuple[str, ...]:
    if not os.path.isdir(target.cwd):
        raise FileNotFoundError(f"its directory {target.cwd} does not exist")
    found = _find(target.command, target.cwd, search_path)
    if not found and " " in target.command:  # some hosts take a whole command line here
        program, *arguments = shlex.split(target.command)
        if found := _find(program, target.cwd, search_path):
            return (found, *arguments, *target.args)
    if not found:
        shown = Mask().command(target.command)
        raise FileNotFoundError(f"the command {shown} was not found, or is not executable")
    return (found, *target.args)


def _find(program: str, cwd: str, search_path: str) -> str | None:
    place = os.path.join(cwd, program) if os.sep in program else program
    return shutil.which(place, path=search_path)
