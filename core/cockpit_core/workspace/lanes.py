"""Git's own threads, shared out so that a slow repository holds up nothing but itself."""

import asyncio
from collections import defaultdict
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from typing import Literal, TypeVar

from cockpit_core.workspace.git import GitError

T = TypeVar("T")

# Checkpoints have lanes of their own, since a prompt waits for one. Changes to a repository take
# turns rather than trip on git's locks. A sweep of the store has the repository to itself.
Lane = Literal["checkpoint", "read", "change", "sweep"]
_WIDTHS = {"checkpoint": 4, "read": 2, "change": 1}
_MOST_THREADS = 256  # they start on demand, and all that they do is wait for git


class _Lanes:
    def __init__(self) -> None:
        self.places = {lane: asyncio.Semaphore(width) for lane, width in _WIDTHS.items()}
        self.users = 0


class GitQueue:
    def __init__(self) -> None:
        self._threads = ThreadPoolExecutor(_MOST_THREADS, thread_name_prefix="git")
        self._repositories: defaultdict[Path, _Lanes] = defaultdict(_Lanes)

    def is_idle(self, repository: Path) -> bool:
        return repository not in self._repositories

    async def run(self, repository: Path, lane: Lane, work: Callable[[], T]) -> T:
        """Cancelling ends the wait at once. Work that has begun goes on, and keeps its place."""
        lanes = self._repositories[repository]
        lanes.users += 1
        wanted: dict[str, int] = _WIDTHS if lane == "sweep" else {lane: 1}
        held: list[asyncio.Semaphore] = []

        def leave(finished: "asyncio.Future[T] | None" = None) -> None:
            if finished and not finished.cancelled():
                finished.exception()  # seen, even if the waiter has gone
            for place in held:
                place.release()
            lanes.users -= 1
            if not lanes.users:
                del self._repositories[repository]

        try:
            for name in reversed(wanted):  # the slowest first, so as not to hold the others idle
                for _ in range(wanted[name]):
                    await lanes.places[name].acquire()
                    held.append(lanes.places[name])
            running = asyncio.get_running_loop().run_in_executor(self._threads, work)
        except BaseException:
            leave()
            raise
        running.add_done_callback(leave)
        try:
            return await asyncio.shield(running)
        except OSError as error:
            place = f" ({error.filename})" if error.filename else ""
            raise GitError(f"{error.strerror or error}{place}.") from None
