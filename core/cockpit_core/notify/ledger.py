"""Which events the operator has been called for, kept so that the next engine knows too."""

import asyncio
import logging
from collections.abc import Callable
from contextlib import suppress
from pathlib import Path

import msgspec

from cockpit_core.config.text_files import FileError, write_atomically
from cockpit_core.model.notices import Notice

logger = logging.getLogger(__name__)

_REMEMBERED = 1000  # beyond those that still wait


class _Kept(msgspec.Struct):
    told: list[str] = []
    unpushed: list[Notice] = []


class Ledger:
    def __init__(self, home: Path) -> None:
        self._path = home / "notified.json"
        self._writing = asyncio.Lock()
        self._written = b""
        kept = _Kept()
        with suppress(OSError, msgspec.DecodeError):  # at worst, someone is called twice
            kept = msgspec.json.decode(self._path.read_bytes(), type=_Kept)
        self._told = dict.fromkeys(kept.told)
        self.unpushed = kept.unpushed  # oldest first

    def is_new(self, key: str) -> bool:
        """True only the first time."""
        known = key in self._told
        self._told[key] = None
        return not known

    def forget_old(self, waiting: Callable[[], set[str]]) -> None:
        if len(self._told) > 2 * _REMEMBERED:
            needed = waiting()
            for key in [key for key in self._told if key not in needed][:-_REMEMBERED]:
                del self._told[key]

    async def save(self) -> None:
        """A disk that takes nothing must not keep the operator from being called."""
        async with self._writing:
            text = msgspec.json.encode(_Kept(list(self._told), self.unpushed))
            try:
                if text != self._written:
                    await asyncio.to_thread(write_atomically, self._path, text.decode())
                    self._written = text
            except FileError as error:
                logger.warning("%s", error.message)
