"""`cockpit hosts`: add, list and remove the other machines that this cockpit supervises."""

import json
import os
import shlex
import subprocess
from pathlib import Path
from typing import Any

import click
from msgspec.structs import asdict, replace

from cockpit_cli import usage
from cockpit_cli.consent import Consent, yes_option
from cockpit_cli.engine_call import call
from cockpit_cli.failures import Exit
from cockpit_cli.host_install import install_script
from cockpit_cli.printing import Styled, json_option, note, print_json, print_table, say_done
from cockpit_cli.usage import examples
from cockpit_core import __version__
from cockpit_core.client import ways_in
from cockpit_core.client.bridge import MARK
from cockpit_core.client.home import PROTOCOL, find_home, make_home
from cockpit_core.config import values
from cockpit_core.config.editing import Revision, read_data
from cockpit_core.config.source import JSON_FILE, TOML_FILE, ConfigSource
from cockpit_core.config.text_files import tilde
from cockpit_core.model.commands import Sessions
from cockpit_core.model.errors import CockpitError, Code
from cockpit_core.model.hosts import Host, ListHosts, name_problem, no_such_host
from cockpit_core.model.loose import as_dict, as_int, as_text, dig
from cockpit_core.model.sessions import State
from cockpit_core.model.text import one_line

_REACHED, _NO_PROJECT = "subagent-cockpit-has-a-shell", "subagent-cockpit-lacks-the-project"


@usage.group(
    invoke_without_command=True,
    epilog=examples("cockpit hosts add box ann@box --project /srv/app", "cockpit hosts"),
)
@json_option
@click.pass_context
def hosts(ctx: click.Context, as_json: bool) -> None:
    """List, add and remove other machines. With no command, list them."""
    if not ctx.invoked_subcommand:
        ctx.invoke(list_hosts, as_json=as_json)


@hosts.command("list", epilog=examples("cockpit hosts list --json"))
@json_option
def list_hosts(as_json: bool) -> None:
    """List the hosts, and whether each is connected."""
    _configured()  # the engine hides a broken file behind the last good one
    states = call(ListHosts())
    if as_json:
        print_json([asdict(each) | {"connected": not each.trouble} for each in states])
        return
    if not states:
        note("There are no hosts. Add one: cockpit hosts add box ann@box")
        return
    open_on = [s.host for s in call(Sessions(), warns=False) if s.state is not State.CLOSED]
    rows = [
        (
            Styled(each.name, "bold"),
            Styled("out of date", "error") if each.trouble else Styled("connected", "good"),
            each.version or "-",
            "?" if each.trouble else str(open_on.count(each.name)),
            each.way,
        )
        for each in states
    ]
    headers = ("host", "state", "version", "open", "way in")
    print_table(headers, rows, right=["open"], shrink=["way in"])
    for each in states:
        if each.trouble:
            note(Styled(f"{each.name}: ", "error"), each.trouble)


@hosts.command(
    epilog=examples(
        "cockpit hosts add box ann@box",
        'cockpit hosts add dev --command "docker exec -i dev"',
        "cockpit hosts add box --project '~/src/app'",
    )
)
@click.argument("name")
@click.argument("destination", required=False)
@click.option("--ssh", hidden=True)
@click.option("--command", metavar="LINE", help="Another way in than ssh. It must pass on stdin.")
@click.option("--project", metavar="PATH", help="Where the current project is on that host.")
@click.option("--path", metavar="PATH", help="Where `cockpit` is there, if not on the PATH.")
@yes_option("Install Subagent Cockpit there without asking.")
@json_option
def add(
    name: str,
    destination: str | None,
    ssh: str | None,
    command: str | None,
    project: str | None,
    path: str | None,
    yes: bool,
    as_json: bool,
) -> None:
    """Add a host, or check and change one. DESTINATION is what ssh takes, by default NAME.

    It looks for `cockpit` there, and offers to install it. ssh asks its own questions.
    """
    if (destination or ssh) and command:
        raise click.UsageError("Give either a DESTINATION or --command.")
    if "@" in name and not (destination or ssh or command):
        destination, name = name, name.rpartition("@")[2].partition(".")[0].lower()
    host = _wanted(name, destination or ssh, command, path)
    settings: dict[tuple[str, ...], Any] = {
        ("hosts", name, "ssh"): host.ssh or None,
        ("hosts", name, "command"): list(host.command) or None,
        ("hosts", name, "path"): host.path or None,
    }
    if project is not None:
        here = _project_here()
        settings["hosts", name, "projects", tilde(here)] = _read(
            values.far_folders, {here: project}
        )[here]
    revision = Revision(_file_with(name), settings)
    _see_to_cockpit(host, Consent(yes, dry_run=False), project)
    revision.apply()
    state = next((each for each in call(ListHosts(retry=True)) if each.name == name), None)
    if state is None or state.trouble:
        why = state.trouble if state else "See `cockpit doctor`."
        if host.ssh and "Permission denied" in why:
            why = f"It needs a key that takes no typing: `ssh-copy-id {host.ssh}`, and ssh-add."
        raise CockpitError(Code.HOST_UNREACHABLE, f"{name} is saved, but has no link yet. {why}")
    sentence = f"{name} is connected. Try: cockpit run --host {name} SUBAGENT TEXT"
    say_done(sentence, as_json, **asdict(state), connected=True)


@hosts.command(epilog=examples("cockpit hosts remove box"))
@click.argument("name")
@json_option
def remove(name: str, as_json: bool) -> None:
    """Forget a host. Its engine, its sessions and their work stay as they are."""
    if name not in (known := _configured()):
        raise no_such_host(name, known)
    for file in _files_with(name):
        Revision(file, {("hosts", name): None}).apply()
    call(ListHosts())  # at which the engine ends its link
    say_done(f"Removed {name}. Its sessions go on there.", as_json, name=name)


def _configured() -> dict[str, Host]:
    make_home(home := find_home())
    return ConfigSource(Path(home)).current().hosts


def _files_with(name: str) -> list[Path]:
    files = (Path(find_home(), each) for each in (TOML_FILE, JSON_FILE))
    return [file for file in files if dig(read_data(file), "hosts", name) is not None]


def _file_with(name: str) -> Path:
    return next(iter(_files_with(name)), Path(find_home(), TOML_FILE))


def _wanted(name: str, destination: str | None, command: str | None, path: str | None) -> Host:
    if problem := name_problem(name):
        raise click.UsageError(f"{name!r} cannot be a host's name: {problem}")
    host = _configured().get(name) or Host(name=name, ssh=name)
    if destination:
        host = replace(host, ssh=_read(values.destination, destination), command=())
    elif command is not None:
        if not (words := _read(values.arguments, command)):
            raise click.UsageError('--command is empty. Give one such as "docker exec -i dev".')
        host = replace(host, ssh="", command=words)
    return host if path is None else replace(host, path=path)


def _read(reader: Any, value: object) -> Any:
    try:
        return reader(value)
    except values.BadValueError as error:
        raise click.UsageError(str(error)) from None


def _project_here() -> str:
    here = Path.cwd()
    return str(next((each for each in (here, *here.parents) if (each / ".git").exists()), here))


def _see_to_cockpit(host: Host, consent: Consent, project: str | None) -> None:
    if (lack := _lack(host, project)) is None:
        return
    note(lack)
    if host.path or not consent.confirm(f"Install {__version__} on {host.name}?", default=True):
        note("Nothing was saved. Install it there, or say where it is with --path.")
        raise click.exceptions.Exit(Exit.FAILED)
    note(f"Installing on {host.name}, which takes a minute.")
    _run(host, install_script())
    if lack := _lack(host, project):
        raise CockpitError(Code.HOST_UNREACHABLE, f"{lack} The lines above say why.")


def _lack(host: Host, project: str | None) -> str | None:
    """Why Subagent Cockpit must be installed there, if it must."""
    script = ways_in.cockpit_there(host, "link")
    if project:
        script = f"test -d {ways_in.quoted_path(project)} || echo {_NO_PROJECT}; {script}"
    printed = _run(
        host, ways_in.as_logged_in(f"echo; echo {_REACHED}; exec 2>&1 </dev/null; {script}")
    )
    if _REACHED not in printed:
        message = f"`{host.way}` does not reach a shell, so nothing was saved. Mend that first."
        raise CockpitError(Code.HOST_UNREACHABLE, message)
    if _NO_PROJECT in printed:
        quoted = " Put ~ in quotes, or this machine's shell expands it."
        hint = quoted if project and project.startswith(os.path.expanduser("~")) else ""
        raise CockpitError(Code.INVALID_OPTION, f"{host.name} has no directory {project}.{hint}")
    if ways_in.MISSING in printed:
        return f"{host.name} has no `{host.path or 'cockpit'}` on its login shell's PATH."
    far = _announced(printed)
    version, protocol = one_line(as_text(far.get("version")), 40), as_int(far.get("protocol")) or 0
    if protocol > PROTOCOL:
        message = f"{host.name} runs version {version}. Upgrade Subagent Cockpit on this machine."
        raise CockpitError(Code.HOST_UNREACHABLE, message)
    return None if protocol == PROTOCOL else f"The `cockpit` on {host.name} is too old for a link."


def _announced(printed: str) -> dict[str, Any]:
    try:
        return as_dict(json.loads(printed.partition(MARK.decode())[2].partition("\n")[0]))
    except ValueError:
        return {}


def _run(host: Host, script: str) -> str:
    """What it prints on stderr is shown as text. ssh asks its questions on the terminal itself."""
    command = ways_in.shell_on(host, may_ask=True)
    env = ways_in.environment(os.environ)
    try:
        done = subprocess.run(command, input=script.encode(), capture_output=True, env=env)
    except OSError as error:
        message = f"Cannot run {shlex.quote(command[0])}: {error.strerror}."
        raise CockpitError(Code.HOST_UNREACHABLE, message) from None
    if said := done.stderr.decode(errors="replace").strip():
        note(Styled(said[-4000:], "dim"))
    return done.stdout.decode(errors="replace")
