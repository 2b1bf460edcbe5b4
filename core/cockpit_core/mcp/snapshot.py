"""The snapshot tool: the transcripts of several sessions, one page at a time."""

from typing import Annotated

from msgspec import Meta
from msgspec.structs import replace

from cockpit_core.mcp import present, shapes
from cockpit_core.mcp.sizes import ROOM, clip, take, weight
from cockpit_core.mcp.tool import Offset, Send, Tool
from cockpit_core.model import commands, results
from cockpit_core.model.errors import CockpitError, Code
from cockpit_core.model.hosts import KEYS
from cockpit_core.model.items import Kind

# An offset names a session and a position in it, so it stays true while transcripts grow.
_POSITIONS = 10**9
_PLACES = 2**22 - 3  # a prime, twice which times the positions is still a safe number in JSON
_MOST_ITEMS = 200  # more than fit on a page
_HEADING = ROOM * 3 // 5  # what a session may take before its items


class Snapshot(Tool[shapes.Snapshot], frozen=True):
    """Look inside your open sessions, or the one named: state, plan, results not yet handed to you
    (`notifications`) and transcript `items`. Keep it small with simplify, types and last. For
    changes only, pass back `seq` as `since`, with `server_id`; after several pages, the first
    page's `seq`.
    """

    name = "snapshot"
    reads = True
    session: str | None = None
    since: float | None = None
    server_id: str | None = None
    ack: Annotated[tuple[str, ...], Meta(description="Keys of notifications to drop")] = ()
    types: Annotated[tuple[Kind, ...], Meta(description="Only these kinds")] | None = None
    exclude_types: tuple[Kind, ...] = ()
    last: Annotated[int, Meta(ge=1, description="Only the last N items per session")] | None = None
    simplify: Annotated[bool, Meta(description="Leave out tool input and output")] = False
    offset: Offset = 0

    async def run(self, send: Send) -> shapes.Snapshot:
        first_key, start = divmod(self.offset, _POSITIONS)
        query = self._query()
        # Items are fetched one session at a time, since most would not fit. What changes
        # meanwhile is later than this `seq`, so at worst it is seen twice.
        overview = await send(replace(query, kinds=(), ack=self.ack))
        page = shapes.Snapshot(
            server_id=overview.server_id, seq=overview.seq, reset=overview.reset, sessions=[]
        )
        query = replace(query, since=None) if overview.reset else query
        summaries = (each.status.summary for each in overview.sessions)
        places = sorted((_place(each.key), each.id) for each in summaries if each.id)
        for key, session in (place for place in places if place[0] >= first_key):
            position = start if key == first_key else 0
            try:
                found = await send(replace(query, session=session, start=position))
            except CockpitError as error:
                if error.code is Code.SESSION_NOT_FOUND:  # deleted since the overview
                    continue
                raise
            if (left_at := self._add(page, found.sessions[0], position)) is not None:
                page.continue_at(key * _POSITIONS + left_at)
                break
        return page

    def _query(self) -> commands.Snapshot:
        kinds = self.types
        if self.exclude_types:
            wanted = tuple(Kind) if kinds is None else kinds
            kinds = tuple(kind for kind in wanted if kind not in self.exclude_types)
        return commands.Snapshot(
            session=self.session,
            since=None if self.since is None else int(min(max(self.since, 0), 2**53)),
            server_id=self.server_id,
            kinds=kinds,
            last=self.last and min(self.last, _POSITIONS),
            limit=_MOST_ITEMS,
        )

    def _add(self, page: shapes.Snapshot, found: results.SessionSnapshot, start: int) -> int | None:
        """Add what fits of a session. Returns the position that the next page starts from."""
        shape = self._heading(found)
        largest = ROOM - 400 - weight(shape)  # what an item could have on a page of its own
        room = ROOM - weight(page) - weight(shape)
        whole = (present.item(each, self.simplify) for each in found.page.items)
        # An item that has to be cut anyway leaves room for its neighbours.
        items = (each if weight(each) <= largest else clip(each, present.ROW) for each in whole)
        shape.items = take(items, room, at_least=0 if page.sessions else 1)
        if page.sessions and (room < 0 or (found.page.items and not shape.items)):
            return start
        page.sessions.append(shape)
        if shape.items and (found.page.more or len(shape.items) < len(found.page.items)):
            return found.page.items[len(shape.items) - 1].position + 1
        return None

    def _heading(self, found: results.SessionSnapshot) -> shapes.SessionSnapshot:
        summary, detail = found.status.summary, found.status.detail
        notifications = (
            shapes.Notification(
                key=each.key,
                type=each.type,
                turn_id=each.turn_id,
                outcome=each.outcome,
                **present.request_field(each.request, present.ROW),
            )
            for each in found.notifications
        )
        shape = shapes.SessionSnapshot(
            **present.state_fields(summary),
            plan=present.plan(detail),
            usage=present.usage(summary),
            title=detail.agent_title,
            commands=None if self.simplify else present.commands(detail),
            config_options=present.options(detail.options, present.ROW),
            notifications=take(notifications, present.ROW),
            items=[],
        )
        requests_left = present.list_requests(shape, found.status, present.ROW)
        shape.truncated = requests_left or len(shape.notifications) < len(found.notifications)
        return clip(shape, _HEADING)


def _place(key: int) -> int:
    """Another host's keys are too large for an offset."""
    return key if key < KEYS else _PLACES + key % _PLACES
