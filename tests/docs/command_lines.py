"""The shell lines in an example, and how the real parser reads each `cockpit` in them."""

import re
import shlex
from typing import NamedTuple

import click

from cockpit_cli.main import cockpit

_QUOTED = r"""'[^']*'|"[^"]*\""""
_CALL = re.compile(rf"(?:^|[|&;(] *)cockpit(?![\w./:-])(?=((?: +(?:{_QUOTED}|[^ |&;)<>#]+))*))")


class Call(NamedTuple):
    name: str  # such as "rules check"; "" opens the cockpit
    given: dict
    left_over: list


def lines_of(text):
    """Without comments, and without the output that follows a `$ ` line."""
    lines = [line.strip() for line in re.sub(r" *\\\n *", " ", text).splitlines()]
    typed = [line[2:] for line in lines if line.startswith("$ ")] or lines
    bare = (re.sub(rf"({_QUOTED})|(?:^| +)#.*", r"\1", line) for line in typed)
    return [line for line in bare if line]


def calls_in(line):
    """Raises click.UsageError for an unknown command or option."""
    return [_parsed(shlex.split(words)) for words in _CALL.findall(line)]


def programs_in(line):
    expanded = re.sub(_QUOTED, lambda found: found[0][1:-1] if "$(" in found[0] else "''", line)
    commands = re.split(r"\|\|?|&&|;|\$\(|`", expanded)
    return {
        words[0].rstrip(")")
        for each in commands
        if (words := re.sub(r"^ *\w+=\S*", "", each).split())
    }


def help_lines(name=None):
    """The examples in the help of a command and its subcommands; by default, in the first help."""

    def epilogs(command):
        yield command.epilog or ""
        for each in command.commands.values() if isinstance(command, click.Group) else ():
            yield from epilogs(each)

    root = cockpit.get_command(click.Context(cockpit), name) if name else cockpit
    return [line for line in lines_of("\n".join(epilogs(root))) if "cockpit" in line]


def _parsed(words):
    command, names = cockpit, []
    while isinstance(command, click.Group) and words and not words[0].startswith("-"):
        names.append(words.pop(0))
        if not (command := command.get_command(click.Context(command), names[-1])):
            raise click.UsageError(f"There is no `cockpit {' '.join(names)}`.")
    context = click.Context(command, **cockpit.context_settings | command.context_settings)
    given, left_over, _ = command.make_parser(context).parse_args(words)
    return Call(" ".join(names), given, left_over)
