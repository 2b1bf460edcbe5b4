"""Take the engine's changes, and react to what is news."""

import asyncio
from contextlib import suppress
from typing import TYPE_CHECKING

from cockpit_core.model.commands import GetSpending
from cockpit_core.model.errors import CockpitError
from cockpit_core.model.feed import Changes, Settled
from cockpit_core.model.requests import Approval, Request
from cockpit_core.model.sessions import Role, SessionSummary, State
from cockpit_core.views.figures import plural
from cockpit_tui.drafts import UNADDRESSED
from cockpit_tui.mirror import Mirror, News, full_name
from cockpit_tui.render.remarks import DECIDED

if TYPE_CHECKING:
    from cockpit_tui.app import CockpitApp


class Feed:
    def __init__(self, app: "CockpitApp") -> None:
        self._app = app
        self._busy = asyncio.Event()
        self._told_role = False

    async def follow(self) -> None:
        await self._app.link.follow(self._take, self._connection_changed)

    async def tick(self) -> None:
        """Keep ages current, but only while something runs or waits."""
        while await self._busy.wait():
            await asyncio.sleep(1)
            if self._busy.is_set():
                self._app.main.footer.expire()
                self._app.main.update()

    def _connection_changed(self) -> None:
        app = self._app
        if app.link.trouble:
            self._busy.clear()
        elif app.link.role is Role.SCRIPT and not self._told_role:
            self._told_role = True
            why = f": {app.link.role_note}" if app.link.role_note else ""
            app.main.notices.passing.append(
                f"You act as a script here, not as the operator{why}. "
                "What only the operator may do will be refused."
            )
        app.main.update()

    async def _take(self, changes: Changes) -> None:
        app = self._app
        first = not app.mirror.loaded
        were_open = _open(app.mirror) if changes.reset else set()
        news = app.mirror.apply(changes)
        if changes.reset and not first:
            self._report_restart(len((were_open - _open(app.mirror)) & app.mirror.sessions.keys()))
        for change in changes.transcripts:
            app.transcripts.apply(change)
        self._keep_selection(news, first=first)
        if changes.reset or news.removed:
            app.drafts.keep_only(app.mirror.sessions.values())
        for request, settled in news.settled:
            self._report(request, settled)
        if changes.reset or news.finished:
            app.spawn(self._read_spending())
        if changes.reset:
            app.spawn(app.creating.invite())
        else:
            self._call_for_attention(news)
        if len(changes.transcripts) != 1 or changes != _only_transcripts(changes):
            app.main.update(regroup=True)
            app.attention.entitle(len(app.mirror.requests))
            busy = app.mirror.requests or app.mirror.working()
            self._busy.set() if busy else self._busy.clear()
        await app.pacing.breathe(urgent=bool(news.asked))

    def _report_restart(self, closed: int) -> None:
        if closed:
            lost = f"The engine's restart closed {plural(closed, 'session')}."
            self._app.say(f"{lost} Writing to one revives it.", "warning")

    def _keep_selection(self, news: News, *, first: bool) -> None:
        app, main = self._app, self._app.main
        for session in news.removed:
            app.transcripts.forget(session.key)
            if session.key == main.selected:
                # What is being typed must not run on into another session's draft.
                text = main.composer.text if main.writing else ""
                main.select(None)
                if text:
                    main.composer.give_back(UNADDRESSED, text)
        typing = main.writing and bool(main.composer.text) and not first
        for session in news.created:
            if app.creating.expects(session) and not typing:
                main.reveal(session.key)
                main.show_conversation()
        if main.selected is None and not typing and (key := app.mirror.first_choice()) is not None:
            main.select(key)

    def _report(self, request: Request, settled: Settled) -> None:
        app = self._app
        ours = request.id in app.deciding.decided and settled.decider in ("operator", "script")
        app.deciding.decided.discard(request.id)
        ending = DECIDED.get(settled.resolution, "cancelled")
        who = "you" if ours else settled.by or settled.decider
        if not ours and settled.decider == "operator":
            who = "the operator, elsewhere"
        words = ending if settled.decider == "engine" else f"{ending} by {who}"
        app.main.inbox.last_word = f"last one {words}"
        shown = app.main.inbox.request
        session = app.mirror.sessions.get(request.session)
        if not ours and session and shown and shown.id == request.id:
            app.say(f"The request of {full_name(session)} was {words}.", "warning")

    def _call_for_attention(self, news: News) -> None:
        app = self._app
        for request in news.asked:
            session = app.mirror.sessions[request.session]
            if isinstance(request, Approval):
                self._notify("approval", session, request.call.label)
            else:
                self._notify("question", session, request.message)
        for session in news.finished:
            turn = session.last_turn
            if turn and turn.error:
                self._notify("failed", session, turn.error.message)
            elif turn and turn.outcome == "done" and session.owner == "operator":
                self._notify("done", session, "finished")

    def _notify(self, event: str, session: SessionSummary, text: str) -> None:
        app = self._app
        if event != "done" or session.key != app.main.selected:
            app.attention.ring(session, text)
        if app.attention.settings.command and not app.link.read_only:
            app.spawn(self._run_command(event, session, text))

    async def _run_command(self, event: str, session: SessionSummary, text: str) -> None:
        if problem := await self._app.attention.run_command(event, session, text):
            self._app.say(problem, "error")

    async def _read_spending(self) -> None:
        with suppress(CockpitError):
            self._app.spent_today = (await self._app.link.call(GetSpending())).today
            self._app.main.header.redraw()


def _open(mirror: Mirror) -> set[int]:
    return {key for key, session in mirror.sessions.items() if session.state is not State.CLOSED}


def _only_transcripts(changes: Changes) -> Changes:
    return Changes(seq=changes.seq, transcripts=changes.transcripts)
