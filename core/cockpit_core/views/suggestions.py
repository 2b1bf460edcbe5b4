"""What is said of suggested rules, and of where a saved rule holds."""

from cockpit_core.model.requests import RuleEntry
from cockpit_core.model.suggestions import Suggestion, Trial
from cockpit_core.model.text import exact_line
from cockpit_core.views.figures import plural, short_path

CAUTION = (
    "A suggested rule holds in one project. It never passes a risky request, or one that names a"
    " path outside the session's directory."
)


def headline(trial: Trial) -> str:
    count, approvals = len(trial.suggestions), plural(trial.approved, "approval")
    if not trial.approved:
        return "There is nothing to learn from yet: no request has been approved by hand."
    if not count:
        return f"No safe rule would have answered three or more of your {approvals}."
    these = "This rule" if count == 1 else f"These {count} rules"
    return (
        f"{these} would have answered {trial.answered:,} of your {approvals},"
        " and none that you rejected."
    )


def remarks(trial: Trial) -> list[str]:
    kinds = {each.rule.partition("(")[0] for each in trial.suggestions}
    counted = {
        "that a main agent or a script gave, among those answered": trial.answered_for_others,
        "that your rules now decide already": trial.ruled,
        "that could not be tried, because their session or subagent is gone": trial.untried,
    }
    said = [f"Approvals {words}: {number:,}." for words, number in counted.items() if number]
    if kinds:
        said.append(CAUTION)
    if {"edit", "shell"} <= kinds:
        said.append("An agent that may both edit code and run the tests can run any code.")
    return said


def holders(suggestion: Suggestion) -> str:
    return exact_line(f"{', '.join(suggestion.subagents)} in {short_path(suggestion.project)}")


def scope(entry: RuleEntry, everyone: str) -> str:
    place = f" in {short_path(entry.project)}" if entry.project else ""
    host = f" on {entry.host}" if entry.host else ""
    caution = " (cautious)" if entry.cautious else ""
    return exact_line(f"{entry.subagent or everyone}{place}{host}{caution}")
