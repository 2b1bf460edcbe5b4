"""See one turn through from the command line: stream it, ask about its requests, cancel it."""

import asyncio
import signal
import sys
import time
from collections.abc import Awaitable, Callable
from contextlib import suppress
from typing import NamedTuple

import click
from msgspec.structs import replace

from cockpit_cli import wording
from cockpit_cli.asking import Keyboard
from cockpit_cli.failures import Exit
from cockpit_cli.followed_session import Bell, FollowedSession, follow_session
from cockpit_cli.following import Follower
from cockpit_cli.narrator import Narrator, NarratorOptions
from cockpit_cli.printing import Styled, note
from cockpit_core.client.connection import Client
from cockpit_core.model import commands
from cockpit_core.model.bodies import Prompt, TurnEnd
from cockpit_core.model.errors import CockpitError, Code
from cockpit_core.model.items import Item, Kind
from cockpit_core.model.requests import Approval, Request
from cockpit_core.model.results import TurnResult
from cockpit_core.model.sessions import SessionSummary, State
from cockpit_core.model.tasks import DUE
from cockpit_core.views import figures


class TurnOptions(NamedTuple):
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


class _OwnTurn:
    """Passes on the items of our turn, and of those that go on from it: with a rejection's
    reason, a failed check or a review's findings, or after a usage limit.
    """

    def __init__(self, started: Started, narrator: Narrator) -> None:
        self.ids = [] if started.turn.queued else [started.turn.turn_id or 0]
        self.end: Item | None = None
        self.last_ended = 0  # whoever's turn it was
        self.ticket = started.turn.ticket  # only a queued prompt has one
        self._ahead = started.turn.turn_id or 0
        self._narrator = narrator

    def take(self, item: Item) -> None:
        turn_id = item.turn_id or 0
        if item.kind is Kind.PROMPT and self._is_next(item, turn_id):
            self.ids.append(turn_id)
            self.end = None
        if item.kind is Kind.TURN:
            self.last_ended = max(self.last_ended, turn_id)
            self.end = item if turn_id in self.ids[-1:] else self.end
        is_between = item.turn_id is None and item.kind is Kind.NOTICE and self.goes_on
        if turn_id in self.ids or is_between or (item.is_job and (self.ids or self.ticket == DUE)):
            self._narrator.take(item)

    @property
    def ending(self) -> TurnEnd | None:
        body = self.end and self.end.body
        return body if isinstance(body, TurnEnd) else None

    @property
    def goes_on(self) -> bool:
        return self.ending is not None and self.ending.goes_on

    def result_turn(self) -> int | None:
        """The turn that has our result, once there is one."""
        if (ending := self.ending) is None:
            return None
        if ending.goes_on:  # to a turn that is not ours to print, such as one the agent began
            ended = ending.result_turn is not None and ending.result_turn <= self.last_ended
            return ending.result_turn if ended else None
        return self.ids[-1]

    def append(self, position: int, text: str) -> None:
        self._narrator.append(position, text)

    def _is_next(self, prompt: Item, turn_id: int) -> bool:
        sent = prompt.body
        assert isinstance(sent, Prompt)
        if sent.origin == "rule":
            follows = self.end is not None and prompt.position == self.end.position + 1
            if follows or self.goes_on:
                return True
        awaited = not self.ids and turn_id > self._ahead
        return awaited and sent.ticket == self.ticket


class Stream:
    """A turn that this command starts. ctrl+c cancels it, and a second one forces that."""

    def __init__(self, client: Client, options: TurnOptions) -> None:
        self.interrupts = 0
        self._client = client
        self._options = options
        self._obeyed = 0
        self._bell = Bell(options.timeout)
        self._keyboard = None if options.no_input else Keyboard.find()

    async def start(self, send: Callable[[Client], Awaitable[Started]]) -> Started:
        """An agent may take long to start, so ctrl+c is noted here and obeyed afterwards."""
        asyncio.get_running_loop().add_signal_handler(signal.SIGINT, self._interrupt)
        sending = asyncio.ensure_future(send(self._client))
        sending.add_done_callback(self._bell.ring)
        told = False
        while not sending.done():
            if self.interrupts > 1:
                sending.cancel()
                note("\nLeft while the agent started. `cockpit ls` shows if it got the prompt.")
                raise click.exceptions.Exit(Exit.INTERRUPTED)
            if self.interrupts and not told:
                told = True
                note("\nThe turn is cancelled once the agent has started. ctrl+c again leaves now.")
            await self._bell.wait()
        return sending.result()

    async def see_through(self, started: Started) -> TurnResult:
        """Returns at the end of the turn, a request that we cannot ask about, or the timeout."""
        options = self._options
        steps = None if options.quiet else sys.stderr
        printed = NarratorOptions(messages=not options.as_json, steps=steps, detail=options.verbose)
        narrator = Narrator(printed, started.session.cwd)
        own = _OwnTurn(started, narrator)
        follower = Follower(self._client, started.session, started.position, own)
        try:
            async with follow_session(self._client, follower, self._bell) as followed:
                while not (result := await self._step(followed, follower, own, narrator)):
                    followed.check()
                return result
        finally:
            narrator.end_line()

    async def _step(
        self, followed: FollowedSession, follower: Follower, own: _OwnTurn, narrator: Narrator
    ) -> TurnResult | None:
        session = follower.summary
        if (turn_id := own.result_turn()) and not follower.is_reading:
            return await self._ending(session, turn_id)
        if not own.ids and _is_at_rest(session, own.last_ended):
            message = f"The prompt was taken off the queue of {session.id}. Send it again."
            raise CockpitError(Code.INVALID_STATE, message)
        if self._obeyed < self.interrupts:
            narrator.end_line()
            return await self._cancel(session, own)
        if not self.interrupts and (request := followed.undecided()):
            if self._keyboard:
                with narrator.paused():
                    if await followed.ask(self._keyboard, request, lambda: self.interrupts > 0):
                        return None
            return _waiting_on(request, session)
        if self._bell.is_late:
            return TurnResult(status="running", session=session.id, turn_id=session.turn_id)
        if not self._options.quiet:
            narrator.show_status(_status_line(session))
        await self._bell.wait()
        return None

    async def _cancel(self, session: SessionSummary, own: _OwnTurn) -> TurnResult | None:
        self._obeyed = self.interrupts
        if not own.ids and own.ticket != DUE:  # the turn that runs is not ours to cancel
            taken = await self._client.call(commands.Unqueue(session.ref, own.ticket))
            for text in taken:
                note(Styled("Taken back from the queue: ", "dim"), text)
            if taken or self.interrupts > 1:
                return TurnResult(status="done", session=session.id, sent=False)
            await self._bell.wait()  # it has just left the queue, so look again
            self._obeyed = 0
            return None
        force = self.interrupts > 1
        note("Ending the agent." if force else "Cancelling the turn. ctrl+c again forces it.")
        await self._client.call(commands.Cancel(session.ref, force))
        return None

    async def _ending(self, session: SessionSummary, turn_id: int) -> TurnResult:
        result = await self._client.call(commands.Output(session.ref, turn_id))
        with suppress(CockpitError):  # neither `wait` nor the cockpit need bring it up again
            await self._client.call(commands.MarkSeen(session.ref, turn_id))
        return await with_whole_output(self._client, result) if self._options.as_json else result

    def _interrupt(self) -> None:
        self.interrupts += 1
        self._bell.ring()


async def with_whole_output(client: Client, result: TurnResult) -> TurnResult:
    pages, offset = [result.output or ""], result.next_offset
    if offset is None:
        return result
    while offset is not None:
        page = await client.call(commands.Output(result.session, result.turn_id, offset, bulk=True))
        pages.append(page.output or "")
        offset = page.next_offset
    return replace(result, output="".join(pages), next_offset=None)


def _is_at_rest(session: SessionSummary, last_ended: int) -> bool:
    """A summary can be a moment ahead of the transcript."""
    read = session.last_turn is None or session.last_turn.id <= last_ended
    return (
        read
        and session.state in (State.IDLE, State.CLOSED)
        and not (session.queued or session.busy)
    )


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
