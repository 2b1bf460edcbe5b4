"""The unit that views draw: a piece of text small enough to lay out within a frame."""

import json
from collections.abc import Callable, Iterator
from dataclasses import dataclass, replace
from functools import lru_cache, partial
from typing import NamedTuple

from rich.style import Style

from cockpit_tui.render import glyphs, rows, syntax
from cockpit_tui.render.look import Look
from cockpit_tui.render.rows import Row

MOST_LINES = 80
MOST_CHARACTERS = 4000

Draw = Callable[[Look, int], list[Row]]
Tone = Callable[[Look], Style]


class Copy(NamedTuple):
    what: str
    text: str


@dataclass(eq=False, slots=True)
class Block:
    """Nothing is parsed, coloured or wrapped until `draw` is called, when it comes into view."""

    draw: Draw
    text: str = ""  # what a search looks through
    copy: Callable[[], Copy] | None = None
    gap: bool = False  # a blank row comes before it
    joined: bool = False  # to the cursor it is part of the block before
    stop: bool = True  # the cursor can rest on it
    link: str = ""  # the session that Enter leads to
    lines: Callable[[int], int] | None = None  # at a width, where its text does not tell

    def rough_height(self, width: int) -> int:
        """Without laying it out."""
        lines = self.lines(width) if self.lines else self.text.count("\n") + 1
        return max(lines, len(self.text) // width)


def copies(what: str, text: str) -> Callable[[], Copy]:
    return partial(Copy, what, text)


def cut_point(text: str, start: int) -> int:
    """Where to cut a line that is too long for one block."""
    limit = start + MOST_CHARACTERS
    return text.rfind(" ", limit - 200, limit) + 1 or limit


class Chunk(NamedTuple):
    text: str
    number: int  # of its first line
    mid_line: bool  # it carries on the last line of the chunk before


def chunks(text: str) -> Iterator[Chunk]:
    start, number, mid_line = 0, 1, False
    while True:
        window = text[start : start + MOST_CHARACTERS]
        *whole, rest = window.split("\n", MOST_LINES)
        if start + len(window) == len(text) and len(whole) < MOST_LINES:
            yield Chunk(window, number, mid_line)
            return
        end = start + len(window) - len(rest) - 1 if whole else cut_point(text, start)
        yield Chunk(text[start:end], number, mid_line)
        start, number, mid_line = end + bool(whole), number + len(whole), not whole


def prose(text: str, tone: Tone, what: str = "text", *, gap: bool = False) -> list[Block]:
    """Plain text of any length, wrapped between words."""

    def draw(part: str, look: Look, width: int) -> list[Row]:
        return rows.paragraph(part, tone(look), width)

    copy = copies(what, text)
    return [
        Block(partial(draw, chunk.text), chunk.text, copy, gap and not index, bool(index))
        for index, chunk in enumerate(chunks(text))
    ]


def verbatim(text: str, language: str, what: str, *, prefix: str = "") -> list[Block]:
    """Text of any length with nothing left out. Several lines are numbered; one has `prefix`."""
    digits = len(str(text.count("\n") + 1)) if prefix and "\n" in text else 0

    def draw(chunk: Chunk, look: Look, width: int) -> list[Row]:
        wrapped = [(f"{glyphs.WRAPPED:>{digits or 1}} ", look.muted)]
        drawn: list[Row] = []
        # A lexer that started inside a string would colour everything the wrong way round.
        lines = syntax.highlight(chunk.text, "" if chunk.mid_line else language, look)
        for index, line in enumerate(lines):
            head = f"{chunk.number + index:>{digits}} " if digits else prefix
            first = wrapped if chunk.mid_line and not index else [(head, look.muted)]
            shown = rows.exact(line, look)
            if rows.width_of(first) + rows.width_of(shown) <= width:
                drawn.append([*first, *shown])
            else:
                room = width - rows.width_of(wrapped)
                drawn += rows.hang(first, wrapped, rows.wrap(shown, room, keep_spaces=True))
        return drawn

    copy = copies(what, text)
    return [
        Block(partial(draw, chunk), chunk.text, copy, joined=bool(index))
        for index, chunk in enumerate(chunks(text))
    ]


def data(value: object, what: str) -> list[Block]:
    return verbatim(json.dumps(value, indent=2, ensure_ascii=False), "json", what)


def note(text: str, tone: Tone = lambda look: look.muted, *, gap: bool = False) -> Block:
    """A short remark that the cursor passes over."""
    shown = text[:MOST_CHARACTERS]
    return Block(lambda look, width: rows.paragraph(shown, tone(look), width), gap=gap, stop=False)


def exact_note(text: str, tone: Tone) -> list[Block]:
    """A remark of any length, with nothing left out."""

    def draw(part: str, look: Look, width: int) -> list[Row]:
        lines = (rows.exact([(line, tone(look))], look) for line in part.split("\n"))
        return [row for line in lines for row in rows.wrap(line, width, keep_spaces=True)]

    return [Block(partial(draw, chunk.text), chunk.text) for chunk in chunks(text)]


def framed(block: Block, edge: Callable[[Look], Row], ground: Tone | None = None) -> Block:
    """The same block behind an edge, such as an indent or a bar, and on a background."""

    def draw(look: Look, width: int) -> list[Row]:
        left = edge(look)
        drawn = rows.hang(left, left, block.draw(look, max(width - rows.width_of(left), 1)))
        return [rows.pad(row, width, ground(look)) for row in drawn] if ground else drawn

    return replace(block, draw=draw)


def indented(block: Block) -> Block:
    return framed(block, lambda look: [("  ", look.text)])


def barred(block: Block) -> Block:
    """A block that hangs under the row that was unfolded."""
    inside = replace(block, gap=False)
    if block.gap:  # the bar runs on through the blank row
        inside.draw = lambda look, width: [[], *block.draw(look, width)]
    return framed(inside, lambda look: [(f"{glyphs.BAR} ", look.faint)])


def spaced(blocks: list[Block], gap: bool = True) -> list[Block]:
    """The same blocks with, or without, a blank row before the first."""
    return [_first(blocks[0], gap), *blocks[1:]] if blocks else []


@lru_cache(4)
def _first(block: Block, gap: bool) -> Block:
    """Cached, so that the opening of a streaming message keeps its identity and its rows."""
    return replace(block, gap=gap, joined=False)


def joined(blocks: list[Block]) -> list[Block]:
    return [replace(block, joined=True) for block in blocks]
