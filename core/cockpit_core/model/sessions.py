"""What clients know about a session."""

from enum import StrEnum
from typing import Literal

from msgspec import Struct

from cockpit_core.model.checks import CheckResult, Progress, Review, Verdicts
from cockpit_core.model.errors import Failure
from cockpit_core.model.landing import PullRequest
from cockpit_core.model.loose import Json
from cockpit_core.model.sandbox import Confinement
from cockpit_core.model.tasks import Task, Waiting

Setting = str | bool

PORT_VARIABLE = "COCKPIT_PORT"
CONNECTING = "It has not been reached yet."


class State(StrEnum):
    OPENING = "OPENING"
    IDLE = "IDLE"
    RUNNING = "RUNNING"
    ASKING = "ASKING"
    QUESTIONING = "QUESTIONING"
    CLOSED = "CLOSED"


class Role(StrEnum):
    """What the engine lets a client do. It is granted from the peer process, not claimed."""

    OPERATOR = "operator"  # a person at a terminal: everything
    SCRIPT = "script"  # any other use of the command line: all but the operator-only acts
    CALLER = "caller"  # an MCP client: its own sessions
    OBSERVER = "observer"  # reads
    AGENT = "agent"  # something that the engine launched: its router tools alone


Outcome = Literal["done", "cancelled", "error", "closed", "interrupted"]


class Money(Struct, frozen=True):
    amount: float
    currency: str


class Usage(Struct, frozen=True):
    """Context use, and the cost as the agent last reported it."""

    used: int
    size: int
    cost: Money | None = None


class PlanEntry(Struct, frozen=True):
    content: str
    priority: str
    status: str  # pending, in_progress or completed


class SlashCommand(Struct, frozen=True):
    name: str
    description: str


class Choice(Struct, frozen=True):
    value: str
    name: str


class ConfigOption(Struct, frozen=True):
    id: str
    name: str
    category: str | None  # model, thought_level, mode, or the agent's own
    type: Literal["select", "boolean"]
    current_value: Setting
    options: tuple[Choice, ...] = ()


class Worktree(Struct, frozen=True):
    path: str
    branch: str
    repository: str  # the checkout that it was made from
    base_branch: str  # where `merge` brings the work
    base_commit: str


class Lacking(Struct, frozen=True):
    """What a checkout has that git ignores, and that a new worktree would miss."""

    files: tuple[str, ...] = ()
    dependencies: tuple[str, ...] = ()  # folders, which set-up should make afresh


class Work(Struct, frozen=True, kw_only=True):
    """The size of a session's whole diff, as of its last turn, merge or undo."""

    files: int = 0
    added: int = 0
    removed: int = 0
    state: Literal["", "unmerged", "merged"] = ""  # "" without a worktree, or with no work in it
    known: bool = True  # False if git could not tell all of it
    conflicts: int = 0  # files whose changes do not go together with the original branch's


class TurnEnd(Struct, frozen=True):
    id: int
    outcome: Outcome
    stop_reason: str | None = None
    error: Failure | None = None
    changed_files: tuple[str, ...] | None = None  # None: unknown


def is_cut_short(stop_reason: str | None) -> bool:
    """Whether the agent stopped before it had finished, as at `max_tokens` or a refusal."""
    return stop_reason not in (None, "end_turn", "cancelled")


def has_failed(error: Failure | None, last_turn: TurnEnd | None) -> bool:
    return bool(error or (last_turn and is_cut_short(last_turn.stop_reason)))


class SessionSummary(Struct, frozen=True, kw_only=True, omit_defaults=True):
    """One row of a session list. Times are epoch milliseconds; None means unknown."""

    key: int  # the store's own, there from the first moment
    id: str  # the public id; "" while a new agent starts
    host: str = ""  # the machine that it and its paths are on, if not this one
    stale: bool = False  # that host is away, and this is the last that was heard
    subagent: str
    adapter: str
    cwd: str
    folders: tuple[str, ...] = ()  # more in which it works
    state: State
    name: str  # the given title, else the agent's, else the first prompt, else the id
    title: str = ""
    role: str = ""
    created_at: int
    last_at: int  # the latest prompt
    active_at: int  # the latest sign of life, to the second
    last_prompt: str = ""
    owner: str = ""  # a caller's name, "operator", or "" for none
    mine: bool = False  # the asking client may act on it without reviving it
    held: bool = False
    approver: str = "either"
    guard: str = ""
    cancelling: bool = False
    waiting: bool = False  # some blocking call is parked on it
    unread: bool = False  # finished and not yet looked at
    activity: str = ""  # what it is doing, in a few words
    turn_id: int | None = None  # the running turn
    turn_started_at: int | None = None
    last_turn: TurnEnd | None = None
    error: Failure | None = None  # why the last turn or start failed
    # closed, idle, shutdown, exited, interrupted, failed, forced, waiting, finished, handover or
    # away, which is while it is open in its vendor's own program
    closed_reason: str = ""
    requests: tuple[str, ...] = ()  # ids of the pending ones, oldest first
    queued: tuple[str, ...] = ()  # prompts that wait for the turn to end
    shell: str = ""  # the operator's own command, while it runs
    unsent: tuple[str, ...] = ()  # queued prompts that a close dropped
    usage: Usage | None = None
    tokens: int | None = None  # over all turns
    cost: Money | None = None  # over all turns
    worktree: Worktree | None = None
    repository: str = ""  # the user's checkout, also of a worktree; "" outside git
    branch: str = ""  # the one that it works on, as of its last turn
    work: Work | None = None  # absent until its first turn has ended
    port: int | None = None  # its worktree's own
    cleared: bool = False  # its worktree was removed once its work had landed
    pull_request: PullRequest | None = None
    conflicts: tuple[str, ...] = ()  # files that another live session has edited too
    busy: bool = False  # it has more to do by itself: a turn, a queued prompt, a check or a review
    check: CheckResult | None = None  # this and `reviews` are as of the engine's last look
    reviews: tuple[Review, ...] = ()
    progress: Progress | None = None
    worked_ms: int = 0  # in turns, checks and reviews
    task: Task | None = None
    due: Waiting | None = None  # it has a prompt that the engine will send
    reviewing: str = ""  # the id of the session whose files it judges
    max_cost: float | None = None  # this and `max_tokens` are its own, not the config's
    max_tokens: int | None = None
    forwarded_from: str = ""  # the session whose hand-over it last received
    config: dict[str, Setting] | None = None  # absent until a setting first changes
    reuse_failed: dict[str, str] | None = None  # {at, code}

    @property
    def failed(self) -> bool:
        if self.busy:
            return False
        merged = self.work is not None and self.work.state == "merged"
        failing = self.verdicts.status == "failed" and not merged
        return failing or has_failed(self.error, self.last_turn)

    @property
    def is_away(self) -> bool:
        return self.closed_reason == "away"

    @property
    def unmerged(self) -> bool:
        return self.work is not None and self.work.state == "unmerged"

    @property
    def verdicts(self) -> Verdicts:
        return Verdicts(check=self.check, reviews=self.reviews)

    @property
    def project(self) -> str:
        """Its checkout, or its directory outside git, as in /srv/app or box:/srv/app."""
        return self.on_host(self.repository or self.cwd)

    def on_host(self, name: str) -> str:
        return f"{self.host}:{name}" if self.host else name

    @property
    def ref(self) -> str:
        """How to name this session in a command, also before it has an id."""
        return f"#{self.key}"


class HostState(Struct, frozen=True, kw_only=True):
    name: str
    way: str  # the command that reaches it
    trouble: str = ""  # why it is out of date, in whole sentences; "" while it is connected
    version: str = ""
    problems: tuple[str, ...] = ()  # with its own config or disk; only `ListHosts` gives them

    @property
    def problem(self) -> str:
        return f"{self.name} is out of date. {self.trouble}" if self.trouble else ""

    @property
    def is_connecting(self) -> bool:
        return self.trouble == CONNECTING


class SessionDetail(Struct, kw_only=True):
    """The larger and slower part, sent only for a session that is being looked at."""

    key: int
    goal: str = ""
    agent_title: str | None = None
    agent: str = ""  # its name and version
    capabilities: Json = {}
    steers: bool = False  # text written during a turn reaches it at once
    takes_images: bool | None = None  # with its present model; None until its agent has said
    pinned: tuple[str, ...] = ()  # ids of the options that callers cannot change
    options: tuple[ConfigOption, ...] = ()
    plan: tuple[PlanEntry, ...] = ()
    plan_id: str = ""  # of the agent's plans, the list of steps that it last changed
    commands: tuple[SlashCommand, ...] = ()
    warnings: tuple[str, ...] = ()
    sandbox: Confinement | None = None
