"""What each server listed when it last ran, so that the catalog needs no server."""

from __future__ import annotations

import hashlib
import logging
import os
import time
from pathlib import Path
from typing import TYPE_CHECKING

import msgspec
from msgspec import Struct

from cockpit_core.config.text_files import FileError, write_atomically
from cockpit_core.router.tools import ServerTool

if TYPE_CHECKING:
    from cockpit_core.router.targets import Target

_UNUSED_SECONDS = 90 * 86400
_MOST_IN_MEMORY = 200

log = logging.getLogger(__name__)


class Listing(Struct, frozen=True):
    tools: tuple[ServerTool, ...] | None = None  # None: it was waited for once, in vain
    instructions: str = ""
    direct_bytes: int = 0


class ListingCache:
    """A directory has its own listing. Until then, the latest from any other stands in."""

    def __init__(self, folder: Path) -> None:
        self._folder = folder
        self._known: dict[str, Listing | None] = {}
        self._swept = False

    def get(self, target: Target) -> Listing | None:
        return next(filter(None, map(self._read, _names(target))), None)

    def put(self, target: Target, listing: Listing) -> None:
        changed = [name for name in _names(target) if self._read(name) != listing]
        self._known |= dict.fromkeys(changed, listing)
        try:
            for name in _names(target):
                path = self._folder / name
                if name in changed or not path.exists():
                    write_atomically(path, msgspec.json.encode(listing).decode())
                else:
                    path.touch()
            self._sweep()
        except (OSError, FileError) as error:
            log.warning("The router's cache was not saved: %s", error)

    def _read(self, name: str) -> Listing | None:
        if name not in self._known:
            if len(self._known) >= _MOST_IN_MEMORY:
                self._known.clear()
            try:
                listing = msgspec.json.decode((self._folder / name).read_bytes(), type=Listing)
            except (OSError, ValueError, RecursionError):  # absent or corrupt: ask the server
                listing = None
            self._known[name] = listing
        return self._known[name]

    def _sweep(self) -> None:
        if not self._swept:
            self._swept = True
            for path in self._folder.glob("*.json"):
                if path.stat().st_mtime < time.time() - _UNUSED_SECONDS:
                    path.unlink()


def _names(target: Target) -> list[str]:
    """The files that may hold its listing, the best first."""
    anywhere = f"{target.fingerprint}.json"
    if not target.cwd:
        return [anywhere]
    here = f"{target.fingerprint}-{hashlib.sha256(os.fsencode(target.cwd)).hexdigest()[:16]}.json"
    return [here] if target.is_local else [here, anywhere]
