"""The process that leads to a host: start it, get past the far shell, and say why it failed."""

import asyncio
import hashlib
import os
import signal
import socket
from collections.abc import AsyncIterator, Callable, Mapping
from contextlib import asynccontextmanager, suppress
from pathlib import Path

import msgspec

from cockpit_core import __version__
from cockpit_core.client import ways_in
from cockpit_core.client.bridge import MARK
from cockpit_core.client.home import PROTOCOL
from cockpit_core.engine.hosts.lines import read_lines
from cockpit_core.model import link
from cockpit_core.model.hosts import Host
from cockpit_core.model.text import one_line

_PATIENCE = 45.0  # seconds; the far engine may have to start on a busy machine
_MOST_GREETING = 2**20  # bytes
_REFUSALS = ("Permission denied", "Host key verification failed", "Too many authentication")


class NoPassageError(Exception):
    def __init__(self, why: str, *, needs_a_person: bool = False) -> None:
        super().__init__(why)
        self.needs_a_person = needs_a_person  # trying again and again could get us banned


class Passage:
    def __init__(
        self, host: Host, process: asyncio.subprocess.Process, heard: Callable[[], None]
    ) -> None:
        assert process.stdout
        self.lines = read_lines(process.stdout, heard)
        self.welcome = link.Welcome()
        self._host, self._process = host, process
        self._printed = b""  # the end of what the way in and the far shell have said
        self._listening = asyncio.create_task(self._listen())

    def send(self, message: object) -> None:
        self._write(msgspec.json.encode(message) + b"\n")

    def end(self) -> None:
        """Its whole group, since a proxy command would outlive ssh."""
        if self._process.returncode is None or not self._listening.done():
            with suppress(ProcessLookupError, PermissionError):
                os.killpg(self._process.pid, signal.SIGKILL)
        self._listening.cancel()
        self._process._transport.close()  # type: ignore[attr-defined]

    async def greet(self, home: Path, start: bool) -> None:
        host, machine = self._host, socket.gethostname()
        self._write(ways_in.as_logged_in(ways_in.cockpit_there(host, "link")).encode())
        self._check(msgspec.json.decode(await self._first_line(), type=link.Welcome))
        guest = hashlib.sha256(os.fsencode(f"{machine} {home} {host.name}")).hexdigest()[:32]
        self.send({"from": machine.partition(".")[0], "guest": guest, "start": start})
        if not (line := await anext(self.lines, b"")):
            raise await self._ended()
        self.welcome = msgspec.json.decode(line, type=link.Welcome)
        if error := self.welcome.error:
            raise NoPassageError(f"It says: {one_line(error.message, 500)}")

    async def _first_line(self) -> bytes:
        passed = 0
        async for line in self.lines:
            if line.startswith(MARK):
                return line.removeprefix(MARK)
            self._printed = (self._printed + line + b"\n")[-2000:]
            if (passed := passed + len(line) + 1) > _MOST_GREETING:
                raise NoPassageError("Its login shell prints without end. Check its profile.")
        raise await self._ended()

    def _check(self, far: link.Welcome) -> None:
        if far.protocol != PROTOCOL:
            older = self._host.name if far.protocol < PROTOCOL else "this machine"
            raise NoPassageError(
                f"It runs version {one_line(far.version, 40)}, which cannot talk to version "
                f"{__version__} here. Upgrade Subagent Cockpit on {older}."
            )

    async def _ended(self) -> NoPassageError:
        await asyncio.wait([self._listening], timeout=2)
        printed, name = self._printed.decode(errors="replace"), self._host.name
        again = f"`cockpit hosts add {name}`"
        if ways_in.MISSING in printed:
            return NoPassageError(f"`cockpit` is not installed there. {again} offers to do that.")
        if "No such command 'link'" in printed:
            return NoPassageError(f"Its version is too old. Upgrade Subagent Cockpit on {name}.")
        if refusal := next((each for each in _REFUSALS if each in printed), None):
            advice = f"A link cannot answer ssh's questions: {again} lets you."
            return NoPassageError(f"ssh says: {refusal}. {advice}", needs_a_person=True)
        return NoPassageError(f"`{self._host.way}` ended{self.last_words}")

    @property
    def last_words(self) -> str:
        lines = self._printed.decode(errors="replace").strip().splitlines()
        return f": {one_line(lines[-1], 200).rstrip('.')}." if lines else "."

    def _write(self, data: bytes) -> None:
        if (stdin := self._process.stdin) and not stdin.is_closing():
            stdin.write(data)

    async def _listen(self) -> None:
        assert self._process.stderr
        while piece := await self._process.stderr.read(1 << 16):
            self._printed = (self._printed + piece)[-2000:]


@asynccontextmanager
async def passage_to(
    host: Host, home: Path, env: Mapping[str, str], start: bool, heard: Callable[[], None]
) -> AsyncIterator[Passage]:
    """With `start`, the host's engine is started if it does not run."""
    command, pipe = ways_in.shell_on(host), asyncio.subprocess.PIPE
    try:
        process = await asyncio.create_subprocess_exec(
            *command,
            stdin=pipe,
            stdout=pipe,
            stderr=pipe,
            env=ways_in.environment(env),
            cwd="/",
            start_new_session=True,
        )
    except OSError as error:
        raise NoPassageError(f"Cannot run {command[0]}: {error.strerror}.") from None
    passage = Passage(host, process, heard)
    try:
        try:
            await asyncio.wait_for(passage.greet(home, start), _PATIENCE)
        except TimeoutError:
            raise NoPassageError(f"`{host.way}` gave no answer{passage.last_words}") from None
        yield passage
    finally:
        passage.end()
