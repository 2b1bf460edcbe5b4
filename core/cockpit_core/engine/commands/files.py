"""Show what a session has done to files, merge it, or undo it."""

from cockpit_core.engine.changes import WorkMerged, site_of
from cockpit_core.engine.parts import Parts
from cockpit_core.engine.peers import Peer
from cockpit_core.engine.session.session import Session
from cockpit_core.model import commands
from cockpit_core.model.changes import Merged, SessionDiff, Undone
from cockpit_core.model.errors import CockpitError, Code
from cockpit_core.model.items import Kind
from cockpit_core.model.text import exact_line, one_line
from cockpit_core.workspace.git import listed


async def get_diff(parts: Parts, peer: Peer, command: commands.GetDiff) -> SessionDiff:
    return await diff_of(parts, peer, parts.registry.find(peer, command.session), command.turn)


async def diff_of(
    parts: Parts, peer: Peer, session: Session, turn: int | None = None
) -> SessionDiff:
    runner = parts.runners.of(session)
    await runner.restore_worktree(peer.env)
    await runner.finished()
    return await parts.changes.diff(session, peer.env, turn)


async def merge(parts: Parts, peer: Peer, command: commands.Merge) -> Merged:
    session = parts.registry.find_to_act(peer, command.session)
    if (worktree := session.record.worktree) is None:
        message = f"Session {session.id} has no worktree: its work is in {session.record.cwd}."
        raise CockpitError(Code.INVALID_STATE, message)
    _check_no_turn(session, "merge")
    runner = parts.runners.of(session)

    async def bring() -> Merged:
        subject = f"{session.record.subagent}: {one_line(session.name, 60)}"
        async with runner.lease, parts.changes.undisturbed(session, worktree.path):
            merged = await parts.worktrees.merge(
                site_of(session, peer.env), subject, command.verify
            )
        parts.changes.note_written(session, worktree.repository, merged.files)
        parts.bus.publish(session, WorkMerged())
        if merged.commit:
            text = f"Merged into {merged.branch} as {merged.commit[:10]}"
            await _announce(parts, peer, session, "merge", text)
        return merged

    return await parts.tasks.finish(bring())


async def undo(parts: Parts, peer: Peer, command: commands.Undo) -> Undone:
    session = parts.registry.find_to_act(peer, command.session)
    _check_no_turn(session, "undo")
    runner, site = parts.runners.of(session), site_of(session, peer.env)

    async def take_back() -> Undone:
        async with runner.lease:
            await runner.restore_worktree(peer.env)
            if command.preview:
                return await parts.workspace.preview_undo(site, command.turn, command.redo)
            async with parts.changes.undisturbed(session, site.top):
                undone = await parts.workspace.undo(site, command.turn, command.redo, command.plan)
            if not undone.applied:
                return undone
            paths = [each.path for each in undone.files]
            parts.changes.note_written(session, site.top, paths)
            with runner.change():  # before a prompt that waits for the lease is sent
                session.turns.tell_agent(_for_the_agent(undone))
        did = "Brought back" if undone.redo else "Undid"
        await _announce(parts, peer, session, "undo", f"{did} turn {undone.turn}: {_names(paths)}")
        return undone

    return await parts.tasks.finish(take_back())


def _check_no_turn(session: Session, verb: str) -> None:
    if session.turn:
        message = f"Session {session.id} is in a turn. Wait for it or cancel it, then {verb}."
        raise CockpitError(Code.SESSION_BUSY, message)


async def _announce(parts: Parts, peer: Peer, session: Session, event: str, text: str) -> None:
    with parts.runners.change(session):
        session.transcript.add(Kind.EVENT, None, {"event": event, "text": text})
    parts.callers.tell(peer, session, event, text)
    await parts.journal.try_commit()


def _for_the_agent(undone: Undone) -> str:
    files = _names([each.path for each in undone.files], 50)
    did = "has brought back" if undone.redo else "has undone"
    return (
        f"[The user {did} the changes that your turn {undone.turn} made to these files: {files}. "
        "Read them again before you rely on them.]"
    )


def _names(paths: list[str], most: int = 5) -> str:
    return listed([exact_line(path) for path in paths], most)


HANDLERS = {
    commands.GetDiff: get_diff,
    commands.Merge: merge,
    commands.Undo: undo,
}
