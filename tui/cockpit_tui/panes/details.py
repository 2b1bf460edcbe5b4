"""Everything that is known about one session, as labelled values."""

from collections.abc import Sequence
from dataclasses import replace

from rich.style import Style

from cockpit_core.model.sessions import SessionDetail, SessionSummary
from cockpit_core.views import details
from cockpit_tui.panes.lines_session import SessionView
from cockpit_tui.render import blocks, rows
from cockpit_tui.render.blocks import Block, Tone
from cockpit_tui.render.look import Look
from cockpit_tui.render.rows import Row

_NAME_WIDTH = 14  # at least


class DetailsPane(SessionView):
    _blocks: Sequence[Block] | None = None

    def updated(self) -> None:
        self._blocks = None

    def blocks(self, entry: int) -> Sequence[Block]:
        if self._blocks is None:
            self._blocks = self._draw(self.summary) if self.summary else ()
        return self._blocks

    def _draw(self, summary: SessionSummary) -> list[Block]:
        detail = self.detail or SessionDetail(key=summary.key)
        source = summary.forwarded_from and self.transcripts.name_of(summary.forwarded_from)
        found = details.sections(summary, detail, source).items()
        shown = [block for title, facts in found for block in _section(title, facts)]
        return blocks.spaced(shown, False)


def _section(title: str, facts: details.Facts) -> list[Block]:
    def tone(look: Look) -> Style:
        return look.warning if title == details.ATTENTION else look.text

    longest = max([_NAME_WIDTH, *(len(name) for name, _ in facts)])
    heading = blocks.note(title, lambda look: look.primary + rows.BOLD, gap=True)
    return [heading, *(b for name, value in facts for b in _fact(name, value, tone, longest))]


def _fact(name: str, value: str, tone: Tone, longest: int) -> list[Block]:
    def beside(block: Block) -> Block:
        def draw(look: Look, width: int) -> list[Row]:
            column = min(longest, width * 2 // 5) + 2
            words = [("" if block.joined else rows.label(name), look.muted)]
            drawn, margin = block.draw(look, width - column), rows.pad([], column)
            if rows.width_of(words) > column - 2:
                return [rows.fit(words, width), *rows.hang(margin, margin, drawn)]
            return rows.hang(rows.pad(words, column), margin, drawn)

        return replace(block, draw=draw, text=f"{name} {block.text}")

    return [beside(block) for block in blocks.prose(value, tone, rows.label(name).lower())]
