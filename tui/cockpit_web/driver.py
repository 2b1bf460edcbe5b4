"""Textual's web driver, made to end when its tab or its server has gone."""

from contextlib import suppress
from typing import Any

from textual.app import App
from textual.drivers.web_driver import WebDriver


class BrowserDriver(WebDriver):
    def __init__(self, app: App[Any], **options: Any) -> None:
        super().__init__(app, **options)
        self._on_vanish = getattr(app, "on_vanish", app.exit)
        self._write = self._write_all  # type: ignore[assignment]

    def run_input_thread(self) -> None:
        """Textual would run on for ever once its input has ended, as when the server is killed."""
        super().run_input_thread()
        if not self.exit_event.is_set():
            self._on_vanish()

    def _write_all(self, data: bytes) -> None:
        # Textual's bare os.write may be cut short by a signal, which would break the framing.
        with suppress(BrokenPipeError), open(self.fileno, "wb", closefd=False) as pipe:
            pipe.write(data)
