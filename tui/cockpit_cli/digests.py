"""Print a digest, or the comparison of a race, as a table."""

import shutil
import sys

from cockpit_cli.listing import short_ids
from cockpit_cli.printing import Part, Styled, note, print_table, warn
from cockpit_core.model.results import Digest
from cockpit_core.model.sessions import SessionSummary
from cockpit_core.views.figures import plural
from cockpit_core.views.tasks import SECTIONS, line_of

_ROOM_FOR_ALL = 130  # columns


def _task_name(session: SessionSummary) -> str:
    races = session.task is not None and session.task.race is not None
    return f"{session.name} ({session.subagent})" if races else session.name


def print_digest(
    digest: Digest, stored: list[SessionSummary] | None = None, *, race: bool = False
) -> None:
    """An id is shortened only as far as tells it from all of the `stored` sessions."""
    sessions, lines = [each.session for each in digest.entries], list(map(line_of, digest.entries))
    ids = {each.key: each.id for each in sessions} | short_ids(stored or [])
    rows: list[dict[str, Part]] = [
        {
            "Session": ids[session.key],
            "Subagent" if race else "Project": session.subagent if race else line.project,
            "Task": "" if race else _task_name(session),
            "Outcome": Styled(line.outcome, line.tone),
            "Check": line.check.removeprefix("check ").removeprefix("all "),
            "Diff": line.diffstat,
            "Cost": line.cost,
            "Time": line.time,
            "Last words": Styled(line.sentence, "dim"),
        }
        for session, line in zip(sessions, lines, strict=True)
    ]
    narrow = sys.stdout.isatty() and shutil.get_terminal_size().columns < _ROOM_FOR_ALL
    headers = [name for name in rows[0] if any(row[name] for row in rows)]
    headers = [name for name in headers if race or not (narrow and name == "Time")]
    shrink = [name for name in ("Task", "Last words") if name in headers]
    print_table(headers, ([row[name] for name in headers] for row in rows), shrink=shrink)
    if not race:
        counts = ((sum(line.section == name for line in lines), name) for name in SECTIONS)
        note(" · ".join(f"{name}: {count}" for count, name in counts if count))
    if digest.uncounted:
        named = ", ".join(digest.uncounted[:5]) + (", …" if digest.uncounted[5:] else "")
        count = plural(len(digest.uncounted), "session")
        warn(f"`limits.daily_cost` cannot count {count}, whose agents report no cost: {named}")
