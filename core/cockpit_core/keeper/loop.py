"""Wait for descriptors and timers. asyncio would double the keeper's memory and its start."""

import heapq
import itertools
import selectors
import time
from collections.abc import Callable

Callback = Callable[[], object]


class Loop:
    def __init__(self) -> None:
        self._selector = selectors.DefaultSelector()
        self._watched: dict[int, tuple[Callback | None, Callback | None]] = {}
        self._timers: list[tuple[float, int, Callback]] = []
        self._numbers = itertools.count()

    def watch(self, fd: int, read: Callback | None = None, write: Callback | None = None) -> None:
        """With neither, the descriptor is no longer watched."""
        if self._watched.get(fd, (None, None)) == (read, write):
            return
        if self._watched.pop(fd, None):
            self._selector.unregister(fd)
        if read or write:
            self._watched[fd] = read, write
            events = (selectors.EVENT_READ if read else 0) | (selectors.EVENT_WRITE if write else 0)
            self._selector.register(fd, events)

    def later(self, seconds: float, callback: Callback) -> None:
        heapq.heappush(self._timers, (time.monotonic() + seconds, next(self._numbers), callback))

    def step(self) -> None:
        patience = max(0, self._timers[0][0] - time.monotonic()) if self._timers else None
        for key, events in self._selector.select(patience):
            for side, event in enumerate((selectors.EVENT_READ, selectors.EVENT_WRITE)):
                # An earlier callback may have closed it.
                if events & event and (callback := self._watched.get(key.fd, (None, None))[side]):
                    callback()
        now = time.monotonic()
        while self._timers and self._timers[0][0] <= now:
            heapq.heappop(self._timers)[2]()
