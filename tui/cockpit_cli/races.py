"""`cockpit run` with several subagents: start them all, wait for them, and compare them."""

import asyncio
import sys

from cockpit_cli.asking import Keyboard
from cockpit_cli.digests import print_digest
from cockpit_cli.failures import Exit
from cockpit_cli.followed_session import Bell, ask_about_all
from cockpit_cli.outcomes import exit_code, result_data
from cockpit_cli.printing import Styled, note, print_json, say_lines
from cockpit_cli.request_lines import waiting_lines
from cockpit_cli.streaming import TurnOptions, with_whole_output
from cockpit_core.client.connection import Client
from cockpit_core.model import commands
from cockpit_core.model.requests import Approval
from cockpit_core.model.results import Status, TurnResult


async def run_race(client: Client, racing: commands.Queue, options: TurnOptions) -> Exit:
    """It has succeeded if any of them has."""
    sessions = await client.call(racing)
    refs = tuple(each.ref for each in sessions)
    if options.no_wait:
        rows = [result_data(TurnResult(status="running", session=s.id), s) for s in sessions]
        print_json(rows) if options.as_json else say_lines([each.id] for each in sessions)
        return Exit.DONE
    if not options.quiet:
        for each in sessions:
            note(Styled(each.subagent, "bold"), Styled(f" · {each.id}", "dim"))
    try:
        await _wait_for_all(client, refs, options)
    except asyncio.CancelledError:  # ctrl+c
        for ref in refs:
            await client.call(commands.Cancel(ref))
        raise
    statuses = [await client.call(commands.GetStatus(ref)) for ref in refs]
    results = [await _result(client, status) for status in statuses]
    if options.as_json:
        print_json([result_data(r, s.summary) for r, s in zip(results, statuses, strict=True)])
    else:
        stored = await client.call(commands.Sessions()) if sys.stdout.isatty() else None
        print_digest(await client.call(commands.GetDigest(race=refs[0])), stored, race=True)
    for status in statuses:
        for request in status.requests:
            say_lines([[], *waiting_lines(request, status.summary)], sys.stderr)
    if not options.quiet:
        note(
            Styled(
                "Read one with `cockpit diff SESSION`; `cockpit keep SESSION` drops the rest.",
                "dim",
            )
        )
    codes = set(map(exit_code, results))
    return next(
        code
        for code in (Exit.NEEDS_ANSWER, Exit.TIMED_OUT, Exit.DONE, Exit.FAILED)
        if code in codes
    )


async def _wait_for_all(client: Client, refs: tuple[str, ...], options: TurnOptions) -> None:
    """Until each has finished or waits for an answer that cannot be asked for here."""
    keyboard, bell = None if options.no_input else Keyboard.find(), Bell(options.timeout)
    going = list(refs)
    while going and not bell.is_late:
        result = await client.call(commands.Wait(tuple(going), bell.seconds_left))
        if not result.session:
            return
        session = (await client.call(commands.GetStatus(result.session))).summary
        if not (result.request and keyboard and await ask_about_all(keyboard, session, bell)):
            going.remove(session.ref)


async def _result(client: Client, status: Status) -> TurnResult:
    session = status.summary
    if request := next(iter(status.requests), None):
        asks = isinstance(request, Approval)
        return TurnResult(
            status="approval_needed" if asks else "question_needed",
            session=session.id,
            request=request,
            worktree=session.worktree,
        )
    if session.busy:
        return TurnResult(status="running", session=session.id, worktree=session.worktree)
    return await with_whole_output(client, await client.call(commands.Output(session.ref)))
