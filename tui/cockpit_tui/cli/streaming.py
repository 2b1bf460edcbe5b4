"""See one turn through from the command line: stream it, ask about its requests, cancel it."""

import asyncio
import signal
import sys
import time
from collections.abc import Awaitable, Callable
from contextlib import suppress
from dataclasses import dataclass
from typing import NamedTuple

from msgspec.structs import replace

from cockpit_core.client.connection import Client
from cockpit_core.model import commands
from cockpit_core.model.errors import CockpitError, Code
from cockpit_core.model.requests import Approval, Request
from cockpit_core.model.results import TurnResult
from cockpit_core.model.sessions import SessionSummary, State
from cockpit_tui.cli import wording
from cockpit_tui.cli.asking import Keyboard, ask_about
from cockpit_tui.cli.failures import complain
from cockpit_tui.cli.following import Follower
from cockpit_tui.cli.narrator import Narrator, Telling
from cockpit_tui.cli.printing import Styled, note
from cockpit_tui.render import figures


@dataclass(frozen=True)
class Manner:
    """The options of every command that starts a turn."""

    no_wait: bool
    timeout: float | None
    no_input: bool
    close: bool
    quiet: bool
    verbose: bool
    as_json: bool


class Started(NamedTuple):
    session: SessionSummary
    turn: TurnResult
    position: int  # of the first item that can belong to the turn


class Stream:
    """A turn that this command starts. ctrl+c cancels it, and a second one forces that."""

    def __init__(self, client: Client, manner: Manner) -> None:
        self.interrupts = 0
        self._client = client
        self._manner = manner
        self._obeyed = 0
        self._changed = asyncio.Event()
        self._keyboard = None if manner.no_input else Keyboard.find()
        self._decided: set[tuple[str, int]] = set()
        self._deadline = None if manner.timeout is None else time.monotonic() + manner.timeout

    async def start(self, send: Callable[[Client], Awaitable[Started]]) -> Started:
        """An agent may take long to start, so ctrl+c is noted here and obeyed afterwards."""
        asyncio.get_running_loop().add_signal_handler(signal.SIGINT, self._interrupt)
        sending = asyncio.ensure_future(send(self._client))
        sending.add_done_callback(lambda _: self._changed.set())
        while not sending.done():
            await self._next_change()
            if self.interrupts > 1:
                sending.cancel()
                note("\nThe session may still start and run. See `cockpit ls`.")
                raise KeyboardInterrupt
        return sending.result()

    async def see_through(self, started: Started) -> TurnResult:
        """Returns at the end of the turn, a request that we cannot ask about, or the timeout."""
        manner, turn = self._manner, started.turn
        first_turn = (turn.turn_id or 0) + turn.queued
        steps = None if manner.quiet else sys.stderr
        telling = Telling(messages=not manner.as_json, steps=steps, detail=manner.verbose)
        narrator = Narrator(telling, started.session.cwd, first_turn)
        follower = Follower(self._client, started.session, started.position, narrator)
        updates = follower.updates()
        await anext(updates)

        async def keep_following() -> None:
            async for _ in updates:
                self._changed.set()

        following = asyncio.create_task(keep_following())
        following.add_done_callback(lambda _: self._changed.set())
        try:
            return await self._supervise(follower, narrator, following, first_turn)
        finally:
            following.cancel()
            await asyncio.gather(following, return_exceptions=True)
            narrator.end_line()

    async def _supervise(
        self, follower: Follower, narrator: Narrator, following: asyncio.Task[None], first_turn: int
    ) -> TurnResult:
        while True:
            session = follower.summary
            if _is_at_rest(session):
                return await self._ending(session, first_turn)
            if following.done():
                following.result()
            if self._obeyed < self.interrupts:
                narrator.end_line()
                if not await self._cancel(session, first_turn):
                    return TurnResult(status="done", session=session.id, sent=False)
            elif request := self._undecided(follower):
                if not self._keyboard or not await self._ask(
                    request, follower, narrator, following
                ):
                    return _waiting_on(request, session)
            elif self._is_late():
                return TurnResult(status="running", session=session.id, turn_id=session.turn_id)
            else:
                if not self._manner.quiet:
                    narrator.show_status(_status_line(session))
                await self._next_change()

    def _undecided(self, follower: Follower) -> Request | None:
        waiting = () if self.interrupts else follower.requests.values()
        return next((r for r in waiting if (r.id, r.revision) not in self._decided), None)

    async def _ask(
        self,
        request: Request,
        follower: Follower,
        narrator: Narrator,
        following: asyncio.Task[None],
    ) -> bool:
        """False if it is left waiting. It may also be settled, or revised, from elsewhere."""
        assert self._keyboard is not None
        narrator.pause()
        asking = asyncio.create_task(ask_about(self._keyboard, request, follower.summary))
        asking.add_done_callback(lambda _: self._changed.set())
        try:
            while not (asking.done() or self.interrupts or following.done() or self._is_late()):
                now = follower.requests.get(request.id)
                if now is None or now.revision != request.revision:
                    break
                await self._next_change()
            if not asking.done():
                asking.cancel()
                await asyncio.wait([asking])
                if not self.interrupts and not following.done() and not self._is_late():
                    revised = request.id in follower.requests
                    note(f"{request.id} {'has changed' if revised else 'was settled elsewhere'}.")
                return not self._is_late()
            await self._client.call(asking.result())
            self._decided.add((request.id, request.revision))
        except EOFError:
            return False
        except CockpitError as error:
            complain(error.failure)
        finally:
            narrator.resume()
        return True

    async def _cancel(self, session: SessionSummary, first_turn: int) -> bool:
        """False if our prompt was still queued, behind a turn that is not ours to cancel."""
        self._obeyed = self.interrupts
        if session.queued and (session.turn_id or first_turn) < first_turn:
            for text in await self._client.call(commands.Unqueue(session.ref)):
                note(Styled("Taken back from the queue: ", "dim"), text)
            return False
        force = self.interrupts > 1
        note("Ending the agent." if force else "Cancelling the turn. ctrl+c again forces it.")
        await self._client.call(commands.Cancel(session.ref, force))
        return True

    async def _ending(self, session: SessionSummary, first_turn: int) -> TurnResult:
        last = session.last_turn
        if last is None or last.id < first_turn:
            if session.error:
                raise session.error.error()
            message = f"{session.name} was stopped before it got the prompt. Send it again."
            raise CockpitError(Code.INVALID_STATE, message)
        result = await self._client.call(commands.Output(session.ref, last.id))
        await self._take_delivery(session)
        return await with_whole_output(self._client, result) if self._manner.as_json else result

    async def _take_delivery(self, session: SessionSummary) -> None:
        """The reply has been read, so neither `wait` nor the cockpit need bring it up again."""
        with suppress(CockpitError):
            await self._client.call(commands.MarkSeen(session.ref))
            if session.owner == "operator":
                await self._client.call(commands.Wait((session.ref,), timeout=0))

    def _interrupt(self) -> None:
        self.interrupts += 1
        self._changed.set()

    def _is_late(self) -> bool:
        return self._deadline is not None and time.monotonic() >= self._deadline

    async def _next_change(self) -> None:
        """Wakes each second too, for the clock in the status line."""
        left = 1.0 if self._deadline is None else self._deadline - time.monotonic()
        with suppress(TimeoutError):
            await asyncio.wait_for(self._changed.wait(), min(left, 1) if left > 0 else 1)
        self._changed.clear()


async def with_whole_output(client: Client, result: TurnResult) -> TurnResult:
    pages, offset = [result.output or ""], result.next_offset
    if offset is None:
        return result
    while offset is not None:
        page = await client.call(commands.Output(result.session, result.turn_id, offset))
        pages.append(page.output or "")
        offset = page.next_offset
    return replace(result, output="".join(pages), next_offset=None)


def _is_at_rest(session: SessionSummary) -> bool:
    return session.state is State.CLOSED or (session.state is State.IDLE and not session.queued)


def _waiting_on(request: Request, session: SessionSummary) -> TurnResult:
    return TurnResult(
        status="approval_needed" if isinstance(request, Approval) else "question_needed",
        session=session.id,
        turn_id=request.turn_id,
        request=request,
        worktree=session.worktree,
    )


def _status_line(session: SessionSummary) -> str:
    started = session.turn_started_at
    elapsed = figures.duration(time.time() * 1000 - started) if started else ""
    words = (wording.state(session).text, elapsed, session.activity)
    return "● " + " · ".join(dict.fromkeys(filter(None, words)))
