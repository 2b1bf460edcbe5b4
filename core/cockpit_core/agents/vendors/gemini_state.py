"""Gemini CLI's conversations, which lie in a folder for each project under a name that it picks."""

import hashlib
import json
import os
from collections.abc import Mapping
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path

from cockpit_core.agents.isolation import users_home
from cockpit_core.agents.shapes import text_of
from cockpit_core.agents.state import StateFolder
from cockpit_core.model.conversations import Conversation
from cockpit_core.model.loose import as_dict, as_dicts, as_text, dig
from cockpit_core.model.text import one_line

CONVERSATION = ("tmp/*/chats/session-*-{id:.8}*.json*",)
CONTEXT = "<session_context>"  # how the message begins that it puts first, in the user's name

_BESIDE = ("tmp/*/{id}", "tmp/*/chats/{id}", "tmp/*/tool-outputs/session-{id}")
_MARKER = ".project_root"  # holds the project's path


def geminis_home(env: Mapping[str, str]) -> Path:
    return users_home(env, "GEMINI_CLI_HOME", "") / ".gemini"


@dataclass(frozen=True)
class GeminiFolder(StateFolder):
    """The name may differ between the user's home and a sandbox, so the marker is what counts."""

    project: str = ""

    def fork(self, home: Path, native_id: str, copy_id: str, changes: Mapping[str, str]) -> bool:
        name = {f"-{native_id[:8]}.jsonl": f"-{copy_id[:8]}.jsonl"}
        return super().fork(home, native_id, copy_id, {**changes, **name})

    def erase(self, native_id: str) -> None:
        super().erase(native_id)
        StateFolder(self.path, conversation=_BESIDE).erase(native_id)

    def _find(self, folder: Path, native_id: str) -> list[Path]:
        """A file's name has only the start of the id, and its first line has all of it."""
        found = super()._find(folder, native_id)
        return [path for path in found if path.is_file() and native_id in _start_of(path)]

    def _place(self, target: Path, relative: Path) -> Path:
        project = os.fsencode(os.path.realpath(self.project))
        markers = sorted(target.glob(f"tmp/*/{_MARKER}"))
        folder = next((m.parent for m in markers if m.read_bytes().strip() == project), None)
        if folder is None:
            folder = target / "tmp" / f"project-{hashlib.sha256(project).hexdigest()[:12]}"
            folder.mkdir(mode=0o700, parents=True, exist_ok=True)
            (folder / _MARKER).write_bytes(project)
        return folder / "chats" / relative.name


def conversations_in(home: Path, cwd: str) -> list[Conversation]:
    """Those of one directory, or of all. Each start leaves one more, in which nothing was said."""
    found: list[Conversation] = []
    for marker in home.glob(f"tmp/*/{_MARKER}"):
        with suppress(OSError):
            project = os.fsdecode(marker.read_bytes().strip())
            if not cwd or os.path.realpath(cwd) == os.path.realpath(project):
                files = marker.parent.glob("chats/session-*.jsonl")
                found += filter(None, (_conversation(file, project) for file in files))
    return found


def _conversation(path: Path, cwd: str) -> Conversation | None:
    with suppress(OSError, ValueError), path.open("rb") as file:
        native_id = as_text(dig(json.loads(file.readline()), "sessionId"))
        for entry in map(as_dict, map(json.loads, file)):
            text = text_of(as_dicts(entry.get("content")))
            if entry.get("type") == "user" and not text.startswith(CONTEXT):
                at = round(path.stat().st_mtime * 1000)
                return Conversation(id=native_id, cwd=cwd, title=one_line(text), updated_at=at)
    return None


def _start_of(path: Path) -> str:
    with path.open(errors="replace") as file:
        return file.read(1000)
