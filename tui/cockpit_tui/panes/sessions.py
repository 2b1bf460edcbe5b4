"""The list of sessions, in groups, each in the order of their creation."""

import time
from collections.abc import Callable, Iterable

from rich.style import Style
from rich.text import Text
from textual import events

from cockpit_core.model.sessions import SessionSummary, State
from cockpit_core.model.text import one_line
from cockpit_core.views.groups import GROUPINGS, grouped, subjects_of
from cockpit_core.views.rows import row_of
from cockpit_tui.panes.canvas import hint, spread
from cockpit_tui.panes.messages import Act
from cockpit_tui.panes.selection import Pane, Selection
from cockpit_tui.panes.session_rows import session_lines, standing
from cockpit_tui.render import glyphs
from cockpit_tui.sources import Sources

_LINGER = 120.0  # seconds that a closed session keeps its row, so that none goes under the cursor
_HOUR = 3_600_000
_OTHER_ROWS = 16  # what the header, the inbox and the frames may take of the height


class SessionsPane(Pane, can_focus=True):
    def __init__(self, sources: Sources, selection: Callable[[], Selection]) -> None:
        super().__init__(sources, selection)
        self.filter = ""
        self.grouping = next(iter(GROUPINGS))
        self.show_closed = False
        self.hurried = False  # a request is about to be drawn, so the rows' ages can wait
        self.folded: set[str] = set()
        self.groups: dict[str, list[SessionSummary]] = {}
        self._order: dict[str, None] = {}
        self._subjects: dict[int, SessionSummary] = {}
        self._wanted_at: dict[int, float] = {}
        self._hidden = 0
        self._top = 0
        self._aged_at = 0
        self._followed: object = None
        self._targets: list[int | str] = []  # by line: a session's key or a group's name
        # What each row was drawn from, and when.
        self._drawn: dict[int, tuple[object, int, list[Text]]] = {}
        self._shown: dict[int, tuple[object, list[Text]]] = {}  # the same, with its margin

    def regroup(self) -> None:
        now, selected = time.monotonic(), self.selection().session
        listed, self._hidden = [], 0
        for key, session in self.sources.mirror.sessions.items():
            wanted = (
                session.state is not State.CLOSED
                or session.unread
                or session.unmerged
                or session.busy
                or session.is_away
            )
            if wanted or session is selected:
                self._wanted_at[key] = now
            elif now - self._wanted_at.get(key, -_LINGER) >= _LINGER and not self.show_closed:
                self._hidden += 1
                continue
            if self._matches(session):
                listed.append(session)
        self._subjects = subjects_of(listed)
        self.groups = groups = grouped(listed, self.grouping, self._subjects)
        if self.grouping != "state":  # a group keeps its place when its oldest session leaves
            self._order |= dict.fromkeys(groups)
            self.groups = {name: groups[name] for name in self._order if name in groups}

    def group_by_next(self) -> None:
        names = list(GROUPINGS)
        self.grouping = names[(names.index(self.grouping) + 1) % len(names)]
        self.folded.clear()
        self._order.clear()
        self.regroup()

    def group_of(self, session: SessionSummary | None) -> str:
        """The heading that it stands under, or "" if it is not listed."""
        key = session and session.key
        found = (name for name, group in self.groups.items() for s in group if s.key == key)
        return next(found, "")

    def toggle_closed(self) -> None:
        self.show_closed = not self.show_closed
        self._wanted_at.clear()
        self.regroup()

    def update_ages(self) -> None:
        """For whenever the operator shows up, since no timer runs while all is quiet."""
        if abs((now := self.sources.now()) - self._aged_at) >= 1000:
            self._aged_at = now
            self.redraw()

    def step(self, selected: SessionSummary | None, by: int) -> int | None:
        """The session `by` rows on. A folded group is one row."""
        stops: list[int] = []
        here, group = None, self.group_of(selected)
        for name, sessions in self.groups.items():
            for session in sessions[:1] if name in self.folded else sessions:
                whole_group = name in self.folded and group == name
                if selected and (whole_group or selected.key == session.key):
                    here = len(stops)
                stops.append(session.key)
        if not stops:
            return None
        return stops[0 if here is None else max(0, min(here + by, len(stops) - 1))]

    def draw(self, width: int) -> list[Text]:
        session, height = self.selection().session, max(self.size.height, 1)
        listed = sum(len(group) for name, group in self.groups.items() if name not in self.folded)
        roomy = 3 * listed + 2 * len(self.groups) <= self.app.size.height - _OTHER_ROWS
        rows = self._rows(width - 3, roomy)
        targets: list[int | str] = []
        for name, group in self.groups.items():
            targets += ["", name] if roomy and targets else [name]
            targets += [each.key for each in group for _ in rows.get(each.key, ())]
        heading = self.group_of(session)
        cursor = session and (heading if heading in self.folded else session.key)
        notes = self._notes(width, spaced=bool(targets))
        at = targets.index(cursor) if cursor in targets else None
        end = (at or 0) + targets.count(cursor or -1)
        if at is not None and (cursor, at, end, height) != self._followed:
            self._followed = cursor, at, end, height
            self._top = min(max(self._top, end + 1 + len(notes) - height), max(at - 1, 0))
            self._top = max(self._top, min(at, end - height))
        self._top = max(0, min(self._top, len(targets) + len(notes) - height))
        self._targets = targets[self._top : self._top + height]
        in_view = (target for target in self._targets if isinstance(target, int))
        if not self.hurried and self._bring_up_to_date(dict.fromkeys(in_view), width - 3, roomy):
            return self.draw(width)
        lines, before, self._shown = [], self._shown, {}
        focus = self.selection().focus
        for y, target in enumerate(self._targets, self._top):
            if isinstance(target, str):
                line = self._heading(target, width - 2)
                lines.append(self._marked(line, target == cursor, indent=False))
                continue
            stamp = (self._drawn[target][0], target == cursor, focus)
            kept = self._shown.get(target) or before.get(target)
            if kept is None or kept[0] != stamp:
                kept = stamp, [self._marked(r, target == cursor, indent=True) for r in rows[target]]
            self._shown[target] = kept
            lines.append(kept[1][y - targets.index(target)])
        lines = (lines + notes)[:height]
        self._count_the_rest(lines, targets, cursor, width)
        return lines

    def on_click(self, event: events.Click) -> None:
        at = event.get_content_offset(self)
        target = self._targets[at.y] if at is not None and at.y < len(self._targets) else ""
        if isinstance(target, int):
            self.post_message(Act("select", target))
        elif target:
            self.folded ^= {target}
            self.redraw()

    def on_mouse_scroll_down(self) -> None:
        self._top += 2
        self.redraw()

    def on_mouse_scroll_up(self) -> None:
        self._top -= 2
        self.redraw()

    def _count_the_rest(
        self, lines: list[Text], targets: list[int | str], cursor: object, width: int
    ) -> None:
        """Give the first and the last line to a count of the sessions beyond them."""
        shown, last = set(self._targets), len(lines) - 1
        above, below = targets[: self._top + 1], targets[self._top + last :]
        for y, arrow, beyond in ((0, glyphs.ABOVE, above), (last, glyphs.BELOW, below)):
            if last < 3 or not self._sessions_of(set(beyond) - shown):
                continue
            if self._targets[y] != cursor:
                self._targets[y] = ""
                sessions = self._sessions_of(set(beyond) - set(self._targets))
                left = Text(f" {arrow} {len(sessions)} more", self.look.muted)
                lines[y] = spread(left, self._signs(sessions), width - 1)

    def _sessions_of(self, targets: set[int | str]) -> list[SessionSummary]:
        return [
            session
            for name, group in self.groups.items()
            for session in group
            if (name if name in self.folded else session.key) in targets
        ]

    def _signs(self, sessions: list[SessionSummary]) -> Text:
        urgent_first = sorted(sessions, key=lambda each: (not each.requests, not each.error))
        look = self.look
        signs = dict(standing(session, look)[:2] for session in urgent_first)
        return Text.assemble(*list(signs.items())[:3])

    def _matches(self, session: SessionSummary) -> bool:
        if not self.filter:
            return True
        state = standing(session, self.look)[2]
        row = row_of(session)
        known = (session.subagent, session.name, session.id, session.cwd, session.project)
        words = " ".join((*known, row.place, state, *(mark.text for mark in row.marks))).casefold()
        return all(word in words for word in self.filter.casefold().split())

    def _heading(self, name: str, width: int) -> Text:
        if not name:
            return Text()
        look, group, folded = self.look, self.groups[name], name in self.folded
        sign = glyphs.FOLDED if folded else glyphs.UNFOLDED
        left = Text.assemble(
            (f"{sign} ", look.muted), (one_line(name, 60), look.secondary + Style(bold=True))
        )
        inside = self._signs(group).append(f" {len(group)}", look.muted) if folded else Text()
        return spread(left, inside, width)

    def _rows(self, width: int, roomy: bool) -> dict[int, list[Text]]:
        """The lines of each session that no fold hides. Only those that changed are drawn."""
        before, self._drawn = self._drawn, {}
        shared, sessions = (self.look, width, roomy, self.grouping), self.sources.mirror.sessions
        for name, group in self.groups.items():
            for key in () if name in self.folded else (session.key for session in group):
                stamp = (sessions[key], key in self._subjects, shared)
                kept = before.get(key)
                if kept is None or kept[0] != stamp:
                    kept = stamp, self._moment(key), self._session(key, width, roomy)
                self._drawn[key] = kept
        return {key: lines for key, (_, _, lines) in self._drawn.items()}

    def _bring_up_to_date(self, keys: Iterable[int], width: int, roomy: bool) -> bool:
        """Draw the ages of these rows anew, in place. Returns whether one's height has changed."""
        moved = False
        for key in keys:
            stamp, drawn_at, lines = self._drawn[key]
            if drawn_at != (moment := self._moment(key)):
                fresh = self._session(key, width, roomy)
                moved |= len(fresh) != len(lines)
                self._drawn[key] = stamp, moment, lines
                if fresh != lines:
                    lines[:] = fresh
                    self._shown.pop(key, None)
        return moved

    def _moment(self, key: int) -> int:
        session = self.sources.mirror.sessions[key]
        resting = session.turn_id is None and not session.requests
        return self.sources.now() // (_HOUR if resting else 1000)

    def _session(self, key: int, width: int, roomy: bool) -> list[Text]:
        mirror = self.sources.mirror
        session = mirror.sessions[key]
        asked = [mirror.requests[each].at for each in session.requests if each in mirror.requests]
        since, now = min(asked, default=None), self.sources.now()
        by, reviews = self.grouping, key in self._subjects
        return session_lines(
            session, self.look, width, now=now, since=since, roomy=roomy, by=by, reviews=reviews
        )

    def _marked(self, line: Text, selected: bool, *, indent: bool) -> Text:
        look, focused = self.look, self.selection().focus == "sessions"
        mark = (glyphs.CURSOR if selected else " ", look.primary if focused else look.muted)
        style = look.selection if selected else ""
        return Text.assemble(mark, " " if indent else "", line, " ", style=style)

    def _notes(self, width: int, *, spaced: bool) -> list[Text]:
        sources, look = self.sources, self.look
        notes = []
        if self.filter and not self.groups:
            notes.append(Text("Nothing matches.", look.muted))
        elif sources.mirror.loaded and not sources.mirror.sessions:
            notes.append(Text("None yet.", look.muted))
            notes.append(hint(look, sources.keymap.key("create"), "creates one", "create"))
        if self._hidden or self.show_closed:
            words = "hides closed" if self.show_closed else f"shows {self._hidden} closed"
            notes.append(hint(look, sources.keymap.key("closed"), words, "closed"))
        indented = [Text(" ").append(note) for note in notes]
        return [Text(), *indented] if spaced and notes else indented
