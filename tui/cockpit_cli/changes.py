"""Commands about a session's files: diff and undo."""

import os
import sys

import click

from cockpit_cli.arguments import session_argument
from cockpit_cli.engine_call import call
from cockpit_cli.failures import Exit
from cockpit_cli.narrator import diff_style
from cockpit_cli.printing import (
    Part,
    Styled,
    examples,
    json_option,
    note,
    print_json,
    print_table,
    say,
    say_lines,
    warn,
)
from cockpit_core.model import commands
from cockpit_core.model.changes import FileChange, SessionDiff, Undone
from cockpit_core.model.text import exact_line, visible
from cockpit_core.views import changes as view

_turn_option = click.option(
    "--turn",
    type=click.IntRange(1, 10**9),
    metavar="N",
    help="The session's Nth turn, as `cockpit show` numbers them.",
)


@click.command(
    epilog=examples(
        "cockpit diff rate-limit --stat",
        "cockpit diff rate-limit --turn 2",
        "cockpit diff rate-limit | cockpit run reviewer",
    )
)
@session_argument
@_turn_option
@click.option("--stat", is_flag=True, help="List the files, without their diffs.")
@json_option
def diff(session: str, turn: int | None, stat: bool, as_json: bool) -> None:
    """Print the changes that a session has made, from git, so shell commands' edits too.

    If some may be missing, it says why and exits with 1.
    """
    found = call(commands.GetDiff(session, turn))
    if as_json:
        print_json(found.files if found.files or not found.gaps else None)
    elif stat and found.files:
        headers = ["Status", "Added", "Removed", "File"]
        print_table(headers, map(_change_row, found.files), right=["Added", "Removed"])
    else:
        for change in found.files:
            _print_patch(change)
    _print_remarks(found, as_json)
    sys.exit(Exit.FAILED if found.gaps else Exit.DONE)


@click.command(epilog=examples("cockpit undo rate-limit", "cockpit undo rate-limit --turn 2 --yes"))
@session_argument
@_turn_option
@click.option("--redo", is_flag=True, help="Bring back what an undo took.")
@click.option("-y", "--yes", is_flag=True, help="Go ahead without asking.")
@json_option
def undo(session: str, turn: int | None, redo: bool, yes: bool, as_json: bool) -> None:
    """Take back what the last turn did to files. Run it again to take back the undo.

    It lists the files first and asks. With no terminal it acts only with --yes. A file that has
    been changed since is left as it is, and then the exit code is 1.
    """
    undone = call(commands.Undo(session, turn, redo, preview=not yes))
    if as_json:
        print_json(undone)
    else:
        _print_plan(undone)
        if undone.files and not yes:
            if not (os.isatty(0) and sys.stderr.isatty() and sys.stdout.isatty()):
                say("Nothing was changed; --yes goes ahead.")
            elif click.confirm(f"{view.undo_title(undone)}?", err=True):
                undone = call(commands.Undo(session, turn, redo, plan=undone.plan))
        if undone.applied or not undone.files:
            say(view.undo_outcome(undone))
    is_short = bool(undone.kept or undone.gaps) or (bool(undone.files) and not undone.applied)
    sys.exit(Exit.FAILED if is_short else Exit.DONE)


def _print_plan(undone: Undone) -> None:
    if undone.files or undone.kept:
        say(Styled(f"{view.undo_title(undone)}:", "bold"))
    say_lines(
        [Styled(f"  {line.text}", "warning" if line.warns else "")]
        for line in view.undo_lines(undone)
    )


def _print_remarks(found: SessionDiff, as_json: bool) -> None:
    if view.is_empty(found) and not as_json:
        note("No files have changed.")
    for remark in view.remarks(found):
        (warn if remark.warns else note)(remark.text)
    if found.unattributed:
        note(f"{view.UNATTRIBUTED}:")
        for change in found.unattributed:
            note(f"  {change.status} {exact_line(change.path)}")


def _change_row(change: FileChange) -> list[Part]:
    marks = ", overlaps" if change.conflict else ", mixed" if change.mixed else ""
    counted = change.omitted in ("", "cut")
    return [
        Styled(change.status + marks, "warning") if marks else change.status,
        Styled(f"+{change.added}", "added") if counted else Styled(change.omitted, "dim"),
        Styled(f"-{change.removed}", "removed") if counted else "",
        exact_line(change.path),
    ]


def _print_patch(change: FileChange) -> None:
    if change.conflict:
        warn(f"Another live session has edited {exact_line(change.path)} too.")
    elif change.mixed:
        warn(f"The diff of {exact_line(change.path)} includes edits that are not this session's.")
    if change.omitted == "cut":
        warn(f"The diff of {exact_line(change.path)} is cut short.")
    patch = view.patch_text(change)
    if sys.stdout.isatty():
        lines = visible(patch.replace("\r\n", "\n")).removesuffix("\n").split("\n")
        say_lines([Styled(line, diff_style(line))] for line in lines)
    else:  # a patch applies only if its line endings are as they were
        spelt = "\r\n".join(visible(piece) for piece in patch.split("\r\n"))
        sys.stdout.buffer.write(spelt.encode())
        sys.stdout.buffer.flush()
