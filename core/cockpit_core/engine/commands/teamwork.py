"""Show a session's changes, hand its work to another session, and merge it."""

import asyncio
import re

from msgspec.structs import asdict

from cockpit_core.engine.changes import WorkMerged
from cockpit_core.engine.commands import opening, prompts
from cockpit_core.engine.parts import Parts
from cockpit_core.engine.peers import Peer
from cockpit_core.engine.session.session import Session
from cockpit_core.model import commands
from cockpit_core.model.errors import CockpitError, Code
from cockpit_core.model.items import Kind
from cockpit_core.model.results import FileChange, Forwarded, Merged
from cockpit_core.model.text import one_line
from cockpit_core.workspace import worktrees


async def changed_files(
    parts: Parts, peer: Peer, command: commands.ChangedFiles
) -> list[FileChange]:
    return await _changes(parts, peer, parts.registry.find(peer, command.session))


async def forward(parts: Parts, peer: Peer, command: commands.Forward) -> Forwarded:
    source = parts.registry.find(peer, command.session)
    if (command.to_session is None) == (command.subagent is None):
        raise CockpitError(Code.INVALID_OPTION, "Name one target: a session or a subagent.")
    await parts.runners.of(source).restore_worktree(peer.env)
    body = await _handed_over(parts, peer, source, command.what)
    origin = f"{source.record.subagent} (session {source.id}, in {source.record.cwd})"
    # The note comes last, where a model looks for what to do.
    text = f"The {command.what} of {origin}:\n\n{body}\n\n{command.note}".strip()
    prompts.check_prompt(text)
    if command.to_session is not None:
        target = parts.registry.find_to_act(peer, command.to_session)
    else:
        subagent = parts.subagents.resolve(peer.env, command.subagent or "")
        # It works where the source does, so that it sees the same files.
        title = one_line(f"re: {source.name}", 60)
        wanted = commands.Open(subagent.name, source.record.cwd, title=title, worktree=False)
        target = opening.create(parts, peer, subagent, wanted)
    turn = await prompts.send(parts, peer, target, peer.prompt(text, source.id))
    link = {"event": "forward", "to": target.id, "what": command.what, "note": command.note}
    with parts.runners.change(source):
        source.transcript.add(Kind.EVENT, source.turns.current_id, link)
    parts.callers.tell(peer, source, "forward", f"to {target.id}")
    return Forwarded(**asdict(parts.summaries.of(target, peer)), turn=turn)


async def merge(parts: Parts, peer: Peer, command: commands.Merge) -> Merged:
    session = parts.registry.find_to_act(peer, command.session)
    if (worktree := session.record.worktree) is None:
        message = f"Session {session.id} has no worktree: its work is in {session.record.cwd}."
        raise CockpitError(Code.INVALID_STATE, message)
    if session.turn:
        message = f"Session {session.id} is in a turn. Wait for it or cancel it, then merge."
        raise CockpitError(Code.SESSION_BUSY, message)

    async def bring() -> Merged:
        async with parts.runners.of(session).lease, parts.worktrees.merging:
            subject = f"{session.record.subagent}: {one_line(session.name, 60)}"
            merged = await asyncio.to_thread(worktrees.merge, worktree, subject, peer.env)
        parts.bus.publish(session, WorkMerged())
        if merged.commit:
            text = f"Merged into {merged.branch} as {merged.commit[:10]}"
            with parts.runners.change(session):
                session.transcript.add(Kind.EVENT, None, {"event": "merge", "text": text})
            parts.callers.tell(peer, session, "merge", text)
        return merged

    return await parts.tasks.finish(bring())


async def _changes(parts: Parts, peer: Peer, session: Session) -> list[FileChange]:
    runner = parts.runners.of(session)
    await runner.restore_worktree(peer.env)
    await runner.finished()
    return await parts.changes.of(session, peer.env)


async def _handed_over(parts: Parts, peer: Peer, source: Session, what: str) -> str:
    if what == "diff":
        found = await _changes(parts, peer, source)
        body = "".join(change.patch or f"{change.path}: binary\n" for change in found)
        fence = "`" * max([2, *map(len, re.findall("`+", body))]) + "`"
        body = body and f"{fence}diff\n{body}{fence}"
    else:
        result = await parts.history.result(source)
        body = (result.output or "").strip()
        if result.next_offset:
            body += f"\n\n[cut here; `cockpit show {source.id}` has the rest]"
    if not body:
        message = f"Session {source.id} has no {what} to forward yet. Let it finish a turn."
        raise CockpitError(Code.INVALID_STATE, message)
    return body


HANDLERS = {
    commands.ChangedFiles: changed_files,
    commands.Forward: forward,
    commands.Merge: merge,
}
