"""Draw the entries between messages and tool calls: decisions, turn dividers, alerts and events."""

from collections.abc import Callable

from rich.style import Style

from cockpit_core.views.items import Entry
from cockpit_tui.render import blocks, glyphs, rows
from cockpit_tui.render.blocks import Block, Copy
from cockpit_tui.render.look import Look
from cockpit_tui.render.rows import Row

_DOT = f" {glyphs.DOT} "


def alert(entry: Entry) -> list[Block]:
    """Something that stands out: a sign, a title and a coloured bar down its side."""
    (sign, tone), title, words = entry.mark, entry.heading, entry.text

    def color(look: Look) -> Style:
        return look.secondary if tone == "accent" else look.tones[tone]

    heading = f"{sign} {rows.readable(title)}"
    head = Block(
        lambda look, width: rows.wrap([(heading, color(look) + rows.BOLD)], width),
        title,
        blocks.copies("error" if tone == "error" else "notice", words or title),
    )
    body = blocks.joined(blocks.prose(words.strip("\n"), lambda look: look.text)) if words else []
    bar = f"{glyphs.BAR} "
    return [head, *(blocks.framed(block, lambda look: [(bar, color(look))]) for block in body)]


def link(words: str, session_id: str, name_of: Callable[[str], str]) -> Block:
    name = rows.label(name_of(session_id) or session_id)

    def draw(look: Look, width: int) -> list[Row]:
        row = [(f"{words} ", look.muted), (name, look.primary + Style(underline=True))]
        return [rows.fit(row, width)]

    return Block(draw, session_id, blocks.copies("session id", session_id), link=session_id)


def decision(entry: Entry, copy: Copy) -> list[Block]:
    sign, tone = entry.mark
    words, about = rows.readable(_DOT.join([entry.heading, *entry.facts])), entry.subject

    def draw(look: Look, width: int) -> list[Row]:
        color = look.tones[tone] + (rows.BOLD if tone == "warning" else rows.NO_STYLE)
        row = [(f"{sign} {words}", color), (_DOT + rows.readable(about), look.muted)]
        return [rows.fit(row, width)]

    mask = glyphs.BULLET * 8
    answers = (f"{a.label} {mask if a.words is None else a.words}" for a in entry.answers)
    text = "\n".join(filter(None, [entry.text, *answers]))
    aside = blocks.joined(blocks.prose(text, lambda look: look.text)) if text else []
    return [Block(draw, f"{words} {about}", lambda: copy), *map(blocks.indented, aside)]


def divider(entry: Entry) -> Block:
    (sign, tone), outcome = entry.mark, rows.readable(entry.heading)
    about = "".join(_DOT + rows.readable(fact) for fact in entry.facts)

    def draw(look: Look, width: int) -> list[Row]:
        row = [(f"{glyphs.RULE * 2} ", look.faint), (f"{sign} {outcome}", look.tones[tone])]
        row = rows.fit([*row, (about, look.muted)], width)
        return [rows.crop([*row, (f" {glyphs.RULE * width}", look.faint)], width)]

    return Block(draw, outcome + about, stop=False)


def folded(entry: Entry, unfolded: bool, copy: Callable[[], Copy]) -> Block:
    sign = glyphs.UNFOLDED if unfolded else glyphs.FOLDED
    text = f"{sign} {rows.readable(entry.heading):<5} {rows.label(entry.subject)}"
    return Block(lambda look, width: [rows.fit([(text, look.muted)], width)], text, copy)
