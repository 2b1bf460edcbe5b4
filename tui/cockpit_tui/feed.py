"""Take the engine's changes, and react to what is news."""

import asyncio
from contextlib import suppress

from cockpit_core.model.commands import GetSpending
from cockpit_core.model.errors import CockpitError
from cockpit_core.model.feed import Changes, Settled
from cockpit_core.model.requests import Request
from cockpit_core.model.sessions import Role, SessionSummary, State
from cockpit_core.views import figures, notices
from cockpit_core.views.items import DECIDED
from cockpit_core.views.names import full_name
from cockpit_tui.actions.groups import ActionGroups
from cockpit_tui.cockpit import Cockpit
from cockpit_tui.drafts import UNADDRESSED
from cockpit_tui.mirror import Mirror, News
from cockpit_tui.terminal.pacing import Pacing


class Feed:
    def __init__(self, cockpit: Cockpit, actions: ActionGroups, pacing: Pacing) -> None:
        self._cockpit, self._actions, self._pacing = cockpit, actions, pacing
        self._busy = asyncio.Event()
        self._spent = asyncio.Event()
        self._told_role = False

    async def follow(self) -> None:
        spending = asyncio.create_task(self._follow_spending())
        try:
            await self._cockpit.link.follow(self._take, self._connection_changed)
        finally:
            spending.cancel()

    async def tick(self) -> None:
        """Keep ages current, but only while something runs or waits."""
        while await self._busy.wait():
            await asyncio.sleep(1)
            if self._busy.is_set():
                self._cockpit.main.footer.expire()
                self._cockpit.main.update()

    def _connection_changed(self) -> None:
        cockpit = self._cockpit
        if cockpit.link.trouble:
            self._busy.clear()
        elif cockpit.link.role is Role.SCRIPT and not self._told_role:
            self._told_role = True
            why = f": {cockpit.link.role_note}" if cockpit.link.role_note else ""
            cockpit.main.notices.passing.append(
                f"You act as a script here, not as the operator{why}. "
                "What only the operator may do will be refused."
            )
        cockpit.main.update()

    async def _take(self, changes: Changes) -> None:
        cockpit = self._cockpit
        first = not cockpit.mirror.loaded
        were_open = _open(cockpit.mirror) if changes.reset else set()
        known = cockpit.mirror.sessions
        spent = changes.reset or any(
            _spend(s) != _spend(known.get(s.key)) for s in changes.sessions
        )
        news = cockpit.mirror.apply(changes)
        if changes.reset and not first:
            self._report_restart(
                len((were_open - _open(cockpit.mirror)) & cockpit.mirror.sessions.keys())
            )
        for change in changes.transcripts:
            cockpit.transcripts.apply(change)
        if first:  # before the first selection is taken for seen
            self._actions.tasks.action_greet(arriving=True)
        self._keep_selection(news, first=first)
        if (changes.reset or news.removed) and not cockpit.mirror.problems:  # some may be hidden
            cockpit.drafts.keep_only(cockpit.mirror.sessions.values())
        if news.asked:
            cockpit.main.footer.forget_outcome()
        for request, settled in news.settled:
            self._report(request, settled)
        if spent:
            self._spent.set()
        if changes.reset:
            cockpit.spawn(self._actions.creating.invite())
        else:
            self._call_for_attention(news)
        cockpit.main.sessions.hurried = bool(news.asked)
        if len(changes.transcripts) != 1 or changes != _only_transcripts(changes):
            cockpit.main.update(regroup=True)
            cockpit.attention.set_title(len(cockpit.mirror.requests))
            busy = cockpit.mirror.requests or cockpit.mirror.working()
            self._busy.set() if busy else self._busy.clear()
            if news.finished and not any(each.busy for each in known.values()):
                self._actions.tasks.action_greet()
        if news.asked:
            await self._pacing.draw_now()
            cockpit.main.sessions.hurried = False
        await self._pacing.breathe(urgent=bool(news.asked))

    def _report_restart(self, closed: int) -> None:
        if closed:
            lost = f"The engine's restart closed {figures.plural(closed, 'session')}."
            self._cockpit.say(f"{lost} Writing to one revives it.", "warning")

    def _keep_selection(self, news: News, *, first: bool) -> None:
        cockpit, main = self._cockpit, self._cockpit.main
        for session in news.removed:
            cockpit.transcripts.forget(session.key)
            if session.key == main.selected:
                # What is being typed must not run on into another session's draft.
                text = main.composer.text if main.writing else ""
                main.select(None)
                if text:
                    main.composer.give_back(UNADDRESSED, text)
        typing = main.writing and bool(main.composer.text) and not first
        for session in news.created:
            if self._actions.creating.expects(session) and not typing:
                main.reveal(session.key)
                main.show_conversation()
        if (
            main.selected is None
            and not typing
            and (key := cockpit.mirror.first_choice()) is not None
        ):
            main.select(key)

    def _report(self, request: Request, settled: Settled) -> None:
        cockpit = self._cockpit
        ours = request.id in self._actions.deciding.decided and settled.decider in (
            "operator",
            "script",
        )
        self._actions.deciding.decided.discard(request.id)
        ending = DECIDED.get(settled.resolution, "cancelled")
        who = "you" if ours else settled.by or settled.decider
        if not ours and settled.decider == "operator":
            who = "the operator, elsewhere"
        words = ending if settled.decider == "engine" else f"{ending} by {who}"
        cockpit.main.inbox.last_word = f"last one {words}"
        shown = cockpit.main.inbox.request
        session = cockpit.mirror.sessions.get(request.session)
        if not ours and session and shown and shown.id == request.id:
            which = "last request" if cockpit.mirror.requests else "request"
            cockpit.say(f"The {which} of {full_name(session)} was {words}.", "warning")
            cockpit.main.footer.is_outcome = True

    def _call_for_attention(self, news: News) -> None:
        cockpit = self._cockpit
        for request in news.asked:
            _, text = notices.of_request(request)
            cockpit.attention.ring(cockpit.mirror.sessions[request.session], text)
        for session in news.finished:
            ending = notices.of_ending(session)
            if ending and (ending[0] != "done" or session.key != cockpit.main.selected):
                cockpit.attention.ring(session, ending[1])

    async def _follow_spending(self) -> None:
        """Read today's total again when a session has spent something, and when the day changes."""
        while True:
            midnight = figures.midnight()
            while not self._spent.is_set() and midnight == figures.midnight():
                with suppress(TimeoutError):
                    await asyncio.wait_for(self._spent.wait(), 60)
            self._spent.clear()
            with suppress(CockpitError):
                spending = await self._cockpit.link.call(GetSpending(figures.midnight()))
                self._cockpit.mirror.spent_today = spending.today
                self._cockpit.main.header.redraw()
            await asyncio.sleep(0.25)


def _spend(session: SessionSummary | None) -> object:
    return session and (session.cost, session.tokens, session.turn_id)


def _open(mirror: Mirror) -> set[int]:
    return {key for key, session in mirror.sessions.items() if session.state is not State.CLOSED}


def _only_transcripts(changes: Changes) -> Changes:
    return Changes(seq=changes.seq, transcripts=changes.transcripts)
