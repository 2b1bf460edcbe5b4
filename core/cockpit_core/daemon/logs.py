"""The engine's log: private, and rotated so that it never holds more than two files."""

import logging
import os
import sys
from contextlib import suppress
from logging.handlers import MemoryHandler

from cockpit_core.client.home import log_path

LARGEST_LOG = 5 * 2**20


def hold_back() -> None:
    """Until `take_over`, since whatever is printed before is taken for a failure to start."""
    logging.root.addHandler(MemoryHandler(sys.maxsize, flushLevel=sys.maxsize))


class EngineLog(logging.Handler):
    """In the background it is stdout and stderr too, so that nothing printed is lost."""

    def __init__(self, home: str, foreground: bool) -> None:
        super().__init__()
        self._path = log_path(home)
        self._foreground = foreground
        self._file = -1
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

    def emit(self, record: logging.LogRecord) -> None:
        with suppress(OSError, ValueError, TypeError):
            line = self.format(record)[:20_000] + "\n"
            if self._foreground:
                sys.stderr.write(line)
            if os.fstat(self._file).st_size > LARGEST_LOG:
                os.replace(self._path, f"{self._path}.1")
                self._open()
            os.write(self._file, line.encode(errors="replace"))

    def _open(self) -> None:
        try:
            file = os.open(self._path, os.O_CREAT | os.O_WRONLY | os.O_APPEND, 0o600)
        except OSError:
            file = os.open(os.devnull, os.O_WRONLY)
        if self._file >= 0:
            os.close(self._file)
        self._file = file
        if not self._foreground:
            os.dup2(file, 1)
            os.dup2(file, 2)
