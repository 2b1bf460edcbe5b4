"""What the config costs each request, a reload and an import, and an edit of a large host file."""

import json
import time
from pathlib import Path

import tomli_w

from benchmarks.figure import Figure
from cockpit_core.config.editing import Revision
from cockpit_core.config.importing.plan import apply_import, plan_import
from cockpit_core.config.importing.search import search_paths
from cockpit_core.config.source import ConfigSource

ROLES = 200
RULES = 1000


def cpu_seconds(work, times=1):
    started = time.process_time()
    for _ in range(times):
        work()
    return (time.process_time() - started) / times


def measure(scratch: Path):
    home, roles, host = scratch / "home", scratch / "roles", scratch / "host.json"
    home.mkdir()
    roles.mkdir()
    rules = [f"shell(tool{number} *)" for number in range(RULES)]
    (home / "config.toml").write_text(tomli_w.dumps({"deny": rules}))
    for number in range(ROLES):
        front = f"name: role-{number}\ndescription: Role {number}.\ntools: Read, Bash"
        (roles / f"{number}.md").write_text(f"---\n{front}\n---\n" + f"Do task {number}.\n" * 300)

    def import_all():
        apply_import(home, plan_import(home, search_paths([roles])).additions)

    yield Figure(f"Import {ROLES} role files (CPU)", cpu_seconds(import_all) * 1e3, "ms")
    size = f"{ROLES} role files and {RULES:,} rules"
    source = ConfigSource(home)
    yield Figure(f"Load a config with {size} (CPU)", cpu_seconds(source.current) * 1e3, "ms")
    time.sleep(2.1)  # until then a new file is compared by content, not by its time
    source.current()
    unchanged = cpu_seconds(source.current, 200) * 1e3
    yield Figure("See that it has not changed, as each request does (CPU)", unchanged, "ms")

    history = [{"display": "a prompt " * 20, "pasted": {}} for _ in range(100)]
    host.write_text(json.dumps({f"/project/{n}": history for n in range(200)}, indent=2))
    settings = {("mcpServers", "us", key): "x" for key in ("command", "type", "timeout")}
    megabytes = host.stat().st_size / 1e6
    edit = cpu_seconds(lambda: Revision(host, settings).apply()) * 1e3
    yield Figure(f"Add a server to a host's {megabytes:.0f} MB JSON file (CPU)", edit, "ms")
