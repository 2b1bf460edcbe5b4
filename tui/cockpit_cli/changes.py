"""Commands about a session's files: diff and undo."""

import sys

import click

from cockpit_cli import usage
from cockpit_cli.arguments import session_argument
from cockpit_cli.consent import confirm_loss, dry_run_option, yes_option
from cockpit_cli.engine_call import call
from cockpit_cli.failures import Exit
from cockpit_cli.narrator import diff_style
from cockpit_cli.printing import (
    Part,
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


@usage.command(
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
    """Print the changes that a session has made.

    They come from git, so they include what its shell commands did. If some may be missing, it
    says why and exits with 1.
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


@usage.command(epilog=examples("cockpit undo rate-limit", "cockpit undo rate-limit --turn 2 --yes"))
@session_argument
@_turn_option
@click.option("--redo", is_flag=True, help="Bring back what an undo took.")
@yes_option()
@dry_run_option()
@json_option
def undo(
    session: str, turn: int | None, redo: bool, yes: bool, dry_run: bool, as_json: bool
) -> None:
    """Take back what the last turn did to files. Run it again to take back the undo.

    It lists the files first and asks. With no terminal it acts only with --yes. A file that has
    been changed since is left as it is, and then the exit code is 1.
    """
    undone = call(commands.Undo(session, turn, redo, preview=dry_run or not yes))
    print_json(undone) if as_json else _print_plan(undone)
    if undone.files and not undone.applied:
        declined = confirm_loss(f"{view.undo_title(undone)}?", dry_run=dry_run, as_json=as_json)
        if declined is not None:
            sys.exit(declined)
        undone = call(commands.Undo(session, turn, redo, plan=undone.plan))
    if not as_json:
        say(view.undo_outcome(undone))
    sys.exit(Exit.FAILED if undone.kept or undone.gaps else Exit.DONE)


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
