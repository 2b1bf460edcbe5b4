"""The options that say what a task must pass, and what it may spend."""

import functools
from collections.abc import Callable
from typing import Any

import click

from cockpit_cli.completion import complete_subagent
from cockpit_core.config import values
from cockpit_core.model.tasks import Terms


def _read_with(reader: Callable[[object], Any]) -> Callable[[object], Any]:
    """A click type that takes what the config's key of the same name takes."""

    def read(given: object) -> Any:
        try:
            return reader(int(given) if isinstance(given, str) and given.isdecimal() else given)
        except values.BadValueError as error:
            raise click.BadParameter(str(error)) from None

    return read


def _reviewers(given: object) -> tuple[str, ...]:
    return values.names(given) if str(given).strip() else ()


_OPTIONS = (
    click.option("--check", metavar="CMD", help="A command that must pass after each turn."),
    click.option("--review", metavar="SUBAGENTS", type=_reviewers, shell_complete=complete_subagent,
                 help="Who must then pass the work, as in reviewer,security."),
    click.option("--rounds", metavar="N", type=_read_with(values.rounds),
                 help="How many turns it gets to pass. By default 3."),
    click.option("--max-cost", metavar="AMOUNT", type=_read_with(values.money),
                 help="Stop when the session has cost this much."),
    click.option("--max-tokens", metavar="N", type=_read_with(values.tokens),
                 help="Stop when it has used this many tokens, as in 500k."),
)  # fmt: skip


def terms_options(command: Callable[..., None]) -> Callable[..., None]:
    """Adds them, and passes them together as `terms`."""

    @functools.wraps(command)
    def gather(**given: Any) -> None:
        terms = Terms(**{name: given.pop(name) for name in Terms.__struct_fields__})
        command(terms=terms, **given)

    decorated: Callable[..., None] = gather
    for option in reversed(_OPTIONS):
        decorated = option(decorated)
    return decorated
