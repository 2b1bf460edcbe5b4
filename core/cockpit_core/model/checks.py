"""What a session's check and its reviewers found, each tied to the exact files that it saw."""

from typing import Literal

from msgspec import Struct
from msgspec.structs import replace

# `stale`: there is no result for the files as they are, since they changed or it has not run.
Status = Literal["passed", "failed", "stale"]


class CheckResult(Struct, frozen=True, kw_only=True, omit_defaults=True):
    status: Status
    command: str
    tree: str = ""  # a checkpoint's tree id; "" if it has not run, or outside a git repository
    ending: str = ""  # the rest of a sentence about the command, such as "exited with code 1"
    problem: str = ""  # the same, if it says nothing about the files, as when it cannot run
    output: str = ""  # the end of what a failed one printed
    item: str = ""  # the id of the transcript's item, which has more of it


class Review(Struct, frozen=True, kw_only=True, omit_defaults=True):
    status: Status
    subagent: str
    tree: str = ""
    session: str = ""  # the reviewer's own
    findings: str = ""  # the start of a failed one's reply
    problem: str = ""  # why it gave no verdict, which counts as `failed`


class Verdicts(Struct, frozen=True, kw_only=True, omit_defaults=True):
    """A session's check and reviews. It is false if the session has neither."""

    check: CheckResult | None = None
    reviews: tuple[Review, ...] = ()

    def __bool__(self) -> bool:
        return bool(self.check or self.reviews)

    @property
    def status(self) -> Status:
        """The worst of them."""
        found = {each.status for each in (self.check, *self.reviews) if each}
        return "failed" if "failed" in found else "stale" if "stale" in found else "passed"

    def on(self, tree: str) -> "Verdicts":
        """As they stand for these files: what was found on others is stale."""
        check = self.check
        return Verdicts(
            check=replace(check, status="stale") if check and check.tree != tree else check,
            reviews=tuple(
                each if each.tree == tree else replace(each, status="stale")
                for each in self.reviews
            ),
        )


class Progress(Struct, frozen=True):
    """How far a session's rounds have come, while they go on."""

    step: Literal["turn", "check", "review"]
    round: int  # counted from 1
    rounds: int
