"""The main screen: which panes fit the terminal, which has the focus, and what they show."""

from collections.abc import Callable, Coroutine, Hashable
from contextlib import suppress
from typing import Any

from rich.text import Text
from textual.app import ComposeResult
from textual.screen import Screen
from textual.widget import Widget

from cockpit_core.model.commands import MarkSeen
from cockpit_core.model.errors import CockpitError
from cockpit_core.model.requests import Request
from cockpit_core.model.sessions import SessionDetail, SessionSummary, State
from cockpit_core.model.text import one_line
from cockpit_tui.drafts import draft_name
from cockpit_tui.mirror import is_done
from cockpit_tui.panes import captions
from cockpit_tui.panes.changes import ChangesPane
from cockpit_tui.panes.composer import Completions, Composer
from cockpit_tui.panes.conversation import ConversationPane
from cockpit_tui.panes.details import DetailsPane
from cockpit_tui.panes.footer import Footer
from cockpit_tui.panes.frame import Frame, Holder
from cockpit_tui.panes.header import Header, Notices
from cockpit_tui.panes.inbox import Inbox
from cockpit_tui.panes.lines import LinesView
from cockpit_tui.panes.plan import PlanPane, plan_progress
from cockpit_tui.panes.protocol import ProtocolPane
from cockpit_tui.panes.selection import Focus, Selection
from cockpit_tui.panes.sessions import SessionsPane
from cockpit_tui.panes.tools import ToolsPane
from cockpit_tui.panes.work import WorkPane
from cockpit_tui.render.look import look_of
from cockpit_tui.sources import Sources

WIDE, MEDIUM = 120, 80  # columns from which all panes show, and from which the sessions stay
_ROOM_FOR_WORK = 30  # rows
_SIDE = ("tools", "plan")
_BROAD = ("changes", "log")  # these take the side column's room too


class MainScreen(Screen[None], inherit_bindings=False):
    AUTO_FOCUS = "SessionsPane"

    def __init__(
        self, sources: Sources, spawn: Callable[[Coroutine[Any, Any, object]], None]
    ) -> None:
        super().__init__()
        self._sources, self._spawn = sources, spawn
        self.after_update: Callable[[], None] = lambda: None
        self.selected: int | None = None
        self.chosen_request = ""  # the one that `n` went to, or a deciding key was pressed on
        self.expanded = False  # the inbox has the whole screen
        self.searched = ""
        self.tab = self._centre_tab = "conversation"
        self._list_in_front = True  # where only one pane fits
        self._arranged: object = None
        self._rearranged = False
        self._seen: object = None
        self.header = Header(sources, self.selection)
        self.notices = Notices(sources, self.selection)
        self.footer = Footer(sources, self.selection)
        self.sessions = SessionsPane(sources, self.selection)
        self.inbox = Inbox(sources, self.selection)
        self.session_line = captions.SessionLine(sources, self.selection)
        self.composer, self.completions = Composer(sources.drafts), Completions()
        self.conversation = ConversationPane(sources.transcripts, id="conversation")
        self.views = {
            "conversation": self.conversation,
            "tools": ToolsPane(sources.transcripts, id="tools"),
            "plan": PlanPane(sources.transcripts, id="plan"),
            "changes": ChangesPane(sources.transcripts, id="changes"),
            "log": ProtocolPane(sources.transcripts, id="log"),
            "details": DetailsPane(sources.transcripts, id="details"),
        }
        central = [view for name, view in self.views.items() if name not in _SIDE]
        self._list = Frame(self.sessions, id="list")
        self._centre = Frame(
            self.session_line, *central, self.completions, self.composer, id="centre"
        )
        self._sides = {name: Frame(self.views[name], id=f"{name}-frame") for name in _SIDE}
        self.work = WorkPane(sources, self.selection)
        self._work = Frame(self.work, id="work-frame")
        self._side = Holder(self._work, *self._sides.values(), id="side")
        self._body = Holder(self._list, self._centre, self._side, id="body")
        self._before_writing: Widget = self.sessions

    def compose(self) -> ComposeResult:
        self._arrange()
        yield from (self.header, self.notices, self._body, self.inbox, self.footer)

    @property
    def session(self) -> SessionSummary | None:
        return None if self.selected is None else self._sources.mirror.sessions.get(self.selected)

    @property
    def detail(self) -> SessionDetail | None:
        return None if self.selected is None else self._sources.mirror.details.get(self.selected)

    @property
    def pane(self) -> Widget:
        return self.focused or self.sessions

    @property
    def writing(self) -> bool:
        return self.focused is self.composer

    @property
    def view(self) -> LinesView:
        """The pane that searching, copying and paging work on."""
        if isinstance(self.pane, LinesView):
            return self.pane
        return self.views[self._centre_tab if self._three_columns else self.tab]

    @property
    def shows_conversation(self) -> bool:
        return self.conversation.display and not self.expanded

    @property
    def _three_columns(self) -> bool:
        return self.app.size.width >= WIDE and self._centre_tab not in _BROAD

    def selection(self) -> Selection:
        named: dict[Widget, Focus] = {
            self.sessions: "sessions",
            self.inbox.body: "request",
            self.composer: "composer",
        }
        return Selection(
            session=self.session,
            detail=self.detail,
            request=self.inbox.request,
            focus=named.get(self.pane, "view"),
            expanded=self.expanded,
            searched=bool(self.searched),
            filtered=bool(self.sessions.filter),
            completing=bool(self.completions.offers),
            draft=self.composer.holds if self.writing else "",
        )

    def request_in_inbox(self) -> Hashable:
        request = self.inbox.request
        return request and (request.id, request.revision)

    def request_in_sight(self) -> Hashable:
        return self.request_in_inbox() if self.inbox.readable else None

    def turn_in_sight(self) -> Hashable:
        session = self.session
        return session and (session.key, session.turn_id, session.cancelling)

    def select(self, key: int | None, *, request: str = "") -> None:
        self.chosen_request = request
        if key != self.selected:
            self.selected, self.searched = key, ""
            self.composer.switch_to(draft_name(self.session))
            self._spawn(self._sources.link.watch(key))
            self.set_timer(0.05, self._warm_neighbours)  # after this one's frame
        self.update(regroup=True)

    def reveal(self, key: int, *, request: str = "") -> None:
        """Select a session that a fold or the filter may be hiding."""
        session = self._sources.mirror.sessions[key]
        if not self.sessions.group_of(session):
            self.sessions.filter = ""
        self.select(key, request=request)
        self.sessions.folded.discard(self.sessions.group_of(session))
        self.sessions.redraw()

    def go_to(self, pane: Widget) -> None:
        if pane is self.composer and not self.writing:
            self._before_writing = self.sessions if self.pane is self.inbox.body else self.pane
            self.tab = self._centre_tab
        for name, view in self.views.items():
            if pane is view:
                self.tab = name
                if name not in _SIDE:
                    self._centre_tab = name
                elif self._centre_tab in _BROAD:
                    self._centre_tab = "conversation"
        if pane is not self.inbox.body:
            self.expanded, self._list_in_front = False, pane is self.sessions
        if pane is not self.composer:
            self.completions.offer([])
        self._arrange()
        self.set_focus(pane, scroll_visible=False)
        self.update()

    def show_conversation(self, *, focus: bool = True) -> None:
        """Bring its tab to the front. It takes the focus only if it would be hidden otherwise."""
        on_list = self.pane is self.sessions and (self.app.size.width >= MEDIUM or not focus)
        self.tab = self._centre_tab = "conversation"
        if self.writing and self._before_writing is not self.sessions:
            self._before_writing = self.conversation
        self.go_to(self.pane if on_list or self.writing else self.conversation)

    def stop_writing(self) -> None:
        self.go_to(self._before_writing)

    def cycle(self, by: int) -> None:
        names = [self._centre_tab, *_SIDE] if self._three_columns else [self.tab]
        ring: list[Widget] = [self.sessions, *(self.views[name] for name in names)]
        if self.inbox.request:
            ring.append(self.inbox.body)
        here = ring.index(self.pane) if self.pane in ring else 0
        self.go_to(ring[(here + by) % len(ring)])

    def update(self, *, regroup: bool = False) -> None:
        """Bring every pane up to date. Each repaints only what differs."""
        request, shown = self._request(), self.inbox.request
        settled = shown is None or shown.id not in self._sources.mirror.requests
        if settled and self.pane is self.inbox.body:
            self.go_to(self.sessions)
        if regroup:
            self.sessions.regroup()
        self._arrange()
        self.inbox.show(request)
        for view in self.views.values():
            view.show(self.session, self.detail)
        for canvas in (self.header, self.notices, self.sessions, self.session_line, self.footer):
            canvas.redraw()
        if self._work.display:
            self.work.redraw()
        self._caption()
        self._mark_seen()
        self.after_update()

    def lay_out_now(self) -> None:
        """A pane that a key has just uncovered needs its size before the next key of a bunch."""
        if self._rearranged and self.is_active:
            self._rearranged = False
            if not self.pane.size:
                self._refresh_layout()

    def on_resize(self) -> None:
        self.go_to(self.pane)

    def on_descendant_focus(self) -> None:
        if self.focused:  # by a click, perhaps
            self.go_to(self.focused)

    def on_request_body_drawn(self) -> None:
        self.update()

    def _warm_neighbours(self) -> None:
        near = [self.sessions.step(self.session, by) for by in (1, -1)]
        self._spawn(self._sources.transcripts.warm(*near))

    def _request(self) -> Request | None:
        mirror = self._sources.mirror
        return mirror.requests.get(self.chosen_request) or mirror.request_for(self.selected)

    def _arrange(self) -> None:
        size, wide = self.app.size, self._three_columns
        state = (size, self.tab, self._centre_tab, self.expanded, self._list_in_front)
        if state == self._arranged:
            return
        self._arranged, self._rearranged = state, True
        alone = size.width < MEDIUM
        beside_list = not (alone and self._list_in_front)
        self._body.display = not self.expanded
        self._list.display = not alone or self._list_in_front
        self._centre.display = beside_list and (wide or self.tab not in _SIDE)
        self._side.display = beside_list and (wide or self.tab in _SIDE)
        for name, view in self.views.items():
            if name in _SIDE:
                self._sides[name].display = wide or self.tab == name
                view.display = self._side.display and self._sides[name].display
            else:
                view.display = self._centre.display and name == self._centre_tab
        self._list.styles.width = "1fr" if alone else self._list_width()
        self._side.styles.width = self._side_width() if wide else "1fr"
        self._side.set_class(wide, "stacked")
        self._work.display = wide and size.height >= _ROOM_FOR_WORK
        self.inbox.set_class(self.expanded, "expanded")
        self.inbox.body.styles.max_height = None if self.expanded else max(2, size.height // 3 - 2)
        self.composer.styles.max_height = max(1, size.height // 4)
        self.set_class(size.height < 10, "tiny")
        self.set_class(size.height >= 30, "roomy")

    def _list_width(self) -> int:
        return max(27, min(self.app.size.width * 4 // 15, 46))

    def _side_width(self) -> int:
        return min(self.app.size.width // 4, 56)

    def _caption(self) -> None:
        keymap, look, session = self._sources.keymap, look_of(self.app), self.session
        width = self.app.size.width - 6
        if self.app.size.width >= MEDIUM:
            width -= self._list_width()
        progress = plan_progress(self.detail)
        if self._three_columns:
            width -= self._side_width()
        guard = Text() if self._work.display else captions.guard_line(look, session, width)
        self._work.caption(Text("Work", look.strong))
        if self._three_columns:
            names = [name for name in captions.TABS if name not in _SIDE]
            self._centre.caption(
                captions.tabs(look, keymap, names, self._centre_tab, width, ""), guard
            )
            for name, frame in self._sides.items():
                frame.caption(captions.tabs(look, keymap, [name], name, 80, progress))
        else:
            tabs = captions.tabs(look, keymap, captions.TABS, self.tab, width, progress)
            self._sides.get(self.tab, self._centre).caption(tabs, guard)
        title = Text("Sessions", look.strong)
        if self.sessions.grouping != "subagent":
            title.append(f" by {self.sessions.grouping}")
        if self.sessions.filter:
            wanted = one_line(self.sessions.filter)
            title.append(f" with {wanted}", look.accent)
            if self.app.size.width >= MEDIUM and title.cell_len > self._list_width() - 6:
                title = Text(f"With {wanted}", look.strong + look.accent)
        self._list.caption(title)
        for frame in (self._list, self._centre, *self._sides.values(), self.inbox):
            frame.light(self.pane.parent is frame)
        self.composer.placeholder = self._invitation().replace("[", "\\[")

    def _invitation(self) -> str:
        session, press = self.session, f"Press {self._sources.keymap.key('write')} to write"
        if session is None:
            return "@subagent task" if self.writing else f"{press}: @subagent task"
        if self.writing:
            return "Write a prompt, /command, @file or !shell"
        if session.is_away:
            return "It is open in its vendor's own program, and comes back when that ends"
        if session.due and session.state is State.CLOSED:
            return one_line(session.activity, 200).capitalize()
        return f"Closed. {press}, which revives it" if session.state is State.CLOSED else press

    def _mark_seen(self) -> None:
        session = self.session
        looking = self._centre.display and not self.expanded
        if session and looking and is_done(session) and self._seen is not session:
            self._seen = session
            self._spawn(self._tell_seen(session))

    async def _tell_seen(self, session: SessionSummary) -> None:
        with suppress(CockpitError):
            await self._sources.link.call(MarkSeen(session.ref))
