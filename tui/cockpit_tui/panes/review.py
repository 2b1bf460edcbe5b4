"""The three panes of a review: its summary, its files, and the diff of one with its comments."""

from collections import Counter

from rich.text import Text
from textual import events

from cockpit_core.model.review import Comment, Lines
from cockpit_core.views import changes, figures
from cockpit_core.views import review as view
from cockpit_tui.panes.canvas import Canvas, spread
from cockpit_tui.render import glyphs, rows
from cockpit_tui.render.diffs import SIDE_BY_SIDE, counts
from cockpit_tui.render.rows import Row
from cockpit_tui.reviewing import Reviewing


class _ReviewPane(Canvas):
    def __init__(self, state: Reviewing) -> None:
        super().__init__()
        self.state = state


class ReviewSummary(_ReviewPane):
    def draw(self, width: int) -> list[Text]:
        state, look, sheet = self.state, self.look, self.state.sheet
        own = [each.change for each in state.files if not each.unattributed]
        size = counts(sum(each.added for each in own), sum(each.removed for each in own), look)
        facts = [
            Text(view.scope_name(sheet.scope), look.strong),
            Text.assemble((f"{figures.plural(len(own), 'file')} ", look.muted), *size),
            Text(f"{sum(each.viewed for each in state.files)} viewed", look.muted),
        ]
        if sheet.fresh and sheet.scope != "new":
            facts.append(Text(f"{sheet.fresh} new since your last look", look.accent))
        if sheet.merged_into:
            facts.append(Text(f"merged into {rows.label(sheet.merged_into)}", look.success))
        left = Text().append(" · ", look.muted).join(facts)
        lines = [spread(left, Text(view.unsent(state.comments), look.warning), width)]
        if sheet.gaps:
            gaps = Text(
                rows.readable(" ".join(("This may not be all.", *sheet.gaps))), look.warning
            )
            lines += self.wrapped(gaps, width, 2)
        return lines


class ReviewFiles(_ReviewPane):
    _top = 0

    def draw(self, width: int) -> list[Text]:
        state, look, height = self.state, self.look, max(self.size.height, 1)
        self._top = max(0, min(self._top, state.index - 1), state.index - height + 2)
        commented, lines = Counter(each.path for each in state.comments), []
        for index, file in enumerate(state.files[self._top : self._top + height], self._top):
            here, path = index == state.index, file.change.path
            tail = [(f" {commented[path]}c", look.warning)] if commented[path] else []
            tail += [(" new", look.accent)] if file.fresh else []
            sign = (
                (glyphs.DONE, look.success)
                if file.viewed
                else (file.change.status[0].upper(), look.muted)
            )
            name = rows.fit_end(rows.label(path, 4096), width - 3 - rows.width_of(tail))
            head = [(glyphs.CURSOR if here else " ", look.primary), sign, (" ", look.text)]
            row = [*head, (name, look.muted if file.viewed else look.text), *tail]
            lines.append(Text.assemble(*row, style=look.selection if here else ""))
        return lines

    def on_click(self, event: events.Click) -> None:
        if (at := event.get_content_offset(self)) and self._top + at.y < len(self.state.files):
            self.state.go_to_file(self._top + at.y)
            for pane in self.screen.query(Canvas):
                pane.redraw()


class ReviewDiff(_ReviewPane):
    """It draws only the lines in view."""

    _shown: tuple[int, ...] = ()  # the stop on each line, or -1

    def draw(self, width: int) -> list[Text]:
        state, look, height = self.state, self.look, self.size.height
        if not height:
            return []
        state.lay_out(room=width >= SIDE_BY_SIDE, beside=state.beside)
        if (diff := state.diff) is None:
            return [Text(f" {view.why_no_files(state.sheet)}", look.muted)]
        drawn = [self._heading(width)]
        if not diff.stops:
            drawn += [
                [(f" {changes.why_no_lines(diff.change)}", look.muted)],
                *self._comments(-1, width),
            ]
        self._scroll(height - 1, width)
        shown = [-1] * len(drawn)
        for index in range(state.top, len(diff.stops)):
            if len(drawn) >= height:
                break
            drawn += self._stop(index, width)
            shown += [index] * (len(drawn) - len(shown))
        self._shown = tuple(shown)
        return [Text.assemble(*row) for row in drawn[:height]]

    def on_click(self, event: events.Click) -> None:
        if (at := event.get_content_offset(self)) and max(self._shown[at.y :][:1], default=-1) >= 0:
            self.state.cursor = self._shown[at.y]
            self.redraw()

    def on_mouse_scroll_down(self) -> None:
        self.state.move(3)
        self.redraw()

    def on_mouse_scroll_up(self) -> None:
        self.state.move(-3)
        self.redraw()

    def _scroll(self, room: int, width: int) -> None:
        """So that the cursor is in view, with two lines on each side if they fit."""
        state = self.state
        assert state.diff
        state.top = max(0, min(state.top, state.cursor - 2))
        for index in range(min(state.cursor + 2, len(state.diff.stops) - 1), state.top - 1, -1):
            room -= len(self._stop(index, width))
            if room < 0:
                state.top = min(index + 1, state.cursor)
                return

    def _heading(self, width: int) -> Row:
        state, look = self.state, self.look
        assert state.file
        file, change = state.file, state.file.change
        notes = (
            (
                change.status != "modified",
                f"renamed from {change.old_path}" if change.old_path else change.status,
                look.muted,
            ),
            (file.unattributed, "perhaps someone else's", look.warning),
            (change.mixed, "with others' edits", look.warning),
            (change.conflict, "overlaps", look.warning),
            (change.omitted == "cut", "cut short", look.warning),
            (file.viewed, "viewed", look.success),
        )
        left = [
            (" ", look.text),
            *rows.exact([(change.path, look.strong)], look),
            ("  ", look.text),
        ]
        left += counts(change.added, change.removed, look) if change.patch else []
        left += [(f"  {rows.label(words)}", style) for holds, words, style in notes if holds]
        place = [(f"{state.index + 1:,} of {len(state.files):,} ", look.muted)]
        return rows.pad(rows.spread(left, place, width), width, look.surface)

    def _stop(self, index: int, width: int) -> list[Row]:
        state, look = self.state, self.look
        assert state.diff
        first, last = state.span
        mark = glyphs.CURSOR if index == state.cursor else "│" if first <= index <= last else " "
        ground = look.selection if first <= index <= last else rows.NO_STYLE
        lines = [
            [(mark, look.primary + ground), *((text, ground + style) for text, style in row)]
            for row in state.diff.draw(index, look, width - 1)
        ]
        above = self._comments(-1, width) if index == 0 else []
        gap = [[(" ", look.text), *row] for row in state.diff.gap_before(index, look)]
        return [*above, *gap, *lines, *self._comments(index, width)]

    def _comments(self, index: int, width: int) -> list[Row]:
        look, drawn = self.look, []
        for comment in self.state.placed.get(index, ()):
            margin = [("   ", look.text), (f"{glyphs.CURSOR} ", look.warning)]
            text = rows.paragraph(f"{_lead(comment, index)}{comment.text}", look.strong, width - 6)
            drawn += rows.hang(margin, margin, text[:12])
        return drawn


def _lead(comment: Comment, index: int) -> str:
    span = comment.lines.new or comment.lines.old
    if index < 0 and comment.lines != Lines():
        return "On lines that are not shown: "
    return f"Lines {span[0]}-{span[1]}: " if span and span[0] != span[1] else ""
