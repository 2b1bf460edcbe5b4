"""Call the operator once for each request, failure and result, with or without a cockpit."""

import asyncio
import logging
import os
from contextlib import suppress

from msgspec.structs import replace

from cockpit_core.config.settings import Config
from cockpit_core.engine import clock
from cockpit_core.engine.parts import Parts
from cockpit_core.engine.peers import Peer
from cockpit_core.engine.session import events
from cockpit_core.engine.session.session import Session
from cockpit_core.model import commands, devices
from cockpit_core.model.errors import CockpitError, Code
from cockpit_core.model.feed import Changes
from cockpit_core.model.notices import Event, Notice
from cockpit_core.model.requests import Request
from cockpit_core.model.results import Check
from cockpit_core.model.sessions import Role, SessionSummary
from cockpit_core.model.text import one_line
from cockpit_core.notify.command import run_command
from cockpit_core.notify.ledger import Ledger
from cockpit_core.notify.posting import post
from cockpit_core.views import notices
from cockpit_core.views.addresses import page_url
from cockpit_core.views.rows import row_of

logger = logging.getLogger(__name__)

_GATHER = 2.0  # seconds from an event to its push, in which the rest of a burst joins it
_APART = 5.0  # seconds between pushes, which is the rate that ntfy allows by default
_LOOK_AGAIN = 0.25  # seconds, while a push is held back
_AT_ONCE = 8  # runs of the command
_NOBODY = Peer(Role.OBSERVER, "")


class Notifications:
    """An event is written down before it is sent, so no restart can send it twice."""

    def __init__(self, parts: Parts) -> None:
        self.handlers = {
            commands.Acting: self._acting,
            commands.CheckNotify: self._check,
            devices.NotePagePort: self._note_port,
        }
        self._parts = parts
        self._ledger = Ledger(parts.home)
        self._ending: set[Session] = set()  # a turn has ended, and the result may not be final
        self._fresh: list[Notice] = []
        self._news = asyncio.Event()
        self._to_push = asyncio.Event()
        self._room = asyncio.Semaphore(_AT_ONCE)
        self._acted: set[Peer] = set()  # the clients in which a person has pressed a key
        self._last_act = 0
        self._pages: dict[Peer, int] = {}  # the servers of the page, and their ports
        self._lent: Peer | None = None  # an environment for when no person has connected
        self._failures: dict[str, tuple[str, str]] = {}  # by key: its value then, and the fault
        parts.problem_sources.append(self._problems)
        parts.bus.subscribe(events.RequestShown, self._on_shown)
        parts.bus.subscribe(events.TurnEnded, self._on_turn_ended)
        parts.bus.subscribe(events.Changed, self._on_changed)
        parts.mirrors.listeners.append(self._on_far_changes)

    async def run(self) -> None:
        self._parts.tasks.keep_running(self._push())
        try:
            while await self._news.wait():
                self._news.clear()
                await self._hand_out()
        finally:  # the next engine pushes what this one could not
            if self._fresh or self._ending:
                await self._hand_out()

    # What is news

    def _on_shown(self, session: Session, event: events.RequestShown) -> None:
        self._note_request(session, event.request)

    def _on_turn_ended(self, session: Session, _: events.TurnEnded) -> None:
        self._ending.add(session)
        self._news.set()

    def _on_changed(self, session: Session, _: events.Changed) -> None:
        for pending in session.requests.shown.values():  # such as one taken over from an engine
            self._note_request(session, pending.request)
        if session.record.held:
            self._ending.add(session)
        elif session in self._ending:
            self._news.set()

    def _note_request(self, session: Session, request: Request) -> None:
        if self._ledger.is_new(request.id):
            self._note(self._row(session), request.id, *notices.of_request(request), request.id)

    def _on_far_changes(self, changes: Changes, before: dict[int, SessionSummary]) -> None:
        for request in changes.requests:
            if (row := self._parts.mirrors.session(request.session)) and self._ledger.is_new(
                request.id
            ):
                self._note(row, request.id, *notices.of_request(request), request.id)
        for row in changes.sessions:
            was = before.get(row.key)
            is_same = was is not None and not was.busy and was.last_turn == row.last_turn
            if row.last_turn and not (is_same or row.busy or row.reviewing):
                self._note_ending(row, f"{row.host}:turn_{row.last_turn.id}")

    def _note_endings(self) -> None:
        for session in list(self._ending):
            record = session.record
            if not session.removed and (record.held or record.checking or record.due):
                continue
            self._ending.discard(session)
            if session.removed or record.reviewing or record.last_turn is None:
                continue
            self._note_ending(self._row(session), f"turn_{record.last_turn.id}")

    def _note_ending(self, session: SessionSummary, key: str) -> None:
        if self._ledger.is_new(key) and (ending := notices.of_ending(session)):
            self._note(session, key, *ending)

    def _row(self, session: Session) -> SessionSummary:
        self._lent = self._parts.environments.of(session) or self._lent
        return self._parts.summaries.of(session, _NOBODY)

    def _note(
        self, session: SessionSummary, key: str, event: Event, text: str, request: str = ""
    ) -> None:
        notice = Notice(
            key=key,
            event=event,
            at=clock.now(),
            session=session.key,
            session_id=session.id,
            subagent=session.subagent,
            project=row_of(session).project,
            request=request,
            title=one_line(session.name),
            text=one_line(text, 1000),
        )
        self._fresh.append(notice)
        self._news.set()

    # Sending

    async def _hand_out(self) -> None:
        self._note_endings()
        fresh, self._fresh, config = self._fresh, [], self._config()
        notify = config.notify
        self._ledger.forget_old(self._waiting)
        if not fresh or not (notify.command or notify.url):
            return
        if notify.url:
            kept = fresh if notify.details else [replace(n, title="", text="") for n in fresh]
            self._ledger.unpushed += kept
            self._to_push.set()
        await self._parts.tasks.finish(self._run_commands(fresh, config))

    async def _run_commands(self, fresh: list[Notice], config: Config) -> None:
        await self._ledger.save()
        for notice in fresh if config.notify.command else ():
            self._parts.tasks.keep_running(self._run_command(notice, config))

    async def _run_command(self, notice: Notice, config: Config) -> None:
        async with self._room:
            peer, command = self._environment(), config.notify.command
            env = peer.env | notices.variables(notice, self._page(config))
            at_home = peer.role is not Role.OPERATOR or not os.path.isdir(peer.cwd)
            cwd = os.path.expanduser("~") if at_home else peer.cwd
            self._fared("command", command, await run_command(command, env, cwd))

    async def _push(self) -> None:
        ledger = self._ledger
        while ledger.unpushed or await self._to_push.wait():
            await asyncio.sleep(_GATHER)
            while self._is_held_back():
                await asyncio.sleep(_LOOK_AGAIN)
            self._to_push.clear()
            waiting, config = self._waiting(), self._config()
            due = [notice for notice in ledger.unpushed if self._still_matters(notice, waiting)]
            ledger.unpushed = []
            await self._parts.tasks.finish(self._post(due, config))
            if due:
                await asyncio.sleep(_APART - _GATHER)

    async def _post(self, due: list[Notice], config: Config) -> None:
        await self._ledger.save()
        if due and (url := config.notify.url):
            push = notices.push(due, self._page(config), details=config.notify.details)
            self._fared("url", url, await post(url, push, self._environment().env))

    def _still_matters(self, notice: Notice, waiting: set[str]) -> bool:
        """An open cockpit marks a result as read with nobody there, so that alone is no proof."""
        if notice.request:
            return notice.request in waiting
        here = self._parts.registry.get(notice.session)
        session = here.record if here else self._parts.mirrors.session(notice.session)
        return session is not None and (session.unread or self._last_act < notice.at)

    def _waiting(self) -> set[str]:
        parts = self._parts
        return {each.id for each in (*parts.summaries.requests(), *parts.mirrors.requests())}

    def _is_held_back(self) -> bool:
        since = clock.now() - self._config().notify.hold_back * 1000
        return any(peer.acted_at > since and not peer.gone for peer in self._acted)

    def _environment(self) -> Peer:
        """The latest operator's. Failing that a script's, an MCP host's, or the engine's own."""
        own = Peer(Role.SCRIPT, "", dict(os.environ))
        return self._parts.environments.latest or self._lent or own

    def _page(self, config: Config) -> str:
        """The configured port, unless the page is served only elsewhere: then the oldest one."""
        served = [port for peer, port in self._pages.items() if not peer.gone]
        is_elsewhere = served and config.web_port not in served
        return page_url(config.web_url, served[0] if is_elsewhere else config.web_port)

    def _config(self) -> Config:
        with suppress(CockpitError):
            return self._parts.config.current()
        return Config()

    # Faults and commands

    def _fared(self, key: str, value: str, fault: str) -> None:
        self._failures[key] = value, fault
        if fault:
            logger.warning("%s", fault)

    def _problems(self) -> list[str]:
        """A fault is forgotten once a later call succeeds, or its setting is changed."""
        faults = {key: found for key, found in self._failures.items() if found[1]}
        return [
            f"{fault} `cockpit doctor --notify` tries again."
            for key, (value, fault) in faults.items()
            if getattr(self._config().notify, key) == value
        ]

    async def _acting(self, peer: Peer, _: commands.Acting) -> None:
        peer.must_be_operator("hold back pushes")
        self._last_act = peer.acted_at = clock.now()
        self._acted = {other for other in self._acted if not other.gone} | {peer}

    async def _note_port(self, peer: Peer, command: devices.NotePagePort) -> None:
        peer.must_be_own_page()
        if not 0 < command.port < 65536:
            raise CockpitError(Code.INVALID_OPTION, "A port is a number from 1 to 65535.")
        self._pages = {other: port for other, port in self._pages.items() if not other.gone}
        self._pages[peer] = command.port

    async def _check(self, _: Peer, command: commands.CheckNotify) -> list[Check]:
        config = self._parts.config.current()
        if command.send:
            test = Notice(
                key="", event="test", at=clock.now(), session=0, session_id="",
                subagent="Subagent Cockpit", project="", title="Test", text="This is a test.",
            )  # fmt: skip
            runs = [self._run_command(test, config)] if config.notify.command else []
            await asyncio.gather(*runs, self._post([test], config))
        checks = []
        for key in ("command", "url"):
            value, fault = self._failures.get(key, ("", ""))
            if (setting := getattr(config.notify, key)) and setting != value:
                detail = f"notify.{key} has not been used yet. `cockpit doctor --notify` tests it."
                checks.append(Check("notify", None, detail))
            elif setting:
                worked = "took the test" if command.send else "worked when it was last used"
                checks.append(Check("notify", not fault, fault or f"notify.{key} {worked}"))
        return checks
