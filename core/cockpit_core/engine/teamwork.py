"""What the operator does across and to sessions: hand over, merge, hold, rename."""

import asyncio
import re
from typing import TYPE_CHECKING

from msgspec.structs import asdict

from cockpit_core.engine.isolating import restore_worktree
from cockpit_core.engine.peers import Peer
from cockpit_core.engine.session import Queued, Session
from cockpit_core.engine.turns import check_prompt
from cockpit_core.model import commands
from cockpit_core.model.errors import CockpitError, Code
from cockpit_core.model.items import Kind
from cockpit_core.model.results import Forwarded, Merged
from cockpit_core.model.sessions import Role
from cockpit_core.model.text import one_line
from cockpit_core.workspace import worktrees

if TYPE_CHECKING:
    from cockpit_core.engine.engine import Engine


class Teamwork:
    def __init__(self, engine: "Engine") -> None:
        self._engine = engine
        self._merging = asyncio.Lock()

    async def forward(self, peer: Peer, command: commands.Forward) -> Forwarded:
        engine = self._engine
        source = engine.sessions.find(peer, command.session)
        if (command.to_session is None) == (command.subagent is None):
            raise CockpitError(Code.INVALID_OPTION, "Name one target: a session or a subagent.")
        await restore_worktree(peer, source)
        body = await self._handed_over(peer, source, command.what)
        origin = f"{source.record.subagent} (session {source.id}, in {source.record.cwd})"
        # The note comes last, where a model looks for what to do.
        text = f"The {command.what} of {origin}:\n\n{body}\n\n{command.note}".strip()
        check_prompt(text)
        if command.to_session is not None:
            target = engine.sessions.find_to_act(peer, command.to_session)
        else:
            subagent = engine.subagents.resolve(peer, command.subagent or "")
            # It works where the source does, so that it sees the same files.
            title = one_line(f"re: {source.name}", 60)
            opening = commands.Open(subagent.name, source.record.cwd, title=title, worktree=False)
            target = engine.opening.create(peer, subagent, opening)
        turn = await engine.turns.send(Queued(text, peer, source.id), target)
        link = {"event": "forward", "to": target.id, "what": command.what, "note": command.note}
        source.transcript.add(Kind.EVENT, source.turn_id, link)
        engine.sessions.tell_caller(peer, source, "forward", f"to {target.id}")
        engine.changed(source)
        return Forwarded(**asdict(engine.summary(target, peer)), turn=turn)

    async def merge(self, peer: Peer, command: commands.Merge) -> Merged:
        session = self._engine.sessions.find_to_act(peer, command.session)
        if (worktree := session.record.worktree) is None:
            message = f"Session {session.id} has no worktree: its work is in {session.record.cwd}."
            raise CockpitError(Code.INVALID_STATE, message)
        if session.turn:
            message = f"Session {session.id} is in a turn. Wait for it or cancel it, then merge."
            raise CockpitError(Code.SESSION_BUSY, message)

        async def merge() -> Merged:
            async with self._merging:
                subject = f"{session.record.subagent}: {one_line(session.name, 60)}"
                merged = await asyncio.to_thread(worktrees.merge, worktree, subject, peer.env)
            self._engine.edits.forget(session)
            if merged.commit:
                text = f"Merged into {merged.branch} as {merged.commit[:10]}"
                session.transcript.add(Kind.EVENT, None, {"event": "merge", "text": text})
                self._engine.sessions.tell_caller(peer, session, "merge", text)
                self._engine.changed(session)
            return merged

        return await asyncio.shield(self._engine.spawn(merge()))

    async def rename(self, peer: Peer, command: commands.Rename) -> None:
        session = self._engine.sessions.find_to_act(peer, command.session)
        session.record.title = one_line(command.title)
        self._engine.changed(session)
        await self._engine.journal.try_commit()

    async def hold(self, peer: Peer, command: commands.Hold) -> None:
        sessions = self._engine.sessions
        session = sessions.find_to_act(peer, command.session)
        if not session.is_open:
            message = f"Session {session.id} is closed, so there is nothing to hold. Revive it."
            raise CockpitError(Code.INVALID_STATE, message)
        if session.owner is None and command.held:
            sessions.own(peer, session)
        session.held = command.held or session.owner is sessions.operator
        sessions.tell_caller(peer, session, "hold" if command.held else "release")
        self._engine.changed(session)

    async def take_approvals(self, peer: Peer, command: commands.TakeApprovals) -> None:
        engine = self._engine
        peer.must_be_operator("change who approves")
        session = engine.sessions.find_to_act(peer, command.session)
        session.record.approvals_taken = command.taken
        if command.taken:
            session.grants = {g: by for g, by in session.grants.items() if by is Role.OPERATOR}
        engine.requests.redescribe(session)
        engine.settings.describe(session)
        engine.starting.restart_if_outdated(session)
        if command.taken and session.turn and session.brief and not session.brief.subagent.must_ask:
            title = "This agent was not launched to ask. It will from its next turn."
            session.transcript.add(
                Kind.NOTICE, session.turn_id, {"severity": "warning", "title": title}
            )
        if session.starting:
            await asyncio.wait([session.starting])
        action = "take_approvals" if command.taken else "return_approvals"
        engine.sessions.tell_caller(peer, session, action)
        await engine.journal.try_commit()

    async def mark_seen(self, peer: Peer, command: commands.MarkSeen) -> None:
        session = self._engine.sessions.find(peer, command.session)
        self._engine.waiting.mark_read(peer, session, command.turn_id)
        if session.record.unread:
            session.record.unread = False
            self._engine.changed(session)

    async def _handed_over(self, peer: Peer, source: Session, what: str) -> str:
        if what == "diff":
            found = await self._engine.edits.of(peer, source)
            body = "".join(change.patch or f"{change.path}: binary\n" for change in found)
            fence = "`" * max([2, *map(len, re.findall("`+", body))]) + "`"
            body = body and f"{fence}diff\n{body}{fence}"
        else:
            result = await self._engine.replies.result(source)
            body = (result.output or "").strip()
            if result.next_offset:
                body += f"\n\n[cut here; `cockpit show {source.id}` has the rest]"
        if not body:
            message = f"Session {source.id} has no {what} to forward yet. Let it finish a turn."
            raise CockpitError(Code.INVALID_STATE, message)
        return body
