"""The tools for work that nobody watches, and for landing it. Docstrings are what a model reads."""

from typing import Annotated, Literal

from msgspec import Meta

from cockpit_core.mcp import present, shapes
from cockpit_core.mcp.sizes import ROOM, take
from cockpit_core.mcp.tool import Offset, Send, Tool
from cockpit_core.model import commands
from cockpit_core.model.errors import CockpitError, Code
from cockpit_core.model.landing import How
from cockpit_core.model.tasks import Terms
from cockpit_core.views.tasks import line_of


class Queue(Tool[shapes.Queued], frozen=True):
    """Queue tasks, each in a worktree; then wait for each. Several subagents race."""

    name = "queue"
    subagents: Annotated[tuple[str, ...], Meta(min_length=1)]
    cwd: str
    tasks: tuple[str, ...]
    parallel: int | None = None
    check: str | None = None
    review: tuple[str, ...] | None = None
    rounds: int | None = None
    max_cost: float | None = None
    max_tokens: int | None = None

    async def run(self, send: Send) -> shapes.Queued:
        first, *rivals = self.subagents
        opening = commands.Open(first, self.cwd, terms=terms_in(self))
        made = await send(commands.Queue(opening, self.tasks, tuple(rivals), self.parallel))
        return shapes.Queued(count=len(made), sessions=[each.id for each in made])


class Task(Tool[shapes.Acted], frozen=True):
    """check: run its check now. keep: delete its rivals in a race. handover: to `subagent`.
    first, last: move it in the queue.
    """

    name = "task"
    session: str
    action: Literal["check", "keep", "handover", "first", "last"]
    subagent: str = ""

    async def run(self, send: Send) -> shapes.Acted:
        done = shapes.Acted(session=self.session)
        if self.action == "check":
            found = await send(commands.RunCheck(self.session))
            done.check, done.reviews = found.check, found.reviews or None
        elif self.action == "keep":
            done.deleted = [each.id for each in await send(commands.Keep(self.session))]
        elif self.action != "handover":
            await send(commands.Reorder(self.session, self.action))
        elif self.subagent:
            await send(commands.HandOver(self.session, self.subagent))
        else:
            raise CockpitError(Code.INVALID_OPTION, "A handover needs `subagent`.")
        return done


class Merge(Tool[shapes.Merged], frozen=True):
    """Land a worktree's work, all or nothing, once its check and reviews pass. Never pushes."""

    name = "merge"
    session: str
    squash: bool = False
    message: str | None = None
    here: bool = False

    async def run(self, send: Send) -> shapes.Merged:
        how: How = "squash" if self.squash else "merge"
        command = commands.Merge(self.session, how=how, message=self.message, here=self.here)
        merged = await send(command)
        return shapes.Merged(
            branch=merged.branch, commit=merged.commit, files=merged.files, output=merged.output
        )


class Digest(Tool[shapes.Digest], frozen=True):
    """A line on how each task stands."""

    name = "digest"
    reads = True
    offset: Offset = 0

    async def run(self, send: Send) -> shapes.Digest:
        entries = (await send(commands.GetDigest())).entries[self.offset :]
        lines = (present.digest_line(each.session, line_of(each)) for each in entries)
        shape = shapes.Digest(tasks=take(lines, ROOM - 100))
        if len(shape.tasks) < len(entries):
            shape.continue_at(self.offset + len(shape.tasks))
        return shape


def terms_in(tool: Tool[shapes.Result]) -> Terms:
    """A model that fills in every argument must not switch the config's check off by that."""
    given = {name: getattr(tool, name) for name in Terms.__struct_fields__}
    return Terms(**{name: value for name, value in given.items() if value})
