"""`cockpit engine`: look at the engine, run it in the foreground, stop it or read its log."""

import os
import sys
import time
from collections import deque
from typing import Any

import click

from cockpit_cli import storage, usage, wording
from cockpit_cli.engine_call import call
from cockpit_cli.failures import Exit
from cockpit_cli.printing import Styled, json_option, note, print_json, say, say_done, warn
from cockpit_cli.summary import summary_line
from cockpit_cli.usage import examples
from cockpit_core.client import dial
from cockpit_core.client.home import find_home, log_path
from cockpit_core.model.commands import Pending
from cockpit_core.model.sessions import Role
from cockpit_core.views.figures import plural


@usage.group(
    invoke_without_command=True,
    epilog=examples("cockpit engine status --json", "cockpit engine log -f"),
)
@json_option
@click.pass_context
def engine(ctx: click.Context, as_json: bool) -> None:
    """Inspect, stop or restart the engine. With no command, show its status.

    The engine owns the sessions and the store, and a keeper holds their agents. The first command
    that needs them starts both. They exit after five minutes with no client and no open session.
    """
    if not ctx.invoked_subcommand:
        ctx.invoke(status, as_json=as_json)


@engine.command(epilog=examples("cockpit engine status --json"))
@json_option
def status(as_json: bool) -> None:
    """Say whether it runs, and what its home takes up. It starts no engine."""
    home = find_home()
    found = dial.status(home)
    sizes = storage.sizes(home, running=found is not None)
    if as_json:
        about = {"running": found is not None, "pid": None, "home": home, "sizes": sizes}
        print_json(about | (found or {}))
    elif found is None and dial.gave_up(home):
        warn(dial.gave_up(home))
        sys.exit(Exit.FAILED)
    elif found is None and dial.is_coming_back(home):
        say("The keeper holds the agents, and is starting a new engine.")
    elif found is None and dial.has_died(home):
        say("The engine died, and its agents may still run. `cockpit engine stop` ends them.")
    elif found is None:
        say(f"No engine is running in {home}. The next command that needs one starts it.")
        _print_rows(storage.size_rows(sizes) if sizes["database"] else {})
    else:
        _describe(home, found, storage.size_rows(sizes))


engine.add_command(storage.recover)


@engine.command(epilog=examples("cockpit engine run"))
def run() -> None:
    """Run the engine in the foreground, as a service does."""
    module = ["-m", "cockpit_core.daemon", find_home(), "--foreground"]
    # With -P, a file in the current folder cannot stand in for one of the engine's modules.
    os.execv(sys.executable, [sys.executable, "-P", "-X", "utf8", *module])


@engine.command(epilog=examples("cockpit engine stop"))
@json_option
def stop(as_json: bool) -> None:
    """Stop the engine, the keeper and every agent. Transcripts are kept."""
    last = dial.stop(find_home())
    sentence = _stopped(last) if last else "No engine was running."
    say_done(sentence, as_json, stopped=last["pid"] if last else None)


@engine.command(epilog=examples("cockpit engine restart"))
@json_option
def restart(as_json: bool) -> None:
    """Start a new engine, as after an upgrade. Running turns carry on."""
    home = find_home()
    if (last := dial.restart(home)) and not as_json:
        say(_handed_over(last) if last.get("kept") else _stopped(last))
    link, welcome = dial.connect(home, dial.hello(Role.OBSERVER))
    link.close()
    call(Pending())  # waiting tasks go on in this command's environment
    pid, stopped = welcome["pid"], last["pid"] if last else None
    say_done(f"Started engine {pid}.", as_json, pid=pid, stopped=stopped)


@engine.command(epilog=examples("cockpit engine log -n 200", "cockpit engine log -f"))
@click.option("-n", "--lines", type=click.IntRange(0, 10**9), default=50,
              metavar="N", help="Only the last N lines. By default 50.")  # fmt: skip
@click.option("-f", "--follow", is_flag=True, help="Keep printing until ctrl+c.")
def log(lines: int, follow: bool) -> None:
    """Print the end of the engine's log."""
    path = log_path(find_home())
    if not os.path.exists(path):
        note(f"There is no log yet at {path}.")
        sys.exit(Exit.FAILED if follow else Exit.DONE)
    with open(path, "rb") as file:
        say(b"".join(deque(file, lines)).decode(errors="replace"), end="")
        offset = file.tell()
    while follow:
        time.sleep(0.25)
        with open(path, "rb") as file:  # opened afresh, since a new engine may replace it
            file.seek(offset if offset <= os.fstat(file.fileno()).st_size else 0)
            say(file.read().decode(errors="replace"), end="")
            offset = file.tell()


def _describe(home: str, found: dict[str, Any], sizes: dict[str, str]) -> None:
    rows = {
        "Engine": f"running for {wording.age(found['started_at'])}, pid {found['pid']}",
        "Version": f"{found['version']}, protocol {found['protocol']}",
        "Keeper": f"pid {found['keeper']}" if found.get("keeper") else "none",
        "Home": home,
        "Sessions": f"{found['open_sessions']:,} open, {found['stored_sessions']:,} stored",
        "Now": summary_line(found),
        "Clients": str(found["clients"]),
    }
    _print_rows(rows | sizes)
    for problem in found["problems"]:
        warn(problem)


def _print_rows(rows: dict[str, str]) -> None:
    for label, value in rows.items():
        say(Styled(f"{label:<10}", "dim"), value)


def _handed_over(last: dict[str, Any]) -> str:
    return f"Engine {last['pid']} handed over {plural(last['open_sessions'], 'session')}."


def _stopped(last: dict[str, Any]) -> str:
    if not last["open_sessions"]:
        return f"Stopped engine {last['pid']}."
    closed = plural(last["open_sessions"], "session")
    return f"Stopped engine {last['pid']} and closed {closed}. A prompt revives a closed session."
