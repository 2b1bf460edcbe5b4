"""Stay with one session: follow it in the background, and put its requests to the terminal."""

import asyncio
import time
from collections.abc import AsyncIterator, Callable
from contextlib import asynccontextmanager, suppress

from cockpit_cli.asking import Keyboard, ask_about
from cockpit_cli.failures import complain
from cockpit_cli.following import Follower, item_count
from cockpit_cli.narrator import Narrator, NarratorOptions
from cockpit_cli.printing import note
from cockpit_core.client.connection import Client
from cockpit_core.model.errors import CockpitError
from cockpit_core.model.requests import Question, Request
from cockpit_core.model.sessions import SessionSummary


class Bell:
    """Wakes the one task that waits for any of several things, until a deadline."""

    def __init__(self, timeout: float | None) -> None:
        self._deadline = None if timeout is None else time.monotonic() + timeout
        self._rung = asyncio.Event()

    @property
    def seconds_left(self) -> float | None:
        return None if self._deadline is None else max(self._deadline - time.monotonic(), 0)

    @property
    def is_late(self) -> bool:
        return self.seconds_left == 0

    def ring(self, *_: object) -> None:
        self._rung.set()

    async def wait(self) -> None:
        """Returns each second too, for the clock in the status line."""
        with suppress(TimeoutError):
            async with asyncio.timeout(min(self.seconds_left or 1, 1)):
                await self._rung.wait()
        self._rung.clear()


class FollowedSession:
    def __init__(
        self, client: Client, follower: Follower, following: asyncio.Task[None], bell: Bell
    ) -> None:
        self._client = client
        self._follower = follower
        self._following = following
        self._bell = bell
        self._decided: set[tuple[str, int]] = set()

    def check(self) -> None:
        """Raises what ended the following: a deleted session, a lost engine or a closed pipe."""
        if self._following.done():
            self._following.result()

    def undecided(self) -> Request | None:
        """The oldest that the turn waits for, which it never does for a question of trust."""
        requests = self._follower.requests.values()
        waiting = (r for r in requests if not (isinstance(r, Question) and r.project))
        return next((r for r in waiting if (r.id, r.revision) not in self._decided), None)

    async def ask(
        self, keyboard: Keyboard, request: Request, interrupted: Callable[[], bool] = bool
    ) -> bool:
        """False if it is left waiting. It may also be settled, or revised, from elsewhere."""
        asking = asyncio.create_task(ask_about(keyboard, request, self._follower.summary))
        asking.add_done_callback(self._bell.ring)
        try:
            while not asking.done() and self._stands(request):
                self.check()
                if interrupted() or self._bell.is_late:
                    return interrupted()
                await self._bell.wait()
        finally:
            asking.cancel()
            await asyncio.wait([asking])
        if asking.cancelled():
            revised = request.id in self._follower.requests
            note(f"{request.id} {'has changed' if revised else 'was settled elsewhere'}.")
            return True
        try:
            result = await self._client.call(asking.result())
        except EOFError:
            return False
        except CockpitError as error:
            complain(error.failure)
            return True
        self._decided.add((request.id, request.revision))
        if result.sent is False:
            note(f"{request.id} had been settled by {result.settled_by}. Nothing was sent.")
        return True

    def _stands(self, request: Request) -> bool:
        now = self._follower.requests.get(request.id)
        return now is not None and now.revision == request.revision


@asynccontextmanager
async def follow_session(
    client: Client, follower: Follower, bell: Bell
) -> AsyncIterator[FollowedSession]:
    updates = follower.updates()
    await anext(updates)

    async def keep_following() -> None:
        async for _ in updates:
            bell.ring()

    following = asyncio.create_task(keep_following())
    following.add_done_callback(bell.ring)
    try:
        yield FollowedSession(client, follower, following, bell)
    finally:
        following.cancel()
        await asyncio.gather(following, return_exceptions=True)


async def ask_about_all(keyboard: Keyboard, session: SessionSummary, bell: Bell) -> bool:
    """Ask about what waits in a session now. False if something is left waiting."""
    # A connection of its own, since only the first batch of a feed lists every request.
    async with await Client.connect(start=False) as client:
        silent = Narrator(NarratorOptions(messages=False), session.cwd)
        follower = Follower(client, session, await item_count(client, session.ref), silent)
        async with follow_session(client, follower, bell) as followed:
            while request := followed.undecided():
                if not await followed.ask(keyboard, request):
                    return False
    return True
