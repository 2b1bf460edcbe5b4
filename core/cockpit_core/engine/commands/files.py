"""Show what a session has done to files, or undo it."""

from cockpit_core.engine.changes import site_of
from cockpit_core.engine.commands.terms import check_at_rest
from cockpit_core.engine.parts import Parts
from cockpit_core.engine.peers import Peer
from cockpit_core.engine.session.session import Session
from cockpit_core.model import commands
from cockpit_core.model.changes import SessionDiff, Undone
from cockpit_core.model.errors import CockpitError, Code
from cockpit_core.model.items import Kind
from cockpit_core.model.text import exact_line
from cockpit_core.workspace.git import listed


async def get_diff(parts: Parts, peer: Peer, command: commands.GetDiff) -> SessionDiff:
    return await diff_of(parts, peer, parts.registry.find(peer, command.session), command.turn)


async def diff_of(
    parts: Parts, peer: Peer, session: Session, turn: int | None = None
) -> SessionDiff:
    runner, site = parts.runners.of(session), site_of(session, peer.env)
    if session.record.cleared and (found := await parts.workspace.diff_of_removed(site, turn)):
        return found
    check_not_cleared(session)
    await runner.restore_worktree(peer.env)
    await runner.finished()
    return await parts.changes.diff(session, peer.env, turn)


async def undo(parts: Parts, peer: Peer, command: commands.Undo) -> Undone:
    session = parts.registry.find_to_act(peer, command.session)
    check_at_rest(session, "undo")
    check_not_cleared(session)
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
        await announce(parts, peer, session, "undo", f"{did} turn {undone.turn}: {_names(paths)}")
        return undone

    return await parts.tasks.finish(take_back())


def check_not_cleared(session: Session) -> None:
    """Looking at a session must not bring back a worktree that someone has had removed."""
    record = session.record
    if record.cleared:
        went = f"{record.landed.rstrip('.')}. " if record.landed else ""
        raise CockpitError(
            Code.INVALID_STATE, f"{went}Its worktree was removed; a prompt makes it again."
        )
    if record.task and record.task.worktree and not record.worktree:
        raise CockpitError(
            Code.INVALID_STATE, f"Session {session.id} has not started, so it has no files yet."
        )


async def announce(parts: Parts, peer: Peer, session: Session, event: str, text: str) -> None:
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
    commands.Undo: undo,
}
