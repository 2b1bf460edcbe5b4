"""The processes above a process, and whether the engine launched one of them."""

from contextlib import suppress

import psutil

from cockpit_core.client.home import AGENT_VARIABLE


def lineage(pid: int) -> list[psutil.Process]:
    """The process and its ancestors, as far as they can be seen."""
    found: list[psutil.Process] = []
    with suppress(psutil.Error):
        while pid > 0 and len(found) < 100:
            found.append(psutil.Process(pid))
            pid = found[-1].ppid()
    return found


def launch_id_above(pid: int) -> str | None:
    return launch_id_in(lineage(pid))


def launch_id_in(processes: list[psutil.Process]) -> str | None:
    """Ancestors count, because some agents give their MCP servers almost no environment."""
    for process in processes:
        with suppress(psutil.Error, OSError):
            if launch_id := process.environ().get(AGENT_VARIABLE):
                return launch_id
    return None
