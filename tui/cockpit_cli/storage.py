"""`cockpit engine recover`, and the sizes that `cockpit engine status` shows."""

import os
import shutil
import time
from contextlib import suppress

from cockpit_cli import usage
from cockpit_cli.engine_call import connected
from cockpit_cli.printing import json_option, note, print_json, say, warn
from cockpit_cli.usage import examples
from cockpit_core.client import dial
from cockpit_core.client.home import find_home
from cockpit_core.model.commands import Pending
from cockpit_core.model.errors import CockpitError, Code
from cockpit_core.model.storage import CheckStore, GetAuditSize, Salvage, Salvaged
from cockpit_core.views import figures
from cockpit_core.views.figures import plural

_WALK_SECONDS = 0.3  # for each part: worktrees may hold a million files
_PARTS = ("database", "search_index", "checkpoints", "worktrees", "logs", "set_aside", "other")
_LABELS = {"set_aside": "set aside", "search_index": "search index"}


@usage.command(epilog=examples("cockpit engine recover"))
@json_option
def recover(as_json: bool) -> None:
    """Check the database, and salvage a damaged one.

    The damaged file is set aside and never changed. Sessions that were opened since are kept.
    """
    home = find_home()
    note("Reading the whole database.")
    if _has_damage(home):
        dial.restart(home)
    found = connected(lambda client: client.call(Salvage()), warns=False)
    if found:
        dial.restart(home)
        connected(lambda client: client.call(Pending()))  # waiting tasks get our environment
    for each in found:
        if os.path.exists(each.file):
            message = f"The engine could not take in what was read of {each.file}."
            raise CockpitError(Code.INTERNAL_ERROR, f"{message} Free some space, and repeat this.")
    if as_json:
        print_json({"recovered": found})
    elif not found:
        say("The database is sound, and none is set aside. There is nothing to recover.")
    else:
        for each in found:
            _report(each)


def sizes(home: str, *, running: bool) -> dict[str, object]:
    """Bytes on the disk by part. `at_least` names the parts that were too large to count."""
    parts: dict[str, list[str]] = {name: [] for name in _PARTS}
    with suppress(OSError):
        for name in os.listdir(home):
            parts[_part_of(name)].append(os.path.join(home, name))
    measured = {part: _measure(paths) for part, paths in parts.items()}
    found: dict[str, object] = {part: size for part, (size, _) in measured.items()}
    found["at_least"] = [part for part, (_, whole) in measured.items() if not whole]
    with suppress(OSError):
        found["free"] = shutil.disk_usage(home).free
    if running:
        with suppress(CockpitError):  # one of another version cannot say
            audit = connected(lambda client: client.call(GetAuditSize()), start=False, warns=False)
            found |= {"audit": audit.bytes, "decisions": audit.decisions}
    return found


def size_rows(found: dict[str, object]) -> dict[str, str]:
    def size(part: str) -> str:
        number, partly = found.get(part), found["at_least"]
        assert isinstance(number, int) and isinstance(partly, list)
        return f"over {figures.size(number)}" if part in partly else figures.size(number)

    database = size("database")
    if isinstance(count := found.get("decisions"), int):
        database += f", of which the audit is {size('audit')} ({plural(count, 'decision')})"
    parts = (*_PARTS[1:], "free")
    disk = (f"{size(part)} {_LABELS.get(part, part)}" for part in parts if found.get(part))
    return {"Database": database, "Disk": ", ".join(disk)}


def _has_damage(home: str) -> bool:
    try:
        return connected(lambda client: client.call(CheckStore()), warns=False)
    except CockpitError as error:
        # An engine that met the damage as it started has left word for the next one.
        if "engine recover" not in error.message or dial.is_running(home):
            raise
        return False


def _report(found: Salvaged) -> None:
    say(
        f"Recovered {plural(found.sessions, 'session')}, {plural(found.items, 'item')} and "
        f"{plural(found.decisions, 'decision')}."
    )
    if found.lost_items:
        lost, where = plural(found.lost_items, "item"), plural(found.with_gaps, "session")
        warn(f"Could not read {lost} of {where}. A notice in the transcript marks each gap.")
    if found.nameless:
        nameless = plural(found.nameless, "session")
        warn(f"Only the transcript is left of {nameless}: see `cockpit ls --all`, as `recovered`.")
    kept = ".recovered-".join(found.file.rsplit(".damaged-", 1))
    say(f"What left no trace cannot be counted. The damaged file is kept as {kept}.")


def _part_of(name: str) -> str:
    if name in ("cockpit.db", "cockpit.db-wal", "cockpit.db-shm"):
        return "database"
    if name.startswith("cockpit.db."):
        return "set_aside"
    if name == "search":
        return "search_index"
    if name in ("checkpoints", "worktrees"):
        return name
    return "logs" if ".log" in name else "other"


def _measure(paths: list[str]) -> tuple[int, bool]:
    """The bytes, and whether that is all of them."""
    total, deadline = 0, time.monotonic() + _WALK_SECONDS
    while paths and time.monotonic() < deadline:
        path = paths.pop()
        with suppress(OSError):
            total += os.lstat(path).st_blocks * 512
            if not os.path.islink(path):
                paths += (os.path.join(path, name) for name in os.listdir(path))
    return total, not paths
