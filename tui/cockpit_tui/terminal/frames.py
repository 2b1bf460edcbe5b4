"""Leave out of a frame what the terminal already shows."""

import re

from rich.cells import cell_len

_MOVE = re.compile(r"\x1b\[(\d+);(\d+)H")
_STYLED = re.compile(r"\x1b\[([\d;]*)m")
_FOREGROUND = re.compile(r"38;(?:2;\d+;\d+;\d+|5;\d+);(48;(?:2;\d+;\d+;\d+|5;\d+))")


class Frames:
    """Textual sends every line of a widget that changed, and each piece with its full style."""

    def __init__(self) -> None:
        self._rows: dict[str, dict[int, tuple[int, str]]] = {}  # row, column: end and text

    def forget(self) -> None:
        self._rows.clear()

    def trim(self, frame: str) -> str:
        """A frame is runs of styled text, each after a move; the last move parks the cursor."""
        before, *parts = _MOVE.split(frame)
        if before or not parts:
            return frame
        kept = []
        for row, column, run in zip(parts[::3], parts[1::3], parts[2::3], strict=True):
            run = run.removesuffix("\n")
            shown, start = self._rows.setdefault(row, {}), int(column)
            if not run or shown.get(start, (0, ""))[1] == run:
                continue
            pieces = _STYLED.split(run)
            end = start + cell_len("".join(pieces[::2]))
            for other in [at for at, (until, _) in shown.items() if at < end and start < until]:
                del shown[other]
            shown[start] = end, run
            kept.append(f"\x1b[{row};{column}H{_restyled(pieces)}")
        return "".join(kept) + f"\x1b[{parts[-3]};{parts[-2]}H" if kept else ""


def _restyled(pieces: list[str]) -> str:
    """The same cells, with a style sent only where it differs from the one in force."""
    out, current = [pieces[0]], "0"
    for style, text in zip(pieces[1::2], pieces[2::2], strict=True):
        if not text:
            continue
        if style != current:
            old, new = _FOREGROUND.fullmatch(current), _FOREGROUND.fullmatch(style)
            if not (old and new and old[1] == new[1]):
                out.append("\x1b[0m" if style == "0" else f"\x1b[0;{style}m")
                current = style
            elif text.strip(" "):  # spaces show only the background
                out.append(f"\x1b[{style[: new.start(1) - 1]}m")
                current = style
        out.append(text)
    return "".join(out) + "\x1b[0m"
