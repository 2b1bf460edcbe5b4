"""`cockpit setup`: find the agents, install their adapters, and connect a main agent."""

import os
import shlex
import textwrap
from collections.abc import Callable, Iterator, Sequence
from contextlib import suppress
from functools import partial
from itertools import groupby
from pathlib import Path

import click

from cockpit_cli import setup_adapters, usage
from cockpit_cli.consent import Consent, consent_options
from cockpit_cli.engine_call import call
from cockpit_cli.failures import Exit, complain
from cockpit_cli.mcp_hosts import (
    DECIDING_TOOLS,
    HOSTS,
    WORKING_TOOLS,
    Host,
    Registration,
    relay_command,
)
from cockpit_cli.printing import Styled, say
from cockpit_cli.usage import examples
from cockpit_core.client.home import SET_UP_MARK, find_home
from cockpit_core.config.editing import Change, Revision, literal
from cockpit_core.config.environment import references
from cockpit_core.config.masking import Mask
from cockpit_core.config.settings import Config
from cockpit_core.config.source import SETUP_FILE, TOML_FILE, ConfigSource
from cockpit_core.config.text_files import tilde
from cockpit_core.model.commands import Adapters, Subagents
from cockpit_core.model.errors import CockpitError, Code
from cockpit_core.model.results import AdapterInfo
from cockpit_core.model.router import RouterServers

_APPROVED = {"none": (), "working": WORKING_TOOLS, "all": WORKING_TOOLS + DECIDING_TOOLS}


@usage.command(
    epilog=examples(
        "cockpit setup",
        "cockpit setup claude --yes --approver operator",
        "cockpit setup codex --dry-run",
    )
)
@click.argument(
    "hosts", nargs=-1, metavar="[MCP_HOST]...", type=click.Choice(list(HOSTS), case_sensitive=False)
)
@click.option(
    "--approver",
    type=click.Choice(["either", "operator"], case_sensitive=False),
    help="Who approves a subagent's acts: the main agent or you, or only you.",
)
@click.option(
    "--pre-approve",
    type=click.Choice(list(_APPROVED), case_sensitive=False),
    help="Which of our tools the main agent may call unasked. The default, `working`, leaves out "
    "those that decide.",
)
@consent_options
@click.pass_context
def setup(
    ctx: click.Context,
    hosts: tuple[str, ...],
    approver: str | None,
    pre_approve: str | None,
    yes: bool,
    dry_run: bool,
) -> None:
    """Find your agents, install their ACP adapters, and connect a main agent.

    MCP_HOST is claude, codex or cursor; with none, each one that is installed is offered. Every
    change is shown before it is made, and the rest of each file is kept as it is.
    """
    consent = Consent(yes, dry_run)
    home = Path(find_home())
    config = ConfigSource(home).current()
    named = [HOSTS[name](os.environ) for name in dict.fromkeys(hosts)]
    found = [host for kind in HOSTS.values() if (host := kind(os.environ)).is_installed()]
    adapters = _find_agents()
    steps: list[Callable[[], None]] = [
        partial(_install_adapters, adapters, home / "adapters", consent),
        partial(_choose_approver, home, config, approver, consent),
        *(partial(_connect, host, home, config, pre_approve, consent) for host in named or found),
    ]
    failures = 0
    for step in steps:
        try:
            step()
        except CockpitError as error:
            complain(error.failure)
            failures += 1
    if not (named or found):
        _heading("Main agent")
        say("  Found none of Claude Code, Codex and Cursor. Any MCP host can run this server:")
        say(f"  {relay_command()}")
    say()
    if failures:
        say(Styled("Not everything was set up.", "error"), " Fix the above and run this again.")
        ctx.exit(Exit.FAILED)
    if (named or found) and not dry_run and home.is_dir():
        (home / SET_UP_MARK).touch()
    if dry_run:
        say("Nothing was changed.")
    elif adapters:
        say("Next: `cockpit doctor` checks each agent, and `cockpit` opens the cockpit.")
    else:
        say("Next: install an agent and run this again. `cockpit demo` needs none.")


def _heading(title: str) -> None:
    say("\n", Styled(title, "bold"))


def _find_agents() -> list[AdapterInfo]:
    """Those on PATH, and those that a subagent reaches by a `path` of its own."""
    in_use = {info.adapter for info in call(Subagents()) if info.installed}
    found = []
    say(Styled("Agents", "bold"))
    for adapter in call(Adapters()):
        if adapter.path or adapter.name in in_use:
            found.append(adapter)
            where = tilde(adapter.path) if adapter.path else "by `path` in the config"
            say(f"  {adapter.name:13}", Styled("found    ", "good"), where)
        else:
            say(f"  {adapter.name:13}", Styled(f"absent   {adapter.install}", "dim"))
    return found


def _install_adapters(adapters: Sequence[AdapterInfo], folder: Path, consent: Consent) -> None:
    if not any(adapter.package for adapter in adapters):
        return
    _heading("ACP adapters")
    packages = [one.package for one in adapters if setup_adapters.needs_install(one, folder)]
    for adapter in adapters:
        if adapter.package_path and adapter.package not in packages:
            say(f"  {adapter.name:13}", Styled("found    ", "good"), tilde(adapter.package_path))
    if not packages:
        return
    say("  ", shlex.join(["npm", *setup_adapters.npm_arguments(packages, folder)]))
    npm = setup_adapters.find_npm()
    if consent.to_act("  Run that?"):
        setup_adapters.install(npm, packages, folder)
        say(Styled("  Installed.", "good"))


def _choose_approver(home: Path, config: Config, chosen: str | None, consent: Consent) -> None:
    _heading("Who approves a subagent's commands and edits")
    say("  either       the main agent or you, whoever answers first")
    say("  operator     only you, in the cockpit; the main agent waits")
    chosen = chosen or consent.choose("  Who?", ("either", "operator"), config.approver)
    if chosen == config.approver:
        say(f'  It stays "{chosen}".')
    else:
        revision = Revision(home / SETUP_FILE, {("approver",): chosen})
        _show(revision)
        if consent.dry_run:
            return
        revision.apply()
        config = ConfigSource(home).current()
    if config.approver != chosen:
        message = f"`approver` at the top of {tilde(home / TOML_FILE)} wins. Change it there."
        raise CockpitError(Code.CONFIG_INVALID, message)
    usable = (subagent for subagent in config.subagents.values() if not subagent.problem)
    if others := [subagent.name for subagent in usable if subagent.approver != chosen]:
        say(Styled("  Except for those that set their own: ", "warning"), ", ".join(others))


def _connect(
    host: Host, home: Path, config: Config, pre_approve: str | None, consent: Consent
) -> None:
    _heading(host.title)
    tables = [subagent.env for subagent in config.subagents.values()]
    with suppress(CockpitError):  # `cockpit doctor` reports a fault in the router's file
        tables += [server.entry for server in call(RouterServers())]

    def revisions(level: str) -> list[Revision]:
        wanted = Registration(relay_command(), str(home), references(tables), _APPROVED[level])
        return [revision for revision in host.revisions(wanted) if revision.changes]

    needed = revisions(pre_approve or "working")
    if needed and host.pre_approves and not pre_approve:
        needed = revisions(_ask_pre_approval(host, consent))
    if not needed:
        say(Styled("  Already connected.", "good"))
        return
    for revision in needed:
        _show(revision)
    if consent.to_act("  Make these changes?"):
        for revision in needed:
            revision.apply()
        say(Styled("  Connected.", "good"), f" Restart {host.title} if it is running.")
        if not host.pre_approves:
            say(f"  {host.title} keeps its list of pre-approved tools in its own settings.")


def _ask_pre_approval(host: Host, consent: Consent) -> str:
    working = f"  May {host.title} open, prompt and read sessions without asking you?"
    if not consent.confirm(working, default=True):
        return "none"
    deciding = f"  And the deciding tools ({', '.join(DECIDING_TOOLS)})?"
    return "all" if consent.confirm(deciding, default=False) else "working"


def _show(revision: Revision) -> None:
    """Only our own keys, as a diff's context could show a neighbour's secret."""
    say("  ", tilde(revision.path), Styled("" if revision.path.exists() else " (new)", "dim"))
    for key, old, new in _folded(revision.changes):
        if isinstance(old, list) and isinstance(new, list) and new[: len(old)] == old:
            line = f"{key} += {literal(new[len(old) :])}"
        else:
            line = f"{key} = {literal(new)}"
            if old is not None:
                say(Styled(f"  - {key} = {literal(_masked(key, old))}", "removed"))
        parts = textwrap.wrap(line, 74, break_long_words=False, break_on_hyphens=False)
        say(Styled("  + " + "\n      ".join(parts), "added"))


def _masked(key: str, old: object) -> object:
    """The command line that we replace may hold a credential."""
    if key.endswith(".args"):
        return Mask().arguments([str(word) for word in (old if isinstance(old, list) else [old])])
    return Mask().command(str(old)) if key.endswith(".command") else old


def _folded(changes: Sequence[Change]) -> Iterator[tuple[str, object, object]]:
    """The same setting in several tables is one line: `tools.{a, b}.mode`."""
    for _, group in groupby(changes, lambda one: (one.key[:-2], one.key[-1], one.old, one.new)):
        first, *rest = group
        key = list(first.key)
        if rest:
            key[-2] = "{" + ", ".join(one.key[-2] for one in (first, *rest)) + "}"
        yield ".".join(key), first.old, first.new
