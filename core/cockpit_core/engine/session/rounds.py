"""What a session still has to do between its turns, and the result that is held until then."""

from typing import Literal

from msgspec.structs import replace

from cockpit_core.model.checks import CheckResult, Progress, Review, Verdicts
from cockpit_core.model.record import SessionRecord
from cockpit_core.model.tasks import Due, Task, Terms

_CHANGING = "?"  # in place of a tree's id, while a turn may be changing the files


class Rounds:
    """A prompt may take several turns: a failed check, a usage limit or a hand-over each lead to
    another. They share one result, which is that of the last. All of this is in the record, so
    the next engine goes on from it.
    """

    __slots__ = ("_record",)

    def __init__(self, record: SessionRecord) -> None:
        self._record = record

    @property
    def standing(self) -> Verdicts:
        """The check and the reviews, for the files as the engine last saw them."""
        record = self._record
        return record.verdicts.on(record.tree) if record.verdicts else record.verdicts

    @property
    def progress(self) -> Progress | None:
        record = self._record
        if record.verdicts and (record.checking or record.held):
            return Progress(record.checking or "turn", record.round, record.rounds)
        return None

    # What it is asked for

    def agree(self, terms: Terms, leave: str) -> None:
        self._record.terms = terms.over(self._record.terms)
        if terms.check is not None:
            self._record.check_leave = leave

    def check_decided(self, leave: str) -> None:
        """With no leave, the config's check holds again."""
        self._record.check_leave = leave
        if not leave:
            self._record.terms = replace(self._record.terms, check=None)

    def make_task(self, task: Task) -> None:
        self._record.task = task

    def expect(self, check: str, reviewers: tuple[str, ...], rounds: int) -> None:
        """What has no result yet is stale, so that unchecked work never passes for checked."""
        found = self._record.verdicts
        known = {each.subagent: each for each in found.reviews}
        same = found.check if found.check and found.check.command == check else None
        self._record.rounds = rounds
        self._record.verdicts = Verdicts(
            check=same or CheckResult(status="stale", command=check) if check else None,
            reviews=tuple(known.get(n) or Review(status="stale", subagent=n) for n in reviewers),
        )

    # What is found

    def saw(self, tree: str) -> None:
        self._record.tree = tree

    def check_again(self) -> None:
        self.forget(reviews=False)
        self._record.checking = "check"

    def forget(self, *, reviews: bool) -> None:
        check, found = self._record.verdicts.check, self._record.verdicts.reviews
        stale = tuple(Review(status="stale", subagent=each.subagent) for each in found)
        self._record.verdicts = Verdicts(
            check=check and CheckResult(status="stale", command=check.command),
            reviews=stale if reviews else found,
        )

    def set_checking(self, step: Literal["", "check", "review"]) -> None:
        self._record.checking = step

    def checked(self, result: CheckResult) -> None:
        self._record.verdicts = replace(self._record.verdicts, check=result)

    def reviewed(self, review: Review) -> None:
        found = self._record.verdicts
        reviews = (review if each.subagent == review.subagent else each for each in found.reviews)
        self._record.verdicts = replace(found, reviews=tuple(reviews))

    # From one turn to the next

    def turn_began(self) -> None:
        record = self._record
        record.checking, record.tree = "", _CHANGING if record.verdicts else ""
        if not record.held:
            record.round, record.limited = 1, []

    def hold(self, *turn_ids: int) -> None:
        self._record.held = sorted({*self._record.held, *turn_ids})

    def release(self) -> list[int]:
        """Returns the turns whose result was held."""
        record = self._record
        held, record.held, record.checking, record.due = record.held, [], "", None
        return held

    def next_round(self, due: Due) -> None:
        self._record.round += 1
        self.set_due(due)

    def reached_limit(self) -> None:
        self._record.limited = [*self._record.limited, self._record.subagent]

    def set_due(self, due: Due | None) -> None:
        self._record.checking, self._record.due = "", due
