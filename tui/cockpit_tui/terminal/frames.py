"""Leave out of a frame what the terminal already shows."""

import re
from collections.abc import Iterator
from functools import lru_cache
from itertools import compress, count
from operator import ne

from rich.cells import cell_len

_MOVE = re.compile(r"\x1b\[(\d+);(\d+)H")
_STYLED = re.compile(r"\x1b\[([\d;]*)m")
_COLOURS = re.compile(r"(38;(?:2;\d+;\d+;\d+|5;\d+));(48;(?:2;\d+;\d+;\d+|5;\d+))")
_WORTH_A_MOVE = 8  # unchanged cells

# The style and the character. A space under plain colours has only a background.
Cell = tuple[str, str]


class Frames:
    """Textual sends whole lines, a whole screen after any layout, and each piece's full style."""

    def __init__(self) -> None:
        self._rows: dict[str, list[Cell | None]] = {}

    def forget(self) -> None:
        self._rows.clear()

    def trim(self, frame: str) -> str:
        """A frame is runs of styled text, each after a move; the last move parks the cursor."""
        before, *parts = _MOVE.split(frame)
        if before or not parts:
            return frame
        pen, kept = _Pen(), []
        for row, column, run in zip(parts[::3], parts[1::3], parts[2::3], strict=True):
            run, start = run.removesuffix("\n"), int(column) - 1
            cells = _cells(run)
            if cells is None:  # terminals differ on how wide such text is
                self._rows.pop(row, None)
                kept.append(f"{pen.lift()}\x1b[{row};{column}H{run}")
                continue
            shown = self._rows.setdefault(row, [])
            shown += [None] * (start + len(cells) - len(shown))
            for first, end in _differences(shown[start : start + len(cells)], cells):
                kept.append(f"\x1b[{row};{start + first + 1}H{pen.write(cells[first:end])}")
            shown[start : start + len(cells)] = cells
        return f"{''.join(kept)}{pen.lift()}\x1b[{parts[-3]};{parts[-2]}H" if kept else ""


class _Pen:
    """Sends a style only where it differs from the one in force, and only the part that does."""

    def __init__(self) -> None:
        self._style = "0"

    def write(self, cells: list[Cell]) -> str:
        out = []
        for style, character in cells:
            if style != self._style:
                (ink, ground), now = _colours(style), _colours(self._style)[1]
                if not ground or ground != now:
                    out.append(f"\x1b[0;{style}m")
                    self._style = style
                elif ink:
                    out.append(f"\x1b[{ink}m")
                    self._style = style
            out.append(character)
        return "".join(out)

    def lift(self) -> str:
        style, self._style = self._style, "0"
        return "" if style == "0" else "\x1b[0m"


@lru_cache(512)
def _colours(style: str) -> tuple[str, str]:
    """The foreground and background of a style that has nothing else."""
    if found := _COLOURS.fullmatch(style if style.startswith("38") else f"38;5;0;{style}"):
        return found[1] if style.startswith("38") else "", found[2]
    return "", ""


@lru_cache(4096)
def _is_narrow(character: str) -> bool:
    return character >= " " and cell_len(character) == 1


def _cells(run: str) -> list[Cell] | None:
    """None if some character is not one cell wide."""
    first, *pieces = _STYLED.split(run)
    cells: list[Cell] = []
    for style, text in zip(["0", *pieces[::2]], [first, *pieces[1::2]], strict=True):
        if not text:
            continue
        if not (text.isascii() and text.isprintable()) and not all(map(_is_narrow, set(text))):
            return None
        blank = (_colours(style)[1] or style, " ")
        words = text.rstrip(" ")
        cells += [blank if character == " " else (style, character) for character in words]
        cells += [blank] * (len(text) - len(words))
    return cells


def _differences(old: list[Cell | None], new: list[Cell]) -> Iterator[tuple[int, int]]:
    first = last = -1
    for at in compress(count(), map(ne, old, new)):
        if first >= 0 and at - last > _WORTH_A_MOVE:
            yield first, last + 1
            first = -1
        first, last = at if first < 0 else first, at
    if first >= 0:
        yield first, last + 1
