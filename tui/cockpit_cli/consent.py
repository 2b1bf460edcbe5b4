"""Ask before changing anything, or take the answer that the command line has given."""

import os
import sys
from collections.abc import Callable, Sequence

import click
from msgspec import Struct

from cockpit_cli.failures import Exit
from cockpit_cli.printing import F, Styled, note, say


def yes_option(help: str = "Go ahead without asking.") -> Callable[[F], F]:
    return click.option("-y", "--yes", is_flag=True, help=help)


def dry_run_option(help: str = "Say what would change, and change nothing.") -> Callable[[F], F]:
    return click.option("-n", "--dry-run", is_flag=True, help=help)


def consent_options(command: F) -> F:
    return yes_option("Ask nothing; take the default answers.")(dry_run_option()(command))


def can_ask() -> bool:
    """Whether someone has seen what was listed, and can answer."""
    return os.isatty(0) and sys.stdout.isatty() and sys.stderr.isatty()


def confirm_loss(question: str, *, dry_run: bool, as_json: bool) -> Exit | None:
    """Ask before work is thrown away. Returns the code to exit with, or None to go ahead."""
    if can_ask() and not (dry_run or as_json):
        return None if click.confirm(question, err=True) else Exit.FAILED
    if not as_json:
        say("Nothing was changed; --yes goes ahead.")
    return Exit.DONE if dry_run else Exit.NEEDS_ANSWER


class Consent(Struct, frozen=True):
    yes: bool
    dry_run: bool

    def to_act(self, question: str) -> bool:
        return not self.dry_run and self.confirm(question, default=True)

    def confirm(self, question: str, *, default: bool) -> bool:
        hint = "Y/n" if default else "y/N"
        return self._ask(f"{question} [{hint}]", ("yes", "no"), "yes" if default else "no") == "yes"

    def choose(self, question: str, choices: Sequence[str], default: str) -> str:
        return self._ask(f"{question} ({' or '.join(choices)}) [{default}]", choices, default)

    def _ask(self, prompt: str, choices: Sequence[str], default: str) -> str:
        while not (self.yes or self.dry_run):
            note(Styled(prompt, "accent"), end=" ")
            line = sys.stdin.readline()
            if not line:
                note("\nThere was no answer, so this was not done. Use --yes to be asked nothing.")
                raise click.exceptions.Exit(Exit.NEEDS_ANSWER)
            if not sys.stdin.isatty():
                note()  # a terminal would have echoed the line's end
            if not (answer := line.strip().lower()):
                break
            if chosen := [choice for choice in choices if choice.startswith(answer)]:
                return chosen[0]
            note(f"Type {' or '.join(choices)}.")
        return default
