"""Ask before changing anything, or take the answer that the command line has given."""

import sys
from collections.abc import Sequence
from dataclasses import dataclass

import click

from cockpit_cli.failures import Exit
from cockpit_cli.printing import F, Styled, note


def consent_options(command: F) -> F:
    dry_run = click.option("--dry-run", is_flag=True, help="Show the changes and make none.")
    yes = click.option("-y", "--yes", is_flag=True, help="Ask nothing; take the default answers.")
    return yes(dry_run(command))


@dataclass(frozen=True)
class Consent:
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
