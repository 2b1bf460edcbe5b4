"""What is kept of a session between engines.

A record is stored as JSON, so a new field with a default needs no migration.
"""

from typing import Literal

from msgspec import Struct

from cockpit_core.model.checks import Verdicts
from cockpit_core.model.conversations import Away, Origin
from cockpit_core.model.errors import Failure
from cockpit_core.model.images import StoredImage
from cockpit_core.model.landing import PullRequest
from cockpit_core.model.sandbox import Confinement, Unhidden
from cockpit_core.model.sessions import Money, Setting, TurnEnd, Usage, Work, Worktree
from cockpit_core.model.tasks import Due, Task, Terms


class OpenTurn(Struct, frozen=True):
    id: int
    origin: str
    started_at: int


class TokenReports(Struct, frozen=True):
    """An agent may report each call's tokens, a running total, or both. The larger sum counts."""

    calls: int = 0  # the sum of every `token_usage`
    gains: int = 0  # the sum of every rise in `cumulativeUsage`
    total: int = 0  # the last `cumulativeUsage`
    in_turn: int = 0  # of the running turn
    by_call: bool = False  # the running turn's `turn_tokens` is a count, and no estimate
    ahead: int = 0  # counted from the last turn's response, and perhaps still to be reported


class SessionRecord(Struct, kw_only=True, omit_defaults=True):
    key: int
    id: str = ""
    native_id: str = ""
    subagent: str
    adapter: str
    cwd: str
    role: str = ""
    title: str = ""  # the one that someone gave it
    agent_title: str = ""
    first_prompt: str = ""
    last_prompt: str = ""
    prompted: bool = False  # agents keep no session that has had no prompt
    answered: bool = False  # it has shown that it took one, so it must have kept the session
    created_at: int
    last_at: int
    active_at: int
    item_count: int = 0
    log_count: int = 0
    settings: dict[str, Setting] = {}  # those given to `open`
    config: dict[str, Setting] | None = None  # every option, once one has changed
    operator_set: list[str] = []  # the options that the operator chose, pinned or not
    reuse_failed: dict[str, str] | None = None
    open_turn: OpenTurn | None = None
    last_turn: TurnEnd | None = None
    undelivered: list[int] = []  # finished turns that the owner has not been handed
    caller: str = ""  # the token of the relay that they are owed to
    queued: list[str] = []
    queued_images: dict[int, tuple[StoredImage, ...]] = {}  # by place in `queued`
    unsent: list[str] = []  # the starts of queued prompts that a close dropped since the last one
    error: Failure | None = None
    closed_reason: str = ""  # "" while it is open
    unread: bool = False
    approvals_taken: bool = False
    guard: str = ""
    sandbox: Confinement | None = None  # as it was for the last thing that ran
    unhidden: tuple[Unhidden, ...] = ()  # as its last turn began
    reachable: tuple[str, ...] = ()  # the addresses that someone has let its sandbox connect to
    usage: Usage | None = None
    tokens: int | None = None
    turn_tokens: int = 0  # an estimate for the running turn, whose tokens come only at its end
    unreported_tokens: int = 0  # such estimates for turns that ended with no count
    token_reports: TokenReports = TokenReports()
    cost: Money | None = None
    turn_cost: Money | None = None  # reported during the running turn
    cost_counted: float = 0  # how much of the agent's running total is in `cost`
    worktree: Worktree | None = None
    base: str = ""  # the branch that its worktree is to start from, if not the current one
    brings: tuple[str, ...] = ()  # ignored files for its worktree, besides the project's
    set_up: Literal["", "due", "running"] = ""
    port: int | None = None
    landed: str = ""  # a sentence on where its work last went
    landed_away: tuple[str, str] | None = None  # the commit and tree that another machine took
    cleared: bool = False  # its worktree was removed after that, and only a prompt makes it again
    repository: str = ""
    branch: str = ""
    work: Work | None = None
    verdicts: Verdicts = Verdicts()  # as last found; `on(tree)` says how they stand for a tree
    pull_request: PullRequest | None = None
    tree: str = ""  # its files as the engine last saw them, if it has verdicts
    terms: Terms = Terms()  # those that it was given, apart from the config's
    check_leave: str = ""  # who has approved the check in `terms`; "" until someone does
    checking: Literal["", "check", "review"] = ""
    round: int = 1
    rounds: int = 1
    held: list[int] = []  # ended turns whose result waits for a check or a further turn
    limited: list[str] = []  # the subagent that met each usage limit during those turns
    due: Due | None = None
    task: Task | None = None
    reviewing: str = ""  # the id of the session whose files the engine has asked it to judge
    turn_count: int = 0
    worked_ms: int = 0
    agent_notes: list[str] = []  # what the agent is to be told with its next prompt
    git_variables: dict[str, str] = {}  # those of its user's that say where git's config is
    first_snapshot: str | None = None  # its files at first, if it began before checkpoints did
    forwarded_from: str = ""
    approver: str = ""  # as its subagent had it when the session last closed
    folders: tuple[str, ...] = ()  # real paths in which it works beside `cwd`
    former_ids: tuple[str, ...] = ()  # native ids of the conversations that it has cleared
    context_from: int = 0  # the position of the first item that its present conversation holds
    origin: Origin | None = None  # of a fork, until its agent has begun
    away: Away | None = None
    unheard_since: int | None = None  # when it left for its vendor's program; 0 if it began there
    imported: bool = False  # from a folder of subagent-cockpit-mcp

    @property
    def folder_name(self) -> str:
        """For its files in the home. No other session ever has the same."""
        return f"{self.key}-{self.created_at}"

    @property
    def name(self) -> str:
        prompt = self.first_prompt or self.last_prompt
        return self.title or self.agent_title or prompt or self.id or self.subagent

    @property
    def project(self) -> str:
        """The user's checkout; outside git, the session's directory."""
        return self.repository or self.cwd
