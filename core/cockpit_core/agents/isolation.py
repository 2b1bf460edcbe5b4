"""A lasting agent home for one subagent, which shares the user's login and nothing else."""

import hashlib
import json
import re
import threading
from collections.abc import Callable, Mapping
from pathlib import Path

from cockpit_core.agents.port import Brief
from cockpit_core.config.text_files import FileError, read_text, write_atomically
from cockpit_core.model.loose import Json, as_dict

_syncing = threading.Lock()  # sessions of several subagents share one original


class IsolatedHome:
    def __init__(self, brief: Brief, vendor: str, original: Path, login_file: str) -> None:
        name = brief.subagent.name
        slug = f"{re.sub(r'[^A-Za-z0-9_-]', '_', name)[:40]}-{_digest(name.encode())[:8]}"
        self.path = brief.home / "agents" / "homes" / f"{vendor}-{slug}"
        self.original = original
        self._login_file = login_file
        self.path.mkdir(mode=0o700, parents=True, exist_ok=True)

    def write(self, name: str, text: str) -> None:
        if _read(self.path / name) != text.encode():
            write_atomically(self.path / name, text)

    def read_original(self, name: str, parse: Callable[[str], object]) -> Json:
        """One of the user's own config files, which may be missing or empty."""
        path = self.original / name
        text = read_text(path) if path.exists() else ""
        try:
            return as_dict(parse(text)) if text.strip() else {}
        except ValueError as error:
            raise FileError(path, f"{error}. Correct it, then open the session again.") from None

    def mirror(self, pattern: str, edit: Callable[[str], str]) -> None:
        """Keep an edited copy of each of the user's files that match, and of no other."""
        for copy in self.path.glob(pattern):
            if not (self.original / copy.relative_to(self.path)).exists():
                copy.unlink(missing_ok=True)
        for path in self.original.glob(pattern):
            self.write(str(path.relative_to(self.original)), edit(read_text(path)))

    def sync_login(self) -> None:
        """Bring in the user's login, or write a refreshed one back if theirs has not changed.

        A refresh spends the old token, so a copy that kept the new one would log the user out.
        What both last held is on disk, so this also settles a refresh from before a crash.
        """
        theirs, ours = self.original / self._login_file, self.path / self._login_file
        record = self.path / "login.sha256"
        with _syncing:
            original, copy = _read(theirs), _read(ours)
            if _digest(original).encode() != _read(record) or copy is None:
                if original is None:
                    ours.unlink(missing_ok=True)
                elif original != copy:
                    write_atomically(ours, original.decode(errors="replace"))
                self.write(record.name, _digest(original))
            elif original is not None and copy != original and _is_whole(copy):
                write_atomically(theirs, copy.decode())
                self.write(record.name, _digest(copy))


def users_home(env: Mapping[str, str], variable: str, folder: str) -> Path:
    return Path(env.get(variable) or Path(env.get("HOME") or Path.home(), folder))


def _read(path: Path) -> bytes | None:
    try:
        return path.read_bytes()
    except FileNotFoundError:
        return None


def _digest(data: bytes | None) -> str:
    return "none" if data is None else hashlib.sha256(data).hexdigest()


def _is_whole(data: bytes) -> bool:
    """False while the agent is halfway through writing it, and after it has logged out."""
    try:
        return bool(json.loads(data.decode()))
    except ValueError:
        return False
