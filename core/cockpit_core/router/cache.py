"""What each server listed when it last ran, so that the catalog needs no server."""

import logging
import time
from pathlib import Path

import msgspec
from msgspec import Struct

from cockpit_core.config.text_files import FileError, write_atomically
from cockpit_core.model.loose import Json

_UNUSED_SECONDS = 90 * 86400

log = logging.getLogger(__name__)


class ServerTool(Struct, frozen=True, rename="camel", omit_defaults=True):
    name: str
    description: str = ""
    input_schema: Json = {}
    title: str = ""
    annotations: Json = {}


class Listing(Struct, frozen=True):
    tools: tuple[ServerTool, ...] | None = None  # None: it was waited for once, in vain
    instructions: str = ""
    direct_bytes: int = 0


class ListingCache:
    def __init__(self, folder: Path) -> None:
        self._folder = folder
        self._known: dict[str, Listing | None] = {}

    def get(self, fingerprint: str) -> Listing | None:
        if fingerprint not in self._known:
            try:
                listing = msgspec.json.decode(self._path(fingerprint).read_bytes(), type=Listing)
            except (OSError, ValueError, RecursionError):  # absent or corrupt: ask the server
                listing = None
            self._known[fingerprint] = listing
        return self._known[fingerprint]

    def put(self, fingerprint: str, listing: Listing) -> None:
        path = self._path(fingerprint)
        try:
            if listing == self.get(fingerprint) and path.exists():
                path.touch()
                return
            self._known[fingerprint] = listing
            write_atomically(path, msgspec.json.encode(listing).decode())
            for other in self._folder.glob("*.json"):
                if other.stat().st_mtime < time.time() - _UNUSED_SECONDS:
                    other.unlink()
        except (OSError, FileError) as error:
            log.warning("The router's cache was not saved: %s", error)

    def _path(self, fingerprint: str) -> Path:
        return self._folder / f"{fingerprint}.json"
