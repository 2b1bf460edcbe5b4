"""The raw lines that passed between the engine and one agent."""

import json
import re
from collections.abc import Sequence
from functools import partial

from cockpit_core.model.commands import ProtocolLog
from cockpit_core.model.items import LogLine
from cockpit_core.model.loose import as_dict, as_text, dig
from cockpit_core.model.sessions import SessionSummary
from cockpit_core.views import figures
from cockpit_tui.panes.lines_fetched import FetchedView
from cockpit_tui.panes.lines_viewport import Line, Place
from cockpit_tui.render import blocks, glyphs, rows
from cockpit_tui.render.blocks import Block
from cockpit_tui.render.look import Look
from cockpit_tui.render.rows import Row

_PAGE = 500
_MOST_LINES = 3000
_MOST_DRAWN = 400
_GLANCE = 2000  # characters of a line that its row is made from


class ProtocolPane(FetchedView):
    """Entries are the lines' numbers. It holds one unbroken stretch of them, around the reader."""

    rest = 0.25
    follows = True
    shades_cursor = True

    _lines: Sequence[LogLine] = ()
    _has_older = False
    _wants_older = False
    _was_following = True

    def switched(self) -> None:
        super().switched()
        self._lines, self._has_older, self._wants_older = (), False, False
        self._index: dict[int, int] = {}
        self._drawn: dict[tuple[int, bool], list[Block]] = {}

    def empty_text(self) -> str:
        return self.problem or ("No lines are logged for this session." if self.loaded else "")

    async def fetch(self, summary: SessionSummary) -> None:
        call, lines = self.transcripts.call, list(self._lines)
        if self._wants_older and lines:
            self._wants_older = False
            older = await call(ProtocolLog(summary.ref, before=lines[0].number, limit=_PAGE))
            self._has_older = bool(older)
            lines = (older + lines)[:_MOST_LINES]
        if self.viewport.mark.following or not lines:
            last = lines[-1].number if lines else 0
            newer = await call(ProtocolLog(summary.ref, after=last, limit=_PAGE))
            unbroken = not newer or newer[0].number == last + 1
            lines = (lines + newer if unbroken else newer)[-_MOST_LINES:]
            self._has_older |= bool(newer) and lines[0].number > 1
        self._lines = lines
        self._index = {line.number: index for index, line in enumerate(lines)}

    def painted(self, frame: list[Line]) -> None:
        at_start = frame and self._index[frame[0].place.entry] < _PAGE // 5
        if at_start and self._has_older and not self.viewport.mark.following:
            self._wants_older = self._due = True
        following = self.viewport.mark.following
        self._due |= following and not self._was_following
        self._was_following = following
        super().painted(frame)

    def step(self, entry: int, direction: int) -> int | None:
        lines = self._lines
        if not lines:
            return None
        beyond = len(lines) if entry > lines[-1].number else -1
        index = self._index.get(entry, beyond) + direction
        return lines[index].number if 0 <= index < len(lines) else None

    def blocks(self, entry: int) -> Sequence[Block]:
        if not self._lines or entry not in self._index:
            return ()
        key = (entry, entry in self.viewport.mark.unfolded)
        if key not in self._drawn:
            if len(self._drawn) > _MOST_DRAWN:
                del self._drawn[next(iter(self._drawn))]
            self._drawn[key] = _line_blocks(self._lines[self._index[entry]], key[1])
        return self._drawn[key]

    def toggle(self, place: Place) -> bool:
        self.viewport.mark.unfolded ^= {place.entry}
        return True

    async def entries_holding(self, text: str) -> Sequence[int]:
        return [line.number for line in self._lines if text.lower() in line.line.lower()]


def _line_blocks(line: LogLine, unfolded: bool) -> list[Block]:
    row = Block(
        partial(_row, line), "" if unfolded else line.line, blocks.copies("line", line.line)
    )
    if not unfolded:
        return [row]
    try:
        body = blocks.data(json.loads(line.line), "line")
    except (ValueError, RecursionError):
        body = blocks.verbatim(line.line, "", "line")
    return [row, *map(blocks.barred, blocks.joined(body))]


def _row(line: LogLine, look: Look, width: int) -> list[Row]:
    name, rest = _glance(line.line[:_GLANCE])
    inward = line.direction == "in"
    color = look.error if name.startswith("error") else look.secondary if inward else look.accent
    row = [(figures.clock(line.at, "%H:%M:%S "), look.muted)] if width >= 40 else []
    row += [(f"{glyphs.FROM if inward else glyphs.TO} {name} ", color), (rest, look.muted)]
    return [rows.fit(rows.exact(row, look), width)]


def _gist(text: str) -> str:
    """What a session update says, if its line is whole."""
    try:
        update = as_dict(dig(json.loads(text), "params", "update"))
    except (ValueError, RecursionError):
        return ""
    if said := as_text(dig(update, "content", "text")):
        return json.dumps(said, ensure_ascii=False)
    if told := [as_text(update[key]) for key in ("title", "status") if as_text(update.get(key))]:
        return f" {glyphs.DOT} ".join(told)
    update.pop("sessionUpdate", None)
    return json.dumps(update, ensure_ascii=False)


def _glance(text: str) -> tuple[str, str]:
    """What kind of message a line is, and its most telling part. The line may be cut short."""
    if update := re.search(r'"sessionUpdate": ?"([^"]*)",? ?', text):
        return update[1], _gist(text) or text[update.end() :]
    body = re.search(r'"(params|result|error)": ?', text)
    envelope = text[: body.start()] if body else text
    rest = text[body.end() :].removesuffix("}") if body else ""
    method = re.search(r'"method": ?"([^"]*)"', envelope) or re.search(r'"type": ?"([^"]*)"', text)
    number = re.search(r'"id": ?"?([^,"}]{1,40})', envelope)
    name = method[1] if method and not (body and body[1] != "params") else body[1] if body else ""
    if not name:
        return "text", text
    return f"{name} #{number[1]}" if number else name, rest if body else text
