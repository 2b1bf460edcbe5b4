"""All that a request asks for, with nothing left out and what is out of view counted."""

import json
from collections.abc import Sequence
from functools import partial
from itertools import islice

from textual.message import Message

from cockpit_core.model.forms import fields_of
from cockpit_core.model.loose import as_dict
from cockpit_core.model.requests import Approval, Question, Request
from cockpit_core.views import figures
from cockpit_tui.panes.lines import LinesView
from cockpit_tui.panes.lines_viewport import Bookmark, Line, Place
from cockpit_tui.render import blocks, calls, glyphs, rows
from cockpit_tui.render.blocks import Block, Copy
from cockpit_tui.render.diffs import Comparing
from cockpit_tui.render.look import Look
from cockpit_tui.render.markdown import Markdown
from cockpit_tui.render.rows import Row

_SHORT_COMMAND = 150  # characters; after a longer one its directory would be out of view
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
        request = self.request
        if isinstance(request, Approval) and self._comparing:
            self._blocks = _approval(request, self._comparing)
        else:
            self._blocks = _question(request) if isinstance(request, Question) else ()
        if self.styles.height and self.styles.height.is_auto:
            self.refresh(layout=True)
        self.paint()


def _approval(approval: Approval, comparing: Comparing) -> list[Block]:
    call, cwd = approval.call, approval.cwd
    shown: list[Block] = []
    if approval.conflicts:
        paths = ", ".join(figures.short_path(path, cwd) for path in approval.conflicts)
        words = f"{glyphs.CONFLICT} Another live session has also edited {paths}"
        shown += blocks.exact_note(words, lambda look: look.warning + rows.BOLD)
    if call.mcp:
        shown += blocks.exact_note(f"MCP tool {call.mcp}", lambda look: look.strong)
    elif not (call.command or call.diffs or call.plan):
        shown += blocks.exact_note(
            call.title or call.name or "(no title)", lambda look: look.strong
        )
    sections = calls.acts(call, cwd, comparing)
    if call.command:
        place = f"in {figures.short_path(call.cwd or cwd)}"
        is_long = "\n" in call.command or len(call.command) > _SHORT_COMMAND
        sections.insert(0 if is_long else 1, blocks.exact_note(place, lambda look: look.muted))
    shown += [block for section in sections for block in section]
    # The agent's own words come last, so that they cannot push the act out of view.
    title = call.title if call.command and call.title.strip("`") != call.command else ""
    told = [call.plan.strip(), *as_dict(calls.other_input(call, cwd)).values()]
    for words in dict.fromkeys([title, call.output.strip()]):
        if words and words not in told and (words is title or words != call.title):
            shown += blocks.exact_note(words, lambda look: look.muted)
    return shown


def _question(question: Question) -> list[Block]:
    shown = Markdown("question", lambda look: look.strong).blocks(rows.spelt(question.message))
    for field in fields_of(question.schema):
        title = field.title or field.name
        choices = " / ".join(choice.title for choice in field.choices)
        kind = "yes / no" if field.type == "boolean" else choices
        about = "" if field.description == question.message else field.description
        if len(title + about + kind) <= blocks.MOST_CHARACTERS:
            shown.append(Block(partial(_field, title, kind, about), f"{title} {about} {kind}"))
        else:
            shown += blocks.exact_note(f"{title}\n{about}\n{kind}", lambda look: look.text)
    return shown


def _field(title: str, kind: str, about: str, look: Look, width: int) -> list[Row]:
    parts = [(title, look.text), (about, look.muted), (kind, look.secondary)]
    row = rows.exact(
        [(text.replace("\n", " ") + "  ", style) for text, style in parts if text], look
    )
    return rows.hang(
        [(f"{glyphs.BULLET} ", look.muted)], [("  ", look.text)], rows.wrap(row, width - 2)
    )
