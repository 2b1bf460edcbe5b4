"""A screen as an SVG that needs no web font and keeps its columns in any viewer."""

import re
from html import escape

from rich.cells import cell_len
from rich.style import Style
from rich.terminal_theme import MONOKAI

_WIDTH, _HEIGHT, _MARGIN = 9, 18, 10
_FONT = "'DejaVu Sans Mono',Menlo,Consolas,monospace"
_WORDS = re.compile(r"[!-~]+(?: [!-~]+)*|(\S)\1*")


def _colours(style):
    ink = style.color.get_truecolor(MONOKAI) if style.color else MONOKAI.foreground_color
    ground = MONOKAI.background_color
    if style.bgcolor:
        ground = style.bgcolor.get_truecolor(MONOKAI, foreground=False)
    return (ground.hex, ink.hex) if style.reverse else (ink.hex, ground.hex)


def _marks(words, column, row, ink, style):
    x, y, length = column * _WIDTH, row * _HEIGHT, cell_len(words) * _WIDTH
    # Drawn as lines, since fonts leave gaps between the rows of a box.
    if stroke := _STROKES.get(words[0]):
        path = stroke.format(length=length)
        return f'<path d="M{x} {y}{path}" stroke="{ink}"/>'
    if words == "▌":
        return f'<rect x="{x}" y="{y}" width="4" height="{_HEIGHT}" fill="{ink}"/>'
    extras = ' font-weight="bold"' * bool(style.bold) + ' font-style="italic"' * bool(style.italic)
    extras += ' text-decoration="underline"' * bool(style.underline)
    extras += ' opacity=".6"' * bool(style.dim)
    place = f'x="{x}" y="{y + 14}" textLength="{length}"'
    return f'<text {place} fill="{ink}"{extras}>{escape(words, quote=False)}</text>'


_STROKES = {
    "─": "m0 9.5h{length}",
    "│": "m4.5 0v18",
    "╭": "m4.5 18v-4q0-4.5 4.5-4.5",
    "╮": "m4.5 18v-4q0-4.5-4.5-4.5",
    "╰": "m4.5 0v5q0 4.5 4.5 4.5",
    "╯": "m4.5 0v5q0 4.5-4.5 4.5",
}


def svg(strips):
    page = _colours(next(iter(strips[-1])).style or Style())[1]
    lines = []
    for row, strip in enumerate(strips):
        grounds, marks, column = [], [], 0
        for text, style, _ in strip:
            style, cells = style or Style(), cell_len(text)
            ink, ground = _colours(style)
            if grounds and grounds[-1][2] == ground:
                grounds[-1][1] += cells
            else:
                grounds.append([column, cells, ground])
            for found in _WORDS.finditer(text):
                repeats = [found[0]] if found[1] in (None, "─") else list(found[0])
                at = column + cell_len(text[: found.start()])
                for step, words in enumerate(repeats):
                    marks.append(_marks(words, at + step * cell_len(words), row, ink, style))
            column += cells
        rectangles = [
            f'<rect x="{start * _WIDTH}" y="{row * _HEIGHT}" width="{cells * _WIDTH}" '
            f'height="{_HEIGHT}" fill="{ground}" shape-rendering="crispEdges"/>'
            for start, cells, ground in grounds
            if ground != page
        ]
        lines.append("".join(rectangles + marks))
    width = strips[0].cell_length * _WIDTH + 2 * _MARGIN
    height = len(strips) * _HEIGHT + 2 * _MARGIN
    return (
        f'<svg xmlns="http://www.w3.org/2000/svg" viewBox="0 0 {width} {height}" width="{width}" '
        f'font-family="{_FONT}" font-size="15">\n'
        f'<rect width="{width}" height="{height}" rx="8" fill="{page}"/>\n'
        f'<g transform="translate({_MARGIN} {_MARGIN})" fill="none">\n'
        + "\n".join(lines)
        + "\n</g></svg>\n"
    )
