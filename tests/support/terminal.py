"""Drive a terminal program through a pty and read its screen with pyte.

    with Terminal(["my-tui"], columns=120, rows=40) as terminal:
        terminal.wait_for("Ready")
        terminal.send("hello" + ENTER)
        print(terminal.text(), terminal.bytes_written, terminal.usage())

Output is read only during pump, wait_for and settle, so wait with those, not with sleep.
"""

import fcntl
import os
import re
import select
import struct
import subprocess
import termios
import time
from contextlib import suppress
from typing import NamedTuple

import psutil
import pyte

from tests.support.waiting import PATIENCE

ENTER, ESCAPE, TAB, BACKSPACE = "\r", "\x1b", "\t", "\x7f"
UP, DOWN, RIGHT, LEFT = "\x1b[A", "\x1b[B", "\x1b[C", "\x1b[D"
PAGE_UP, PAGE_DOWN, HOME, END = "\x1b[5~", "\x1b[6~", "\x1b[H", "\x1b[F"

# Kitty keyboard and mode queries, which pyte would print as text.
UNSUPPORTED = re.compile(rb"\x1b\[(?:[<>=?][0-9;]*u|\?[0-9]+\$p)")


class Screen(pyte.Screen):
    """pyte's own fails on the private forms of these two, which are queries."""

    def select_graphic_rendition(self, *attributes, private=False):
        if not private:
            super().select_graphic_rendition(*attributes)

    def report_device_status(self, mode=0, private=False):
        if not private:
            super().report_device_status(mode)


class Usage(NamedTuple):
    cpu: float  # seconds, user and system
    rss: float  # MiB


def process_tree(pid):
    """The process and all its live descendants."""
    try:
        return [pid, *(child.pid for child in psutil.Process(pid).children(recursive=True))]
    except psutil.Error:
        return [pid]


def usage(pids):
    """Total CPU time and resident memory of those of `pids` that still exist."""
    cpu = rss = 0
    for pid in pids:
        with suppress(psutil.Error):
            process = psutil.Process(pid)
            cpu += sum(process.cpu_times()[:2])
            rss += process.memory_info().rss / 2**20
    return Usage(cpu, rss)


def text_on(screen):
    """Several times as fast as pyte's `display`, which measures each character."""
    columns = range(screen.columns)
    rows = (screen.buffer[y] for y in range(screen.lines))
    return "\n".join("".join([row[x].data for x in columns]).rstrip() for row in rows)


class Terminal:
    """`env` is the program's whole environment, beside the terminal's own variables."""

    def __init__(self, command, columns=120, rows=40, env=None, cwd=None):
        self.screen = Screen(columns, rows)
        self.stream = pyte.ByteStream(self.screen)
        self.output = bytearray()  # Every byte the program wrote, escapes included.
        self.read_at = 0.0  # When the latest of them arrived, by time.monotonic.
        self.closed = False
        self.fd, child = os.openpty()
        os.set_blocking(self.fd, False)
        self.resize(columns, rows)
        self.started = time.monotonic()
        self.process = subprocess.Popen(
            command,
            stdin=child,
            stdout=child,
            stderr=child,
            cwd=cwd,
            env={"TERM": "xterm-256color", "COLORTERM": "truecolor", **(env or {})},
            start_new_session=True,
            preexec_fn=lambda: fcntl.ioctl(0, termios.TIOCSCTTY, 0),
        )
        os.close(child)

    def __enter__(self):
        return self

    def __exit__(self, *_):
        self.close()

    @property
    def bytes_written(self):
        return len(self.output)

    def resize(self, columns, rows):
        self.screen.resize(rows, columns)
        fcntl.ioctl(self.fd, termios.TIOCSWINSZ, struct.pack("HHHH", rows, columns, 0, 0))

    def send(self, keys):
        data = keys.encode()
        while data:  # A program that echoes a long paste stops reading until we read too.
            readable, writable, _ = select.select([self.fd], [self.fd], [], PATIENCE)
            if not readable and not writable:
                raise TimeoutError(f"The program takes no input:\n{self.text()}")
            if writable:
                with suppress(BlockingIOError):
                    data = data[os.write(self.fd, data) :]
            else:
                self.read(0)

    def paste(self, text):
        self.send(f"\x1b[200~{text}\x1b[201~")

    def text(self):
        return text_on(self.screen)

    def read(self, timeout):
        """Feed the screen whatever arrives within `timeout`; say whether anything did."""
        if not select.select([] if self.closed else [self.fd], [], [], max(timeout, 0))[0]:
            return False
        data = b""
        try:
            while len(data) < 2**18 and select.select([self.fd], [], [], 0)[0]:
                if not (more := os.read(self.fd, 2**16)):
                    raise EOFError
                data += more
        except BlockingIOError:
            pass
        except (OSError, EOFError):  # The program closed its end.
            self.closed = True
        self.read_at = time.monotonic()
        self.output += data
        self.stream.feed(UNSUPPORTED.sub(b"", data))
        return bool(data)

    def pump(self, seconds):
        deadline = time.monotonic() + seconds
        while (left := deadline - time.monotonic()) > 0:
            self.read(left)

    def settle(self, quiet=0.3, timeout=PATIENCE):
        """Read until the program has been silent for `quiet` seconds."""
        deadline = time.monotonic() + timeout
        while self.read(quiet) and time.monotonic() < deadline:
            pass

    def wait_for(self, wanted, timeout=PATIENCE):
        """Wait for a string or compiled pattern on screen; return the seconds it took."""
        pattern = re.compile(re.escape(wanted)) if isinstance(wanted, str) else wanted
        start = time.monotonic()
        while not pattern.search(self.text()):
            left = start + timeout - time.monotonic()
            if left <= 0 or self.closed:
                raise TimeoutError(f"{pattern.pattern!r} is not on the screen:\n{self.text()}")
            self.read(left)
        return max(0.0, self.read_at - start)

    def wait_until(self, condition, timeout=PATIENCE):
        """Keep reading until `condition()` is true, and return its value."""
        deadline = time.monotonic() + timeout
        while not (value := condition()):
            if time.monotonic() > deadline:
                raise TimeoutError(f"The condition never held. The screen:\n{self.text()}")
            self.read(0.05)
        return value

    def wait_gone(self, text, timeout=PATIENCE):
        self.wait_until(lambda: text not in self.text(), timeout)

    def wait_exit(self, timeout=PATIENCE):
        """Read to the program's end, and return its exit code."""
        self.wait_until(lambda: self.process.poll() is not None, timeout)
        while self.read(0):
            pass
        return self.process.returncode

    def usage(self, tree=True):
        return usage(process_tree(self.process.pid) if tree else [self.process.pid])

    def close(self):
        """End the program and its current descendants."""
        if self.process.poll() is None:
            for pid in process_tree(self.process.pid):
                with suppress(psutil.Error):
                    psutil.Process(pid).kill()
        self.process.wait()
        self.hang_up()

    def hang_up(self):
        """Close our end, as a dropped link does."""
        if self.fd >= 0:
            os.close(self.fd)
        self.fd, self.closed = -1, True
