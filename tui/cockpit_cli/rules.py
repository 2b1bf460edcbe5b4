"""`cockpit rules`: list approval rules, revoke one, and explain a verdict."""

import shlex

import click

from cockpit_cli.completion import complete_subagent
from cockpit_cli.engine_call import call, connected
from cockpit_cli.printing import (
    Style,
    Styled,
    examples,
    json_option,
    note,
    print_json,
    print_table,
    say,
)
from cockpit_core.client.connection import Client
from cockpit_core.model.commands import CheckRule, RevokeRule, Rules
from cockpit_core.model.errors import CockpitError, Code
from cockpit_core.model.requests import RuleEntry
from cockpit_core.model.text import exact_line, visible

_STYLES: dict[str, Style] = {"allow": "good", "deny": "error", "ask": "warning"}


@click.group(
    invoke_without_command=True,
    epilog=examples(
        "cockpit rules",
        "cockpit rules check coder 'npm test && git push'",
        "cockpit rules revoke 'shell(npm *)'",
    ),
)
@json_option
@click.pass_context
def rules(ctx: click.Context, as_json: bool) -> None:
    """List, check and revoke approval rules. With no command, list them."""
    if not ctx.invoked_subcommand:
        ctx.invoke(list_rules, as_json=as_json)


@rules.command("list", epilog=examples("cockpit rules list --json"))
@json_option
def list_rules(as_json: bool) -> None:
    """List the rules from the config, the saved ones and those of sessions."""
    entries = call(Rules())
    if as_json:
        print_json(entries)
    elif entries:
        scopes: dict[tuple[str, str, str], list[str]] = {}  # several may have the same rule
        for entry in dict.fromkeys(entry.shown for entry in entries):
            key = entry.effect, entry.source, exact_line(entry.text)
            scopes.setdefault(key, []).append(_scope(entry))
        rows = [
            (_effect(effect), source, text, ", ".join(names))
            for (effect, source, text), names in scopes.items()
        ]
        print_table(("effect", "source", "rule", "for"), rows, shrink=("for",))
    else:
        note("There are no rules. Add `allow` or `deny` to config.toml, or use `cockpit allow`.")


@rules.command(
    context_settings={"ignore_unknown_options": True},
    epilog=examples(
        "cockpit rules check coder 'npm test && git push'",
        "cockpit rules check coder -- git diff --stat",
    ),
)
@click.argument("subagent", shell_complete=complete_subagent)
@click.argument("command", nargs=-1, required=True, type=click.UNPROCESSED)
@json_option
def check(subagent: str, command: tuple[str, ...], as_json: bool) -> None:
    """Explain what would happen if SUBAGENT asked to run COMMAND here. Nothing is run."""
    line = command[0] if len(command) == 1 else shlex.join(command)
    if not line.strip():
        raise click.UsageError("COMMAND is empty.")
    verdict = call(CheckRule(subagent=subagent, command=line))
    if as_json:
        print_json(verdict)
    else:
        say(_effect(verdict.effect), ": ", visible(verdict.why))


@rules.command(
    epilog=examples(
        "cockpit rules revoke 'shell(npm *)'", "cockpit rules revoke 'git status' --for coder"
    )
)
@click.argument("rule")
@click.option("--for", "scope", metavar="NAME", help="Only for this subagent or session id.")
@json_option
def revoke(rule: str, scope: str | None, as_json: bool) -> None:
    """Revoke a saved or session rule. RULE is its text, or a part that no other rule has."""

    async def work(client: Client) -> list[RuleEntry]:
        entries = [
            entry
            for entry in await client.call(Rules())
            if not scope or scope == entry.subagent or entry.session.startswith(scope)
        ]
        chosen = _revocable(rule, entries)
        for entry in chosen:
            await client.call(RevokeRule(rule=entry))
        return chosen

    revoked = connected(work)
    if as_json:
        print_json(revoked)
        return
    for entry in revoked:
        say(f"Revoked for {_scope(entry)}: {exact_line(entry.text)}")


def _revocable(wanted: str, entries: list[RuleEntry]) -> list[RuleEntry]:
    found = [entry for entry in entries if wanted in (entry.text, exact_line(entry.text))]
    found = found or [entry for entry in entries if wanted.strip() and wanted in entry.text]
    revocable = [entry for entry in found if entry.source != "config"]
    texts = list(dict.fromkeys(exact_line(entry.text) for entry in revocable))
    if len(texts) == 1:
        return revocable
    if texts:
        problem = f"Several rules hold {wanted!r}: {'; '.join(texts)}. Give the whole text of one."
    elif found:
        problem = f"{exact_line(found[0].text)} comes from the config file. Remove it there."
    else:
        problem = f"No rule holds {wanted!r}. `cockpit rules` lists them."
    raise CockpitError(Code.INVALID_OPTION, problem)


def _effect(effect: str) -> Styled:
    return Styled(effect, _STYLES[effect])


def _scope(entry: RuleEntry) -> str:
    return entry.session or entry.subagent or "everyone"
