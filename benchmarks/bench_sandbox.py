"""What the sandbox adds to a launch, in a home and a repository of an ordinary size."""

import statistics
import time

import psutil

from benchmarks.figure import Figure
from cockpit_core.client.home import AGENT_VARIABLE
from cockpit_core.model import commands
from tests.support.lab import Lab

ROUNDS = 15
KINDS = {
    "plain": {"sandbox": False},
    "sandbox": {"sandbox": True},
    "with `network`": {"network": ["pypi.org"]},
}


def is_launched(process):
    try:
        return AGENT_VARIABLE in process.environ()
    except psutil.NoSuchProcess:  # one of the engine's own gits
        return False


def memory(lab):
    """MiB of proportional set size, of all that belongs to a launch."""
    ours = filter(is_launched, lab.processes())
    family = {each for p in ours for each in (p, *p.children(recursive=True))}
    return sum(psutil.Process.memory_full_info(each).pss for each in family) / 2**20


def measure(scratch):
    with Lab(scratch) as lab:
        lab.repository()
        for number in range(20):
            (lab.user_home / f"folder{number}").mkdir()
            (lab.user_home / f".hidden{number}").mkdir()
        client, sessions = lab.client(), {}
        for number, (kind, keys) in enumerate(KINDS.items()):
            name, state = f"agent{number}", [str(lab.root / "agents" / f"agent{number}")]
            lab.scripted(name, adapter="claude", approvals="auto", writable=state, **keys)
            opened = client.call(commands.Open(name, str(lab.project), worktree=True))
            sessions[kind] = name, client.call(commands.GetStatus(f"#{opened.key}")).summary
            client.call(commands.Close())
        seconds, sizes = ({kind: [] for kind in KINDS} for _ in range(2))
        for _ in range(ROUNDS):
            for kind, (name, summary) in sessions.items():
                client.call(commands.Close(summary.id))
                started = time.perf_counter()
                client.call(commands.Open(name, summary.cwd, session=summary.id))
                seconds[kind].append(time.perf_counter() - started)
                sizes[kind].append(memory(lab))
                client.call(commands.Close(summary.id))
        for kind, most in (("sandbox", (50, 5)), ("with `network`", (None, None))):
            added = [
                statistics.median(found[kind]) - statistics.median(found["plain"])
                for found in (seconds, sizes)
            ]
            yield Figure(f"Added to a launch in a worktree, {kind}", added[0] * 1000, "ms", most[0])
            yield Figure(f"Added to its memory, {kind}", added[1], "MiB", most[1])
