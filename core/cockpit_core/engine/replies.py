"""What a finished turn came to: its outcome, its reply and its changed files."""

import asyncio
from collections.abc import AsyncIterator
from typing import TYPE_CHECKING

from cockpit_core.engine.peers import Peer
from cockpit_core.engine.reading import bounded
from cockpit_core.engine.session import Session
from cockpit_core.model import commands
from cockpit_core.model.errors import CockpitError, Code, Failure
from cockpit_core.model.items import Kind
from cockpit_core.model.limits import OUTPUT_PAGE_CHARACTERS
from cockpit_core.model.results import TurnResult
from cockpit_core.model.sessions import TurnEnd

if TYPE_CHECKING:
    from cockpit_core.engine.engine import Engine


class Replies:
    def __init__(self, engine: "Engine") -> None:
        self._engine = engine

    def turn_end(self, session: Session, turn_id: int) -> TurnEnd | None:
        if (item := session.transcript.find(f"turn:{turn_id}")) is None:
            return None
        data = item.data
        error = Failure(Code(data["code"]), data["error"]) if data["code"] else None
        changed = tuple(data.get("changed_files", ()))
        return TurnEnd(turn_id, data["outcome"], data["stopReason"], error, changed)

    async def result(
        self, session: Session, turn_id: int | None = None, offset: int = 0
    ) -> TurnResult:
        """A finished turn, by default the last, once its end is on the disk."""
        if turn_id is None and session.record.last_turn:
            turn_id = session.record.last_turn.id
        if turn_id is None:
            return TurnResult(status="done", session=session.id, output="")
        if session.finishing and not session.finishing.done():
            await asyncio.wait([session.finishing])
        if (end := self.turn_end(session, turn_id)) is None:
            problem = "is still running" if turn_id == session.turn_id else "is not one of its own"
            message = f"Turn {turn_id} of {session.id} {problem}. Leave it out to get the last."
            raise CockpitError(Code.ITEM_NOT_FOUND, message)
        stop, seen, kept = offset + OUTPUT_PAGE_CHARACTERS, 0, []
        # A turn that only carried a rejection's reason goes on from the earlier ones.
        item = session.transcript.find(f"turn:{turn_id}")
        chain = [*(item.data.get("earlier_turns", ()) if item else ()), turn_id]
        ends = filter(None, (self.turn_end(session, each) for each in chain))
        changed = tuple(sorted({path for each in ends for path in each.changed_files}))
        async for text in self._reply(session, chain):
            kept.append(text[max(0, offset - seen) : max(0, stop - seen)])
            if (seen := seen + len(text)) > stop:
                break
        return TurnResult(
            status="done",
            session=session.id,
            turn_id=turn_id,
            outcome=end.outcome,
            stop_reason=end.stop_reason,
            output="".join(kept),
            next_offset=stop if seen > stop else None,
            error=end.error,
            changed_files=changed,
            worktree=session.record.worktree,
        )

    async def output(self, peer: Peer, command: commands.Output) -> TurnResult:
        session = self._engine.sessions.find(peer, command.session)
        return await self.result(session, command.turn_id, bounded(command.offset))

    async def _reply(self, session: Session, turns: list[int]) -> AsyncIterator[str]:
        started = False
        for turn_id in turns:
            async for item in self._engine.reading.of_turn(session, turn_id, (Kind.MESSAGE,)):
                if (text := item.text) and "child_session" not in item.data:
                    if started and not item.data.get("continues"):
                        yield "\n\n"
                    yield text
                    started = True
