"""Arguments that several commands share: sessions, lengths of time, and text that may be piped."""

import os
import re
import select
import sys
from collections.abc import Callable
from pathlib import Path

import click

from cockpit_cli.completion import complete_host, complete_session
from cockpit_cli.printing import F, note, warn
from cockpit_core.client.home import find_home
from cockpit_core.model.errors import CockpitError, Code
from cockpit_core.model.hosts import LOCAL, no_such_host
from cockpit_core.model.limits import PROMPT_CHARACTERS
from cockpit_core.model.sessions import SessionSummary
from cockpit_core.views.figures import plural

_UNITS = {"s": 1, "m": 60, "h": 3600, "d": 86400, "w": 604800}
_SILENT_PIPE_SECONDS = 2
_NOT_MEANT = " If that was not meant, add `</dev/null`; `cockpit queue` takes a list of tasks."


def duration(given: object) -> float:
    """A click type: seconds, from `90`, `90s`, `5m`, `12h`, `30d` or `2w`."""
    match = re.fullmatch(r"([0-9]{0,9}\.[0-9]+|[0-9]{1,9}) ?([smhdw]?)", str(given).strip())
    if not match:
        raise click.BadParameter(f"{given!r} is not a length of time such as 90s, 5m, 12h or 30d.")
    return float(match[1]) * _UNITS[match[2] or "s"]


def age(given: object) -> float:
    """A duration that needs its unit, since a `30` meant as days would delete too much."""
    if (seconds := duration(given)) and str(given).strip()[-1] not in _UNITS:
        raise click.BadParameter(f"{given} needs a unit, as in {given}d or {given}h.")
    return seconds


def session_argument(command: F) -> F:
    return click.argument("session", callback=_named, shell_complete=complete_session)(command)


def sessions_argument(command: F) -> F:
    argument = click.argument(
        "sessions", nargs=-1, callback=_named, shell_complete=complete_session
    )
    return argument(command)


def add_dir_option(command: F) -> F:
    """`--add-dir`, passed as `folders`."""
    option = click.option(
        "--add-dir",
        "folders",
        multiple=True,
        type=click.Path(file_okay=False),
        callback=lambda _, __, given: tuple(
            f if f.startswith("~/") else directory(f) for f in given
        ),
        help="A further directory to work in. Repeat it for more.",
    )
    return option(command)


def read_prompt(words: tuple[str, ...]) -> str:
    """The words, followed by whatever is piped in."""
    typed = " ".join(word for word in words if word != "-")
    piped = read_stdin() if "-" in words or not os.isatty(0) else ""
    if piped.strip():  # in a `while read` loop, that is the rest of the loop's input
        lines = plural(len(piped.splitlines()), "line")
        note(f"Took {lines} from stdin." + ("" if "-" in words or not typed else _NOT_MEANT))
    text = "\n\n".join(part for part in (typed, piped.rstrip("\n")) if part.strip())
    if not text:
        raise click.UsageError("There is no prompt. Give it as TEXT, or pipe it in.")
    return text


def host_option(help: str) -> Callable[[F], F]:
    return click.option(
        "--host", metavar="HOST", multiple=True, shell_complete=complete_host, help=help,
        callback=lambda _, __, names: ",".join(names),
    )  # fmt: skip


hosts_filter = host_option("Only what is on these hosts, as in box,local.")


def only_on(hosts: str) -> Callable[[SessionSummary], bool]:
    """Whether a session passes `hosts_filter`."""
    if not hosts:
        return lambda _: True
    from cockpit_core.config.source import ConfigSource

    known = ConfigSource(Path(find_home())).current().hosts
    names = [name.strip() for name in hosts.split(",")]
    if unknown := [name for name in names if name != LOCAL and name not in known]:
        raise no_such_host(unknown[0], known)
    return lambda session: (session.host or LOCAL) in names


def model_options(command: F) -> F:
    """`--model`, `--effort` and `--mode`."""
    for option in (
        click.option("--mode", help="Instead of the subagent's mode, as in plan."),
        click.option("--effort", "--reasoning-effort", help="Instead of its reasoning effort."),
        click.option("-m", "--model", help="Instead of the subagent's model."),
    ):
        command = option(command)
    return command


def directory(cwd: str, host: str = "") -> str:
    """On another host, `~` is that host's, and the engine knows where box:/srv/app is."""
    if re.match(r"[a-z0-9.-]+:[/~]", cwd) or (host and cwd.startswith("~")):
        return cwd
    try:
        return os.path.abspath(os.path.expanduser(cwd))
    except FileNotFoundError:
        message = "The current directory has been removed. Change to another, or give --cwd."
        raise CockpitError(Code.INVALID_OPTION, message) from None


def _named(_: click.Context, __: click.Parameter, value: str | tuple[str, ...]) -> object:
    """An unset shell variable gives "", which is a prefix of every id."""
    if not all(name.strip() for name in ([value] if isinstance(value, str) else value or ())):
        raise click.BadParameter("it is empty. `cockpit ls` lists the sessions.")
    return value


def read_stdin() -> str:
    if not select.select([0], [], [], _SILENT_PIPE_SECONDS)[0]:
        note("Reading the prompt from stdin. If nothing is to come, add `</dev/null`.")
    most = 4 * PROMPT_CHARACTERS  # the engine counts characters; this only stops an endless pipe
    data = sys.stdin.buffer.read(most + 1)
    if len(data) > most:
        raise click.UsageError("The input is too long. Put it in a file, and name the file.")
    if data.startswith((b"\xff\xfe", b"\xfe\xff")):
        return data.decode("utf-16", errors="replace")
    if b"\0" in data:
        raise click.UsageError("The input is binary. Put it in a file, and name the file.")
    try:
        return data.decode("utf-8-sig")
    except UnicodeDecodeError:
        warn("The input is not all UTF-8. The other bytes are sent spelt out, as in \\xe9.")
        return data.decode(errors="backslashreplace")
