"""The files that a session has changed, each unfolding to its diff."""

from collections.abc import Sequence
from functools import partial

from cockpit_core.model.changes import FileChange, SessionDiff
from cockpit_core.model.commands import GetDiff
from cockpit_core.model.errors import CockpitError
from cockpit_core.model.sessions import SessionSummary
from cockpit_core.views import changes as view
from cockpit_core.views import figures
from cockpit_core.views.comparison import read_patch
from cockpit_tui.panes.lines_fetched import FetchedView
from cockpit_tui.panes.lines_viewport import Place
from cockpit_tui.render import blocks, glyphs, rows
from cockpit_tui.render.blocks import Block, Copy
from cockpit_tui.render.diffs import Comparing, counts, diff_blocks
from cockpit_tui.render.look import Look
from cockpit_tui.render.rows import Row
from cockpit_tui.render.runs import Runs


class _File:
    def __init__(self, change: FileChange) -> None:
        self.change = change
        self.comparing: Comparing | None = None
        self.drawn: dict[tuple[bool, bool], list[Block]] = {}


class ChangesPane(FetchedView):
    """Entry 0 sums up, and each file is an entry after it."""

    rest = 1.5
    shades_cursor = True

    _diff: SessionDiff | None = None
    _files: Sequence[_File] = ()
    _total: Sequence[Block] = ()

    def empty_text(self) -> str:
        if self.summary and not self.loaded:
            return f"Looking for changes{glyphs.ELLIPSIS}"
        return self.problem or ("This session has changed no files." if self.summary else "")

    def switched(self) -> None:
        super().switched()
        self._diff, self._files, self._total = None, (), ()

    async def fetch(self, summary: SessionSummary) -> None:
        try:
            diff = await self.transcripts.call(GetDiff(summary.ref))
        except CockpitError:  # the last diff must not pass for the present one
            self._diff, self._files, self._total = None, (), ()
            raise
        if diff == self._diff:
            return
        self._diff, changes = diff, [*diff.files, *diff.unattributed]
        known = {file.change: file for file in self._files}
        entries = {change.path: entry for entry, change in enumerate(changes, 1)}
        moved = {n: entries.get(file.change.path, n) for n, file in enumerate(self._files, 1)}
        self._files = [known.get(change) or _File(change) for change in changes]
        self._total = [] if view.is_empty(diff) else [Block(partial(_total, diff), stop=False)]
        # The reader stays on the same file when others appear above it.
        mark = self.viewport.mark
        if mark.cursor:
            mark.cursor = Place(moved.get(mark.cursor.entry, mark.cursor.entry), mark.cursor.block)
        if mark.top:
            entry, block = mark.top.place
            mark.top = mark.top._replace(place=Place(moved.get(entry, entry), block))

    def entry_count(self) -> int:
        return len(self._files) + 1 if self._total else 0

    def blocks(self, entry: int) -> Sequence[Block]:
        if not 0 <= entry < self.entry_count():
            return ()
        if entry == 0:
            return self._total
        file = self._files[entry - 1]
        change = file.change
        unfolded = change.path in self.viewport.mark.unfolded
        if unfolded and file.comparing is None:
            lines = change.patch.count("\n")
            file.comparing = Comparing(
                lambda: [Runs.of(read_patch(change.patch))], lines, self.changed
            )
        key = (unfolded, bool(file.comparing and file.comparing.result))
        if key not in file.drawn:
            file.drawn[key] = _file_blocks(change, file.comparing if unfolded else None)
        if self._diff and entry == len(self._diff.files) + 1:
            return [Block(partial(_heading_apart, entry > 1), stop=False), *file.drawn[key]]
        return file.drawn[key]

    def toggle(self, place: Place) -> bool:
        self.viewport.mark.unfolded ^= {self._files[place.entry - 1].change.path}
        return True

    def whole_copy(self, entry: int) -> Copy | None:
        own = self._diff.files if self._diff else ()
        return Copy("diff of every file", "".join(map(view.patch_text, own)))

    async def entries_holding(self, text: str) -> Sequence[int]:
        return [
            entry
            for entry, file in enumerate(self._files, 1)
            if text.lower() in f"{file.change.path}\n{file.change.patch}".lower()
        ]

    async def uncover(self, entry: int) -> None:
        if entry <= len(self._files) and not self.finder.matches(entry):
            file = self._files[entry - 1]
            self.viewport.mark.unfolded.add(file.change.path)
            self.blocks(entry)
            if file.comparing:
                await file.comparing.finished()


def _heading_apart(spaced: bool, look: Look, width: int) -> list[Row]:
    heading = rows.wrap([(view.UNATTRIBUTED, look.warning)], width)
    return [[], *heading] if spaced else heading


def _total(diff: SessionDiff, look: Look, width: int) -> list[Row]:
    changes = diff.files
    added, removed = sum(c.added for c in changes), sum(c.removed for c in changes)
    row = [(f"{figures.plural(len(changes), 'file')} changed  ", look.strong)]
    row += counts(added, removed, look)
    if shared := sum(change.conflict for change in changes):
        row.append((f"  {shared} also edited by another session", look.warning))
    lines = rows.wrap(row, width) if changes else []
    for remark in view.remarks(diff):
        lines += rows.wrap([(remark.text, look.warning if remark.warns else look.success)], width)
    return [*lines, []]


def _file_blocks(change: FileChange, comparing: Comparing | None) -> list[Block]:
    copy = blocks.copies("diff", change.patch)
    row = Block(partial(_file_row, change, comparing is not None), change.path, copy)
    if comparing is None:
        return [row]
    if comparing.result is None:
        body = [blocks.note(f"Reading a large diff{glyphs.ELLIPSIS}")]
    else:
        body = diff_blocks(change.path, comparing.result[0], copy)
    nothing = view.why_no_lines(change)
    return [row, *blocks.joined([*(body or [blocks.note(f"  {nothing}")]), blocks.note("")])]


def _file_row(change: FileChange, unfolded: bool, look: Look, width: int) -> list[Row]:
    color = {"added": look.success, "deleted": look.error}.get(change.status, look.primary)
    head = [
        (f"{glyphs.UNFOLDED if unfolded else glyphs.FOLDED} ", look.muted),
        (f"{change.status[0].upper()} ", color + rows.BOLD),
    ]
    tail = [("  ", look.text), *counts(change.added, change.removed, look)] if change.patch else []
    if change.conflict:
        tail.append(("  overlaps", look.warning + rows.BOLD))
    elif change.mixed:
        tail.append(("  with others' edits", look.warning))
    room = max(width - rows.width_of(head + tail), 6)
    path = rows.fit_end(rows.text_of(rows.exact([(change.path, look.text)], look)), room)
    return [rows.fit([*head, (path, look.strong if unfolded else look.text), *tail], width)]
