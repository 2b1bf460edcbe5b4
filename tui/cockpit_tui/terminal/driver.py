"""A Textual driver that never blocks on the terminal, knows when it lags, and sees it vanish.

Why not Textual's own, measured with 8.2.8 on a 120x40 pty (`TEXTUAL_DRIVER` selects it):
- When the terminal vanishes with no SIGHUP, it runs on at 99% of a core. This one exits.
- While an agent streams 200 chunks a second it writes 52 kB/s. This one writes 32 kB/s.
It also cannot tell what the terminal has drawn, which deciding keys need on a slow link
(`probes.py`). This driver leans on Textual's insides, so pyproject.toml pins the minor version.
"""

import codecs
import copy
import os
import queue
import select
import signal
import termios
import threading
import time
from collections.abc import Callable
from contextlib import suppress
from typing import Any

from textual import events
from textual.app import App
from textual.driver import Driver
from textual.geometry import Size

from cockpit_tui.terminal.frames import Frames
from cockpit_tui.terminal.keys import KeyReader
from cockpit_tui.terminal.probes import QUESTION, Probe, Probes

_IN, _OUT = 0, 1
# The title stack, the other screen, marked pastes, focus reports, no cursor and no wrapping.
# Mouse motion stays off, since it costs traffic on a slow link, and so does the kitty keyboard
# protocol, which garbles input methods.
_ENTER = "\x1b[22;0t\x1b[?1049h\x1b[?2004h\x1b[?1004h\x1b[?25l\x1b[?7l"
_MOUSE = "\x1b[?1000h\x1b[?1002h\x1b[?1006h"
_POINTER_SHAPE = "\x1b]22;"  # Textual sets it on any terminal, and the Linux console has none
_LEAVE = (
    "\x1b[0m\x1b[?7h\x1b[?1004l\x1b[?2004l\x1b[?1006l\x1b[?1002l\x1b[?1000l"
    "\x1b[?1049l\x1b[?25h\x1b[23;0t"
)
_SYNC_QUERY, _SYNC_START, _SYNC_END = "\x1b[?2026$p", "\x1b[?2026h", "\x1b[?2026l"
_PROBE_EVERY = 1024  # bytes
_SLACK = 0.06  # seconds of drawing that may be under way beyond the link's own delay
_FAR = 0.08  # a round trip that means a network, where bytes may be dear


class TerminalDriver(Driver):
    def __init__(self, app: App[Any], **options: Any) -> None:
        super().__init__(app, **options)
        self.on_vanish: Callable[[], None] = getattr(app, "on_vanish", app.exit)
        self.frames = Frames()
        self.active = False
        self._saved: list[Any] | None = None
        self._output: queue.SimpleQueue[bytes] = queue.SimpleQueue()
        self._queued = self._written = self._probed = 0
        self.probes = Probes()
        self._synchronized = False
        self._reading: threading.Thread | None = None
        self._wake = os.pipe()
        threading.Thread(target=self._write_all, daemon=True).start()

    @property
    def can_suspend(self) -> bool:
        return True

    @property
    def lag(self) -> float:
        return self.probes.lag(time.monotonic())

    @property
    def distant(self) -> bool:
        return (self.probes.round_trip or 0) > _FAR

    @property
    def behind(self) -> bool:
        if self.probes.overdue(time.monotonic()):
            self.probe()
        return self._written < self._queued or self.lag > _SLACK

    @property
    def has_input(self) -> bool:
        return bool(select.select([_IN], [], [], 0)[0])

    def write(self, data: str) -> None:
        if not self.active or data.startswith(_POINTER_SHAPE):
            return
        if data in (_SYNC_START, _SYNC_END):  # wrapped round a frame only if any of it is left
            self._synchronized = True
        elif data := self.frames.trim(data):
            self._send(f"{_SYNC_START}{data}{_SYNC_END}" if self._synchronized else data)
            if self.probes.round_trip is not None and self._queued - self._probed > _PROBE_EVERY:
                self.probe()

    def probe(self) -> Probe | None:
        """Ask the terminal to say when it has got this far. None if it cannot."""
        now = time.monotonic()
        if not self.active or self.probes.mute(now):
            return None
        probe = self.probes.ask(now)
        self._send(QUESTION)
        self._probed = self._queued
        return probe

    def start_application_mode(self) -> None:
        try:
            termios.tcdrain(_IN)  # stops a background job here, before it reads the shell's modes
            # Only once: an editor that dies leaves its own modes behind.
            self._saved = self._saved or termios.tcgetattr(_IN)
            termios.tcsetattr(_IN, termios.TCSANOW, _raw(copy.deepcopy(self._saved)))
        except termios.error:
            self.on_vanish()
            return
        self.active = True
        self._reading = threading.Thread(target=self._read_all, daemon=True)
        self._reading.start()
        # While the mouse is on, GNU screen 4.9 keeps Esc back until the next key.
        self._send(_ENTER if _may_be_in_screen() else _ENTER + _MOUSE)
        if os.environ.get("TERM_PROGRAM") != "Apple_Terminal":  # which would print a "p"
            self._send(_SYNC_QUERY)
        self.probes.forget()
        self.probe()
        self._loop.add_signal_handler(signal.SIGWINCH, self._window_changed)
        self._resized()

    def disable_input(self) -> None:
        if self._reading:
            os.write(self._wake[1], b".")
            self._reading.join()
            os.read(self._wake[0], 1)
            self._reading = None

    def stop_application_mode(self) -> None:
        if not self.active:
            return
        self.active = False
        self._loop.remove_signal_handler(signal.SIGWINCH)
        self._send(_LEAVE)
        # An answer that came after we had gone would be typed at the shell's prompt.
        deadline = time.monotonic() + 2
        while self._unfinished() and time.monotonic() < deadline:
            time.sleep(0.005)
        self.disable_input()
        self.restore_modes()

    def restore_modes(self) -> None:
        with suppress(termios.error):
            if self._saved:
                termios.tcflush(_IN, termios.TCIFLUSH)
                termios.tcsetattr(_IN, termios.TCSANOW, self._saved)

    def _unfinished(self) -> bool:
        return self._written < self._queued or self.probes.outstanding(time.monotonic())

    def _send(self, text: str) -> None:
        data = text.encode(errors="replace")
        self._queued += len(data)
        self._output.put(data)

    def _window_changed(self) -> None:
        self._resized()
        # A window that shrank and grew back has lost its text, though Textual sees no change.
        self._loop.call_later(0.05, self._app.refresh)

    def _resized(self) -> None:
        with suppress(OSError):
            columns, rows = os.get_terminal_size(_OUT)
            self._size = size = Size(columns or 80, rows or 24)
            self.frames.forget()
            self.send_message(events.Resize(size, size))

    def _write_all(self) -> None:
        while data := self._output.get():
            left = memoryview(data)
            try:
                while left:
                    select.select([], [_OUT], [])
                    with suppress(BlockingIOError):
                        left = left[os.write(_OUT, left) :]
            except OSError:
                self.on_vanish()
            self._written += len(data)

    def _read_all(self) -> None:
        keys = KeyReader()
        decode = codecs.getincrementaldecoder("utf-8")("replace").decode
        while True:
            ready = select.select([_IN, self._wake[0]], [], [], keys.patience)[0]
            if self._wake[0] in ready:
                return
            data = _read_burst() if ready else b""
            if data is None:
                self.probes.forget()
                self.on_vanish()
                return
            now = time.monotonic()
            for event in keys.feed(decode(data), now) if ready else keys.flush():
                event.time = now  # keys that came together stay so, however busy the machine is
                if isinstance(event, events.CursorPosition):
                    self.probes.hear(now)
                elif not isinstance(event, events.AppBlur):  # Textual would take the focus away
                    self.process_message(event)


def terminal_of(app: App[Any]) -> TerminalDriver | None:
    """None under another driver than ours."""
    return app._driver if isinstance(app._driver, TerminalDriver) else None


def write_to_terminal(app: App[Any], sequence: str) -> None:
    """For a bell, a title or a copy, under any driver."""
    if app._driver:
        app._driver.write(sequence)


def _may_be_in_screen() -> bool:
    """Of a screen at the other end of SSH, only TERM tells."""
    env = os.environ
    return bool(env.get("STY")) or (env.get("TERM", "").startswith("screen") and "TMUX" not in env)


def _read_burst() -> bytes | None:
    """What has arrived, or None when the terminal has gone."""
    try:
        data = os.read(_IN, 65536)
        # An Enter with text hard on its heels is a line break in a paste.
        if data.endswith(b"\r") and select.select([_IN], [], [], 0.004)[0]:
            data += os.read(_IN, 65536)
    except BlockingIOError:
        return b""
    except OSError:
        return None
    return data or None


def _raw(modes: list[Any]) -> list[Any]:
    modes[0] &= ~(termios.IXON | termios.IXOFF | termios.ICRNL | termios.INLCR | termios.IGNCR)
    modes[3] &= ~(termios.ECHO | termios.ICANON | termios.IEXTEN | termios.ISIG)
    modes[6][termios.VMIN], modes[6][termios.VTIME] = 1, 0
    return modes
