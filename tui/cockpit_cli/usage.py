"""The classes of every subcommand, so that each one's help is laid out alike."""

from collections.abc import Callable
from itertools import groupby
from typing import Any

import click

# A long list of options is split by what they concern. Any other option comes last.
_SECTIONS = {
    "Where it works": ("--cwd", "--host", "--worktree", "--from", "--add-dir"),
    "What it is given": ("--title", "--goal", "--model", "--effort", "--mode", "--image"),
    "Checks and budget": ("--check", "--review", "--rounds", "--max-cost", "--max-tokens"),
    "Waiting": ("--no-wait", "--timeout", "--no-input", "--close"),
}
_MANY = 8  # of those, from which on a command's options are split
_NAMES_WIDTH = 24


class Command(click.Command):
    def format_options(self, ctx: click.Context, formatter: click.HelpFormatter) -> None:
        """An option's help is shown as it was written, without the range that click would add."""
        rows = [
            (_section_of(option), record[0], option.help or "")
            for option in self.get_params(ctx)
            if isinstance(option, click.Option) and (record := option.get_help_record(ctx))
        ]
        titles = [*_SECTIONS, "Other options"]
        if sum(section < len(_SECTIONS) for section, *_ in rows) < _MANY:
            rows, titles = [(0, *row[1:]) for row in rows], ["Options"]
        width = min(max(len(names) for _, names, _ in rows), _NAMES_WIDTH)
        for section, own in groupby(sorted(rows, key=lambda row: row[0]), lambda row: row[0]):
            with formatter.section(titles[section]):
                listed = [(names.ljust(width), words) for _, names, words in own]
                formatter.write_dl(listed, col_max=_NAMES_WIDTH)

    def format_epilog(self, ctx: click.Context, formatter: click.HelpFormatter) -> None:
        formatter.write(f"\n{self.epilog}\n")


class Group(Command, click.Group):
    command_class = Command
    group_class = type

    def format_options(self, ctx: click.Context, formatter: click.HelpFormatter) -> None:
        self.format_commands(ctx, formatter)
        super().format_options(ctx, formatter)


def command(name: str | None = None, **given: Any) -> Callable[[Callable[..., Any]], Command]:
    return click.command(name, cls=Command, **given)


def group(**given: Any) -> Callable[[Callable[..., Any]], Group]:
    return click.group(cls=Group, **given)


def examples(*lines: str) -> str:
    """A command's `epilog`."""
    return "Examples:\n" + "\n".join(f"  {line}" for line in lines)


def _section_of(option: click.Option) -> int:
    found = (n for n, flags in enumerate(_SECTIONS.values()) if set(flags) & set(option.opts))
    return next(found, len(_SECTIONS))
