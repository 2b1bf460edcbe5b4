"""A copy of the user's login for an agent with its own home, and the way back for a refresh."""

import hashlib
import json
import os
import re
import stat
import tempfile
import threading
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path
from typing import Protocol

from cockpit_core.config.text_files import write_atomically

_LARGEST = 2**20
# Not a command, a variable or an address, which some agents also take from their login file.
_TOKEN = re.compile(r"(?!.*://)[\w.:;,+/=~@|-]*", re.ASCII)

_syncing = threading.Lock()  # many sessions share one original


class Place(Protocol):
    """Where a login is kept, as JSON."""

    def stamp(self) -> object:
        """Changes when the login may have. It is cheap."""

    def read(self) -> bytes | None: ...

    def write(self, data: bytes | None) -> None: ...


@dataclass(frozen=True)
class LoginFile:
    path: Path
    is_users: bool = False  # only then may it be a link: an agent could aim one at any file

    def stamp(self) -> object:
        return stamp_of(self.path)

    def read(self) -> bytes | None:
        flags = os.O_RDONLY | os.O_NONBLOCK | (0 if self.is_users else os.O_NOFOLLOW)
        try:
            with open(os.open(self.path, flags), "rb") as file:
                is_plain = stat.S_ISREG(os.fstat(file.fileno()).st_mode)
                return file.read(_LARGEST) if is_plain else None
        except OSError as error:
            if self.is_users and not isinstance(error, FileNotFoundError):
                raise
            return None

    def write(self, data: bytes | None) -> None:
        if data is None:
            self.path.unlink(missing_ok=True)
        elif self.is_users:
            write_atomically(self.path, data.decode(errors="replace"))
        else:
            descriptor, draft = tempfile.mkstemp(dir=self.path.parent)
            with open(descriptor, "wb") as file:
                file.write(data)
            os.replace(draft, self.path)


@dataclass(frozen=True)
class Login:
    original: Place
    copy: Place
    record: Path  # a digest of what both last held
    is_confined: bool = False  # so that only new tokens come back

    def stamp(self) -> object:
        return self.original.stamp(), self.copy.stamp()

    def sync(self) -> None:
        """Bring in the user's login, or write a refreshed one back if theirs has not changed.

        A refresh spends the old token, so a copy that kept the new one would log the user out.
        What both last held is on disk, so this also settles a refresh from before a crash.
        """
        record = LoginFile(self.record)
        with _syncing:
            original, copy = self.original.read(), self.copy.read()
            if _digest(original) != record.read() or copy is None:
                if original != copy:
                    self.copy.write(original)
                if _digest(original) != record.read():
                    record.write(_digest(original))
            elif original and copy != original and (new := self._refreshed(original, copy)):
                self.original.write(new)
                if new != copy:
                    self.copy.write(new)
                record.write(_digest(new))

    def _refreshed(self, original: bytes, copy: bytes) -> bytes | None:
        """None while the agent is halfway through writing it, and after it has logged out."""
        with suppress(ValueError, RecursionError):
            if not (offered := json.loads(copy.decode())):
                return None
            if not self.is_confined:
                return copy
            old = json.loads(original)
            if (taken := _with_tokens(old, offered)) == offered:
                return copy
            return json.dumps(taken, sort_keys=True).encode() if taken != old else None
        return None


def stamp_of(path: Path) -> object:
    with suppress(OSError):
        found = path.stat()
        return found.st_ino, found.st_size, found.st_ctime_ns
    return None


def _with_tokens(old: object, new: object) -> object:
    """`old`, with those values of `new` that can only be a token or a time."""
    if isinstance(old, dict) and isinstance(new, dict):
        added = {key: value for key, value in new.items() if key not in old and _is_token(value)}
        changed = {key: _with_tokens(old[key], new[key]) for key in old if key in new}
        return old | added | changed | ({"type": old["type"]} if "type" in old else {})
    if isinstance(old, list) and isinstance(new, list):
        return new if all(map(_is_token, new)) else old
    return new if _is_token(new) and new and not isinstance(old, dict | list) else old


def _is_token(value: object) -> bool:
    is_word = isinstance(value, str) and bool(_TOKEN.fullmatch(value))
    return is_word or value is None or isinstance(value, int | float)


def _digest(data: bytes | None) -> bytes:
    return b"none" if data is None else hashlib.sha256(data).hexdigest().encode()
