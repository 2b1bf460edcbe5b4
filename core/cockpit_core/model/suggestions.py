"""Rules proposed from the audit, and how they did when they were tried on it."""

from msgspec import Struct

from cockpit_core.model.requests import RuleEntry


class Suggestion(Struct, frozen=True):
    rule: str
    project: str
    subagents: tuple[str, ...]  # those whose requests it would have answered
    answers: int  # approvals that it would have answered, alone or with the other rules
    examples: tuple[str, ...]  # the most frequent of them

    @property
    def entries(self) -> tuple[RuleEntry, ...]:
        return tuple(
            RuleEntry("allow", self.rule, "saved", name, project=self.project, cautious=True)
            for name in self.subagents
        )


class Trial(Struct, frozen=True, kw_only=True):
    """No suggestion would have answered any of the `rejected`."""

    suggestions: tuple[Suggestion, ...] = ()  # the most useful first
    approved: int = 0
    answered: int = 0  # of those, by the suggestions
    answered_for_others: int = 0  # of those, the ones that a main agent or a script had approved
    ruled: int = 0  # approvals that today's rules decide already
    untried: int = 0  # approvals of which too little is on record, or whose subagent is gone
    rejected: int = 0
