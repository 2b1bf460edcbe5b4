"""What a vendor keeps in the user's home, and the private folder that stands in for it.

In a sandbox the agent sees the user's settings read-only, a copy of their login, and no
conversation but its own. Whatever else it writes there is gone at its next start.
"""

import glob
import os
import shutil
from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field
from pathlib import Path

from cockpit_core.agents.logins import Login, LoginFile
from cockpit_core.sandbox.mounts import remove

# For an agent that works with the models of many providers.
ANY_PROVIDER = r"\w*API_KEY|ANTHROPIC_\w+|AWS_BEARER_TOKEN_BEDROCK|OPENCODE_\w+"
PROVIDER_HOSTS = (
    *("api.anthropic.com", "platform.claude.com", "api.openai.com", "auth.openai.com"),
    *("chatgpt.com", "generativelanguage.googleapis.com", "api.x.ai", "openrouter.ai"),
    *("api.deepseek.com", "api.groq.com", "api.mistral.ai", "*.githubcopilot.com", "opencode.ai"),
)

_LARGEST_SETTINGS = 2**20


@dataclass(frozen=True)
class StateFolder:
    path: Path
    settings: tuple[str, ...] = ()  # patterns of the entries that it reads
    copies: Mapping[str, Path] = field(default_factory=dict)  # files that it must also write
    conversation: tuple[str, ...] = ()  # patterns of one session's files, with {id} in them
    login: str = ""

    def shown(self) -> list[Path]:
        """Its settings, and whatever else they name here, such as the script of a hook."""
        found = [path for pattern in self.settings for path in self.path.glob(pattern)]
        text, own = self.text(), {self.login, *self.copies, *self.lasting()}
        others = (path for path in self.path.glob("*") if path.name not in own)
        return found + [path for path in others if f"{self.path.name}/{path.name}" in text]

    def text(self) -> str:
        """That of its settings files."""
        paths = (path for pattern in self.settings for path in self.path.glob(pattern))
        files = (p for p in paths if p.suffix in (".json", ".jsonc", ".toml") and p.is_file())
        small = (file for file in files if file.stat().st_size <= _LARGEST_SETTINGS)
        return "\n".join(file.read_bytes().decode(errors="replace") for file in small)

    def lasting(self) -> set[str]:
        return {pattern.partition("/")[0] for pattern in self.conversation}

    def logins(self, private: Path) -> list[Login]:
        if not self.login:
            return []
        theirs, ours = LoginFile(self.path / self.login, True), LoginFile(private / self.login)
        return [Login(theirs, ours, private.with_suffix(".login"), is_confined=True)]

    def renew(self, private: Path, native_id: str) -> None:
        """Before a start in the sandbox. A conversation that began outside is brought in."""
        if not private.exists():
            draft = private.with_suffix(".draft")
            remove(draft)
            draft.mkdir(mode=0o700, parents=True)
            self.bring_in(draft, native_id)
            draft.rename(private)
        private.chmod(0o700)
        for path in private.iterdir():
            if path.name not in (*self.lasting(), self.login) or path.is_symlink():
                remove(path)
        for login in self.logins(private):
            login.sync()
        for name, original in self.copies.items():
            if original.is_file():
                shutil.copy(original, private / name)

    def bring_in(self, private: Path, native_id: str) -> None:
        self._copy_conversation(self.path, private, native_id)

    def take_out(self, private: Path, native_id: str) -> None:
        """Before a start outside the sandbox."""
        self._copy_conversation(private, self.path, native_id)

    def fork(self, home: Path, native_id: str, copy_id: str, changes: Mapping[str, str]) -> bool:
        """Copy a conversation within `home`, with each key of `changes` replaced by its value in
        the files' names and text. False if it has no files.
        """
        home = Path(os.path.realpath(home))
        found = self._find(home, native_id)
        files = [file for path in found for file in _plain_files(path, follow=False)]
        for file in (file for file in files if file.suffix != ".lock"):
            data, name = file.read_bytes(), str(file.relative_to(home))
            for old, new in {native_id: copy_id, **changes}.items():
                name = name.replace(old, new)
                if file.suffix in (".json", ".jsonl", ".yaml"):
                    data = data.replace(old.encode(), new.encode())
            copy = self._place(home, Path(name))
            copy.parent.mkdir(mode=0o700, parents=True, exist_ok=True)
            copy.touch(mode=0o600)
            copy.write_bytes(data)
        return bool(files)

    def erase(self, native_id: str) -> None:
        for found in self._find(self.path, native_id):
            remove(found)

    def _find(self, folder: Path, native_id: str) -> list[Path]:
        if not native_id or "/" in native_id or native_id.startswith("."):
            return []
        patterns = (pattern.format(id=glob.escape(native_id)) for pattern in self.conversation)
        return [found for pattern in patterns for found in folder.glob(pattern)]

    def _place(self, target: Path, relative: Path) -> Path:
        """Where a conversation's file goes in another home."""
        return target / relative

    def _copy_conversation(self, source: Path, target: Path, native_id: str) -> None:
        real = Path(os.path.realpath(source))
        for found in self._find(real, native_id):
            for file in _plain_files(found, follow=source == self.path):
                copy = self._place(target, file.relative_to(real))
                copy.parent.mkdir(mode=0o700, parents=True, exist_ok=True)
                shutil.copyfile(file, copy)
                copy.chmod(0o600)


@dataclass(frozen=True)
class State:
    folders: tuple[StateFolder, ...] = ()
    variables: str = ANY_PROVIDER  # the secret ones that it needs, as a regular expression
    hosts: tuple[str, ...] = ()  # of its models and its login, unless its settings name others
    env: Mapping[str, str] = field(default_factory=dict)  # to set in a sandbox
    readable: tuple[Path, ...] = ()  # besides its own folders
    files: Mapping[str, str] = field(default_factory=dict)  # the text to show at a path


def _plain_files(path: Path, *, follow: bool) -> Iterator[Path]:
    for each in (path, *path.rglob("*")):
        if each.is_file() and (follow or os.path.realpath(each) == str(each)):
            yield each
