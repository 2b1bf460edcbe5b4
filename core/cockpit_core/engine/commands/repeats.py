"""Run a call so that it takes effect once, even if its client sends it to two engines."""

import asyncio
from collections.abc import Awaitable, Callable
from typing import Any

from msgspec.structs import replace

from cockpit_core.engine.commands import decisions, opening, rules, tasks
from cockpit_core.engine.parts import Parts
from cockpit_core.engine.peers import Peer, running_call
from cockpit_core.engine.receipts import Receipt
from cockpit_core.engine.session.session import Session
from cockpit_core.engine.waits import handed_over, running
from cockpit_core.model import commands, composing, devices, moving
from cockpit_core.model.errors import EngineGoneError
from cockpit_core.model.results import TurnFailedError, TurnResult

Run = Callable[[], Awaitable[Any]]

# These write in their receipts how far they have come, and the next engine goes on from there.
_FOLLOWING = commands.Open | commands.Prompt | commands.Queue | decisions.Verb
# These do no harm if they are cut off and run again. Of any other command that was cut off, the
# client is told that it may or may not have taken effect.
_REPEATABLE = (
    commands.Acting
    | commands.Bring
    | commands.Cancel
    | commands.Close
    | commands.Hold
    | commands.MarkSeen
    | commands.PlanLanding
    | commands.Probe
    | commands.ReadPullRequest
    | commands.Rename
    | commands.Revive
    | commands.RunCheck
    | commands.SaveRules
    | commands.SetConfig
    | commands.SetTerms
    | commands.TakeApprovals
    | commands.Unqueue
    | commands.Wait
    | composing.TakeBack
    | devices.AwaitPairing
    | devices.GetServedPage
    | devices.ListDevices
    | devices.OfferPairing
    | moving.ListOutside
    | moving.MoveBack
)


async def once(parts: Parts, peer: Peer, command: commands.Command[Any], key: str, run: Run) -> Any:
    """The result is committed, with all that the command did, before it is returned."""
    receipts = parts.receipts
    receipt, reset = receipts.begin(key), running_call.set(key)
    try:
        if receipt.answered and _is_out_of_date(parts, command, receipt.result):
            receipts.note(answered=False, result=None)
        if not receipt.answered:
            try:
                result = await _go_on(parts, peer, command, receipt, run)
            except TurnFailedError:  # which hands over a result too
                await parts.journal.try_commit()
                raise
            if isinstance(command, commands.Open | commands.Prompt | commands.Queue):
                await parts.images.written()
            receipts.note(answered=True, result=result)
        try:
            await parts.journal.try_commit()
        except asyncio.CancelledError:
            if turn := handed_over(command, receipt.result):
                parts.waits.hand_back(peer, turn)
            raise
        return receipt.result
    finally:
        running_call.reset(reset)
        receipts.end(key)


def _is_out_of_date(parts: Parts, command: commands.Command[Any], result: object) -> bool:
    """Whether it is a request that has been settled since, so that the call should wait on."""
    if not ((turn := handed_over(command, result)) and turn.request):
        return False
    session = parts.registry.with_id(turn.session)
    return session is not None and turn.request.id not in session.requests.shown


async def _go_on(
    parts: Parts, peer: Peer, command: commands.Command[Any], receipt: Receipt, run: Run
) -> Any:
    if receipt.in_doubt:
        raise EngineGoneError
    if not isinstance(command, _FOLLOWING):
        if receipt != Receipt():
            raise EngineGoneError
        if not isinstance(command, _REPEATABLE):
            parts.receipts.note(in_doubt=True)
            await parts.journal.try_commit()
        return await run()
    session = None if receipt.session is None else parts.registry.get(receipt.session)
    if isinstance(command, commands.Queue):
        return await (tasks.queued_with(parts, peer, session) if session else run())
    if session is None or (turn := await _rejoin(parts, peer, session, command, receipt)) is None:
        return await run()
    if not isinstance(command, commands.Open):
        return turn
    reused = command.reuse and command.session is None and not receipt.created
    return opening.opened(session, command, turn, reused)


async def _rejoin(
    parts: Parts,
    peer: Peer,
    session: Session,
    command: commands.Open | commands.Prompt | decisions.Verb,
    receipt: Receipt,
) -> TurnResult | None:
    """None if nothing of the call is left, so that it must begin again."""
    waits, key = parts.waits, running_call.get()
    if prompt := next((each for each in session.turns.queue if each.call == key), None):
        if command.wait or not (prompt.ticket and session.turn):
            return await waits.follow_prompt(peer, session, prompt, command.wait)
        return replace(running(session, session.turn), queued=True, ticket=prompt.ticket)
    if receipt.turn is None:
        if isinstance(command, commands.Open) and receipt.created:
            return await _first_turn(parts, peer, session, command)
        return None
    with waits.parked(peer, session, command.wait):
        if isinstance(command, decisions.Verb):
            await waits.until(lambda: not _is_being_answered(session, command.request))
        if receipt.grant and isinstance(command, commands.Allow):
            await rules.keep(parts, peer, session, receipt.grant, command)
        return await waits.rejoin(peer, session, receipt.turn, command.wait)


async def _first_turn(
    parts: Parts, peer: Peer, session: Session, command: commands.Open
) -> TurnResult | None:
    """Of a session that was opened with no prompt, or with one that was left to be due."""
    record, waits = session.record, parts.waits
    if command.text is None:
        await parts.runners.ready(peer, session)
        return TurnResult(status="done", session=session.id)
    if record.due and not record.turn_count:
        return await waits.follow_due(peer, session) if command.wait else running(session)
    if turn := session.turn or record.last_turn:
        with waits.parked(peer, session, command.wait):
            return await waits.rejoin(peer, session, turn.id, command.wait)
    return None


def _is_being_answered(session: Session, request: str) -> bool:
    pending = session.requests.shown.get(request)
    return bool(pending and pending.answer)
