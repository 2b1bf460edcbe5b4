"""Answer a composer's questions about a session's files and images."""

import asyncio
import time

from cockpit_core.client import files
from cockpit_core.engine.parts import Parts
from cockpit_core.engine.peers import Peer
from cockpit_core.engine.sandboxes import for_git
from cockpit_core.engine.session.session import Session
from cockpit_core.model import composing
from cockpit_core.model.images import Image
from cockpit_core.views.fuzzy import best_paths
from cockpit_core.workspace import listing

_MOST_OFFERED = 50
_LONGEST_TYPED = 300
_FRESH_SECONDS = 5.0


class Files:
    def __init__(self, parts: Parts) -> None:
        self.handlers = {
            composing.FindFiles: self._find,
            composing.ReadImage: self._read_image,
            composing.GetImage: self._get_image,
        }
        self._parts = parts
        self._listings: dict[str, asyncio.Task[list[str]]] = {}  # by directory, for a few seconds

    async def _find(self, peer: Peer, command: composing.FindFiles) -> list[str]:
        """What begins with the typed text comes first, and includes ignored and new files."""
        peer.must_be_operator("list a session's files")
        session, typed = self._parts.registry.find(peer, command.session), command.typed
        if len(typed) > _LONGEST_TYPED:
            return []
        found = await asyncio.to_thread(files.paths, typed, session.record.cwd)
        if typed and not typed.startswith(("/", "~", "../")) and not (found and typed[-1] == "/"):
            known = await asyncio.shield(self._listing(session, peer))
            wanted = typed.removeprefix("./")
            found += await asyncio.to_thread(best_paths, wanted, known, _MOST_OFFERED)
        return list(dict.fromkeys(found))[:_MOST_OFFERED]

    def _listing(self, session: Session, peer: Peer) -> asyncio.Task[list[str]]:
        """One listing serves all the keys of a word."""
        cwd, env = session.record.cwd, for_git(session.record, peer.env)

        async def list_once() -> list[str]:
            began = time.monotonic()
            try:
                return await asyncio.to_thread(listing.list_paths, cwd, env)
            finally:
                fresh = max(_FRESH_SECONDS, 10 * (time.monotonic() - began))
                asyncio.get_running_loop().call_later(fresh, self._listings.pop, cwd)

        if cwd not in self._listings:
            self._listings[cwd] = self._parts.tasks.spawn(list_once())
        return self._listings[cwd]

    async def _read_image(self, peer: Peer, command: composing.ReadImage) -> Image:
        peer.must_be_operator("read a session's files")
        cwd = self._parts.registry.find(peer, command.session).record.cwd
        return await asyncio.to_thread(listing.image_within, cwd, command.path)

    async def _get_image(self, peer: Peer, command: composing.GetImage) -> Image:
        session = self._parts.registry.find(peer, command.session)
        return await self._parts.images.read(session, command.digest)
