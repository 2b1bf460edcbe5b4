"""Commands that move a session out and back, bring one in, or copy one: resume, adopt and fork."""

import os
import sys
from contextlib import nullcontext
from pathlib import Path

import click

from cockpit_cli import usage, wording
from cockpit_cli.arguments import add_dir_option, directory, session_argument
from cockpit_cli.completion import complete_subagent
from cockpit_cli.engine_call import call, connected
from cockpit_cli.printing import json_option, note, print_json, print_table, say, warn
from cockpit_cli.usage import examples
from cockpit_core.client import resuming, ways_in
from cockpit_core.client.home import find_home
from cockpit_core.config.source import ConfigSource
from cockpit_core.model import commands, moving
from cockpit_core.model.errors import CockpitError, Code
from cockpit_core.model.results import Opened
from cockpit_core.views.figures import clock, short_path

_title_option = click.option("--title", help="A name for the new session.")


@usage.command(epilog=examples("cockpit resume rate-limit"))
@session_argument
def resume(session: str) -> None:
    """Continue a session in its vendor's own program, such as `claude` or `codex`.

    When you quit that program, the session comes back with what was said there. Until then nothing
    else can prompt it. A sandboxed session stays in its sandbox.
    """
    if not (os.isatty(0) and os.isatty(1)):
        raise CockpitError(Code.INVALID_STATE, "That needs a terminal. Over SSH, use `ssh -t`.")
    found = call(commands.GetStatus(session)).summary
    if found.host:
        host = ConfigSource(Path(find_home())).current().host(found.host)
        sys.exit(ways_in.run_on_terminal(host, ways_in.resuming_there(host, found.id), os.environ))
    code = connected(lambda client: resuming.resume(client.call, found.ref, nullcontext))
    call(moving.MoveBack(found.ref))  # on a new connection, as that engine may be long gone
    if code:
        warn(f"The program ended with code {code}.")
    note(f"Session {wording.handle(found)} is back in the cockpit.")
    sys.exit(1 if code else 0)


@usage.command(
    epilog=examples("cockpit adopt", "cockpit adopt 2e5aad86", "cockpit adopt claude --last")
)
@click.argument("subagent", required=False, shell_complete=complete_subagent)
@click.argument("conversation", required=False, metavar="[ID]")
@click.option("--last", is_flag=True, help="Take the newest one of the directory.")
@click.option("-C", "--cwd", type=click.Path(file_okay=False), default=".",
              help="Where it was started. By default here.")  # fmt: skip
@_title_option
@add_dir_option
@json_option
def adopt(
    subagent: str | None,
    conversation: str | None,
    last: bool,
    cwd: str,
    title: str | None,
    folders: tuple[str, ...],
    as_json: bool,
) -> None:
    """Bring in a session that was started outside the cockpit, and print its new id.

    Without ID or --last, list those of this directory. The start of an ID is enough. SUBAGENT
    gives the session its rules; by default it is the one named after the agent. Quit the vendor's
    program first, or the conversation goes on in two places.
    """
    cwd = directory(cwd)
    if subagent and not (conversation or last or _is_subagent(subagent)):
        subagent, conversation = None, subagent
    if conversation and last:
        raise click.UsageError("Give either ID or --last.")
    if conversation is None:
        if not subagent and sys.stderr.isatty():
            note("Starting each installed agent to ask it. It is quicker to name a SUBAGENT.")
        outside = call(moving.ListOutside(cwd, subagent))
        for gap in outside.gaps:
            warn(gap)
        if not last:
            print_json(outside) if as_json else _print_list(outside, cwd)
            return
        if not outside.conversations:
            raise CockpitError(Code.SESSION_NOT_FOUND, _none_in(cwd))
        subagent, conversation = outside.conversations[0].subagent, outside.conversations[0].id
    _introduce(call(moving.Adopt(conversation, cwd, subagent, title, folders=folders)), as_json)


@usage.command(epilog=examples('cockpit prompt "$(cockpit fork rate-limit)" "try a token bucket"'))
@session_argument
@_title_option
@json_option
def fork(session: str, title: str | None, as_json: bool) -> None:
    """Copy a session's context and files into a new one, in a new worktree, and print its id.

    Commits, edits and untracked files all come along. The session itself is not changed.
    """
    _introduce(call(moving.Fork(session, title)), as_json)


def _is_subagent(name: str) -> bool:
    return any(each.name == name for each in call(commands.Subagents()))


def _none_in(cwd: str) -> str:
    return (
        f"No conversation of {short_path(cwd)} was found outside the cockpit. -C looks elsewhere."
    )


def _print_list(outside: moving.Outside, cwd: str) -> None:
    if not outside.conversations:
        note(_none_in(cwd))
        return
    rows = (
        (c.id, c.subagent, clock(c.updated_at, "%Y-%m-%d %H:%M") if c.updated_at else "", c.title)
        for c in outside.conversations
    )
    print_table(("id", "subagent", "active", "title"), rows, shrink=("title",))
    note("`cockpit adopt ID` brings one in.")


def _introduce(opened: Opened, as_json: bool) -> None:
    for warning in opened.warnings:
        warn(warning)
    session = call(commands.GetStatus(f"#{opened.key}")).summary
    if as_json:
        print_json(session)
    else:
        note(f"It works in {short_path(session.on_host(session.cwd))}.")
        say(session.id)
