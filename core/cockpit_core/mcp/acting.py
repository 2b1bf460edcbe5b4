"""The tools that open, steer and end sessions. Each docstring is what a model reads."""

from typing import Annotated

from msgspec import Meta
from msgspec.structs import asdict

from cockpit_core.mcp import present, shapes
from cockpit_core.mcp.sizes import ROOM
from cockpit_core.mcp.tasks import terms_in
from cockpit_core.mcp.tool import Send, Tool, Waits
from cockpit_core.model import commands
from cockpit_core.model.requests import Action
from cockpit_core.model.tasks import Terms

_LONGEST_WAIT = 30 * 86400.0  # seconds; timers overflow on what JSON allows

Goal = Annotated[str, Meta(description='Repeated with each prompt; "" omits it')]


class Open(Tool[shapes.Opened], frozen=True):
    """Start a session with a subagent and, with `text`, give it a task. Returns
    `session` (the id for other tools) and the turn's `status`: `done` (the reply is `output`),
    `approval_needed` (call approve, allow or reject), `question_needed` (call answer) or
    `running` (call wait). For parallel work use wait=false.
    """

    name = "open"
    subagent: Annotated[str, Meta(description="From the subagents tool")]
    cwd: Annotated[str, Meta(description="Absolute directory")]
    session: Annotated[str, Meta(description="Reconnect this one instead")] | None = None
    reuse: Annotated[
        bool,
        Meta(description="Continue a free one of this subagent and cwd"),
    ] = False
    role: Annotated[str, Meta(description="Replaces its role text")] | None = None
    text: Annotated[str, Meta(description="The task. It sees none of your context")] | None = None
    title: Annotated[str, Meta(description="For the operator")] | None = None
    goal: Goal | None = None
    model: str | None = None
    reasoning_effort: str | None = None
    worktree: Annotated[bool, Meta(description="Own git branch and folder")] | None = None
    base: Annotated[str, Meta(description="Branch to start from")] | None = None
    check: Annotated[str, Meta(description="Command that must pass; failures go back")] | None = (
        None
    )
    review: (
        Annotated[tuple[str, ...], Meta(description="Subagents that must then pass it")] | None
    ) = None
    rounds: Annotated[int, Meta(description="Most turns to pass; default 3")] | None = None
    max_cost: float | None = None
    max_tokens: int | None = None
    host: str = ""
    wait: Waits = True

    async def run(self, send: Send) -> shapes.Opened:
        own = {
            name: value
            for name, value in asdict(self).items()
            if name not in Terms.__struct_fields__
        }
        opened = await send(commands.Open(**own, terms=terms_in(self)))
        shape = shapes.Opened(
            **present.turn_fields(opened.turn),
            session=opened.turn.session,
            reused=opened.reused,
            config_options=present.options(opened.options, ROOM // 3),
            warnings=opened.warnings or None,
        )
        if skipped := opened.reuse_skipped:
            shape.reuse_skipped = shapes.Skipped(skipped.session, **asdict(skipped.failure))
        return present.with_output(shape, opened.turn)


class Prompt(Tool[shapes.Turn], frozen=True):
    """Send a session its next message. It remembers earlier turns; a closed one is revived. Blocks
    until the turn ends or needs you, and returns `status` as open does. During a turn it fails
    with SESSION_BUSY, or returns the pending request with `sent: false`.
    """

    name = "prompt"
    session: str
    text: str
    wait: Waits = True
    goal: Goal | None = None

    async def run(self, send: Send) -> shapes.Turn:
        return present.turn(await send(commands.Prompt(**asdict(self))))


class Approve(Tool[shapes.Turn], frozen=True):
    """Let a subagent do what it asked, this once. Read the approval's `command`, `paths`,
    `diff` and `input` first; if `truncated`, the item tool has it all. Then blocks as prompt does.
    """

    name = "approve"
    session: str
    approval_id: str
    option_id: Annotated[str, Meta(description="Pick exactly this of its options")] | None = None
    wait: Waits = True

    async def run(self, send: Send) -> shapes.Turn:
        command = commands.Approve(self.session, self.approval_id, self.option_id, wait=self.wait)
        return present.turn(await send(command))


class Allow(Tool[shapes.Turn], frozen=True):
    """Approve, and let identical requests in this session through unasked: the approval's
    `allow_covers` says which. Then blocks as prompt does.
    """

    name = "allow"
    session: str
    approval_id: str
    wait: Waits = True

    async def run(self, send: Send) -> shapes.Turn:
        command = commands.Allow(self.session, self.approval_id, wait=self.wait)
        return present.turn(await send(command))


class Reject(Tool[shapes.Turn], frozen=True):
    """Refuse a subagent's request. It may try another way. Then blocks as prompt does."""

    name = "reject"
    session: str
    approval_id: str
    wait: Waits = True
    reason: Annotated[str, Meta(description="Told to it: why, or what to do instead")] = ""

    async def run(self, send: Send) -> shapes.Turn:
        command = commands.Reject(self.session, self.approval_id, self.reason, wait=self.wait)
        return present.turn(await send(command))


class Answer(Tool[shapes.Turn], frozen=True):
    """Answer or decline a subagent's question. Then blocks as prompt does."""

    name = "answer"
    session: str
    question_id: str
    action: Action = "accept"
    content: (
        Annotated[
            dict[str, str | int | float | bool | list[str]],
            Meta(description="A value for each field of the question's requested_schema"),
        ]
        | None
    ) = None
    wait: Waits = True

    async def run(self, send: Send) -> shapes.Turn:
        command = commands.Answer(
            self.session, self.question_id, self.action, self.content, wait=self.wait
        )
        return present.turn(await send(command))


class Cancel(Tool[shapes.Cancelled], frozen=True):
    """Ask a subagent to stop its turn. Returns at once; wait reports the end. The session and
    edits so far stay. If it does not stop, close the session.
    """

    name = "cancel"
    session: str

    async def run(self, send: Send) -> shapes.Cancelled:
        return shapes.Cancelled(status=await send(commands.Cancel(self.session)))


class SetConfig(Tool[shapes.Settings], frozen=True):
    """Change one of a session's settings. A wrong id or value fails with the valid choices."""

    name = "set_config"
    session: str
    config_id: Annotated[
        str,
        Meta(description="model, reasoning_effort, mode, max_cost, max_tokens or an id"),
    ]
    value: Annotated[str, Meta(description='"true" or "false" for a boolean')]

    async def run(self, send: Send) -> shapes.Settings:
        options = await send(commands.SetConfig(**asdict(self)))
        return shapes.Settings(config_options=present.options(options, ROOM - 100))


class Close(Tool[shapes.Closed], frozen=True):
    """End a session's processes, or with no `session` those of all your sessions. History and
    worktree stay, and prompt revives it.
    """

    name = "close"
    session: str | None = None

    async def run(self, send: Send) -> shapes.Closed:
        closed = await send(commands.Close(self.session))
        rows = [(await send(commands.GetStatus(each))).summary for each in closed]
        unsent = [text for row in rows for text in row.unsent]
        return shapes.Closed(closed=closed, unsent_prompts=unsent or None)


class Delete(Tool[shapes.Deleted], frozen=True):
    """Erase a session and its history for good; close is usually what you want. Refused while its
    worktree holds unmerged work.
    """

    name = "delete"
    session: str
    force: Annotated[bool, Meta(description="Discard unmerged work too")] = False

    async def run(self, send: Send) -> shapes.Deleted:
        deleted = await send(commands.Delete(self.session, self.force))
        return shapes.Deleted(session=deleted.session, native=deleted.native)


class Wait(Tool[shapes.Turn], frozen=True):
    """Block until one of your sessions finishes a turn or needs an approval or answer, and return
    that with its `session`. Each result comes once and none is lost, so call again for the next.
    A failed turn has `error`. `running` means the timeout passed; `done` with no `session` means
    nothing is left to wait for.
    """

    name = "wait"
    reads = True
    sessions: Annotated[tuple[str, ...], Meta(description="Default: all yours")] | None = None
    timeout: Annotated[float, Meta(ge=0, description="Seconds")] = 50

    @property
    def subject(self) -> str | None:
        return self.sessions[0] if self.sessions and len(self.sessions) == 1 else None

    async def run(self, send: Send) -> shapes.Turn:
        turn = await send(commands.Wait(self.sessions or None, min(self.timeout, _LONGEST_WAIT)))
        return present.turn(turn, turn.session or None)
