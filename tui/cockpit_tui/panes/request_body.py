"""All that a request asks for, with nothing left out and what is out of view counted."""

import json
from collections.abc import Sequence
from functools import partial
from itertools import islice

from textual.message import Message

from cockpit_core.model.forms import Field
from cockpit_core.model.requests import Approval, Question, Request
from cockpit_core.views import figures
from cockpit_core.views.requests import field_summary, parts_of
from cockpit_tui.panes.lines import LinesView
from cockpit_tui.panes.lines_viewport import Bookmark, Line, Place
from cockpit_tui.render import blocks, calls, glyphs, rows
from cockpit_tui.render.blocks import Block, Copy
from cockpit_tui.render.diffs import Comparing
from cockpit_tui.render.look import Look
from cockpit_tui.render.rows import Row

_MEASURED_BLOCKS = 12  # on each side of the view; those further off are counted by their lines


class RequestBody(LinesView):
    class Drawn(Message):
        """This revision of the request is now on the screen."""

        def __init__(self, request: Request) -> None:
            super().__init__()
            self.request = request

    has_cursor = False

    request: Request | None = None
    hidden_lines = 0
    _comparing: Comparing | None = None
    _blocks: Sequence[Block] = ()
    _announced = False

    @property
    def ready(self) -> bool:
        return self._comparing is None or self._comparing.result is not None

    def show(self, request: Request | None) -> None:
        before, self.request = self.request, request
        if request and before and (request.id, request.revision) == (before.id, before.revision):
            if request == before:
                return
        else:
            if request is before:
                return
            self.viewport.mark, self._announced = Bookmark(), False
            self.finder.look_for("")
            self._comparing = None
            if isinstance(request, Approval):
                self._comparing = Comparing.of(request.call.diffs, self._rebuild)
        self._rebuild()

    def blocks(self, entry: int) -> Sequence[Block]:
        return self._blocks

    def copyable(self, *, whole: bool = False) -> Copy | None:
        request = self.request
        if isinstance(request, Question):
            return Copy("question", request.message)
        if request is None or self._comparing is None:
            return None
        if request.call.plan:
            return Copy("plan", request.call.plan)
        if request.call.mcp:
            return Copy("input", json.dumps(request.call.input, indent=2, ensure_ascii=False))
        return calls.call_copy(request.call, self._comparing)

    def frame_height(self, height: int) -> int:
        """All of it when everything fits; else one row goes to the count."""
        lines = self.viewport.lines(Line(Place(0, 0), 0), 1)
        return height - (next(islice(lines, height, None), None) is not None)

    def last_row(self, frame: list[Line], look: Look, width: int) -> Row | None:
        above = self._beyond(frame[0], -1) if frame else 0
        below = self._beyond(frame[-1], 1) if frame else 0
        self.hidden_lines = above + below
        if not self.hidden_lines or self.size.height < 2:
            return None
        more = f"{glyphs.BELOW} {figures.plural(below, 'more line')}  " if below else ""
        passed = f"{glyphs.ABOVE} {figures.plural(above, 'line')} above" if above else ""
        return rows.fit([(more, look.warning + rows.BOLD), (passed, look.muted)], width)

    def painted(self, frame: list[Line]) -> None:
        if self.request and self.ready and not self._announced:
            self._announced = True
            self.announce(self.Drawn(self.request))

    def _beyond(self, line: Line, direction: int) -> int:
        index = line.place.block
        rest = self._blocks[index + 1 :] if direction > 0 else self._blocks[:index][::-1]
        own = self.height_of(self._blocks[index]) - line.row - 1 if direction > 0 else line.row
        near = sum(map(self.height_of, rest[:_MEASURED_BLOCKS]))
        far = (block.rough_height(self.viewport.width) for block in rest[_MEASURED_BLOCKS:])
        return own + near + sum(far)

    def _rebuild(self) -> None:
        self._blocks = request_blocks(self.request, self._comparing) if self.request else ()
        if self.styles.height and self.styles.height.is_auto:
            self.refresh(layout=True)
        self.paint()


def request_blocks(request: Request, comparing: Comparing | None) -> list[Block]:
    parts = parts_of(request)
    sections = calls.sections((part for part in parts if not isinstance(part, Field)), comparing)
    message = request.message if isinstance(request, Question) else ""
    sections += (_field_blocks(part, message) for part in parts if isinstance(part, Field))
    return [block for section in sections for block in section]


def _field_blocks(field: Field, message: str) -> list[Block]:
    title, kind = field_summary(field)
    about = "" if field.description == message else field.description
    if len(title + about + kind) <= blocks.MOST_CHARACTERS:
        return [Block(partial(_field, title, kind, about), f"{title} {about} {kind}")]
    return blocks.exact_note(f"{title}\n{about}\n{kind}", lambda look: look.text)


def _field(title: str, kind: str, about: str, look: Look, width: int) -> list[Row]:
    parts = [(title, look.text), (about, look.muted), (kind, look.secondary)]
    row = rows.exact(
        [(text.replace("\n", " ") + "  ", style) for text, style in parts if text], look
    )
    return rows.hang(
        [(f"{glyphs.BULLET} ", look.muted)], [("  ", look.text)], rows.wrap(row, width - 2)
    )
