"""Shell completion: the script, and the names that it offers. Completing starts no engine."""

import os
from pathlib import Path
from typing import TYPE_CHECKING, TypeVar

import click
from click.shell_completion import CompletionItem, get_completion_class

from cockpit_cli import usage
from cockpit_cli.engine_call import connected
from cockpit_cli.printing import say
from cockpit_cli.usage import examples
from cockpit_core.client.home import find_home
from cockpit_core.model.commands import Command, Pending, Sessions, Subagents
from cockpit_core.model.errors import CockpitError
from cockpit_core.model.hosts import LOCAL
from cockpit_core.model.requests import Approval
from cockpit_core.model.text import one_line

if TYPE_CHECKING:
    from cockpit_core.config.settings import Config

T = TypeVar("T")


@usage.command(
    epilog=examples(
        'eval "$(cockpit completion bash)"    # in ~/.bashrc',
        'eval "$(cockpit completion zsh)"     # in ~/.zshrc, after compinit',
        "cockpit completion fish > ~/.config/fish/completions/cockpit.fish",
    )
)
@click.argument("shell", type=click.Choice(["bash", "zsh", "fish"]))
@click.pass_context
def completion(ctx: click.Context, shell: str) -> None:
    """Print the script that completes commands, options, subagents, sessions and requests."""
    completer = get_completion_class(shell)
    assert completer is not None
    say(completer(ctx.find_root().command, {}, "cockpit", "_COCKPIT_COMPLETE").source())


def complete_session(_: click.Context, __: click.Parameter, typed: str) -> list[CompletionItem]:
    return _matching({session.id: session.name for session in _ask(Sessions())}, typed)


def complete_request(ctx: click.Context, _: click.Parameter, typed: str) -> list[CompletionItem]:
    offered = {
        request.id: request.call.label if isinstance(request, Approval) else request.message
        for request in _ask(Pending())
        if isinstance(request, Approval) != (ctx.command.name == "answer")
    }
    return _matching(offered, typed)


def complete_subagent(ctx: click.Context, _: click.Parameter, typed: str) -> list[CompletionItem]:
    if (host := ctx.params.get("host")) in _config().hosts:
        return _matching({each.name: each.description for each in _ask(Subagents(host))}, typed)
    return _matching({name: each.description for name, each in _config().subagents.items()}, typed)


def complete_host(_: click.Context, __: click.Parameter, typed: str) -> list[CompletionItem]:
    ways = {name: each.way for name, each in _config().hosts.items()}
    return _matching(ways | {LOCAL: "this machine"}, typed)


def _config() -> "Config":
    from cockpit_core.config.settings import Config
    from cockpit_core.config.source import ConfigSource

    home = find_home()
    try:
        return ConfigSource(Path(home)).current() if os.path.isdir(home) else Config()
    except (CockpitError, OSError):
        return Config()


def _ask(command: Command[list[T]]) -> list[T]:
    try:
        return connected(lambda client: client.call(command), start=False, warns=False)
    except CockpitError:
        return []


def _matching(offered: dict[str, str], typed: str) -> list[CompletionItem]:
    # An agent chooses its id, and bash would put it on the command line unquoted.
    inert = (name for name in offered if all(c.isalnum() or c in "_-.:@+" for c in name))
    return [
        CompletionItem(name, help=one_line(offered[name], 60))
        for name in inert
        if name and name.startswith(typed)
    ]
