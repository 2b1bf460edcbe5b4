"""A lasting agent home for one subagent, which shares the user's login and nothing else."""

import hashlib
import re
from collections.abc import Callable, Mapping
from pathlib import Path

from cockpit_core.agents.logins import Login, LoginFile
from cockpit_core.agents.port import Brief
from cockpit_core.config.text_files import FileError, read_text, write_atomically
from cockpit_core.model.loose import Json, as_dict


class IsolatedHome:
    def __init__(self, brief: Brief, vendor: str, original: Path, login_file: str) -> None:
        name = brief.subagent.name
        digest = hashlib.sha256(name.encode()).hexdigest()[:8]
        slug = f"{re.sub(r'[^A-Za-z0-9_-]', '_', name)[:40]}-{digest}"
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

    @property
    def login(self) -> Login:
        theirs = LoginFile(self.original / self._login_file, is_users=True)
        return Login(theirs, LoginFile(self.path / self._login_file), self.path / "login.sha256")


def users_home(env: Mapping[str, str], variable: str, folder: str) -> Path:
    return Path(env.get(variable) or Path(env.get("HOME") or Path.home(), folder))


def _read(path: Path) -> bytes | None:
    try:
        return path.read_bytes()
    except FileNotFoundError:
        return None
