"""The cockpit's connection to the engine, which it makes again whenever the engine goes."""

import asyncio
from collections.abc import Awaitable, Callable
from contextlib import suppress
from pathlib import Path
from typing import TypeVar

from cockpit_core.client import dial
from cockpit_core.client.connection import Client
from cockpit_core.model.commands import Command, Open, Prompt, Watch
from cockpit_core.model.errors import CockpitError, Code
from cockpit_core.model.feed import Changes
from cockpit_core.model.sessions import Role

R = TypeVar("R")

_FIRST_RETRY, _LAST_RETRY = 1.0, 8.0


class Link:
    def __init__(
        self, home: Path, role: Role, env: dict[str, str] | None = None, cwd: str | None = None
    ) -> None:
        self.home = home
        self.cwd: str = dial.hello(role, env={}, cwd=cwd)["cwd"]
        self.role = role  # as asked for, then as granted
        self.role_note = ""
        self.trouble = ""  # why there is no engine just now
        self.silence = ""  # why the engine that there is does not answer
        self._asked_role = role
        self._env = env
        self._client: Client | None = None
        self._was_connected = False
        self._early: asyncio.Task[Client] | None = None
        self._tried = asyncio.Event()  # the first attempt to connect has ended, either way
        self._wanted = asyncio.Event()  # the operator has asked for something that needs an engine
        self._watched: tuple[int, ...] = ()

    def dial(self) -> None:
        """Begin to connect, so that the engine starts while Textual loads."""
        self._early = asyncio.create_task(self._connect(start=True))

    async def call(self, command: Command[R]) -> R:
        await self._tried.wait()
        if self._client is None and isinstance(command, Open | Prompt):
            self._tried.clear()
            self._wanted.set()
            await self._tried.wait()
        if self.silence and not isinstance(command, Watch):
            raise CockpitError(Code.INTERNAL_ERROR, "Nothing was sent: the engine does not answer.")
        if self._client is None:
            message = "The engine is not connected. Try again once it is back."
            raise CockpitError(Code.INTERNAL_ERROR, message)
        return await self._client.call(command)

    async def watch(self, key: int | None) -> None:
        self._watched = () if key is None else (key,)
        with suppress(CockpitError):  # a new connection asks again
            await self.call(Watch(self._watched))

    async def follow(
        self, take: Callable[[Changes], Awaitable[None]], changed: Callable[[], None]
    ) -> None:
        """Hand each batch to `take`, for ever. The engine merges changes while `take` waits."""
        if self._early is None:
            self.dial()
        attempt: Awaitable[Client] | None = self._early
        delay = _FIRST_RETRY
        while True:
            try:
                client = await (attempt or self._connect(start=self._may_start()))
                self._wanted.clear()
                delay = _FIRST_RETRY
                await self._serve(client, take, changed)
                self.trouble = "The engine has stopped."
            except CockpitError as error:
                self.trouble = error.message
            self._tried.set()
            changed()
            with suppress(TimeoutError):
                await asyncio.wait_for(self._wanted.wait(), delay)
            attempt, delay = None, min(delay * 2, _LAST_RETRY)

    def _may_start(self) -> bool:
        """A cockpit that is merely open must not bring back an engine that someone has stopped."""
        home, wanted = str(self.home), self._wanted.is_set()
        self._wanted.clear()
        died = dial.has_died(home) and not dial.gave_up(home)
        return wanted or died or not self._was_connected

    async def _connect(self, *, start: bool) -> Client:
        role, home = self._asked_role, str(self.home)
        return await Client.connect(role, home=home, start=start, env=self._env, cwd=self.cwd)

    async def _serve(
        self,
        client: Client,
        take: Callable[[Changes], Awaitable[None]],
        changed: Callable[[], None],
    ) -> None:
        def fell_silent(why: str) -> None:
            self.silence = why
            changed()

        client.on_silence, client.names_sessions = fell_silent, True
        try:
            self._client, self.role, self.role_note = client, client.role, client.role_note
            self._was_connected = True
            self._tried.set()
            await client.call(Watch(self._watched))
            self.trouble = ""
            changed()
            async for changes in client.changes():
                await take(changes)
        finally:
            self._client, self.silence = None, ""
            await client.close()
