"""Commands about a session's worktree: path, bring, merge and feedback."""

import sys

import click

from cockpit_cli import usage
from cockpit_cli.arguments import session_argument
from cockpit_cli.engine_call import call
from cockpit_cli.failures import Exit, complain
from cockpit_cli.printing import json_option, note, print_json, say, say_done, say_lines, warn
from cockpit_cli.usage import examples
from cockpit_core.model import commands
from cockpit_core.model.errors import CockpitError, Code, Failure
from cockpit_core.model.landing import How
from cockpit_core.model.text import exact_line
from cockpit_core.views import landing as view


@usage.command(epilog=examples('cd "$(cockpit path rate-limit)"'))
@session_argument
@json_option
def path(session: str, as_json: bool) -> None:
    """Print the directory in which a session works. On another host, it prints HOST:PATH."""
    found = call(commands.GetStatus(session)).summary
    if found.cleared or (found.task and found.task.worktree and not found.worktree):
        why = "has had its worktree removed" if found.cleared else "has not started"
        raise CockpitError(Code.INVALID_STATE, f"Session {found.id} {why}, so it has no directory.")
    place = found.on_host(found.cwd)
    say_done(place, as_json, session=found.id, host=found.host, cwd=found.cwd)


@usage.command(epilog=examples("cockpit bring rate-limit", "cockpit bring fix .env --always"))
@session_argument
@click.argument("paths", nargs=-1, metavar="[FILE]...")
@click.option("--always", is_flag=True, help="Add them to the project's `copy` in config.toml.")
@json_option
def bring(session: str, paths: tuple[str, ...], always: bool, as_json: bool) -> None:
    """Copy ignored files, such as .env, from your checkout into a session's worktree.

    By default it copies the small ones that the worktree lacks. FILE counts from the top of the
    repository. Nothing is overwritten.
    """
    copied = call(commands.Bring(session, paths, always))
    print_json(copied) if as_json else say_lines([exact_line(each)] for each in copied)
    if not copied:
        note("Nothing was copied. A file comes only if git ignores it and the worktree lacks it.")


@usage.command(
    epilog=examples(
        "cockpit merge rate-limit",
        'cockpit merge rate-limit --squash -m "Limit requests per client"',
        "cockpit merge rate-limit --pr",
        "cockpit merge box:rate-limit --here",
    )
)
@session_argument
@click.option("--squash", is_flag=True, help="Make one commit of all the work.")
@click.option("-m", "--message", metavar="TEXT", help="The text of the commit or pull request.")
@click.option("--pr", is_flag=True, help="Push the branch and open a pull request instead.")
@click.option("--here", is_flag=True, help="Land another host's work in this machine's checkout.")
@click.option(
    "-f", "--force", is_flag=True, help="Land it even if a check or review has not passed."
)
@click.option("--no-verify", is_flag=True, help="Skip the commit hooks, as git's option does.")
@click.option("--remove", is_flag=True, help="Then close the session and remove its worktree.")
@json_option
def merge(
    session: str,
    squash: bool,
    message: str | None,
    pr: bool,
    here: bool,
    force: bool,
    no_verify: bool,
    remove: bool,
    as_json: bool,
) -> None:
    """Land the work in a session's worktree on the branch that it started from.

    Commits, edits and untracked files all come along, through your commit hooks and signing. If
    anything fails, nothing changes. A pull request is opened with your gh, glab or tea.
    """
    if squash and pr:
        raise click.UsageError("Give --squash or --pr. A forge can squash as it merges.")
    if message is not None and not message.strip():
        raise click.UsageError("The message is empty. Leave out -m to get the usual one.")
    how: How = "pr" if pr else "squash" if squash else "merge"
    merged = call(commands.Merge(session, not no_verify, how, message, force, here=here))
    if as_json:
        print_json(merged)
    else:
        if merged.output:
            note(merged.output)
        say(view.outcome(merged))
        say_lines([f"  {exact_line(each)}"] for each in (() if pr else merged.files))
    for text in merged.notes:
        warn(text)
    if merged.pull_request and merged.pull_request.problem:
        complain(Failure(Code.INVALID_STATE, merged.pull_request.problem))
        sys.exit(Exit.FAILED)
    if remove:
        call(commands.RemoveWorktree(session))


@usage.command(epilog=examples("cockpit feedback rate-limit", "cockpit feedback rate-limit --send"))
@session_argument
@click.option("--send", is_flag=True, help="Send it to the agent as a prompt.")
@json_option
def feedback(session: str, send: bool, as_json: bool) -> None:
    """Print the failing checks and the new comments of a session's pull request."""
    found = call(commands.ReadPullRequest(session))
    text, pull = view.feedback_text(found), found.pull_request
    if as_json:
        print_json(found)
    else:
        note(f"{view.pull_request_mark(pull)[0]}: {pull.url}")
        say(text or "No check fails, and no comment is new.")
    if send and text:
        call(commands.SendFeedback(session, found))
        note(f"Sent. For the result: cockpit wait {session}")
