"""What commands return."""

from typing import Literal

from msgspec import Struct

from cockpit_core.model.checks import CheckResult, Review, Verdicts
from cockpit_core.model.errors import CockpitError, Failure
from cockpit_core.model.items import Item
from cockpit_core.model.requests import Request
from cockpit_core.model.sessions import (
    ConfigOption,
    Money,
    Outcome,
    SessionDetail,
    SessionSummary,
    Worktree,
)
from cockpit_core.model.tasks import Waiting


class TurnResult(Struct, frozen=True, kw_only=True, omit_defaults=True):
    """Where a turn stands. A bare `done` means that there is no turn to speak of."""

    status: Literal["running", "approval_needed", "question_needed", "done"]
    session: str = ""
    turn_id: int | None = None
    request: Request | None = None
    outcome: Outcome | None = None
    stop_reason: str | None = None
    output: str | None = None
    next_offset: int | None = None  # set when `output` is not all of it
    error: Failure | None = None  # only from Wait and Output; the other commands raise it
    turn: int | None = None  # this and the next four are as in TurnFiles
    changed_files: tuple[str, ...] | None = None
    changed_count: int | None = None
    unattributed_files: tuple[str, ...] = ()
    changes_note: str = ""
    worktree: Worktree | None = None
    check: CheckResult | None = None
    reviews: tuple[Review, ...] = ()
    due: Waiting | None = None  # why a `running` one has no turn just now
    unsent: tuple[str, ...] = ()  # prompts that were queued behind it, which a close dropped
    sent: bool | None = None  # False: the prompt was dropped or queued, or the answer came late
    queued: bool = False  # then `turn_id` is that of the turn ahead
    ticket: str = ""  # names a queued prompt, to `Unqueue` and in its item once it is sent
    settled_by: str = ""  # who had answered already, when this answer came late

    @property
    def verdicts(self) -> Verdicts:
        return Verdicts(check=self.check, reviews=self.reviews)


class TurnFailedError(CockpitError):
    """What a blocking command raises for a failed turn, so that a face can hand the turn back."""

    def __init__(self, failure: Failure, turn: TurnResult) -> None:
        super().__init__(failure.code, failure.message)
        self.turn = turn


class Skipped(Struct, frozen=True):
    session: str
    failure: Failure


class Opened(Struct, frozen=True, kw_only=True):
    key: int
    turn: TurnResult
    reused: bool
    options: tuple[ConfigOption, ...]
    warnings: tuple[str, ...] = ()
    reuse_skipped: Skipped | None = None


class Forwarded(SessionSummary, frozen=True, kw_only=True):
    """The session that was handed to, and what became of the prompt."""

    turn: TurnResult


class Status(Struct, frozen=True):
    summary: SessionSummary
    detail: SessionDetail
    requests: tuple[Request, ...]


class DigestEntry(Struct, frozen=True):
    session: SessionSummary
    last_sentence: str


class Digest(Struct, frozen=True):
    entries: tuple[DigestEntry, ...]  # what needs a person first; or a race, in its order
    uncounted: tuple[str, ...] = ()  # ids of those that `limits.daily_cost` cannot count


class Deleted(Struct, frozen=True):
    session: str
    native: str  # deleted, archived or unsupported


class Notification(Struct, frozen=True, kw_only=True):
    """Something that a session's owner has not been handed yet."""

    key: str
    type: Literal["turn", "approval", "question"]
    turn_id: int | None = None
    outcome: Outcome | None = None
    request: Request | None = None


class SessionSnapshot(Struct, frozen=True):
    status: Status
    notifications: tuple[Notification, ...]
    page: "Page"


class Snapshots(Struct, frozen=True):
    server_id: str
    seq: int
    reset: bool
    sessions: tuple[SessionSnapshot, ...]


class Page(Struct, frozen=True):
    items: list[Item]  # in transcript order
    more: bool  # the limit, or the bound on one reply's size, left some out


class Hit(Struct, frozen=True):
    session: int
    position: int
    kind: str
    at: int
    excerpt: str
    more: bool = False  # in a search of all sessions: this one has hits that were left out


class OperatorAction(Struct, frozen=True, omit_defaults=True):
    session: str
    action: str  # prompt, steer, approve, allow, reject, answer, cancel, set_config, close...
    at: int
    text: str = ""


class SubagentInfo(Struct, frozen=True, kw_only=True):
    name: str
    adapter: str
    description: str
    profile: str
    installed: bool  # its program is on the asking client's PATH
    builtin: bool = False
    worktree: bool = False
    problem: Failure | None = None  # why it cannot be opened
    host: str = ""


class AdapterInfo(Struct, frozen=True, kw_only=True):
    name: str
    program: str
    path: str | None  # where the program was found
    minimum: str
    install: str  # how to get the program
    login: str  # how to log in
    package: str = ""  # the pinned npm "name@version" of its ACP adapter, if it needs one
    package_path: str | None = None  # where that adapter was found


class Check(Struct, frozen=True):
    name: str  # program, version, adapter, handshake or login
    ok: bool | None  # None: cannot be told without spending a model turn
    detail: str  # for a failure, what to do


class Spend(Struct, frozen=True):
    """Totals of what agents reported. None means that none did."""

    tokens: int | None = None
    costs: tuple[Money, ...] = ()  # one per currency
    tokens_at_least: bool = False  # some turn has reported none, or none yet
    cost_at_least: bool = False


class Spending(Struct, frozen=True):
    today: Spend
    subagents: dict[str, Spend]  # over all stored sessions


class Pruned(Struct, frozen=True):
    removed: tuple[SessionSummary, ...]  # or what would be, in a preview
    spared: tuple[Skipped, ...]
    freed_bytes: int


class Together(Struct, frozen=True):
    decided: tuple[str, ...]  # ids of requests
    left: dict[str, str]  # by id, why nothing was sent


class RuleDraft(Struct, frozen=True):
    text: str
    risks: tuple[str, ...] = ()  # a sentence for each example of a risky call that it covers


class Explanation(Struct, frozen=True):
    effect: Literal["allow", "deny", "ask"]
    rule: str
    why: str
    risks: tuple[str, ...] = ()  # why only the operator may approve it
