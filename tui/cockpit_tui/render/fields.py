"""A tool's input as named values: the short ones share a line, and text keeps its lines."""

import json
from dataclasses import replace
from functools import partial

from cockpit_tui.render import blocks, rows
from cockpit_tui.render.blocks import Block, Copy
from cockpit_tui.render.look import Look
from cockpit_tui.render.rows import Row

_SHORT = 120
_IN_ONE_BLOCK = 20
_APART = "   "


def field_blocks(given: object) -> list[Block]:
    if not isinstance(given, dict):
        return blocks.data(given, "input")
    short: list[tuple[str, str]] = []
    long: list[Block] = []
    for name, value in given.items():
        written = json.dumps(value, ensure_ascii=False)
        if len(name) + len(written) <= _SHORT and not (isinstance(value, str) and "\n" in value):
            short.append((name, written))
            continue
        long += blocks.exact_note(f"{name}:", lambda look: look.muted)
        body = (
            blocks.verbatim(value, "", name) if isinstance(value, str) else blocks.data(value, name)
        )
        long += map(blocks.indented, body)

    def copy() -> Copy:
        return Copy("input", json.dumps(given, indent=2, ensure_ascii=False))

    groups = [short[at : at + _IN_ONE_BLOCK] for at in range(0, len(short), _IN_ONE_BLOCK)]
    shown = [
        Block(partial(_draw, group), "\n".join(f"{name}: {value}" for name, value in group))
        for group in groups
    ]
    return [replace(b, copy=copy, joined=bool(n)) for n, b in enumerate(shown + long)]


def _draw(fields: list[tuple[str, str]], look: Look, width: int) -> list[Row]:
    lines: list[Row] = []
    for name, value in fields:
        field = rows.exact([(f"{name}: ", look.muted), (value, look.text)], look)
        if lines and rows.width_of(lines[-1] + field) + len(_APART) <= width:
            lines[-1] += [(_APART, look.text), *field]
        else:
            lines.append(field)
    return [row for line in lines for row in rows.wrap(line, width, keep_spaces=True)]
