"""Codex's rule files. What they allow runs unasked and outside its sandbox, in every mode."""

import ast
import itertools
import json
import math
import shlex
from pathlib import Path

from cockpit_core.agents.port import Brief
from cockpit_core.config.text_files import read_text, tilde
from cockpit_core.model.calls import ToolCall
from cockpit_core.model.errors import CockpitError, Code
from cockpit_core.policy.verdict import Policy, judge

_MOST_SPELLINGS = 200


def require_no_bypass(codex_home: Path, brief: Brief) -> None:
    """Refuse to start where an allow rule of the user's covers what the policy refuses."""
    subagent = brief.subagent
    if not (subagent.deny or subagent.approvals == "read-only"):
        return
    for path in sorted(codex_home.glob("rules/*.rules")):
        for prefix in _parsed(read_text(path)).get("allow", ()):
            if rule := _refusing_rule(prefix, brief):
                what = f"`{shlex.join(prefix)}`" if prefix else "commands that it computes"
                fix = "" if subagent.isolate else f", or set `isolate = true` for {subagent.name}"
                raise CockpitError(
                    Code.CONFIG_INVALID,
                    f"{tilde(path)} lets Codex run {what} without asking, so {rule} would not "
                    f"hold. Remove that rule{fix}.",
                )


def without_allows(text: str) -> str:
    rules = _parsed(text)
    if () in rules.get("allow", ()):  # it computes rules, and one of those may forbid
        return text
    return "".join(
        f"prefix_rule(pattern={json.dumps(prefix, ensure_ascii=False)}, decision={decision!r})\n"
        for decision in ("forbidden", "prompt")
        for prefix in rules.get(decision, ())
    )


def parse_rules(text: str) -> dict[str, list[tuple[str, ...]]]:
    """The command prefixes by decision. Rules are Starlark, which Python's parser reads."""
    rules: dict[str, list[tuple[str, ...]]] = {}
    for statement in ast.parse(text).body:
        try:
            decision, prefixes = _rule(statement)
        except (ValueError, TypeError, KeyError):
            if "forbidden" in ast.unparse(statement):
                cause = f"line {statement.lineno} is not a prefix_rule of plain values"
                raise ValueError(cause) from None
            decision, prefixes = "allow", [()]  # it may compute one
        rules.setdefault(decision, []).extend(prefixes)
    return rules


def _rule(statement: ast.stmt) -> tuple[str, list[tuple[str, ...]]]:
    match statement:
        case ast.Expr(ast.Call(ast.Name("prefix_rule"), args, keywords)):
            given = dict(zip(("pattern", "decision"), args, strict=False))
            given |= {str(keyword.arg): keyword.value for keyword in keywords}
        case _:
            raise ValueError
    values = {name: ast.literal_eval(node) for name, node in given.items()}
    choices = [[word] if isinstance(word, str) else [*map(str, word)] for word in values["pattern"]]
    while math.prod(map(len, choices)) > _MOST_SPELLINGS:  # a shorter prefix covers them all
        choices.pop()
    decision = values.get("decision")
    known = decision if decision in ("forbidden", "prompt") else "allow"
    return known, list(itertools.product(*choices))


def _parsed(text: str) -> dict[str, list[tuple[str, ...]]]:
    try:
        return parse_rules(text)
    except (SyntaxError, ValueError):
        return {"allow": [()]}


def _refusing_rule(prefix: tuple[str, ...], brief: Brief) -> str:
    subagent = brief.subagent
    if subagent.approvals == "read-only" and not prefix:
        return "read-only"
    for rule in subagent.deny:  # `git` covers `git push`
        kind, _, body = rule.removesuffix(")").partition("(")
        if kind == "shell" and tuple(body.split()[: len(prefix)]) == prefix:
            return rule
    # Under "auto" a deny rule that only might apply would count too.
    policy = Policy("read-only" if subagent.approvals == "read-only" else "ask", deny=subagent.deny)
    verdict = judge(ToolCall(kind="execute", command=shlex.join(prefix)), brief.cwd, policy)
    return verdict.rule if verdict.effect == "deny" else ""
