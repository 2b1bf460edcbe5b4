"""One session in memory: its record, and whatever is live about it."""

import asyncio
import time
from collections.abc import Callable
from dataclasses import dataclass, field

from cockpit_core.agents.port import Agent, Ask, Brief
from cockpit_core.config.settings import Subagent
from cockpit_core.engine import states
from cockpit_core.engine.fold import Fold
from cockpit_core.engine.peers import Peer
from cockpit_core.engine.transcript import Transcript
from cockpit_core.model.errors import Failure
from cockpit_core.model.items import Direction, Item
from cockpit_core.model.requests import Request
from cockpit_core.model.sessions import Role, SessionDetail, State
from cockpit_core.policy.grants import Grant
from cockpit_core.store.records import SessionRecord


@dataclass(eq=False)
class Edited:
    """The paths that one turn's tool calls have changed."""

    paths: set[str] = field(default_factory=set)


@dataclass(eq=False)
class Turn:
    id: int
    origin: str  # caller, operator, script, rule or agent
    started: float = field(default_factory=time.monotonic)
    ended: float | None = None
    sent: bool = False  # the agent has the prompt
    cancelled_at: float | None = None
    failure: Failure | None = None  # why we are ending it, whatever the agent will say
    reasons: list[str] = field(default_factory=list)  # of rejections, owed as the next prompt
    denials: int = 0  # refusals by rule in a row, which the agent could not be told at once
    next: "Turn | None" = None  # the turn that carried those reasons
    earlier: tuple[int, ...] = ()  # the turns that led to this one so, which share its result
    refused_by: str = ""  # the rule behind one of `reasons`
    retries: int = 0  # how many of the earlier turns ended with a rule's reason
    worked: float = 0  # seconds, with the earlier turns' and without waiting for a person
    spoke: bool = False
    watched: bool = False  # whoever prompted it follows it on a screen
    snapshot: str | None = None  # the working tree before it
    repository: str | None = None
    edited: Edited = field(default_factory=Edited)
    rivals: set[Edited] = field(default_factory=set)  # of other turns in the same tree meanwhile

    def latest(self) -> "Turn":
        turn = self
        while turn.next:
            turn = turn.next
        return turn


@dataclass(eq=False)
class Pending:
    """A request that the agent has had no answer to."""

    ask: Ask
    item_id: str
    request: Request
    tool_item_id: str = ""
    decider: str = ""  # whose answer is being committed
    delivered: bool = False  # the session's owner has been handed it
    outdated: bool = False  # as it was before a change, and MCP's answers carry no revision


@dataclass(eq=False)
class Queued:
    """A prompt on its way to the agent."""

    text: str
    peer: Peer
    forwarded_from: str = ""
    ticket: str = ""  # names it, if it has had to wait for another turn
    turn: Turn | None = None  # once it has started one
    sending: asyncio.Task[None] | None = None  # which commits it, and then sends it


@dataclass(eq=False, slots=True, weakref_slot=True)
class Session:
    record: SessionRecord
    fold: Fold
    load_detail: Callable[[], SessionDetail]
    state: State = State.CLOSED
    owner: Peer | None = None
    last_owner: Peer | None = None  # still owed the undelivered results of a closed session
    held: bool = False
    subagent: Subagent | None = None  # its last good config
    config_problem: str = ""  # why that is not the current one
    watched_turn: int | None = None  # the last such turn
    agent: Agent | None = None
    launch_id: str = ""
    brief: Brief | None = None  # of the running agent
    brief_outdated: bool = False  # that agent stands in a directory that has been removed
    opened_rev: int = 0  # the engine's `seq` when that agent was launched
    starting: asyncio.Task[None] | None = None
    stopping: asyncio.Task[None] | None = None
    finishing: asyncio.Task[None] | None = None  # the last turn's end, on its way to the disk
    close_after_turn: bool = False
    deleting: bool = False
    erased: bool = False  # so that no later commit writes it back
    turn: Turn | None = None
    last_turn: Turn | None = None  # of this agent process
    queue: list[Queued] = field(default_factory=list)
    pending: dict[str, Pending] = field(default_factory=dict)
    ruled: list[Pending] = field(default_factory=list)  # decided by rule, and being committed
    settled: dict[str, str] = field(default_factory=dict)  # request id to who settled it
    grants: dict[Grant, Role] = field(default_factory=dict)  # and who made each
    edited: set[str] = field(default_factory=set)  # for conflicts, while it is open
    waiters: list[Peer] = field(default_factory=list)
    awaited: int = 0  # calls of `wait` that cover it
    activity: str = ""
    working: bool = False  # by the vendor's own signal
    heard_at: float = 0  # monotonic, like idle_since
    idle_since: float = 0
    # Not yet stored:
    log: list[tuple[int, int, int, Direction, bytes]] = field(default_factory=list)
    detail_changed: bool = False
    stored_stream: Item | None = None  # how much of the streaming item the store has
    cached_detail: SessionDetail | None = None

    @property
    def key(self) -> int:
        return self.record.key

    @property
    def id(self) -> str:
        return self.record.id

    @property
    def transcript(self) -> Transcript:
        return self.fold.transcript

    @property
    def detail(self) -> SessionDetail:
        if self.cached_detail is None:
            self.cached_detail = self.load_detail()
        return self.cached_detail

    @property
    def is_open(self) -> bool:
        return self.state is not State.CLOSED

    @property
    def turn_id(self) -> int | None:
        return self.turn.id if self.turn else None

    @property
    def name(self) -> str:
        return self.record.name

    @property
    def operator_approves(self) -> bool:
        approver = self.subagent.approver if self.subagent else self.record.approver
        return approver == "operator" or self.record.approvals_taken

    def move(self, event: states.Event) -> None:
        self.state = states.after(self.state, event)
