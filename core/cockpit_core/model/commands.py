"""The table of commands: everything that MCP, the cockpit and the command line can ask for.

A `session` is a public id or a summary's `ref`. Anyone but a caller may also give a unique
prefix of the id, or a title. One of another host has `HOST:` ahead of it, and so has a request.
With `wait`, a command returns at the next request or at the end of the turn; cancelling the call
ends only the waiting.
"""

from typing import Any, ClassVar, Generic, Literal, TypeVar, get_args

from msgspec import Struct

from cockpit_core.model import results
from cockpit_core.model.changes import Merged, SessionDiff, Undone
from cockpit_core.model.checks import Verdicts
from cockpit_core.model.images import Image
from cockpit_core.model.items import Item, Kind, LogLine
from cockpit_core.model.landing import Feedback, How, LandingPlan
from cockpit_core.model.loose import Json
from cockpit_core.model.requests import Action, Decision, Request, RuleEntry
from cockpit_core.model.results import TurnResult
from cockpit_core.model.sessions import ConfigOption, Lacking, SessionSummary
from cockpit_core.model.suggestions import Suggestion, Trial
from cockpit_core.model.tasks import Terms

R = TypeVar("R")


class Command(Struct, Generic[R], frozen=True, omit_defaults=True, forbid_unknown_fields=True):
    """Arguments whose result is an `R`. The class name is the command's name on the wire."""

    reads: ClassVar[bool] = False  # an observer may send it
    for_agents: ClassVar[bool] = False  # so may a process that a session has started
    between_hosts: ClassVar[bool] = False  # no client may

    @classmethod
    def result_type(cls) -> Any:
        return get_args(cls.__orig_bases__[0])[0]  # type: ignore[attr-defined]


class Query(Command[R], frozen=True):
    reads: ClassVar[bool] = True


# Opening and closing


class Open(Command[results.Opened], frozen=True):
    """Create a session, revive `session`, or `reuse` one; then send `text`, if given."""

    subagent: str
    cwd: str
    session: str | None = None
    reuse: bool = False
    role: str | None = None
    text: str | None = None
    title: str | None = None
    goal: str | None = None
    model: str | None = None
    reasoning_effort: str | None = None
    mode: str | None = None
    worktree: bool | None = None
    base: str | None = None  # the branch that it starts from, in a worktree
    bring: tuple[str, ...] = ()  # ignored files to copy into that worktree
    terms: Terms = Terms()
    wait: bool = True
    host: str = ""  # a queue may name several, with commas
    folders: tuple[str, ...] = ()  # more in which it may work, beside `cwd`
    images: tuple[Image, ...] = ()  # that go with `text`


class Queue(Command[list[SessionSummary]], frozen=True):
    """A session in a worktree for each task, which starts when its turn comes.

    Each of the `rivals` is given every task too, as a race.
    """

    opening: Open
    tasks: tuple[str, ...]
    rivals: tuple[str, ...] = ()
    parallel: int | None = None


class Reorder(Command[None], frozen=True):
    """Move a waiting task. `first` also ends the wait for a usage limit."""

    session: str
    to: Literal["first", "earlier", "later", "last"]


class Keep(Command[list[SessionSummary]], frozen=True):
    """Delete the others of a session's race, with their work. Returns them."""

    session: str
    preview: bool = False


class HandOver(Command[None], frozen=True):
    """Have another subagent go on, given the task and a summary."""

    session: str
    subagent: str


class SetTerms(Command[None], frozen=True):
    session: str
    terms: Terms


class RunCheck(Command[Verdicts], frozen=True):
    """Run the check now, and then the reviews that are stale. Nothing goes back to the agent."""

    session: str


class Bring(Command[list[str]], frozen=True):
    """Copy ignored files into a session's worktree: these, or those it lacks. Returns them."""

    session: str
    paths: tuple[str, ...] = ()
    always: bool = False


class AlwaysCopy(Command[None], frozen=True):
    """Add these to the `copy` of a directory's project. With none, it is only not asked again."""

    cwd: str
    paths: tuple[str, ...]
    host: str = ""


class Revive(Command[None], frozen=True):
    session: str


class Close(Command[list[str]], frozen=True):
    """Close one session, or all of the sender's own. Returns their ids."""

    session: str | None = None


class Delete(Command[results.Deleted], frozen=True):
    """`force` discards unmerged work, and goes on when the agent cannot delete its own copy."""

    session: str
    force: bool = False


class Prune(Command[results.Pruned], frozen=True):
    older_than: float  # seconds since a closed session was last active
    preview: bool = True


# Turns


class Prompt(Command[TurnResult], frozen=True):
    """Start a turn. During one, anyone but a caller steers it or queues the text."""

    session: str
    text: str
    goal: str | None = None  # the standing goal from now on; "" leaves it out this once
    wait: bool = True
    images: tuple[Image, ...] = ()  # with these it is queued, and never steers


class Unqueue(Command[list[str]], frozen=True):
    """Take back the queued prompts, or only the one with this `ticket`. Returns their texts."""

    session: str
    ticket: str | None = None


class Cancel(Command[Literal["cancelling", "done"]], frozen=True):
    """`force` ends the agent's processes; the next prompt revives the session."""

    session: str
    force: bool = False


class Wait(Command[TurnResult], frozen=True):
    """The first result not yet handed over; `running` at the timeout; bare `done` if all rest."""

    sessions: tuple[str, ...] | None = None
    timeout: float | None = None


class SetConfig(Command[tuple[ConfigOption, ...]], frozen=True):
    session: str
    config_id: str  # an option's id, or model, reasoning_effort or mode
    value: str


# Deciding. A `revision` that is not the request's current one is refused as INVALID_STATE.


class Approve(Command[TurnResult], frozen=True):
    """Pick the plain allow-once option, or exactly `option_id`, whatever its kind."""

    session: str
    request: str
    option_id: str | None = None
    revision: int | None = None
    wait: bool = True


class Allow(Command[TurnResult], frozen=True):
    """Approve, and keep a rule: exactly this call, or `pattern`; for the session, or saved."""

    session: str
    request: str
    pattern: str | None = None
    save: bool = False
    revision: int | None = None
    wait: bool = True
    project: bool = False  # the saved rule holds only in the session's project


class Reject(Command[TurnResult], frozen=True):
    session: str
    request: str
    reason: str = ""
    revision: int | None = None
    wait: bool = True


class Answer(Command[TurnResult], frozen=True):
    session: str
    request: str
    action: Action = "accept"
    content: Json | None = None
    revision: int | None = None
    wait: bool = True


class DecideTogether(Command[results.Together], frozen=True):
    """Approve once, or reject, a request and those of `others` that still mean the same."""

    request: str
    others: tuple[str, ...]
    approve: bool
    reason: str = ""
    revision: int | None = None


class SaveRules(Command[None], frozen=True):
    suggestions: tuple[Suggestion, ...]


class RevokeRule(Command[None], frozen=True):
    rule: RuleEntry


# The operator's own acts


class Rename(Command[None], frozen=True):
    session: str
    title: str


class Hold(Command[None], frozen=True):
    """Keep a session open when its caller exits."""

    session: str
    held: bool = True


class TakeApprovals(Command[None], frozen=True):
    """From now on only the operator approves in this session; or give that back."""

    session: str
    taken: bool = True


class MarkSeen(Command[None], frozen=True):
    """With `turn_id`, that turn's reply has been read, and `Wait` need not hand it over."""

    session: str
    turn_id: int | None = None


class Acting(Command[None], frozen=True):
    """A person has just pressed a key in this client, so pushes can wait."""


class Forward(Command[results.Forwarded], frozen=True):
    """Send a session's last reply or its diff, with a note, to a session or a new `subagent`."""

    session: str
    what: Literal["reply", "diff"] = "reply"
    note: str = ""
    to_session: str | None = None
    subagent: str | None = None


class Merge(Command[Merged], frozen=True):
    session: str
    verify: bool = True  # run the hooks that `git commit --no-verify` would skip
    how: How = "merge"
    message: str | None = None  # by default, the one that `PlanLanding` suggests
    force: bool = False  # although its check or a review has failed, or is stale
    tree: str | None = None  # from `PlanLanding`: land just those files, or nothing
    here: bool = False  # another host's work goes into this machine's checkout instead of its own


class PlanLanding(Command[LandingPlan], frozen=True):
    """What `Merge` would bring, and what is in its way. No hook runs, and no branch moves."""

    session: str


class RemoveWorktree(Command[None], frozen=True):
    """Close a session whose work has landed, and remove its folder. A prompt brings both back."""

    session: str


class ReadPullRequest(Command[Feedback], frozen=True):
    """Ask the forge now."""

    session: str


class SendFeedback(Command[None], frozen=True):
    """Prompt the agent with failing checks and new comments, just as someone has read them."""

    session: str
    feedback: Feedback


class Undo(Command[Undone], frozen=True):
    """Take back the latest turn or undo that changed files, or the session's Nth `turn`."""

    session: str
    turn: int | None = None
    redo: bool = False  # bring back what an undo took
    preview: bool = False
    plan: str | None = None  # from a preview: do just what that showed, or nothing


# Reading


class Subagents(Query[list[results.SubagentInfo]], frozen=True):
    host: str = ""
    everywhere: bool = False


class Adapters(Query[list[results.AdapterInfo]], frozen=True):
    pass


class Probe(Command[list[results.Check]], frozen=True):
    """Start a subagent's program and stop it again, spending no model turn."""

    subagent: str


class CheckNotify(Command[list[results.Check]], frozen=True):
    """How `notify.command` and `notify.url` last fared; with `send`, on a test that is sent now."""

    send: bool = False


class Sessions(Query[list[SessionSummary]], frozen=True):
    """Every stored session, the last prompted first."""

    cwd: str | None = None


class GetStatus(Query[results.Status], frozen=True):
    session: str


class Output(Query[TurnResult], frozen=True):
    """The reply of the last finished turn, or of `turn_id`."""

    session: str
    turn_id: int | None = None
    offset: int = 0
    bulk: bool = False  # a page eight times as long, for a client that wants the whole reply


class Snapshot(Query[results.Snapshots], frozen=True):
    """Items changed after `since`, of one session or of all the sender's open ones."""

    session: str | None = None
    since: int | None = None
    server_id: str | None = None
    ack: tuple[str, ...] = ()
    kinds: tuple[Kind, ...] | None = None
    last: int | None = None
    start: int = 0  # leave out positions before this one
    limit: int = 1000  # per session, counted from the first item that is kept


class GetItem(Query[Item], frozen=True):
    session: str
    id: str


class History(Query[results.Page], frozen=True):
    """Up to `limit` items with `start <= position < stop`: the first such, or the `newest`."""

    session: str
    start: int = 0
    stop: int | None = None
    kinds: tuple[Kind, ...] | None = None
    limit: int = 200
    newest: bool = False


class ProtocolLog(Query[list[LogLine]], frozen=True):
    """The last `limit` lines with `after < number < before`, oldest first."""

    session: str
    after: int = 0
    before: int | None = None
    limit: int = 500


class Search(Query[list[results.Hit]], frozen=True):
    """Items that hold `text`, in any letter case, newest first within each session.

    With no `session`, titles count too, and every session that holds it has a hit, whatever
    the `limit`.
    """

    text: str
    session: str | None = None
    limit: int = 200


class Pending(Query[list[Request]], frozen=True):
    pass


class Audit(Query[list[Decision]], frozen=True):
    """The last `limit` decisions, oldest first. They outlive their session's deletion."""

    session: str | None = None
    limit: int = 200


class Rules(Query[list[RuleEntry]], frozen=True):
    pass


class SuggestRules(Query[Trial], frozen=True):
    """Nothing is saved."""


class DraftRule(Query[results.RuleDraft], frozen=True):
    """The rule that `Allow` would keep with these arguments. Nothing is decided."""

    session: str
    request: str
    pattern: str | None = None
    save: bool = False


class CheckRule(Query[results.Explanation], frozen=True):
    subagent: str
    command: str


class SandboxProblem(Query[str], frozen=True):
    """Why this machine has no sandbox, and the fix; or ""."""


class ReachHost(Command[str], frozen=True):
    """From a sandbox's proxy, of a host that `network` lacks. The result is why not, or ""."""

    for_agents: ClassVar[bool] = True

    session: int
    scheme: str
    host: str
    port: int


class GetDiff(Query[SessionDiff], frozen=True):
    """All that the session has changed, or what its Nth `turn` did."""

    session: str
    turn: int | None = None


class GetLacking(Query[Lacking], frozen=True):
    """Nothing once the project says what to copy."""

    cwd: str
    host: str = ""


class GetDigest(Query[results.Digest], frozen=True):
    """What works, waits, is unread or unmerged, or has worked `since`; or one session's `race`."""

    since: int | None = None  # epoch milliseconds; by default a day ago
    race: str = ""


class GetSpending(Query[results.Spending], frozen=True):
    midnight: int | None = None  # when the reader's day began; by default the engine's


class Watch(Query[None], frozen=True):
    """Start the feed of `Changes`, or change whose transcripts and details it carries."""

    sessions: tuple[int, ...] = ()
