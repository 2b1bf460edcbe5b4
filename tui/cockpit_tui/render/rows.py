"""Styled rows of cells: cleaning, wrapping, fitting and marking them.

Text enters a row only through `readable` or `exact`, and a row is never parsed as markup.
"""

import re
from collections.abc import Iterable, Iterator, Sequence
from itertools import pairwise

from rich.cells import cell_len, get_character_cell_size
from rich.style import Style

from cockpit_core.model.text import one_line, plain, visible
from cockpit_tui.render import glyphs
from cockpit_tui.render.look import Look

Span = tuple[str, Style]
Row = list[Span]

NO_STYLE = Style()
BOLD = Style(bold=True)
ITALIC = Style(italic=True)
TAB = 4

# Terminals disagree on the width of joined and modified emoji, but not on that of their parts.
_JOINERS = re.compile("[\u200d\ufe00-\ufe0f\U0001f3fb-\U0001f3ff\U000e0000-\U000e01ef]")
_BLANK_LETTERS = re.compile("[\u034f\u115f\u1160\u17b4\u17b5\u180b-\u180f\u2800\u3164\uffa0]")


def readable(text: str) -> str:
    """For reading: no controls and no tabs; line breaks stay."""
    text = plain(text).expandtabs(TAB)
    return text if text.isascii() else _JOINERS.sub("", text)


def label(text: str, limit: int = 300) -> str:
    """For reading, on one line."""
    return readable(one_line(text, limit))


def spelt(text: str) -> str:
    """For Markdown that is decided on: its controls become text before it is parsed."""
    return visible(text.replace("\r\n", "\n"))


def exact(row: Iterable[Span], look: Look) -> Row:
    """For deciding: every character of a line that would not show as itself is spelt out."""
    shown: Row = []
    for text, style in row:
        if text.isascii() and text.isprintable():
            shown.append((text, style))
            continue
        start = 0
        for index, character in enumerate(text):
            if character == "\t":
                stand_in = (" " * TAB, style)
            elif _hides(character) or (look.ascii_only and not character.isascii()):
                stand_in = (character.encode("unicode_escape").decode(), look.match)
            else:
                continue
            shown += [(text[start:index], style), stand_in]
            start = index + 1
        shown.append((text[start:], style))
    return shown


def _hides(character: str) -> bool:
    return not character.isprintable() or bool(
        _JOINERS.match(character) or _BLANK_LETTERS.match(character)
    )


def text_of(row: Iterable[Span]) -> str:
    return "".join([text for text, _ in row])


def width_of(row: Iterable[Span]) -> int:
    return sum([len(text) if text.isascii() else cell_len(text) for text, _ in row])


def split_lines(spans: Iterable[Span]) -> list[Row]:
    lines: list[Row] = [[]]
    for text, style in spans:
        first, *others = text.split("\n")
        lines[-1].append((first, style))
        lines += [[(other, style)] for other in others]
    return lines


def wrap(row: Row, width: int, *, keep_spaces: bool = False) -> list[Row]:
    """Break one line into rows of at most `width` cells, between words where it can."""
    if width_of(row) <= width:
        return [row]
    return list(_slices(row, _breaks(text_of(row), max(width, 1), keep_spaces)))


def wrap_code(row: Row, width: int) -> list[Row]:
    """Wrap with no space lost, keeping the later rows inside the line's own indent."""
    if width_of(row) <= width:
        return [row]
    text = text_of(row)
    indent = min(len(text) - len(text.lstrip(" ")), max(width // 3, 0))
    (rest,) = _slices(row, [(indent, len(text))])
    margin = [(" " * indent, NO_STYLE)]
    return hang(margin, margin, wrap(rest, width - indent, keep_spaces=True))


def hang(first: Row, rest: Row, rows: Iterable[Row]) -> list[Row]:
    """Put `first` before the first row, and `rest` before the others."""
    return [[*(rest if index else first), *row] for index, row in enumerate(rows)]


def paragraph(text: str, style: Style, width: int) -> list[Row]:
    return [row for line in readable(text).split("\n") for row in wrap([(line, style)], width)]


def crop(row: Row, width: int) -> Row:
    if width_of(row) <= width:
        return row
    return next(_slices(row, [(0, _reach(text_of(row), 0, width))]))


def fit(row: Row, width: int) -> Row:
    """Cut a row to `width` cells, and show that it was cut."""
    if width_of(row) <= width:
        return row
    kept = crop(row, width - 1)
    return [*kept, (glyphs.ELLIPSIS, kept[-1][1])] if kept else []


def fit_end(text: str, width: int) -> str:
    """Cut a path from its start, since its end says more."""
    if cell_len(text) <= width:
        return text
    return glyphs.ELLIPSIS + text[len(text) - _reach(text[::-1], 0, width - 1) :]


def pad(row: Row, width: int, ground: Style = NO_STYLE) -> Row:
    """Fill a row to `width` cells, on a background."""
    filled = [*row, (" " * (width - width_of(row)), NO_STYLE)]
    return [(text, ground + style) for text, style in filled] if ground else filled


def spread(left: Row, right: Row, width: int) -> Row:
    """One row with `right` at its far end; `right` goes when there is no room for both."""
    room = width - width_of(right) - 1
    if not right or room < 8:
        return fit(left, width)
    return [*pad(fit(left, room), room + 1), *right]


def restyle(row: Row, ranges: Sequence[tuple[int, int]], style: Style) -> Row:
    """Lay a style over ranges of characters, which are in order and do not overlap."""
    if not ranges:
        return row
    edges = [0, *(edge for pair in ranges for edge in pair), len(text_of(row))]
    parts = _slices(row, pairwise(edges))
    return [
        (text, under + style if index % 2 else under)
        for index, part in enumerate(parts)
        for text, under in part
    ]


def _reach(text: str, start: int, width: int) -> int:
    """The index after the characters from `start` that fit in `width` cells."""
    if width <= 0:
        return start
    if text[start : start + width + 1].isascii():
        return min(start + width, len(text))
    for index in range(start, len(text)):
        width -= get_character_cell_size(text[index])
        if width < 0:
            return index
    return len(text)


def _breaks(text: str, width: int, keep_spaces: bool) -> Iterator[tuple[int, int]]:
    start = 0
    while start < len(text):
        end = max(_reach(text, start, width), start + 1)
        if end < len(text):
            earliest = start + (end - start) // (2 if keep_spaces else 3)
            space = text.rfind(" ", earliest + 1, end + (not keep_spaces))
            if space != -1:
                end = space + keep_spaces
        yield start, end
        start = end
        while not keep_spaces and text[start : start + 1] == " ":
            start += 1


def _slices(row: Row, ranges: Iterable[tuple[int, int]]) -> Iterator[Row]:
    index = offset = 0
    for start, end in ranges:
        part: Row = []
        while index < len(row):
            text, style = row[index]
            if piece := text[max(start - offset, 0) : max(end - offset, 0)]:
                part.append((piece, style))
            if offset + len(text) > end:
                break
            offset += len(text)
            index += 1
        yield part
