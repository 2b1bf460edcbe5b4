"""The time that one verdict takes under 1,000 rules, and under 10,000."""

import itertools
import statistics
import time
from pathlib import Path

from benchmarks.figure import Figure
from cockpit_core.model.calls import ToolCall
from cockpit_core.policy.verdict import Policy, judge

# Half allow and half deny. Within a set they share programs and folders, which defeats an index.
MIXED = [
    "shell(git task{} *)",
    "shell(npm run job{} *)",
    "edit(src/part{}/**)",
    "read(*.key{})",
    "mcp(server{}/*)",
]
COMMAND = "bash -lc 'git diff --stat HEAD~1 && npm run lint -- --fix | tail -n 20'"
CASES = {
    "a pipeline": (MIXED, ToolCall(kind="execute", command=COMMAND)),
    "an edit": (MIXED, ToolCall(kind="edit", paths=("src/api/handlers.py",))),
    "a pipeline, all shell rules": (MIXED[:2], ToolCall(kind="execute", command=COMMAND)),
    "a variable, all shell rules": (MIXED[:1], ToolCall(kind="execute", command="git add $FILE")),
    "an edit, all edit rules": (MIXED[2:3], ToolCall(kind="edit", paths=("src/api/handlers.py",))),
}


def measure(scratch: Path):
    for number in range(0, 1000, 10):
        (scratch / "src" / f"part{number}").mkdir(parents=True)
    for count, (name, (forms, call)) in itertools.product((1000, 10_000), CASES.items()):
        rules = [forms[number % len(forms)].format(number) for number in range(count)]
        policy = Policy("ask", tuple(rules[: count // 2]), tuple(rules[count // 2 :]))
        times = []
        for _ in range(200):
            start = time.process_time()
            verdict = judge(call, str(scratch), policy)
            times.append((time.process_time() - start) * 1000)
        assert verdict.effect == "ask", "every rule must have had its chance"
        median = statistics.median(times)
        yield Figure(f"Verdict with {count:,} rules: {name}", median, "ms", at_most=count / 1000)
        if name == "a pipeline":
            yield Figure("First verdict after the rules change", times[0], "ms")
