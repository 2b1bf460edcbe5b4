"""Wake whoever waits for something to change, so that each can look again."""

import asyncio
from collections.abc import Callable
from contextlib import suppress


class Signal:
    def __init__(self) -> None:
        self._change: asyncio.Event | None = None

    def set(self) -> None:
        if change := self._change:
            self._change = None
            change.set()

    async def next(self) -> None:
        self._change = self._change or asyncio.Event()
        await self._change.wait()

    async def until(self, condition: Callable[[], bool], patience: float | None = None) -> bool:
        with suppress(TimeoutError):
            async with asyncio.timeout(patience):
                while not condition():
                    await self.next()
        return condition()
