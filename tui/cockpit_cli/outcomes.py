"""Tell whose turn it is, how it came out and what is left to do."""

import sys

from cockpit_cli import wording
from cockpit_cli.deciding import request_data
from cockpit_cli.failures import Exit, complain
from cockpit_cli.printing import Styled, fields, note, print_json, say, say_lines, warn
from cockpit_cli.request_lines import waiting_lines
from cockpit_core.model.errors import Failure
from cockpit_core.model.loose import Json
from cockpit_core.model.results import TurnResult
from cockpit_core.model.sessions import SessionSummary, is_cut_short
from cockpit_core.model.text import one_line, plain
from cockpit_core.views import checks, figures, names

_CHECK_LINES = 15  # from the end of a failed check's output


def introduce(session: SessionSummary) -> None:
    tree = session.worktree
    place = (
        f"on branch {tree.branch}"
        if tree
        else f"in {session.cwd if session.host else figures.short_path(session.cwd)}"
    )
    about = f"· {wording.handle(session)} · {place}"
    note(Styled(one_line(session.subagent), "bold"), " ", Styled(one_line(about, 4096), "dim"))


def print_reply(result: TurnResult, session: SessionSummary | None, quiet: bool) -> None:
    if session is None or result.turn_id is None:
        if not quiet:
            note("No turn is running, and every reply has been given.")
        return
    if not quiet:
        introduce(session)
    if reply := plain(result.output or "").rstrip().lstrip("\n"):
        say(reply)


def conclude(
    result: TurnResult, session: SessionSummary | None, as_json: bool, quiet: bool
) -> Exit:
    """Say what is left to do, and choose the exit code."""
    name = wording.handle(session) if session else ""
    if as_json:
        print_json(result_data(result, session))
    if result.request and session:
        then = Styled(f"The session is waiting. Decide, then: cockpit wait {name}", "dim")
        say_lines([[], *waiting_lines(result.request, session), [then]], sys.stderr)
        return Exit.NEEDS_ANSWER
    if result.status == "running":
        note(f"Timed out, and the turn goes on. To wait again: cockpit wait {name}".rstrip())
        return Exit.TIMED_OUT
    if result.error:
        message = names.about(session, result.error.message) if session else result.error.message
        complain(Failure(result.error.code, message))
    elif result.outcome not in (None, "done"):
        note(f"The turn was {'cut off' if result.outcome == 'closed' else result.outcome}.")
    elif is_cut_short(result.stop_reason):
        why = one_line(result.stop_reason or "")
        warn(f"The agent stopped early ({why}), so the reply is not whole. Prompt it to go on.")
    report_unsent(result.unsent)
    if result.changes_note and result.turn and not quiet:
        warn(one_line(result.changes_note, 1000))
    if result.unattributed_files and not quiet:
        note(Styled("Changed, perhaps by someone else: ", "dim"), _few(result.unattributed_files))
    for line in checks.lines(result.verdicts) if result.outcome == "done" else ():
        if line.status != "passed" or not quiet:
            note(Styled(line.text, checks.TONES[line.status]))
    if result.outcome == "done" and (check := result.verdicts.check) and check.status == "failed":
        last = plain(check.output).rstrip().splitlines()[-_CHECK_LINES:]
        say_lines([[Styled("  │ ", "dim"), line] for line in last], sys.stderr)
        if session:
            note(Styled(f"All of its output is in: cockpit show -v {name}", "dim"))
    if session and result.changed_files and not quiet:
        note(Styled("Changed: ", "dim"), _few(result.changed_files, result.changed_count))
        if result.worktree and result.verdicts.status == "passed":
            note(Styled(f"To bring the work in: cockpit merge {name}", "dim"))
    return exit_code(result)


def exit_code(result: TurnResult) -> Exit:
    if result.request:
        return Exit.NEEDS_ANSWER
    if result.status == "running":
        return Exit.TIMED_OUT
    failed = result.error or is_cut_short(result.stop_reason) or result.verdicts.status != "passed"
    return Exit.DONE if result.outcome in (None, "done") and not failed else Exit.FAILED


def result_data(result: TurnResult, session: SessionSummary | None) -> Json:
    request = request_data(result.request, session) if result.request and session else None
    return fields(result) | {"request": request, "subagent": session and session.subagent}


def report_unsent(texts: tuple[str, ...]) -> None:
    for text in texts:
        warn(f"This queued prompt was not sent, because the session closed: {one_line(text)}")


def _few(paths: tuple[str, ...], count: int | None = None) -> str:
    more = (count or len(paths)) - 8
    return one_line(", ".join(paths[:8]), 1000) + (f" and {more:,} more" if more > 0 else "")
