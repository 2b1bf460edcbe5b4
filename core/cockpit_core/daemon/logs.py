"""The engine's log: private, and rotated so that it never holds more than two files."""

import logging
import os
import sys
import time
from collections import Counter
from contextlib import suppress
from logging.handlers import MemoryHandler

from cockpit_core.client import own_files
from cockpit_core.client.home import log_path

LARGEST_LOG = 5 * 2**20
_MOST_REPEATS = 10  # of one message in a minute


def hold_back() -> None:
    """Until `take_over`, since whatever is printed before is taken for a failure to start."""
    logging.root.addHandler(MemoryHandler(sys.maxsize, flushLevel=sys.maxsize))


class EngineLog(logging.Handler):
    """In the background it is stdout and stderr too, so that nothing printed is lost."""

    def __init__(self, home: str, foreground: bool) -> None:
        super().__init__()
        self.problem = ""
        self._path = log_path(home)
        self._foreground = foreground
        self._file = -1
        self._repeats: Counter[str] = Counter()
        self._minute = 0
        self._was_in_place = True
        self.setFormatter(logging.Formatter("%(asctime)s %(levelname)s %(name)s: %(message)s"))

    def take_over(self) -> None:
        """From here on the client that started us hears nothing, and knows that we listen."""
        self._open()
        for handler in logging.root.handlers:
            if isinstance(handler, MemoryHandler):
                handler.setTarget(self)
        logging.basicConfig(level=logging.WARNING, handlers=[self], force=True)
        logging.getLogger("cockpit_core").setLevel(logging.INFO)
        logging.captureWarnings(True)

    def mend(self) -> None:
        """Call it now and then. As with the other files, it acts the second time."""
        was_in_place, self._was_in_place = self._was_in_place, self._is_in_place()
        if not (was_in_place or self._was_in_place) and self.lock:
            with self.lock:
                self._open()

    def emit(self, record: logging.LogRecord) -> None:
        with suppress(OSError, ValueError, TypeError):
            if (repeats := self._count(record.getMessage()[:200])) > _MOST_REPEATS:
                return
            line = self.format(record)[:20_000]
            line += " [not logged again this minute]\n" if repeats == _MOST_REPEATS else "\n"
            if self._foreground:
                sys.stderr.write(line)
            if os.fstat(self._file).st_size > LARGEST_LOG:
                self._rotate()
            os.write(self._file, line.encode(errors="replace"))

    def _count(self, message: str) -> int:
        if (minute := int(time.monotonic() // 60)) != self._minute:
            self._minute = minute
            self._repeats.clear()
        self._repeats[message] += 1
        return self._repeats[message]

    def _is_in_place(self) -> bool:
        return own_files.is_at(os.fstat(self._file), self._path)

    def _rotate(self) -> None:
        if self._is_in_place():
            try:
                os.close(own_files.open_log(f"{self._path}.1"))
            except OSError:  # that name is taken
                os.ftruncate(self._file, 0)
                return
            os.replace(self._path, f"{self._path}.1")
        self._open()

    def _open(self) -> None:
        try:
            file, self.problem = own_files.open_log(self._path), ""
        except OSError as error:
            file = -1
            if isinstance(error, own_files.NotOursError | IsADirectoryError):
                self.problem = f"Nothing is logged: {own_files.NotOursError(self._path)}"
        with suppress(OSError):
            file = file if file >= 0 else os.open(os.devnull, os.O_WRONLY)
            if self._file >= 0:
                os.close(self._file)
            self._file = file
            if not self._foreground:
                os.dup2(file, 1)
                os.dup2(file, 2)
