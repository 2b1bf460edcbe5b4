"""`cockpit subagents`: list the configured roles, and import those written for other tools."""

import os
from pathlib import Path
from typing import TYPE_CHECKING

import click

from cockpit_cli import usage
from cockpit_cli.consent import Consent, consent_options
from cockpit_cli.engine_call import call
from cockpit_cli.failures import Exit
from cockpit_cli.printing import (
    Styled,
    json_option,
    note,
    print_json,
    print_table,
    say,
    warn,
)
from cockpit_cli.usage import examples
from cockpit_core.client.home import find_home
from cockpit_core.config.source import TOML_FILE, ConfigSource
from cockpit_core.config.text_files import tilde
from cockpit_core.model.commands import Subagents
from cockpit_core.model.hosts import qualified
from cockpit_core.model.results import SubagentInfo
from cockpit_core.model.text import one_line
from cockpit_core.views.figures import plural

if TYPE_CHECKING:
    from cockpit_core.config.importing.plan import Addition, Plan

_SHOWN_SETTINGS = ("model", "reasoning_effort", "tools", "approvals", "deny", "only", "worktree")


@usage.group(
    invoke_without_command=True,
    epilog=examples("cockpit subagents", "cockpit subagents --json", "cockpit subagents import"),
)
@json_option
@click.pass_context
def subagents(ctx: click.Context, as_json: bool) -> None:
    """List subagents, or import role files. With no command, list them."""
    if not ctx.invoked_subcommand:
        ctx.invoke(list_subagents, as_json=as_json)


@subagents.command("list", epilog=examples("cockpit subagents list --json"))
@json_option
def list_subagents(as_json: bool) -> None:
    """List every host's subagents, and whether each can start."""
    # Read here too, since the engine hides a broken file behind the last good one.
    config = ConfigSource(Path(find_home())).current()
    listed = call(Subagents(everywhere=True))
    if as_json:
        print_json(listed)
    else:
        rows = [
            (
                Styled(qualified(info.host, info.name), "bold"),
                info.adapter or "-",
                _state(info),
                info.description,
            )
            for info in listed
        ]
        print_table(("name", "adapter", "state", "description"), rows, shrink=["description"])
        for info in listed:
            if info.problem:
                note(Styled(f"{qualified(info.host, info.name)}: ", "error"), info.problem.message)
    for warning in config.warnings:
        warn(warning)


def _state(info: SubagentInfo) -> Styled:
    if info.problem:
        return Styled("broken", "error")
    return Styled("installed", "good") if info.installed else Styled("not installed", "dim")


@subagents.command(
    "import",
    epilog=examples(
        "cockpit subagents import",
        "cockpit subagents import --yes ~/.claude/agents/reviewer.md",
        "cockpit subagents import --dry-run ~/src/agent-collection",
    ),
)
@click.argument("paths", nargs=-1, type=click.Path(path_type=Path, readable=False))
@consent_options
@json_option
@click.pass_context
def import_roles(
    ctx: click.Context, paths: tuple[Path, ...], yes: bool, dry_run: bool, as_json: bool
) -> None:
    """Bring in roles from Codex, Claude Code, OpenCode and Gemini CLI.

    With no PATH it looks in this project and in your own folders for those tools. It copies each
    prompt into the cockpit's home, adds to the end of config.toml, and is safe to run twice.
    """
    # Deferred, as listing has no use for PyYAML.
    from cockpit_core.config.importing.plan import apply_import, plan_import
    from cockpit_core.config.importing.search import search_paths, search_usual_places

    if as_json and not (yes or dry_run):
        raise click.UsageError("--json needs --yes or --dry-run.")
    home = Path(find_home())
    found = search_paths(paths) if paths else search_usual_places(_here(), os.environ)
    plan = plan_import(home, found)
    if not as_json:
        _show(plan)
    what = f"{plural(len(plan.additions), 'subagent')} to {tilde(home / TOML_FILE)}"
    applied = bool(plan.additions) and Consent(yes, dry_run).to_act(f"Add {what}?")
    if applied:
        apply_import(home, plan.additions)
    if as_json:
        lists = {"additions": plan.additions, "present": plan.present, "skipped": plan.skipped}
        print_json({"applied": applied, **lists})
    elif applied:
        say(Styled(f"Added {what}.", "good"))
    elif found:
        say("Nothing was changed." if plan.additions else "There is nothing to add.")
    elif paths:
        say("Found no role files there. They end in .md or .toml.")
    else:
        say("Found no roles in this project or in your Codex, Claude Code or OpenCode folders.")
        say("To look elsewhere: cockpit subagents import PATH")
    if paths and not (plan.additions or plan.present):
        ctx.exit(Exit.FAILED)


def _here() -> Path:
    try:
        return Path.cwd()
    except OSError:  # it has been deleted, and the user's own folders can still be searched
        return Path.home()


def _show(plan: "Plan") -> None:
    for addition in plan.additions:
        _show_addition(addition)
    if plan.present:
        say(Styled("Already there: ", "dim"), ", ".join(plan.present), "\n")
    for omission in plan.skipped:
        where = f"{omission.file}, line {omission.line}" if omission.line else omission.file
        say(Styled("Skipped ", "warning"), f"{where}: {omission.reason}")
    if plan.skipped:
        say()


def _show_addition(addition: "Addition") -> None:
    settings = addition.settings
    origin = f"  {settings['adapter']}, from {addition.file}"
    say(Styled("+ ", "added"), Styled(addition.name, "bold"), Styled(origin, "dim"))
    say(f"    {one_line(settings.get('description', ''), 76)}")
    for key in _SHOWN_SETTINGS:
        if (value := settings.get(key)) is not None:
            text = ", ".join(value) or "none" if isinstance(value, list) else str(value)
            say(Styled(f"    {key}: ", "dim"), one_line(text, 400))
    for text in addition.notes:
        say(Styled("    ! ", "warning"), one_line(text, 4000))
    say()
