"""Commands that start a turn or wait for one: run, prompt, forward and wait."""

import functools
import sys
from collections.abc import Awaitable, Callable
from typing import Any

import click

from cockpit_cli import usage, wording
from cockpit_cli.arguments import (
    add_dir_option,
    directory,
    duration,
    host_option,
    model_options,
    read_prompt,
    session_argument,
    sessions_argument,
)
from cockpit_cli.asking import Keyboard
from cockpit_cli.completion import complete_session, complete_subagent
from cockpit_cli.engine_call import connected
from cockpit_cli.failures import Exit
from cockpit_cli.followed_session import Bell, ask_about_all
from cockpit_cli.following import item_count
from cockpit_cli.outcomes import conclude, introduce, print_reply
from cockpit_cli.printing import (
    Styled,
    fields,
    json_option,
    note,
    print_json,
    say,
    warn,
)
from cockpit_cli.races import run_race
from cockpit_cli.streaming import Started, Stream, TurnOptions, with_whole_output
from cockpit_cli.terms import terms_options
from cockpit_cli.usage import examples
from cockpit_core.client.connection import Client
from cockpit_core.client.files import read_image
from cockpit_core.model import commands
from cockpit_core.model.sessions import SessionSummary
from cockpit_core.model.tasks import Terms

_timeout_option = click.option(
    "-t", "--timeout", type=duration, help="Exit 4 after this long, as in 90s. The turn goes on."
)
_quiet_option = click.option("-q", "--quiet", is_flag=True, help="Print no progress.")
_no_input_option = click.option(
    "--no-input", is_flag=True, help="Exit 3 at a request, on a terminal too."
)
_image_option = click.option(
    "-i", "--image", "images", multiple=True, type=click.Path(dir_okay=False), metavar="FILE",
    help="Attach a PNG, JPEG, GIF or WebP of up to 5 MiB. Repeat it for more.",
)  # fmt: skip
_TURN_OPTIONS = (
    click.option("--no-wait", is_flag=True, help="Print the session's id and return at once."),
    _timeout_option,
    _no_input_option,
    click.option("--close", is_flag=True, help="Close the session when the turn ends."),
    _quiet_option,
    click.option("-v", "--verbose", is_flag=True, help="Add thoughts, diffs and commands' output."),
    json_option,
)


def _turn_options(command: Callable[..., None]) -> Callable[..., None]:
    """Adds the shared options, and passes them together as `options`."""

    @functools.wraps(command)
    def gather(**given: Any) -> None:
        options = TurnOptions(*map(given.pop, TurnOptions._fields))
        if options.no_wait and (options.close or options.timeout is not None):
            raise click.UsageError("--close and --timeout need the wait that --no-wait skips.")
        command(options=options, **given)

    decorated: Callable[..., None] = gather
    for option in reversed(_TURN_OPTIONS):
        decorated = option(decorated)
    return decorated


@usage.command(
    epilog=examples(
        'git diff | cockpit run reviewer "review this"',
        'cockpit run coder --worktree --title rate-limit "add rate limiting"',
        'id=$(cockpit run coder --no-wait "fix the tests"); cockpit wait "$id"',
    )
)
@click.argument("subagent", shell_complete=complete_subagent)
@click.argument("words", nargs=-1, metavar="[TEXT]")
@click.option("-C", "--cwd", type=click.Path(file_okay=False), default=".",
              help="Where the agent works. By default here.")  # fmt: skip
@host_option("On this other machine, in the project's directory there.")
@click.option("-w", "--worktree/--no-worktree", default=None,
              help="Work on a branch of its own, in a git worktree.")  # fmt: skip
@click.option(
    "--from", "base", metavar="BRANCH", help="In a worktree that starts from this branch."
)
@add_dir_option
@click.option("--title", help="A name for the session, to use in place of its id.")
@click.option("--goal", help="A standing goal, sent with every prompt.")
@model_options
@_image_option
@terms_options
@_turn_options
def run(
    subagent: str,
    words: tuple[str, ...],
    cwd: str,
    host: str,
    worktree: bool | None,
    base: str | None,
    folders: tuple[str, ...],
    title: str | None,
    goal: str | None,
    model: str | None,
    effort: str | None,
    mode: str | None,
    images: tuple[str, ...],
    terms: Terms,
    options: TurnOptions,
) -> None:
    """Open a session of SUBAGENT and give it a task. What is piped in follows TEXT.

    The reply goes to stdout and progress to stderr. A terminal is asked about approvals; without
    one the command exits 3 and the session waits. ctrl+c cancels the turn.

    Several subagents, as in codex,claude, race: each gets the task in a worktree of its own.
    """
    first, *rivals = map(str.strip, subagent.split(","))
    opening = commands.Open(
        first,
        directory(cwd, host),
        text=read_prompt(words),
        title=title,
        goal=goal,
        model=model,
        reasoning_effort=effort,
        mode=mode,
        images=tuple(map(read_image, images)),
        worktree=worktree,
        base=base,
        folders=folders,
        terms=terms,
        wait=False,
        host=host,
    )
    if rivals:
        if worktree is False:
            raise click.UsageError("Each subagent in a race needs a worktree of its own.")
        racing = commands.Queue(opening, (opening.text or "",), tuple(rivals))
        sys.exit(connected(lambda client: run_race(client, racing, options)))

    async def send(client: Client) -> Started:
        opened = await client.call(opening)
        for warning in opened.warnings:
            warn(warning)
        return Started(await _summary(client, f"#{opened.key}"), opened.turn, 0)

    _take_turn(send, options)


@usage.command(
    epilog=examples(
        'cockpit prompt rate-limit "now add tests"',
        'make test 2>&1 | cockpit prompt rate-limit "fix these"',
    )
)
@session_argument
@click.argument("words", nargs=-1, metavar="[TEXT]")
@click.option("--goal", help='The standing goal from now on; "" leaves it out this once.')
@_image_option
@terms_options
@_turn_options
def prompt(
    session: str,
    words: tuple[str, ...],
    goal: str | None,
    images: tuple[str, ...],
    terms: Terms,
    options: TurnOptions,
) -> None:
    """Write to a session, reviving it if it is closed, and stream the reply as `run` does.

    During a turn, the text steers the agent if it can be steered, and is queued if not.
    """
    text, attached = read_prompt(words), tuple(map(read_image, images))

    async def send(client: Client) -> Started:
        ref = (await _summary(client, session)).ref
        if terms != Terms():
            await client.call(commands.SetTerms(ref, terms))
        position = await item_count(client, ref)
        turn = await client.call(commands.Prompt(ref, text, goal, wait=False, images=attached))
        return Started(await _summary(client, ref), turn, position)

    _take_turn(send, options)


@usage.command(
    epilog=examples(
        'cockpit forward rate-limit --diff --new reviewer "review this"',
        'cockpit forward review --to rate-limit "fix what the reviewer found"',
    )
)
@session_argument
@click.argument("words", nargs=-1, metavar="[NOTE]")
@click.option("--to", metavar="SESSION", shell_complete=complete_session, help="To this session.")
@click.option("--new", metavar="SUBAGENT", shell_complete=complete_subagent,
              help="To a new session of this subagent, or of box:SUBAGENT.")  # fmt: skip
@click.option("--diff", is_flag=True, help="Send its diff instead of its last reply.")
@_turn_options
def forward(
    session: str,
    words: tuple[str, ...],
    to: str | None,
    new: str | None,
    diff: bool,
    options: TurnOptions,
) -> None:
    """Hand a session's last reply or its diff to another, and stream the answer as `run` does."""
    if bool(to) == bool(new):
        raise click.UsageError("Give either --to SESSION or --new SUBAGENT.")
    handing = commands.Forward(session, "diff" if diff else "reply", " ".join(words), to, new)

    async def send(client: Client) -> Started:
        position = await item_count(client, to) if to else 0
        target = await client.call(handing)
        return Started(target, target.turn, position)

    _take_turn(send, options)


@usage.command(
    epilog=examples(
        "cockpit wait rate-limit --timeout 10m",
        "cockpit wait --json | jq -r '.session, .status'",
    )
)
@sessions_argument
@_timeout_option
@_no_input_option
@_quiet_option
@json_option
def wait(
    sessions: tuple[str, ...], timeout: float | None, no_input: bool, quiet: bool, as_json: bool
) -> None:
    """Wait for the next reply, from the named sessions or all of the operator's.

    Each reply is given once, on stdout, but naming a single session at rest prints its last.
    A terminal is asked about requests; without one the command exits 3 until they are decided.
    """

    async def wait_for_next(client: Client) -> Exit:
        refs = tuple([(await _summary(client, session)).ref for session in sessions]) or None
        keyboard, bell = None if no_input else Keyboard.find(), Bell(timeout)
        while True:
            result = await client.call(commands.Wait(refs, bell.seconds_left))
            session = await _summary(client, result.session) if result.session else None
            if not (keyboard and session and result.request):
                break
            if not await ask_about_all(keyboard, session, bell):
                break
        result = await with_whole_output(client, result)
        if session and result.status == "done":
            await client.call(commands.MarkSeen(session.ref))
        if not as_json and result.status == "done":
            print_reply(result, session, quiet)
        return conclude(result, session, as_json, quiet)

    sys.exit(connected(wait_for_next))


async def _summary(client: Client, session: str) -> SessionSummary:
    return (await client.call(commands.GetStatus(session))).summary


def _take_turn(send: Callable[[Client], Awaitable[Started]], options: TurnOptions) -> None:
    async def take(client: Client) -> Exit:
        stream = Stream(client, options)
        started = await stream.start(send)
        session = started.session
        if options.no_wait and not stream.interrupts:
            turn = fields(started.turn) | {"worktree": session.worktree, "request": None}
            print_json(turn) if options.as_json else say(wording.handle(session))
            return Exit.DONE
        if not options.quiet:
            introduce(session)
            if started.turn.due and started.turn.due.why != "next_turn":
                note(Styled(f"It waits: {session.activity}.", "dim"))
            elif started.turn.queued and session.queued:
                note(Styled("Queued until the turn in progress ends.", "dim"))
        result = await stream.see_through(started)
        if options.close and result.status == "done":
            await client.call(commands.Close(session.ref))
        code = conclude(result, session, options.as_json, options.quiet)
        return Exit.INTERRUPTED if stream.interrupts else code

    sys.exit(connected(take))
