"""Unsent text, written to the home at each change so that it outlives a killed cockpit."""

import os
from collections.abc import Iterable
from contextlib import suppress
from pathlib import Path

from cockpit_core.model.sessions import SessionSummary

UNADDRESSED = "unaddressed"  # written while no session is selected
FIRST_PROMPT = "first-prompt"  # of a session that is yet to be created


def draft_name(session: SessionSummary | None) -> str:
    return f"{session.key}-{session.created_at}" if session else UNADDRESSED


def note_name(session: SessionSummary) -> str:
    """Of the note that goes with a hand-over from that session."""
    return f"{draft_name(session)}-note"


class Drafts:
    def __init__(self, home: Path, *, read_only: bool = False) -> None:
        self.problem = ""
        self._folder = home / "drafts"
        self._read_only = read_only
        self._unsaved: dict[str, str] = {}

    def read(self, name: str) -> str:
        if self._read_only or name in self._unsaved:
            return self._unsaved.get(name, "")
        try:
            return (self._folder / name).read_text(encoding="utf-8", errors="replace")
        except OSError:
            return ""

    def write(self, name: str, text: str) -> None:
        if self._read_only:
            return
        try:
            if text:
                self._overwrite(self._folder / name, text)
            else:
                (self._folder / name).unlink(missing_ok=True)
        except OSError as error:
            self._unsaved[name] = text
            self.problem = f"Drafts last only until you quit: {self._folder}: {error.strerror}."
        else:
            self._unsaved.pop(name, None)
            self.problem = self.problem if self._unsaved else ""

    def keep_only(self, sessions: Iterable[SessionSummary]) -> None:
        """Remove what was written to sessions that have been deleted."""
        kept = {name(session) for session in sessions for name in (draft_name, note_name)}
        with suppress(OSError):
            for name in os.listdir(self._folder):
                if name[0].isdigit() and name not in kept:
                    self.write(name, "")

    def _overwrite(self, path: Path, text: str) -> None:
        # In place, since this runs at every key: ext4 flushes a file that is renamed over
        # another or emptied first. What is guarded against is a killed process, not a power cut.
        self._folder.mkdir(mode=0o700, exist_ok=True)
        with open(os.open(path, os.O_WRONLY | os.O_CREAT, 0o600), "wb") as file:
            file.write(text.encode(errors="replace"))
            file.truncate()
