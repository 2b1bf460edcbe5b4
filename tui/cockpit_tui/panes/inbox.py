"""One inbox for the approvals and questions of every session, with the keys that decide them."""

from collections.abc import Callable, Sequence

from rich.style import Style
from rich.text import Text

from cockpit_core.model.requests import Approval, Request
from cockpit_core.model.text import one_line, visible
from cockpit_core.views import figures
from cockpit_core.views.names import full_name, short_name
from cockpit_core.views.requests import identical, needs_operator
from cockpit_tui.mirror import place_beside_name
from cockpit_tui.panes.canvas import flowed, hint
from cockpit_tui.panes.frame import Frame
from cockpit_tui.panes.request_body import RequestBody
from cockpit_tui.panes.selection import Pane, Selection
from cockpit_tui.sources import Sources

# An action, and its words for less and less room.
_FOR_APPROVALS = (
    ("approve", "approve", "approve", "approve"),
    ("allow", "allow for the session", "allow", "allow"),
    ("widen", *["Always allow"] * 3),
    ("reject", "reject", "reject", "reject"),
    ("reject_with_reason", "reject and say why", "say why", "why"),
    ("choices", "other choices", "other choices", "other"),
)
_FOR_ODD_CHOICES = (("approve", "choose", "choose", "choose"), *_FOR_APPROVALS[3:5])
_FOR_PLANS = (_FOR_APPROVALS[0], *_FOR_APPROVALS[3:])
_FOR_QUESTIONS = (("choices", "answer", "answer", "answer"), ("reject", *["decline"] * 3))


class DecidingKeys(Pane):
    def draw(self, width: int) -> list[Text]:
        sources, look = self.sources, self.look
        request = self.selection().request
        if request is None:
            return []
        lines: list[Text] = []
        for words, left_out in ((1, ""), (2, ""), (3, ""), (3, "reject_with_reason")):
            hints = self._hints(request, words, left_out)
            lines = flowed(hints, width, gap=3 if words < 3 else 2)
            if len(lines) == 1:
                break
        allowing = any(row[0] == "allow" for row in _offers(request)) and self.app.size.height >= 12
        if isinstance(request, Approval) and request.covers and allowing:
            covers, command = request.covers, request.call.command
            if command and (len(covers) > width - 10 or "\n" in covers):
                covers = covers.replace(f"`{command}`", "this command")
            covers = visible(covers[:4000]).replace("\n", "\\n")
            text = hint(look, sources.keymap.key("allow"), f"covers {covers}")
            most = (
                self.app.size.height // 4
                if self.selection().expanded
                else 1 + (self.app.size.height >= 30)
            )
            lines = self.wrapped(text, width, most) + lines
        if alike := identical(request, sources.mirror.requests.values()):
            words_for_all = f"decide all {len(alike) + 1} identical requests together"
            lines += flowed(
                [hint(look, sources.keymap.key("together"), words_for_all, "together")], width
            )
        return lines

    def _hints(self, request: Request, words: int, left_out: str) -> list[Text]:
        sources, look = self.sources, self.look
        return [
            hint(look, sources.keymap.key(row[0]), row[words], row[0])
            for row in _offers(request)
            if row[0] != left_out
        ]


def _offers(request: Request) -> Sequence[Sequence[str]]:
    if not isinstance(request, Approval):
        return _FOR_QUESTIONS
    if request.plain_option is None:
        return _FOR_ODD_CHOICES
    return _FOR_PLANS if request.call.plan else _FOR_APPROVALS


class Inbox(Frame):
    def __init__(self, sources: Sources, selection: Callable[[], Selection]) -> None:
        self.body = RequestBody(id="request")
        self.keys = DecidingKeys(sources, selection)
        super().__init__(self.body, self.keys)
        self.add_class("empty")
        self.request: Request | None = None
        self.last_word = ""  # how the latest request ended
        self._drawn = ("", 0)

    @property
    def readable(self) -> bool:
        """Whether this revision of the request is drawn, in a space that shows some of it."""
        request, size = self.request, self.body.size
        drawn = request is not None and self._drawn == (request.id, request.revision)
        return drawn and self.body.ready and size.height > 0 and size.width > 8

    def on_request_body_drawn(self, event: RequestBody.Drawn) -> None:
        self._drawn = event.request.id, event.request.revision

    def show(self, request: Request | None) -> None:
        if request != self.request:
            self.request = request
            self.body.show(request)
            self.set_class(request is None, "empty")
        self.keys.redraw()
        self.caption(self._title(request), self._way_in())

    def _way_in(self) -> Text | None:
        sources, look = self.keys.sources, self.keys.look
        selection = self.keys.selection()
        if self.request and selection.focus == "composer":
            return hint(look, sources.keymap.key("leave"), "first, then these keys decide", "leave")
        if selection.expanded:
            return hint(look, sources.keymap.key("back"), "back", "back")
        if not (self.request and self.body.hidden_lines):
            return None
        if selection.focus in ("sessions", "request"):
            return hint(look, sources.keymap.key("expand"), "read all", "expand")
        keys = f"{sources.keymap.key('left')} then {sources.keymap.key('expand')}"
        return hint(look, keys, "read all")

    def _title(self, request: Request | None) -> Text:
        sources, look = self.keys.sources, self.keys.look
        if request is None:
            words = f"Approvals · none waiting{' · ' if self.last_word else ''}{self.last_word}"
            return Text(f" {one_line(words)} ", look.muted)
        pending = list(sources.mirror.requests)
        kind = "Approvals" if isinstance(request, Approval) else "Question"
        place = f" {pending.index(request.id) + 1} of {len(pending)}"
        waiting = f"waiting {figures.age(sources.now() - request.at)}"
        if isinstance(request, Approval) and needs_operator(request) and self.app.size.width >= 100:
            waiting += " · only you can approve"
        session, selected = sources.mirror.sessions[request.session], self.keys.selection().session
        if selected and selected.key != session.key:
            place += ", for another session" if self.app.size.width >= 100 else ", elsewhere"
        room = self.app.size.width - len(kind + place + waiting) - 16
        where = Text(place_beside_name(session), look.secondary)
        name = Text(full_name(session, 48), look.strong)
        where.truncate(max(room - name.cell_len, room * 2 // 5, 8), overflow="ellipsis")
        if room < 26:  # the name and the age come first
            where, room = Text(), room + 3
        room -= where.cell_len
        if name.cell_len > room:  # the subagent keeps at most half, and the age stays in view
            subagent = session.on_host(one_line(session.subagent, max(room // 2, 8)))
            name.plain = f"{subagent} / {short_name(session, 48)}"
            name.truncate(max(room, 16), overflow="ellipsis")
        return Text.assemble(
            (kind + place, look.warning + Style(bold=True)),
            (" · ", look.muted),
            name,
            (" · " if where else "", look.muted),
            where,
            (f" · {waiting}", look.muted),
        )
