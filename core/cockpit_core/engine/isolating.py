"""Give a session its worktree, and take back one whose session never came to be stored."""

import asyncio
import logging
import os
from collections.abc import Mapping
from contextlib import suppress
from pathlib import Path
from typing import TYPE_CHECKING

import msgspec

from cockpit_core.client.home import AGENT_VARIABLE
from cockpit_core.engine.peers import Peer
from cockpit_core.engine.session import Session
from cockpit_core.model.errors import CockpitError
from cockpit_core.model.sessions import Worktree
from cockpit_core.store.records import SessionRecord
from cockpit_core.workspace import worktrees

if TYPE_CHECKING:
    from cockpit_core.engine.engine import Engine

logger = logging.getLogger(__name__)


class Isolating:
    """A session is stored only once its agent has started. Until then a note names its worktree."""

    def __init__(self, engine: "Engine") -> None:
        self._engine = engine
        self._folder = engine.home / "worktrees"
        self._notes = engine.home / "opening"

    async def make(self, peer: Peer, session: Session) -> None:
        making = self._engine.spawn(self._make(peer, session))
        try:
            await asyncio.shield(making)
        finally:  # git goes on in its thread, and whoever closes the session must find its work
            await asyncio.wait([making])

    def drop_note(self, session: Session) -> None:
        with suppress(OSError):
            self._note(session).unlink()

    async def discard(self, session: Session, env: Mapping[str, str]) -> None:
        """For a session that never opened."""
        with suppress(CockpitError):  # and then the next engine tries again
            if worktree := session.record.worktree:
                await asyncio.to_thread(worktrees.remove, worktree, env or dict(os.environ))
            self.drop_note(session)

    async def discard_abandoned(self) -> None:
        """Call once the last engine's processes have ended."""
        for note in sorted(self._notes.glob("*.json")):
            try:
                await self._discard_unused(msgspec.json.decode(note.read_bytes(), type=Worktree))
            except (CockpitError, OSError, msgspec.DecodeError) as error:
                logger.warning("The worktree that %s names is left as it is: %s", note, error)
            with suppress(OSError):
                note.unlink()

    async def _make(self, peer: Peer, session: Session) -> None:
        engine, record = self._engine, session.record

        def announce(worktree: Worktree) -> None:
            with suppress(OSError, UnicodeEncodeError):  # the session's own commit will report it
                self._notes.mkdir(mode=0o700, exist_ok=True)
                self._note(session).write_bytes(msgspec.json.encode(worktree))

        if sweep := engine.sessions.sweep:  # which may be freeing the very same name
            await asyncio.wait([sweep])
        name = record.title or record.subagent
        # As a launch, so that the next engine can end a checkout or a hook that outlives this one.
        launch_id = await engine.launches.register()
        env = peer.env | {AGENT_VARIABLE: launch_id}
        try:
            made = await asyncio.to_thread(
                worktrees.create, record.cwd, self._folder, name, env, announce
            )
        finally:
            engine.launches.forget(launch_id)
        record.worktree, record.cwd, session.detail.warnings = made

    async def _discard_unused(self, worktree: Worktree) -> None:
        engine, env = self._engine, dict(os.environ)

        def uses_it(record: SessionRecord) -> bool:
            owns = record.worktree is not None and record.worktree.path == worktree.path
            return owns or Path(os.path.realpath(record.cwd)).is_relative_to(worktree.path)

        if os.path.dirname(worktree.path) != os.path.realpath(self._folder):
            return  # the note came with a copy of another home
        if engine.store.damage or any(engine.sessions.all_where(uses_it)):
            return
        if work := await asyncio.to_thread(worktrees.unmerged, worktree, env):
            logger.warning("%s It is kept, though its session never opened.", work)
        else:
            await asyncio.to_thread(worktrees.remove, worktree, env)

    def _note(self, session: Session) -> Path:
        return self._notes / f"{session.key}.json"


async def restore_worktree(peer: Peer, session: Session) -> None:
    """Make the session's worktree again from its branch, if someone has removed it."""
    record = session.record
    if record.worktree and worktree_is_gone(session):
        await asyncio.to_thread(worktrees.ensure, record.worktree, peer.env)
        os.makedirs(record.cwd, exist_ok=True)  # a folder that git does not track
        session.brief_outdated = True


def worktree_is_gone(session: Session) -> bool:
    worktree = session.record.worktree
    return worktree is not None and not os.path.exists(os.path.join(worktree.path, ".git"))
