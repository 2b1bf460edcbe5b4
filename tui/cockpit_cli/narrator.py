"""Print a transcript as it grows: messages on stdout, and the steps between them beside it."""

import os
import re
import shutil
import sys
from collections.abc import Iterator
from contextlib import contextmanager
from typing import TextIO

from msgspec import Struct

from cockpit_cli import printing
from cockpit_cli.blocks import Block, detail_blocks, heading_of, prose_of, step_blocks
from cockpit_cli.printing import Line, Style, Styled
from cockpit_core.model.bodies import Message
from cockpit_core.model.items import Item, Kind
from cockpit_core.model.text import one_line, plain
from cockpit_core.views.items import Entry, entry_of

# The start of an escape sequence, whose end may be in the next chunk.
_UNFINISHED_ESCAPE = re.compile(r"\x1b(?:\[[0-?]{0,64}|\][^\x07\n]{0,256}|[()])?\Z")
_ERASE_LINE = "\r\x1b[K"
_SET_APART = ("prompt", "message", "thought", "turn")
_PROMPT_LINES = 12  # of a long prompt, unless all detail is wanted


class NarratorOptions(Struct, frozen=True):
    """What a narrator prints, and where."""

    messages: bool = True
    steps: TextIO | None = None
    whole: bool = False  # prompts, and the errors that end turns, as a transcript has them
    detail: bool = False  # thoughts, diffs and the output of commands


class _Message(Struct):
    taken: int = 0  # characters of the item
    held: str = ""  # taken, and not printed until we know what follows
    started: bool = False


class Narrator:
    """Items may be given again as they change; nothing is printed twice."""

    def __init__(self, options: NarratorOptions, cwd: str) -> None:
        self._options = options
        self._cwd = cwd
        self._messages: dict[int, _Message] = {}
        self._unfinished: dict[int, Item] = {}
        self._told: dict[int, Entry | None] = {}
        self._mid_line = False
        self._last: str | None = None  # the shape of what was printed last
        self._status_shown = False
        self._paused: list[Item | tuple[int, str]] | None = None
        self._one_stream = _same_place(sys.stdout, options.steps)

    def take(self, item: Item) -> None:
        if self._paused is not None:
            self._paused.append(item)
            return
        self._tell_thoughts_before(item.position)
        if item.kind is Kind.MESSAGE and (self._options.whole or not _is_nested(item)):
            message = self._messages.get(item.position) or self._begin(item)
            self.append(item.position, item.text[message.taken :])
        elif item.is_open or item.kind is Kind.THOUGHT:
            self._unfinished[item.position] = item
        else:
            self._unfinished.pop(item.position, None)
            self._tell(item)

    def append(self, position: int, text: str) -> None:
        if self._paused is not None:
            self._paused.append((position, text))
        elif position in self._unfinished:
            self._unfinished[position].append(text)
        elif message := self._messages.get(position):
            message.taken += len(text)
            if self._options.messages:
                self._stream(message, text)

    @contextmanager
    def paused(self) -> Iterator[None]:
        """Print nothing while a person reads a request, which must not scroll away."""
        self.end_line()
        self._paused = []
        self._last = "request" if self._one_stream else self._last
        try:
            yield
        finally:
            backlog, self._paused = self._paused, None
        for change in backlog:
            if isinstance(change, Item):
                self.take(change)
            else:
                self.append(*change)

    def tell_unfinished(self) -> None:
        for position in sorted(self._unfinished):
            self._tell(self._unfinished.pop(position))

    def forget(self) -> None:
        """Nothing that it has been given will be given again, so memory need not grow."""
        self._told.clear()
        self._messages = dict([self._messages.popitem()]) if self._messages else {}

    def show_status(self, text: str) -> None:
        """A line that the next output replaces, where a terminal shows both streams."""
        usable = self._one_stream and printing.takes_colour(sys.stderr)
        if usable and not self._mid_line and self._paused is None:
            line = printing.cut(one_line(text), shutil.get_terminal_size().columns - 1)
            sys.stderr.write(_ERASE_LINE)
            printing.note(Styled(line, "dim"), end="")
            self._status_shown = True

    def end_line(self) -> None:
        self._clear_status()
        if self._mid_line:
            self._mid_line = False
            printing.say()

    def _begin(self, item: Item) -> _Message:
        message = _Message()
        if item.continues and self._mid_line:
            message = _Message(held=next(reversed(self._messages.values())).held, started=True)
        self._messages[item.position] = message
        return message

    def _stream(self, message: _Message, text: str) -> None:
        text = message.held + text
        unfinished = _UNFINISHED_ESCAPE.search(text, max(len(text) - 300, 0))
        ready = text[: unfinished.start() if unfinished else len(text)].rstrip()
        message.held = text[len(ready) :]
        ready = plain(ready) if message.started else plain(ready).lstrip("\n")
        if not ready:
            return
        self._clear_status()
        if not message.started:
            self.end_line()
            if self._last:
                printing.say()
        message.started = self._mid_line = True
        self._last = "message"
        printing.say(ready, end="")

    def _tell_thoughts_before(self, position: int) -> None:
        """A thought has ended once something follows it."""
        for earlier, item in list(self._unfinished.items()):
            if earlier < position and item.kind is Kind.THOUGHT:
                self._tell(self._unfinished.pop(earlier))

    def _tell(self, item: Item) -> None:
        stream = self._options.steps
        if stream is None or (item.kind is Kind.THOUGHT and not self._options.detail):
            return
        entry = entry_of(item, self._cwd)
        if entry.routine or (entry.shape in ("prompt", "message") and not self._options.whole):
            return
        # What has ended is told once, whatever is added later; a plan is told at each change.
        mark = entry if item.kind is Kind.PLAN else None
        if item.position in self._told and self._told[item.position] == mark:
            return
        self._told[item.position] = mark
        lines = list(_entry_lines(entry, self._options))
        # The call that a decision is about is told by itself, with all its detail.
        detailed = self._options.detail and entry.shape == "call"
        for block in detail_blocks(item, entry, self._cwd) if detailed else step_blocks(entry):
            lines += block_lines(block, Styled("  │ ", "dim"))
        if self._one_stream:
            self.end_line()
            shape = entry.shape if entry.shape in _SET_APART else "step"
            if self._last and (shape, self._last) not in (("step", "step"), ("turn", "step")):
                lines.insert(0, [])
            self._last = shape
        printing.say_lines(lines, stream)

    def _clear_status(self) -> None:
        if self._status_shown:
            self._status_shown = False
            sys.stderr.write(_ERASE_LINE)
            sys.stderr.flush()


def _entry_lines(entry: Entry, options: NarratorOptions) -> Iterator[Line]:
    text, heading = prose_of(entry), heading_of(entry)
    prose = text.split("\n") if text.strip() else []
    if entry.shape == "prompt":
        yield [Styled(f"{heading} >", "accent")]
        shown = prose if options.detail else prose[:_PROMPT_LINES]
        yield from ([Styled("│ ", "accent"), Styled(line, "bold")] for line in shown)
        if hidden := len(prose) - len(shown):
            yield [Styled("│ ", "accent"), Styled(f"… {hidden:,} more; -v shows them", "dim")]
        return
    if entry.shape == "thought":
        yield from ([Styled(f"  {line}", "dim")] for line in prose)
        return
    subject = [" ", entry.subject] if entry.subject else []
    yield [
        Styled(*entry.mark),
        " ",
        Styled(heading, "" if entry.shape == "alert" else "dim"),
        *subject,
    ]
    if options.whole or entry.shape != "turn":
        yield from ([f"  {line}"] for line in prose)


def block_lines(block: Block, gutter: Styled) -> Iterator[Line]:
    """Each line has the gutter, so that none can pass for a line of ours."""
    for line in block.text.removesuffix("\n").split("\n"):
        yield [gutter, Styled(line, diff_style(line) if block.language == "diff" else "")]


def diff_style(line: str) -> Style:
    if line.startswith(("+++ ", "--- ", "diff --git ")):
        return "bold"
    styles: dict[str, Style] = {"+": "added", "-": "removed", "@": "accent"}
    return styles.get(line[:1], "")


def _is_nested(item: Item) -> bool:
    return isinstance(body := item.body, Message) and body.nested


def _same_place(one: TextIO, other: TextIO | None) -> bool:
    try:
        return other is not None and os.path.sameopenfile(one.fileno(), other.fileno())
    except (OSError, ValueError):
        return False
