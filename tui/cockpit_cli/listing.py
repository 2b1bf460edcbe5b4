"""`cockpit ls`: the sessions, and what they have spent."""

import itertools
import os
import re
import shutil
import sys
from pathlib import Path

import click

from cockpit_cli import summary, usage, wording
from cockpit_cli.arguments import hosts_filter, only_on
from cockpit_cli.engine_call import call, connected
from cockpit_cli.printing import (
    Style,
    Styled,
    json_option,
    note,
    print_json,
    print_table,
    say,
    say_lines,
    warn,
)
from cockpit_cli.usage import examples
from cockpit_core.client import dial
from cockpit_core.client.connection import Client
from cockpit_core.client.home import find_home
from cockpit_core.model.commands import GetSpending, Sessions
from cockpit_core.model.results import Spending
from cockpit_core.model.sessions import SessionSummary, State
from cockpit_core.model.text import shared_start
from cockpit_core.views import figures
from cockpit_core.views.figures import plural
from cockpit_core.views.rows import row_of

_CLOSED_ON_A_TERMINAL = 15
_ROOM_FOR_SPEND = 110  # columns
_HEADERS = (
    "Session",
    "Subagent",
    "State",
    "Ago",
    "Tokens",
    "Cost",
    "Project",
    "Work",
    "Name",
    "Id",
)
_TONES: tuple[Style, ...] = ("error", "warning", "accent", "good")  # the most pressing first
_ID_LETTERS = 6  # after the adapter's name, so that an id seldom stops being unique
# These ids begin with the time, so a shorter start would fit the next hours' sessions too.
_TIME_IN_ID = re.compile(r".*?_([0-9a-f]{8}-[0-9a-f]{4}(?=-7)|ses_[0-9a-f]{12})")


@usage.command(
    epilog=examples(
        "cockpit ls --open",
        "cockpit ls --spend",
        "cockpit ls --json | jq -r '.[] | select(.state == \"IDLE\") | .id'",
        "tmux set -g status-right '#(cockpit ls --summary)'",
    )
)
@click.option("--open", "only_open", is_flag=True, help="Leave out closed sessions.")
@click.option("--here", is_flag=True, help="Only sessions in or under this directory.")
@hosts_filter
@click.option("-a", "--all", "everything", is_flag=True, help="On a terminal, list old ones too.")
@click.option("-q", "--quiet", is_flag=True, help="Print only the ids.")
@click.option("--spend", is_flag=True, help="Print tokens and cost per subagent and for today.")
@click.option("--summary", "brief", is_flag=True, help="Print one line, and start no engine.")
@json_option
def ls(
    only_open: bool,
    here: bool,
    host: str,
    everything: bool,
    quiet: bool,
    spend: bool,
    brief: bool,
    as_json: bool,
) -> None:
    """List sessions, the last prompted first, with the tokens and cost that agents report."""
    if (brief or spend) and (only_open or here or host):
        raise click.UsageError("--summary and --spend count every session, so they take no filter.")
    if brief:
        counts = summary.counts()
        print_json(counts) if as_json else say(summary.summary_line(counts))
        return
    if spend:
        (print_json if as_json else _print_spending)(call(GetSpending(figures.midnight())))
        return
    is_wanted = only_on(host)
    stored, spending = connected(_read)
    sessions = [
        session
        for session in stored
        if not (
            only_open and session.state is State.CLOSED and not (session.busy or session.is_away)
        )
        and (not here or _is_here(session))
        and is_wanted(session)
    ]
    if as_json:
        print_json(sessions)
    elif quiet:
        say_lines([wording.handle(session)] for session in sessions)
    elif not sessions:
        note("No sessions match." if stored else "No sessions yet. Try: cockpit run SUBAGENT TEXT")
    else:
        shown = sessions if everything or not sys.stdout.isatty() else _recent(sessions)
        print_sessions(shown, stored)
        if left_out := len(sessions) - len(shown):
            say(Styled(f"and {plural(left_out, 'closed session')}; -a lists them", "dim"))
        if spending:
            _print_totals(spending)


def print_sessions(sessions: list[SessionSummary], stored: list[SessionSummary]) -> None:
    ids = short_ids(stored)
    rows = [_cells(session, ids.get(session.key, session.id)) for session in sessions]
    hidden = set() if any(row["Work"].text for row in rows) else {"Work"}
    if sys.stdout.isatty():
        narrow = shutil.get_terminal_size().columns < _ROOM_FOR_SPEND
        hidden |= {"Id", "Tokens", "Cost"} if narrow else {"Id"}
    headers = [header for header in _HEADERS if header not in hidden]
    table = [[row[header] for header in headers] for row in rows]
    shrink = [header for header in ("Name", "Subagent", "Project", "Work") if header in headers]
    print_table(headers, table, right=["Ago", "Tokens", "Cost"], shrink=shrink)


def short_ids(stored: list[SessionSummary]) -> dict[int, str]:
    """By key, the start of each id that tells it from the others."""
    lengths = {s.id: len(s.on_host(s.adapter)) + 1 + _ID_LETTERS for s in stored}
    lengths |= {name: timed.end() for name in lengths if (timed := _TIME_IN_ID.match(name))}
    for pair in itertools.pairwise(sorted(lengths)):
        shared = len(shared_start(pair))
        for name in pair:
            lengths[name] = max(lengths[name], shared + 1)
    return {session.key: session.id[: lengths[session.id]] or session.ref for session in stored}


async def _read(client: Client) -> tuple[list[SessionSummary], Spending | None]:
    sessions = await client.call(Sessions())
    if damage := (dial.status(find_home()) or {}).get("damage"):
        warn(f"Sessions may be missing from this list. {damage}")
        return sessions, None
    return sessions, await client.call(GetSpending(figures.midnight()))


def _is_here(session: SessionSummary) -> bool:
    if session.host:
        from cockpit_core.config.source import ConfigSource  # 7 ms that most lists do not need

        host = ConfigSource(Path(find_home())).current().hosts.get(session.host)
        there = host and host.there(os.getcwd())
        pattern = re.escape(f"{there}/").replace(r"\~", ".*", 1)
        return bool(there and re.match(pattern, f"{session.repository or session.cwd}/"))
    here = os.path.join(os.getcwd(), "")
    places = [session.cwd, session.worktree.repository] if session.worktree else [session.cwd]
    return any(os.path.join(os.path.realpath(place), "").startswith(here) for place in places)


def _recent(sessions: list[SessionSummary]) -> list[SessionSummary]:
    """Reviewers that have finished would crowd out the work that they reviewed."""
    closed = [
        each
        for each in sessions
        if each.state is State.CLOSED and not (each.unmerged or each.busy or each.is_away)
    ]
    kept = [each for each in closed if not each.reviewing][:_CLOSED_ON_A_TERMINAL]
    old = {each.key for each in closed} - {each.key for each in kept}
    return [session for session in sessions if session.key not in old]


def _cells(session: SessionSummary, short_id: str) -> dict[str, Styled]:
    row = row_of(session)
    tones = {mark.tone for mark in row.marks}
    tone: Style = next((each for each in _TONES if each in tones), "dim")
    cells = (
        Styled(short_id, ""),
        Styled(session.subagent, ""),
        wording.state(session),
        Styled(wording.age(session.active_at), "dim"),
        *_spend_cells(wording.tokens(session.tokens), wording.cost([session.cost])),
        Styled(row.place, ""),
        Styled(" ".join(mark.text for mark in row.marks), tone),
        Styled(session.name, ""),
        Styled(wording.handle(session), "dim"),
    )
    return dict(zip(_HEADERS, cells, strict=True))


def _spend_cells(*amounts: str) -> list[Styled]:
    return [Styled(amount, "dim" if amount == wording.UNKNOWN else "") for amount in amounts]


def _print_totals(spending: Spending) -> None:
    totals = {"Today": spending.today}
    totals |= {f"{name}, in all": spend for name, spend in spending.subagents.items()}
    width = max(map(len, totals))
    lines = (
        [Styled(f"{label:<{width}}  {wording.spend(spend)}", "dim")]
        for label, spend in totals.items()
        if label == "Today" or spend.tokens is not None or spend.costs
    )
    say_lines([[], *lines])


def _print_spending(spending: Spending) -> None:
    rows: list[list[str | Styled]] = [
        [name, *_spend_cells(*(each or wording.UNKNOWN for each in figures.totals(spend)))]
        for name, spend in spending.subagents.items()
    ]
    print_table(["Subagent", "Tokens", "Cost"], rows, right=["Tokens", "Cost"])
    say(f"\nToday: {wording.spend(spending.today)}")
