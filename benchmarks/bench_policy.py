"""The time that one verdict takes under 1,000 rules."""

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
    for name, (forms, call) in CASES.items():
        rules = [forms[number % len(forms)].format(number) for number in range(1000)]
        policy = Policy("ask", tuple(rules[:500]), tuple(rules[500:]))
        times = []
        for _ in range(200):
            start = time.process_time()
            verdict = judge(call, str(scratch), policy)
            times.append((time.process_time() - start) * 1000)
        assert verdict.effect == "ask", "every rule must have had its chance"
        yield Figure(f"Verdict with 1,000 rules: {name}", statistics.median(times), "ms", at_most=1)
        if name == "a pipeline":
            yield Figure("First verdict after the rules change", times[0], "ms")
