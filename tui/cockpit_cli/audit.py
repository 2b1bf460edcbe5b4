"""`cockpit audit`: every decision, with what was shown and who or which rule decided."""

import click

from cockpit_cli import usage, wording
from cockpit_cli.completion import complete_session
from cockpit_cli.engine_call import call
from cockpit_cli.printing import (
    Style,
    Styled,
    json_option,
    note,
    print_json,
    print_table,
    say,
)
from cockpit_cli.usage import examples
from cockpit_core.model.commands import Audit, Sessions
from cockpit_core.model.requests import Decision
from cockpit_core.model.text import one_line, visible
from cockpit_core.views.figures import plural

_STYLES: dict[str, Style] = {
    **dict.fromkeys(("approve", "allow", "auto", "accept"), "good"),
    **dict.fromkeys(("reject", "deny"), "error"),
}


@usage.command(
    epilog=examples(
        "cockpit audit", "cockpit audit rate-limit --full", "cockpit audit -n 1000 --json"
    )
)
@click.argument("session", required=False, shell_complete=complete_session)
@click.option(
    "-n",
    "--limit",
    type=click.IntRange(1, 1_000_000),
    default=200,
    metavar="N",
    help="Only the last N decisions. By default 200.",
)
@click.option("--full", is_flag=True, help="Print all that was shown, diffs too.")
@json_option
def audit(session: str | None, limit: int, full: bool, as_json: bool) -> None:
    """Show who decided what, oldest first. Decisions outlive their session."""
    decisions = call(Audit(session=session, limit=limit))
    listed = call(Sessions()) if decisions and not as_json else []
    names = {each.id: one_line(each.name, 60) for each in listed if each.id}
    if as_json:
        print_json(decisions)
    elif not decisions:
        note("Nothing has been decided yet.")
    elif full:
        for decision in decisions:
            _print_in_full(decision, names.get(decision.session, ""))
    else:
        headers = ("time", "subagent", "session", "decision", "by", "shown")
        rows = (_row(each, names.get(each.session) or each.session) for each in decisions)
        print_table(headers, rows, shrink=("session", "by", "shown"))
    if len(decisions) == limit:
        note(f"These are the latest {limit:,}. For more, raise --limit.")


def _row(decision: Decision, name: str) -> tuple[str | Styled, ...]:
    first, *rest = visible(decision.shown).splitlines() or [""]
    more = f" (+{plural(len(rest), 'line')})" if rest else ""
    when = wording.date(decision.at)
    return when, decision.subagent, name, _verb(decision), _by(decision), first + more


def _print_in_full(decision: Decision, name: str) -> None:
    session = f"/ {name}" if name else decision.session
    where = f"{decision.subagent} {session} {decision.request}".rstrip()
    say(wording.date(decision.at), f"  {where}  ", _verb(decision), f" by {_by(decision)}")
    for line in visible(decision.shown).splitlines():
        say(f"    {line}")
    if decision.reason:
        label = "answer" if decision.type == "question" else "reason"
        say(Styled(f"  {label}: ", "dim"), visible(decision.reason).replace("\n", "\n    "))
    say()


def _verb(decision: Decision) -> Styled:
    return Styled(decision.resolution, _STYLES.get(decision.resolution, "dim"))


def _by(decision: Decision) -> str:
    if decision.by.partition(" ")[0] == decision.decider:
        return visible(decision.by)
    return visible(f"{decision.decider} {decision.by}".strip())
