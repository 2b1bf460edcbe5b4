"""Wait for descriptors and timers. asyncio would double the keeper's memory and its start."""

import heapq
import itertools
import selectors
import time
from collections.abc import Callable

Callback = Callable[[], object]

_POLL_SECONDS = 0.008


class Loop:
    def __init__(self) -> None:
        self._selector = selectors.DefaultSelector()
        self._polled = selectors.DefaultSelector()
        self._watched: dict[int, tuple[Callback | None, Callback | None, bool]] = {}
        self._timers: list[tuple[float, int, Callback]] = []
        self._numbers = itertools.count()
        self._await_polled()

    @property
    def polled_count(self) -> int:
        return len(self._polled.get_map())

    def watch(
        self,
        fd: int,
        read: Callback | None = None,
        write: Callback | None = None,
        *,
        polled: bool = False,
    ) -> None:
        """With neither callback, the descriptor is no longer watched.

        Those that are `polled` are served together, and then not again for a few milliseconds.
        """
        if (before := self._watched.get(fd)) == (read, write, polled):
            return
        if before:
            del self._watched[fd]
            (self._polled if before[2] else self._selector).unregister(fd)
        if read or write:
            self._watched[fd] = read, write, polled
            events = (selectors.EVENT_READ if read else 0) | (selectors.EVENT_WRITE if write else 0)
            (self._polled if polled else self._selector).register(fd, events)

    def later(self, seconds: float, callback: Callback) -> None:
        heapq.heappush(self._timers, (time.monotonic() + seconds, next(self._numbers), callback))

    def step(self) -> None:
        patience = max(0, self._timers[0][0] - time.monotonic()) if self._timers else None
        self._serve(self._selector.select(patience))
        now = time.monotonic()
        while self._timers and self._timers[0][0] <= now:
            heapq.heappop(self._timers)[2]()

    def _await_polled(self) -> None:
        self.watch(self._polled.fileno(), self._poll)

    def _poll(self) -> None:
        self.watch(self._polled.fileno())
        self._serve(self._polled.select(0))
        self.later(_POLL_SECONDS, self._await_polled)

    def _serve(self, ready: list[tuple[selectors.SelectorKey, int]]) -> None:
        watched = self._watched.get  # an earlier callback may have closed a descriptor
        for key, events in ready:
            if events & selectors.EVENT_READ and (now := watched(key.fd)) and now[0]:
                now[0]()
            if events & selectors.EVENT_WRITE and (now := watched(key.fd)) and now[1]:
                now[1]()
