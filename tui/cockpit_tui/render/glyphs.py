"""The one-cell signs that the cockpit draws, and their stand-ins on an ASCII terminal."""

import unicodedata
from functools import lru_cache

from rich.cells import get_character_cell_size
from rich.segment import Segment
from textual.color import Color
from textual.filter import LineFilter

DONE = "✓"
FAILED = "✗"
RUNNING = "●"
PENDING = "○"
ASKING = "!"
QUESTION = "?"
STARTING = "◌"
CLOSED = "-"
CANCELLED = "⊘"
CONFLICT = "≠"
UNDER = "└"
FOLDED = "▸"
UNFOLDED = "▾"
CURSOR = "▌"
DOT = "·"
ELLIPSIS = "…"
PROMPT = "❯"
BULLET = "•"
RULE = "─"
BAR = "│"
FILLED = "━"
ABOVE = "↑"
BELOW = "↓"
TO = "→"
FROM = "←"
WRAPPED = "↪"
LINE_END = "↵"

_STAND_INS = {
    character: stand_in
    for stand_in, characters in {
        "+": DONE,
        "x": FAILED + "×",
        "*": RUNNING + BULLET,
        "o": PENDING,
        ".": STARTING,
        "/": CANCELLED,
        "#": CONFLICT + "█",
        ">": CURSOR + FOLDED + PROMPT + TO + WRAPPED + "▶›»",
        "<": FROM + "◀‹«",
        "v": UNFOLDED + BELOW + "▼",
        "^": ABOVE + "▲",
        "|": BAR + "┃║▏▎▍▊▐▕┆┊╎",
        "-": DOT + RULE + "−–—‑╌╴╶╸╺▔▁",
        "=": FILLED + "═",
        "~": ELLIPSIS,
        "$": LINE_END,
        "'": "‘’",
        '"': "“”",
        " ": "\u00a0▀▄▂▃▅▆▇",
    }.items()
    for character in characters
}


@lru_cache(4096)
def _stand_in(character: str) -> str:
    if character in _STAND_INS:
        return _STAND_INS[character]
    if "\u2500" <= character <= "\u257f":  # the corners and joints of boxes
        return "+"
    cells = get_character_cell_size(character)
    letter = unicodedata.normalize("NFD", character)[0]
    return letter if letter.isascii() and cells == 1 else "?" * cells


def to_ascii(text: str) -> str:
    """The same cells in ASCII alone."""
    return text if text.isascii() else "".join(map(_stand_in, text))


class AsciiFilter(LineFilter):
    """Applied to whole lines, so that borders and dialogs fall back with the glyphs."""

    def apply(self, segments: list[Segment], background: Color) -> list[Segment]:
        return [Segment(to_ascii(text), style, control) for text, style, control in segments]
