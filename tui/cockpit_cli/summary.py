"""`cockpit ls --summary`: one line for a status bar, so it imports little and starts no engine."""

import sys
import time

from cockpit_core.client import dial
from cockpit_core.client.home import find_home

_PATIENCE = 3.0  # seconds; a status bar asks again


def print_summary() -> None:
    try:
        line = summary_line(counts())
    except dial.DialError as error:
        print("engine not answering", flush=True)  # a status bar shows no stderr
        sys.exit(f"Error: {error}")
    try:
        print(line, flush=True)
    except BrokenPipeError:
        sys.stdout = None  # else Python tries again at exit, and complains


def counts() -> dict[str, int]:
    home, deadline = find_home(), time.monotonic() + _PATIENCE
    while not (status := dial.status(home, _PATIENCE) or {}) and dial.keeper_pid(home):
        if (why := dial.gave_up(home)) or time.monotonic() > deadline:
            raise dial.DialError(why or "The keeper is starting a new engine. Ask again.")
        time.sleep(0.05)
    counted = {name: status.get(name, 0) for name in ("need_you", "working", "failed", "done")}
    return counted | {name: status[name] for name in ("waiting", "out_of_date") if status.get(name)}


def summary_line(counted: dict[str, int]) -> str:
    need_you = "needs you" if counted["need_you"] == 1 else "need you"
    words = {"need_you": need_you} | {
        name: name for name in ("working", "waiting", "failed", "done")
    }
    words["out_of_date"] = f"host{'' if counted.get('out_of_date') == 1 else 's'} out of date"
    return ", ".join(f"{counted[n]} {words[n]}" for n in words if counted.get(n)) or "idle"
