"""A hundred queued tasks, through engine kills. It prints its figures."""

import os
import random
import signal
import time
from pathlib import Path

import psutil

from tests.support.lab import alive, until
from tests.tasks.conftest import Shop

TASKS, PARALLEL = 100, 8
WORK = [{"say": "Working."}, {"sleep": 0.5}, {"run": "basename $PWD >done.txt", "ask": False}]


def test_each_of_a_hundred_tasks_is_done_exactly_once(lab):
    shop, chance, began = Shop(lab), random.Random(18), time.monotonic()
    coder = shop.agent("coder", ["", *WORK])
    listing = "".join(f"- task {number}\n" for number in range(TASKS))
    check = f"echo $PWD >>{lab.root}/checked; sleep 0.5; test -s done.txt"
    shop.run("queue", "coder", "-", "-p", str(PARALLEL), "--check", check, input=listing)
    kills = most = memory = 0
    while any(row["busy"] for row in shop.rows()):
        time.sleep(chance.uniform(0.2, 3))  # the moment of the kill is what is left to chance
        engine = lab.engine_pid()
        most = max(most, len(coder.running()))
        memory = max(memory, psutil.Process(engine).memory_info().rss >> 20)
        os.kill(engine, signal.SIGKILL)
        until(lambda engine=engine: not alive(engine))
        kills += 1
    rows = shop.settled()
    assert [(row["last_turn"]["outcome"], row["check"]["status"]) for row in rows] == [
        ("done", "passed")
    ] * TASKS
    assert [Path(row["cwd"], "done.txt").read_text().strip() for row in rows] == [
        Path(row["cwd"]).name for row in rows
    ]
    assert (
        len(os.listdir(lab.home / "worktrees"))
        == len(lab.git("branch", "--list", "cockpit/*").splitlines())
        == TASKS
    )
    assert sorted(coder.prompts()) == sorted(f"task {number}" for number in range(TASKS))
    assert sorted((lab.root / "checked").read_text().split()) == sorted(row["cwd"] for row in rows)
    assert most <= PARALLEL
    results = [shop.json("wait")["session"] for _ in range(TASKS + 1)]
    assert sorted(results) == ["", *sorted(row["id"] for row in rows)]
    until(lambda: not coder.running())
    took = time.monotonic() - began
    print(f"\n{TASKS} tasks, {kills} kills, {took:.0f} s, {memory} MiB")
