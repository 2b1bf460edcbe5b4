"""What was checked and who reviewed a session's files, for every face."""

from typing import NamedTuple

from cockpit_core.model.checks import CheckResult, Review, Status, Verdicts
from cockpit_core.model.text import exact_line, one_line
from cockpit_core.views.items import Tone

TONES: dict[Status, Tone] = {"passed": "good", "failed": "error", "stale": "warning"}


class Line(NamedTuple):
    text: str
    status: Status


def lines(verdicts: Verdicts) -> list[Line]:
    """A sentence on the check, and one on each review. None if the session has neither."""
    check = [Line(_checked(verdicts.check), verdicts.check.status)] if verdicts.check else []
    waits = bool(verdicts.check and verdicts.check.status == "failed")
    return [*check, *(Line(_reviewed(each, waits), each.status) for each in verdicts.reviews)]


def obstacle(verdicts: Verdicts) -> str:
    """Why the work should not land, or "" if nothing failed and nothing is stale."""
    return " ".join(line.text for line in lines(verdicts) if line.status != "passed")


def word(verdicts: Verdicts) -> str:
    """The shortest true summary, such as "check passed" or "review failed"; "" with neither."""
    if not verdicts:
        return ""
    status, check = verdicts.status, verdicts.check
    if status == "passed" and check and verdicts.reviews:
        return "all passed"
    return f"{'check' if check and check.status == status else 'review'} {status}"


def _checked(check: CheckResult) -> str:
    named = f"The check `{exact_line(check.command)}`"
    if check.problem:
        return (
            f"{named} {'failed' if check.status == 'failed' else 'is stale'}: it {check.problem}."
        )
    if check.status == "stale":
        why = "the files have changed since it ran" if check.ending else "it has not run"
        return f"{named} is stale: {why}."
    if check.status == "failed":
        return f"{named} failed: it {one_line(check.ending, 400).rstrip('.')}."
    return f"{named} passed{_on(check.tree)}."


def _reviewed(review: Review, check_failed: bool) -> str:
    named = f"The review by {exact_line(review.subagent)}"
    if review.status == "stale":
        if review.session or review.problem:
            return f"{named} is stale: the files have changed since."
        return f"{named} has not been made{', because the check failed' if check_failed else ''}."
    if review.problem:
        return f"{named} failed: {one_line(review.problem, 400).rstrip('.')}."
    return f"{named} {review.status}{_on(review.tree)}."


def _on(tree: str) -> str:
    return f" on these exact files (tree {tree[:10]})" if tree else ""
