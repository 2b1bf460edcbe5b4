"""Choose rules from past decisions, and try them on those decisions before anyone sees them."""

import os.path
from collections import Counter, defaultdict
from collections.abc import Callable, Iterable
from dataclasses import replace

from cockpit_core.model.requests import Asked, Decision
from cockpit_core.model.suggestions import Suggestion, Trial
from cockpit_core.policy.acts import Act
from cockpit_core.policy.allowing import cover
from cockpit_core.policy.proposals import LEAST, pieces_of, propose
from cockpit_core.policy.reach import stays_inside
from cockpit_core.policy.rulebook import rulebook
from cockpit_core.policy.rules import RuleError
from cockpit_core.policy.verdict import Policy, judge
from cockpit_core.policy.widening import risks_covered
from cockpit_core.views.calls import subject

# The rules that hold today for a subagent in a project; None if the subagent is gone.
Policies = Callable[[str, str], Policy | None]

_MOST = 20  # for one project
_EXAMPLES = 3


class _Case:
    def __init__(self, decision: Decision, asked: Asked, policy: Policy) -> None:
        self.decision, self.asked, self.policy = decision, asked, policy
        self.act = Act.of(asked.call, asked.cwd)
        self.root = os.path.realpath(asked.cwd)

    def rules_used(self, rules: Iterable[str]) -> tuple[str, ...]:
        """Those that cover all of it, today's included. Empty if they leave a part."""
        texts = (*self.policy.allow, *self.policy.cautious, *rules)
        return cover(self.act, rulebook(texts, self.root, denying=False), os.path.realpath).rules

    def effect(self, rules: Iterable[str] = ()) -> str:
        policy = replace(self.policy, cautious=(*self.policy.cautious, *rules))
        return judge(self.asked.call, self.asked.cwd, policy).effect


def try_rules(decisions: Iterable[Decision], policies: Policies) -> Trial:
    """`decisions` are those that no rule made. A rejection holds against every subagent."""
    counts: Counter[str] = Counter()
    approved: dict[str, list[_Case]] = defaultdict(list)  # by project
    rejected: dict[str, list[_Case]] = defaultdict(list)  # "" if its project is not known
    for decision in decisions:
        refused, asked = decision.resolution == "reject", decision.asked
        counts["rejected" if refused else "approved"] += 1
        policy = asked and policies(decision.subagent, asked.project)
        if refused and asked:
            rejected[asked.project].append(_Case(decision, asked, policy or Policy()))
        elif not (asked and policy):
            counts["untried"] += not refused
        elif (case := _Case(decision, asked, policy)).effect() != "ask":
            counts["ruled"] += 1
        elif not asked.by_hand and stays_inside(case.act, case.root, os.path.realpath):
            approved[asked.project].append(case)
    suggestions: list[Suggestion] = []
    for project, cases in approved.items():
        found, answered = _for_project(project, cases, rejected[project] + rejected[""])
        suggestions += found
        counts["answered"] += len(answered)
        counts["answered_for_others"] += sum(
            case.decision.decider in ("caller", "script") for case in answered
        )
    suggestions.sort(key=lambda each: (-each.answers, each.project, each.rule))
    return Trial(suggestions=tuple(suggestions), **counts)


def _for_project(
    project: str, approved: list[_Case], rejected: list[_Case]
) -> tuple[list[Suggestion], list[_Case]]:
    rules: list[str] = []
    policies = {case.policy for case in approved}

    def accept(rule: str) -> bool:
        try:
            if risks_covered(rule, project):
                return False
        except RuleError:
            return False
        if any(_would_pass(case, rule, rules, policies) for case in rejected):
            return False
        rules.append(rule)
        return True

    pieces = (p for case in approved for p in dict.fromkeys(pieces_of(case.act, case.root)))
    propose(pieces, accept)
    # A rule may lose its use when another goes, as with the two halves of `a && b`.
    answered = [case for case in approved if case.effect(rules) == "allow"]
    while True:
        uses = {rule: list[_Case]() for rule in rules}
        for case in answered:
            for rule in uses.keys() & case.rules_used(rules):
                if not case.rules_used(other for other in rules if other != rule):
                    uses[rule].append(case)
        ranked = sorted(rules, key=lambda rule: -len(uses[rule]))
        kept = [rule for rule in ranked[:_MOST] if len(uses[rule]) >= LEAST]
        if len(kept) == len(rules):
            return [_suggestion(rule, project, uses[rule]) for rule in rules], answered
        rules = kept
        answered = [case for case in answered if case.rules_used(rules)]


def _would_pass(rejected: _Case, rule: str, chosen: list[str], policies: set[Policy]) -> bool:
    """Whether the rule has a part in covering it, for any subagent that might get the rule.

    That a cautious rule would have stopped at its risk is no excuse.
    """
    alone = rulebook((rule,), rejected.root, denying=False)
    if cover(rejected.act, alone, os.path.realpath).rules:
        return True
    if rejected.act.kind != rule.partition("(")[0]:
        return False
    known = [text for policy in policies for text in (*policy.allow, *policy.cautious)]
    return rule in rejected.rules_used([*known, *chosen, rule])


def _suggestion(rule: str, project: str, cases: list[_Case]) -> Suggestion:
    seen = Counter(
        case.asked.call.url or subject(case.asked.call, case.asked.cwd) for case in cases
    )
    examples = tuple(text for text, _ in seen.most_common(_EXAMPLES))
    subagents = tuple(sorted({case.decision.subagent for case in cases}))
    return Suggestion(rule, project, subagents, len(cases), examples)
