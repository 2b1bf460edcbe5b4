"""Unsent text, written to the home at each change so that it outlives a killed cockpit."""

import os
import time
from collections.abc import Iterable, Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

from cockpit_core.model.errors import CockpitError
from cockpit_core.model.sessions import SessionSummary

UNADDRESSED = "unaddressed"  # written while no session is selected
FIRST_PROMPT = "first-prompt"  # of a session that is yet to be created
_SENDING = "sending"


def draft_name(session: SessionSummary | None) -> str:
    return f"{session.key}-{session.created_at}" if session else UNADDRESSED


def note_name(session: SessionSummary) -> str:
    """Of the note that goes with a hand-over from that session."""
    return f"{draft_name(session)}-note"


def _is_another_process(pid: str) -> bool:
    try:
        os.kill(int(pid), 0)
    except (OSError, ValueError, OverflowError):
        return False
    return int(pid) != os.getpid()


class Drafts:
    def __init__(self, home: Path) -> None:
        self.problem = ""
        self._folder = home / "drafts"
        self._unsaved: dict[str, str] = {}
        self.sending: dict[str, str] = {}  # texts that the engine has not confirmed, by file
        self._take_back_unconfirmed()

    @contextmanager
    def held(self, name: str, text: str) -> Iterator[None]:
        """Keep a text that has left the draft `name` until the engine has taken or refused it.

        If the cockpit ends first, the next one has it in that draft again.
        """
        file = f"{_SENDING}.{os.getpid()}.{time.time_ns()}.{name}"
        self.sending[file] = text
        self.write(file, text)
        try:
            yield
        except CockpitError:
            self._confirmed(file)
            raise
        self._confirmed(file)

    def read(self, name: str) -> str:
        if name in self._unsaved:
            return self._unsaved.get(name, "")
        try:
            return (self._folder / name).read_text(encoding="utf-8", errors="replace")
        except OSError:
            return ""

    def write(self, name: str, text: str) -> None:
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

    def _confirmed(self, file: str) -> None:
        del self.sending[file]
        self.write(file, "")

    def _take_back_unconfirmed(self) -> None:
        for path in sorted(self._folder.glob(f"{_SENDING}.[0-9]*.*.*"), reverse=True):
            _, pid, _, name = path.name.split(".", 3)
            if not _is_another_process(pid):
                self.write(name, "\n".join(filter(None, (self.read(path.name), self.read(name)))))
                self.write(path.name, "")

    def _overwrite(self, path: Path, text: str) -> None:
        # In place, since this runs at every key: ext4 flushes a file that is renamed over
        # another or emptied first. What is guarded against is a killed process, not a power cut.
        self._folder.mkdir(mode=0o700, exist_ok=True)
        with open(os.open(path, os.O_WRONLY | os.O_CREAT, 0o600), "wb") as file:
            file.write(text.encode(errors="replace"))
            file.truncate()
