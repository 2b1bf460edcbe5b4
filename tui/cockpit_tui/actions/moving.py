"""Moving between sessions, panes and requests, and within a pane."""

from cockpit_tui.actions.base import Actions
from cockpit_tui.panes.lines import LinesView
from cockpit_tui.panes.tools import CallDetails
from cockpit_tui.screens.reader import Reader, TextView

_FAR = 10**9


class Moving(Actions):
    def action_down(self) -> None:
        self._move("down", 1)

    def action_up(self) -> None:
        self._move("up", -1)

    def action_top(self) -> None:
        self._move("top", -_FAR)

    def action_bottom(self) -> None:
        self._move("bottom", _FAR)

    def action_page_down(self) -> None:
        self._page("page_down")

    def action_page_up(self) -> None:
        self._page("page_up")

    def action_next_session(self) -> None:
        self._step(1)

    def action_previous_session(self) -> None:
        self._step(-1)

    def action_next_pane(self) -> None:
        self.main.cycle(1)

    def action_previous_pane(self) -> None:
        self.main.cycle(-1)

    def action_left(self) -> None:
        if self.main.pane is not self.main.sessions:
            self.main.go_to(self.main.sessions)
        elif session := self.main.session:
            self.main.sessions.folded.add(self.main.sessions.group_of(session))

    def action_right(self) -> None:
        if self.main.pane is self.main.sessions and not self._unfold():
            self.main.go_to(self.main.view)

    def action_next(self) -> None:
        """Each other request in turn; with none, what has finished unseen."""
        main, mirror = self.main, self.cockpit.mirror
        requests, shown = list(mirror.requests.values()), main.inbox.request
        if shown in requests and shown.session == main.selected:
            here = requests.index(shown)
            requests = requests[here + 1 :] + requests[:here]
        done = [session for session in mirror.done() if session.key != main.selected]
        if requests:
            main.reveal(requests[0].session, request=requests[0].id)
        elif done:
            main.reveal(done[0].key)
            main.show_conversation()
        else:
            self.cockpit.say("Nothing else needs you." if shown else "Nothing needs you.")

    def action_expand(self) -> None:
        main = self.main
        if main.expanded:
            main.go_to(main.sessions)
        elif main.pane is main.sessions and self._unfold():
            pass
        elif main.pane is main.inbox.body or (main.pane is main.sessions and self._to_request()):
            main.expanded = True
            main.go_to(main.inbox.body)
        elif main.pane is main.sessions:
            main.go_to(main.view)
        else:
            main.view.action_expand()

    async def action_back(self) -> None:
        main = self.main
        main.footer.message = ""
        if main.searched:
            main.searched = ""
            for view in (*main.views.values(), main.inbox.body):
                await view.find("")
        elif main.pane is not main.sessions:
            main.go_to(main.sessions)
        elif main.sessions.filter:
            main.sessions.filter = ""
        elif main.notices.passing:
            main.notices.dismiss()
        else:
            main.show_conversation(focus=False)
        main.update(regroup=True)

    def action_conversation(self) -> None:
        self._show("conversation")

    def action_tools(self) -> None:
        self._show("tools")

    def action_plan(self) -> None:
        self._show("plan")

    def action_changes(self) -> None:
        self._show("changes")

    def action_log(self) -> None:
        self._show("log")

    def action_details(self) -> None:
        self._show("details")

    def action_closed(self) -> None:
        self.main.sessions.toggle_closed()

    def action_regroup(self) -> None:
        self.main.sessions.group_by_next()

    async def action_open_call(self, session: int, position: int) -> None:
        details = CallDetails(self.cockpit.transcripts, session, position)
        await self.action_read("Tool call", details)

    async def action_read(self, title: str, view: LinesView | TextView) -> None:
        await self.cockpit.ask(Reader(title, view, self.cockpit.keymap))

    def action_select(self, key: int) -> None:
        if key in self.cockpit.mirror.sessions:
            self.main.select(key)

    def action_follow_link(self, session_id: str) -> None:
        if session := self.cockpit.mirror.by_id(session_id):
            self.main.reveal(session.key)
        else:
            self.cockpit.say("That session has been deleted.", "warning")

    def _show(self, name: str) -> None:
        self.main.go_to(self.main.views[name])

    def _move(self, action: str, rows: int) -> None:
        if self.main.pane is self.main.sessions:
            self._step(rows)
        else:
            getattr(self.main.view, f"action_{action}")()

    def _page(self, action: str) -> None:
        main = self.main
        request_first = main.pane is main.sessions and main.inbox.body.hidden_lines
        getattr(main.inbox.body if request_first else main.view, f"action_{action}")()

    def _step(self, rows: int) -> None:
        if (key := self.main.sessions.step(self.main.session, rows)) is not None:
            self.main.select(key)

    def _unfold(self) -> bool:
        sessions = self.main.sessions
        if (group := sessions.group_of(self.main.session)) not in sessions.folded:
            return False
        sessions.folded.discard(group)
        return True

    def _to_request(self) -> bool:
        """Whether Enter on the list is about the inbox, rather than the conversation."""
        inbox = self.main.inbox
        if inbox.request is None:
            return False
        own = inbox.request.session == self.main.selected and self.main.shows_conversation
        return own or bool(inbox.body.hidden_lines)
