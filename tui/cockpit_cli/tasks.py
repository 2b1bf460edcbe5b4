"""Commands for work that nobody watches: queue, move, check, keep, handover and digest."""

import sys
import time
from pathlib import Path
from typing import Literal

import click
from msgspec.structs import asdict, replace

from cockpit_cli import usage, wording
from cockpit_cli.arguments import (
    add_dir_option,
    directory,
    duration,
    host_option,
    hosts_filter,
    model_options,
    only_on,
    read_stdin,
    session_argument,
)
from cockpit_cli.completion import complete_subagent
from cockpit_cli.consent import confirm_loss, dry_run_option, yes_option
from cockpit_cli.digests import print_digest
from cockpit_cli.engine_call import call, connected
from cockpit_cli.failures import Exit
from cockpit_cli.listing import print_sessions
from cockpit_cli.printing import Styled, json_option, note, print_json, say, say_done, say_lines
from cockpit_cli.terms import terms_options
from cockpit_cli.usage import examples
from cockpit_core.client.connection import Client
from cockpit_core.model import commands
from cockpit_core.model.checks import Verdicts
from cockpit_core.model.errors import CockpitError, Code
from cockpit_core.model.tasks import Terms
from cockpit_core.model.text import one_line
from cockpit_core.views import checks
from cockpit_core.views.figures import plural
from cockpit_core.views.tasks import line_of


@usage.command(
    epilog=examples(
        'cockpit queue coder TODO.md --parallel 8 --check "make test"',
        "gh issue list --json title -q '.[].title' | cockpit queue coder -",
    )
)
@click.argument("subagent", shell_complete=complete_subagent)
@click.argument("file", type=click.Path(dir_okay=False, allow_dash=True))
@click.option("-p", "--parallel", type=click.IntRange(1, 1000), metavar="N",
              help="How many at once on each host. By default `limits.working`, or 4.")  # fmt: skip
@click.option("-C", "--cwd", type=click.Path(file_okay=False), default=".",
              help="The project. By default here.")  # fmt: skip
@host_option("Only on these, as in box,local. By default on all that have the project.")
@click.option("--from", "base", metavar="BRANCH", help="Start from this branch.")
@dry_run_option("Only print the tasks, as they were read.")
@add_dir_option
@model_options
@terms_options
@json_option
def queue(
    subagent: str,
    file: str,
    parallel: int | None,
    cwd: str,
    host: str,
    base: str | None,
    dry_run: bool,
    folders: tuple[str, ...],
    model: str | None,
    effort: str | None,
    mode: str | None,
    terms: Terms,
    as_json: bool,
) -> None:
    """Give SUBAGENT each task that FILE lists, in a worktree of its own, and return at once.

    A task is a line, a bullet, a number or an empty checkbox, with what is indented under it.
    Headings and ticked items are not tasks.
    """
    from cockpit_core.config.text_files import read_text
    from cockpit_core.views.task_lists import read_list

    found = read_list(read_stdin() if file == "-" else read_text(Path(file)))
    for line in found.prose[:5]:
        note(Styled("Not taken for a task: ", "dim"), one_line(line))
    if not found.tasks:
        why = "Every item is ticked." if found.ticked else "Write one on each line."
        raise CockpitError(Code.INVALID_OPTION, f"The list has no task. {why}")
    if dry_run:
        indented = (text.replace("\n", "\n   ") for text in found.tasks)
        numbered = ([f"{n}. {text}"] for n, text in enumerate(indented, 1))
        print_json(found.tasks) if as_json else say_lines(numbered)
        return
    first, *rivals = map(str.strip, subagent.split(","))
    opening = commands.Open(
        first,
        directory(cwd, host),
        model=model,
        reasoning_effort=effort,
        mode=mode,
        base=base,
        terms=terms,
        host=host,
        folders=folders,
    )
    made = call(commands.Queue(opening, tuple(found.tasks), tuple(rivals), parallel))
    if as_json:
        print_json(made)
        return
    say_lines([each.id, "  ", Styled(one_line(each.name), "dim")] for each in made)
    ticked = f", and left out {found.ticked} ticked" if found.ticked else ""
    note(f"Queued {plural(len(made), 'task')}{ticked}. `cockpit digest` says how they do.")


@usage.command(epilog=examples("cockpit move rate-limit first"))
@session_argument
@click.argument("to", type=click.Choice(["first", "earlier", "later", "last"]))
@json_option
def move(session: str, to: Literal["first", "earlier", "later", "last"], as_json: bool) -> None:
    """Move a waiting task in the queue. `first` also ends a wait for a usage limit."""
    call(commands.Reorder(session, to))
    say_done("Moved.", as_json, session=_id_of(session), to=to)


@usage.command(epilog=examples("cockpit check rate-limit", 'cockpit check fix --check "make test"'))
@session_argument
@terms_options
@json_option
def check(session: str, terms: Terms, as_json: bool) -> None:
    """Run a session's check now, and then the reviews that are stale. Exit 1 unless all pass.

    Nothing goes back to the agent. What the options give holds for the session from now on.
    """

    async def run(client: Client) -> Verdicts:
        if terms != Terms():
            await client.call(commands.SetTerms(session, terms))
        return await client.call(commands.RunCheck(session))

    found = connected(run)
    if as_json:
        print_json(found)
    else:
        if found.check and found.check.output:
            note(found.check.output)
        for review in (each for each in found.reviews if each.findings):
            note(review.findings)
        say_lines([Styled(x.text, checks.TONES[x.status])] for x in checks.lines(found))
    sys.exit(Exit.DONE if found.status == "passed" else Exit.FAILED)


@usage.command(epilog=examples('cockpit run codex,claude "fix it"', "cockpit keep claude_5f --yes"))
@session_argument
@yes_option()
@dry_run_option()
@json_option
def keep(session: str, yes: bool, dry_run: bool, as_json: bool) -> None:
    """Keep one session of a race, and delete the others with their work.

    It lists them first and asks. With no terminal it acts only with --yes.
    """
    preview, declined = dry_run or not yes, None
    others = call(commands.Keep(session, preview=preview))
    if others and not as_json:
        print_sessions(others, others)
    if others and preview:
        question = f"Delete {plural(len(others), 'other session')}?"
        if (declined := confirm_loss(question, dry_run=dry_run, as_json=as_json)) is None:
            others, preview = call(commands.Keep(session)), False
    if as_json:
        print_json({"preview": preview, "discarded": [each.id for each in others]})
    elif declined is None:
        deleted = plural(len(others), "other session")
        say(f"Deleted {deleted}. To land the one you kept: cockpit merge {session}")
    sys.exit(declined or Exit.DONE)


@usage.command(epilog=examples("cockpit handover rate-limit claude"))
@session_argument
@click.argument("subagent", shell_complete=complete_subagent)
@json_option
def handover(session: str, subagent: str, as_json: bool) -> None:
    """Have SUBAGENT go on with a session, given its task and a summary. A running turn ends."""
    call(commands.HandOver(session, subagent))
    sentence = f"{subagent} takes over. For its result: cockpit wait {session}"
    say_done(sentence, as_json, session=_id_of(session), subagent=subagent)


@usage.command(epilog=examples("cockpit digest", "cockpit digest --since 3d --json"))
@click.option("--since", type=duration, default="24h",
              help="How far back to list finished work. By default 24h.")  # fmt: skip
@click.option("--race", metavar="SESSION", help="Compare the sessions of this one's race instead.")
@hosts_filter
@json_option
def digest(since: float, race: str | None, host: str, as_json: bool) -> None:
    """Print a line for each task, with those that need a person first."""
    found = call(commands.GetDigest(round((time.time() - since) * 1000), race or ""))
    is_wanted = only_on(host)
    found = replace(found, entries=tuple(each for each in found.entries if is_wanted(each.session)))
    if as_json:
        print_json(
            [
                {"session": each.session.id, **line_of(each)._asdict(), **asdict(each.session)}
                | {
                    "last_sentence": each.last_sentence,
                    "uncounted": each.session.id in found.uncounted,
                }
                for each in found.entries
            ]
        )
    elif found.entries:
        print_digest(found, call(commands.Sessions()) if sys.stdout.isatty() else None)
    else:
        note("No session has worked in that time, and none is unread or unmerged.")


def _id_of(session: str) -> str:
    return wording.handle(call(commands.GetStatus(session)).summary)
