"""Colour source code."""

from cockpit_core.views.syntax import lex
from cockpit_tui.render import glyphs, rows
from cockpit_tui.render.look import Look
from cockpit_tui.render.rows import Row, split_lines


def highlight(text: str, language: str, look: Look) -> list[Row]:
    """One row for each line, holding exactly the characters of `text`."""
    styles = look.syntax | {"inserted": look.success, "deleted": look.error}
    return split_lines((part, styles.get(role, look.text)) for part, role in lex(text, language))


def code_rows(text: str, language: str, look: Look, width: int) -> list[Row]:
    # Where a theme has no shades, a bar sets the code apart.
    edge = [(" " if look.surface else glyphs.BAR, look.faint), (" ", look.text)]
    wrapped = [edge[0], (glyphs.WRAPPED, look.muted)]
    return [
        rows.pad(row, width, look.surface)
        for line in highlight(text, language, look)
        for row in rows.hang(edge, wrapped, rows.wrap_code(line, width - 2))
    ]
