"""Read a session's items and its turns' results, from the store overlaid with what is in memory."""

from collections.abc import AsyncIterator
from functools import reduce
from typing import NamedTuple

from msgspec import convert
from msgspec.structs import asdict, replace

from cockpit_core.engine.runners import Runners
from cockpit_core.engine.session.session import Session
from cockpit_core.model.changes import TurnFiles
from cockpit_core.model.checks import Verdicts
from cockpit_core.model.errors import CockpitError, Code, Failure
from cockpit_core.model.items import Item, Kind
from cockpit_core.model.limits import OUTPUT_PAGE_CHARACTERS
from cockpit_core.model.results import Page, TurnResult
from cockpit_core.model.sessions import TurnEnd
from cockpit_core.store import queries
from cockpit_core.store.database import Store
from cockpit_core.store.records import Selection

_BOOKMARKS = 32


class _Place(NamedTuple):
    """The start of one message of a reply."""

    offset: int = 0
    position: int = 0


class History:
    def __init__(self, store: Store, runners: Runners) -> None:
        self._store = store
        self._runners = runners
        # By session and turn, where the last page ended. Else each would read all before it.
        self._bookmarks: dict[tuple[int, int], _Place] = {}

    async def items(self, session: Session, wanted: Selection) -> Page:
        transcript = session.transcript
        held = [item for item in transcript.held() if _selects(wanted, item)]
        page = Page([], False)
        if wanted.since < transcript.released_rev:
            page = await self._store.read(queries.items, session.key, wanted)
        merged = {item.position: item for item in page.items}
        for item in held:
            # Past the end of a page that was cut, the store has items that we did not get.
            if page.more and page.items and _is_beyond(item, page, wanted):
                continue
            if item.position not in merged or merged[item.position].rev < item.rev:
                merged[item.position] = item
        found = [merged[position] for position in sorted(merged)]
        extra = max(0, len(found) - wanted.limit)
        return Page(
            found[extra:] if wanted.newest else found[: wanted.limit], page.more or extra > 0
        )

    async def of_turn(
        self, session: Session, turn_id: int, kinds: tuple[Kind, ...], start: int = 0
    ) -> AsyncIterator[Item]:
        prompt = session.transcript.find(f"prompt:{turn_id}")
        start = max(start, prompt.position if prompt else 0)
        wanted = Selection(start=start, kinds=kinds, turn_id=turn_id)
        while True:
            page = await self.items(session, wanted)
            for item in page.items:
                yield item
            if not page.more:
                return
            wanted = replace(wanted, start=page.items[-1].position + 1)

    async def result(
        self,
        session: Session,
        turn_id: int | None = None,
        offset: int = 0,
        length: int = OUTPUT_PAGE_CHARACTERS,
    ) -> TurnResult:
        """A finished turn, by default the last, once its end is on the disk."""
        last = session.record.last_turn
        if turn_id is None and last:
            turn_id = last.id
        if turn_id is None:
            return TurnResult(status="done", session=session.id, output="")
        await self._runners.of(session).finished()
        if (end := turn_end(session, turn_id)) is None:
            problem = (
                "is still running"
                if turn_id == session.turns.current_id
                else "is not one of its own"
            )
            message = f"Turn {turn_id} of {session.id} {problem}. Leave it out to get the last."
            raise CockpitError(Code.ITEM_NOT_FOUND, message)
        # A turn that only carried a rejection's reason goes on from the earlier ones.
        item = session.transcript.find(f"turn:{turn_id}")
        chain = [*(item.data.get("earlier_turns", ()) if item else ()), turn_id]
        ends = filter(None, (session.transcript.find(f"turn:{each}") for each in chain))
        files = reduce(TurnFiles.followed_by, (convert(each.data, TurnFiles) for each in ends))
        output, next_offset = await self._page_of_reply(session, chain, offset, length)
        verdicts = session.rounds.standing
        if item and (session.turn or not last or last.id != turn_id):  # its files have moved on
            verdicts = convert(item.data.get("verdicts", {}), Verdicts)
        return TurnResult(
            status="done",
            session=session.id,
            turn_id=turn_id,
            check=verdicts.check,
            reviews=verdicts.reviews,
            outcome=end.outcome,
            stop_reason=end.stop_reason,
            output=output,
            next_offset=next_offset,
            error=end.error,
            worktree=session.record.worktree,
            unsent=tuple(session.record.unsent) if last and last.id == turn_id else (),
            **asdict(files),
        )

    async def prompts(self, session: Session) -> list[str]:
        """What people and callers have asked of it: the first prompt, and the latest after it."""
        kinds = (Kind.PROMPT,)
        first = await self.items(session, Selection(kinds=kinds, limit=1))
        latest = await self.items(session, Selection(kinds=kinds, limit=50, newest=True))
        items = {item.position: item for item in (*first.items, *latest.items)}
        return [item.text for item in items.values() if item.data.get("origin") != "rule"]

    async def last_words(self, session: Session) -> str:
        """The end of the latest reply."""
        page = await self.items(session, Selection(kinds=(Kind.MESSAGE,), limit=3, newest=True))
        items = [each for each in page.items if each.turn_id == page.items[-1].turn_id]
        own = (each for each in items if "child_session" not in each.data)
        return "".join(("" if each.data.get("continues") else "\n\n") + each.text for each in own)

    async def _page_of_reply(
        self, session: Session, turns: list[int], offset: int, length: int
    ) -> tuple[str, int | None]:
        """Its text, and the offset of the next page if there is one."""
        key, stop, kept = (session.key, turns[-1]), offset + length, []
        place = self._bookmarks.pop(key, _Place())
        seen, start = place if place.offset <= offset else _Place()
        for turn_id in turns:
            async for item in self.of_turn(session, turn_id, (Kind.MESSAGE,), start):
                if not (text := item.text) or "child_session" in item.data:
                    continue
                if seen and not item.data.get("continues"):
                    text = f"\n\n{text}"
                kept.append(text[max(0, offset - seen) : stop - seen])
                if seen + len(text) > stop:
                    self._bookmarks[key] = _Place(seen, item.position)
                    if len(self._bookmarks) > _BOOKMARKS:
                        del self._bookmarks[next(iter(self._bookmarks))]
                    return "".join(kept), stop
                seen += len(text)
        return "".join(kept), None


def turn_end(session: Session, turn_id: int) -> TurnEnd | None:
    if (item := session.transcript.find(f"turn:{turn_id}")) is None:
        return None
    data = item.data
    error = Failure(Code(data["code"]), data["error"]) if data["code"] else None
    changed = convert(data, TurnFiles).changed_files
    return TurnEnd(turn_id, data["outcome"], data["stopReason"], error, changed)


def _selects(wanted: Selection, item: Item) -> bool:
    return (
        item.rev > wanted.since
        and wanted.start <= item.position
        and (wanted.stop is None or item.position < wanted.stop)
        and (wanted.kinds is None or item.kind in wanted.kinds)
        and wanted.turn_id in (None, item.turn_id)
    )


def _is_beyond(item: Item, page: Page, wanted: Selection) -> bool:
    if wanted.newest:
        return item.position < page.items[0].position
    return item.position > page.items[-1].position
