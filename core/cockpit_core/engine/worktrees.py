"""Give a session its worktree, and take back one whose session never came to be stored."""

import asyncio
import logging
import os
from collections.abc import AsyncIterator, Mapping
from contextlib import asynccontextmanager, suppress
from dataclasses import replace
from pathlib import Path

import msgspec

from cockpit_core.client.home import AGENT_VARIABLE
from cockpit_core.engine.gate import Gate
from cockpit_core.engine.launches import Launches
from cockpit_core.engine.registry import Registry
from cockpit_core.engine.sandboxes import for_git
from cockpit_core.engine.session.session import Session
from cockpit_core.engine.tasks import Tasks, ended
from cockpit_core.model.changes import Merged
from cockpit_core.model.errors import CockpitError
from cockpit_core.model.hosts import PackedWork
from cockpit_core.model.landing import PullRequest
from cockpit_core.model.record import SessionRecord
from cockpit_core.model.sessions import Worktree
from cockpit_core.store.database import Store
from cockpit_core.workspace.merging import Order, Pushed
from cockpit_core.workspace.workspace import Site, Workspace

logger = logging.getLogger(__name__)


class Worktrees:
    """A session is stored only once its agent has started. Until then a note names its worktree."""

    def __init__(
        self,
        home: Path,
        tasks: Tasks,
        store: Store,
        registry: Registry,
        launches: Launches,
        workspace: Workspace,
    ) -> None:
        self._folder = home / "worktrees"
        self._notes = home / "opening"
        self._tasks = tasks
        self._store = store
        self._registry = registry
        self._launches = launches
        self._workspace = workspace

    async def make(self, gate: Gate, env: Mapping[str, str]) -> None:
        making = self._tasks.spawn(self._make(gate, env))
        try:
            await asyncio.shield(making)
        finally:  # git goes on in its thread, and whoever closes the session must find its work
            await ended(making)

    async def restore(self, session: Session, env: Mapping[str, str]) -> bool:
        """Returns whether it had to be made again."""
        record = session.record
        if not (record.worktree and is_gone(session)):
            return False
        await self._workspace.ensure_worktree(record.worktree, for_git(record, env))
        os.makedirs(record.cwd, exist_ok=True)  # a folder that git does not track
        return True

    async def pack_history(self, worktree: Worktree, env: Mapping[str, str]) -> None:
        await self._workspace.pack_history(worktree, env)

    async def push(self, site: Site, order: Order, before: PullRequest | None) -> Pushed:
        async with self._as_launch(site.env) as marked:
            return await self._workspace.push(replace(site, env=marked), order, before)

    async def merge(self, site: Site, order: Order) -> Merged:
        await self._launches.swept()  # which may be ending the last engine's merge
        async with self._as_launch(site.env) as marked:
            return await self._workspace.merge(replace(site, env=marked), order)

    async def pack(self, site: Site, order: Order) -> PackedWork:
        async with self._as_launch(site.env) as marked:
            return await self._workspace.pack(replace(site, env=marked), order)

    async def receive(
        self,
        host: str,
        work: PackedWork,
        places: tuple[str, str | None],
        env: Mapping[str, str],
        order: Order,
    ) -> Merged:
        await self._launches.swept()
        async with self._as_launch(env) as marked:
            return await self._workspace.receive(host, work, places, marked, order)

    def drop_note(self, session: Session) -> None:
        with suppress(OSError):
            self._note(session).unlink()

    async def discard(self, session: Session, env: Mapping[str, str]) -> None:
        """For a session that never opened."""
        with suppress(CockpitError):  # and then the next engine tries again
            if worktree := session.record.worktree:
                await self._workspace.remove_worktree(worktree, env or dict(os.environ))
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
        for folder in self._folder.glob("*"):
            with suppress(OSError):
                folder.rmdir()  # an empty one only reserved a name, just ahead of its note

    async def _make(self, gate: Gate, env: Mapping[str, str]) -> None:
        session, record = gate.session, gate.session.record

        def announce(worktree: Worktree) -> None:
            with suppress(OSError, UnicodeEncodeError):  # the session's own commit will report it
                self._notes.mkdir(mode=0o700, exist_ok=True)
                self._note(session).write_bytes(msgspec.json.encode(worktree))

        await self._launches.swept()  # which may be freeing the very same name
        name = record.title or record.first_prompt or record.subagent
        async with self._as_launch(env) as marked:
            if origin := record.origin:
                making = self._workspace.fork_worktree(
                    origin, self._folder, name, for_git(record, marked), announce
                )
            else:
                making = self._workspace.create_worktree(
                    record.cwd, self._folder, name, marked, announce, record.base
                )
            worktree, cwd, warnings = await making
        with gate:
            session.place.move_into(worktree, cwd)
            session.details.warn(*warnings)

    @asynccontextmanager
    async def _as_launch(self, env: Mapping[str, str]) -> AsyncIterator[dict[str, str]]:
        """So that the next engine can end a git or a hook that outlives this one."""
        launch_id = await self._launches.register()
        try:
            yield {**env, AGENT_VARIABLE: launch_id}
        finally:
            self._launches.forget(launch_id)

    async def _discard_unused(self, worktree: Worktree) -> None:
        env = dict(os.environ)

        def uses_it(record: SessionRecord) -> bool:
            owns = record.worktree is not None and record.worktree.path == worktree.path
            return owns or Path(os.path.realpath(record.cwd)).is_relative_to(worktree.path)

        if os.path.dirname(worktree.path) != os.path.realpath(self._folder):
            return  # the note came with a copy of another home
        if self._store.damage or any(self._registry.all_where(uses_it)):
            return
        with suppress(CockpitError):  # git's hooks may have been cut off in their work
            await self._workspace.note_set_up(worktree, env, unless_noted=True)
        if work := await self._workspace.leftovers(worktree, env):
            logger.warning("%s It is kept, though its session never opened.", work)
        else:
            await self._workspace.remove_worktree(worktree, env)

    def _note(self, session: Session) -> Path:
        return self._notes / f"{session.key}.json"


def is_gone(session: Session) -> bool:
    worktree = session.record.worktree
    return worktree is not None and not os.path.exists(os.path.join(worktree.path, ".git"))
