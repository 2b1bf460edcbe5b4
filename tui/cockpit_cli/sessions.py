"""Commands that act on sessions: cancel, set, close, delete and prune."""

import sys
import time
from collections.abc import Awaitable, Callable

import click

from cockpit_cli import usage, wording
from cockpit_cli.arguments import age, session_argument, sessions_argument
from cockpit_cli.consent import can_ask, dry_run_option, yes_option
from cockpit_cli.engine_call import call, connected
from cockpit_cli.failures import Exit, complain
from cockpit_cli.listing import print_sessions
from cockpit_cli.outcomes import report_unsent
from cockpit_cli.printing import (
    Styled,
    fields,
    json_option,
    print_json,
    print_table,
    say,
)
from cockpit_cli.usage import examples
from cockpit_core.client.connection import Client
from cockpit_core.model import commands
from cockpit_core.model.errors import CockpitError
from cockpit_core.model.loose import Json
from cockpit_core.model.results import Pruned, Status
from cockpit_core.model.sessions import ConfigOption
from cockpit_core.model.storage import PruneAudit
from cockpit_core.model.text import one_line
from cockpit_core.views import figures
from cockpit_core.views.figures import plural

# As the flags of `run` spell them.
_OPTION_NAMES = {"effort": "reasoning_effort", "max-cost": "max_cost", "max-tokens": "max_tokens"}


@usage.command(epilog=examples("cockpit cancel rate-limit", "cockpit cancel rate-limit --force"))
@session_argument
@click.option("-f", "--force", is_flag=True, help="End the agent's processes. A prompt revives it.")
@json_option
def cancel(session: str, force: bool, as_json: bool) -> None:
    """Cancel a session's turn. What the agent has written so far is kept."""

    async def send(client: Client) -> tuple[Status, str]:
        before = await client.call(commands.GetStatus(session))
        return before, await client.call(commands.Cancel(before.summary.ref, force))

    before, status = connected(send)
    name = wording.handle(before.summary)
    if as_json:
        print_json({"session": name, "status": status})
    elif status == "cancelling":
        say(f"Asked {name} to stop. If it goes on, cancel again with --force.")
    else:
        say(f"Stopped {name}." if before.summary.busy else f"{name} has no turn to cancel.")


@usage.command(
    "set",
    epilog=examples(
        "cockpit set rate-limit",
        "cockpit set rate-limit model large",
        "cockpit set rate-limit effort=high mode=plan",
        "cockpit set rate-limit --hold",
    ),
)
@session_argument
@click.argument("words", nargs=-1, metavar="[OPTION=VALUE]...")
@click.option("--title", help="Rename the session.")
@click.option("--hold/--release", default=None, help="Keep it open when its caller exits, or not.")
@json_option
def set_(
    session: str, words: tuple[str, ...], title: str | None, hold: bool | None, as_json: bool
) -> None:
    """Show or change a session's options.

    OPTION is model, effort, mode, max_cost, max_tokens, or one of the agent's own.
    """
    if len(words) == 2 and "=" not in words[0]:
        words = ("=".join(words),)
    if bare := [word for word in words if "=" not in word]:
        raise click.UsageError(f"{bare[0]!r} has no value. Write it as OPTION=VALUE.")

    async def send(client: Client) -> Status:
        ref = (await client.call(commands.GetStatus(session))).summary.ref
        for word in words:
            name, _, value = word.partition("=")
            await client.call(commands.SetConfig(ref, _OPTION_NAMES.get(name, name), value))
        if title is not None:
            await client.call(commands.Rename(ref, title))
        if hold is not None:
            await client.call(commands.Hold(ref, hold))
        return await client.call(commands.GetStatus(ref))

    status = connected(send)
    summary = status.summary
    if as_json:
        named = {"session": wording.handle(summary), "title": summary.title, "held": summary.held}
        print_json(named | {"options": status.detail.options})
        return
    held = ", held" if summary.held else ""
    say(Styled(one_line(summary.name), "bold"), Styled(f" {wording.handle(summary)}{held}", "dim"))
    for name, most in (("max_cost", summary.max_cost), ("max_tokens", summary.max_tokens)):
        if most:
            say(f"{name} is {most:,}")
    if status.detail.options:
        rows = [_option_row(option, status.detail.pinned) for option in status.detail.options]
        print_table(["Option", "Value", "Choices"], rows)


@usage.command(epilog=examples("cockpit close rate-limit", "cockpit close --all"))
@sessions_argument
@click.option(
    "-a", "--all", "everything", is_flag=True, help="Close all of your own on this machine."
)
@json_option
def close(sessions: tuple[str, ...], everything: bool, as_json: bool) -> None:
    """Stop sessions' agents. Transcripts and worktrees are kept, and a prompt revives them."""
    if everything == bool(sessions):
        raise click.UsageError("Name the sessions to close, or give --all.")

    async def close_one(client: Client, session: str) -> tuple[str, Json]:
        name = wording.handle((await client.call(commands.GetStatus(session))).summary)
        closed = await client.call(commands.Close(name))
        unsent = [text for each in closed for text in await unsent_in(client, each)]
        return f"Closed {name}.", {"session": name, **({"unsent": unsent} if unsent else {})}

    async def unsent_in(client: Client, session: str) -> tuple[str, ...]:
        unsent = (await client.call(commands.GetStatus(session))).summary.unsent
        report_unsent(unsent)
        return unsent

    async def close_all(client: Client) -> list[str]:
        closed = await client.call(commands.Close())
        for session in closed:
            await unsent_in(client, session)
        return closed

    if sessions:
        _for_each(sessions, close_one, as_json)
    elif as_json:
        print_json([{"session": name} for name in connected(close_all)])
    else:
        say("\n".join(f"Closed {name}." for name in connected(close_all)) or "None was open.")


@usage.command(epilog=examples("cockpit delete rate-limit", "cockpit delete --force failed-idea"))
@sessions_argument
@click.option("-f", "--force", is_flag=True, help="Discard what exists only in its worktree.")
@json_option
def delete(sessions: tuple[str, ...], force: bool, as_json: bool) -> None:
    """Delete sessions for good, with their transcripts and worktrees.

    A session is refused if its worktree holds unmerged work, or ignored files that exist
    nowhere else. The message names them.
    """
    if not sessions:
        raise click.UsageError("Name the sessions to delete. `cockpit prune` deletes old ones.")

    async def delete_one(client: Client, session: str) -> tuple[str, Json]:
        deleted = await client.call(commands.Delete(session, force))
        return f"Deleted {deleted.session}.", fields(deleted)

    _for_each(sessions, delete_one, as_json)


@usage.command(
    epilog=examples(
        "cockpit prune",
        "cockpit prune --older-than 7d --yes",
        "cockpit prune --audit --older-than 90d",
    )
)
@click.option(
    "--older-than",
    type=age,
    default="30d",
    help="How long a session has been inactive. By default 30d.",
)
@click.option("--audit", is_flag=True, help="Delete the audit's old decisions, and no session.")
@yes_option()
@dry_run_option()
@json_option
def prune(older_than: float, audit: bool, yes: bool, dry_run: bool, as_json: bool) -> None:
    """Delete old closed sessions, sparing any with unmerged work.

    It lists them first and asks. With no terminal it only lists them, unless you give --yes.
    """
    preview = dry_run or not yes
    if audit:
        _prune_audit(older_than, preview, dry_run, as_json)
        return
    listed_at = time.time()
    pruned = call(commands.Prune(older_than, preview))
    if as_json:
        print_json({"preview": preview} | fields(pruned))
        return
    _print_pruned(pruned, older_than)
    if not pruned.removed:
        return
    if preview:
        if not _goes_ahead(plural(len(pruned.removed), "session"), dry_run):
            return
        # Nothing may grow old enough to go while the question waits.
        pruned = call(commands.Prune(older_than + time.time() - listed_at, preview=False))
    freed = f" and freed {figures.size(pruned.freed_bytes)}" if pruned.freed_bytes >= 1000 else ""
    say(f"Deleted {plural(len(pruned.removed), 'session')}{freed}.")


def _prune_audit(older_than: float, preview: bool, dry_run: bool, as_json: bool) -> None:
    counted_at = time.time()
    going = call(PruneAudit(older_than, preview))
    if as_json:
        print_json({"preview": preview} | fields(going))
        return
    if not going.decisions:
        say(f"No decision is older than {wording.duration(older_than)}, outside open sessions.")
        return
    if preview:
        if not _goes_ahead(wording.decisions(going), dry_run):
            return
        going = call(PruneAudit(older_than + time.time() - counted_at, preview=False))
    say(f"Deleted {wording.decisions(going)}.")


def _goes_ahead(what: str, dry_run: bool) -> bool:
    if dry_run or not can_ask():
        say(f"This would delete {what}. Nothing was deleted; --yes goes ahead.")
        return False
    return click.confirm(f"Delete {what}?", err=True)


def _print_pruned(pruned: Pruned, older_than: float) -> None:
    if pruned.removed:
        print_sessions(list(pruned.removed), list(pruned.removed))
    for spared in pruned.spared:
        say(Styled(f"Keeping {spared.session}: ", "warning"), spared.failure.message)
    if not pruned.removed:
        say(f"Nothing to delete among sessions inactive for {wording.duration(older_than)}.")


def _option_row(option: ConfigOption, pinned: tuple[str, ...]) -> list[Styled]:
    choices = [choice.value for choice in option.options] or ["true", "false"]
    value = option.current_value
    shown = str(value).lower() if isinstance(value, bool) else value
    return [
        Styled(option.id, ""),
        Styled(shown + (" (pinned)" if option.id in pinned else ""), "bold"),
        Styled(", ".join(choices), "dim"),
    ]


def _for_each(
    sessions: tuple[str, ...],
    act: Callable[[Client, str], Awaitable[tuple[str, Json]]],
    as_json: bool,
) -> None:
    """One that fails does not stop the rest."""

    async def act_on_all(client: Client) -> list[Json]:
        results = []
        for session in dict.fromkeys(sessions):
            try:
                sentence, result = await act(client, session)
            except CockpitError as error:
                complain(error.failure)
                results.append({"session": session, "error": error.failure})
            else:
                results.append(result)
                if not as_json:
                    say(sentence)
        return results

    results = connected(act_on_all)
    if as_json:
        print_json(results)
    if any("error" in result for result in results):
        sys.exit(Exit.FAILED)
