"""What the tools return. The output schemas come from these; a field at its default is left out."""

from typing import Any, Literal

from msgspec import Struct

from cockpit_core.model.checks import CheckResult, Review
from cockpit_core.model.errors import Failure
from cockpit_core.model.items import Kind
from cockpit_core.model.loose import Json
from cockpit_core.model.requests import Option
from cockpit_core.model.sessions import Choice, Money, Outcome, Setting, State


class Shape(Struct, kw_only=True, omit_defaults=True):
    truncated: bool = False  # long texts or lists in it were cut short


class OperatorAction(Shape, kw_only=True):
    session: str
    action: str
    at: str
    text: str | None = None


class Result(Shape, kw_only=True):
    operator_actions: list[OperatorAction] | None = None
    config_problem: str | None = None
    host_problem: str | None = None


class Page(Result, kw_only=True):
    more: bool = False
    next_offset: int | None = None

    def continue_at(self, offset: int) -> None:
        self.more, self.next_offset = True, offset


class Problem(Result, kw_only=True):
    """The text of a tool error."""

    code: str
    message: str


class Worktree(Struct):
    path: str
    branch: str


class Approval(Shape, kw_only=True):
    approval_id: str
    risks: tuple[str, ...] | None = None
    operator_only: bool = False
    tool_call_id: str
    title: str
    kind: str | None
    options: tuple[Option, ...]
    command: str
    paths: tuple[str, ...]
    diff: str
    cwd: str
    url: str | None = None
    mcp_tool: str | None = None
    plan: str | None = None
    input: Any = None  # every field of the call's input that is not shown above
    note: str | None = None  # what the agent says of the call
    allow_covers: str | None = None
    conflicts: tuple[str, ...] | None = None


class Question(Shape, kw_only=True):
    question_id: str
    tool_call_id: str | None
    message: str
    requested_schema: Json


class ConfigOption(Shape, kw_only=True):
    id: str
    name: str
    category: str | None
    type: Literal["select", "boolean"]
    current_value: Setting
    options: tuple[Choice, ...]


class Ending(Page, kw_only=True):
    outcome: Outcome | None = None
    stop_reason: str | None = None
    error: Failure | None = None
    changed_files: tuple[str, ...] | None = None
    unattributed_files: tuple[str, ...] | None = None
    changes_note: str | None = None
    worktree: Worktree | None = None
    check: CheckResult | None = None
    reviews: tuple[Review, ...] | None = None
    unsent_prompts: tuple[str, ...] | None = None


class Turn(Ending, kw_only=True):
    status: Literal["running", "approval_needed", "question_needed", "done"]
    session: str | None = None
    turn_id: int | None = None
    approval: Approval | None = None
    question: Question | None = None
    waiting: str | None = None  # why a running session has no turn just now
    sent: bool | None = None
    settled_by: str | None = None
    output: str | None = None


class Skipped(Struct):
    session: str
    code: str
    message: str


class Opened(Turn, kw_only=True):
    session: str
    reused: bool
    config_options: list[ConfigOption]
    reuse_skipped: Skipped | None = None
    warnings: tuple[str, ...] | None = None


class Output(Ending, kw_only=True):
    turn_id: int | None
    output: str


class Subagent(Shape, kw_only=True):
    name: str
    adapter: str
    description: str
    profile: str
    installed: bool
    problem: Failure | None = None
    host: str | None = None


class Subagents(Page, kw_only=True):
    subagents: list[Subagent]


class SessionRow(Shape, kw_only=True):
    session: str
    subagent: str
    cwd: str
    role: str
    state: State
    in_use: bool
    created_at: str
    last_prompt: str
    last_at: str
    title: str
    live_state: State | None = None
    worktree: Worktree | None = None
    config: dict[str, Setting] | None = None
    reuse_failed: dict[str, str] | None = None


class Queued(Result, kw_only=True):
    count: int
    sessions: list[str]


class Acted(Result, kw_only=True):
    session: str
    check: CheckResult | None = None
    reviews: tuple[Review, ...] | None = None
    deleted: list[str] | None = None


class Merged(Result, kw_only=True):
    branch: str
    commit: str | None  # None if the branch had all of the work already
    files: tuple[str, ...]
    output: str = ""  # of the hooks


class DigestLine(Shape, kw_only=True):
    session: str
    subagent: str
    title: str
    project: str
    outcome: str
    check: str = ""
    diffstat: str = ""
    cost: str = ""
    time: str = ""
    last_sentence: str = ""


class Digest(Page, kw_only=True):
    tasks: list[DigestLine]


class Sessions(Page, kw_only=True):
    sessions: list[SessionRow]


class Cancelled(Result, kw_only=True):
    status: Literal["cancelling", "done"]


class Settings(Result, kw_only=True):
    config_options: list[ConfigOption]


class Closed(Result, kw_only=True):
    closed: list[str]
    unsent_prompts: list[str] | None = None


class Deleted(Result, kw_only=True):
    session: str
    native: str


class SessionState(Page, kw_only=True):
    session: str
    state: State
    cancelling: bool
    subagent: str
    cwd: str
    approvals: list[Approval]
    questions: list[Question]
    waiting: bool
    in_use: bool
    live_state: State | None = None  # what a session that someone else has open is really doing
    turn_id: int | None = None
    activity: str | None = None
    guard: str | None = None
    held: bool = False
    error: Failure | None = None
    worktree: Worktree | None = None


class Status(SessionState, kw_only=True):
    check: CheckResult | None = None
    reviews: tuple[Review, ...] | None = None
    config: dict[str, Setting]
    warnings: tuple[str, ...] | None = None


class PlanEntry(Shape, kw_only=True):
    content: str
    priority: str
    status: str


class SlashCommand(Shape, kw_only=True):
    name: str
    description: str


class Usage(Struct):
    used: int
    size: int
    cost: Money | None


class Progress(Page, kw_only=True):
    plan: list[PlanEntry]
    usage: Usage | None
    title: str | None
    commands: list[SlashCommand]


class Item(Shape, kw_only=True):
    id: str
    kind: Kind
    at: int
    turn_id: int | None
    data: Json
    rev: int


class OneItem(Page, kw_only=True):
    item: Item
    data_json: str | None = None  # one page of `data` as JSON text, when it is too large for one


class Notification(Shape, kw_only=True):
    key: str
    type: Literal["turn", "approval", "question"]
    turn_id: int | None = None
    outcome: Outcome | None = None
    approval: Approval | None = None
    question: Question | None = None


class SessionSnapshot(SessionState, kw_only=True):
    plan: list[PlanEntry]
    usage: Usage | None
    title: str | None
    commands: list[SlashCommand] | None = None
    config_options: list[ConfigOption]
    notifications: list[Notification]
    items: list[Item]


class Snapshot(Page, kw_only=True):
    server_id: str
    seq: int
    reset: bool
    sessions: list[SessionSnapshot]
