"""The tools that only read. Each docstring is what a model reads."""

from typing import Annotated

import msgspec
from msgspec import Meta

from cockpit_core.mcp import present, shapes
from cockpit_core.mcp.sizes import ROOM, clip, prefix, take, weight
from cockpit_core.mcp.tool import Number, Offset, Send, Tool
from cockpit_core.model import commands
from cockpit_core.model.sessions import State


class Subagents(Tool[shapes.Subagents], frozen=True):
    """List the coding agents that you can delegate to, and what each is for. Start here, then
    call open with a `name` that is `installed`.
    """

    name = "subagents"
    reads = True
    offset: Offset = 0

    async def run(self, send: Send) -> shapes.Subagents:
        listed = (await send(commands.Subagents(everywhere=True)))[self.offset :]
        rows = (
            shapes.Subagent(
                name=each.name,
                adapter=each.adapter,
                description=each.description,
                profile=each.profile,
                installed=each.installed,
                problem=each.problem,
                host=each.host or None,
            )
            for each in listed
        )
        page = shapes.Subagents(
            subagents=take((clip(row, present.ROW) for row in rows), ROOM - 100)
        )
        if len(page.subagents) < len(listed):
            page.continue_at(self.offset + len(page.subagents))
        return page


class Sessions(Tool[shapes.Sessions], frozen=True):
    """List stored sessions, the last prompted first, to find earlier work. One that is CLOSED and
    `in_use` is someone else's: you can read it but not act on it.
    """

    name = "sessions"
    reads = True
    cwd: Annotated[str, Meta(description="Only those in this directory")] | None = None
    status: (
        Annotated[str, Meta(description="Only IDLE, RUNNING, ASKING, QUESTIONING or CLOSED ones")]
        | None
    ) = None
    offset: Offset = 0

    async def run(self, send: Send) -> shapes.Sessions:
        listed = [
            each
            for each in await send(commands.Sessions(self.cwd))
            if each.id
            and self.status in (None, State.CLOSED if present.is_elsewhere(each) else each.state)
        ][self.offset :]
        page = shapes.Sessions(sessions=take(map(present.session_row, listed), ROOM - 100))
        if len(page.sessions) < len(listed):
            page.continue_at(self.offset + len(page.sessions))
        return page


class Status(Tool[shapes.Status], frozen=True):
    """A session's state, pending approvals and questions, settings, last `error`, and `guard`
    (what it must ask before doing). Do not poll this: wait blocks until something happens.
    """

    name = "status"
    reads = True
    session: str
    offset: Offset = 0

    async def run(self, send: Send) -> shapes.Status:
        status = await send(commands.GetStatus(self.session))
        page = shapes.Status(
            **present.state_fields(status.summary),
            config={option.id: option.current_value for option in status.detail.options},
            warnings=status.detail.warnings or None,
            check=status.summary.check,
            reviews=status.summary.reviews or None,
        )
        page = clip(page, ROOM // 3)
        if present.list_requests(page, status, ROOM - weight(page), self.offset):
            page.continue_at(self.offset + len(page.approvals) + len(page.questions))
        return page


class Progress(Tool[shapes.Progress], frozen=True):
    """A session's latest plan, context use and cost, title and slash commands."""

    name = "progress"
    reads = True
    session: str
    offset: Offset = 0

    async def run(self, send: Send) -> shapes.Progress:
        status = await send(commands.GetStatus(self.session))
        usage, title = present.usage(status.summary), status.detail.agent_title
        page = clip(shapes.Progress(plan=[], usage=usage, title=title, commands=[]), present.ROW)
        listed = [*present.plan(status.detail), *present.commands(status.detail)][self.offset :]
        shown = take(listed, ROOM - weight(page))
        page.plan = [each for each in shown if isinstance(each, shapes.PlanEntry)]
        page.commands = [each for each in shown if isinstance(each, shapes.SlashCommand)]
        if len(shown) < len(listed):
            page.continue_at(self.offset + len(shown))
        return page


class Output(Tool[shapes.Output], frozen=True):
    """Read the reply of a session's last finished turn, or of `turn_id`. When a turn's result
    says `more`, get the rest here with its `turn_id` and `next_offset`.
    """

    name = "output"
    reads = True
    session: str
    turn_id: Number | None = None
    offset: Offset = 0

    async def run(self, send: Send) -> shapes.Output:
        turn = await send(commands.Output(self.session, self.turn_id, self.offset))
        shape = shapes.Output(**present.ending_fields(turn), output="")
        return present.with_output(shape, turn, self.offset)


class Item(Tool[shapes.OneItem], frozen=True):
    """Read one transcript item whole. One too large for a page comes as pieces of JSON text in
    `data_json`.
    """

    name = "item"
    reads = True
    session: str
    id: Annotated[str, Meta(description="An id from snapshot, an approval_id or a question_id")]
    offset: Offset = 0

    async def run(self, send: Send) -> shapes.OneItem:
        item = present.item(await send(commands.GetItem(self.session, self.id)))
        page = shapes.OneItem(item=item)
        if not self.offset and weight(page) <= ROOM:
            return page
        rest = msgspec.json.encode(item.data).decode()[self.offset :]
        item.data, item.truncated = {}, True
        page = clip(page, present.ROW)
        page.data_json = prefix(rest, ROOM - weight(page))
        if len(page.data_json) < len(rest):
            page.continue_at(self.offset + len(page.data_json))
        return page
