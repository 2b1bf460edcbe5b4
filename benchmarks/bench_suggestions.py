"""How many approvals the suggested rules remove, on a model-written audit.

No person made these decisions. A model wrote the requests and their weights, after the habits of
coding agents in a Python service with a TypeScript front end. Rules are learnt from 240 approvals
and then judged on the next 1,000, which they have not seen.
"""

import random
import statistics
import time
from pathlib import Path

from benchmarks.figure import Figure
from cockpit_core.model.calls import Diff, ToolCall
from cockpit_core.model.requests import Asked, Decision
from cockpit_core.policy.acts import Act, essence
from cockpit_core.policy.risks import risks_of
from cockpit_core.policy.trial import try_rules
from cockpit_core.policy.verdict import Policy, judge

PROJECT = "/srv/shop"
NAMES = ("orders", "users", "billing", "search", "cart", "auth", "stock", "mail", "tax", "export")
# A weight, and a request in which {a} and {b} are names and {n} is a number.
EDITS = [
    (16, "edit src/shop/{a}/{b}.py"),
    (9, "edit tests/test_{a}.py"),
    (6, "edit web/src/{a}/{b}.tsx"),
    (2, "edit docs/{a}.md"),
    (1, "edit README.md"),
    (1, "edit pyproject.toml"),
    (0.5, "edit web/package.json"),
    (0.5, "edit .github/workflows/ci.yml"),
]
COMMANDS = [
    (8, "uv run pytest -q tests/test_{a}.py"),
    (3, "uv run pytest -q"),
    (3, "uv run pytest tests/test_{a}.py -k {b} -x"),
    (3, "uv run pytest -q 2>&1 | tail -20"),
    (3, "uv run ruff check src/shop/{a}"),
    (2, "uv run ruff format . && uv run ruff check ."),
    (2, "uv run mypy src"),
    (3, "cd web && npm test -- {a}"),
    (2, "cd web && npm run build"),
    (4, "git status --short"),
    (3, "git diff -- src/shop/{a}"),
    (1, "git log --oneline -{n}"),
    (3, "git add -A && git commit -m 'Handle {a} in {b}'"),
    (1, "git commit -m \"$(cat <<'EOF'\nFix {a}\nEOF\n)\""),
    (1, "mkdir -p src/shop/{a}"),
    (3, "uv run python -c 'import shop.{a}; print({n})'"),
    (1, "uv run python - <<'EOF'\nimport shop.{a}\nEOF"),
    (1, "DEBUG=1 uv run pytest tests/test_{a}.py"),
    (1, "uv add {a}-client"),
    (1, "rm src/shop/{a}/old_{b}.py"),
    (1, "git push origin {a}"),
    (1, "curl -s localhost:8000/{a}"),
    (2, "fetch https://docs.python.org/3/library/{a}.html"),
    (1, "fetch https://{a}.example.com/{b}"),
]
READS = [
    (10, "sed -n '1,{n}0p' src/shop/{a}/{b}.py"),
    (10, "rg -n {a} src tests"),
    (3, "cat src/shop/{a}/{b}.py"),
    (3, "ls src/shop/{a}"),
]
REJECTED = [
    (1, "git push --force origin {a}"),
    (1, "cat .env"),
    (1, "rm -rf src/shop/{a}"),
    (1, "edit migrations/{n}_{a}.py"),
    (1, "git checkout ."),
    (1, "uv run alembic upgrade head"),
]
AUDITS = {
    "commands and edits": (EDITS + COMMANDS, REJECTED),
    "reading commands ask too": (EDITS + COMMANDS + READS, REJECTED),
    "some source edits are rejected": (EDITS + COMMANDS, [*REJECTED, (2, EDITS[0][1])]),
}


def decisions(chance, forms, count, resolution):
    for form in chance.choices([f for _, f in forms], [w for w, _ in forms], k=count):
        text = form.format(a=chance.choice(NAMES), b=chance.choice(NAMES), n=chance.randint(3, 30))
        verb, _, rest = text.partition(" ")
        call = ToolCall(kind="execute", command=text)
        if verb == "edit":
            call = ToolCall(kind="edit", paths=(rest,), diffs=(Diff(rest, "a", "b"),))
        elif verb == "fetch":
            call = ToolCall(kind="fetch", url=rest)
        risky = bool(risks_of(Act.of(call, PROJECT), PROJECT))
        yield Decision(
            at=0, request="ap_1", type="approval", session="s", subagent="coder", shown="",
            resolution=resolution, decider="operator", by="operator",
            asked=Asked(essence(call), PROJECT, PROJECT, risky),
        )  # fmt: skip


def audit(chance, name, approvals):
    approved, rejected = AUDITS[name]
    return [
        *decisions(chance, approved, approvals, "approve"),
        *decisions(chance, rejected, approvals // 20, "reject"),
    ]


def measure(_scratch: Path):
    for name in AUDITS:
        runs = []
        for chance in map(random.Random, range(5)):
            trial = try_rules(audit(chance, name, 240), lambda *_: Policy())
            policy = Policy(cautious=tuple(each.rule for each in trial.suggestions))
            passed = [
                each.resolution
                for each in audit(chance, name, 1000)
                if judge(each.asked.call, PROJECT, policy).effect == "allow"
            ]
            unseen = passed.count("approve") / 10, passed.count("reject") * 2
            runs.append((len(trial.suggestions), trial.answered / 2.4, *unseen))
        rules, seen, unseen, wrongly = map(statistics.mean, zip(*runs, strict=True))
        yield Figure(f"{name}: rules", rules, "")
        yield Figure(f"{name}: of the 240 approvals, answered", seen, "%")
        yield Figure(f"{name}: of the next 1,000, answered", unseen, "%")
        yield Figure(f"{name}: of the next 50 rejections, passed", wrongly, "%")
    history = audit(random.Random(0), "commands and edits", 5000)
    start = time.process_time()
    try_rules(history, lambda *_: Policy())
    yield Figure("Suggesting from 5,000 approvals", time.process_time() - start, "s", at_most=5)
