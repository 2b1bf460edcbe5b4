"""The steps of a plan, each with the sign of its state."""

from functools import partial

from cockpit_core.views.items import step_mark
from cockpit_tui.render import blocks, rows
from cockpit_tui.render.blocks import Block
from cockpit_tui.render.look import Look
from cockpit_tui.render.rows import Row


def step_block(content: str, status: str) -> Block:
    return Block(partial(_draw, content, status), content, blocks.copies("step", content))


def _draw(content: str, status: str, look: Look, width: int) -> list[Row]:
    sign, tone = step_mark(status)
    color, style = (
        look.tones[tone],
        {"good": look.muted, "accent": look.strong}.get(tone, look.text),
    )
    words = rows.wrap([(rows.label(content, 2000), style)], width - 2)
    return rows.hang([(f"{sign} ", color)], [("  ", style)], words)
