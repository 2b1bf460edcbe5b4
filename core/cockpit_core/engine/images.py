"""Keep the images of a session's prompts as files in the home, until the session is deleted."""

import asyncio
import logging
import shutil
from collections.abc import Callable, Sequence
from functools import partial
from pathlib import Path

from cockpit_core.disk import sync_folder, write_whole
from cockpit_core.engine.bus import Bus
from cockpit_core.engine.gate import Gate
from cockpit_core.engine.session import events
from cockpit_core.engine.session.session import Session
from cockpit_core.engine.tasks import Tasks, ended
from cockpit_core.model.errors import CockpitError, Code
from cockpit_core.model.images import DIGEST, Image, StoredImage, no_images

logger = logging.getLogger(__name__)


class Images:
    def __init__(self, home: Path, bus: Bus, tasks: Tasks) -> None:
        self._folder = home / "images"
        self._tasks = tasks
        self._writing: asyncio.Task[None] | None = None  # the latest, which follows the others
        bus.subscribe(events.Removed, self._on_removed)

    def keep(self, session: Session, images: Sequence[Image]) -> tuple[StoredImage, ...]:
        """It does not wait for the disk, so that no later prompt can pass this one."""
        stored = tuple(image.stored() for image in images)
        if stored:
            files = {each.digest: image.data for each, image in zip(stored, images, strict=True)}
            write = partial(_write_files, self._of(session), files)
            self._writing = self._tasks.spawn(self._write(session, write, self._writing))
        return stored

    def copy(self, source: Session, session: Session) -> None:
        """For a fork, whose transcript shows them too."""
        if self._writing or self._of(source).exists():
            write = partial(_copy_files, self._of(source), self._of(session))
            self._writing = self._tasks.spawn(self._write(session, write, self._writing))

    async def written(self) -> None:
        await ended(self._writing)

    async def read(self, session: Session, digest: str, name: str = "An image") -> Image:
        await self.written()
        if not DIGEST.fullmatch(digest):
            raise CockpitError(Code.ITEM_NOT_FOUND, "This session has no such image.")
        try:
            return Image(name, await asyncio.to_thread((self._of(session) / digest).read_bytes))
        except OSError as error:
            message = f"{name} is not in {self._folder}: {error.strerror}."
            advice = "See that the disk has room, and attach it again."
            raise CockpitError(Code.ITEM_NOT_FOUND, f"{message} {advice}") from None

    async def for_agent(self, gate: Gate, stored: Sequence[StoredImage]) -> list[Image]:
        session = gate.session
        if stored and not session.detail.takes_images:
            if not all(each.optional for each in stored):
                raise no_images(session.record.subagent)
            with gate:
                session.notice("warning", "This agent takes no images, so it has only their paths")
            return []
        return [await self.again(session, each) for each in stored]

    async def again(self, session: Session, stored: StoredImage) -> Image:
        """As it came."""
        image = await self.read(session, stored.digest, stored.name)
        return Image(stored.name, image.data, stored.optional)

    def _of(self, session: Session) -> Path:
        return self._folder / session.record.folder_name

    async def _write(
        self, session: Session, write: Callable[[], None], earlier: asyncio.Task[None] | None
    ) -> None:
        await ended(earlier)
        try:
            await asyncio.to_thread(write)
        except OSError as error:  # the turn that needs them fails, and says so
            logger.warning("The images of %s were not stored: %s", session.name, error)

    def _on_removed(self, session: Session, _: events.Removed) -> None:
        async def remove() -> None:
            await self.written()
            await asyncio.to_thread(shutil.rmtree, self._of(session), ignore_errors=True)

        if self._writing or self._of(session).exists():
            self._tasks.spawn(remove())


def _copy_files(source: Path, folder: Path) -> None:
    if source.exists():
        shutil.copytree(source, folder, dirs_exist_ok=True)


def _write_files(folder: Path, files: dict[str, bytes]) -> None:
    folder.parent.mkdir(mode=0o700, exist_ok=True)
    folder.mkdir(mode=0o700, exist_ok=True)
    for name, data in files.items():
        write_whole(folder / name, data)
    for each in folder.parents[:2]:
        sync_folder(each)
