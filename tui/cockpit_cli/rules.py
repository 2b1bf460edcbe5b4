"""`cockpit rules`: list approval rules, suggest some, revoke one, and explain a verdict."""

import shlex
import sys

import click

from cockpit_cli import usage
from cockpit_cli.completion import complete_subagent
from cockpit_cli.engine_call import call, connected
from cockpit_cli.printing import (
    Style,
    Styled,
    json_option,
    note,
    print_json,
    print_table,
    say,
)
from cockpit_cli.usage import examples
from cockpit_core.client.connection import Client
from cockpit_core.model.commands import CheckRule, RevokeRule, Rules, SaveRules, SuggestRules
from cockpit_core.model.errors import CockpitError, Code
from cockpit_core.model.requests import RuleEntry
from cockpit_core.model.sessions import Role
from cockpit_core.model.suggestions import Suggestion, Trial
from cockpit_core.model.text import exact_line, one_line, visible
from cockpit_core.views import suggestions

_STYLES: dict[str, Style] = {"allow": "good", "deny": "error", "ask": "warning"}


@usage.group(
    invoke_without_command=True,
    epilog=examples(
        "cockpit rules",
        "cockpit rules suggest",
        "cockpit rules check coder 'npm test && git push'",
        "cockpit rules revoke 'shell(npm *)'",
    ),
)
@json_option
@click.pass_context
def rules(ctx: click.Context, as_json: bool) -> None:
    """List, suggest, check and revoke approval rules. With no command, list them."""
    if not ctx.invoked_subcommand:
        ctx.invoke(list_rules, as_json=as_json)


@rules.command("list", epilog=examples("cockpit rules list --json"))
@json_option
def list_rules(as_json: bool) -> None:
    """List the config's rules, saved rules and session rules."""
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


@rules.command(epilog=examples("cockpit rules suggest", "cockpit rules suggest --save"))
@click.option("--save", is_flag=True, help="Then ask which of them to save.")
@json_option
def suggest(save: bool, as_json: bool) -> None:
    """Propose rules for what you keep approving. Each is tried on the audit first."""
    if save and as_json:
        raise click.UsageError("Give either --save or --json.")

    async def read(client: Client) -> Trial:
        if save and client.role is not Role.OPERATOR:
            why = f", and {client.role_note}" if client.role_note else ""
            message = f"Only the operator can save a rule{why}. Leave out --save to see them."
            raise CockpitError(Code.FORBIDDEN, message)
        return await client.call(SuggestRules())

    trial = connected(read)
    if as_json:
        print_json(trial)
        return
    say(Styled(suggestions.headline(trial), "bold"))
    for number, each in enumerate(trial.suggestions, 1):
        say("\n", Styled(f"{number:>2}  ", "accent"), Styled(exact_line(each.rule), "good"))
        say(f"    {each.answers:,} approvals, for {suggestions.holders(each)}")
        examples_seen = " · ".join(one_line(example, 60) for example in each.examples)
        say(Styled(f"    {examples_seen}", "dim"))
    if remarks := suggestions.remarks(trial):
        say("\n", "\n".join(remarks))
    if trial.suggestions and not save:
        note("Nothing was saved. `cockpit rules suggest --save` asks which to keep.")
    elif trial.suggestions:
        if chosen := _choose(trial.suggestions):
            call(SaveRules(chosen))
        for each in chosen:
            say(f"Saved for {suggestions.holders(each)}: {exact_line(each.rule)}")
        if not chosen:
            note("Nothing was saved.")


def _choose(offered: tuple[Suggestion, ...]) -> tuple[Suggestion, ...]:
    numbered = {str(number): each for number, each in enumerate(offered, 1)}
    while True:
        note(Styled("Save which? Their numbers, all, or none [none]", "accent"), end=" ")
        words = sys.stdin.readline().lower().replace(",", " ").split()
        if words in ([], ["none"], ["n"], ["no"]):
            return ()
        if words == ["all"]:
            return offered
        if all(word in numbered for word in words):
            return tuple(numbered[word] for word in dict.fromkeys(words))
        note(f"Type numbers from 1 to {len(offered)}, or all, or none.")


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
    """Explain what would happen if SUBAGENT asked to run COMMAND. Nothing is run."""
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
    return entry.session or suggestions.scope(entry, "everyone")
