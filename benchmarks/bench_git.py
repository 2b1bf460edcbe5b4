"""What git costs a turn, and whether slow git holds anything else up."""

import json
import os
import statistics
import subprocess
import time
from concurrent.futures import ThreadPoolExecutor

from benchmarks.figure import Figure
from cockpit_core.model import commands
from tests.support.lab import Lab, script, until
from tests.support.scripted import write_program

FILES = 100_000
ROUNDS = 9


def timed(action, *arguments, **options):
    started = time.perf_counter()
    action(*arguments, **options)
    return time.perf_counter() - started


def large_repository(lab, folder):
    lab.repository(folder)
    commit = "commit refs/heads/main\ncommitter A <a@example.com> 0 +0000\ndata 0\n"
    files = (
        f"M 100644 inline d{n // 2000}/e{n // 20}/f{n}.txt\ndata 7\n{n:06}\n" for n in range(FILES)
    )
    stream = commit + "from refs/heads/main^0\n" + "".join(files)
    importing = ["git", "fast-import", "--quiet"]
    subprocess.run(importing, cwd=folder, env=lab.env, input=stream, text=True, check=True)
    subprocess.run(["git", "reset", "-q", "--hard"], cwd=folder, env=lab.env, check=True)
    time.sleep(1.1)  # git reads every file that is as new as its index
    lab.git("status", cwd=folder)
    return folder


def size_of(folder):
    return sum(path.stat().st_size for path in folder.rglob("*") if path.is_file())


def turn_cost(lab, engine, scratch):
    folder = large_repository(lab, scratch / "large")
    (scratch / "plain").mkdir()
    plain, large = (
        f"#{engine.call(commands.Open('coder', str(cwd))).key}"
        for cwd in (scratch / "plain", folder)
    )
    first = timed(engine.call, commands.Prompt(large, "say hello"))
    yield Figure(f"The first turn in a repository of {FILES:,} files", first, "s")
    turns = {
        "changes nothing": lambda n: "say hello",
        "edits a file": lambda n: script({"write": "edited.txt", "text": str(n), "ask": False}),
    }
    statuses = []
    for label, text in turns.items():
        ratios = []
        for n in range(ROUNDS):  # side by side, so that a change in load touches all three alike
            statuses.append(timed(lab.git, "status", cwd=folder))
            there, outside = (
                timed(engine.call, commands.Prompt(each, text(n))) for each in (large, plain)
            )
            ratios.append((there - outside) / statuses[-1])
        name = f"What checkpoints add to a turn there that {label}, p50"
        yield Figure(name, statistics.median(ratios), "times `git status`", at_most=2)
    yield Figure("`git status` there, p50", statistics.median(statuses) * 1000, "ms")


def disk_cost(lab, engine, scratch):
    folder = lab.repository(scratch / "heavy")
    (folder / "data.bin").write_bytes(os.urandom(20 * 10**6))
    before = size_of(lab.home / "checkpoints")
    for _ in range(3):
        engine.call(commands.Open("coder", str(folder), text="say hello"))
    kept = size_of(lab.home / "checkpoints") - before
    yield Figure("Kept for three idle turns beside a 20 MB file", kept / 1024, "KiB", at_most=1024)


def beside_slow_opens(lab, scratch):
    slow, other = lab.repository(scratch / "slow"), lab.repository(scratch / "other")
    write_program(slow / ".git/hooks/post-checkout", f"touch '{scratch}/hooked'; sleep 2")

    def both():
        key = json.loads(lab.run("run", "coder", "say hello", "--json", cwd=other).stdout)[
            "session"
        ]
        prompt = timed(lab.run, "prompt", key, "say hello")
        lab.run("prompt", key, "--no-wait", "gate never")
        return prompt, timed(lab.run, "cancel", key, "--force")

    alone = both()
    pool, opening = ThreadPoolExecutor(10), ("run", "coder", "-w", "say hello")
    opens = [pool.submit(lab.run, *opening, cwd=slow, timeout=120) for _ in range(10)]
    until((scratch / "hooked").exists)
    time.sleep(4)  # until all ten commands have reached the engine
    beside = both()
    assert not all(each.done() for each in opens)
    for label, one, two in zip(("A prompt", "A forced cancel"), alone, beside, strict=True):
        name = f"{label} beside ten slow worktree opens, more than alone"
        yield Figure(name, max(two - one, 0), "s", at_most=1)
    assert all(each.result().returncode == 0 for each in opens)


def measure(scratch):
    (scratch / "lab").mkdir()
    with Lab(scratch / "lab") as lab:
        lab.scripted("coder")
        engine = lab.client()
        yield from beside_slow_opens(lab, scratch)
        yield from disk_cost(lab, engine, scratch)
        yield from turn_cost(lab, engine, scratch)
